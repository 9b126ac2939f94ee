//! The keys of an object in JSON Lines that a program predicts.
//!
//! A label's possible values are known only once the program is checked, and a prediction needs no labels. So the
//! reader keeps each label as it is written, with its place, and whoever uses it checks it.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Scene, describe};
use crate::base::diagnostic::{Diagnostic, Place};
use crate::data::json;

pub const CLASS_KEY: &str = "class";

/// Whether the format leaves `key` of an object to the program.
pub fn is_further_key(key: &str) -> bool {
    ![CLASS_KEY, "box", "score"].contains(&key)
}

/// What a program reads of each object, beyond what every program does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    /// Then an object may lack its class.
    pub is_class_predicted: bool,
    /// The further keys that hold labels.
    pub labels: Vec<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectLabels {
    pub(super) path: Arc<Path>,
    /// Where the image starts.
    pub(super) line: usize,
    /// None is null. A class is here only if it is unknown, since any other is in its object.
    pub(super) list: Vec<ObjectLabel>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectLabel {
    pub object: usize,
    pub key: Arc<str>,
    pub value: Value,
}

impl Scene {
    pub fn object_labels(&self) -> &[ObjectLabel] {
        self.labels.as_ref().map_or(&[], |labels| &labels.list)
    }

    /// `label` is one of this image's.
    pub fn label_error(&self, label: &ObjectLabel, cause: &str) -> Diagnostic {
        let ObjectLabels { path, line, .. } = self.labels.as_deref().expect("the image has the label");
        let cause = format!("object {}: {cause}", label.object);
        json::problem(path, Some(&describe(&self.id)), &cause, Place::in_file(path, *line, 1))
    }
}
