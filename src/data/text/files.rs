//! Documents from JSON Lines, CSV or a folder.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::{Document, Format};
use crate::base::diagnostic::{Diagnostic, Place, Result, listed};
use crate::base::source::line_and_column;
use crate::data::{json, table};

/// Each document with its text.
pub fn read(path: &Path, format: Option<Format>) -> Result<Vec<(Document, String)>> {
    if path.is_dir() {
        return folder(path);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_extension = |extension| name.trim_end_matches(".gz").ends_with(extension);
    let text = json::text(path)?;
    let rows = || {
        let record = |(line, fields)| Record { line, fields, nested: Vec::new() };
        table::records(path, &text).map(|rows| rows.into_iter().map(record).collect())
    };
    let records: Vec<_> = match format {
        Some(Format::Csv) => rows()?,
        None if has_extension(".csv") || has_extension(".tsv") => rows()?,
        None if has_extension(".txt") => return Ok(vec![(Document { id: name, ..Document::default() }, text)]),
        _ => json_lines(path, &text)?,
    };
    records.into_iter().enumerate().map(|(number, record)| record.into_document(number, path)).collect()
}

/// A row of a CSV file, or a line of JSON.
struct Record {
    line: usize,
    fields: Vec<(String, String)>,
    /// The keys that hold a list or an object.
    nested: Vec<String>,
}

impl Record {
    /// `number` is its id if it has no other.
    fn into_document(self, number: usize, path: &Path) -> Result<(Document, String)> {
        let name = |key: &str| key.trim().to_lowercase().replace(' ', "_");
        let mut fields: IndexMap<_, _> = self.fields.into_iter().map(|(key, value)| (name(&key), value)).collect();
        let nested: Vec<_> = self.nested.iter().map(|key| name(key)).collect();
        let Some(text) = fields.shift_remove("text") else {
            let place = Place::in_file(path, self.line, 1);
            let problem = |cause: &str| json::problem(path, Some(&format!("line {}", self.line)), cause, place);
            let keys: Vec<_> = fields.keys().chain(&nested).take(10).collect();
            let error = if nested.iter().any(|key| key == "text") {
                problem("`text` is a list or an object, but it must be one string")
                    .help(r#"`jq -c '.text |= join(" ")'` joins a list of tokens"#)
            } else if keys.is_empty() {
                problem("this document has no `text`")
            } else {
                problem(&format!("this document has no `text`, only {}", listed(keys, "and")))
            };
            return Err(error.into());
        };
        fields.values_mut().for_each(|value| *value = value.trim().to_owned());
        fields.retain(|_, value| !value.is_empty());
        let id = fields.shift_remove("id").unwrap_or_else(|| number.to_string());
        Ok((Document { id, end: 0, fields, nested }, text))
    }
}

fn json_lines(path: &Path, text: &str) -> Result<Vec<Record>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Map<String, Value>>();
    let mut records = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += line_and_column(&text[std::mem::replace(&mut counted, start)..start], usize::MAX).0 - 1;
        let Some(record) = stream.next() else { return Ok(records) };
        if text[start..].starts_with('[') {
            let cause = "this is a JSON list, but JSON Lines has one document on each line, with no list around them";
            let error = json::problem(path, Some(&format!("line {line}")), cause, Place::in_file(path, line, 1));
            return Err(error.help("`jq -c '.[]'` converts it").into());
        }
        let record = record.map_err(|error| {
            json::explain(path, Some(&format!("line {line}")), &error)
                .help(r#"a document reads {"id": "1", "label": "sport", "text": "..."}"#)
        })?;
        let mut fields = Vec::new();
        let mut nested = Vec::new();
        for (key, value) in record {
            match value {
                Value::String(text) => fields.push((key, text)),
                Value::Null => fields.push((key, String::new())),
                Value::Number(_) | Value::Bool(_) => fields.push((key, value.to_string())),
                Value::Array(_) | Value::Object(_) => nested.push(key),
            }
        }
        records.push(Record { line, fields, nested });
    }
}

/// The names of its own subfolders become labels.
fn folder(root: &Path) -> Result<Vec<(Document, String)>> {
    let read = |(id, path): (String, PathBuf)| {
        let label = id.split_once('/').map(|(subfolder, _)| ("label".to_owned(), subfolder.to_owned()));
        Ok((Document { id, fields: label.into_iter().collect(), ..Document::default() }, json::text(&path)?))
    };
    document_files(root)?.into_iter().map(read).collect()
}

/// The id and the path of each text file in the folder, at any depth.
pub fn document_files(root: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut documents = Vec::new();
    for entry in entries(root)? {
        for path in if entry.is_dir() { files_under(&entry)? } else { vec![entry] } {
            let id = path.strip_prefix(root).unwrap_or(&path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            if id.to_lowercase().trim_end_matches(".gz").ends_with(".txt") {
                documents.push((id, path));
            }
        }
    }
    Ok(documents)
}

/// A link to a folder is not followed, since it may lead in a circle.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in entries(folder)? {
        if !entry.is_dir() {
            files.push(entry);
        } else if !entry.is_symlink() {
            files.extend(files_under(&entry)?);
        }
    }
    Ok(files)
}

/// Sorted, and without the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<PathBuf>>>());
    let mut paths = paths.map_err(|error| Diagnostic::io(folder, "read", &error))?;
    paths.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    paths.sort();
    Ok(paths)
}
