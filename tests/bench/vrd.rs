//! The VRD figures of docs/results.md: `LENSR_DATA=... cargo bench --bench vrd [-- speed|accuracy|logic]`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use lensr::report::table;
use serde_json::Value;

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vrd.lensr");
const METRICS: [&str; 7] = ["top1", "top5", "mean_recall", "unseen_top5", "r50", "r100", "violations"];

fn main() {
    let data =
        PathBuf::from(std::env::var_os("LENSR_DATA").expect("set LENSR_DATA to the folder of real data")).join("vrd");
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name);
    if is_wanted("speed") {
        speed(&data);
    }
    if is_wanted("accuracy") {
        compare(&data, "All labels", 3, "", &["--logic none", "--logic embedding", "--logic exact"]);
    }
    if is_wanted("logic") {
        let paper = "--set embedder.form=paper --set train.logic_weight=0.1";
        compare(
            &data,
            "1% labelled",
            5,
            "--labelled 0.01",
            &["--logic none", "--logic embedding", "--logic exact", "--set embedder.steps=0", paper],
        );
    }
}

/// The JSON that a run prints, its seconds, and its peak memory in MB by GNU time.
fn lensrc(arguments: &[&str], data: &Path) -> (Value, f64, f64) {
    let (start, folder) = (Instant::now(), tempfile::tempdir().unwrap());
    let mut command = Command::new("time");
    command
        .args(["-f", "%M", env!("CARGO_BIN_EXE_lensrc")])
        .args(arguments)
        .args(["--json", "--device", "cpu", "--data"])
        .arg(data);
    let run = command.current_dir(folder.path()).output().expect("GNU time must be installed");
    let errors = String::from_utf8_lossy(&run.stderr);
    assert!(run.status.success(), "{errors}");
    let kilobytes: f64 = errors.lines().last().unwrap().parse().unwrap();
    (serde_json::from_slice(&run.stdout).unwrap(), start.elapsed().as_secs_f64(), kilobytes / 1024.0)
}

fn speed(data: &Path) {
    let mut rows = vec![["job", "median seconds", "peak MB"].map(str::to_owned).to_vec()];
    let mut add = |job: &str, mut runs: Vec<(f64, f64)>| {
        runs.sort_by(|left, right| left.0.total_cmp(&right.0));
        let (seconds, memory) = runs[runs.len() / 2];
        rows.push(vec![job.to_owned(), format!("{seconds:.3}"), format!("{memory:.0}")]);
    };
    let runs = |count: usize, arguments: &[&str]| (0..count).map(|_| lensrc(arguments, data)).collect::<Vec<_>>();
    let whole = |runs: Vec<(Value, f64, f64)>| runs.into_iter().map(|(_, seconds, memory)| (seconds, memory)).collect();
    add("check", whole(runs(9, &["check", RULES])));
    let stages = |(report, _, memory): (Value, f64, f64)| {
        (["ground", "compile"].map(|stage| report["seconds"][stage].as_f64().unwrap()).iter().sum(), memory)
    };
    add(
        "ground and compile",
        runs(5, &["train", "--rules", RULES, "--logic", "exact", "--epochs", "1"]).into_iter().map(stages).collect(),
    );
    add("train", whole(runs(3, &["train", "--rules", RULES])));
    println!("{}", table(&rows));
}

fn compare(data: &Path, title: &str, seeds: u32, shared: &str, variants: &[&str]) {
    let mut rows = vec![[format!("{title}, {seeds} seeds")].into_iter().chain(METRICS.map(str::to_owned)).collect()];
    for (index, variant) in variants.iter().enumerate() {
        let train = |seed| {
            let options = format!("{shared} {variant} --seed {seed}");
            lensrc(&["train", "--rules", RULES].into_iter().chain(options.split_whitespace()).collect::<Vec<_>>(), data)
                .0
        };
        let reports: Vec<_> = (0..seeds).map(train).collect();
        let baselines = ["baselines/constant", "baselines/class_pair_counts"].into_iter().filter(|_| index == 0);
        for predictor in baselines.chain(["bare", "ruled"]) {
            let cell = |metric: &str| {
                let scale = if metric == "violations" { 1.0 } else { 100.0 };
                let value = |report: &Value| {
                    scale * report.pointer(&format!("/metrics/{predictor}/{metric}")).unwrap().as_f64().unwrap()
                };
                let mean = reports.iter().map(value).sum::<f64>() / f64::from(seeds);
                let variance =
                    reports.iter().map(|report| (value(report) - mean).powi(2)).sum::<f64>() / f64::from(seeds - 1);
                format!("{mean:.2} ± {:.2}", variance.sqrt())
            };
            rows.push([format!("{variant}: {predictor}")].into_iter().chain(METRICS.map(cell)).collect());
        }
    }
    println!("{}", table(&rows));
}
