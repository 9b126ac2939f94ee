//! Byte offsets to and from the protocol's positions, whose columns count UTF-16 units.

use lsp_types::{Position, Range};

use crate::base::source::Span;

pub fn range(span: &Span) -> Range {
    Range::new(position(&span.source.text, span.range.start), position(&span.source.text, span.range.end))
}

fn position(text: &str, offset: usize) -> Position {
    let (line, start) = line_starts(text).take_while(|&start| start <= offset).enumerate().last().unwrap_or_default();
    Position::new(line as u32, text[start..offset].encode_utf16().count() as u32)
}

/// A position beyond the end of its line, or of the text, means that end.
pub fn offset(text: &str, position: Position) -> usize {
    let Some(start) = line_starts(text).nth(position.line as usize) else { return text.len() };
    let mut units = 0;
    let is_end = |character: char| {
        units += character.len_utf16();
        units > position.character as usize || matches!(character, '\n' | '\r')
    };
    text[start..].find(is_end).map_or(text.len(), |length| start + length)
}

fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let ends = text.match_indices(['\n', '\r']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
    std::iter::once(0).chain(ends.map(|(at, _)| at + 1))
}
