//! Scores that are given as probabilities.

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
    // Enough for probabilities that were rounded to two places.
    let tolerance = (0.01 + 0.005 * width as f64).min(0.5);
    for (place, row) in numbers.chunks(width).enumerate() {
        let row = || row.iter().map(|&number| number.into());
        if let Some(outside) = row().find(|number| *number < -SLACK || *number > 1.0 + SLACK) {
            return Err((place, format!("hold {outside}")));
        }
        let sum: f64 = row().sum();
        if is_one_of && (sum - 1.0).abs() > tolerance {
            return Err((place, format!("add up to {sum:.3}, not to 1")));
        }
    }
    let logit = |chance: f64| floored(chance).ln() - if is_one_of { 0.0 } else { floored(1.0 - chance).ln() };
    Ok(numbers.iter().map(|&number| logit(number.into())).collect())
}

/// The derivative of a logit by its probability.
pub fn logit_slope(chance: f64, is_one_of: bool) -> f64 {
    floored(chance).recip() + if is_one_of { 0.0 } else { floored(1.0 - chance).recip() }
}

/// Unlike `max`, this keeps a NaN.
fn floored(chance: f64) -> f64 {
    chance.clamp(LEAST, 1.0)
}
