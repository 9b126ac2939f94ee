//! A fixed vector for a formula: the exact parity moments of its models. Nothing in it is trained.
//!
//! In each channel a false literal is −1 if its variable belongs to that channel's set, and every
//! other leaf is 1. On a d-DNNF the root is then the sum, over all models, of that set's parity.
//! If the channels suffice for every set, the vector determines the formula. Otherwise they go to
//! single variables and to pairs: the models' means and covariances.

use crate::compile::circuit::{Arithmetic, Lanes};

/// How many numbers [`Moments::evidence`] gives for each variable.
pub const EVIDENCE: usize = 14;
/// The first of those, which read only that variable's marginal.
pub const MARGINAL_EVIDENCE: usize = 2;
/// Keeps logarithms and inverses finite where the formula fixes a variable.
const SMOOTHING: f64 = 1e-3;
const LANES: usize = 8;

pub struct Moments {
    /// The variables of each channel, from the empty set up.
    sets: Vec<Vec<usize>>,
    /// q(formula): the number of models, then the mean parity of each other set.
    pub vector: Vec<f64>,
    variables: usize,
}

impl Moments {
    /// `None` if there are too few channels to give each variable one. The circuit must have a model.
    pub fn new(circuit: &Arithmetic, channels: usize) -> Option<Self> {
        let variables = circuit.input_count() / 2;
        let sets = sets(variables, channels)?;
        let mut vector = Vec::new();
        for sets in sets.chunks(LANES) {
            let mut leaves = vec![Lanes([1.0; LANES]); 2 * variables];
            for (lane, set) in sets.iter().enumerate() {
                set.iter().for_each(|variable| leaves[2 * variable].0[lane] = -1.0);
            }
            vector.extend(&circuit.evaluate(&mut leaves).0[..sets.len()]);
        }
        let models = vector[0];
        vector[1..].iter_mut().for_each(|sum| *sum /= models);
        Some(Self { sets, vector, variables })
    }

    /// Whether every set of variables has a channel. The vector then determines the formula, and
    /// [`evidence`](Self::evidence) holds the very answer that a classifier is asked for.
    pub fn are_complete(variables: usize, channels: usize) -> bool {
        variables <= channels.ilog2() as usize
    }

    /// q(assignment), the AND of its literals.
    fn embed(&self, values: &[bool]) -> impl Iterator<Item = f64> {
        self.sets.iter().map(|set| set.iter().map(|&variable| if values[variable] { 1.0 } else { -1.0 }).product())
    }

    /// The mean squared difference between the two vectors' parities.
    pub fn distance(&self, values: &[bool]) -> f64 {
        let gaps = self.embed(values).zip(&self.vector).skip(1).map(|(own, mean)| (own - mean).powi(2));
        gaps.sum::<f64>() / (self.sets.len() - 1) as f64
    }

    /// What a classifier is told: for each variable, how well its value agrees with the formula's
    /// vector, alone and given the other values. The circuit plays no part in this.
    pub fn evidence(&self, values: &[bool]) -> Vec<f32> {
        let size = self.variables;
        // Signs are turned so that +1 means agreeing with the assignment.
        let agreements: Vec<_> = self.embed(values).zip(&self.vector).map(|(own, mean)| own * mean).collect();
        let (means, mut covariance) = (&agreements[1..=size], vec![vec![0.0; size]; size]);
        for (set, agreement) in self.sets.iter().zip(&agreements) {
            match set[..] {
                [a] => covariance[a][a] = 1.0 - agreement * agreement + SMOOTHING,
                [a, b] => (covariance[a][b], covariance[b][a]) = [agreement - means[a] * means[b]; 2].into(),
                _ => {}
            }
        }
        let precision = inverse(covariance.clone());
        // With every set present, this is 1 for a model and 0 for any other assignment.
        let membership = agreements[0] * (1.0 + agreements[1..].iter().sum::<f64>()) / agreements.len() as f64;
        let log = |probability: f64| (probability.max(0.0) + SMOOTHING).ln() / 3.0;
        let chance = |a: usize| (1.0 + means[a]) / 2.0;
        let of_variable = |a: usize| -> [f64; EVIDENCE] {
            let others = || (0..size).filter(move |&b| b != a);
            let both = |b: usize| log(chance(a) * chance(b) + covariance[a][b] / 4.0);
            let lift = |b: usize| both(b) - log(chance(a)) - log(chance(b));
            let surprise: f64 = (0..size).map(|b| precision[a][b] * (1.0 - means[b])).sum();
            let mut ties: Vec<_> =
                others().map(|b| precision[a][b] / (precision[a][a] * precision[b][b]).sqrt()).collect();
            ties.sort_by(|left, right| right.total_cmp(left));
            let tie = |rank: usize| 3.0 * ties.get(rank).unwrap_or(&0.0);
            [
                log(chance(a)),
                means[a],
                surprise / precision[a][a],
                (surprise / precision[a][a].sqrt()).clamp(-8.0, 8.0) / 2.0,
                precision[a][a].ln() / 3.0,
                others().map(lift).sum::<f64>() / 2.0,
                others().map(lift).fold(0.0, f64::min),
                others().map(both).fold(0.0, f64::min),
                tie(0),
                tie(1),
                tie(size.saturating_sub(2)),
                ties.iter().map(|tie| tie.max(0.0)).sum(),
                membership.clamp(-1.0, 1.0),
                agreements[0].ln() / size as f64,
            ]
        };
        (0..size).flat_map(of_variable).map(|number| number as f32).collect()
    }
}

/// The empty set and the single variables come first. Where not all pairs fit, only those within
/// blocks of variables are kept, since a covariance with scattered gaps may have no inverse.
fn sets(variables: usize, channels: usize) -> Option<Vec<Vec<usize>>> {
    let singles = std::iter::once(Vec::new()).chain((0..variables).map(|variable| vec![variable]));
    if Moments::are_complete(variables, channels) {
        let members = |bits: usize| (0..variables).filter(|variable| bits >> variable & 1 == 1).collect();
        return Some(
            singles.chain((0..1_usize << variables).filter(|bits| bits.count_ones() > 1).map(members)).collect(),
        );
    }
    let pairs = |block: usize| (0..variables).flat_map(move |a| (a - a % block..a).map(move |b| vec![b, a]));
    let spare = channels.checked_sub(1 + variables)?;
    let block = (1..=variables).take_while(|&block| pairs(block).count() <= spare).last()?;
    Some(singles.chain(pairs(block)).collect())
}

/// Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix.
fn inverse(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for pivot in 0..matrix.len() {
        let scale = std::mem::replace(&mut matrix[pivot][pivot], 1.0).recip();
        matrix[pivot].iter_mut().for_each(|entry| *entry *= scale);
        let pivot_row = matrix[pivot].clone();
        for (_, row) in matrix.iter_mut().enumerate().filter(|&(index, _)| index != pivot) {
            let factor = std::mem::take(&mut row[pivot]);
            row.iter_mut().zip(&pivot_row).for_each(|(entry, above)| *entry -= factor * above);
        }
    }
    matrix
}
