//! The logic losses of single examples, with their derivatives.

use std::sync::Arc;

use super::beliefs::Beliefs;
use super::entry::{Entry, Placement, SharedPart};
use super::posterior::{Posterior, posteriors, posteriors_under};
use super::query::Query;
use crate::ground::{Cost, Label, WorldVar};

/// One example's loss.
pub struct ExampleLoss {
    pub value: f64,
    /// Its derivative by each log probability.
    pub slopes: Vec<f64>,
    /// Its derivative by each of the query's weights.
    pub by_weights: Vec<f64>,
}

impl ExampleLoss {
    pub fn zero(beliefs: &Beliefs) -> Self {
        Self { value: 0.0, slopes: vec![0.0; beliefs.logs.len()], by_weights: Vec::new() }
    }

    pub fn scale(&mut self, factor: f64) {
        self.value *= factor;
        self.slopes.iter_mut().chain(&mut self.by_weights).for_each(|slope| *slope *= factor);
    }

    fn log_z(Posterior { log_z, marginals, breaches, .. }: Posterior) -> Self {
        Self { value: log_z, slopes: marginals, by_weights: breaches.into_iter().map(|count| -count).collect() }
    }

    fn negated(mut self) -> Self {
        self.scale(-1.0);
        // A loss of −0 would look like a mistake.
        self.value += 0.0;
        self
    }
}

/// A trained embedder, as far as a loss needs it.
pub trait Embedding: Send + Sync {
    fn serves(&self, part: &SharedPart) -> bool;

    /// The loss of one example's served parts. Adds to `slopes` its derivative by each log probability.
    fn distance(&self, entry: &Entry, probabilities: &[f64], slopes: &mut [f64]) -> f64;
}

/// −ln Z, of compiled circuits or of their fuzzy stand-ins.
pub fn exact(queries: &[Query]) -> Vec<ExampleLoss> {
    posteriors(queries).into_iter().map(|posterior| ExampleLoss::log_z(posterior).negated()).collect()
}

/// The embedder's distance, with −ln Z for the parts that it does not serve.
pub fn embedded(embedder: &dyn Embedding, queries: &[Query]) -> Vec<ExampleLoss> {
    let loss = |(query, unserved): (&Query, Posterior)| {
        let mut loss = ExampleLoss::log_z(unserved).negated();
        loss.value += embedder.distance(query.entry, &query.beliefs.probabilities, &mut loss.slopes);
        loss
    };
    queries.iter().zip(posteriors_under(queries, &|part| !embedder.serves(part))).map(loss).collect()
}

/// −ln p(labels | x, rules) = cross-entropy + ln Z − ln Z given the labels, or −ln Z where there are none.
pub fn conditioned(queries: &[Query], labels: &[&[Label]]) -> Vec<ExampleLoss> {
    // Only where some variable is left open does Z given the labels need the circuits.
    let is_partial = |&at: &usize| !labels[at].is_empty() && !is_whole_world(queries[at].entry, labels[at]);
    let partial: Vec<_> = (0..queries.len()).filter(is_partial).collect();
    let given: Vec<_> =
        partial.iter().map(|&at| queries[at].beliefs.given(&queries[at].entry.layout, labels[at])).collect();
    let given: Vec<_> = partial.iter().zip(&given).map(|(&at, beliefs)| Query { beliefs, ..queries[at] }).collect();
    let mut given = partial.into_iter().zip(posteriors(&given)).peekable();

    let loss = |(at, free): (usize, Posterior)| {
        let query = queries[at];
        let labels = labels[at];
        let mut loss = ExampleLoss::log_z(free);
        match given.next_if(|(own, _)| *own == at) {
            _ if labels.is_empty() => return loss.negated(),
            Some((_, given)) => subtract_given(&mut loss, query, labels, given),
            None => subtract_world(&mut loss, query, labels),
        }
        match (loss.value == f64::INFINITY).then(|| without_impossible(query.entry, labels)).flatten() {
            Some(entry) => conditioned(&[Query { entry: &entry, ..query }], &[labels]).remove(0),
            None => loss,
        }
    };
    posteriors(queries).into_iter().enumerate().map(loss).collect()
}

/// Whether the labels give each variable one value, in order.
fn is_whole_world(entry: &Entry, labels: &[Label]) -> bool {
    labels.iter().map(|(variable, _)| variable.index()).eq(0..entry.layout.variable_count())
}

fn subtract_given(loss: &mut ExampleLoss, query: Query, labels: &[Label], given: Posterior) {
    let mut given = ExampleLoss::log_z(given);
    for (position, share) in Beliefs::shares(&query.entry.layout, labels) {
        given.value += if share > 0.0 { share * query.beliefs.logs[position] } else { 0.0 };
        given.slopes[position] = share;
    }
    loss.value -= given.value;
    let ours = loss.slopes.iter_mut().chain(&mut loss.by_weights);
    ours.zip(given.slopes.iter().chain(&given.by_weights)).for_each(|(ours, given)| *ours -= given);
}

/// Takes away the log weight of the one world that the labels describe.
fn subtract_world(loss: &mut ExampleLoss, query: Query, labels: &[Label]) {
    for &(variable, value) in labels {
        let position = query.entry.layout.values(variable).start + value as usize;
        loss.value -= query.beliefs.logs[position];
        loss.slopes[position] -= 1.0;
    }
    let mut groups = Vec::new();
    for Placement { part, variables, .. } in &query.entry.placements {
        groups.clear();
        groups.extend(variables.iter().map(|(variable, it)| it.groups[labels[variable.index()].1 as usize] as usize));
        let mut penalties = query.penalties(part).enumerate();
        for (prop, cost) in &part.form.constraints {
            let penalty = if *cost == Cost::HARD { None } else { penalties.next() };
            if prop.holds(&|variable: WorldVar| groups[variable.index()]) {
                continue;
            }
            loss.value += penalty.map_or(f64::INFINITY, |(_, weight)| weight);
            let rule = penalty.and_then(|(at, _)| part.form.learned.get(at));
            rule.and_then(|rule| loss.by_weights.get_mut(rule.index())).into_iter().for_each(|slope| *slope += 1.0);
        }
    }
}

/// Labels that break a hard rule have no likelihood under the rules. Their part is left out, so
/// its labels train by plain cross-entropy, and the example's other parts are unaffected.
pub fn drop_impossible(entry: &mut Arc<Entry>, labels: &[Label]) {
    if let Some(reduced) = without_impossible(entry, labels) {
        *entry = reduced.into();
    }
}

/// `None` if the labels break no hard rule.
fn without_impossible(entry: &Entry, labels: &[Label]) -> Option<Entry> {
    let given = Beliefs::from_logs(vec![0.0; entry.layout.value_count()]).given(&entry.layout, labels);
    let is_possible = |placement: &&Placement| {
        let mut inputs = Query::new(entry, &given).log_inputs(placement);
        placement.part.circuit().is_none_or(|part| part.arithmetic.evaluate(&mut inputs).0 > f64::NEG_INFINITY)
    };
    let kept: Vec<_> = entry.placements.iter().filter(is_possible).collect();
    let is_reduced = kept.len() < entry.placements.len();
    is_reduced.then(|| Entry { layout: entry.layout.clone(), placements: kept.into_iter().cloned().collect() })
}
