//! What `check` says of records that could be read.

use std::collections::BTreeSet;

use super::{Record, labels};
use crate::base::diagnostic::{Code, Diagnostic, closest};
use crate::base::parallel::first_error;
use crate::data::{ColumnId, ColumnKind, Example, category_sort};
use crate::dataset::Dataset;
use crate::ground::Layout;
use crate::lang::program::Program;
use crate::lang::syntax::spell_label;

/// The first bad label of each file, and each category that a rule names and no record has.
pub fn review(program: &Program, data: &Dataset<Record, ()>) -> Vec<Diagnostic> {
    let check = |record: &Record| match record.is_labelled() {
        true => labels(program, record, &Layout::new(program, record)?).map(drop),
        false => Ok(()),
    };
    let errors = data.files().filter_map(|records| first_error(records, check).err());
    errors
        .flat_map(|error| error.diagnostics)
        .chain(unseen_categories(program, data, Record::other_categories))
        .collect()
}

/// `other_categories` gives those of an example that the program does not name.
pub fn unseen_categories<E: Example, V>(
    program: &Program,
    data: &Dataset<E, V>,
    other_categories: fn(&E) -> &[String],
) -> Vec<Diagnostic> {
    let Some(sort) = category_sort(&program.sorts) else {
        return Vec::new();
    };
    let kind = ColumnKind::Value(sort);
    let columns: Vec<_> =
        (0..program.columns.len()).map(ColumnId::new).filter(|&id| program.columns[id].kind == kind).collect();
    let noun = if program.is_about_records() { "record" } else { "object" };
    let records = || data.files().flatten();
    let is_seen = |value: u32| {
        let mut cells = records().flat_map(|record| columns.iter().filter_map(|&column| record.cells(column)));
        cells.any(|cells| cells.select(|cell| cell == f64::from(value)).next().is_some())
    };
    let warning = |(value, span): &(u32, _)| {
        let name = &program.sorts[sort].names()[*value as usize];
        let others: BTreeSet<_> = records().flat_map(other_categories).collect();
        Diagnostic::warning(Code::UnknownName, span, format!("no {noun} has the category `{name}`"))
            .suggest(closest(name, others).map(|similar| spell_label(similar)))
    };
    program.named_words.iter().filter(|&&(value, _)| !is_seen(value)).map(warning).collect()
}
