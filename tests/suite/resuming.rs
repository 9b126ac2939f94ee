//! Runs that are killed, interrupted, starved of disk or diverging.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use lensr::base::random::Stream;
use rand::RngExt;

use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions};

fn project(template: &str) -> Folder {
    if template == "classes" {
        let folder = project("scenes");
        folder.write("rules.lensr", include_str!("../../examples/street/classes.lensr"));
        return folder;
    }
    let folder = Folder::with(&[]);
    assert_eq!(run(&folder, &format!("init . --template {template}")).status, 0);
    folder
}

fn start(folder: &Folder, arguments: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lensrc"));
    command
        .args(arguments.split_whitespace())
        .current_dir(folder.path(""))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn model(folder: &Folder, name: &str) -> [Vec<u8>; 2] {
    ["model.json", "weights.safetensors"].map(|file| fs::read(folder.path(name).join(file)).unwrap())
}

#[test]
fn runs_killed_at_random_moments_resume_to_the_same_model() {
    let rng = &mut Stream::Split.rng(0);
    // Between them: both learners, the embedder, learned weights, and the second training of `refit`.
    for (template, options, kills) in [
        ("scenes", "--epochs 4 --set embedder.steps=20 --set model.class_dropout=0.2", 20),
        ("scenes", "--epochs 2 --set embedder.steps=2 --set embedder.form=paper --set train.batch=8", 10),
        ("table", "--epochs 4 --set train.learn_weights=true", 20),
        ("classes", "--epochs 3 --set data.train=test.jsonl --set train.calibrate=false", 4),
    ] {
        let folder = project(template);
        let started = Instant::now();
        let command = format!(
            "train --rules rules.lensr --device cpu --json --threads 1 {options} --set train.checkpoint_seconds=0.002"
        );
        lines(&folder, &format!("{command} --out whole"));
        let (duration, mut killed, mut runs) = (started.elapsed(), 0, 0);
        while killed < kills {
            runs += 1;
            let command = format!("{command} --out run{runs}");
            for flag in ["", "--resume"] {
                let mut child = start(&folder, &format!("{command} {flag}"));
                std::thread::sleep(duration.mul_f64(rng.random::<f64>().powi(1 + runs / 20)));
                child.kill().unwrap();
                killed += usize::from(!child.wait().unwrap().success());
            }
            lines(&folder, &format!("{command} --resume").replace("--threads 1", "--threads 2"));
            assert!(model(&folder, &format!("run{runs}")) == model(&folder, "whole"), "{options}");
            assert!(!folder.path(&format!("run{runs}/checkpoint.bin")).exists());
        }
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_only_the_same_run_resumes() {
    let (folder, command) = (
        project("table"),
        "train --rules rules.lensr --device cpu --json --epochs 1000 --set model.hidden=16 --set train.refit=false",
    );
    let mut child = start(&folder, command);
    let mut errors = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    errors.find(|line| line.starts_with("epoch 2:")).unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_mentions(&errors.collect::<String>(), &["interrupted", "--resume"]);
    assert_eq!(child.wait().unwrap().code(), Some(130));

    let resume = |more: &str| run(&folder, &format!("{command} --resume {more}"));
    assert_mentions(&run(&folder, &format!("{command} --out runs/rules-1")).errors, &["unfinished run", "--resume"]);
    assert_mentions(&resume("--seed 1").errors, &["the settings changed"]);
    for (name, cause) in [
        ("rules.lensr", "`rules.lensr` changed"),
        ("train.csv", "`train.csv` changed"),
        ("runs/rules-1/checkpoint.bin", "damaged"),
    ] {
        let bytes = fs::read(folder.path(name)).unwrap();
        folder.write(name, [&bytes[..], b"\n"].concat());
        assert_mentions(&resume("").errors, &[cause]);
        folder.write(name, bytes);
    }
    let resumed = resume("");
    assert!(resumed.status == 0 && !resumed.errors.contains("epoch 1:"), "{}", resumed.errors);
    lines(&folder, &format!("{command} --out whole"));
    assert!(model(&folder, "runs/rules-1") == model(&folder, "whole"));
}

#[cfg(unix)]
#[test]
fn a_full_disk_or_a_diverging_loss_leaves_the_last_model_whole() {
    let (folder, command) = (project("table"), "train --rules rules.lensr --json --out model --overwrite --epochs 2");
    lines(&folder, command);
    let good = model(&folder, "model");
    // A limit on the size of files makes writes fail as they do on a full disk.
    let limited = format!("trap '' XFSZ; ulimit -f 2; exec '{}' {command} --seed 1", env!("CARGO_BIN_EXE_lensrc"));
    let full = Command::new("sh").args(["-c", &limited]).current_dir(folder.path("")).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&full.stderr), &["cannot save to `model`"]);
    assert_mentions(
        &run(&folder, &format!("{command} --set train.rate=1e30")).errors,
        &["error[diverged]", "train.rate"],
    );
    assert!(model(&folder, "model") == good);
    assert_eq!(
        fs::read_dir(folder.path("model")).unwrap().count(),
        3,
        "the model and its report, and nothing left over"
    );
}
