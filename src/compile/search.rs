//! The search that records itself as a circuit. Its stack is on the heap, so any depth is safe.

use rustc_hash::FxHashMap;

use super::components::{Component, Components};
use super::elimination::{Elimination, MAX_DEGREE, eliminate};
use super::solver::Solver;
use super::{Budget, Exhausted, order, sweep};
use crate::compile::circuit::{Circuit, Node, NodeId};
use crate::compile::cnf::{Lit, Var};

/// What the cache spends on an entry besides its key.
const ENTRY_BYTES: usize = 48;

/// How many clauses one recent conflict counts for when choosing a variable.
const CONFLICT_WEIGHT: f64 = 3.0;

/// After this much effort, about a twentieth of a second, it pays to look for a better order.
const PATIENCE: u64 = 10_000_000;

/// A component that is not in the cache.
struct Task {
    component: Component,
    key: Box<[u8]>,
    decision: Var,
}

/// A task under way, and its open branch.
struct Frame {
    task: Task,
    /// The literal that the first branch assumes.
    branch: Lit,
    /// Where the conjuncts of the second branch start, once it is open. Those of the first lie before.
    second: Option<usize>,
    outer_scope: u32,
    /// The heights of the stacks when the branch was opened.
    tasks: usize,
    conjuncts: usize,
    components: (usize, usize),
}

struct Search {
    solver: Solver,
    components: Components,
    depths: Vec<u32>,
    circuit: Circuit,
    cache: FxHashMap<Box<[u8]>, NodeId>,
    cache_bytes: usize,
    /// The node of each literal, then that of each free variable, once it is needed.
    leaves: Vec<Option<NodeId>>,
    tasks: Vec<Task>,
    frames: Vec<Frame>,
    /// The finished conjuncts of all open branches.
    conjuncts: Vec<NodeId>,
    found: Vec<Component>,
    key: Vec<u8>,
    /// No scope is used twice, since a variable that is folded again keeps its last.
    scopes_used: u32,
}

pub fn run(mut solver: Solver, budget: Budget) -> Result<Circuit, Exhausted> {
    let graph = order::primal_graph(&solver);
    let greedy = eliminate(&mut graph.clone(), MAX_DEGREE, &mut solver.effort);
    let mut search = Search::new(solver, &greedy);
    if !search.advance(search.solver.effort + PATIENCE, budget)? {
        if let Some(narrower) = sweep::narrower(graph, &greedy, &mut search.solver.effort) {
            search = Search::new(search.solver, &narrower);
        }
        search.advance(u64::MAX, budget)?;
    }
    search.circuit.push(Node::And(&search.conjuncts));
    Ok(search.circuit)
}

impl Search {
    fn new(mut solver: Solver, elimination: &Elimination) -> Self {
        solver.backtrack(0);
        solver.scopes.fill(0);
        solver.scope = 0;
        let size = solver.long.variable_count();
        let depths = order::depths(elimination, &mut solver);
        let (components, whole) = Components::new(&solver, &depths);
        let mut search = Self {
            depths,
            solver,
            components,
            circuit: Circuit::new(size),
            cache: FxHashMap::default(),
            cache_bytes: 0,
            leaves: vec![None; 3 * size],
            tasks: Vec::new(),
            frames: Vec::new(),
            conjuncts: Vec::new(),
            found: Vec::new(),
            key: Vec::new(),
            scopes_used: 0,
        };
        search.open_branch(&whole);
        search
    }

    /// Returns whether it finished before the solver's effort reached `pause`.
    fn advance(&mut self, pause: u64, budget: Budget) -> Result<bool, Exhausted> {
        while self.solver.effort < pause {
            self.solver.check_effort()?;
            if self.bytes() > budget.bytes.min(u32::MAX as usize * 2) {
                return Err(Exhausted::Memory);
            }
            let next = if self.tasks.len() > self.frames.last().map_or(0, |frame| frame.tasks) {
                Some(self.start_task()?)
            } else if let Some(frame) = self.frames.pop() {
                self.close_branch(frame)?
            } else {
                return Ok(true);
            };
            self.frames.extend(next);
        }
        Ok(false)
    }

    fn bytes(&self) -> usize {
        self.cache_bytes + self.components.bytes() + 12 * self.circuit.node_count() + 4 * self.circuit.edge_count()
    }

    fn start_task(&mut self) -> Result<Frame, Exhausted> {
        let task = self.tasks.pop().expect("a task is waiting");
        let outer_scope = self.solver.scope;
        self.scopes_used += 1;
        self.set_scope(&task.component, self.scopes_used);
        // The branch that the model is in needs no search.
        let branch = task.decision.lit(self.solver.model[task.decision.index()]);
        let is_satisfiable = self.solver.assume(branch, self.components.all_variables(&task.component))?;
        assert!(is_satisfiable, "the model satisfies its own branch");
        let tasks = self.tasks.len();
        let conjuncts = self.conjuncts.len();
        let components = self.components.end();
        self.open_branch(&task.component);
        Ok(Frame { task, branch, second: None, outer_scope, tasks, conjuncts, components })
    }

