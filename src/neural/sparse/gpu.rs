//! The sparse products as GPU kernels, with one thread for each number of the result.

use burn::backend::TensorMetadata;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::SparseOps;

#[cube(launch)]
fn product(dense: &Tensor<f32>, matrix: &Tensor<i32>, output: &mut Tensor<f32>) {
    let width = output.shape(1);
    if ABSOLUTE_POS >= output.shape(0) * width {
        terminate!();
    }
    let (row, channel) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
    let mut sum = 0f32;
    for at in range_stepped(matrix[row] as usize, matrix[row + 1] as usize, 2) {
        sum += f32::reinterpret(matrix[at + 1]) * dense[matrix[at] as usize * dense.stride(0) + channel];
    }
    output[ABSOLUTE_POS] = sum;
}

#[cube(launch)]
fn log_sum(dense: &Tensor<f32>, matrix: &Tensor<i32>, output: &mut Tensor<f32>) {
    let width = output.shape(1);
    if ABSOLUTE_POS >= output.shape(0) * width {
        terminate!();
    }
    let (row, channel) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
    let (start, end) = (matrix[row] as usize, matrix[row + 1] as usize);
    let mut top = dense[matrix[start] as usize * dense.stride(0) + channel];
    for at in range_stepped(start, end, 2) {
        top = f32::max(top, dense[matrix[at] as usize * dense.stride(0) + channel]);
    }
    let mut sum = 0f32;
    for at in range_stepped(start, end, 2) {
        sum += f32::exp(dense[matrix[at] as usize * dense.stride(0) + channel] - top);
    }
    output[ABSOLUTE_POS] = top + f32::ln(sum);
}

#[cube(launch)]
fn log_sum_backward(
    input: &Tensor<f32>,
    sums: &Tensor<f32>,
    gradient: &Tensor<f32>,
    transpose: &Tensor<i32>,
    output: &mut Tensor<f32>,
) {
    let width = output.shape(1);
    if ABSOLUTE_POS >= output.shape(0) * width {
        terminate!();
    }
    let (row, channel) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
    let own = input[row * input.stride(0) + channel];
    let mut sum = 0f32;
    for at in range_stepped(transpose[row] as usize, transpose[row + 1] as usize, 2) {
        let parent = transpose[at] as usize;
        sum +=
            gradient[parent * gradient.stride(0) + channel] * f32::exp(own - sums[parent * sums.stride(0) + channel]);
    }
    output[ABSOLUTE_POS] = sum;
}

/// A tensor of `rows` rows as wide as `like`, and a launch that covers it.
fn output(like: &CubeTensor, rows: usize) -> (CubeTensor, CubeCount, CubeDim) {
    let width = like.shape()[1];
    let memory = like.client.empty(rows * width * size_of::<f32>());
    let output =
        CubeTensor::new_contiguous(like.client.clone(), like.device.clone(), [rows, width].into(), memory, like.dtype);
    let threads = CubeDim::new(&like.client, rows * width);
    (output, cubecl::calculate_cube_count_elemwise(&like.client, rows * width, threads), threads)
}

impl SparseOps for CubeBackend {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        _: IntTensor<Self>,
        rows: usize,
    ) -> FloatTensor<Self> {
        let (result, blocks, threads) = output(&dense, rows);
        let (dense, matrix) = (into_contiguous(dense).into_tensor_arg(), matrix.into_tensor_arg());
        product::launch(&result.client, blocks, threads, dense, matrix, result.clone().into_tensor_arg());
        result
    }

    fn sparse_log_sum(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        _: IntTensor<Self>,
        rows: usize,
    ) -> FloatTensor<Self> {
        let (result, blocks, threads) = output(&dense, rows);
        let (dense, matrix) = (into_contiguous(dense).into_tensor_arg(), matrix.into_tensor_arg());
        log_sum::launch(&result.client, blocks, threads, dense, matrix, result.clone().into_tensor_arg());
        result
    }

    fn sparse_log_sum_backward(
        input: FloatTensor<Self>,
        sums: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        transpose: IntTensor<Self>,
    ) -> FloatTensor<Self> {
        let (result, blocks, threads) = output(&input, input.shape()[0]);
        let [input, sums, gradient] = [input, sums, gradient].map(|tensor| into_contiguous(tensor).into_tensor_arg());
        let (transpose, target) = (transpose.into_tensor_arg(), result.clone().into_tensor_arg());
        log_sum_backward::launch(&result.client, blocks, threads, input, sums, gradient, transpose, target);
        result
    }
}
