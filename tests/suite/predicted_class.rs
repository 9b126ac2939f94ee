//! Scenes whose objects have a predicted class beside the given one.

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
        ("predict class(Object): one of Class;", "class"),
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
    for name in ["kind", "class"] {
        // The object is given as a person, and the model gives it one chance in four of being a hat.
        let loss = |formula: String| {
            let rules = rules(&format!("predict {name}(Object): one of Class; rule r: forall o: {formula};")).unwrap();
            let scene = rules.scene(&[Object::new("person", [0.0, 0.0, 9.0, 9.0])], None).unwrap();
            let logits = [3_f64.ln(), 0.0];
            rules.loss(Logic::Exact).unwrap().of(&[&scene], &[Logits::new(&logits, &[1, 2])], &[]).unwrap().values[0]
        };
        assert!((loss(format!("{name}(o) is hat")) - 4_f64.ln()).abs() < 1e-9);
        assert!((loss(format!("o.class is person -> {name}(o) is hat")) - 4_f64.ln()).abs() < 1e-9);
        assert_eq!(loss(format!("o.class is hat -> {name}(o) is hat")), 0.0);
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
