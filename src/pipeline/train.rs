//! The main job: from a project to a trained, saved and evaluated model.

use std::path::PathBuf;
use std::time::Instant;

use indexmap::IndexMap;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::evaluate::{Evaluation, broken_by_labels};
use super::folder::Destination;
use super::model::Model;
use super::prepare::{Preparer, TooLarge};
use super::project::{Dataset, Project, Request};
use super::scenes::{self, Counts};
use crate::check::program::Program;
use crate::check::settings::{EmbedderForm, EmbedderSettings, Input, Logic, MlpSettings, TrainSettings};
use crate::data::scenes::Scene;
use crate::diagnostic::{Code, Diagnostic, Error, Result, counted};
use crate::ground::Grounding;
use crate::neural::embedder::{Embedder, Lesson, Quality};
use crate::neural::{Device, LogicLoss, Mlp, Sample, Stream, Trained, Trainer, VectorTable};
use crate::progress::Progress;
use crate::reason::Catalog;

/// The most weights that a network may have: 2 GB, and four times that while it trains.
const MAX_WEIGHTS: usize = 500_000_000;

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
    let training = Training::prepare(&project, progress, &mut stopwatch)?;
    let embedder = training.embedder(device, progress)?;
    stopwatch.lap("embedder");
    let Trained { mlp, epoch } = training.fit(embedder.as_ref(), device, progress)?;
    stopwatch.lap("train");

    let Training { data, mlp: mlp_settings, split, .. } = &training;
    let scenes_at = |numbers: &[usize]| numbers.iter().map(|&number| training.scenes[number]).collect::<Vec<_>>();
    let labelled = split.labelled.iter().map(|&number| (training.scenes[number], &training.samples[number]));
    let model = Model {
        program: project.program.clone(),
        vocabulary: data.vocabulary.clone(),
        sources: project.sources.clone(),
        overrides: request
            .overrides
            .iter()
            .filter(|it| it.block.text == "data" && ["pairs", "format"].contains(&it.setting.key.text.as_str()))
            .map(|it| it.block.span.source.text.clone())
            .collect(),
        inputs: mlp_settings.inputs.clone(),
        counts: Counts::new(&project.program, labelled, &data.train),
        mlp,
    };
    model.save(destination)?;
    stopwatch.lap("save");

    let (evaluated_on, scenes) = match &data.test {
        Some(test) => ("test", test.iter().collect()),
        None if split.validation.is_empty() => ("train", scenes_at(&split.labelled)),
        None => ("validation", scenes_at(&split.validation)),
    };
    let evaluation = model.evaluate(&scenes, progress)?;
    stopwatch.lap("evaluate");
    let settings = &project.program.settings;
    Ok(Report {
        device: device.name,
        seconds: stopwatch.seconds,
        evaluated_on,
        evaluation,
        model: destination.folder.clone(),
        epoch,
        embedder: embedder.map(|embedder| embedder.quality),
        settings: ReportedSettings {
            model: (*mlp_settings).clone(),
            embedder: settings.embedder.clone(),
            train: settings.train.clone(),
        },
    })
}

/// A project's training examples, grounded and compiled for its logic loss.
pub struct Training<'a> {
    program: &'a Program,
    data: &'a Dataset,
    mlp: &'a MlpSettings,
    /// The training file, then the validation file if there is one.
    scenes: Vec<&'a Scene>,
    pub samples: Vec<Sample>,
    pub catalog: Catalog,
    split: Split,
}

/// Numbers of samples.
struct Split {
    labelled: Vec<usize>,
    unlabelled: Vec<usize>,
    validation: Vec<usize>,
}

impl<'a> Training<'a> {
    pub fn prepare(project: &'a Project, progress: &dyn Progress, stopwatch: &mut Stopwatch) -> Result<Self> {
        let program = &project.program;
        let (data, mlp) = requirements(project)?;
        progress.warn(&project.warnings);
        let settings = &program.settings;
        let scenes: Vec<_> = data.train.iter().chain(data.valid.iter().flatten()).collect();
        let split = Split::new(data, &settings.train);

        let mut preparer = Preparer::new(program);
        if let (Logic::Embedding, EmbedderForm::Gated { piece_size, .. }) =
            (settings.train.logic, settings.embedder.form)
        {
            preparer.piece_size = piece_size;
        }
        progress.begin("grounding", scenes.len());
        let prepared = preparer.ground(&scenes, progress, |scene: &Scene, grounding: &Grounding| {
            let labels = scenes::labels(program, scene, &grounding.layout);
            let broken = broken_by_labels(grounding, &labels).count();
            (scenes::inputs(scene, &grounding.layout, &mlp.inputs), labels, [grounding.instances.len(), broken])
        })?;
        let sample = |(number, (entry, (inputs, labels, counts)))| (Sample { number, entry, inputs, labels }, counts);
        let (mut samples, counts): (Vec<_>, Vec<[usize; 2]>) = prepared.into_iter().enumerate().map(sample).unzip();
        split.unlabelled.iter().for_each(|&number| samples[number].labels.clear());
        if split.labelled.iter().all(|&number| scenes[number].relations.is_empty()) {
            let span = &settings.data.as_ref().expect("there is data").span;
            let error = Diagnostic::error(Code::Data, span, "no labelled training image has a relation");
            return Err(error.help("annotate some, or raise `--labelled`").into());
        }
        stopwatch.lap("ground");
        if settings.train.logic != Logic::None {
            progress.begin("compiling", 1);
            preparer
                .compile(TooLarge::Refuse, scenes.iter().copied().zip(samples.iter().map(|sample| &sample.entry)))?;
        }
        stopwatch.lap("compile");

        let [instances, broken] =
            [0, 1].map(|kind| split.labelled.iter().map(|&number| counts[number][kind]).sum::<usize>());
        progress.note(&format!(
            "{} labelled, {} unlabelled and {} validation images; {} in {}",
            split.labelled.len(),
            split.unlabelled.len(),
            split.validation.len(),
            counted(counts.iter().map(|[instances, _]| instances).sum(), "rule instance"),
            counted(preparer.catalog.part_ids().len(), "distinct part"),
        ));
        progress.note(&format!("the training labels break {broken} of their {}", counted(instances, "instance")));
        Ok(Self { program, data, mlp, scenes, samples, catalog: preparer.catalog, split })
    }

