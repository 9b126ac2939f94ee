//! ARFF as Weka reads it, with the hierarchical class attribute of the Clus system.

use std::borrow::Cow;
use std::path::Path;

use super::notation::leading_date;
use super::{Hierarchy, Kind, Sheet, error_at, number, truth};
use crate::base::diagnostic::Result;
use crate::base::source;
use crate::data::Labels;

type Checked<T> = std::result::Result<T, String>;

struct Attribute {
    /// The value that a sparse row leaves out: zero, or the first of those listed.
    omitted: String,
    date_format: Option<String>,
}

pub fn read(path: &Path, text: &str) -> Result<Sheet> {
    let mut sheet = Sheet::new(path, b',');
    let mut lines = (1..).zip(source::lines(text).map(without_comment)).filter(|(_, line)| !line.is_empty());
    let mut attributes = Vec::new();
    loop {
        let (line, text) = lines
            .next()
            .ok_or_else(|| error_at(path, source::lines(text).count().max(1), "the file ends before `@data`"))?;
        let (keyword, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match keyword.to_lowercase().as_str() {
            "@relation" => {}
            "@attribute" => attributes
                .push(add_attribute(&mut sheet, rest.trim_start()).map_err(|cause| error_at(path, line, &cause))?),
            "@data" => break,
            _ => return Err(error_at(path, line, "expected `@relation`, `@attribute` or `@data`").into()),
        }
    }
    for (line, text) in lines {
        let (values, weight) = split_weight(text);
        if weight != 1.0 {
            sheet.first_weighted_line.get_or_insert(line);
        }
        let cells = match values.strip_prefix('{') {
            Some(entries) => sparse_row(&attributes, entries),
            None => dense_row(attributes.len(), values),
        };
        let mut cells = cells.map_err(|cause| error_at(path, line, &cause))?;
        for (cell, attribute) in cells.iter_mut().zip(&attributes) {
            if let Some((date, time)) = attribute.date_format.as_ref().and_then(|format| leading_date(cell, format)) {
                *cell = format!("{date}{time}").into();
            }
        }
        sheet.add_row(line, cells.iter().map(|cell| &**cell));
    }
    Ok(sheet)
}

fn add_attribute(sheet: &mut Sheet, text: &str) -> Checked<Attribute> {
    let name = split(text, |character| character.is_whitespace() || character == '{').next().unwrap_or_default();
    let declared = text[name.len()..].trim();
    let name = unquote(name);
    let (word, rest) = declared.split_once(char::is_whitespace).unwrap_or((declared, ""));
    let (kind, omitted) = match word.to_lowercase().as_str() {
        "" => return Err("expected an attribute's name and type".to_owned()),
        _ if let Some(list) = declared.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) => {
            let values = nominal_values(list);
            let first = values.first().cloned().unwrap_or_default();
            let is_flag = values.iter().all(|value| truth(value).is_some());
            (Some(if is_flag { Kind::Truth } else { Kind::Categories(values.into()) }), first)
        }
        "numeric" | "real" | "integer" => (Some(Kind::Number), "0".to_owned()),
        "string" | "date" => (None, String::new()),
        "hierarchical" if sheet.hierarchy.is_some() => return Err("only one attribute may be hierarchical".to_owned()),
        "hierarchical" => {
            let items: Vec<_> = split(rest, is_comma).map(unquote).collect();
            sheet.hierarchy = Some(Hierarchy::parse(&items.iter().map(|item| &**item).collect::<Vec<_>>())?);
            (Some(Kind::Classes(Labels::default())), String::new())
        }
        _ => return Err(format!("the attribute `{name}` has the unknown type `{word}`")),
    };
    if !sheet.add_column(&name, kind) {
        return Err(format!("two attributes are named `{name}`"));
    }
    let pattern = word.eq_ignore_ascii_case("date").then(|| unquote(rest.trim()));
    Ok(Attribute { omitted, date_format: pattern.and_then(|pattern| date_format(&pattern)) })
}

/// From Java's pattern to chrono's, up to where the time of day starts.
fn date_format(pattern: &str) -> Option<String> {
    let date = &pattern.as_bytes()[..=pattern.rfind(['y', 'M', 'd'])?];
    let field = |letters: &[u8]| match letters {
        b"yy" => "%y".into(),
        [b'y', ..] => "%Y".into(),
        b"M" | b"MM" => "%m".into(),
        [b'M', ..] => "%B".into(),
        [b'd', ..] => "%d".into(),
        other => String::from_utf8_lossy(other).into_owned(),
    };
    Some(date.chunk_by(u8::eq).map(field).collect())
}

