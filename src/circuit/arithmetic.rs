//! A circuit as sums and products of numbered inputs: the one evaluator behind every query.
//!
//! Values live in one list: the inputs first, then one for each gate. The last is the result.

use super::semiring::{Semiring, Shares};
use super::{Circuit, Node};
use crate::cnf::Lit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Sum,
    Product,
}

#[derive(Clone, Debug)]
pub struct Arithmetic {
    input_count: usize,
    /// Each gate, and where its operands end.
    gates: Vec<(Gate, u32)>,
    operands: Vec<u32>,
}

impl Arithmetic {
    /// `input` numbers the literals that carry a weight. The others weigh one, and are left out.
    pub fn new(circuit: &Circuit, input_count: usize, input: impl Fn(Lit) -> Option<u32>) -> Self {
        let mut this = Self::with_inputs(input_count);
        // The position of each node's value, or `None` for the constant one.
        let mut positions: Vec<Option<u32>> = Vec::with_capacity(circuit.node_count());
        let (mut one, mut factors) = (None, Vec::new());
        for node in circuit.nodes() {
            let mut sum = |terms: [Option<u32>; 2]| {
                let terms =
                    terms.map(|term| term.unwrap_or_else(|| *one.get_or_insert_with(|| this.push(Gate::Product, &[]))));
                Some(this.push(Gate::Sum, &terms))
            };
            let position = match node {
                Node::Literal(lit) => input(lit),
                Node::Free(var) => sum([true, false].map(|sign| input(var.lit(sign)))),
                Node::Decision(_, branches) => sum(branches.map(|branch| positions[branch.index()])),
                Node::False => Some(this.push(Gate::Sum, &[])),
                Node::And(children) => {
                    factors.clear();
                    factors.extend(children.iter().filter_map(|child| positions[child.index()]));
                    if factors.len() < 2 { factors.first().copied() } else { Some(this.push(Gate::Product, &factors)) }
                }
            };
            positions.push(position);
        }
        let root = positions[circuit.root().index()];
        if this.gates.is_empty() || root != Some(this.value_count() as u32 - 1) {
            this.push(Gate::Product, root.as_slice());
        }
        this
    }

    /// It needs at least one [`push`](Self::push) before it is used.
    pub fn with_inputs(input_count: usize) -> Self {
        Self { input_count, gates: Vec::new(), operands: Vec::new() }
    }

    /// Returns the position of the gate's value.
    pub fn push(&mut self, gate: Gate, operands: &[u32]) -> u32 {
        self.operands.extend_from_slice(operands);
        self.gates.push((gate, self.operands.len() as u32));
        self.value_count() as u32 - 1
    }

    pub fn input_count(&self) -> usize {
        self.input_count
    }

    pub fn value_count(&self) -> usize {
        self.input_count + self.gates.len()
    }

    pub fn edge_count(&self) -> usize {
        self.operands.len()
    }

    /// Each gate with the positions of its operands.
    #[inline(always)]
    pub fn gates(&self) -> impl DoubleEndedIterator<Item = (Gate, &[u32])> + ExactSizeIterator {
        (0..self.gates.len()).map(|index| self.gate(index))
    }

    #[inline(always)]
    fn gate(&self, index: usize) -> (Gate, &[u32]) {
        let start = index.checked_sub(1).map_or(0, |previous| self.gates[previous].1);
        let (gate, end) = self.gates[index];
        (gate, &self.operands[start as usize..end as usize])
    }

    /// Extends `values`, which holds the inputs, with the value of every gate.
    #[inline(always)]
    pub fn evaluate<S: Semiring>(&self, values: &mut Vec<S>) -> S {
        assert_eq!(values.len(), self.input_count);
        values.reserve(self.gates.len());
        for (gate, operands) in self.gates() {
            let value = match (gate, operands) {
                (Gate::Sum, []) => S::zero(),
                (Gate::Product, []) => S::one(),
                (_, [first, rest @ ..]) => {
                    let mut value = values[*first as usize].clone();
                    for &operand in rest {
                        match gate {
                            Gate::Sum => value.add(&values[operand as usize]),
                            Gate::Product => value.multiply(&values[operand as usize]),
                        }
                    }
                    value
                }
            };
            values.push(value);
        }
        values[values.len() - 1].clone()
    }

    /// After [`evaluate`](Self::evaluate), fills `flows` with the share of the result that passes
    /// through each value. An input's share is its marginal, and the derivative of the result's
    /// logarithm by its own.
    #[inline(always)]
    pub fn flows<S: Shares>(&self, values: &[S], flows: &mut Vec<S>) {
        flows.clear();
        flows.resize(values.len() - 1, S::zero());
        flows.push(S::one());
        for (index, (gate, operands)) in self.gates().enumerate().rev() {
            let (flow, value) = (flows[self.input_count + index], values[self.input_count + index]);
            if gate == Gate::Product {
                for &operand in operands {
                    flows[operand as usize].add(&flow);
                }
                continue;
            }
            let per_unit = flow.over(value);
            for &operand in operands {
                let mut share = values[operand as usize];
                share.multiply(&per_unit);
                flows[operand as usize].add(&share);
            }
        }
    }

    /// The inputs of one world. `choose` picks a term of each sum that is reached, given the
    /// positions of its terms. The result must not be zero.
    pub fn trace(&self, mut choose: impl FnMut(&[u32]) -> u32) -> Vec<usize> {
        let (mut inputs, mut pending) = (Vec::new(), vec![self.value_count() as u32 - 1]);
        while let Some(position) = pending.pop().map(|position| position as usize) {
            match position.checked_sub(self.input_count).map(|index| self.gate(index)) {
                None => inputs.push(position),
                Some((Gate::Product, factors)) => pending.extend(factors),
                Some((Gate::Sum, terms)) => pending.push(choose(terms)),
            }
        }
        inputs
    }
}
