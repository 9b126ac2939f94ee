//! A circuit as sums and products of numbered inputs: the one evaluator behind every query.
//!
//! Values live in one list: the inputs first, then one for each gate. The last is the result.
//! A circuit may end in a [`Triangle`], whose values follow those of the gates.

use std::borrow::Cow;

use super::semiring::{Semiring, Shares};
use super::triangle::Triangle;
use super::{Circuit, Node};
use crate::compile::cnf::Lit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Sum,
    Product,
}

impl Gate {
    #[inline(always)]
    fn apply<S: Semiring>(self, operands: &[u32], values: &[S]) -> S {
        match self {
            Gate::Sum => fold(operands, values, S::zero, S::add),
            Gate::Product => fold(operands, values, S::one, S::multiply),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Arithmetic {
    input_count: usize,
    /// Each gate with its number of operands.
    gates: Vec<(Gate, u32)>,
    starts: Vec<u32>,
    operands: Vec<u32>,
    triangle: Option<Box<Triangle>>,
}

impl Arithmetic {
    /// `input` numbers the literals that carry a weight. The others weigh one, and are left out.
    pub fn new(circuit: &Circuit, input_count: usize, input: impl Fn(Lit) -> Option<u32>) -> Self {
        let mut this = Self::with_inputs(input_count);
        // The position of each node's value, or `None` for the constant one.
        let mut positions: Vec<Option<u32>> = Vec::with_capacity(circuit.node_count());
        let mut one = None;
        let mut factors = Vec::new();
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
        Self { input_count, gates: Vec::new(), starts: Vec::new(), operands: Vec::new(), triangle: None }
    }

    /// Returns the position of the gate's value.
    pub fn push(&mut self, gate: Gate, operands: &[u32]) -> u32 {
        self.gates.push((gate, operands.len() as u32));
        self.starts.push(self.operands.len() as u32);
        self.operands.extend_from_slice(operands);
        self.value_count() as u32 - 1
    }

    /// Makes the triangle's sum the result. No gate may follow.
    pub fn ending_in(self, triangle: Triangle) -> Self {
        Self { triangle: Some(Box::new(triangle)), ..self }
    }

    pub fn triangle(&self) -> Option<&Triangle> {
        self.triangle.as_deref()
    }

    /// The same circuit in gates alone. A triangle takes three edges for each of its steps.
    pub fn plain(&self) -> Cow<'_, Self> {
        let Some(triangle) = &self.triangle else { return Cow::Borrowed(self) };
        let mut plain = Self { triangle: None, ..self.clone() };
        triangle.write_out(&mut plain);
        Cow::Owned(plain)
    }

    pub fn input_count(&self) -> usize {
        self.input_count
    }

    /// Of the inputs and the gates.
    pub fn value_count(&self) -> usize {
        self.input_count + self.gates.len()
    }

    /// A triangle counts for the entries of its sides.
    pub fn edge_count(&self) -> usize {
        self.operands.len() + self.triangle().map_or(0, |triangle| triangle.sides.iter().map(Vec::len).sum())
    }

    /// Each gate with the positions of its operands. The circuit must be [`plain`](Self::plain).
    pub fn gates(&self) -> impl Iterator<Item = (Gate, &[u32])> {
        assert!(self.triangle.is_none(), "the gates are not the whole circuit");
        (0..self.gates.len()).map(|index| self.gate(index))
    }

    /// `None` for an input.
    pub fn gate_at(&self, position: u32) -> Option<(Gate, &[u32])> {
        (position as usize).checked_sub(self.input_count).map(|index| self.gate(index))
    }

    fn gate(&self, index: usize) -> (Gate, &[u32]) {
        let (gate, count) = self.gates[index];
        (gate, &self.operands[self.starts[index] as usize..][..count as usize])
    }

    /// Extends `values`, which holds the inputs, with the value of every gate.
    #[inline(always)]
    pub fn evaluate<S: Semiring>(&self, values: &mut Vec<S>) -> S {
        assert_eq!(values.len(), self.input_count);
        values.resize(self.value_count(), S::zero());
        let known = values.as_mut_slice();
        let mut rest = self.operands.as_slice();
        for (position, &(gate, count)) in (self.input_count..).zip(&self.gates) {
            let operands;
            (operands, rest) = rest.split_at(count as usize);
            known[position] = gate.apply(operands, known);
        }
        if let Some(triangle) = &self.triangle {
            let sums = triangle.evaluate(values);
            values.extend(sums);
        }
        values[values.len() - 1].clone()
    }

    /// The result of a circuit with no inputs. Each value is dropped after its last use, as counts can be long.
    pub(super) fn total<S: Semiring>(&self) -> S {
        let (mut uses, mut values) = (vec![0_u32; self.value_count()], Vec::with_capacity(self.value_count()));
        self.operands.iter().for_each(|&operand| uses[operand as usize] += 1);
        for (gate, operands) in self.gates() {
            values.push(gate.apply(operands, &values));
            for operand in operands.iter().map(|&operand| operand as usize) {
                uses[operand] -= 1;
                if uses[operand] == 0 {
                    values[operand] = S::zero();
                }
            }
        }
        values.pop().expect("a circuit has a root")
    }

    /// After [`evaluate`](Self::evaluate), fills `flows` with the share of the result that passes
    /// through each value. An input's share is its marginal, and the derivative of the result's
    /// logarithm by its own.
    #[inline(always)]
    pub fn flows<S: Shares>(&self, values: &[S], flows: &mut Vec<S>) {
        flows.clear();
        flows.resize(values.len() - 1, S::zero());
        flows.push(S::one());
        let flows = flows.as_mut_slice();
        if let Some(triangle) = &self.triangle {
            triangle.add_flows(values, flows);
        }
        let mut rest = self.operands.as_slice();
        for (index, &(gate, count)) in self.gates.iter().enumerate().rev() {
            let (operands, position);
            (rest, operands) = rest.split_at(rest.len() - count as usize);
            position = self.input_count + index;
            let flow = flows[position];
            if gate == Gate::Product {
                for_each(
                    operands,
                    #[inline(always)]
                    |operand| flows[operand].add(&flow),
                );
                continue;
            }
            let per_unit = flow.over(values[position]);
            for_each(
                operands,
                #[inline(always)]
                |operand| {
                    let mut share = values[operand];
                    share.multiply(&per_unit);
                    flows[operand].add(&share);
                },
            );
        }
    }

    /// After [`evaluate`](Self::evaluate), the inputs of one world. For each sum that is reached, `choose` picks the
    /// index of a term, given their values. The result must not be zero.
    pub fn trace<S: Semiring>(&self, values: &[S], mut choose: impl FnMut(&[S]) -> usize) -> Vec<usize> {
        let mut inputs = Vec::new();
        let mut pending = match &self.triangle {
            Some(triangle) => triangle.trace(values, &mut choose).to_vec(),
            None => vec![self.value_count() as u32 - 1],
        };
        let mut weights = Vec::new();
        while let Some(position) = pending.pop() {
            match self.gate_at(position) {
                None => inputs.push(position as usize),
                Some((Gate::Product, factors)) => pending.extend(factors),
                Some((Gate::Sum, terms)) => {
                    weights.clear();
                    weights.extend(terms.iter().map(|&term| values[term as usize].clone()));
                    pending.push(terms[choose(&weights)]);
                }
            }
        }
        inputs
    }
}

#[inline(always)]
fn fold<S: Clone>(operands: &[u32], values: &[S], empty: impl Fn() -> S, combine: impl Fn(&mut S, &S)) -> S {
    let Some((&first, rest)) = operands.split_first() else { return empty() };
    let mut value = values[first as usize].clone();
    for_each(
        rest,
        #[inline(always)]
        |operand| combine(&mut value, &values[operand]),
    );
    value
}

/// Most gates have two or three operands, and a loop would cost more than their arithmetic.
#[inline(always)]
fn for_each(operands: &[u32], mut visit: impl FnMut(usize)) {
    match *operands {
        [a] => visit(a as usize),
        [a, b] => {
            visit(a as usize);
            visit(b as usize);
        }
        _ => {
            for &operand in operands {
                visit(operand as usize);
            }
        }
    }
}
