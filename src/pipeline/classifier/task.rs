//! What a kind of data must supply for a model to be trained on it.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::evaluate::Scores;
use super::model::Outcome;
use crate::check::program::{PredictId, Program};
use crate::check::settings::MlpModel;
use crate::data::{Example, Schema};
use crate::diagnostic::Result;
use crate::ground::Layout;
use crate::neural::{Architecture, Inputs, Sample};
use crate::pipeline::{Data, Dataset};
use crate::progress::Progress;
use crate::reason::{Beliefs, Label};

/// A value of this is all that a model knows of its data, and is saved with it.
pub trait Task: Serialize + DeserializeOwned + Send + Sync + 'static {
    type Example: Example;
    type Vocabulary: Sync;

    /// The word after `data`.
    const KIND: &str;
    /// What one example is called.
    const NOUN: &str;

    fn dataset(data: &Data) -> Option<&Dataset<Self::Example, Self::Vocabulary>>;

    /// Reads no labels.
    fn new(
        program: &Program,
        model: &MlpModel,
        data: &Dataset<Self::Example, Self::Vocabulary>,
        progress: &dyn Progress,
    ) -> Result<Self>;

    /// Fits the baselines to the `labelled` examples, which are among those of the training file.
    fn count(&mut self, program: &Program, labelled: &[(&Self::Example, &Sample)], training_file: &[Self::Example]);

    /// Whether a loaded value is safe to use with `program`.
    fn fits(&self, program: &Program) -> bool;

    fn schema(&self) -> Schema;

    /// `format` is as the command line names it.
    fn read(
        &self,
        program: &Program,
        path: &Path,
        format: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<Vec<Self::Example>>;

    /// The labels whose word vectors are inputs.
    fn words(&self) -> Option<&[String]>;

    /// `dimension` is the width of a word vector.
    fn architecture(&self, program: &Program, hidden: &[usize], dimension: usize) -> Architecture;

    /// The share of features to drop in training, unless the model says otherwise.
    fn input_dropout(&self) -> f64;

    /// What an untrained network should answer, if not evenly.
    fn first_logits(&self) -> Option<Vec<f32>>;

    fn inputs(&self, example: &Self::Example, layout: &Layout) -> Inputs;

    fn is_labelled(program: &Program, example: &Self::Example) -> bool;

    fn labels(program: &Program, example: &Self::Example, layout: &Layout) -> Vec<Label>;

    /// Scores from 0 to 1, whose mean chooses the epoch.
    fn validation_scores(
        program: &Program,
        example: &Self::Example,
        sample: &Sample,
        probabilities: &[f64],
    ) -> Vec<f64>;

    /// The trivial predictors' names, and their beliefs about one example in the same order.
    const BASELINES: [&str; 2];
    fn baselines(&self, example: &Self::Example, layout: &Layout) -> [Beliefs; 2];

    fn tally<'a>(&'a self, program: &'a Program) -> impl Tally<Self::Example> + 'a;

    /// How a report shows a term.
    fn term_name(&self, program: &Program, outcome: &Outcome<Self::Example>, predict: PredictId, row: usize) -> String;

    /// The lines of `lensrc predict` for one example.
    fn predictions<'a>(
        &'a self,
        program: &'a Program,
        outcome: &Outcome<'a, Self::Example>,
        top: usize,
    ) -> Vec<impl Serialize + 'a>;
}

/// The running scores of one predictor.
pub trait Tally<E> {
    fn add(&mut self, example: &E, layout: &Layout, labels: &[Label], probabilities: &[f64], world: &[u32]);

    /// With no violations counted.
    fn scores(&mut self) -> Scores;

    fn protocol(&self) -> String;
}
