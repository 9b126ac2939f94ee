//! Trains the target model, and chooses its epoch on validation data.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::awake::Awake;
use super::batch::{Batch, Sample};
use super::dropout::Dropout;
use super::host_loss::BatchLoss;
use super::learner::{Learner, Step, learner};
use super::loss::LogicLoss;
use super::mlp::Mlp;
use super::optimiser::Schedule;
use super::rule_weights::{Evidence, WeightLearner};
use crate::check::settings::{MlpSettings, TrainSettings};
use crate::diagnostic::{Code, Diagnostic, Place, Result};
use crate::progress::Progress;
use crate::random::{Rng, Stream};

/// However rare labels are, each step sees this many labelled examples.
const FEWEST_LABELLED: usize = 4;
/// A small data set is passed over several times an epoch, or it would hardly be trained on.
const FEWEST_STEPS_AN_EPOCH: usize = 16;
/// A shorter epoch decays as if it were this long, or its weights would shrink faster than they learn.
const FEWEST_STEPS_FOR_DECAY: usize = 100;

pub struct Trainer<'a> {
    pub settings: &'a TrainSettings,
    pub model: &'a MlpSettings,
    pub logic: &'a LogicLoss<'a>,
    /// What to learn the rules' weights from, and their first values, if they are to be learned.
    pub learning: Option<(&'a Evidence, Vec<f64>)>,
    pub labelled: &'a [&'a Sample],
    pub unlabelled: &'a [&'a Sample],
    /// A score for each validation label, where higher is better. May be empty.
    pub validate: &'a dyn Fn(&Mlp, &[f64]) -> Vec<f64>,
    pub progress: &'a dyn Progress,
}

