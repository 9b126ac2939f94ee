//! An ordered list of names, with the loose matching that the language gives labels.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::json;
use crate::base::diagnostic::{Code, Diagnostic, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Labels {
    names: Vec<String>,
    by_folded: FxHashMap<String, Vec<u32>>,
}

#[derive(Debug, PartialEq)]
pub enum Lookup {
    Found(u32),
    /// Several labels differ from the name only in case or underscores.
    Ambiguous(Vec<String>),
    Missing,
}

impl Labels {
    /// Reads a JSON list of names.
    pub fn read(path: &Path) -> Result<Self> {
        let names: Vec<String> = json::read(path, "a JSON list of names")?;
        let mut labels = Self::default();
        for (index, name) in names.iter().enumerate() {
            if let Err(first) = labels.push(name.trim()) {
                let message = format!("`{name}` is listed twice in `{}`, at {first} and {index}", path.display());
                return Err(Diagnostic::error(Code::Data, path, message).into());
            }
        }
        Ok(labels)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The index of the new name, or as an error the index that it already has.
    pub fn push(&mut self, name: &str) -> std::result::Result<u32, u32> {
        if let Some(index) = self.exact(name) {
            return Err(index);
        }
        let index = self.names.len() as u32;
        self.by_folded.entry(fold(name)).or_default().push(index);
        self.names.push(name.to_owned());
        Ok(index)
    }

    pub fn exact(&self, name: &str) -> Option<u32> {
        self.alike(name).iter().copied().find(|&index| self.names[index as usize] == name)
    }

    pub fn find(&self, name: &str) -> Lookup {
        match (self.exact(name), self.alike(name)) {
            (Some(index), _) | (None, &[index]) => Lookup::Found(index),
            (None, []) => Lookup::Missing,
            (None, several) => Lookup::Ambiguous(several.iter().map(|&index| self[index].to_owned()).collect()),
        }
    }

    /// Two labels that differ only in case or underscores, for each such label after the first.
    pub fn near_duplicates(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names.iter().map(|name| (&self[self.alike(name)[0]], name.as_str())).filter(|(first, name)| first != name)
    }

    fn alike(&self, name: &str) -> &[u32] {
        self.by_folded.get(&fold(name)).map_or(&[], Vec::as_slice)
    }
}

fn fold(name: &str) -> String {
    lower_case(name).replace('_', " ")
}

/// Also composes accents, which macOS stores apart from their letters.
pub(super) fn lower_case(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() || is_nfc(&lower) { lower } else { lower.nfc().collect() }
}

impl std::ops::Index<u32> for Labels {
    type Output = str;

    fn index(&self, index: u32) -> &str {
        &self.names[index as usize]
    }
}

/// Repeats are dropped.
impl From<Vec<String>> for Labels {
    fn from(names: Vec<String>) -> Self {
        let mut labels = Self::default();
        for name in &names {
            let _ = labels.push(name);
        }
        labels
    }
}

impl From<Labels> for Vec<String> {
    fn from(labels: Labels) -> Self {
        labels.names
    }
}
