//! A project's training examples, grounded and compiled for its logic loss.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::calibration::{Calibration, HeldOut};
use super::task::Task;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result, counted};
use crate::base::parallel::first_error;
use crate::base::progress::{Progress, Silent};
use crate::base::stopwatch::Stopwatch;
use crate::data::Example;
use crate::dataset::Dataset;
use crate::dataset::split::Split;
use crate::engine::losses::drop_impossible;
use crate::engine::{Catalog, Cut, Division, Engine, Entry, Query, logits_for_marginals, posteriors};
use crate::lang::program::Program;
use crate::lang::settings::{EmbedderForm, Logic, MlpModel};
use crate::nn::embedder::{Embedder, EmbedderJob, Quality};
use crate::nn::{
    Circuits, Device, DropoutShares, Evidence, LogicLoss, Sample, Saver, Snapshot, TargetModel, Trained, Trainer,
    VectorTable,
};
use crate::project::Project;
use crate::train::checkpoint::{Checkpoints, Choice};

/// The most weights that a network may have: 2 GB, and four times that while it trains.
const MAX_WEIGHTS: usize = 500_000_000;

/// How many examples a conditioned network's first logits are fitted on.
const PRIOR_EXAMPLES: usize = 8;

/// Validation examples past this many values to predict would hardly change the two numbers that are fitted on them.
const MOST_CALIBRATION_VALUES: usize = 1_000_000;

/// With fewer held-out labels, the calibration cannot tell a wrong rule from a right one.
const ENOUGH_CALIBRATION_LABELS: usize = 200;

/// More are found by cross-validation, where the data has so few values to predict that training is quick.
const FOLDS: usize = 4;
const MOST_VALUES_TO_TRAIN_AGAIN: usize = 100_000;

pub struct Training<'a, T: Task> {
    program: &'a Program,
    data: &'a Dataset<T::Example, T::Vocabulary>,
    pub(super) model: &'a MlpModel,
    pub(super) task: T,
    /// The training file, then the validation file if there is one.
    examples: Vec<&'a T::Example>,
    pub samples: Vec<Sample>,
    pub catalog: Catalog,
    split: Split,
    /// What is grounded in place of the program and the examples, under negative sampling.
    thinned: Option<(Program, Vec<T::Example>)>,
}

impl<'a, T: Task> Training<'a, T> {
    pub fn prepare(
        project: &'a Project,
        device: &Device,
        progress: &dyn Progress,
        stopwatch: &mut Stopwatch,
    ) -> Result<Self> {
        let (program, settings) = (&project.program, &project.program.settings);
        let data = T::dataset(project.require_data()?)
            .ok_or_else(|| project.lacks(T::KIND, &format!("data {} {{ ... }}", T::KIND)))?;
        let target = program.predicts.first().map_or("relation", |predict| &predict.name);
        let model = settings
            .mlp()
            .ok_or_else(|| project.lacks("model", &format!("model classifier: mlp for {target} {{}}")))?;
        progress.warn(&project.warnings);
        let mut task = T::new(project, model, data, device, progress)?;
        let examples: Vec<_> = data.train.iter().chain(data.valid.iter().flatten()).collect();
        let split = Split::new(data, &settings.train, |example| T::is_labelled(program, example));

        let cut = match (settings.train.logic, settings.embedder.form) {
            (Logic::None, _) => Cut::Nothing,
            (Logic::Fuzzy, _) => Cut::Instances,
            (Logic::Embedding, EmbedderForm::Gated { piece_size, .. }) => Cut::Pieces(piece_size),
            _ => Cut::Parts,
        };
        let thinned = T::thin(program, &examples, &split);
        let grounded: Vec<_> = thinned.as_ref().map_or(examples.clone(), |(_, thinned)| thinned.iter().collect());
        let engine = Engine::for_checked_data(thinned.as_ref().map_or(program, |(listed, _)| listed).clone());
        let is_for_learning = settings.train.learn_weights && settings.train.logic != Logic::Embedding;
        let division = Division { cut, is_for_learning };
        progress.begin("grounding", examples.len());
        let prepared = first_error(&grounded, |&example| {
            let grounded = engine.ground(example)?;
            let grounding = &grounded.grounding;
            let labels = T::labels(program, example, &grounding.layout)?;
            let counts = [grounding.instances.len(), grounding.broken_by_labels(&labels).count()];
            progress.advance(1);
            Ok((engine.entry(&grounded, division), (task.inputs(example, &grounding.layout)?, labels, counts)))
        })?;
        let sample = |(number, (entry, (inputs, labels, counts)))| (Sample { number, entry, inputs, labels }, counts);
        let (mut samples, counts): (Vec<_>, Vec<[usize; 2]>) = prepared.into_iter().enumerate().map(sample).unzip();
        task.standardise(&mut samples);
        split.unlabelled.iter().for_each(|&number| samples[number].labels.clear());
        if split.labelled.iter().all(|&number| samples[number].labels.is_empty()) {
            let error =
                Diagnostic::error(Code::Data, model_span(program), format!("no training {} has a label", T::NOUN));
            return Err(error.help("label some, or raise `--labelled`").into());
        }
        task.count(
            program,
            &split.labelled.iter().map(|&number| (examples[number], &samples[number])).collect::<Vec<_>>(),
            &data.train,
        );
        stopwatch.lap("ground");
        progress.begin("compiling", 1);
        let entries: Vec<_> = samples.iter().map(|sample| sample.entry.clone()).collect();
        require_circuits(&engine, &entries, &examples, is_for_learning)?;
        let catalog = Catalog::new(&entries);
        if settings.train.logic == Logic::Conditioned {
            let learners = samples.par_iter_mut().filter(|sample| !sample.labels.is_empty());
            learners.for_each(|sample| drop_impossible(&mut sample.entry, &sample.labels));
        }
        stopwatch.lap("compile");

        let [instances, broken] =
            [0, 1].map(|kind| split.labelled.iter().map(|&number| counts[number][kind]).sum::<usize>());
        let Split { labelled, unlabelled, validation } = &split;
        progress.note(&format!(
            "{} labelled, {} unlabelled and {} validation {}s",
            labelled.len(),
            unlabelled.len(),
            validation.len(),
            T::NOUN
        ));
        progress.note(&format!("the training labels break {broken} of their {}", counted(instances, "rule instance")));
        Ok(Self { program, data, model, task, examples, samples, catalog, split, thinned })
    }

