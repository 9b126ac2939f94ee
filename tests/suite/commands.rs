//! `lensrc`, as a user runs it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, assert_mentions, repository};

const QUICK: &str = "--epochs 2 --set embedder.steps=20";

pub struct Run {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

pub fn run(folder: &Folder, arguments: &str) -> Run {
    let run = Command::new(env!("CARGO_BIN_EXE_lensrc"))
        .args(arguments.split_whitespace())
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: run.status.code().unwrap(), output: text(run.stdout), errors: text(run.stderr) }
}

/// The JSON values that a successful run prints.
pub fn lines(folder: &Folder, arguments: &str) -> Vec<Value> {
    let run = run(folder, arguments);
    assert_eq!(run.status, 0, "{}", run.errors);
    assert!(!run.errors.contains('\u{1b}'));
    run.output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn street() -> Folder {
    let folder = Folder::with(&[]);
    assert_eq!(run(&folder, "init .").status, 0);
    folder
}

#[test]
fn a_new_project_checks_trains_and_predicts_from_its_model_alone() {
    let folder = street();
    assert_eq!(lines(&folder, "check rules.lensr --json"), [json!({ "diagnostics": [] })]);
    let report = lines(&folder, "train --rules rules.lensr --json --device cpu").remove(0);
    let without = lines(&folder, "train --rules rules.lensr --json --logic none").remove(0);
    assert_eq!((&report["model"], &without["model"]), (&json!("runs/rules-1"), &json!("runs/rules-2")));
    let top1 = |report: &Value| report["metrics"]["bare"]["top1"].as_f64().unwrap();
    assert!(top1(&report) > top1(&without) + 0.03, "{report} {without}");
    for rule in report["rules"].as_array().unwrap() {
        assert!(rule["instances"].as_u64() > Some(0) && (rule["weight"].is_number() || rule["ruled"] == 0), "{rule}");
    }

    ["rules.lensr", "train.jsonl"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
    assert_eq!(
        lines(&folder, "eval --model runs/rules-1 test.jsonl --json --device cpu")[0]["metrics"],
        report["metrics"]
    );
    let predictions = lines(&folder, "predict --model runs/rules-1 test.jsonl --top 2");
    assert_eq!(
        (&predictions[0]["example"], predictions[0]["ranking"].as_array().unwrap().len()),
        (&json!("test-1"), 2)
    );
    for prediction in &predictions {
        let (relation, position) =
            (&prediction["best"][0], prediction["terms"]["position"]["best"].as_array().unwrap());
        assert!(position.len() == 1, "{prediction}");
        assert!(
            relation == "none" || prediction["subject"]["present"] == true && prediction["object"]["present"] == true,
            "{prediction}"
        );
    }
    assert_ne!(lines(&folder, "predict --model runs/rules-1 test.jsonl --top 2 --raw"), predictions);
}

#[test]
fn each_kind_of_rule_in_the_example_changes_a_prediction() {
    let folder = street();
    lines(&folder, "train --rules rules.lensr --json --out model");
    let answers = || {
        let predictions = lines(&folder, "predict --model model test.jsonl");
        predictions.iter().map(|it| [it["best"].clone(), it["terms"]["position"]["best"].clone()]).collect::<Vec<_>>()
    };
    let (with_all, manifest) = (answers(), fs::read_to_string(folder.path("model/model.json")).unwrap());
    for rule in ["use std::scene;", "rule one_position:", "rule contact weight 4:"] {
        assert!(manifest.contains(rule));
        folder.write("model/model.json", manifest.replace(rule, "// "));
        assert!(answers() != with_all, "`{rule}` changes nothing");
    }
}

#[test]
fn a_seed_fixes_the_model_whatever_the_threads() {
    let folder = street();
    for options in ["--logic embedding", "--logic exact", "--set embedder.form=paper"] {
        let weights = |seed: u32, threads: u32| {
            let command = format!(
                "train --rules rules.lensr {QUICK} --set model.hidden=512 --device cpu --json --out model --overwrite"
            );
            lines(&folder, &format!("{command} {options} --seed {seed} --threads {threads}"));
            fs::read(folder.path("model/weights.safetensors")).unwrap()
        };
        let first = weights(1, 1);
        assert!(first == weights(1, 3) && first != weights(2, 1), "{options}");
    }
}

#[test]
fn hidden_labels_do_not_reach_the_model() {
    let folder = street();
    let train = || {
        lines(
            &folder,
            &format!("train --rules rules.lensr {QUICK} --labelled 0.001 --device cpu --json --out model --overwrite"),
        );
        fs::read(folder.path("model/weights.safetensors")).unwrap()
    };
    let (before, text) = (train(), fs::read_to_string(folder.path("train.jsonl")).unwrap());
    // One image keeps its labels, so relabelling one of the file's two halves must change nothing.
    let halves = text.split_at(text[..text.len() / 2].rfind('\n').unwrap());
    let relabel = |half: &str| {
        half.replace("\"wear\"", "\"lead\"").replace("\"hold\"", "\"lead\"").replace("\"ride\"", "\"lead\"")
    };
    let unchanged = [relabel(halves.0) + halves.1, halves.0.to_owned() + &relabel(halves.1)].map(|text| {
        folder.write("train.jsonl", text);
        train() == before
    });
    assert!(unchanged[0] != unchanged[1], "{unchanged:?}");
}

#[test]
fn nothing_is_overwritten_unasked_and_failures_leave_nothing() {
    let folder = street();
    assert_mentions(&run(&folder, "init .").errors, &["already exists"]);
    lines(&folder, &format!("train --rules rules.lensr {QUICK} --json --out model"));
    let again = run(&folder, "train --rules rules.lensr --out model");
    assert_eq!(again.status, 1);
    assert_mentions(&again.errors, &["already holds a model", "--overwrite"]);
    let diverged = run(&folder, &format!("train --rules rules.lensr {QUICK} --out other --set train.rate=1e30"));
    assert_eq!((diverged.status, folder.path("other").exists()), (1, false), "{}", diverged.errors);
}

#[test]
fn exit_status_tells_bad_input_from_bad_usage() {
    let folder = street();
    folder.write("bad.lensr", "\npredict p: bool; rule r: q;");
    let check = run(&folder, "check bad.lensr --json");
    let diagnostic = &serde_json::from_str::<Value>(&check.output).unwrap()["diagnostics"][0];
    assert_eq!(
        (check.status, &diagnostic["code"], &diagnostic["line"], &diagnostic["column"]),
        (1, &json!("unknown-name"), &json!(2), &json!(26))
    );
    for (arguments, status) in [
        ("check rules.lensr --data nowhere", 0),
        ("train --rules rules.lensr --data nowhere", 1),
        ("check nothing.lensr", 1),
        ("train --rules rules.lensr --labelled 2", 2),
        ("train --rules rules.lensr --set train.epoch=2", 2),
        ("train --rules rules.lensr --set epochs", 2),
        ("train", 2),
    ] {
        assert_eq!(run(&folder, arguments).status, status, "{arguments}");
    }
}

#[test]
fn a_damaged_model_folder_is_an_error() {
    let folder = street();
    lines(&folder, &format!("train --rules rules.lensr {QUICK} --json --out model"));
    let manifest = fs::read_to_string(folder.path("model/model.json")).unwrap();
    for (damaged, cause) in [
        (manifest[..500].to_owned(), "is damaged"),
        (manifest.replace("\"format_version\":3", "\"format_version\":99"), "format version 99"),
        (manifest.replace("\"weights_crc32\":", "\"weights_crc32\":0,\"was\":"), "checksum"),
        (manifest.replace("\"dog\",", "\"dog\",\"emu\","), "do not match"),
    ] {
        folder.write("model/model.json", damaged);
        let run = run(&folder, "predict --model model test.jsonl");
        assert_eq!(run.status, 1);
        assert_mentions(&run.errors, &["model", cause]);
    }
}

#[test]
fn models_saved_in_each_format_still_give_their_predictions() {
    // A topic model samples, so its shares move whenever the sampler changes.
    for (kind, input, term, tolerance) in [
        ("format-1/scenes", "input.jsonl", "", 1e-4),
        ("format-1/table", "input.csv", "/terms/kind", 1e-4),
        ("format-1/text", "input.jsonl", "", 0.1),
        ("format-2/scenes", "input.jsonl", "", 1e-4),
        ("format-2/table", "input.csv", "/terms/kind", 1e-4),
        ("format-3/table", "input.csv", "/terms/kind", 1e-4),
    ] {
        let (folder, saved) = (Folder::with(&[]), repository("tests/suite/saved").join(kind));
        for file in fs::read_dir(&saved).unwrap().map(Result::unwrap) {
            folder.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
        }
        let expected = fs::read_to_string(saved.join("predictions.jsonl")).unwrap();
        let found = lines(&folder, &format!("predict --model . {input} --device cpu --top 1"));
        assert_eq!(found.len(), expected.lines().count());
        for (found, expected) in found.iter().zip(expected.lines()) {
            let expected: Value = serde_json::from_str(expected).unwrap();
            let [found, expected] = [found, &expected].map(|line| line.pointer(term).unwrap());
            assert_eq!(found["best"], expected["best"], "{kind}");
            let chance = |line: &Value| line["ranking"][0][1].as_f64().unwrap();
            assert!((chance(found) - chance(expected)).abs() < tolerance, "{kind}");
        }
    }
}

#[test]
fn empty_and_ruleless_images_are_ordinary() {
    let pair = json!({ "objects": [{ "class": "cat", "box": [5, 5, 5, 5] }, { "class": "mat", "box": [0, 0, 9, 9] }], "relations": [[0, "on", 1], [1, "under", 0]] });
    let empty = json!({ "objects": [], "relations": [] }).to_string();
    let rules = "data scenes { train: \"train.jsonl\" } predict relation(Object, Object): one of Predicate; model m: mlp for relation { hidden: [4] }";
    let folder = Folder::with(&[
        ("rules.lensr", rules),
        ("train.jsonl", &format!("{pair}{}", empty.repeat(40))),
        ("empty.jsonl", &empty),
        ("none.jsonl", ""),
    ]);
    for logic in ["none", "exact", "embedding"] {
        lines(
            &folder,
            &format!(
                "train --rules rules.lensr --json --out model --overwrite --logic {logic} --set train.batch=2 --set train.validation=0"
            ),
        );
        assert_eq!(lines(&folder, "eval --model model train.jsonl --json")[0]["metrics"]["ruled"]["top1"], 1.0);
    }
    for input in ["empty.jsonl", "none.jsonl"] {
        assert_eq!(lines(&folder, &format!("predict --model model {input}")), [Value::Null; 0]);
        assert_eq!(
            lines(&folder, &format!("eval --model model {input} --json"))[0]["metrics"]["bare"]["top1"],
            Value::Null
        );
    }
    folder.write("odd.jsonl", pair.to_string().replace("cat", "cats"));
    assert_mentions(
        &run(&folder, "predict --model model odd.jsonl").errors,
        &["odd.jsonl", "unknown class `cats`", "`cat`"],
    );
}

#[test]
fn hard_rules_hold_in_a_part_too_large_to_compile() {
    let objects: Vec<_> =
        (0..14).map(|at| json!({ "class": "box", "box": [at * 7 % 11, at, 20, 20 + at * 5 % 7] })).collect();
    let relations: Vec<_> = (0..14)
        .flat_map(|a| (0..14).filter(move |b| (a + 2 * b) % 3 != 0 && a != *b).map(move |b| json!([a, "above", b])))
        .collect();
    let rules = "use std::scene; data scenes { train: \"train.jsonl\", pairs: all } predict relation(Object, Object): one of Predicate;
        rule order: scene::transitive(above); rule one_way: scene::asymmetric(above); model m: mlp for relation { hidden: [16] }";
    let folder = Folder::with(&[
        ("rules.lensr", rules),
        ("train.jsonl", &json!({ "id": "crowd", "objects": objects, "relations": relations }).to_string()),
    ]);
    assert_mentions(
        &run(&folder, "train --rules rules.lensr --logic exact").errors,
        &["`order`", "182 predictions", "--logic fuzzy", "image `crowd`"],
    );
    let report =
        lines(&folder, &format!("train --rules rules.lensr {QUICK} --json --set train.logic_weight=0.00001")).remove(0);
    assert!(report["metrics"]["bare"]["violations"].as_u64() > Some(0));
    assert_eq!((&report["metrics"]["ruled"]["violations"], &report["inexact"]), (&json!(0), &json!(1)));
}

#[test]
fn explain_names_the_instances_behind_each_change() {
    let folder = street();
    let report = lines(&folder, "train --rules rules.lensr --json --out model --logic none --epochs 3").remove(0);
    let (change, source) = (&report["changes"][0], fs::read_to_string(folder.path("rules.lensr")).unwrap());
    let command = format!("explain --model model test.jsonl --example {}", change["example"].as_str().unwrap());
    let explanation = lines(&folder, &format!("{command} --json")).remove(0);
    let is_the_change = |term: &&Value| {
        term["changed"] == true && term["term"].as_str().unwrap().starts_with(change["term"].as_str().unwrap())
    };
    let term = &explanation["terms"].as_array().unwrap().iter().find(is_the_change).unwrap()["term"];
    let rule = explanation["rules"].as_array().unwrap().iter().find(|rule| rule["name"] == change["rules"][0]).unwrap();
    assert!(
        rule["broken"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["by_bare"] == true && it["terms"].as_array().unwrap().contains(term))
    );

    // A shift is what deleting the rule would do.
    let rule = explanation["rules"]
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["file"] == "rules.lensr" && !rule["shift"].is_null())
        .unwrap();
    let (name, line) = (rule["name"].as_str().unwrap(), rule["line"].as_u64().unwrap() as usize);
    assert!(source.lines().nth(line - 1).unwrap().starts_with(&format!("rule {name}")));
    assert_mentions(&run(&folder, &command).output, &[&format!("rules.lensr:{line}: rule {name}"), "changed"]);
    let manifest = fs::read_to_string(folder.path("model/model.json")).unwrap();
    let has_chance = |side: &str| {
        let predictions = lines(&folder, "predict --model model test.jsonl --top 99");
        let rankings = predictions.iter().flat_map(|it| [&it["ranking"], &it["terms"]["position"]["ranking"]]);
        let is_it = |it: &Value| {
            it[0] == rule["shift"]["value"]
                && (it[1].as_f64().unwrap() - rule["shift"][side].as_f64().unwrap()).abs() < 1e-6
        };
        rankings.flat_map(|ranking| ranking.as_array().unwrap()).any(is_it)
    };
    assert!(has_chance("with"));
    let start = manifest.find(&format!("rule {name}")).unwrap();
    folder.write(
        "model/model.json",
        [&manifest[..start], &manifest[start + manifest[start..].find(';').unwrap() + 1..]].concat(),
    );
    assert!(has_chance("without"));
    assert_mentions(
        &run(&folder, "explain --model model test.jsonl --example test1").errors,
        &["no example `test1`", "test-1"],
    );
}

#[test]
fn detections_of_classes_that_the_model_lacks_are_left_out_with_a_warning() {
    let folder = street();
    lines(&folder, &format!("train --rules rules.lensr {QUICK} --json --out model"));
    let detection = |class: u32| json!({ "image_id": 1, "category_id": class, "bbox": [class, 0, 9, 9], "score": 0.9 });
    let categories = [(1, "person"), (4, "hat"), (7, "toaster")].map(|(id, name)| json!({ "id": id, "name": name }));
    folder.write(
        "d.json",
        json!({ "images": [{ "id": 1 }], "categories": categories, "annotations": ([1, 4, 7].map(detection)) })
            .to_string(),
    );
    let run = run(&folder, "predict --model model d.json --format coco");
    assert_eq!((run.status, run.output.lines().count()), (0, 2));
    assert_mentions(&run.errors, &["warning", "toaster"]);
}

#[test]
fn what_checks_cleanly_trains_under_every_loss() {
    for template in ["scenes", "table"] {
        let folder = Folder::with(&[]);
        run(&folder, &format!("init . --template {template}"));
        assert_eq!(lines(&folder, "check rules.lensr --json"), [json!({ "diagnostics": [] })]);
        for (logic, _) in lensr::Logic::NAMES {
            assert!(
                lines(&folder, &format!("train --rules rules.lensr {QUICK} --json --logic {logic}"))[0]["metrics"]
                    .is_object()
            );
        }
    }
}
