//! The gradients of the sparse products.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, TensorMetadata};

use super::SparseOps;

#[derive(Debug)]
struct Product;

#[derive(Debug)]
struct LogSum;

impl<B: SparseOps> Backward<B, 1> for Product {
    /// The transpose, and its number of rows.
    type State = (IntTensor<B>, usize);

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (gradient, (transpose, rows)) = (gradients.consume::<B>(&ops.node), ops.state);
        if let [Some(parent)] = ops.parents {
            gradients.register::<B>(parent.id, B::sparse_product(gradient, transpose.clone(), transpose, rows));
        }
    }
}

impl<B: SparseOps> Backward<B, 1> for LogSum {
    /// The input, the output and the transpose.
    type State = (FloatTensor<B>, FloatTensor<B>, IntTensor<B>);

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (gradient, (input, output, transpose)) = (gradients.consume::<B>(&ops.node), ops.state);
        if let [Some(parent)] = ops.parents {
            gradients.register::<B>(parent.id, B::sparse_log_sum_backward(input, output, gradient, transpose));
        }
    }
}

impl<B: SparseOps, C: CheckpointStrategy> SparseOps for Autodiff<B, C> {
    fn sparse_product(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        transpose: IntTensor<Self>,
        rows: usize,
    ) -> FloatTensor<Self> {
        let (input, node) = dense.into_parts();
        let columns = input.shape()[0];
        let output = B::sparse_product(input, matrix, transpose.clone(), rows);
        match Product.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((transpose, columns), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn sparse_log_sum(
        dense: FloatTensor<Self>,
        matrix: IntTensor<Self>,
        transpose: IntTensor<Self>,
        rows: usize,
    ) -> FloatTensor<Self> {
        let (input, node) = dense.into_parts();
        let output = B::sparse_log_sum(input.clone(), matrix, transpose.clone(), rows);
        match LogSum.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((input, output.clone(), transpose), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn sparse_log_sum_backward(
        _: FloatTensor<Self>,
        _: FloatTensor<Self>,
        _: FloatTensor<Self>,
        _: IntTensor<Self>,
    ) -> FloatTensor<Self> {
        unreachable!("a backward pass runs on the inner backend")
    }
}
