//! The distinct parts of many examples, each compiled once.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::encode::Encoding;
use super::fuzzy;
use crate::base::id::id;
use crate::base::values::ValueSet;
use crate::compile::circuit::Arithmetic;
use crate::compile::{Budget, Exhausted, compile};
use crate::ground::{Layout, Occurrence, Part, WorldVar};
use crate::lang::program::RuleId;

id!(pub PartId);
id!(pub PartitionId => Partition);

/// The values of a variable, divided into the groups that a part knows.
#[derive(Clone, Debug)]
pub struct Partition {
    pub group_count: usize,
    /// The group of each value.
    pub groups: Vec<u32>,
}

/// Where a part occurs in an example.
#[derive(Clone, Debug)]
pub struct Placement {
    pub part: PartId,
    pub variables: SmallVec<[(WorldVar, PartitionId); 2]>,
    pub chief_rule: RuleId,
}

/// An example, ready to be reasoned about.
#[derive(Clone, Debug)]
pub struct Entry {
    pub layout: Layout,
    pub placements: Vec<Placement>,
}

/// Its inputs are the value groups of each variable in turn, then the penalties.
#[derive(Clone, Debug)]
pub struct CompiledPart {
    pub arithmetic: Arithmetic,
    pub penalties: Vec<f64>,
    pub is_fuzzy: bool,
}

impl CompiledPart {
    pub fn new(part: &Part, budget: Budget) -> Result<Self, Exhausted> {
        let Encoding { cnf, inputs, penalties } = Encoding::new(part)?;
        let mut by_literal = vec![None; 2 * cnf.variable_count()];
        inputs.iter().enumerate().for_each(|(input, lit)| by_literal[lit.index()] = Some(input as u32));
        let arithmetic = Arithmetic::new(&compile(&cnf, budget)?, inputs.len(), |lit| by_literal[lit.index()]);
        Ok(Self { arithmetic, penalties, is_fuzzy: false })
    }

    /// Its product-logic stand-in, which needs no compiling.
    pub fn fuzzy(part: &Part) -> Self {
        let penalties = part.soft_constraints().map(|(_, cost)| cost.weight()).collect();
        Self { arithmetic: fuzzy::relax(part), penalties, is_fuzzy: true }
    }
}

#[derive(Clone, Default)]
pub struct Catalog {
    parts: IndexSet<Part, FxBuildHasher>,
    compiled: Vec<Result<CompiledPart, Exhausted>>,
    known_partitions: IndexSet<Vec<ValueSet>, FxBuildHasher>,
    partitions: Vec<Partition>,
    /// A factor on all [`penalties`](Self::penalties), so that several can be tried without compiling again.
    pub strength: Option<f64>,
}

impl Catalog {
    /// New parts must be [compiled](Self::compile) before the entry is queried.
    pub fn add(&mut self, layout: Layout, occurrences: Vec<Occurrence>) -> Entry {
        let mut place = |Occurrence { part, variables, chief_rule }| Placement {
            part: PartId::new(self.parts.insert_full(part).0),
            variables: variables.into_iter().map(|(variable, groups)| (variable, self.add_partition(groups))).collect(),
            chief_rule,
        };
        // Collecting would keep the occurrences' far larger allocation.
        let mut placements = Vec::with_capacity(occurrences.len());
        placements.extend(occurrences.into_iter().map(&mut place));
        Entry { layout, placements }
    }

    fn add_partition(&mut self, cells: Vec<ValueSet>) -> PartitionId {
        let (index, is_new) = self.known_partitions.insert_full(cells);
        if is_new {
            let cells = &self.known_partitions[index];
            let mut groups = vec![0; cells[0].size()];
            for (group, cell) in cells.iter().enumerate() {
                cell.iter().for_each(|value| groups[value] = group as u32);
            }
            self.partitions.push(Partition { group_count: cells.len(), groups });
        }
        PartitionId::new(index)
    }

