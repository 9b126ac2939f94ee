//! What commands may do to the files around them, and how they read photographs.

mod kills;
mod model_folder;
mod outputs;
mod photographs;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::commands::run;
use crate::support::{Folder, assert_mentions};

const TABLE: &str = "data table { train: \"t.csv\" } predict heavy: bool;
    model m: mlp for heavy { hidden: [2] } train { epochs: 1 }";
const TEXT: &str = "data text { train: \"d.jsonl\", min_count: 1 } predict topic(Token): one of { fruit, tools };
    model m: lda for topic { sweeps: 5, logiclda_files: true }";

/// `t.lensr` trains on a table, and `r.lensr` on text.
fn two_projects() -> Folder {
    Folder::with(&[
        ("t.lensr", TABLE),
        ("t.csv", "weight,heavy\n2,no\n3,no\n40,yes\n50,yes\n"),
        ("r.lensr", TEXT),
        ("d.jsonl", "{\"text\": \"apple pear apple\"}\n{\"text\": \"bolt screw bolt\"}\n"),
    ])
}

/// The files directly in a folder, by name.
type Files = BTreeMap<String, Vec<u8>>;

fn files(folder: &Path) -> Files {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

fn names(folder: &Path) -> Vec<String> {
    files(folder).into_keys().collect()
}

/// Makes `model` hold these files and no others.
fn lay_out(folder: &Folder, files: &Files) {
    let _ = fs::remove_dir_all(folder.path("model"));
    for (name, bytes) in files {
        folder.write(&format!("model/{name}"), bytes);
    }
}

fn all_files(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| all_files(&entry.unwrap().path())).collect(),
        Err(_) => [(path.to_owned(), fs::read(path).unwrap_or_default())].into(),
    }
}

/// The command must fail before it trains, and change no file.
#[track_caller]
fn assert_refused(folder: &Folder, command: &str, causes: &[&str]) {
    let before = all_files(&folder.path(""));
    let run = run(folder, command);
    assert_eq!(run.status, 1, "{command}: {}", run.errors);
    assert_mentions(&run.errors, causes);
    assert!(!run.errors.contains("epoch 1"), "{command}: {}", run.errors);
    assert!(all_files(&folder.path("")) == before, "`{command}` changed a file");
}
