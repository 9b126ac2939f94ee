//! Decides whether the trained embedder serves a part, by comparing its distance with what that stands for: the
//! expected cost of a prediction, found here by listing every world.
//!
//! Ordering triplets of worlds is not enough: an embedder can do that on a count that it cannot represent.

use rand::RngExt;

use super::distance::Vectors;
use crate::base::lanes::dot;
use crate::base::random::Rng;
use crate::ground::Part;
use crate::lang::program::unflatten;
use crate::nn::embedder::Worlds;

/// A part with more worlds is not examined, and so not served.
const MOST_WORLDS: usize = 20_000;

/// How many predictions of each kind are tried.
const TRIALS: usize = 31;

/// A distance may differ from the cost by this share of the cost, and by [`ERROR`] more.
const RELATIVE_ERROR: f64 = 0.25;
const ERROR: f64 = 0.15;
const MOST_MISSES: usize = TRIALS / 10;

/// Of the median cosine between the gradients of the distance and of the cost.
const LEAST_COSINE: f64 = 0.95;

/// `None` if they are too many to examine.
pub fn world_count(part: &Part) -> Option<usize> {
    part.sizes.iter().try_fold(1, |count: usize, &size| count.checked_mul(size).filter(|&count| count <= MOST_WORLDS))
}

/// `row` is the place of the part's vector.
pub fn is_served(vectors: &Vectors, row: usize, worlds: &Worlds, rng: &mut Rng) -> bool {
    let part = worlds.part;
    let is_close = |distance: f64, cost: f64| (distance - cost).abs() <= ERROR + RELATIVE_ERROR * cost;
    let fits_world = |world: &[usize]| {
        let certain = part.sizes.iter().zip(world).flat_map(|(&size, &own)| (0..size).map(move |group| group == own));
        is_close(vectors.of_groups(row, &part.sizes, &certain.map(f64::from).collect::<Vec<_>>()).0, worlds.cost(world))
    };
    let vanishes_where_kept = (0..TRIALS).all(|_| fits_world(worlds.cheapest(rng)));
    if !vanishes_where_kept || (0..TRIALS).filter(|_| !fits_world(&worlds.any(rng))).count() > MOST_MISSES {
        return false;
    }
    let costs = listed_costs(worlds);
    let mut misses = 0;
    let mut aligned = 0;
    for _ in 0..TRIALS {
        let chances = soft_prediction(part, rng);
        let (distance, distance_slopes) = vectors.of_groups(row, &part.sizes, &chances);
        let (cost, cost_slopes) = expected_cost(&costs, &chances);
        let [found, wanted] = [distance_slopes, cost_slopes].map(|slopes| by_logits(part, &chances, &slopes));
        let cosine = dot(&found, &wanted) / (dot(&found, &found) * dot(&wanted, &wanted)).sqrt();
        misses += usize::from(!is_close(distance, cost));
        aligned += usize::from(cosine >= LEAST_COSINE);
    }
    misses <= MOST_MISSES && aligned > TRIALS / 2
}

/// Each world, as its groups numbered through the part, with its cost.
fn listed_costs(worlds: &Worlds) -> Vec<(Vec<usize>, f64)> {
    let part = worlds.part;
    let priced = |number| {
        let world: Vec<_> = unflatten(number, &part.sizes).into_iter().map(|group| group as usize).collect();
        (world.iter().zip(part.first_inputs()).map(|(group, first)| first + group).collect(), worlds.cost(&world))
    };
    (0..world_count(part).expect("only such parts are trained on")).map(priced).collect()
}

/// The probabilities of each variable's groups, from nearly even to fairly sure.
fn soft_prediction(part: &Part, rng: &mut Rng) -> Vec<f64> {
    let sharpness = rng.random_range(0.5..3.0);
    let mut chances = Vec::new();
    for &size in &part.sizes {
        let odds: Vec<_> = (0..size).map(|_| f64::exp(sharpness * rng.random_range(-1.0..1.0))).collect();
        let total: f64 = odds.iter().sum();
        chances.extend(odds.iter().map(|odds| odds / total));
    }
    chances
}

/// Also its derivative by each group's probability.
fn expected_cost(costs: &[(Vec<usize>, f64)], chances: &[f64]) -> (f64, Vec<f64>) {
    let mut total = 0.0;
    let mut slopes = vec![0.0; chances.len()];
    for (groups, cost) in costs {
        let share = cost * groups.iter().map(|&group| chances[group]).product::<f64>();
        total += share;
        groups.iter().for_each(|&group| slopes[group] += share / chances[group]);
    }
    (total, slopes)
}

/// Takes derivatives by the groups' probabilities back through each variable's softmax.
fn by_logits(part: &Part, chances: &[f64], slopes: &[f64]) -> Vec<f64> {
    let variable = |(first, &size): (usize, &usize)| {
        let mean: f64 = dot(&chances[first..][..size], &slopes[first..][..size]);
        (first..first + size).map(move |group| chances[group] * (slopes[group] - mean))
    };
    part.first_inputs().zip(&part.sizes).flat_map(variable).collect()
}
