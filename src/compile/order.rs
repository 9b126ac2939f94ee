//! Which variables to decide first.
//!
//! Eliminating variables by least degree gives a tree decomposition. Deciding them in the reverse
//! order splits the formula along that tree, which bounds the circuit by the tree's width.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::solver::Solver;
use crate::cnf::Var;

/// Past this degree, cliques cost more to build than their order is worth.
const MAX_DEGREE: usize = 200;

/// For each variable, a rank. Higher ranks are decided first.
pub fn ranks(solver: &mut Solver) -> Vec<u32> {
    let mut graph = primal_graph(solver);
    let mut ranks = vec![u32::MAX; graph.len()];
    let mut queue: BinaryHeap<_> = graph.iter().enumerate().map(|(var, edges)| Reverse((edges.len(), var))).collect();
    let mut next_rank = 0;
    while let Some(Reverse((degree, var))) = queue.pop() {
        if ranks[var] != u32::MAX || degree != graph[var].len() {
            continue;
        }
        if degree > MAX_DEGREE {
            break;
        }
        (ranks[var], next_rank) = (next_rank, next_rank + 1);
        let clique = std::mem::take(&mut graph[var]);
        for &member in &clique {
            let edges = &mut graph[member as usize];
            solver.effort += edges.len() as u64;
            edges.extend(&clique);
            edges.sort();
            edges.dedup();
            edges.retain(|&other| other != member && other != var as u32);
            queue.push(Reverse((edges.len(), member as usize)));
        }
    }
    ranks
}

fn primal_graph(solver: &Solver) -> Vec<Vec<u32>> {
    let mut graph = vec![Vec::new(); solver.long.variable_count()];
    for var in (0..graph.len()).map(Var::new).filter(|&var| solver.is_open(var)) {
        let implied = [true, false].into_iter().flat_map(|sign| &solver.implied[var.lit(sign).index()]);
        graph[var.index()]
            .extend(implied.map(|lit| lit.var()).filter(|&other| solver.is_open(other)).map(|other| other.0));
    }
    for clause in solver.long.clauses().filter(|clause| clause.iter().all(|&lit| solver.value(lit) <= 0)) {
        let open: Vec<_> =
            clause.iter().map(|lit| lit.var()).filter(|&var| solver.is_open(var)).map(|var| var.0).collect();
        for members in open.chunks(MAX_DEGREE) {
            members.iter().for_each(|&var| graph[var as usize].extend(members.iter().filter(|&&other| other != var)));
        }
    }
    for edges in &mut graph {
        edges.sort_unstable();
        edges.dedup();
    }
    graph
}
