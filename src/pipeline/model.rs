//! A trained model with its rules, and what the two conclude about new examples.

use std::path::Path;
use std::sync::Arc;

use super::logic::first_error;
use super::prepare::{Preparer, TooLarge, too_large_part};
use super::scenes::{self, Counts};
use crate::check::program::Program;
use crate::check::settings::Input;
use crate::data::scenes::{Format, Scene, Vocabulary, read_known};
use crate::diagnostic::{Code, Diagnostic, Place, Result};
use crate::ground::Grounding;
use crate::neural::{Mlp, Sample};
use crate::progress::{Progress, Silent};
use crate::reason::{Beliefs, Judge, Posterior, Query, World, best_world, posteriors};
use crate::source::Source;

/// Examples predicted at once.
const CHUNK: usize = 256;

pub struct Model {
    pub program: Program,
    pub vocabulary: Vocabulary,
    pub(super) sources: Vec<(String, Arc<Source>)>,
    pub(super) overrides: Vec<String>,
    pub(super) inputs: Vec<Input>,
    pub(super) mlp: Mlp,
    pub(super) counts: Counts,
}

/// All that is concluded about one example.
pub struct Outcome<'a> {
    pub scene: &'a Scene,
    pub grounding: &'a Grounding,
    /// The bare network's.
    pub beliefs: &'a Beliefs,
    /// Under the rules, unless the prediction is raw.
    pub posterior: &'a Posterior,
    pub world: &'a World,
}

impl Model {
    /// A `.jsonl` file is JSON Lines, and any other has the format of the training data.
    pub fn read(&self, path: &Path, format: Option<Format>) -> Result<Vec<Scene>> {
        let by_name =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")).then_some(Format::Jsonl);
        let trained_on = self.program.settings.scenes().map_or(Format::Jsonl, |scenes| scenes.format);
        read_known(path, format.or(by_name).unwrap_or(trained_on), &self.vocabulary)
    }

    /// Calls `visit` for each scene in order. A raw prediction ignores the rules.
    pub fn predict(
        &self,
        scenes: &[&Scene],
        is_raw: bool,
        progress: &dyn Progress,
        mut visit: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        let program =
            &Program { rules: if is_raw { Vec::new() } else { self.program.rules.clone() }, ..self.program.clone() };
        let mut preparer = Preparer { judge: Some(Judge::new(program)), ..Preparer::new(program) };
        progress.begin("predicting", scenes.len());
        for chunk in scenes.chunks(CHUNK) {
            let inspect = |scene: &Scene, grounding: &Grounding| {
                (scenes::inputs(scene, &grounding.layout, &self.inputs), grounding.clone())
            };
            let prepared = preparer.ground(chunk, &Silent, inspect)?;
            preparer.compile::<Scene>(TooLarge::Allow, std::iter::empty())?;
            let sample = |(number, (entry, (inputs, grounding)))| {
                (Sample { number, entry, inputs, labels: Vec::new() }, grounding)
            };
            let (samples, groundings): (Vec<_>, Vec<_>) = prepared.into_iter().enumerate().map(sample).unzip();

            let beliefs = self.mlp.beliefs(&samples.iter().collect::<Vec<_>>());
            if beliefs.iter().flat_map(|beliefs| &beliefs.logs).any(|log| !log.is_finite()) {
                let diverged =
                    Diagnostic::error(Code::Diverged, Place::Nowhere, "the network's outputs are not finite");
                return Err(diverged.help("train it again with a lower `train.rate`").into());
            }
            let queries: Vec<_> =
                samples.iter().zip(&beliefs).map(|(sample, beliefs)| Query { entry: &sample.entry, beliefs }).collect();
            let posteriors = posteriors(&preparer.catalog, &queries);
            let worlds = first_error(&chunk.iter().zip(&queries).collect::<Vec<_>>(), |&(&scene, &query)| {
                let unsolved = |placement| {
                    too_large_part(program, scene, placement, "no world that keeps the hard rules was found in time")
                        .into()
                };
                best_world(&preparer.catalog, query).map_err(unsolved)
            })?;
            for (at, &scene) in chunk.iter().enumerate() {
                visit(Outcome {
                    scene,
                    grounding: &groundings[at],
                    beliefs: &beliefs[at],
                    posterior: &posteriors[at],
                    world: &worlds[at],
                })?;
            }
            progress.advance(chunk.len());
        }
        Ok(())
    }

    /// Whether the parts of a loaded model fit together, as they must for prediction to be safe.
    pub(super) fn is_coherent(&self) -> bool {
        let saved = &self.mlp.architecture;
        let expected = scenes::architecture(
            &self.program,
            &self.inputs,
            &saved.hidden,
            saved.classes.map_or(0, |(_, dimension)| dimension),
        );
        self.program.settings.model.is_some()
            && self.program.settings.scenes().is_some()
            && *saved == expected
            && self.counts.fits(&self.program)
    }
}
