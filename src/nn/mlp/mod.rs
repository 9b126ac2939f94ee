//! A multilayer perceptron with one head for each `predict`.
//!
//! It reads a row of features. Two inputs of learned vectors may join it: a table's categories follow the features, and
//! a scene's [`classes`] add to the first layer's outputs.

mod classes;
mod dropout;
mod features;
mod file;
mod fused;
mod in_burn;

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use classes::ClassInput;
pub use dropout::DropoutShares;
use dropout::{Dropout, Masks};
use features::Resident;
use fused::Fused;
use in_burn::InBurn;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Sample};
use super::layers::{Dense, VectorTable, Weights, matrix, uniform, weights};
use super::learner::Learner;
use super::optimiser::map_weights;
use super::sparse::Rows;
use super::{Device, LogicLoss, TargetModel};
use crate::base::random::Stream;

/// The width of a category's learned vector. A row's vectors are added up, and follow its features.
const CATEGORY_WIDTH: usize = 32;

/// They start near zero, which is what a category that training never saw adds.
const FIRST_CATEGORY_SIZE: f32 = 0.01;

/// The shape of a network, which is saved with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    /// The number of classes and the width of their vectors, if classes are an input.
    pub classes: Option<(usize, usize)>,
    /// How many categories have a learned vector.
    #[serde(default)]
    pub categories: usize,
    pub features: usize,
    pub hidden: Vec<usize>,
    /// The number of logits in a row, for each `predict`.
    pub heads: Vec<usize>,
}

impl Architecture {
    /// From the features through the hidden layers to the logits.
    fn widths(&self) -> Vec<usize> {
        let inputs = self.features + if self.categories > 0 { CATEGORY_WIDTH } else { 0 };
        [&[inputs], self.hidden.as_slice(), &[self.heads.iter().sum()]].concat()
    }

    pub fn weight_count(&self) -> usize {
        let widths = self.widths();
        let classes = self.classes.map_or(0, |(count, dimension)| (count + 2 * widths[1]) * dimension);
        classes
            + self.categories * CATEGORY_WIDTH
            + widths.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum::<usize>()
    }

    /// The model before training. `vectors` must match `classes`.
    pub fn build(
        self,
        vectors: Option<&VectorTable>,
        dropout: DropoutShares,
        seed: u64,
        device: &Device,
    ) -> Box<dyn TargetModel> {
        let rng = &mut Stream::Weights.rng(seed);
        let recording = &device.recording();
        let widths = self.widths();
        let classes = vectors.map(|table| ClassInput::new(table, widths[1], rng, recording));
        let layers = widths.windows(2).map(|pair| Dense::new(pair[0], pair[1], rng, recording)).collect();
        let vectors = uniform(self.categories * CATEGORY_WIDTH, FIRST_CATEGORY_SIZE, rng);
        let categories = (!vectors.is_empty()).then(|| weights(vectors, CATEGORY_WIDTH, recording));
        let network = Network { classes, layers, categories, prior: None };
        Box::new(Mlp { architecture: self, network, dropout, device: device.clone() })
    }
}

#[derive(Clone)]
struct Mlp {
    architecture: Architecture,
    network: Network,
    dropout: DropoutShares,
    device: Device,
}

/// Checkpoints depend on the order of the fields.
#[derive(Module, Debug)]
struct Network {
    classes: Option<ClassInput>,
    /// The hidden layers, then all heads as one.
    layers: Vec<Dense>,
    /// A row for each category. It is the last parameter.
    categories: Option<Weights>,
    /// Fixed logits that the heads add to. Weight decay then pulls toward these, not toward even odds.
    prior: Option<Tensor<2>>,
}

impl Mlp {
    fn with_network(&self, network: Network) -> Box<dyn TargetModel> {
        Box::new(Self { network, ..self.clone() })
    }
}

impl TargetModel for Mlp {
    fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn logits(&self, batch: &Batch) -> Vec<Tensor<2>> {
        self.network.logits(&self.architecture, batch, None, None)
    }

    fn set_prior(&mut self, logits: Vec<f32>) {
        let width = logits.len();
        self.network.prior = Some(matrix(logits, width, &self.device.recording()));
    }

    fn tensors(&self) -> Vec<(String, Tensor<2>)> {
        let Network { classes, layers, categories, prior } = &self.network;
        let mut named: Vec<_> = classes.iter().flat_map(ClassInput::tensors).collect();
        for (index, Dense { weight, bias }) in layers.iter().enumerate() {
            named.push((format!("layers.{index}.weight"), weight.val()));
            named.push((format!("layers.{index}.bias"), bias.val()));
        }
        named.extend(categories.as_ref().map(|vectors| ("categories".to_owned(), vectors.val())));
        named.extend(prior.clone().map(|prior| ("prior".to_owned(), prior)));
        named
    }

    fn map_weights(&self, change: &mut dyn FnMut(Tensor<1>) -> Tensor<1>) -> Box<dyn TargetModel> {
        self.with_network(map_weights(self.network.clone(), change))
    }

    fn frozen(&self) -> Box<dyn TargetModel> {
        self.with_network(self.network.valid())
    }

    fn learner(&self, logic: &LogicLoss, samples: &[&Sample], seed: u64) -> Box<dyn Learner> {
        let dropout = Dropout::new(self.dropout, &self.architecture, seed);
        match self.device.is_fused && logic.runs_on_host() {
            true => Box::new(Fused::new(self.clone(), dropout)),
            false => Box::new(InBurn::new(self.clone(), dropout, samples)),
        }
    }
}

impl Network {
    fn logits(
        &self,
        architecture: &Architecture,
        batch: &Batch,
        masks: Option<&Masks>,
        resident: Option<&Resident>,
    ) -> Vec<Tensor<2>> {
        if batch.rows() == 0 {
            return Vec::new();
        }
        let Self { classes, layers, categories, prior } = self;
        let upload = || features::upload(&batch.samples, architecture.features, &layers[0].bias.val().device());
        let mut units = resident.map_or_else(upload, |resident| resident.of(batch));
        if let Some(vectors) = categories {
            let mut sums = Rows::default();
            for sample in &batch.samples {
                sums.push_sum(sample.inputs.categories.iter().map(|&category| category as usize));
            }
            units = Tensor::cat(vec![units, sums.times(vectors.val())], 1);
        }
        for (index, layer) in layers.iter().enumerate() {
            units = if index == 0 { units } else { relu(units) };
            units = masks.iter().flat_map(|masks| &masks.layers[index]).fold(units, |units, mask| mask.apply(units));
            units = layer.forward(units);
            if let (0, Some(classes)) = (index, classes) {
                units = units + classes.forward(batch, masks);
            }
        }
        if let Some(prior) = prior {
            units = units + prior.clone();
        }
        batch.split_heads(units, &architecture.heads)
    }
}
