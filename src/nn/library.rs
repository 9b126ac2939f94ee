//! The parts of the library that need burn: losses as tensors, and the embedding loss.

use std::sync::Arc;

use burn::tensor::Tensor;

use super::embedder::{Embedder, EmbedderJob};
use super::external_gradient::with_external_gradient;
use super::{Device, Inputs, Sample};
use crate::base::diagnostic::Result;
use crate::base::progress::Silent;
use crate::data::WordVectors;
use crate::engine::library::{Example, Logits, Loss, Losses, Rules, bad_input, takes_no_weights};
use crate::engine::losses::Embedding;
use crate::engine::{Catalog, Cut};
use crate::lang::settings::{EmbedderForm, Logic};

impl Rules {
    /// Trains the embedder on the circuits of `examples`, which takes seconds. A piece that it does not
    /// serve, such as a wide constraint or one unlike any of theirs, gets the exact loss, or the fuzzy one if too large.
    pub fn embedding_loss(&self, examples: &[&Example]) -> Result<Loss> {
        let program = self.program();
        let EmbedderForm::Gated { piece_size, .. } = program.settings.embedder.form else {
            return Err(bad_input("only the `gated` embedder can be used as a library's loss".to_owned()));
        };
        self.require_own(examples)?;
        let cut = Cut::Pieces(piece_size);
        if self.division(cut).is_for_learning {
            return Err(takes_no_weights());
        }
        let entries = self.entries(examples, cut);
        self.engine().solve(&entries);
        let catalog = Catalog::new(&entries);
        let sample = |(number, entry)| Sample { number, entry, inputs: Inputs::default(), labels: Vec::new() };
        let samples: Vec<_> = entries.into_iter().enumerate().map(sample).collect();
        let embedder = Embedder::train(EmbedderJob {
            program,
            catalog: &catalog,
            samples: &samples.iter().collect::<Vec<_>>(),
            words: &WordVectors::default(),
            device: &Device::cpu(),
            progress: &Silent,
        })?;
        let embedder = embedder.map(|embedder| Arc::new(embedder) as Arc<dyn Embedding>);
        Ok(Loss { rules: self.clone(), logic: Logic::Embedding, cut, embedder })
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
        with_external_gradient(logits, |arrays| {
            let logits: Vec<_> = arrays.iter().map(|(numbers, shape)| Logits::new(numbers, shape)).collect();
            let Losses { values, gradients, .. } = self.of(examples, &logits, labels)?;
            Ok((values.iter().sum(), gradients, examples.len().max(1)))
        })
    }
}
