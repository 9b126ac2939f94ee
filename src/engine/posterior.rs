//! Z and the marginals of p(y | x, rules), for many examples at once.
//!
//! Placements of one part are evaluated side by side in vector lanes, as plain probabilities. No
//! value exceeds one, so whatever underflows is negligible unless Z is itself tiny; such a
//! placement is done again in log space.

use std::cell::RefCell;
use std::ops::Range;

use super::entry::{Placement, SharedPart};
use super::query::Query;
use crate::base::lanes::vectorised;
use crate::base::parallel;
use crate::compile::circuit::{Arithmetic, Lanes, Semiring, Shares};

const LANES: usize = 8;

/// Only a learned weight below zero can make Z large.
const SAFE_Z: Range<f64> = 1e-250..1e30;

/// Circuit edges worth handing to another thread.
const EDGES_PER_TASK: usize = 100_000;

/// A larger circuit takes one placement at a time, since its lanes would not fit in a core's cache.
const MOST_VALUES_IN_LANES: usize = 1 << 20;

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

pub type PartFilter<'a> = &'a (dyn Fn(&SharedPart) -> bool + Sync);

pub fn posteriors(queries: &[Query]) -> Vec<Posterior> {
    posteriors_under(queries, &|_| true)
}

/// As if the examples had only the parts that are wanted.
pub fn posteriors_under(queries: &[Query], is_wanted: PartFilter) -> Vec<Posterior> {
    let edges: usize = queries.iter().filter_map(|query| query.entry.edge_count()).sum();
    let tasks = (edges / EDGES_PER_TASK).min(queries.len());
    if tasks < 2 || parallel::thread_count() == 1 {
        return on_this_thread(queries, is_wanted);
    }
    let chunks: Vec<_> = queries.chunks(queries.len().div_ceil(tasks.min(parallel::thread_count()))).collect();
    parallel::map(&chunks, |queries| on_this_thread(queries, is_wanted)).into_iter().flatten().collect()
}

#[derive(Default)]
struct Scratch<const N: usize> {
    values: Vec<Lanes<N>>,
    flows: Vec<Lanes<N>>,
}

thread_local! {
    /// Kept between calls, since for one small example allocating would cost as much as the circuit.
    static SCRATCH: RefCell<(Scratch<LANES>, Scratch<2>, Scratch<1>)> = RefCell::default();
}

/// A placement, with the place of its query.
type Job<'a> = (usize, &'a Placement);

fn on_this_thread(queries: &[Query], is_wanted: PartFilter) -> Vec<Posterior> {
    let mut jobs: Vec<Job> = Vec::new();
    let mut start = |(index, query): (usize, &Query<'_>)| {
        let mut marginals = query.beliefs.probabilities.clone();
        let mut is_exact = true;
        for placement in queries[index].entry.placements.iter().filter(|placement| is_wanted(&placement.part)) {
            if placement.part.circuit().is_none() {
                is_exact = false;
                continue;
            }
            placement.for_each_value(&query.entry.layout, |value, _| marginals[value] = 0.0);
            jobs.push((index, placement));
        }
        Posterior { log_z: 0.0, marginals, breaches: vec![0.0; query.weights.len()], is_exact }
    };
    let mut answers = Answers { queries, posteriors: queries.iter().enumerate().map(&mut start).collect() };
    // Sorting by content keeps the order of each sum, and so its last bits, independent of what was seen before.
    jobs.sort_by_key(|(_, placement)| placement.part.hash);
    SCRATCH.with_borrow_mut(|(wide, double, single)| {
        for jobs in jobs.chunk_by(|(_, left), (_, right)| left.part == right.part) {
            let circuit = &jobs[0].1.part.circuit().expect("only compiled parts have jobs").arithmetic;
            // A triangle fills the lanes by itself.
            let is_alone = circuit.value_count() > MOST_VALUES_IN_LANES || circuit.triangle().is_some();
            for jobs in jobs.chunks(if is_alone { 1 } else { LANES }) {
                match jobs.len() {
                    1 => answers.add(circuit, jobs, single),
                    2 => answers.add(circuit, jobs, double),
                    _ => answers.add(circuit, jobs, wide),
                }
            }
        }
    });
    answers.posteriors
}

struct Answers<'a> {
    queries: &'a [Query<'a>],
    posteriors: Vec<Posterior>,
}

impl Answers<'_> {
    fn add<const N: usize>(&mut self, circuit: &Arithmetic, jobs: &[Job], Scratch { values, flows }: &mut Scratch<N>) {
        let part = &jobs[0].1.part;
        let group_count = part.form.sizes.iter().sum();
        values.clear();
        values.resize(group_count, Lanes::zero());
        values.extend(self.queries[0].penalties(part).map(|weight| Lanes([(-weight).exp(); N])));
        for (lane, &(index, placement)) in jobs.iter().enumerate() {
            let Query { entry, beliefs, .. } = self.queries[index];
            placement
                .for_each_value(&entry.layout, |value, input| values[input].0[lane] += beliefs.probabilities[value]);
        }
        let z = vectorised(
            #[inline(always)]
            || {
                let z = circuit.evaluate(values);
                circuit.flows(values, flows);
                // A group's values share its flow in proportion to their probabilities.
                flows[..group_count].iter_mut().zip(&*values).for_each(|(flow, &value)| *flow = flow.over(value));
                z
            },
        );
        for (lane, &job @ (index, placement)) in jobs.iter().enumerate() {
            let beliefs = self.queries[index].beliefs;
            if SAFE_Z.contains(&z.0[lane]) {
                let marginal = |value: usize, input: usize| beliefs.probabilities[value] * flows[input].0[lane];
                self.record(job, z.0[lane].ln(), marginal, |input| flows[input].0[lane]);
                continue;
            }
            let mut values = self.queries[index].log_inputs(placement);
            let mut flows = Vec::new();
            let log_z = circuit.evaluate(&mut values).0;
            circuit.flows(&values, &mut flows);
            let marginal =
                |value: usize, input: usize| (beliefs.logs[value] + flows[input].over(values[input]).0).exp();
            self.record(job, log_z, marginal, |input| flows[input].0.exp());
        }
    }

    /// `marginal` takes a value and its input, and `breach` the input of a penalty.
    #[inline(always)]
    fn record(
        &mut self,
        (index, placement): Job,
        log_z: f64,
        marginal: impl Fn(usize, usize) -> f64,
        breach: impl Fn(usize) -> f64,
    ) {
        let Posterior { log_z: total, marginals, breaches, .. } = &mut self.posteriors[index];
        *total += log_z;
        let layout = &self.queries[index].entry.layout;
        placement.for_each_value(layout, |value, input| marginals[value] += marginal(value, input));
        if !breaches.is_empty() {
            let part = &placement.part.form;
            let inputs = part.learned.iter().zip(part.sizes.iter().sum()..);
            inputs.for_each(|(rule, input)| breaches[rule.index()] += breach(input));
        }
    }
}
