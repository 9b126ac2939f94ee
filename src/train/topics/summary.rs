//! What a topic model has found, and how good it is.

use indexmap::IndexMap;
use serde::Serialize;

use super::model::TopicModel;
use crate::base::diagnostic::counted;
use crate::data::Lookup;
use crate::topics::infer::{argmax, seed_counts};
use crate::topics::{
    Corpus, Counts, Fitted, Knowledge, Level, RulePlan, State, coherence, completion_split, perplexity,
};

const TOP_WORDS: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct TopicEvaluation {
    pub metrics: TopicMetrics,
    pub topics: Vec<TopicSummary>,
    pub rules: Vec<RuleSummary>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TopicMetrics {
    pub protocol: String,
    pub bare: TopicScores,
    pub ruled: TopicScores,
    pub baselines: IndexMap<&'static str, TopicScores>,
}

/// `None` where there is nothing to measure.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TopicScores {
    pub q: Option<f64>,
    pub held_out_q: Option<f64>,
    pub perplexity: Option<f64>,
    pub coherence: Option<f64>,
    pub label_accuracy: Option<f64>,
    pub violations: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TopicSummary {
    pub name: String,
    /// Of all tokens.
    pub share: f64,
    pub share_without_rules: f64,
    pub top_words: Vec<String>,
    /// For a topic that rules steer words into: its most distinctive words that no rule names.
    pub new_terms: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleSummary {
    #[serde(flatten)]
    pub plan: RulePlan,
    /// `None` for a hard rule.
    pub weight: Option<f64>,
    /// Broken instances, without the rules and under them.
    pub bare: f64,
    pub ruled: f64,
}

impl TopicModel {
    /// `fits` are those without the rules and under them. If `is_training`, each has topics of its own;
    /// otherwise both were folded into this model's.
    pub(super) fn summarise(
        &self,
        knowledge: &Knowledge,
        fits: [&Fitted; 2],
        is_training: bool,
        held_out: Option<&Knowledge>,
    ) -> TopicEvaluation {
        let corpus = knowledge.corpus;
        let size = knowledge.topic_count;
        let violations = fits.map(|fitted| State::of(knowledge, &fitted.topics).violations());
        let [bare, ruled] = [0, 1].map(|side| {
            let word_counts = if is_training { &fits[side].counts.words } else { &self.word_counts };
            let top_words: Vec<_> =
                (0..size).map(|topic| self.ranked_words(|word| word_counts[word * size + topic].into())).collect();
            let given = (!is_training).then(|| self.priors.phi(word_counts, true));
            TopicScores {
                q: Some(fits[side].objective(knowledge, &self.priors, given.as_deref())),
                coherence: Some(coherence(corpus, &top_words).iter().sum::<f64>() / size as f64),
                label_accuracy: self.label_accuracy(corpus, &fits[side].counts.documents),
                violations: Some(violations[side].iter().sum::<f64>() + 0.0),
                ..held_out.map_or_else(TopicScores::default, |held_out| self.held_out_scores(held_out, word_counts))
            }
        });
        let seeds = seed_counts(knowledge, &self.priors);
        let rule = |(index, plan): (usize, RulePlan)| {
            let weight = Some(self.program.rules[index].weight).filter(|weight| weight.is_finite());
            RuleSummary { plan, weight, bare: violations[0][index], ruled: violations[1][index] }
        };
        let held = held_out.map_or(0, |held_out| held_out.corpus.group_count(Level::Document));
        let protocol = format!(
            "{} with {} of {}; perplexity by completing {held} held-out ones; coherence is the NPMI of {TOP_WORDS} top words",
            counted(corpus.group_count(Level::Document), "document"),
            counted(corpus.len(), "token"),
            counted(self.priors.word_count, "word"),
        );
        TopicEvaluation {
            metrics: TopicMetrics { protocol, bare, ruled, baselines: self.baselines(corpus, &seeds, held_out) },
            topics: self.topics(fits, &seeds),
            rules: knowledge.describe().into_iter().enumerate().map(rule).collect(),
        }
    }

    /// No rule takes part in inferring held-out documents, so rules help them only through φ.
    fn held_out_scores(&self, held_out: &Knowledge, word_counts: &[f32]) -> TopicScores {
        let size = held_out.topic_count;
        let fold_in =
            |corpus| Fitted::folded_in(&Knowledge::none(corpus, size), &self.priors, word_counts, self.details.seed);
        let [observed, scored] = &completion_split(held_out.corpus);
        let theta = self.priors.theta(&fold_in(observed).counts.documents, false);
        TopicScores {
            held_out_q: Some(fold_in(held_out.corpus).objective(
                held_out,
                &self.priors,
                Some(&self.priors.phi(word_counts, true)),
            )),
            perplexity: perplexity(scored, &self.priors.phi(word_counts, false), &theta, size),
            ..TopicScores::default()
        }
    }

    fn baselines(
        &self,
        corpus: &Corpus,
        seeds: &Counts,
        held_out: Option<&Knowledge>,
    ) -> IndexMap<&'static str, TopicScores> {
        let size = self.priors.topic_count();
        let frequencies: Vec<_> = self
            .word_counts
            .chunks(size)
            .enumerate()
            .map(|(word, row)| f64::from(row.iter().sum::<f32>()) + self.priors.beta(word).iter().sum::<f64>())
            .collect();
        let total: f64 = frequencies.iter().sum();
        let unigram = held_out.and_then(|held_out| {
            let [_, scored] = &completion_split(held_out.corpus);
            perplexity(
                scored,
                &frequencies.iter().map(|each| each / total).collect::<Vec<_>>(),
                &vec![1.0; scored.group_count(Level::Document)],
                1,
            )
        });
        let always =
            |topic: usize| (0..seeds.documents.len()).map(|at| f32::from(at % size == topic)).collect::<Vec<_>>();
        let majority = self
            .label_topics()
            .into_iter()
            .flatten()
            .filter_map(|topic| self.label_accuracy(corpus, &always(topic)))
            .max_by(f64::total_cmp);
        IndexMap::from([
            ("constant", TopicScores { perplexity: unigram, label_accuracy: majority, ..TopicScores::default() }),
            (
                "seed_counts",
                TopicScores { label_accuracy: self.label_accuracy(corpus, &seeds.documents), ..TopicScores::default() },
            ),
        ])
    }

    /// For each label of the documents, the topic that is named after it.
    fn label_topics(&self) -> Vec<Option<usize>> {
        let labels = self.details.fields.first().and_then(|field| field.categories.as_ref());
        let mut topics = vec![None; labels.map_or(0, |labels| labels.len())];
        // A topic's number is not a name.
        for (topic, name) in self.topic_names().iter().enumerate().filter(|(_, name)| name.parse::<i64>().is_err()) {
            if let Some(Lookup::Found(label)) = labels.map(|labels| labels.find(name)) {
                topics[label as usize] = Some(topic);
            }
        }
        topics
    }

    /// Among documents with words and a label that has a topic, how often that is the largest of the topics that have labels.
    fn label_accuracy(&self, corpus: &Corpus, document_counts: &[f32]) -> Option<f64> {
        let by_label = self.label_topics();
        let candidates: Vec<_> = by_label.iter().flatten().copied().collect();
        let documents = corpus.fields.iter().zip(document_counts.chunks(self.priors.topic_count())).enumerate();
        let with_words = documents.filter(|&(at, _)| !corpus.tokens(Level::Document, at).is_empty());
        let verdicts = with_words.filter_map(|(_, (fields, counts))| {
            let label = *fields.first().filter(|label| !label.is_nan())?;
            let truth = (*by_label.get(label as usize)?)?;
            Some(f64::from(candidates[argmax(candidates.iter().map(|&topic| counts[topic].into()))] == truth))
        });
        let (right, total) = verdicts.fold((0.0, 0.0), |(right, total), verdict| (right + verdict, total + 1.0));
        (total > 0.0).then(|| right / total)
    }

    fn topics(&self, fits: [&Fitted; 2], seeds: &Counts) -> Vec<TopicSummary> {
        let size = self.priors.topic_count();
        let [bare, ruled] = fits.map(|fitted| fitted.counts.shares(size));
        let seeded = seeds.shares(size);
        let is_named =
            |word: usize| self.lexicon.named.iter().any(|(_, words)| words.contains(&self.lexicon.words[word]));
        let spell = |words: Vec<usize>| words.into_iter().map(|word| self.spelling(word).to_owned()).collect();
        let summary = |(topic, name): (usize, &String)| {
            let count = |word: usize| f64::from(self.word_counts[word * size + topic]);
            // Frequent in the topic, and rare outside it.
            let distinctness = |word: usize| {
                count(word).powi(3)
                    / f64::from(self.word_counts[word * size..][..size].iter().sum::<f32>() + 1.0).powi(2)
            };
            let is_new = |word: usize| seeded[topic] > 0.0 && count(word) > 0.0 && !is_named(word);
            TopicSummary {
                name: name.clone(),
                share: ruled[topic],
                share_without_rules: bare[topic],
                top_words: spell(self.ranked_words(count)),
                new_terms: spell(self.ranked_words(|word| if is_new(word) { distinctness(word) } else { 0.0 })),
            }
        };
        self.topic_names().iter().enumerate().map(summary).collect()
    }

    /// The best words among those with a positive score.
    pub(super) fn ranked_words(&self, score: impl Fn(usize) -> f64) -> Vec<usize> {
        let mut scored: Vec<_> =
            (0..self.priors.word_count).map(|word| (score(word), word)).filter(|&(score, _)| score > 0.0).collect();
        scored.sort_by(|left, right| right.0.total_cmp(&left.0));
        scored.into_iter().take(TOP_WORDS).map(|(_, word)| word).collect()
    }
}
