//! Puts the rules on a model's beliefs about many examples, a chunk at a time.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::calibration::Calibration;
use super::model::Conclusion;
use super::view::View;
use crate::base::diagnostic::{Error, Result, counted};
use crate::base::progress::Progress;
use crate::data::Example;
use crate::engine::{Beliefs, Division, Engine, Entry, Grounded, Posterior, Query, World, best_worlds, posteriors};
use crate::lang::program::Program;
use crate::train::PredictOptions;

/// Examples predicted at once.
const CHUNK: usize = 256;

/// Of the examples that get no answer, this many are also reported in full.
const MOST_FAILURES_SHOWN: usize = 5;

/// What a model believes of some examples, given their entries.
pub type Believe<'a, E> = Box<dyn Fn(&[&E], &[Arc<Entry>]) -> Result<Vec<Beliefs>> + Sync + 'a>;

/// Any model, trained here or elsewhere, with the rules that are put on it.
pub struct RuledModel<'a, V: View> {
    pub program: &'a Program,
    pub view: &'a V,
    pub calibration: Calibration,
    pub believe: Believe<'a, V::Example>,
}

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

/// The conclusions about some examples.
struct Concluded<'a, E> {
    examples: &'a [&'a E],
    grounded: Vec<Arc<Grounded>>,
    beliefs: Vec<Beliefs>,
    tempered: Vec<Beliefs>,
    posteriors: Vec<Posterior>,
    worlds: Vec<World>,
}

impl<V: View> RuledModel<'_, V> {
    /// Hands `emit` JSON Lines, in the order of the examples, and `observe` each conclusion. An example that has no
    /// answer gets a line with its error, and makes the whole fail once the others have theirs.
    pub fn write_predictions(
        &self,
        examples: &[V::Example],
        options: PredictOptions,
        progress: &dyn Progress,
        emit: &mut dyn FnMut(&[u8]) -> Result<()>,
        mut observe: impl FnMut(&Conclusion<V::Example>),
    ) -> Result<()> {
        let mut lines = Vec::new();
        let mut problems = Vec::new();
        let mut failures = 0;
        let mut inexact = 0;
        self.predict(&examples.iter().collect::<Vec<_>>(), options.is_raw, progress, |outcome| {
            lines.clear();
            match outcome {
                Ok(outcome) => {
                    let predictions = self.view.predictions(self.program, &outcome, options.top);
                    predictions.iter().for_each(|prediction| push_line(&mut lines, prediction));
                    inexact += usize::from(!outcome.posterior.is_exact);
                    observe(&outcome);
                }
                Err(Failure { example, error }) => {
                    push_line(
                        &mut lines,
                        &json!({ "example": V::name(example), "error": error.diagnostics[0].message }),
                    );
                    failures += 1;
                    problems.extend(error.diagnostics.into_iter().filter(|_| failures <= MOST_FAILURES_SHOWN));
                }
            }
            emit(&lines)
        })?;
        if inexact > 0 {
            progress.note(&format!(
                "the answers for {} are inexact, since a part is too large to compile; raising `train.compile_seconds` may help",
                counted(inexact, V::NOUN)
            ));
        }
        if failures == 0 {
            return Ok(());
        }
        let answered = examples.len() - failures;
        progress.note(&format!(
            "{} got an error in place of an answer, and {answered} did not",
            counted(failures, V::NOUN)
        ));
        Err(Error { diagnostics: problems })
    }

    /// Calls `visit` for each example in order. A raw prediction ignores the rules and the temperature.
    pub fn predict<'a>(
        &self,
        examples: &'a [&'a V::Example],
        is_raw: bool,
        progress: &dyn Progress,
        mut visit: impl FnMut(Attempt<'a, Conclusion<V::Example>, V::Example>) -> Result<()>,
    ) -> Result<()> {
        let calibration = if is_raw { Calibration::NONE } else { self.calibration };
        let mut program = calibration.apply(self.program);
        program.rules.retain(|_| !is_raw);
        let engine = &Engine::new(program);
        progress.begin("predicting", examples.len());
        // Visiting takes one thread, so the others go on with the next chunk.
        let mut current = Vec::new();
        for chunk in examples.chunks(CHUNK).chain([&[][..]]) {
            let mut next = Vec::new();
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| self.conclude_around_failures(chunk, calibration.temperature, engine, &mut next));
                current.into_iter().try_for_each(|attempt: Attempt<Concluded<_>, _>| match attempt {
                    Ok(concluded) => concluded.each().try_for_each(|outcome| visit(Ok(outcome))),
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
        examples: &'a [&'a V::Example],
        temperature: f64,
        engine: &Engine,
        attempts: &mut Vec<Attempt<'a, Concluded<'a, V::Example>, V::Example>>,
    ) {
        match self.conclude(examples, temperature, engine) {
            Ok(concluded) => attempts.push(Ok(concluded)),
            Err(error) if examples.len() == 1 || error.is_divergence() => {
                attempts.push(Err(Failure { example: examples[0], error }))
            }
            Err(_) => {
                for half in examples.chunks(examples.len().div_ceil(2)) {
                    self.conclude_around_failures(half, temperature, engine, attempts);
                }
            }
        }
    }

    fn conclude<'a>(
        &self,
        examples: &'a [&'a V::Example],
        temperature: f64,
        engine: &Engine,
    ) -> Result<Concluded<'a, V::Example>> {
        examples.iter().try_for_each(|example| self.view.check(engine.program(), example))?;
        let (grounded, entries) = engine.prepare(examples, Division::EXACT)?;
        let beliefs = (self.believe)(examples, &entries)?;
        engine.solve(&entries);
        let temper = |(entry, beliefs): (&Arc<Entry>, &Beliefs)| beliefs.tempered(&entry.layout, temperature);
        let tempered: Vec<_> = entries.par_iter().zip(&beliefs).map(temper).collect();
        let queries: Vec<_> =
            entries.iter().zip(&tempered).map(|(entry, beliefs)| Query::new(entry, beliefs)).collect();
        let posteriors = posteriors(&queries);
        let worlds = best_worlds(engine.program(), &queries, |at| examples[at].describe())?;
        Ok(Concluded { examples, grounded, beliefs, tempered, posteriors, worlds })
    }
}

impl<E> Concluded<'_, E> {
    fn each(&self) -> impl Iterator<Item = Conclusion<'_, E>> {
        self.examples.iter().enumerate().map(|(at, &example)| Conclusion {
            example,
            grounding: &self.grounded[at].grounding,
            beliefs: &self.beliefs[at],
            tempered: &self.tempered[at],
            posterior: &self.posteriors[at],
            world: &self.worlds[at],
        })
    }
}

fn push_line(lines: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *lines, value).expect("a prediction is plain data");
    lines.push(b'\n');
}
