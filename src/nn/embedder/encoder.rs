//! The paper's networks from graphs to vectors, and the triplet loss that trains them.

use burn::module::Module;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::gcn::Gcn;
use super::graph::Graph;
use super::tree::TreeLstm;
use crate::base::random::Rng;
use crate::lang::settings::{GraphNetwork, PaperSettings};

#[derive(Module, Debug)]
#[expect(clippy::large_enum_variant, reason = "a module of burn cannot be boxed")]
pub enum Encoder {
    Gcn(Gcn),
    Tree(TreeLstm),
}

/// Formulas, and for each an assignment that satisfies it and one that does not.
#[derive(Default)]
pub struct Triplets {
    pub formulas: Graph,
    pub satisfying: Graph,
    pub violating: Graph,
}

impl Encoder {
    pub fn new(settings: &PaperSettings, inputs: usize, outputs: usize, rng: &mut Rng, device: &Device) -> Self {
        match settings.network {
            GraphNetwork::Gcn => Self::Gcn(Gcn::new(inputs, outputs, settings.heterogeneous, rng, device)),
            GraphNetwork::TreeLstm => Self::Tree(TreeLstm::new(inputs, outputs, rng, device)),
        }
    }

    /// Each formula's embedding, given a vector for each word.
    pub fn embed(&self, graph: &Graph, words: &Tensor<2>) -> Tensor<2> {
        self.embed_leaves(graph, graph.words.times(words.clone()))
    }

    /// The same, given a vector for each leaf.
    pub fn embed_leaves(&self, graph: &Graph, leaves: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Gcn(gcn) => graph.embeddings(gcn.forward(graph, leaves)),
            Self::Tree(tree) => tree.forward(graph, leaves),
        }
    }

    /// How much farther each violating assignment is than the satisfying one, and the loss.
    pub fn compare(&self, triplets: &Triplets, words: &Tensor<2>, regulariser: f64) -> (Tensor<2>, Tensor<1>) {
        let Triplets { formulas, satisfying, violating } = triplets;
        let (anchors, structure) = match self {
            Self::Gcn(gcn) if regulariser > 0.0 => {
                let nodes = gcn.forward(formulas, formulas.words.times(words.clone()));
                (formulas.embeddings(nodes.clone()), Some(formulas.regulariser(nodes)))
            }
            _ => (self.embed(formulas, words), None),
        };
        let distance = |assignments| (self.embed(assignments, words) - anchors.clone()).square().sum_dim(1);
        let gaps = distance(violating) - distance(satisfying);
        let margin = relu(-gaps.clone() + 1.0).mean();
        let scale = regulariser / anchors.dims()[0] as f64;
        (gaps, structure.into_iter().fold(margin, |margin, structure| margin + structure * scale))
    }
}
