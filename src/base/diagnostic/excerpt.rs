//! Short pieces of text that is too long to show whole.

use unicode_width::UnicodeWidthStr;

use crate::base::source::Span;

/// In characters: what is shown on each side of a place, and of the place itself.
const CONTEXT: usize = 30;
const LONGEST_PLACE: usize = 40;

/// In bytes. A path in backquotes must fit the first, and a message from another library the second.
const LONGEST_QUOTED: usize = 300;
const LONGEST_UNQUOTED: usize = 2000;

/// The text around a place, and under it a line that marks the place.
pub fn excerpt(span: &Span) -> [String; 2] {
    let text = &span.source.text;
    let line_before = text[..span.range.start].rsplit('\n').next().unwrap_or_default();
    let line_after = text[span.range.start..].lines().next().unwrap_or_default();
    let before = last(line_before, CONTEXT);
    let place = first(&line_after[..span.range.len().min(line_after.len())], LONGEST_PLACE);
    let after = first(&line_after[place.len()..], CONTEXT);

    let opening = if before.len() < line_before.len() { "…" } else { "" };
    let closing = if place.len() + after.len() < line_after.len() { "…" } else { "" };
    let [before, place, after] = [before, place, after].map(|piece| piece.replace(char::is_control, " "));
    let indent = " ".repeat(opening.width() + before.width());
    [format!("{opening}{before}{place}{after}{closing}"), indent + &"^".repeat(place.width().max(1))]
}

/// The message, with the middle left out of anything huge that it quotes.
pub fn shortened(message: String) -> String {
    if message.len() <= LONGEST_QUOTED {
        return message;
    }
    let shorten = |(piece, longest): (&str, usize)| match piece.len() > longest {
        true => format!("{}…{}", first(piece, CONTEXT), last(piece, CONTEXT)),
        false => piece.to_owned(),
    };
    let limits = [LONGEST_UNQUOTED, LONGEST_QUOTED].into_iter().cycle();
    message.split('`').zip(limits).map(shorten).collect::<Vec<_>>().join("`")
}

fn first(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}

fn last(text: &str, characters: usize) -> &str {
    text.char_indices().nth_back(characters - 1).map_or(text, |(start, _)| &text[start..])
}
