//! Our own scene format: one JSON object for each image.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::names::Names;
use super::{Checked, Index, Object, Relation, Scene, describe};
use crate::base::diagnostic::{Diagnostic, Place, Result, closest, counted};
use crate::base::source::line_and_column;
use crate::data::json;

#[derive(Deserialize)]
#[serde(expecting = "one JSON object for each image")]
struct Record<'a> {
    id: Option<Value>,
    #[serde(borrow)]
    objects: Vec<Boxed<'a>>,
    relations: Option<Vec<(Index, Cow<'a, str>, Index)>>,
    pairs: Option<Vec<[Index; 2]>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `class` and `box`")]
struct Boxed<'a> {
    #[serde(borrow)]
    class: Cow<'a, str>,
    #[serde(rename = "box")]
    edges: [f64; 4],
    score: Option<f64>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

pub fn read(path: &Path, names: &mut Names) -> Result<Vec<Scene>> {
    Reader { names }.file(path)
}

struct Reader<'a> {
    names: &'a mut Names,
}

impl Reader<'_> {
    fn file(&mut self, path: &Path) -> Result<Vec<Scene>> {
        let text = json::text(path)?;
        let mut records = serde_json::Deserializer::from_str(&text).into_iter::<Record>();
        let mut scenes = Vec::new();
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
            scenes.push(self.scene(id.clone(), record).map_err(|cause| {
                let (line, column) = line_and_column(&text, text.len() - rest.len());
                json::problem(path, Some(&describe(&id)), &cause, Place::in_file(path, line, column))
            })?);
        }
    }

    fn scene(&mut self, id: String, record: Record) -> Checked<Scene> {
        refuse_misspelt(&record.others, "relations", record.relations.is_some())?;
        refuse_misspelt(&record.others, "pairs", record.pairs.is_some())?;
        let objects = record.objects.iter().enumerate();
        let objects =
            objects.map(|(index, object)| self.object(object).map_err(|cause| format!("object {index}: {cause}")));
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
        Ok(Scene::new(id, objects, relations, &asked))
    }

    fn object(&mut self, object: &Boxed) -> Checked<Object> {
        refuse_misspelt(&object.others, "score", object.score.is_some())?;
        let class = self.names.classes.index(&object.class)?;
        Object::checked(class, object.edges, "[left, top, right, bottom]", object.score)
    }
}

/// Other keys are welcome, but ignoring a misspelt optional one would silently lose its data.
fn refuse_misspelt(others: &BTreeMap<String, IgnoredAny>, key: &str, is_present: bool) -> Checked<()> {
    let is_alike = |other: &&String| {
        closest(other, [key]).is_some() || other.to_lowercase().starts_with(key.trim_end_matches('s'))
    };
    match others.keys().find(is_alike) {
        Some(other) if !is_present && !other.contains('_') => {
            Err(format!("unknown key `{other}`; did you mean `{key}`?"))
        }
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
