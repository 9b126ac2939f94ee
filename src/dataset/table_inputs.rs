//! The columns of a table that the rules and the model read. No other column can cause an error, or is saved.

use heck::ToSnakeCase;
use rustc_hash::FxHashSet;

use crate::base::diagnostic::Result;
use crate::base::parallel::first_error;
use crate::data::table::{Kind, Row};
use crate::data::{ColumnId, Lookup, Naming};
use crate::lang::program::Program;

/// With fewer rows, a column of distinct words may still be a real feature.
const FEWEST_ROWS_OF_NAMES: usize = 20;

/// Whole names, in snake case, that only a row's own number has if no two rows share it.
const INDEX_NAMES: [&str; 8] = ["index", "idx", "level_0", "row", "rowid", "rownum", "row_num", "row_number"];

/// Words that suggest as much, if the numbers also leave no gap.
const COUNTER_WORDS: [&str; 18] = [
    "case", "counter", "entry", "index", "key", "line", "no", "nr", "num", "number", "obs", "record", "row", "sample",
    "seq", "serial", "sl", "sr",
];

#[derive(Default)]
pub struct InputColumns {
    pub used: Vec<ColumnId>,
    /// Those that are no inputs because they only tell the rows apart.
    pub row_names: Vec<ColumnId>,
}

/// The model's `inputs`, or else every column of the training file that is neither a label nor a row's name.
pub fn choose(program: &Program, train: &[Row]) -> InputColumns {
    let (Some(model), Some(first)) = (program.settings.mlp(), train.first()) else { return InputColumns::default() };
    let header = &first.table.header;
    if let Some(names) = &model.columns {
        let find = |name: &str| if let Lookup::Found(at) = header.names.find(name) { Some(ColumnId(at)) } else { None };
        return InputColumns { used: names.iter().filter_map(|(name, _)| find(name)).collect(), row_names: Vec::new() };
    }
    let is_evidence = |&column: &ColumnId| {
        program.columns[column].naming != Naming::Hidden
            && !matches!(header.kinds[column.index()], Kind::Classes(_) | Kind::Text)
            && train.iter().any(|row| !row.cell(column).is_nan() || row.check(column).is_err())
    };
    let evidence = (0..header.kinds.len()).map(ColumnId::new).filter(is_evidence);
    let (row_names, used) = evidence.partition(|&column| only_names_rows(column, train));
    InputColumns { used, row_names }
}

fn only_names_rows(column: ColumnId, rows: &[Row]) -> bool {
    let header = &rows[0].table.header;
    let written = &header.names[column.0];
    let name = written.to_snake_case();
    let words: Vec<_> = name.split('_').collect();
    let cells = || rows.iter().map(|row| row.cell(column));
    let distinct = || cells().filter(|cell| !cell.is_nan()).map(f64::to_bits).collect::<FxHashSet<_>>().len();
    let is_key = || cells().all(|cell| cell.fract() == 0.0) && distinct() == rows.len();
    let has_no_gap = || {
        let range = cells().fold(f64::NEG_INFINITY, f64::max) - cells().fold(f64::INFINITY, f64::min);
        range < (rows.iter().map(|row| row.number).max().unwrap_or(0) + 1) as f64
    };
    match header.kinds[column.index()] {
        // `Unnamed: 0` is what pandas calls an index that was saved without a name.
        _ if name == "id" || written.starts_with("Unnamed: ") => true,
        Kind::Categories(_) => rows.len() >= FEWEST_ROWS_OF_NAMES && 2 * distinct() > rows.len(),
        Kind::Number if words.last() == Some(&"id") || INDEX_NAMES.contains(&&*name) => is_key(),
        // R calls such an index `X` or `...1`.
        Kind::Number if ["X", "...1", "#"].contains(&written) || words.iter().any(|it| COUNTER_WORDS.contains(it)) => {
            is_key() && has_no_gap()
        }
        _ => false,
    }
}

/// The `inputs`, and the cells of the rules.
pub fn read_columns(program: &Program, inputs: &[ColumnId]) -> Vec<ColumnId> {
    let mut columns: Vec<_> = program.rules.iter().flat_map(|rule| &rule.cells).chain(inputs).copied().collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}

/// Checks that a file has the columns that are read.
pub fn require_columns(program: &Program, inputs: &[ColumnId], rows: &[Row]) -> Result<()> {
    let Some(Row { table, .. }) = rows.first() else { return Ok(()) };
    for rule in &program.rules {
        rule.cells.iter().try_for_each(|&cell| table.require(cell, &format!("the rule `{}` reads", rule.name)))?;
    }
    inputs.iter().try_for_each(|&column| table.require(column, "the model reads"))
}

/// Also checks each of their cells.
pub fn validate(program: &Program, inputs: &[ColumnId], rows: &[Row]) -> Result<()> {
    require_columns(program, inputs, rows)?;
    let columns = read_columns(program, inputs);
    first_error(rows, |row| columns.iter().try_for_each(|&column| row.check(column))).map(drop)
}
