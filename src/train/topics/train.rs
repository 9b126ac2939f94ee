//! From a text project to a saved topic model, with its tables and its page.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::files::{self, Assignment};
use super::model::{Details, TopicModel};
use super::page;
use super::summary::TopicEvaluation;
use crate::base::diagnostic::{Code, Diagnostic, Result, counted};
use crate::base::random::Rng;
use crate::data::text::{Field, Splitting};
use crate::data::{Labels, Lookup};
use crate::dataset::TextData;
use crate::lang::settings::{LdaSettings, TrainSettings};
use crate::project::Project;
use crate::topics::infer::Sampler;
use crate::topics::text::{held_out_knowledge, is_read, knowledge, whole};
use crate::topics::{Corpus, Fitted, Knowledge, Level, Priors};
use crate::train::predictor::Job;

/// Both tables of counts together: 2 GB.
const MAX_CELLS: usize = 500_000_000;

/// To see what the rules did, the chain runs on without them for this share of its sweeps.
const RELEASED_SHARE: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct TopicReport {
    pub device: &'static str,
    pub seconds: IndexMap<&'static str, f64>,
    #[serde(flatten)]
    pub evaluation: TopicEvaluation,
    pub model: PathBuf,
    pub tokens: usize,
    /// ln p(words, topics) for each token, under LDA alone.
    pub log_likelihood: f64,
    pub settings: LdaSettings,
}

pub(in crate::train) fn train(job: Job, data: &TextData) -> Result<TopicReport> {
    let Job { project, origin, destination, progress, mut stopwatch, .. } = job;
    let (program, seed) = (&project.program, project.program.settings.train.seed);
    let settings = program.settings.lda().ok_or_else(|| project.lacks("model", "model topics: lda for topic {}"))?;
    progress.warn(&project.warnings);
    let lexicon = data.lexicon(program);
    let size = program.predicts[0].values.len();
    let [kept, left_out] = split(data, settings, &program.settings.train, Path::new(&project.sources[0].1.name))?;
    let [corpus, rest] =
        [&kept, &left_out].map(|documents| Corpus::new(&data.train, documents, &lexicon, &data.fields));
    let span = &program.settings.data.as_ref().expect("there is data").span;
    if corpus.is_empty() {
        let error = Diagnostic::error(Code::Data, span, "no words are left to train on");
        return Err(error.help("lower `min_count`, or set `stop_words: none`").into());
    }
    if (lexicon.words.len() + kept.len()) * size > MAX_CELLS {
        return Err(Diagnostic::error(
            Code::Limit,
            span,
            format!("the words and documents, times the topics, exceed {MAX_CELLS}"),
        )
        .into());
    }
    destination.require_room((lexicon.words.len() + kept.len()) * size, &[])?;
    let priors = match &data.logiclda {
        Some(extras) if extras.alpha.len() != size => {
            return Err(Diagnostic::error(
                Code::Data,
                span,
                format!("the .alpha file has {} topics, and the program {size}", extras.alpha.len()),
            )
            .into());
        }
        Some(extras) if extras.beta.iter().all(|row| row.iter().all(|&prior| prior == row[0])) => Priors {
            alpha: extras.alpha.clone(),
            beta: extras.beta.iter().map(|row| row[0]).collect(),
            word_count: lexicon.words.len(),
        },
        Some(extras) => Priors {
            alpha: extras.alpha.clone(),
            beta: (0..lexicon.words.len()).flat_map(|word| extras.beta.iter().map(move |row| row[word])).collect(),
            word_count: lexicon.words.len(),
        },
        None => Priors {
            alpha: vec![settings.alpha; size],
            beta: vec![settings.beta; size],
            word_count: lexicon.words.len(),
        },
    };
    let ruled_by = knowledge(program, &corpus)?;
    let rest_ruled_by = held_out_knowledge(program, &rest)?;
    stopwatch.lap("plan");

    let ruled = Fitted::new(program, settings, &ruled_by, &priors, progress)?;
    let ruled = ruled.keeping_hard_rules(program, &ruled_by, |at| &data.train.documents[kept[at]].id)?;
    stopwatch.lap("train");
    let free = Knowledge::none(&corpus, size);
    let sweeps = settings.sweeps.div_ceil(RELEASED_SHARE);
    let released = (!program.rules.is_empty()).then(|| {
        progress.begin("sampling without rules", sweeps);
        Fitted::by_sampling(
            Sampler::new(&free, &priors, None, Some(&ruled.topics), settings.shards, seed),
            &priors,
            sweeps,
            progress,
        )
    });

    let details = Details {
        vocabulary: lexicon.words.iter().cloned().collect(),
        spellings: data.logiclda.as_ref().map(|extras| extras.spellings.clone()),
        splitting: Splitting::LATEST,
        fields: data.fields.clone(),
        alpha: priors.alpha.clone(),
        beta: priors.beta.clone(),
        seed,
    };
    let mut model = TopicModel {
        program: program.clone(),
        lexicon,
        priors,
        word_counts: ruled.counts.words.clone(),
        details,
        origin,
    };
    let test = data.held_out.as_ref().map(|texts| whole(texts, &model.lexicon, &data.fields));
    let test = test.as_ref().map(|corpus| held_out_knowledge(program, corpus)).transpose()?;
    let held_out = test.as_ref().or((!rest.is_empty()).then_some(&rest_ruled_by));
    let evaluation = model.summarise(&ruled_by, [released.as_ref().unwrap_or(&ruled), &ruled], true, held_out);
    stopwatch.lap("evaluate");

    // The tables cover every document, so those that were held out are folded in.
    let folded = model.fold_in(&rest_ruled_by);
    let mut documents = Vec::new();
    for (numbers, corpus, fitted) in [(&kept, &corpus, &ruled), (&left_out, &rest, &folded)] {
        let theta = model.priors.theta(&fitted.counts.documents, false);
        documents.extend(numbers.iter().zip(theta.chunks(size)).enumerate().map(|(at, (&number, shares))| {
            (
                number,
                Assignment {
                    id: &data.train.documents[number].id,
                    shares: shares.to_vec(),
                    topics: &fitted.topics[corpus.tokens(Level::Document, at)],
                },
            )
        }));
    }
    documents.sort_by_key(|(number, _)| *number);
    let documents: Vec<_> = documents.into_iter().map(|(_, document)| document).collect();
    let mut others = files::tables(&model, &documents);
    others.push(("topics.html".to_owned(), page::page(&evaluation, &documents).into_bytes()));
    if settings.logiclda_files || data.logiclda.is_some() {
        others.extend(files::logiclda(&model, &documents));
    }
    // Only now, since the corpora above number their categories by the whole fields.
    model.details.fields = saved_fields(project, &data.fields);
    model.save(destination, &others)?;
    stopwatch.lap("save");

    let log_likelihood = model.priors.log_likelihood(&crate::topics::Counts::of(&corpus, &model.priors, &ruled.topics))
        / corpus.len() as f64;
    Ok(TopicReport {
        device: "cpu",
        seconds: stopwatch.seconds,
        evaluation,
        model: destination.folder.clone(),
        tokens: corpus.len(),
        log_likelihood,
        settings: settings.clone(),
    })
}

