//! JSON files, with errors that name the place.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::source::read_text;

pub fn text(path: &Path) -> Result<String> {
    Ok(read_text(path).map_err(|error| Diagnostic::io(path, "read", &error))?)
}

pub fn read<T: DeserializeOwned>(path: &Path, expected: &str) -> Result<T> {
    let text = text(path)?;
    Ok(serde_json::from_str(&text)
        .map_err(|error| explain(path, None, &error).help(format!("the file should hold {expected}")))?)
}

/// Respells the `NaN` and `Infinity` that Python writes, as `null` and as strings. `None` if there are none.
pub fn respell_non_finite(text: &str) -> Option<String> {
    const SPELLINGS: [(&str, &str); 3] = [("NaN", "null"), ("-Infinity", "\"-inf\""), ("Infinity", "\"inf\"")];
    let mut respelt = String::new();
    let mut copied = 0;
    let mut is_quoted = false;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '"' => is_quoted = !is_quoted,
            _ if is_quoted || at < copied => {}
            _ => {
                if let Some((theirs, ours)) = SPELLINGS.iter().find(|(theirs, _)| text[at..].starts_with(theirs)) {
                    respelt.extend([&text[copied..at], ours]);
                    copied = at + theirs.len();
                }
            }
        }
    }
    (copied > 0).then(|| respelt + &text[copied..])
}

/// `within` names the example that was being read.
pub fn explain(path: &Path, within: Option<&str>, error: &serde_json::Error) -> Diagnostic {
    let text = error.to_string();
    let cause = match text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause) {
        _ if error.is_eof() => "the file ends too early; it may have been cut off",
        "invalid unicode code point" => "the text is not UTF-8; save the file as UTF-8",
        "expected value" => "expected a JSON value, which NaN, Infinity, a comment or a stray comma is not",
        cause => cause,
    };
    problem(path, within, cause, Place::in_file(path, error.line().max(1), error.column().max(1)))
}

pub fn problem(path: &Path, within: Option<&str>, cause: &str, place: Place) -> Diagnostic {
    let within = within.map_or(String::new(), |within| format!(", {within}"));
    Diagnostic::error(Code::Data, place, format!("`{}`{within}: {cause}", path.display()))
}
