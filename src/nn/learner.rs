//! A network in training, behind which the step runs in burn or fused on the CPU.

use burn::tensor::Tensor;

use super::batch::{Batch, Sample};
use super::dropout::Masks;
use super::features::Resident;
use super::fused::Fused;
use super::host_loss::BatchLoss;
use super::layers::matrix;
use super::loss::LogicLoss;
use super::mlp::{CATEGORY_WIDTH, Mlp};
use super::optimiser::{Optimiser, Update, map_weights};
use crate::engine::Beliefs;

#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// It has at least one row.
    pub batch: &'a Batch<'a>,
    pub masks: &'a Masks<'a>,
    pub loss: &'a BatchLoss<'a>,
    pub update: Update,
    pub wants_beliefs: bool,
}

pub trait Learner {
    /// Returns, at least if they are wanted, the beliefs that the loss was computed from.
    fn step(&mut self, step: Step) -> Vec<Beliefs>;

    /// The sum of the losses since this was last asked.
    fn take_loss(&mut self) -> f64;

    fn mlp(&self) -> Mlp;

    /// The weights and the optimiser's state.
    fn save(&mut self) -> Vec<f32>;

    /// `None` if they were saved by a learner of another shape.
    fn restore(&mut self, numbers: &[f32]) -> Option<()>;
}

/// Every batch must come from `samples`.
pub fn learner(mlp: Mlp, logic: &LogicLoss, samples: &[&Sample]) -> Box<dyn Learner> {
    if mlp.device.is_fused && logic.runs_on_host() {
        return Box::new(Fused::new(mlp));
    }
    let upload = || Resident::upload(samples, mlp.architecture.features, &mlp.device.recording());
    let features = if mlp.device.is_fused { None } else { upload() };
    Box::new(InBurn { optimiser: Optimiser::new(0.0, 0.0, 0, &mlp.device), features, mlp, total_loss: None })
}

struct InBurn {
    mlp: Mlp,
    optimiser: Optimiser,
    features: Option<Resident>,
    /// Summed on the device, so that a step does not wait for it.
    total_loss: Option<Tensor<1>>,
}

impl InBurn {
    /// The categories' vectors and their two moments, flat.
    fn category_state(&self) -> Option<[Tensor<1>; 3]> {
        let values = self.mlp.network.categories.as_ref()?.val().inner().reshape([-1]);
        let zeros = || [values.zeros_like(), values.zeros_like()];
        let [means, squares] = self.optimiser.moments.last().cloned().unwrap_or_else(zeros);
        Some([values, means, squares])
    }

    /// A step leaves alone the categories that its batch lacks, as the fused step does.
    fn restore_absent_categories(&mut self, before: [Tensor<1>; 3], batch: &Batch) {
        let (Some(after), Some(moments)) = (self.category_state(), self.optimiser.moments.last_mut()) else { return };
        let shape = [self.mlp.architecture.categories, CATEGORY_WIDTH];
        let mut absent = vec![1.0; shape[0]];
        batch.samples.iter().flat_map(|it| &it.inputs.categories).for_each(|&category| absent[category as usize] = 0.0);
        let is_absent = matrix(absent, 1, &before[0].device()).expand(shape).reshape([-1]).greater_elem(0.0);
        let [values, means, squares] =
            std::array::from_fn(|at| after[at].clone().mask_where(is_absent.clone(), before[at].clone()));
        *moments = [means, squares];
        let vectors = self.mlp.network.categories.take();
        self.mlp.network.categories = vectors.map(|vectors| map_weights(vectors, |_| values.clone()));
    }
}

impl Learner for InBurn {
    fn step(&mut self, Step { batch, masks, loss, update, wants_beliefs }: Step) -> Vec<Beliefs> {
        let logits = self.mlp.logits(batch, Some(masks), self.features.as_ref());
        let beliefs = if wants_beliefs { batch.beliefs(&logits) } else { Vec::new() };
        if let Some(loss) = loss.logic.total(loss.logic_weight, loss.weights, batch, &logits) {
            let before = self.category_state();
            self.mlp.network = self.optimiser.descend_by(update, self.mlp.network.clone(), &loss);
            before.into_iter().for_each(|before| self.restore_absent_categories(before, batch));
            self.total_loss = Some(self.total_loss.take().into_iter().fold(loss.inner(), |sum, earlier| sum + earlier));
        }
        beliefs
    }

    fn take_loss(&mut self) -> f64 {
        self.total_loss.take().map_or(0.0, |total| total.into_scalar::<f32>().into())
    }

    fn mlp(&self) -> Mlp {
        self.mlp.clone()
    }

    fn save(&mut self) -> Vec<f32> {
        let moments = self
            .optimiser
            .moments
            .iter()
            .flatten()
            .flat_map(|moment| moment.to_data().iter::<f32>().collect::<Vec<_>>());
        let mut numbers = self.mlp.flat_weights();
        let count = numbers.len();
        numbers.extend(moments);
        // Before the first step there are no moments, which is to say that they are zero.
        numbers.resize(3 * count, 0.0);
        numbers
    }

    fn restore(&mut self, numbers: &[f32]) -> Option<()> {
        let (weights, mut moments) = numbers.split_at(numbers.len() / 3);
        self.mlp = self.mlp.with_flat_weights(weights)?;
        self.optimiser.moments.clear();
        map_weights(self.mlp.network.clone(), |values| {
            let mut next = || moments.split_off(..values.dims()[0]).expect("there are two moments for each weight");
            self.optimiser.moments.push([next(), next()].map(|moment| Tensor::from_floats(moment, &values.device())));
            values
        });
        Some(())
    }
}
