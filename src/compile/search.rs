//! The search that records itself as a circuit. Its stack is on the heap, so any depth is safe.

use rustc_hash::FxHashMap;

use super::components::{Component, Components};
use super::solver::Solver;
use super::{Budget, Exhausted, order};
use crate::circuit::{Circuit, Node, NodeId};
use crate::cnf::{Lit, Var};

/// What the cache spends on an entry besides its key.
const ENTRY_BYTES: usize = 48;

/// A component that is not in the cache.
struct Task {
    component: Component,
    key: Box<[u8]>,
    decision: Var,
}

/// A task under way, and its open branch.
struct Frame {
    task: Task,
    /// The literal that the open branch assumes.
    branch: Lit,
    first_branch: Option<NodeId>,
    /// The heights of the stacks when the branch was opened.
    tasks: usize,
    conjuncts: usize,
    components: (usize, usize),
}

struct Search {
    solver: Solver,
    components: Components,
    ranks: Vec<u32>,
    circuit: Circuit,
    cache: FxHashMap<Box<[u8]>, NodeId>,
    cache_bytes: usize,
    /// The node of each literal, then that of each free variable, once it is needed.
    leaves: Vec<Option<NodeId>>,
    tasks: Vec<Task>,
    /// The finished conjuncts of all open branches.
    conjuncts: Vec<NodeId>,
    found: Vec<Component>,
    key: Vec<u8>,
}

pub fn run(mut solver: Solver, budget: Budget) -> Result<Circuit, Exhausted> {
    let size = solver.long.variable_count();
    let (components, whole) = Components::new(&solver);
    let mut search = Search {
        ranks: order::ranks(&mut solver),
        solver,
        components,
        circuit: Circuit::new(size),
        cache: FxHashMap::default(),
        cache_bytes: 0,
        leaves: vec![None; 3 * size],
        tasks: Vec::new(),
        conjuncts: Vec::new(),
        found: Vec::new(),
        key: Vec::new(),
    };
    search.open_branch(&whole);
    let mut frames: Vec<Frame> = Vec::new();
    loop {
        search.solver.check_effort()?;
        if search.bytes() > budget.bytes.min(u32::MAX as usize * 2) {
            return Err(Exhausted::Memory);
        }
        if search.tasks.len() > frames.last().map_or(0, |frame| frame.tasks) {
            frames.push(search.start_task()?);
        } else if let Some(frame) = frames.pop() {
            frames.extend(search.close_branch(frame)?);
        } else {
            search.circuit.push(Node::And(&search.conjuncts));
            return Ok(search.circuit);
        }
    }
}

impl Search {
    fn bytes(&self) -> usize {
        self.cache_bytes + self.components.bytes() + 12 * self.circuit.node_count() + 4 * self.circuit.edge_count()
    }

    fn start_task(&mut self) -> Result<Frame, Exhausted> {
        let task = self.tasks.pop().expect("a task is waiting");
        self.set_scope(&task.component, self.solver.scope + 1);
        // The branch that the model is in needs no search.
        let branch = task.decision.lit(self.solver.model[task.decision.index()]);
        let is_satisfiable = self.solver.assume(branch, self.components.variables(&task.component))?;
        assert!(is_satisfiable, "the model satisfies its own branch");
        let (tasks, conjuncts, components) = (self.tasks.len(), self.conjuncts.len(), self.components.end());
        self.open_branch(&task.component);
        Ok(Frame { task, branch, first_branch: None, tasks, conjuncts, components })
    }

    /// Returns the frame if its second branch is now open.
    fn close_branch(&mut self, frame: Frame) -> Result<Option<Frame>, Exhausted> {
        let branch = match self.conjuncts[frame.conjuncts..] {
            [only] => only,
            ref several => self.circuit.push(Node::And(several)),
        };
        self.conjuncts.truncate(frame.conjuncts);
        self.components.truncate(frame.components);
        self.solver.retract();
        let component = &frame.task.component;
        let node = match frame.first_branch {
            Some(first) => {
                let branches = if frame.branch.is_positive() { [branch, first] } else { [first, branch] };
                self.circuit.push(Node::Decision(frame.task.decision, &branches))
            }
            None if self.solver.assume(!frame.branch, self.components.variables(component))? => {
                self.open_branch(component);
                return Ok(Some(Frame { branch: !frame.branch, first_branch: Some(branch), ..frame }));
            }
            None => branch,
        };
        self.set_scope(component, self.solver.scope - 1);
        self.cache_bytes += frame.task.key.len() + ENTRY_BYTES;
        self.cache.insert(frame.task.key, node);
        self.conjuncts.push(node);
        Ok(None)
    }

    /// Records the literals just assigned, and finds or queues each component that remains.
    fn open_branch(&mut self, parent: &Component) {
        for index in 0..self.solver.latest().len() {
            let lit = self.solver.latest()[index];
            self.add_leaf(lit.index(), Node::Literal(lit));
        }
        let mut found = std::mem::take(&mut self.found);
        self.components.split(parent, &mut self.solver, &mut found);
        for component in found.drain(..) {
            if let &[var] = self.components.variables(&component) {
                self.add_leaf(2 * self.circuit.variable_count() + var.index(), Node::Free(var));
                continue;
            }
            self.components.key(&component, &mut self.key);
            match self.cache.get(self.key.as_slice()) {
                Some(&node) => self.conjuncts.push(node),
                None => self.tasks.push(Task {
                    decision: self.choose(&component),
                    key: self.key.as_slice().into(),
                    component,
                }),
            }
        }
        self.found = found;
    }

    fn add_leaf(&mut self, slot: usize, leaf: Node) {
        self.conjuncts.push(*self.leaves[slot].get_or_insert_with(|| self.circuit.push(leaf)));
    }

    fn choose(&self, component: &Component) -> Var {
        let score = |var: &Var| (self.ranks[var.index()], self.components.frequencies[var.index()]);
        self.components.variables(component).iter().copied().max_by_key(score).expect("a component has variables")
    }

    fn set_scope(&mut self, component: &Component, scope: u32) {
        self.components.variables(component).iter().for_each(|var| self.solver.scopes[var.index()] = scope);
        self.solver.scope = scope;
    }
}
