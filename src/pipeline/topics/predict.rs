//! The topics of new documents, as JSON Lines.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::model::TopicModel;
use crate::data::text::Texts;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::pipeline::predictor::PredictOptions;
use crate::pipeline::text::knowledge;
use crate::topics::{Corpus, Knowledge, Level};

#[derive(Serialize)]
struct Prediction<'a> {
    example: &'a str,
    /// Empty for a document with no word of the vocabulary, whose ranking is only the prior.
    best: Vec<&'a str>,
    ranking: Vec<(&'a str, f64)>,
}

impl TopicModel {
    /// A document in which the hard rules cannot hold gets an error line, and the others still get their answers.
    pub(super) fn predict(
        &self,
        texts: &Texts,
        options: PredictOptions,
        emit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut lines = BTreeMap::new();
        let mut diagnostics = Vec::new();
        loop {
            let open: Vec<_> = (0..texts.documents.len()).filter(|number| !lines.contains_key(number)).collect();
            let contradictions = self.try_documents(texts, &open, options, &mut lines)?;
            if contradictions.is_empty() {
                break;
            }
            diagnostics.extend(contradictions);
        }
        lines.values().try_for_each(|line| emit(format!("{line}\n").as_bytes()))?;
        if diagnostics.is_empty() { Ok(()) } else { Err(Error { diagnostics }) }
    }

    /// Gives every one of the documents its line, or else returns contradictions and gives only their documents one.
    fn try_documents(
        &self,
        texts: &Texts,
        numbers: &[usize],
        options: PredictOptions,
        lines: &mut BTreeMap<usize, String>,
    ) -> Result<Vec<Diagnostic>> {
        let topic_count = self.priors.topic_count();
        let id = |at: usize| texts.documents[numbers[at]].id.as_str();
        let corpus = Corpus::new(texts, numbers, &self.lexicon, &self.details.fields);
        let knowledge =
            if options.is_raw { Knowledge::none(&corpus, topic_count) } else { knowledge(&self.program, &corpus)? };
        let fitted = self.fold_in(&knowledge);

        let mut diagnostics = Vec::new();
        for contradiction in fitted.contradictions().iter().filter(|it| !it.documents.is_empty()) {
            let error = contradiction.diagnostic(&self.program, id);
            for &at in &contradiction.documents {
                lines.insert(numbers[at], json!({ "example": id(at), "error": error.message }).to_string());
            }
            diagnostics.push(error);
        }
        if diagnostics.is_empty() {
            let fitted = fitted.keeping_hard_rules(&self.program, &knowledge, id)?;
            for (at, shares) in self.priors.theta(&fitted.counts.documents, false).chunks(topic_count).enumerate() {
                let mut prediction = self.prediction(id(at), shares, options.top);
                if corpus.tokens(Level::Document, at).is_empty() {
                    prediction.best.clear();
                }
                lines.insert(numbers[at], json!(prediction).to_string());
            }
        }
        Ok(diagnostics)
    }

    fn prediction<'a>(&'a self, example: &'a str, shares: &[f64], top: usize) -> Prediction<'a> {
        let mut ranking: Vec<_> = self.topic_names().iter().map(String::as_str).zip(shares.iter().copied()).collect();
        ranking.sort_by(|left, right| right.1.total_cmp(&left.1));
        let best = vec![ranking[0].0];
        ranking.truncate(top);
        Prediction { example, best, ranking }
    }
}
