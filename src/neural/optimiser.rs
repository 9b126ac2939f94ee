//! AdamW under a rate that warms up and then falls along a half cosine.

use burn::module::Module;
use burn::optim::{AdamWConfig, GradientsParams, ModuleOptimizer};
use burn::tensor::Tensor;

const WARM_UP_SHARE: f64 = 0.03;

pub struct Optimiser {
    adam: ModuleOptimizer,
    peak_rate: f64,
    steps: usize,
}

impl Optimiser {
    pub fn new(peak_rate: f64, weight_decay: f64, steps: usize) -> Self {
        Self {
            adam: AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(weight_decay as f32).init(),
            peak_rate,
            steps,
        }
    }

    /// The share of the peak rate at `step`, which counts from 0.
    pub fn pace(&self, step: usize) -> f64 {
        let elapsed = (step as f64 + 0.5) / self.steps as f64;
        (elapsed / WARM_UP_SHARE).min(0.5 + 0.5 * (std::f64::consts::PI * elapsed).cos())
    }

    pub fn descend<M: Module>(&mut self, step: usize, module: M, loss: &Tensor<1>) -> M {
        let gradients = GradientsParams::from_grads(loss.backward(), &module);
        self.adam.step(self.peak_rate * self.pace(step), module, gradients)
    }
}
