//! The learned vectors of a table's categories. A step reads and changes only those that its rows have.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Shard, add, multiply};
use crate::base::lanes::{self, vectorised};
use crate::nn::batch::{Batch, Sample};
use crate::nn::fused::Parameter;
use crate::nn::mlp::CATEGORY_WIDTH;
use crate::nn::mlp::dropout::Masking;
use crate::nn::optimiser::Update;

/// Sets `inputs` to the sum of the sample's vectors.
pub fn look_up(vectors: &Parameter, sample: &Sample, inputs: &mut [f32]) {
    inputs.fill(0.0);
    sample.inputs.categories.iter().for_each(|&category| add(inputs, vectors.value.row(category as usize)));
}

/// `layer` is the first, before its own update. Its last inputs are the sum of vectors.
pub fn descend(
    vectors: &mut Parameter,
    layer: &Parameter,
    (batch, shards): (&Batch, &[Shard]),
    mask: Option<&Masking>,
    update: Update,
) {
    let first_input = layer.value.rows - 1 - CATEGORY_WIDTH;
    let slopes = shards.iter().flat_map(|shard| (0..shard.slopes[0].rows).map(|row| shard.slopes[0].row(row)));
    let mut gradients = IndexMap::<u32, [f32; CATEGORY_WIDTH], FxBuildHasher>::default();
    for (row, (sample, slopes)) in batch.samples.iter().zip(slopes).enumerate() {
        let mut by_sum = [0.0; CATEGORY_WIDTH];
        vectorised(
            #[inline(always)]
            || {
                for (input, slope) in (first_input..).zip(&mut by_sum) {
                    *slope = lanes::dot(slopes, layer.value.row(input));
                }
            },
        );
        mask.iter().for_each(|mask| multiply(&mut by_sum, &mask.row(row)[first_input..]));
        for &category in &sample.inputs.categories {
            add(gradients.entry(category).or_insert([0.0; CATEGORY_WIDTH]), &by_sum);
        }
    }
    gradients.iter().for_each(|(&category, gradient)| vectors.descend_row(category as usize, gradient, update));
}
