//! What training and prediction do that is particular to scenes.

mod appearance;
mod counts;
mod features;
mod ids;
mod metrics;
mod negatives;
mod object_metrics;
mod output;
mod pixels;
mod rows;

use appearance::Appearance;
use counts::Counts;
use rows::Rows;
use serde::{Deserialize, Serialize};

use super::model::Conclusion;
use super::task::Task;
use super::view::{Tally, View};
use crate::base::diagnostic::{Code, Diagnostic, Result, counted};
use crate::base::progress::Progress;
use crate::data::Schema;
use crate::data::scenes::{self, Format, Scene, Vocabulary};
use crate::dataset::split::Split;
use crate::dataset::{Data, Dataset, scene_facts, scene_labels};
use crate::engine::Beliefs;
use crate::ground::{Label, Layout};
use crate::lang::program::{PredictId, Program, Terms};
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
    #[serde(default, skip_serializing_if = "Rows::are_only_pairs")]
    rows: Rows,
}

impl SceneTask {
    /// With no inputs, for showing another model's answers.
    pub fn without_model(program: &Program, vocabulary: Vocabulary) -> Self {
        let rows = Rows::new(program);
        Self { vocabulary, inputs: Vec::new(), counts: Counts::default(), appearance: Appearance::default(), rows }
    }

    fn reads(&self, input: Input) -> bool {
        self.inputs.contains(&input)
    }

    /// How many features a row has: those of a pair's boxes, those that only an object has, and its appearance. A layer
    /// needs some input, so with none it gets a constant.
    fn width(&self) -> usize {
        let own = |input: Input, width: usize| if self.reads(input) { width } else { 0 };
        let of_pair = own(Input::Boxes, features::COUNT) + own(Input::Context, features::CONTEXT_COUNT);
        let of_object = 1 + own(Input::Boxes, features::COUNT) + own(Input::Context, features::COUNT);
        (of_pair + if self.rows.are_only_pairs() { 0 } else { of_object } + self.appearance.width()).max(1)
    }
}

impl Task for SceneTask {
    type Vocabulary = Vocabulary;

    const KIND: &str = "scenes";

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
            rows: Rows::new(&project.program),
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
        self.counts = Counts::new(program, &self.rows, labelled.iter().copied(), training_file);
    }

    fn fits(&self, program: &Program) -> bool {
        program.settings.scenes().is_some()
            && self.counts.fits(program)
            && self.rows == Rows::new(program)
            && !(self.rows.is_class_predicted && self.reads(Input::Classes))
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
        let mut scenes = scenes::select(
            &[path.to_owned()],
            format.unwrap_or(settings.format),
            [Some(classes), Some(predicates)],
            &program.object_keys(),
            &mut warnings,
        )?
        .0
        .remove(0);
        scene_facts::attach_written(program, &mut scenes)?;
        progress.warn(&warnings);
        let unasked = scenes
            .iter()
            .filter(|scene| scene.pairs.is_empty() && scene.objects.len() > 1 && !scene.is_labelled)
            .count();
        if unasked > 0 && settings.pairs == Terms::ListedPairs && program.relation().is_some() {
            let nothing = if self.rows.are_only_pairs() { "nothing" } else { "no relation" };
            let message =
                format!("{nothing} is predicted for {}, with no `relations` or `pairs`", counted(unasked, "image"));
            let help = "this model predicts only for listed pairs; list them as in `\"pairs\": [[0, 1]]`, or train with `pairs: all`";
            progress.warn(&[Diagnostic::warning(Code::Data, path, message).help(help)]);
        }
        Ok(scenes)
    }

    fn words(&self) -> Option<&[String]> {
        self.reads(Input::Classes).then(|| self.vocabulary.classes.names())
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
        let objects = self.rows.evidence(scene);
        let ends = self.rows.ends(scene, layout);
        let frame = features::frame(&objects);
        let width = self.width();
        let mut numbers = Vec::with_capacity(ends.len() * width);
        for (row, (&pair, appearance)) in ends.iter().zip(self.appearance.of(scene, &ends)?).enumerate() {
            let boxes = pair.map(|object| objects[object as usize].edges);
            if self.reads(Input::Boxes) {
                numbers.extend(features::of(boxes));
            }
            if self.reads(Input::Context) {
                numbers.extend(features::context(&objects, pair));
            }
            if row >= layout.pairs().len() {
                numbers.push(1.0);
                if self.reads(Input::Boxes) {
                    numbers.extend(features::of([boxes[0], frame]));
                }
                if self.reads(Input::Context) {
                    numbers.extend(features::of([boxes[0], features::neighbour(&objects, pair[0])]));
                }
            }
            numbers.resize((row + 1) * width - appearance.len(), 0.0);
            numbers.extend(appearance);
        }
        let heads = if self.rows.are_only_pairs() { 0 } else { layout.predicted().len() };
        Ok(Inputs {
            rows: ends.len(),
            rows_by_head: (0..heads).map(|head| self.rows.of_head(layout, head)).collect(),
            classes: if self.rows.is_class_predicted { Vec::new() } else { self.rows.classes(scene, layout) },
            categories: Vec::new(),
            features: numbers,
        })
    }

    fn is_labelled(program: &Program, scene: &Scene) -> bool {
        scene_labels::is_labelled(program, scene)
    }

    fn validation_scores(program: &Program, scene: &Scene, sample: &Sample, probabilities: &[f64]) -> Vec<f64> {
        let layout = &sample.entry.layout;
        let mut scores = metrics::validation_scores(program, scene, layout, probabilities);
        scores.extend(
            object_metrics::hits(program, layout, &sample.labels, probabilities).map(|(_, hit)| f64::from(hit)),
        );
        scores
    }
}

impl View for SceneTask {
    type Example = Scene;

    const NOUN: &str = "image";

    fn check_labels(program: &Program, scenes: &[Scene]) -> Result<()> {
        scene_labels::validate(program, scenes)
    }

    fn labels(program: &Program, scene: &Scene, layout: &Layout) -> Result<Vec<Label>> {
        scene_labels::labels(program, scene, layout)
    }

    fn baseline_names(&self) -> &'static [&'static str] {
        match self.rows.is_class_predicted {
            true => &["constant"],
            false if self.rows.are_only_pairs() => &["constant", "class_pair_counts"],
            false => &["constant", "class_counts"],
        }
    }

    fn baselines(&self, scene: &Scene, layout: &Layout) -> Vec<Beliefs> {
        let classes = self.rows.classes(scene, layout);
        [None, Some(&classes[..])].map(|classes| self.counts.beliefs(&self.rows, layout, classes)).into()
    }

    fn tally<'a>(&'a self, program: &'a Program) -> impl Tally<Scene> + 'a {
        metrics::SceneTally::new(program, &self.counts)
    }

    fn term_name(&self, program: &Program, outcome: &Conclusion<Scene>, predict: PredictId, row: usize) -> String {
        let arguments = outcome.grounding.layout.arguments(predict, row);
        let &[subject, object] = &arguments[..] else { return program.term_name(predict, &arguments) };
        let [subject, object] = [subject, object].map(|end| output::class(program, &self.vocabulary, outcome, end));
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
