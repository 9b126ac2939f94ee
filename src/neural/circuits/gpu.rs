//! Evaluates any mix of circuits, forward and backward in log space, in one kernel launch.
//!
//! Each placement gets a block of threads, which works through the circuit one level at a time.
//! A value gathers its flow from its parents, so no two threads write to one place.
//!
//! A circuit is a run of integers: its numbers of groups and of values, its root, its number of
//! levels, where each level starts and the last ends, and a record for each value. A record says
//! whether the value is a sum, and where its operands start, its parents start, and they end.
//! A job says where its circuit, groups, parameters (a scale, then penalties) and scratch start.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, TensorMetadata, backend_extension};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

pub const JOB_FIELDS: usize = 4;
pub const RECORD_FIELDS: usize = 4;

/// Stands for the logarithm of zero, and unlike infinity can be subtracted from itself.
const IMPOSSIBLE: f32 = -1e30;

/// A column: the scaled flow of each group, then the scaled ln Z of each job.
pub fn evaluate(
    groups: burn::tensor::Tensor<2>,
    parameters: burn::tensor::Tensor<2>,
    circuits: burn::tensor::Tensor<1, burn::tensor::Int>,
    jobs: burn::tensor::Tensor<1, burn::tensor::Int>,
    scratch: usize,
) -> burn::tensor::Tensor<2> {
    let (groups, parameters) = (groups.into_dispatch(), parameters.into_dispatch());
    burn::tensor::Tensor::from_dispatch(Dispatch::circuit_flows(
        groups,
        parameters,
        circuits.into_dispatch(),
        jobs.into_dispatch(),
        scratch,
    ))
}

#[backend_extension(Cube: cfg(feature = "cuda"))]
pub trait CircuitOps: Backend {
    fn circuit_flows(
        groups: FloatTensor<Self>,
        parameters: FloatTensor<Self>,
        circuits: IntTensor<Self>,
        jobs: IntTensor<Self>,
        scratch: usize,
    ) -> FloatTensor<Self>;
}

impl CircuitOps for CubeBackend {
    fn circuit_flows(
        groups: FloatTensor<Self>,
        parameters: FloatTensor<Self>,
        circuits: IntTensor<Self>,
        jobs: IntTensor<Self>,
        scratch: usize,
    ) -> FloatTensor<Self> {
        let (client, job_count) = (groups.client.clone(), jobs.shape()[0] / JOB_FIELDS);
        let column = |rows: usize| {
            CubeTensor::new_contiguous(
                client.clone(),
                groups.device.clone(),
                [rows, 1].into(),
                client.empty(rows * size_of::<f32>()),
                groups.dtype,
            )
        };
        let (memory, output) = (column(scratch), column(groups.shape()[0] + job_count));
        // About one thread for every 32 values of a circuit.
        let threads = (scratch / job_count / 64).next_power_of_two().clamp(32, 512);
        let [groups, parameters] = [groups, parameters].map(|tensor| into_contiguous(tensor).into_tensor_arg());
        flows::launch(
            &client,
            CubeCount::Static(job_count as u32, 1, 1),
            CubeDim::new_1d(threads as u32),
            groups,
            parameters,
            circuits.into_tensor_arg(),
            jobs.into_tensor_arg(),
            memory.into_tensor_arg(),
            output.clone().into_tensor_arg(),
        );
        output
    }
}

#[cube(launch)]
fn flows(
    groups: &Tensor<f32>,
    parameters: &Tensor<f32>,
    circuits: &Tensor<i32>,
    jobs: &Tensor<i32>,
    memory: &mut Tensor<f32>,
    output: &mut Tensor<f32>,
) {
    let (job, thread, threads) = (CUBE_POS_X as usize, UNIT_POS_X as usize, CUBE_DIM_X as usize);
    let circuit = jobs[JOB_FIELDS * job] as usize;
    let first_group = jobs[JOB_FIELDS * job + 1] as usize;
    let first_parameter = jobs[JOB_FIELDS * job + 2] as usize;
    let values = jobs[JOB_FIELDS * job + 3] as usize;
    let group_count = circuits[circuit] as usize;
    let shares = values + circuits[circuit + 1] as usize;
    let root = circuits[circuit + 2] as usize;
    let level_count = circuits[circuit + 3] as usize;
    let levels = circuit + 4;
    let records = levels + level_count + 1;
    let scale = parameters[first_parameter * parameters.stride(0)];

    for input in range_stepped(thread, circuits[levels + 1] as usize, threads) {
        if input < group_count {
            memory[values + input] = groups[(first_group + input) * groups.stride(0)];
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
            let (start, end) = (circuits[record + 1] as usize, circuits[record + 2] as usize);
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
                output[groups.shape(0) + job] = scale * memory[values + root];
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
                output[first_group + value] = flow;
            }
        }
    }
}
