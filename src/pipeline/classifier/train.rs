//! The main job: from a rule file to a trained, saved and evaluated model.

use std::path::PathBuf;
use std::time::Instant;

use indexmap::IndexMap;
use serde::Serialize;

use super::evaluate::Evaluation;
use super::folder::Destination;
use super::model::Model;
use super::task::Task;
use super::training::Training;
use super::{SceneTask, TableTask};
use crate::check::settings::{EmbedderSettings, MlpSettings, TrainSettings};
use crate::diagnostic::Result;
use crate::neural::embedder::Quality;
use crate::neural::{Device, Trained};
use crate::pipeline::{Data, Project, Request};
use crate::progress::Progress;

/// The settings of the command line that prediction depends on.
const SAVED_OVERRIDES: [(&str, &str); 4] =
    [("data", "pairs"), ("data", "format"), ("train", "compile_seconds"), ("train", "compile_megabytes")];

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

/// The time that each stage took.
pub struct Stopwatch {
    pub seconds: IndexMap<&'static str, f64>,
    last: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { seconds: IndexMap::new(), last: Instant::now() }
    }

    /// Ends a stage.
    pub fn lap(&mut self, stage: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        *self.seconds.entry(stage).or_default() += (self.last - start).as_secs_f64();
    }
}

pub fn train(request: &Request, destination: &Destination, device: &Device, progress: &dyn Progress) -> Result<Report> {
    let mut stopwatch = Stopwatch::start();
    let project = Project::open(request)?;
    stopwatch.lap("check");
    let saved = request.overrides.iter().filter(|it| SAVED_OVERRIDES.contains(&(&it.block.text, &it.setting.key.text)));
    let overrides = saved.map(|it| it.block.span.source.text.clone()).collect();
    match project.require_data()? {
        Data::Scenes(_) => run::<SceneTask>(&project, overrides, destination, device, progress, stopwatch),
        Data::Table(_) => run::<TableTask>(&project, overrides, destination, device, progress, stopwatch),
    }
}

fn run<T: Task>(
    project: &Project,
    overrides: Vec<String>,
    destination: &Destination,
    device: &Device,
    progress: &dyn Progress,
    mut stopwatch: Stopwatch,
) -> Result<Report> {
    let training = Training::<T>::prepare(project, progress, &mut stopwatch)?;
    let embedder = training.embedder(device, progress)?;
    stopwatch.lap("embedder");
    let Trained { mlp, weights, epoch } = training.fit(embedder.as_ref(), device, progress)?;
    stopwatch.lap("train");

    let (mut program, mut learned_rules) = (project.program.clone(), Vec::new());
    for (rule, weight) in program.rules.iter_mut().zip(weights).filter(|(rule, _)| !rule.is_hard()) {
        // Rounded, so that the model has exactly the weights that are printed.
        rule.weight = ((weight * 1000.0).round() / 1000.0).max(0.001);
        let name = rule.name.rsplit("::").next().unwrap_or_default();
        learned_rules.push(format!("rule {name} weight {}: {};", rule.weight, rule.source.text()));
    }
    let (evaluated_on, examples) = training.held_out();
    let settings = ReportedSettings {
        model: training.model.mlp.clone(),
        embedder: program.settings.embedder.clone(),
        train: program.settings.train.clone(),
    };
    let model = Model { program, task: training.task, sources: project.sources.clone(), overrides, mlp };
    model.save(destination)?;
    stopwatch.lap("save");
    let evaluation = model.evaluate(&examples, progress)?;
    stopwatch.lap("evaluate");
    Ok(Report {
        device: device.name,
        seconds: stopwatch.seconds,
        evaluated_on,
        evaluation,
        model: destination.folder.clone(),
        epoch,
        embedder: embedder.map(|embedder| embedder.quality),
        learned_rules,
        settings,
    })
}
