//! ARFF, with the hierarchical class attribute of the Clus system.

use std::path::Path;

use super::{Hierarchy, Kind, Sheet, error_at};
use crate::data::Labels;
use crate::diagnostic::Result;
use crate::source;

type Checked<T> = std::result::Result<T, String>;

pub fn read(path: &Path, text: &str) -> Result<Sheet> {
    let mut sheet = Sheet::new(path, true);
    let mut lines =
        (1..).zip(source::lines(text).map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('%'));
    loop {
        let (line, text) = lines
            .next()
            .ok_or_else(|| error_at(path, source::lines(text).count().max(1), "the file ends before `@data`"))?;
        let (keyword, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match keyword.to_lowercase().as_str() {
            "@relation" => {}
            "@attribute" => {
                add_attribute(&mut sheet, rest.trim_start()).map_err(|cause| error_at(path, line, &cause))?
            }
            "@data" => break,
            _ => return Err(error_at(path, line, "expected `@relation`, `@attribute` or `@data`").into()),
        }
    }
    let omitted: Vec<_> = sheet.columns.iter().map(|column| omitted(column.declared.as_ref())).collect();
    for (line, text) in lines {
        let cells = row(&omitted, text).map_err(|cause| error_at(path, line, &cause))?;
        sheet.add_row(line, cells.into_iter());
    }
    Ok(sheet)
}

fn add_attribute(sheet: &mut Sheet, text: &str) -> Checked<()> {
    let name_end = match text.chars().next() {
        Some(quote @ ('\'' | '"')) => text[1..].find(quote).map(|end| end + 2),
        _ => text.find(|character: char| character.is_whitespace() || character == '{'),
    };
    let (name, declared) = text.split_at(name_end.ok_or("expected an attribute's name and type")?);
    let (name, declared) = (unquote(name), declared.trim());
    let (word, rest) = declared.split_once(char::is_whitespace).unwrap_or((declared, ""));
    let kind = match word.to_lowercase().as_str() {
        _ if let Some(values) = declared.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) => {
            let values: Vec<_> = split(values).map(|value| unquote(value).to_owned()).collect();
            Some(if values.iter().all(|value| super::truth(value).is_some()) {
                Kind::Truth
            } else {
                Kind::Categories(values.into())
            })
        }
        "numeric" | "real" | "integer" => Some(Kind::Number),
        "string" | "date" => None,
        "hierarchical" if sheet.hierarchy.is_some() => return Err("only one attribute may be hierarchical".to_owned()),
        "hierarchical" => {
            sheet.hierarchy = Some(Hierarchy::parse(&split(rest).map(unquote).collect::<Vec<_>>())?);
            Some(Kind::Classes(Labels::default()))
        }
        _ => return Err(format!("the attribute `{name}` has the unknown type `{word}`")),
    };
    if sheet.add_column(name, kind) { Ok(()) } else { Err(format!("two attributes are named `{name}`")) }
}

/// A sparse row leaves out zeros, and first categories.
fn omitted(kind: Option<&Kind>) -> String {
    match kind {
        Some(Kind::Categories(labels)) => labels.names().first().cloned().unwrap_or_default(),
        Some(Kind::Classes(_)) | None => String::new(),
        Some(Kind::Number | Kind::Truth) => "0".to_owned(),
    }
}

/// `omitted` has, for each attribute, the value that a sparse row leaves out.
fn row<'a>(omitted: &'a [String], text: &'a str) -> Checked<Vec<&'a str>> {
    let width = omitted.len();
    let mut cells = Vec::with_capacity(width);
    let Some(entries) = text.strip_prefix('{') else {
        cells.extend(split(text).map(unquote));
        return if cells.len() == width {
            Ok(cells)
        } else {
            Err(format!("this row has {} values, but there are {width} attributes", cells.len()))
        };
    };
    cells.extend(omitted.iter().map(String::as_str));
    for entry in
        split(entries.strip_suffix('}').ok_or("a sparse row must end with `}`")?).filter(|entry| !entry.is_empty())
    {
        let parsed = entry
            .split_once(char::is_whitespace)
            .and_then(|(index, value)| Some((cells.get_mut(index.parse::<usize>().ok()?)?, value)));
        let (cell, value) =
            parsed.ok_or_else(|| format!("expected an attribute's index and its value, found `{entry}`"))?;
        *cell = unquote(value.trim());
    }
    Ok(cells)
}

/// Splits at the commas outside quotes, of which ARFF has two kinds.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut is_at_start, mut is_escaped) = (None, true, false);
    let is_separator = move |character: char| {
        match quote {
            Some(_) if std::mem::take(&mut is_escaped) => {}
            Some(_) if character == '\\' => is_escaped = true,
            Some(open) if character == open => quote = None,
            None if is_at_start && matches!(character, '\'' | '"') => quote = Some(character),
            _ => {}
        }
        is_at_start = character == ',' || character.is_whitespace();
        character == ',' && quote.is_none()
    };
    text.split(is_separator).map(str::trim)
}

fn unquote(text: &str) -> &str {
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
