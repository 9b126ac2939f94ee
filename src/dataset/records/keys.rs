//! The two ways in which a key lays out its cells, for evidence and labels alike.
//!
//! With at most one entity among the arguments, the cells are nested lists. With more they are a list of tuples.

use std::borrow::Cow;

use serde_json::Value;
use smallvec::SmallVec;

use super::Checked;
use crate::base::diagnostic::{closest, counted, listed};
use crate::data::table::declared_value;
use crate::data::{Sort, SortId};

/// The most cells that nested lists may stand for. A `null` stands for all those below it.
const MAX_CELLS: usize = 50_000_000;

pub type Tuple = SmallVec<[u32; 4]>;

/// The sorts, and how many entities each has in this record.
#[derive(Clone, Copy)]
pub struct Domain<'a> {
    pub sorts: &'a [Sort],
    pub counts: &'a [usize],
}

/// The key of a `given` or a `predict`.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub name: &'a str,
    pub arguments: &'a [SortId],
    /// Whether a tuple needs no value, and is then true.
    pub is_bool: bool,
}

impl Key<'_> {
    pub fn is_listed(&self, sorts: &[Sort]) -> bool {
        self.arguments.iter().filter(|&&sort| sorts[sort].is_entity()).count() > 1
    }

    pub fn shape(&self, domain: Domain) -> Vec<usize> {
        self.arguments.iter().map(|&sort| domain.counts[sort.index()]).collect()
    }

    /// Calls `visit` with the arguments and the value of each cell that is written. Nested lists give them in order.
    pub fn visit(
        &self,
        value: &Value,
        domain: Domain,
        visit: &mut dyn FnMut(&[u32], &Value) -> Checked<()>,
    ) -> Checked<()> {
        if self.is_listed(domain.sorts) {
            let tuples =
                value.as_array().ok_or_else(|| format!("`{}` {}", self.name, wrong(value, "a list of tuples")))?;
            let mut each = |(at, tuple)| {
                self.tuple(tuple, domain, visit).map_err(|cause| format!("`{}[{at}]` {cause}", self.name))
            };
            return tuples.iter().enumerate().try_for_each(&mut each);
        }
        if self.shape(domain).into_iter().fold(1, usize::saturating_mul) > MAX_CELLS {
            return Err(format!("`{}` has more than {MAX_CELLS} cells", self.name));
        }
        let mut path = Tuple::new();
        self.nested(value, domain, &mut path, visit).map_err(|cause| {
            format!("`{}{}` {cause}", self.name, path.iter().map(|at| format!("[{at}]")).collect::<String>())
        })
    }

    /// After an error, `path` leads to it.
    fn nested(
        &self,
        value: &Value,
        domain: Domain,
        path: &mut Tuple,
        visit: &mut dyn FnMut(&[u32], &Value) -> Checked<()>,
    ) -> Checked<()> {
        let Some(&sort) = self.arguments.get(path.len()) else { return visit(path, value) };
        let size = domain.counts[sort.index()];
        let name = &domain.sorts[sort].name;
        match value {
            Value::Array(items) if items.len() != size => {
                return Err(format!("has {}, but needs {size}, one for each `{name}`", counted(items.len(), "item")));
            }
            Value::Array(_) | Value::Null => {}
            _ => return Err(wrong(value, &format!("a list with an item for each `{name}`"))),
        }
        for at in 0..size {
            path.push(at as u32);
            self.nested(&value[at], domain, path, visit)?;
            path.pop();
        }
        Ok(())
    }

    fn tuple(
        &self,
        written: &Value,
        domain: Domain,
        visit: &mut dyn FnMut(&[u32], &Value) -> Checked<()>,
    ) -> Checked<()> {
        let arity = self.arguments.len();
        let fits = |items: &&Vec<Value>| items.len() == arity + 1 || self.is_bool && items.len() == arity;
        let Some(items) = written.as_array().filter(fits) else {
            let names = self.arguments.iter().map(|&sort| domain.sorts[sort].name.as_str());
            let parts: Vec<_> = names.chain((!self.is_bool).then_some("value")).collect();
            return Err(wrong(written, &format!("a tuple `[{}]`", parts.join(", "))));
        };
        let tuple = self.arguments.iter().zip(items).map(|(&sort, item)| domain.member(sort, item));
        let tuple = tuple.collect::<Checked<Tuple>>().map_err(|cause| format!("has an argument that {cause}"))?;
        visit(&tuple, items.get(arity).unwrap_or(&Value::Bool(true)))
            .map_err(|cause| format!("has a value that {cause}"))
    }
}

