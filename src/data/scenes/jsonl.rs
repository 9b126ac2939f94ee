//! Our own scene format: one JSON object for each image.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::names::Names;
use super::{CLASS_KEY, Checked, Index, Keys, NO_CLASS, Object, ObjectLabel, Relation, Scene, Written, describe};
use crate::base::diagnostic::{Diagnostic, Place, Result, closest, counted};
use crate::base::source::line_and_column;
use crate::data::json;

#[derive(Deserialize)]
#[serde(expecting = "one JSON object for each image")]
struct Record<'a> {
    id: Option<Value>,
    objects: Vec<Boxed>,
    relations: Option<Vec<(Index, Cow<'a, str>, Index)>>,
    pairs: Option<Vec<[Index; 2]>>,
    #[serde(borrow)]
    scores: Option<&'a RawValue>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `class` and `box`")]
struct Boxed {
    class: Option<String>,
    #[serde(rename = "box")]
    edges: [f64; 4],
    score: Option<f64>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

pub fn read(path: &Path, names: &mut Names, keys: &Keys) -> Result<Vec<Scene>> {
    Reader { names, keys, labels: Vec::new(), evidence: Vec::new() }.file(path)
}

struct Reader<'a> {
    names: &'a mut Names,
    keys: &'a Keys,
    /// Those of the image that is being read, as in [`Written`].
    labels: Vec<ObjectLabel>,
    evidence: Vec<Value>,
}

impl Reader<'_> {
    fn file(&mut self, path: &Path) -> Result<Vec<Scene>> {
        let text = json::text(path)?;
        let mut records = serde_json::Deserializer::from_str(&text).into_iter::<Record>();
        let mut scenes = Vec::new();
        let shared_path = Arc::<Path>::from(path);
        // Lines are counted only as far as further keys need.
        let mut line = 1;
        let mut counted_bytes = 0;
        loop {
            let rest = text[records.byte_offset()..].trim_start();
            let Some(record) = records.next() else { return Ok(scenes) };
            let id = |id: Option<Value>| match id {
                Some(Value::String(id)) => id,
                None | Some(Value::Null) => scenes.len().to_string(),
                Some(other) => other.to_string(),
            };
            let mut record =
                record.map_err(|error| unreadable(path, rest, &describe(&id(leading_id(rest))), &error))?;
            let id = id(record.id.take());
            let start = text.len() - rest.len();
            let mut scene = self.scene(id.clone(), record).map_err(|cause| {
                let (line, column) = line_and_column(&text, start);
                json::problem(path, Some(&describe(&id)), &cause, Place::in_file(path, line, column))
            })?;
            if !self.labels.is_empty() || !self.evidence.is_empty() {
                line += text[counted_bytes..start].matches('\n').count();
                counted_bytes = start;
                let labels = std::mem::take(&mut self.labels);
                let evidence = std::mem::take(&mut self.evidence);
                scene.written = Some(Box::new(Written { path: shared_path.clone(), line, labels, evidence }));
            }
            scenes.push(scene);
        }
    }

    fn scene(&mut self, id: String, record: Record) -> Checked<Scene> {
        refuse_misspelt(record.others.keys(), "relations", record.relations.is_some())?;
        refuse_misspelt(record.others.keys(), "pairs", record.pairs.is_some())?;
        let objects = record.objects.into_iter().enumerate();
        let objects = objects
            .map(|(index, object)| self.object(index, object).map_err(|cause| format!("object {index}: {cause}")));
        let objects: Vec<_> = objects.collect::<Checked<_>>()?;

        let object = |Index(index)| {
            u32::try_from(index).ok().filter(|&index| (index as usize) < objects.len()).ok_or_else(|| {
                format!(
                    "object index {index} is out of range: the image has {}, counted from 0",
                    counted(objects.len(), "object")
                )
            })
        };
        let pair = |[subject, target]: [Index; 2]| Ok([object(subject)?, object(target)?]);
        let mut relation = |(subject, predicate, target): (Index, Cow<str>, Index)| {
            Ok(Relation { pair: pair([subject, target])?, predicate: self.names.predicates.index(&predicate)? })
        };
        let relations =
            record.relations.map(|list| list.into_iter().map(&mut relation).collect::<Checked<_>>()).transpose()?;
        let asked: Vec<_> = record.pairs.into_iter().flatten().map(pair).collect::<Checked<_>>()?;
        let scores = record.scores.map(|scores| scores.get().into());
        Ok(Scene { scores, ..Scene::new(id, objects, relations, &asked) })
    }

    fn object(&mut self, index: usize, mut object: Boxed) -> Checked<Object> {
        for key in &self.keys.labels {
            let value = object.others.remove(&**key).filter(|value| !value.is_null());
            self.labels.extend(value.map(|value| ObjectLabel { object: index, key: key.clone(), value }));
        }
        let undeclared = || object.others.keys().filter(|key| !self.keys.givens.contains(key));
        refuse_misspelt(undeclared(), "score", object.score.is_some())?;
        refuse_misspelt(undeclared(), CLASS_KEY, object.class.is_some())?;
        if !self.keys.givens.is_empty() {
            self.evidence.push(Value::Object(object.others.into_iter().collect()));
        }
        let class = self.class(index, object.class)?;
        Object::checked(class, object.edges, "[left, top, right, bottom]", object.score)
    }

    fn class(&mut self, object: usize, name: Option<String>) -> Checked<u32> {
        match (name, self.keys.is_class_predicted) {
            (Some(name), false) => self.names.classes.index(&name),
            (None, false) => Err("missing field `class`, which only a program that predicts it can do without".into()),
            (Some(name), true) => Ok(self.names.classes.index(&name).unwrap_or_else(|_| {
                self.labels.push(ObjectLabel { object, key: CLASS_KEY.into(), value: name.into() });
                NO_CLASS
            })),
            (None, true) => Ok(NO_CLASS),
        }
    }
}

/// Other keys are welcome, but ignoring a misspelt optional one would silently lose its data.
fn refuse_misspelt<'a>(others: impl Iterator<Item = &'a String>, key: &str, is_present: bool) -> Checked<()> {
    let is_alike = |other: &&String| {
        closest(other, [key]).is_some() || other.to_lowercase().starts_with(key.trim_end_matches('s'))
    };
    match others.filter(|_| !is_present).find(is_alike) {
        Some(other) if !other.contains('_') => Err(format!("unknown key `{other}`; did you mean `{key}`?")),
        _ => Ok(()),
    }
}

fn unreadable(path: &Path, record: &str, within: &str, error: &serde_json::Error) -> Diagnostic {
    let diagnostic = json::explain(path, Some(within), error);
    if record.starts_with('[') {
        diagnostic.help("JSON Lines has one image on each line, with no list around them")
    } else {
        diagnostic.help(r#"an image reads {"id": "1.jpg", "objects": [{"class": "hat", "box": [0, 0, 9, 9]}], "relations": [[0, "on", 0]]}"#)
    }
}

/// The `id` of a damaged record, if it comes before the damage.
fn leading_id(record: &str) -> Option<Value> {
    struct Finder<'a>(&'a mut Option<Value>);

    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a record")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                match key.as_str() {
                    "id" => *self.0 = Some(map.next_value()?),
                    _ => drop(map.next_value::<IgnoredAny>()?),
                }
            }
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_str(record).deserialize_map(Finder(&mut id));
    id
}