    /// `None` if the logic loss needs none, or no rule constrains any example.
    pub fn embedder(&self, device: &Device, progress: &dyn Progress) -> Result<Option<Embedder>> {
        if self.program.settings.train.logic != Logic::Embedding {
            return Ok(None);
        }
        let samples = &self.samples.iter().collect::<Vec<_>>();
        let lesson = Lesson {
            program: self.program,
            catalog: &self.catalog,
            samples,
            words: &self.data.words,
            device,
            progress,
        };
        let embedder = Embedder::train(lesson)?;
        if let Some(embedder) = &embedder {
            progress.note(&format!(
                "the embedder orders {:.1}% of new triplets correctly",
                100.0 * embedder.quality.triplet_accuracy
            ));
        }
        Ok(embedder)
    }

    pub fn logic_loss<'b>(&'b self, embedder: Option<&'b Embedder>) -> LogicLoss<'b> {
        match (self.program.settings.train.logic, embedder) {
            (Logic::Exact, _) => LogicLoss::Exact(&self.catalog),
            (Logic::Embedding, Some(embedder)) => LogicLoss::Embedding(&self.catalog, embedder),
            _ => LogicLoss::None,
        }
    }

    /// The network before training.
    pub fn network(&self, device: &Device) -> Result<Mlp> {
        let table = VectorTable::new(&self.data.words, self.data.vocabulary.classes.names());
        let architecture = scenes::architecture(self.program, &self.mlp.inputs, &self.mlp.hidden, table.dimension);
        if let (true, Some(model)) = (architecture.weight_count() > MAX_WEIGHTS, &self.program.settings.model) {
            let message =
                format!("the model would have {} weights, and the limit is {MAX_WEIGHTS}", architecture.weight_count());
            return Err(Diagnostic::error(Code::Limit, &model.name.span, message).into());
        }
        Ok(Mlp::new(
            architecture,
            self.mlp.inputs.contains(&Input::Classes).then_some(&table),
            self.program.settings.train.seed,
            device,
        ))
    }

    fn fit(&self, embedder: Option<&Embedder>, device: &Device, progress: &dyn Progress) -> Result<Trained> {
        let validation = self.samples_at(&self.split.validation);
        let validate = |mlp: &Mlp| {
            let beliefs = validation.iter().zip(mlp.beliefs(&validation));
            beliefs
                .flat_map(|(sample, beliefs)| {
                    scenes::validation_scores(self.program, self.scenes[sample.number], &sample.entry.layout, &beliefs)
                })
                .collect()
        };
        let trainer = Trainer {
            settings: &self.program.settings.train,
            dropout: self.mlp.dropout,
            logic: self.logic_loss(embedder),
            labelled: &self.samples_at(&self.split.labelled),
            unlabelled: &self.samples_at(&self.split.unlabelled),
            validate: &validate,
            progress,
        };
        trainer.train(self.network(device)?)
    }

    fn samples_at(&self, numbers: &[usize]) -> Vec<&Sample> {
        numbers.iter().map(|&number| &self.samples[number]).collect()
    }
}

/// What only training needs of a project. Missing data, a warning until now, becomes the error.
fn requirements(project: &Project) -> Result<(&Dataset, &MlpSettings)> {
    let main = std::path::Path::new(&project.sources[0].1.name);
    let lacks = |what: &str, example: &str| {
        Error::from(
            Diagnostic::error(Code::Declaration, main, format!("`{}` declares no {what} to train", main.display()))
                .help(format!("add `{example}`")),
        )
    };
    let settings = &project.program.settings;
    settings.data.as_ref().ok_or_else(|| lacks("data on which", "data scenes { train: \"train.jsonl\" }"))?;
    let model = settings.model.as_ref().ok_or_else(|| lacks("model", "model classifier: mlp for relation {}"))?;
    let missing = project.warnings.iter().filter(|warning| warning.code == Code::MissingData);
    let errors = missing.map(|warning| Diagnostic {
        severity: crate::diagnostic::Severity::Error,
        labels: Vec::new(),
        ..warning.clone()
    });
    Ok((project.data.as_ref().ok_or_else(|| Error { diagnostics: errors.collect() })?, &model.mlp))
}

impl Split {
    /// Labels are hidden first, and the validation examples are then taken from those that keep theirs.
    fn new(data: &Dataset, settings: &TrainSettings) -> Self {
        let (mut labelled, mut unlabelled): (Vec<_>, Vec<_>) =
            (0..data.train.len()).partition(|&number| data.train[number].is_labelled);
        labelled.shuffle(&mut Stream::Split.rng(settings.seed));
        let share = |share: f64, count: usize| (share * count as f64).round() as usize;
        let kept = share(settings.labelled, labelled.len()).max(1).min(labelled.len());
        unlabelled.extend(labelled.split_off(kept));
        let validation = match &data.valid {
            Some(valid) => (data.train.len()..data.train.len() + valid.len()).collect(),
            None => labelled.split_off(kept - share(settings.validation, kept).min(kept.saturating_sub(1))),
        };
        Self { labelled, unlabelled, validation }
    }
}