/// The fields that rules read, and the labels that name topics, which `eval` scores. Another field keeps only its name,
/// and only if the program mentions it.
fn saved_fields(project: &Project, fields: &[Field]) -> Vec<Field> {
    let is_mentioned =
        |field: &Field| project.sources.iter().any(|(_, source)| source.text.to_lowercase().contains(&field.name));
    let saved = |(at, field): (usize, &Field)| match is_read(&project.program, at) {
        true => Some(field.clone()),
        false if at == 0 => Some(naming_topics(field, &project.program.predicts[0].values)),
        false => is_mentioned(field).then(|| field.without_categories()),
    };
    fields.iter().enumerate().filter_map(saved).collect()
}

/// A topic's number is not a name.
fn naming_topics(label: &Field, topics: &[String]) -> Field {
    let topics = Labels::from(topics.iter().filter(|name| name.parse::<i64>().is_err()).cloned().collect::<Vec<_>>());
    let names = label.categories.iter().flat_map(Labels::names);
    let kept: Vec<_> = names.filter(|name| topics.find(name) != Lookup::Missing).cloned().collect();
    Field { name: label.name.clone(), categories: Some(kept.into()) }
}

/// The documents to train on, and those to hold out. Which are held out depends on the fold and not
/// on the seed, so that successive folds share no document.
fn split(data: &TextData, settings: &LdaSettings, train: &TrainSettings, rules: &Path) -> Result<[Vec<usize>; 2]> {
    let mut kept: Vec<_> = (0..data.train.documents.len()).collect();
    kept.shuffle(&mut Rng::seed_from_u64(0));
    let count = if data.held_out.is_some() { 0 } else { (train.validation * kept.len() as f64) as usize };
    if let Some(folds) = kept.len().checked_div(count).filter(|&folds| settings.fold >= folds) {
        let message = format!("`fold` is {}, but the documents make only {}", settings.fold, counted(folds, "fold"));
        return Err(Diagnostic::error(Code::Setting, rules, message).help("folds are counted from 0").into());
    }
    let start = settings.fold * count;
    let left_out = kept.drain(start..start + count).collect();
    Ok([kept, left_out].map(|mut documents: Vec<_>| {
        documents.sort_unstable();
        documents
    }))
}
