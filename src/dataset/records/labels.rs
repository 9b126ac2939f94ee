//! The labels that a record holds.

use serde_json::Value;

use super::keys::{Domain, Key, Tuple, sort_and_dedup, truth, wrong};
use super::{Checked, Record};
use crate::base::diagnostic::Result;
use crate::ground::{Label, Layout};
use crate::lang::program::{NONE, Outcome, Predict, PredictId, Program};

/// The values of a term that are on. `None` is unlabelled.
type Answer = Option<Vec<u32>>;

/// In the order of their variables.
pub fn labels(program: &Program, record: &Record, layout: &Layout) -> Result<Vec<Label>> {
    let domain = Domain { sorts: &program.sorts, counts: &record.facts.counts };
    let mut labels = Vec::new();
    for (id, written) in program.predict_ids().zip(&record.labels).filter(|(_, written)| !written.is_null()) {
        let block = layout.block(id);
        let answers = answers(program, id, written, domain, layout).map_err(|cause| record.origin.error(cause))?;
        for (row, on) in answers.iter().enumerate().filter_map(|(row, answer)| Some((row, answer.as_ref()?))) {
            block.push_labels(row, on, &mut labels);
        }
    }
    Ok(labels)
}

pub(super) fn key(predict: &Predict) -> Key<'_> {
    Key { name: &predict.name, arguments: &predict.arguments, is_bool: predict.outcome == Outcome::Bool }
}

/// By row.
fn answers(program: &Program, id: PredictId, written: &Value, domain: Domain, layout: &Layout) -> Checked<Vec<Answer>> {
    let predict = &program.predicts[id];
    let key = key(predict);
    let mut cells = Vec::<(Tuple, _)>::new();
    key.visit(written, domain, &mut |tuple, cell| {
        answer(predict, cell, domain).map(|it| cells.push((tuple.into(), it)))
    })?;
    sort_and_dedup(&mut cells)
        .map_err(|tuple| format!("`{}` has two different labels", program.term_name(id, &tuple)))?;
    let left_out = match predict.outcome {
        Outcome::OneOf(_) => predict.values.iter().position(|value| value == NONE).map(|none| vec![none as u32]),
        Outcome::AnyOf(_) | Outcome::Bool => Some(Vec::new()),
    };
    let mut answers = vec![left_out.clone(); layout.block(id).rows];
    for (tuple, answer) in cells {
        match layout.row(id, &tuple) {
            Some(row) => answers[row] = answer,
            // Nested lists have a place for every tuple, whether or not it has a term.
            None if !key.is_listed(domain.sorts) || answer.is_none() => {}
            None if answer == left_out => {}
            None => {
                return Err(format!(
                    "`{}` has a label, but the `where` of `{}` leaves it out",
                    program.term_name(id, &tuple),
                    predict.name
                ));
            }
        }
    }
    Ok(answers)
}

pub fn answer(predict: &Predict, cell: &Value, domain: Domain) -> Checked<Answer> {
    if cell.is_null() {
        return Ok(None);
    }
    Ok(Some(match (predict.outcome, truth(cell)) {
        (Outcome::OneOf(sort), _) => vec![domain.member(sort, cell)?],
        (Outcome::AnyOf(sort), _) => domain.members(sort, cell)?,
        (Outcome::Bool, Some(0.0)) => Vec::new(),
        (Outcome::Bool, Some(1.0)) => vec![0],
        (Outcome::Bool, _) => return Err(wrong(cell, "true or false")),
    }))
}
