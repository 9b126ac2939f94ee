//! Decides whether the trained embedder serves a part, by comparing it with the truth on predictions it has not seen.
//!
//! Ordering triplets of worlds is not enough: an embedder can do that on a count that it cannot represent.

use rand::RngExt;

use super::distance::Vectors;
use crate::circuit::LogSum;
use crate::neural::embedder::Worlds;
use crate::random::Rng;
use crate::reason::Beliefs;

const WORLDS: usize = 32;
const PREDICTIONS: usize = 31;

/// A world's distance may differ from its cost by this share of the cost, and by [`ERROR`] more.
const RELATIVE_ERROR: f64 = 0.25;
const ERROR: f64 = 0.15;
const MOST_WRONG_WORLDS: usize = WORLDS / 10;

/// Of the median cosine between the distance's gradient and the exact loss's.
const LEAST_COSINE: f64 = 0.9;

/// `row` is the place of the part's vector.
pub fn is_served(vectors: &Vectors, row: usize, worlds: &Worlds, rng: &mut Rng) -> bool {
    let sizes = &worlds.part.sizes;
    let is_wrong = |world: &[usize]| {
        let certainties = sizes.iter().zip(world).flat_map(|(&size, &own)| (0..size).map(move |group| group == own));
        let distance = vectors.of_groups(row, sizes, &certainties.map(f64::from).collect::<Vec<_>>()).0;
        let cost = worlds.cost(world);
        (distance - cost).abs() > ERROR + RELATIVE_ERROR * cost
    };
    if (0..WORLDS).any(|_| is_wrong(worlds.cheapest(rng)))
        || (0..WORLDS).filter(|_| is_wrong(&worlds.any(rng))).count() > MOST_WRONG_WORLDS
    {
        return false;
    }
    let aligned = (0..PREDICTIONS).filter(|_| cosine(vectors, row, worlds, &prediction(sizes, rng)) >= LEAST_COSINE);
    aligned.count() > PREDICTIONS / 2
}

/// The probabilities of each variable's groups, from nearly even to fairly sure.
fn prediction(sizes: &[usize], rng: &mut Rng) -> Beliefs {
    let sharpness = rng.random_range(0.5..3.0);
    let mut logs = Vec::new();
    for &size in sizes {
        let logits: Vec<f64> = (0..size).map(|_| sharpness * rng.random_range(-1.0..1.0)).collect();
        let total = logits.iter().map(|logit| logit.exp()).sum::<f64>().ln();
        logs.extend(logits.iter().map(|logit| logit - total));
    }
    Beliefs::from_logs(logs)
}

/// Between the two gradients by the logits. It is NaN if the distance has none.
fn cosine(vectors: &Vectors, row: usize, worlds: &Worlds, prediction: &Beliefs) -> f64 {
    let Worlds { part, compiled, .. } = worlds;
    let chances = &prediction.probabilities;
    let penalties = compiled.penalties.iter().map(|weight| -weight);
    let mut values: Vec<_> = prediction.logs.iter().copied().chain(penalties).map(LogSum).collect();
    let mut marginals = Vec::new();
    compiled.arithmetic.evaluate(&mut values);
    compiled.arithmetic.flows(&values, &mut marginals);
    let exact: Vec<_> = chances.iter().zip(&marginals).map(|(chance, marginal)| chance - marginal.0.exp()).collect();

    let slopes = vectors.of_groups(row, &part.sizes, chances).1;
    let mut embedded = Vec::new();
    for (first, &size) in part.first_inputs().zip(&part.sizes) {
        let mean = dot(&chances[first..][..size], &slopes[first..][..size]);
        embedded.extend((first..first + size).map(|group| chances[group] * (slopes[group] - mean)));
    }
    dot(&exact, &embedded) / (dot(&exact, &exact) * dot(&embedded, &embedded)).sqrt()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
