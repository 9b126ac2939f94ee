//! Tables: one example in each row.
//!
//! A file is first read as text, into a `Sheet`. The training file and the program then give each column its kind, in
//! a [`Header`], and every file is converted by that one header.

mod arff;
mod cells;
mod conventions;
mod convert;
mod delimited;
mod hierarchy;
mod infer;
mod notation;
mod rows;
mod sheet;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use cells::{is_missing, truth};
pub(super) use cells::{lone_number, number};
pub use convert::{declared_value, flag};
pub use hierarchy::Hierarchy;
pub use infer::Declarations;
pub use notation::{Notation, date};
use rayon::prelude::*;
pub use rows::{Row, Table};
use serde::{Deserialize, Serialize};
use sheet::Sheet;

use super::json::problem;
use super::{Column, ColumnId, ColumnKind, Labels, Schema, Sort, SortId, Values};
use crate::base::diagnostic::{Diagnostic, Place, Result, listed};

/// The hierarchy's sort, where there is one.
pub const LABEL: SortId = SortId(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Separated by commas, semicolons, tabs or bars, whichever the header uses.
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
    /// For each column, how the training file wrote its numbers or dates, where that showed.
    #[serde(default)]
    pub notations: Vec<Option<Notation>>,
    pub hierarchy: Option<Hierarchy>,
    /// Whether the columns that nothing reads have lost their kinds.
    #[serde(default)]
    pub is_reduced: bool,
}

impl Header {
    /// A copy to save, which holds no cell of any column but those that are `read`.
    pub fn reduced(&self, read: &[ColumnId]) -> Self {
        let kind = |(index, kind): (usize, &Kind)| match kind {
            Kind::Classes(_) => Kind::Classes(Labels::default()),
            _ if read.contains(&ColumnId::new(index)) => kind.clone(),
            _ => Kind::Text,
        };
        Self {
            names: self.names.clone(),
            kinds: self.kinds.iter().enumerate().map(kind).collect(),
            notations: self.notations.clone(),
            hierarchy: self.hierarchy.clone(),
            is_reduced: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Number,
    /// Held as days since the start of 1970.
    Date,
    /// Only 0 and 1, true and false, or yes and no.
    Truth,
    /// Those of the training file. Other files may have more.
    Categories(Labels),
    /// The declared values, and no others.
    Values(Labels),
    /// Anything. It can only be tested for being empty.
    Text,
    /// The ARFF class attribute, whose cells list labels of the hierarchy. Only older saved models fill this list.
    Classes(Labels),
}

/// The first file is the training file, and decides what the columns are. Rows with nothing in them are left out.
pub fn read(
    paths: &[PathBuf],
    format: Option<Format>,
    declarations: &Declarations,
) -> Result<(Vec<Vec<Row>>, Arc<Header>)> {
    let sheets: Vec<_> = paths.par_iter().map(|path| open(path, format)).collect();
    let sheets = sheets.into_iter().collect::<Result<Vec<_>>>()?;
    let header = Arc::new(infer::header(&sheets[0], declarations));
    let filled_rows = |sheet| Table::rows(sheet, &header).into_iter().filter(|row| !row.is_blank()).collect();
    Ok((sheets.into_iter().map(filled_rows).collect(), header))
}

/// Reads a file to predict on, with a row for each of its own.
pub fn read_as(path: &Path, format: Option<Format>, header: &Header) -> Result<Vec<Row>> {
    Ok(Table::rows(open(path, format)?, &Arc::new(header.clone())))
}

fn open(path: &Path, format: Option<Format>) -> Result<Sheet> {
    let name = path.to_string_lossy().to_lowercase();
    let is_arff = name.trim_end_matches(".gz").ends_with(".arff");
    let text = super::json::text(path)?;
    if format.map_or(is_arff, |format| format == Format::Arff) {
        arff::read(path, &text)
    } else {
        delimited::read(path, &text)
    }
}

/// For each row of a CSV file: its line, and each cell with its column's name.
pub(super) type Records = Vec<(usize, Vec<(String, String)>)>;

pub(super) fn records(path: &Path, text: &str) -> Result<Records> {
    let sheet = delimited::read(path, text)?;
    let named = || sheet.names.names().iter().zip(&sheet.columns);
    let cells = |row| named().map(|(name, column)| (name.clone(), column.cell(row).to_owned())).collect();
    Ok(sheet.filled_rows().map(|row| (sheet.lines[row], cells(row))).collect())
}

/// Calls `visit` with the cells of the `wanted` columns in each row of a CSV file. Its error is a cause.
pub(super) fn for_each_record<const N: usize>(
    path: &Path,
    wanted: [&str; N],
    mut visit: impl FnMut([&str; N]) -> std::result::Result<(), String>,
) -> Result<()> {
    let sheet = delimited::read(path, &super::json::text(path)?)?;
    let find = |name| {
        sheet.place(name, &Labels::default()).map(|place| &sheet.columns[place]).ok_or_else(|| {
            let found = listed(sheet.names.names().iter().take(N), "and");
            problem(path, None, &format!("there is no column `{name}`; the header has {found}"), path.into()).into()
        })
    };
    let columns: Vec<_> = wanted.into_iter().map(find).collect::<Result<_>>()?;
    for row in sheet.filled_rows() {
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
    let named_sorts = sorts.len();
    let Header { names, kinds, .. } = header.unwrap_or(&unknown);
    let mut column = |(name, kind): (&String, &Kind)| {
        let kind = match kind {
            Kind::Number => ColumnKind::Number,
            Kind::Date => ColumnKind::Date,
            Kind::Truth => ColumnKind::Truth,
            Kind::Text => ColumnKind::Text,
            Kind::Classes(_) => ColumnKind::Classes,
            Kind::Categories(labels) | Kind::Values(labels) => {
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
    let is_reduced = header.is_some_and(|header| header.is_reduced);
    Schema { sorts, named_sorts, columns, is_open: header.is_none(), is_reduced }
}
