//! Records: examples of a program's own entities, as JSON objects. docs/records.md describes their keys.
//!
//! The program says what each key holds, so records are read after it is checked. Evidence goes into [`Facts`] at once.
//! Labels and scores are kept as they came, and are matched with the terms only for whoever asks.

mod columns;
mod counts;
mod keys;
mod labels;
mod lines;
mod reader;
mod review;
mod scores;

use std::path::Path;
use std::sync::Arc;

pub(super) use columns::ColumnReader;
pub(super) use keys::{Domain, missing_key};
pub(super) use labels::answer;
pub use labels::labels;
pub use reader::RecordReader;
pub use review::review;
pub(super) use review::unseen_categories;
pub use scores::{arrange_scores, scores};
use serde_json::Value;

use crate::base::diagnostic::{Code, Diagnostic, Error, Place};
use crate::data::scores::Scores;
use crate::data::{Cells, ColumnId, Example, Facts, SortId};

#[derive(Clone, Debug)]
pub struct Record {
    origin: Origin,
    facts: Facts,
    /// The values of categories that the program does not name, in the order of their indices.
    other_categories: Vec<String>,
    /// By `predict`. `null` is unlabelled.
    labels: Vec<Value>,
    scores: Scores,
}

/// What messages need to name a record.
#[derive(Clone, Debug)]
struct Origin {
    id: Value,
    /// Its place among the records, from 0.
    number: usize,
    /// The file and the line.
    line: Option<(Arc<Path>, usize)>,
}

/// The error is the cause alone. Whoever knows the record adds it.
type Checked<T> = Result<T, String>;

impl Record {
    /// The id as it was given, or else the record's number.
    pub fn written_id(&self) -> Value {
        if self.origin.id.is_null() { self.origin.number.into() } else { self.origin.id.clone() }
    }

    /// Whether it has the key of some `predict`.
    pub fn is_labelled(&self) -> bool {
        self.labels.iter().any(|labels| !labels.is_null())
    }

    /// The values of categories that come after those which the program names.
    pub fn other_categories(&self) -> &[String] {
        &self.other_categories
    }
}

impl Origin {
    fn id(&self) -> String {
        match &self.id {
            Value::Null => self.number.to_string(),
            Value::String(id) => id.clone(),
            id => id.to_string(),
        }
    }

    fn describe(&self) -> String {
        let name = if self.id.is_null() { self.id() } else { format!("`{}`", self.id()) };
        let file = self.line.as_ref().map(|(path, line)| format!(" of `{}` (line {line})", path.display()));
        format!("record {name}{}", file.unwrap_or_default())
    }

    fn error(&self, cause: String) -> Error {
        let place = self.line.as_ref().map_or(Place::Nowhere, |(path, line)| Place::in_file(path, *line, 1));
        Diagnostic::error(Code::Data, place, format!("{}: {cause}", self.describe())).into()
    }
}

impl Example for Record {
    fn id(&self) -> String {
        self.origin.id()
    }

    fn describe(&self) -> String {
        self.origin.describe()
    }

    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        self.facts.get(column, arguments)
    }

    fn entity_count(&self, sort: SortId) -> usize {
        self.facts.count(sort)
    }

    fn cells(&self, column: ColumnId) -> Option<&Cells> {
        self.facts.cells(column)
    }
}
