//! Tables: one example in each row.

mod arff;
mod cells;
mod delimited;
mod hierarchy;
mod sheet;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use cells::truth;
pub(super) use cells::{lone_number, number};
pub use hierarchy::Hierarchy;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sheet::Sheet;

use super::json::problem;
use super::{Column, ColumnId, ColumnKind, Example, Labels, Schema, Sort, SortId, Values};
use crate::diagnostic::{Diagnostic, Place, Result, closest, listed};

/// The hierarchy's sort, where there is one.
pub const LABEL: SortId = SortId(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Separated by commas, semicolons or tabs, whichever the header uses.
    Delimited,
    Arff,
}

impl Format {
    pub const NAMES: &[(&str, Self)] = &[("csv", Self::Delimited), ("tsv", Self::Delimited), ("arff", Self::Arff)];
}

/// What the columns of a table are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub names: Labels,
    pub kinds: Vec<Kind>,
    pub hierarchy: Option<Hierarchy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Number,
    /// Only 0 and 1, true and false, or yes and no.
    Truth,
    Categories(Labels),
    /// The ARFF class attribute. Each category lists labels of the hierarchy.
    Classes(Labels),
}

/// One file, shared by its rows.
#[derive(Debug)]
pub struct Table {
    pub path: PathBuf,
    pub header: Arc<Header>,
    /// For each column of the header: numbers or category indices, with NaN for an empty cell.
    /// `None` if this file lacks the column.
    columns: Vec<Option<Vec<f64>>>,
    lines: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub table: Arc<Table>,
    /// Counts from 0.
    pub number: usize,
}

/// The first file decides which columns there are, unless `known` does; all decide their kinds.
pub fn read(paths: &[PathBuf], format: Option<Format>, known: Option<&Header>) -> Result<(Vec<Vec<Row>>, Arc<Header>)> {
    let open = |path: &PathBuf| {
        let is_arff = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("arff"));
        let text = super::json::text(path)?;
        if format.map_or(is_arff, |format| format == Format::Arff) {
            arff::read(path, &text)
        } else {
            delimited::read(path, &text)
        }
    };
    let sheets = paths.par_iter().map(open).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    let (names, hierarchy) =
        known.map_or((&sheets[0].names, &sheets[0].hierarchy), |known| (&known.names, &known.hierarchy));
    let convert = |(index, name): (usize, &String)| {
        let fields: Vec<_> = sheets.iter().map(|sheet| (sheet, sheet.column(name, names))).collect();
        let declared = known.map(|known| &known.kinds[index]).or_else(|| fields[0].1?.declared.as_ref());
        cells::convert(name, declared, &fields)
    };
    let converted = names
        .names()
        .par_iter()
        .enumerate()
        .map(convert)
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let (kinds, mut columns): (Vec<_>, Vec<_>) = converted.into_iter().unzip();
    let header = Arc::new(Header { names: names.clone(), kinds, hierarchy: hierarchy.clone() });

    let rows = |(index, Sheet { path, lines, .. }): (usize, Sheet)| {
        let (columns, count) = (columns.iter_mut().map(|by_sheet| by_sheet[index].take()).collect(), lines.len());
        let table = Arc::new(Table { path, header: header.clone(), columns, lines });
        (0..count).map(|number| Row { table: table.clone(), number }).collect()
    };
    Ok((sheets.into_iter().enumerate().map(rows).collect(), header))
}

/// For each row of a CSV file: its line, and each cell with its column's name.
pub(super) type Records = Vec<(usize, Vec<(String, String)>)>;

pub(super) fn records(path: &Path, text: &str) -> Result<Records> {
    let Sheet { names, columns, lines, .. } = delimited::read(path, text)?;
    let named = || names.names().iter().zip(&columns);
    let cells = |row| named().map(|(name, column)| (name.clone(), column.cell(row).to_owned())).collect();
    Ok(lines.into_iter().enumerate().map(|(row, line)| (line, cells(row))).collect())
}

