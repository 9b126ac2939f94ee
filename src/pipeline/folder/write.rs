//! Claims a folder, and saves a model in it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{CHECKPOINT, FORMAT_VERSION, MANIFEST, Manifest, Origin, Saved, SavedModule, WEIGHTS};
use crate::check::program::Program;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::pipeline::fingerprint::Fingerprint;

/// Starts the name of a file that is still being written.
const STAGED: &str = ".lensr-staged-";

/// A folder that a model may be saved in. It is claimed before training, so that a run cannot end
/// with nowhere to save, and removed again if it was made for nothing.
pub struct Destination {
    pub folder: PathBuf,
    may_overwrite: bool,
    pub(in crate::pipeline) is_resumed: bool,
    is_new: bool,
}

impl Destination {
    pub fn at(folder: &Path, may_overwrite: bool) -> Result<Self> {
        if !may_overwrite && [MANIFEST, WEIGHTS].iter().any(|name| folder.join(name).exists()) {
            let error = Diagnostic::error(Code::File, folder, format!("`{}` already holds a model", folder.display()));
            return Err(error.help("choose another `--out`, or pass `--overwrite`").into());
        }
        let is_new = !folder.exists();
        let destination = Self { folder: folder.to_owned(), may_overwrite, is_resumed: false, is_new };
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .map_err(|error| Diagnostic::io(folder, "write to", &error))?;
        Ok(destination)
    }

    /// The folder of a run that may have been interrupted at any point, even before it began.
    pub fn resumed(folder: &Path) -> Result<Self> {
        let mut destination = Self::at(folder, true)?;
        destination.is_resumed = true;
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(STAGED))
            .for_each(|entry| _ = fs::remove_file(entry.path()));
        Ok(destination)
    }

    pub(in crate::pipeline) fn replaces_checkpoint(&self) -> bool {
        self.may_overwrite && !self.is_resumed
    }

    /// Whether a run that is being resumed has nothing left to do. It fails if the model is another run's.
    pub(in crate::pipeline) fn is_finished(&self, run: &Fingerprint) -> Result<bool> {
        if !self.is_resumed
            || self.folder.join(CHECKPOINT).exists()
            || ![MANIFEST, WEIGHTS].iter().any(|name| self.folder.join(name).exists())
        {
            return Ok(false);
        }
        run.require(&Saved::read(&self.folder)?.manifest.run.unwrap_or_default(), &self.folder).map(|()| true)
    }

    /// The first free folder among `parent/name-1`, `parent/name-2` and so on.
    pub fn fresh(parent: &Path, name: &str) -> Result<Self> {
        fs::create_dir_all(parent).map_err(|error| Diagnostic::io(parent, "create", &error))?;
        let claim = |number: u64| {
            let folder = parent.join(format!("{name}-{number}"));
            match fs::create_dir(&folder) {
                Ok(()) => Some(Ok(Self { folder, may_overwrite: false, is_resumed: false, is_new: true })),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
                Err(error) => Some(Err(Diagnostic::io(&folder, "create", &error).into())),
            }
        };
        (1..).find_map(claim).expect("some number is free")
    }

    /// `others` are further files, by name.
    pub(in crate::pipeline) fn save(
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
            run: origin.run.clone(),
        };
        let manifest = serde_json::to_vec(&manifest).expect("the manifest is plain data");
        let others = others.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
        self.write(
            &[(WEIGHTS, weights), (MANIFEST, &manifest)].into_iter().chain(others).collect::<Vec<_>>(),
            self.may_overwrite,
        )
    }

    /// Writes one file whole, or not at all.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.write(&[(name, bytes)], true)
    }

    /// Writes all files in full before any takes its name, so a full disk leaves an earlier model whole.
    fn write(&self, files: &[(&str, &[u8])], may_overwrite: bool) -> Result<()> {
        let stage = |&(name, bytes): &(&str, &[u8])| {
            let mut file =
                tempfile::Builder::new().prefix(STAGED).make_in(&self.folder, |path| fs::File::create_new(path))?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            Ok((file, self.folder.join(name)))
        };
        let commit = |(file, path): (tempfile::NamedTempFile, PathBuf)| {
            if may_overwrite { file.persist(path) } else { file.persist_noclobber(path) }
                .map(drop)
                .map_err(|error| error.error)
        };
        let staged = files.iter().map(stage).collect::<io::Result<Vec<_>>>();
        Ok(staged
            .and_then(|staged| staged.into_iter().try_for_each(commit))
            .map_err(|error| Diagnostic::io(&self.folder, "save to", &error))?)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_new {
            // Fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
