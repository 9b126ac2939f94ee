//! The training loss and its derivatives on the host, one example at a time and with no tensors.

use super::batch::{Batch, Sample};
use super::loss::{LogicLoss, conditioned_share, labelled_terms};
pub(super) use crate::engine::losses::ExampleLoss;
use crate::engine::{Beliefs, Query, losses};

/// The training loss of one batch.
pub(super) struct BatchLoss<'a> {
    pub logic: &'a LogicLoss<'a>,
    pub logic_weight: f64,
    /// The rules', if they are being learned.
    pub weights: &'a [f64],
    examples: usize,
    labelled_terms: Vec<f64>,
}

impl<'a> BatchLoss<'a> {
    pub fn new(logic: &'a LogicLoss<'a>, logic_weight: f64, weights: &'a [f64], batch: &Batch) -> Self {
        Self { logic, logic_weight, weights, examples: batch.samples.len(), labelled_terms: labelled_terms(batch) }
    }

    /// The share of [`LogicLoss::total`] that falls to each of some samples of the batch.
    pub fn example_losses(&self, samples: &[&Sample], beliefs: &[Beliefs]) -> Vec<ExampleLoss> {
        let queries =
            samples.iter().zip(beliefs).map(|(sample, beliefs)| Query::weighted(&sample.entry, beliefs, self.weights));
        let queries = queries.collect::<Vec<_>>();
        let scale = self.logic_weight / self.examples as f64;
        let mut example_losses = match self.logic {
            LogicLoss::None => beliefs.iter().map(ExampleLoss::zero).collect(),
            LogicLoss::LogZ(_) => losses::exact(&queries),
            LogicLoss::Embedding(_, embedder) => losses::embedded(*embedder, &queries),
            LogicLoss::Conditioned(_) => {
                losses::conditioned(&queries, &samples.iter().map(|sample| &sample.labels[..]).collect::<Vec<_>>())
            }
        };
        for ((loss, sample), beliefs) in example_losses.iter_mut().zip(samples).zip(beliefs) {
            if matches!(self.logic, LogicLoss::Conditioned(_)) && !sample.labels.is_empty() {
                loss.scale(conditioned_share(&self.labelled_terms));
                continue;
            }
            loss.scale(scale);
            for &(variable, value) in &sample.labels {
                let position = sample.entry.layout.values(variable).start + value as usize;
                let share = self.labelled_terms[sample.entry.layout.block_at(position)].recip();
                loss.value -= share * beliefs.logs[position];
                loss.slopes[position] -= share;
            }
        }
        example_losses
    }
}
