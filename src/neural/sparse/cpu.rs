//! The sparse products on the CPU.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Flex, TensorMetadata};
use burn::tensor::TensorData;

use super::SparseOps;

impl SparseOps for Flex {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        _: IntTensor<Self>,
        rows: usize,
    ) -> FloatTensor<Self> {
        let dense = dense.to_contiguous();
        let (numbers, width) = (floats(&dense), dense.shape()[1]);
        by_row(
            &matrix,
            rows,
            width,
            #[inline(always)]
            |_, entries, output| {
                for &[column, bits] in entries {
                    let value = f32::from_bits(bits as u32);
                    output
                        .iter_mut()
                        .zip(&numbers[column as usize * width..][..width])
                        .for_each(|(sum, term)| *sum += value * term);
                }
            },
        )
    }

    fn sparse_log_sum(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        _: IntTensor<Self>,
        rows: usize,
    ) -> FloatTensor<Self> {
        let dense = dense.to_contiguous();
        let (numbers, width) = (floats(&dense), dense.shape()[1]);
        by_row(&matrix, rows, width, |_, entries, output| {
            for (channel, output) in output.iter_mut().enumerate() {
                let terms = entries.iter().map(|&[column, _]| numbers[column as usize * width + channel]);
                let top = terms.clone().fold(f32::NEG_INFINITY, f32::max);
                *output = top + terms.map(|term| (term - top).exp()).sum::<f32>().ln();
            }
        })
    }

    fn sparse_log_sum_backward(
        input: FloatTensor<Self>,
        output: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        transpose: IntTensor<Self>,
    ) -> FloatTensor<Self> {
        let (rows, width) = (input.shape()[0], input.shape()[1]);
        let tensors = [input, output, gradient].map(|tensor| tensor.to_contiguous());
        let [input, output, gradient] = tensors.each_ref().map(floats);
        by_row(&transpose, rows, width, |row, entries, result| {
            for &[parent, _] in entries {
                for (channel, result) in result.iter_mut().enumerate() {
                    let at = parent as usize * width + channel;
                    *result += gradient[at] * (input[row * width + channel] - output[at]).exp();
                }
            }
        })
    }
}

fn floats(tensor: &FloatTensor<Flex>) -> &[f32] {
    tensor.as_slice().expect("tensors are contiguous f32")
}

/// Lets `fill` add to each zeroed row of a new tensor, given the matrix's entries in that row.
#[inline(always)]
fn by_row(
    matrix: &IntTensor<Flex>,
    rows: usize,
    width: usize,
    fill: impl Fn(usize, &[[i32; 2]], &mut [f32]),
) -> FloatTensor<Flex> {
    let packed: &[i32] = matrix.as_slice().expect("the matrix was packed as i32");
    let mut output = vec![0.0; rows * width];
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (row, output) in output.chunks_exact_mut(width).enumerate() {
                fill(row, packed[packed[row] as usize..packed[row + 1] as usize].as_chunks().0, output);
            }
        },
    );
    FloatTensor::<Flex>::from_data(TensorData::new(output, [rows, width]))
}
