//! `lensrc apply`, on each kind of data.

use std::fs;

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions};

const TAGS: &str = "entity Token in order;
    predict tag(Token): one of { O, B, I };
    rule follows: forall t: tag(t) is I -> not first(t) and tag(t - 1) is not O;";

const SENTENCE: &str = r#"{"id": "a", "tag": ["B", "I"], "scores": {"tag": [[0.5, 0.4, 0.1], [0.2, 0.1, 0.7]]}}"#;

fn tags(input: &str) -> Folder {
    Folder::with(&[("rules.lensr", TAGS), ("in.jsonl", input)])
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-9, "{found} against {expected}");
}

#[track_caller]
fn assert_fails(folder: &Folder, arguments: &str, parts: &[&str]) {
    let run = run(folder, arguments);
    assert_eq!((run.status, &*run.output), (1, ""), "{}", run.errors);
    assert_mentions(&run.errors, parts);
}

#[test]
fn records_get_the_answers_and_metrics_of_enumeration() {
    let folder = tags(SENTENCE);
    let line = lines(&folder, "apply rules.lensr in.jsonl --top 1").remove(0);
    // O O, O B, and anything after B.
    let z = 0.5 * (0.2 + 0.1) + 0.4;
    assert_eq!((&line["example"], &line["exact"]), (&json!("a"), &json!(true)));
    assert_eq!([&line["terms"]["tag(0)"]["best"], &line["terms"]["tag(1)"]["best"]], [&json!(["B"]), &json!(["I"])]);
    assert_close(&line["terms"]["tag(0)"]["ranking"][0][1], 0.4 / z);

    let report: Value = serde_json::from_str(&run(&folder, "apply rules.lensr in.jsonl --json").errors).unwrap();
    let [bare, ruled] = ["bare", "ruled"].map(|source| &report["metrics"][source]);
    assert_eq!([&bare["exact_match"], &ruled["exact_match"]], [&json!(0.0), &json!(1.0)]);
    assert_close(&bare["predicts"]["tag"]["accuracy"], 0.5);
    assert_close(&bare["predicts"]["tag"]["f1"], 1.0 / 3.0);
    assert_close(&ruled["predicts"]["tag"]["log_loss"], -((0.4 / z).ln() + (0.4 * 0.7 / z).ln()) / 2.0);
    assert_mentions(
        &run(&folder, "explain rules.lensr in.jsonl --example a").output,
        &["change 1 of 2", "rule follows"],
    );
}

#[test]
fn labels_never_affect_the_answers() {
    let outputs = ["[\"B\", \"I\"]", "null", "[\"B\", \"typo\"]"].map(|labels| {
        let run = run(&tags(&SENTENCE.replace("[\"B\", \"I\"]", labels)), "apply rules.lensr in.jsonl");
        assert_eq!(run.status, 0, "{}", run.errors);
        assert_eq!(run.errors.contains("no metrics"), labels.contains("typo"), "{}", run.errors);
        run.output
    });
    assert!(outputs.iter().all(|output| *output == outputs[0] && output.contains("tag(1)")));
}

