//! The input rows of a batch as a tensor. In training they stay on the GPU, and a step sends only their numbers.

use burn::tensor::{Device, Tensor};
use rustc_hash::FxHashMap;

use crate::nn::batch::{Batch, Sample, end_to_end};
use crate::nn::layers::{integers, matrix};

/// 2 GB. More is sent batch by batch, to leave the card room for the network.
const MOST_RESIDENT: usize = 1 << 29;

pub struct Resident {
    rows: Tensor<2>,
    /// By the number of the sample.
    first_rows: FxHashMap<usize, usize>,
}

impl Resident {
    /// `None` if they are too many, or have no rows.
    pub fn upload(samples: &[&Sample], width: usize, device: &Device) -> Option<Self> {
        let ranges = end_to_end(0, samples.iter().map(|sample| sample.inputs.rows));
        (1..=MOST_RESIDENT).contains(&(ranges.last()?.end * width)).then(|| Self {
            rows: upload(samples, width, device),
            first_rows: samples.iter().zip(ranges).map(|(sample, rows)| (sample.number, rows.start)).collect(),
        })
    }

    pub fn of(&self, batch: &Batch) -> Tensor<2> {
        let rows = |sample: &&Sample| (self.first_rows[&sample.number] as i32..).take(sample.inputs.rows);
        self.rows.clone().select(0, integers(batch.samples.iter().flat_map(rows).collect(), &self.rows.device()))
    }
}

pub fn upload(samples: &[&Sample], width: usize, device: &Device) -> Tensor<2> {
    matrix(samples.iter().flat_map(|sample| &sample.inputs.features).copied().collect(), width, device)
}
