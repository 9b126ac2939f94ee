//! Training, loading and using a model of any kind.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::checkpoint::Checkpoints;
use super::classifier::{self, Evaluation, Explanation, Model, Report, SceneTask, TableTask, Task};
use super::fingerprint::Fingerprint;
use super::folder::{Destination, Origin, Saved};
use super::topics::{self, TopicEvaluation, TopicModel, TopicReport};
use crate::base::diagnostic::{Code, Diagnostic, Place, Result, listed};
use crate::base::progress::Progress;
use crate::base::stopwatch::Stopwatch;
use crate::dataset::Data;
use crate::nn::Device;
use crate::project::{InputFiles, Project, Request};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Results {
    Classifier(Box<Report>),
    Topics(Box<TopicReport>),
    /// The run that was to be resumed had finished already.
    Finished {
        model: PathBuf,
    },
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Findings {
    Classifier(Box<Evaluation>),
    Topics(Box<TopicEvaluation>),
}

#[derive(Clone, Copy, Debug)]
pub struct PredictOptions {
    /// Ignore the rules.
    pub is_raw: bool,
    /// How many values of each term to rank.
    pub top: usize,
}

/// A file of examples to predict or evaluate on.
#[derive(Clone, Debug, Default)]
pub struct InputFile {
    pub path: PathBuf,
    /// As the command line names it.
    pub format: Option<String>,
    /// For a model of scenes that reads pixels or features, where they are.
    pub images: Option<PathBuf>,
    pub features: Option<PathBuf>,
}

/// The format that `--format` names, among those that a model can read.
pub(super) fn format_named<F: Copy>(name: &str, formats: &[(&str, F)]) -> Result<F> {
    let message = || format!("this model reads {}, not `{name}`", listed(formats.iter().map(|(name, _)| name), "or"));
    let found = formats.iter().find(|(known, _)| *known == name).map(|&(_, format)| format);
    Ok(found.ok_or_else(|| Diagnostic::error(Code::Setting, Place::Nowhere, message()))?)
}

/// A model applied to files.
pub trait Predictor {
    /// Where its network runs.
    fn device(&self) -> &'static str {
        Device::cpu().name
    }

    /// Hands `emit` JSON Lines, in the order of the input.
    fn predict_file(
        &mut self,
        input: &InputFile,
        options: PredictOptions,
        progress: &dyn Progress,
        emit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()>;

    fn evaluate_file(&mut self, input: &InputFile, progress: &dyn Progress) -> Result<Findings>;

    fn explain_example(&mut self, input: &InputFile, id: &str, progress: &dyn Progress) -> Result<Explanation>;
}

/// The main job: from a rule file to a trained, saved and evaluated model.
pub fn train(
    request: &Request,
    destination: &Destination,
    device: &Device,
    progress: &dyn Progress,
) -> Result<Results> {
    let mut stopwatch = Stopwatch::start();
    let project = &Project::open(request)?;
    stopwatch.lap("check");
    let device = &device.for_model(&project.program.settings, progress);
    if project.program.settings.records().is_some()
        || project.program.is_about_records() && project.program.has_evidence()
    {
        return Err(untrainable_records(&request.rules).into());
    }
    let data = project.require_data()?;
    let run = Fingerprint::new(project, request, device.name);
    if destination.is_finished(&run)? {
        return Ok(Results::Finished { model: destination.folder.clone() });
    }
    destination.admit(project, &InputFiles::of(project, request))?;
    let origin = Origin::new(project, request, run.clone());
    let mut checkpoints = Checkpoints::open(destination, run, project.program.settings.train.checkpoint_seconds)?;
    let job = Job { project, origin, destination, device, progress, stopwatch };
    let outcome = match data {
        Data::Scenes(_) => {
            classifier::train::<SceneTask>(job, &mut checkpoints).map(|report| Results::Classifier(report.into()))
        }
        Data::Table(_) => {
            classifier::train::<TableTask>(job, &mut checkpoints).map(|report| Results::Classifier(report.into()))
        }
        Data::Text(data) => topics::train(job, data).map(|report| Results::Topics(report.into())),
        Data::Records(_) => unreachable!("records were refused above"),
    };
    checkpoints.close(outcome)
}

fn untrainable_records(rules: &Path) -> Diagnostic {
    Diagnostic::error(Code::Declaration, rules, "`lensrc train` has no models of records").help(
        "apply the rules to your own model's scores with `lensrc apply`, or train it on their loss from Python or Rust",
    )
}

/// What training a model of any kind starts from.
pub(super) struct Job<'a> {
    pub project: &'a Project,
    pub origin: Origin,
    pub destination: &'a Destination,
    pub device: &'a Device,
    pub progress: &'a dyn Progress,
    pub stopwatch: Stopwatch,
}

/// Reads nothing outside `folder`.
pub fn load(folder: &Path, device: &Device) -> Result<Box<dyn Predictor>> {
    let saved = &Saved::read(folder)?;
    Ok(match saved.kind() {
        SceneTask::KIND => Box::new(Model::<SceneTask>::load(saved, device)?),
        TableTask::KIND => Box::new(Model::<TableTask>::load(saved, device)?),
        TopicModel::KIND => Box::new(TopicModel::load(saved)?),
        other => return Err(saved.too_new(&format!("is for `{other}` data, which this lensr does not know")).into()),
    })
}
