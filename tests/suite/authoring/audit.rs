//! The audit, on data small enough to count by eye.

use lensr::base::diagnostic::{Code, Result};
use lensr::base::progress::Silent;
use lensr::tools::audit::{Audit, Counts, Options, Share, Split, audit};
use lensr::tools::report::audit::{page, text};

use crate::support::{Folder, assert_mentions, request};

const HEAD: &str = "use std::spatial::{touches};\ndata scenes { train: \"train.jsonl\" }\n\
    predict relation(Object, Object): one of Predicate;\n";

/// In `near`, two people wear one hat. In `far`, a hat is worn from afar twice over, and another both worn and held.
const SCENES: &str = r#"
{"id": "near", "objects": [{"class": "person", "box": [0, 0, 9, 9]}, {"class": "person", "box": [9, 0, 18, 9]}, {"class": "hat", "box": [8, 0, 10, 2]}], "relations": [[0, "wear", 2], [1, "wear", 2], [0, "near", 1]]}
{"id": "far", "objects": [{"class": "person", "box": [0, 0, 9, 9]}, {"class": "hat", "box": [20, 0, 22, 2]}, {"class": "hat", "box": [30, 0, 32, 2]}], "relations": [[0, "wear", 1], [0, "wear", 1], [0, "wear", 2], [0, "hold", 2]]}
{"id": "empty", "objects": [], "relations": []}
{"id": "unlabelled", "objects": [{"class": "hat", "box": [0, 0, 99, 2]}]}
"#;

const WORN: &str = "rule worn weight 3: forall a, b: wear(a, b) -> touches(a, b);";

fn try_audit(folder: &Folder, split: Split, overrides: &[&str]) -> Result<Audit> {
    let options = Options { split, top: 5, reads_photographs: true };
    audit(&request(&folder.path("rules.lensr"), overrides), options, &Silent)
}

fn scenes(rules: &str, overrides: &[&str]) -> Audit {
    let folder = Folder::with(&[("rules.lensr", &format!("{HEAD}{rules}")), ("train.jsonl", SCENES)]);
    try_audit(&folder, Split::Train, overrides).unwrap_or_else(|error| panic!("{error}"))
}

fn table(rules: &str) -> Audit {
    let head = "data table { train: \"t.csv\" } predict kind: one of { cat, dog }; predict tame: bool;";
    let rows = "weight,kind,tame\n4,cat,yes\n30,cat,no\n,dog,yes\n40,,no\n35,dog,yes\n50,dog,no\n20,dog,yes\n";
    try_audit(&Folder::with(&[("rules.lensr", &format!("{head}{rules}")), ("t.csv", rows)]), Split::Train, &[]).unwrap()
}

fn share(broken: usize, applies: usize) -> Share {
    Share { applies, broken }
}

fn notes(audit: &Audit) -> Vec<String> {
    audit.rules.iter().map(|rule| rule.notes.iter().map(|note| note.message.as_str()).collect()).collect()
}

#[test]
fn instances_merge_a_pair_s_annotations_which_are_also_counted_alone() {
    let audit = scenes(WORN, &[]);
    let rule = &audit.rules[0];
    assert_eq!((audit.examples, rule.counts.instances, rule.counts.annotations), (3, share(1, 3), Some(share(3, 5))));
    assert_eq!((rule.line, rule.suggested_weight), (4, Some(0.4)));
    let [offender] = &rule.worst[..] else { panic!("{:?}", rule.worst) };
    assert_eq!((offender.example.as_str(), offender.count), ("far", 2));
    assert_eq!(offender.breaches[1].labels, ["relation(person 0, hat 2) is hold / wear"]);
    assert_mentions(&text(&audit), &["3 of 5", "33.3%", "image `far`: relation(person 0, hat 1) is wear, and 1 more"]);
}

#[test]
fn a_rule_over_several_pairs_blames_each_label_at_fault() {
    let rule = scenes("rule once: forall x in { hat }: count(p: wear(p, x)) <= 1;", &[]).rules.remove(0);
    assert_eq!(rule.counts, Counts { instances: share(1, 3), ..Counts::default() });
    let breach = &rule.worst[0].breaches[0];
    assert_eq!((breach.labels.len(), Vec::from_iter(breach.objects.clone())), (2, vec![2, 0, 1]));
}

#[test]
fn instances_false_on_evidence_are_listed_even_for_a_hard_rule() {
    for weight in ["weight 1", ""] {
        let audit = scenes(&format!("rule narrow {weight}: forall x: x.right < 20;"), &[]);
        assert_eq!(audit.rules[0].counts, Counts { instances: share(0, 4), false_on_evidence: 2, ..Counts::default() });
        assert_mentions(&text(&audit), &["image `far`: false whatever is predicted, where x = hat 1, and 1 more"]);
        assert_eq!(audit.diagnostics.iter().any(|it| it.code == Code::Contradiction), weight.is_empty());
    }
}

