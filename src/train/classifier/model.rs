//! A trained model with its rules, and what the two conclude about new examples.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::calibration::Calibration;
use super::explain::Explanation;
use super::predict::Failure;
use super::task::Task;
use crate::base::diagnostic::{Code, Diagnostic, Error, Result, counted};
use crate::base::progress::{Progress, Silent};
use crate::data::Example;
use crate::dataset::unknown_example;
use crate::engine::{Beliefs, Posterior, World};
use crate::ground::Grounding;
use crate::lang::program::{PredictId, Program};
use crate::nn::{Architecture, Device, Mlp};
use crate::train::folder::{Destination, Origin, Saved};
use crate::train::predictor::{Findings, InputFile, PredictOptions, Predictor};

/// Of the examples that `predict` cannot answer, this many are also reported in full.
const MOST_FAILURES_SHOWN: usize = 5;

pub struct Model<T> {
    /// With the learned weights, if they were learned.
    pub program: Program,
    pub task: T,
    pub(super) origin: Origin,
    pub(super) mlp: Mlp,
    pub calibration: Calibration,
}

/// All that is concluded about one example.
pub struct Conclusion<'a, E> {
    pub example: &'a E,
    pub grounding: &'a Grounding,
    /// The bare network's.
    pub beliefs: &'a Beliefs,
    /// The same at the fitted temperature, which is what the rules are applied to.
    pub tempered: &'a Beliefs,
    /// Under the rules, unless the prediction is raw.
    pub posterior: &'a Posterior,
    pub world: &'a World,
}

#[derive(Clone, Debug, Serialize)]
pub struct Answer<'a> {
    /// The term's part of the most probable world.
    pub best: Vec<&'a str>,
    /// Marginals, best first.
    pub ranking: Vec<(&'a str, f64)>,
}

/// What a classifier saves besides its rules and its weights.
#[derive(Serialize, Deserialize)]
struct Details<T> {
    data: T,
    architecture: Architecture,
    #[serde(default)]
    calibration: Option<Calibration>,
}

impl<T: Task> Predictor for Model<T> {
    fn device(&self) -> &'static str {
        self.mlp.device.name
    }

    fn predict_file(
        &mut self,
        input: &InputFile,
        options: PredictOptions,
        progress: &dyn Progress,
        emit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let examples = self.task.read(&self.program, input, progress)?;
        let mut lines = Vec::new();
        let mut problems = Vec::new();
        let mut failures = 0;
        self.predict(&examples.iter().collect::<Vec<_>>(), options.is_raw, progress, |outcome| {
            lines.clear();
            match outcome {
                Ok(outcome) => {
                    let predictions = self.task.predictions(&self.program, &outcome, options.top);
                    predictions.iter().for_each(|prediction| push_line(&mut lines, prediction));
                }
                Err(Failure { example, error }) => {
                    push_line(
                        &mut lines,
                        &json!({ "example": T::name(example), "error": error.diagnostics[0].message }),
                    );
                    failures += 1;
                    problems.extend(error.diagnostics.into_iter().filter(|_| failures <= MOST_FAILURES_SHOWN));
                }
            }
            emit(&lines)
        })?;
        if failures == 0 {
            return Ok(());
        }
        let answered = examples.len() - failures;
        progress.note(&format!(
            "{} got an error in place of an answer, and {answered} did not",
            counted(failures, T::NOUN)
        ));
        Err(Error { diagnostics: problems })
    }

    fn evaluate_file(&mut self, input: &InputFile, progress: &dyn Progress) -> Result<Findings> {
        let examples = self.task.read(&self.program, input, progress)?;
        T::check_labels(&self.program, &examples)?;
        self.evaluate(&examples.iter().collect::<Vec<_>>(), progress).map(Findings::Classifier)
    }

    fn explain_example(&mut self, input: &InputFile, id: &str, progress: &dyn Progress) -> Result<Explanation> {
        let examples = self.task.read(&self.program, input, progress)?;
        let mut matches = examples.iter().filter(|example| example.id() == id);
        let numbered = || examples.get(id.parse::<usize>().ok().filter(|_| T::IS_NUMBERED)?);
        let found = matches.next().or_else(numbered);
        if let Some(second) = matches.next() {
            let message = format!("two examples have the id `{id}`; the second is {}", second.describe());
            return Err(Diagnostic::error(Code::Data, input.path.as_path(), message).into());
        }
        self.explain(found.ok_or_else(|| unknown_example(&input.path, Some(id), examples.iter().map(Example::id)))?)
    }
}

fn push_line(lines: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *lines, value).expect("a prediction is plain data");
    lines.push(b'\n');
}

impl<T: Task> Model<T> {
    pub fn save(&self, destination: &Destination) -> Result<()> {
        let details = Details {
            data: &self.task,
            architecture: self.mlp.architecture.clone(),
            calibration: Some(self.calibration),
        };
        destination.save(T::KIND, &self.program, &self.origin, &details, &self.mlp.to_safetensors(), &self.task.files())
    }

    pub(in crate::train) fn load(saved: &Saved, device: &Device) -> Result<Self> {
        let Details::<T> { data: mut task, architecture, calibration } = saved.details()?;
        let calibration = calibration.unwrap_or(Calibration::NONE);
        let (program, origin) = saved.program(|_| task.schema())?;
        let dimension = architecture.classes.map_or(0, |(_, dimension)| dimension);
        if program.settings.mlp().is_none()
            || !calibration.is_sound()
            || !task.fits(&program)
            || architecture != task.architecture(&program, &architecture.hidden, dimension)
        {
            return Err(saved.mismatch().into());
        }
        let device = &device.for_model(&program.settings, &Silent);
        task.restore(saved, device)?;
        let mlp = Mlp::from_safetensors(architecture, &saved.weights, device)
            .map_err(|cause| saved.damaged_weights(&cause))?;
        Ok(Self { program, task, origin, mlp, calibration })
    }
}

impl<E> Conclusion<'_, E> {
    /// The answer for one term, with the `top` values of its ranking.
    pub fn answer<'a>(&self, program: &'a Program, id: PredictId, row: usize, top: usize) -> Answer<'a> {
        let names = &program.predicts[id].values;
        let block = self.grounding.layout.block(id);
        // Values that the rules leave no chance are still ordered, as the bare network has them.
        let key = |value: usize| {
            (
                self.posterior.marginals[block.position(row, value)].min(1.0),
                self.beliefs.logs[block.position(row, value)],
            )
        };
        let mut values: Vec<_> = (0..block.width).map(|value| (key(value), value)).collect();
        let order = |((chance, log), value): &((f64, f64), usize), other: &((f64, f64), usize)| {
            other.0.0.total_cmp(chance).then(other.0.1.total_cmp(log)).then(value.cmp(&other.1))
        };
        if top < values.len() {
            values.select_nth_unstable_by(top, order);
            values.truncate(top);
        }
        values.sort_unstable_by(order);
        Answer {
            best: block.chosen(row, self.world).map(|value| names[value].as_str()).collect(),
            ranking: values.into_iter().map(|((chance, _), value)| (names[value].as_str(), chance)).collect(),
        }
    }
}
