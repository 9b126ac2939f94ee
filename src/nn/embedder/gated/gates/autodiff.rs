//! The gradient of the gates.

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::{FloatTensor, IntTensor};

use super::GateOps;

#[derive(Debug)]
struct Gates;

impl<B: GateOps> Backward<B, 1> for Gates {
    /// The finished state, the programs and the jobs.
    type State = (FloatTensor<B>, IntTensor<B>, IntTensor<B>);

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let flows = gradients.consume::<B>(&ops.node);
        let (state, programs, jobs) = ops.state;
        if let [Some(parent)] = ops.parents {
            gradients.register::<B>(parent.id, B::gates_backward(flows, state, programs, jobs));
        }
    }
}

impl<B: GateOps, C: CheckpointStrategy> GateOps for Autodiff<B, C> {
    fn gates(state: FloatTensor<Self>, programs: IntTensor<Self>, jobs: IntTensor<Self>) -> FloatTensor<Self> {
        let (input, node) = state.into_parts();
        let output = B::gates(input, programs.clone(), jobs.clone());
        match Gates.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish((output.clone(), programs, jobs), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn gates_backward(
        _: FloatTensor<Self>,
        _: FloatTensor<Self>,
        _: IntTensor<Self>,
        _: IntTensor<Self>,
    ) -> FloatTensor<Self> {
        unreachable!("a backward pass runs on the inner backend")
    }
}
