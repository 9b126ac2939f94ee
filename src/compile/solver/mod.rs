//! A conflict-driven SAT solver that always holds a model.
//!
//! Invariant: between calls, `model` satisfies every clause and agrees with the trail. To show
//! that a new assumption is satisfiable it is then usually enough to mend the few clauses that the
//! assumption breaks, which costs far less than a search over all variables.

mod activity;
mod clauses;
mod learn;

use activity::Activity;
use clauses::{ClauseRef, Clauses, Watch};

use super::{Budget, Exhausted};
use crate::compile::cnf::{Cnf, Lit, Var};

/// After this many conflicts, mending gives way to a search by activity.
const MENDING_CONFLICTS: u64 = 16;
const EFFORT_BETWEEN_LOOKS: u64 = 1_000_000;
const RESTART_INTERVAL: u64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    Decision,
    /// True in every model.
    Fact,
    /// The other literal of a binary clause.
    Binary(Lit),
    Clause(ClauseRef),
}

/// A false clause: one of its literals, and the reason that holds the rest.
type Conflict = (Lit, Reason);

pub struct Solver {
    /// The given clauses of three or more literals, whose order never changes.
    pub long: Cnf,
    /// For each literal, the literals that given binary clauses derive from it.
    pub implied: Vec<Vec<Lit>>,
    /// For each literal, the clauses of `long` that hold it.
    occurrences: Vec<Vec<u32>>,
    clauses: Clauses,
    /// For each literal: 1 if true, -1 if false, 0 if open.
    pub values: Vec<i8>,
    levels: Vec<u32>,
    reasons: Vec<Reason>,
    trail: Vec<Lit>,
    level_starts: Vec<usize>,
    propagated: usize,
    pub model: Vec<bool>,
    /// The literals that the latest search changed the model to.
    pub mended: Vec<Lit>,
    /// The value that each variable last had in a search by activity.
    phases: Vec<bool>,
    /// For each literal, whether it is known to be false in every model.
    is_refuted: Vec<bool>,
    /// A learnt clause may assign only variables whose scope is `scope`.
    pub scopes: Vec<u32>,
    pub scope: u32,
    pub activity: Activity,
    /// For each literal, how gladly mending makes it true. Activity decides if this is empty.
    pub appeal: Vec<f64>,
    marks: Vec<bool>,
    pub effort: u64,
    budget: Budget,
    /// The effort at which the clock is next read.
    next_look: u64,
}

impl Solver {
    /// `None` if the formula has no model. The search starts from `preferred`.
    pub fn solved(cnf: &Cnf, preferred: Option<Vec<bool>>, budget: Budget) -> Result<Option<Self>, Exhausted> {
        let size = cnf.variable_count();
        let model = preferred.unwrap_or_else(|| vec![false; size]);
        let mut solver = Self {
            long: Cnf::new(size),
            implied: vec![Vec::new(); 2 * size],
            occurrences: vec![Vec::new(); 2 * size],
            clauses: Clauses::new(size),
            values: vec![0; 2 * size],
            levels: vec![0; size],
            reasons: vec![Reason::Decision; size],
            trail: Vec::new(),
            level_starts: Vec::new(),
            propagated: 0,
            phases: model.clone(),
            model,
            mended: Vec::new(),
            is_refuted: vec![false; 2 * size],
            scopes: vec![0; size],
            scope: 0,
            activity: Activity::new(size),
            appeal: Vec::new(),
            marks: vec![false; size],
            effort: cnf.literal_count() as u64,
            budget,
            next_look: 0,
        };
        for clause in cnf.clauses() {
            match *clause {
                [] => return Ok(None),
                [only] if solver.value(only) < 0 => return Ok(None),
                [only] if solver.value(only) == 0 => solver.assign(only, Reason::Fact),
                [_] => {}
                _ => solver.store(clause),
            }
        }
        Ok(solver.search(solver.variables(), 0)?.then_some(solver))
    }

    /// Adds a clause of open literals that the model satisfies, while nothing is assumed.
    pub fn add(&mut self, clause: &[Lit]) {
        if let &[only] = clause {
            self.assign(only, Reason::Fact);
            assert!(self.propagate().is_none(), "the model satisfies every clause");
        } else {
            self.store(clause);
        }
    }

    fn store(&mut self, clause: &[Lit]) {
        if let &[left, right] = clause {
            self.implied[(!left).index()].push(right);
            self.implied[(!right).index()].push(left);
        } else {
            clause.iter().for_each(|lit| self.occurrences[lit.index()].push(self.long.clause_count() as u32));
            self.long.add(clause.iter().copied());
            self.clauses.add(clause, None);
        }
    }

