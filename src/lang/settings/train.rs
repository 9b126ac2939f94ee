//! The `train` block.

use serde::Serialize;

use super::DataKind;
use crate::lang::block::Block;

#[derive(Clone, Debug, Serialize)]
pub struct TrainSettings {
    pub logic: Logic,
    logic_weight: f64,
    /// Whether the weight is the default for scenes, which depends on the number of labels.
    #[serde(skip)]
    has_scaled_logic_weight: bool,
    pub learn_weights: bool,
    /// How long compiling one part may take, in seconds of a typical core.
    pub compile_seconds: f64,
    pub compile_megabytes: usize,
    pub epochs: usize,
    pub batch: usize,
    pub rate: f64,
    /// How fast weights shrink, per epoch at the peak rate.
    pub weight_decay: f64,
    pub validation: f64,
    /// Whether to train again, with the validation examples too, once they have chosen the epoch.
    pub refit: bool,
    /// Whether to fit a temperature and the weighted rules' strength on the validation examples.
    pub calibrate: bool,
    pub labelled: f64,
    /// The share of unrelated pairs that are trained on, under `pairs: all`.
    pub negatives: f64,
    pub seed: u64,
    /// How often a run is saved. It has no effect on the result.
    #[serde(skip)]
    pub checkpoint_seconds: f64,
}

impl TrainSettings {
    /// Rules act as a prior, which counts for less beside more labels. At full weight they then cost accuracy.
    pub fn logic_weight(&self, labels: usize) -> f64 {
        const LABELS_AT_FULL_WEIGHT: f64 = 10_000.0;
        const LEAST_SHARE: f64 = 1.0 / 3.0;
        let share = (LABELS_AT_FULL_WEIGHT / labels as f64).clamp(LEAST_SHARE, 1.0);
        if self.has_scaled_logic_weight { self.logic_weight * share } else { self.logic_weight }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Logic {
    None,
    Embedding,
    Exact,
    Conditioned,
    Fuzzy,
}

impl Logic {
    pub const NAMES: &[(&str, Self)] = &[
        ("none", Self::None),
        ("embedding", Self::Embedding),
        ("exact", Self::Exact),
        ("conditioned", Self::Conditioned),
        ("fuzzy", Self::Fuzzy),
    ];
}

pub(super) fn read_train(mut block: Block, data: Option<&DataKind>) -> TrainSettings {
    let is_table = matches!(data, Some(DataKind::Table(_)));
    let is_text = matches!(data, Some(DataKind::Text(_)));
    let settings = TrainSettings {
        logic: block.choice("logic", Logic::Embedding, Logic::NAMES),
        has_scaled_logic_weight: !is_table && !block.has("logic_weight"),
        logic_weight: block.non_negative("logic_weight", 0.03),
        learn_weights: block.flag("learn_weights", false),
        compile_seconds: block.positive("compile_seconds", 3.0),
        compile_megabytes: block.integer("compile_megabytes", 512, 1..=1_000_000),
        epochs: block.integer("epochs", 40, 1..=1_000_000),
        batch: block.integer("batch", 32, 1..=1_000_000),
        rate: block.positive("rate", 0.002),
        weight_decay: block.non_negative("weight_decay", 0.16),
        validation: block.share("validation").unwrap_or(if is_text { 0.05 } else { 0.1 }),
        refit: block.flag("refit", is_table),
        calibrate: block.flag("calibrate", true),
        labelled: block.number("labelled", 1.0, "a number above 0 and at most 1", |share| share > 0.0 && share <= 1.0),
        negatives: block.number("negatives", 1.0, "a number from 0.0001 to 1", |share| (1e-4..=1.0).contains(&share)),
        checkpoint_seconds: block.non_negative("checkpoint_seconds", 30.0),
        seed: block.integer("seed", 0, 0..=(1 << 53) - 1) as u64,
    };
    if is_text {
        block.keep_only(&["seed", "validation"]);
    }
    block.finish();
    settings
}
