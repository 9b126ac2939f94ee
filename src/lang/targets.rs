//! Finds the columns of a table that hold each `predict`'s labels, and hides them from the rules.

use super::program::{LabelSource, Outcome, Predict, TermColumns, term_name};
use super::signature::Signature;
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::data::table::LABEL;
use crate::data::{Column, ColumnId, ColumnKind, Labels, Lookup, Naming, Sort};

/// Returns an error for each `predict` that lacks a column.
pub fn bind(signature: &mut Signature) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let Signature { sorts, columns, predicts, .. } = signature;
    let cells: Vec<_> = (0..columns.len()).map(ColumnId::new).filter(|&id| columns[id].arguments.is_empty()).collect();
    // `place(a, b)` and `place(a,b)` are one name.
    let tidy = |name: &str| name.replace(", ", ",");
    let names = Labels::from(cells.iter().map(|&id| tidy(&columns[id].name)).collect::<Vec<_>>());
    let find = |name: &str| match names.find(&tidy(name)) {
        Lookup::Found(index) => Some(names.names()[index as usize].clone())
            .and_then(|name| cells.iter().copied().find(|&id| tidy(&columns[id].name) == name)),
        _ => None,
    };
    let mut targets = Vec::new();
    for predict in predicts.iter_mut().flatten() {
        let terms = term_names(predict, sorts)
            .take(cells.len() + 1)
            .map(|term| term_columns(predict, &term, columns, &find))
            .collect();
        match terms {
            Ok(terms) => predict.labels = LabelSource::Columns(terms),
            Err(missing) => diagnostics.push(unlabelled(predict, &missing, &names)),
        }
        targets.extend(predict.labels.columns());
    }
    targets.into_iter().for_each(|id| columns[id].naming = Naming::Hidden);
    diagnostics
}

fn term_names<'a>(predict: &'a Predict, sorts: &'a [Sort]) -> impl Iterator<Item = String> + 'a {
    let sizes: Vec<_> = predict.arguments.iter().map(|&sort| sorts[sort].size()).collect();
    let count = sizes.iter().fold(1_usize, |count, &size| count.saturating_mul(size));
    (0..count).map(move |row| term_name(predict, sorts, &super::program::unflatten(row, &sizes)))
}

/// Fails with the name of a column that is missing.
fn term_columns(
    predict: &Predict,
    term: &str,
    columns: &[Column],
    find: &dyn Fn(&str) -> Option<ColumnId>,
) -> Result<TermColumns, String> {
    let classes = columns.iter().position(|column| column.kind == ColumnKind::Classes).map(ColumnId::new);
    match (predict.outcome, find(term)) {
        (Outcome::AnyOf(LABEL), _) if let Some(classes) = classes.filter(|_| predict.arguments.is_empty()) => {
            Ok(TermColumns::Classes(classes))
        }
        (Outcome::OneOf(_) | Outcome::AnyOf(_), Some(column)) => Ok(TermColumns::Named(column)),
        (Outcome::Bool, Some(column)) => Ok(TermColumns::Flags(vec![column])),
        (Outcome::AnyOf(_), None) => {
            // Each value is a predicate of the same arguments, and its column is named like one.
            let flags = predict.values.iter().map(|value| format!("{value}{}", &term[predict.name.len()..]));
            flags.map(|name| find(&name).ok_or(name)).collect::<Result<_, _>>().map(TermColumns::Flags)
        }
        (_, None) => Err(term.to_owned()),
    }
}

fn unlabelled(predict: &Predict, missing: &str, names: &Labels) -> Diagnostic {
    let message = format!("the table has no column `{missing}`, for the labels of `{}`", predict.name);
    let help = match closest(missing, names.names()) {
        Some(name) => format!("it has a column `{name}`"),
        None => {
            format!("its columns start with {}", crate::base::diagnostic::listed(names.names().iter().take(8), "and"))
        }
    };
    Diagnostic::error(Code::Declaration, &predict.span, message).help(help)
}
