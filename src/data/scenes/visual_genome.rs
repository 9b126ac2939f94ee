//! Visual Genome's `relationships.json`, or an extract of it.

use std::path::Path;

use serde::Deserialize;

use super::graph::Graph;
use super::names::Names;
use super::stream::{self, Id};
use super::{Checked, Object, Scene};
use crate::base::diagnostic::Result;

const LAYOUT: &str = r#"[{"image_id": 1, "relationships": [{"predicate": "on", "subject": {"object_id": 5, "name": "hat", "x": 0, "y": 0, "w": 9, "h": 9}, "object": {...}}]}]"#;

#[derive(Deserialize)]
#[serde(expecting = "an image with `image_id` and `relationships`")]
struct Image {
    image_id: Id,
    relationships: Vec<Relationship>,
}

#[derive(Deserialize)]
#[serde(expecting = "a relationship with `subject`, `predicate` and `object`")]
struct Relationship {
    subject: End,
    predicate: String,
    object: End,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `name` or `names`, and `x`, `y`, `w` and `h`")]
struct End {
    object_id: Option<Id>,
    name: Option<String>,
    names: Option<Vec<String>>,
    x: f64,
    y: f64,
    w: f64,
    h: f64,
}

pub fn read(path: &Path, names: &mut Names) -> Result<Vec<Scene>> {
    let id = |image: &Image| image.image_id.0.clone();
    stream::listed(path, LAYOUT, id, |id, image| {
        let mut graph = Graph::default();
        for (number, relationship) in (1..).zip(image.relationships) {
            add(&mut graph, relationship, names).map_err(|cause| format!("relationship {number}: {cause}"))?;
        }
        Ok(graph.finish(id))
    })
}

fn add(graph: &mut Graph, relationship: Relationship, names: &mut Names) -> Checked<()> {
    let mut end = |End { object_id, name, names: aliases, x, y, w, h }| {
        let first = aliases.map(|aliases| aliases.into_iter().next().unwrap_or_default());
        let name = name.or(first).ok_or("it has neither `name` nor `names`")?;
        let object = names.classes.select(&name)?.map(|class| Object::sized(class, [x, y, w, h], None)).transpose()?;
        Checked::Ok(object.map(|object| graph.object(object_id, object)))
    };
    let subject = end(relationship.subject).map_err(|cause| format!("the subject: {cause}"))?;
    let object = end(relationship.object).map_err(|cause| format!("the object: {cause}"))?;
    graph.relate(subject, names.predicates.select(&relationship.predicate)?, object);
    Ok(())
}
