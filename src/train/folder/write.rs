//! Claims a folder, and saves a model in it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::inventory::{Inventory, signed};
use super::replace::{recover, rehearse, replace_file, replace_model};
use super::{CHECKPOINT, FORMAT_VERSION, Manifest, Origin, REPORT, Saved, SavedModule, WEIGHTS, names};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::lang::program::Program;
use crate::project::{InputFiles, Project};
use crate::train::fingerprint::Fingerprint;

/// Writing more than this, only to see that it fits, would delay the training.
const MAX_REHEARSED_BYTES: u64 = 128 << 20;

/// A folder that a model may be saved in. It is claimed before training, so that a run cannot end
/// with nowhere to save, and removed again if it was made for nothing.
pub struct Destination {
    pub folder: PathBuf,
    may_overwrite: bool,
    pub(in crate::train) is_resumed: bool,
    is_new: bool,
    /// Keeps other runs out. `None` where a folder cannot be locked.
    lock: Option<File>,
}

impl Destination {
    pub fn at(folder: &Path, may_overwrite: bool) -> Result<Self> {
        let is_new = !folder.exists();
        fs::create_dir_all(folder).map_err(|error| Diagnostic::io(folder, "write to", &error))?;
        Self::claim(folder, may_overwrite, is_new)
    }

    /// The folder of a run that may have been interrupted at any point, even before it began.
    pub fn resumed(folder: &Path) -> Result<Self> {
        let mut destination = Self::at(folder, true)?;
        destination.is_resumed = true;
        Ok(destination)
    }

    /// The first free folder among `parent/name-1`, `parent/name-2` and so on.
    pub fn fresh(parent: &Path, name: &str) -> Result<Self> {
        fs::create_dir_all(parent).map_err(|error| Diagnostic::io(parent, "create", &error))?;
        let claim = |number: u64| {
            let folder = parent.join(format!("{name}-{number}"));
            match fs::create_dir(&folder) {
                Ok(()) => Some(Self::claim(&folder, false, true)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
                Err(error) => Some(Err(Diagnostic::io(&folder, "create", &error).into())),
            }
        };
        (1..).find_map(claim).expect("some number is free")
    }

    fn claim(folder: &Path, may_overwrite: bool, is_new: bool) -> Result<Self> {
        let lock = lock(folder)?;
        let destination = Self { folder: folder.to_owned(), may_overwrite, is_resumed: false, is_new, lock };
        recover(folder)?;
        destination.require_leave_to_overwrite()?;
        rehearse(folder, 1)?;
        Ok(destination)
    }

    fn require_leave_to_overwrite(&self) -> Result<()> {
        let folder = self.folder.as_path();
        if self.may_overwrite || !Inventory::read(folder).holds_model() {
            return Ok(());
        }
        let error = Diagnostic::error(Code::File, folder, format!("`{}` already holds a model", folder.display()));
        Err(error.help("choose another `--out`, or pass `--overwrite`").into())
    }

    /// Fails if saving the project's model would replace or remove one of its inputs, or a file that is not lensr's.
    pub(in crate::train) fn admit(&self, project: &Project, inputs: &InputFiles) -> Result<()> {
        let inventory = Inventory::read(&self.folder);
        let written = names::written_for(project);
        written.iter().chain(&inventory.own_files()).try_for_each(|name| inputs.refuse(&self.folder.join(name)))?;
        written.iter().try_for_each(|name| inventory.require_replaceable(name))
    }

    /// Fails if the folder has no room for this many 32-bit weights, besides the files `others`.
    pub(in crate::train) fn require_room(&self, weights: usize, others: &[(String, Vec<u8>)]) -> Result<()> {
        let others: usize = others.iter().map(|(_, bytes)| bytes.len()).sum();
        let size = weights.saturating_mul(size_of::<f32>()).saturating_add(others);
        rehearse(&self.folder, MAX_REHEARSED_BYTES.min(size as u64))
    }

    pub(in crate::train) fn replaces_checkpoint(&self) -> bool {
        self.may_overwrite && !self.is_resumed
    }

    /// Whether a run that is being resumed has nothing left to do. It fails if the model is another run's.
    pub(in crate::train) fn is_finished(&self, run: &Fingerprint) -> Result<bool> {
        if !self.is_resumed || self.folder.join(CHECKPOINT).exists() || !Inventory::read(&self.folder).holds_model() {
            return Ok(false);
        }
        run.require(&Saved::read(&self.folder)?.manifest.run.unwrap_or_default(), &self.folder).map(|()| true)
    }

    /// `others` are further files, by name. The files of an earlier model that this one lacks are removed.
    pub(in crate::train) fn save(
        &self,
        kind: &str,
        program: &Program,
        origin: &Origin,
        details: &impl Serialize,
        weights: &[u8],
        others: &[(String, Vec<u8>)],
    ) -> Result<()> {
        let learned = program.rules.iter().filter(|rule| program.settings.train.learn_weights && !rule.is_hard());
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            lensr_version: env!("CARGO_PKG_VERSION").to_owned(),
            rules: origin
                .sources
                .iter()
                .map(|(key, source)| SavedModule { name: key.clone(), text: source.text.clone() })
                .collect(),
            overrides: origin.overrides.clone(),
            weights: learned.map(|rule| (rule.name.clone(), rule.weight)).collect(),
            kind: kind.to_owned(),
            details: serde_json::value::to_raw_value(details).expect("the details are plain data"),
            weights_crc32: crc32fast::hash(weights),
            files: others.iter().map(|(name, bytes)| (name.clone(), crc32fast::hash(bytes))).collect(),
            run: origin.run.clone(),
        };
        let manifest = serde_json::to_vec(&manifest).expect("the manifest is plain data");
        let mut files = vec![(WEIGHTS, weights)];
        files.extend(others.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())));
        recover(&self.folder)?;
        self.require_leave_to_overwrite()?;
        replace_model(&self.folder, &manifest, &files)
    }

    pub fn save_report(&self, page: &str) -> Result<()> {
        self.replace(REPORT, signed(page).as_bytes())
    }

    /// Writes one file whole, or not at all.
    pub(in crate::train) fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        replace_file(&self.folder, name, bytes)
    }
}

fn lock(folder: &Path) -> Result<Option<File>> {
    let Ok(handle) = File::open(folder) else { return Ok(None) };
    match handle.try_lock() {
        Ok(()) => Ok(Some(handle)),
        Err(TryLockError::Error(_)) => Ok(None),
        Err(TryLockError::WouldBlock) => {
            let error = Diagnostic::io(folder, "save to", &"another run is training into it");
            Err(error.help("wait for that run, or choose another `--out`").into())
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_new {
            // Fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(&self.folder);
        }
        // Closing is not enough, since a forked process may share the handle.
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }
}
