//! Scores a model with and without its rules, beside trivial baselines.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::calibration::Calibration;
use super::changes::{Repairs, causes};
use super::model::{Conclusion, Model};
use super::task::{Tally, Task};
use crate::base::diagnostic::Result;
use crate::base::progress::Progress;
use crate::data::Example;
use crate::ground::Label;
use crate::ground::{Layout, WorldVar};
use crate::lang::program::{Rule, RuleId};

/// How many changed answers are kept as illustrations.
const CHANGES_KEPT: usize = 5;

/// What a label's probability counts as in the log loss, at least. One that breaks a hard rule has none.
const LEAST_PROBABILITY: f64 = 1e-15;

#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    pub metrics: Metrics,
    pub calibration: Calibration,
    pub rules: Vec<RuleCounts>,
    /// How many of the bare network's answers the rules changed, and some of them.
    pub changed: usize,
    pub changes: Vec<Change>,
    #[serde(flatten)]
    pub repairs: Repairs,
    /// Examples with a part that was too large to compile.
    pub inexact: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Metrics {
    pub protocol: String,
    pub bare: Scores,
    /// That of the bare network at its own best temperature, which changes no answer.
    pub tempered_log_loss: Option<f64>,
    pub ruled: Scores,
    pub baselines: IndexMap<&'static str, Scores>,
}

/// By name: each from 0 to 1, or `None` where there is nothing to measure it on.
pub type Shares = IndexMap<String, Option<f64>>;

#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    #[serde(flatten)]
    pub shares: Shares,
    /// The mean over the labels of −ln of their probability.
    pub log_loss: Option<f64>,
    /// Broken instances, whatever their weight.
    pub violations: usize,
}

/// A rule's instances, and how many of them each source of answers breaks.
#[derive(Clone, Debug, Serialize)]
pub struct RuleCounts {
    pub name: String,
    /// `None` for a hard rule.
    pub weight: Option<f64>,
    pub instances: usize,
    pub labels: usize,
    pub bare: usize,
    pub ruled: usize,
    /// An answer counts for each rule that it was changed to keep.
    #[serde(flatten)]
    pub repairs: Repairs,
}

/// An answer of the bare network that the rules replaced.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub example: String,
    /// What a saved report calls the example.
    #[serde(skip)]
    pub saved_name: String,
    pub term: String,
    /// The values that only the bare network gave, and those that only the rules gave.
    pub bare: Vec<String>,
    pub ruled: Vec<String>,
    /// The rules that taking the change back would break.
    pub rules: Vec<String>,
}

pub(super) fn summed_log_loss(layout: &Layout, labels: &[Label], probabilities: &[f64]) -> f64 {
    let chance = |&(variable, value): &Label| probabilities[layout.values(variable).start + value as usize];
    labels.iter().map(|label| -chance(label).clamp(LEAST_PROBABILITY, 1.0).ln()).sum()
}

