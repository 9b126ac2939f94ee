//! Learns the weights of soft rules from the labels' likelihood under the rules.
//!
//! The derivative by a rule's weight is the number of its instances that the labels break, less the
//! number that the model expects to be broken. The exact loss alone would drive every weight to zero.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::batch::Batch;
use crate::engine::{Beliefs, Entry, Query, posteriors};

const PEAK_RATE: f64 = 0.05;
const MEMORY: f64 = 0.99;

/// A weight must stay positive to be valid source.
const LIGHTEST: f64 = 0.001;

/// The labelled examples, with their parts compiled so that each penalty can be traced to its rule.
pub struct Evidence {
    /// By the number of the sample. None may keep a placement whose hard rules its labels break.
    pub entries: FxHashMap<usize, Arc<Entry>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct WeightLearner {
    /// By rule, with `None` for a hard one. Empty if weights are not being learned.
    weights: Vec<Option<f64>>,
    /// The running mean square of each derivative, which sets its step as in RMSprop.
    squares: Vec<f64>,
    steps: i32,
}

impl WeightLearner {
    pub fn new(weights: &[f64]) -> Self {
        let soft = weights.iter().map(|&weight| weight.is_finite().then_some(weight));
        Self { weights: soft.collect(), squares: vec![0.0; weights.len()], steps: 0 }
    }

    /// A hard rule's is infinite.
    pub fn current(&self) -> Vec<f64> {
        self.weights.iter().map(|weight| weight.unwrap_or(f64::INFINITY)).collect()
    }

    /// `pace` is the share of the peak rate to move at.
    pub fn step(&mut self, evidence: &Evidence, batch: &Batch, beliefs: &[Beliefs], pace: f64) {
        let weights = &self.current();
        let labelled = batch.samples.iter().zip(beliefs).filter_map(|(sample, beliefs)| {
            let entry = evidence.entries.get(&sample.number)?;
            Some((entry, beliefs, beliefs.given(&entry.layout, &sample.labels)))
        });
        let labelled: Vec<_> = labelled.collect();
        let queries = labelled
            .iter()
            .flat_map(|(entry, free, given)| [*free, given].map(|beliefs| Query::weighted(entry, beliefs, weights)));
        let posteriors = posteriors(&queries.collect::<Vec<_>>());
        self.steps = self.steps.saturating_add(1);
        for (rule, (weight, square)) in self.weights.iter_mut().zip(&mut self.squares).enumerate() {
            let Some(weight) = weight else { continue };
            let slope: f64 =
                posteriors.as_chunks().0.iter().map(|[free, given]| given.breaches[rule] - free.breaches[rule]).sum();
            *square = MEMORY * *square + (1.0 - MEMORY) * slope * slope;
            let size = (*square / (1.0 - MEMORY.powi(self.steps))).sqrt() + 1e-8;
            *weight = (*weight - PEAK_RATE * pace * slope / size).max(LIGHTEST.min(*weight));
        }
    }
}
