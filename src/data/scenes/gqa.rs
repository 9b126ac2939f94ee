//! GQA's scene graphs: a map of images, each with a map of objects that list their relations.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use super::graph::Graph;
use super::names::Names;
use super::stream::{self, Id};
use super::{Checked, Object, Scene};
use crate::base::diagnostic::Result;

const LAYOUT: &str = r#"{"1": {"objects": {"5": {"name": "hat", "x": 0, "y": 0, "w": 9, "h": 9, "relations": [{"name": "on", "object": "6"}]}}}}"#;

#[derive(Deserialize)]
#[serde(expecting = "an image with `objects`")]
struct Image {
    objects: IndexMap<String, Node>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `name`, `x`, `y`, `w` and `h`")]
struct Node {
    name: String,
    x: f64,
    y: f64,
    w: f64,
    h: f64,
    relations: Edges,
}

/// The published files have lists, and the publisher's example has a map.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`relations` must be a list or a map of entries with `name` and `object`")]
enum Edges {
    List(Vec<Edge>),
    Map(IndexMap<String, Edge>),
}

#[derive(Deserialize)]
struct Edge {
    name: String,
    object: Id,
}

pub fn read(path: &Path, names: &mut Names) -> Result<Vec<Scene>> {
    stream::keyed(path, LAYOUT, |id, image: Image| Ok(graph(&image.objects, names)?.finish(id)))
}

fn graph(nodes: &IndexMap<String, Node>, names: &mut Names) -> Checked<Graph> {
    let mut graph = Graph::default();
    let mut add = |(id, &Node { ref name, x, y, w, h, .. }): (&String, &Node)| {
        let object = names.classes.select(name)?.map(|class| Object::sized(class, [x, y, w, h], None)).transpose();
        let object = object.map_err(|cause| format!("object `{id}`: {cause}"))?;
        Ok(object.map(|object| graph.object(Some(Id(id.clone())), object)))
    };
    let indices: Vec<_> = nodes.iter().map(&mut add).collect::<Checked<_>>()?;
    for ((id, node), &subject) in nodes.iter().zip(&indices) {
        let edges: Vec<_> = match &node.relations {
            Edges::List(edges) => edges.iter().collect(),
            Edges::Map(edges) => edges.values().collect(),
        };
        for Edge { name, object: Id(target) } in edges {
            let missing = || format!("object `{id}` is related to `{target}`, which is not among the image's objects");
            let object = indices[nodes.get_index_of(target).ok_or_else(missing)?];
            graph.relate(subject, names.predicates.select(name)?, object);
        }
    }
    Ok(graph)
}
