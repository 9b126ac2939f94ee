//! The losses and their derivatives on the host, one example at a time and with no tensors.

use super::batch::{Batch, Sample};
use super::embedder::Embedder;
use super::loss::{LogicLoss, conditioned_share, labelled_terms};
use crate::engine::{Beliefs, Catalog, Posterior, Query, posteriors, posteriors_under};
use crate::ground::Label;

/// One example's loss.
pub struct Term {
    pub value: f64,
    /// Its derivative by each log probability.
    pub slopes: Vec<f64>,
}

impl Term {
    fn zero(beliefs: &Beliefs) -> Self {
        Self { value: 0.0, slopes: vec![0.0; beliefs.logs.len()] }
    }

    fn exact(mut posterior: Posterior) -> Self {
        posterior.marginals.iter_mut().for_each(|marginal| *marginal = -*marginal);
        Self { value: 0.0 - posterior.log_z, slopes: posterior.marginals }
    }

    fn scale(&mut self, factor: f64) {
        self.value *= factor;
        self.slopes.iter_mut().for_each(|slope| *slope *= factor);
    }
}

/// −ln Z, of compiled circuits or of their fuzzy stand-ins.
pub fn exact_terms(catalog: &Catalog, queries: &[Query]) -> Vec<Term> {
    posteriors(catalog, queries).into_iter().map(Term::exact).collect()
}

/// −ln p(labels | x, rules) = cross-entropy + ln Z − ln Z given the labels, or −ln Z where there
/// are none. No entry may keep a placement whose hard rules its labels break.
pub fn conditioned_terms(catalog: &Catalog, queries: &[Query], labels: &[&[Label]]) -> Vec<Term> {
    let labelled = || (0..queries.len()).filter(|&at| !labels[at].is_empty());
    let given: Vec<_> = labelled().map(|at| queries[at].beliefs.given(&queries[at].entry.layout, labels[at])).collect();
    let given: Vec<_> = labelled().zip(&given).map(|(at, beliefs)| Query { beliefs, ..queries[at] }).collect();
    let mut terms = exact_terms(catalog, queries);
    for (at, mut given) in labelled().zip(exact_terms(catalog, &given)) {
        for (position, share) in Beliefs::shares(&queries[at].entry.layout, labels[at]) {
            given.value -= share * queries[at].beliefs.logs[position];
            given.slopes[position] = -share;
        }
        terms[at].value = given.value - terms[at].value;
        terms[at].slopes.iter_mut().zip(given.slopes).for_each(|(slope, given)| *slope = given - *slope);
    }
    terms
}

/// The embedder's distance, with −ln Z for the parts that it does not serve.
pub fn embedded_terms(catalog: &Catalog, embedder: &Embedder, queries: &[Query]) -> Vec<Term> {
    let term = |(query, unserved): (&Query, Posterior)| {
        let mut term = Term::exact(unserved);
        term.value += embedder.distance(catalog, query.entry, &query.beliefs.probabilities, &mut term.slopes);
        term
    };
    queries.iter().zip(posteriors_under(catalog, queries, &|part| !embedder.serves(part))).map(term).collect()
}

/// The training loss of one batch.
pub(super) struct BatchLoss<'a> {
    pub logic: &'a LogicLoss<'a>,
    pub logic_weight: f64,
    /// The rules', if they are being learned.
    pub weights: &'a [f64],
    examples: usize,
    labelled_terms: Vec<f64>,
}

impl<'a> BatchLoss<'a> {
    pub fn new(logic: &'a LogicLoss<'a>, logic_weight: f64, weights: &'a [f64], batch: &Batch) -> Self {
        Self { logic, logic_weight, weights, examples: batch.samples.len(), labelled_terms: labelled_terms(batch) }
    }

    /// The share of [`LogicLoss::total`] that falls to each of some samples of the batch.
    pub fn terms(&self, samples: &[&Sample], beliefs: &[Beliefs]) -> Vec<Term> {
        let queries = samples.iter().zip(beliefs).map(|(sample, beliefs)| Query {
            entry: &sample.entry,
            beliefs,
            weights: self.weights,
        });
        let queries = queries.collect::<Vec<_>>();
        let scale = self.logic_weight / self.examples as f64;
        let mut terms = match self.logic {
            LogicLoss::None => beliefs.iter().map(Term::zero).collect(),
            LogicLoss::LogZ(circuits) => exact_terms(circuits.catalog, &queries),
            LogicLoss::Embedding(circuits, embedder) => embedded_terms(circuits.catalog, embedder, &queries),
            LogicLoss::Conditioned(circuits) => conditioned_terms(
                circuits.catalog,
                &queries,
                &samples.iter().map(|sample| &sample.labels[..]).collect::<Vec<_>>(),
            ),
        };
        for ((term, sample), beliefs) in terms.iter_mut().zip(samples).zip(beliefs) {
            if matches!(self.logic, LogicLoss::Conditioned(_)) && !sample.labels.is_empty() {
                term.scale(conditioned_share(&self.labelled_terms));
                continue;
            }
            term.scale(scale);
            for &(variable, value) in &sample.labels {
                let position = sample.entry.layout.values(variable).start + value as usize;
                let share = self.labelled_terms[sample.entry.layout.block_at(position)].recip();
                term.value -= share * beliefs.logs[position];
                term.slopes[position] -= share;
            }
        }
        terms
    }
}
