//! Circuits laid out for the GPU, where they stay for the whole of training.

use burn::tensor::{Int, Tensor};

use super::{gpu, with_slopes};
use crate::compile::circuit::{Arithmetic, Gate};
use crate::engine::{Catalog, Placement};
use crate::nn::Device;
use crate::nn::batch::Batch;
use crate::nn::layers::{integers, matrix};
use crate::nn::sparse::Rows;

pub struct Resident {
    /// Every part, in the form that [`gpu`] describes.
    circuits: Tensor<1, Int>,
    starts: Vec<usize>,
}

impl Resident {
    /// The kernel knows only gates, so a catalog with a triangle stays on the host.
    pub fn takes(catalog: &Catalog) -> bool {
        catalog.part_ids().all(|id| catalog.circuit(id).arithmetic.triangle().is_none())
    }

    pub fn upload(catalog: &Catalog, device: &Device) -> Self {
        let mut numbers = vec![0];
        let mut starts = Vec::new();
        for part in catalog.part_ids().map(|id| catalog.circuit(id)) {
            starts.push(numbers.len());
            append(&part.arithmetic, part.penalties.len(), &mut numbers);
        }
        Self { circuits: words(numbers, &device.burn), starts }
    }

    /// Each placement comes with its example.
    pub fn log_z(
        &self,
        catalog: &Catalog,
        batch: &Batch,
        logs: Tensor<2>,
        placements: &[(usize, &Placement)],
        scales: &[f64],
        weights: &[f64],
    ) -> Tensor<1> {
        let mut members = Vec::new();
        let mut jobs = Vec::new();
        let mut parameters = Vec::new();
        let job_count = placements.len();
        let first_group = gpu::JOB_FIELDS * job_count;
        let mut groups = 0;
        let mut scratch = 0;
        for &(example, placement) in placements {
            let entry = &batch.samples[example].entry;
            let part = placement.part.circuit().expect("all parts are compiled");
            placement.for_each_value(&entry.layout, |value, input| {
                members.push((groups + input, batch.locate(example, value).1, 1.0))
            });
            jobs.extend([self.starts[catalog.index(&placement.part)], first_group + groups, parameters.len(), scratch]);
            parameters.push(scales[example] as f32);
            parameters.extend(placement.part.penalties(weights).map(|weight| -weight as f32));
            groups += part.arithmetic.input_count() - part.penalties.len();
            scratch += 2 * part.arithmetic.value_count();
        }
        let members = Rows::from_entries(groups, members.iter().copied());
        let first_member = first_group + groups + 1;
        let mut packed = jobs;
        packed.push(first_member);
        (0..groups).for_each(|group| packed.push(packed[packed.len() - 1] + members.row(group).len()));
        packed.extend((0..groups).flat_map(|group| members.row(group)).map(|&(position, _)| position as usize));
        // One product gathers each position's slope, and in a last row the total.
        let slopes = (first_member..packed.len()).map(|at| (packed[at], at, 1.0));
        let total = (0..job_count).map(|job| (batch.value_count, gpu::JOB_FIELDS * job, 1.0));
        let gather = Rows::from_entries(batch.value_count + 1, slopes.chain(total));
        let device = self.circuits.device();
        let floats = [logs.clone().inner(), matrix(parameters, 1, &device)];
        let output = gpu::evaluate(floats, [self.circuits.clone(), words(packed, &device)], job_count, scratch);
        let output = Tensor::<2>::from_inner(gather.times(output));
        let total = output.clone().narrow(0, batch.value_count, 1).reshape([1]);
        with_slopes(logs, output.narrow(0, 0, batch.value_count)) + total
    }
}

fn words(numbers: Vec<usize>, device: &burn::tensor::Device) -> Tensor<1, Int> {
    let word = |number| i32::try_from(number).expect("the budget keeps circuits far smaller");
    integers(numbers.into_iter().map(word).collect(), device)
}

/// Values are renumbered by depth, so that those of one level can be computed side by side.
fn append(circuit: &Arithmetic, penalties: usize, numbers: &mut Vec<usize>) {
    let inputs = circuit.input_count();
    let size = circuit.value_count();
    let (mut depths, mut parents) = (vec![0; size], vec![Vec::new(); size]);
    let gates: Vec<_> = circuit.gates().collect();
    for (position, (_, operands)) in (inputs..).zip(&gates) {
        depths[position] = 1 + operands.iter().map(|&operand| depths[operand as usize]).max().unwrap_or(0);
        operands.iter().for_each(|&operand| parents[operand as usize].push(position));
    }
    let mut order: Vec<_> = (0..size).collect();
    order.sort_by_key(|&position| depths[position]);
    let mut renamed = vec![0; size];
    order.iter().enumerate().for_each(|(new, &old)| renamed[old] = new);
    let levels: Vec<_> =
        order.chunk_by(|&a, &b| depths[a] == depths[b]).map(|level| renamed[level[0]]).chain([size]).collect();

    numbers.extend([inputs - penalties, size, renamed[size - 1], levels.len() - 1]);
    numbers.extend(levels);
    let records = numbers.len();
    numbers.resize(records + gpu::RECORD_FIELDS * size, 0);
    for (new, &old) in order.iter().enumerate() {
        let (gate, operands) = old.checked_sub(inputs).map_or((Gate::Product, &[][..]), |index| gates[index]);
        let start = numbers.len();
        numbers.extend(operands.iter().map(|&operand| renamed[operand as usize]));
        let middle = numbers.len();
        numbers.extend(parents[old].iter().map(|&parent| renamed[parent]));
        let record = [usize::from(gate == Gate::Sum), start, middle, numbers.len()];
        numbers[records + gpu::RECORD_FIELDS * new..][..gpu::RECORD_FIELDS].copy_from_slice(&record);
    }
}