    /// Takes over what a solver of an equivalent formula has learnt. Both must assume nothing.
    pub fn adopt_learning(&mut self, other: Self) {
        for clause in other
            .clauses
            .all()
            .skip(other.long.clause_count())
            .filter(|clause| clause.iter().all(|&lit| self.values[lit.index()] <= 0))
        {
            let open: Vec<_> = clause.iter().copied().filter(|lit| self.values[lit.index()] == 0).collect();
            if open.len() >= 2 {
                self.clauses.add(&open, Some(open.len()));
            }
        }
        self.activity = other.activity;
    }

    /// Whether propagation alone shows that no model has all these literals.
    pub fn refutes(&mut self, literals: impl Iterator<Item = Lit>) -> bool {
        let base = self.level();
        self.level_starts.push(self.trail.len());
        let mut is_refuted = false;
        for lit in literals {
            self.effort += 1;
            if self.value(lit) == 0 {
                self.assign(lit, Reason::Decision);
            }
            is_refuted = self.value(lit) < 0 || self.propagate().is_some();
            if is_refuted {
                break;
            }
        }
        self.backtrack(base);
        is_refuted
    }

    /// How many literals propagation derives from this one.
    pub fn reach(&mut self, lit: Lit) -> usize {
        if self.value(lit) != 0 {
            return 0;
        }
        self.decide(lit);
        self.propagate();
        let reach = self.latest().len();
        self.retract();
        reach
    }

