//! A child-sum TreeLSTM (Tai, Socher and Manning, 2015), which reads a formula from its leaves up.

use burn::module::Module;
use burn::tensor::activation::{sigmoid, tanh};
use burn::tensor::{Device, Tensor};

use super::graph::{Graph, Kind};
use crate::base::random::Rng;
use crate::nn::layers::{Dense, Weights, product, projection, uniform, weights};
use crate::nn::sparse::Rows;

const UNITS: usize = 50;

/// Wherever gates lie side by side, they are input, output, update and forget.
#[derive(Module, Debug)]
pub struct TreeLstm {
    leaf: Dense,
    /// What being an AND, or an OR, adds to each gate.
    operators: Weights,
    from_children: Weights,
    forget: Weights,
    output: Dense,
}

impl TreeLstm {
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng, device: &Device) -> Self {
        Self {
            leaf: Dense::new(inputs, 3 * UNITS, rng, device),
            operators: weights(uniform(2 * 4 * UNITS, 0.5, rng), 4 * UNITS, device),
            from_children: projection(UNITS, 3 * UNITS, rng, device),
            forget: projection(UNITS, UNITS, rng, device),
            output: Dense::new(UNITS, outputs, rng, device),
        }
    }

    /// Each formula's embedding. All nodes of one height are computed together.
    pub fn forward(&self, graph: &Graph, leaves: Tensor<2>) -> Tensor<2> {
        let mut heights = vec![0; graph.counts.iter().sum()];
        for (gate, children) in &graph.gates {
            heights[graph.row(*gate)] = 1 + children.iter().map(|&child| heights[graph.row(child)]).max().unwrap_or(0);
        }
        let mut gates: Vec<_> = graph.gates.iter().collect();
        gates.sort_by_key(|(gate, _)| heights[graph.row(*gate)]);
        // Where each node's state lies: the leaves first, then the gates in the order of their heights.
        let mut places: Vec<_> = (0..heights.len()).collect();
        gates.iter().zip(graph.leaf_count()..).for_each(|((gate, _), place)| places[graph.row(*gate)] = place);

        let mut states = state(self.leaf.forward(leaves), None);
        for level in gates.chunk_by(|left, right| heights[graph.row(left.0)] == heights[graph.row(right.0)]) {
            let mut edges = Rows::default();
            let mut sums = Rows::default();
            let mut edge_kinds = Rows::default();
            let kind = |kind: Kind| usize::from(kind == Kind::Or);
            for (gate, children) in level {
                sums.push_sum(edges.len()..edges.len() + children.len());
                children.iter().for_each(|&child| edges.push_sum([places[graph.row(child)]]));
                children.iter().for_each(|_| edge_kinds.push_sum([kind(gate.0)]));
            }
            // An empty row keeps the products well formed when no gate has a child.
            edges.push([]);
            edge_kinds.push([]);
            let children = edges.times(states.clone());
            let operators = self.operators.val();
            let hidden = block(&children, 0);
            let cells = block(&children, 1);
            let kept = sigmoid(edge_kinds.times(block(&operators, 3)) + product(hidden.clone(), self.forget.val()));
            let own = Rows::gather(level.iter().map(|(gate, _)| kind(gate.0))).times(operators.narrow(1, 0, 3 * UNITS));
            let gates = own + product(sums.times(hidden), self.from_children.val());
            states = Tensor::cat(vec![states, state(gates, Some(sums.times(kept * cells)))], 0);
        }
        let roots = Rows::gather(graph.roots.iter().map(|&root| places[graph.row(root)]));
        self.output.forward(block(&roots.times(states), 0))
    }
}

/// The hidden state and the cell, side by side.
fn state(gates: Tensor<2>, remembered: Option<Tensor<2>>) -> Tensor<2> {
    let fresh = sigmoid(block(&gates, 0)) * tanh(block(&gates, 2));
    let cell = remembered.into_iter().fold(fresh, |fresh, remembered| fresh + remembered);
    Tensor::cat(vec![sigmoid(block(&gates, 1)) * tanh(cell.clone()), cell], 1)
}

fn block(tensor: &Tensor<2>, index: usize) -> Tensor<2> {
    tensor.clone().narrow(1, index * UNITS, UNITS)
}
