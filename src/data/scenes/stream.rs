//! JSON files that run to hundreds of megabytes, read an image at a time.

use std::fmt;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::marker::PhantomData;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::{Checked, Scene, describe};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::source::open_text;
use crate::data::json;

/// A number or a string. `1`, `1.0` and `"1"` are the same.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Id(pub String);

impl TryFrom<serde_json::Value> for Id {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> std::result::Result<Self, Self::Error> {
        match value {
            serde_json::Value::String(text) => Ok(Self(text)),
            serde_json::Value::Number(number) => Ok(Self(number.to_string().trim_end_matches(".0").to_owned())),
            _ => Err("an id must be a number or a string"),
        }
    }
}

/// The file, and whether it starts with a list.
pub fn open(path: &Path) -> Result<(BufReader<impl Read + use<>>, bool)> {
    let unreadable = |error| Diagnostic::io(path, "read", &error);
    let mut file = open_text(path).map_err(unreadable)?;
    // The decoder hands over its first few bytes alone, and white space may fill them.
    let mut start = Vec::new();
    while start.trim_ascii_start().is_empty() && !file.fill_buf().map_err(unreadable)?.is_empty() {
        start.extend(file.buffer());
        file.consume(file.buffer().len());
    }
    let is_list = start.trim_ascii_start().starts_with(b"[");
    Ok((BufReader::new(Read::chain(Cursor::new(start), file)), is_list))
}

/// A map from each image's id to its record. `layout` describes the file to someone whose file does not fit.
pub fn keyed<T: DeserializeOwned>(
    path: &Path,
    layout: &str,
    mut convert: impl FnMut(String, T) -> Checked<Scene>,
) -> Result<Vec<Scene>> {
    let mut file = serde_json::Deserializer::from_reader(open(path)?.0);
    let mut reading = Reading::default();
    let images = Images { convert: &mut convert, reading: &mut reading, record: PhantomData };
    let outcome = file.deserialize_map(images).and_then(|()| file.end());
    reading.finish(path, layout, outcome)
}

/// A list of records, or records with no list around them.
pub fn listed<T: DeserializeOwned>(
    path: &Path,
    layout: &str,
    id: impl Fn(&T) -> String,
    mut convert: impl FnMut(String, T) -> Checked<Scene>,
) -> Result<Vec<Scene>> {
    let (file, is_list) = open(path)?;
    let mut file = serde_json::Deserializer::from_reader(file);
    let mut reading = Reading::default();
    let outcome = if is_list {
        let list = List { visit: |record| reading.add(id(&record), record, &mut convert), record: PhantomData };
        file.deserialize_seq(list).and_then(|()| file.end())
    } else {
        let mut add = |record| reading.add(id(&record), record, &mut convert).map_err(Error::custom);
        file.into_iter().try_for_each(|record| add(record?))
    };
    reading.finish(path, layout, outcome)
}

#[derive(Default)]
struct Reading {
    scenes: Vec<Scene>,
    /// The id of the image under way, once it is known.
    current: Option<String>,
}

impl Reading {
    fn add<T>(&mut self, id: String, record: T, convert: &mut impl FnMut(String, T) -> Checked<Scene>) -> Checked<()> {
        self.current = Some(id.clone());
        self.scenes.push(convert(id, record)?);
        self.current = None;
        Ok(())
    }

    fn finish(self, path: &Path, layout: &str, outcome: serde_json::Result<()>) -> Result<Vec<Scene>> {
        let Err(error) = outcome else { return Ok(self.scenes) };
        let after = || self.scenes.last().map(|scene| format!("after {}", describe(&scene.id)));
        let within = self.current.as_deref().map(describe).or_else(after);
        Err(json::explain(path, within.as_deref(), &error).help(format!("the file should hold {layout}")).into())
    }
}

struct Images<'a, F, T> {
    convert: &'a mut F,
    reading: &'a mut Reading,
    record: PhantomData<T>,
}

impl<'de, T: DeserializeOwned, F: FnMut(String, T) -> Checked<Scene>> Visitor<'de> for Images<'_, F, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map with an entry for each image")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some(id) = map.next_key::<String>()? {
            self.reading.current = Some(id.clone());
            self.reading.add(id, map.next_value()?, self.convert).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

struct List<F, T> {
    visit: F,
    record: PhantomData<T>,
}

impl<'de, T: DeserializeOwned, F: FnMut(T) -> Checked<()>> Visitor<'de> for List<F, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of images")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> std::result::Result<(), A::Error> {
        while let Some(record) = list.next_element()? {
            (self.visit)(record).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}
