//! Files that a command writes where the user asks.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::project::inputs::{InputFiles, are_same_file};

/// A path that is no input and can be written. It is claimed before the work, and touched only after it.
pub struct Output(PathBuf);

/// What an output holds. It replaces only a file of its own kind, so that a slip of the hand cannot cost data or a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    Page,
    Graph,
    Circuit,
    /// The names of a circuit's variables.
    Names,
    Predictions,
}

impl Output {
    pub fn claim(path: &Path, kind: OutputKind, inputs: &InputFiles) -> Result<Self> {
        inputs.refuse(path)?;
        check_writable(path).map_err(|error| Diagnostic::io(path, "write", &error))?;
        let has_content = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
        if has_content && !kind.is_in(path).map_err(|error| Diagnostic::io(path, "read", &error))? {
            let message = format!("cannot replace `{}`: it is not {}", path.display(), kind.description());
            let error = Diagnostic::error(Code::File, path, message);
            return Err(error.help("move it, or choose another place for the output").into());
        }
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
        if self.0.exists() {
            return self.0.is_file() && other.0.is_file() && are_same_file(&self.0, &other.0);
        }
        self.0.file_name() == other.0.file_name() && are_same_file(folder_of(&self.0), folder_of(&other.0))
    }
}

impl OutputKind {
    fn is_in(self, path: &Path) -> io::Result<bool> {
        let expected: &[u8] = match self {
            Self::Page => b"<!doctype html",
            Self::Predictions => b"{\"example\":",
            Self::Graph => b"digraph ",
            Self::Circuit => b"nnf ",
            Self::Names => b"{\n  \"1\": \"",
        };
        let mut start = Vec::new();
        File::open(path)?.take(expected.len() as u64).read_to_end(&mut start)?;
        // The user never names this file, so all of it must be as we write it.
        Ok(start.eq_ignore_ascii_case(expected) && (self != Self::Names || are_names(&fs::read(path)?)))
    }

    fn description(self) -> &'static str {
        match self {
            Self::Page => "an HTML page",
            Self::Predictions => "a file of predictions",
            Self::Graph => "a Graphviz graph",
            Self::Circuit => "a circuit",
            Self::Names => "the list of names that lensr writes beside a circuit",
        }
    }
}

/// A JSON object from each variable's number to its name.
pub(super) fn names_json<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let numbered: IndexMap<u32, _> = (1..).zip(names).collect();
    serde_json::to_vec_pretty(&numbered).expect("names are plain data")
}

fn are_names(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IndexMap<String, String>>(bytes).is_ok_and(|names| names_json(names.values()) == bytes)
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
