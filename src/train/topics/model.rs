//! A trained topic model, and what it makes of new documents.

use std::path::Path;

use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde::{Deserialize, Serialize};

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::progress::Progress;
use crate::data::Schema;
use crate::data::binary::{floats_from_bytes, floats_to_bytes};
use crate::data::text::{self, Field, Format, Splitting, Texts};
use crate::lang::program::Program;
use crate::topics::text::{knowledge, require_readable, whole};
use crate::topics::{Fitted, Knowledge, Lexicon, Priors};
use crate::train::Explanation;
use crate::train::folder::{Destination, Origin, Saved};
use crate::train::predictor::{Findings, InputFile, PredictOptions, Predictor, format_named};

pub struct TopicModel {
    pub program: Program,
    pub lexicon: Lexicon,
    pub priors: Priors,
    /// A row of topics for each word.
    pub word_counts: Vec<f32>,
    pub(super) details: Details,
    pub(super) origin: Origin,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Details {
    pub vocabulary: Vec<String>,
    /// How each word is shown, where the data refers to words by number.
    pub spellings: Option<Vec<String>>,
    #[serde(default)]
    pub splitting: Splitting,
    pub fields: Vec<Field>,
    pub alpha: Vec<f64>,
    pub beta: Vec<f64>,
    pub seed: u64,
}

impl TopicModel {
    pub const KIND: &str = "text";
    const TENSOR: &str = "word_counts";

    pub fn topic_names(&self) -> &[String] {
        &self.program.predicts[0].values
    }

    pub fn spelling(&self, word: usize) -> &str {
        &self.details.spellings.as_ref().unwrap_or(&self.details.vocabulary)[word]
    }

    pub(super) fn save(&self, destination: &Destination, others: &[(String, Vec<u8>)]) -> Result<()> {
        let bytes = floats_to_bytes(&self.word_counts);
        let view = TensorView::new(Dtype::F32, vec![self.priors.word_count, self.priors.topic_count()], &bytes)
            .expect("the bytes match the shape");
        let weights = safetensors::serialize([(Self::TENSOR, view)], None).expect("the tensor is well formed");
        destination.save(Self::KIND, &self.program, &self.origin, &self.details, &weights, others)
    }

    pub(in crate::train) fn load(saved: &Saved) -> Result<Self> {
        let details: Details = saved.details()?;
        let (program, origin) = saved.program(|modules| Schema {
            is_reduced: true,
            ..text::schema(&details.vocabulary, modules.names(), Some(&details.fields))
        })?;
        let words = details.vocabulary.len();
        let topics = details.alpha.len();
        let file = SafeTensors::deserialize(&saved.weights).ok();
        let view = file
            .as_ref()
            .and_then(|file| file.tensor(Self::TENSOR).ok())
            .filter(|view| view.dtype() == Dtype::F32 && view.shape() == [words, topics]);
        let lexicon = Lexicon::new(&program, &details.vocabulary, details.splitting, |_| false);
        let fits = program.settings.lda().is_some()
            && program.predicts[0].values.len() == topics
            && lexicon.words.len() == words
            && [topics, topics * words].contains(&details.beta.len())
            && details.spellings.as_ref().is_none_or(|spellings| spellings.len() == words)
            && details.alpha.iter().chain(&details.beta).all(|&prior| prior > 0.0);
        let view = view.filter(|_| fits).ok_or_else(|| saved.mismatch())?;
        let word_counts = floats_from_bytes(view.data());
        let priors = Priors { alpha: details.alpha.clone(), beta: details.beta.clone(), word_count: words };
        Ok(Self { program, lexicon, priors, word_counts, details, origin })
    }

    fn read(&self, path: &Path, format: Option<&str>) -> Result<Texts> {
        let settings = self.program.settings.text().expect("the model fits its program");
        let is_named = path.extension().is_some_and(|extension| {
            ["jsonl", "csv", "tsv", "txt", "gz"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        });
        let format =
            format.map(|name| format_named(name, Format::NAMES)).transpose()?.or(settings.format.filter(|_| !is_named));
        let mut texts = Texts::read_with(path, format, settings.sentences, self.details.splitting)?;
        require_readable(&self.program, &texts, &self.details.fields, path)?;
        // Plain text can be given to a model that was trained on numbered words.
        if let Some(spellings) = self.details.spellings.as_ref().filter(|_| format != Some(Format::LogicLda)) {
            let numbers: rustc_hash::FxHashMap<_, _> =
                spellings.iter().map(|word| word.to_lowercase()).zip(&self.details.vocabulary).collect();
            texts.spellings =
                texts.spellings.iter().map(|word| numbers.get(word).copied().unwrap_or(word).clone()).collect();
        }
        Ok(texts)
    }

    pub fn fold_in(&self, knowledge: &Knowledge) -> Fitted {
        Fitted::folded_in(knowledge, &self.priors, &self.word_counts, self.details.seed)
    }
}

impl Predictor for TopicModel {
    fn predict_file(
        &mut self,
        input: &InputFile,
        options: PredictOptions,
        _: &dyn Progress,
        emit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.predict(&self.read(&input.path, input.format.as_deref())?, options, emit)
    }

    fn explain_example(&mut self, input: &InputFile, _: &str, _: &dyn Progress) -> Result<Explanation> {
        let error = Diagnostic::error(
            Code::Model,
            input.path.as_path(),
            "`explain` is for scenes and tables, and this is a topic model",
        );
        Err(error.help("compare `predict` with `predict --raw`; `eval` counts the violations of each rule").into())
    }

    fn evaluate_file(&mut self, input: &InputFile, _: &dyn Progress) -> Result<Findings> {
        let texts = self.read(&input.path, input.format.as_deref())?;
        let corpus = whole(&texts, &self.lexicon, &self.details.fields);
        let knowledge = knowledge(&self.program, &corpus)?;
        let ruled =
            self.fold_in(&knowledge).keeping_hard_rules(&self.program, &knowledge, |at| &texts.documents[at].id)?;
        let bare = self.fold_in(&Knowledge::none(&corpus, knowledge.topic_count));
        Ok(Findings::Topics(self.summarise(&knowledge, [&bare, &ruled], false, Some(&knowledge)).into()))
    }
}
