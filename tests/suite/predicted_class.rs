//! What a test of an object's class means where a class is predicted.

use lensr::base::diagnostic::render;
use lensr::base::source::read_program;
use lensr::project::{DataCache, Draft};
use lensr::{Logic, Logits, Object, Rules, Setup};

use crate::support::{Folder, assert_mentions, request};

const KIND: &str = "predict kind(Object): one of Class;";

fn rules(source: &str) -> lensr::Result<Rules> {
    Rules::new(source, Setup::scenes(["person", "hat"], ["wear"]))
}

#[test]
fn a_test_that_could_read_either_class_gets_a_warning() {
    let scene = r#"{"objects": [{"class": "hat", "box": [0, 0, 9, 9]}, {"class": "person", "box": [0, 0, 9, 9]}]}"#;
    for (predict, name) in [
        (KIND, "kind"),
        ("predict class(Object): one of { cap, adult };", "class"),
        ("predict tags(Object): any of { hat, person };", "tags"),
    ] {
        for (formula, tested) in [
            ("forall o: o is hat -> present(o)", "hat"),
            ("forall o in Object: o != hat", "hat"),
            ("forall o in Clothing: o.left > 0", "Clothing"),
            ("forall o in Object, c in Class: o is c", "c"),
            ("forall o in Object: is_worn(o)", "Clothing"),
        ] {
            let source =
                format!("{predict} set Clothing = {{ hat }}; def is_worn(x) = x is Clothing; rule r: {formula};");
            let advice = [format!("`{name}(o) is {tested}`"), format!("`o.class is {tested}`")];
            let program = format!("data scenes {{ train: \"s.jsonl\" }} {source}");
            let from_files = Folder::with(&[("rules.lensr", &program), ("s.jsonl", scene)]);
            let from_files =
                Draft::new(&request(&from_files.path("rules.lensr"), &[]), &read_program, &mut DataCache::default());
            for warnings in [rules(&source).unwrap().warnings(), &from_files.unwrap().diagnostics] {
                assert_mentions(&render(warnings, false), &["ambiguous-name", &advice[0], &advice[1]]);
            }
        }
    }
}

#[test]
fn each_wording_that_the_warning_gives_reads_its_own_class() {
    // The object is given as a person, and the model gives it one chance in four of being a hat.
    let loss = |formula: &str| {
        let rules = rules(&format!("{KIND} rule r: forall o: {formula};")).unwrap();
        let scene = rules.scene(&[Object::new("person", [0.0, 0.0, 9.0, 9.0])], None).unwrap();
        let logits = [3_f64.ln(), 0.0];
        rules.loss(Logic::Exact).unwrap().of(&[&scene], &[Logits::new(&logits, &[1, 2])], &[]).unwrap().values[0]
    };
    assert!((loss("kind(o) is hat") - 4_f64.ln()).abs() < 1e-9);
    assert!((loss("o.class is person -> kind(o) is hat") - 4_f64.ln()).abs() < 1e-9);
    assert_eq!(loss("o.class is hat -> kind(o) is hat"), 0.0);
}

/// The classes of three objects, each an index into `person`, `hat` and `coat`, and which of them are `wet`.
type Meaning = fn([usize; 3], [bool; 3]) -> bool;

