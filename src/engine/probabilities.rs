//! Scores that are given as probabilities.

use crate::lang::program::Predict;

/// Logits that need not add up to 1 may lie between 0 and 1 by chance, but hardly this many.
const FEWEST_TELLING_FRACTIONS: usize = 20;

/// What a probability of zero counts as. Models round to zero and trees reach it, and the rules must still get an
/// answer where they allow nothing else.
const LEAST: f64 = 1e-30;

/// How far a probability may lie outside 0 to 1, as sums in single precision do.
const SLACK: f64 = 1e-5;

/// The logits of rows of `width` probabilities. Fails with the place of a row and what is wrong with it.
pub fn logits_of_probabilities(
    numbers: &[impl Copy + Into<f64>],
    width: usize,
    is_one_of: bool,
) -> Result<Vec<f64>, (usize, String)> {
    for (place, row) in numbers.chunks(width).enumerate() {
        fault(row, is_one_of).map_or(Ok(()), |cause| Err((place, cause)))?;
    }
    let logit = |chance: f64| floored(chance).ln() - if is_one_of { 0.0 } else { floored(1.0 - chance).ln() };
    Ok(numbers.iter().map(|&number| logit(number.into())).collect())
}

fn fault(row: &[impl Copy + Into<f64>], is_one_of: bool) -> Option<String> {
    let numbers = || row.iter().map(|&number| number.into());
    if let Some(outside) = numbers().find(|number| *number < -SLACK || *number > 1.0 + SLACK) {
        return Some(format!("hold {outside}"));
    }
    // Enough for probabilities that were rounded to two places.
    let tolerance = (0.01 + 0.005 * row.len() as f64).min(0.5);
    let sum: f64 = numbers().sum();
    (is_one_of && (sum - 1.0).abs() > tolerance).then(|| format!("add up to {sum:.3}, not to 1"))
}

/// Whether scores that were given as logits are almost surely probabilities. Whole numbers say nothing, since people
/// type them as logits, and rows of zeros may be padding.
pub fn look_like_probabilities<'a, T: Copy + Into<f64> + 'a>(
    scores: impl IntoIterator<Item = (&'a Predict, &'a [T])>,
) -> bool {
    let mut fractions = 0;
    let mut has_distribution = false;
    for (predict, numbers) in scores {
        for row in numbers.chunks(predict.values.len()).filter(|row| row.iter().any(|&score| score.into() != 0.0)) {
            if fault(row, predict.is_one_of()).is_some() {
                return false;
            }
            let own = row.iter().filter(|&&score| score.into().fract() > 0.0).count();
            fractions += own;
            has_distribution |= predict.is_one_of() && own > 0;
        }
    }
    has_distribution || fractions >= FEWEST_TELLING_FRACTIONS
}

/// The derivative of a logit by its probability. A logarithm that was floored has none.
pub fn logit_slope(chance: f64, is_one_of: bool) -> f64 {
    let log_slope = |chance: f64| if chance < LEAST { 0.0 } else { floored(chance).recip() };
    log_slope(chance) + if is_one_of { 0.0 } else { log_slope(1.0 - chance) }
}

/// Unlike `max`, this keeps a NaN.
fn floored(chance: f64) -> f64 {
    chance.clamp(LEAST, 1.0)
}
