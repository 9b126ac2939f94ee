//! The training loss: a likelihood of the labels, plus a logic loss on every example.

use burn::tensor::Tensor;

use super::batch::{Batch, Sample};
use super::circuits::Circuits;
use super::embedder::Embedder;
use super::layers::{matrix, numbers};
use super::target::TargetModel;
use crate::engine::Beliefs;
use crate::engine::losses::Embedding;

/// A log probability that stands for zero on a device, where infinities would turn into NaN.
const IMPOSSIBLE: f32 = -1e30;

pub enum LogicLoss<'a> {
    None,
    /// −ln Z, of compiled circuits or of their fuzzy stand-ins.
    LogZ(Circuits<'a>),
    /// The labels' likelihood under the rules, and −ln Z where there are none. No sample may keep
    /// a placement whose hard rules its labels break.
    Conditioned(Circuits<'a>),
    /// The embedder's distance, and −ln Z of the parts that it does not serve.
    Embedding(Circuits<'a>, &'a Embedder),
}

impl LogicLoss<'_> {
    pub(super) fn runs_on_host(&self) -> bool {
        !matches!(self, LogicLoss::Embedding(_, embedder) if !embedder.runs_on_host())
    }

    /// `None` if the batch has nothing to learn from. `weights` are the rules', if they are being learned.
    pub(super) fn total(
        &self,
        logic_weight: f64,
        weights: &[f64],
        batch: &Batch,
        logits: &[Tensor<2>],
    ) -> Option<Tensor<1>> {
        logits.first()?;
        let logs = batch.log_probabilities(logits);
        let terms = labelled_terms(batch);
        let scale = logic_weight / batch.samples.len() as f64;
        let scales = &vec![-scale; batch.samples.len()];
        let logic = match self {
            LogicLoss::None => None,
            LogicLoss::LogZ(circuits) => circuits.log_z(batch, logs.clone(), scales, weights),
            LogicLoss::Conditioned(circuits) => return conditioned(circuits, scale, weights, batch, logs, &terms),
            LogicLoss::Embedding(circuits, embedder) => sum([
                embedder.loss(batch, logs.clone().exp()).map(|distance| distance * scale),
                circuits.log_z_under(batch, logs.clone(), scales, weights, &|part| !embedder.serves(part)),
            ]),
        };
        // For each `predict`, the mean over its labelled terms.
        let labels = labels(batch).map(|(block, position)| (position, terms[block].recip()));
        sum([cross_entropy(labels, batch, logs), logic])
    }

    /// What a training step on `samples` would minimise, without dropout.
    pub fn value(&self, logic_weight: f64, model: &dyn TargetModel, samples: &[&Sample]) -> f32 {
        self.without_dropout(logic_weight, model, samples).map_or(0.0, Tensor::into_scalar)
    }

    /// The gradient of [`value`](Self::value) by each of the network's named weights.
    pub fn gradients(
        &self,
        logic_weight: f64,
        model: &dyn TargetModel,
        samples: &[&Sample],
    ) -> Vec<(String, Vec<f32>)> {
        let Some(all) = self.without_dropout(logic_weight, model, samples).map(|loss| loss.backward()) else {
            return Vec::new();
        };
        model.tensors().into_iter().filter_map(|(name, tensor)| Some((name, numbers(tensor.grad(&all)?)))).collect()
    }

    fn without_dropout(&self, logic_weight: f64, model: &dyn TargetModel, samples: &[&Sample]) -> Option<Tensor<1>> {
        let batch = Batch::new(samples.to_vec());
        self.total(logic_weight, &[], &batch, &model.logits(&batch))
    }
}

/// The block and the position in the batch of each label.
fn labels<'a>(batch: &'a Batch) -> impl Iterator<Item = (usize, usize)> + 'a {
    batch.samples.iter().enumerate().flat_map(move |(example, sample)| {
        sample.labels.iter().map(move |&(variable, value)| {
            batch.locate(example, sample.entry.layout.values(variable).start + value as usize)
        })
    })
}

/// How many terms of each block are labelled, where a term counts once for each annotation.
pub(super) fn labelled_terms(batch: &Batch) -> Vec<f64> {
    let mut terms = vec![0.0; batch.blocks().len()];
    labels(batch).for_each(|(block, _)| terms[block] += 1.0);
    terms
        .iter_mut()
        .zip(batch.blocks())
        .filter(|(_, block)| !block.is_one_of)
        .for_each(|(terms, block)| *terms /= block.width as f64);
    terms
}

/// `labels` holds positions in the batch, each with its share of the loss.
fn cross_entropy(labels: impl Iterator<Item = (usize, f64)>, batch: &Batch, logs: Tensor<2>) -> Option<Tensor<1>> {
    let mut labels = labels.peekable();
    labels.peek()?;
    let mut shares = vec![0.0; batch.value_count];
    labels.for_each(|(position, share)| shares[position] -= share as f32);
    Some((matrix(shares, 1, &logs.device()) * logs).sum())
}

/// −ln p(labels | x, rules) = cross-entropy + ln Z − ln Z given the labels. The last term sums over
/// whatever has no label.
fn conditioned(
    circuits: &Circuits,
    scale: f64,
    weights: &[f64],
    batch: &Batch,
    logs: Tensor<2>,
    terms: &[f64],
) -> Option<Tensor<1>> {
    let mean = conditioned_share(terms);
    let (mut free, mut fixed, mut shares) = (vec![1.0; batch.value_count], vec![0.0; batch.value_count], Vec::new());
    for (example, sample) in batch.samples.iter().enumerate() {
        for (position, share) in Beliefs::shares(&sample.entry.layout, &sample.labels) {
            let position = batch.locate(example, position).1;
            (free[position], fixed[position]) = (0.0, if share > 0.0 { share.ln() as f32 } else { IMPOSSIBLE });
            shares.push((position, mean * share));
        }
    }
    let scales = |labelled: f64, unlabelled: f64| {
        batch
            .samples
            .iter()
            .map(|sample| if sample.labels.is_empty() { unlabelled } else { labelled })
            .collect::<Vec<_>>()
    };
    let given = logs.clone() * matrix(free, 1, &logs.device()) + matrix(fixed, 1, &logs.device());
    sum([
        circuits.log_z(batch, logs.clone(), &scales(mean, -scale), weights),
        circuits.log_z(batch, given, &scales(-mean, 0.0), weights),
        cross_entropy(shares.into_iter(), batch, logs),
    ])
}

/// One factor for all heads, or the three terms would no longer form a likelihood.
pub(super) fn conditioned_share(terms: &[f64]) -> f64 {
    terms.iter().filter(|&&terms| terms > 0.0).count() as f64 / terms.iter().sum::<f64>().max(f64::MIN_POSITIVE)
}

fn sum<const N: usize>(terms: [Option<Tensor<1>>; N]) -> Option<Tensor<1>> {
    terms.into_iter().flatten().reduce(|left, right| left + right)
}
