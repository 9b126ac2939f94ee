//! An example as a list of parts, each of which it may share with other examples.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::solver::{CompiledPart, Solver};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::values::ValueSet;
use crate::compile::Budget;
use crate::ground::{
    Instance, Layout, Occurrence, Part, WorldVar, constraints, occurrence, occurrence_for_learning, pieces,
};
use crate::lang::program::{Program, RuleId};

/// How an example's instances are divided up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// Into independent parts, for exact reasoning.
    Parts,
    /// Into overlapping pieces of this many variables, for the embedder.
    Pieces(usize),
    /// Into single instances, for the fuzzy loss.
    Instances,
    /// Not at all, where only the layout is needed.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Division {
    pub cut: Cut,
    /// Keeps each weighted rule's penalties apart, so that its weight can change.
    pub is_for_learning: bool,
}

impl Division {
    /// Independent parts under the written weights.
    pub const EXACT: Self = Self { cut: Cut::Parts, is_for_learning: false };

    pub(super) fn apply<'a>(
        self,
        program: &Program,
        layout: &Layout,
        instances: impl IntoIterator<Item = &'a Instance>,
    ) -> Vec<Occurrence> {
        let all = constraints(program, instances);
        let groups = match self.cut {
            Cut::Parts => pieces(all, layout.variable_count(), usize::MAX),
            Cut::Pieces(size) => pieces(all, layout.variable_count(), size),
            Cut::Instances => all.into_iter().map(|constraint| vec![constraint]).collect(),
            Cut::Nothing => Vec::new(),
        };
        let canonical = if self.is_for_learning { occurrence_for_learning } else { occurrence };
        groups.iter().map(|group| canonical(group)).collect()
    }
}

/// An example, ready to be reasoned about.
#[derive(Clone, Debug)]
pub struct Entry {
    pub layout: Layout,
    pub placements: Vec<Placement>,
}

impl Entry {
    /// The work of evaluating its circuits, or `None` while a part lacks one.
    pub fn edge_count(&self) -> Option<usize> {
        let edges = |it: &Placement| Some(it.part.solver.get()?.circuit()?.arithmetic.edge_count());
        self.placements.iter().map(edges).sum()
    }
}

/// Where a part occurs in an example.
#[derive(Clone, Debug)]
pub struct Placement {
    pub part: Arc<SharedPart>,
    pub variables: SmallVec<[(WorldVar, Arc<Partition>); 2]>,
    pub chief_rule: RuleId,
}

impl Placement {
    /// Calls `visit` with the position in the layout of each value of its variables, and the input that stands for
    /// that value's group.
    #[inline(always)]
    pub fn for_each_value(&self, layout: &Layout, mut visit: impl FnMut(usize, usize)) {
        let mut first_input = 0;
        for (variable, partition) in &self.variables {
            let start = layout.values(*variable).start;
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

    pub(super) fn too_large(&self, program: &Program, example: &str, consequence: &str) -> Diagnostic {
        let rule = &program.rules[self.chief_rule];
        let count = self.variables.len();
        let message =
            format!("the rule `{}` ties {count} predictions together in {example}, and {consequence}", rule.name);
        Diagnostic::error(Code::Limit, &rule.span, message)
    }
}

/// The values of a variable, divided into the groups that a part knows.
#[derive(Debug)]
pub struct Partition {
    pub group_count: usize,
    /// The group of each value.
    pub groups: Vec<u32>,
}

impl Partition {
    pub(super) fn new(cells: &[ValueSet]) -> Self {
        let mut groups = vec![0; cells[0].size()];
        for (group, cell) in (0..).zip(cells) {
            cell.iter().for_each(|value| groups[value] = group);
        }
        Self { group_count: cells.len(), groups }
    }
}

/// A part with its solver. It lives for as long as an example or the cache holds it.
#[derive(Debug)]
pub struct SharedPart {
    pub form: Part,
    /// Of the form, so that a look-up need not read it.
    pub(super) hash: u64,
    cut: Cut,
    written_penalties: Vec<f64>,
    solver: OnceLock<Solver>,
}

impl SharedPart {
    pub(super) fn new(form: Part, cut: Cut) -> Self {
        let written_penalties = form.penalties();
        Self { hash: FxBuildHasher.hash_one(&form), form, cut, written_penalties, solver: OnceLock::new() }
    }

    pub fn solver(&self) -> &Solver {
        self.solver.get().expect("an entry is solved before it is queried")
    }

    pub fn circuit(&self) -> Option<&CompiledPart> {
        self.solver().circuit()
    }

    /// The weight of each weighted constraint: from `weights`, by rule, if they are being learned.
    pub fn penalties<'a>(&'a self, weights: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let learned = |at: usize| weights.get(self.form.learned.get(at)?.index());
        self.written_penalties.iter().enumerate().map(move |(at, written)| *learned(at).unwrap_or(written))
    }

    pub(super) fn is_solved(&self) -> bool {
        self.solver.get().is_some()
    }

    /// A loss must have a circuit for every piece, so one that is too large is relaxed.
    pub(super) fn solve(&self, budget: Budget) -> &Solver {
        self.solver.get_or_init(|| match self.cut {
            Cut::Parts | Cut::Nothing => Solver::exact(&self.form, budget),
            Cut::Instances => Solver::relaxed(&self.form),
            Cut::Pieces(_) => match Solver::exact(&self.form, budget) {
                Solver::Search(_) => Solver::relaxed(&self.form),
                exact => exact,
            },
        })
    }

    /// Roughly, the memory of its circuit.
    pub(super) fn circuit_bytes(&self) -> usize {
        let size = |it: &CompiledPart| 4 * it.arithmetic.edge_count() + 12 * it.arithmetic.value_count();
        self.solver.get().and_then(Solver::circuit).map_or(0, size)
    }
}

impl PartialEq for SharedPart {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.cut == other.cut && self.form == other.form
    }
}

impl Eq for SharedPart {}

impl Hash for SharedPart {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}
