//! Exact match, average precision and F1 over the labelled cells of a table.

use indexmap::IndexMap;

use crate::base::diagnostic::counted;
use crate::data::table::Row;
use crate::engine::Beliefs;
use crate::ground::{Label, Layout};
use crate::train::{Shares, Tally};

/// One minus the mean, over labelled variables, of half the squared error of their probabilities.
pub fn brier_score(layout: &Layout, labels: &[Label], probabilities: &[f64]) -> Option<f64> {
    let errors = Beliefs::shares(layout, labels).map(|(position, share)| (probabilities[position] - share).powi(2));
    (!labels.is_empty()).then(|| 1.0 - errors.sum::<f64>() / 2.0 / labels.len() as f64)
}

#[derive(Default)]
pub struct RowTally {
    rows: usize,
    exact_rows: usize,
    /// For each value of each labelled term: its probability, and whether it is true.
    ranked: Vec<(f64, bool)>,
    predicted: usize,
    correct: usize,
}

impl Tally<Row> for RowTally {
    fn add(&mut self, _: &Row, layout: &Layout, labels: &[Label], probabilities: &[f64], world: &[u32]) {
        self.rows += usize::from(!labels.is_empty());
        self.exact_rows +=
            usize::from(!labels.is_empty() && labels.iter().all(|&(variable, value)| world[variable.index()] == value));
        for &(variable, truth) in labels {
            let values = layout.values(variable);
            let answer = world[variable.index()];
            // "No" is not a value of a yes-or-no variable.
            let first = u32::from(!layout.blocks()[layout.block_at(values.start)].is_one_of);
            self.ranked.extend(
                (0..)
                    .zip(values)
                    .skip(first as usize)
                    .map(|(value, position)| (probabilities[position], value == truth)),
            );
            self.predicted += usize::from(answer >= first);
            self.correct += usize::from(answer >= first && answer == truth);
        }
    }

    fn shares(&mut self) -> Shares {
        self.ranked.sort_unstable_by(|left, right| right.0.total_cmp(&left.0));
        // Equal probabilities form one threshold, so that the order among them earns nothing.
        let mut seen = 0;
        let mut true_values = 0;
        let mut area = 0.0;
        for tied in self.ranked.chunk_by(|left, right| left.0 == right.0) {
            let hits = tied.iter().filter(|(_, is_true)| *is_true).count();
            seen += tied.len();
            true_values += hits;
            area += hits as f64 * true_values as f64 / seen as f64;
        }
        let share = |part: f64, whole: usize| (whole > 0).then(|| part / whole as f64);
        IndexMap::from([
            ("exact_match".to_owned(), share(self.exact_rows as f64, self.rows)),
            ("average_precision".to_owned(), share(area, true_values)),
            ("f1".to_owned(), share(2.0 * self.correct as f64, self.predicted + true_values)),
        ])
    }

    fn protocol(&self) -> String {
        format!(
            "{}; average precision and F1 are micro-averaged over every value of every labelled term",
            counted(self.rows, "labelled row")
        )
    }
}
