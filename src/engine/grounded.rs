//! The way from an example to its solved parts.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use super::cache::Cache;
use super::consistency::Consistency;
use super::entry::{Division, Entry, Placement, SharedPart};
use super::logic::{conflicts, contradiction};
use super::solver::Solver;
use crate::base::diagnostic::Result;
use crate::base::parallel::{self, first_error};
use crate::compile::{Budget, Exhausted};
use crate::data::Example;
use crate::dataset::records::RecordReader;
use crate::ground::{Grounder, Grounding, Instance, Layout, Occurrence};
use crate::lang::program::Program;

type Prepared = (Vec<Arc<Grounded>>, Vec<Arc<Entry>>);

type Tools<'p> = (Grounder<'p>, Consistency<'p>, RecordReader<'p>);

self_cell::self_cell!(
    struct Planned {
        owner: Program,
        #[covariant]
        dependent: Tools,
    }
);

/// A program that is ready for any number of examples, on any number of threads.
pub struct Engine {
    planned: Planned,
    seeks_contradictions: bool,
    /// Never held while work is handed to other threads, which might be waiting for it.
    cache: Mutex<Cache>,
}

/// The rules on one example, and on all others of its shape.
pub struct Grounded {
    pub grounding: Grounding,
    entries: Mutex<Vec<(Division, Arc<Entry>)>>,
}

impl Grounded {
    /// Each way in which it has been divided so far.
    pub(super) fn entries(&self) -> Vec<Arc<Entry>> {
        lock(&self.entries).iter().map(|(_, entry)| entry.clone()).collect()
    }

    pub fn known_entry(&self, division: Division) -> Option<Arc<Entry>> {
        lock(&self.entries).iter().find(|(known, _)| *known == division).map(|(_, entry)| entry.clone())
    }
}

impl Engine {
    pub fn new(program: Program) -> Self {
        let planned = Planned::new(program, |program| {
            (Grounder::new(program), Consistency::new(program), RecordReader::new(program))
        });
        Self { planned, seeks_contradictions: true, cache: Mutex::default() }
    }

    /// For examples in which the check has already found no contradiction.
    pub fn for_checked_data(program: Program) -> Self {
        Self { seeks_contradictions: false, ..Self::new(program) }
    }

    pub fn program(&self) -> &Program {
        self.planned.borrow_owner()
    }

