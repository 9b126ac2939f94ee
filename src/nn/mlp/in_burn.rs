//! The MLP's training step in burn, which a GPU runs and the fused step answers to.

use burn::tensor::Tensor;

use super::dropout::Dropout;
use super::features::Resident;
use super::{CATEGORY_WIDTH, Mlp, Network};
use crate::engine::Beliefs;
use crate::nn::TargetModel;
use crate::nn::batch::{Batch, Sample};
use crate::nn::layers::matrix;
use crate::nn::learner::{Descent, Learner, Step};
use crate::nn::optimiser::map_weights;

pub struct InBurn {
    /// The network as it started, for its shape.
    template: Mlp,
    descent: Descent<Network>,
    dropout: Dropout,
    features: Option<Resident>,
}

impl InBurn {
    pub fn new(mlp: Mlp, dropout: Dropout, samples: &[&Sample]) -> Self {
        let upload = || Resident::upload(samples, mlp.architecture.features, &mlp.device.recording());
        let features = if mlp.device.is_fused { None } else { upload() };
        Self { descent: Descent::new(mlp.network.clone(), &mlp.device), template: mlp, dropout, features }
    }

    /// The categories' vectors and their two moments, flat.
    fn category_state(&self) -> Option<[Tensor<1>; 3]> {
        let values = self.descent.module.categories.as_ref()?.val().inner().reshape([-1]);
        let zeros = || [values.zeros_like(), values.zeros_like()];
        let [means, squares] = self.descent.optimiser.moments.last().cloned().unwrap_or_else(zeros);
        Some([values, means, squares])
    }

    /// A step leaves alone the categories that its batch lacks, as the fused step does.
    fn restore_absent_categories(&mut self, before: [Tensor<1>; 3], batch: &Batch) {
        let (Some(after), Some(moments)) = (self.category_state(), self.descent.optimiser.moments.last_mut()) else {
            return;
        };
        let shape = [self.template.architecture.categories, CATEGORY_WIDTH];
        let mut absent = vec![1.0; shape[0]];
        batch.samples.iter().flat_map(|it| &it.inputs.categories).for_each(|&category| absent[category as usize] = 0.0);
        let is_absent = matrix(absent, 1, &before[0].device()).expand(shape).reshape([-1]).greater_elem(0.0);
        let [values, means, squares] =
            std::array::from_fn(|at| after[at].clone().mask_where(is_absent.clone(), before[at].clone()));
        *moments = [means, squares];
        let vectors = self.descent.module.categories.take();
        self.descent.module.categories = vectors.map(|vectors| map_weights(vectors, |_| values.clone()));
    }
}

impl Learner for InBurn {
    fn step(&mut self, step: Step) -> Vec<Beliefs> {
        let masks = self.dropout.masks(step.number, step.batch);
        let architecture = &self.template.architecture;
        let logits = self.descent.module.logits(architecture, step.batch, Some(&masks), self.features.as_ref());
        let before = self.category_state();
        let beliefs = self.descent.step(step, &logits);
        before.into_iter().for_each(|before| self.restore_absent_categories(before, step.batch));
        beliefs
    }

    fn take_loss(&mut self) -> f64 {
        self.descent.take_loss()
    }

    fn model(&self) -> Box<dyn TargetModel> {
        self.template.with_network(self.descent.module.clone())
    }

    fn save(&mut self) -> Vec<f32> {
        self.descent.save()
    }

    fn restore(&mut self, numbers: &[f32]) -> Option<()> {
        self.descent.restore(numbers)
    }
}
