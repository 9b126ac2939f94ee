//! Scores a model with and without its rules, beside trivial baselines.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::calibration::Calibration;
use super::changes::{Repairs, causes};
use super::model::Conclusion;
use super::predict::RuledModel;
use super::view::{Tally, View};
use crate::base::diagnostic::Result;
use crate::base::progress::Progress;
use crate::data::Example;
use crate::ground::{Label, Layout, WorldVar};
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
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub predicts: IndexMap<String, PredictScores>,
}

/// Over the labelled terms of one `predict`, if it has any.
#[derive(Clone, Debug, Serialize)]
pub struct PredictScores {
    pub accuracy: Option<f64>,
    pub f1: Option<f64>,
    pub log_loss: Option<f64>,
}

/// A rule's instances, and how many of them each source of answers breaks.
#[derive(Clone, Debug, Default, Serialize)]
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

pub fn label_loss(layout: &Layout, &(variable, value): &Label, probabilities: &[f64]) -> f64 {
    -probabilities[layout.values(variable).start + value as usize].clamp(LEAST_PROBABILITY, 1.0).ln()
}

pub(super) fn summed_log_loss(layout: &Layout, labels: &[Label], probabilities: &[f64]) -> f64 {
    labels.iter().map(|label| label_loss(layout, label, probabilities)).sum()
}

impl<V: View> RuledModel<'_, V> {
    pub fn evaluate(&self, examples: &[&V::Example], progress: &dyn Progress) -> Result<Evaluation> {
        let mut evaluator = Evaluator::new(self, self.view.baseline_names());
        self.predict(examples, false, progress, |outcome| evaluator.add(&outcome?))?;
        Ok(evaluator.finish())
    }
}

/// The scores so far of one source of answers.
struct Running<'a, E> {
    tally: Box<dyn Tally<E> + 'a>,
    violations: usize,
    log_loss: f64,
}

/// Builds an [`Evaluation`] from one conclusion after another.
pub struct Evaluator<'a, V: View> {
    model: &'a RuledModel<'a, V>,
    baselines: &'static [&'static str],
    /// The bare model, the model under the rules, and the baselines.
    sources: Vec<Running<'a, V::Example>>,
    rules: Vec<RuleCounts>,
    changed: usize,
    changes: Vec<Change>,
    repairs: Repairs,
    inexact: usize,
    tempered_loss: f64,
    label_count: usize,
}

impl<'a, V: View> Evaluator<'a, V> {
    pub fn new(model: &'a RuledModel<'a, V>, baselines: &'static [&'static str]) -> Self {
        let zero = |rule: &Rule| RuleCounts {
            name: rule.name.clone(),
            weight: (!rule.is_hard()).then_some(rule.weight),
            ..RuleCounts::default()
        };
        let source = |_| Running { tally: Box::new(model.view.tally(model.program)), violations: 0, log_loss: 0.0 };
        Self {
            model,
            baselines,
            sources: (0..2 + baselines.len()).map(source).collect(),
            rules: model.program.rules.iter().map(zero).collect(),
            changed: 0,
            changes: Vec::new(),
            repairs: Repairs::default(),
            inexact: 0,
            tempered_loss: 0.0,
            label_count: 0,
        }
    }

    pub fn add(&mut self, outcome: &Conclusion<V::Example>) -> Result<()> {
        let &Conclusion { example, grounding, beliefs, posterior, world, .. } = outcome;
        let layout = &grounding.layout;
        let labels = V::labels(self.model.program, example, layout)?;
        let bare = beliefs.likeliest(layout);
        let rules = &mut self.rules;
        grounding.instances.iter().for_each(|instance| rules[instance.rule.index()].instances += 1);
        grounding.broken_by_labels(&labels).for_each(|instance| rules[instance.rule.index()].labels += 1);
        grounding.broken(&bare).for_each(|rule| rules[rule.index()].bare += 1);
        grounding.broken(world).for_each(|rule| rules[rule.index()].ruled += 1);

        let baselines = if self.baselines.is_empty() { Vec::new() } else { self.model.view.baselines(example, layout) };
        let trivial = baselines.iter().map(|beliefs| (&beliefs.probabilities, beliefs.likeliest(layout)));
        let answers = [(&beliefs.probabilities, bare.clone()), (&posterior.marginals, world.clone())];
        for (source, (probabilities, world)) in self.sources.iter_mut().zip(answers.into_iter().chain(trivial)) {
            source.tally.add(example, layout, &labels, probabilities, &world);
            source.violations += grounding.broken(&world).count();
            source.log_loss += summed_log_loss(layout, &labels, probabilities);
        }
        let tempered = beliefs.tempered(layout, self.model.calibration.temperature_alone);
        self.tempered_loss += summed_log_loss(layout, &labels, &tempered.probabilities);
        self.label_count += labels.len();

        let causes = causes(grounding, &bare, world);
        for (&variable, causes) in &causes {
            let own = Repairs::of(variable, &labels, &bare, world);
            self.repairs.add(own);
            causes.iter().for_each(|rule| rules[rule.index()].repairs.add(own));
        }
        self.changed += self.model.note_changes(outcome, &bare, &causes, &mut self.changes);
        self.inexact += usize::from(!posterior.is_exact);
        Ok(())
    }

    pub fn label_count(&self) -> usize {
        self.label_count
    }

    pub fn finish(self) -> Evaluation {
        let Self { model, rules, changed, changes, repairs, inexact, label_count, .. } = self;
        let protocol = self.sources[0].tally.protocol();
        let mean = |loss: f64| (label_count > 0).then(|| loss / label_count as f64);
        let mut scores = self.sources.into_iter().map(|Running { mut tally, violations, log_loss }| Scores {
            shares: tally.shares(),
            log_loss: mean(log_loss),
            violations,
            predicts: tally.by_predict(),
        });
        let [bare, ruled] = std::array::from_fn(|_| scores.next().expect("these two come first"));
        let baselines = self.baselines.iter().copied().zip(scores).collect();
        let metrics = Metrics { protocol, bare, tempered_log_loss: mean(self.tempered_loss), ruled, baselines };
        Evaluation { metrics, calibration: model.calibration, rules, changed, changes, repairs, inexact }
    }
}

impl<T: View> RuledModel<'_, T> {
    /// Counts the terms whose answer the rules changed, and keeps one for each new set of rules.
    fn note_changes(
        &self,
        outcome: &Conclusion<T::Example>,
        bare: &[u32],
        causes: &BTreeMap<WorldVar, Vec<RuleId>>,
        kept: &mut Vec<Change>,
    ) -> usize {
        let program = self.program;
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
                        term: self.view.term_name(program, outcome, id, row),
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
