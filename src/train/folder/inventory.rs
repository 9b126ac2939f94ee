//! Tells the files that lensr wrote in a folder from everyone else's, by their content.
//!
//! A name proves nothing, and a file that the user has edited is the user's. `model.json` holds a checksum of each file
//! that was saved with it. The report differs from run to run, which `model.json` must not, so it carries its own.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::{CHECKPOINT, MANIFEST, REPORT, WEIGHTS, unlisted};
use crate::base::diagnostic::{Code, Diagnostic, Result};

const CHECKPOINT_START: &[u8] = br#"{"format_version":"#;

pub struct Inventory<'a> {
    folder: &'a Path,
    /// `None` if the folder has no `model.json` of ours. It is read loosely, since it may be of any version.
    manifest: Option<Value>,
}

impl<'a> Inventory<'a> {
    pub fn read(folder: &'a Path) -> Self {
        Self { folder, manifest: read_manifest(&folder.join(MANIFEST)) }
    }

    pub fn holds_model(&self) -> bool {
        self.manifest.is_some()
    }

    /// The names of the files that lensr wrote, apart from the checkpoint, in order.
    pub fn own_files(&self) -> Vec<String> {
        file_names(self.folder).into_iter().filter(|name| name != CHECKPOINT && self.is_own(name)).collect()
    }

    /// Fails if something that lensr did not write has this name.
    pub fn require_replaceable(&self, name: &str) -> Result<()> {
        let path = self.folder.join(name);
        if path.symlink_metadata().is_err() || self.is_own(name) {
            return Ok(());
        }
        let message = format!("cannot replace `{}`: lensr did not write it, or it has changed since", path.display());
        let error = Diagnostic::error(Code::File, path.as_path(), message);
        Err(error.help("move it out of the folder, or choose another `--out`").into())
    }

    fn is_own(&self, name: &str) -> bool {
        let path = &self.folder.join(name);
        if !path.is_file() {
            return false;
        }
        match (name, &self.manifest) {
            (CHECKPOINT, _) => starts_with(path, CHECKPOINT_START),
            (REPORT, _) if is_signed(path) => true,
            (_, None) => false,
            (MANIFEST, Some(_)) => true,
            (WEIGHTS, Some(manifest)) => has_checksum(path, &manifest["weights_crc32"]),
            (_, Some(manifest)) => match manifest.get("files") {
                Some(files) => has_checksum(path, &files[name]),
                None => unlisted::is_own(self.folder, name, manifest),
            },
        }
    }
}

pub fn read_manifest(path: &Path) -> Option<Value> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    let manifest: Value = serde_json::from_slice(&bytes).ok()?;
    let is_ours = ["format_version", "lensr_version", "weights_crc32"].iter().all(|key| manifest.get(key).is_some());
    is_ours.then_some(manifest)
}

/// In order. A name that is not Unicode is none of ours, and is left out.
pub fn file_names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The page, followed by a comment that holds its checksum.
pub fn signed(page: &str) -> String {
    format!("{page}{}", signature(page.as_bytes()))
}

fn signature(page: &[u8]) -> String {
    format!("<!-- lensr {:08x} -->\n", crc32fast::hash(page))
}

fn is_signed(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let (page, end) = bytes.split_at(bytes.len().saturating_sub(signature(&[]).len()));
    end == signature(page).as_bytes()
}

pub fn has_checksum(path: &Path, checksum: &Value) -> bool {
    checksum.is_u64() && fs::read(path).is_ok_and(|bytes| *checksum == crc32fast::hash(&bytes))
}

pub fn starts_with(path: &Path, start: &[u8]) -> bool {
    let mut found = vec![0; start.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok() && found == start
}