impl<T: Task> Model<T> {
    pub fn evaluate(&self, examples: &[&T::Example], progress: &dyn Progress) -> Result<Evaluation> {
        let program = &self.program;
        let zero = |rule: &Rule| RuleCounts {
            name: rule.name.clone(),
            weight: (!rule.is_hard()).then_some(rule.weight),
            instances: 0,
            labels: 0,
            bare: 0,
            ruled: 0,
            repairs: Repairs::default(),
        };
        let mut rules: Vec<_> = program.rules.iter().map(zero).collect();
        // The bare network, the network under the rules, and the baselines, each with its violations and its log loss.
        let mut tallies: [_; 4] = std::array::from_fn(|_| (self.task.tally(program), 0, 0.0));
        let mut changed = 0;
        let mut changes = Vec::new();
        let mut inexact = 0;
        let mut repairs = Repairs::default();
        let mut tempered_loss = 0.0;
        let mut label_count = 0;
        self.predict(examples, false, progress, |outcome| {
            let outcome = outcome?;
            let Conclusion { example, grounding, beliefs, posterior, world, .. } = outcome;
            let (layout, labels) = (&grounding.layout, T::labels(program, example, &grounding.layout));
            let bare = beliefs.likeliest(layout);
            let [first, second] = self.task.baselines(example, layout);
            grounding.instances.iter().for_each(|instance| rules[instance.rule.index()].instances += 1);
            grounding.broken_by_labels(&labels).for_each(|instance| rules[instance.rule.index()].labels += 1);
            grounding.broken(&bare).for_each(|rule| rules[rule.index()].bare += 1);
            grounding.broken(world).for_each(|rule| rules[rule.index()].ruled += 1);

            let answers = [
                (&beliefs.probabilities, &bare),
                (&posterior.marginals, world),
                (&first.probabilities, &first.likeliest(layout)),
                (&second.probabilities, &second.likeliest(layout)),
            ];
            for ((tally, violations, loss), (probabilities, world)) in tallies.iter_mut().zip(answers) {
                tally.add(example, layout, &labels, probabilities, world);
                *violations += grounding.broken(world).count();
                *loss += summed_log_loss(layout, &labels, probabilities);
            }
            let tempered = beliefs.tempered(layout, self.calibration.temperature_alone);
            tempered_loss += summed_log_loss(layout, &labels, &tempered.probabilities);
            label_count += labels.len();

            let causes = causes(grounding, &bare, world);
            for (&variable, causes) in &causes {
                let own = Repairs::of(variable, &labels, &bare, world);
                repairs.add(own);
                causes.iter().for_each(|rule| rules[rule.index()].repairs.add(own));
            }
            changed += self.note_changes(&outcome, &bare, &causes, &mut changes);
            inexact += usize::from(!posterior.is_exact);
            Ok(())
        })?;
        let protocol = tallies[0].0.protocol();
        let mean = |loss: f64| (label_count > 0).then(|| loss / label_count as f64);
        let [bare, ruled, baselines @ ..] = tallies.map(|(mut tally, violations, loss)| Scores {
            shares: tally.shares(),
            log_loss: mean(loss),
            violations,
        });
        let baselines = self.task.baseline_names().iter().copied().zip(baselines).collect();
        let metrics = Metrics { protocol, bare, tempered_log_loss: mean(tempered_loss), ruled, baselines };
        Ok(Evaluation { metrics, calibration: self.calibration, rules, changed, changes, repairs, inexact })
    }

    /// Counts the terms whose answer the rules changed, and keeps one for each new set of rules.
    fn note_changes(
        &self,
        outcome: &Conclusion<T::Example>,
        bare: &[u32],
        causes: &BTreeMap<WorldVar, Vec<RuleId>>,
        kept: &mut Vec<Change>,
    ) -> usize {
        let program = &self.program;
        let layout = &outcome.grounding.layout;
        let mut count = 0;
        for (id, predict) in program.predict_ids().zip(&program.predicts) {
            let block = layout.block(id);
            for row in (0..block.rows).filter(|&row| !block.chosen(row, bare).eq(block.chosen(row, outcome.world))) {
                count += 1;
                if kept.len() == CHANGES_KEPT {
                    continue;
                }
                let own = causes.range(block.variable(row, 0)..=block.variable(row, block.width - 1));
                let rules: BTreeSet<_> = own.flat_map(|(_, rules)| rules).collect();
                let rules: Vec<_> = rules.into_iter().map(|&rule| program.rules[rule].name.clone()).collect();
                if !rules.is_empty() && kept.iter().all(|kept| kept.rules != rules) {
                    let only = |world, other| {
                        let values = block
                            .chosen(row, world)
                            .filter(|&value| block.chosen(row, other).all(|theirs| theirs != value));
                        values.map(|value| predict.values[value].clone()).collect()
                    };
                    kept.push(Change {
                        example: outcome.example.id(),
                        saved_name: T::saved_name(outcome.example),
                        term: self.task.term_name(program, outcome, id, row),
                        bare: only(bare, outcome.world),
                        ruled: only(outcome.world, bare),
                        rules,
                    });
                }
            }
        }
        count
    }
}
