//! Matrix products in full single precision. On a GPU, burn's own round their factors to TF32.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, Dispatch, Flex, backend_extension};
use burn::tensor::Tensor;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::matmul::init_matmul_output;
use cubecl::prelude::Scalar;
use cubek::matmul::definition::{MatmulElems, MatmulGlobalElems};
use cubek::matmul::launch::launch_ref;
use cubek::matmul::multi_level::Strategy;
use cubek::std::InputBinding;

pub fn product(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    Tensor::from_dispatch(Dispatch::precise_product(left.into_dispatch(), right.into_dispatch()))
}

#[backend_extension(Autodiff, Flex, Cube)]
pub trait PreciseOps: Backend {
    fn precise_product(left: FloatTensor<Self>, right: FloatTensor<Self>) -> FloatTensor<Self>;
}

impl PreciseOps for Flex {
    fn precise_product(left: FloatTensor<Self>, right: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_matmul(left, right)
    }
}

impl PreciseOps for CubeBackend {
    /// The routine that burn falls back to where there are no tensor cores.
    fn precise_product(left: FloatTensor<Self>, right: FloatTensor<Self>) -> FloatTensor<Self> {
        let result = init_matmul_output(&left, &right, left.dtype);
        let single = f32::elem_type_native();
        let [left, right] = [left, right].map(|factor| InputBinding::new(factor.binding(), single));
        let types = &mut MatmulElems::from_globals(&MatmulGlobalElems { lhs: single, rhs: single, out: single });
        let strategy = &Strategy::SimpleUnit(Default::default()).into();
        launch_ref(strategy, &result.client, left, right, result.clone().binding(), types)
            .expect("this routine asks nothing of the hardware");
        result
    }
}

#[derive(Debug)]
struct Product;

impl<B: PreciseOps> Backward<B, 2> for Product {
    type State = [FloatTensor<B>; 2];

    fn backward(self, ops: Ops<Self::State, 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = gradients.consume::<B>(&ops.node);
        let [left, right] = ops.state.map(B::float_transpose);
        if let Some(parent) = &ops.parents[0] {
            gradients.register::<B>(parent.id, B::precise_product(gradient.clone(), right));
        }
        if let Some(parent) = &ops.parents[1] {
            gradients.register::<B>(parent.id, B::precise_product(left, gradient));
        }
    }
}

impl<B: PreciseOps, C: CheckpointStrategy> PreciseOps for Autodiff<B, C> {
    fn precise_product(left: FloatTensor<Self>, right: FloatTensor<Self>) -> FloatTensor<Self> {
        let [(left, left_node), (right, right_node)] = [left, right].map(|factor| factor.into_parts());
        let output = B::precise_product(left.clone(), right.clone());
        match Product.prepare::<C>([left_node, right_node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish([left, right], output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }
}
