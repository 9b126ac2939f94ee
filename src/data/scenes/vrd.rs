//! The VRD annotation format: a map from each image's name to its triples.
//!
//! Objects have no identity in the file, so the same class and box mean the same object.

use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};

use super::{Object, Relation, Scene, Vocabulary, box_fault, describe};
use crate::data::{Labels, json};
use crate::diagnostic::Result;

#[derive(Deserialize)]
#[serde(expecting = "an annotation with `subject`, `predicate` and `object`")]
struct Annotation {
    subject: End,
    predicate: i64,
    object: End,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `category` and `bbox`")]
struct End {
    category: i64,
    bbox: [f64; 4],
}

pub fn read(path: &Path, vocabulary: &Vocabulary) -> Result<Vec<Scene>> {
    let text = json::text(path)?;
    let mut deserializer = serde_json::Deserializer::from_str(&text);
    let mut within = None;
    let scenes = deserializer.deserialize_map(Images { vocabulary, within: &mut within });
    let scenes = scenes.and_then(|scenes| deserializer.end().map(|()| scenes));
    scenes.map_err(|error| {
        let diagnostic = json::explain(path, within.as_deref(), &error);
        let is_jsonl = ["id", "objects"].iter().any(|key| within == Some(describe(key)));
        if is_jsonl {
            diagnostic.help("this looks like JSON Lines, not VRD: set the format to `jsonl`")
        } else {
            diagnostic
        }
        .into()
    })
}

struct Images<'a> {
    vocabulary: &'a Vocabulary,
    /// Where reading has got to, for the message if it fails.
    within: &'a mut Option<String>,
}

impl<'de> Visitor<'de> for Images<'_> {
    type Value = Vec<Scene>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map from image names to lists of annotations")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Vec<Scene>, A::Error> {
        let mut scenes = Vec::new();
        while let Some(id) = map.next_key::<String>()? {
            *self.within = Some(describe(&id));
            let annotations: Vec<Annotation> = map.next_value()?;
            *self.within = Some(format!("after {}", describe(&id)));
            scenes.push(scene(id.clone(), &annotations, self.vocabulary).map_err(|cause| {
                *self.within = Some(describe(&id));
                A::Error::custom(cause)
            })?);
        }
        Ok(scenes)
    }
}

fn scene(id: String, annotations: &[Annotation], vocabulary: &Vocabulary) -> std::result::Result<Scene, String> {
    let mut objects: IndexMap<_, Object, FxBuildHasher> = IndexMap::default();
    let mut relation = |annotation: &Annotation| {
        let mut object = |end: &End, role: &str| {
            let [top, bottom, left, right] = end.bbox;
            let edges = [left, top, right, bottom];
            if let Some(fault) = box_fault(edges, "[ymin, ymax, xmin, xmax]") {
                return Err(format!("the box of its {role} {fault}"));
            }
            let class = index(end.category, "class", &vocabulary.classes)?;
            let object = Object { class, edges, score: 1.0 };
            Ok(objects.insert_full((class, edges.map(f64::to_bits)), object).0 as u32)
        };
        let pair = [object(&annotation.subject, "subject")?, object(&annotation.object, "object")?];
        Ok(Relation { pair, predicate: index(annotation.predicate, "predicate", &vocabulary.predicates)? })
    };
    let relations = annotations.iter().enumerate().map(|(position, annotation)| {
        relation(annotation).map_err(|cause: String| format!("annotation {}: {cause}", position + 1))
    });
    let relations = relations.collect::<std::result::Result<_, _>>()?;
    Ok(Scene::new(id, objects.into_values().collect(), Some(relations), &[]))
}

fn index(index: i64, what: &str, labels: &Labels) -> std::result::Result<u32, String> {
    u32::try_from(index).ok().filter(|&index| (index as usize) < labels.len()).ok_or_else(|| {
        format!("{what} index {index} is out of range: the {what} list has {} names, counted from 0", labels.len())
    })
}
