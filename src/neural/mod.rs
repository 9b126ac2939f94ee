//! The target model, the embedders and their training. Nothing else uses burn.

mod awake;
mod batch;
mod circuits;
mod device;
mod dropout;
pub mod embedder;
pub mod entail;
mod features;
mod fused;
pub mod host_loss;
#[cfg(feature = "kernels")]
mod launch;
mod layers;
mod learner;
mod loss;
mod mlp;
mod mlp_file;
mod optimiser;
mod outside;
#[cfg(feature = "kernels")]
mod precise;
mod resnet;
mod rule_weights;
mod sparse;
mod train;

pub use batch::{Inputs, Sample};
pub use burn::tensor::Tensor;
pub use circuits::Circuits;
pub use device::{Device, DeviceChoice};
pub use layers::VectorTable;
pub use loss::LogicLoss;
pub use mlp::{Architecture, Mlp};
pub use outside::with_outside_gradient;
pub use resnet::ResNet;
pub use rule_weights::Evidence;
pub use train::{Books, Epoch, Saver, Snapshot, Trained, Trainer};
