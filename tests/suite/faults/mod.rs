//! Synthetic tables as people really save them, each with others of its kind, through the command.

mod cells;
mod labels;
mod rows;
mod saved;

use std::fs;

use serde_json::Value;

use crate::commands::{lines, run};
use crate::support::{Folder, repository};

/// A program that learns the flag `y` from `train.csv`.
const FLAG: &str = "data table { train: \"train.csv\" } predict y: bool;
    model m: mlp for y { hidden: [16] } train { epochs: 10, rate: 0.02 }";

/// A copy of a folder of the repository.
fn copy_of(path: &str) -> Folder {
    let folder = Folder::with(&[]);
    for file in fs::read_dir(repository(path)).unwrap().map(Result::unwrap) {
        folder.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    folder
}

fn case(name: &str) -> Folder {
    copy_of(&format!("tests/suite/faults/cases/{name}"))
}

fn table(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    format!("{header}\n{}\n", (0..rows).map(row).collect::<Vec<_>>().join("\n"))
}

fn train(folder: &Folder, options: &str) -> Value {
    lines(folder, &format!("train --rules rules.lensr --json --out model --overwrite {options}")).remove(0)
}

/// The best values of `term` in each row of `input`, joined by `+`.
fn answers(folder: &Folder, input: &str, term: &str) -> Vec<String> {
    let joined = |line: Value| {
        let best = line["terms"][term]["best"].as_array().unwrap().iter();
        best.map(|value| value.as_str().unwrap()).collect::<Vec<_>>().join("+")
    };
    lines(folder, &format!("predict --model model {input}")).into_iter().map(joined).collect()
}

/// What a command prints as it fails.
fn refusal(folder: &Folder, command: &str) -> String {
    let run = run(folder, command);
    assert_eq!(run.status, 1, "{}", run.errors);
    run.errors
}

/// The audit's counts for the first rule.
fn audit(folder: &Folder, arguments: &str) -> Value {
    lines(folder, &format!("audit --json {arguments}")).remove(0)["rules"][0].take()
}
