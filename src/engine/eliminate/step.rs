//! Summing out one variable.
//!
//! A step numbers its variables and its inputs afresh. Nearly all steps of a chain are then equal, so their gates
//! are worked out once and copied.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::gates::{SharedGates, ZERO, is_constant, tidy};
use super::table::{Condition, Sizes, Table};
use crate::compile::circuit::Arithmetic;
use crate::ground::{Prop, WorldVar};

/// Everything that mentions one variable.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Bucket {
    /// Those with the same scope are adjacent.
    pub conditions: Vec<Condition>,
    pub tables: Vec<Table>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Step {
    /// The last variable is the one summed out.
    sizes: Vec<usize>,
    bucket: Bucket,
    input_count: usize,
}

/// The gates of a step.
pub struct Template {
    circuit: Arithmetic,
    /// The sum for each world of the other variables.
    sums: Vec<u32>,
}

/// Numbers the positions that a step reads, in the order that it meets them.
#[derive(Default)]
pub struct Inputs {
    pub positions: Vec<u32>,
    /// By position. An entry counts only if `positions` agrees, so nothing need be cleared between steps.
    numbers: Vec<u32>,
}

impl Inputs {
    fn number(&mut self, position: u32) -> u32 {
        if is_constant(position) {
            return position;
        }
        self.numbers.resize(self.numbers.len().max(position as usize + 1), 0);
        let number = &mut self.numbers[position as usize];
        if self.positions.get(*number as usize) != Some(&position) {
            *number = self.positions.len() as u32;
            self.positions.push(position);
        }
        *number
    }
}

impl Step {
    /// Sums out the last variable of `scope`. Leaves in `inputs` what the step's own stand for.
    pub fn new(mut bucket: Bucket, scope: &[WorldVar], sizes: Sizes, inputs: &mut Inputs) -> Self {
        let local = |variable| WorldVar::new(scope.iter().position(|&it| it == variable).expect("it is in scope"));
        let rename = |scope: &mut Vec<WorldVar>| scope.iter_mut().for_each(|variable| *variable = local(*variable));
        inputs.positions.clear();
        for table in &mut bucket.tables {
            rename(&mut table.scope);
            table.entries.iter_mut().for_each(|entry| *entry = inputs.number(*entry));
        }
        for condition in &mut bucket.conditions {
            rename(&mut condition.scope);
            condition.prop = condition.prop.map_atoms(&|variable, values| Prop::is(local(variable), values.clone()));
            condition.breach = inputs.number(condition.breach);
        }
        let sizes = scope.iter().map(|&variable| sizes.of(variable)).collect();
        Self { sizes, bucket, input_count: inputs.positions.len() }
    }

    /// Each term is the variable's own weight for a value, times a cofactor that also depends on the other variables.
    /// Weights with equal cofactors are added before they are multiplied.
    pub fn template(&self) -> Template {
        let sizes = Sizes(&self.sizes);
        let scope: Vec<_> = (0..self.sizes.len()).map(WorldVar::new).collect();
        let mut gates = SharedGates::with_inputs(self.input_count);
        let multiply = &mut |left, right| gates.product(left, right);
        let tables = self.bucket.tables.iter().cloned().chain(sizes.tabulate(&self.bucket.conditions, multiply));
        let (own, shared) = tables.partition(|table| table.scope.len() == 1);
        let weights = sizes.join(own, &scope[scope.len() - 1..], multiply);
        let cofactors = sizes.join(shared, &scope, multiply);

        let mut rows = IndexSet::<&[u32], FxBuildHasher>::default();
        let row_of_world: Vec<_> = cofactors.chunks(weights.len()).map(|row| rows.insert_full(row).0).collect();
        let mut weight_lists = IndexSet::<Vec<u32>, FxBuildHasher>::default();
        let mut by_cofactor = |row: &[u32]| {
            let mut terms: Vec<_> = row.iter().copied().zip(weights.iter().copied()).collect();
            terms.retain(|&(cofactor, weight)| cofactor != ZERO && weight != ZERO);
            terms.sort_unstable();
            let mut list = |run: &[(u32, u32)]| weight_lists.insert_full(run.iter().map(|it| it.1).collect()).0;
            terms.chunk_by(|left, right| left.0 == right.0).map(|run| (run[0].0, list(run))).collect::<Vec<_>>()
        };
        let rows: Vec<_> = rows.iter().map(|row| by_cofactor(row)).collect();
        let weight_sums = gates.sums(&Vec::from_iter(weight_lists));
        let mut term = |&(cofactor, list): &(u32, usize)| gates.product(cofactor, weight_sums[list]);
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(&mut term).collect()).collect();
        let row_sums = gates.sums(&rows);

        let mut sums: Vec<_> = row_of_world.into_iter().map(|row| row_sums[row]).collect();
        Template { circuit: tidy(&gates.circuit, &mut sums), sums }
    }
}

impl Template {
    /// Copies the gates into `circuit`, reading the given positions, and returns the sums.
    pub fn copy(&self, positions: &mut Vec<u32>, circuit: &mut Arithmetic) -> Vec<u32> {
        let mut renamed = Vec::new();
        for (gate, operands) in self.circuit.gates() {
            renamed.clear();
            renamed.extend(operands.iter().map(|&operand| positions[operand as usize]));
            positions.push(circuit.push(gate, &renamed));
        }
        self.sums.iter().map(|&sum| if is_constant(sum) { sum } else { positions[sum as usize] }).collect()
    }
}
