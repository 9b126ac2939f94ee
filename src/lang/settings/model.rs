//! The `model` block.

use serde::{Deserialize, Serialize};

use super::{DataKind, FileSetting, is_known_kind};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Span;
use crate::lang::block::Block;
use crate::lang::syntax::ast::{self, Name, Setting};

#[derive(Clone, Debug, Serialize)]
pub struct LdaSettings {
    pub alpha: f64,
    pub beta: f64,
    pub inference: Inference,
    pub sweeps: usize,
    /// 0 leaves it to the size of the corpus.
    pub shards: usize,
    /// Of ascent, Mir or M+L, and the steps in each round of the last two.
    pub rounds: usize,
    pub steps: usize,
    /// The most instances of one rule that are listed.
    pub instances: usize,
    /// Which slice of the documents is held out.
    pub fold: usize,
    pub logiclda_files: bool,
}

impl LdaSettings {
    pub const INSTANCES: usize = 1_000_000;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Inference {
    Gibbs,
    Ascent,
    Mir,
    WalkSat,
}

#[derive(Clone, Debug)]
pub enum ModelKind {
    Mlp(MlpModel),
    Lda(LdaSettings),
    Records(RecordModel),
}

#[derive(Clone, Debug)]
pub struct RecordModel {
    pub network: Network,
    pub layers: MlpSettings,
    /// The `given`s that it reads. `None` if they are not listed, which is an error.
    pub inputs: Option<Vec<(String, Span)>>,
    /// The frozen networks that read each `text` and each `image`.
    pub encoder: FileSetting,
    pub backbone: FileSetting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Mlp,
    Cnn,
    Gnn,
}

#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub name: Name,
    pub targets: Vec<Name>,
    pub kind: ModelKind,
}

#[derive(Clone, Debug)]
pub struct MlpModel {
    pub layers: MlpSettings,
    /// What a model of scenes reads.
    pub inputs: Vec<Input>,
    /// What a model of a table reads, if not every column.
    pub columns: Option<Vec<(String, Span)>>,
    /// The network that reads pixels: a name on the model hub, or a path.
    pub backbone: FileSetting,
    /// The side, in pixels, of what it is shown.
    pub crop: usize,
}

impl MlpModel {
    pub const BACKBONE: &str = "timm/resnet18.a1_in1k";
    pub const CROPS: std::ops::RangeInclusive<usize> = 32..=1024;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MlpSettings {
    pub hidden: Vec<usize>,
    pub dropout: f64,
    /// `None` leaves it to the kind of data.
    pub input_dropout: Option<f64>,
    pub class_dropout: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Classes,
    Boxes,
    Context,
    Pixels,
    Features,
}

pub(super) fn read_model(
    model: &ast::Model,
    data: Option<&DataKind>,
    is_class_predicted: bool,
    overrides: Vec<&Setting>,
    diagnostics: &mut Vec<Diagnostic>,
) -> ModelSettings {
    let (what, known): (_, &[_]) = match data {
        Some(DataKind::Text(_)) => ("model for text", &["lda"]),
        Some(DataKind::Records(_)) => ("model for records", &["mlp", "cnn", "gnn"]),
        Some(DataKind::Invalid) => ("model", &["mlp", "cnn", "gnn", "lda"]),
        _ => ("model for this data", &["mlp"]),
    };
    let is_known = is_known_kind(what, &model.kind, known, diagnostics);
    let mut block = Block::new(&model.name.text, &model.settings, overrides, diagnostics);
    let kind = match model.kind.text.as_str() {
        kind if matches!(data, Some(DataKind::Records(_))) || matches!(kind, "cnn" | "gnn") => {
            ModelKind::Records(read_record_model(&mut block, kind))
        }
        "lda" => ModelKind::Lda(read_lda(&mut block)),
        _ => ModelKind::Mlp(read_mlp(&mut block, matches!(data, Some(DataKind::Table(_))), is_class_predicted)),
    };
    if is_known {
        block.finish();
    }
    ModelSettings { name: model.name.clone(), targets: model.targets.clone(), kind }
}

fn read_layers(block: &mut Block, has_classes: bool) -> MlpSettings {
    MlpSettings {
        hidden: block.integers("hidden", 1..=16_384).unwrap_or(vec![512]),
        dropout: block.share("dropout").unwrap_or(0.45),
        input_dropout: block.share("input_dropout"),
        class_dropout: if has_classes { block.share("class_dropout").unwrap_or(0.0) } else { 0.0 },
    }
}

fn read_record_model(block: &mut Block, kind: &str) -> RecordModel {
    let network = match kind {
        "cnn" => Network::Cnn,
        "gnn" => Network::Gnn,
        _ => Network::Mlp,
    };
    RecordModel {
        network,
        layers: read_layers(block, false),
        inputs: block.texts("inputs"),
        encoder: block.text("encoder"),
        backbone: block.text("backbone"),
    }
}

fn read_mlp(block: &mut Block, is_table: bool, is_class_predicted: bool) -> MlpModel {
    let layers = read_layers(block, !is_table);
    if is_table {
        return MlpModel { layers, inputs: Vec::new(), columns: block.texts("inputs"), backbone: None, crop: 0 };
    }
    let all = [
        ("classes", Input::Classes),
        ("boxes", Input::Boxes),
        ("context", Input::Context),
        ("pixels", Input::Pixels),
        ("features", Input::Features),
    ];
    let default = if is_class_predicted { vec![Input::Boxes] } else { vec![Input::Classes, Input::Boxes] };
    MlpModel {
        layers,
        inputs: block.choices("inputs", &all).unwrap_or(default),
        columns: None,
        backbone: block.text("backbone"),
        crop: block.integer("crop", 224, MlpModel::CROPS),
    }
}

fn read_lda(block: &mut Block) -> LdaSettings {
    let methods = [
        ("gibbs", Inference::Gibbs),
        ("ascent", Inference::Ascent),
        ("mir", Inference::Mir),
        ("walksat", Inference::WalkSat),
    ];
    let [alpha, beta] = [("alpha", 0.1), ("beta", 0.01)].map(|(key, default)| {
        block.number(key, default, "a number from 1e-10 to 1e6", |prior| (1e-10..=1e6).contains(&prior))
    });
    LdaSettings {
        alpha,
        beta,
        inference: block.choice("inference", Inference::Gibbs, &methods),
        sweeps: block.integer("sweeps", 300, 1..=100_000_000),
        shards: block.integer("shards", 0, 0..=256),
        rounds: block.integer("rounds", 50, 0..=1_000_000),
        steps: block.integer("steps", 10_000, 1..=1_000_000_000),
        instances: block.integer("instances", LdaSettings::INSTANCES, 1..=50_000_000),
        fold: block.integer("fold", 0, 0..=1_000_000),
        logiclda_files: block.flag("logiclda_files", false),
    }
}
