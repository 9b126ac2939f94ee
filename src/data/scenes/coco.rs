//! COCO's detections or annotated boxes. They have no relations, so every pair of objects is asked about.

use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::names::Names;
use super::stream::{self, Id};
use super::{Checked, Object, Scene, describe};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::json;

const LAYOUT: &str = r#"the file should hold {"images": [{"id": 1}], "categories": [{"id": 7, "name": "hat"}], "annotations": [{"image_id": 1, "category_id": 7, "bbox": [0, 0, 9, 9], "score": 0.9}]}"#;

/// In one image. Their pairs grow with the square.
const MAX_DETECTIONS: usize = 1000;

#[derive(Deserialize)]
#[serde(expecting = "an object with `images`, `categories` and `annotations`")]
struct File {
    images: Vec<Image>,
    categories: Vec<Category>,
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
#[serde(expecting = "an image with `id`")]
struct Image {
    id: Id,
    file_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a category with `id` and `name`")]
struct Category {
    id: Id,
    name: String,
}

#[derive(Deserialize)]
#[serde(expecting = "an annotation with `image_id`, `category_id` and `bbox`")]
struct Annotation {
    image_id: Id,
    category_id: Id,
    bbox: [f64; 4],
    score: Option<f64>,
}

pub fn read(path: &Path, names: &mut Names) -> Result<Vec<Scene>> {
    let problem = |within: Option<&str>, cause: &str| json::problem(path, within, cause, path.into());
    let (file, is_list) = stream::open(path)?;
    if is_list {
        return Err(problem(None, "a bare list of detections does not name its categories").help(LAYOUT).into());
    }
    let file: File = serde_json::from_reader(file).map_err(|error| json::explain(path, None, &error).help(LAYOUT))?;
    let mut categories = FxHashMap::default();
    let mut images = IndexMap::new();
    for Category { id, name } in &file.categories {
        if categories.insert(id, name).is_some_and(|other| other != name) {
            return Err(problem(None, &format!("two categories have the id {}", id.0)).into());
        }
    }
    for Image { id, file_name } in &file.images {
        if images.insert(id, (file_name.as_ref().unwrap_or(&id.0), Vec::new())).is_some() {
            return Err(problem(None, &format!("two images have the id {}", id.0)).into());
        }
    }
    for (number, Annotation { image_id, category_id, bbox, score }) in (1..).zip(&file.annotations) {
        let unlisted = |key: &str, id: &Id, list: &str| format!("its `{key}`, {}, is not among the `{list}`", id.0);
        let mut add = || -> Checked<()> {
            let (_, objects) = images.get_mut(image_id).ok_or_else(|| unlisted("image_id", image_id, "images"))?;
            let name = categories.get(category_id).ok_or_else(|| unlisted("category_id", category_id, "categories"))?;
            objects.extend(names.classes.select(name)?.map(|class| Object::sized(class, *bbox, *score)).transpose()?);
            Ok(())
        };
        add().map_err(|cause| problem(Some(&format!("annotation {number}")), &cause))?;
    }
    let scene = |(id, objects): (&String, Vec<Object>)| {
        if objects.len() > MAX_DETECTIONS {
            let cause = format!("it has {} objects, and the limit is {MAX_DETECTIONS}", objects.len());
            let error = Diagnostic { code: Code::Limit, ..problem(Some(&describe(id)), &cause) };
            return Err(error.help("leave out the detections with low scores").into());
        }
        let pairs = crate::data::distinct_pairs(objects.len()).collect();
        Ok(Scene { pairs, ..Scene::new(id.clone(), objects, None, &[]) })
    };
    images.into_values().map(scene).collect()
}
