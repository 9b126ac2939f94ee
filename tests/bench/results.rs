//! The training figures of docs/results.md:
//! `LENSR_DATA=... cargo bench --bench results [-- speed|vrd|few-labels|tables]`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use lensr::report::table;
use serde_json::Value;

/// A rule file in `examples/`, and its folder of data.
type Program = (&'static str, &'static str);

const VRD: Program = ("vrd", "vrd");

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name);
    if is_wanted("speed") {
        speed();
    }
    if is_wanted("vrd") {
        compare(VRD, 3, "", &["--logic none", "--logic embedding", "--logic exact"]);
    }
    if is_wanted("few-labels") {
        let losses = ["--logic none", "--logic embedding", "--logic exact", "--logic fuzzy"];
        compare(
            VRD,
            5,
            "--labelled 0.01",
            &[&losses[..], &["--set embedder.steps=0", "--set embedder.form=paper"]].concat(),
        );
    }
    if is_wanted("tables") {
        for program in [("sushi", "sushi"), ("cellcycle", "hierarchy"), ("enron", "hierarchy")] {
            compare(program, 5, "", &["--logic conditioned"]);
        }
    }
}

struct Run {
    output: Value,
    seconds: f64,
    peak_megabytes: f64,
}

/// The rule file follows `command`. Memory is measured by GNU time.
fn lensrc(command: &str, (rules, data): Program, options: &str) -> Run {
    let data =
        PathBuf::from(std::env::var_os("LENSR_DATA").expect("set LENSR_DATA to the folder of real data")).join(data);
    let (start, folder) = (Instant::now(), tempfile::tempdir().unwrap());
    let mut time = Command::new("time");
    time.args(["-f", "%M", env!("CARGO_BIN_EXE_lensrc")]).args(command.split_whitespace());
    time.arg(format!("{}/examples/{rules}.lensr", env!("CARGO_MANIFEST_DIR"))).args(options.split_whitespace());
    time.args(["--json", "--device", "cpu", "--data"]).arg(data.canonicalize().unwrap());
    let run = time.current_dir(folder.path()).output().expect("GNU time must be installed");
    let errors = String::from_utf8_lossy(&run.stderr);
    assert!(run.status.success(), "{errors}");
    let kilobytes: f64 = errors.lines().last().unwrap().parse().unwrap();
    Run {
        output: serde_json::from_slice(&run.stdout).unwrap(),
        seconds: start.elapsed().as_secs_f64(),
        peak_megabytes: kilobytes / 1024.0,
    }
}

fn speed() {
    let mut rows = vec![["VRD", "median seconds", "peak MB of the run"].map(str::to_owned).to_vec()];
    let mut add = |job: &str, repeats: usize, command: &str, options: &str, seconds: fn(&Run) -> f64| {
        let mut runs: Vec<_> = (0..repeats).map(|_| lensrc(command, VRD, options)).collect();
        runs.sort_by(|left, right| seconds(left).total_cmp(&seconds(right)));
        let median = &runs[repeats / 2];
        rows.push(vec![job.to_owned(), format!("{:.3}", seconds(median)), format!("{:.0}", median.peak_megabytes)]);
    };
    add("check", 9, "check", "", |run| run.seconds);
    let stages =
        |run: &Run| ["ground", "compile"].iter().map(|&stage| run.output["seconds"][stage].as_f64().unwrap()).sum();
    add("ground and compile", 5, "train --rules", "--logic exact --epochs 1", stages);
    add("train", 3, "train --rules", "", |run| run.seconds);
    println!("{}", table(&rows));
}

/// Prints the mean and the standard deviation over seeds, with the baselines first.
fn compare(program: Program, seeds: u32, shared: &str, variants: &[&str]) {
    let mut rows = Vec::new();
    for variant in variants {
        let runs: Vec<_> = (0..seeds)
            .map(|seed| lensrc("train --rules", program, &format!("{shared} {variant} --seed {seed}")))
            .collect();
        let keys = |key: &str| runs[0].output["metrics"][key].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let mut predictors = vec!["bare".to_owned(), "ruled".to_owned()];
        if rows.is_empty() {
            rows.push(
                [vec![format!("{} {shared}, {seeds} seeds", program.0)], keys("bare"), vec!["seconds".to_owned()]]
                    .concat(),
            );
            predictors.splice(..0, keys("baselines").iter().map(|name| format!("baselines/{name}")));
        }
        for predictor in predictors {
            let cell = |metric: &String| {
                let scale = if metric == "violations" { 1.0 } else { 100.0 };
                spread(runs.iter().map(|run| {
                    scale * run.output.pointer(&format!("/metrics/{predictor}/{metric}")).unwrap().as_f64().unwrap()
                }))
            };
            let cells = keys("bare").iter().map(cell).collect();
            rows.push(
                [vec![format!("{variant}: {predictor}")], cells, vec![spread(runs.iter().map(|run| run.seconds))]]
                    .concat(),
            );
        }
    }
    println!("{}", table(&rows));
}

fn spread(values: impl ExactSizeIterator<Item = f64> + Clone) -> String {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    format!("{mean:.2} ± {:.2}", (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
}
