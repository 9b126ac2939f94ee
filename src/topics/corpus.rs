//! The tokens that are modelled, and the evidence about them.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::base::values::ValueSet;
use crate::data::text::{
    DOCUMENT, DOCUMENT_OF, Document, Field, LABEL_OF, SENTENCE, SENTENCE_OF, Splitting, Texts, WORD, WORD_OF,
};
use crate::data::{ColumnId, Example, SortId};
use crate::lang::program::Program;

/// Categories that training never saw are numbered from here, beyond every sort.
const FIRST_UNSEEN: usize = 1 << 30;

/// How near two tokens are, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Token,
    Sentence,
    Document,
    Corpus,
}

/// Ties the vocabulary to the values of the sort `Word`.
#[derive(Clone, Debug)]
pub struct Lexicon {
    pub words: IndexSet<String>,
    /// The value of each word, if it is one.
    values: Vec<Option<u32>>,
    /// Each value that rules name, with its words.
    pub named: Vec<(u32, Vec<String>)>,
}

impl Lexicon {
    /// A word that a rule names joins `common` if `is_known` says that the corpus has it.
    pub fn new(program: &Program, common: &[String], splitting: Splitting, is_known: impl Fn(&str) -> bool) -> Self {
        let (sort, mut words): (_, IndexSet<_>) = (&program.sorts[WORD], common.iter().cloned().collect());
        let split = |name: &str| {
            // LogicLDA's words are `#0`, `#1` and so on. Models of the older splitting took any `#` for one.
            let is_number = |rest: &str| splitting == Splitting::Unicode || rest.starts_with(char::is_numeric);
            match name.strip_prefix('#').is_some_and(is_number) {
                true => name.split(' ').map(str::to_owned).collect(),
                false => splitting.phrase(name),
            }
        };
        let named: Vec<_> =
            program.named_words.iter().map(|(value, _)| (*value, split(&sort.names()[*value as usize]))).collect();
        words.extend(named.iter().flat_map(|(_, words)| words).filter(|word| is_known(word)).cloned());
        let values = words.iter().map(|word| sort.labels().and_then(|labels| labels.exact(word))).collect();
        Self { words, values, named }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Corpus {
    /// Indices into the lexicon.
    pub words: Vec<u32>,
    /// For each token, its sentence and its document.
    groups: Vec<[u32; 2]>,
    /// Where each sentence starts and the last ends; then the same for documents. No sentence is empty.
    starts: [Vec<u32>; 2],
    /// For each document, the value of each field, or NaN.
    pub fields: Vec<Vec<f64>>,
    /// The categories that training never saw.
    unseen: IndexSet<String>,
    values: Vec<Option<u32>>,
    /// For a token in a phrase, or one whose word a rule spells differently, those further values.
    aliases: FxHashMap<u32, Vec<u32>>,
}

impl Corpus {
    /// The given documents of `texts`, without the words that the lexicon lacks.
    pub fn new(texts: &Texts, documents: &[usize], lexicon: &Lexicon, fields: &[Field]) -> Self {
        let kept: Vec<_> = texts.spellings.iter().map(|word| lexicon.words.get_index_of(word)).collect();
        let mut phrases: FxHashMap<u32, Vec<(u32, Vec<u32>)>> = FxHashMap::default();
        for (value, words) in
            lexicon.named.iter().filter(|(value, words)| words.len() > 1 || !lexicon.values.contains(&Some(*value)))
        {
            let spelt = words
                .iter()
                .map(|word| texts.spellings.get_index_of(word).filter(|&at| kept[at].is_some()).map(|at| at as u32));
            if let Some(spelt) = spelt.collect::<Option<Vec<_>>>().filter(|spelt| !spelt.is_empty()) {
                phrases.entry(spelt[0]).or_default().push((*value, spelt));
            }
        }
        let mut corpus = Self { starts: [vec![0], vec![0]], values: lexicon.values.clone(), ..Self::default() };
        for &document in documents {
            let first = document.checked_sub(1).map_or(0, |previous| texts.documents[previous].end);
            for sentence in first..texts.documents[document].end {
                let mut rest = &texts.tokens[sentence.checked_sub(1).map_or(0, |previous| texts.sentence_ends[previous])
                    ..texts.sentence_ends[sentence]];
                while let [spelling, later @ ..] = rest {
                    for (value, phrase) in
                        phrases.get(spelling).into_iter().flatten().filter(|(_, phrase)| rest.starts_with(phrase))
                    {
                        (corpus.len()..corpus.len() + phrase.len())
                            .for_each(|token| corpus.aliases.entry(token as u32).or_default().push(*value));
                    }
                    if let Some(word) = kept[*spelling as usize] {
                        corpus.words.push(word as u32);
                        corpus.groups.push(corpus.starts.each_ref().map(|starts| starts.len() as u32 - 1));
                    }
                    rest = later;
                }
                if corpus.starts[0].last() != Some(&(corpus.len() as u32)) {
                    corpus.starts[0].push(corpus.words.len() as u32);
                }
            }
            corpus.starts[1].push(corpus.words.len() as u32);
            let values = fields.iter().map(|field| corpus.field_value(field, &texts.documents[document])).collect();
            corpus.fields.push(values);
        }
        corpus
    }

    /// A category that training never saw is not missing: it differs from all that a rule can name.
    fn field_value(&mut self, field: &Field, document: &Document) -> f64 {
        let known = field.value(document);
        match document.fields.get(&field.name).filter(|_| known.is_nan() && field.categories.is_some()) {
            Some(text) => (FIRST_UNSEEN + self.unseen.insert_full(text.clone()).0) as f64,
            None => known,
        }
    }

    /// The words of `tokens`, in the same documents, with no evidence about them.
    pub(super) fn thinned(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let mut thin = Self { starts: [vec![0], vec![0]], fields: self.fields.clone(), ..Self::default() };
        for document in 0..self.group_count(Level::Document) {
            let tokens = self.tokens(Level::Document, document);
            thin.words
                .extend(tokens.clone().filter(|token| is_kept(token - tokens.start)).map(|token| self.words[token]));
            thin.groups.resize(thin.words.len(), [document as u32; 2]);
            thin.starts.iter_mut().for_each(|starts| starts.push(thin.words.len() as u32));
        }
        thin
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub fn group(&self, level: Level, token: usize) -> usize {
        match level {
            Level::Token => token,
            Level::Sentence => self.groups[token][0] as usize,
            Level::Document => self.groups[token][1] as usize,
            Level::Corpus => 0,
        }
    }

    pub fn group_count(&self, level: Level) -> usize {
        match level {
            Level::Token => self.len(),
            Level::Sentence => self.starts[0].len() - 1,
            Level::Document => self.starts[1].len() - 1,
            Level::Corpus => 1,
        }
    }

    pub fn tokens(&self, level: Level, group: usize) -> Range<usize> {
        let between = |starts: &[u32]| starts[group] as usize..starts[group + 1] as usize;
        match level {
            Level::Token => group..group + 1,
            Level::Sentence => between(&self.starts[0]),
            Level::Document => between(&self.starts[1]),
            Level::Corpus => 0..self.len(),
        }
    }

    /// The values of `Word` that a token has: its word, and each phrase that covers it.
    pub fn names(&self, token: usize) -> impl Iterator<Item = u32> {
        let aliases = (!self.aliases.is_empty()).then(|| self.aliases.get(&(token as u32))).flatten();
        self.values[self.words[token] as usize].into_iter().chain(aliases.into_iter().flatten().copied())
    }

    /// The values of `Word` that some token has.
    pub fn present(&self, size: usize) -> ValueSet {
        ValueSet::of(size, (0..self.len()).flat_map(|token| self.names(token)).map(|value| value as usize))
    }
}

impl Example for Corpus {
    fn id(&self) -> String {
        "0".to_owned()
    }

    fn describe(&self) -> String {
        "this corpus".to_owned()
    }

    #[inline]
    fn fact(&self, column: ColumnId, arguments: &[u32]) -> f64 {
        let subject = arguments[0] as usize;
        match column {
            WORD_OF => self.names(subject).next().map_or(f64::NAN, f64::from),
            SENTENCE_OF => self.group(Level::Sentence, subject) as f64,
            DOCUMENT_OF => self.group(Level::Document, subject) as f64,
            field => self.fields[subject][field.index() - LABEL_OF.index()],
        }
    }

    fn entity_count(&self, sort: SortId) -> usize {
        self.group_count(match sort {
            SENTENCE => Level::Sentence,
            DOCUMENT => Level::Document,
            _ => Level::Token,
        })
    }

    fn sequence_of(&self, _: SortId, token: u32) -> Range<usize> {
        self.tokens(Level::Document, self.group(Level::Document, token as usize))
    }

    fn unlisted_integer(&self, value: u32) -> Option<f64> {
        self.unseen.get_index((value as usize).checked_sub(FIRST_UNSEEN)?)?.parse().ok()
    }
}
