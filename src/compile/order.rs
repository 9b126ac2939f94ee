//! Which variables to decide first.
//!
//! Deciding the variables of a tree decomposition's bags from its centre outward splits the
//! formula along that tree, which bounds the circuit by the tree's width.

use super::elimination::{Elimination, Graph, MAX_DEGREE};
use super::solver::Solver;
use crate::compile::cnf::Var;

/// For each variable, how far its first bag lies from the centre. Nearer ones are decided first.
pub fn depths(elimination: &Elimination, solver: &mut Solver) -> Vec<u32> {
    Tree::new(elimination.clone(), solver.long.variable_count()).depths(solver)
}

/// A forest of bags, with none inside its neighbour.
struct Tree {
    bags: Vec<Vec<u32>>,
    neighbours: Vec<Vec<usize>>,
}

impl Tree {
    fn new(elimination: Elimination, size: usize) -> Self {
        let mut ranks = vec![usize::MAX; size];
        elimination.iter().enumerate().for_each(|(rank, &(vertex, _))| ranks[vertex as usize] = rank);
        let core = (0..size as u32).filter(|&vertex| ranks[vertex as usize] == usize::MAX).collect();
        let mut tree = Self { bags: vec![core], neighbours: vec![Vec::new()] };
        let mut homes = vec![0; size];
        for (vertex, mut bag) in elimination.into_iter().rev() {
            let parent = bag.iter().min_by_key(|&&other| ranks[other as usize]).map(|&next| homes[next as usize]);
            if let Some(parent) = parent.filter(|&parent| tree.bags[parent].len() == bag.len()) {
                tree.bags[parent].push(vertex);
                homes[vertex as usize] = parent;
                continue;
            }
            bag.push(vertex);
            homes[vertex as usize] = tree.bags.len();
            parent.into_iter().for_each(|parent| tree.neighbours[parent].push(tree.bags.len()));
            tree.neighbours.push(parent.into_iter().collect());
            tree.bags.push(bag);
        }
        tree
    }

    /// The bags that `start` reaches without entering a finished one, nearest first, each with the
    /// place of its parent in the list.
    fn reach(&self, start: usize, is_done: &[bool]) -> Vec<(usize, usize)> {
        let mut reached = vec![(start, usize::MAX)];
        let mut next = 0;
        while let Some(&(bag, parent)) = reached.get(next) {
            let from = reached.get(parent).map(|&(bag, _)| bag);
            reached.extend(
                self.neighbours[bag]
                    .iter()
                    .filter(|&&other| !is_done[other] && Some(other) != from)
                    .map(|&other| (other, next)),
            );
            next += 1;
        }
        reached
    }

    /// Cutting a path in the middle multiplies the circuit by up to 2^width. It pays only where the path is long
    /// for its width and a decision implies much of it, since each step along it would then list all that.
    fn depths(&self, solver: &mut Solver) -> Vec<u32> {
        const SHORT_PATH: f64 = 32.0;
        const FAR_REACH: usize = 64;
        let size = solver.long.variable_count();
        let (mut depths, mut is_done) = (vec![u32::MAX; size], vec![false; self.bags.len()]);
        let mut pending: Vec<_> = (0..self.bags.len()).rev().map(|bag| (bag, 0)).collect();
        while let Some((start, depth)) = pending.pop() {
            if is_done[start] {
                continue;
            }
            let mut reached = self.reach(start, &is_done);
            let mut distances = vec![0; reached.len()];
            (1..reached.len()).for_each(|at| distances[at] = distances[reached[at].1] + 1);
            let width = reached.iter().map(|&(bag, _)| self.bags[bag].len()).max().unwrap_or(0);
            let is_long = f64::from(distances[reached.len() - 1]) > SHORT_PATH * (width as f64).exp2();
            let centre = centre(&reached);
            let mut literals = self.bags[centre].iter().flat_map(|&vertex| [true, false].map(|it| Var(vertex).lit(it)));
            if depth == 0 || is_long && literals.any(|lit| solver.reach(lit) > FAR_REACH) {
                reached = vec![(centre, 0)];
                pending.extend(self.neighbours[reached[0].0].iter().map(|&other| (other, depth + 1)));
            }
            for (&(bag, _), distance) in reached.iter().zip(distances) {
                is_done[bag] = true;
                self.bags[bag]
                    .iter()
                    .for_each(|&vertex| depths[vertex as usize] = depths[vertex as usize].min(depth + distance));
            }
        }
        depths
    }
}

/// The bag that splits the others most evenly.
fn centre(reached: &[(usize, usize)]) -> usize {
    let mut sizes = vec![1; reached.len()];
    (1..reached.len()).rev().for_each(|at| sizes[reached[at].1] += sizes[at]);
    reached[sizes.iter().rposition(|&size| 2 * size > reached.len()).unwrap_or(0)].0
}

/// The solver must assume nothing.
pub fn primal_graph(solver: &Solver) -> Graph {
    let mut graph: Graph = vec![Default::default(); solver.long.variable_count()];
    for var in (0..graph.len()).map(Var::new).filter(|&var| solver.is_open(var)) {
        let implied = [true, false].into_iter().flat_map(|sign| &solver.implied[var.lit(sign).index()]);
        graph[var.index()]
            .extend(implied.map(|lit| lit.var()).filter(|&other| solver.is_open(other)).map(|other| other.0));
    }
    for clause in solver.long.clauses().filter(|clause| clause.iter().all(|&lit| solver.value(lit) <= 0)) {
        let open: Vec<_> =
            clause.iter().map(|lit| lit.var()).filter(|&var| solver.is_open(var)).map(|var| var.0).collect();
        // A clause too long to be a clique is at least kept connected.
        let mut rest = open.as_slice();
        while rest.len() > 1 {
            let members = &rest[..if open.len() > MAX_DEGREE { 2 } else { open.len() }];
            members.iter().for_each(|&var| graph[var as usize].extend(members.iter().filter(|&&other| other != var)));
            rest = &rest[members.len() - 1..];
        }
    }
    graph
}
