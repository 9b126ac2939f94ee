//! Building blocks. Their first weights are drawn on the host, so they are the same on any device.

use burn::module::{Module, Param};
use burn::tensor::{Device, Int, Tensor, TensorData};
use rand::RngExt;

use super::sparse::Rows;
use crate::base::random::Rng;
use crate::data::WordVectors;

pub type Weights = Param<Tensor<2>>;

/// The width of vectors that are all learned.
const LEARNED_DIMENSION: usize = 64;

pub fn matrix(numbers: Vec<f32>, columns: usize, device: &Device) -> Tensor<2> {
    let rows = numbers.len() / columns;
    Tensor::from_data(TensorData::new(numbers, [rows, columns]), device)
}

pub fn integers(numbers: Vec<i32>, device: &Device) -> Tensor<1, Int> {
    let length = numbers.len();
    Tensor::from_data(TensorData::new(numbers, [length]), device)
}

/// On a GPU only wide layers gain from tensor cores, so the others keep the CPU's precision.
pub fn product(inputs: Tensor<2>, weights: Tensor<2>) -> Tensor<2> {
    #[cfg(feature = "kernels")]
    if weights.shape().num_elements() < super::device::WIDE_LAYER {
        return super::full_precision::product(inputs, weights);
    }
    inputs.matmul(weights)
}

pub fn numbers(tensor: Tensor<2>) -> Vec<f32> {
    tensor.into_data().try_into_vec().expect("tensors hold f32")
}

pub fn weights(numbers: Vec<f32>, columns: usize, device: &Device) -> Weights {
    Param::from_tensor(matrix(numbers, columns, device))
}

pub fn uniform(count: usize, bound: f32, rng: &mut Rng) -> Vec<f32> {
    (0..count).map(|_| rng.random_range(-bound..=bound)).collect()
}

/// A projection whose outputs are about as large as its inputs' mean square allows.
pub fn projection(inputs: usize, outputs: usize, rng: &mut Rng, device: &Device) -> Weights {
    weights(uniform(inputs * outputs, (inputs as f32).sqrt().recip(), rng), outputs, device)
}

#[derive(Module, Debug)]
pub struct Dense {
    pub weight: Weights,
    pub bias: Weights,
}

impl Dense {
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng, device: &Device) -> Self {
        Self { weight: projection(inputs, outputs, rng, device), bias: weights(vec![0.0; outputs], outputs, device) }
    }

    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        product(input, self.weight.val()) + self.bias.val()
    }
}

/// A vector for each of some labels, where a file of word vectors had one.
#[derive(Clone, Debug)]
pub struct VectorTable {
    pub dimension: usize,
    pub vectors: Vec<Option<Vec<f32>>>,
}

impl VectorTable {
    pub fn new<'a>(words: &WordVectors, labels: impl IntoIterator<Item = &'a String>) -> Self {
        let vectors: Vec<_> = labels.into_iter().map(|label| words.of(label)).collect();
        Self { dimension: vectors.iter().flatten().next().map_or(LEARNED_DIMENSION, Vec::len), vectors }
    }
}

/// Known vectors stay as they are, and the others are learned.
#[derive(Module, Debug)]
pub struct Vectors {
    /// Zero in the rows that are learned.
    pub known: Tensor<2>,
    pub learned: Option<Weights>,
    /// For each label, its row in `learned`.
    #[module(skip)]
    pub rows: Vec<Option<usize>>,
}

impl Vectors {
    pub fn new(table: &VectorTable, rng: &mut Rng, device: &Device) -> Self {
        let mut known = Vec::new();
        let mut rows = Vec::new();
        let mut missing = 0;
        for vector in &table.vectors {
            known.extend((0..table.dimension).map(|at| vector.as_ref().map_or(0.0, |vector| vector[at])));
            rows.push(vector.is_none().then_some(missing));
            missing += usize::from(vector.is_none());
        }
        // Files differ a hundredfold in scale. One scale lets one learning rate suit them all.
        let present = (table.vectors.len() - missing) * table.dimension;
        let size = (known.iter().map(|&number| f64::from(number).powi(2)).sum::<f64>() / present.max(1) as f64).sqrt();
        known.iter_mut().for_each(|number| {
            *number = (f64::from(*number) * f64::from(Self::SIZE) / size.max(f64::MIN_POSITIVE)) as f32
        });
        let fresh = uniform(missing * table.dimension, Self::SIZE * 3_f32.sqrt(), rng);
        let learned = (missing > 0).then(|| weights(fresh, table.dimension, device));
        Self { known: matrix(known, table.dimension, device), learned, rows }
    }

    /// The root mean square of the numbers of a vector.
    const SIZE: f32 = 0.4;

    pub fn fixed(table: Tensor<2>) -> Self {
        Self { rows: vec![None; table.dims()[0]], known: table, learned: None }
    }

    pub fn table(&self) -> Tensor<2> {
        let mut placement = Rows::default();
        self.rows.iter().for_each(|&row| placement.push_sum(row));
        self.learned.iter().fold(self.known.clone(), |known, learned| known + placement.times(learned.val()))
    }
}
