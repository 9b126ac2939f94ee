//! Folds away the parts of a formula that the search has not reached.
//!
//! A fold is a connected set of variables that are decided late, with every clause that mentions them. Until a
//! variable on its rim is assigned nothing in it can change, so a component lists it as one clause over that rim. A
//! step of the search then costs what lies near its decisions, and not the size of the formula.

use rustc_hash::FxHashMap;

use super::solver::Solver;
use crate::compile::cnf::Var;

/// Fewer variables are quicker to scan than to fold.
const FEWEST_VARIABLES: usize = 4;
/// A wider rim is touched too soon to be worth keeping.
const WIDEST_RIM: usize = 32;

/// What a fold opens into. Its entries are the numbers of long clauses, and after those, of folds.
#[derive(Default)]
pub struct Contents {
    pub variables: Vec<Var>,
    pub entries: Vec<u32>,
}

pub struct Fold {
    pub contents: Contents,
    /// The variables outside it that its clauses mention, each with the number of those clauses.
    pub rim: Vec<(Var, u32)>,
    pub parent: Option<u32>,
}

pub struct Folds {
    /// The entry of the first fold.
    first: u32,
    folds: Vec<Fold>,
    /// The fold that each variable is directly in.
    homes: Vec<Option<u32>>,
    /// For each variable, those that share a binary clause with it and are decided sooner.
    pub neighbours: Vec<Vec<Var>>,
}

/// A connected set of variables that is not yet a fold.
#[derive(Default)]
struct Pile {
    contents: Contents,
    /// Its rim was too wide, or empty. No set that holds it is tried again, which bounds the work.
    stays_open: bool,
}

impl Folds {
    /// Also returns what lies in no fold.
    pub fn new(solver: &Solver, depths: &[u32]) -> (Self, Contents) {
        let size = depths.len();
        let key = |var: Var| (depths[var.index()], var);
        let sooner = |var: Var| {
            let implied = [true, false].into_iter().flat_map(|sign| &solver.implied[var.lit(sign).index()]);
            let mut sooner: Vec<_> =
                implied.map(|lit| lit.var()).filter(|&other| key(other) < key(var) && solver.is_open(other)).collect();
            sooner.sort_unstable();
            sooner.dedup();
            sooner
        };
        let mut folds = Self {
            first: solver.long.clause_count() as u32,
            folds: Vec::new(),
            homes: vec![None; size],
            neighbours: (0..size).map(Var::new).map(sooner).collect(),
        };
        // A clause goes with the last of its variables to be decided, which meets the others as they are added.
        let (mut piles, mut later): (Vec<_>, _) =
            ((0..size).map(|_| Pile::default()).collect(), vec![Vec::new(); size]);
        for entry in 0..folds.first {
            let Some(last) = open_variables(solver, entry).max_by_key(|&var| key(var)) else { continue };
            piles[last.index()].contents.entries.push(entry);
            open_variables(solver, entry).for_each(|var| later[var.index()].push(last));
        }
        let mut order: Vec<_> = (0..size).map(Var::new).filter(|&var| solver.is_open(var)).collect();
        order.sort_unstable_by_key(|&var| std::cmp::Reverse(key(var)));
        order.iter().for_each(|&var| folds.neighbours[var.index()].iter().for_each(|it| later[it.index()].push(var)));

        let mut sets = petgraph::unionfind::UnionFind::<u32>::new(size);
        for level in order.chunk_by(|&left, &right| depths[left.index()] == depths[right.index()]) {
            for &var in level {
                piles[var.index()].contents.variables.push(var);
                for other in &later[var.index()] {
                    let roots = [var, *other].map(|it| sets.find_mut(it.0) as usize);
                    if sets.union(var.0, other.0) {
                        let [left, right] = roots.map(|root| std::mem::take(&mut piles[root]));
                        piles[sets.find_mut(var.0) as usize] = left.joined(right);
                    }
                }
            }
            for var in level {
                let pile = &mut piles[sets.find_mut(var.0) as usize];
                if pile.contents.variables.len() >= FEWEST_VARIABLES && !pile.stays_open {
                    folds.seal(pile, solver, |other| depths[other.index()] < depths[var.index()]);
                }
            }
        }
        (folds, piles.into_iter().fold(Pile::default(), Pile::joined).contents)
    }

    pub fn get(&self, entry: u32) -> Option<&Fold> {
        self.folds.get(entry.checked_sub(self.first)? as usize)
    }

    pub fn home(&self, var: Var) -> Option<u32> {
        self.homes[var.index()]
    }

    /// One more than the last entry.
    pub fn end(&self) -> usize {
        self.first as usize + self.folds.len()
    }

    /// Every variable inside the folds among `entries`.
    pub fn inside(&self, entries: impl Iterator<Item = u32>) -> impl Iterator<Item = Var> {
        let mut entries = entries;
        let mut nested = Vec::new();
        let next = move || {
            let fold = std::iter::from_fn(|| nested.pop().or_else(|| entries.next())).find_map(|it| self.get(it))?;
            nested.extend(&fold.contents.entries);
            Some(fold.contents.variables.iter().copied())
        };
        std::iter::from_fn(next).flatten()
    }

    fn seal(&mut self, pile: &mut Pile, solver: &Solver, is_outside: impl Fn(Var) -> bool) {
        let (Contents { variables, entries }, mut rim) = (&pile.contents, FxHashMap::<Var, u32>::default());
        let mut meet = |(var, clauses)| *rim.entry(var).or_default() += clauses;
        variables.iter().flat_map(|var| &self.neighbours[var.index()]).for_each(|&other| meet((other, 1)));
        for &entry in entries {
            match self.get(entry) {
                Some(fold) => fold.rim.iter().copied().for_each(&mut meet),
                None => open_variables(solver, entry).for_each(|var| meet((var, 1))),
            }
        }
        rim.retain(|&var, _| is_outside(var));
        pile.stays_open = rim.is_empty() || rim.len() > WIDEST_RIM;
        if pile.stays_open {
            return;
        }
        let entry = self.end() as u32;
        let mut contents = std::mem::take(&mut pile.contents);
        contents.variables.sort_unstable();
        contents.entries.sort_unstable();
        contents.variables.iter().for_each(|var| self.homes[var.index()] = Some(entry));
        for inner in contents.entries.iter().filter_map(|inner| inner.checked_sub(self.first)) {
            self.folds[inner as usize].parent = Some(entry);
        }
        self.folds.push(Fold { contents, rim: rim.into_iter().collect(), parent: None });
        pile.contents.entries.push(entry);
    }
}

impl Pile {
    fn joined(mut self, mut other: Self) -> Self {
        let size = |pile: &Self| pile.contents.variables.len() + pile.contents.entries.len();
        if size(&self) < size(&other) {
            std::mem::swap(&mut self, &mut other);
        }
        self.contents.variables.extend(other.contents.variables);
        self.contents.entries.extend(other.contents.entries);
        self.stays_open |= other.stays_open;
        self
    }
}

/// Of a long clause: none if it holds already.
fn open_variables(solver: &Solver, clause: u32) -> impl Iterator<Item = Var> {
    let clause = solver.long.clause(clause as usize);
    let is_live = clause.iter().all(|&lit| solver.value(lit) <= 0);
    clause.iter().map(|lit| lit.var()).filter(move |&var| is_live && solver.is_open(var))
}
