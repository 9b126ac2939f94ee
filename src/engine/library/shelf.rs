//! The circuits of all examples seen so far, cut in one way. It grows as new parts appear.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Example;
use crate::base::diagnostic::Result;
use crate::engine::{Catalog, CompiledPart, Entry};
use crate::engine::{Cut, too_large_part};
use crate::ground::Part;
use crate::lang::program::Program;

pub struct Shelf {
    pub id: u64,
    cut: Cut,
    catalog: Mutex<Arc<Catalog>>,
}

impl Shelf {
    pub fn new(cut: Cut) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT_ID.fetch_add(1, Relaxed), cut, catalog: Mutex::default() }
    }

    /// A snapshot, which covers every entry handed out so far. No lock is held while it is used,
    /// since a pool's thread that waits for others may pick up a job that needs the lock.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn entry(&self, example: &Example) -> Option<Arc<Entry>> {
        let entries = example.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.iter().find(|(shelf, _)| *shelf == self.id).map(|(_, entry)| entry.clone())
    }

    /// A part that is too large stays without a circuit, unless it is an embedder's piece.
    pub fn entries(&self, program: &Program, examples: &[&Example]) -> Vec<Arc<Entry>> {
        if let Some(known) = examples.iter().map(|example| self.entry(example)).collect() {
            return known;
        }
        let mut seen = FxHashSet::default();
        let is_new = |example: &&Example| self.entry(example).is_none() && seen.insert(std::ptr::from_ref(*example));
        self.file(program, &examples.iter().copied().filter(is_new).collect::<Vec<_>>());
        examples.iter().map(|example| self.entry(example).expect("each was just filed")).collect()
    }

    /// The slow work comes before the lock is taken. One example stays on its thread, which may be outside any pool.
    fn file(&self, program: &Program, examples: &[&Example]) {
        fn each<T: Sync, R: Send>(is_alone: bool, items: &[T], work: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
            if is_alone { items.iter().map(work).collect() } else { items.par_iter().map(work).collect() }
        }
        let is_alone = examples.len() < 2;
        let is_relaxed = self.cut == Cut::Instances;
        let known = self.catalog();
        let occurrences = each(is_alone, examples, |example| self.cut.apply(program, &example.grounding, false));
        let parts = occurrences.iter().flatten().map(|occurrence| &occurrence.part);
        let unknown: Vec<_> =
            FxHashSet::from_iter(parts.filter(|part| !is_relaxed && !known.has(part))).into_iter().collect();
        // A snapshot that is still held would make the catalog be copied.
        drop(known);
        let compile = |&part: &&Part| (part.clone(), CompiledPart::new(part, program.settings.train.budget()));
        let mut compiled: FxHashMap<_, _> = each(is_alone, &unknown, compile).into_iter().collect();

        let mut shared = self.catalog.lock().unwrap_or_else(PoisonError::into_inner);
        let catalog = Arc::make_mut(&mut shared);
        for (example, occurrences) in examples.iter().zip(occurrences) {
            let entry = Arc::new(catalog.add(example.grounding.layout.clone(), occurrences));
            example.entries.lock().unwrap_or_else(PoisonError::into_inner).push((self.id, entry));
        }
        if is_relaxed {
            catalog.relax();
        } else {
            catalog.adopt(|part| compiled.remove(part).expect("what is new now was new before"));
        }
        if matches!(self.cut, Cut::Pieces(_)) {
            catalog.relax_failures();
        }
    }

    pub fn require_circuits(&self, program: &Program, entries: &[Arc<Entry>]) -> Result<()> {
        let catalog = self.catalog();
        for (number, entry) in entries.iter().enumerate() {
            if let Some(placement) = entry.placements.iter().find(|placement| catalog.compiled(placement.part).is_err())
            {
                let error =
                    too_large_part(program, &format!("example {number}"), placement, "they are too many to compile");
                return Err(error
                    .help("use the `fuzzy` loss, which compiles nothing, or raise `train.compile_seconds`")
                    .into());
            }
        }
        Ok(())
    }
}
