//! AdamW's update as one GPU kernel, where tensor operations would take thirteen.

use burn::backend::TensorMetadata;
use cubecl::prelude::*;

use super::{EPSILON, MEMORIES, Update};
use crate::nn::launch::{cover, owned, raw, wrapped};

type Flat = burn::tensor::Tensor<1>;

const MEAN_MEMORY: f32 = MEMORIES[0];
const SQUARE_MEMORY: f32 = MEMORIES[1];

pub fn apply(update: Update, state: [Flat; 3], gradient: Flat) -> [Flat; 3] {
    let state = state.map(|tensor| owned(raw(tensor)));
    let gradient = raw(gradient);
    let (blocks, threads) = cover(&gradient, gradient.shape()[0]);
    let [values, means, squares] = state.clone().map(|tensor| tensor.into_tensor_arg());
    let Update { kept, rate, spread_scale } = update;
    let gradient = gradient.into_tensor_arg();
    descend::launch(&state[0].client, blocks, threads, gradient, values, means, squares, kept, rate, spread_scale);
    state.map(wrapped)
}

#[cube(launch)]
fn descend(
    gradient: &Tensor<f32>,
    values: &mut Tensor<f32>,
    means: &mut Tensor<f32>,
    squares: &mut Tensor<f32>,
    kept: f32,
    rate: f32,
    spread_scale: f32,
) {
    let at = ABSOLUTE_POS;
    if at >= gradient.shape(0) {
        terminate!();
    }
    let mean = MEAN_MEMORY * means[at] + (1.0 - MEAN_MEMORY) * gradient[at];
    let square = SQUARE_MEMORY * squares[at] + (1.0 - SQUARE_MEMORY) * gradient[at] * gradient[at];
    values[at] = kept * values[at] - rate * mean / (f32::sqrt(square) * spread_scale + EPSILON);
    means[at] = mean;
    squares[at] = square;
}
