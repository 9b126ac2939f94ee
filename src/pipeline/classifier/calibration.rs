//! Fits how far to trust the network, and how far the weighted rules, on labels that the network was not trained on.
//!
//! A network that has learned what a rule says needs less of that rule. Applying the written weight on top would
//! count the same knowledge twice, and turn right answers wrong.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::evaluate::summed_log_loss;
use crate::check::program::Program;
use crate::neural::Sample;
use crate::reason::{Beliefs, Catalog, Query, posteriors};

/// The standard deviations of the priors on the logarithm of the temperature, and on the strength. They keep the
/// fit near the written program until there are labels enough to say otherwise.
const TEMPERATURE_SPREAD: f64 = 0.7;
const STRENGTH_SPREAD: f64 = 0.5;

/// The first, below a temperature of 1. A few labels that all happen to be right must not make a network surer.
const SHARPENING_SPREAD: f64 = 0.2;

/// A weight must stay positive.
const WEAKEST: f64 = 0.001;

const FIRST_STEP: f64 = 0.5;
const LAST_STEP: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// What the network's logits are divided by, under the rules.
    pub temperature: f64,
    /// What every weighted rule's weight is multiplied by.
    pub strength: f64,
    /// The best temperature with no rules, to show what the rules add to it.
    pub temperature_alone: f64,
    /// How many labels it was fitted on.
    pub labels: usize,
}

impl Calibration {
    /// Takes the network and the weights as they are.
    pub const NONE: Self = Self { temperature: 1.0, strength: 1.0, temperature_alone: 1.0, labels: 0 };

    /// Maximises the posterior of the two, where each label's likelihood is its marginal under the rules.
    pub(super) fn fit(catalog: &mut Catalog, samples: &[Sample], beliefs: &[Beliefs]) -> Self {
        let tempered = |log_temperature: f64| {
            let each = samples.par_iter().zip(beliefs);
            each.map(|(sample, own)| own.tempered(&sample.entry.layout, log_temperature.exp())).collect::<Vec<_>>()
        };
        let loss = |probabilities: &mut dyn Iterator<Item = &Vec<f64>>| {
            let each = samples.iter().zip(probabilities);
            each.map(|(sample, own)| summed_log_loss(&sample.entry.layout, &sample.labels, own)).sum::<f64>()
        };
        let prior = |deviation: f64, spread: f64| (deviation / spread).powi(2) / 2.0;
        let temperature_prior = |log: f64| prior(log, if log < 0.0 { SHARPENING_SPREAD } else { TEMPERATURE_SPREAD });
        let [alone] = minimise([0.0], |[log_temperature]| {
            loss(&mut tempered(log_temperature).iter().map(|beliefs| &beliefs.probabilities))
                + temperature_prior(log_temperature)
        });
        let [log_temperature, strength] = minimise([alone, 1.0], |[log_temperature, strength]| {
            if strength < 0.0 {
                return f64::INFINITY;
            }
            catalog.strength = Some(strength);
            let beliefs = tempered(log_temperature);
            let queries: Vec<_> = samples.iter().zip(&beliefs).map(|(it, own)| Query::new(&it.entry, own)).collect();
            loss(&mut posteriors(catalog, &queries).iter().map(|posterior| &posterior.marginals))
                + temperature_prior(log_temperature)
                + prior(strength - 1.0, STRENGTH_SPREAD)
        });
        // Rounded, so that the model has exactly the numbers that are printed.
        let rounded = |number: f64| ((number * 1000.0).round() / 1000.0).max(WEAKEST);
        Self {
            temperature: rounded(log_temperature.exp()),
            strength: rounded(strength),
            temperature_alone: rounded(alone.exp()),
            labels: samples.iter().map(|sample| sample.labels.len()).sum(),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        [self.temperature, self.strength, self.temperature_alone].iter().all(|it| (WEAKEST..=1e6).contains(it))
    }

    /// `program` with the weights that predictions use.
    pub(super) fn apply(&self, program: &Program) -> Program {
        let mut scaled = program.clone();
        scaled.rules.iter_mut().for_each(|rule| rule.weight *= self.strength);
        scaled
    }
}

/// Compass search, which needs no derivative: it moves along any axis that helps, and halves its step when none does.
fn minimise<const N: usize>(mut best: [f64; N], mut cost: impl FnMut([f64; N]) -> f64) -> [f64; N] {
    let mut lowest = cost(best);
    let mut step = FIRST_STEP;
    while step >= LAST_STEP {
        let before = lowest;
        for axis in 0..N {
            for signed_step in [step, -step] {
                let mut moved = best;
                moved[axis] += signed_step;
                let found = cost(moved);
                if found < lowest {
                    best = moved;
                    lowest = found;
                    break;
                }
            }
        }
        if lowest == before || lowest.is_nan() {
            step /= 2.0;
        }
    }
    best
}
