//! What an engine remembers, within a bound: groundings by their shape, parts, and partitions of values.
//!
//! It has two generations. Whatever is used joins the recent one. When that is full it becomes the older one, and what
//! was not used in all that time is dropped. A part that an example still holds costs nothing, so it stays.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::{Partition, SharedPart};
use super::grounded::Grounded;
use crate::base::values::ValueSet;

/// The limits of one generation. Small items reach the first while they take only some tens of megabytes.
const MOST_ITEMS: usize = 4096;
const MOST_BYTES: usize = 256 << 20;

/// About what an instance or a constraint takes.
const FORMULA_BYTES: usize = 256;

#[derive(Default)]
pub struct Cache {
    recent: Generation,
    older: Generation,
}

#[derive(Default)]
struct Generation {
    examples: FxHashMap<Vec<u64>, Arc<Grounded>>,
    parts: FxHashSet<Arc<SharedPart>>,
    partitions: FxHashMap<Vec<ValueSet>, Arc<Partition>>,
    bytes: usize,
}

impl Cache {
    pub fn example(&mut self, shape: &[u64]) -> Option<Arc<Grounded>> {
        if let Some(known) = self.recent.examples.get(shape) {
            return Some(known.clone());
        }
        let (shape, known) = self.older.examples.remove_entry(shape)?;
        for entry in known.entries() {
            entry.placements.iter().for_each(|placement| _ = self.part(placement.part.clone()));
        }
        Some(self.keep_example(shape, known))
    }

    /// Returns the one that is kept, since another thread may have been first.
    pub fn keep_example(&mut self, shape: Vec<u64>, example: Arc<Grounded>) -> Arc<Grounded> {
        self.charge(size_of_val(shape.as_slice()) + FORMULA_BYTES * example.grounding.instances.len());
        self.recent.examples.entry(shape).or_insert(example).clone()
    }

    /// The known part that equals `part`, or else that one.
    pub fn part(&mut self, part: Arc<SharedPart>) -> Arc<SharedPart> {
        if let Some(known) = self.recent.parts.get(&part) {
            return known.clone();
        }
        let part = self.older.parts.take(&part).unwrap_or(part);
        self.charge(FORMULA_BYTES * part.form.constraints.len() + part.circuit_bytes());
        self.recent.parts.insert(part.clone());
        part
    }

    pub fn partition(&mut self, cells: Vec<ValueSet>) -> Arc<Partition> {
        let known = self.recent.partitions.entry(cells);
        known.or_insert_with_key(|cells| Partition::new(cells).into()).clone()
    }

    pub fn charge(&mut self, bytes: usize) {
        self.recent.bytes += bytes;
    }

    /// Starts a new generation if the recent one is full.
    pub fn trim(&mut self) {
        let Generation { examples, parts, partitions, bytes } = &self.recent;
        if examples.len() + parts.len() + partitions.len() <= MOST_ITEMS && *bytes <= MOST_BYTES {
            return;
        }
        let Generation { examples, parts, .. } = std::mem::replace(&mut self.older, std::mem::take(&mut self.recent));
        drop(examples);
        self.older.parts.extend(parts.into_iter().filter(|part| Arc::strong_count(part) > 1));
    }
}