    /// `None` if the logic loss needs none, or no rule constrains any example.
    pub fn embedder(&self, device: &Device, progress: &dyn Progress) -> Result<Option<Embedder>> {
        if self.program.settings.train.logic != Logic::Embedding {
            return Ok(None);
        }
        let samples = &self.samples.iter().collect::<Vec<_>>();
        let job = EmbedderJob {
            program: self.program,
            catalog: &self.catalog,
            samples,
            words: &self.data.words,
            device,
            progress,
        };
        let embedder = Embedder::train(job)?;
        embedder.iter().for_each(|embedder| progress.note(&embedder_note(embedder.quality)));
        Ok(embedder)
    }

    pub fn logic_loss<'b>(&'b self, embedder: Option<&'b Embedder>, device: &Device) -> LogicLoss<'b> {
        match (self.program.settings.train.logic, embedder) {
            (Logic::Exact | Logic::Fuzzy, _) => LogicLoss::LogZ(Circuits::new(&self.catalog, device)),
            (Logic::Conditioned, _) => LogicLoss::Conditioned(Circuits::new(&self.catalog, device)),
            (Logic::Embedding, Some(embedder)) => LogicLoss::Embedding(Circuits::new(&self.catalog, device), embedder),
            (Logic::Embedding | Logic::None, _) => LogicLoss::None,
        }
    }

    /// The network before training.
    pub fn network(&self, device: &Device) -> Result<Box<dyn TargetModel>> {
        let table = self.task.words().map(|labels| VectorTable::new(&self.data.words, labels));
        let architecture = self.task.architecture(
            self.program,
            &self.model.layers.hidden,
            table.as_ref().map_or(0, |table| table.dimension),
        );
        if architecture.weight_count() > MAX_WEIGHTS {
            let message =
                format!("the model would have {} weights, and the limit is {MAX_WEIGHTS}", architecture.weight_count());
            return Err(Diagnostic::error(Code::Limit, model_span(self.program), message).into());
        }
        let layers = &self.model.layers;
        let dropout = DropoutShares {
            inputs: layers.input_dropout.unwrap_or(self.task.input_dropout()),
            hidden: layers.dropout,
            classes: layers.class_dropout,
        };
        let mut network = architecture.build(table.as_ref(), dropout, self.program.settings.train.seed, device);
        if let Some(logits) = self.task.first_logits() {
            let entries: Vec<_> =
                self.split.labelled.iter().take(PRIOR_EXAMPLES).map(|&number| &*self.samples[number].entry).collect();
            let is_conditioned = self.program.settings.train.logic == Logic::Conditioned;
            network.set_prior(if is_conditioned { logits_for_marginals(&entries, &logits) } else { logits });
        }
        Ok(network)
    }

