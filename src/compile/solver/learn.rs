//! Conflict analysis: learns the clause at the first unique implication point.

use smallvec::SmallVec;

use super::clauses::Clauses;
use super::{Conflict, Reason, Solver};
use crate::compile::cnf::Lit;

/// How far minimisation follows reasons.
const MINIMISATION_DEPTH: usize = 8;

/// In place of a longer jump back, one level is undone. Along a chain, every conflict would undo all earlier links.
const LONGEST_JUMP: usize = 100;

impl Solver {
    /// Above `base`, also jumps back, though never below it, and asserts the learnt literal.
    pub(super) fn learn(&mut self, conflict: Conflict, base: usize, should_requeue: bool) {
        let Some(mut clause) = self.analyse(conflict) else { return };
        let level_of = |lit: &Lit| self.levels[lit.var().index()];
        if let Some(latest) = (1..clause.len()).max_by_key(|&at| level_of(&clause[at])) {
            clause.swap(1, latest);
        }
        let mut levels: SmallVec<[u32; 32]> = clause.iter().map(level_of).collect();
        let asserting = levels.get(1).map_or(0, |&level| level as usize).max(base);
        let target = if self.level() > asserting + LONGEST_JUMP { self.level() - 1 } else { asserting };
        levels.sort_unstable();
        levels.dedup();

        let reason = if clause.len() == 1 {
            self.is_refuted[(!clause[0]).index()] = true;
            Reason::Fact
        } else {
            Reason::Clause(self.clauses.add(&clause, Some(levels.len())))
        };
        if self.level() > base {
            if should_requeue {
                self.backtrack_and_requeue(target)
            } else {
                self.backtrack(target)
            }
            self.assign(clause[0], reason);
        }
        if self.clauses.is_crowded() {
            let assigned = self.reasons.iter_mut().zip(self.values.iter().step_by(2)).filter(|(_, value)| **value != 0);
            let reasons = assigned
                .filter_map(|(reason, _)| if let Reason::Clause(clause) = reason { Some(clause) } else { None });
            self.clauses.reduce(reasons.collect());
        }
    }

    /// The learnt clause, with its one literal of the current level first. `None` if the conflict
    /// owes nothing to that level's decision.
    fn analyse(&mut self, (first, mut reason): Conflict) -> Option<Vec<Lit>> {
        let level = self.level() as u32;
        let mut clause = vec![first];
        let mut marked = Vec::new();
        let mut unresolved = 0;
        let mut position = self.trail.len();
        let mut extra = Some(first);
        let pivot = loop {
            if let Reason::Clause(used) = reason {
                self.clauses.touch(used);
            }
            for &lit in antecedents(&self.clauses, &reason).iter().chain(&extra.take()) {
                let var = lit.var().index();
                if !self.marks[var] && self.levels[var] > 0 && self.reasons[var] != Reason::Fact {
                    self.marks[var] = true;
                    marked.push(lit);
                    self.activity.bump(lit.var());
                    if self.levels[var] == level { unresolved += 1 } else { clause.push(lit) }
                }
            }
            if unresolved == 0 {
                break None;
            }
            position = self.trail[..position].iter().rposition(|lit| self.marks[lit.var().index()])?;
            unresolved -= 1;
            if unresolved == 0 {
                break Some(!self.trail[position]);
            }
            reason = self.reasons[self.trail[position].var().index()];
        };
        if let Some(pivot) = pivot {
            clause[0] = pivot;
            clause.retain(|&lit| lit == pivot || !self.is_redundant(lit, MINIMISATION_DEPTH, &mut marked));
        }
        self.effort += 4 * marked.len() as u64;
        marked.iter().for_each(|lit| self.marks[lit.var().index()] = false);
        self.activity.decay();
        pivot.map(|_| clause)
    }

    /// Whether the marked literals imply this one. Those found on the way are marked too.
    fn is_redundant(&mut self, lit: Lit, depth: usize, marked: &mut Vec<Lit>) -> bool {
        let reason = self.reasons[lit.var().index()];
        reason != Reason::Decision
            && (0..antecedents(&self.clauses, &reason).len()).all(|at| {
                let other = antecedents(&self.clauses, &reason)[at];
                let var = other.var().index();
                if self.marks[var] || self.levels[var] == 0 {
                    return true;
                }
                self.marks[var] = depth > 0 && self.is_redundant(other, depth - 1, marked);
                marked.push(other);
                self.marks[var]
            })
    }
}

/// The false literals of a reason.
fn antecedents<'a>(clauses: &'a Clauses, reason: &'a Reason) -> &'a [Lit] {
    match reason {
        Reason::Binary(other) => std::slice::from_ref(other),
        Reason::Clause(clause) => &clauses.literals(*clause)[1..],
        Reason::Decision | Reason::Fact => &[],
    }
}
