//! The gates as GPU kernels. Channels never mix, so one thread takes one channel through a whole circuit.

use burn::backend::TensorMetadata;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use cubecl::prelude::*;

use super::{AND_GAIN, GateOps, HEADER, MEAN_SCALE, OR_GAIN};
use crate::nn::launch::{cover, owned};

/// Less than any term, and unlike infinity it can be subtracted from itself.
const LOWEST: f32 = -1e30;

impl GateOps for CubeBackend {
    fn gates(state: FloatTensor<Self>, programs: IntTensor<Self>, jobs: IntTensor<Self>) -> FloatTensor<Self> {
        let state = owned(state);
        let (blocks, threads) = cover(&state, jobs.shape()[0] / 2 * state.shape()[1]);
        let programs = programs.into_tensor_arg();
        let jobs = jobs.into_tensor_arg();
        forward::launch(&state.client, blocks, threads, programs, jobs, state.clone().into_tensor_arg());
        state
    }

    fn gates_backward(
        flows: FloatTensor<Self>,
        state: FloatTensor<Self>,
        programs: IntTensor<Self>,
        jobs: IntTensor<Self>,
    ) -> FloatTensor<Self> {
        let flows = owned(flows);
        let (blocks, threads) = cover(&flows, jobs.shape()[0] / 2 * flows.shape()[1]);
        let [programs, jobs, state] = [programs, jobs, into_contiguous(state)].map(|tensor| tensor.into_tensor_arg());
        backward::launch(&flows.client, blocks, threads, programs, jobs, state, flows.clone().into_tensor_arg());
        flows
    }
}

/// The AND that starts at `at`, in the channel whose first row is at `base`.
#[cube]
fn and(programs: &Tensor<i32>, at: usize, first_or: usize, state: &Tensor<f32>, base: usize) -> f32 {
    let mut sum = 0f32;
    for factor in at + 1..at + 1 + programs[at] as usize {
        let row = programs[factor] as usize;
        sum +=
            state[base + row * state.stride(0)] * select(row < first_or, 1f32, state[base + OR_GAIN * state.stride(0)]);
    }
    sum
}

#[cube]
fn spread(programs: &Tensor<i32>, at: usize, flow: f32, flows: &mut Tensor<f32>, base: usize) {
    for factor in at + 1..at + 1 + programs[at] as usize {
        let place = base + programs[factor] as usize * flows.stride(0);
        flows[place] += flow;
    }
}

#[cube(launch)]
fn forward(programs: &Tensor<i32>, jobs: &Tensor<i32>, state: &mut Tensor<f32>) {
    let job = ABSOLUTE_POS / state.shape(1);
    let channel = ABSOLUTE_POS % state.shape(1);
    let step = state.stride(0);
    if 2 * job >= jobs.shape(0) {
        terminate!();
    }
    let program = jobs[2 * job] as usize;
    let base = jobs[2 * job + 1] as usize * step + channel;
    let first = programs[program] as usize;
    let first_or = programs[program + 1] as usize;
    let root = programs[program + 2] as usize;
    let mut free = 0f32;
    let mut ors = 0f32;
    for gate in first..root {
        let gain = select(gate < first_or, 1f32, state[base + AND_GAIN * step]);
        let mut at = program + programs[program + HEADER + gate - first] as usize;
        let end = program + programs[program + HEADER + gate - first + 1] as usize;
        let mut top = f32::new(LOWEST);
        let mut sum = 0f32;
        while at < end {
            let term = gain * and(programs, at, first_or, &*state, base);
            let higher = f32::max(top, term);
            sum = sum * f32::exp(top - higher) + f32::exp(term - higher);
            top = higher;
            at += 1 + programs[at] as usize;
        }
        let value = top + f32::ln(sum);
        state[base + gate * step] = value;
        free += select(gate < first_or, value, 0f32);
        ors += select(gate < first_or, 0f32, value);
    }
    let at = program + programs[program + HEADER + root - first] as usize;
    state[base + root * step] = and(programs, at, first_or, &*state, base) - free;
    let share = MEAN_SCALE / f32::max(f32::cast_from(root - first_or), 1f32);
    state[base + (root + 1) * step] = share * ors * state[base + OR_GAIN * step];
}

#[cube(launch)]
fn backward(programs: &Tensor<i32>, jobs: &Tensor<i32>, state: &Tensor<f32>, flows: &mut Tensor<f32>) {
    let job = ABSOLUTE_POS / state.shape(1);
    let channel = ABSOLUTE_POS % state.shape(1);
    if 2 * job >= jobs.shape(0) {
        terminate!();
    }
    let program = jobs[2 * job] as usize;
    let step = state.stride(0);
    let flow_step = flows.stride(0);
    let base = jobs[2 * job + 1] as usize * step + channel;
    let flow_base = jobs[2 * job + 1] as usize * flow_step + channel;
    let first = programs[program] as usize;
    let first_or = programs[program + 1] as usize;
    let root = programs[program + 2] as usize;
    let by_root = flows[flow_base + root * flow_step];
    let by_each_or =
        flows[flow_base + (root + 1) * flow_step] * MEAN_SCALE / f32::max(f32::cast_from(root - first_or), 1f32);
    spread(programs, program + programs[program + HEADER + root - first] as usize, by_root, flows, flow_base);
    let mut by_and_gain = 0f32;
    let mut by_or_gain = 0f32;
    for done in 0..root - first {
        let gate = root - 1 - done;
        let is_or = gate >= first_or;
        let sum = state[base + gate * step];
        let by_or = select(is_or, flows[flow_base + gate * flow_step] + by_each_or, 0f32);
        by_or_gain += by_or * sum;
        let own = select(is_or, by_or * state[base + OR_GAIN * step], -by_root);
        let gain = select(is_or, state[base + AND_GAIN * step], 1f32);
        let mut at = program + programs[program + HEADER + gate - first] as usize;
        let end = program + programs[program + HEADER + gate - first + 1] as usize;
        while at < end {
            let term = and(programs, at, first_or, state, base);
            let flow = own * f32::exp(term * gain - sum);
            by_and_gain += select(is_or, flow * term, 0f32);
            spread(programs, at, flow * gain, flows, flow_base);
            at += 1 + programs[at] as usize;
        }
    }
    flows[flow_base + AND_GAIN * flow_step] = by_and_gain;
    flows[flow_base + OR_GAIN * flow_step] = by_or_gain;
}
