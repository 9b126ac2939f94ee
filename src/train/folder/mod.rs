//! The model folder: `model.json` and `weights.safetensors`. docs/models.md describes the format.

mod inventory;
mod names;
mod read;
mod replace;
mod unlisted;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use read::Saved;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
pub use write::Destination;

use super::fingerprint::Fingerprint;
use crate::base::source::Source;
use crate::project::{Project, Request};

/// The settings of the command line that prediction depends on.
const SAVED_OVERRIDES: [&str; 8] =
    ["images", "features", "pairs", "format", "sentences", "instances", "compile_seconds", "compile_megabytes"];

/// Each version only adds to the one before, so all are read alike.
const FORMAT_VERSION: u64 = 3;
const MANIFEST: &str = "model.json";
const WEIGHTS: &str = "weights.safetensors";
const REPORT: &str = "report.html";
pub(super) const BACKBONE: &str = "backbone.safetensors";
pub(super) const CHECKPOINT: &str = "checkpoint.bin";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u64,
    lensr_version: String,
    /// Every module, the main file first. The standard library is included, so that a later
    /// version of it cannot change what the rules mean.
    rules: Vec<SavedModule>,
    /// The settings of the command line that change what the rules mean.
    overrides: Vec<String>,
    /// The weights that were learned, by the name of their rule.
    weights: BTreeMap<String, f64>,
    /// The kind of data, which decides what `details` holds.
    kind: String,
    details: Box<RawValue>,
    weights_crc32: u32,
    /// The checksum of each other file that was saved with it, by which a later save knows what it may replace.
    #[serde(default)]
    files: BTreeMap<String, u32>,
    /// What the run that trained it depended on.
    #[serde(default)]
    run: Option<Fingerprint>,
}

/// What a model's program can be rebuilt from.
pub struct Origin {
    pub(super) sources: Vec<(String, Arc<Source>)>,
    overrides: Vec<String>,
    run: Option<Fingerprint>,
}

impl Origin {
    pub(super) fn new(project: &Project, request: &Request, run: Fingerprint) -> Self {
        let saved = request.overrides.iter().filter(|it| SAVED_OVERRIDES.contains(&it.setting.key.text.as_str()));
        Self {
            sources: project.sources.clone(),
            overrides: saved.map(|it| it.block.span.source.text.clone()).collect(),
            run: Some(run),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SavedModule {
    name: String,
    text: String,
}
