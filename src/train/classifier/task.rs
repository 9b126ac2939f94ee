//! What a kind of data must supply for a model to be trained on it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::view::View;
use crate::base::diagnostic::Result;
use crate::base::progress::Progress;
use crate::data::Schema;
use crate::dataset::split::Split;
use crate::dataset::{Data, Dataset};
use crate::ground::Layout;
use crate::lang::program::Program;
use crate::lang::settings::MlpModel;
use crate::nn::{Architecture, Device, Inputs, Sample};
use crate::project::Project;
use crate::train::InputFile;
use crate::train::folder::Saved;

/// A value of this is all that a model knows of its data, and is saved with it.
pub trait Task: View + Serialize + DeserializeOwned + Send + 'static {
    type Vocabulary: Sync;

    /// The word after `data`.
    const KIND: &str;

    fn dataset(data: &Data) -> Option<&Dataset<Self::Example, Self::Vocabulary>>;

    /// Reads no labels.
    fn new(
        project: &Project,
        model: &MlpModel,
        data: &Dataset<Self::Example, Self::Vocabulary>,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<Self>;

    /// Under negative sampling, the examples with fewer terms, and the program that grounds them so.
    fn thin(_: &Program, _: &[&Self::Example], _: &Split) -> Option<(Program, Vec<Self::Example>)> {
        None
    }

    /// Fits the scale of any inputs that could not be known before all were read, and applies it.
    fn standardise(&mut self, _: &mut [Sample]) {}

    /// What to add to the trained network's logits, to undo the bias of negative sampling.
    fn correction(_: &Program) -> Option<Vec<f32>> {
        None
    }

    /// Files to save beside the model, by name.
    fn files(&self) -> Vec<(String, Vec<u8>)> {
        Vec::new()
    }

    /// Reads those files back.
    fn restore(&mut self, _: &Saved, _: &Device) -> Result<()> {
        Ok(())
    }

    /// Fits the baselines to the `labelled` examples, which are among those of the training file.
    fn count(&mut self, program: &Program, labelled: &[(&Self::Example, &Sample)], training_file: &[Self::Example]);

    /// Whether a loaded value is safe to use with `program`.
    fn fits(&self, program: &Program) -> bool;

    fn schema(&self) -> Schema;

    /// From here on, [`inputs`](Self::inputs) is for the examples of this file.
    fn read(&mut self, program: &Program, input: &InputFile, progress: &dyn Progress) -> Result<Vec<Self::Example>>;

    /// The labels whose word vectors are inputs.
    fn words(&self) -> Option<&[String]>;

    /// `dimension` is the width of a word vector.
    fn architecture(&self, program: &Program, hidden: &[usize], dimension: usize) -> Architecture;

    /// The share of features to drop in training, unless the model says otherwise.
    fn input_dropout(&self) -> f64;

    /// What an untrained network should answer, if not evenly.
    fn first_logits(&self) -> Option<Vec<f32>>;

    fn inputs(&self, example: &Self::Example, layout: &Layout) -> Result<Inputs>;

    fn is_labelled(program: &Program, example: &Self::Example) -> bool;

    /// Scores from 0 to 1, whose mean chooses the epoch.
    fn validation_scores(
        program: &Program,
        example: &Self::Example,
        sample: &Sample,
        probabilities: &[f64],
    ) -> Vec<f64>;
}
