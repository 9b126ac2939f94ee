//! How documents become words and evidence, and what of them a model keeps.

use lensr::base::diagnostic::render;
use lensr::data::text::{Sentences, Splitting, Texts};

use super::{HEADER, open};
use crate::support::{Folder, assert_mentions};

#[test]
fn unspaced_scripts_are_split_into_words() {
    for (text, words) in [
        ("ธนาคาร 股票 ตลาด 银行 教练 試合 うどん 足球", "ธนาคาร 股票 ตลาด 银行 教练 試合 うどん 足球"),
        ("银行股票，足球教练。", "银行 股票 足球 教练"),
        ("ธนาคารตลาด", "ธนาคาร ตลาด"),
        ("東京でラーメン", "東京 で ラーメン"),
        ("用C++银行 café", "用 c++ 银行 café"),
    ] {
        assert_eq!(Splitting::LATEST.phrase(text).join(" "), words);
    }
}

#[test]
fn signs_that_end_a_word_belong_to_it() {
    let words = Splitting::LATEST.phrase("C, C++ and C#; F#. c++17 (Notepad++) a+b page#2 Disney+ my_g++");
    assert_eq!(words.join(" "), "c c++ and c# f# c++ 17 notepad++ a b page 2 disney+ my g++");
}

#[test]
fn a_seed_takes_only_its_own_word() {
    let corpus = r#"{"text": "c++ c# c c++ f# #metoo 足球教练 球"}"#;
    for (word, instances) in [("c++", 2.0), ("C#", 1.0), ("c", 1.0), ("足球", 1.0), ("足球教练", 2.0)] {
        let (project, _) = open(&format!("use std::topics; rule r: topics::seed(`{word}`, 0);"), corpus);
        assert_eq!(project.plans[0].instances, instances, "{word}");
        assert!(project.warnings.is_empty(), "{word}");
    }
    let (project, _) = open("use std::topics; rule r: topics::seed(`#metoo`, 0);", corpus);
    assert_eq!(project.plans[0].instances, 1.0);
    assert_mentions(&render(&project.warnings, false), &["`#metoo` matches every `metoo`"]);
}

#[test]
fn a_folder_is_read_to_any_depth() {
    let folder =
        Folder::with(&[("news/sport/a.txt", "goal"), ("news/sport/2024/b.txt", "match"), ("news/c.txt", "rain")]);
    let texts = Texts::read(&folder.path("news"), None, Sentences::Unicode).unwrap();
    let found: Vec<_> =
        texts.documents.iter().map(|it| (it.id.as_str(), it.fields.get("label").map(String::as_str))).collect();
    assert_eq!(found, [("c.txt", None), ("sport/2024/b.txt", Some("sport")), ("sport/a.txt", Some("sport"))]);
}

