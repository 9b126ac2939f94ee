//! `lensrc compile --show`.

use serde_json::{Value, json};

use crate::commands::run;
use crate::support::{Folder, assert_mentions};

const RULES: &str = "entity Token in order;
    given stop(Token): bool;
    predict tag(Token): one of { O, B, I };
    rule follows: forall t: tag(t) is I -> not first(t) and not stop(t) and tag(t - 1) is not O;";

fn shown(arguments: &str) -> String {
    let record = r#"{"id": "a", "stop": [false, false, true, false]}"#;
    let folder = Folder::with(&[("rules.lensr", RULES), ("in.jsonl", record)]);
    let run = run(&folder, &format!("compile rules.lensr --set data.train=in.jsonl {arguments}"));
    assert_eq!(run.status, 0, "{}", run.errors);
    run.output
}

#[test]
fn instances_have_the_evidence_folded_in() {
    let expected = "follows [t = 0]: not tag(0) is I\n\
        follows [t = 1]: not tag(0) is O or not tag(1) is I\n\
        follows [t = 2]: not tag(2) is I\n\
        follows [t = 3]: not tag(2) is O or not tag(3) is I\n\
        4 instances\n";
    assert_eq!(shown("--show instances --example a"), expected);
}

#[test]
fn parts_of_one_form_share_a_circuit() {
    let result: Value = serde_json::from_str(&shown("--show parts --json")).unwrap();
    let [first, second] = [&result["parts"][0], &result["parts"][1]];
    assert_eq!([&first["terms"], &second["terms"]], [&json!(["tag(0)", "tag(1)"]), &json!(["tag(2)", "tag(3)"])]);
    assert_eq!((&first["rules"], &first["circuit"]), (&json!({ "follows": 2 }), &second["circuit"]));
    assert_mentions(&shown("--show parts"), &["rules: follows (2)", "2 parts of 1 form\n"]);
}
