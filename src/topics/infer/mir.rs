//! Mir, the paper's stochastic mirror ascent on relaxed topics.
//!
//! It differs from the authors' program where that departs from the paper: the LDA term's gradient
//! has its logarithm, tokens outside the rules take their best topic in each round, and steps are
//! shifted so that no weight overflows.

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};

use super::argmax;
use super::ascent::Fit;
use crate::base::progress::Progress;
use crate::base::random::Rng;
use crate::topics::Topic;
use crate::topics::corpus::Level;
use crate::topics::estimate::{Counts, Priors};
use crate::topics::interpret::Topics;
use crate::topics::plan::Knowledge;

/// Keeps every topic within reach of a later step.
const LEAST_CHANCE: f32 = 1e-20;

/// A row of chances for each token, with one token supposed to have one topic.
struct Relaxed<'a> {
    chances: &'a [f32],
    size: usize,
    supposed: (usize, usize),
}

impl Topics for Relaxed<'_> {
    fn chance(&self, token: usize, topic: usize) -> f64 {
        if token == self.supposed.0 {
            f64::from(topic == self.supposed.1)
        } else {
            self.chances[token * self.size + topic].into()
        }
    }
}

/// Every rule of `knowledge` must be grounded. Each of the `rounds` takes `steps` steps.
pub fn mir(
    knowledge: &Knowledge,
    priors: &Priors,
    start: &[Topic],
    [rounds, steps]: [usize; 2],
    seed: u64,
    progress: &dyn Progress,
) -> Vec<Topic> {
    let corpus = knowledge.corpus;
    let size = knowledge.topic_count;
    let rng = &mut Rng::seed_from_u64(seed);
    let mut counts = Counts::of(corpus, priors, start);
    let phi = priors.phi(&counts.words, false);
    let theta = priors.theta(&counts.documents, false);
    let rows = |token: usize| [corpus.words[token] as usize * size, corpus.group(Level::Document, token) * size];
    let mut chances = vec![1.0; corpus.len() * size];
    for (token, row) in chances.chunks_mut(size).enumerate() {
        multiply(row, (0..size).map(|topic| (phi[rows(token)[0] + topic] * theta[rows(token)[1] + topic]).ln()));
    }
    let (ruled, free): (Vec<_>, Vec<_>) = (0..corpus.len()).partition(|&token| knowledge.token_kinds[token] != 0);
    // A term is drawn in proportion to its number of instances, and its weight scales its step.
    let rules: Vec<_> = knowledge
        .grounded()
        .filter_map(|(rule, grounded)| {
            Some((
                rule,
                grounded,
                WeightedIndex::new(grounded.multiplicities.iter().map(|&each| f64::from(each))).ok()?,
            ))
        })
        .collect();
    let terms =
        WeightedIndex::new(rules.iter().map(|(.., instances)| instances.total_weight()).chain([ruled.len() as f64]))
            .ok();

    progress.begin("running Mir", rounds);
    let mut slopes = Vec::new();
    for _ in 0..rounds {
        counts = Counts::zero(corpus, priors);
        for (token, row) in chances.chunks(size).enumerate() {
            for (table, start) in [&mut counts.words, &mut counts.documents].into_iter().zip(rows(token)) {
                table[start..].iter_mut().zip(row).for_each(|(count, chance)| *count += chance);
            }
        }
        let fit = Fit::new(priors, &counts);
        for &token in &free {
            let best = argmax(fit.of(corpus, token));
            chances[token * size..][..size]
                .iter_mut()
                .enumerate()
                .for_each(|(topic, chance)| *chance = f32::from(topic == best));
        }
        for (step, terms) in (0..steps).filter_map(|step| Some((step, terms.as_ref()?))) {
            let rate = (steps as f64 / (steps + step) as f64).sqrt();
            let Some((rule, grounded, instances)) = rules.get(terms.sample(rng)) else {
                let token = ruled[rng.random_range(0..ruled.len())];
                multiply(&mut chances[token * size..][..size], fit.of(corpus, token).map(|fit| rate * fit));
                continue;
            };
            let instance = instances.sample(rng);
            let tokens = || grounded.tokens(instance).iter().map(|&token| token as usize);
            slopes.clear();
            let cells = tokens().flat_map(|token| (0..size).map(move |topic| (token, topic)));
            slopes.extend(cells.map(|supposed| {
                -rate
                    * knowledge.weight(*rule)
                    * grounded.breach(instance, &Relaxed { chances: &chances, size, supposed })
            }));
            tokens()
                .zip(slopes.chunks(size))
                .for_each(|(token, slopes)| multiply(&mut chances[token * size..][..size], slopes.iter().copied()));
        }
        progress.advance(1);
    }
    chances.chunks(size).map(|row| argmax(row.iter().map(|&chance| chance.into())) as Topic).collect()
}

/// Multiplies chances by e^logs, and normalises them.
fn multiply(row: &mut [f32], logs: impl Iterator<Item = f64>) {
    let logs: smallvec::SmallVec<[f64; 32]> = logs.collect();
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    row.iter_mut().zip(logs).for_each(|(chance, log)| *chance *= (log - top).exp() as f32);
    let total: f32 = row.iter().sum();
    row.iter_mut().for_each(|chance| *chance = (*chance / total).max(LEAST_CHANCE));
}
