//! What the GPU's kernels share.

use burn::tensor::Tensor;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

/// The tensor must be on the GPU, and record no gradient.
pub fn raw<const D: usize>(tensor: Tensor<D>) -> CubeTensor {
    into_contiguous(tensor.try_into_primitive::<CubeBackend>().expect("the tensor is on the GPU"))
}

pub fn wrapped<const D: usize>(tensor: CubeTensor) -> Tensor<D> {
    Tensor::from_primitive::<CubeBackend>(tensor)
}

/// The same numbers, in memory that a kernel may overwrite.
pub fn owned(tensor: CubeTensor) -> CubeTensor {
    let tensor = into_contiguous(tensor);
    if tensor.can_mut() { tensor } else { tensor.copy() }
}

/// Unwritten floats on the device of `like`, with no gap between rows.
pub fn empty<const D: usize>(like: &CubeTensor, shape: [usize; D]) -> CubeTensor {
    let memory = like.client.empty(shape.iter().product::<usize>() * size_of::<f32>());
    CubeTensor::new_contiguous(like.client.clone(), like.device.clone(), shape.into(), memory, like.dtype)
}

/// A launch of at least `threads` threads on the device of `like`.
pub fn cover(like: &CubeTensor, threads: usize) -> (CubeCount, CubeDim) {
    let block = CubeDim::new(&like.client, threads);
    (cubecl::calculate_cube_count_elemwise(&like.client, threads, block), block)
}
