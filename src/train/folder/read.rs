//! Opens a saved model.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::replace::locate;
use super::{FORMAT_VERSION, MANIFEST, Manifest, Origin, WEIGHTS};
use crate::base::diagnostic::{Code, Diagnostic, Error, Result};
use crate::base::source::{Source, read_text};
use crate::data::Schema;
use crate::lang::program::Program;
use crate::lang::settings::Settings;
use crate::lang::syntax::parse_override;
use crate::lang::{self, Modules};

/// A model folder whose version and checksum are in order.
pub struct Saved {
    folder: PathBuf,
    pub(super) manifest: Manifest,
    pub weights: Vec<u8>,
}

impl Saved {
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u64,
        }

        let path = &locate(folder, MANIFEST);
        let text = read_text(path).map_err(|error| {
            Diagnostic::io(path, "read", &error).help("`--model` takes a folder that `lensrc train` wrote")
        })?;
        let Versioned { format_version } = serde_json::from_str(&text).map_err(|error| damaged(path, &error))?;
        if !(1..=FORMAT_VERSION).contains(&format_version) {
            return Err(too_new(
                path,
                &format!("has format version {format_version}, and this lensr reads versions 1 to {FORMAT_VERSION}"),
            )
            .into());
        }
        let manifest: Manifest = serde_json::from_str(&text).map_err(|error| damaged(path, &error))?;
        let weights = checked(&locate(folder, WEIGHTS), manifest.weights_crc32)?;
        Ok(Self { folder: folder.to_owned(), manifest, weights })
    }

    pub fn file(&self, name: &str, checksum: u32) -> Result<Vec<u8>> {
        checked(&locate(&self.folder, name), checksum)
    }

    pub fn kind(&self) -> &str {
        &self.manifest.kind
    }

    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.manifest.details.get()).map_err(|error| self.damaged(&error))?)
    }

    pub fn program(&self, schema: impl FnOnce(&Modules) -> Schema) -> Result<(Program, Origin)> {
        let Manifest { rules, overrides, weights, .. } = &self.manifest;
        let sources: Vec<_> =
            rules.iter().map(|module| (module.name.clone(), Source::new(&module.name, &module.text))).collect();
        let (key, main) = sources.first().ok_or_else(|| self.damaged(&"it holds no rules"))?;
        let loader =
            |key: &str| Ok(sources.iter().find(|(known, _)| known == key).ok_or(io::ErrorKind::NotFound)?.1.clone());
        let mut diagnostics = vec![];
        let modules = Modules::load(key, main.clone(), &loader, &mut diagnostics);
        let parsed = overrides.iter().map(|text| parse_override(text)).collect::<Result<Vec<_>>>()?;
        let settings = Settings::read(&modules, &parsed, &mut diagnostics);
        let Some(mut program) = lang::check(&modules, settings, schema(&modules), &mut diagnostics) else {
            diagnostics.insert(0, self.damaged(&"its rules have errors"));
            return Err(Error { diagnostics });
        };
        for rule in program.rules.iter_mut().filter(|rule| !rule.is_hard()) {
            rule.weight = weights.get(&rule.name).copied().filter(|&weight| weight > 0.0).unwrap_or(rule.weight);
        }
        Ok((program, Origin { sources, overrides: overrides.clone(), run: self.manifest.run.clone() }))
    }

    pub fn mismatch(&self) -> Diagnostic {
        self.damaged(&"its rules, vocabulary and weights do not match")
    }

    pub fn damaged_weights(&self, cause: &str) -> Diagnostic {
        damaged(&self.folder.join(WEIGHTS), &cause)
    }

    pub fn too_new(&self, problem: &str) -> Diagnostic {
        too_new(&self.folder.join(MANIFEST), problem)
    }

    fn damaged(&self, cause: &dyn std::fmt::Display) -> Diagnostic {
        damaged(&self.folder.join(MANIFEST), cause)
    }
}

fn checked(path: &Path, checksum: u32) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(|error| Diagnostic::io(path, "read", &error))?;
    if crc32fast::hash(&bytes) != checksum {
        return Err(damaged(path, &format!("its checksum is not the one in `{MANIFEST}`")).into());
    }
    Ok(bytes)
}

fn too_new(path: &Path, problem: &str) -> Diagnostic {
    Diagnostic::error(Code::Model, path, format!("`{}` {problem}", path.display())).help("upgrade lensr")
}

fn damaged(path: &Path, cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::Model, path, format!("`{}` is damaged: {cause}", path.display()))
}
