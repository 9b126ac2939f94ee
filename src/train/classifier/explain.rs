//! What the rules did to one example's prediction, and which instances are responsible.

use std::path::Path;

use serde::Serialize;

use super::model::Conclusion;
use super::predict::RuledModel;
use super::view::View;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::progress::Silent;
use crate::data::Example;
use crate::dataset::unknown_example;
use crate::engine::{Division, Engine, Query, posteriors};
use crate::ground::{Instance, WorldVar};
use crate::lang::program::{PredictId, RuleId, Terms};

/// A rule that moves no probability by this much is not worth listing, unless it is broken.
const SMALLEST_EFFECT: f64 = 0.01;

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub example: String,
    pub terms: Vec<TermChange>,
    /// Those with the largest effect first.
    pub rules: Vec<RuleEffect>,
    /// False if a part was predicted by local search, which leaves its probabilities as they were.
    pub exact: bool,
    pub calibration: super::Calibration,
}

/// Each side is the term's answer, as values with their probabilities.
#[derive(Clone, Debug, Serialize)]
pub struct TermChange {
    pub term: String,
    pub bare: Vec<(String, f64)>,
    pub ruled: Vec<(String, f64)>,
    pub changed: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleEffect {
    pub name: String,
    pub weight: Option<f64>,
    pub file: String,
    pub line: usize,
    pub source: String,
    /// The probability that it moves most, given the other rules.
    pub shift: Option<Shift>,
    pub broken: Vec<Breach>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Shift {
    pub term: String,
    pub value: String,
    pub without: f64,
    pub with: f64,
}

/// An instance that the bare answers, or the final ones, break.
#[derive(Clone, Debug, Serialize)]
pub struct Breach {
    pub terms: Vec<String>,
    pub by_bare: bool,
    pub by_ruled: bool,
}

impl<T: View> RuledModel<'_, T> {
    /// Of the example with this `id`, among those of the file at `path`.
    pub fn explain(&self, examples: &[T::Example], id: &str, path: &Path) -> Result<Explanation> {
        let mut matches = examples.iter().filter(|example| example.id() == id);
        let numbered = || examples.get(id.parse::<usize>().ok().filter(|_| T::IS_NUMBERED)?);
        let found = matches.next().or_else(numbered);
        if let Some(second) = matches.next() {
            let message = format!("two examples have the id `{id}`; the second is {}", second.describe());
            return Err(Diagnostic::error(Code::Data, path, message).into());
        }
        let example = found.ok_or_else(|| unknown_example(path, Some(id), examples.iter().map(Example::id)))?;
        let mut explanation = None;
        self.predict(&[example], false, &Silent, |outcome| {
            explanation = Some(self.explain_outcome(&outcome?));
            Ok(())
        })?;
        Ok(explanation.expect("the example was predicted"))
    }

    fn explain_outcome(&self, outcome: &Conclusion<T::Example>) -> Explanation {
        let program = self.program;
        let layout = &outcome.grounding.layout;
        let bare = &outcome.beliefs.likeliest(layout);
        let change = |(id, row): (PredictId, usize)| {
            let block = layout.block(id);
            let answer = |world, chances: &[f64]| {
                let named = |value: usize| {
                    (program.predicts[id].values[value].clone(), chances[block.position(row, value)].min(1.0))
                };
                block.chosen(row, world).map(named).collect()
            };
            TermChange {
                term: self.full_name(outcome, id, row),
                bare: answer(bare, &outcome.beliefs.probabilities),
                ruled: answer(outcome.world, &outcome.posterior.marginals),
                changed: !block.chosen(row, bare).eq(block.chosen(row, outcome.world)),
            }
        };
        let terms = program.predict_ids().flat_map(|id| (0..layout.block(id).rows).map(move |row| (id, row)));
        let engine = Engine::new(self.calibration.apply(program));
        let by_rule = outcome.grounding.instances.chunk_by(|left, right| left.rule == right.rule);
        let mut rules: Vec<_> = by_rule.map(|instances| self.effect(outcome, instances, bare, &engine)).collect();
        let size = |rule: &RuleEffect| rule.shift.as_ref().map_or(0.0, |shift| (shift.with - shift.without).abs());
        rules.retain(|rule| rule.shift.is_some() || !rule.broken.is_empty());
        rules.sort_by(|left, right| size(right).total_cmp(&size(left)));
        Explanation {
            example: outcome.example.id(),
            terms: terms.map(change).collect(),
            rules,
            exact: outcome.posterior.is_exact,
            calibration: self.calibration,
        }
    }

    /// `instances` are all those of one rule.
    fn effect(
        &self,
        outcome: &Conclusion<T::Example>,
        instances: &[Instance],
        bare: &[u32],
        engine: &Engine,
    ) -> RuleEffect {
        let rule = &self.program.rules[instances[0].rule];
        let breach = |Instance { prop, .. }: &Instance| {
            let [by_bare, by_ruled] =
                [bare, outcome.world].map(|world| !prop.holds(&|variable| world[variable.index()] as usize));
            (by_bare || by_ruled).then(|| {
                let mut terms: Vec<_> =
                    prop.variables().into_iter().map(|variable| self.variable_name(outcome, variable)).collect();
                terms.dedup();
                Breach { terms, by_bare, by_ruled }
            })
        };
        RuleEffect {
            name: rule.name.clone(),
            weight: (!rule.is_hard()).then_some(rule.weight),
            file: rule.span.source.name.clone(),
            line: rule.span.line_and_column().0,
            source: rule.source.text().to_owned(),
            shift: self.largest_shift(outcome, instances[0].rule, engine),
            broken: instances.iter().filter_map(breach).collect(),
        }
    }

    fn largest_shift(&self, outcome: &Conclusion<T::Example>, rule: RuleId, engine: &Engine) -> Option<Shift> {
        let layout = &outcome.grounding.layout;
        let with = &outcome.posterior.marginals;
        outcome.posterior.is_exact.then_some(())?;
        let others = outcome.grounding.instances.iter().filter(|instance| instance.rule != rule);
        let entry = engine.divide(layout, others, Division::EXACT).into();
        engine.solve([&entry]);
        let without = posteriors(&[Query::new(&entry, outcome.tempered)]).pop().filter(|it| it.is_exact)?.marginals;
        let size = |position: usize| (with[position] - without[position]).abs();
        let position = layout
            .logit_positions()
            .max_by(|&a, &b| size(a).total_cmp(&size(b)))
            .filter(|&at| size(at) >= SMALLEST_EFFECT)?;
        let id = PredictId::new(layout.block_at(position));
        let block = layout.block(id);
        let logit = (position - block.first_value) / if block.is_one_of { 1 } else { 2 };
        Some(Shift {
            term: self.full_name(outcome, id, logit / block.width),
            value: self.program.predicts[id].values[logit % block.width].clone(),
            without: without[position].min(1.0),
            with: with[position].min(1.0),
        })
    }

    fn variable_name(&self, outcome: &Conclusion<T::Example>, variable: WorldVar) -> String {
        let layout = &outcome.grounding.layout;
        let index = layout.block_at(layout.values(variable).start);
        let block = &layout.blocks()[index];
        let id = PredictId::new(index);
        let row = (variable.index() - block.first_variable) / if block.is_one_of { 1 } else { block.width };
        match layout.uncertain().get(row).filter(|_| index == self.program.predicts.len()) {
            Some(fact) => self.program.fact_name(fact.column, &fact.arguments),
            None => self.full_name(outcome, id, row),
        }
    }

    /// Two pairs may have the same classes, so their objects' indices are added.
    fn full_name(&self, outcome: &Conclusion<T::Example>, id: PredictId, row: usize) -> String {
        let name = self.view.term_name(self.program, outcome, id, row);
        if self.program.predicts[id].terms == Terms::All {
            name
        } else {
            format!("{name} {:?}", outcome.grounding.layout.pairs()[row])
        }
    }
}
