//! Accuracy and recall over annotated triples, and the report of those with the objects' accuracies.

use indexmap::IndexMap;

use super::{Counts, object_metrics};
use crate::base::diagnostic::counted;
use crate::data::scenes::{NO_CLASS, PREDICATE, Relation, Scene};
use crate::engine::likeliest;
use crate::ground::{Label, Layout};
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
    /// `None` if the program predicts no relation.
    fn new(program: &Program, layout: &'a Layout, scores: &'a [f64]) -> Option<Self> {
        Some(Self { layout, relation: program.relation()?, predicates: program.sorts[PREDICATE].size(), scores })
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
    let Some(ranking) = Ranking::new(program, layout, probabilities) else { return Vec::new() };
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
    /// The predicate and both classes.
    triple_top1: Hits,
    /// By `predict`, for those of single objects.
    objects: IndexMap<PredictId, Hits>,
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
            triple_top1: none,
            objects: program
                .predict_ids()
                .filter(|&id| program.predicts[id].terms == Terms::All)
                .map(|id| (id, none))
                .collect(),
        }
    }

    fn add_relations(&mut self, scene: &Scene, ranking: Ranking) {
        let layout = ranking.layout;
        let best = ranking.best_triples(RECALL_AT[1]);
        if let Some(none) = self.program.predicts[ranking.relation].none().filter(|_| scene.is_labelled) {
            let mut truths = vec![none; layout.pairs().len()];
            let with_none = Ranking { predicates: none + 1, ..ranking };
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
            let classes = scene.classes(relation.pair);
            let has_classes = !classes.contains(&NO_CLASS);
            if has_classes && self.counts.is_unseen(classes, relation.predicate) {
                self.unseen_top5.add(rank < 5);
            }
            if let Some(class) = self.program.predicted_class().filter(|_| has_classes) {
                let values = |object: u32| layout.values(layout.block(class).variable(object as usize, 0));
                let found = relation.pair.map(|object| likeliest(&ranking.scores[values(object)]));
                self.triple_top1.add(rank < 1 && found == classes);
            }
            let place = best.iter().position(|&best| Some(best) == triple).unwrap_or(usize::MAX);
            self.recalls.iter_mut().zip(RECALL_AT).for_each(|(recall, limit)| recall.add(place < limit));
        }
    }

    fn relation_shares(&self, relation: PredictId) -> Vec<(&'static str, Option<f64>)> {
        let recalls: Vec<_> = self.top1_by_predicate.iter().filter_map(|hits| hits.share()).collect();
        let mut shares = Vec::from([
            ("top1", self.top1.share()),
            ("top5", self.top5.share()),
            ("mean_recall", (!recalls.is_empty()).then(|| recalls.iter().sum::<f64>() / recalls.len() as f64)),
            ("unseen_top5", self.unseen_top5.share()),
            ("r50", self.recalls[0].share()),
            ("r100", self.recalls[1].share()),
        ]);
        shares.extend(self.program.predicts[relation].none().map(|_| ("pair_top5", self.pair_top5.share())));
        shares.extend(self.program.predicted_class().map(|_| ("triple_top1", self.triple_top1.share())));
        shares
    }

    fn relation_protocol(&self, relation: PredictId) -> String {
        let is_closed = self.program.predicts[relation].terms == Terms::DistinctPairs;
        let triples = match self.program.predicted_class() {
            Some(_) => format!(
                "; these judge the predicate alone, and triple top-1 both classes too, on {}",
                counted(self.triple_top1.total, "triple")
            ),
            None => String::new(),
        };
        let pairs = if self.pair_top5.total > 0 {
            format!("; pair top-5 ranks `none` too, on {}", counted(self.pair_top5.total, "pair"))
        } else {
            String::new()
        };
        format!(
            "predicate classification with {}, on {} ({} unseen) in {}; R@K ranks {} with k = {PREDICATES_A_PAIR}{pairs}{triples}",
            self.given(),
            counted(self.top1.total, "annotated triple"),
            self.unseen_top5.total,
            counted(self.images, "image"),
            if is_closed { "all pairs" } else { "annotated pairs" },
        )
    }

    fn given(&self) -> &'static str {
        match self.program.predicted_class() {
            Some(_) => "boxes given and classes predicted",
            None => "boxes and classes given",
        }
    }
}

impl Tally<Scene> for SceneTally<'_> {
    fn add(&mut self, scene: &Scene, layout: &Layout, labels: &[Label], probabilities: &[f64], _: &[u32]) {
        self.images += 1;
        if let Some(ranking) = Ranking::new(self.program, layout, probabilities) {
            self.add_relations(scene, ranking);
        }
        if !self.objects.is_empty() {
            let hits = object_metrics::hits(self.program, layout, labels, probabilities);
            hits.for_each(|(id, is_hit)| self.objects[&id].add(is_hit));
        }
    }

    fn shares(&mut self) -> Shares {
        let relations = self.program.relation().into_iter().flat_map(|relation| self.relation_shares(relation));
        let accuracy =
            |(&id, hits): (&PredictId, &Hits)| (format!("{}_accuracy", self.program.predicts[id].name), hits.share());
        relations.map(|(name, share)| (name.to_owned(), share)).chain(self.objects.iter().map(accuracy)).collect()
    }

    fn protocol(&self) -> String {
        let task = match self.program.relation() {
            Some(relation) => self.relation_protocol(relation),
            None => format!("object classification with {}, in {}", self.given(), counted(self.images, "image")),
        };
        let labelled = |(&id, hits): (&PredictId, &Hits)| {
            format!("{} for `{}`", counted(hits.total, "labelled object"), self.program.predicts[id].name)
        };
        match self.objects.iter().map(labelled).collect::<Vec<_>>().join(", ") {
            objects if objects.is_empty() => task,
            objects => format!("{task}; accuracy is of each object's likeliest answer, on {objects}"),
        }
    }
}
