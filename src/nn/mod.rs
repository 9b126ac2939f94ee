//! The target model, the embedders and their training. Nothing else uses burn.

mod batch;
mod circuits;
mod device;
pub mod embedder;
pub mod entail;
mod external_gradient;
#[cfg(feature = "kernels")]
mod full_precision;
mod fused;
mod host_loss;
#[cfg(feature = "kernels")]
mod launch;
mod layers;
mod learner;
mod library;
mod loss;
mod mlp;
mod optimiser;
mod resnet;
mod rule_weights;
mod sparse;
mod spinning;
mod target;
mod train;

pub use batch::{Inputs, Sample};
pub use burn::tensor::Tensor;
pub use circuits::Circuits;
pub use device::{Device, DeviceChoice};
pub use layers::VectorTable;
pub use loss::LogicLoss;
pub use mlp::{Architecture, DropoutShares};
pub use resnet::ResNet;
pub use rule_weights::Evidence;
pub use target::TargetModel;
pub use train::{Epoch, LoopState, Saver, Snapshot, Trained, Trainer};
