//! Accuracy and recall over annotated triples.

use indexmap::IndexMap;

use super::{Counts, relation};
use crate::base::diagnostic::counted;
use crate::data::scenes::{PREDICATE, Relation, Scene};
use crate::ground::Label;
use crate::ground::Layout;
use crate::lang::program::{PredictId, Program, Terms};
use crate::train::{Shares, Tally};

/// The most predicates of one pair that R@K considers, as is usual for VRD.
const PREDICATES_A_PAIR: usize = 70;
const RECALL_AT: [usize; 2] = [50, 100];

/// The predicates of an example's pairs, scored by anything that orders them as probabilities do.
struct Ranking<'a> {
    layout: &'a Layout,
    relation: PredictId,
    /// Not counting `none`, which is never an annotation.
    predicates: usize,
    scores: &'a [f64],
}

impl<'a> Ranking<'a> {
    fn new(program: &Program, layout: &'a Layout, scores: &'a [f64]) -> Self {
        Self { layout, relation: relation(program), predicates: program.sorts[PREDICATE].size(), scores }
    }

    fn score(&self, row: usize, predicate: usize) -> f64 {
        self.scores[self.layout.block(self.relation).position(row, predicate)]
    }

    /// Counts from 0. Ties go to the earlier predicate, so that they earn nothing.
    fn rank(&self, row: usize, predicate: usize) -> usize {
        let own = self.score(row, predicate);
        (0..self.predicates)
            .filter(|&other| self.score(row, other) > own || self.score(row, other) == own && other < predicate)
            .count()
    }

    /// `None` if the pair is not predicted: under `pairs: all`, an object and itself.
    fn locate(&self, relation: &Relation) -> Option<(usize, usize)> {
        Some((self.layout.row(self.relation, &relation.pair)?, relation.predicate as usize))
    }

    /// The image's best (row, predicate) triples, best first.
    fn best_triples(&self, count: usize) -> Vec<(usize, usize)> {
        let order = |&a: &(usize, usize), &b: &(usize, usize)| {
            self.score(b.0, b.1).total_cmp(&self.score(a.0, a.1)).then(a.cmp(&b))
        };
        let keep_best = |triples: &mut Vec<_>, count: usize| {
            if triples.len() > count {
                triples.select_nth_unstable_by(count, order);
                triples.truncate(count);
            }
        };
        let mut triples = Vec::new();
        for row in 0..self.layout.pairs().len() {
            let mut own = (0..self.predicates).map(|predicate| (row, predicate)).collect();
            keep_best(&mut own, PREDICATES_A_PAIR);
            triples.append(&mut own);
        }
        keep_best(&mut triples, count);
        triples.sort_unstable_by(order);
        triples
    }
}

/// For each annotation, the mean of its top-1 and top-5 hits.
pub fn validation_scores(program: &Program, scene: &Scene, layout: &Layout, probabilities: &[f64]) -> Vec<f64> {
    let ranking = Ranking::new(program, layout, probabilities);
    let ranks = scene
        .relations
        .iter()
        .filter_map(|relation| ranking.locate(relation))
        .map(|(row, predicate)| ranking.rank(row, predicate));
    ranks.map(|rank| (f64::from(rank < 1) + f64::from(rank < 5)) / 2.0).collect()
}

#[derive(Clone, Copy, Default)]
struct Hits {
    hits: usize,
    total: usize,
}

impl Hits {
    fn add(&mut self, is_hit: bool) {
        self.hits += usize::from(is_hit);
        self.total += 1;
    }

    fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.hits as f64 / self.total as f64)
    }
}

pub struct SceneTally<'a> {
    program: &'a Program,
    counts: &'a Counts,
    images: usize,
    top1: Hits,
    top5: Hits,
    unseen_top5: Hits,
    top1_by_predicate: Vec<Hits>,
    recalls: [Hits; 2],
    pair_top5: Hits,
}

impl<'a> SceneTally<'a> {
    pub fn new(program: &'a Program, counts: &'a Counts) -> Self {
        let none = Hits::default();
        let top1_by_predicate = vec![none; program.sorts[PREDICATE].size()];
        Self {
            program,
            counts,
            images: 0,
            top1: none,
            top5: none,
            unseen_top5: none,
            top1_by_predicate,
            recalls: [none; 2],
            pair_top5: none,
        }
    }
}

impl Tally<Scene> for SceneTally<'_> {
    fn add(&mut self, scene: &Scene, layout: &Layout, _: &[Label], probabilities: &[f64], _: &[u32]) {
        self.images += 1;
        let ranking = Ranking::new(self.program, layout, probabilities);
        let best = ranking.best_triples(RECALL_AT[1]);
        if let Some(none) = self.program.predicts[ranking.relation].none().filter(|_| scene.is_labelled) {
            let (mut truths, with_none) =
                (vec![none; layout.pairs().len()], Ranking { predicates: none + 1, ..ranking });
            scene
                .relations
                .iter()
                .filter_map(|it| ranking.locate(it))
                .for_each(|(row, predicate)| truths[row] = predicate);
            for (row, pair) in layout.pairs().iter().enumerate() {
                if scene.objects[pair[0] as usize].edges != scene.objects[pair[1] as usize].edges {
                    self.pair_top5.add(with_none.rank(row, truths[row]) < 5);
                }
            }
        }
        for relation in &scene.relations {
            let triple = ranking.locate(relation);
            let rank = triple.map_or(usize::MAX, |(row, predicate)| ranking.rank(row, predicate));
            self.top1.add(rank < 1);
            self.top5.add(rank < 5);
            self.top1_by_predicate[relation.predicate as usize].add(rank < 1);
            if !self.counts.has_seen(scene.classes(relation.pair), relation.predicate) {
                self.unseen_top5.add(rank < 5);
            }
            let place = best.iter().position(|&best| Some(best) == triple).unwrap_or(usize::MAX);
            self.recalls.iter_mut().zip(RECALL_AT).for_each(|(recall, limit)| recall.add(place < limit));
        }
    }

    fn shares(&mut self) -> Shares {
        let recalls: Vec<_> = self.top1_by_predicate.iter().filter_map(|hits| hits.share()).collect();
        let mut shares = IndexMap::from([
            ("top1", self.top1.share()),
            ("top5", self.top5.share()),
            ("mean_recall", (!recalls.is_empty()).then(|| recalls.iter().sum::<f64>() / recalls.len() as f64)),
            ("unseen_top5", self.unseen_top5.share()),
            ("r50", self.recalls[0].share()),
            ("r100", self.recalls[1].share()),
        ]);
        if self.program.predicts[relation(self.program)].none().is_some() {
            shares.insert("pair_top5", self.pair_top5.share());
        }
        shares
    }

    fn protocol(&self) -> String {
        let is_closed = self.program.predicts[relation(self.program)].terms == Terms::DistinctPairs;
        let pairs = if self.pair_top5.total > 0 {
            format!("; pair top-5 ranks `none` too, on {}", counted(self.pair_top5.total, "pair"))
        } else {
            String::new()
        };
        format!(
            "predicate classification with boxes and classes given, on {} ({} unseen) in {}; R@K ranks {} with k = {PREDICATES_A_PAIR}{pairs}",
            counted(self.top1.total, "annotated triple"),
            self.unseen_top5.total,
            counted(self.images, "image"),
            if is_closed { "all pairs" } else { "annotated pairs" },
        )
    }
}
