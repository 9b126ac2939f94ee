//! The gradient of the sparse product.

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::{FloatTensor, IntTensor};

use super::{Size, SparseOps};

#[derive(Debug)]
struct Product;

impl<B: SparseOps> Backward<B, 1> for Product {
    /// The transpose, and its size.
    type State = (IntTensor<B>, Size);

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = gradients.consume::<B>(&ops.node);
        let (transpose, size) = ops.state;
        if let [Some(parent)] = ops.parents {
            gradients.register::<B>(parent.id, B::sparse_product(gradient, transpose.clone(), transpose, [size; 2]));
        }
    }
}

impl<B: SparseOps, C: CheckpointStrategy> SparseOps for Autodiff<B, C> {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        transpose: IntTensor<Self>,
        sizes: [Size; 2],
    ) -> FloatTensor<Self> {
        let (input, node) = dense.into_parts();
        let output = B::sparse_product(input, matrix, transpose.clone(), sizes);
        match Product.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((transpose, sizes[1]), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }
}