/// Calls `visit` with the cells of the `wanted` columns in each row of a CSV file. Its error is a cause.
pub(super) fn for_each_record<const N: usize>(
    path: &Path,
    wanted: [&str; N],
    mut visit: impl FnMut([&str; N]) -> std::result::Result<(), String>,
) -> Result<()> {
    let sheet = delimited::read(path, &super::json::text(path)?)?;
    let find = |name| {
        sheet.column(name, &Labels::default()).ok_or_else(|| {
            let found = listed(sheet.names.names().iter().take(N), "and");
            problem(path, None, &format!("there is no column `{name}`; the header has {found}"), path.into()).into()
        })
    };
    let columns: Vec<_> = wanted.into_iter().map(find).collect::<Result<_>>()?;
    for row in 0..sheet.lines.len() {
        visit(std::array::from_fn(|at| columns[at].cell(row))).map_err(|cause| sheet.error(row, &cause))?;
    }
    Ok(())
}

fn error_at(path: &Path, line: usize, cause: &str) -> Diagnostic {
    problem(path, Some(&format!("line {line}")), cause, Place::in_file(path, line, 1))
}

/// The columns keep their indices, and `parent` follows them. With no header, any name may be a column.
pub fn schema(header: Option<&Header>) -> Schema {
    let unknown = Header::default();
    let labels = header
        .map_or(Some(Values::Unknown), |header| header.hierarchy.as_ref().map(|it| Values::Labels(it.labels.clone())));
    let mut sorts: Vec<_> = labels.map(|values| Sort { name: "Label".to_owned(), values }).into_iter().collect();
    let (named_sorts, Header { names, kinds, .. }) = (sorts.len(), header.unwrap_or(&unknown));
    let mut column = |(name, kind): (&String, &Kind)| {
        let kind = match kind {
            Kind::Number => ColumnKind::Number,
            Kind::Truth => ColumnKind::Truth,
            Kind::Classes(_) => ColumnKind::Classes,
            Kind::Categories(labels) => {
                sorts.push(Sort { name: name.clone(), values: Values::Labels(labels.clone()) });
                ColumnKind::Value(SortId::new(sorts.len() - 1))
            }
        };
        Column { name: name.clone(), arguments: Vec::new(), kind, naming: super::Naming::Label }
    };
    let mut columns: Vec<_> = names.names().iter().zip(kinds).map(&mut column).collect();
    if named_sorts > 0 {
        columns.push(Column {
            name: "parent".to_owned(),
            arguments: vec![LABEL; 2],
            kind: ColumnKind::Truth,
            naming: super::Naming::Exact,
        });
    }
    Schema { sorts, named_sorts, columns, is_open: header.is_none() }
}

impl Table {
    pub fn has(&self, column: ColumnId) -> bool {
        self.columns[column.index()].is_some()
    }

    /// `reason` says what needs the column.
    pub fn require(&self, column: ColumnId, reason: &str) -> Result<()> {
        let cause = format!("there is no column `{}`, which {reason}", &self.header.names[column.0]);
        if self.has(column) {
            Ok(())
        } else {
            Err(problem(&self.path, None, &cause, self.path.as_path().into()).into())
        }
    }
}

impl Row {
    /// NaN if the cell is empty.
    pub fn cell(&self, column: ColumnId) -> f64 {
        self.table.columns[column.index()].as_ref().map_or(f64::NAN, |cells| cells[self.number])
    }

    /// Says that a cell holds `found`, which is not among `expected`.
    pub fn unknown_value(&self, column: ColumnId, found: &str, expected: &[String]) -> Diagnostic {
        let cause = format!(
            "`{found}` in column `{}` is not a value that can be predicted",
            &self.table.header.names[column.0]
        );
        let help = closest(found, expected).map_or_else(
            || {
                format!(
                    "the values are {}{}",
                    expected[..expected.len().min(10)].join(", "),
                    if expected.len() > 10 { ", ..." } else { "" }
                )
            },
            |value| format!("did you mean `{value}`?"),
        );
        error_at(&self.table.path, self.table.lines[self.number], &cause).help(help)
    }
}

impl Example for Row {
    fn id(&self) -> String {
        self.number.to_string()
    }

    fn describe(&self) -> String {
        format!("row {} of `{}` (line {})", self.number, self.table.path.display(), self.table.lines[self.number])
    }

    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        match *arguments {
            [child, parent] => f64::from(self.related(column, child).is_some_and(|parents| parents.contains(&parent))),
            _ => self.cell(column),
        }
    }

    fn related(&self, _: ColumnId, child: u32) -> Option<&[u32]> {
        self.table.header.hierarchy.as_ref().map(|hierarchy| hierarchy.parents(child))
    }

    fn has_only_cells(&self) -> bool {
        true
    }
}
