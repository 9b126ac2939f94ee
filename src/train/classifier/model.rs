//! A trained model with its rules, and what the two conclude about new examples.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::explain::Explanation;
use super::predict::RuledModel;
use super::task::Task;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::parallel::first_error;
use crate::base::progress::{Progress, Silent};
use crate::engine::{Beliefs, Entry, Posterior, World};
use crate::ground::Grounding;
use crate::lang::program::{PredictId, Program};
use crate::nn::{Architecture, Device, Sample, TargetModel};
use crate::train::folder::{Destination, Origin, Saved};
use crate::train::predictor::{Findings, InputFile, PredictOptions, Predictor};

pub struct Model<T> {
    /// With the learned weights, if they were learned.
    pub program: Program,
    pub task: T,
    pub(super) origin: Origin,
    pub(super) network: Box<dyn TargetModel>,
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
        self.network.device().name
    }

    fn predict_file(
        &mut self,
        input: &InputFile,
        options: PredictOptions,
        progress: &dyn Progress,
        emit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let examples = self.task.read(&self.program, input, progress)?;
        self.ruled().write_predictions(&examples, options, progress, emit, |_| {})
    }

    fn evaluate_file(&mut self, input: &InputFile, progress: &dyn Progress) -> Result<Findings> {
        let examples = self.task.read(&self.program, input, progress)?;
        T::check_labels(&self.program, &examples)?;
        let evaluation = self.ruled().evaluate(&examples.iter().collect::<Vec<_>>(), progress)?;
        Ok(Findings::Classifier(evaluation.into()))
    }

    fn explain_example(&mut self, input: &InputFile, id: &str, progress: &dyn Progress) -> Result<Explanation> {
        let examples = self.task.read(&self.program, input, progress)?;
        self.ruled().explain(&examples, id, &input.path)
    }
}

/// What a network believes of some examples, given their entries.
pub(super) fn believe<T: Task>(
    task: &T,
    network: &dyn TargetModel,
    examples: &[&T::Example],
    entries: &[Arc<Entry>],
) -> Result<Vec<Beliefs>> {
    let samples = first_error(&(0..examples.len()).collect::<Vec<_>>(), |&number| {
        let entry = entries[number].clone();
        Ok(Sample { number, inputs: task.inputs(examples[number], &entry.layout)?, entry, labels: Vec::new() })
    })?;
    let beliefs = network.beliefs(&samples.iter().collect::<Vec<_>>());
    if beliefs.iter().flat_map(|beliefs| &beliefs.logs).any(|log| !log.is_finite()) {
        let diverged = Diagnostic::error(Code::Diverged, Place::Nowhere, "the network's outputs are not finite");
        return Err(diverged.help("train it again with a lower `train.rate`").into());
    }
    Ok(beliefs)
}

impl<T: Task> Model<T> {
    pub fn ruled(&self) -> RuledModel<'_, T> {
        let believe = Box::new(|examples: &[&_], entries: &[_]| believe(&self.task, &*self.network, examples, entries));
        RuledModel { program: &self.program, view: &self.task, calibration: self.calibration, believe }
    }

    pub fn save(&self, destination: &Destination) -> Result<()> {
        let details = Details {
            data: &self.task,
            architecture: self.network.architecture().clone(),
            calibration: Some(self.calibration),
        };
        destination.save(
            T::KIND,
            &self.program,
            &self.origin,
            &details,
            &self.network.to_safetensors(),
            &self.task.files(),
        )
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
        let network = architecture.load(&saved.weights, device).map_err(|cause| saved.damaged_weights(&cause))?;
        Ok(Self { program, task, origin, network, calibration })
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
