//! Narrower tree decompositions, by sweeping across a graph's dense core.
//!
//! Greedy elimination nibbles at many places at once. On a graph like a grid, those holes then merge into bags
//! far wider than a straight sweep needs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::elimination::{Elimination, Graph, eliminate};
use crate::base::random::{Rng, Stream};

/// Below these there is little to gain, and above them propagation, not the width, decides what a search costs.
const WIDTHS: std::ops::RangeInclusive<usize> = 12..=40;
const NARROWEST_FRINGE: usize = 4;
const ALLOWANCE: u64 = 8_000_000;
/// A smaller gain is not worth starting the search again for.
const LEAST_GAIN: f64 = 1.5;

/// Greedy elimination of the sparse fringe and then a sweep, if that promises to be clearly cheaper than `greedy`.
pub fn narrower(mut graph: Graph, greedy: &Elimination, effort: &mut u64) -> Option<Elimination> {
    let width = greedy.iter().map(|(_, bag)| bag.len()).max()?;
    (greedy.len() == graph.len() && WIDTHS.contains(&width)).then_some(())?;
    let mut best = None;
    let mut lowest = cost(greedy) / LEAST_GAIN;
    let mut rng = Stream::Sweeps.rng(0);
    let (mut fringe, mut is_gone, fringe_widths) =
        (Vec::new(), vec![false; graph.len()], NARROWEST_FRINGE..=2 * width / 3);
    for max_degree in fringe_widths.clone() {
        let more = eliminate(&mut graph, max_degree, effort).into_iter();
        fringe.extend(more.filter(|&(vertex, _)| !std::mem::replace(&mut is_gone[vertex as usize], true)));
        let mut core: Vec<_> = (0..graph.len() as u32).filter(|&vertex| !is_gone[vertex as usize]).collect();
        let limit = *effort + ALLOWANCE / fringe_widths.clone().count() as u64;
        let fringe_cost = cost(&fringe);
        while *effort < limit && !core.is_empty() && fringe_cost < lowest {
            core.shuffle(&mut rng);
            let Some(swept) = sweep(&graph, &core, lowest - fringe_cost, &mut rng, effort) else { continue };
            lowest = cost(best.insert([&fringe[..], &swept].concat()));
        }
    }
    best
}

/// A guess at the states that the search visits. Few bags take all their values.
fn states(width: usize) -> f64 {
    (0.8 * width as f64).exp2()
}

fn cost(elimination: &[(u32, Vec<u32>)]) -> f64 {
    elimination.iter().map(|(_, bag)| states(bag.len())).sum()
}

/// Grows a region from each of `starts` in turn, always taking the vertex that adds least to its frontier.
/// `None` once that costs more than `ceiling`.
fn sweep(graph: &Graph, starts: &[u32], mut ceiling: f64, rng: &mut Rng, effort: &mut u64) -> Option<Elimination> {
    let strangers = graph.iter().map(|edges| edges.len()).collect();
    let frontier = Vec::new();
    let queue = BinaryHeap::new();
    let mut order = Vec::new();
    let mut region = Region { graph, strangers, ties: vec![None; graph.len()], frontier, queue };
    *effort += graph.len() as u64;
    for &start in starts {
        region.meet(start, rng);
        while let Some(vertex) = region.take() {
            graph[vertex as usize].iter().for_each(|&other| region.meet(other, rng));
            *effort += 8 * graph[vertex as usize].len() as u64;
            ceiling -= states(region.frontier.len());
            (ceiling > 0.0).then_some(())?;
            order.push((vertex, region.frontier.clone()));
        }
    }
    Some(order)
}

struct Region<'a> {
    graph: &'a Graph,
    /// For each vertex, how many of its neighbours have not been met.
    strangers: Vec<usize>,
    /// A random number for each vertex that has been met.
    ties: Vec<Option<u32>>,
    /// Those met and not yet taken.
    frontier: Vec<u32>,
    queue: BinaryHeap<Reverse<(usize, u32, u32)>>,
}

impl Region<'_> {
    fn meet(&mut self, vertex: u32, rng: &mut Rng) {
        if self.ties[vertex as usize].is_some() {
            return;
        }
        self.ties[vertex as usize] = Some(rng.random());
        self.frontier.push(vertex);
        self.graph[vertex as usize].iter().for_each(|&other| self.strangers[other as usize] -= 1);
        for changed in self.graph[vertex as usize].iter().copied().chain([vertex]) {
            let entry = |tie| Reverse((self.strangers[changed as usize], tie, changed));
            self.queue.extend(self.ties[changed as usize].map(entry));
        }
    }

    fn take(&mut self) -> Option<u32> {
        let mut waiting = std::iter::from_fn(|| self.queue.pop()).map(|Reverse((.., vertex))| vertex);
        let place = waiting.find_map(|vertex| self.frontier.iter().position(|&other| other == vertex))?;
        Some(self.frontier.swap_remove(place))
    }
}