#[test]
fn a_document_that_cannot_be_read_is_told_why() {
    let program = format!("{HEADER} rule r: forall i: label(document(i)) is x -> topic(i) is 0;");
    for (document, message) in [
        (r#"{"text": ["oven", "flour"]}"#, "`text` is a list or an object"),
        (r#"{"Text": {"body": "oven"}}"#, "`text` is a list or an object"),
        (r#"{"tokens": ["oven"]}"#, "has no `text`, only `tokens`"),
        ("{}", "has no `text`\n"),
        (r#"{"id": "two", "label": ["x"], "text": "oven"}"#, "in document `two`, `label` is a list"),
    ] {
        let corpus = format!("{{\"label\": \"x\", \"text\": \"oven\"}}\n{document}");
        assert_mentions(&Folder::with(&[("rules.lensr", &program), ("t.jsonl", &corpus)]).errors(), &[message]);
    }
}

#[cfg(all(feature = "cli", feature = "neural"))]
mod commands {
    use std::fs;

    use serde_json::{Value, json};

    use super::HEADER;
    use crate::commands::{lines, run};
    use crate::support::{Folder, assert_mentions, repository};

    fn trained(rules: &str, documents: impl Iterator<Item = Value>) -> Folder {
        let program = format!("{HEADER}{rules} model m: lda for topic {{ sweeps: 20, logiclda_files: true }}");
        let corpus: String = documents.map(|document| format!("{document}\n")).collect();
        let folder = Folder::with(&[("rules.lensr", &program), ("t.jsonl", &corpus)]);
        lines(&folder, "train --rules rules.lensr --json --out model");
        folder
    }

    fn best(folder: &Folder, documents: &str) -> Value {
        folder.write("new.jsonl", documents);
        lines(folder, "predict --model model new.jsonl").iter().map(|line| line["best"].clone()).collect()
    }

    fn shelved() -> Folder {
        let document = |number: usize| {
            let shelf = ["fiction", "travel"][number % 2];
            json!({ "text": "oven flour", "year": 1990, "shelf": shelf, "author": format!("Hidden{number}"),
                    "editor": "Hidden editor", "hidden_key": "yes" })
        };
        let rules = "def _unused(d) = editor(d) is `Hidden_editor`;
                     rule r: forall i: not shelf(document(i)) is fiction or year(document(i)) > 2000 -> topic(i) is 2;
                     rule s: forall i: shelf(document(i)) is fiction and year(document(i)) <= 2000 -> topic(i) is 1;";
        trained(rules, (0..20).map(document))
    }

    #[test]
    fn no_saved_file_holds_metadata_that_nothing_reads() {
        let folder = shelved();
        let files: Vec<_> = fs::read_dir(folder.path("model")).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(files.len() >= 9);
        for file in files {
            let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).replace("`Hidden_editor`", "");
            assert!(!text.to_lowercase().contains("hidden"), "{}", file.display());
        }
        assert_eq!(best(&folder, r#"{"text": "oven", "shelf": "fiction", "year": 1}"#), json!([["1"]]));
    }

    #[test]
    fn labels_are_saved_only_if_they_name_topics_or_a_rule_reads_them() {
        let labelled = [("aside", "oven"), ("secret", "oven"), ("Cooking", "oven"), ("sailing", "mast")];
        let corpus = labelled.map(|(label, text)| format!("{}\n", json!({ "label": label, "text": text }))).concat();
        for (rule, is_read) in [
            ("def _unused(d) = label(d) is aside;", false),
            ("rule c: forall i: label(document(i)) is aside -> topic(i) is cooking;", true),
            ("rule c: forall i: document(i) is aside -> topic(i) is cooking;", true),
        ] {
            let program = format!(
                "use std::topics; data text {{ train: \"t.jsonl\", min_count: 1 }}
                 predict topic(Token): one of {{ cooking, sailing }}; model m: lda for topic {{ sweeps: 4 }}
                 rule a: topics::seed(oven, cooking); rule b: topics::seed(mast, sailing); {rule}"
            );
            let folder = Folder::with(&[("rules.lensr", &program), ("t.jsonl", &corpus)]);
            for command in ["train --rules rules.lensr --json --out model", "eval --model model t.jsonl --json"] {
                assert_eq!(lines(&folder, command)[0]["metrics"]["ruled"]["label_accuracy"], 1.0, "{command}: {rule}");
            }
            assert_eq!(fs::read_to_string(folder.path("model/model.json")).unwrap().contains("secret"), is_read);
        }
    }

    #[test]
    fn a_hard_rule_is_not_switched_off_by_metadata_that_is_missing_new_or_unreadable() {
        let folder = shelved();
        let documents = r#"{"text": "oven", "year": 2020} {"text": "oven", "shelf": "travel"} {"text": "oven", "shelf": "maps", "year": 1}"#;
        assert_eq!(best(&folder, documents), json!([["2"], ["2"], ["2"]]));
        folder.write("new.jsonl", r#"{"id": "odd", "text": "oven", "year": "MMXX"}"#);
        assert_mentions(&run(&folder, "predict --model model new.jsonl").errors, &["new.jsonl", "`odd`", "`MMXX`"]);
    }

    #[test]
    fn a_document_with_no_known_word_has_no_topic() {
        let rules = "use std::topics; rule r: topics::seed(oven, 1);";
        let folder = trained(rules, (0..20).map(|_| json!({ "text": "oven flour" })));
        let documents =
            r#"{"text": ""} {"text": "zebra quokka"} {"text": "oven"} {"text": "The 12, and so."} {"text": null}"#;
        assert_eq!(best(&folder, documents), json!([[], [], ["1"], [], []]));
        let raw = lines(&folder, "predict --model model new.jsonl --raw").remove(0);
        assert_eq!(raw["best"], json!([]));
        assert_eq!(raw["ranking"].as_array().unwrap().len(), 3);
    }

    #[test]
    fn a_saved_model_splits_words_as_it_did_in_training() {
        let folder = trained(
            "use std::topics; rule r: topics::seed({ `c++`, `足球` }, 2);",
            (0..9).map(|_| json!({ "text": "c++ c# 足球" })),
        );
        assert_eq!(best(&folder, r#"{"text": "C++"} {"text": "足球"} {"text": "c 球"}"#), json!([["2"], ["2"], []]));

        // This one is from a version that read `c#` as `c`, and each ideograph as a word.
        let saved = repository("tests/suite/saved/format-2/text");
        for name in ["model.json", "weights.safetensors", "input.jsonl"] {
            folder.write(&format!("earlier/{name}"), fs::read(saved.join(name)).unwrap());
        }
        let expected = fs::read_to_string(saved.join("predictions.jsonl")).unwrap();
        let found = lines(&folder, "predict --model earlier earlier/input.jsonl");
        assert_eq!(found.len(), expected.lines().count());
        for (found, expected) in found.iter().zip(expected.lines()) {
            let expected: Value = serde_json::from_str(expected).unwrap();
            let share = |line: &Value| line["ranking"][0][1].as_f64().unwrap();
            assert_eq!(found["best"], expected["best"]);
            // The shares are sampled, so they move a little whenever the sampler changes.
            assert!((share(found) - share(&expected)).abs() < 0.05, "{found}");
        }
    }
}
