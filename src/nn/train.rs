//! Trains the target model, and chooses its epoch on validation data.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Sample};
use super::host_loss::BatchLoss;
use super::learner::{Learner, Step};
use super::loss::LogicLoss;
use super::optimiser::Schedule;
use super::rule_weights::{Evidence, WeightLearner};
use super::spinning::Spinner;
use super::target::TargetModel;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::progress::Progress;
use crate::base::random::{Rng, Stream};
use crate::lang::settings::TrainSettings;

/// However rare labels are, each step sees this many labelled examples.
const FEWEST_LABELLED: usize = 4;
/// A small data set is passed over several times an epoch, or it would hardly be trained on.
const FEWEST_STEPS_AN_EPOCH: usize = 16;
/// A shorter epoch decays as if it were this long, or its weights would shrink faster than they learn.
const FEWEST_STEPS_FOR_DECAY: usize = 100;

pub struct Trainer<'a> {
    pub settings: &'a TrainSettings,
    pub logic: &'a LogicLoss<'a>,
    /// What to learn the rules' weights from, and their first values, if they are to be learned.
    pub learning: Option<(&'a Evidence, Vec<f64>)>,
    pub labelled: &'a [&'a Sample],
    pub unlabelled: &'a [&'a Sample],
    pub validate: Validate<'a>,
    pub progress: &'a dyn Progress,
}

/// A score for each validation label, where higher is better. May be empty.
type Validate<'a> = &'a dyn Fn(&dyn TargetModel, &[f64]) -> Vec<f64>;

/// The learner, the network of the epoch that is kept so far, and the state of the loop.
type Start = (Box<dyn Learner>, Box<dyn TargetModel>, LoopState);

pub struct Trained {
    pub model: Box<dyn TargetModel>,
    /// The learned weight of each rule, or nothing if weights were not learned.
    pub weights: Vec<f64>,
    /// Counting from 1.
    pub epoch: usize,
    pub history: Vec<Epoch>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Epoch {
    pub loss: f64,
    pub validation: Option<f64>,
}

/// All that a run needs to go on exactly as it would have.
#[derive(Default)]
pub struct Snapshot {
    pub loop_state: LoopState,
    pub learner: Vec<f32>,
    /// The weights of the epoch that is kept so far.
    pub kept: Vec<f32>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoopState {
    /// How many steps are done.
    pub step: usize,
    /// The sum of this epoch's losses.
    loss: f64,
    history: Vec<Epoch>,
    best_scores: Vec<f64>,
    kept_epoch: usize,
    kept_weights: WeightLearner,
    weights: WeightLearner,
}

impl LoopState {
    pub fn is_sound(&self) -> bool {
        self.loss.is_finite()
    }
}

/// Is offered the run's state after each step, to be built only if it is wanted. An error ends the run.
pub type Saver<'a> = &'a mut dyn FnMut(&mut dyn FnMut() -> Snapshot) -> Result<()>;

impl Trainer<'_> {
    /// An epoch is one pass over all examples. The steps and their labelled examples are the same
    /// for every logic loss, so that runs differ by the loss alone.
    pub fn train(
        &self,
        model: Box<dyn TargetModel>,
        epochs: usize,
        resumed: Option<Snapshot>,
        save: Saver,
    ) -> Result<Trained> {
        let Self { settings, labelled, unlabelled, progress, .. } = *self;
        let steps = (labelled.len() + unlabelled.len()).div_ceil(settings.batch).max(FEWEST_STEPS_AN_EPOCH);
        let logic_weight = settings.logic_weight(labelled.iter().map(|sample| sample.labels.len()).sum());
        let share = |part: usize| (settings.batch * part).div_ceil(labelled.len() + unlabelled.len());
        let wanted = share(labelled.len()).max(FEWEST_LABELLED.min(settings.batch));
        let mut labelled = Cycle::new(labelled, wanted, Stream::Labelled.rng(settings.seed));
        let wanted = if matches!(self.logic, LogicLoss::None) { 0 } else { share(unlabelled.len()) };
        let mut unlabelled = Cycle::new(unlabelled, wanted, Stream::Unlabelled.rng(settings.seed));
        // Decay is set per epoch, so that more data, which needs less of it, gets less at each step.
        let weight_decay = settings.weight_decay / (settings.rate * steps.max(FEWEST_STEPS_FOR_DECAY) as f64);
        let schedule = Schedule { peak_rate: settings.rate, weight_decay, steps: steps * epochs };
        let (mut learner, mut kept, mut loop_state) = self.start(model, resumed)?;

        let spinner = Spinner::default();
        progress.begin("training the model", schedule.steps);
        for step in 0..schedule.steps {
            let samples = [labelled.next(), unlabelled.next()];
            progress.advance(1);
            if step < loop_state.step {
                continue;
            }
            spinner.prod();
            let batch = &Batch::new(samples.concat());
            if batch.rows() > 0 {
                let weights = loop_state.weights.current();
                let loss = &BatchLoss::new(self.logic, logic_weight, &weights, batch);
                let beliefs = learner.step(Step {
                    number: step,
                    batch,
                    loss,
                    update: schedule.update(step),
                    wants_beliefs: self.learning.is_some(),
                });
                self.learning
                    .iter()
                    .for_each(|(evidence, _)| loop_state.weights.step(evidence, batch, &beliefs, schedule.pace(step)));
            }
            loop_state.step += 1;
            if loop_state.step % steps == 0 {
                loop_state.loss += learner.take_loss();
                kept = self.end_epoch(&mut loop_state, steps, learner.model())?.unwrap_or(kept);
            }
            save(&mut || {
                loop_state.loss += learner.take_loss();
                Snapshot { loop_state: loop_state.clone(), learner: learner.save(), kept: kept.flat_weights() }
            })?;
        }
        Ok(Trained {
            model: kept,
            weights: loop_state.kept_weights.current(),
            epoch: loop_state.kept_epoch,
            history: loop_state.history,
        })
    }

