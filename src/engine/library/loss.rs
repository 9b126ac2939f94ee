//! The logic losses and their gradients, for logits from any model.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::logits::Batch;
use super::shelf::Shelf;
use super::{Example, Float, Logits, Rules, bad_input};
use crate::base::diagnostic::Result;
use crate::base::progress::Silent;
use crate::data::WordVectors;
use crate::engine::Cut;
use crate::engine::{Catalog, Entry, Query, drop_impossible};
use crate::ground::Label;
use crate::lang::settings::{EmbedderForm, Logic};
use crate::nn::embedder::{Embedder, EmbedderJob};
use crate::nn::host_loss::{Term, conditioned_terms, embedded_terms};
use crate::nn::{self, Device, Inputs, Sample, Tensor};

/// Examples handled together: enough to fill vector lanes, and few enough to stay in the cache.
const CHUNK: usize = 32;

pub struct Loss {
    rules: Rules,
    logic: Logic,
    shelf: Arc<Shelf>,
    embedder: Option<Embedder>,
}

#[derive(Clone, Debug)]
pub struct Losses<T> {
    /// For each example.
    pub values: Vec<f64>,
    /// For each `predict`, the derivative of each logit's own example's loss.
    pub gradients: Vec<Vec<T>>,
}

impl Rules {
    /// For `Embedding` under rules that read evidence, see [`embedding_loss`](Self::embedding_loss).
    pub fn loss(&self, logic: Logic) -> Result<Loss> {
        let shelf = match (logic, self.only_example()) {
            (Logic::Exact | Logic::Conditioned, _) => self.exact_shelf(),
            (Logic::Fuzzy, _) => Shelf::new(Cut::Instances).into(),
            (Logic::None, _) => Shelf::new(Cut::Nothing).into(),
            (Logic::Embedding, Some(only)) => return self.embedding_loss(&[only]),
            (Logic::Embedding, None) => {
                return Err(bad_input("the embedding loss needs examples to train its embedder on".to_owned()));
            }
        };
        Ok(Loss { rules: self.clone(), logic, shelf, embedder: None })
    }

    /// Trains the embedder on the circuits of `examples`, which takes seconds. A piece that it does not
    /// serve, such as a wide constraint or one unlike any of theirs, gets the exact loss, or the fuzzy one if too large.
    pub fn embedding_loss(&self, examples: &[&Example]) -> Result<Loss> {
        let program = self.program();
        let EmbedderForm::Gated { piece_size, .. } = program.settings.embedder.form else {
            return Err(bad_input("only the `gated` embedder can be used as a library's loss".to_owned()));
        };
        self.require_own(examples)?;
        let shelf = Shelf::new(Cut::Pieces(piece_size));
        let entries = shelf.entries(program, examples);
        let sample = |(number, entry)| Sample { number, entry, inputs: Inputs::default(), labels: Vec::new() };
        let samples: Vec<_> = entries.into_iter().enumerate().map(sample).collect();
        let embedder = Embedder::train(EmbedderJob {
            program,
            catalog: &shelf.catalog(),
            samples: &samples.iter().collect::<Vec<_>>(),
            words: &WordVectors::default(),
            device: &Device::cpu(),
            progress: &Silent,
        })?;
        Ok(Loss { rules: self.clone(), logic: Logic::Embedding, shelf: shelf.into(), embedder })
    }
}

impl Loss {
    /// The mean loss of a batch, as a tensor that burn can differentiate. `logits` has a tensor for
    /// each `predict`, on any device; the logic itself runs on the CPU.
    pub fn forward(&self, examples: &[&Example], logits: &[Tensor<2>]) -> Result<Tensor<1>> {
        self.forward_with_labels(examples, logits, &[])
    }

    /// The same for the `Conditioned` loss, with `labels` as in [`of`](Self::of).
    pub fn forward_with_labels(
        &self,
        examples: &[&Example],
        logits: &[Tensor<2>],
        labels: &[&[i64]],
    ) -> Result<Tensor<1>> {
        nn::with_external_gradient(logits, |arrays| {
            let logits: Vec<_> = arrays.iter().map(|(numbers, shape)| Logits::new(numbers, shape)).collect();
            let Losses { values, gradients } = self.of(examples, &logits, labels)?;
            let count = examples.len().max(1);
            Ok((values.iter().sum(), gradients, count))
        })
    }

