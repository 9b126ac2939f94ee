//! Examples from their file formats, and the view of them that rules are grounded on.

mod json;
mod labels;
pub mod scenes;
mod vectors;

use crate::id::id;
pub use labels::{Labels, Lookup};
pub use vectors::WordVectors;

id!(pub SortId => Sort);
id!(pub ColumnId => Column);

/// What a kind of data lets rules speak of.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub sorts: Vec<Sort>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct Sort {
    pub name: String,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub enum Values {
    /// Nameless things, of which each example has its own. `o is hat` tests their column `kind`.
    Entities { kind: ColumnId },
    /// Names from the data, which match loosely.
    Labels(Labels),
    /// Names from the program, which match exactly.
    Declared(Labels),
    /// Labels of data that could not be read. Any name is taken on trust.
    Unknown,
}

impl Sort {
    pub fn names(&self) -> &[String] {
        match &self.values {
            Values::Labels(labels) | Values::Declared(labels) => labels.names(),
            Values::Entities { .. } | Values::Unknown => &[],
        }
    }

    /// The number of named values. One stand-in represents all unknown labels.
    pub fn size(&self) -> usize {
        if matches!(self.values, Values::Unknown) { 1 } else { self.names().len() }
    }

    pub fn find(&self, name: &str) -> Lookup {
        match &self.values {
            Values::Labels(labels) => labels.find(name),
            Values::Declared(labels) => labels.exact(name).map_or(Lookup::Missing, Lookup::Found),
            Values::Entities { .. } => Lookup::Missing,
            Values::Unknown => Lookup::Found(0),
        }
    }
}

/// A function that the evidence defines.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub arguments: Vec<SortId>,
    pub kind: ColumnKind,
    /// Written only as `o.name`, which leaves the bare name free for labels.
    pub is_field: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Value(SortId),
    Number,
    /// A probability. Strictly between 0 and 1 it makes the fact a variable of the world.
    Truth,
}

/// One image or row, as its [`Schema`] describes it.
pub trait Example: Sync {
    /// How messages refer to it, such as "image `1.jpg`".
    fn describe(&self) -> String;

    fn entity_count(&self, sort: SortId) -> usize;

    /// A number, a value's index or a probability, according to the column's kind.
    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64;

    /// The pairs of entities that the data asks about, without repeats.
    fn pairs(&self) -> &[[u32; 2]];
}

/// The one example of a program that declares no data.
pub struct NoEvidence;

impl Example for NoEvidence {
    fn describe(&self) -> String {
        "this program".to_owned()
    }

    fn entity_count(&self, _: SortId) -> usize {
        0
    }

    fn fact(&self, _: ColumnId, _: &[u32]) -> f64 {
        unreachable!("an empty schema has no columns")
    }

    fn pairs(&self) -> &[[u32; 2]] {
        &[]
    }
}
