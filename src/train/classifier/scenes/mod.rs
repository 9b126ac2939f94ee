//! What training and prediction do that is particular to scenes.

mod appearance;
mod counts;
mod features;
mod ids;
mod metrics;
mod negatives;
mod output;
mod pixels;

use appearance::Appearance;
use counts::Counts;
use serde::{Deserialize, Serialize};

use super::model::Conclusion;
use super::task::{Tally, Task};
use crate::base::diagnostic::{Code, Diagnostic, Result, counted};
use crate::base::progress::Progress;
use crate::data::Schema;
use crate::data::scenes::{self, Format, Scene, Vocabulary};
use crate::dataset::split::Split;
use crate::dataset::{Data, Dataset, scene_labels};
use crate::engine::Beliefs;
use crate::ground::Label;
use crate::ground::Layout;
use crate::lang::program::{LabelSource, PredictId, Program, Terms};
use crate::lang::settings::{Input, MlpModel};
use crate::nn::{Architecture, Device, Inputs, Sample};
use crate::project::Project;
use crate::train::InputFile;
use crate::train::folder::Saved;
use crate::train::predictor::format_named;

#[derive(Serialize, Deserialize)]
pub struct SceneTask {
    vocabulary: Vocabulary,
    inputs: Vec<Input>,
    counts: Counts,
    #[serde(default)]
    appearance: Appearance,
}

impl SceneTask {
    /// How many features a pair has. A layer needs some input, so with none it gets a constant.
    fn width(&self) -> usize {
        let own = |(input, width): (Input, usize)| if self.inputs.contains(&input) { width } else { 0 };
        (own((Input::Boxes, features::COUNT))
            + own((Input::Context, features::CONTEXT_COUNT))
            + self.appearance.width())
        .max(1)
    }
}

/// The `predict` that the annotations label. A program with a model has exactly one.
fn relation(program: &Program) -> PredictId {
    let mut ids = program.predict_ids();
    ids.find(|&id| matches!(program.predicts[id].labels, LabelSource::Annotations)).expect("the check requires one")
}

impl Task for SceneTask {
    type Example = Scene;
    type Vocabulary = Vocabulary;

    const KIND: &str = "scenes";
    const NOUN: &str = "image";
    const BASELINES: [&str; 2] = ["constant", "class_pair_counts"];

    fn dataset(data: &Data) -> Option<&Dataset<Scene, Vocabulary>> {
        if let Data::Scenes(data) = data { Some(data) } else { None }
    }

