//! A table file as text, before its columns have kinds.

use std::path::{Path, PathBuf};

use super::{Hierarchy, Kind, error_at};
use crate::base::diagnostic::Diagnostic;
use crate::data::{Labels, Lookup};

#[derive(Debug)]
pub struct Sheet {
    pub path: PathBuf,
    pub names: Labels,
    /// One for each name.
    pub columns: Vec<TextColumn>,
    /// Where each row starts.
    pub lines: Vec<usize>,
    pub hierarchy: Option<Hierarchy>,
    pub separator: u8,
    /// The first line of an ARFF file that gives its row a weight other than 1.
    pub first_weighted_line: Option<usize>,
}

/// Its cells lie end to end, since walking down a column of separate rows would miss the cache at every cell.
#[derive(Debug)]
pub struct TextColumn {
    pub declared: Option<Kind>,
    text: String,
    /// Where each cell starts, and where the last ends.
    bounds: Vec<usize>,
}

impl TextColumn {
    pub fn cell(&self, row: usize) -> &str {
        &self.text[self.bounds[row]..self.bounds[row + 1]]
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.bounds.windows(2).map(|bounds| &self.text[bounds[0]..bounds[1]])
    }
}

impl Sheet {
    pub fn new(path: &Path, separator: u8) -> Self {
        let (names, columns, lines) = Default::default();
        Self { path: path.to_owned(), names, columns, lines, hierarchy: None, separator, first_weighted_line: None }
    }

    /// Returns false if the name is taken. All columns come before the first row.
    pub fn add_column(&mut self, name: &str, declared: Option<Kind>) -> bool {
        let is_new = self.names.push(name).is_ok();
        self.columns.extend(is_new.then(|| TextColumn { declared, text: String::new(), bounds: vec![0] }));
        is_new
    }

    /// Takes a cell for each column, and trims it.
    pub fn add_row<'a>(&mut self, line: usize, cells: impl Iterator<Item = &'a str>) {
        self.lines.push(line);
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.text.push_str(cell.trim());
            column.bounds.push(column.text.len());
        }
    }

    /// Names match loosely, unless the match is itself another of the `wanted` columns.
    pub fn place(&self, name: &str, wanted: &Labels) -> Option<usize> {
        let Lookup::Found(index) = self.names.find(name) else { return None };
        (&self.names[index] == name || wanted.exact(&self.names[index]).is_none()).then_some(index as usize)
    }

    pub fn is_blank(&self, row: usize) -> bool {
        self.columns.iter().all(|column| column.cell(row).is_empty())
    }

    pub fn filled_rows(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.lines.len()).filter(|&row| !self.is_blank(row))
    }

    pub fn error(&self, row: usize, cause: &str) -> Diagnostic {
        error_at(&self.path, self.lines[row], cause)
    }
}
