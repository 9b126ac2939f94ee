//! Where sampling starts. A chain rarely leaves the mode that it starts in, so this matters more
//! than the rules' weights do.

use crate::topics::corpus::Level;
use crate::topics::estimate::{Counts, Priors};
use crate::topics::plan::Knowledge;

/// Counts each token that some rule on it alone steers, shared among its cheapest topics.
pub fn seed_counts(knowledge: &Knowledge, priors: &Priors) -> Counts {
    let corpus = knowledge.corpus;
    let size = knowledge.topic_count;
    let mut counts = Counts::zero(corpus, priors);
    for token in (0..corpus.len()).filter(|&token| knowledge.token_kinds[token] != 0) {
        let costs = &knowledge.kind(token).costs;
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        let cheapest = (0..size).filter(|&topic| costs[topic] == least);
        let share =
            Some(cheapest.clone().count()).filter(|&count| count < size).map_or(0.0, |count| (count as f32).recip());
        for topic in cheapest {
            counts.documents[corpus.group(Level::Document, token) * size + topic] += share;
            counts.words[corpus.words[token] as usize * size + topic] += share;
        }
    }
    counts
}
