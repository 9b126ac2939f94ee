//! Finds out whether one prediction that ignores the input keeps every rule.
//!
//! The prediction tried is "nothing": every yes-or-no answer is no, and every pair is `none`. A `one of` term without
//! `none` must take some value, so each value of the first such term is tried, with the first value of any other.

use std::path::Path;

use rayon::prelude::*;

use crate::base::diagnostic::{Code, Diagnostic, Result, counted};
use crate::base::values::ValueSet;
use crate::data::Example;
use crate::ground::{Grounder, Grounding};
use crate::lang::program::Program;

pub fn warning(program: &Program, main: &Path, examples: &[&impl Example]) -> Result<Option<Diagnostic>> {
    let forced: Vec<_> =
        program.predicts.iter().enumerate().filter(|(_, it)| it.is_one_of() && it.none().is_none()).collect();
    let (varied, width) = forced.first().map_or((None, 1), |&(index, predict)| (Some(index), predict.values.len()));
    let grounder = Grounder::new(program);
    let firsts = grounder.representatives(examples.iter().map(|&example| example as &dyn Example));
    // The values that keep every instance so far, and whether there has been one.
    let start = || (ValueSet::full(width), false);
    let (safe, has_instances) = (0..examples.len())
        .into_par_iter()
        .filter(|&at| firsts[at] == at)
        .try_fold(start, |(safe, has_instances), at| {
            if safe.is_empty() {
                return Result::Ok((safe, has_instances));
            }
            let grounding = grounder.ground(examples[at])?;
            let kept = safe.iter().filter(|&value| keeps(program, &grounding, varied, value));
            Ok((ValueSet::of(width, kept), has_instances || !grounding.instances.is_empty()))
        })
        .try_reduce(start, |(mut safe, left), (also, right)| {
            safe.keep(&also);
            Ok((safe, left || right))
        })?;
    let Some(value) = safe.first().filter(|_| has_instances) else { return Ok(None) };

    let mut answers: Vec<_> = (forced.iter().enumerate())
        .map(|(at, (_, it))| format!("`{}` for `{}`", it.values[if at == 0 { value } else { 0 }], it.name))
        .collect();
    if safe.len() > 1 {
        answers[0] += &format!(" (or any of {})", counted(safe.len() - 1, "other value"));
    }
    let rest = if forced.len() < program.predicts.len() { ", and nothing else," } else { "" };
    let message = match answers.is_empty() {
        true => "predicting nothing satisfies every rule".to_owned(),
        false => format!("always predicting {}{rest} satisfies every rule", answers.join(" and ")),
    };
    let help = "where labels are few, the logic loss can push a model toward that answer; add a rule that it breaks";
    Ok(Some(Diagnostic::warning(Code::NoEffect, main, message).help(help)))
}

/// Whether predicting nothing, but `value` for the `predict` numbered `varied`, keeps every instance.
fn keeps(program: &Program, grounding: &Grounding, varied: Option<usize>, value: usize) -> bool {
    let mut world = Vec::with_capacity(grounding.layout.variable_count());
    for (index, (predict, block)) in program.predicts.iter().zip(grounding.layout.predicted()).enumerate() {
        let value = if varied == Some(index) { value } else { predict.none().unwrap_or(0) };
        world.extend(std::iter::repeat_n(value as u32, block.variable_count()));
    }
    world.extend(grounding.layout.uncertain().iter().map(|fact| u32::from(fact.probability >= 0.5)));
    grounding.broken(&world).next().is_none()
}
