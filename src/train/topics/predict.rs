//! The topics of new documents, as JSON Lines.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::model::TopicModel;
use crate::base::diagnostic::{Diagnostic, Error, Result};
use crate::data::text::Texts;
use crate::lang::program::RuleId;
use crate::topics::text::{held_out_knowledge, knowledge};
use crate::topics::{Contradiction, Corpus, Knowledge, Level};
use crate::train::predictor::PredictOptions;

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
        let mut report = |contradiction: &Contradiction| {
            let error = contradiction.diagnostic(&self.program, id);
            for &at in &contradiction.documents {
                lines.insert(numbers[at], json!({ "example": id(at), "error": error.message }).to_string());
            }
            error
        };
        let planned =
            if options.is_raw { Ok(Knowledge::none(&corpus, topic_count)) } else { knowledge(&self.program, &corpus) };
        let knowledge = match planned {
            Ok(knowledge) => knowledge,
            Err(error) => {
                let refutations = self.refutations(texts, numbers)?;
                return if refutations.is_empty() { Err(error) } else { Ok(refutations.iter().map(report).collect()) };
            }
        };
        let fitted = self.fold_in(&knowledge);

        let diagnostics: Vec<_> =
            fitted.contradictions().iter().filter(|it| !it.documents.is_empty()).map(&mut report).collect();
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

    /// The documents whose own evidence refutes a hard rule, by their places in `numbers`. They are found by halving.
    fn refutations(&self, texts: &Texts, numbers: &[usize]) -> Result<Vec<Contradiction>> {
        let refuted_by = |numbers: &[usize]| -> Result<Vec<RuleId>> {
            let corpus = Corpus::new(texts, numbers, &self.lexicon, &self.details.fields);
            Ok(held_out_knowledge(&self.program, &corpus)?.refuted())
        };
        // A rule that fails with no documents asks something of the whole corpus, and no one document is to blame.
        let corpus_wide = refuted_by(&[])?;
        let mut found = Vec::new();
        let mut pending = vec![(0, numbers)];
        while let Some((start, suspects)) = pending.pop() {
            let Some(rule) = refuted_by(suspects)?.into_iter().find(|rule| !corpus_wide.contains(rule)) else {
                continue;
            };
            if suspects.len() == 1 {
                found.push(Contradiction { rules: [rule].into(), documents: [start].into() });
            } else {
                let (first, second) = suspects.split_at(suspects.len() / 2);
                pending.extend([(start + first.len(), second), (start, first)]);
            }
        }
        Ok(found)
    }

    fn prediction<'a>(&'a self, example: &'a str, shares: &[f64], top: usize) -> Prediction<'a> {
        let mut ranking: Vec<_> = self.topic_names().iter().map(String::as_str).zip(shares.iter().copied()).collect();
        ranking.sort_by(|left, right| right.1.total_cmp(&left.1));
        let best = vec![ranking[0].0];
        ranking.truncate(top);
        Prediction { example, best, ranking }
    }
}
