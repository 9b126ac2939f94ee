//! The `embedder` block.

use serde::Serialize;

use crate::lang::block::Block;

#[derive(Clone, Debug, Serialize)]
pub struct EmbedderSettings {
    pub form: EmbedderForm,
    pub channels: usize,
    pub steps: usize,
    pub rate: f64,
    /// Whether the gated form serves only the parts that it gets right.
    pub examine: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EmbedderForm {
    Gated {
        /// What a broken hard instance is taken to cost.
        hard_cost: f64,
        /// The most variables that are embedded as one piece.
        piece_size: usize,
    },
    Paper(PaperSettings),
}

/// The embedders that the LENSR paper compares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PaperSettings {
    pub network: GraphNetwork,
    pub graph: Shape,
    pub heterogeneous: bool,
    pub regulariser: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GraphNetwork {
    Gcn,
    TreeLstm,
}

/// The form in which an embedder reads a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    General,
    Cnf,
    Ddnnf,
}

impl Shape {
    pub const NAMES: &[(&str, Self)] = &[("general", Self::General), ("cnf", Self::Cnf), ("ddnnf", Self::Ddnnf)];
}

pub(super) fn read_embedder(mut block: Block) -> EmbedderSettings {
    let forms = [("gated", None), ("paper", Some(GraphNetwork::Gcn)), ("treelstm", Some(GraphNetwork::TreeLstm))];
    let network = block.choice("form", None, &forms);
    let is_paper = network.is_some();
    let form = if let Some(network) = network {
        let is_gcn = network == GraphNetwork::Gcn;
        EmbedderForm::Paper(PaperSettings {
            network,
            // Counting has no gate of its own, so rules have no general graph.
            graph: block.choice("graph", Shape::Ddnnf, &Shape::NAMES[1..]),
            heterogeneous: is_gcn && block.flag("heterogeneous", true),
            regulariser: if is_gcn { block.non_negative("regulariser", 0.1) } else { 0.0 },
        })
    } else {
        EmbedderForm::Gated {
            hard_cost: block.positive("hard_cost", 10.0),
            piece_size: block.integer("piece_size", 4, 1..=1_000_000),
        }
    };
    let settings = EmbedderSettings {
        form,
        channels: block.integer("channels", if is_paper { 100 } else { 128 }, 1..=4096),
        steps: block.integer("steps", 1000, 0..=100_000_000),
        rate: block.positive("rate", if is_paper { 0.001 } else { 0.01 }),
        examine: is_paper || block.flag("examine", true),
    };
    block.finish();
    settings
}
