//! `lensrc mine` on synthetic data with planted rules.

use lensr::base::random::Stream;
use lensr::tools::mine::{MineOptions, Mined, mine};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::json;

use crate::support::{Folder, request};

const OPTIONS: MineOptions = MineOptions { per_triple: false, least_support: 20, least_confidence: 0.85 };
const NOISE: f64 = 0.05;
const SCENES: &str = "data scenes { train: \"train.jsonl\", test: \"test.jsonl\" } predict relation(Object, Object): one of Predicate;\n";

fn mined(folder: &Folder, options: MineOptions, overrides: &[&str]) -> Mined {
    mine(&request(&folder.path("rules.lensr"), overrides), options).unwrap()
}

fn formulas(mined: &Mined) -> Vec<&str> {
    mined.rules.iter().map(|rule| rule.formula.as_str()).collect()
}

/// Both as a module and at the end of the rule file, each rule must be in force.
fn assert_is_usable(folder: &Folder, program: &str, mined: &Mined) {
    let source = lensr::tools::report::mine::source(mined);
    folder.write("mined.lensr", &source);
    for ending in [&source, "use \"mined.lensr\";"] {
        folder.write("rules.lensr", format!("{program}{ending}"));
        assert_eq!(folder.project(&[]).program.rules.len(), mined.rules.len());
    }
}

/// `over` needs a higher subject, `wear` a person and a hat, `next to` is mutual, and a thing has one owner.
fn images(count: usize, seed: u64) -> String {
    let rng = &mut Stream::Split.rng(seed);
    let mut image = || {
        let classes = [(); 5].map(|()| *["person", "hat", "t-shirt", "tree", "dog", "car"].choose(rng).unwrap());
        let corners = [(); 5].map(|()| [rng.random_range(0..100), rng.random_range(0..100)]);
        let (mut relations, mut is_owned) = (Vec::new(), [false; 5]);
        for (a, b) in (0..5).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let is_mutual = rng.random_bool(0.15);
            for (a, b) in [(a, b), (b, a)] {
                let truth = match rng.random_range(0..3) {
                    _ if is_mutual => "next to",
                    _ if classes[a] == "person" && classes[b] == "hat" => "wear",
                    0 if corners[a][1] < corners[b][1] => "over",
                    1 if !std::mem::replace(&mut is_owned[b], true) => "own",
                    _ => "see",
                };
                // A wrong label is drawn as often as that predicate occurs.
                let other = relations.choose(rng).map_or(truth, |&(_, predicate, _)| predicate);
                relations.push((a, if rng.random_bool(NOISE) { other } else { truth }, b));
            }
        }
        let objects: Vec<_> = classes
            .iter()
            .zip(corners)
            .map(|(class, [x, y])| json!({ "class": class, "box": [x, y, x + 40, y + 40] }))
            .collect();
        format!("{}\n", json!({ "objects": objects, "relations": relations }))
    };
    (0..count).map(|_| image()).collect()
}

#[test]
fn planted_scene_rules_are_recovered_through_noise() {
    let folder = Folder::with(&[("rules.lensr", SCENES), ("train.jsonl", &images(500, 0)), ("test.jsonl", "")]);
    let found = mined(&folder, OPTIONS, &[]);
    let planted = [
        "forall a, b: relation(a, b) is over -> spatial::higher(a, b)",
        "forall a, b: relation(a, b) is wear -> a is { person }",
        "forall a, b: relation(a, b) is wear -> b is { hat }",
        "forall a, b: a != b and relation(a, b) is next_to -> relation(b, a) is next_to",
        "forall b: count(a: relation(a, b) is own) <= 1",
    ];
    assert!(planted.iter().all(|rule| formulas(&found).contains(rule)), "{:#?}", formulas(&found));
    // What is higher cannot also be lower, so this follows. Nothing else does.
    let others: Vec<_> = formulas(&found).into_iter().filter(|rule| !planted.contains(rule)).collect();
    assert_eq!(others, ["forall a, b: a != b and relation(a, b) is over -> not relation(b, a) is over"]);
    assert_is_usable(&folder, SCENES, &found);
}

#[test]
fn only_visible_training_labels_are_read() {
    let folder =
        Folder::with(&[("rules.lensr", SCENES), ("train.jsonl", &images(200, 0)), ("test.jsonl", &images(200, 1))]);
    let source = |overrides: &[&str]| lensr::tools::report::mine::source(&mined(&folder, OPTIONS, overrides));
    let before = source(&[]);
    folder.write("test.jsonl", images(200, 2));
    assert_eq!(source(&[]), before);
    let triples = mined(&folder, MineOptions { per_triple: true, ..OPTIONS }, &["train.labelled=0.1"]);
    assert_eq!((triples.examples, triples.rules.iter().map(|rule| rule.record.support).sum::<usize>()), (20, 20 * 20));
    assert!(formulas(&triples).iter().any(|rule| rule.contains("`t-shirt`")));
    assert_is_usable(&folder, SCENES, &triples);
}

#[test]
fn planted_table_rules_are_recovered_without_those_that_follow() {
    let rng = &mut Stream::Split.rng(0);
    let mut row = || {
        let is_raining = rng.random_bool(0.3);
        let is_poodle = rng.random_bool(0.2);
        let is_dog = is_poodle || rng.random_bool(0.25);
        let labels =
            [is_poodle, is_dog, !is_dog && rng.random_bool(0.7), is_raining || rng.random_bool(0.2), rng.random()];
        let labels = labels.map(|label| u8::from(label != rng.random_bool(NOISE / 2.0)).to_string());
        format!("{},{}\n", if is_raining { "rain" } else { "sun" }, labels.join(","))
    };
    let table = (0..3000).fold("weather,poodle,dog,cat,wet,named\n".to_owned(), |table, _| table + &row());
    let program = "data table { train: \"t.csv\" } predict tags: any of { poodle, dog, cat, wet, named };\n";
    let folder = Folder::with(&[("rules.lensr", program), ("t.csv", &table)]);
    let found = mined(&folder, OPTIONS, &[]);
    let rules: Vec<_> = formulas(&found)
        .iter()
        .map(|rule| rule.replace("tags is ", "").replace("cat -> not dog", "dog -> not cat"))
        .collect();
    assert_eq!(rules, ["poodle -> dog", "dog -> not cat", "`weather` is rain -> wet"]);
    assert_is_usable(&folder, program, &found);
}
