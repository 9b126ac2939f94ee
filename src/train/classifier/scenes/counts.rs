//! What the training labels say without any network: the two baselines, and which triples are seen.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::rows::Rows;
use crate::data::distinct_pairs;
use crate::data::scenes::Scene;
use crate::engine::Beliefs;
use crate::ground::Layout;
use crate::lang::program::Program;
use crate::nn::Sample;

/// A row's values of all `predict`s are numbered through, with a "no" and a "yes" for each value
/// of an `any of`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// How often each value is a label.
    overall: Vec<u64>,
    /// Subject class, object class, value and count, sorted. A single object is at both ends.
    by_classes: Vec<[u32; 4]>,
    /// Subject class, predicate and object class of each annotation in the training file, hidden
    /// or not, so that "unseen" means the same at every `--labelled`.
    seen: BTreeSet<[u32; 3]>,
}

/// How many numbers each `predict` has in a row.
fn widths(program: &Program) -> impl Iterator<Item = usize> {
    program.predicts.iter().map(|predict| predict.values.len() * if predict.is_one_of() { 1 } else { 2 })
}

impl Counts {
    pub fn new<'a>(
        program: &Program,
        rows: &Rows,
        labelled: impl Iterator<Item = (&'a Scene, &'a Sample)>,
        all: &[Scene],
    ) -> Self {
        let widths: Vec<_> = widths(program).collect();
        let mut overall = vec![0; widths.iter().sum()];
        let mut by_classes = BTreeMap::new();
        let mut count = |classes, block: usize, value: usize| {
            let column = widths[..block].iter().sum::<usize>() + value;
            overall[column] += 1;
            if !rows.is_class_predicted {
                *by_classes.entry((classes, column as u32)).or_default() += 1;
            }
        };
        for (scene, Sample { entry, labels, .. }) in labelled {
            let classes = rows.classes(scene, &entry.layout);
            for &(variable, value) in labels {
                let position = entry.layout.values(variable).start + value as usize;
                let block = entry.layout.block_at(position);
                let offset = position - entry.layout.blocks()[block].first_value;
                let row = rows.of_head(&entry.layout, block).start + offset / widths[block];
                count(classes[row], block, offset % widths[block]);
            }
            // Counting is cheap, so the baselines also get the pairs that negative sampling left out.
            if let Some(relation) = program.relation().filter(|_| scene.is_labelled)
                && let Some(none) = program.predicts[relation].none()
            {
                let left_out =
                    distinct_pairs(scene.objects.len()).filter(|pair| entry.layout.row(relation, pair).is_none());
                left_out.for_each(|pair| count(scene.classes(pair), relation.index(), none));
            }
        }
        let triples = all.iter().flat_map(|scene| {
            scene.relations.iter().map(|relation| (scene.classes(relation.pair), relation.predicate))
        });
        Self {
            overall,
            by_classes: by_classes
                .into_iter()
                .map(|(([subject, object], column), count)| [subject, object, column, count])
                .collect(),
            seen: triples.map(|([subject, object], predicate)| [subject, predicate, object]).collect(),
        }
    }

    pub fn fits(&self, program: &Program) -> bool {
        self.overall.len() == widths(program).sum::<usize>()
            && self.by_classes.iter().all(|entry| (entry[2] as usize) < self.overall.len())
    }

    /// Another model's training data is unknown, so nothing counts as unseen by it.
    pub fn is_unseen(&self, [subject, object]: [u32; 2], predicate: u32) -> bool {
        !self.overall.is_empty() && !self.seen.contains(&[subject, predicate, object])
    }

    /// Each value in proportion to its count: overall, or for the `classes` of its row with the overall count breaking
    /// ties.
    pub fn beliefs(&self, rows: &Rows, layout: &Layout, classes: Option<&[[u32; 2]]>) -> Beliefs {
        let total = self.overall.iter().sum::<u64>() as f64 + self.overall.len() as f64;
        let prior: Vec<_> = self.overall.iter().map(|&count| ((count + 1) as f64 / total).ln()).collect();
        let mut logits = vec![Vec::new(); layout.predicted().len()];
        let mut columns = 0..0;
        for (head, (logits, block)) in logits.iter_mut().zip(layout.predicted()).enumerate() {
            columns = columns.end..columns.end + block.width * if block.is_one_of { 1 } else { 2 };
            for row in rows.of_head(layout, head) {
                let mut logs = prior[columns.clone()].to_vec();
                let own = classes.into_iter().flat_map(|classes| self.of_classes(classes[row]));
                for (column, count) in own.filter(|(column, _)| columns.contains(column)) {
                    logs[column - columns.start] = (f64::from(count) + prior[column].exp()).ln();
                }
                match block.is_one_of {
                    true => logits.extend(logs),
                    false => logits.extend(logs.as_chunks().0.iter().map(|[no, yes]| yes - no)),
                }
            }
        }
        Beliefs::new(layout, logits.iter().map(Vec::as_slice))
    }

    /// Each value that was counted for a pair of these classes, with its count.
    fn of_classes(&self, classes: [u32; 2]) -> impl Iterator<Item = (usize, u32)> {
        let later = &self.by_classes[self.by_classes.partition_point(|entry| entry[..2] < classes[..])..];
        later.iter().take_while(move |entry| entry[..2] == classes).map(|entry| (entry[2] as usize, entry[3]))
    }
}
