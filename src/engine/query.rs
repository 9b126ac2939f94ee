//! A question about one example: its parts, what a model believes of it, and the weights in force.

use super::beliefs::Beliefs;
use super::entry::{Entry, Placement, SharedPart};
use crate::compile::circuit::{LogSum, Semiring};

/// All queries of a batch have the same weights and strength.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub entry: &'a Entry,
    pub beliefs: &'a Beliefs,
    /// While weights are being learned, the current one of each rule. Otherwise empty.
    pub weights: &'a [f64],
    /// A factor on all weights, so that several can be tried without compiling again.
    pub strength: f64,
}

impl<'a> Query<'a> {
    pub fn new(entry: &'a Entry, beliefs: &'a Beliefs) -> Self {
        Self::weighted(entry, beliefs, &[])
    }

    pub fn weighted(entry: &'a Entry, beliefs: &'a Beliefs, weights: &'a [f64]) -> Self {
        Self { entry, beliefs, weights, strength: 1.0 }
    }

    pub(super) fn penalties(self, part: &'a SharedPart) -> impl Iterator<Item = f64> + 'a {
        part.penalties(self.weights).map(move |weight| weight * self.strength)
    }

    /// The inputs of a placement's circuit.
    pub(super) fn log_inputs(&self, placement: &Placement) -> Vec<LogSum> {
        let mut inputs = vec![LogSum::zero(); placement.part.form.sizes.iter().sum()];
        placement
            .for_each_value(&self.entry.layout, |value, input| inputs[input].add(&LogSum(self.beliefs.logs[value])));
        inputs.extend(self.penalties(&placement.part).map(|weight| LogSum(-weight)));
        inputs
    }
}
