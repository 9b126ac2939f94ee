//! Splits what is left of a formula into components that share no variable.
//!
//! Components live on stacks that grow and shrink with the search.

use std::ops::Range;

use super::folds::{Contents, Folds};
use super::solver::Solver;
use crate::compile::cnf::{Lit, Var};

/// Marks a fold, or a clause that has lost a literal to the assignment.
const SHORTENED: u32 = 1 << 31;
const UNSEEN: u32 = u32::MAX;

/// Its open variables, and its unsatisfied long clauses and folds, each in increasing order.
#[derive(Clone, Default)]
pub struct Component {
    pub variables: Range<usize>,
    pub clauses: Range<usize>,
}

pub struct Components {
    variables: Vec<Var>,
    clauses: Vec<u32>,
    folds: Folds,
    /// For each fold, by its entry, whether the split at hand must open it.
    is_entered: Vec<bool>,
    pending: Vec<u32>,
    /// A union-find forest over the variables being split.
    parents: Vec<u32>,
    /// For each root of that forest, the index of its component.
    indices: Vec<u32>,
    /// For each variable, its unsatisfied clauses as of the latest split that involved it.
    pub frequencies: Vec<u32>,
    open: Vec<Var>,
    /// The unsatisfied clauses, each with one of its open variables.
    live: Vec<(u32, Var)>,
}

impl Components {
    /// Also returns the whole formula as a component.
    pub fn new(solver: &Solver, depths: &[u32]) -> (Self, Component) {
        let (size, (folds, Contents { mut variables, entries: mut clauses })) =
            (depths.len(), Folds::new(solver, depths));
        variables.sort_unstable();
        clauses.sort_unstable();
        let components = Self {
            variables,
            clauses,
            is_entered: vec![false; folds.end()],
            folds,
            pending: Vec::new(),
            parents: vec![0; size],
            indices: vec![0; size],
            frequencies: vec![0; size],
            open: Vec::new(),
            live: Vec::new(),
        };
        let whole = components.end();
        (components, Component { variables: 0..whole.0, clauses: 0..whole.1 })
    }

    /// Those that lie in no fold.
    pub fn variables(&self, component: &Component) -> &[Var] {
        &self.variables[component.variables.clone()]
    }

    pub fn all_variables(&self, component: &Component) -> impl Iterator<Item = Var> {
        self.variables(component).iter().copied().chain(self.folds.inside(self.entries(component)))
    }

    fn entries(&self, component: &Component) -> impl Iterator<Item = u32> {
        self.clauses[component.clauses.clone()].iter().map(|clause| clause & !SHORTENED)
    }

    /// The open literals of a freshly split component's clause, if it has no other.
    pub fn lone_clause(&self, component: &Component, solver: &Solver) -> Option<Vec<Lit>> {
        let &[clause] = &self.clauses[component.clauses.clone()] else { return None };
        self.folds.get(clause & !SHORTENED).is_none().then_some(())?;
        let open =
            solver.long.clause((clause & !SHORTENED) as usize).iter().copied().filter(|&lit| solver.value(lit) == 0);
        let is_alone = open.clone().count() == component.variables.len()
            && open.clone().all(|lit| self.frequencies[lit.var().index()] == 1);
        is_alone.then(|| open.collect())
    }

    /// The height of the stacks, for [`truncate`](Self::truncate).
    pub fn end(&self) -> (usize, usize) {
        (self.variables.len(), self.clauses.len())
    }

    pub fn truncate(&mut self, (variables, clauses): (usize, usize)) {
        self.variables.truncate(variables);
        self.clauses.truncate(clauses);
    }

    pub fn bytes(&self) -> usize {
        4 * (self.variables.len() + self.clauses.len())
    }

    /// Fills `found` with the components of `parent` under the solver's assignment.
    pub fn split(&mut self, parent: &Component, solver: &mut Solver, found: &mut Vec<Component>) {
        solver.effort += self.connect(parent, solver);
        found.clear();
        for index in 0..self.open.len() {
            let var = self.open[index];
            let root = find(&mut self.parents, var.0) as usize;
            if self.indices[root] == UNSEEN {
                self.indices[root] = found.len() as u32;
                found.push(Component::default());
            }
            self.indices[var.index()] = self.indices[root];
            found[self.indices[root] as usize].variables.end += 1;
        }
        for &(_, var) in &self.live {
            found[self.indices[var.index()] as usize].clauses.end += 1;
        }
        // The sizes just counted become empty ranges, which grow as they are filled.
        let (mut variables, mut clauses) = self.end();
        for component in found.iter_mut() {
            let sizes = (component.variables.end, component.clauses.end);
            *component = Component { variables: variables..variables, clauses: clauses..clauses };
            variables += sizes.0;
            clauses += sizes.1;
        }
        self.variables.resize(variables, Var(0));
        self.clauses.resize(clauses, 0);
        for &var in &self.open {
            let range = &mut found[self.indices[var.index()] as usize].variables;
            self.variables[range.end] = var;
            range.end += 1;
        }
        for &(clause, var) in &self.live {
            let range = &mut found[self.indices[var.index()] as usize].clauses;
            self.clauses[range.end] = clause;
            range.end += 1;
        }
    }