    /// Compiles, on all threads, the parts added since the last call. Each has the whole budget.
    pub fn compile(&mut self, budget: Budget) {
        // The largest are begun first, so that no thread is left with one at the end.
        let mut waiting: Vec<_> = (self.compiled.len()..self.parts.len()).collect();
        waiting.sort_by_key(|&index| Reverse(self.parts[index].constraints.len()));
        let compile = |index: usize| (index, CompiledPart::new(&self.parts[index], budget));
        let mut done: Vec<_> = waiting.into_iter().par_bridge().map(compile).collect();
        done.sort_unstable_by_key(|&(index, _)| index);
        self.compiled.extend(done.into_iter().map(|(_, compiled)| compiled));
    }

    pub fn has(&self, part: &Part) -> bool {
        self.parts.contains(part)
    }

    /// Gives the parts added since the last call the circuits that `find` has for them.
    pub fn adopt(&mut self, find: impl FnMut(&Part) -> Result<CompiledPart, Exhausted>) {
        self.compiled.extend(self.parts[self.compiled.len()..].iter().map(find));
    }

    /// Like [`compile`](Self::compile), but gives up at the first part that is too large.
    pub fn compile_all(&mut self, budget: Budget) -> Result<(), (PartId, Exhausted)> {
        let first_failure = AtomicUsize::new(usize::MAX);
        let waiting = (self.compiled.len()..self.parts.len()).into_par_iter().with_max_len(16);
        let attempts: Vec<_> = waiting
            .filter(|&index| index < first_failure.load(Ordering::Relaxed))
            .map(|index| {
                CompiledPart::new(&self.parts[index], budget).map_err(|exhausted| {
                    first_failure.fetch_min(index, Ordering::Relaxed);
                    (PartId::new(index), exhausted)
                })
            })
            .collect();
        attempts.into_iter().try_for_each(|attempt| attempt.map(|compiled| self.compiled.push(Ok(compiled))))
    }

    /// Gives the parts added since the last call their product-logic stand-ins instead.
    pub fn relax(&mut self) {
        self.adopt(|part| Ok(CompiledPart::fuzzy(part)));
    }

    /// Gives those stand-ins to the parts that were too large to compile.
    pub fn relax_failures(&mut self) {
        for (part, compiled) in self.parts.iter().zip(&mut self.compiled).filter(|(_, compiled)| compiled.is_err()) {
            *compiled = Ok(CompiledPart::fuzzy(part));
        }
    }

    /// The weights of a part's penalties: from `weights`, by rule, if they are being learned.
    pub fn penalties<'a>(&'a self, id: PartId, weights: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let written = self.compiled(id).map_or(&[][..], |part| &part.penalties);
        let learned = &self.part(id).learned;
        written
            .iter()
            .enumerate()
            .map(|(at, written)| *learned.get(at).and_then(|rule| weights.get(rule.index())).unwrap_or(written))
            .map(|weight| weight * self.strength.unwrap_or(1.0))
    }

    pub fn part_ids(&self) -> impl ExactSizeIterator<Item = PartId> + use<> {
        (0..self.parts.len()).map(PartId::new)
    }

    pub fn part(&self, id: PartId) -> &Part {
        &self.parts[id.index()]
    }

    pub fn compiled(&self, id: PartId) -> Result<&CompiledPart, Exhausted> {
        self.compiled[id.index()].as_ref().map_err(|exhausted| *exhausted)
    }

    pub fn partition(&self, id: PartitionId) -> &Partition {
        &self.partitions[id]
    }

    /// Calls `visit` with the position in the layout of each value of the placement's variables,
    /// and the input that stands for its group.
    #[inline(always)]
    pub fn for_each_value(&self, layout: &Layout, placement: &Placement, mut visit: impl FnMut(usize, usize)) {
        let mut first_input = 0;
        for &(variable, partition) in &placement.variables {
            let partition = self.partition(partition);
            let start = layout.values(variable).start;
            if let [first, second] = partition.groups[..] {
                // The commonest case, which a loop would slow down.
                visit(start, first_input + first as usize);
                visit(start + 1, first_input + second as usize);
            } else {
                (start..)
                    .zip(&partition.groups)
                    .for_each(|(position, &group)| visit(position, first_input + group as usize));
            }
            first_input += partition.group_count;
        }
    }
}
