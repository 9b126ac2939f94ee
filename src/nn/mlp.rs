//! The target model: a multilayer perceptron with one head for each `predict`.

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use super::Device;
use super::batch::{Batch, Sample, end_to_end};
use super::dropout::Masks;
use super::features::{self, Resident};
use super::layers::{Dense, VectorTable, Vectors, Weights, matrix, product, projection, uniform, weights};
use super::optimiser::map_weights;
use super::sparse::Rows;
use crate::base::random::Stream;
use crate::engine::Beliefs;

/// The width of a category's learned vector. A row's vectors are added up, and follow its features.
pub const CATEGORY_WIDTH: usize = 32;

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
    pub(super) fn widths(&self) -> Vec<usize> {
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
}

#[derive(Module, Debug)]
pub(super) struct Network {
    pub classes: Option<ClassInput>,
    /// The hidden layers, then all heads as one.
    pub layers: Vec<Dense>,
    /// A row for each category. It is the last parameter.
    pub categories: Option<Weights>,
    /// Fixed logits that the heads add to. Weight decay then pulls toward these, not toward even odds.
    pub prior: Option<Tensor<2>>,
}

/// The share of the first layer that reads the two class vectors.
#[derive(Module, Debug)]
pub(super) struct ClassInput {
    pub vectors: Vectors,
    pub subject: Weights,
    pub object: Weights,
}

#[derive(Clone, Debug)]
pub struct Mlp {
    pub architecture: Architecture,
    pub(super) network: Network,
    pub(crate) device: Device,
}

impl Mlp {
    /// `vectors` must match `architecture.classes`.
    pub fn new(architecture: Architecture, vectors: Option<&VectorTable>, seed: u64, device: &Device) -> Self {
        let rng = &mut Stream::Weights.rng(seed);
        let recording = &device.recording();
        let widths = architecture.widths();
        let classes = vectors.map(|table| ClassInput {
            vectors: Vectors::new(table, rng, recording),
            subject: projection(table.dimension, widths[1], rng, recording),
            object: projection(table.dimension, widths[1], rng, recording),
        });
        let layers = widths.windows(2).map(|pair| Dense::new(pair[0], pair[1], rng, recording)).collect();
        let vectors = uniform(architecture.categories * CATEGORY_WIDTH, FIRST_CATEGORY_SIZE, rng);
        let categories = (!vectors.is_empty()).then(|| weights(vectors, CATEGORY_WIDTH, recording));
        Self { architecture, network: Network { classes, layers, categories, prior: None }, device: device.clone() }
    }

    /// Sets the fixed logits that the heads add to.
    pub fn set_prior(&mut self, logits: Vec<f32>) {
        let width = logits.len();
        self.network.prior = Some(matrix(logits, width, &self.device.recording()));
    }

    /// The bare network's beliefs about each sample.
    pub fn beliefs(&self, samples: &[&Sample]) -> Vec<Beliefs> {
        let rows_at_once = if self.device.is_gpu() { 16_384 } else { 512 };
        let frozen = Self { network: self.network.valid(), ..self.clone() };
        let mut rows = 0;
        let batches = samples.chunk_by(|sample, _| {
            rows += sample.inputs.rows;
            rows < rows_at_once || std::mem::take(&mut rows) == 0
        });
        let beliefs = |samples: &[&Sample]| {
            let batch = Batch::new(samples.to_vec());
            batch.beliefs(&frozen.logits(&batch, None, None))
        };
        self.device.map(batches.collect(), beliefs).into_iter().flatten().collect()
    }

    /// All that training changes, as one list.
    pub fn flat_weights(&self) -> Vec<f32> {
        let mut all = Vec::new();
        map_weights(self.network.clone(), |weights| {
            all.extend(weights.to_data().iter::<f32>());
            weights
        });
        all
    }

    /// `None` if there are not as many numbers as weights.
    pub(super) fn with_flat_weights(&self, mut numbers: &[f32]) -> Option<Self> {
        (numbers.len() == self.flat_weights().len()).then_some(())?;
        let own = |old: Tensor<1>| {
            Tensor::from_floats(numbers.split_off(..old.dims()[0]).expect("they were counted"), &old.device())
        };
        Some(Self { network: map_weights(self.network.clone(), own), ..self.clone() })
    }

    /// A tensor for each of [`Batch::heads`].
    pub(super) fn logits(&self, batch: &Batch, masks: Option<&Masks>, resident: Option<&Resident>) -> Vec<Tensor<2>> {
        if batch.rows() == 0 {
            return Vec::new();
        }
        let Network { classes, layers, categories, prior } = &self.network;
        let upload = || features::upload(&batch.samples, self.architecture.features, &layers[0].bias.val().device());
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
        let heads = &self.architecture.heads;
        if batch.samples.iter().all(|sample| sample.inputs.rows_by_head.is_empty()) {
            return if heads.len() == 1 { vec![units] } else { units.split_with_sizes(heads.clone(), 1) };
        }
        let columns = end_to_end(0, heads.iter().copied());
        let own =
            |head| Rows::gather(batch.rows_of(head)).times(units.clone()).narrow(1, columns[head].start, heads[head]);
        batch.heads().map(own).collect()
    }
}

impl Network {
    pub(super) fn named_weights(&mut self) -> Vec<(String, &mut Weights)> {
        let mut named = Vec::new();
        if let Some(ClassInput { subject, object, .. }) = &mut self.classes {
            named.extend([("classes.subject".to_owned(), subject), ("classes.object".to_owned(), object)]);
        }
        for (index, Dense { weight, bias }) in self.layers.iter_mut().enumerate() {
            named.extend([(format!("layers.{index}.weight"), weight), (format!("layers.{index}.bias"), bias)]);
        }
        named.extend(self.categories.as_mut().map(|vectors| ("categories".to_owned(), vectors)));
        named
    }
}

impl ClassInput {
    /// Projects each class that the batch holds once, rather than once for each pair.
    fn forward(&self, batch: &Batch, masks: Option<&Masks>) -> Tensor<2> {
        let table = self.vectors.table();
        let [subject, object] = [(0, &self.subject), (1, &self.object)].map(|(end, weights)| {
            let present = batch.present_classes(end);
            let vectors = Rows::gather(present.classes).times(table.clone());
            let vectors =
                masks.iter().flat_map(|masks| &masks.classes[end]).fold(vectors, |vectors, mask| mask.apply(vectors));
            Rows::gather(present.places).times(product(vectors, weights.val()))
        });
        subject + object
    }
}