#[test]
fn instances_that_an_empty_cell_leaves_undecided_are_counted() {
    let audit = table(
        "rule big weight 1: weight > 10 -> dog; rule each weight 1: forall k: weight > 45 -> not kind is k or tame;",
    );
    assert_eq!(audit.rules[0].counts, Counts { instances: share(1, 4), skipped: 1, ..Counts::default() });
    assert_eq!(audit.rules[1].counts, Counts { instances: share(1, 2), ..Counts::default() });
    assert_mentions(
        &text(&audit),
        &["(line 3): kind is cat, where weight = 30", "kind is dog, not tame, where weight = 50"],
    );
}

#[test]
fn idle_and_implied_rules_say_why() {
    let rules = "rule contact weight 1: forall a, b: relation(a, b) is { wear, hold } -> touches(a, b);
        rule tall weight 1: forall a, b: wear(a, b) and a.bottom > 500 -> touches(a, b);
        rule hats weight 1: forall a, b: near(a, b) and b is hat -> touches(a, b);";
    let found = notes(&scenes(&format!("{WORN}{rules}"), &[]));
    assert_mentions(&found[0], &["is implied", "`contact`"]);
    assert_eq!(found[1], "");
    assert_mentions(&found[2], &["never fires"]);
    assert_mentions(&found[3], &["never applies"]);

    let chain =
        "rule a weight 1: weight > 10 -> dog; rule b weight 1: dog -> tame; rule c weight 1: weight > 10 -> tame;";
    assert_mentions(&notes(&table(chain))[2], &["whatever keeps `a` and `b` keeps"]);
    let opposed = "rule a weight 1: dog; rule b weight 1: cat; rule c weight 1: dog -> tame and weight > 0;";
    assert_eq!(notes(&table(opposed))[0], "");
}

#[test]
fn rules_that_predicting_nothing_satisfies_are_a_warning() {
    let warnings = |audit: Audit| audit.diagnostics.iter().map(|it| it.message.clone()).collect::<String>();
    assert_eq!(warnings(scenes(WORN, &["data.pairs=all"])), "predicting nothing satisfies every rule");
    assert_mentions(
        &warnings(scenes(WORN, &[])),
        &["always predicting `hold` for `relation` (or any of 1 other value)"],
    );
    let demand = "rule on weight 1: forall p in { person }, x in { hat }: touches(p, x) -> wear(p, x);";
    for pairs in ["data.pairs=all", "data.pairs=annotated"] {
        assert_eq!(warnings(scenes(&format!("{WORN}{demand}"), &[pairs])), "");
    }
    assert_mentions(&warnings(table("rule r: tame -> dog;")), &["`cat` for `kind`", "and nothing else"]);
}

#[test]
fn what_cannot_be_audited_is_named() {
    let corpus = [("rules.lensr", "data text { train: \"t.jsonl\" }"), ("t.jsonl", "{\"text\": \"words\"}")];
    for (files, split, cause) in [
        (&corpus[..], Split::Train, "text has no labelled topics"),
        (&[("rules.lensr", HEAD), ("train.jsonl", SCENES)], Split::Test, "no `test` file"),
        (&[("rules.lensr", HEAD)], Split::Train, "does not exist"),
        (&[("rules.lensr", "predict p: bool;")], Split::Train, "declares no data"),
    ] {
        assert_mentions(&try_audit(&Folder::with(files), split, &[]).unwrap_err().to_string(), &[cause]);
    }
}

#[test]
fn a_page_takes_photographs_only_from_their_folder() {
    let folder = Folder::with(&[("rules.lensr", &format!("{HEAD}{WORN}")), ("photos/text.png", "words")]);
    ["photos/far.png", "outside.png"].iter().for_each(|name| _ = folder.write(name, photograph()));
    for (id, cause) in
        [("far", ""), ("../outside.png", "outside the folder"), ("text", "not JPEG"), ("lost", "not exist")]
    {
        folder.write("train.jsonl", SCENES.replace("\"far\"", &format!("\"{id}\"")));
        let page = page(&try_audit(&folder, Split::Train, &["data.images=photos"]).unwrap());
        assert_eq!(page.contains("data:image/png;base64,"), cause.is_empty());
        assert_mentions(&page, &["<svg class=\"scene\"", cause]);
    }
}

/// A plain PNG of 200 by 100 pixels.
pub fn photograph() -> Vec<u8> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let text = "iVBORw0KGgoAAAANSUhEUgAAAMgAAABkAQMAAAD5SO1IAAAAA1BMVEW+3PD4ipbPAAAAGUlEQVR42u3BgQAAAADDoPlTH+AKVQEAwBsKKAAB54Y7KQAAAABJRU5ErkJggg==";
    BASE64_STANDARD.decode(text).unwrap()
}
