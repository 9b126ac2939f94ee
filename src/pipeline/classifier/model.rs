//! A trained model with its rules, and what the two conclude about new examples.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::explain::Explanation;
use super::task::Task;
use crate::check::program::{PredictId, Program};
use crate::data::Example;
use crate::diagnostic::{Code, Diagnostic, Place, Result};
use crate::ground::Grounding;
use crate::neural::{Architecture, Device, Mlp, Sample};
use crate::pipeline::compile::unknown_example;
use crate::pipeline::folder::{Destination, Origin, Saved};
use crate::pipeline::predictor::{Findings, InputFile, PredictOptions, Predictor};
use crate::pipeline::prepare::{Cut, Preparer, best_worlds};
use crate::progress::{Progress, Silent};
use crate::reason::{Beliefs, Judge, Posterior, Query, World, posteriors};

/// Examples predicted at once.
const CHUNK: usize = 256;

pub struct Model<T> {
    /// With the learned weights, if they were learned.
    pub program: Program,
    pub task: T,
    pub(super) origin: Origin,
    pub(super) mlp: Mlp,
}

/// All that is concluded about one example.
pub struct Outcome<'a, E> {
    pub example: &'a E,
    pub grounding: &'a Grounding,
    /// The bare network's.
    pub beliefs: &'a Beliefs,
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
        let (examples, mut lines) = (self.task.read(&self.program, input, progress)?, Vec::new());
        self.predict(&examples.iter().collect::<Vec<_>>(), options.is_raw, progress, |outcome| {
            lines.clear();
            for prediction in self.task.predictions(&self.program, &outcome, options.top) {
                serde_json::to_writer(&mut lines, &prediction).expect("a prediction is plain data");
                lines.push(b'\n');
            }
            emit(&lines)
        })
    }

    fn evaluate_file(&mut self, input: &InputFile, progress: &dyn Progress) -> Result<Findings> {
        let examples = self.task.read(&self.program, input, progress)?;
        self.evaluate(&examples.iter().collect::<Vec<_>>(), progress).map(Findings::Classifier)
    }

    fn explain_example(&mut self, input: &InputFile, id: &str, progress: &dyn Progress) -> Result<Explanation> {
        let examples = self.task.read(&self.program, input, progress)?;
        let found = examples.iter().find(|example| example.id() == id);
        self.explain(found.ok_or_else(|| unknown_example(&input.path, Some(id), examples.iter().map(Example::id)))?)
    }
}

impl<T: Task> Model<T> {
    pub fn save(&self, destination: &Destination) -> Result<()> {
        let details = Details { data: &self.task, architecture: self.mlp.architecture.clone() };
        destination.save(T::KIND, &self.program, &self.origin, &details, &self.mlp.to_safetensors(), &self.task.files())
    }

    pub(in crate::pipeline) fn load(saved: &Saved, device: &Device) -> Result<Self> {
        let Details::<T> { data: mut task, architecture } = saved.details()?;
        let (program, origin) = saved.program(|_| task.schema())?;
        let dimension = architecture.classes.map_or(0, |(_, dimension)| dimension);
        if program.settings.mlp().is_none()
            || !task.fits(&program)
            || architecture != task.architecture(&program, &architecture.hidden, dimension)
        {
            return Err(saved.mismatch().into());
        }
        let device = &device.for_model(&program.settings, &Silent);
        task.restore(saved, device)?;
        let mlp = Mlp::from_safetensors(architecture, &saved.weights, device)
            .map_err(|cause| saved.damaged_weights(&cause))?;
        Ok(Self { program, task, origin, mlp })
    }

    /// Calls `visit` for each example in order. A raw prediction ignores the rules.
    pub fn predict(
        &self,
        examples: &[&T::Example],
        is_raw: bool,
        progress: &dyn Progress,
        mut visit: impl FnMut(Outcome<T::Example>) -> Result<()>,
    ) -> Result<()> {
        let program =
            &Program { rules: if is_raw { Vec::new() } else { self.program.rules.clone() }, ..self.program.clone() };
        let mut preparer = Preparer::new(program, Cut::Parts);
        preparer.judge = Some(Judge::new(program));
        progress.begin("predicting", examples.len());
        // Visiting takes one thread, so the others go on with the next chunk.
        let (mut chunks, mut ready) = (examples.chunks(CHUNK), Ok(None::<Concluded<T::Example>>));
        loop {
            let (current, next) = (std::mem::replace(&mut ready, Ok(None))?, chunks.next());
            if current.is_none() && next.is_none() {
                return Ok(());
            }
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| ready = next.map(|chunk| self.conclude(chunk, &mut preparer)).transpose());
                current.iter().flat_map(Concluded::outcomes).try_for_each(&mut visit)
            })?;
            progress.advance(current.map_or(0, |chunk| chunk.examples.len()));
        }
    }

    fn conclude<'a>(
        &self,
        examples: &'a [&'a T::Example],
        preparer: &mut Preparer,
    ) -> Result<Concluded<'a, T::Example>> {
        let prepared = preparer.ground(examples, &Silent, |example, grounding| {
            Ok((self.task.inputs(example, &grounding.layout)?, grounding.clone()))
        })?;
        preparer.compile_what_fits();
        let sample =
            |(number, (entry, (inputs, grounding)))| (Sample { number, entry, inputs, labels: Vec::new() }, grounding);
        let (samples, groundings): (Vec<_>, Vec<_>) = prepared.into_iter().enumerate().map(sample).unzip();

        let beliefs = self.mlp.beliefs(&samples.iter().collect::<Vec<_>>());
        if beliefs.iter().flat_map(|beliefs| &beliefs.logs).any(|log| !log.is_finite()) {
            let diverged = Diagnostic::error(Code::Diverged, Place::Nowhere, "the network's outputs are not finite");
            return Err(diverged.help("train it again with a lower `train.rate`").into());
        }
        let queries: Vec<_> =
            samples.iter().zip(&beliefs).map(|(sample, beliefs)| Query::new(&sample.entry, beliefs)).collect();
        let posteriors = posteriors(&preparer.catalog, &queries);
        let worlds = best_worlds(preparer.grounder.program, &preparer.catalog, &queries, |at| examples[at].describe())?;
        Ok(Concluded { examples, groundings, beliefs, posteriors, worlds })
    }
}

/// The outcomes of some examples.
struct Concluded<'a, E> {
    examples: &'a [&'a E],
    groundings: Vec<Arc<Grounding>>,
    beliefs: Vec<Beliefs>,
    posteriors: Vec<Posterior>,
    worlds: Vec<World>,
}

impl<E> Concluded<'_, E> {
    fn outcomes(&self) -> impl Iterator<Item = Outcome<'_, E>> {
        self.examples.iter().enumerate().map(|(at, &example)| Outcome {
            example,
            grounding: &self.groundings[at],
            beliefs: &self.beliefs[at],
            posterior: &self.posteriors[at],
            world: &self.worlds[at],
        })
    }
}

impl<E> Outcome<'_, E> {
    /// The answer for one term, with the `top` values of its ranking.
    pub fn answer<'a>(&self, program: &'a Program, id: PredictId, row: usize, top: usize) -> Answer<'a> {
        let (names, block) = (&program.predicts[id].values, self.grounding.layout.block(id));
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
