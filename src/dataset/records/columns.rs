//! The value of a `given`'s key, as columns of facts.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::Checked;
use super::keys::{Domain, Key, Tuple, sort_and_dedup, spelling, truth, whole, wrong};
use crate::data::scenes::box_fault;
use crate::data::table::date;
use crate::data::{Cells, Column, ColumnKind, EDGES, Facts, Labels, Lookup, SortId, Tuples, Values, category_sort};

pub struct ColumnReader<'a> {
    domain: Domain<'a>,
    /// The values of categories so far that the program does not name.
    other_categories: IndexSet<String, FxBuildHasher>,
}

pub fn key(column: &Column) -> Key<'_> {
    Key { name: &column.name, arguments: &column.arguments, is_bool: column.kind == ColumnKind::Truth }
}

impl<'a> ColumnReader<'a> {
    pub fn new(domain: Domain<'a>) -> Self {
        Self { domain, other_categories: IndexSet::default() }
    }

    /// The facts of `columns`, and the values of categories that the program does not name.
    pub fn finish(self, columns: Vec<Option<Cells>>) -> (Facts, Vec<String>) {
        let mut counts = self.domain.counts.to_vec();
        if let Some(categories) = category_sort(self.domain.sorts) {
            counts[categories.index()] += self.other_categories.len();
        }
        (Facts { counts, columns }, self.other_categories.into_iter().collect())
    }

    /// One column, or for a box that one and its edges. `is_certain` refuses probabilities.
    pub fn read(&mut self, column: &Column, written: &Value, is_certain: bool) -> Checked<Vec<Cells>> {
        let cells = self.cells(column, written, |this, cell| this.cell(column.kind, cell, is_certain))?;
        match column.kind {
            ColumnKind::AnyOf(sort) => {
                Ok(vec![cells.with_members(column.arguments.len(), self.members(column, sort, written)?)])
            }
            ColumnKind::Box => {
                let edge = |at| self.cells(column, written, |_, cell| Ok(edges(cell)?[at]));
                [Ok(cells)].into_iter().chain((0..EDGES.len()).map(edge)).collect()
            }
            _ => Ok(vec![cells]),
        }
    }

    /// `read` is given each cell that is not empty.
    fn cells(
        &mut self,
        column: &Column,
        written: &Value,
        read: impl Fn(&mut Self, &Value) -> Checked<f64>,
    ) -> Checked<Cells> {
        let key = key(column);
        let domain = self.domain;
        let arity = column.arguments.len();
        if written.is_null() {
            return Ok(Cells::listed(Tuples::new::<Tuple>(arity, []), Vec::new(), f64::NAN));
        }
        let mut read = |cell: &Value| if cell.is_null() { Ok(f64::NAN) } else { read(self, cell) };
        if !key.is_listed(domain.sorts) {
            let mut values = Vec::new();
            key.visit(written, domain, &mut |_, cell| read(cell).map(|value| values.push(value)))?;
            return Ok(Cells::dense(key.shape(domain), values));
        }
        let mut cells = Vec::new();
        key.visit(written, domain, &mut |tuple, cell| {
            read(cell).map(|value| cells.push((tuple.into(), value.to_bits())))
        })?;
        sort_and_dedup(&mut cells)
            .map_err(|tuple| format!("`{}` lists {tuple:?} twice, with different values", column.name))?;
        let default = match column.kind {
            ColumnKind::Truth | ColumnKind::AnyOf(_) => 0.0,
            ColumnKind::Value(sort) => domain.sorts[sort].none().map_or(f64::NAN, f64::from),
            _ => f64::NAN,
        };
        let values = cells.iter().map(|&(_, bits)| f64::from_bits(bits)).collect();
        Ok(Cells::listed(Tuples::new(arity, cells.into_iter().map(|(tuple, _)| tuple)), values, default))
    }

    /// What rules cannot look into is 0.
    fn cell(&mut self, kind: ColumnKind, cell: &Value, is_certain: bool) -> Checked<f64> {
        let opaque = |is_right: bool| is_right.then_some(0.0);
        let (value, expected) = match kind {
            ColumnKind::Truth if is_certain => {
                (truth(cell).filter(|truth| truth.fract() == 0.0), "true or false, as all that a `where` reads must be")
            }
            ColumnKind::Truth => (truth(cell), "true, false or a probability"),
            ColumnKind::Number => (cell.as_f64(), "a number"),
            ColumnKind::Date => (cell.as_str().and_then(date), "a date such as \"2024-10-05\""),
            ColumnKind::Value(sort) if let Values::Open(named) = &self.domain.sorts[sort].values => {
                (self.category(named, cell), "a name or a number")
            }
            ColumnKind::Value(sort) => return self.domain.member(sort, cell).map(f64::from),
            ColumnKind::Text => (opaque(cell.is_string()), "text"),
            ColumnKind::Image => {
                (opaque(cell.is_string() || whole(cell).is_some()), "the name or the index of an image")
            }
            ColumnKind::Vector => {
                (opaque(cell.as_array().is_some_and(|it| it.iter().all(Value::is_number))), "a list of numbers")
            }
            ColumnKind::Box => return edges(cell).map(|_| 0.0),
            ColumnKind::AnyOf(_) | ColumnKind::Classes => return Ok(0.0),
        };
        value.ok_or_else(|| wrong(cell, expected))
    }

    fn category(&mut self, named: &Labels, cell: &Value) -> Option<f64> {
        let name = spelling(cell)?;
        if let Lookup::Found(value) = named.find(&name) {
            return Some(value.into());
        }
        Some((named.len() + self.other_categories.insert_full(name.into_owned()).0) as f64)
    }

    /// Each cell's arguments, with each of its values after them.
    fn members(&self, column: &Column, sort: SortId, written: &Value) -> Checked<Tuples> {
        let mut tuples = Vec::<Tuple>::new();
        let mut add = |tuple: &[u32], cell: &Value| {
            let members = if cell.is_null() { Vec::new() } else { self.domain.members(sort, cell)? };
            tuples.extend(members.into_iter().map(|member| tuple.iter().copied().chain([member]).collect()));
            Ok(())
        };
        if !written.is_null() {
            key(column).visit(written, self.domain, &mut add)?;
        }
        tuples.sort_unstable();
        tuples.dedup();
        Ok(Tuples::new(column.arguments.len() + 1, tuples))
    }
}

fn edges(cell: &Value) -> Checked<[f64; 4]> {
    const ORDER: &str = "left, top, right, bottom";
    let numbers = cell.as_array().and_then(|items| items.iter().map(Value::as_f64).collect::<Option<Vec<_>>>());
    let edges = numbers.and_then(|it| it.try_into().ok()).ok_or_else(|| wrong(cell, &format!("a box `[{ORDER}]`")))?;
    box_fault(edges, ORDER).map_or(Ok(edges), Err)
}
