//! Splits text into sentences and words, and decides which words are worth modelling.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::unspaced::{self, is_unspaced};
use crate::data::labels::lower_case;

pub const ENGLISH_STOP_WORDS: &str = include_str!("stop_words.txt");

/// The alphabets and kana come before it, and Korean syllables after.
const FIRST_IDEOGRAPH: char = '\u{3400}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sentences {
    Unicode,
    Lines,
}

impl Sentences {
    /// Calls `visit` with each sentence, in lower case.
    pub fn split(self, text: &str, mut visit: impl FnMut(&str)) {
        if self == Sentences::Lines {
            return text.lines().for_each(|line| visit(&normalise(line)));
        }
        // Unicode ends a sentence at any line break, but in wrapped prose only a blank line does.
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        for paragraph in lines.split(|line| line.is_empty()) {
            paragraph.join(" ").split_sentence_bounds().for_each(|sentence| visit(&normalise(sentence)));
        }
    }
}

fn normalise(text: &str) -> String {
    lower_case(text).replace('’', "'")
}

/// How text is split into words. A saved model keeps the way that its vocabulary was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Splitting {
    /// By Unicode's default rules alone, as in a saved model that names no way.
    #[default]
    Unicode,
    /// Also by dictionaries for unspaced scripts, and with the signs of `c++` and `c#` kept.
    Dictionary,
}

impl Splitting {
    /// The way of every new model.
    pub const LATEST: Self = Self::Dictionary;

    /// Calls `visit` with each word of text that is in lower case. A possessive counts as its noun.
    pub fn for_each_word(self, text: &str, mut visit: impl FnMut(&str)) {
        if self == Self::Unicode {
            return text.unicode_words().flat_map(pieces).for_each(visit);
        }
        if text.is_ascii() {
            return for_each_spaced_word(text, &mut visit);
        }
        let mut rest = text;
        while !rest.is_empty() {
            let (spaced, later) = rest.split_at(rest.find(is_unspaced).unwrap_or(rest.len()));
            let (run, later) = later.split_at(later.find(|character| !is_unspaced(character)).unwrap_or(later.len()));
            for_each_spaced_word(spaced, &mut visit);
            if !run.is_empty() {
                unspaced::for_each_word(run, &mut visit);
            }
            rest = later;
        }
    }

    /// The words that a name in a rule stands for: several if it is a phrase.
    pub fn phrase(self, name: &str) -> Vec<String> {
        let mut words = Vec::new();
        self.for_each_word(&normalise(name), |word| words.push(word.to_owned()));
        words
    }
}

fn for_each_spaced_word(text: &str, visit: &mut impl FnMut(&str)) {
    for (start, word) in text.unicode_word_indices() {
        let end = start + word.len();
        pieces(&text[start..end + signs_length(&text[end..])]).for_each(&mut *visit);
    }
}

/// How much of the text after a word still belongs to it, as in `c++` and `f#` but not `a+b` or `page#2`.
fn signs_length(after: &str) -> usize {
    let length = match after.as_bytes() {
        // A version may follow, as in `c++17`.
        [b'+', b'+', b'0'..=b'9', ..] => return 2,
        [b'+', b'+', ..] => 2,
        [b'+' | b'#', ..] => 1,
        _ => return 0,
    };
    if after[length..].starts_with(|next: char| next.is_alphanumeric() || "+#_".contains(next)) { 0 } else { length }
}

fn pieces(word: &str) -> impl Iterator<Item = &str> {
    word.split('_').filter(|piece| !piece.is_empty()).map(|piece| piece.strip_suffix("'s").unwrap_or(piece))
}

pub struct Filter {
    stop_words: FxHashSet<String>,
    min_count: usize,
}

impl Filter {
    pub fn new(stop_words: &str, min_count: usize) -> Self {
        Self { stop_words: Splitting::LATEST.phrase(stop_words).into_iter().collect(), min_count }
    }

    /// Numbers, addresses and single letters are left out, but not a single ideograph.
    pub fn keeps(&self, word: &str, count: usize) -> bool {
        let is_wordlike = !word.contains(|character: char| character.is_numeric() || ".,:;".contains(character));
        count >= self.min_count
            && is_wordlike
            && (word.chars().count() > 1 || word.starts_with(|only| only >= FIRST_IDEOGRAPH))
            && !self.stop_words.contains(word)
    }
}