fn nominal_values(list: &str) -> Vec<String> {
    let is_separator = if split(list, is_comma).nth(1).is_some() { is_comma } else { char::is_whitespace };
    split(list, is_separator).filter(|value| !value.is_empty()).map(|value| unquote(value).into_owned()).collect()
}

/// A row may end in its weight, as in `1,a,{2.5}`.
fn split_weight(text: &str) -> (&str, f64) {
    let weighted = || {
        let (values, weight) = text.strip_suffix('}')?.rsplit_once('{')?;
        let values = values.strip_suffix(is_gap)?.trim_end_matches(is_gap);
        Some((values, number(weight.trim())?))
    };
    weighted().unwrap_or((text, 1.0))
}

/// Weka takes any run of commas and white space for one separator. Other programs write spaces within a value, or
/// nothing for an unknown one, so commas alone are tried first.
fn dense_row(width: usize, text: &str) -> Checked<Vec<Cow<'_, str>>> {
    let mut cells: Vec<_> = split(text, is_comma).collect();
    while cells.len() > width && cells.pop_if(|last| last.is_empty()).is_some() {}
    let count = cells.len();
    if count != width {
        cells = split(text, is_gap).filter(|cell| !cell.is_empty()).collect();
    }
    if cells.len() != width {
        let count = if count > 1 { count } else { cells.len() };
        return Err(format!("this row has {count} values, but there are {width} attributes"));
    }
    Ok(cells.into_iter().map(unquote).collect())
}

fn sparse_row<'a>(attributes: &'a [Attribute], text: &'a str) -> Checked<Vec<Cow<'a, str>>> {
    let entries = text.trim_end_matches(is_gap).strip_suffix('}').ok_or("a sparse row must end with `}`")?;
    let mut cells: Vec<_> = attributes.iter().map(|attribute| Cow::from(&attribute.omitted)).collect();
    for entry in split(entries, is_comma).filter(|entry| !entry.is_empty()) {
        let parsed = entry
            .split_once(char::is_whitespace)
            .and_then(|(index, value)| Some((cells.get_mut(index.parse::<usize>().ok()?)?, value)));
        let (cell, value) =
            parsed.ok_or_else(|| format!("expected an attribute's index and its value, found `{entry}`"))?;
        *cell = unquote(value.trim());
    }
    Ok(cells)
}

fn is_comma(character: char) -> bool {
    character == ','
}

fn is_gap(character: char) -> bool {
    character == ',' || character.is_whitespace()
}

/// A `%` within a word, as in `50%`, starts none.
fn without_comment(line: &str) -> &str {
    if !line.contains('%') {
        return line.trim();
    }
    let mut previous = ' ';
    let mut is_outside_quotes = quote_tracker();
    let starts_comment = |character: char| {
        let follows_value = is_gap(previous) || matches!(previous, '}' | '\'' | '"');
        previous = character;
        is_outside_quotes(character) && character == '%' && follows_value
    };
    line.split(starts_comment).next().unwrap_or_default().trim()
}

/// Splits at the separators outside quotes.
fn split(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut is_outside_quotes = quote_tracker();
    text.split(move |character| is_outside_quotes(character) && is_separator(character)).map(str::trim)
}

/// Given a line's characters in turn, tells of each whether it is outside quotes, of which ARFF has two kinds.
fn quote_tracker() -> impl FnMut(char) -> bool {
    let mut quote = None;
    let mut is_at_start = true;
    let mut is_escaped = false;
    move |character| {
        match quote {
            Some(_) if std::mem::take(&mut is_escaped) => {}
            Some(_) if character == '\\' => is_escaped = true,
            Some(open) if character == open => quote = None,
            None if is_at_start && matches!(character, '\'' | '"') => quote = Some(character),
            _ => {}
        }
        is_at_start = is_gap(character) || character == '{';
        quote.is_none()
    }
}

fn unquote(text: &str) -> Cow<'_, str> {
    let quoted = ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    let Some(escaped) = quoted.filter(|inner| inner.contains('\\')) else { return quoted.unwrap_or(text).into() };
    let mut characters = escaped.chars().peekable();
    let mut plain = String::new();
    while let Some(character) = characters.next() {
        let escape = characters.next_if(|next| character == '\\' && "\\'\"%ntr".contains(*next));
        plain.push(match escape {
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            other => other.unwrap_or(character),
        });
    }
    plain.into()
}
