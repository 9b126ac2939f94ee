//! The embedding loss of a batch in tensors, for a model that trains on a GPU.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::distance::{SLACK, Vectors};
use crate::nn::batch::Batch;
use crate::nn::layers::matrix;
use crate::nn::sparse::Rows;

pub struct Frozen {
    pub on_host: Vectors,
    /// The same vectors, on the device.
    leaves: Tensor<2>,
    parts: Tensor<2>,
}

impl Frozen {
    pub fn new(on_host: Vectors, device: &Device) -> Self {
        let [leaves, parts] = [&on_host.leaves, &on_host.parts].map(|it| matrix(it.clone(), on_host.channels, device));
        Self { on_host, leaves, parts }
    }

    /// `None` if it serves no part of the batch.
    pub fn loss(&self, batch: &Batch, probabilities: Tensor<2>) -> Option<Tensor<1>> {
        let mut members = Vec::new();
        let mut leaves = Rows::default();
        let mut parts = Rows::default();
        let mut ors = Rows::default();
        let mut ands = Rows::default();
        for (example, sample) in batch.samples.iter().enumerate() {
            for placement in &sample.entry.placements {
                let Some(row) = self.on_host.row(&placement.part) else { continue };
                parts.push_sum([row]);
                ands.push_sum(ors.len()..ors.len() + placement.variables.len());
                for (&(variable, ref partition), &first_slot) in placement.variables.iter().zip(&self.on_host.slots.0) {
                    let first_group = leaves.len();
                    let start = batch.locate(example, sample.entry.layout.values(variable).start).1;
                    members.extend(
                        partition
                            .groups
                            .iter()
                            .enumerate()
                            .map(|(value, &group)| (first_group + group as usize, start + value, 1.0)),
                    );
                    (0..partition.group_count).for_each(|group| leaves.push_sum([first_slot + group]));
                    ors.push_sum(first_group..leaves.len());
                }
            }
        }
        if parts.len() == 0 {
            return None;
        }
        let groups = Rows::from_entries(leaves.len(), members.iter().copied()).times(probabilities);
        let variables = ors.times(Tensor::from_inner(leaves.times(self.leaves.clone())) * groups);
        let predictions = ands.times(variables.log()).exp();
        let distances = (Tensor::from_inner(parts.times(self.parts.clone())) * predictions).sum_dim(1);
        Some(relu(distances - SLACK).sum())
    }
}
