//! Checksums of all that a run depends on, so that it is never resumed as a different one.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crc32fast::Hasher;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::diagnostic::{Code, Diagnostic, Result, listed};
use crate::data::text::document_files;
use crate::project::inputs::data_names;
use crate::project::{Project, Request};

/// Each under the name that a message gives it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint(IndexMap<String, u32>);

impl Fingerprint {
    pub fn new(project: &Project, request: &Request, device: &str) -> Self {
        let settings = &project.program.settings;
        let mut all: IndexMap<_, _> = project
            .sources
            .iter()
            .map(|(key, source)| (key.clone(), crc32fast::hash(source.text.as_bytes())))
            .collect();
        let others = request.overrides.iter().filter(|it| !["train", "embedder"].contains(&it.block.text.as_str()));
        let others: Vec<_> = others.map(|it| &it.block.span.source.text).collect();
        let chosen = json!([
            without_default(&settings.train, "calibrate"),
            without_default(&settings.embedder, "examine"),
            others
        ]);
        all.insert("the settings".to_owned(), crc32fast::hash(chosen.to_string().as_bytes()));
        all.insert("the device".to_owned(), crc32fast::hash(device.as_bytes()));
        for name in data_names(settings, &project.folder) {
            let mut hasher = Hasher::new();
            let path = project.folder.join(&name);
            let is_corpus = settings.text().is_some() && path.is_dir();
            // A file that is needed and unreadable has been reported already.
            let _ = if is_corpus { add_documents(&path, &mut hasher) } else { add(&path, 0, &mut hasher) };
            all.insert(name.display().to_string(), hasher.finalize());
        }
        Self(all)
    }

    pub fn require(&self, earlier: &Self, folder: &Path) -> Result<()> {
        // Earlier releases left some files out, and the first had no checksums at all.
        let has_changed =
            |name: &str, own: &u32| earlier.0.get(name).map_or(earlier.0.is_empty(), |theirs| theirs != own);
        let changed = self.0.iter().filter(|(name, checksum)| has_changed(name, checksum)).map(|(name, _)| name);
        let changed =
            listed(changed, "and").replace("`the settings`", "the settings").replace("`the device`", "the device");
        if changed.is_empty() {
            return Ok(());
        }
        let error = Diagnostic::error(
            Code::Model,
            folder,
            format!("cannot resume `{}`: {changed} changed since it began", folder.display()),
        );
        Err(error.help("put back what changed, or start again without `--resume`").into())
    }
}

/// A block of settings, less a `flag` that is on. Runs that began before the flag existed behaved as if it were on,
/// and their checksums leave it out.
fn without_default(block: &impl Serialize, flag: &str) -> Value {
    let mut block = json!(block);
    if let Some(settings) = block.as_object_mut() {
        settings.retain(|key, value| key != flag || *value != true);
    }
    block
}

/// Each counts by its size and its id, which holds its label.
fn add_documents(folder: &Path, hasher: &mut Hasher) -> io::Result<()> {
    for (id, path) in document_files(folder).unwrap_or_default() {
        hasher.update(id.as_bytes());
        hasher.update(&path.metadata()?.len().to_le_bytes());
    }
    Ok(())
}

/// The files of a folder count by name and size, since it may hold gigabytes of photographs.
fn add(path: &Path, depth: usize, hasher: &mut Hasher) -> io::Result<()> {
    const DEEPEST: usize = 2;
    if path.is_dir() && depth < DEEPEST {
        let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        return entries.iter().try_for_each(|entry| add(entry, depth + 1, hasher));
    }
    if depth > 0 {
        hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        hasher.update(&path.metadata()?.len().to_le_bytes());
        return Ok(());
    }
    // A pipe has been read once already, and would never end.
    let (mut file, mut buffer) =
        (File::open(path.is_file().then_some(path).ok_or(io::ErrorKind::InvalidInput)?)?, vec![0; 1 << 16]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    Ok(())
}