    #[inline(always)]
    pub fn value(&self, lit: Lit) -> i8 {
        self.values[lit.index()]
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> + Clone + use<> {
        (0..self.model.len()).map(Var::new)
    }

    pub fn is_open(&self, var: Var) -> bool {
        self.value(var.lit(true)) == 0
    }

    /// The literals assigned by the latest assumption, or before any, by the formula itself.
    pub fn latest(&self) -> &[Lit] {
        &self.trail[self.level_starts.last().copied().unwrap_or(0)..]
    }

    /// Assumes the open literal `lit` if some model then remains. `variables` must hold every
    /// open variable that shares a component with it.
    pub fn assume(&mut self, lit: Lit, variables: impl Iterator<Item = Var>) -> Result<bool, Exhausted> {
        if self.is_refuted[lit.index()] {
            return Ok(false);
        }
        self.decide(lit);
        let is_satisfiable = self.search(variables, MENDING_CONFLICTS)?;
        if !is_satisfiable {
            self.retract();
        }
        Ok(is_satisfiable)
    }

    /// Undoes the latest assumption.
    pub fn retract(&mut self) {
        self.backtrack(self.level() - 1);
    }

    pub fn check_effort(&mut self) -> Result<(), Exhausted> {
        let mut is_over = self.effort > self.budget.effort;
        if let Some(deadline) = self.budget.deadline.filter(|_| self.effort >= self.next_look) {
            self.next_look = self.effort + EFFORT_BETWEEN_LOOKS;
            is_over |= std::time::Instant::now() > deadline;
        }
        if is_over { Err(Exhausted::Effort) } else { Ok(()) }
    }

    /// Looks for a model of the trail without undoing any of the levels that it starts with.
    fn search(&mut self, mut variables: impl Iterator<Item = Var>, mending_conflicts: u64) -> Result<bool, Exhausted> {
        let base = self.level();
        let start = self.level_starts.last().copied().unwrap_or(0);
        let mut conflicts = 0;
        let mut mended = start;
        let mut is_mending = true;
        let mut restarts = 0;
        let mut next_restart = mending_conflicts;
        loop {
            if let Some(conflict) = self.propagate() {
                let was_at_base = self.level() == base;
                self.learn(conflict, base, !is_mending);
                if was_at_base {
                    return Ok(false);
                }
                conflicts += 1;
                mended = start;
                self.check_effort()?;
                continue;
            }
            if conflicts >= next_restart {
                restarts += 1;
                next_restart = conflicts + RESTART_INTERVAL * luby(restarts);
                if std::mem::take(&mut is_mending) {
                    self.backtrack(base);
                    let variables =
                        variables.by_ref().inspect(|var| self.phases[var.index()] = self.model[var.index()]);
                    self.activity.queue_only(variables);
                } else {
                    self.backtrack_and_requeue(base);
                }
            }
            let next = if is_mending { self.next_mend(&mut mended) } else { self.next_active() };
            let Some(next) = next else { break };
            self.decide(next);
        }
        self.mended.clear();
        self.mended.extend(self.trail[start..].iter().filter(|lit| !lit.holds(&self.model)));
        self.mended.iter().for_each(|lit| self.model[lit.var().index()] = lit.is_positive());
        self.backtrack(base);
        Ok(true)
    }

    /// A literal of a clause that is false when open variables keep their values in the model.
    /// Only a literal on the trail that contradicts the model can have broken a clause.
    fn next_mend(&mut self, mended: &mut usize) -> Option<Lit> {
        while let Some(&lit) = self.trail.get(*mended) {
            if !lit.holds(&self.model) {
                self.effort += self.occurrences[(!lit).index()].len() as u64;
                let survives =
                    |&other: &Lit| self.value(other) > 0 || self.value(other) == 0 && other.holds(&self.model);
                let mut clauses =
                    self.occurrences[(!lit).index()].iter().map(|&index| self.long.clause(index as usize));
                if let Some(broken) = clauses.find(|clause| !clause.iter().any(survives)) {
                    let appeal =
                        |lit: &Lit| self.appeal.get(lit.index()).copied().unwrap_or(self.activity.of(lit.var()));
                    let open = broken.iter().copied().filter(|&other| self.value(other) == 0);
                    return open.max_by(|left, right| appeal(left).total_cmp(&appeal(right)));
                }
            }
            *mended += 1;
        }
        None
    }

    fn next_active(&mut self) -> Option<Lit> {
        let var = std::iter::from_fn(|| self.activity.pop()).find(|var| self.values[var.lit(true).index()] == 0)?;
        Some(var.lit(self.phases[var.index()]))
    }

    /// How many assumptions and decisions stand.
    pub fn level(&self) -> usize {
        self.level_starts.len()
    }

    fn decide(&mut self, lit: Lit) {
        self.level_starts.push(self.trail.len());
        self.assign(lit, Reason::Decision);
    }

    #[inline(always)]
    fn assign(&mut self, lit: Lit, reason: Reason) {
        self.values[lit.index()] = 1;
        self.values[(!lit).index()] = -1;
        self.levels[lit.var().index()] = self.level_starts.len() as u32;
        self.reasons[lit.var().index()] = reason;
        self.trail.push(lit);
    }

    pub fn backtrack(&mut self, level: usize) {
        let Some(&start) = self.level_starts.get(level) else { return };
        for lit in self.trail.drain(start..) {
            self.values[lit.index()] = 0;
            self.values[(!lit).index()] = 0;
        }
        self.level_starts.truncate(level);
        self.propagated = start;
    }

    fn backtrack_and_requeue(&mut self, level: usize) {
        for lit in &self.trail[self.level_starts.get(level).copied().unwrap_or(self.trail.len())..] {
            self.phases[lit.var().index()] = lit.is_positive();
            self.activity.queue(lit.var());
        }
        self.backtrack(level);
    }

    fn propagate(&mut self) -> Option<Conflict> {
        while let Some(&lit) = self.trail.get(self.propagated) {
            self.propagated += 1;
            let count = self.implied[lit.index()].len();
            self.effort += 1 + count as u64;
            for index in 0..count {
                let other = self.implied[lit.index()][index];
                match self.value(other) {
                    0 => self.assign(other, Reason::Binary(!lit)),
                    -1 => return Some((other, Reason::Binary(!lit))),
                    _ => {}
                }
            }
            if let Some(conflict) = self.visit_watches(!lit) {
                return Some(conflict);
            }
        }
        None
    }

    fn visit_watches(&mut self, falsified: Lit) -> Option<Conflict> {
        let mut watches = std::mem::take(&mut self.clauses.watches[falsified.index()]);
        self.effort += watches.len() as u64;
        let mut conflict = None;
        watches.retain_mut(|watch| {
            if self.values[watch.blocker.index()] > 0 || conflict.is_some() {
                return true;
            }
            let literals = self.clauses.literals_mut(watch.clause);
            let other = Lit(literals[0].0 ^ literals[1].0 ^ falsified.0);
            watch.blocker = other;
            if self.values[other.index()] > 0 {
                return true;
            }
            literals[0] = other;
            literals[1] = falsified;
            if let Some(offset) = literals[2..].iter().position(|lit| self.values[lit.index()] >= 0) {
                literals.swap(1, offset + 2);
                let replacement = literals[1];
                self.clauses.watches[replacement.index()].push(Watch { blocker: other, clause: watch.clause });
                return false;
            }
            if self.values[other.index()] < 0 {
                conflict = Some((other, Reason::Clause(watch.clause)));
            } else if self.clauses.is_given(watch.clause) || self.scopes[other.var().index()] == self.scope {
                self.assign(other, Reason::Clause(watch.clause));
            }
            true
        });
        self.clauses.watches[falsified.index()] = watches;
        conflict
    }
}

/// 1, 1, 2, 1, 1, 2, 4, ... for `position` from 1.
fn luby(mut position: u64) -> u64 {
    while !(position + 1).is_power_of_two() {
        position -= (1 << position.ilog2()) - 1;
    }
    position.div_ceil(2)
}