    /// Returns the frame if its second branch is now open.
    fn close_branch(&mut self, frame: Frame) -> Result<Option<Frame>, Exhausted> {
        self.components.truncate(frame.components);
        self.solver.retract();
        let component = &frame.task.component;
        if frame.second.is_none() && self.solver.assume(!frame.branch, self.components.all_variables(component))? {
            let second = Some(self.conjuncts.len());
            self.open_branch(component);
            return Ok(Some(Frame { second, ..frame }));
        }
        if let Some(second) = frame.second {
            self.join_branches(&frame, second);
        }
        self.set_scope(component, frame.outer_scope);
        let node = self.conjoin(frame.conjuncts);
        self.remember(frame.task.key, node);
        self.add_conjunct(node);
        Ok(None)
    }

    /// Replaces the conjuncts of both branches with those that they share, and a decision between the rest.
    fn join_branches(&mut self, frame: &Frame, second: usize) {
        let mut branches = [self.conjuncts.split_off(second), self.conjuncts.split_off(frame.conjuncts)];
        if frame.branch.is_positive() {
            branches.reverse();
        }
        let [high, low] = &mut branches;
        high.sort_unstable();
        low.sort_unstable();
        self.conjuncts.extend(high.extract_if(.., |node| low.binary_search(node).is_ok()));
        low.retain(|node| self.conjuncts[frame.conjuncts..].binary_search(node).is_err());
        self.decide(frame.task.decision, [high, low]);
    }

    fn decide(&mut self, var: Var, branches: [&[NodeId]; 2]) {
        let branches =
            branches.map(|branch| if let [only] = *branch { only } else { self.circuit.push(Node::And(branch)) });
        self.conjuncts.push(self.circuit.push(Node::Decision(var, &branches)));
    }

    /// A component that is one clause needs no search: its first true literal frees all later variables.
    fn add_lone_clause(&mut self, literals: &[Lit]) {
        let (&last, earlier) = literals.split_last().expect("a clause has literals");
        let mut clause = self.literal(last);
        let mut free = self.free(last.var());
        for &lit in earlier.iter().rev() {
            let satisfied = [self.literal(lit), free];
            let waiting = [self.literal(!lit), clause];
            self.decide(lit.var(), if lit.is_positive() { [&satisfied, &waiting] } else { [&waiting, &satisfied] });
            clause = self.conjuncts.pop().expect("the decision was just pushed");
            let own = self.free(lit.var());
            free = self.circuit.push(Node::And(&[own, free]));
        }
        self.conjuncts.push(clause);
    }

    fn conjoin(&mut self, start: usize) -> NodeId {
        let node = if let [only] = self.conjuncts[start..] {
            only
        } else {
            self.circuit.push(Node::And(&self.conjuncts[start..]))
        };
        self.conjuncts.truncate(start);
        node
    }

    /// Conjunctions are kept flat, so that whatever two branches share can be seen.
    fn add_conjunct(&mut self, node: NodeId) {
        match self.circuit.node(node) {
            Node::And(children) => self.conjuncts.extend(children),
            _ => self.conjuncts.push(node),
        }
    }

    /// Records the literals just assigned, and finds or queues each component that remains.
    fn open_branch(&mut self, parent: &Component) {
        for index in 0..self.solver.latest().len() {
            let node = self.literal(self.solver.latest()[index]);
            self.conjuncts.push(node);
        }
        let mut found = std::mem::take(&mut self.found);
        self.components.split(parent, &mut self.solver, &mut found);
        for component in found.drain(..) {
            if let (&[var], true) = (self.components.variables(&component), component.clauses.is_empty()) {
                let node = self.free(var);
                self.conjuncts.push(node);
                continue;
            }
            self.components.key(&component, &mut self.key);
            match self.cache.get(self.key.as_slice()) {
                Some(&node) => self.add_conjunct(node),
                None if let Some(literals) = self.components.lone_clause(&component, &self.solver) => {
                    self.add_lone_clause(&literals);
                    self.remember(self.key.as_slice().into(), self.conjuncts[self.conjuncts.len() - 1]);
                }
                None => self.tasks.push(Task {
                    decision: self.choose(&component),
                    key: self.key.as_slice().into(),
                    component,
                }),
            }
        }
        self.found = found;
    }

    fn remember(&mut self, key: Box<[u8]>, node: NodeId) {
        self.cache_bytes += key.len() + ENTRY_BYTES;
        self.cache.insert(key, node);
    }

    fn literal(&mut self, lit: Lit) -> NodeId {
        *self.leaves[lit.index()].get_or_insert_with(|| self.circuit.push(Node::Literal(lit)))
    }

    fn free(&mut self, var: Var) -> NodeId {
        *self.leaves[2 * self.circuit.variable_count() + var.index()]
            .get_or_insert_with(|| self.circuit.push(Node::Free(var)))
    }

    /// Among the variables nearest the decomposition's centre, the one in most clauses and recent conflicts.
    fn choose(&self, component: &Component) -> Var {
        let variables = self.components.variables(component);
        let nearest = variables.iter().map(|var| self.depths[var.index()]).min();
        let score = |var: Var| {
            f64::from(self.components.frequencies[var.index()]) + CONFLICT_WEIGHT * self.solver.activity.recent(var)
        };
        let scores =
            variables.iter().filter(|var| Some(self.depths[var.index()]) == nearest).map(|&var| (score(var), var));
        scores.max_by(|left, right| left.0.total_cmp(&right.0)).expect("a component has variables").1
    }

    fn set_scope(&mut self, component: &Component, scope: u32) {
        self.components.variables(component).iter().for_each(|var| self.solver.scopes[var.index()] = scope);
        self.solver.scope = scope;
    }
}
