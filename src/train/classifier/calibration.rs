//! Fits how far to trust the network, and how far the weighted rules, on labels that the network was not trained on.
//!
//! A network that has learned what a rule says needs less of that rule. Applying the written weight on top would
//! count the same knowledge twice, and turn right answers wrong.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::evaluate::summed_log_loss;
use super::model::believe;
use super::task::Task;
use crate::base::diagnostic::Result;
use crate::engine::{Beliefs, Division, Engine, Entry, Query, posteriors};
use crate::ground::Label;
use crate::lang::program::Program;
use crate::nn::TargetModel;

/// The standard deviations of the priors on the logarithm of the temperature, and on the strength. They keep the
/// fit near the written program until there are labels enough to say otherwise.
const TEMPERATURE_SPREAD: f64 = 0.7;
const STRENGTH_SPREAD: f64 = 0.5;

/// The first, below a temperature of 1. A few labels that all happen to be right must not make a network surer.
const SHARPENING_SPREAD: f64 = 0.2;

/// A weight must stay positive.
const WEAKEST: f64 = 0.000_01;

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

/// Labelled examples, each with the beliefs of a network that was not trained on it. They are grounded as for
/// prediction, whatever the logic loss has cut them into.
pub(super) struct HeldOut<'a> {
    program: &'a Program,
    engine: Engine,
    samples: Vec<Labelled>,
    beliefs: Vec<Beliefs>,
}

struct Labelled {
    entry: Arc<Entry>,
    labels: Vec<Label>,
}

impl<'a> HeldOut<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, engine: Engine::for_checked_data(program.clone()), samples: Vec::new(), beliefs: Vec::new() }
    }

    pub fn add<T: Task>(&mut self, task: &T, network: &dyn TargetModel, examples: &[&T::Example]) -> Result<()> {
        let (_, entries) = self.engine.prepare(examples, Division::EXACT)?;
        self.engine.solve(&entries);
        self.beliefs.extend(believe(task, network, examples, &entries)?);
        for (entry, example) in entries.into_iter().zip(examples) {
            self.samples.push(Labelled { labels: T::labels(self.program, example, &entry.layout)?, entry });
        }
        Ok(())
    }

    pub fn label_count(&self) -> usize {
        self.samples.iter().map(|sample| sample.labels.len()).sum()
    }

    /// Maximises the posterior of the two numbers, where each label's likelihood is its marginal under the rules.
    pub fn fit(self) -> Calibration {
        let [alone] = minimise([0.0], |[log_temperature]| self.cost_alone(log_temperature));
        // Far above the best strength, every marginal is saturated and the cost is flat, so a start is found first.
        let halvings = (0..).map(|times| 0.5_f64.powi(times)).take_while(|&strength| strength >= WEAKEST);
        let starts = halvings.step_by(2).map(|strength| (self.cost(alone, strength), strength));
        let (_, start) = starts.min_by(|left, right| left.0.total_cmp(&right.0)).unwrap_or((0.0, 1.0));
        let [log_temperature, multiple] =
            minimise([alone, 1.0], |[log_temperature, multiple]| self.cost(log_temperature, multiple * start));
        Calibration {
            temperature: rounded(log_temperature.exp()),
            strength: rounded(multiple * start),
            temperature_alone: rounded(alone.exp()),
            labels: self.label_count(),
        }
    }

    fn cost_alone(&self, log_temperature: f64) -> f64 {
        let beliefs = self.tempered(log_temperature);
        self.log_loss(beliefs.iter().map(|own| &own.probabilities)) + temperature_prior(log_temperature)
    }

    fn cost(&self, log_temperature: f64, strength: f64) -> f64 {
        if strength < WEAKEST {
            return f64::INFINITY;
        }
        let beliefs = self.tempered(log_temperature);
        let queries: Vec<_> = self
            .samples
            .iter()
            .zip(&beliefs)
            .map(|(it, own)| Query { strength, ..Query::new(&it.entry, own) })
            .collect();
        self.log_loss(posteriors(&queries).iter().map(|posterior| &posterior.marginals))
            + temperature_prior(log_temperature)
            + normal_prior(strength - 1.0, STRENGTH_SPREAD)
    }

    fn tempered(&self, log_temperature: f64) -> Vec<Beliefs> {
        let each = self.samples.par_iter().zip(&self.beliefs);
        each.map(|(sample, own)| own.tempered(&sample.entry.layout, log_temperature.exp())).collect()
    }

    fn log_loss<'p>(&self, probabilities: impl Iterator<Item = &'p Vec<f64>>) -> f64 {
        let each = self.samples.iter().zip(probabilities);
        each.map(|(sample, own)| summed_log_loss(&sample.entry.layout, &sample.labels, own)).sum()
    }
}

fn normal_prior(deviation: f64, spread: f64) -> f64 {
    (deviation / spread).powi(2) / 2.0
}

fn temperature_prior(log_temperature: f64) -> f64 {
    normal_prior(log_temperature, if log_temperature < 0.0 { SHARPENING_SPREAD } else { TEMPERATURE_SPREAD })
}

/// To three digits, so that the model has exactly the numbers that are printed.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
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