#[test]
fn logits_and_probabilities_are_not_confused() {
    let folder = tags(&format!("{SENTENCE}\n{}", r#"{"scores": {"tag": [[2.5, -1, 0]]}}"#));
    assert_fails(&folder, "apply rules.lensr in.jsonl", &["line 2", "`tag(0)`", "2.5", "--logits"]);
    assert_eq!(lines(&folder, "apply rules.lensr in.jsonl --logits").len(), 2);
    let many = tags(&[SENTENCE; 9].join("\n"));
    assert_mentions(&run(&many, "apply rules.lensr in.jsonl --logits").errors, &["look like probabilities"]);
    // A model that is certain of what a hard rule forbids still gets an answer.
    let certain = lines(&tags(r#"{"scores": {"tag": [[0, 0, 1]]}}"#), "apply rules.lensr in.jsonl");
    assert_ne!(certain[0]["terms"]["tag(0)"]["best"], json!(["I"]));
}

#[test]
fn an_output_replaces_only_other_predictions() {
    let folder = tags(SENTENCE);
    let expected = run(&folder, "apply rules.lensr in.jsonl").output;
    for _ in 0..2 {
        assert_eq!(lines(&folder, "apply rules.lensr in.jsonl -o out.jsonl").len(), 0);
        assert_eq!(fs::read_to_string(folder.path("out.jsonl")).unwrap(), expected);
    }
    folder.write("mine.jsonl", "{}");
    assert_fails(&folder, "apply rules.lensr in.jsonl -o in.jsonl", &["an input file"]);
    assert_fails(&folder, "apply rules.lensr in.jsonl -o mine.jsonl", &["not a file of predictions"]);
    assert_fails(&folder, "apply rules.lensr in.jsonl -o out.csv", &["JSON Lines"]);
}

#[test]
fn a_table_needs_neither_labels_nor_the_files_of_its_program() {
    let rules = "predict adult: bool; predict fare: one of { full, half };
        rule r: age < 18 -> not adult; rule s: adult <-> fare is full;";
    let table = "id,age,adult:true,fare:full,fare:half\nx,9,0.9,0.8,0.2\ny,,0.4,0.9,0.1\n";
    for data in ["", "data table { train: \"absent.csv\" } model m: mlp for adult, fare {}"] {
        let folder = Folder::with(&[("rules.lensr", &format!("{data}{rules}")), ("in.csv", table)]);
        let lines = lines(&folder, "apply rules.lensr in.csv");
        assert_eq!((&lines[0]["example"], &lines[0]["terms"]["fare"]["best"]), (&json!("x"), &json!(["half"])));
        assert_close(&lines[1]["terms"]["adult"]["ranking"][0][1], 0.36 / (0.36 + 0.06));
        folder.write("short.csv", "age,adult:true,fare:full\n9,0.5,0.5\n");
        assert_fails(&folder, "apply rules.lensr short.csv", &["no column `fare:half`"]);
    }
}

#[test]
fn a_logit_for_an_undeclared_value_is_refused() {
    let folder = Folder::with(&[("rules.lensr", "predict adult: bool;"), ("in.csv", "adult:false,adult:true\n5,2\n")]);
    assert_fails(&folder, "apply rules.lensr in.csv --logits", &["`adult:false` scores no declared value"]);
}

#[test]
fn scenes_need_the_order_of_their_predicates() {
    let rules = "data scenes {} predict relation(Object, Object): one of Predicate;";
    let object = json!({ "class": "hat", "box": [0, 0, 2, 2] });
    let scene = json!({ "objects": [object, object], "relations": [[0, "on", 1], [1, "by", 0]] });
    let folder = Folder::with(&[("rules.lensr", rules), ("in.jsonl", &scene.to_string())]);
    assert_fails(
        &folder,
        "apply rules.lensr in.jsonl",
        &["in which order the scores of `relation`", "predicates.json"],
    );
}

#[test]
fn scenes_have_their_scores_by_pair() {
    let rules = "data scenes { predicates: \"predicates.json\" } predict relation(Object, Object): one of Predicate;
        rule r: forall a, b: wear(a, b) -> a is person;";
    let scene = json!({
        "objects": [{ "class": "person", "box": [0, 0, 9, 9] }, { "class": "hat", "box": [0, 0, 2, 2] }],
        "pairs": [[0, 1], [1, 0]],
        "scores": { "relation": [[0.8, 0.2], [0.7, 0.3]] },
    });
    let files = [("rules.lensr", rules), ("predicates.json", "[\"wear\", \"on\"]"), ("in.jsonl", &scene.to_string())];
    let lines = lines(&Folder::with(&files), "apply rules.lensr in.jsonl");
    assert_eq!([&lines[0]["best"], &lines[1]["best"]], [&json!(["wear"]), &json!(["on"])]);
}

/// Labels are drawn from p(y | x, rules) itself, under known numbers.
#[test]
fn a_fit_recovers_the_weight_and_the_temperature_as_source_to_keep() {
    const WEIGHT: f64 = 2.0;
    const TEMPERATURE: f64 = 3.0;
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    let record = |_| {
        let logit: f64 = rng.random_range(-9.0..9.0);
        let is_wet = rng.random_bool(0.5);
        let odds = (logit / TEMPERATURE + if is_wet { WEIGHT } else { 0.0 }).exp();
        json!({ "wet": is_wet, "slips": rng.random_bool(odds / (1.0 + odds)), "scores": { "slips": logit } })
            .to_string()
    };
    let declarations = "given wet: bool; predict slips: bool;";
    let records: Vec<_> = (0..4000).map(record).collect();
    let rules = format!("{declarations} rule r weight 0.5: wet -> slips;");
    let folder =
        Folder::with(&[("rules.lensr", &rules), ("fit.jsonl", &records.join("\n")), ("in.jsonl", &records[0])]);
    let fitted = run(&folder, "apply rules.lensr in.jsonl --logits --fit fit.jsonl --json");
    let fit = serde_json::from_str::<Value>(&fitted.errors).unwrap();
    assert!((fit["fit"]["temperature"].as_f64().unwrap() - TEMPERATURE).abs() < 0.25, "{fit}");
    assert!((fit["rules"][0]["weight"].as_f64().unwrap() - WEIGHT).abs() < 0.2, "{fit}");
    folder.write("kept.lensr", format!("{declarations}\n{}", fit["fit"]["source"].as_str().unwrap()));
    assert_eq!(run(&folder, "apply kept.lensr in.jsonl --logits").output, fitted.output);
}

mod real_data {
    use std::collections::BTreeSet;
    use std::path::PathBuf;

    use lensr::base::source::read_text;
    use serde_json::Value;

    use crate::commands::lines;
    use crate::support::{Folder, repository};

    /// Each record with its answers, all of which must be exact.
    fn applied(name: &str) -> Vec<(Value, Value)> {
        let folder = PathBuf::from(std::env::var_os("LENSR_DATA").expect("set LENSR_DATA to the folder of real data"));
        let input = folder.join(name).join("test.jsonl.gz");
        let rules = repository(&format!("examples/{name}.lensr"));
        let answers = lines(&Folder::with(&[]), &format!("apply {} {} --logits", rules.display(), input.display()));
        assert!(answers.iter().all(|line| line["exact"] == true));
        let records: Vec<_> = read_text(&input).unwrap().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        assert_eq!(records.len(), answers.len());
        records.into_iter().zip(answers).collect()
    }

    fn best(line: &Value, term: String) -> &str {
        line["terms"][term]["best"][0].as_str().unwrap()
    }

    fn f1<T: Ord>(pairs: impl Iterator<Item = [BTreeSet<T>; 2]>) -> String {
        let counts = pairs.map(|[truth, found]| [2 * truth.intersection(&found).count(), truth.len() + found.len()]);
        let [both, either] = counts.fold([0, 0], |sum, more| [sum[0] + more[0], sum[1] + more[1]]);
        format!("{:.1}", 100.0 * both as f64 / either as f64)
    }

    /// The first token, the last and the type of each named entity but `MISC`.
    fn spans(tags: &[&str]) -> BTreeSet<(usize, usize, String)> {
        let span = |(first, tag): (usize, &&str)| {
            let kind = tag.strip_prefix("B-").filter(|&kind| kind != "MISC")?;
            let inner = tags[first + 1..].iter().take_while(|tag| tag.strip_prefix("I-") == Some(kind));
            Some((first, first + inner.count(), kind.to_owned()))
        };
        tags.iter().enumerate().filter_map(span).collect()
    }

    #[test]
    #[ignore = "needs LENSR_DATA"]
    fn tags_reach_their_span_f1() {
        let both = |(record, line): (Value, Value)| {
            let truth: Vec<_> = record["tag"].as_array().unwrap().iter().map(|tag| tag.as_str().unwrap()).collect();
            let found: Vec<_> = (0..truth.len()).map(|token| best(&line, format!("tag({token})"))).collect();
            [spans(&truth), spans(&found)]
        };
        assert_eq!(f1(applied("tags").into_iter().map(both)), "77.0");
    }

    #[test]
    #[ignore = "needs LENSR_DATA"]
    fn mentions_reach_their_strict_relation_f1() {
        let both = |(record, line): (Value, Value)| {
            let count = record["kind"].as_array().unwrap().len();
            let labelled = |link: &Value| {
                let [a, b] = [0, 1].map(|end| link[end].as_u64().unwrap() as usize);
                let names = [&link[2], &record["kind"][a], &record["kind"][b]];
                (a, b, names.map(|name| name.as_str().unwrap().to_owned()))
            };
            let answered = |(a, b): (usize, usize)| {
                let terms = [format!("link({a}, {b})"), format!("kind({a})"), format!("kind({b})")];
                (a, b, terms.map(|term| best(&line, term).to_owned()))
            };
            let pairs = (0..count).flat_map(|a| (0..count).filter(move |&b| a != b).map(move |b| (a, b)));
            let found = pairs.map(answered).filter(|(.., names)| names[0] != "none");
            [record["link"].as_array().unwrap().iter().map(labelled).collect(), found.collect()]
        };
        assert_eq!(f1(applied("mentions").into_iter().map(both)), "61.8");
    }
}
