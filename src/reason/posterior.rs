//! Z and the marginals of p(y | x, rules), for many examples at once.
//!
//! Placements of one part are evaluated side by side in vector lanes, as plain probabilities. No
//! value exceeds one, so whatever underflows is negligible unless Z is itself tiny; such a
//! placement is done again in log space.

use rayon::prelude::*;

use super::beliefs::Beliefs;
use super::catalog::{Catalog, CompiledPart, Entry, Placement};
use crate::circuit::{Lanes, LogSum, Semiring};

const LANES: usize = 8;
const SMALLEST_SAFE_Z: f64 = 1e-250;

/// Circuit edges worth handing to another thread.
const EDGES_PER_TASK: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub entry: &'a Entry,
    pub beliefs: &'a Beliefs,
}

#[derive(Clone, Debug)]
pub struct Posterior {
    pub log_z: f64,
    /// One for each value of the layout. The exact loss's derivative by a value's logit is its
    /// bare probability minus this.
    pub marginals: Vec<f64>,
    /// False if a part was too large to compile. Its variables keep their bare probabilities.
    pub is_exact: bool,
}

pub fn posteriors(catalog: &Catalog, queries: &[Query]) -> Vec<Posterior> {
    let bare = |query: &Query| Posterior { log_z: 0.0, marginals: query.beliefs.probabilities.clone(), is_exact: true };
    let mut posteriors: Vec<_> = queries.iter().map(bare).collect();
    let placements = queries.iter().flat_map(|query| &query.entry.placements);
    let edges: usize = placements
        .flat_map(|placement| catalog.compiled(placement.part))
        .map(|part| part.arithmetic.edge_count())
        .sum();
    let tasks = (edges / EDGES_PER_TASK).min(rayon::current_num_threads());
    if tasks < 2 {
        update(catalog, queries, &mut posteriors);
    } else {
        let size = queries.len().div_ceil(tasks);
        queries
            .par_chunks(size)
            .zip(posteriors.par_chunks_mut(size))
            .for_each(|(queries, posteriors)| update(catalog, queries, posteriors));
    }
    posteriors
}

fn update(catalog: &Catalog, queries: &[Query], posteriors: &mut [Posterior]) {
    let mut jobs: Vec<(usize, &Placement)> = Vec::new();
    for (index, query) in queries.iter().enumerate() {
        jobs.extend(query.entry.placements.iter().map(|placement| (index, placement)));
    }
    jobs.sort_by_key(|(_, placement)| placement.part);
    let mut batch = Batch { catalog, queries, posteriors };
    let (mut wide, mut narrow) = (Scratch::<LANES>::default(), Scratch::<1>::default());
    for jobs in jobs.chunk_by(|(_, left), (_, right)| left.part == right.part) {
        let Ok(part) = catalog.compiled(jobs[0].1.part) else {
            jobs.iter().for_each(|&(index, _)| batch.posteriors[index].is_exact = false);
            continue;
        };
        for jobs in jobs.chunks(LANES) {
            if jobs.len() == 1 {
                batch.in_lanes(part, jobs, &mut narrow)
            } else {
                batch.in_lanes(part, jobs, &mut wide)
            }
        }
    }
}

#[derive(Default)]
struct Scratch<const N: usize> {
    values: Vec<Lanes<N>>,
    flows: Vec<Lanes<N>>,
}

struct Batch<'a> {
    catalog: &'a Catalog,
    queries: &'a [Query<'a>],
    posteriors: &'a mut [Posterior],
}

impl Batch<'_> {
    fn in_lanes<const N: usize>(
        &mut self,
        part: &CompiledPart,
        jobs: &[(usize, &Placement)],
        scratch: &mut Scratch<N>,
    ) {
        let Scratch { values, flows } = scratch;
        values.clear();
        values.resize(part.arithmetic.input_count() - part.penalties.len(), Lanes::zero());
        values.extend(part.penalties.iter().map(|weight| Lanes([(-weight).exp(); N])));
        for (lane, &(index, placement)) in jobs.iter().enumerate() {
            let Query { entry, beliefs } = self.queries[index];
            self.catalog.for_each_value(&entry.layout, placement, |value, input| {
                values[input].0[lane] += beliefs.probabilities[value]
            });
        }
        let z = pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                let z = part.arithmetic.evaluate(values);
                part.arithmetic.flows(values, flows);
                z
            },
        );
        for (lane, &(index, placement)) in jobs.iter().enumerate() {
            if z.0[lane] < SMALLEST_SAFE_Z {
                self.in_log_space(part, index, placement);
                continue;
            }
            let posterior = &mut self.posteriors[index];
            posterior.log_z += z.0[lane].ln();
            self.catalog.for_each_value(&self.queries[index].entry.layout, placement, |value, input| {
                posterior.marginals[value] *= flows[input].0[lane] / values[input].0[lane].max(f64::MIN_POSITIVE);
            });
        }
    }

    fn in_log_space(&mut self, part: &CompiledPart, index: usize, placement: &Placement) {
        let Query { entry, beliefs } = self.queries[index];
        let mut values = vec![LogSum::zero(); part.arithmetic.input_count() - part.penalties.len()];
        values.extend(part.penalties.iter().map(|weight| LogSum(-weight)));
        self.catalog
            .for_each_value(&entry.layout, placement, |value, input| values[input].add(&LogSum(beliefs.logs[value])));
        let (posterior, mut flows) = (&mut self.posteriors[index], Vec::new());
        posterior.log_z += part.arithmetic.evaluate(&mut values).0;
        part.arithmetic.flows(&values, &mut flows);
        self.catalog.for_each_value(&entry.layout, placement, |value, input| {
            posterior.marginals[value] = (beliefs.logs[value] - values[input].0 + flows[input].0).exp();
        });
    }
}
