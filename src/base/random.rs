//! Seeded randomness.

use rand::SeedableRng;

/// Its output is fixed across versions and platforms, so a seed keeps its meaning.
pub type Rng = rand_pcg::Pcg64Mcg;

/// Each use of randomness has a stream of its own, so that choosing another loss changes neither
/// the split, nor the first weights, nor the order of the labelled examples.
#[derive(Clone, Copy)]
pub enum Stream {
    Split,
    Weights,
    Labelled,
    Unlabelled,
    Dropout,
    Embedder,
    Negatives,
    Formulas,
    Sweeps,
}

impl Stream {
    pub fn rng(self, seed: u64) -> Rng {
        Rng::seed_from_u64(seed << 4 | self as u64)
    }

    /// One for each of many items, so that they can be handled in any order.
    pub fn rng_of(self, seed: u64, item: usize) -> Rng {
        Rng::from_rng(&mut Rng::new(u128::from(seed << 4 | self as u64) << 64 | (item as u128) << 1))
    }
}
