//! Starter projects.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Code, Diagnostic, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Template {
    #[default]
    Scenes,
    Table,
    Text,
}

impl Template {
    pub const NAMES: &[(&str, Self)] = &[("scenes", Self::Scenes), ("table", Self::Table), ("text", Self::Text)];

    /// The rule file comes first.
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Scenes => &[
                ("rules.lensr", include_str!("../../examples/street/rules.lensr")),
                ("train.jsonl", include_str!("../../examples/street/train.jsonl")),
                ("test.jsonl", include_str!("../../examples/street/test.jsonl")),
            ],
            Self::Text => &[
                ("rules.lensr", include_str!("../../examples/notes/rules.lensr")),
                ("notes.jsonl", include_str!("../../examples/notes/notes.jsonl")),
            ],
            Self::Table => &[
                ("rules.lensr", include_str!("../../examples/animals/rules.lensr")),
                ("train.csv", include_str!("../../examples/animals/train.csv")),
                ("test.csv", include_str!("../../examples/animals/test.csv")),
            ],
        }
    }
}

/// Writes a rule file and its data, and returns the rule file's path. Never overwrites.
pub fn init(folder: &Path, template: Template) -> Result<PathBuf> {
    let files: Vec<_> = template.files().iter().map(|(name, text)| (folder.join(name), text)).collect();
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let error = Diagnostic::error(Code::File, path.as_path(), format!("`{}` already exists", path.display()));
        return Err(error.help("choose another folder").into());
    }
    fs::create_dir_all(folder).map_err(|error| Diagnostic::io(folder, "create", &error))?;
    for (path, text) in &files {
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| Diagnostic::io(path, "write", &error))?;
    }
    Ok(files[0].0.clone())
}
