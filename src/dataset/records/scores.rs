//! Another model's scores, matched with the terms of an example.

use super::{Checked, Record};
use crate::base::diagnostic::{Result, closest, counted};
use crate::data::scores::{Nested, Scores};
use crate::ground::Layout;
use crate::lang::program::{Outcome, Predict, Program};

/// One for each logit, in order. A `null` is NaN.
pub fn scores(program: &Program, record: &Record, layout: &Layout) -> Result<Vec<f64>> {
    arrange_scores(program, &record.scores, layout).map_err(|cause| record.origin.error(cause))
}

/// As [`scores`], for any kind of example. The error is the cause alone.
pub fn arrange_scores(program: &Program, scores: &Scores, layout: &Layout) -> Checked<Vec<f64>> {
    if scores.is_malformed {
        return Err("`scores` must be an object, with a key for each `predict`".to_owned());
    }
    let mut numbers = Vec::with_capacity(layout.logit_count());
    for (id, predict) in program.predict_ids().zip(&program.predicts) {
        let rows = layout.block(id).rows;
        let Some(nested) = scores.get(&predict.name) else {
            if rows == 0 {
                continue;
            }
            let similar = closest(&predict.name, scores.by_name.iter().map(|(name, _)| name));
            let advice = similar.map(|name| format!(", but it has `{name}`")).unwrap_or_default();
            return Err(format!("`scores` has no key `{}`{advice}", predict.name));
        };
        check(predict, nested, rows, layout.is_dense(id).then(|| layout.shape(id)))?;
        numbers.extend_from_slice(&nested.numbers);
    }
    Ok(numbers)
}

/// `dense` is the size of each argument's sort, if every tuple has a term.
pub(super) fn check(predict: &Predict, nested: &Nested, rows: usize, dense: Option<&[usize]>) -> Checked<()> {
    let name = &predict.name;
    if let Some(fault) = &nested.fault {
        return Err(format!("the scores of `{name}` {fault}"));
    }
    let is_bool = predict.outcome == Outcome::Bool;
    let width = predict.values.len();
    let total = rows.saturating_mul(width);
    let shape = nested.shape();
    let is_laid_out = match (dense, &shape) {
        _ if total == 0 => true,
        (None, _) => is_bool || nested.has_rows_of(width),
        (Some(_), None) => false,
        (Some(terms), Some(shape)) => match &shape[..] {
            [] | [_] => true,
            whole if is_bool && whole == terms => true,
            [outer @ .., last] => *last == width && (outer.len() == 1 || outer == terms),
        },
    };
    if is_laid_out && nested.numbers.len() == total {
        return Ok(());
    }
    let found = match shape {
        Some(shape) if shape.len() > 1 => format!("have the shape {shape:?}"),
        Some(_) => format!("are {}", counted(nested.numbers.len(), "number")),
        None => format!("are {} in lists of unequal length", counted(nested.numbers.len(), "number")),
    };
    let nesting =
        dense.filter(|terms| terms.len() > 1).map(|terms| format!(", nested as {terms:?} or flat")).unwrap_or_default();
    Err(format!(
        "the scores of `{name}` {found}, but it has {} of {} each{nesting}",
        counted(rows, "term"),
        counted(width, "number")
    ))
}
