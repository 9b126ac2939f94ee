//! Replaces the files of one model with those of another, so that the folder opens as either at every instant.
//!
//! Each new file is first written under its name with [`PENDING`] in front. The arrival of the pending `model.json`,
//! which comes last, commits the save: from then on readers prefer pending files. Those then take their own names,
//! `model.json` last again, and whoever next claims the folder completes what a kill left undone.
//!
//! Only plain renames of files are used. Many file systems have no hard links, and some cannot rename a folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::MANIFEST;
use super::inventory::{Inventory, file_names, read_manifest};
use crate::base::diagnostic::{Diagnostic, Error, Result};

/// Starts the name of a file that is still being written.
const STAGED: &str = ".lensr-staged-";

/// Starts the name of a whole file that waits for its own name.
const PENDING: &str = ".lensr-pending-";

/// Where the model's file `name` is at present.
pub fn locate(folder: &Path, name: &str) -> PathBuf {
    let waiting = pending(folder, name);
    if is_committed(folder) && waiting.exists() { waiting } else { folder.join(name) }
}

/// `others` are all the files but `model.json`, by name.
pub fn replace_model(folder: &Path, manifest: &[u8], others: &[(&str, &[u8])]) -> Result<()> {
    let commit = || {
        others.iter().try_for_each(|(name, bytes)| write_whole(folder, &pending(folder, name), bytes))?;
        sync(folder);
        write_whole(folder, &pending(folder, MANIFEST), manifest)
    };
    if let Err(error) = commit() {
        remove_leftovers(folder);
        return Err(cannot_save(folder, &error));
    }
    complete(folder)
}

/// Writes one file whole, or not at all.
pub fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    Inventory::read(folder).require_replaceable(name)?;
    write_whole(folder, &folder.join(name), bytes).map_err(|error| cannot_save(folder, &error))
}

/// Completes a save that was committed, and clears away one that was not.
pub fn recover(folder: &Path) -> Result<()> {
    if is_committed(folder) {
        complete(folder)?;
    }
    remove_leftovers(folder);
    Ok(())
}

/// Does what a save does, with a file of `size` bytes, and leaves nothing behind.
pub fn rehearse(folder: &Path, size: u64) -> Result<()> {
    let attempt = || {
        let replaced = stage(folder, io::empty())?.into_temp_path();
        stage(folder, io::repeat(0).take(size))?.persist(&replaced)?;
        replaced.close()
    };
    attempt().map_err(|error| cannot_save(folder, &error))
}

fn complete(folder: &Path) -> Result<()> {
    let earlier = Inventory::read(folder);
    let names = file_names(folder);
    let mut waiting: Vec<_> = names.iter().filter_map(|name| name.strip_prefix(PENDING)).collect();
    waiting.sort_by_key(|&name| name == MANIFEST);
    for name in &waiting {
        earlier.require_replaceable(name).map_err(|mut error| {
            let help =
                "the new model is saved, and can be used; move this file away, and `--resume` will put it in order";
            error.diagnostics[0].help = Some(help.to_owned());
            error
        })?;
    }
    let manifest = read_manifest(&pending(folder, MANIFEST)).unwrap_or_default();
    let is_kept = |name: &str| [MANIFEST, super::WEIGHTS].contains(&name) || manifest["files"].get(name).is_some();
    let rearrange = || {
        sync(folder);
        for stale in earlier.own_files().iter().filter(|name| !is_kept(name)) {
            fs::remove_file(folder.join(stale))?;
        }
        for name in waiting {
            fs::rename(pending(folder, name), folder.join(name))?;
            sync(folder);
        }
        Ok(())
    };
    rearrange().map_err(|error| cannot_save(folder, &error))
}

fn remove_leftovers(folder: &Path) {
    for name in file_names(folder).iter().filter(|name| name.starts_with(STAGED) || name.starts_with(PENDING)) {
        // One that cannot be removed shows up as an error when the folder is written.
        let _ = fs::remove_file(folder.join(name));
    }
}

fn is_committed(folder: &Path) -> bool {
    pending(folder, MANIFEST).exists()
}

fn pending(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{PENDING}{name}"))
}

fn write_whole(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    stage(folder, bytes)?.persist(path)?;
    Ok(())
}

fn stage(folder: &Path, mut content: impl Read) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix(STAGED).make_in(folder, |path| File::create_new(path))?;
    io::copy(&mut content, file.as_file_mut())?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Keeps renames in order through a loss of power, on the systems that can.
fn sync(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn cannot_save(folder: &Path, error: &io::Error) -> Error {
    Diagnostic::io(folder, "save to", error).into()
}