    pub(super) fn fit(
        &self,
        embedder: Option<&Embedder>,
        checkpoints: &mut Checkpoints,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<(Trained, Calibration)> {
        let settings = &self.program.settings.train;
        checkpoints.drop_if_unfit(|| Ok(self.network(device)?.flat_weights().len()), progress)?;
        let evidence = settings.learn_weights.then(|| self.evidence()).transpose()?;
        let trainer = Trainer {
            settings,
            logic: &self.logic_loss(embedder, device),
            learning: evidence
                .as_ref()
                .map(|evidence| (evidence, self.program.rules.iter().map(|rule| rule.weight).collect())),
            labelled: &self.samples_at(&self.split.labelled),
            unlabelled: &self.samples_at(&self.split.unlabelled),
            validate: &|network, weights| self.validate(network, weights),
            progress,
        };
        let run = |trainer: &Trainer, epochs: usize, checkpoints: &mut Checkpoints| {
            let resumed = checkpoints.resumed.take();
            let save: Saver = &mut |snapshot| checkpoints.offer(snapshot, progress);
            self.train(trainer, epochs, resumed, save, device)
        };
        let Choice { epoch, history, calibration } = match checkpoints.choice.clone() {
            Some(choice) => choice,
            None => {
                let trained = run(&trainer, settings.epochs, checkpoints)?;
                let calibration = self.calibration(&trainer, &trained, device)?;
                // Without a test file, the validation examples must stay unseen to give honest results.
                if !settings.refit || self.data.test.is_none() || self.split.validation.is_empty() {
                    return Ok((trained, calibration));
                }
                let choice = Choice { epoch: trained.epoch, history: trained.history, calibration: Some(calibration) };
                checkpoints.choice.insert(choice).clone()
            }
        };
        if calibration.is_none() && settings.calibrate {
            progress.note("this checkpoint was saved without a calibration, so the written weights are kept");
        }
        progress.note(&format!("training again for {epoch} epochs, with the validation {}s too", T::NOUN));
        let labelled = &self.samples_at(&self.split.with_labels());
        let refitted = run(&Trainer { labelled, validate: &|_, _| Vec::new(), ..trainer }, epoch, checkpoints)?;
        Ok((Trained { history, ..refitted }, calibration.unwrap_or(Calibration::NONE)))
    }

    fn train(
        &self,
        trainer: &Trainer,
        epochs: usize,
        resumed: Option<Snapshot>,
        save: Saver,
        device: &Device,
    ) -> Result<Trained> {
        let mut trained = trainer.train(self.network(device)?, epochs, resumed, save)?;
        T::correction(self.program).into_iter().for_each(|logits| trained.model.set_prior(logits));
        Ok(trained)
    }

    /// The program with the weights that were learned, if any were.
    pub(super) fn trained_program(&self, trained: &Trained) -> Program {
        let mut program = self.program.clone();
        for (rule, weight) in program.rules.iter_mut().zip(&trained.weights).filter(|(rule, _)| !rule.is_hard()) {
            // Rounded, so that the model has exactly the weights that are printed.
            rule.weight = ((weight * 1000.0).round() / 1000.0).max(0.001);
        }
        program
    }

    /// Fits on the validation labels. While those are few, each part of the training labels in turn joins them, as
    /// judged by another network that is trained without it.
    fn calibration(&self, trainer: &Trainer, trained: &Trained, device: &Device) -> Result<Calibration> {
        let validation = self.labelled_examples(&self.split.validation);
        if !self.program.settings.train.calibrate || validation.is_empty() {
            return Ok(Calibration::NONE);
        }
        trainer.progress.begin("calibrating", 1);
        let program = &self.trained_program(trained);
        let mut held_out = HeldOut::new(program);
        held_out.add(&self.task, &*trained.model, &validation)?;

        let values: usize = self.samples.iter().map(|sample| sample.entry.layout.value_count()).sum();
        let labelled = &self.split.labelled;
        if values > MOST_VALUES_TO_TRAIN_AGAIN || labelled.len() < FOLDS {
            return Ok(held_out.fit());
        }
        for fold in labelled.chunks(labelled.len().div_ceil(FOLDS)) {
            if held_out.label_count() >= ENOUGH_CALIBRATION_LABELS {
                break;
            }
            let left_out = FxHashSet::from_iter(fold);
            let others: Vec<_> = labelled.iter().copied().filter(|number| !left_out.contains(number)).collect();
            let other_trainer = Trainer {
                labelled: &self.samples_at(&others),
                validate: &|_, _| Vec::new(),
                progress: &Silent,
                learning: trainer.learning.clone(),
                ..*trainer
            };
            let other = self.train(&other_trainer, trained.epoch, None, &mut |_| Ok(()), device)?;
            held_out.add(&self.task, &*other.model, &self.labelled_examples(fold))?;
        }
        Ok(held_out.fit())
    }

    /// Those with labels, up to `MOST_CALIBRATION_VALUES`.
    fn labelled_examples(&self, numbers: &[usize]) -> Vec<&'a T::Example> {
        let mut values = 0;
        let is_needed = |&&number: &&usize| {
            let is_needed = values < MOST_CALIBRATION_VALUES;
            values += self.samples[number].entry.layout.value_count();
            is_needed
        };
        let labelled = numbers.iter().filter(|&&number| !self.samples[number].labels.is_empty());
        labelled.take_while(is_needed).map(|&number| self.examples[number]).collect()
    }

