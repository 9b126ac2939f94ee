//! Finds words in the scripts that are written without spaces, by ICU's dictionaries.

use std::sync::LazyLock;

use icu_segmenter::options::WordBreakInvariantOptions;
use icu_segmenter::{WordSegmenter, WordSegmenterBorrowed};

static SEGMENTER: LazyLock<WordSegmenterBorrowed> =
    LazyLock::new(|| WordSegmenter::new_dictionary(WordBreakInvariantOptions::default()));

/// Thai and Lao, Burmese, Khmer, Japanese and Chinese.
pub fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{3007}'
        | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}')
}

/// Calls `visit` with each word of a text in those scripts.
pub fn for_each_word(text: &str, visit: &mut impl FnMut(&str)) {
    let mut start = 0;
    for end in SEGMENTER.segment_str(text) {
        let segment = &text[start..end];
        if segment.contains(char::is_alphanumeric) {
            visit(segment);
        }
        start = end;
    }
}
