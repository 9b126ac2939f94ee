//! The graph convolutional network of the LENSR paper, and its semantic regulariser.

use burn::module::Module;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::graph::{Graph, Kind};
use crate::base::random::Rng;
use crate::nn::layers::{Weights, product, projection, uniform, weights};
use crate::nn::sparse::Rows;

const HIDDEN_UNITS: usize = 50;

impl Graph {
    /// D^-½ (A + I) D^-½.
    fn adjacency(&self) -> Rows {
        let size = self.counts.iter().sum();
        let gates = self.gates.iter().flat_map(|(gate, children)| children.iter().map(|child| (*gate, *child)));
        let edges = gates.chain(self.global_edges.iter().copied()).map(|(from, to)| (self.row(from), self.row(to)));
        let edges: Vec<_> =
            edges.flat_map(|(from, to)| [(from, to), (to, from)]).chain((0..size).map(|row| (row, row))).collect();
        let mut degrees = vec![0.0_f32; size];
        edges.iter().for_each(|&(from, _)| degrees[from] += 1.0);
        Rows::from_entries(
            size,
            edges.iter().map(|&(from, to)| (from, to, (degrees[from] * degrees[to]).sqrt().recip())),
        )
    }

    /// Each formula's embedding, from the output of [`Gcn::forward`].
    pub fn embeddings(&self, nodes: Tensor<2>) -> Tensor<2> {
        nodes.narrow(0, self.row((Kind::Global, 0)), self.counts[Kind::Global as usize])
    }

    /// Asks the children of an OR to sum to one, and those of an AND to be orthogonal.
    pub fn regulariser(&self, nodes: Tensor<2>) -> Tensor<1> {
        let mut sums = Rows::default();
        let mut lefts = Rows::default();
        let mut rights = Rows::default();
        for ((kind, _), children) in &self.gates {
            let rows: Vec<_> = children.iter().map(|&child| self.row(child)).collect();
            if *kind == Kind::Or {
                sums.push_sum(rows);
                continue;
            }
            for (at, &left) in rows.iter().enumerate() {
                rows[..at].iter().for_each(|_| lefts.push_sum([left]));
                rows[..at].iter().for_each(|&right| rights.push_sum([right]));
            }
        }
        // An empty row keeps the products well formed when there is no AND, and adds nothing.
        lefts.push([]);
        rights.push([]);
        let overlaps = (lefts.times(nodes.clone()) * rights.times(nodes.clone())).sum_dim(1).square().sum() * 2.0;
        if sums.len() == 0 { overlaps } else { overlaps + (sums.times(nodes) - 1.0).square().sum() }
    }
}

#[derive(Module, Debug)]
pub struct Gcn {
    /// The inputs of AND, OR and global nodes.
    operators: Weights,
    /// For each layer, one matrix for each kind of node, or one for all.
    layers: Vec<Vec<Weights>>,
}

impl Gcn {
    pub fn new(inputs: usize, outputs: usize, is_heterogeneous: bool, rng: &mut Rng, device: &Device) -> Self {
        let operators = weights(uniform(3 * inputs, 0.5, rng), inputs, device);
        let kinds = if is_heterogeneous { 4 } else { 1 };
        let layer = |pair: &[usize]| (0..kinds).map(|_| projection(pair[0], pair[1], rng, device)).collect();
        Self { operators, layers: [inputs, HIDDEN_UNITS, HIDDEN_UNITS, outputs].windows(2).map(layer).collect() }
    }

    /// The embedding of every node, given a row of inputs for each leaf.
    pub fn forward(&self, graph: &Graph, leaves: Tensor<2>) -> Tensor<2> {
        let adjacency = graph.adjacency();
        let operators = Rows::gather((0..3).flat_map(|kind| std::iter::repeat_n(kind, graph.counts[kind + 1])));
        let mut nodes = Tensor::cat(vec![leaves, operators.times(self.operators.val())], 0);
        for (depth, layer) in self.layers.iter().enumerate() {
            let input = if depth == 0 { nodes } else { relu(nodes) };
            let kinds = [Kind::Leaf, Kind::And, Kind::Or, Kind::Global]
                .into_iter()
                .filter(|&kind| graph.counts[kind as usize] > 0);
            let project = |kind: Kind| {
                let own = input.clone().narrow(0, graph.row((kind, 0)), graph.counts[kind as usize]);
                product(own, layer[kind as usize % layer.len()].val())
            };
            nodes = adjacency.times(Tensor::cat(kinds.map(project).collect(), 0));
        }
        nodes
    }
}
