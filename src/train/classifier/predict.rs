//! Runs a model over many examples, a chunk at a time.

use std::sync::Arc;

use rayon::prelude::*;

use super::calibration::Calibration;
use super::model::{Conclusion, Model};
use super::task::Task;
use crate::base::diagnostic::{Code, Diagnostic, Error, Place, Result};
use crate::base::parallel::first_error;
use crate::base::progress::Progress;
use crate::data::Example;
use crate::engine::{Beliefs, Division, Engine, Grounded, Posterior, Query, World, best_worlds, posteriors};
use crate::lang::program::Program;
use crate::nn::{Mlp, Sample};

/// Examples predicted at once.
const CHUNK: usize = 256;

/// An example that has no answer. The others are not affected by it.
pub struct Failure<'a, E> {
    pub example: &'a E,
    pub error: Error,
}

impl<E> From<Failure<'_, E>> for Error {
    fn from(failure: Failure<E>) -> Self {
        failure.error
    }
}

type Attempt<'a, T, E> = std::result::Result<T, Failure<'a, E>>;

/// Some examples with their parts compiled, and what the bare network believes of each.
pub(super) struct Believed {
    /// Without labels.
    pub samples: Vec<Sample>,
    pub grounded: Vec<Arc<Grounded>>,
    pub beliefs: Vec<Beliefs>,
}

impl Believed {
    pub fn new<T: Task>(task: &T, mlp: &Mlp, examples: &[&T::Example], engine: &Engine) -> Result<Self> {
        let prepare = |&(number, example): &(usize, &T::Example)| {
            let grounded = engine.ground(example)?;
            let entry = engine.entry(&grounded, Division::EXACT);
            Ok((Sample { number, inputs: task.inputs(example, &entry.layout)?, entry, labels: Vec::new() }, grounded))
        };
        let numbered: Vec<_> = examples.iter().copied().enumerate().collect();
        let (samples, grounded): (Vec<_>, Vec<_>) = first_error(&numbered, prepare)?.into_iter().unzip();
        engine.solve(samples.iter().map(|sample| &sample.entry));
        let beliefs = mlp.beliefs(&samples.iter().collect::<Vec<_>>());
        if beliefs.iter().flat_map(|beliefs| &beliefs.logs).any(|log| !log.is_finite()) {
            let diverged = Diagnostic::error(Code::Diverged, Place::Nowhere, "the network's outputs are not finite");
            return Err(diverged.help("train it again with a lower `train.rate`").into());
        }
        Ok(Self { samples, grounded, beliefs })
    }
}

/// The outcomes of some examples.
struct Concluded<'a, E> {
    examples: &'a [&'a E],
    believed: Believed,
    tempered: Vec<Beliefs>,
    posteriors: Vec<Posterior>,
    worlds: Vec<World>,
}

impl<T: Task> Model<T> {
    /// Calls `visit` for each example in order. A raw prediction ignores the rules and the temperature.
    pub fn predict<'a>(
        &self,
        examples: &'a [&'a T::Example],
        is_raw: bool,
        progress: &dyn Progress,
        mut visit: impl FnMut(Attempt<'a, Conclusion<T::Example>, T::Example>) -> Result<()>,
    ) -> Result<()> {
        let calibration = if is_raw { Calibration::NONE } else { self.calibration };
        let mut program: Program = calibration.apply(&self.program);
        program.rules.retain(|_| !is_raw);
        let engine = &Engine::new(program);
        progress.begin("predicting", examples.len());
        // Visiting takes one thread, so the others go on with the next chunk.
        let mut current = Vec::new();
        for chunk in examples.chunks(CHUNK).chain([&[][..]]) {
            let mut next = Vec::new();
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| self.conclude_around_failures(chunk, calibration, engine, &mut next));
                current.into_iter().try_for_each(|attempt: Attempt<Concluded<_>, _>| match attempt {
                    Ok(concluded) => concluded.outcomes().try_for_each(|outcome| visit(Ok(outcome))),
                    Err(failure) if failure.error.is_divergence() => Err(failure.error),
                    Err(failure) => visit(Err(failure)),
                })
            })?;
            progress.advance(chunk.len());
            current = next;
        }
        Ok(())
    }

    /// Halves `examples` until each that fails is alone.
    fn conclude_around_failures<'a>(
        &self,
        examples: &'a [&'a T::Example],
        calibration: Calibration,
        engine: &Engine,
        attempts: &mut Vec<Attempt<'a, Concluded<'a, T::Example>, T::Example>>,
    ) {
        match self.conclude(examples, calibration, engine) {
            Ok(concluded) => attempts.push(Ok(concluded)),
            Err(error) if examples.len() == 1 || error.is_divergence() => {
                attempts.push(Err(Failure { example: examples[0], error }))
            }
            Err(_) => {
                for half in examples.chunks(examples.len().div_ceil(2)) {
                    self.conclude_around_failures(half, calibration, engine, attempts);
                }
            }
        }
    }

    fn conclude<'a>(
        &self,
        examples: &'a [&'a T::Example],
        calibration: Calibration,
        engine: &Engine,
    ) -> Result<Concluded<'a, T::Example>> {
        let program = engine.program();
        examples.iter().try_for_each(|example| self.task.check(program, example))?;
        let believed = Believed::new(&self.task, &self.mlp, examples, engine)?;
        let temper =
            |(sample, beliefs): (&Sample, &Beliefs)| beliefs.tempered(&sample.entry.layout, calibration.temperature);
        let tempered: Vec<_> = believed.samples.par_iter().zip(&believed.beliefs).map(temper).collect();
        let queries: Vec<_> = believed
            .samples
            .iter()
            .zip(&tempered)
            .map(|(sample, beliefs)| Query::new(&sample.entry, beliefs))
            .collect();
        let posteriors = posteriors(&queries);
        let worlds = best_worlds(program, &queries, |at| examples[at].describe())?;
        Ok(Concluded { examples, believed, tempered, posteriors, worlds })
    }
}

impl<E> Concluded<'_, E> {
    fn outcomes(&self) -> impl Iterator<Item = Conclusion<'_, E>> {
        self.examples.iter().enumerate().map(|(at, &example)| Conclusion {
            example,
            grounding: &self.believed.grounded[at].grounding,
            beliefs: &self.believed.beliefs[at],
            tempered: &self.tempered[at],
            posterior: &self.posteriors[at],
            world: &self.worlds[at],
        })
    }
}
