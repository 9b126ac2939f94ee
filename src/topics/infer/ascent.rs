//! Coordinate ascent on Q, with the rules summed exactly.

use super::argmax;
use crate::base::progress::Progress;
use crate::topics::corpus::{Corpus, Level};
use crate::topics::estimate::{Counts, Priors};
use crate::topics::plan::{Memo, State};

/// ln φθ at the floored maximum of some counts.
pub(super) struct Fit {
    log_phi: Vec<f64>,
    log_theta: Vec<f64>,
    size: usize,
}

impl Fit {
    pub fn new(priors: &Priors, counts: &Counts) -> Self {
        let logs = |shares: Vec<f64>| shares.into_iter().map(f64::ln).collect();
        Self {
            log_phi: logs(priors.phi(&counts.words, true)),
            log_theta: logs(priors.theta(&counts.documents, true)),
            size: priors.topic_count(),
        }
    }

    /// For each topic of a token.
    pub fn of(&self, corpus: &Corpus, token: usize) -> impl Iterator<Item = f64> {
        let word = corpus.words[token] as usize;
        let document = corpus.group(Level::Document, token);
        self.log_phi[word * self.size..][..self.size]
            .iter()
            .zip(&self.log_theta[document * self.size..])
            .map(|(phi, theta)| phi + theta)
    }
}

/// Alternates between φ and θ and each token's best topic, until nothing changes or `rounds` are over.
pub fn ascend(state: &State, priors: &Priors, rounds: usize, progress: &dyn Progress) {
    let (corpus, mut memo, mut costs) = (state.knowledge.corpus, Memo::default(), vec![0.0; priors.topic_count()]);
    progress.begin("ascending", rounds);
    for _ in 0..rounds {
        let before = state.topics();
        let fit = Fit::new(priors, &Counts::of(corpus, priors, &before));
        for token in 0..corpus.len() {
            state.remove(token);
            state.costs(token, &mut memo, &mut costs);
            state.insert(token, argmax(fit.of(corpus, token).zip(&costs).map(|(fit, cost)| fit - cost)));
        }
        progress.advance(1);
        if state.topics() == before {
            break;
        }
    }
}
