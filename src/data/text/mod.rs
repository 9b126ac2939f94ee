//! Text: documents as sentences of words, with labels and other metadata.

mod files;
pub mod logiclda;
mod unspaced;
mod words;

use std::path::Path;

pub use files::document_files;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
pub use words::{ENGLISH_STOP_WORDS, Filter, Sentences, Splitting};

use super::table::lone_number;
use super::{Column, ColumnId, ColumnKind, Labels, Lookup, Naming, Schema, Sort, SortId, Values};
use crate::base::diagnostic::{Code, Diagnostic, Result};

pub const TOKEN: SortId = SortId(0);
pub const SENTENCE: SortId = SortId(1);
pub const DOCUMENT: SortId = SortId(2);
pub const WORD: SortId = SortId(3);

pub const WORD_OF: ColumnId = ColumnId(0);
pub const SENTENCE_OF: ColumnId = ColumnId(1);
pub const DOCUMENT_OF: ColumnId = ColumnId(2);
/// The first of the documents' fields, which the others follow.
pub const LABEL_OF: ColumnId = ColumnId(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Jsonl,
    Csv,
    LogicLda,
}

impl Format {
    pub const NAMES: &[(&str, Self)] = &[("jsonl", Self::Jsonl), ("csv", Self::Csv), ("logiclda", Self::LogicLda)];
}

/// One file of documents, with every word still in it.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    pub spellings: IndexSet<String, FxBuildHasher>,
    /// Indices into `spellings`.
    pub tokens: Vec<u32>,
    /// Where each sentence ends among the tokens.
    pub sentence_ends: Vec<usize>,
    pub documents: Vec<Document>,
}

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub id: String,
    /// Where its sentences end among all sentences.
    pub end: usize,
    /// Its label and other metadata, as text.
    pub fields: IndexMap<String, String>,
    /// The names of further fields, which hold a JSON list or object and so cannot be evidence.
    pub nested: Vec<String>,
}

/// A piece of metadata: a number, or one of some categories.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub categories: Option<Labels>,
}

impl Texts {
    /// `path` is a file, which may be gzipped, or a folder of text files.
    pub fn read(path: &Path, format: Option<Format>, sentences: Sentences) -> Result<Self> {
        Self::read_with(path, format, sentences, Splitting::LATEST)
    }

    pub fn read_with(path: &Path, format: Option<Format>, sentences: Sentences, splitting: Splitting) -> Result<Self> {
        if format == Some(Format::LogicLda) {
            return logiclda::read_texts(path);
        }
        // Each batch is split on its own, with its own spellings, and the batches are then joined in order.
        let split = |batch: Vec<(Document, String)>| {
            let mut texts = Self::default();
            for (document, text) in batch {
                sentences.split(&text, |sentence| {
                    splitting.for_each_word(sentence, |word| {
                        let known = texts.spellings.get_index_of(word);
                        texts
                            .tokens
                            .push(known.unwrap_or_else(|| texts.spellings.insert_full(word.to_owned()).0) as u32);
                    });
                    texts.sentence_ends.push(texts.tokens.len());
                });
                texts.documents.push(Document { end: texts.sentence_ends.len(), ..document });
            }
            texts
        };
        let batches: Vec<_> = files::read(path, format)?.into_par_iter().chunks(256).map(split).collect();
        Ok(batches.into_iter().fold(Self::default(), Self::followed_by))
    }

    fn followed_by(mut self, other: Self) -> Self {
        let renamed: Vec<_> =
            other.spellings.into_iter().map(|word| self.spellings.insert_full(word).0 as u32).collect();
        let tokens = self.tokens.len();
        let sentences = self.sentence_ends.len();
        self.tokens.extend(other.tokens.iter().map(|&word| renamed[word as usize]));
        self.sentence_ends.extend(other.sentence_ends.iter().map(|end| tokens + end));
        self.documents
            .extend(other.documents.into_iter().map(|document| Document { end: sentences + document.end, ..document }));
        self
    }

    /// The words that pass `filter`, sorted.
    pub fn common_words(&self, filter: &Filter) -> Vec<String> {
        let mut counts = vec![0; self.spellings.len()];
        self.tokens.iter().for_each(|&word| counts[word as usize] += 1);
        let mut words: Vec<_> = self
            .spellings
            .iter()
            .zip(counts)
            .filter(|(word, count)| filter.keeps(word, *count))
            .map(|(word, _)| word.clone())
            .collect();
        words.sort_unstable();
        words
    }

