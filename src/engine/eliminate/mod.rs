//! A part as a circuit, by variable elimination over its many-valued variables.
//!
//! This is bucket elimination with gates in place of numbers. A step multiplies the tables that mention one variable,
//! and sums that variable out. A chain needs only small tables, and they repeat. Variables that all interact in
//! pairs would need huge ones, and are left to a [`Triangle`].
//!
//! Invariant: every entry that is not zero is a circuit over exactly the variables summed out into its table, and the
//! terms of a sum differ in some variable's value. So the result is decomposable, smooth and deterministic.

mod counters;
mod gates;
mod plan;
mod step;
mod table;

use std::collections::hash_map::Entry;

pub use counters::{with_counters, without_counters};
use gates::{ONE, ZERO, is_constant, product, tidy};
use plan::ENTRY_EFFORT;
pub use plan::Plan;
use rustc_hash::FxHashMap;
use step::{Bucket, Inputs, Step};
use table::{Sizes, Table};

use crate::compile::circuit::{Arithmetic, Gate, Triangle};
use crate::compile::{Budget, Exhausted};
use crate::ground::{Part, WorldVar};

/// Of a gate of two operands and its copy, for each edge.
const EDGE_BYTES: usize = 24;

/// A part whose steps have all been taken.
pub struct Eliminated<'a> {
    sizes: Sizes<'a>,
    circuit: Arithmetic,
    core: Option<[Vec<WorldVar>; 3]>,
    /// Over variables of the core, or over none.
    tables: Vec<Table>,
}

impl<'a> Eliminated<'a> {
    pub fn new(part: &'a Part, plan: Plan, budget: Budget) -> Result<Self, Exhausted> {
        let sizes = Sizes(&part.sizes);
        let mut circuit = Arithmetic::with_inputs(part.input_count());
        // A factor waits with the last variable of its scope. The last bucket is for those with none.
        let mut buckets = vec![Bucket::default(); part.sizes.len() + 1];
        let home = |scope: &[WorldVar]| scope.last().map_or(part.sizes.len(), |variable| variable.index());
        for (variable, first) in part.first_inputs().enumerate() {
            let entries = (first as u32..).take(part.sizes[variable]).collect();
            buckets[variable].tables.push(Table { scope: vec![WorldVar::new(variable)], entries });
        }
        plan.conditions.into_iter().for_each(|condition| buckets[home(&condition.scope)].conditions.push(condition));

        let mut templates = FxHashMap::default();
        let mut inputs = Inputs::default();
        let mut effort = budget.effort;
        for mut scope in plan.scopes {
            let step = Step::new(std::mem::take(&mut buckets[home(&scope)]), &scope, sizes, &mut inputs);
            let template = match templates.entry(step) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    effort = effort.checked_sub(ENTRY_EFFORT * sizes.worlds(&scope) as u64).ok_or(Exhausted::Effort)?;
                    let template = new.key().template();
                    new.insert(template)
                }
            };
            let entries = template.copy(&mut inputs.positions, &mut circuit);
            effort = effort.checked_sub(entries.len() as u64).ok_or(Exhausted::Effort)?;
            if circuit.edge_count() > budget.bytes.min(u32::MAX as usize) / EDGE_BYTES {
                return Err(Exhausted::Memory);
            }
            scope.pop();
            buckets[home(&scope)].tables.push(Table { scope, entries });
        }

        let mut tables = Vec::new();
        for bucket in buckets {
            tables.extend(bucket.tables);
            tables.extend(sizes.tabulate(&bucket.conditions, &mut multiplier(&mut circuit)));
        }
        Ok(Self { sizes, circuit, core: plan.core, tables })
    }

    /// Whether hard rules tie variables of the core together. A triangle gains nothing from that, and a search may.
    pub fn core_forbids_pairs(&self) -> bool {
        let is_dead = |variable: WorldVar, value: usize| {
            self.tables.iter().any(|table| table.scope == [variable] && table.entries[value] == ZERO)
        };
        self.tables.iter().any(|table| {
            let [first, second] = table.scope[..] else { return false };
            let width = self.sizes.of(second);
            let mut zeros = (0..table.entries.len()).filter(|&world| table.entries[world] == ZERO);
            zeros.any(|world| !is_dead(first, world / width) && !is_dead(second, world % width))
        })
    }

    pub fn finish(self) -> Arithmetic {
        let Self { sizes, mut circuit, core, mut tables } = self;
        let Some(groups) = core else {
            let mut root = sizes.join(tables, &[], &mut multiplier(&mut circuit));
            let mut circuit = tidied(&circuit, &mut root);
            if circuit.value_count() == circuit.input_count() || root[0] as usize + 1 != circuit.value_count() {
                circuit.push(Gate::Product, &root);
            }
            return circuit;
        };
        let sides = [0, 1, 2].map(|side| {
            let scope = [&groups[side][..], &groups[(side + 1) % 3]].concat();
            // A table within one group goes to the side that it begins, where it is joined while that is small.
            let is_own = |table: &mut Table| {
                table.scope.iter().all(|variable| scope.contains(variable))
                    && (table.scope.is_empty() || table.scope.iter().any(|variable| groups[side].contains(variable)))
            };
            sizes.join(tables.extract_if(.., is_own).collect(), &scope, &mut multiplier(&mut circuit))
        });
        let mut roots = sides.concat();
        let circuit = tidied(&circuit, &mut roots);
        let mut roots = roots.into_iter();
        let sides = sides.map(|side| roots.by_ref().take(side.len()).collect());
        circuit.ending_in(Triangle { sizes: groups.map(|group| sizes.worlds(&group)), sides })
    }
}

fn multiplier(circuit: &mut Arithmetic) -> impl FnMut(u32, u32) -> u32 {
    |left, right| product(left, right, |factors| circuit.push(Gate::Product, &factors))
}

/// Like [`tidy`], but roots that are constants get gates.
fn tidied(circuit: &Arithmetic, roots: &mut [u32]) -> Arithmetic {
    let mut circuit = tidy(circuit, roots);
    let mut constants = [None; 2];
    for root in roots.iter_mut().filter(|root| is_constant(**root)) {
        let gate = if *root == ONE { Gate::Product } else { Gate::Sum };
        *root = *constants[gate as usize].get_or_insert_with(|| circuit.push(gate, &[]));
    }
    circuit
}
