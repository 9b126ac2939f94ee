//! Z and the marginals of p(y | x, rules), for many examples at once.
//!
//! Placements of one part are evaluated side by side in vector lanes, as plain probabilities. No
//! value exceeds one, so whatever underflows is negligible unless Z is itself tiny; such a
//! placement is done again in log space.

use std::cell::RefCell;

use rayon::prelude::*;

use super::beliefs::Beliefs;
use super::catalog::{Catalog, CompiledPart, Entry, PartId, Placement};
use crate::base::lanes::vectorised;
use crate::compile::circuit::{Lanes, LogSum, Semiring};

const LANES: usize = 8;
const SMALLEST_SAFE_Z: f64 = 1e-250;

/// Circuit edges worth handing to another thread.
const EDGES_PER_TASK: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub entry: &'a Entry,
    pub beliefs: &'a Beliefs,
    /// While weights are being learned, the current one of each rule. All queries of a batch share them.
    pub weights: &'a [f64],
}

impl<'a> Query<'a> {
    pub fn new(entry: &'a Entry, beliefs: &'a Beliefs) -> Self {
        Self { entry, beliefs, weights: &[] }
    }

    /// The inputs of a placement's circuit.
    pub(super) fn log_inputs(&self, catalog: &Catalog, placement: &Placement) -> Vec<LogSum> {
        let mut inputs = vec![LogSum::zero(); catalog.part(placement.part).sizes.iter().sum()];
        catalog.for_each_value(&self.entry.layout, placement, |value, input| {
            inputs[input].add(&LogSum(self.beliefs.logs[value]))
        });
        inputs.extend(catalog.penalties(placement.part, self.weights).map(|weight| LogSum(-weight)));
        inputs
    }
}

#[derive(Clone, Debug)]
pub struct Posterior {
    pub log_z: f64,
    /// One for each value of the layout. The exact loss's derivative by a value's logit is its
    /// bare probability minus this. Where placements overlap, as fuzzy ones do, their shares add
    /// up, and this is still the derivative of `log_z` by the value's log probability.
    pub marginals: Vec<f64>,
    /// For each of the query's weights, how many instances of its rule are expected to be broken.
    pub breaches: Vec<f64>,
    /// False if a part was too large to compile. Its variables keep their bare probabilities.
    pub is_exact: bool,
}

/// Chooses among a catalog's parts.
pub type PartFilter<'a> = &'a (dyn Fn(PartId) -> bool + Sync);

pub fn posteriors(catalog: &Catalog, queries: &[Query]) -> Vec<Posterior> {
    posteriors_under(catalog, queries, &|_| true)
}

/// As if the examples had only the parts that are wanted.
pub fn posteriors_under(catalog: &Catalog, queries: &[Query], is_wanted: PartFilter) -> Vec<Posterior> {
    let edges: usize = queries.iter().map(|query| edge_count(catalog, query.entry)).sum();
    let tasks = (edges / EDGES_PER_TASK).min(queries.len());
    if tasks < 2 || rayon::current_num_threads() == 1 {
        return on_this_thread(catalog, queries, is_wanted);
    }
    let size = queries.len().div_ceil(tasks.min(rayon::current_num_threads()));
    queries.par_chunks(size).flat_map_iter(|queries| on_this_thread(catalog, queries, is_wanted)).collect()
}

/// The work of evaluating an example's circuits.
pub fn edge_count(catalog: &Catalog, entry: &Entry) -> usize {
    entry
        .placements
        .iter()
        .flat_map(|placement| catalog.compiled(placement.part))
        .map(|part| part.arithmetic.edge_count())
        .sum()
}

#[derive(Default)]
struct Scratch<const N: usize> {
    values: Vec<Lanes<N>>,
    flows: Vec<Lanes<N>>,
}

thread_local! {
    /// Kept between calls, since for one small example allocating would cost as much as the circuit.
    static SCRATCH: RefCell<(Scratch<LANES>, Scratch<1>)> = RefCell::default();
}