pub struct Trained {
    pub mlp: Mlp,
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
    pub books: Books,
    pub learner: Vec<f32>,
    /// The weights of the epoch that is kept so far.
    pub kept: Vec<f32>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Books {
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

impl Books {
    pub fn is_sound(&self) -> bool {
        self.loss.is_finite()
    }
}

/// Is offered the run's state after each step, to be built only if it is wanted. An error ends the run.
pub type Saver<'a> = &'a mut dyn FnMut(&mut dyn FnMut() -> Snapshot) -> Result<()>;

impl Trainer<'_> {
    /// An epoch is one pass over all examples. The steps and their labelled examples are the same
    /// for every logic loss, so that runs differ by the loss alone.
    pub fn train(&self, mlp: Mlp, epochs: usize, resumed: Option<Snapshot>, save: Saver) -> Result<Trained> {
        let Self { settings, labelled, unlabelled, progress, .. } = *self;
        let steps = (labelled.len() + unlabelled.len()).div_ceil(settings.batch).max(FEWEST_STEPS_AN_EPOCH);
        let logic_weight = settings.logic_weight(labelled.iter().map(|sample| sample.labels.len()).sum());
        let share = |part: usize| (settings.batch * part).div_ceil(labelled.len() + unlabelled.len());
        let wanted = share(labelled.len()).max(FEWEST_LABELLED.min(settings.batch));
        let mut labelled = Cycle::new(labelled, wanted, Stream::Labelled.rng(settings.seed));
        let wanted = if matches!(self.logic, LogicLoss::None) { 0 } else { share(unlabelled.len()) };
        let mut unlabelled = Cycle::new(unlabelled, wanted, Stream::Unlabelled.rng(settings.seed));
        let dropout = Dropout::new(self.model, &mlp.architecture, settings.seed);
        // Decay is set per epoch, so that more data, which needs less of it, gets less at each step.
        let weight_decay = settings.weight_decay / (settings.rate * steps.max(FEWEST_STEPS_FOR_DECAY) as f64);
        let schedule = Schedule { peak_rate: settings.rate, weight_decay, steps: steps * epochs };
        let (mut learner, mut kept, mut books) = self.start(mlp, resumed)?;

        let awake = Awake::default();
        progress.begin("training the model", schedule.steps);
        for step in 0..schedule.steps {
            let samples = [labelled.next(), unlabelled.next()];
            progress.advance(1);
            if step < books.step {
                continue;
            }
            awake.prod();
            let batch = &Batch::new(samples.concat());
            if batch.rows() > 0 {
                let (masks, weights) = (&dropout.masks(step, batch), books.weights.current());
                let loss = &BatchLoss::new(self.logic, logic_weight, &weights, batch);
                let beliefs = learner.step(Step {
                    batch,
                    masks,
                    loss,
                    update: schedule.update(step),
                    wants_beliefs: self.learning.is_some(),
                });
                self.learning
                    .iter()
                    .for_each(|(evidence, _)| books.weights.step(evidence, batch, &beliefs, schedule.pace(step)));
            }
            books.step += 1;
            if books.step % steps == 0 {
                books.loss += learner.take_loss();
                kept = self.end_epoch(&mut books, steps, learner.mlp())?.unwrap_or(kept);
            }
            save(&mut || {
                books.loss += learner.take_loss();
                Snapshot { books: books.clone(), learner: learner.save(), kept: kept.flat_weights() }
            })?;
        }
        Ok(Trained {
            mlp: kept,
            weights: books.kept_weights.current(),
            epoch: books.kept_epoch,
            history: books.history,
        })
    }

    /// Also returns the network of the epoch that is kept so far.
    fn start(&self, mlp: Mlp, resumed: Option<Snapshot>) -> Result<(Box<dyn Learner>, Mlp, Books)> {
        let mut learner = learner(mlp.clone(), self.logic, &[self.labelled, self.unlabelled].concat());
        let Some(Snapshot { books, learner: numbers, kept }) = resumed else {
            let weights = self.learning.as_ref().map(|(_, weights)| WeightLearner::new(weights)).unwrap_or_default();
            return Ok((learner, mlp, Books { weights, ..Books::default() }));
        };
        let unfit = || Diagnostic::error(Code::Model, Place::Nowhere, "the checkpoint does not fit the network");
        let kept = learner.restore(&numbers).and_then(|()| mlp.with_flat_weights(&kept)).ok_or_else(unfit)?;
        Ok((learner, kept, books))
    }

    /// Returns `mlp` if it is to be kept: the latest epoch that is not clearly worse than the best is.
    /// Taking the best outright would chase noise when labels are few, and give up what later epochs
    /// learned from the rules.
    fn end_epoch(&self, books: &mut Books, steps: usize, mlp: Mlp) -> Result<Option<Mlp>> {
        const STANDARD_ERRORS: f64 = 2.0;
        let (epoch, loss) = (books.step / steps, std::mem::take(&mut books.loss) / steps as f64);
        if !(loss as f32).is_finite() {
            let diverged = Diagnostic::error(
                Code::Diverged,
                Place::Nowhere,
                format!("the loss became {} in epoch {epoch}", loss as f32),
            );
            return Err(diverged.help("lower `train.rate` or `train.logic_weight`").into());
        }
        let scores = (self.validate)(&mlp, &books.weights.current());
        let validation = (!scores.is_empty()).then(|| mean(&scores));
        let remark = validation.map_or(String::new(), |score| format!(", validation {:.2}%", 100.0 * score));
        self.progress.note(&format!("epoch {epoch}: loss {loss:.4}{remark}"));
        books.history.push(Epoch { loss, validation });

        let gaps: Vec<_> = books.best_scores.iter().zip(&scores).map(|(best, score)| best - score).collect();
        let gap = mean(&gaps);
        let variance = mean(&gaps.iter().map(|each| (each - gap).powi(2)).collect::<Vec<_>>());
        if gap <= 0.0 {
            books.best_scores = scores;
        }
        Ok((gap <= STANDARD_ERRORS * (variance / gaps.len().max(1) as f64).sqrt()).then(|| {
            (books.kept_epoch, books.kept_weights) = (epoch, books.weights.clone());
            mlp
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
