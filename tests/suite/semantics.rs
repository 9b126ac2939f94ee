//! Names, definitions, precedence and the standard library, by the number of worlds that they allow.

use lensr::data::{Example, NoEvidence};
use lensr::ground::{Grounder, WorldVar};
use serde_json::json;

use crate::support::{Folder, assert_mentions};

const SCENES: &str = "data scenes { train: \"train.jsonl\" }\npredict relation(Object, Object): one of Predicate;\n";

/// A person, a hat on the person's head, and a watch far away.
const SCENE: &str = r#"{"objects": [{"class": "person", "box": [0, 0, 10, 30]}, {"class": "hat", "box": [2, 0, 8, 5]}, {"class": "watch", "box": [50, 50, 52, 52]}],
    "relations": [[0, "wear", 1], [0, "watch", 2], [1, "in", 0], [1, "Next To", 0]]}"#;

fn models_in(folder: &Folder) -> usize {
    let project = folder.project(&[]);
    let example: &dyn Example = project.data.as_ref().map_or(&NoEvidence, |data| data.examples()[0]);
    let grounding = Grounder::new(&project.program).ground(example).unwrap();
    let sizes: Vec<_> = (0..grounding.layout.variable_count())
        .map(|variable| grounding.layout.values(WorldVar::new(variable)).len())
        .collect();
    let world = |mut index: usize| sizes.iter().map(|size| (index % size, index /= size).0 as u32).collect::<Vec<_>>();
    (0..sizes.iter().product()).filter(|&index| grounding.broken(&world(index)).next().is_none()).count()
}

fn models(rules: &str) -> usize {
    models_in(&Folder::with(&[("rules.lensr", rules)]))
}

/// Three pairs with four predicates each make 64 worlds.
fn scene_models(rules: &str) -> usize {
    models_in(&Folder::with(&[("rules.lensr", &format!("{SCENES}{rules}")), ("train.jsonl", SCENE)]))
}

#[test]
fn precedence_and_associativity() {
    let of = |formula: &str| models(&format!("predict labels: any of {{ a, b, c }}; rule r: {formula};"));
    assert_eq!(of("a or b and c"), 5);
    assert_eq!(of("not a and b"), 2);
    assert_eq!(of("a -> b -> c"), 7);
    assert_eq!(of("a or b -> c"), 5);
    assert_eq!(of("a <-> b -> c and a"), 5);
    assert_eq!(of("not count(a, b, c) == 1"), 5);
    assert_eq!(of("1 + 2 * 3 - 4 / 2 - 3 <= count(a, b, c)"), 4);
    assert_eq!(of("a and exists v in { b, c }: labels is v or false"), 3);
    assert_eq!(of("labels is not { a, b }"), 2);
}

#[test]
fn sorts_of_names_and_integers() {
    let sudoku = "sort Cell = { 0..3 }; sort Digit = { 1..4 }; predict digit(Cell): one of Digit;";
    assert_eq!(models(&format!("{sudoku} rule r: forall d in Digit: count(c: digit(c) is d) == 1;")), 6);
    assert_eq!(
        models(&format!("{sudoku} rule r: forall a, b: a < b -> digit(a) != digit(b); rule s: digit(0) == 3;")),
        2
    );
    assert_eq!(models(&format!("{sudoku} rule r: forall c, d: digit(c) is d -> d > c;")), 6);
    assert_eq!(
        models("predict rain: bool; predict sky: one of { blue, `dark grey` }; rule r: rain -> `dark grey`;"),
        3
    );
}

#[test]
fn definitions_do_not_capture() {
    let header = "sort S = { p, q }; predict f(S): bool; def some_other(x) = exists y: y != x and f(y);";
    assert_eq!(models(&format!("{header} rule r: forall y in S: some_other(y);")), 1);
    assert_eq!(
        models(&format!(
            "{header} def both(a, b) = a and b; def two = 2; rule r: both(some_other(p), both(true, count(x: f(x)) < two));"
        )),
        1
    );
}

#[test]
fn labels_resolve_by_the_sort_of_their_place() {
    assert_eq!(scene_models("rule r: forall a, b: watch(a, b) -> b is watch;"), 3 * 4 * 3);
    assert_eq!(scene_models("rule r: forall a, b: not in(a, b) and not next_to(a, b);"), 8);
    assert_eq!(scene_models("rule r: forall a, b: relation(a, b) is in or relation(a, b) is `Next To`;"), 8);
    assert_eq!(
        scene_models("set Wear = { in, watch }; rule r: forall a, b: relation(a, b) is Wear or wear(a, b);"),
        27
    );
    assert_eq!(scene_models("def wear(a, b) = relation(a, b) is wear; rule r: forall a, b: wear(a, b);"), 1);
    assert_eq!(scene_models("rule r: forall watch, p: watch(p, watch) -> class(watch) is watch;"), 3 * 4 * 3);
    assert_eq!(scene_models("set hat = { hat, watch }; rule r: forall p, x in hat: wear(p, x);"), 4);
    assert_eq!(scene_models("rule r: forall r in { wear, in }, a, b: not r(a, b);"), 8);
}

