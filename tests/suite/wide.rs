//! The embedding loss on constraints that are too wide for the embedder.

use lensr::random::Stream;
use lensr::{Logic, Logits, Loss, Rules, Setup};
use rand::RngExt;

fn parity(variables: std::ops::Range<usize>) -> String {
    if variables.len() == 1 {
        return format!("x({})", variables.start);
    }
    let middle = variables.start.midpoint(variables.end);
    format!("not ({} <-> {})", parity(variables.start..middle), parity(middle..variables.end))
}

/// Each with how many variables are on in some world that keeps it.
fn families(size: usize) -> [(String, usize); 5] {
    [
        ("exists i: x(i)".to_owned(), 1),
        ("count(i: x(i)) == 5".to_owned(), 5),
        ("count(i: x(i)) <= 3".to_owned(), 2),
        (format!("count(i: x(i)) >= {}", size / 2), size / 2),
        (parity(0..size), 3),
    ]
}

fn program(size: usize, formula: &str) -> String {
    format!("sort I = {{ 0..{size} }}; predict x(I): bool; rule r: {formula};")
}

#[test]
fn the_loss_vanishes_where_a_wide_rule_is_kept_and_points_as_the_exact_one_does() {
    let rng = &mut Stream::Split.rng(0);
    for size in [8, 20, 200] {
        for (formula, on) in families(size) {
            let rules = Rules::new(&program(size, &formula), Setup::default()).unwrap();
            let [embedding, exact] = [Logic::Embedding, Logic::Exact].map(|logic| rules.loss(logic).unwrap());
            let of = |loss: &Loss, logits: &[f64]| {
                loss.of(&[rules.only_example().unwrap()], &[Logits::new(logits, &[1, size])], &[]).unwrap()
            };
            let kept: Vec<_> = (0..size).map(|at| if at < on { 14.0 } else { -14.0 }).collect();
            assert!(of(&embedding, &kept).values[0] < 0.01, "{formula}");
            for bias in [-7.0, -5.0, 5.0] {
                let logits: Vec<_> = (0..size).map(|_| bias + rng.random_range(-2.0..2.0)).collect();
                let [found, expected] = [&embedding, &exact].map(|loss| of(loss, &logits).gradients.remove(0));
                assert!(
                    found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-9),
                    "{formula}"
                );
            }
        }
    }
}

#[test]
fn a_part_that_does_not_compile_gets_the_fuzzy_loss() {
    let settings = vec!["train.compile_seconds=1e-9".to_owned()];
    let rules = Rules::new(&program(30, "count(i: x(i)) <= 3"), Setup { settings, ..Setup::default() }).unwrap();
    let of = |logic| rules.loss(logic)?.of(&[rules.only_example().unwrap()], &[Logits::new(&[0.5; 30], &[1, 30])], &[]);
    assert!(of(Logic::Exact).is_err());
    assert_eq!(of(Logic::Embedding).unwrap().values, of(Logic::Fuzzy).unwrap().values);
}

#[cfg(feature = "cli")]
#[test]
fn the_command_reports_what_the_embedder_serves() {
    use serde_json::json;

    use crate::commands::lines;
    use crate::support::Folder;

    let columns: Vec<_> = (0..20).map(|at| format!("x({at})")).collect();
    let row = |row: usize| {
        format!("{row}{}\n", (0..20).map(|at| [",0", ",1"][usize::from((at + row) % 4 == 0)]).collect::<String>())
    };
    let csv = format!("a,{}\n{}", columns.join(","), (0..40).map(row).collect::<String>());
    let train = |more: &str, options: &str| {
        let rules = program(20, "count(i: x(i)) == 5")
            + more
            + "data table { train: \"t.csv\" } model m: mlp for x { hidden: [8] } train { epochs: 3 }";
        let folder = Folder::with(&[("rules.lensr", &rules), ("t.csv", &csv)]);
        lines(&folder, &format!("train --rules rules.lensr --json {options}")).remove(0)
    };
    let wide = train("", "");
    assert_eq!(wide["embedder"], json!({ "served": 0.0, "fuzzy": 0.0, "triplet_accuracy": null }));
    assert_eq!(wide["history"], train("", "--logic exact")["history"]);

    let narrow = "rule s weight 2: not (x(0) and x(1));".to_owned();
    let mixed = |options| train(&narrow, options)["embedder"]["served"].as_f64().unwrap();
    assert_eq!([mixed(""), mixed("--set embedder.steps=0")], [0.5, 0.0]);
}