    /// The label first, whether or not any document has one.
    pub fn fields(&self) -> Vec<Field> {
        let others = self.documents.iter().flat_map(|document| document.fields.keys().map(String::as_str));
        let names: IndexSet<_> = ["label"]
            .into_iter()
            .chain(others.filter(|name| !["word", "sentence", "document"].contains(name)))
            .collect();
        let field = |name: &str| {
            let mut values: Vec<_> =
                self.documents.iter().filter_map(|document| document.fields.get(name)).cloned().collect();
            values.sort_unstable();
            let is_number = name != "label" && values.iter().all(|value| lone_number(value).is_some());
            Field { name: name.to_owned(), categories: (!is_number).then(|| values.into()) }
        };
        names.into_iter().map(field).collect()
    }

    /// A value that cannot be read would pass for a missing one, and switch off the rules that test it.
    pub fn require_readable(&self, field: &Field, path: &Path) -> Result<()> {
        for document in &self.documents {
            let cause = match document.fields.get(&field.name) {
                _ if document.nested.contains(&field.name) => {
                    "is a list or an object, and a rule needs one value".to_owned()
                }
                Some(text) if field.categories.is_none() && lone_number(text).is_none() => {
                    format!("is `{text}`, and a rule needs a number")
                }
                _ => continue,
            };
            let message = format!("`{}`: in document `{}`, `{}` {cause}", path.display(), document.id, field.name);
            return Err(Diagnostic::error(Code::Data, path, message).into());
        }
        Ok(())
    }
}

impl Field {
    /// The same name and kind, with none of the documents' text.
    pub fn without_categories(&self) -> Self {
        Self { name: self.name.clone(), categories: self.categories.as_ref().map(|_| Labels::default()) }
    }

    /// The sort of its categories. Where those were left out, any name passes.
    fn values(&self) -> Option<Values> {
        let labels = self.categories.clone()?;
        Some(if labels.is_empty() && self.name != "label" { Values::Unknown } else { Values::Labels(labels) })
    }

    /// A number or a category's index. NaN if the document lacks the field, or has an unknown category.
    pub fn value(&self, document: &Document) -> f64 {
        let value = document.fields.get(&self.name).and_then(|text| {
            match self.categories.as_ref().map(|labels| labels.find(text)) {
                None => lone_number(text),
                Some(Lookup::Found(index)) => Some(index.into()),
                Some(_) => None,
            }
        });
        value.unwrap_or(f64::NAN)
    }
}

/// Words are an open set, so `Word` holds the vocabulary and then every other of `names`, which
/// are all the names in the program. With no `fields`, the data is missing and any name passes.
pub fn schema(vocabulary: &[String], names: impl Iterator<Item = String>, fields: Option<&[Field]>) -> Schema {
    let mut words = Labels::from(vocabulary.to_vec());
    for name in names {
        if words.find(&name) == Lookup::Missing {
            let _ = words.push(&name);
        }
    }
    let entities = |kind, has_neighbours| Values::Entities { kind, has_neighbours };
    let sorts = [
        ("Token", entities(Some(WORD_OF), true)),
        ("Sentence", entities(None, false)),
        ("Document", entities(Some(LABEL_OF), false)),
        ("Word", Values::Labels(words)),
    ];
    let mut sorts: Vec<_> = sorts.map(|(name, values)| Sort { name: name.to_owned(), values }).into();
    let column = |name: &str, of: SortId, kind| Column {
        name: name.to_owned(),
        arguments: vec![of],
        kind,
        naming: Naming::Exact,
    };
    let mut columns: Vec<_> = [("word", WORD), ("sentence", SENTENCE), ("document", DOCUMENT)]
        .map(|(name, sort)| column(name, TOKEN, ColumnKind::Value(sort)))
        .into();
    let unknown = [("label", Some(Values::Unknown))];
    let known = fields.into_iter().flatten().map(|field| (field.name.as_str(), field.values()));
    for (name, values) in known.chain(unknown.into_iter().filter(|_| fields.is_none())) {
        columns.push(column(
            name,
            DOCUMENT,
            if values.is_some() { ColumnKind::Value(SortId::new(sorts.len())) } else { ColumnKind::Number },
        ));
        sorts.extend(values.map(|values| Sort { name: name.to_owned(), values }));
    }
    Schema { sorts, named_sorts: 4, columns, is_open: fields.is_none(), is_reduced: false }
}
