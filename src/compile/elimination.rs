//! A tree decomposition of a graph, by eliminating the vertex that adds the fewest edges for its degree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

/// Past this degree, cliques cost more to build than their order is worth.
pub const MAX_DEGREE: usize = 128;

pub type Graph = Vec<FxHashSet<u32>>;

/// Each eliminated vertex in order, with its neighbours at that moment. The vertices that were
/// never eliminated form one last bag.
pub type Elimination = Vec<(u32, Vec<u32>)>;

/// Stops short of any vertex with more than `max_degree` neighbours.
/// Leaves the rest in `graph`.
pub fn eliminate(graph: &mut Graph, max_degree: usize, effort: &mut u64) -> Elimination {
    // For each vertex, how many pairs of its neighbours are not adjacent.
    let mut fills: Vec<u64> = graph.iter().map(|edges| (edges.len() * edges.len().saturating_sub(1)) as u64).collect();
    for (vertex, edges) in graph.iter().enumerate() {
        for &other in edges.iter().filter(|&&other| other as usize > vertex) {
            let shared = common(edges, &graph[other as usize], effort).count() as u64;
            fills[vertex] -= shared;
            fills[other as usize] -= shared;
        }
    }
    fills.iter_mut().for_each(|fill| *fill /= 2);

    let key = |vertex: u32, fills: &[u64], graph: &Graph| {
        let fill = fills[vertex as usize];
        let degree = graph[vertex as usize].len() as u64;
        Reverse((16 * fill / degree.max(1), degree, vertex))
    };
    let mut queue: BinaryHeap<_> = (0..graph.len() as u32).map(|vertex| key(vertex, &fills, graph)).collect();
    let (mut is_gone, mut is_touched) = (vec![false; graph.len()], vec![false; graph.len()]);
    let mut order = Vec::new();
    let mut touched = Vec::new();
    while let Some(entry @ Reverse((.., vertex))) = queue.pop() {
        if is_gone[vertex as usize] || entry != key(vertex, &fills, graph) || graph[vertex as usize].len() > max_degree
        {
            continue;
        }
        is_gone[vertex as usize] = true;
        let clique: Vec<_> = graph[vertex as usize].iter().copied().collect();
        let mut touch = |vertex: u32| {
            touched.extend((!std::mem::replace(&mut is_touched[vertex as usize], true)).then_some(vertex))
        };
        for (index, &a) in clique.iter().enumerate() {
            for &b in &clique[..index] {
                if fills[vertex as usize] == 0 || graph[a as usize].contains(&b) {
                    continue;
                }
                let mut shared = 0;
                for other in common(&graph[a as usize], &graph[b as usize], effort) {
                    fills[other as usize] -= 1;
                    shared += 1;
                    touch(other);
                }
                for (from, to) in [(a, b), (b, a)] {
                    fills[from as usize] += graph[from as usize].len() as u64 - shared;
                    graph[from as usize].insert(to);
                }
            }
        }
        for &member in &clique {
            graph[member as usize].remove(&vertex);
            fills[member as usize] -= (graph[member as usize].len() + 1 - clique.len()) as u64;
            touch(member);
        }
        for other in touched.drain(..) {
            is_touched[other as usize] = false;
            queue.push(key(other, &fills, graph));
        }
        graph[vertex as usize].clear();
        *effort += (clique.len() * clique.len()) as u64;
        order.push((vertex, clique));
    }
    order
}

fn common<'a>(
    left: &'a FxHashSet<u32>,
    right: &'a FxHashSet<u32>,
    effort: &mut u64,
) -> impl Iterator<Item = u32> + use<'a> {
    *effort += left.len().min(right.len()) as u64;
    left.intersection(right).copied()
}
