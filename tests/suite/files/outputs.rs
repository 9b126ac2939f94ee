//! Outputs that the user names.

use std::fs;

use super::{assert_refused, two_projects};
use crate::commands::lines;
use crate::support::Folder;

const SCENE: &str =
    r#"{"id": "sub/1", "objects": [{"class": "hat", "box": [0, 0, 9, 9]}], "relations": [[0, "on", 0]]}"#;

fn scenes() -> Folder {
    let rules = r#"use "lib/common.lensr";
        data scenes { train: "train.jsonl", valid: "valid.jsonl", test: "test.jsonl", classes: "c.names.json",
            predicates: "predicates.json", vectors: "vectors.txt", features: "f.npy", images: "." }
        predict relation(Object, Object): one of Predicate;
        model m: mlp for relation { backbone: "resnet" }"#;
    Folder::with(&[
        ("rules.lensr", rules),
        ("lib/common.lensr", "use \"../deeper.lensr\";"),
        ("deeper.lensr", "// Nothing yet."),
        ("train.jsonl", SCENE),
        ("valid.jsonl", SCENE),
        ("test.jsonl", SCENE),
        ("c.names.json", r#"["hat"]"#),
        ("predicates.json", r#"["on", "off"]"#),
        ("vectors.txt", "hat 1 2\n"),
        ("f.npy", "numbers"),
        ("f.keys.csv", "image,object\n"),
        ("sub/1", "a photograph"),
        ("unused.JPG", "another"),
        ("resnet/model.safetensors", "weights"),
    ])
}

#[test]
fn no_output_replaces_a_file_of_a_scene_project() {
    let folder = scenes();
    let inputs = "rules.lensr lib/common.lensr deeper.lensr train.jsonl valid.jsonl test.jsonl c.names.json \
        predicates.json vectors.txt f.npy f.keys.csv sub/1 unused.JPG resnet/model.safetensors";
    for command in ["audit rules.lensr --html", "compile rules.lensr --example sub/1 -o"] {
        for input in inputs.split(' ') {
            assert_refused(&folder, &format!("{command} {input}"), &[input, "is an input file"]);
        }
        // Though `images` is this folder, an earlier output in it may be replaced.
        lines(&folder, &format!("{command} out --json"));
        lines(&folder, &format!("{command} out --json"));
        fs::remove_file(folder.path("out")).unwrap();
    }
    let compile = "compile rules.lensr --example sub/1";
    assert_refused(&folder, &format!("{compile} -o c.nnf"), &["c.names.json", "is an input file"]);
    assert_refused(&folder, &format!("{compile} -o new.nnf --dot test.jsonl"), &["is an input file"]);
    assert_refused(&folder, &format!("{compile} -o new.nnf --dot ./new.names.json"), &["two outputs"]);
    assert_refused(
        &folder,
        &format!("{compile} -o new.nnf --dot nowhere/new.dot"),
        &["cannot write `nowhere/new.dot`"],
    );
}

#[cfg(unix)]
#[test]
fn an_input_is_known_by_any_name() {
    let folder = two_projects();
    fs::create_dir(folder.path("sub")).unwrap();
    fs::hard_link(folder.path("t.csv"), folder.path("hard")).unwrap();
    std::os::unix::fs::symlink("t.csv", folder.path("soft")).unwrap();
    std::os::unix::fs::symlink("..", folder.path("sub/up")).unwrap();
    for name in ["hard", "soft", "sub/../t.csv", "sub/up/t.csv", folder.path("t.csv").to_str().unwrap()] {
        assert_refused_alone(&folder, &format!("audit t.lensr --html {name}"));
    }
    assert_refused_alone(&folder, "audit t.lensr --set data.train=soft --html t.csv");
    assert_refused_alone(&folder, "audit t.lensr --data sub/up --html hard");
    lines(&folder, "compile t.lensr --dot /dev/null --json");

    /// The loop of links rules out a walk over the whole folder.
    fn assert_refused_alone(folder: &Folder, command: &str) {
        let before = fs::read(folder.path("t.csv")).unwrap();
        crate::support::assert_mentions(&crate::commands::run(folder, command).errors, &["is an input file"]);
        assert_eq!(fs::read(folder.path("t.csv")).unwrap(), before);
    }
}

#[test]
fn no_output_replaces_text_or_formulas() {
    let logiclda = [
        ("d.rules", "1-1-seed-0-0\n"),
        ("d.vocab", "apple\nbolt\n"),
        ("d.words", "0 1"),
        ("d.docs", "0 0"),
        ("d.sent", "0 0"),
        ("d.doclabel", "0"),
        ("d.alpha", "1 1"),
        ("d.beta", "1 1\n1 1\n"),
    ];
    let folder = Folder::with(&logiclda);
    for (name, _) in logiclda {
        assert_refused(&folder, &format!("audit d.rules --html {name}"), &[name, "is an input file"]);
    }
    folder.write("r.lensr", "data text { train: \"corpus\", stop_words: \"stop\" }");
    let inputs = ["stop", "corpus/a.txt", "corpus/sport/b.TXT", "corpus/sport/2024/may/c.txt"]
        .map(|name| (name, folder.write(name, "some words")));
    for (name, _) in inputs {
        assert_refused(&folder, &format!("audit r.lensr --html {name}"), &[name, "is an input file"]);
    }
    folder.write("f.cnf", "p cnf 1 1\n1 0\n");
    folder.write("f.txt", "Or(a, b)\n");
    assert_refused(&folder, "compile f.cnf --dot ./f.cnf", &["is an input file"]);
    assert_refused(&folder, "entail f.txt --html corpus/../f.txt", &["is an input file"]);
}

#[test]
fn an_output_replaces_only_a_file_of_its_kind() {
    let folder = two_projects();
    lines(&folder, "train --rules t.lensr --out model --json");
    folder.write("other.csv", "weight,heavy\n2,no\n40,yes\n");
    assert_refused(&folder, "audit t.lensr --html model/model.json", &["is not an HTML page"]);
    assert_refused(&folder, "audit t.lensr --set data.train=other.csv --html t.csv", &["is not an HTML page"]);
    assert_refused(&folder, "compile t.lensr -o other.csv", &["is not a circuit"]);
    assert_refused(&folder, "compile t.lensr --dot other.csv", &["is not a Graphviz graph"]);
    for own in [r#"{"1": "mine"}"#, "{\n  \"1\": \"mine\",\n  \"3\": \"too\"\n}"] {
        folder.write("o.names.json", own);
        assert_refused(&folder, "compile t.lensr -o o.nnf", &["cannot replace `o.names.json`"]);
    }
    folder.write("o.names.json", "");
    for _ in 0..2 {
        lines(&folder, "compile t.lensr -o o.nnf --dot o.dot --json");
    }
}
