//! The sparse product on the CPU.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Flex, TensorMetadata};
use burn::tensor::TensorData;

use super::{Size, SparseOps};
use crate::base::lanes::vectorised;

impl SparseOps for Flex {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        _: IntTensor<Self>,
        [Size { rows, .. }, _]: [Size; 2],
    ) -> FloatTensor<Self> {
        let dense = dense.to_contiguous();
        let numbers = dense.as_slice::<f32>().expect("tensors hold f32");
        let width = dense.shape()[1];
        let packed: &[i32] = matrix.as_slice().expect("the matrix was packed as i32");
        let mut output = vec![0.0; rows * width];
        vectorised(
            #[inline(always)]
            || {
                for (row, output) in output.chunks_exact_mut(width).enumerate() {
                    for &[column, bits] in packed[packed[row] as usize..packed[row + 1] as usize].as_chunks().0 {
                        let value = f32::from_bits(bits as u32);
                        let terms = &numbers[column as usize * width..][..width];
                        output.iter_mut().zip(terms).for_each(|(sum, term)| *sum += value * term);
                    }
                }
            },
        );
        FloatTensor::<Flex>::from_data(TensorData::new(output, [rows, width]))
    }
}
