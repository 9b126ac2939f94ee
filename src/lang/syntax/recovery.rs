//! Finding a way through text that does not parse.

use pest::Parser;

use super::ast::Declaration;
use super::{Grammar, MAX_NESTING, Reader, Rule};
use crate::base::source::Span;

/// The characters of `text`, with their offsets, that are outside comments and quotes.
pub fn code(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut closer = None;
    text.char_indices().filter(move |&(offset, character)| {
        let newline = matches!(character, '\n' | '\r');
        match closer {
            Some(expected) if character == expected || newline => closer = None,
            Some(_) => return false,
            None if matches!(character, '"' | '`') => closer = Some(character),
            None if text[offset..].starts_with("//") => {
                closer = Some('\n');
                return false;
            }
            None => {}
        }
        true
    })
}

/// The offset of each opening bracket, and how deep it is.
pub(super) fn brackets(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let mut depth = 0_usize;
    code(text).filter_map(move |(offset, character)| {
        depth = match character {
            '(' | '[' | '{' => depth + 1,
            ')' | ']' | '}' => depth.saturating_sub(1),
            ';' => 0,
            _ => depth,
        };
        matches!(character, '(' | '[' | '{').then_some((offset, depth))
    })
}

pub(super) fn overly_nested_bracket(text: &str) -> Option<usize> {
    brackets(text).find(|&(_, depth)| depth > MAX_NESTING).map(|(offset, _)| offset)
}

/// Where the declaration after the broken one at the start of `text` begins: after a `;` outside
/// braces, or on a line that opens a declaration.
pub(super) fn resume_at(text: &str) -> usize {
    let mut braces = 0;
    let mut line_is_new = false;
    for (offset, character) in code(text).skip_while(|(_, character)| character.is_whitespace()) {
        if character.is_whitespace() {
            line_is_new |= character == '\n';
            continue;
        }
        if std::mem::take(&mut line_is_new) && opens_declaration(&text[offset..]) {
            return offset;
        }
        match character {
            '{' => braces += 1,
            '}' => braces -= 1,
            ';' if braces <= 0 => return offset + 1,
            _ => {}
        }
    }
    text.len()
}

pub(super) fn opens_declaration(text: &str) -> bool {
    Grammar::parse(Rule::opening, text).is_ok()
}

/// What can still be told of the declaration that `reader` failed on.
pub(super) fn salvage(reader: &Reader, length: usize) -> Declaration {
    let mut opening = Grammar::parse(Rule::opening, reader.rest()).into_iter().flatten();
    let keyword = opening.next().map_or("", |keyword| keyword.as_str()).to_owned();
    let name = opening.find(|pair| pair.as_rule() == Rule::name).map(|name| reader.name(name));
    Declaration::Broken { keyword, name, span: Span::new(reader.source, reader.offset..reader.offset + length) }
}
