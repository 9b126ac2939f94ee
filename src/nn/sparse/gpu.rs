//! The sparse product as GPU kernels, with one thread for each number of the result, or more in a long row.

use burn::backend::TensorMetadata;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{LONG_ROW, Size, SparseOps};
use crate::nn::launch::{cover, empty};

/// A block takes this many channels of a long row, with this many threads for each.
const LANES: usize = 8;
const HELPERS: usize = 32;

/// Every `stride`th term of a row's sum, from the one at `offset`.
#[cube]
fn partial_sum(
    dense: &Tensor<f32>,
    matrix: &Tensor<i32>,
    row: usize,
    channel: usize,
    offset: usize,
    stride: usize,
) -> f32 {
    let mut sum = 0f32;
    for at in range_stepped(matrix[row] as usize + 2 * offset, matrix[row + 1] as usize, 2 * stride) {
        sum += f32::reinterpret(matrix[at + 1]) * dense[matrix[at] as usize * dense.stride(0) + channel];
    }
    sum
}

#[cube(launch)]
fn product(dense: &Tensor<f32>, matrix: &Tensor<i32>, output: &mut Tensor<f32>) {
    let width = output.shape(1);
    if ABSOLUTE_POS >= output.shape(0) * width {
        terminate!();
    }
    let row = ABSOLUTE_POS / width;
    let channel = ABSOLUTE_POS % width;
    if (matrix[row + 1] - matrix[row]) as usize <= 2 * LONG_ROW {
        output[ABSOLUTE_POS] = partial_sum(dense, matrix, row, channel, 0usize, 1usize);
    }
}

#[cube(launch)]
fn long_product(dense: &Tensor<f32>, matrix: &Tensor<i32>, output: &mut Tensor<f32>) {
    let lane = UNIT_POS_X as usize;
    let helper = UNIT_POS_Y as usize;
    let width = output.shape(1);
    let row = matrix[matrix[output.shape(0)] as usize + CUBE_POS_X as usize] as usize;
    let channel = CUBE_POS_Y as usize * LANES + lane;
    let mut sums = Shared::<[f32]>::new_slice(LANES * HELPERS);
    if channel < width {
        sums[helper * LANES + lane] = partial_sum(dense, matrix, row, channel, helper, HELPERS);
    }
    sync_cube();
    if helper == 0 && channel < width {
        let mut sum = 0f32;
        for other in 0..HELPERS {
            sum += sums[other * LANES + lane];
        }
        output[row * width + channel] = sum;
    }
}

impl SparseOps for CubeBackend {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        _: IntTensor<Self>,
        [Size { rows, long_rows }, _]: [Size; 2],
    ) -> FloatTensor<Self> {
        let result = empty(&dense, [rows, dense.shape()[1]]);
        let (blocks, threads) = cover(&dense, rows * dense.shape()[1]);
        let tensors = [into_contiguous(dense), matrix, result.clone()];
        if long_rows > 0 {
            let blocks = CubeCount::Static(long_rows as u32, result.shape()[1].div_ceil(LANES) as u32, 1);
            let [dense, matrix, target] = tensors.clone().map(CubeTensor::into_tensor_arg);
            long_product::launch(
                &result.client,
                blocks,
                CubeDim::new_2d(LANES as u32, HELPERS as u32),
                dense,
                matrix,
                target,
            );
        }
        let [dense, matrix, target] = tensors.map(CubeTensor::into_tensor_arg);
        product::launch(&result.client, blocks, threads, dense, matrix, target);
        result
    }
}
