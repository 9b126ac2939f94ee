//! Open Images' visual relationships: a CSV row for each, with coordinates from 0 to 1.

use std::path::Path;

use indexmap::IndexMap;

use super::graph::Graph;
use super::names::Names;
use super::{Checked, Object, Scene};
use crate::base::diagnostic::Result;
use crate::data::table::{for_each_record, number};

/// The image and the predicate, then each end's class and edges.
const COLUMNS: [&str; 12] = [
    "ImageID",
    "RelationshipLabel",
    "LabelName1",
    "XMin1",
    "YMin1",
    "XMax1",
    "YMax1",
    "LabelName2",
    "XMin2",
    "YMin2",
    "XMax2",
    "YMax2",
];
const SUBJECT: usize = 2;
const OBJECT: usize = 7;

/// In such a row the second label is an attribute of the first, and not an object.
const ATTRIBUTE: &str = "is";

pub fn read(path: &Path, names: &mut Names) -> Result<Vec<Scene>> {
    let mut graphs: IndexMap<String, Graph> = IndexMap::new();
    for_each_record(path, COLUMNS, |cells| {
        let [id, predicate, ..] = cells;
        if id.is_empty() {
            return Err(format!("`{}` is empty", COLUMNS[0]));
        }
        let graph = graphs.entry(id.to_owned()).or_default();
        let subject = end(&cells, SUBJECT, names)?.map(|object| graph.object(None, object));
        if !predicate.eq_ignore_ascii_case(ATTRIBUTE) {
            let object = end(&cells, OBJECT, names)?.map(|object| graph.object(None, object));
            graph.relate(subject, names.predicates.select(predicate)?, object);
        }
        Ok(())
    })?;
    Ok(graphs.into_iter().map(|(id, graph)| graph.finish(id)).collect())
}

/// The object whose class is in the column numbered `first`.
fn end(cells: &[&str], first: usize, names: &mut Names) -> Checked<Option<Object>> {
    let mut edges = [0.0; 4];
    for (edge, column) in edges.iter_mut().zip(first + 1..) {
        let wrong = || format!("`{}` in column `{}` is not a number from 0 to 1", cells[column], COLUMNS[column]);
        *edge = number(cells[column]).filter(|number| (0.0..=1.0).contains(number)).ok_or_else(wrong)?;
    }
    let object = names
        .classes
        .select(cells[first])?
        .map(|class| Object::checked(class, edges, "XMin to XMax, YMin to YMax", None));
    object.transpose().map_err(|cause| format!("the object of `{}`: {cause}", COLUMNS[first]))
}
