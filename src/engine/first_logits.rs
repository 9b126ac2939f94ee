//! Finds the logits that give wanted frequencies once the rules are applied.
//!
//! Rules distort a bare distribution: under a hierarchy, a label with many descendants is in most
//! worlds. A conditioned network that starts from these logits need not spend its training undoing that.

use super::{Beliefs, Entry, Query, posteriors};

const ROUNDS: usize = 200;

/// Coupled values are all corrected at once, so each takes only part of its step.
const DAMPING: f64 = 0.2;

/// Keeps the logarithm of a marginal finite. One of exactly 0 is fixed by the rules, and left alone.
const SMALLEST: f64 = 1e-12;

/// Iterative proportional fitting, toward the distribution of `wanted`. The entries must share one layout.
pub fn logits_for_marginals(entries: &[&Entry], wanted: &[f32]) -> Vec<f32> {
    let layout = &entries[0].layout;
    let mut logits = wanted.to_vec();
    let target = Beliefs::from_flat(layout, wanted);
    // For each logit: its value, and for a yes-or-no variable its "no".
    let positions =
        layout.logit_positions().map(|at| (at, (!layout.blocks()[layout.block_at(at)].is_one_of).then(|| at - 1)));
    let mut last_error = f64::INFINITY;
    for _ in 0..ROUNDS {
        let beliefs = Beliefs::from_flat(layout, &logits);
        let found = posteriors(&entries.iter().map(|entry| Query::new(entry, &beliefs)).collect::<Vec<_>>());
        let mean = |position: usize| {
            found.iter().map(|posterior| posterior.marginals[position]).sum::<f64>() / found.len() as f64
        };
        let gap = |position: usize| {
            if mean(position) == 0.0 { 0.0 } else { target.logs[position] - mean(position).max(SMALLEST).ln() }
        };
        let steps: Vec<_> =
            positions.clone().map(|(position, opposite)| gap(position) - opposite.map_or(0.0, gap)).collect();
        // Where labels break hard rules the frequencies cannot be met, and going on would only inflate the logits.
        let error = steps.iter().map(|step| step.abs()).sum::<f64>();
        if error > 0.99 * std::mem::replace(&mut last_error, error) && error < steps.len() as f64 {
            break;
        }
        logits.iter_mut().zip(steps).for_each(|(logit, step)| *logit += (DAMPING * step.clamp(-2.0, 2.0)) as f32);
    }
    logits
}
