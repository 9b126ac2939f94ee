//! Sums and products that are each built once.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::compile::circuit::{Arithmetic, Gate};

/// These stand where a position would, and are never operands.
pub const ZERO: u32 = u32::MAX;
pub const ONE: u32 = u32::MAX - 1;

/// How many earlier sums are tried as a start for each term of a later one.
const MOST_TRIED: usize = 8;

pub fn is_constant(position: u32) -> bool {
    position >= ONE
}

/// The product of two positions, either of which may be a constant. `gate` is called if neither is.
pub fn product(left: u32, right: u32, gate: impl FnOnce([u32; 2]) -> u32) -> u32 {
    match [left.min(right), left.max(right)] {
        [_, ZERO] => ZERO,
        [other, ONE] => other,
        factors => gate(factors),
    }
}

/// Every gate has two operands, so that equal pieces are found. [`tidy`] joins the pieces that nothing shares.
pub struct SharedGates {
    pub circuit: Arithmetic,
    known: FxHashMap<(Gate, [u32; 2]), u32>,
}

impl SharedGates {
    pub fn with_inputs(count: usize) -> Self {
        Self { circuit: Arithmetic::with_inputs(count), known: FxHashMap::default() }
    }

    pub fn product(&mut self, left: u32, right: u32) -> u32 {
        product(left, right, |factors| self.gate(Gate::Product, factors))
    }

    /// The sum of each list of distinct terms, with as much as can be found shared between them.
    pub fn sums(&mut self, lists: &[Vec<u32>]) -> Vec<u32> {
        let lists = self.without_inseparable_terms(lists);
        let mut shortest_first: Vec<_> = (0..lists.len()).collect();
        shortest_first.sort_by_key(|&list| lists[list].len());
        let mut sums = vec![ZERO; lists.len()];
        let mut by_first_term = FxHashMap::<u32, Vec<usize>>::default();
        for list in shortest_first.into_iter().filter(|&list| !lists[list].is_empty()) {
            let terms = &lists[list];
            let mut is_covered = vec![false; terms.len()];
            let mut pieces = Vec::new();
            for (at, &term) in terms.iter().enumerate() {
                if is_covered[at] {
                    continue;
                }
                let free_place = |term| terms.binary_search(term).ok().filter(|&place| !is_covered[place]);
                let mut earlier = by_first_term.get(&term).into_iter().flatten().rev().take(MOST_TRIED);
                let start = earlier.find_map(|&other| {
                    Some((sums[other], lists[other].iter().map(free_place).collect::<Option<Vec<_>>>()?))
                });
                let (sum, places) = start.unwrap_or((term, Vec::new()));
                places.into_iter().for_each(|place| is_covered[place] = true);
                pieces.push(sum);
            }
            pieces.sort_unstable();
            sums[list] = self.sum(&pieces);
            by_first_term.entry(terms[0]).or_default().push(list);
        }
        sums
    }

    /// Terms that lie in exactly the same lists are replaced by their sum. The lists come back sorted.
    fn without_inseparable_terms(&mut self, lists: &[Vec<u32>]) -> Vec<Vec<u32>> {
        let mut uses: Vec<_> =
            lists.iter().enumerate().flat_map(|(list, terms)| terms.iter().map(move |&term| (term, list))).collect();
        uses.sort_unstable();
        let mut classes = IndexMap::<Vec<usize>, Vec<u32>, FxBuildHasher>::default();
        for uses in uses.chunk_by(|left, right| left.0 == right.0) {
            classes.entry(uses.iter().map(|&(_, list)| list).collect()).or_default().push(uses[0].0);
        }
        let mut merged = vec![Vec::new(); lists.len()];
        for (holders, terms) in classes {
            let sum = self.sum(&terms);
            holders.into_iter().for_each(|list| merged[list].push(sum));
        }
        merged.iter_mut().for_each(|terms| terms.sort_unstable());
        merged
    }

    /// Splits sorted terms at the highest bit in which they differ, so that similar lists split alike.
    fn sum(&mut self, terms: &[u32]) -> u32 {
        let [first, .., last] = *terms else { return terms[0] };
        let bit = (first ^ last).ilog2();
        let (low, high) = terms.split_at(terms.partition_point(|term| term >> bit & 1 == 0));
        let halves = [self.sum(low), self.sum(high)];
        self.gate(Gate::Sum, halves)
    }

    fn gate(&mut self, gate: Gate, operands: [u32; 2]) -> u32 {
        *self.known.entry((gate, operands)).or_insert_with(|| self.circuit.push(gate, &operands))
    }
}

/// Drops the gates that no root needs, and merges a gate into its only parent if that is of its kind.
/// `roots` are renumbered.
pub fn tidy(circuit: &Arithmetic, roots: &mut [u32]) -> Arithmetic {
    const MERGED: u8 = 1;
    const KEPT: u8 = 2;
    let inputs = circuit.input_count() as u32;
    let kind = |position| circuit.gate_at(position).map(|(gate, _)| gate);
    let mut fates = vec![0; circuit.value_count()];
    roots.iter().filter(|&&root| !is_constant(root)).for_each(|&root| fates[root as usize] = KEPT);
    for position in (inputs..circuit.value_count() as u32).rev() {
        let Some((gate, operands)) = circuit.gate_at(position).filter(|_| fates[position as usize] > 0) else {
            continue;
        };
        for &operand in operands {
            let fate = &mut fates[operand as usize];
            *fate = if *fate == 0 && kind(operand) == Some(gate) { MERGED } else { KEPT };
        }
    }

    let mut tidied = Arithmetic::with_inputs(circuit.input_count());
    let mut renamed: Vec<_> = (0..circuit.value_count() as u32).collect();
    let mut pending = Vec::new();
    let mut kept = Vec::new();
    for (position, (gate, operands)) in (circuit.input_count()..).zip(circuit.gates()) {
        if fates[position] != KEPT {
            continue;
        }
        kept.clear();
        let mut operands = Some(operands);
        while let Some(some) = operands {
            for &operand in some {
                match fates[operand as usize] {
                    MERGED => pending.extend(circuit.gate_at(operand).map(|(_, inner)| inner)),
                    _ => kept.push(renamed[operand as usize]),
                }
            }
            operands = pending.pop();
        }
        renamed[position] = tidied.push(gate, &kept);
    }
    roots.iter_mut().filter(|root| !is_constant(**root)).for_each(|root| *root = renamed[*root as usize]);
    tidied
}
