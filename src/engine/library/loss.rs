//! The logic losses and their gradients, for logits from any model.

use std::ops::Range;
use std::sync::Arc;

use super::batch::Arrays;
use super::{Example, Float, Logits, Rules, bad_input, takes_no_weights};
use crate::base::diagnostic::Result;
use crate::base::parallel::first_error;
use crate::engine::losses::{self, Embedding, ExampleLoss};
use crate::engine::{Beliefs, Cut, Entry};
use crate::ground::Label;
use crate::lang::settings::Logic;

/// Examples handled together: enough to fill vector lanes, and few enough to stay in the cache.
const CHUNK: usize = 32;

#[derive(Clone)]
pub struct Loss {
    pub(crate) rules: Rules,
    pub(crate) logic: Logic,
    pub(crate) cut: Cut,
    pub(crate) embedder: Option<Arc<dyn Embedding>>,
}

#[derive(Clone, Debug)]
pub struct Losses<T> {
    /// For each example.
    pub values: Vec<f64>,
    /// For each `predict`, the derivative of each logit's own example's loss.
    pub gradients: Vec<Vec<T>>,
    /// Under [`Rules::with_weights`], each example's derivative by each weight, example after example.
    pub by_weights: Vec<f64>,
}

impl Rules {
    /// For `Embedding` under rules that read evidence, see `embedding_loss`.
    pub fn loss(&self, logic: Logic) -> Result<Loss> {
        let cut = match logic {
            Logic::Exact | Logic::Conditioned => Cut::Parts,
            Logic::Fuzzy => Cut::Instances,
            Logic::None => Cut::Nothing,
            #[cfg(feature = "neural")]
            Logic::Embedding => {
                let missing = || bad_input("the embedding loss needs examples to train its embedder on".to_owned());
                return self.embedding_loss(&[self.only_example().ok_or_else(missing)?]);
            }
            #[cfg(not(feature = "neural"))]
            Logic::Embedding => return Err(bad_input("the embedding loss needs the feature `neural`".to_owned())),
        };
        Ok(Loss { rules: self.clone(), logic, cut, embedder: None })
    }

    /// The losses of some examples, with all their gradients in one list.
    pub(super) fn collect<T: Float>(
        &self,
        arrays: &Arrays<T>,
        examples: Range<usize>,
        beliefs: &[Beliefs],
        losses: Vec<ExampleLoss>,
    ) -> Losses<T> {
        let size = arrays.layouts[examples.clone()].iter().map(|layout| layout.logit_count()).sum();
        let mut gradient = Vec::with_capacity(size);
        let mut values = Vec::new();
        let mut by_weights = Vec::new();
        for ((example, beliefs), mut loss) in examples.zip(beliefs).zip(losses) {
            // A gradient scaler looks for an overflow in the gradient, so there must be one wherever the loss has one.
            if !beliefs.is_sound() || !loss.value.is_finite() {
                let value = if beliefs.is_sound() { loss.value } else { f64::NAN };
                loss.scale(f64::NAN);
                loss.value = value;
            }
            values.push(loss.value);
            if !loss.by_weights.is_empty() {
                by_weights.extend(self.weighted_rules().map(|(id, _)| loss.by_weights[id.index()]));
            }
            arrays.push_gradient(example, beliefs, &loss.slopes, &mut gradient);
        }
        Losses { values, gradients: vec![gradient], by_weights }
    }
}

impl<T: Float> Losses<T> {
    /// Has `work` [collect](Rules::collect) each chunk of the examples, on all threads, and joins the results.
    pub(super) fn by_chunks(arrays: &Arrays<T>, work: impl Fn(Range<usize>) -> Result<Self> + Sync) -> Result<Self> {
        let count = arrays.layouts.len();
        let chunks: Vec<_> = (0..count).step_by(CHUNK).map(|first| first..count.min(first + CHUNK)).collect();
        let mut all = Self { values: Vec::new(), gradients: Vec::new(), by_weights: Vec::new() };
        for chunk in first_error(&chunks, |chunk| work(chunk.clone()))? {
            all.values.extend(chunk.values);
            all.gradients.extend(chunk.gradients);
            all.by_weights.extend(chunk.by_weights);
        }
        Ok(Self { gradients: arrays.like_logits(&all.gradients), ..all })
    }
}

impl Loss {
    /// The same loss under [`Rules::with_weights`].
    pub fn with_weights(&self, weights: &[f64]) -> Result<Self> {
        if self.logic == Logic::Embedding {
            return Err(takes_no_weights());
        }
        Ok(Self { rules: self.rules.with_weights(weights)?, ..self.clone() })
    }

    /// Only the `Conditioned` loss takes `labels`: −ln p(labels | x, rules), which replaces the
    /// cross-entropy. They are laid out as [`best`](super::Prediction::best) is, and are negative
    /// where unknown. With none given, records supply their own, and one of them must have the key of a
    /// `predict`, if only as `null`. An example with no label gets the exact loss.
    pub fn of<T: Float>(&self, examples: &[&Example], logits: &[Logits<T>], labels: &[&[i64]]) -> Result<Losses<T>> {
        let arrays = self.rules.arrays(examples, logits)?;
        let labels = self.labels(&arrays, examples, labels)?;
        let entries = self.rules.entries(examples, self.cut);
        let describe = |number| format!("example {number}");
        self.rules.engine().require_circuits(&entries, describe, "use the `fuzzy` loss, which compiles nothing")?;
        Losses::by_chunks(&arrays, |chunk| self.of_chunk(&arrays, chunk, &entries, &labels))
    }

    fn labels<T: Float>(&self, arrays: &Arrays<T>, examples: &[&Example], given: &[&[i64]]) -> Result<Vec<Vec<Label>>> {
        let has_own = || examples.iter().any(|example| example.labels.is_some());
        match (self.logic == Logic::Conditioned, given.is_empty()) {
            (true, false) => arrays.labels(given),
            (true, true) if has_own() => {
                examples.iter().map(|it| it.labels.clone().unwrap_or(Ok(Vec::new()))).collect()
            }
            (false, true) => Ok(Vec::new()),
            (true, true) if self.rules.program().is_about_records() => Err(bad_input(
                "the `conditioned` loss needs labels, either passed beside the examples or in a list of records; an unlabelled record may have them as null".to_owned(),
            )),
            _ => Err(bad_input("the `conditioned` loss needs labels, and no other takes any".to_owned())),
        }
    }

    fn of_chunk<T: Float>(
        &self,
        arrays: &Arrays<T>,
        chunk: Range<usize>,
        entries: &[Arc<Entry>],
        labels: &[Vec<Label>],
    ) -> Result<Losses<T>> {
        let beliefs: Vec<_> = chunk.clone().map(|example| arrays.beliefs(example)).collect::<Result<_>>()?;
        let queries = self.rules.queries(&entries[chunk.clone()], &beliefs);
        let found = match (&self.embedder, self.logic) {
            (Some(embedder), _) => losses::embedded(&**embedder, &queries),
            (None, Logic::Conditioned) => {
                losses::conditioned(&queries, &labels[chunk.clone()].iter().map(Vec::as_slice).collect::<Vec<_>>())
            }
            (None, _) => losses::exact(&queries),
        };
        Ok(self.rules.collect(arrays, chunk, &beliefs, found))
    }
}