fn on_this_thread(catalog: &Catalog, queries: &[Query], is_wanted: PartFilter) -> Vec<Posterior> {
    let mut jobs: Vec<(usize, &Placement)> = Vec::new();
    let mut start = |(index, query): (usize, &Query<'_>)| {
        let mut marginals = query.beliefs.probabilities.clone();
        let mut is_exact = true;
        for placement in queries[index].entry.placements.iter().filter(|placement| is_wanted(placement.part)) {
            if catalog.compiled(placement.part).is_err() {
                is_exact = false;
                continue;
            }
            catalog.for_each_value(&query.entry.layout, placement, |value, _| marginals[value] = 0.0);
            jobs.push((index, placement));
        }
        Posterior { log_z: 0.0, marginals, breaches: vec![0.0; query.weights.len()], is_exact }
    };
    let mut batch = Batch { catalog, queries, posteriors: queries.iter().enumerate().map(&mut start).collect() };
    jobs.sort_by_key(|(_, placement)| placement.part);
    SCRATCH.with_borrow_mut(|(wide, narrow)| {
        for jobs in jobs.chunk_by(|(_, left), (_, right)| left.part == right.part).flat_map(|jobs| jobs.chunks(LANES)) {
            let part = catalog.compiled(jobs[0].1.part).expect("only compiled parts have jobs");
            if jobs.len() == 1 { batch.in_lanes(part, jobs, narrow) } else { batch.in_lanes(part, jobs, wide) }
        }
    });
    batch.posteriors
}

struct Batch<'a> {
    catalog: &'a Catalog,
    queries: &'a [Query<'a>],
    posteriors: Vec<Posterior>,
}

impl Batch<'_> {
    fn in_lanes<const N: usize>(
        &mut self,
        part: &CompiledPart,
        jobs: &[(usize, &Placement)],
        scratch: &mut Scratch<N>,
    ) {
        let Scratch { values, flows } = scratch;
        let id = jobs[0].1.part;
        values.clear();
        values.resize(part.arithmetic.input_count() - part.penalties.len(), Lanes::zero());
        values.extend(self.catalog.penalties(id, self.queries[0].weights).map(|weight| Lanes([(-weight).exp(); N])));
        for (lane, &(index, placement)) in jobs.iter().enumerate() {
            let Query { entry, beliefs, .. } = self.queries[index];
            self.catalog.for_each_value(&entry.layout, placement, |value, input| {
                values[input].0[lane] += beliefs.probabilities[value]
            });
        }
        let z = vectorised(
            #[inline(always)]
            || {
                let z = part.arithmetic.evaluate(values);
                part.arithmetic.flows(values, flows);
                z
            },
        );
        for (lane, &(index, placement)) in jobs.iter().enumerate() {
            let beliefs = self.queries[index].beliefs;
            if z.0[lane] >= SMALLEST_SAFE_Z {
                let share = |value: usize, input: usize| {
                    beliefs.probabilities[value] / values[input].0[lane].max(f64::MIN_POSITIVE)
                };
                self.record(index, placement, z.0[lane].ln(), |input| flows[input].0[lane], share);
                continue;
            }
            let mut values = self.queries[index].log_inputs(self.catalog, placement);
            let mut flows = Vec::new();
            let log_z = part.arithmetic.evaluate(&mut values).0;
            part.arithmetic.flows(&values, &mut flows);
            let share = |value: usize, input: usize| (beliefs.logs[value] - values[input].0.max(f64::MIN)).exp();
            self.record(index, placement, log_z, |input| flows[input].0.exp(), share);
        }
    }

    /// `share` is the part that a value has of its group's probability.
    #[inline(always)]
    fn record(
        &mut self,
        index: usize,
        placement: &Placement,
        log_z: f64,
        flow: impl Fn(usize) -> f64,
        share: impl Fn(usize, usize) -> f64,
    ) {
        let Posterior { log_z: total, marginals, breaches, .. } = &mut self.posteriors[index];
        *total += log_z;
        self.catalog.for_each_value(&self.queries[index].entry.layout, placement, |value, input| {
            marginals[value] += flow(input) * share(value, input)
        });
        if !breaches.is_empty() {
            let part = self.catalog.part(placement.part);
            part.learned
                .iter()
                .zip(part.sizes.iter().sum()..)
                .for_each(|(rule, input)| breaches[rule.index()] += flow(input));
        }
    }
}
