//! How many entities of each sort a record has.
//!
//! The caller, an entity's own key and the lists of evidence must all agree. Scores and then labels settle only what
//! those leave open, so that a mistake in the labels cannot change the grounding. Both are checked when they are matched
//! with the terms.

use serde_json::{Map, Value};

use super::Checked;
use super::keys::{Key, whole, wrong};
use crate::data::scores::Nested;
use crate::data::{Sort, SortId};
use crate::lang::program::{Outcome, Predict};

/// Of one sort, in one record.
const MAX_ENTITIES: usize = 10_000_000;

pub struct Counter<'a> {
    sorts: &'a [Sort],
    /// By sort, with the key that showed it. The caller's counts have none.
    known: Vec<Option<(usize, Option<&'a str>)>>,
}

impl<'a> Counter<'a> {
    pub fn new(sorts: &'a [Sort]) -> Self {
        Self { sorts, known: sorts.iter().map(|sort| (!sort.is_entity()).then(|| (sort.size(), None))).collect() }
    }

    pub fn note(&mut self, sort: SortId, count: usize, key: Option<&'a str>) -> Checked<()> {
        let name = &self.sorts[sort].name;
        let shown = |key: Option<&str>| key.map_or("the batch".to_owned(), |key| format!("`{key}`"));
        match *self.known[sort.index()].get_or_insert((count, key)) {
            (known, first) if known != count => {
                Err(format!("{} shows {known} of `{name}`, but {} shows {count}", shown(first), shown(key)))
            }
            _ => Ok(()),
        }
    }

    pub fn note_entity_keys(&mut self, record: &Map<String, Value>) -> Checked<()> {
        for (index, Sort { name, .. }) in self.sorts.iter().enumerate().filter(|(_, sort)| sort.is_entity()) {
            let Some(written) = record.get(name).filter(|written| !written.is_null()) else { continue };
            let count = whole(written).ok_or_else(|| format!("`{name}` {}", wrong(written, "a count of entities")))?;
            self.note(SortId::new(index), count, Some(name))?;
        }
        Ok(())
    }

    pub fn note_evidence(&mut self, key: Key<'a>, written: &Value) -> Checked<()> {
        self.shown(key, written).map_or(Ok(()), |(sort, count)| self.note(sort, count, Some(key.name)))
    }

    pub fn note_labels(&mut self, key: Key, written: &Value) {
        if let Some((sort, count)) = self.shown(key, written) {
            self.known[sort.index()].get_or_insert((count, None));
        }
    }

    /// The count that nested lists show.
    fn shown(&self, key: Key, written: &Value) -> Option<(SortId, usize)> {
        let depth = key.arguments.iter().position(|&sort| self.sorts[sort].is_entity())?;
        (!key.is_listed(self.sorts)).then_some((key.arguments[depth], length_at(written, depth)?))
    }

    /// `predict` must have a term for every tuple.
    pub fn note_scores(&mut self, predict: &Predict, scores: &Nested) {
        let arguments = &predict.arguments;
        let depth = arguments.len() + usize::from(predict.outcome != Outcome::Bool);
        if let Some(shape) = scores.shape().filter(|shape| shape.len() >= depth) {
            let mut known = self.known.clone();
            let agrees = |(&sort, size): (&SortId, usize)| known[sort.index()].get_or_insert((size, None)).0 == size;
            if arguments.iter().zip(shape).all(agrees) {
                self.known = known;
                return;
            }
        }
        // Flat scores show only the number of terms, which settles one sort.
        let open: Vec<_> = arguments.iter().filter(|sort| self.known[sort.index()].is_none()).collect();
        let sizes = arguments.iter().filter_map(|sort| self.known[sort.index()]).map(|(size, _)| size);
        let each = sizes.fold(predict.values.len(), usize::saturating_mul);
        if let Some(sort) = open.first().filter(|&first| each > 0 && open.iter().all(|sort| sort == first)) {
            let count = ((scores.numbers.len() / each) as f64).powf(1.0 / open.len() as f64).round() as usize;
            let is_exact = count.saturating_pow(open.len() as u32).saturating_mul(each) == scores.numbers.len();
            self.known[sort.index()] = is_exact.then_some((count, None));
        }
    }

    pub fn lacks(&self, sort: SortId) -> bool {
        self.known[sort.index()].is_none()
    }

    /// A sort that is not `needed` may go uncounted.
    pub fn finish(self, needed: &[SortId]) -> Checked<Vec<usize>> {
        if let Some(&sort) = needed.iter().find(|&&sort| self.lacks(sort)) {
            let name = &self.sorts[sort].name;
            return Err(format!("no list shows how many of `{name}` there are; add a key such as `\"{name}\": 3`"));
        }
        let counts: Vec<_> = self.known.iter().map(|known| known.map_or(0, |(count, _)| count)).collect();
        match counts.iter().position(|&count| count > MAX_ENTITIES) {
            Some(sort) => {
                Err(format!("it has {} of `{}`, and the limit is {MAX_ENTITIES}", counts[sort], self.sorts[sort].name))
            }
            None => Ok(counts),
        }
    }
}

/// The length of the first list that lies within `depth` others.
fn length_at(written: &Value, depth: usize) -> Option<usize> {
    let items = written.as_array()?;
    if depth == 0 { Some(items.len()) } else { items.iter().find_map(|item| length_at(item, depth - 1)) }
}
