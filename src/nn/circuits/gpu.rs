//! Evaluates any mix of circuits, forward and backward in log space, in one kernel launch.
//!
//! Each placement gets a block of threads, which works through the circuit one level at a time.
//! A value gathers its flow from its parents, so no two threads write to one place.
//!
//! A circuit is a run of integers: its numbers of groups and of values, its root, its number of
//! levels, where each level starts and the last ends, and a record for each value. A record says
//! whether the value is a sum, and where its operands start, its parents start, and they end.
//!
//! A batch is a run of integers too. It starts with the jobs, each of which says where its circuit, groups, parameters
//! (a scale, then penalties) and scratch start. A group says where its members start, and they end where the next
//! group's do. A member is a position among the log probabilities.

use burn::backend::TensorMetadata;
use burn::tensor::Int;
use burn_cubecl::CubeBackend;
use cubecl::prelude::*;

use crate::nn::launch::{empty, raw, wrapped};

pub const JOB_FIELDS: usize = 4;
pub const RECORD_FIELDS: usize = 4;

/// Stands for the logarithm of zero, and unlike infinity can be subtracted from itself.
const IMPOSSIBLE: f32 = -1e30;

/// Takes the log probabilities and parameters, and the circuits and the batch. Returns a column beside the batch, with
/// the scaled ln Z at the start of each job, and the scaled marginal at each member. The rest of it is unwritten.
pub fn evaluate(
    floats: [burn::tensor::Tensor<2>; 2],
    integers: [burn::tensor::Tensor<1, Int>; 2],
    job_count: usize,
    scratch: usize,
) -> burn::tensor::Tensor<2> {
    let [logs, parameters] = floats.map(raw);
    let [circuits, batch] = integers.map(|it| it.try_into_primitive::<CubeBackend>().expect("they are on the GPU"));
    let memory = empty(&logs, [scratch, 1]);
    let output = empty(&logs, [batch.shape()[0], 1]);
    // About one thread for every 32 values of a circuit.
    let threads = CubeDim::new_1d((scratch / job_count / 64).next_power_of_two().clamp(32, 512) as u32);
    let [logs, parameters, circuits, batch, memory, target] =
        [logs, parameters, circuits, batch, memory, output.clone()].map(|tensor| tensor.into_tensor_arg());
    let blocks = CubeCount::Static(job_count as u32, 1, 1);
    flows::launch(&output.client, blocks, threads, logs, parameters, circuits, batch, memory, target);
    wrapped(output)
}

#[cube(launch)]
fn flows(
    logs: &Tensor<f32>,
    parameters: &Tensor<f32>,
    circuits: &Tensor<i32>,
    batch: &Tensor<i32>,
    memory: &mut Tensor<f32>,
    output: &mut Tensor<f32>,
) {
    let job = CUBE_POS_X as usize;
    let thread = UNIT_POS_X as usize;
    let threads = CUBE_DIM_X as usize;
    let circuit = batch[JOB_FIELDS * job] as usize;
    let first_group = batch[JOB_FIELDS * job + 1] as usize;
    let first_parameter = batch[JOB_FIELDS * job + 2] as usize;
    let values = batch[JOB_FIELDS * job + 3] as usize;
    let group_count = circuits[circuit] as usize;
    let shares = values + circuits[circuit + 1] as usize;
    let root = circuits[circuit + 2] as usize;
    let level_count = circuits[circuit + 3] as usize;
    let levels = circuit + 4;
    let records = levels + level_count + 1;
    let scale = parameters[first_parameter * parameters.stride(0)];

    for input in range_stepped(thread, circuits[levels + 1] as usize, threads) {
        if input < group_count {
            let start = batch[first_group + input] as usize;
            let end = batch[first_group + input + 1] as usize;
            let mut top = f32::new(IMPOSSIBLE);
            for at in start..end {
                top = f32::max(top, logs[batch[at] as usize * logs.stride(0)]);
            }
            let mut total = 0f32;
            for at in start..end {
                total += f32::exp(logs[batch[at] as usize * logs.stride(0)] - top);
            }
            memory[values + input] = f32::max(top + f32::ln(total), IMPOSSIBLE);
        } else {
            memory[values + input] = parameters[(first_parameter + 1 + input - group_count) * parameters.stride(0)];
        }
    }
    for level in 1..level_count {
        sync_cube();
        for value in
            range_stepped(circuits[levels + level] as usize + thread, circuits[levels + level + 1] as usize, threads)
        {
            let record = records + RECORD_FIELDS * value;
            let start = circuits[record + 1] as usize;
            let end = circuits[record + 2] as usize;
            let mut total = 0f32;
            if circuits[record] == 1 {
                let mut top = f32::new(IMPOSSIBLE);
                for at in start..end {
                    top = f32::max(top, memory[values + circuits[at] as usize]);
                }
                for at in start..end {
                    total += f32::exp(memory[values + circuits[at] as usize] - top);
                }
                total = top + f32::ln(total);
            } else {
                for at in start..end {
                    total += memory[values + circuits[at] as usize];
                }
            }
            memory[values + value] = f32::max(total, IMPOSSIBLE);
        }
    }
    for step in 0..level_count {
        sync_cube();
        let level = level_count - 1 - step;
        for value in
            range_stepped(circuits[levels + level] as usize + thread, circuits[levels + level + 1] as usize, threads)
        {
            let record = records + RECORD_FIELDS * value;
            let mut flow = 0f32;
            if value == root {
                flow = scale;
                output[JOB_FIELDS * job] = scale * memory[values + root];
            }
            for at in circuits[record + 2] as usize..circuits[record + 3] as usize {
                let parent = circuits[at] as usize;
                let mut share = memory[shares + parent];
                if circuits[records + RECORD_FIELDS * parent] == 1 {
                    share *= f32::exp(memory[values + value] - memory[values + parent]);
                }
                flow += share;
            }
            memory[shares + value] = flow;
            if value < group_count {
                for at in batch[first_group + value] as usize..batch[first_group + value + 1] as usize {
                    output[at] = flow * f32::exp(logs[batch[at] as usize * logs.stride(0)] - memory[values + value]);
                }
            }
        }
    }
}
