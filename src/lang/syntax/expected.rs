//! pest's list of failed rules, as a message that says what to type.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::{DECLARATIONS, Reader, Rule, recovery};
use crate::base::diagnostic::{Code, Diagnostic, closest, listed};
use crate::base::source::Span;

/// Other languages' spellings, longest first, and ours.
const HABITS: [(&str, &str); 16] = [
    ("<=>", "<->"),
    ("==>", "->"),
    ("=>", "->"),
    ("&&", "and"),
    ("||", "or"),
    ("&", "and"),
    ("|", "or"),
    ("→", "->"),
    ("↔", "<->"),
    ("∧", "and"),
    ("∨", "or"),
    ("≤", "<="),
    ("≥", ">="),
    ("≠", "!="),
    ("=", "=="),
    ("implies", "->"),
];

pub(super) fn explain(reader: &Reader, error: &Error<Rule>) -> Diagnostic {
    let rules = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => positives.as_slice(),
        ErrorVariant::CustomError { .. } => &[],
    };
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let (before, after) = reader.rest().split_at(at);
    let span =
        |start: usize, length: usize| Span::new(reader.source, reader.offset + start..reader.offset + start + length);
    let previous = recovery::code(before).filter(|(_, character)| !character.is_whitespace()).last();
    let previous = previous.map(|(offset, character)| span(offset, character.len_utf8()));

    let habit = HABITS.iter().find(|(theirs, _)| after.starts_with(theirs) && rules.contains(&Rule::infix));
    let found = habit.map_or_else(|| first_token(after), |(theirs, _)| theirs);
    let shown = match found {
        "" => "the end of the file".to_owned(),
        "`" => "a backquote".to_owned(),
        _ => format!("`{}`", found.replace(char::is_control, "\u{fffd}")),
    };
    let here = span(at, found.len());

    let Some(previous) = previous else {
        let diagnostic = Diagnostic::error(Code::Syntax, &here, format!("expected a declaration, found {shown}"))
            .help(format!("a declaration starts with {}", listed(DECLARATIONS, "or")));
        return advise(diagnostic.suggest(closest(found, DECLARATIONS)), after);
    };
    let expected = describe(rules);
    if found.is_empty() || recovery::opens_declaration(after) && before.trim_end_matches([' ', '\t']).ends_with('\n') {
        let missing = if rules.contains(&Rule::semicolon) { "`;`" } else { &expected };
        return Diagnostic::error(Code::Syntax, &previous, format!("expected {missing}, found {shown}"))
            .label(&previous, format!("expected {missing} after this"));
    }
    let diagnostic = Diagnostic::error(Code::Syntax, &here, format!("expected {expected}, found {shown}"))
        .label(&here, format!("expected {expected}"));
    advise(diagnostic.suggest(habit.map(|&(_, ours)| ours)), after)
}

fn advise(diagnostic: Diagnostic, after: &str) -> Diagnostic {
    match after.chars().next() {
        Some('#') => diagnostic.help("comments start with `//`"),
        Some('/' | '*') if after.starts_with("/*") || after.starts_with("* ") => {
            diagnostic.help("comments start with `//`")
        }
        Some('!' | '~' | '¬') if !after.starts_with("!=") => diagnostic.help("negation is written `not`"),
        Some('“' | '”' | '‘' | '’' | '\'' | '"') => {
            diagnostic.help("a path goes in straight double quotes, and a label with spaces in backquotes, on one line")
        }
        Some('`') if after.lines().next().is_some_and(|line| line.matches('`').count() == 1) => {
            diagnostic.help("a backquote must close on the same line")
        }
        _ => diagnostic,
    }
}

fn first_token(text: &str) -> &str {
    let word_end = text.find(|character: char| !character.is_alphanumeric() && character != '_').unwrap_or(text.len());
    let first_end = text.chars().next().map_or(0, char::len_utf8);
    &text[..text.floor_char_boundary(word_end.max(first_end).min(40))]
}

fn describe(rules: &[Rule]) -> String {
    let has = |rule| rules.contains(&rule);
    if has(Rule::expression) || has(Rule::negative) {
        return "a formula or value".to_owned();
    }
    // After a name, these could always follow. Listing them would hide what is missing.
    let is_noise = |rule| match rule {
        Rule::scope | Rule::dot | Rule::dots | Rule::field | Rule::arguments | Rule::test => true,
        Rule::open_paren | Rule::kw_is | Rule::kw_in => has(Rule::infix),
        _ => false,
    };
    let mut phrases: Vec<String> = Vec::new();
    for &rule in rules.iter().filter(|&&rule| !is_noise(rule)) {
        let phrase = phrase(rule);
        if !phrases.contains(&phrase) {
            phrases.push(phrase);
        }
    }
    match phrases.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
        None => "something else".to_owned(),
    }
}

fn phrase(rule: Rule) -> String {
    if let Some(mark) = mark(rule) {
        return format!("`{mark}`");
    }
    if let Some(keyword) = format!("{rule:?}").strip_prefix("kw_") {
        return format!("`{keyword}`");
    }
    match rule {
        Rule::infix => "an operator",
        Rule::signed | Rule::number | Rule::range => "a number",
        Rule::string => "a string",
        Rule::binder | Rule::binders => "a variable",
        Rule::setting => "a setting",
        Rule::negation => "`not`",
        Rule::block | Rule::members | Rule::import_list => "`{`",
        Rule::parameters | Rule::signature | Rule::arguments => "`(`",
        Rule::list => "`[`",
        _ => "a name",
    }
    .to_owned()
}

/// The text of a punctuation rule.
pub(super) fn mark(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::close_brace => "}",
        Rule::close_paren => ")",
        Rule::close_square => "]",
        Rule::colon => ":",
        Rule::comma => ",",
        Rule::dot => ".",
        Rule::dots => "..",
        Rule::equals => "=",
        Rule::open_brace => "{",
        Rule::open_paren => "(",
        Rule::open_square => "[",
        Rule::scope => "::",
        Rule::semicolon => ";",
        _ => return None,
    })
}