    /// Only the `Conditioned` loss takes `labels`: −ln p(labels | x, rules), which replaces the
    /// cross-entropy. They are laid out as [`best`](super::Prediction::best) is, and are negative
    /// where unknown. An example with none gets the exact loss.
    pub fn of<T: Float>(&self, examples: &[&Example], logits: &[Logits<T>], labels: &[&[i64]]) -> Result<Losses<T>> {
        let program = self.rules.program();
        let batch = self.rules.batch(examples, logits)?;
        if labels.is_empty() == (self.logic == Logic::Conditioned) {
            return Err(bad_input("the `conditioned` loss needs labels, and no other takes any".to_owned()));
        }
        let labels = batch.labels(program, labels)?;
        let entries = self.shelf.entries(program, examples);
        self.shelf.require_circuits(program, &entries)?;
        let catalog = &*self.shelf.catalog();
        let chunk =
            |first: usize| self.of_chunk(catalog, &batch, first..examples.len().min(first + CHUNK), &entries, &labels);
        let chunks: Vec<Losses<T>> = match examples.len() {
            ..=CHUNK => vec![chunk(0)],
            _ => (0..examples.len()).into_par_iter().step_by(CHUNK).map(chunk).collect(),
        };
        let joined =
            |predict: usize| chunks.iter().map(|chunk| &chunk.gradients[predict][..]).collect::<Vec<_>>().concat();
        Ok(Losses {
            values: chunks.iter().flat_map(|chunk| &chunk.values).copied().collect(),
            gradients: (0..logits.len()).map(joined).collect(),
        })
    }

    /// Whether [`of`](Self::of) would hand no work to other threads, and need no large stack.
    #[cfg(feature = "python")]
    pub(crate) fn is_light(&self, examples: &[&Example]) -> bool {
        const FEW_VARIABLES: usize = 100;
        const FEW_EDGES: usize = 32_000;
        let edges = |example: &&Example| {
            self.shelf.entry(example).map(|entry| crate::engine::edge_count(&self.shelf.catalog(), &entry))
        };
        match examples {
            [only] => only.grounding.layout.variable_count() <= FEW_VARIABLES || self.shelf.entry(only).is_some(),
            _ => {
                examples.len() <= CHUNK
                    && examples.iter().map(edges).sum::<Option<usize>>().is_some_and(|edges| edges < FEW_EDGES)
            }
        }
    }

    fn of_chunk<T: Float>(
        &self,
        catalog: &Catalog,
        batch: &Batch<T>,
        range: Range<usize>,
        entries: &[Arc<Entry>],
        labels: &[Vec<Label>],
    ) -> Losses<T> {
        let beliefs: Vec<_> = range.clone().map(|example| batch.beliefs(example)).collect();
        let mut entries = entries[range.clone()].to_vec();
        let labels = &labels[range];
        for (entry, labels) in entries.iter_mut().zip(labels).filter(|(_, labels)| !labels.is_empty()) {
            drop_impossible(catalog, entry, labels);
        }
        let queries: Vec<_> = entries.iter().zip(&beliefs).map(|(entry, beliefs)| Query::new(entry, beliefs)).collect();
        let terms = match &self.embedder {
            Some(embedder) => embedded_terms(catalog, embedder, &queries),
            None => conditioned_terms(catalog, &queries, &labels.iter().map(Vec::as_slice).collect::<Vec<_>>()),
        };
        let mut losses = Losses { values: Vec::new(), gradients: vec![Vec::new(); self.rules.predicts().len()] };
        for (Query { entry, beliefs, .. }, Term { value, slopes }) in queries.iter().zip(terms) {
            losses.values.push(value);
            for (block, gradient) in entry.layout.predicted().iter().zip(&mut losses.gradients) {
                beliefs.by_logits(block, &slopes, gradient, T::from_f64);
            }
        }
        losses
    }
}
