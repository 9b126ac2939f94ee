//! Files that a command writes where the user asks.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::inputs::InputFiles;
use crate::diagnostic::{Diagnostic, Result};

/// A path that is no input and can be written. It is claimed before the work, and touched only after it.
pub struct Output(PathBuf);

impl Output {
    pub fn claim(path: &Path, inputs: &InputFiles) -> Result<Self> {
        inputs.refuse(path)?;
        check_writable(path).map_err(|error| Diagnostic::io(path, "write", &error))?;
        Ok(Self(path.to_owned()))
    }

    /// Fails if two outputs of one command would replace each other.
    pub fn require_distinct<'a>(outputs: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let mut earlier: Vec<&Self> = Vec::new();
        for output in outputs {
            if earlier.iter().any(|other| other.is_same_file(output)) {
                return Err(Diagnostic::io(&output.0, "write", &"two outputs would go to this one file").into());
            }
            earlier.push(output);
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        let written = File::create(&self.0).map(|file| BufWriter::with_capacity(1 << 16, file)).and_then(|mut file| {
            write(&mut file)?;
            file.flush()
        });
        Ok(written.map_err(|error| Diagnostic::io(&self.0, "write", &error))?)
    }

    fn is_same_file(&self, other: &Self) -> bool {
        let is_same = |left: &Path, right: &Path| same_file::is_same_file(left, right).unwrap_or(false);
        if self.0.exists() {
            return self.0.is_file() && other.0.is_file() && is_same(&self.0, &other.0);
        }
        self.0.file_name() == other.0.file_name() && is_same(folder_of(&self.0), folder_of(&other.0))
    }
}

fn check_writable(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() || metadata.is_dir() => File::options().write(true).open(path).map(drop),
        // Opening and closing a pipe would end its reader.
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            tempfile::Builder::new().make_in(folder_of(path), |trial| File::create_new(trial)).map(drop)
        }
        Err(error) => Err(error),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
