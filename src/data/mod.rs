//! Examples from their file formats, and the view of them that rules are grounded on.

#[cfg(feature = "neural")]
pub mod binary;
mod facts;
#[cfg(feature = "neural")]
pub mod features;
pub(crate) mod json;
mod labels;
#[cfg(feature = "projects")]
pub mod photographs;
pub mod scenes;
pub mod scores;
pub mod table;
pub mod text;
mod tuples;
mod vectors;

use std::ops::Range;

use crate::base::id::id;
pub use facts::{Cells, Facts};
pub use labels::{Labels, Lookup};
pub use tuples::{Tuples, flatten, unflatten};
pub use vectors::WordVectors;

id!(pub SortId => Sort);
id!(pub ColumnId => Column);

/// The fields of a box, in the order that files list them.
pub const EDGES: [&str; 4] = ["left", "top", "right", "bottom"];

/// The value of a term or tuple that is left out, if its sort has it.
pub const NONE: &str = "none";

/// What a kind of data lets rules speak of.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub sorts: Vec<Sort>,
    /// How many of the first sorts a program can name. The others belong to one column each.
    pub named_sorts: usize,
    pub columns: Vec<Column>,
    /// The data could not be read, so any name may be a column.
    pub is_open: bool,
    /// It was saved with only the columns that a checked program's rules read, so an unused definition may not fit it.
    pub is_reduced: bool,
}

#[derive(Clone, Debug)]
pub struct Sort {
    pub name: String,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub enum Values {
    /// Nameless things, of which each example has its own. `o is hat` tests their column `kind`.
    Entities {
        kind: Option<ColumnId>,
        /// Whether `i + 1` is the next one.
        has_neighbours: bool,
    },
    /// Names from the data, which match loosely.
    Labels(Labels),
    /// Names from the program, which match exactly.
    Declared(Labels),
    /// The values of `category` that the program names. Each record numbers its other values after them.
    Open(Labels),
    /// Labels of data that could not be read. Any name is taken on trust.
    Unknown,
}

impl Sort {
    pub fn labels(&self) -> Option<&Labels> {
        match &self.values {
            Values::Labels(labels) | Values::Declared(labels) | Values::Open(labels) => Some(labels),
            Values::Entities { .. } | Values::Unknown => None,
        }
    }

    pub fn is_entity(&self) -> bool {
        matches!(self.values, Values::Entities { .. })
    }

    /// The value that is declared as [`NONE`].
    pub fn none(&self) -> Option<u32> {
        if let Values::Declared(labels) = &self.values { labels.exact(NONE) } else { None }
    }

    pub fn names(&self) -> &[String] {
        self.labels().map_or(&[], Labels::names)
    }

    /// A value without a name, such as an entity, is called by its number.
    pub fn value_name(&self, value: u32) -> String {
        self.names().get(value as usize).map_or_else(|| value.to_string(), String::clone)
    }

    /// The number of named values. One stand-in represents all unknown labels.
    pub fn size(&self) -> usize {
        if matches!(self.values, Values::Unknown) { 1 } else { self.names().len() }
    }

    pub fn find(&self, name: &str) -> Lookup {
        match &self.values {
            Values::Labels(labels) | Values::Open(labels) => labels.find(name),
            Values::Declared(labels) => labels.exact(name).map_or(Lookup::Missing, Lookup::Found),
            Values::Entities { .. } => Lookup::Missing,
            Values::Unknown => Lookup::Found(0),
        }
    }
}

/// The one sort that all `category` columns share, if there are any.
pub fn category_sort(sorts: &[Sort]) -> Option<SortId> {
    sorts.iter().position(|sort| matches!(sort.values, Values::Open(_))).map(SortId::new)
}

/// A function that the evidence defines.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub arguments: Vec<SortId>,
    pub kind: ColumnKind,
    pub naming: Naming,
}

/// How a rule refers to a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Exact,
    /// Only as `o.name`, which leaves the bare name free for labels.
    Field,
    /// As loosely as to a label.
    Label,
    /// Not at all, because it holds what is to be predicted.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Value(SortId),
    /// A set of values. With one of them as a last argument, the fact is whether the set has it.
    AnyOf(SortId),
    Number,
    /// A number of days.
    Date,
    /// It can only be tested for being empty, as can the next two.
    Text,
    Image,
    Vector,
    /// The next four columns are its [`EDGES`].
    Box,
    /// A probability. Strictly between 0 and 1 it makes the fact a variable of the world.
    Truth,
    /// Labels of the hierarchy, which can only be predicted.
    Classes,
}

/// One image, row, record or corpus, as its [`Schema`] describes it.
pub trait Example: Sync {
    /// What `--example` and predictions call it.
    fn id(&self) -> String;

    /// How messages refer to it, such as "image `1.jpg`".
    fn describe(&self) -> String;

    /// A number, a value's index or a probability, according to the column's kind. NaN is an empty cell.
    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64;

    fn entity_count(&self, _sort: SortId) -> usize {
        0
    }

    /// The entities that steps such as `i + 1` can reach from this one.
    fn sequence_of(&self, sort: SortId, _entity: u32) -> Range<usize> {
        0..self.entity_count(sort)
    }

    /// The number that a category spells, if it is none of its sort's values.
    fn unlisted_integer(&self, _value: u32) -> Option<f64> {
        None
    }

    /// The pairs of entities that the data asks about, without repeats.
    fn pairs(&self) -> &[[u32; 2]] {
        &[]
    }

    /// For a column of two arguments, the second arguments that make it true, if they are listed.
    fn related(&self, _column: ColumnId, _first: u32) -> Option<&[u32]> {
        None
    }

    /// The column, if it is kept in [`Facts`].
    fn cells(&self, _column: ColumnId) -> Option<&Cells> {
        None
    }

    /// Whether it differs from others of its kind only in columns without arguments.
    fn has_only_cells(&self) -> bool {
        false
    }
}

/// Every ordered pair of different entities, by its first and then its second.
pub fn distinct_pairs(entities: usize) -> impl Iterator<Item = [u32; 2]> {
    (0..entities as u32).flat_map(move |a| (0..entities as u32).filter(move |&b| a != b).map(move |b| [a, b]))
}

/// The one example of a program that declares no data.
pub struct NoEvidence;

impl Example for NoEvidence {
    fn id(&self) -> String {
        "0".to_owned()
    }

    fn describe(&self) -> String {
        "this program".to_owned()
    }

    fn fact(&self, _: ColumnId, _: &[u32]) -> f64 {
        unreachable!("an empty schema has no columns")
    }
}
