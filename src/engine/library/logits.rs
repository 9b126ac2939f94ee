//! A model's outputs for a batch, checked against the examples.

use super::{Example, bad_input};
use crate::base::diagnostic::{Result, counted, listed};
use crate::engine::Beliefs;
use crate::ground::Label;
use crate::ground::Layout;
use crate::lang::program::{Predict, Program};

pub trait Float: Copy + Default + Send + Sync + Into<f64> + 'static {
    fn from_f64(number: f64) -> Self;
}

impl Float for f32 {
    fn from_f64(number: f64) -> Self {
        number as f32
    }
}

impl Float for f64 {
    fn from_f64(number: f64) -> Self {
        number
    }
}

/// The logits of one `predict`: for each example in turn, for each of its terms, one for each value.
/// Scenes have the shape `[pairs of the whole batch, values]`, and rows `[examples, ...]`.
#[derive(Clone, Copy, Debug)]
pub struct Logits<'a, T> {
    pub(super) numbers: &'a [T],
    shape: &'a [usize],
}

impl<'a, T> Logits<'a, T> {
    pub fn new(numbers: &'a [T], shape: &'a [usize]) -> Self {
        Self { numbers, shape }
    }
}

/// Cuts a list for each `predict` into one for each example.
pub(super) struct Batch<'a, T> {
    pub layouts: Vec<&'a Layout>,
    logits: &'a [Logits<'a, T>],
    /// For each example and `predict`, how many terms come before.
    terms_before: Vec<usize>,
}

impl<'a, T: Float> Batch<'a, T> {
    pub fn new(program: &Program, examples: &[&'a Example], logits: &'a [Logits<'a, T>]) -> Result<Self> {
        if logits.len() != program.predicts.len() {
            let names = listed(program.predicts.iter().map(|predict| &predict.name), "and");
            return Err(bad_input(format!(
                "expected one array of logits for each of {names}, but got {}",
                logits.len()
            )));
        }
        let layouts: Vec<_> = examples.iter().map(|example| &example.grounding.layout).collect();
        let (mut totals, mut terms_before) = (vec![0; logits.len()], Vec::with_capacity(layouts.len() * logits.len()));
        for layout in &layouts {
            terms_before.extend(&totals);
            totals.iter_mut().zip(layout.predicted()).for_each(|(total, block)| *total += block.rows);
        }
        let rows = program.settings.scenes().is_none().then_some(examples.len());
        for ((predict, logits), terms) in program.predicts.iter().zip(logits).zip(totals) {
            check(predict, logits, terms, rows)?;
        }
        Ok(Self { layouts, logits, terms_before })
    }

    /// The part of `all` that is an example's, where each term has `width` entries.
    fn own<'b, U>(&self, example: usize, predict: usize, all: &'b [U], width: usize) -> &'b [U] {
        let before = self.terms_before[example * self.logits.len() + predict];
        &all[before * width..][..self.layouts[example].blocks()[predict].rows * width]
    }

    pub fn beliefs(&self, example: usize) -> Beliefs {
        let layout = self.layouts[example];
        let logits = self.logits.iter().zip(layout.blocks()).enumerate();
        Beliefs::new(
            layout,
            logits.map(|(predict, (logits, block))| self.own(example, predict, logits.numbers, block.width)),
        )
    }

    /// A `one of` has the index of a value for each term, and any other 0 or 1 for each logit.
    /// A negative label is unknown.
    pub fn labels(&self, program: &Program, given: &[&[i64]]) -> Result<Vec<Vec<Label>>> {
        let mut labels = vec![Vec::new(); self.layouts.len()];
        if !given.is_empty() && given.len() != self.logits.len() {
            return Err(bad_input(format!(
                "expected {} of labels, but got {}",
                counted(self.logits.len(), "array"),
                given.len()
            )));
        }
        for (index, (given, predict)) in given.iter().zip(&program.predicts).enumerate() {
            let name = &predict.name;
            let values = predict.values.len();
            let (width, size, each) = if predict.is_one_of() { (1, values, "term") } else { (values, 2, "logit") };
            let expected = self.logits[index].numbers.len() / values * width;
            if given.len() != expected {
                return Err(bad_input(format!(
                    "expected {expected} labels of `{name}`, one for each {each}, but got {}",
                    given.len()
                )));
            }
            if let Some(label) = given.iter().find(|&&label| label >= size as i64) {
                return Err(bad_input(format!(
                    "expected labels of `{name}` below {size}, or negative if unknown, but got {label}"
                )));
            }
            for (example, labels) in labels.iter_mut().enumerate() {
                let block = &self.layouts[example].blocks()[index];
                let known = self.own(example, index, given, width).iter().enumerate().filter(|(_, label)| **label >= 0);
                labels.extend(known.map(|(at, &label)| (block.variable(at / width, at % width), label as u32)));
            }
        }
        Ok(labels)
    }
}

/// `rows` is the number of examples, unless they are scenes.
fn check<T: Float>(
    predict: &Predict,
    &Logits { numbers, shape }: &Logits<T>,
    terms: usize,
    rows: Option<usize>,
) -> Result<()> {
    let name = &predict.name;
    let width = predict.values.len();
    let fits = numbers.len() == terms * width
        && numbers.len() == shape.iter().product::<usize>()
        && shape.last().is_some_and(|last| last % width == 0)
        && rows.map_or(width == 1 || shape.last() == Some(&width), |rows| rows == 1 || shape[0] == rows);
    if !fits {
        let (expected, first) = match rows {
            Some(rows) if terms > rows => (vec![rows, terms / rows, width], "examples, terms"),
            Some(rows) => (vec![rows, width], "examples"),
            None => (vec![terms, width], "terms of the whole batch"),
        };
        return Err(bad_input(format!(
            "expected logits of `{name}` with the shape {expected:?} ({first}, values), but got {shape:?}"
        )));
    }
    // Without an early exit, this compiles to vector instructions.
    if numbers.iter().fold(true, |all, &logit| all & logit.into().is_finite()) {
        return Ok(());
    }
    let (at, logit) = numbers
        .iter()
        .map(|&logit| logit.into())
        .enumerate()
        .find(|(_, logit)| !logit.is_finite())
        .expect("one is not");
    let value = &predict.values[at % width];
    Err(bad_input(format!(
        "expected finite logits of `{name}`, but that of `{value}` in term {} is {logit}",
        at / width
    )))
}
