//! The embedding loss on constraints that are too wide for the embedder.

use lensr::base::random::Stream;
use lensr::{Logic, Logits, Rules, Setup};
use rand::RngExt;

fn parity(variables: std::ops::Range<usize>) -> String {
    if variables.len() == 1 {
        return format!("x({})", variables.start);
    }
    let middle = variables.start.midpoint(variables.end);
    format!("not ({} <-> {})", parity(variables.start..middle), parity(middle..variables.end))
}

/// Whether a world with this many variables on keeps the rule.
type Keeps = Box<dyn Fn(usize) -> bool>;

fn families(size: usize) -> [(String, Keeps); 5] {
    [
        ("exists i: x(i)".to_owned(), Box::new(|on| on > 0)),
        ("count(i: x(i)) == 5".to_owned(), Box::new(|on| on == 5)),
        ("count(i: x(i)) <= 3".to_owned(), Box::new(|on| on <= 3)),
        (format!("count(i: x(i)) == {}", size / 2), Box::new(move |on| on == size / 2)),
        (parity(0..size), Box::new(|on| on % 2 == 1)),
    ]
}

/// The gradient of −ln Z by the logits, from the distribution of the number of variables that are on.
fn exact_gradient(logits: &[f64], keeps: &Keeps) -> Vec<f64> {
    let chances: Vec<_> = logits.iter().map(|logit| (1.0 + (-logit).exp()).recip()).collect();
    let slope = |own: usize| {
        let mut counts = vec![1.0];
        for (_, chance) in chances.iter().enumerate().filter(|&(other, _)| other != own) {
            counts.push(0.0);
            for on in (0..counts.len()).rev() {
                counts[on] = counts[on] * (1.0 - chance) + if on > 0 { counts[on - 1] * chance } else { 0.0 };
            }
        }
        let [off, on] =
            [0, 1].map(|own| (0..counts.len()).filter(|at| keeps(at + own)).map(|at| counts[at]).sum::<f64>());
        chances[own] * (1.0 - chances[own]) * (off - on) / (off + chances[own] * (on - off))
    };
    (0..logits.len()).map(slope).collect()
}

fn cosine(left: &[f64], right: &[f64]) -> f64 {
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f64>();
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

fn program(size: usize, formula: &str) -> String {
    format!("sort I = {{ 0..{size} }}; predict x(I): bool; rule r: {formula};")
}

#[test]
fn the_loss_vanishes_where_a_wide_rule_is_kept_and_points_as_the_exact_one_does() {
    let rng = &mut Stream::Split.rng(0);
    for size in [8, 30, 200] {
        for (formula, keeps) in families(size) {
            let rules = Rules::new(&program(size, &formula), Setup::default()).unwrap();
            let loss = rules.loss(Logic::Embedding).unwrap();
            let of = |logits: &[f64]| {
                loss.of(&[rules.only_example().unwrap()], &[Logits::new(logits, &[1, size])], &[]).unwrap()
            };
            let on = (1..size).find(|&on| keeps(on)).unwrap();
            let kept: Vec<_> = (0..size).map(|at| if at < on { 14.0 } else { -14.0 }).collect();
            assert!(of(&kept).values[0] < 0.01, "{formula}");
            for bias in [-7.0, -5.0, -4.0, -2.0, 0.0, 2.0] {
                let logits: Vec<_> = (0..size).map(|_| bias + rng.random_range(-2.0..2.0)).collect();
                let exact = exact_gradient(&logits, &keeps);
                // Near even odds, a wide `exists` or parity has no gradient above rounding, and so no direction.
                if bias < -3.0 || exact.iter().any(|slope| slope.abs() > 1e-4) {
                    let cosine = cosine(&of(&logits).gradients[0], &exact);
                    assert!(cosine > 0.9, "{size} {bias} {formula}: {cosine}");
                }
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
        format!(
            "{row}{}\n",
            (0..20).map(|at| [",0", ",1"][usize::from((at + row).is_multiple_of(4))]).collect::<String>()
        )
    };
    let csv = format!("a,{}\n{}", columns.join(","), (0..40).map(row).collect::<String>());
    let train = |more: &str, options: &str| {
        let rules = more.to_owned()
            + &program(20, "count(i: x(i)) == 5")
            + "data table { train: \"t.csv\" } model m: mlp for x { hidden: [8] } train { epochs: 3 }";
        let folder = Folder::with(&[("rules.lensr", &rules), ("t.csv", &csv)]);
        lines(&folder, &format!("train --rules rules.lensr --json {options}")).remove(0)
    };
    let wide = train("", "");
    assert_eq!(wide["embedder"], json!({ "served": 0.0, "fuzzy": 0.0, "triplet_accuracy": null }));
    assert_eq!(wide["history"], train("", "--logic exact")["history"]);

    let mixed =
        |options| train("rule s weight 2: not (x(0) and x(1));", options)["embedder"]["served"].as_f64().unwrap();
    assert_eq!([mixed(""), mixed("--set embedder.steps=0")], [0.5, 0.0]);
}