    /// Lists the open variables of `parent`, and its entries as `pending`, with every fold that has been touched opened.
    /// Returns the effort spent.
    fn unfold(&mut self, parent: &Component, solver: &Solver) -> usize {
        let mut pending = std::mem::take(&mut self.pending);
        let mut open = std::mem::take(&mut self.open);
        pending.clear();
        pending.extend(self.entries(parent));
        open.clear();
        open.extend(self.variables(parent).iter().filter(|&&var| solver.is_open(var)));
        let listed = pending.len();
        let first_fold = pending.partition_point(|&entry| self.folds.get(entry).is_none());
        // A literal that the solver has just learnt may lie in a fold whose rim is still open.
        if parent.variables.len() - open.len() < solver.latest().len() {
            let is_folded = |var: &Var| self.variables[parent.variables.clone()].binary_search(var).is_err();
            for var in solver.latest().iter().map(|lit| lit.var()).filter(is_folded) {
                let mut next = self.folds.home(var);
                while let Some(entry) = next.filter(|&it| !std::mem::replace(&mut self.is_entered[it as usize], true)) {
                    let is_outermost = pending[first_fold..].binary_search(&entry).is_ok();
                    next = self.folds.get(entry).and_then(|fold| fold.parent).filter(|_| !is_outermost);
                }
            }
        }
        for at in first_fold.. {
            let Some(&entry) = pending.get(at) else { break };
            let Some(fold) = self.folds.get(entry) else { continue };
            let is_entered = std::mem::take(&mut self.is_entered[entry as usize]);
            if is_entered || fold.rim.iter().any(|&(var, _)| !solver.is_open(var)) {
                pending[at] = UNSEEN;
                pending.extend(&fold.contents.entries);
                open.extend(fold.contents.variables.iter().filter(|&&var| solver.is_open(var)));
            }
        }
        let mut effort = parent.variables.len();
        if pending[first_fold..listed].contains(&UNSEEN) {
            effort += 2 * (open.len() + pending.len());
            pending.retain(|&entry| entry != UNSEEN);
            pending.sort();
            open.sort();
        }
        self.pending = pending;
        self.open = open;
        effort
    }

    /// Unites the open variables of each unsatisfied clause, and returns the effort spent.
    fn connect(&mut self, parent: &Component, solver: &Solver) -> u64 {
        let mut effort = self.unfold(parent, solver);
        for var in &self.open {
            self.parents[var.index()] = var.0;
            self.indices[var.index()] = UNSEEN;
            self.frequencies[var.index()] = 0;
        }
        for &var in &self.open {
            let mut root = find(&mut self.parents, var.0);
            effort += self.folds.neighbours[var.index()].len();
            for &other in self.folds.neighbours[var.index()].iter().filter(|&&other| solver.is_open(other)) {
                root = unite(&mut self.parents, root, other.0);
                self.frequencies[var.index()] += 1;
                self.frequencies[other.index()] += 1;
            }
        }
        self.live.clear();
        for &index in &self.pending {
            if let Some(fold) = self.folds.get(index) {
                effort += fold.rim.len();
                let mut root = find(&mut self.parents, fold.rim[0].0.0);
                for &(var, clauses) in &fold.rim {
                    root = unite(&mut self.parents, root, var.0);
                    self.frequencies[var.index()] += clauses;
                }
                self.live.push((index | SHORTENED, Var(root)));
                continue;
            }
            let clause = solver.long.clause(index as usize);
            effort += clause.len();
            if clause.iter().any(|&lit| solver.value(lit) > 0) {
                continue;
            }
            let mut root = UNSEEN;
            let mut flag = 0;
            for &lit in clause {
                if solver.value(lit) < 0 {
                    flag = SHORTENED;
                    continue;
                }
                self.frequencies[lit.var().index()] += 1;
                root = if root == UNSEEN {
                    find(&mut self.parents, lit.var().0)
                } else {
                    unite(&mut self.parents, root, lit.var().0)
                };
            }
            self.live.push((index | flag, Var(root)));
        }
        effort as u64
    }

    /// Writes bytes that two components share only if they are the same formula. A hash would be
    /// smaller, but a collision would give a wrong count that nothing could notice.
    ///
    /// The variables imply the clauses that lie wholly among them, so only shortened ones are listed.
    pub fn key(&self, component: &Component, key: &mut Vec<u8>) {
        key.clear();
        write_gaps(self.variables(component).iter().map(|var| var.0), key);
        key.push(0);
        let shortened = self.clauses[component.clauses.clone()].iter().filter(|&&clause| clause & SHORTENED != 0);
        write_gaps(shortened.map(|clause| clause & !SHORTENED), key);
    }
}

/// The gaps between increasing numbers, seven bits to a byte. No gap starts with a zero byte.
fn write_gaps(numbers: impl Iterator<Item = u32>, bytes: &mut Vec<u8>) {
    let mut previous = 0;
    for number in numbers {
        let mut gap = number + 1 - previous;
        previous = number + 1;
        while gap >= 0x80 {
            bytes.push(gap as u8 | 0x80);
            gap >>= 7;
        }
        bytes.push(gap as u8);
    }
}

#[inline(always)]
fn find(parents: &mut [u32], mut member: u32) -> u32 {
    while parents[member as usize] != member {
        let grandparent = parents[parents[member as usize] as usize];
        parents[member as usize] = grandparent;
        member = grandparent;
    }
    member
}

/// Joins the set of `member` to that of `root`, and returns the root of both.
#[inline(always)]
fn unite(parents: &mut [u32], root: u32, member: u32) -> u32 {
    let other = find(parents, member);
    let low = root.min(other);
    let high = root.max(other);
    parents[high as usize] = low;
    low
}
