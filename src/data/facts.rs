//! One example's evidence, by column.
//!
//! Every cell is a number, and NaN if it is empty. A column has a cell for each tuple of arguments, or lists only
//! the tuples that differ from a default. The second form keeps a graph linear in its edges, and lets joins start there.

use std::sync::OnceLock;

use super::{ColumnId, SortId, Tuples, flatten, unflatten};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// By sort. Only those whose size depends on the example matter.
    pub counts: Vec<usize>,
    /// By column. One that nothing reads is not kept.
    pub columns: Vec<Option<Cells>>,
}

impl Facts {
    pub fn count(&self, sort: SortId) -> usize {
        self.counts[sort.index()]
    }

    pub fn cells(&self, column: ColumnId) -> Option<&Cells> {
        self.columns.get(column.index())?.as_ref()
    }

    pub fn get(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        self.cells(column).map_or(f64::NAN, |cells| cells.get(arguments))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cells {
    keys: Keys,
    values: Vec<f64>,
    has_empty: bool,
    /// Pairs of a value and the one argument that has it.
    inverse: OnceLock<Tuples>,
}

#[derive(Clone, Debug, PartialEq)]
enum Keys {
    /// The size of each argument's sort.
    All(Vec<usize>),
    Listed {
        tuples: Tuples,
        default: f64,
    },
    /// Each tuple is the `arity` arguments of a set, and then one of its members. `sets` tells which are empty cells.
    Members {
        tuples: Tuples,
        arity: usize,
        sets: Box<Cells>,
    },
}

impl Cells {
    pub fn dense(shape: Vec<usize>, values: Vec<f64>) -> Self {
        Self::new(Keys::All(shape), values, false)
    }

    pub fn listed(tuples: Tuples, values: Vec<f64>, default: f64) -> Self {
        Self::new(Keys::Listed { tuples, default }, values, default.is_nan())
    }

    /// Makes this the column of sets of `arity` arguments, whose members are the last arguments of `tuples`.
    pub fn with_members(self, arity: usize, tuples: Tuples) -> Self {
        let has_empty = self.has_empty;
        Self::new(Keys::Members { tuples, arity, sets: Box::new(self) }, Vec::new(), has_empty)
    }

    fn new(keys: Keys, values: Vec<f64>, has_empty: bool) -> Self {
        let has_empty = has_empty || values.iter().any(|value| value.is_nan());
        Self { keys, values, has_empty, inverse: OnceLock::new() }
    }

    pub fn get(&self, arguments: &[u32]) -> f64 {
        match &self.keys {
            Keys::All(shape) => self.values[flatten(arguments, shape)],
            Keys::Listed { tuples, default } => tuples.find(arguments).map_or(*default, |row| self.values[row]),
            Keys::Members { tuples, arity, sets } => match sets.get(&arguments[..*arity]) {
                set if set.is_nan() || arguments.len() == *arity => set,
                _ => tuples.find(arguments).is_some().into(),
            },
        }
    }

    pub fn has_empty(&self) -> bool {
        self.has_empty
    }

    /// The tuples that are listed, unless all are.
    pub fn tuples(&self) -> Option<&Tuples> {
        match &self.keys {
            Keys::All(_) => None,
            Keys::Listed { tuples, .. } | Keys::Members { tuples, .. } => Some(tuples),
        }
    }

    /// The cells that are kept and pass `test`, in the order of their arguments.
    pub fn select(&self, test: impl Fn(f64) -> bool) -> impl Iterator<Item = (Vec<u32>, f64)> {
        let arguments = |row| match &self.keys {
            Keys::All(shape) => unflatten(row, shape),
            Keys::Listed { tuples, .. } | Keys::Members { tuples, .. } => tuples.get(row).to_vec(),
        };
        let rows = self.values.iter().enumerate().filter(move |&(_, &value)| test(value));
        rows.map(move |(row, &value)| (arguments(row), value))
    }

    /// For a column of one argument, the arguments that have `value`, in rising order.
    pub fn holders(&self, value: u32) -> impl Iterator<Item = u32> {
        let pairs = || self.select(|value| !value.is_nan()).map(|(arguments, value)| [value as u32, arguments[0]]);
        self.inverse.get_or_init(|| Tuples::new(2, pairs())).partners(0, 1, value)
    }

    /// Appends words that only an equal column of the same shape would append.
    pub fn append_to(&self, key: &mut Vec<u64>) {
        key.push(self.tuples().map_or(u64::MAX, |tuples| tuples.len() as u64));
        key.extend(self.tuples().into_iter().flat_map(Tuples::as_flat).map(|&argument| u64::from(argument)));
        key.extend(self.values.iter().map(|value| value.to_bits()));
        match &self.keys {
            Keys::All(_) => {}
            Keys::Listed { default, .. } => key.push(default.to_bits()),
            Keys::Members { sets, .. } => sets.append_to(key),
        }
    }
}
