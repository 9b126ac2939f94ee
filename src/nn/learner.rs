//! A model in training, and the part of a step in burn that is the same for every model.

use burn::module::Module;
use burn::tensor::Tensor;

use super::Device;
use super::batch::Batch;
use super::host_loss::BatchLoss;
use super::optimiser::{Optimiser, Update, map_weights};
use super::target::{TargetModel, take_like};
use crate::engine::Beliefs;

#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// From 0. Whatever is random in a step must depend on this and the seed alone, so that a run can be resumed.
    pub(super) number: usize,
    /// It has at least one row.
    pub(super) batch: &'a Batch<'a>,
    pub(super) loss: &'a BatchLoss<'a>,
    pub(super) update: Update,
    pub(super) wants_beliefs: bool,
}

pub trait Learner {
    /// Returns, at least if they are wanted, the beliefs that the loss was computed from.
    fn step(&mut self, step: Step) -> Vec<Beliefs>;

    /// The sum of the losses since this was last asked.
    fn take_loss(&mut self) -> f64;

    /// The model as it is now.
    fn model(&self) -> Box<dyn TargetModel>;

    /// The weights and the optimiser's state.
    fn save(&mut self) -> Vec<f32>;

    /// `None` if they were saved by a learner of another shape.
    fn restore(&mut self, numbers: &[f32]) -> Option<()>;
}

/// A module of burn with its optimiser.
pub struct Descent<M> {
    pub module: M,
    pub optimiser: Optimiser,
    /// Summed on the device, so that a step does not wait for it.
    total_loss: Option<Tensor<1>>,
}

impl<M: Module> Descent<M> {
    pub fn new(module: M, device: &Device) -> Self {
        Self { module, optimiser: Optimiser::new(0.0, 0.0, 0, device), total_loss: None }
    }

    /// As [`Learner::step`], given the module's logits for the batch.
    pub fn step(
        &mut self,
        Step { batch, loss, update, wants_beliefs, .. }: Step,
        logits: &[Tensor<2>],
    ) -> Vec<Beliefs> {
        let beliefs = if wants_beliefs { batch.beliefs(logits) } else { Vec::new() };
        if let Some(loss) = loss.logic.total(loss.logic_weight, loss.weights, batch, logits) {
            self.module = self.optimiser.descend_by(update, self.module.clone(), &loss);
            self.total_loss = Some(self.total_loss.take().into_iter().fold(loss.inner(), |sum, earlier| sum + earlier));
        }
        beliefs
    }

    pub fn take_loss(&mut self) -> f64 {
        self.total_loss.take().map_or(0.0, |total| total.into_scalar::<f32>().into())
    }

    /// All weights, then the two moments of each tensor.
    pub fn save(&self) -> Vec<f32> {
        let mut numbers = Vec::new();
        map_weights(self.module.clone(), |weights| {
            numbers.extend(weights.to_data().iter::<f32>());
            weights
        });
        let count = numbers.len();
        self.optimiser.moments.iter().flatten().for_each(|moment| numbers.extend(moment.to_data().iter::<f32>()));
        // Before the first step there are no moments, which is to say that they are zero.
        numbers.resize(3 * count, 0.0);
        numbers
    }

    pub fn restore(&mut self, numbers: &[f32]) -> Option<()> {
        (numbers.len() == self.save().len()).then_some(())?;
        let (mut weights, mut moments) = numbers.split_at(numbers.len() / 3);
        self.optimiser.moments.clear();
        self.module = map_weights(self.module.clone(), |old| {
            self.optimiser.moments.push([take_like(&mut moments, &old), take_like(&mut moments, &old)]);
            take_like(&mut weights, &old)
        });
        Some(())
    }
}
