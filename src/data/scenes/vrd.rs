//! The VRD annotation format: a map from each image's name to its triples.
//!
//! Objects have no identity in the file, so the same class and box mean the same object.

use std::path::Path;

use serde::Deserialize;

use super::graph::Graph;
use super::names::Names;
use super::{Checked, Index, Object, Scene, stream};
use crate::base::diagnostic::Result;

const LAYOUT: &str = r#"{"1.jpg": [{"predicate": 0, "subject": {"category": 0, "bbox": [...]}, "object": {...}}]}"#;

#[derive(Deserialize)]
#[serde(expecting = "an annotation with `subject`, `predicate` and `object`")]
struct Annotation {
    subject: End,
    predicate: Index,
    object: End,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `category` and `bbox`")]
struct End {
    category: Index,
    bbox: [f64; 4],
}

pub fn read(path: &Path, names: &mut Names) -> Result<Vec<Scene>> {
    stream::keyed(path, LAYOUT, |id, annotations: Vec<Annotation>| {
        let mut graph = Graph::default();
        for (number, annotation) in (1..).zip(&annotations) {
            add(&mut graph, annotation, names).map_err(|cause| format!("annotation {number}: {cause}"))?;
        }
        Ok(graph.finish(id))
    })
}

fn add(graph: &mut Graph, annotation: &Annotation, names: &Names) -> Checked<()> {
    let mut end = |&End { category, bbox: [top, bottom, left, right] }: &End, role: &str| {
        let class = names.classes.numbered(category)?;
        let object = Object::checked(class, [left, top, right, bottom], "[ymin, ymax, xmin, xmax]", None);
        object.map(|object| graph.object(None, object)).map_err(|cause| format!("the {role}: {cause}"))
    };
    let subject = end(&annotation.subject, "subject")?;
    let object = end(&annotation.object, "object")?;
    graph.relate(Some(subject), Some(names.predicates.numbered(annotation.predicate)?), Some(object));
    Ok(())
}
