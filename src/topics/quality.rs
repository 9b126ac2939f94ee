//! Measures of a topic model that need no labels.

use rustc_hash::FxHashMap;

use super::corpus::{Corpus, Level};

/// Alternate tokens of each document: those that θ is inferred from, and those that are scored.
pub fn completion_split(corpus: &Corpus) -> [Corpus; 2] {
    [0, 1].map(|parity| corpus.thinned(|position| position % 2 == parity))
}

/// `phi` has a row of topics for each word, and `theta` one for each document.
pub fn perplexity(corpus: &Corpus, phi: &[f64], theta: &[f64], topic_count: usize) -> Option<f64> {
    let log = |token: usize| {
        let word = corpus.words[token] as usize;
        let document = corpus.group(Level::Document, token);
        phi[word * topic_count..][..topic_count]
            .iter()
            .zip(&theta[document * topic_count..])
            .map(|(phi, theta)| phi * theta)
            .sum::<f64>()
            .ln()
    };
    (!corpus.is_empty()).then(|| (-(0..corpus.len()).map(log).sum::<f64>() / corpus.len() as f64).exp())
}

/// For each list of words, the mean over its pairs of their normalised pointwise mutual
/// information in documents: 1 if they always occur together, and −1 if never.
pub fn coherence(corpus: &Corpus, top_words: &[Vec<usize>]) -> Vec<f64> {
    let mut documents: FxHashMap<usize, Vec<usize>> =
        top_words.iter().flatten().map(|&word| (word, Vec::new())).collect();
    for (token, &word) in corpus.words.iter().enumerate() {
        let document = corpus.group(Level::Document, token);
        documents
            .get_mut(&(word as usize))
            .filter(|found| found.last() != Some(&document))
            .into_iter()
            .for_each(|found| found.push(document));
    }
    let share = |count: usize| count as f64 / corpus.group_count(Level::Document) as f64;
    let information = |left: &[usize], right: &[usize]| match share(
        left.iter().filter(|document| right.binary_search(document).is_ok()).count(),
    ) {
        1.0 => 1.0,
        both if both > 0.0 => (both / share(left.len()) / share(right.len())).ln() / -both.ln(),
        _ => -1.0,
    };
    let mean = |words: &Vec<usize>| {
        let pairs = (0..words.len()).flat_map(|at| words[..at].iter().map(move |other| (&words[at], other)));
        pairs.clone().map(|(left, right)| information(&documents[left], &documents[right])).sum::<f64>()
            / pairs.count().max(1) as f64
    };
    top_words.iter().map(mean).collect()
}
