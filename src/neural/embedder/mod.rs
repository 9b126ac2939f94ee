//! Embedders: graph networks that map a circuit, and a prediction, into one space.
//!
//! Once trained, an embedder is frozen and each circuit's vector is stored. The loss then reads
//! only those vectors and the prediction's, never Z or a circuit.

mod encoder;
mod gated;
mod gcn;
mod graph;
mod paper;
mod tree;
mod worlds;

use burn::tensor::Tensor;
pub(super) use encoder::{Encoder, Triplets};
pub use gated::Layered;
pub(super) use graph::Graph;
use serde::Serialize;
pub use worlds::Worlds;

use super::Device;
use super::batch::{Batch, Sample};
use crate::check::program::Program;
use crate::check::settings::EmbedderForm;
use crate::data::WordVectors;
use crate::diagnostic::{Code, Diagnostic, Place, Result};
use crate::progress::Progress;
use crate::random::Stream;
use crate::reason::{Catalog, Entry, PartId};

pub struct Embedder {
    form: Form,
    pub quality: Quality,
}

enum Form {
    Gated(Box<gated::Frozen>),
    Paper(Box<paper::Frozen>),
}

/// Measured on newly drawn worlds of the training circuits.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Quality {
    /// The share of triplets in which the cheaper world is the nearer one. Chance is one half.
    pub triplet_accuracy: f64,
}

/// What an embedder learns from.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub program: &'a Program,
    /// All of its parts must be compiled.
    pub catalog: &'a Catalog,
    /// Every sample that the loss will be asked about. Their labels are not read.
    pub samples: &'a [&'a Sample],
    /// Only the paper's form reads these.
    pub words: &'a WordVectors,
    pub device: &'a Device,
    pub progress: &'a dyn Progress,
}

impl Embedder {
    /// `None` if no rule constrains any sample.
    pub fn train(lesson: Lesson) -> Result<Option<Self>> {
        if lesson.samples.iter().all(|sample| sample.entry.placements.is_empty()) {
            return Ok(None);
        }
        let settings = &lesson.program.settings;
        let rng = &mut Stream::Embedder.rng(settings.train.seed);
        lesson.progress.begin("training the embedder", settings.embedder.steps);
        let (form, gaps) = match settings.embedder.form {
            EmbedderForm::Gated { hard_cost, .. } => {
                let (frozen, gaps) = gated::train(lesson, hard_cost, rng);
                (Form::Gated(Box::new(frozen)), gaps)
            }
            EmbedderForm::Paper(paper) => {
                let (frozen, gaps) = paper::train(lesson, &paper, rng)?;
                (Form::Paper(Box::new(frozen)), gaps)
            }
        };
        if gaps.iter().any(|gap| !gap.is_finite()) {
            return Err(Diagnostic::error(Code::Diverged, Place::Nowhere, "the embedder's training diverged")
                .help("lower `embedder.rate`")
                .into());
        }
        let triplet_accuracy = gaps.iter().filter(|&&gap| gap > 0.0).count() as f64 / gaps.len().max(1) as f64;
        Ok(Some(Self { form, quality: Quality { triplet_accuracy } }))
    }

    /// Whether [`distance`](Self::distance) covers this part: it is gated, and was trained on it.
    pub fn knows(&self, part: PartId) -> bool {
        matches!(&self.form, Form::Gated(frozen) if frozen.on_host.knows(part))
    }

    /// One example's loss, computed on the host. Adds to `slopes` its derivative by each log probability.
    pub fn distance(&self, catalog: &Catalog, entry: &Entry, probabilities: &[f64], slopes: &mut [f64]) -> f64 {
        match &self.form {
            Form::Gated(frozen) => frozen.on_host.distance(catalog, entry, probabilities, slopes),
            Form::Paper(_) => 0.0,
        }
    }

    /// The sum over the batch, some sample of which must have a part.
    pub(super) fn loss(&self, catalog: &Catalog, batch: &Batch, probabilities: Tensor<2>) -> Tensor<1> {
        match &self.form {
            Form::Gated(frozen) => frozen.loss(catalog, batch, probabilities),
            Form::Paper(frozen) => frozen.loss(batch, probabilities),
        }
    }
}
