//! From a project to a trained, saved and evaluated classifier.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

use super::evaluate::Evaluation;
use super::model::Model;
use super::task::Task;
use super::training::Training;
use crate::base::diagnostic::{Error, Result};
use crate::lang::settings::{EmbedderSettings, MlpSettings, TrainSettings};
use crate::nn::embedder::Quality;
use crate::nn::{Epoch, Trained};
use crate::train::checkpoint::Checkpoints;
use crate::train::predictor::Job;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub device: &'static str,
    pub seconds: IndexMap<&'static str, f64>,
    /// `test`, or where the data has no such file, `validation` or `train`.
    pub evaluated_on: &'static str,
    #[serde(flatten)]
    pub evaluation: Evaluation,
    pub model: PathBuf,
    /// The epoch that was kept.
    pub epoch: usize,
    pub history: Vec<Epoch>,
    pub embedder: Option<Quality>,
    /// Under `learn_weights`, each weighted rule as source, with its new weight.
    pub learned_rules: Vec<String>,
    pub settings: ReportedSettings,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReportedSettings {
    pub model: MlpSettings,
    pub embedder: EmbedderSettings,
    pub train: TrainSettings,
}

pub(in crate::train) fn train<T: Task>(job: Job, checkpoints: &mut Checkpoints) -> Result<Report> {
    let Job { project, origin, destination, device, progress, mut stopwatch } = job;
    let training = Training::<T>::prepare(project, device, progress, &mut stopwatch)?;
    let least = training.task.architecture(&project.program, &training.model.layers.hidden, 0);
    destination.require_room(least.weight_count(), &training.task.files())?;
    let embedder = training.embedder(device, progress)?;
    stopwatch.lap("embedder");
    progress.watch_interrupts(true);
    let trained = training.fit(embedder.as_ref(), checkpoints, device, progress);
    progress.watch_interrupts(false);
    let (trained, calibration) = trained?;
    stopwatch.lap("train");

    let program = training.trained_program(&trained);
    let Trained { model: network, epoch, history, .. } = trained;
    let learned = program.rules.iter().filter(|rule| program.settings.train.learn_weights && !rule.is_hard());
    let learned_rules = learned.map(|rule| rule.as_source(rule.weight)).collect();
    let (evaluated_on, examples) = training.held_out();
    let settings = ReportedSettings {
        model: training.model.layers.clone(),
        embedder: program.settings.embedder.clone(),
        train: program.settings.train.clone(),
    };
    let model = Model { program, task: training.task, origin, network, calibration };
    let evaluation = model.ruled().evaluate(&examples, progress);
    stopwatch.lap("evaluate");
    // A network that diverged in its last steps must not replace a good one. Any other is worth keeping.
    if !evaluation.as_ref().is_err_and(Error::is_divergence) {
        model.save(destination)?;
    }
    let evaluation = evaluation?;
    stopwatch.lap("save");
    Ok(Report {
        device: device.name,
        seconds: stopwatch.seconds,
        evaluated_on,
        evaluation,
        model: destination.folder.clone(),
        epoch,
        history,
        embedder: embedder.map(|embedder| embedder.quality),
        learned_rules,
        settings,
    })
}
