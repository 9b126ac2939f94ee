//! The keys of an object in JSON Lines that a program predicts, or declares with `given`.
//!
//! What a key may hold is known only once the program is checked, and a prediction needs no labels. So the reader keeps
//! the values as they are written, with their place, and whoever uses them checks them.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Scene, describe};
use crate::base::diagnostic::{Code, Diagnostic, Place};
use crate::data::{ColumnId, Example, Facts, json};

pub const CLASS_KEY: &str = "class";

/// Whether the format leaves `key` of an object to the program.
pub fn is_further_key(key: &str) -> bool {
    ![CLASS_KEY, "box", "score"].contains(&key)
}

/// What a program reads of each object, beyond what every program does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    /// Then an object may lack its class.
    pub is_class_predicted: bool,
    /// The further keys that hold labels.
    pub labels: Vec<Arc<str>>,
    /// Those that hold evidence.
    pub givens: Vec<String>,
}

/// What the objects of one image hold under their further keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub(super) path: Arc<Path>,
    /// Where the image starts.
    pub(super) line: usize,
    /// None is null. A class is here only if it is unknown, since any other is in its object.
    pub(super) labels: Vec<ObjectLabel>,
    /// If the program has a `given`, each object's other keys, until they are made into [`ObjectFacts`].
    pub(super) evidence: Vec<Value>,
}

/// The values of the program's `given`s.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectFacts {
    pub facts: Facts,
    /// The values of categories that the program does not name, in the order of their indices.
    pub other_categories: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectLabel {
    pub object: usize,
    pub key: Arc<str>,
    pub value: Value,
}

impl Scene {
    /// Out of line, since grounding reads classes and boxes far more often.
    #[cold]
    pub(super) fn further_fact(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        self.cells(column).map_or(f64::NAN, |cells| cells.get(arguments))
    }

    pub fn object_labels(&self) -> &[ObjectLabel] {
        self.written.as_ref().map_or(&[], |written| &written.labels)
    }

    /// A JSON object for each object, or nothing if the file's format has no further keys.
    pub fn take_written_evidence(&mut self) -> Vec<Value> {
        self.written.as_mut().map(|written| std::mem::take(&mut written.evidence)).unwrap_or_default()
    }

    pub fn other_categories(&self) -> &[String] {
        self.given.as_ref().map_or(&[], |given| &given.other_categories)
    }

    /// An error in a further key, with the image's file and line if it came from JSON Lines.
    pub fn key_error(&self, cause: &str) -> Diagnostic {
        let image = describe(&self.id);
        match self.written.as_deref() {
            Some(Written { path, line, .. }) => {
                json::problem(path, Some(&image), cause, Place::in_file(path, *line, 1))
            }
            None => Diagnostic::error(Code::Data, Place::Nowhere, format!("{image}: {cause}")),
        }
    }
}