#[test]
fn unknown_pairs_are_skipped() {
    assert_eq!(scene_models("use std::scene::{asymmetric}; rule r: asymmetric(wear);"), 15 * 4);
    assert_eq!(scene_models("use std::scene; rule r: scene::symmetric(wear);"), 10 * 4);
    assert_eq!(scene_models("use std::scene; rule r: scene::converse(wear, { in, watch });"), 4 * 5);
    assert_eq!(scene_models("rule r: forall p in { person }: count(x: not wear(p, x)) == 0;"), 4);
}

#[test]
fn only_a_whole_import_brings_rules() {
    let library = ("lib/common.lensr", "use \"more.lensr\"; def either = a or b; rule one: not c;");
    let count = |import: &str| {
        let rules = format!("predict labels: any of {{ a, b, c, d }}; {import}");
        models_in(&Folder::with(&[("rules.lensr", &rules), library, ("lib/more.lensr", "rule one: d;")]))
    };
    assert_eq!(count("use \"lib/common.lensr\"; use \"./lib/../lib/more.lensr\"; rule r: common::either;"), 3);
    assert_eq!(count("use \"lib/common.lensr\"::{either}; rule r: either;"), 12);
}

#[test]
fn any_two_boxes_have_one_position_and_its_converse() {
    let spans = [(0, 0), (0, 2), (1, 1), (0, 4), (1, 3), (2, 4), (3, 6), (5, 6)];
    let boxes =
        spans.iter().flat_map(|x| spans.iter().map(move |y| json!({ "class": "box", "box": [x.0, y.0, x.1, y.1] })));
    let sides = ["left", "right", "above", "below"];
    let positions: Vec<_> = ["overlapping", "apart"]
        .iter()
        .flat_map(|how| sides.map(|side| format!("spatial::{side}_{how}(a, b)")))
        .collect();
    let rules = format!(
        "use std::spatial; data scenes {{ train: \"train.jsonl\" }}
         rule one: forall a, b: count(spatial::contains(a, b), spatial::inside(a, b), {}) == 1;
         rule nested: forall a, b: a != b -> (spatial::contains(a, b) <-> spatial::inside(b, a));
         rule iou: forall a, b: spatial::iou(a, b) >= 0 and spatial::iou(a, b) <= 1 and (spatial::area(a) > 0 -> spatial::iou(a, a) == 1);",
        positions.join(", ")
    );
    let folder = Folder::with(&[
        ("rules.lensr", &rules),
        ("train.jsonl", &json!({ "objects": boxes.collect::<Vec<_>>() }).to_string()),
    ]);
    assert_eq!(models_in(&folder), 1);
    folder.write("rules.lensr", rules + "rule wrong: forall a, b: spatial::touches(a, b);");
    assert_mentions(&folder.errors(), &["`wrong` cannot hold"]);
}

#[test]
fn runaway_programs_are_refused() {
    let refused = |rules: String| {
        Folder::with(&[(
            "rules.lensr",
            &format!("predict p: bool; sort S = {{ 0..1000 }}; predict f(S): bool;\n{rules}"),
        )])
        .errors()
    };
    let doubling: String =
        (1..60).map(|level| format!("def d{level}(x) = d{0}(x) and d{0}(x);\n", level - 1)).collect();
    assert_mentions(&refused(format!("def d0(x) = x;\n{doubling}rule r: d59(p);")), &["`r` is too large"]);
    assert_mentions(
        &refused(format!("rule r: {}p{};", "(".repeat(100_000), ")".repeat(100_000))),
        &["nested more than"],
    );
    for chain in ["not ", "p -> ", "p <-> ", "forall x: "] {
        assert_mentions(&refused(format!("rule r: {}p;", chain.repeat(100_000))), &["nested more than"]);
    }
    assert_mentions(
        &refused("rule r: forall a, b, c, d: f(a) or f(b) or f(c) or f(d);".to_owned()),
        &["`r` is too large to ground", "1e12"],
    );
    assert_eq!(models(&format!("predict p: bool; rule r: {}p;", "p and ".repeat(20_000))), 1);
}