    fn start(&self, model: Box<dyn TargetModel>, resumed: Option<Snapshot>) -> Result<Start> {
        let mut learner = model.learner(self.logic, &[self.labelled, self.unlabelled].concat(), self.settings.seed);
        let Some(Snapshot { loop_state, learner: numbers, kept }) = resumed else {
            let weights = self.learning.as_ref().map(|(_, weights)| WeightLearner::new(weights)).unwrap_or_default();
            return Ok((learner, model, LoopState { weights, ..LoopState::default() }));
        };
        let unfit = || Diagnostic::error(Code::Model, Place::Nowhere, "the checkpoint does not fit the network");
        let kept = learner.restore(&numbers).and_then(|()| model.with_flat_weights(&kept)).ok_or_else(unfit)?;
        Ok((learner, kept, loop_state))
    }

    /// Returns `model` if it is to be kept: the latest epoch that is not clearly worse than the best is.
    /// Taking the best outright would chase noise when labels are few, and give up what later epochs
    /// learned from the rules.
    fn end_epoch(
        &self,
        loop_state: &mut LoopState,
        steps: usize,
        model: Box<dyn TargetModel>,
    ) -> Result<Option<Box<dyn TargetModel>>> {
        const STANDARD_ERRORS: f64 = 2.0;
        let epoch = loop_state.step / steps;
        let loss = std::mem::take(&mut loop_state.loss) / steps as f64;
        if !(loss as f32).is_finite() {
            let diverged = Diagnostic::error(
                Code::Diverged,
                Place::Nowhere,
                format!("the loss became {} in epoch {epoch}", loss as f32),
            );
            return Err(diverged.help("lower `train.rate` or `train.logic_weight`").into());
        }
        let scores = (self.validate)(&*model, &loop_state.weights.current());
        let validation = (!scores.is_empty()).then(|| mean(&scores));
        let remark = validation.map_or(String::new(), |score| format!(", validation {:.2}%", 100.0 * score));
        self.progress.note(&format!("epoch {epoch}: loss {loss:.4}{remark}"));
        loop_state.history.push(Epoch { loss, validation });

        let gaps: Vec<_> = loop_state.best_scores.iter().zip(&scores).map(|(best, score)| best - score).collect();
        let gap = mean(&gaps);
        let variance = mean(&gaps.iter().map(|each| (each - gap).powi(2)).collect::<Vec<_>>());
        if gap <= 0.0 {
            loop_state.best_scores = scores;
        }
        Ok((gap <= STANDARD_ERRORS * (variance / gaps.len().max(1) as f64).sqrt()).then(|| {
            (loop_state.kept_epoch, loop_state.kept_weights) = (epoch, loop_state.weights.clone());
            model
        }))
    }
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len().max(1) as f64
}

/// Deals samples in batches, shuffling them each time that they run out.
struct Cycle<'a> {
    samples: Vec<&'a Sample>,
    dealt: usize,
    batch: usize,
    rng: Rng,
}

impl<'a> Cycle<'a> {
    fn new(samples: &[&'a Sample], batch: usize, rng: Rng) -> Self {
        Self { samples: samples.to_vec(), dealt: samples.len(), batch: batch.min(samples.len()), rng }
    }

    fn next(&mut self) -> &[&'a Sample] {
        if self.dealt + self.batch > self.samples.len() {
            self.samples.shuffle(&mut self.rng);
            self.dealt = 0;
        }
        self.dealt += self.batch;
        &self.samples[self.dealt - self.batch..self.dealt]
    }
}
