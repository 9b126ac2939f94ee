//! The target model, the embedders and their training. Nothing else uses burn.

mod batch;
mod circuits;
mod device;
pub mod embedder;
mod layers;
mod loss;
mod mlp;
mod optimiser;
mod rule_weights;
mod sparse;
mod train;

pub use batch::{Inputs, Sample};
pub use circuits::Circuits;
pub use device::{Device, DeviceChoice};
pub use layers::VectorTable;
pub use loss::LogicLoss;
pub use mlp::{Architecture, Mlp};
pub use rule_weights::Evidence;
pub use train::{Trained, Trainer};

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
}

impl Stream {
    pub fn rng(self, seed: u64) -> Rng {
        Rng::seed_from_u64(seed << 4 | self as u64)
    }
}
