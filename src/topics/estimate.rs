//! Topic-word and document-topic distributions from counts, and the objective Q.

use libm::lgamma;

use super::Topic;
use super::corpus::{Corpus, Level};

/// With a prior below one the true maximum is unbounded, so this floor is part of Q's definition.
const MAP_FLOOR: f64 = 0.001;

#[derive(Clone, Debug)]
pub struct Priors {
    pub alpha: Vec<f64>,
    /// A row of topics for each word, or one row for all.
    pub beta: Vec<f64>,
    pub word_count: usize,
}

/// Both tables have a row of topics: for each word, and for each document. Counts may be fractional.
#[derive(Clone, Debug)]
pub struct Counts {
    pub words: Vec<f32>,
    pub documents: Vec<f32>,
}

impl Priors {
    pub fn topic_count(&self) -> usize {
        self.alpha.len()
    }

    pub fn beta(&self, word: usize) -> &[f64] {
        &self.beta[if self.beta.len() == self.topic_count() { 0 } else { word * self.topic_count() }..]
            [..self.topic_count()]
    }

    /// φ, with a row for each word: the posterior mean, or the floored maximum.
    pub fn phi(&self, counts: &[f32], is_map: bool) -> Vec<f64> {
        let size = self.topic_count();
        let rows = counts.chunks(size).enumerate().flat_map(|(word, counts)| counts.iter().zip(self.beta(word)));
        let mut phi: Vec<_> = rows.map(|(&count, prior)| smooth(count, *prior, is_map)).collect();
        let totals = column_sums(&phi, size);
        phi.chunks_mut(size).for_each(|row| row.iter_mut().zip(&totals).for_each(|(share, total)| *share /= total));
        phi
    }

    /// θ, with a row for each document.
    pub fn theta(&self, counts: &[f32], is_map: bool) -> Vec<f64> {
        let mut theta: Vec<_> =
            counts.iter().zip(self.alpha.iter().cycle()).map(|(&count, prior)| smooth(count, *prior, is_map)).collect();
        for row in theta.chunks_mut(self.topic_count()) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|share| *share /= total);
        }
        theta
    }

    /// Q without the rules: ln p(φ) + ln p(θ) + ln p(words, topics | φ, θ).
    pub fn objective(&self, counts: &Counts, phi: &[f64], theta: &[f64]) -> f64 {
        let betas = (0..self.word_count).flat_map(|word| self.beta(word));
        let term = |((share, &count), prior): ((&f64, &f32), &f64)| (f64::from(count) + prior - 1.0) * share.ln();
        let data = phi
            .iter()
            .zip(&counts.words)
            .zip(betas.clone())
            .map(term)
            .chain(theta.iter().zip(&counts.documents).zip(self.alpha.iter().cycle()).map(term));
        let documents = (theta.len() / self.topic_count()) as f64;
        let normalisers = self.beta_sums().into_iter().map(lgamma).sum::<f64>() - self.sum_over_beta(lgamma)
            + documents
                * (lgamma(self.alpha.iter().sum()) - self.alpha.iter().map(|&prior| lgamma(prior)).sum::<f64>());
        data.sum::<f64>() + normalisers
    }

    /// ln p(words, topics), with φ and θ integrated out.
    pub fn log_likelihood(&self, counts: &Counts) -> f64 {
        let size = self.topic_count();
        let rise = |(&count, &prior): (&f32, &f64)| {
            if count == 0.0 { 0.0 } else { lgamma(f64::from(count) + prior) - lgamma(prior) }
        };
        let cells = counts
            .words
            .iter()
            .zip((0..self.word_count).flat_map(|word| self.beta(word)))
            .chain(counts.documents.iter().zip(self.alpha.iter().cycle()));
        let totals = column_sums(&counts.words, size).into_iter().zip(self.beta_sums());
        let lengths = counts
            .documents
            .chunks(size)
            .map(|row| (row.iter().map(|&count| f64::from(count)).sum(), self.alpha.iter().sum()));
        cells.map(rise).sum::<f64>()
            - totals.chain(lengths).map(|(count, prior): (f64, f64)| lgamma(count + prior) - lgamma(prior)).sum::<f64>()
    }

    pub fn beta_sums(&self) -> Vec<f64> {
        column_sums(&self.beta, self.topic_count()).iter().map(|sum| sum * self.repeats()).collect()
    }

    fn sum_over_beta(&self, function: fn(f64) -> f64) -> f64 {
        self.beta.iter().map(|&prior| function(prior)).sum::<f64>() * self.repeats()
    }

    fn repeats(&self) -> f64 {
        (self.word_count * self.topic_count() / self.beta.len()) as f64
    }
}

fn smooth(count: f32, prior: f64, is_map: bool) -> f64 {
    if is_map { (f64::from(count) + prior - 1.0).max(MAP_FLOOR) } else { f64::from(count) + prior }
}

pub(super) fn column_sums<T: Copy + Into<f64>>(table: &[T], width: usize) -> Vec<f64> {
    let mut sums = vec![0.0; width];
    table.chunks(width).for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, &cell)| *sum += cell.into()));
    sums
}

impl Counts {
    pub fn zero(corpus: &Corpus, priors: &Priors) -> Self {
        let size = priors.topic_count();
        Self {
            words: vec![0.0; priors.word_count * size],
            documents: vec![0.0; corpus.group_count(Level::Document) * size],
        }
    }

    pub fn of(corpus: &Corpus, priors: &Priors, topics: &[Topic]) -> Self {
        let mut counts = Self::zero(corpus, priors);
        counts.add(corpus, priors, topics, 1.0);
        counts
    }

    pub fn add(&mut self, corpus: &Corpus, priors: &Priors, topics: &[Topic], share: f32) {
        let size = priors.topic_count();
        for (token, &topic) in topics.iter().enumerate() {
            self.words[corpus.words[token] as usize * size + usize::from(topic)] += share;
            self.documents[corpus.group(Level::Document, token) * size + usize::from(topic)] += share;
        }
    }

    /// Each topic's share of the tokens.
    pub fn shares(&self, topic_count: usize) -> Vec<f64> {
        let totals = column_sums(&self.documents, topic_count);
        totals.iter().map(|total| total / totals.iter().sum::<f64>().max(f64::MIN_POSITIVE)).collect()
    }
}