    /// A conditioned network means little without its rules, so it is validated under them.
    fn validate(&self, network: &dyn TargetModel, weights: &[f64]) -> Vec<f64> {
        let samples = self.samples_at(&self.split.validation);
        let beliefs = network.beliefs(&samples);
        let probabilities: Vec<_> = if self.program.settings.train.logic == Logic::Conditioned {
            let queries: Vec<_> = samples
                .iter()
                .zip(&beliefs)
                .map(|(sample, beliefs)| Query::weighted(&sample.entry, beliefs, weights))
                .collect();
            posteriors(&queries).into_iter().map(|posterior| posterior.marginals).collect()
        } else {
            beliefs.into_iter().map(|beliefs| beliefs.probabilities).collect()
        };
        let scores = samples.iter().zip(&probabilities);
        scores
            .flat_map(|(sample, probabilities)| {
                T::validation_scores(self.program, self.examples[sample.number], sample, probabilities)
            })
            .collect()
    }

    /// The labelled examples as whole parts, whatever the logic loss has cut them into.
    fn evidence(&self) -> Result<Evidence> {
        let engine = Engine::for_checked_data(self.thinned.as_ref().map_or(self.program, |(listed, _)| listed).clone());
        let numbers = self.split.with_labels();
        let example =
            |&number: &usize| self.thinned.as_ref().map_or(self.examples[number], |(_, thinned)| &thinned[number]);
        let examples: Vec<_> = numbers.iter().map(example).collect();
        let division = Division { cut: Cut::Parts, is_for_learning: true };
        let mut entries = engine.prepare(&examples, division)?.1;
        require_circuits(&engine, &entries, &examples, true)?;
        let labelled = entries.par_iter_mut().zip(&numbers);
        labelled.for_each(|(entry, &number)| drop_impossible(entry, &self.samples[number].labels));
        Ok(Evidence { entries: numbers.into_iter().zip(entries).collect() })
    }

    /// The examples to report results on, and their name.
    pub(super) fn held_out(&self) -> (&'static str, Vec<&'a T::Example>) {
        match &self.data.test {
            Some(test) => ("test", test.iter().collect()),
            None if self.split.validation.is_empty() => ("train", self.examples_at(&self.split.labelled)),
            None => ("validation", self.examples_at(&self.split.validation)),
        }
    }

    fn samples_at(&self, numbers: &[usize]) -> Vec<&Sample> {
        numbers.iter().map(|&number| &self.samples[number]).collect()
    }

    fn examples_at(&self, numbers: &[usize]) -> Vec<&'a T::Example> {
        numbers.iter().map(|&number| self.examples[number]).collect()
    }
}

fn require_circuits(
    engine: &Engine,
    entries: &[Arc<Entry>],
    examples: &[&impl Example],
    is_for_learning: bool,
) -> Result<()> {
    let first_step = if is_for_learning { "turn off `learn_weights` and " } else { "" };
    engine.require_circuits(
        entries,
        |at| examples[at].describe(),
        &format!("{first_step}train with `--logic fuzzy`, which compiles nothing"),
    )
}

fn embedder_note(Quality { served, fuzzy, triplet_accuracy }: Quality) -> String {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let too_large =
        if fuzzy > 0.0 { format!(", or the fuzzy one where too large ({})", percent(fuzzy)) } else { String::new() };
    match (served, triplet_accuracy) {
        (None, accuracy) => {
            format!("the embedder orders {} of new triplets correctly", percent(accuracy.unwrap_or(0.0)))
        }
        (Some(0.0), None) => format!("no part is narrow enough for the embedder, so all get the exact loss{too_large}"),
        (Some(served), _) => {
            format!(
                "the embedder serves {} of the parts, and any others get the exact loss{too_large}",
                percent(served)
            )
        }
    }
}

pub(super) fn model_span(program: &Program) -> Place {
    program.settings.model.as_ref().map_or(Place::Nowhere, |model| (&model.name.span).into())
}
