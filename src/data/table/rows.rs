//! A table file whose columns have their meaning, and its rows.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::conventions::Conventions;
use super::convert::{Converted, Fault, convert};
use super::sheet::Sheet;
use super::{Header, Kind};
use crate::base::diagnostic::{Code, Diagnostic, Result, listed};
use crate::data::json::problem;
use crate::data::{ColumnId, Example, Labels};

/// One file, shared by its rows.
#[derive(Debug)]
pub struct Table {
    pub header: Arc<Header>,
    sheet: Sheet,
    /// For each column of the header that this file has: its place in the sheet, and its cells.
    columns: Vec<Option<(usize, Converted)>>,
    /// The place in the sheet of the column `id`.
    ids: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub table: Arc<Table>,
    /// Counts from 0.
    pub number: usize,
}

impl Table {
    pub(super) fn rows(sheet: Sheet, header: &Arc<Header>) -> Vec<Row> {
        let places: Vec<_> = header.names.names().iter().map(|name| sheet.place(name, &header.names)).collect();
        let present = places.iter().zip(&header.kinds).filter_map(|(&at, kind)| Some((&sheet.columns[at?], kind)));
        let conventions = Conventions::new(&sheet, present);
        let column = |(index, &place): (usize, &Option<usize>)| {
            let column = &sheet.columns[place?];
            let kind = &header.kinds[index];
            // An older model has no notations, so this file stands in for its training file.
            let trained = header.notations.get(index).copied().unwrap_or_else(|| conventions.of_column(column, kind));
            Some((place?, convert(column, kind, &conventions, trained)))
        };
        let columns = places.par_iter().enumerate().map(column).collect();
        let ids = sheet.place("id", &Labels::default());
        let table = Arc::new(Self { header: header.clone(), sheet, columns, ids });
        (0..table.sheet.lines.len()).map(|number| Row { table: table.clone(), number }).collect()
    }

    pub fn path(&self) -> &Path {
        &self.sheet.path
    }

    pub fn has(&self, column: ColumnId) -> bool {
        self.columns[column.index()].is_some()
    }

    /// `reason` says what needs the column.
    pub fn require(&self, column: ColumnId, reason: &str) -> Result<()> {
        if self.has(column) {
            return Ok(());
        }
        let cause = format!("there is no column `{}`, which {reason}", &self.header.names[column.0]);
        let found = listed(self.sheet.names.names().iter().take(8), "and");
        Err(problem(self.path(), None, &cause, self.path().into())
            .help(format!("its columns start with {found}"))
            .into())
    }

    /// The text of the first cell that holds a category which the training file lacks.
    pub fn unseen_category(&self, column: ColumnId) -> Option<&str> {
        let (place, converted) = self.columns[column.index()].as_ref()?;
        let Kind::Categories(known) = &self.header.kinds[column.index()] else { return None };
        let row = converted.cells.iter().position(|&cell| cell == known.len() as f64)?;
        Some(self.sheet.columns[*place].cell(row))
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let line = self.sheet.first_weighted_line?;
        let message = format!("`{}` gives its rows weights, from line {line} on", self.path().display());
        Some(Diagnostic::warning(Code::Data, self.path(), message).help("lensr counts every row once"))
    }
}

impl Row {
    /// NaN if the cell is empty. [`check`](Self::check) it first.
    pub fn cell(&self, column: ColumnId) -> f64 {
        self.table.columns[column.index()].as_ref().map_or(f64::NAN, |(_, converted)| converted.cells[self.number])
    }

    /// `None` if the file lacks the column.
    pub fn text(&self, column: ColumnId) -> Option<&str> {
        let (place, _) = self.table.columns[column.index()].as_ref()?;
        Some(self.table.sheet.columns[*place].cell(self.number))
    }

    pub fn is_blank(&self) -> bool {
        self.table.sheet.is_blank(self.number)
    }

    /// What its column `id` holds, if anything.
    pub fn written_id(&self) -> Option<&str> {
        Some(self.table.sheet.columns[self.table.ids?].cell(self.number)).filter(|id| !id.is_empty())
    }

    /// Fails if the cell does not hold what its column does.
    pub fn check(&self, column: ColumnId) -> Result<()> {
        let Some((_, Converted { faults, .. })) = &self.table.columns[column.index()] else { return Ok(()) };
        let Ok(found) = faults.binary_search_by_key(&self.number, |&(row, _)| row) else { return Ok(()) };
        let name = &self.table.header.names[column.0];
        let otherwise = |kind: &str| format!("or declare the column, as in given `{name}`: {kind};");
        let (cause, help) = match (faults[found].1, &self.table.header.kinds[column.index()]) {
            (Fault::Ambiguous, Kind::Date) => {
                ("could have its day or its month first".to_owned(), "write dates as 2024-12-31".to_owned())
            }
            (Fault::Ambiguous, _) => (
                "has a mark that could separate thousands or decimals".to_owned(),
                "write numbers without separators for thousands, and decimals with a fourth digit".to_owned(),
            ),
            (Fault::OtherCurrency(first), _) => {
                (format!("is not in {first}, as the cells above it are"), "convert them to one currency".to_owned())
            }
            (Fault::WrongKind, Kind::Values(values)) => (
                "is not one of its declared values".to_owned(),
                format!("they start with {}", listed(values.names().iter().take(8), "and")),
            ),
            (Fault::WrongKind, Kind::Truth) => (
                "is not 0 or 1, true or false, or yes or no, which the column holds".to_owned(),
                format!("leave a cell empty if its value is unknown, {}", otherwise("number")),
            ),
            (Fault::WrongKind, Kind::Date) => (
                "is not a date, which the column holds".to_owned(),
                format!("write it as 2024-12-31, or leave it empty if it is unknown, {}", otherwise("category")),
            ),
            (Fault::WrongKind, _) => (
                "is not a number, which the column holds".to_owned(),
                format!("write no units, and leave a cell empty if its value is unknown, {}", otherwise("category")),
            ),
        };
        Err(self.error(column, self.text(column).unwrap_or_default(), &cause).help(help).into())
    }

    /// `cause` says what is wrong with `found`, which is in this row's cell.
    pub fn error(&self, column: ColumnId, found: &str, cause: &str) -> Diagnostic {
        let name = &self.table.header.names[column.0];
        self.table.sheet.error(self.number, &format!("`{found}` in column `{name}` {cause}"))
    }
}

impl Example for Row {
    fn id(&self) -> String {
        self.written_id().map_or_else(|| self.number.to_string(), str::to_owned)
    }

    fn describe(&self) -> String {
        let line = self.table.sheet.lines[self.number];
        let name = self.written_id().map_or_else(|| self.number.to_string(), |id| format!("`{id}`"));
        format!("row {name} of `{}` (line {line})", self.table.path().display())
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