    fn new(
        project: &Project,
        model: &MlpModel,
        data: &Dataset<Scene, Vocabulary>,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<Self> {
        ids::require_unambiguous(&project.program, model, data)?;
        Ok(Self {
            vocabulary: data.vocabulary.clone(),
            inputs: model.inputs.clone(),
            counts: Counts::default(),
            appearance: Appearance::new(&project.program, model, &project.folder, device, progress)?,
        })
    }

    fn thin(program: &Program, scenes: &[&Scene], split: &Split) -> Option<(Program, Vec<Scene>)> {
        negatives::thin(program, scenes, split)
    }

    fn standardise(&mut self, samples: &mut [Sample]) {
        self.appearance.standardise(samples, self.width());
    }

    fn correction(program: &Program) -> Option<Vec<f32>> {
        negatives::correction(program)
    }

    fn files(&self) -> Vec<(String, Vec<u8>)> {
        self.appearance.files()
    }

    fn restore(&mut self, saved: &Saved, device: &Device) -> Result<()> {
        self.appearance.restore(saved, device)
    }

    fn count(&mut self, program: &Program, labelled: &[(&Scene, &Sample)], training_file: &[Scene]) {
        self.counts = Counts::new(program, labelled.iter().copied(), training_file);
    }

    fn fits(&self, program: &Program) -> bool {
        program.settings.scenes().is_some() && self.counts.fits(program)
    }

    fn schema(&self) -> Schema {
        scenes::schema(Some(&self.vocabulary.classes), Some(&self.vocabulary.predicates))
    }

    fn read(&mut self, program: &Program, input: &InputFile, progress: &dyn Progress) -> Result<Vec<Scene>> {
        let path = input.path.as_path();
        let format = input.format.as_deref();
        self.appearance.turn_to(program, input)?;
        let by_name =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")).then_some(Format::Jsonl);
        let format = format.map(|name| format_named(name, Format::NAMES)).transpose()?.or(by_name);
        let settings = program.settings.scenes().expect("the model fits its program");
        let Vocabulary { classes, predicates } = self.vocabulary.clone();
        let mut warnings = Vec::new();
        let scenes = scenes::select(
            &[path.to_owned()],
            format.unwrap_or(settings.format),
            [Some(classes), Some(predicates)],
            &program.object_keys(),
            &mut warnings,
        )?
        .0
        .remove(0);
        progress.warn(&warnings);
        let unasked = scenes
            .iter()
            .filter(|scene| scene.pairs.is_empty() && scene.objects.len() > 1 && !scene.is_labelled)
            .count();
        if unasked > 0 && settings.pairs == Terms::ListedPairs {
            let message =
                format!("nothing is predicted for {}, with no `relations` or `pairs`", counted(unasked, "image"));
            let help = "this model predicts only for listed pairs; list them as in `\"pairs\": [[0, 1]]`, or train with `pairs: all`";
            progress.warn(&[Diagnostic::warning(Code::Data, path, message).help(help)]);
        }
        Ok(scenes)
    }

    fn words(&self) -> Option<&[String]> {
        self.inputs.contains(&Input::Classes).then(|| self.vocabulary.classes.names())
    }

    fn architecture(&self, program: &Program, hidden: &[usize], dimension: usize) -> Architecture {
        Architecture {
            classes: self.words().map(|classes| (classes.len(), dimension)),
            categories: 0,
            features: self.width(),
            hidden: hidden.to_vec(),
            heads: program.predicts.iter().map(|predict| predict.values.len()).collect(),
        }
    }

    fn input_dropout(&self) -> f64 {
        0.0
    }

    fn first_logits(&self) -> Option<Vec<f32>> {
        None
    }

    fn inputs(&self, scene: &Scene, layout: &Layout) -> Result<Inputs> {
        let pairs = layout.pairs();
        let width = self.width();
        let mut numbers = Vec::with_capacity(pairs.len() * width);
        for (row, (&pair, appearance)) in (1..).zip(pairs.iter().zip(self.appearance.of(scene, pairs)?)) {
            if self.inputs.contains(&Input::Boxes) {
                numbers.extend(features::of(pair.map(|object| scene.objects[object as usize].edges)));
            }
            if self.inputs.contains(&Input::Context) {
                numbers.extend(features::context(&scene.objects, pair));
            }
            numbers.extend(appearance);
            numbers.resize(row * width, 0.0);
        }
        Ok(Inputs {
            rows: pairs.len(),
            classes: pairs.iter().map(|&pair| scene.classes(pair)).collect(),
            categories: Vec::new(),
            features: numbers,
        })
    }

    fn is_labelled(_: &Program, scene: &Scene) -> bool {
        scene.is_labelled
    }

    fn labels(program: &Program, scene: &Scene, layout: &Layout) -> Vec<Label> {
        scene_labels::labels(program, scene, layout)
    }

    fn validation_scores(program: &Program, scene: &Scene, sample: &Sample, probabilities: &[f64]) -> Vec<f64> {
        metrics::validation_scores(program, scene, &sample.entry.layout, probabilities)
    }

    fn baselines(&self, scene: &Scene, layout: &Layout) -> [Beliefs; 2] {
        [false, true].map(|knows_classes| self.counts.beliefs(scene, layout, knows_classes))
    }

    fn tally<'a>(&'a self, program: &'a Program) -> impl Tally<Scene> + 'a {
        metrics::SceneTally::new(program, &self.counts)
    }

    fn term_name(&self, program: &Program, outcome: &Conclusion<Scene>, predict: PredictId, row: usize) -> String {
        let [subject, object] =
            outcome.example.classes(outcome.grounding.layout.pairs()[row]).map(|class| &self.vocabulary.classes[class]);
        format!("{}({subject}, {object})", program.predicts[predict].name)
    }

    fn predictions<'a>(
        &'a self,
        program: &'a Program,
        outcome: &Conclusion<'a, Scene>,
        top: usize,
    ) -> Vec<impl Serialize + 'a> {
        output::predictions(program, &self.vocabulary, outcome, top)
    }
}
