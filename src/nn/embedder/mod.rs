//! Embedders: graph networks that map a circuit, and a prediction, into one space.
//!
//! Once trained, an embedder is frozen and each circuit's vector is stored. The loss then reads
//! only those vectors and the prediction's, never Z or a circuit. A part that the embedder does
//! not serve gets the loss of its circuit instead.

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
use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::progress::Progress;
use crate::base::random::Stream;
use crate::data::WordVectors;
use crate::engine::losses::Embedding;
use crate::engine::{Catalog, Entry, PartId, SharedPart, Solver};
use crate::ground::Part;
use crate::lang::program::Program;
use crate::lang::settings::EmbedderForm;

pub struct Embedder {
    form: Form,
    pub quality: Quality,
}

enum Form {
    Gated(Box<gated::Frozen>),
    Paper(Box<paper::Frozen>),
    /// No part is one that it could serve, so it was not trained.
    Skipped,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Quality {
    /// The share of all parts of all examples that it serves. The paper's forms get every part, unexamined.
    pub served: Option<f64>,
    /// The share that get the fuzzy loss, since they are too large to compile. The rest get the exact loss.
    pub fuzzy: f64,
    /// On newly drawn worlds, the share of triplets in which the cheaper world is the nearer one. Chance is one half.
    pub triplet_accuracy: Option<f64>,
}

/// What an embedder learns from.
#[derive(Clone, Copy)]
pub struct EmbedderJob<'a> {
    pub program: &'a Program,
    /// All of its parts must have a circuit.
    pub catalog: &'a Catalog,
    /// Every sample that the loss will be asked about. Their labels are not read.
    pub samples: &'a [&'a Sample],
    /// Only the paper's form reads these.
    pub words: &'a WordVectors,
    pub device: &'a Device,
    pub progress: &'a dyn Progress,
}

impl EmbedderJob<'_> {
    /// How often each part occurs in the samples.
    fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.catalog.part_ids().len()];
        self.samples
            .iter()
            .flat_map(|it| &it.entry.placements)
            .for_each(|placement| uses[self.catalog.index(&placement.part)] += 1);
        uses
    }

    fn is_fuzzy(&self, part: PartId) -> bool {
        matches!(self.catalog.shared(part).solver(), Solver::Relaxed(_))
    }
}

impl Embedder {
    /// `None` if no rule constrains any sample.
    pub fn train(job: EmbedderJob) -> Result<Option<Self>> {
        let uses = job.uses();
        let total: usize = uses.iter().sum();
        if total == 0 {
            return Ok(None);
        }
        let (form, gaps) = Form::train(job)?;
        if gaps.iter().any(|gap| !gap.is_finite()) {
            return Err(Diagnostic::error(Code::Diverged, Place::Nowhere, "the embedder's training diverged")
                .help("lower `embedder.rate`")
                .into());
        }
        let share = |is_counted: &dyn Fn(PartId) -> bool| {
            let counted = job.catalog.part_ids().filter(|&part| is_counted(part));
            counted.map(|part| uses[part.index()]).sum::<usize>() as f64 / total as f64
        };
        let ordered = gaps.iter().filter(|&&gap| gap > 0.0).count();
        let quality = Quality {
            served: (!matches!(form, Form::Paper(_))).then(|| share(&|part| form.serves(job.catalog.shared(part)))),
            fuzzy: share(&|part| job.is_fuzzy(part)),
            triplet_accuracy: (!gaps.is_empty()).then(|| ordered as f64 / gaps.len() as f64),
        };
        Ok(Some(Self { form, quality }))
    }

    /// Whether [`distance`](Self::distance) gives its loss. The paper's forms put each prediction through their network.
    pub(super) fn runs_on_host(&self) -> bool {
        !matches!(self.form, Form::Paper(_))
    }

    /// The sum over the batch's served parts, if it has any.
    pub(super) fn loss(&self, batch: &Batch, probabilities: Tensor<2>) -> Option<Tensor<1>> {
        let has_parts = || batch.samples.iter().any(|sample| !sample.entry.placements.is_empty());
        match &self.form {
            Form::Gated(frozen) => frozen.loss(batch, probabilities),
            Form::Paper(frozen) => has_parts().then(|| frozen.loss(batch, probabilities)),
            Form::Skipped => None,
        }
    }
}

impl Embedding for Embedder {
    fn serves(&self, part: &SharedPart) -> bool {
        self.form.serves(part)
    }

    fn distance(&self, entry: &Entry, probabilities: &[f64], slopes: &mut [f64]) -> f64 {
        match &self.form {
            Form::Gated(frozen) => frozen.on_host.distance(entry, probabilities, slopes),
            Form::Paper(_) | Form::Skipped => 0.0,
        }
    }
}

impl Form {
    /// Also returns, for some new triplets, how much farther the costlier world is.
    fn train(job: EmbedderJob) -> Result<(Self, Vec<f32>)> {
        let settings = &job.program.settings;
        let rng = &mut Stream::Embedder.rng(settings.train.seed);
        let progress = job.progress;
        let begin = || progress.begin("training the embedder", settings.embedder.steps);
        Ok(match settings.embedder.form {
            EmbedderForm::Gated { hard_cost, piece_size } => {
                // A few products cannot describe a wide constraint, so training on one would be wasted.
                let is_narrow = |part: &Part| part.sizes.len() <= piece_size && gated::world_count(part).is_some();
                let is_candidate = |&id: &PartId| is_narrow(job.catalog.part(id)) && !job.is_fuzzy(id);
                let ids: Vec<_> = job.catalog.part_ids().filter(is_candidate).collect();
                if ids.is_empty() {
                    return Ok((Form::Skipped, Vec::new()));
                }
                begin();
                let (frozen, gaps) = gated::train(job, &ids, hard_cost, rng);
                (Form::Gated(Box::new(frozen)), gaps)
            }
            EmbedderForm::Paper(paper) => {
                begin();
                let (frozen, gaps) = paper::train(job, &paper, rng)?;
                (Form::Paper(Box::new(frozen)), gaps)
            }
        })
    }

    fn serves(&self, part: &SharedPart) -> bool {
        match self {
            Form::Gated(frozen) => frozen.on_host.row(part).is_some(),
            Form::Paper(_) => true,
            Form::Skipped => false,
        }
    }
}