impl Domain<'_> {
    /// An entity by its number, or a declared value by its name.
    pub fn member(&self, sort: SortId, written: &Value) -> Checked<u32> {
        let Sort { name, .. } = &self.sorts[sort];
        let Some(values) = self.sorts[sort].labels() else {
            let count = self.counts[sort.index()];
            let expected = || format!("the number of a `{name}`, of which there are {count}, counted from 0");
            return whole(written)
                .filter(|&entity| entity < count)
                .map(|entity| entity as u32)
                .ok_or_else(|| wrong(written, &expected()));
        };
        let text = spelling(written);
        text.as_ref().and_then(|text| declared_value(values, text)).ok_or_else(|| {
            let advice = match text.filter(|_| written.is_string()).and_then(|text| closest(&text, values.names())) {
                Some(similar) => format!("did you mean `{similar}`?"),
                None if values.len() > 10 => format!("its values start with {}", listed(&values.names()[..10], "and")),
                None => format!("its values are {}", listed(values.names(), "and")),
            };
            format!("{}; {advice}", wrong(written, &format!("a value of `{name}`")))
        })
    }

    /// The values that a cell of `any of` lists. A lone value is a list of one.
    pub fn members(&self, sort: SortId, written: &Value) -> Checked<Vec<u32>> {
        let Value::Array(items) = written else { return Ok(vec![self.member(sort, written)?]) };
        items.iter().map(|item| self.member(sort, item).map_err(|cause| format!("has an item that {cause}"))).collect()
    }
}

/// A count or a place, which an export through floating point writes as `1.0`.
pub fn whole(written: &Value) -> Option<usize> {
    written.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}

/// The name that a string, a number or a truth value stands for.
pub fn spelling(written: &Value) -> Option<Cow<'_, str>> {
    match written {
        Value::String(text) => Some(text.into()),
        Value::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string().into()),
        Value::Number(_) | Value::Bool(_) => Some(written.to_string().into()),
        _ => None,
    }
}

/// A probability. `true` is 1.
pub fn truth(written: &Value) -> Option<f64> {
    written.as_bool().map(f64::from).or(written.as_f64()).filter(|probability| (0.0..=1.0).contains(probability))
}

pub fn wrong(found: &Value, expected: &str) -> String {
    const LONGEST: usize = 40;
    let text = found.to_string();
    let rest = if text.len() > LONGEST { "..." } else { "" };
    format!("is `{}{rest}`, which is not {expected}", &text[..text.floor_char_boundary(LONGEST)])
}

/// `reader` is what needs the key, and `others` are the keys that it may be misspelt as.
pub fn missing_key<'a>(name: &str, reader: &str, others: impl Iterator<Item = &'a String>) -> String {
    let advice = match closest(name, others) {
        Some(similar) => format!("it has `{similar}`"),
        None => "write `null` if it is empty".to_owned(),
    };
    format!("it has no key `{name}`, which {reader} reads; {advice}")
}

/// Sorts the cells, and drops those that repeat. Fails with the arguments of two that disagree.
pub fn sort_and_dedup<T: PartialEq>(cells: &mut Vec<(Tuple, T)>) -> Result<(), Tuple> {
    cells.sort_by(|left, right| left.0.cmp(&right.0));
    cells.dedup();
    cells.windows(2).find(|pair| pair[0].0 == pair[1].0).map_or(Ok(()), |pair| Err(pair[0].0.clone()))
}
