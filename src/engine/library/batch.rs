//! Converts between the caller's arrays, one for each `predict`, and the engine's lists, one for each example.

use std::borrow::Cow;

use super::logits::TermRows;
use super::{Example, Float, Logits, bad_input};
use crate::base::diagnostic::{Code, Diagnostic, Place, Result, counted, listed};
use crate::engine::Beliefs;
use crate::engine::probabilities::{logit_slope, logits_of_probabilities};
use crate::ground::{Label, Layout, WorldVar};
use crate::lang::program::{Predict, PredictId, Program};

pub(super) struct Arrays<'a, T> {
    program: &'a Program,
    pub layouts: Vec<&'a Layout>,
    logits: &'a [Logits<'a, T>],
    /// By `predict`, and then by example.
    rows: Vec<Vec<TermRows>>,
}

impl<'a, T: Float> Arrays<'a, T> {
    pub fn new(program: &'a Program, examples: &[&'a Example], logits: &'a [Logits<'a, T>]) -> Result<Self> {
        if logits.len() != program.predicts.len() {
            let names = listed(program.predicts.iter().map(|predict| &predict.name), "and");
            return Err(bad_input(format!(
                "expected one array of logits for each of {names}, but got {}",
                logits.len()
            )));
        }
        let layouts: Vec<_> = examples.iter().map(|example| example.layout()).collect();
        let rows = program.predict_ids().zip(logits).map(|(id, logits)| logits.locate(program, id, &layouts));
        Ok(Self { program, rows: rows.collect::<Result<_>>()?, layouts, logits })
    }

    /// What the caller gave for one example's terms.
    fn own(&self, example: usize, predict: usize) -> Cow<'a, [T]> {
        self.rows[predict][example].gather(self.logits[predict].numbers, self.program.predicts[predict].values.len())
    }

    /// They hold NaN if the logits have overflowed, or mask all values of a term.
    pub fn beliefs(&self, example: usize) -> Result<Beliefs> {
        let layout = self.layouts[example];
        let mut beliefs = Beliefs::for_layout(layout);
        for (index, block) in layout.predicted().iter().enumerate() {
            let own = self.own(example, index);
            if !self.logits[index].are_probabilities {
                beliefs.push_block(block, &own);
                continue;
            }
            let logits = logits_of_probabilities(&own, block.width, block.is_one_of).map_err(|(row, cause)| {
                let term = self.term_name(example, index, row);
                let error =
                    Diagnostic::error(Code::Data, Place::Nowhere, format!("the probabilities of {term} {cause}"));
                error.help("if they are logits, pass them as such")
            })?;
            beliefs.push_block(block, &logits);
        }
        Ok(beliefs.with_facts(layout))
    }

    /// The same for a prediction, which has no way to pass a NaN on.
    pub fn sound_beliefs(&self, example: usize) -> Result<Beliefs> {
        let beliefs = self.beliefs(example)?;
        let Some((id, row)) = beliefs.first_unsound_term(self.layouts[example]) else { return Ok(beliefs) };
        let width = self.program.predicts[id].values.len();
        let own = self.own(example, id.index());
        let logits = own[row * width..][..width].iter().map(|&logit| logit.into());
        let overflow = logits.enumerate().find(|(_, logit)| logit.is_nan() || *logit == f64::INFINITY);
        let Predict { name, values, .. } = &self.program.predicts[id];
        Err(bad_input(match overflow {
            Some((value, logit)) => format!(
                "expected finite logits of `{name}`, or -inf to mask a value, but that of `{}` in term {row} of example {example} is {logit}",
                values[value]
            ),
            None => {
                format!("every logit of {} is -inf, which leaves it no value", self.term_name(example, id.index(), row))
            }
        }))
    }

    fn term_name(&self, example: usize, predict: usize, row: usize) -> String {
        let id = PredictId::new(predict);
        format!("`{}` in example {example}", self.program.term_name(id, &self.layouts[example].arguments(id, row)))
    }

    /// Appends the derivative by each number that the caller gave for an example, from those by its log probabilities.
    pub fn push_gradient(&self, example: usize, beliefs: &Beliefs, slopes: &[f64], gradient: &mut Vec<T>) {
        for (index, block) in self.layouts[example].predicted().iter().enumerate() {
            if !self.logits[index].are_probabilities {
                beliefs.by_logits(block, slopes, gradient, T::from_f64);
                continue;
            }
            let mut by_logits = Vec::new();
            beliefs.by_logits(block, slopes, &mut by_logits, |slope| slope);
            let chained =
                |(slope, &chance): (f64, &T)| T::from_f64(slope * logit_slope(chance.into(), block.is_one_of));
            gradient.extend(by_logits.into_iter().zip(self.own(example, index).iter()).map(chained));
        }
    }

    /// One number for each value of an example's layout, from arrays that are shaped as the logits.
    pub fn by_value(&self, example: usize, arrays: &[&[T]]) -> Vec<f64> {
        let layout = self.layouts[example];
        let own = |(index, predict): (usize, &Predict)| {
            self.rows[index][example].gather(arrays[index], predict.values.len()).into_owned()
        };
        let mut numbers = vec![0.0; layout.value_count()];
        let entries = self.program.predicts.iter().enumerate().flat_map(own);
        layout.logit_positions().zip(entries).for_each(|(position, number)| numbers[position] = number.into());
        numbers
    }

    /// Arrays shaped as the logits, from lists that each hold an entry for every logit of some examples in turn.
    pub fn like_logits(&self, lists: &[Vec<T>]) -> Vec<Vec<T>> {
        self.scattered(lists, T::default(), |predict| predict.values.len())
    }

    /// Arrays shaped as the labels, from a list for each example with the value of each predicted variable.
    pub fn like_labels(&self, worlds: &[Vec<i64>]) -> Vec<Vec<i64>> {
        self.scattered(worlds, -1, labels_per_term)
    }

    fn scattered<U: Copy>(&self, lists: &[Vec<U>], padding: U, width: fn(&Predict) -> usize) -> Vec<Vec<U>> {
        let predicts = &self.program.predicts;
        let mut arrays: Vec<_> =
            (0..predicts.len()).map(|at| vec![padding; self.row_count(at) * width(&predicts[at])]).collect();
        let mut lists = lists.iter().filter(|list| !list.is_empty());
        let mut rest = &[][..];
        for example in 0..self.layouts.len() {
            if rest.is_empty() {
                rest = lists.next().map_or(&[], Vec::as_slice);
            }
            for ((rows, array), predict) in self.rows.iter().zip(&mut arrays).zip(predicts) {
                rows[example].scatter(&mut rest, array, width(predict));
            }
        }
        arrays
    }

    /// Padding included.
    fn row_count(&self, predict: usize) -> usize {
        self.logits[predict].numbers.len() / self.program.predicts[predict].values.len()
    }

    /// For each row of each array, the example that it belongs to, or 0 in padding.
    #[cfg(feature = "python")]
    pub fn owners(&self) -> Vec<Vec<i64>> {
        let terms = |layout: &Layout| layout.predicted().iter().map(|block| block.rows).sum();
        let own: Vec<_> = (0..).zip(&self.layouts).map(|(example, layout)| vec![example; terms(layout)]).collect();
        self.scattered(&own, 0, |_| 1)
    }

    /// A `one of` has the index of a value for each term, and any other 0 or 1 for each logit.
    /// A negative label is unknown.
    pub fn labels(&self, given: &[&[i64]]) -> Result<Vec<Vec<Label>>> {
        if given.len() != self.logits.len() {
            let expected = counted(self.logits.len(), "array");
            return Err(bad_input(format!("expected {expected} of labels, but got {}", given.len())));
        }
        let mut labels: Vec<_> =
            self.layouts.iter().map(|layout| Vec::with_capacity(layout.variable_count())).collect();
        for (index, (given, predict)) in given.iter().zip(&self.program.predicts).enumerate() {
            let name = &predict.name;
            let (size, each) = if predict.is_one_of() { (predict.values.len(), "term") } else { (2, "logit") };
            let expected = self.row_count(index) * labels_per_term(predict);
            if given.len() != expected {
                let found = given.len();
                return Err(bad_input(format!(
                    "expected {expected} labels of `{name}`, one for each {each}, but got {found}"
                )));
            }
            for ((rows, layout), labels) in self.rows[index].iter().zip(&self.layouts).zip(&mut labels) {
                let own = rows.gather(given, labels_per_term(predict));
                if let Some(label) = own.iter().find(|&&label| label >= size as i64) {
                    return Err(bad_input(format!(
                        "expected labels of `{name}` below {size}, or negative if unknown, but got {label}"
                    )));
                }
                let variables = (layout.blocks()[index].first_variable..).map(WorldVar::new);
                let known = variables.zip(&*own).filter(|(_, label)| **label >= 0);
                labels.extend(known.map(|(variable, &label)| (variable, label as u32)));
            }
        }
        Ok(labels)
    }
}

fn labels_per_term(predict: &Predict) -> usize {
    if predict.is_one_of() { 1 } else { predict.values.len() }
}
