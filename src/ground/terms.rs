//! Finds the terms that exist in an example, and the facts that are uncertain.

use std::sync::Arc;

use smallvec::SmallVec;

use super::evaluate::{Evaluator, MAX_BINDINGS};
use super::join;
use super::layout::{Layout, UncertainFact};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::{ColumnId, ColumnKind, Example, Tuples, distinct_pairs};
use crate::lang::program::{Predict, Program, Rule, Terms};

/// The most values, over all terms, that one example may have.
const MAX_VALUES: usize = 20_000_000;

impl Layout {
    pub fn new(program: &Program, example: &dyn Example) -> Result<Self> {
        let mut layout = Self::default();
        let mut pairs = None;
        for predict in &program.predicts {
            let shape: SmallVec<[usize; 2]> =
                predict.arguments.iter().map(|&sort| program.range(sort, example)).collect();
            let taken = layout.blocks().last().map_or(0, |last| last.first_value + last.value_count());
            let most_rows = MAX_VALUES.saturating_sub(taken) / predict.values.len();
            let kept = predict.condition.as_ref().map(|it| kept_tuples(program, example, it, most_rows)).transpose()?;
            let rows = match predict.terms {
                Terms::All => shape.iter().fold(1_usize, |rows, &size| rows.saturating_mul(size)),
                Terms::ListedPairs => example.pairs().len(),
                Terms::DistinctPairs => shape[0] * shape[0].saturating_sub(1),
                Terms::Where => kept.as_ref().map_or(0, Tuples::len),
            };
            if rows > most_rows {
                return Err(too_many_values(predict, example).into());
            }
            let listed = match predict.terms {
                Terms::All | Terms::Where => kept.map(Arc::new),
                Terms::ListedPairs => {
                    Some(pairs.get_or_insert_with(|| Arc::new(Tuples::new(2, example.pairs()))).clone())
                }
                Terms::DistinctPairs => {
                    Some(pairs.get_or_insert_with(|| Arc::new(Tuples::new(2, distinct_pairs(shape[0])))).clone())
                }
            };
            layout.push(predict, shape, listed);
        }
        Ok(layout.finish(uncertain_facts(program, example)))
    }
}

fn too_many_values(predict: &Predict, example: &dyn Example) -> Diagnostic {
    let message = format!("`{}` has more than {MAX_VALUES} values to predict in {}", predict.name, example.describe());
    Diagnostic::error(Code::Limit, &predict.span, message)
}

/// The bindings that break `condition`, in order. It stops once there are more than `most`.
fn kept_tuples(program: &Program, example: &dyn Example, condition: &Rule, most: usize) -> Result<Tuples> {
    let arity = condition.formula.slots.len();
    let joins = join::plan(program, condition);
    let no_terms = Layout::default();
    let mut evaluator = Evaluator::new(program, example, &no_terms, &condition.variables, &joins, true);
    let mut kept = Vec::<SmallVec<[u32; 4]>>::new();
    evaluator.for_each_binding(&condition.formula, &mut |evaluator| {
        evaluator.atoms = 0;
        if evaluator.formula(&condition.formula.body).value() == Some(false) {
            kept.push(evaluator.binding[..arity].into());
        }
        kept.len() <= most
    });
    if evaluator.is_exhausted() {
        let message =
            format!("the `where` of `{}` has too many tuples to try in {}", condition.name, example.describe());
        let help =
            format!("it may try {MAX_BINDINGS}; a `given` relation among the arguments spares it all the others");
        return Err(Diagnostic::error(Code::Limit, &condition.source, message).help(help).into());
    }
    kept.sort_unstable();
    Ok(Tuples::new(arity, kept))
}

fn uncertain_facts(program: &Program, example: &dyn Example) -> Vec<UncertainFact> {
    let is_uncertain = |probability: f64| probability > 0.0 && probability < 1.0;
    let mut facts = Vec::new();
    for (index, declared) in program.columns.iter().enumerate().filter(|(_, it)| it.kind == ColumnKind::Truth) {
        let column = ColumnId::new(index);
        let fact = |arguments: &[u32], probability| UncertainFact { column, arguments: arguments.into(), probability };
        match (example.cells(column), declared.arguments.as_slice()) {
            (Some(cells), _) if program.rules.iter().any(|rule| rule.columns.contains(&column)) => {
                facts.extend(cells.select(is_uncertain).map(|(arguments, probability)| fact(&arguments, probability)));
            }
            (None, &[sort]) if program.sorts[sort].is_entity() && !program.is_about_records() => {
                let all = (0..example.entity_count(sort) as u32)
                    .map(|entity| fact(&[entity], example.fact(column, &[entity])));
                facts.extend(all.filter(|fact| is_uncertain(fact.probability)));
            }
            _ => {}
        }
    }
    facts
}
