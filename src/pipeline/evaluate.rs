//! Scores a model with and without its rules, beside trivial baselines.

use indexmap::IndexMap;
use serde::Serialize;

use super::model::{Model, Outcome};
use super::scenes::{self, Change, Tally};
use crate::data::scenes::Scene;
use crate::diagnostic::Result;
use crate::ground::Grounding;
use crate::neural::Label;
use crate::progress::Progress;
use crate::values::ValueSet;

/// How many changed answers are kept as illustrations.
const CHANGES_KEPT: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    pub metrics: Metrics,
    pub rules: Vec<RuleCounts>,
    /// How many of the bare network's answers the rules changed, and some of them.
    pub changed: usize,
    pub changes: Vec<Change>,
    /// Examples with a part that was too large to compile.
    pub inexact: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Metrics {
    pub protocol: String,
    pub bare: Scores,
    pub ruled: Scores,
    pub baselines: IndexMap<&'static str, Scores>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    /// Each from 0 to 1, or `None` where there is nothing to measure it on.
    #[serde(flatten)]
    pub shares: IndexMap<&'static str, Option<f64>>,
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
}

impl Model {
    pub fn evaluate(&self, scenes: &[&Scene], progress: &dyn Progress) -> Result<Evaluation> {
        let program = &self.program;
        let zero = |rule: &crate::check::program::Rule| RuleCounts {
            name: rule.name.clone(),
            weight: (!rule.is_hard()).then_some(rule.weight),
            instances: 0,
            labels: 0,
            bare: 0,
            ruled: 0,
        };
        let mut rules: Vec<_> = program.rules.iter().map(zero).collect();
        let [mut bare, mut ruled, mut constant, mut by_classes] =
            std::array::from_fn(|_| Tally::new(program, &self.counts));
        let (mut changed, mut changes, mut inexact) = (0, Vec::new(), 0);
        self.predict(scenes, false, progress, |outcome| {
            let Outcome { scene, grounding, beliefs, posterior, world } = outcome;
            let bare_world = beliefs.likeliest(&grounding.layout);
            grounding.instances.iter().for_each(|instance| rules[instance.rule.index()].instances += 1);
            broken_by_labels(grounding, &scenes::labels(program, scene, &grounding.layout))
                .for_each(|rule| rules[rule].labels += 1);
            grounding.broken(&bare_world).for_each(|rule| rules[rule.index()].bare += 1);
            grounding.broken(world).for_each(|rule| rules[rule.index()].ruled += 1);

            bare.add(scene, grounding, &beliefs.logs, &bare_world);
            ruled.add(scene, grounding, &posterior.marginals, world);
            for (tally, knows_classes) in [(&mut constant, false), (&mut by_classes, true)] {
                let guess = self.counts.beliefs(scene, &grounding.layout, knows_classes);
                tally.add(scene, grounding, &guess.logs, &guess.likeliest(&grounding.layout));
            }
            for change in scenes::changes(self, &outcome, &bare_world) {
                changed += 1;
                // One for each set of rules shows more than five of the commonest would.
                if changes.len() < CHANGES_KEPT
                    && !change.rules.is_empty()
                    && changes.iter().all(|kept: &Change| kept.rules != change.rules)
                {
                    changes.push(change);
                }
            }
            inexact += usize::from(!posterior.is_exact);
            Ok(())
        })?;
        let baselines = IndexMap::from([("constant", constant.scores()), ("class_pair_counts", by_classes.scores())]);
        let metrics = Metrics { protocol: bare.protocol(), bare: bare.scores(), ruled: ruled.scores(), baselines };
        Ok(Evaluation { metrics, rules, changed, changes, inexact })
    }
}

/// The index of the rule of each instance that every choice among the labels breaks.
pub(super) fn broken_by_labels<'a>(
    grounding: &'a Grounding,
    labels: &[Label],
) -> impl Iterator<Item = usize> + use<'a> {
    let mut allowed: Vec<Option<ValueSet>> = vec![None; grounding.layout.variable_count()];
    for &(variable, value) in labels {
        allowed[variable.index()]
            .get_or_insert_with(|| ValueSet::of(grounding.layout.values(variable).len(), []))
            .insert(value as usize);
    }
    let broken = grounding
        .instances
        .iter()
        .filter(move |instance| !instance.prop.can_hold(&|variable| allowed[variable.index()].as_ref()));
    broken.map(|instance| instance.rule.index())
}
