//! The model that is being taught, as the training loop, the losses and the model folder know it.
//!
//! A kind of model gives its forward pass, its weights and its training step. All else is written once, here. To add a
//! kind, implement [`TargetModel`], and have [`Architecture`] build and load it. [`Descent`](super::learner::Descent)
//! is a training step for any module of burn.

use burn::tensor::Tensor;
use safetensors::tensor::{Dtype, TensorView};

use super::batch::{Batch, Sample};
use super::layers::numbers;
use super::learner::Learner;
use super::{Architecture, Device, LogicLoss};
use crate::data::binary::floats_to_bytes;
use crate::engine::Beliefs;

pub trait TargetModel: Send + Sync {
    fn architecture(&self) -> &Architecture;

    fn device(&self) -> &Device;

    /// A tensor for each of [`Batch::heads`], without dropout.
    fn logits(&self, batch: &Batch) -> Vec<Tensor<2>>;

    /// Sets fixed logits that the heads add to: one for each value of each `predict`.
    fn set_prior(&mut self, logits: Vec<f32>);

    /// All that is saved, by name.
    fn tensors(&self) -> Vec<(String, Tensor<2>)>;

    /// A copy in which each tensor that training changes is replaced. `change` gets and gives them flat, in an order
    /// that checkpoints depend on.
    fn map_weights(&self, change: &mut dyn FnMut(Tensor<1>) -> Tensor<1>) -> Box<dyn TargetModel>;

    /// A copy that records nothing for gradients.
    fn frozen(&self) -> Box<dyn TargetModel>;

    /// Starts to train a copy. Every batch will come from `samples`.
    fn learner(&self, logic: &LogicLoss, samples: &[&Sample], seed: u64) -> Box<dyn Learner>;
}

impl dyn TargetModel + '_ {
    /// The bare model's beliefs about each sample.
    pub fn beliefs(&self, samples: &[&Sample]) -> Vec<Beliefs> {
        let rows_at_once = if self.device().is_gpu() { 16_384 } else { 512 };
        let frozen = self.frozen();
        let mut rows = 0;
        let batches = samples.chunk_by(|sample, _| {
            rows += sample.inputs.rows;
            rows < rows_at_once || std::mem::take(&mut rows) == 0
        });
        let beliefs = |samples: &[&Sample]| {
            let batch = Batch::new(samples.to_vec());
            batch.beliefs(&frozen.logits(&batch))
        };
        self.device().map(batches.collect(), beliefs).into_iter().flatten().collect()
    }

    /// All that training changes, as one list.
    pub fn flat_weights(&self) -> Vec<f32> {
        let mut all = Vec::new();
        self.map_weights(&mut |weights| {
            all.extend(weights.to_data().iter::<f32>());
            weights
        });
        all
    }

    /// `None` if there are not as many numbers as weights.
    pub(super) fn with_flat_weights(&self, mut numbers: &[f32]) -> Option<Box<dyn TargetModel>> {
        (numbers.len() == self.flat_weights().len()).then(|| self.map_weights(&mut |old| take_like(&mut numbers, &old)))
    }

    pub fn to_safetensors(&self) -> Vec<u8> {
        let store =
            |(name, tensor): (String, Tensor<2>)| (name, tensor.dims().to_vec(), floats_to_bytes(&numbers(tensor)));
        let stored: Vec<_> = self.frozen().tensors().into_iter().map(store).collect();
        let views = stored.iter().map(|(name, shape, bytes)| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytes).expect("the bytes match the shape"))
        });
        safetensors::serialize(views, None).expect("the tensors are well formed")
    }
}

/// The first of `numbers`, as a tensor of the size and device of `like`.
pub(super) fn take_like(numbers: &mut &[f32], like: &Tensor<1>) -> Tensor<1> {
    Tensor::from_floats(numbers.split_off(..like.dims()[0]).expect("they were counted"), &like.device())
}
