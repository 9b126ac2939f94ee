//! The temperature and the strength of the weighted rules, and what each rule mends and spoils.

use lensr::base::random::Stream;
use rand::RngExt;
use serde_json::{Value, json};

use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions};

/// The odds of `y` are e^x, times e^2 where `z` is set. Only the rule reads `z`, unless the model's `inputs` say so.
fn planted(rule: &str, rows: usize) -> Folder {
    let rng = &mut Stream::Split.rng(0);
    let mut file = |rows| {
        let row = |_| {
            let x: f64 = rng.random_range(-3.0..1.0);
            let z = rng.random_bool(0.3);
            let is_on = rng.random_bool((1.0 + (-x - 2.0 * f64::from(z)).exp()).recip());
            format!("{x},{},{}\n", u8::from(z), u8::from(is_on))
        };
        "x,z,y\n".to_owned() + &(0..rows).map(row).collect::<String>()
    };
    let rules = format!(
        "data table {{ train: \"train.csv\", test: \"test.csv\" }} predict y: bool; {rule}
        model m: mlp for y {{ hidden: [16], dropout: 0 }} train {{ epochs: 5, rate: 0.01, validation: 0.3 }}"
    );
    Folder::with(&[("rules.lensr", &rules), ("train.csv", &file(rows)), ("test.csv", &file(4000))])
}

fn train(folder: &Folder, options: &str) -> Value {
    lines(folder, &format!("train --rules rules.lensr --json --out model --overwrite {options}")).remove(0)
}

fn number(report: &Value, pointer: &str) -> f64 {
    report.pointer(pointer).unwrap().as_f64().unwrap()
}

/// The log loss under the rules, over that of the bare network.
fn harm(report: &Value) -> f64 {
    number(report, "/metrics/ruled/log_loss") / number(report, "/metrics/bare/log_loss")
}

#[test]
fn a_rule_that_the_network_has_learned_is_not_counted_twice() {
    let folder = planted("rule r weight 3: z -> y;", 6000);
    let fitted = train(&folder, "");
    assert!(number(&fitted, "/calibration/strength") < 0.15 && harm(&fitted) < 1.01, "{fitted}");
    assert_eq!(lines(&folder, "eval --model model test.csv --json")[0]["metrics"], fitted["metrics"]);
    assert_eq!(train(&folder, "--set train.refit=false")["calibration"], fitted["calibration"]);
    assert_mentions(&run(&folder, "train --rules rules.lensr").output, &["1800 held-out labels: temperature"]);

    let written = train(&folder, "--set train.calibrate=false");
    assert_eq!([&written["calibration"]["temperature"], &written["calibration"]["strength"]], [1.0, 1.0]);
    assert!(harm(&written) > 1.2 && number(&written, "/spoiled") > number(&written, "/mended"), "{written}");
}

#[test]
fn a_rule_that_knows_more_than_the_network_keeps_its_strength() {
    let report = train(&planted("rule r weight 1.5: z -> y;", 6000), "--set model.inputs=x");
    assert!(number(&report, "/calibration/strength") > 0.6 && harm(&report) < 0.97, "{report}");
}

#[test]
fn a_wrong_rule_is_weakened_however_heavy_it_is_and_by_few_labels_too() {
    for (weight, rows) in [(3, 2000), (100, 2000), (1000, 2000), (5, 100)] {
        let folder = planted(&format!("rule r weight {weight}: z -> not y;"), rows);
        let report = train(&folder, "--logic none --set train.validation=0.1");
        assert!(f64::from(weight) * number(&report, "/calibration/strength") < 0.3 && harm(&report) < 1.05, "{report}");
        assert_eq!(report["calibration"]["labels"], rows.min(200));
    }
}

#[test]
fn only_the_default_logic_weight_of_scenes_falls_with_more_labels() {
    let weights = |source: &str| {
        let train = Folder::with(&[("rules.lensr", source)]).project(&[]).program.settings.train;
        [100, 20_000, 1_000_000].map(|labels| (train.logic_weight(labels) * 1000.0).round())
    };
    assert_eq!(weights("data scenes {}"), [30.0, 15.0, 10.0]);
    assert_eq!(weights("data scenes {} train { logic_weight: 0.03 }"), [30.0; 3]);
    assert_eq!(weights("data table {}"), [30.0; 3]);
}

#[test]
fn few_labels_leave_the_written_weights_nearly_alone_and_hard_rules_stay_hard() {
    let few = train(&planted("rule r weight 1: z -> not y;", 4), "");
    assert!((number(&few, "/calibration/strength") - 1.0).abs() < 0.5, "{few}");
    let hard = train(&planted("rule r: z -> not y;", 2000), "");
    assert!(number(&hard, "/rules/0/bare") > 0.0 && hard["rules"][0]["ruled"] == 0, "{hard}");
}

#[test]
fn the_reported_counts_and_log_loss_are_those_of_the_predictions() {
    let folder = planted("rule up weight 2: z -> y; rule down: x > 0.5 -> not y;", 500);
    let report = train(&folder, "--set model.inputs=x");
    let [bare, ruled] = ["--raw", ""].map(|raw| lines(&folder, &format!("predict --model model test.csv {raw}")));
    let test = std::fs::read_to_string(folder.path("test.csv")).unwrap();
    // For each rule, the answers mended and those spoiled.
    let mut counts = [[0; 2]; 2];
    let mut loss = 0.0;
    for ((line, bare), ruled) in test.lines().skip(1).zip(&bare).zip(&ruled) {
        let truth = line.ends_with('1');
        let [was_on, is_on] = [bare, ruled].map(|line| line["terms"]["y"]["best"] == json!(["y"]));
        counts[usize::from(was_on)][usize::from(was_on == truth)] += usize::from(was_on != is_on);
        let chance = number(ruled, "/terms/y/ranking/0/1");
        loss -= if truth { chance } else { 1.0 - chance }.max(1e-15).ln() / 4000.0;
    }
    let found =
        [0, 1].map(|rule| ["mended", "spoiled"].map(|key| number(&report, &format!("/rules/{rule}/{key}")) as usize));
    assert_eq!(found, counts);
    assert!(counts.as_flattened().iter().all(|&count| count > 0));
    assert!((loss - number(&report, "/metrics/ruled/log_loss")).abs() < 1e-9);
}
