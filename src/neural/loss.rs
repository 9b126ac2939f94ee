//! The training loss: cross-entropy on the labels, plus a logic loss on every example.

use burn::tensor::Tensor;

use super::batch::{Batch, Sample};
use super::embedder::Embedder;
use super::layers::{matrix, numbers};
use super::mlp::Mlp;
use crate::reason::{Catalog, Query, posteriors};

#[derive(Clone, Copy)]
pub enum LogicLoss<'a> {
    None,
    /// −ln Z. Every part of the samples must be compiled.
    Exact(&'a Catalog),
    Embedding(&'a Catalog, &'a Embedder),
}

impl LogicLoss<'_> {
    /// The mean cross-entropy plus `weight` times the mean logic loss. `None` if there is neither.
    pub(super) fn total(self, weight: f64, batch: &Batch, logits: &[Tensor<2>]) -> Option<Tensor<1>> {
        logits.first()?;
        let logs = batch.log_probabilities(logits);
        let logic = match self {
            _ if batch.samples.iter().all(|sample| sample.entry.placements.is_empty()) => None,
            LogicLoss::None => None,
            LogicLoss::Exact(catalog) => Some(exact(catalog, batch, logits, logs.clone())),
            LogicLoss::Embedding(catalog, embedder) => Some(embedder.loss(catalog, batch, logs.clone().exp())),
        };
        let logic = logic.map(|sum| sum * (weight / batch.samples.len() as f64));
        cross_entropy(batch, logs).into_iter().chain(logic).reduce(|left, right| left + right)
    }

    /// What a training step on `samples` would minimise, without dropout.
    pub fn value(self, weight: f64, mlp: &Mlp, samples: &[&Sample]) -> f32 {
        self.without_dropout(weight, mlp, samples).map_or(0.0, Tensor::into_scalar)
    }

    /// The gradient of [`value`](Self::value) by each of the network's named weights.
    pub fn gradients(self, weight: f64, mlp: &Mlp, samples: &[&Sample]) -> Vec<(String, Vec<f32>)> {
        let mut mlp = mlp.clone();
        let Some(all) = self.without_dropout(weight, &mlp, samples).map(|loss| loss.backward()) else {
            return Vec::new();
        };
        let named = mlp.network.named_weights().into_iter();
        named.filter_map(|(name, weights)| Some((name, numbers(weights.val().grad(&all)?)))).collect()
    }

    fn without_dropout(self, weight: f64, mlp: &Mlp, samples: &[&Sample]) -> Option<Tensor<1>> {
        let batch = Batch::new(samples.to_vec());
        self.total(weight, &batch, &mlp.logits(&batch, None))
    }
}

/// For each `predict`, the mean over its labelled terms, where a term counts once for each annotation.
fn cross_entropy(batch: &Batch, logs: Tensor<2>) -> Option<Tensor<1>> {
    let labels = batch.samples.iter().enumerate().flat_map(|(example, sample)| {
        let position = |&(variable, value)| sample.entry.layout.values(variable).start + value as usize;
        sample.labels.iter().map(position).map(move |position| batch.locate(example, position))
    });
    let labels: Vec<_> = labels.collect();
    labels.first()?;
    let mut terms = vec![0.0; batch.blocks().len()];
    for &(index, _) in &labels {
        let block = &batch.blocks()[index];
        terms[index] += if block.is_one_of { 1.0 } else { (block.width as f32).recip() };
    }
    let mut shares = vec![0.0; batch.value_count];
    labels.iter().for_each(|&(block, position)| shares[position] -= terms[block].recip());
    Some((matrix(shares, 1, &logs.device()) * logs).sum())
}

/// The sum of −ln Z. The circuits are evaluated on the host; the tensor returned has their value,
/// and their gradient, which by a log probability is minus its marginal.
fn exact(catalog: &Catalog, batch: &Batch, logits: &[Tensor<2>], logs: Tensor<2>) -> Tensor<1> {
    let beliefs = batch.beliefs(logits);
    let queries: Vec<_> =
        batch.samples.iter().zip(&beliefs).map(|(sample, beliefs)| Query { entry: &sample.entry, beliefs }).collect();
    let (mut slopes, mut value) = (vec![0.0; batch.value_count], 0.0);
    for (example, posterior) in posteriors(catalog, &queries).iter().enumerate() {
        value -= posterior.log_z;
        for block in queries[example].entry.layout.blocks().iter().filter(|block| block.rows > 0) {
            let start = batch.locate(example, block.first_value).1;
            let marginals = &posterior.marginals[block.first_value..][..block.value_count()];
            slopes[start..].iter_mut().zip(marginals).for_each(|(slope, marginal)| *slope = -marginal as f32);
        }
    }
    (matrix(slopes, 1, &logs.device()) * (logs.clone() - logs.detach())).sum() + value
}