    pub fn record_reader(&self) -> &RecordReader<'_> {
        &self.planned.borrow_dependent().2
    }

    /// Hard rules that contradict each other in this example are an error.
    pub fn ground(&self, example: &dyn Example) -> Result<Arc<Grounded>> {
        let (grounder, consistency, _) = self.planned.borrow_dependent();
        let shape = grounder.shape(example);
        if let Some(known) = shape.as_ref().and_then(|shape| lock(&self.cache).example(shape)) {
            return Ok(known);
        }
        let mut grounding = grounder.ground(example)?;
        if self.seeks_contradictions
            && let Some(rules) = conflicts(self.program(), consistency, &grounding).first()
        {
            return Err(contradiction(grounder, rules, example, 0).into());
        }
        grounding.instances.shrink_to_fit();
        let grounded = Arc::new(Grounded { grounding, entries: Mutex::default() });
        let Some(shape) = shape else { return Ok(grounded) };
        let mut cache = lock(&self.cache);
        cache.trim();
        Ok(cache.keep_example(shape, grounded))
    }

    /// The example's parts, which may still have to be [solved](Self::solve).
    pub fn entry(&self, example: &Grounded, division: Division) -> Arc<Entry> {
        example.known_entry(division).unwrap_or_else(|| {
            let entry = Arc::new(self.divide(&example.grounding.layout, &example.grounding.instances, division));
            let mut entries = lock(&example.entries);
            if entries.iter().all(|(known, _)| *known != division) {
                entries.push((division, entry.clone()));
            }
            entry
        })
    }

    /// The [`entry`](Self::entry) of each example, on all threads.
    pub fn entries(&self, examples: &[&Grounded], division: Division) -> Vec<Arc<Entry>> {
        let known = examples.iter().map(|example| example.known_entry(division)).collect::<Option<_>>();
        known.unwrap_or_else(|| parallel::map(examples, |example| self.entry(example, division)))
    }

    /// Grounds and divides examples, on all threads.
    pub fn prepare(&self, examples: &[&impl Example], division: Division) -> Result<Prepared> {
        let prepared = first_error(examples, |&example| {
            let grounded = self.ground(example)?;
            let entry = self.entry(&grounded, division);
            Ok((grounded, entry))
        })?;
        Ok(prepared.into_iter().unzip())
    }

    /// An entry with only some of an example's instances.
    pub fn divide<'a>(
        &self,
        layout: &Layout,
        instances: impl IntoIterator<Item = &'a Instance>,
        division: Division,
    ) -> Entry {
        let shared = |Occurrence { part, variables, chief_rule }| {
            (Arc::new(SharedPart::new(part, division.cut)), variables, chief_rule)
        };
        let occurrences: Vec<_> = division.apply(self.program(), layout, instances).into_iter().map(shared).collect();
        let mut placements = Vec::with_capacity(occurrences.len());
        let mut cache = lock(&self.cache);
        cache.trim();
        for (part, variables, chief_rule) in occurrences {
            let variables = variables.into_iter().map(|(variable, cells)| (variable, cache.partition(cells))).collect();
            placements.push(Placement { part: cache.part(part), variables, chief_rule });
        }
        drop(cache);
        Entry { layout: layout.clone(), placements }
    }

    /// Gives each new part its solver, on all threads. Each has the whole budget.
    pub fn solve<'a>(&self, entries: impl IntoIterator<Item = &'a Arc<Entry>>) {
        let mut parts: Vec<_> =
            distinct(entries, |part| !part.is_solved()).map(|(_, placement)| &placement.part).collect();
        // The largest are begun first, so that no thread is left with one at the end.
        parts.sort_by_key(|part| Reverse(part.form.constraints.len()));
        parallel::for_each_in_order(&parts, |part| _ = self.solver(part));
    }

    /// Like [`solve`](Self::solve), but fails at the first part that gets no circuit. `describe` names the example
    /// of an entry, and `remedy` says what else to try.
    pub fn require_circuits(
        &self,
        entries: &[Arc<Entry>],
        describe: impl Fn(usize) -> String + Sync,
        remedy: &str,
    ) -> Result<()> {
        let require = |&(number, placement): &(usize, &Placement)| {
            let Solver::Search(exhausted) = self.solver(&placement.part) else { return Ok(()) };
            let (resource, setting) = match exhausted {
                Exhausted::Effort => ("time", "compile_seconds"),
                Exhausted::Memory => ("memory", "compile_megabytes"),
            };
            let consequence = format!("compiling them takes too much {resource}");
            let error = placement.too_large(self.program(), &describe(number), &consequence);
            Err(error.help(format!("{remedy}, or raise `train.{setting}`")).into())
        };
        let lacks_circuit = |part: &SharedPart| !part.is_solved() || part.circuit().is_none();
        first_error(&distinct(entries, lacks_circuit).collect::<Vec<_>>(), require).map(drop)
    }

    fn solver<'a>(&self, part: &'a SharedPart) -> &'a Solver {
        let settings = &self.program().settings.train;
        let solver = part.solve(Budget::of(settings.compile_seconds, settings.compile_megabytes));
        lock(&self.cache).charge(part.circuit_bytes());
        solver
    }
}

/// The first placement of each part that is wanted, with the place of its entry.
fn distinct<'a>(
    entries: impl IntoIterator<Item = &'a Arc<Entry>>,
    is_wanted: impl Fn(&SharedPart) -> bool,
) -> impl Iterator<Item = (usize, &'a Placement)> {
    let mut seen = FxHashSet::default();
    let placements = |(number, entry): (usize, &'a Arc<Entry>)| entry.placements.iter().map(move |it| (number, it));
    let all = entries.into_iter().enumerate().flat_map(placements);
    all.filter(move |(_, placement)| is_wanted(&placement.part) && seen.insert(Arc::as_ptr(&placement.part)))
}

/// Whatever a thread that panicked left behind is still sound, if incomplete.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