#[test]
fn every_wording_reads_a_predicted_class() {
    let cases: [(&str, Meaning); 15] = [
        ("forall o: o is hat -> wet(o)", |class, wet| (0..3).all(|o| class[o] != 1 || wet[o])),
        ("forall o: o.class is hat -> wet(o)", |class, wet| (0..3).all(|o| class[o] != 1 || wet[o])),
        ("forall o: class(o) is hat -> wet(o)", |class, wet| (0..3).all(|o| class[o] != 1 || wet[o])),
        ("forall o: hat(o) -> wet(o)", |class, wet| (0..3).all(|o| class[o] != 1 || wet[o])),
        ("forall o: o != hat or wet(o)", |class, wet| (0..3).all(|o| class[o] != 1 || wet[o])),
        ("forall o in Clothing: wet(o)", |class, wet| (0..3).all(|o| class[o] == 0 || wet[o])),
        ("forall o: is_worn(o) -> wet(o)", |class, wet| (0..3).all(|o| class[o] == 0 || wet[o])),
        ("exists o in Clothing: wet(o)", |class, wet| (0..3).any(|o| class[o] != 0 && wet[o])),
        ("not exists o in { hat }: o.left > 0", |class, _| class[1] != 1 && class[2] != 1),
        ("count(o in Clothing: wet(o)) == 1", |class, wet| (0..3).filter(|&o| class[o] != 0 && wet[o]).count() == 1),
        ("forall a in { hat }: exists b in { person }: b.left < a.left", |class, _| {
            (0..3).all(|a| class[a] != 1 || class[..a].contains(&0))
        }),
        ("forall a in { hat }, b in { coat }: wet(a) -> wet(b)", |class, wet| {
            (0..3).all(|a| (0..3).all(|b| class[a] != 1 || class[b] != 2 || !wet[a] || wet[b]))
        }),
        ("forall a in { hat }: forall b in { coat }: a.left < b.left", |class, _| {
            (0..3).all(|a| class[a] != 1 || !class[..a].contains(&2))
        }),
        ("forall a, b: a.class == b.class -> (wet(a) <-> wet(b))", |class, wet| {
            (0..3).all(|a| (0..3).all(|b| class[a] != class[b] || wet[a] == wet[b]))
        }),
        ("forall c in Class: exists o in Object: o is c", |class, _| (0..3).all(|c| class.contains(&c))),
    ];
    let class_chances = [[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.25, 0.05, 0.7]];
    let wet_chances = [0.2, 0.55, 0.9];
    let class_logits: Vec<_> = class_chances.as_flattened().iter().copied().map(f64::ln).collect();
    let wet_logits = wet_chances.map(|chance: f64| (chance / (1.0 - chance)).ln());
    for (formula, meaning) in cases {
        let chance = |world: usize| {
            let class = [1, 3, 9].map(|place| world / 8 / place % 3);
            let wet = [0, 1, 2].map(|bit| world >> bit & 1 == 1);
            let own =
                |o: usize| class_chances[o][class[o]] * if wet[o] { wet_chances[o] } else { 1.0 - wet_chances[o] };
            if meaning(class, wet) { (0..3).map(own).product() } else { 0.0 }
        };
        let expected = -(0..27 * 8).map(chance).sum::<f64>().ln();
        let source = format!(
            "predict class(Object): one of Class; predict wet(Object): bool; set Clothing = {{ hat, coat }};
            def is_worn(x) = x is Clothing; rule r: {formula};"
        );
        let rules = Rules::new(&source, Setup::scenes(["person", "hat", "coat"], ["wear"])).unwrap();
        assert!(!render(rules.warnings(), false).contains("ambiguous-name"), "{formula}");
        for given in [["person"; 3], ["coat", "hat", "hat"]] {
            let objects = [0, 1, 2].map(|at| Object::new(given[at], [at as f64, 0.0, 9.0, 9.0]));
            let scene = rules.scene(&objects, None).unwrap();
            let logits = [Logits::new(&class_logits, &[3, 3]), Logits::new(&wet_logits, &[3, 1])];
            let found = rules.loss(Logic::Exact).unwrap().of(&[&scene], &logits, &[]).unwrap().values[0];
            assert!((found - expected).abs() < 1e-9, "{formula}: {found} against {expected}");
        }
    }
}

#[test]
fn other_tests_of_objects_and_other_predictions_are_not_in_doubt() {
    for source in [
        format!("{KIND} rule r: forall a in Object, b: a != b and hat(a) -> kind(b) is person;"),
        "predict colour(Object): one of { red, blue }; rule r: forall o: o is hat -> red(o);".to_owned(),
        "predict worn(Object): bool; rule r: forall o in { hat }: worn(o);".to_owned(),
    ] {
        assert_eq!(rules(&source).unwrap().warnings(), []);
    }
}
