//! Fits a temperature and each rule's weight, by the likelihood of a file's labels under the rules.
//!
//! Both are fitted as logarithms, which keeps them positive, under normal priors around what is written. The search
//! is Rprop: each number has a step of its own, which grows while its slope keeps its sign and shrinks when it flips.
//! That needs no scale, which matters since one rule may have ten instances and another a million.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::scores::{self, Scored};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::parallel::first_error;
use crate::data::Example;
use crate::engine::losses::{conditioned, drop_impossible};
use crate::engine::{Beliefs, Division, Engine, Entry, Query};
use crate::ground::Label;
use crate::lang::program::Program;
use crate::train::rounded;

/// The standard deviations of the priors, on the logarithms.
const TEMPERATURE_SPREAD: f64 = 0.7;
const WEIGHT_SPREAD: f64 = 1.5;

const FIRST_STEP: f64 = 0.25;
const LONGEST_STEP: f64 = 1.0;
const LAST_STEP: f64 = 3e-4;
const MOST_ROUNDS: usize = 300;

/// Examples whose losses are taken together, which fills the vector lanes.
const CHUNK: usize = 32;

#[derive(Clone, Debug, Serialize)]
pub struct Fit {
    pub labels: usize,
    pub temperature: f64,
    /// By rule, with `None` for a hard one.
    #[serde(skip)]
    weights: Vec<Option<f64>>,
    /// What to write in the rule file, to keep the fit.
    pub source: String,
}

impl Fit {
    pub(super) fn apply(&self, program: &mut Program) {
        program.settings.temperature = self.temperature;
        program
            .rules
            .iter_mut()
            .zip(&self.weights)
            .for_each(|(rule, weight)| rule.weight = weight.unwrap_or(rule.weight));
    }
}

struct Labelled {
    entry: Arc<Entry>,
    logits: Vec<f64>,
    labels: Vec<Label>,
}

pub fn fit<V: Scored>(
    view: &V,
    program: &Program,
    examples: &[V::Example],
    path: &Path,
    are_logits: bool,
) -> Result<Fit> {
    let labelled = labelled(view, program, examples, are_logits)?;
    if labelled.is_empty() {
        return Err(Diagnostic::error(Code::Data, path, format!("`{}` has no labels to fit on", path.display())).into());
    }
    // The temperature comes last. A hard rule's place is kept, and never moves.
    let written: Vec<_> = program.rules.iter().map(|rule| rule.weight).chain([program.settings.temperature]).collect();
    let numbers = minimise(&written, |numbers| {
        let add = |sum: Vec<f64>, more: Vec<f64>| sum.iter().zip(more).map(|(sum, more)| sum + more).collect();
        let chunks: Vec<_> = labelled.par_chunks(CHUNK).map(|chunk| slopes(chunk, numbers)).collect();
        let spread = |at| if at == program.rules.len() { TEMPERATURE_SPREAD } else { WEIGHT_SPREAD };
        let prior = |at: usize| (numbers[at] / written[at]).ln() / f64::powi(spread(at), 2);
        chunks.into_iter().fold((0..numbers.len()).map(prior).collect(), add)
    });
    let temperature = rounded(numbers[program.rules.len()]);
    let weights: Vec<_> =
        program.rules.iter().zip(numbers).map(|(rule, it)| (!rule.is_hard()).then(|| rounded(it))).collect();
    let rules = program.rules.iter().zip(&weights).filter_map(|(rule, weight)| Some(rule.as_source((*weight)?) + "\n"));
    let source = format!("{}apply {{ temperature: {temperature} }}\n", rules.collect::<String>());
    Ok(Fit { labels: labelled.iter().map(|it| it.labels.len()).sum(), temperature, weights, source })
}

fn labelled<V: Scored>(
    view: &V,
    program: &Program,
    examples: &[V::Example],
    are_logits: bool,
) -> Result<Vec<Labelled>> {
    V::check_labels(program, examples)?;
    let examples: Vec<_> = examples.iter().filter(|example| V::may_have_labels(program, example)).collect();
    examples.iter().try_for_each(|example| view.check(program, example))?;
    let engine = Engine::new(program.clone());
    let (_, entries) = engine.prepare(&examples, Division { is_for_learning: true, ..Division::EXACT })?;
    engine.require_circuits(&entries, |at| examples[at].describe(), "leave out `--fit`")?;
    let mut labelled = first_error(&examples.iter().zip(entries).collect::<Vec<_>>(), |(example, entry)| {
        let labels = V::labels(program, example, &entry.layout)?;
        let logits = scores::logits::<V>(program, example, &entry.layout, are_logits)?;
        let mut entry = entry.clone();
        drop_impossible(&mut entry, &labels);
        Ok(Labelled { entry, logits, labels })
    })?;
    labelled.retain(|example| !example.labels.is_empty());
    Ok(labelled)
}

/// The derivative of the examples' loss by the logarithm of each weight, and of the temperature.
fn slopes(examples: &[Labelled], numbers: &[f64]) -> Vec<f64> {
    let (&temperature, weights) = numbers.split_last().expect("there is a temperature");
    let tempered = |example: &Labelled| example.logits.iter().map(|logit| logit / temperature).collect::<Vec<_>>();
    let logits: Vec<_> = examples.iter().map(tempered).collect();
    let beliefs: Vec<_> =
        examples.iter().zip(&logits).map(|(it, own)| Beliefs::from_flat(&it.entry.layout, own)).collect();
    let queries: Vec<_> =
        examples.iter().zip(&beliefs).map(|(it, own)| Query::weighted(&it.entry, own, weights)).collect();
    let labels: Vec<_> = examples.iter().map(|example| &example.labels[..]).collect();
    let mut slopes = vec![0.0; numbers.len()];
    // A label that is masked has no likelihood at any temperature.
    for (at, term) in conditioned(&queries, &labels).into_iter().enumerate().filter(|(_, term)| term.value.is_finite())
    {
        let mut by_logits = Vec::new();
        for block in examples[at].entry.layout.predicted() {
            beliefs[at].by_logits(block, &term.slopes, &mut by_logits, |slope| slope);
        }
        let unmasked = by_logits.iter().zip(&logits[at]).filter(|(_, logit)| logit.is_finite());
        slopes[weights.len()] -= unmasked.map(|(slope, logit)| slope * logit).sum::<f64>();
        for ((slope, weight), own) in slopes.iter_mut().zip(weights).zip(term.by_weights) {
            *slope += weight * own;
        }
    }
    slopes
}

/// `slopes` gives the derivatives by the logarithms of the numbers. An infinite number stays as it is.
fn minimise(start: &[f64], slopes: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let mut numbers = start.to_vec();
    let mut steps: Vec<_> = start.iter().map(|number| if number.is_finite() { FIRST_STEP } else { 0.0 }).collect();
    let mut last_slopes = vec![0.0; start.len()];
    for _ in 0..MOST_ROUNDS {
        for (at, slope) in slopes(&numbers).into_iter().enumerate().filter(|&(at, _)| start[at].is_finite()) {
            let has_flipped = slope * last_slopes[at] < 0.0 || slope == 0.0;
            let growth = if last_slopes[at] == 0.0 { 1.0 } else { 1.2 };
            steps[at] = LONGEST_STEP.min(steps[at] * if has_flipped { 0.5 } else { growth });
            last_slopes[at] = if has_flipped { 0.0 } else { slope };
            if !has_flipped {
                numbers[at] *= (-steps[at].copysign(slope)).exp();
            }
        }
        if steps.iter().all(|&step| step < LAST_STEP) {
            break;
        }
    }
    numbers
}
