//! Further keys of a scene's objects, declared with `given`.

use lensr::base::diagnostic::render;
use lensr::base::source::read_program;
use lensr::data::Example;
use lensr::data::scenes::Scene;
use lensr::dataset::scene_facts;
use lensr::ground::Grounder;
use lensr::lang::program::Program;
use lensr::project::{DataCache, Draft};
use serde_json::{Value, json};

use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions, request, scenes};

const GIVENS: &str = "given moving(Object): bool; given speed(Object): number; given brand(Object): category;
    given lane(Object): one of { inner, outer }; given lights(Object): any of { front, rear };
    given towed_by(Object): one of Object; given scorer(Object): text; predict parked(Object): bool;";

fn objects() -> [Value; 3] {
    [
        json!({ "moving": true, "speed": 30, "brand": "acme", "lane": "inner", "lights": ["front"], "towed_by": null }),
        json!({ "moving": false, "speed": 0, "brand": "zip", "lane": "outer", "lights": [], "towed_by": 0 }),
        json!({ "moving": null, "speed": null, "brand": "zip", "lane": null, "lights": null, "towed_by": 1 }),
    ]
}

fn image(objects: &[Value]) -> String {
    let boxed = |object: &Value| {
        let mut object = object.clone();
        object["class"] = json!("car");
        object["box"] = json!([0, 0, 9, 9]);
        object["scorer"] = json!("no misspelt score");
        object["parked"] = json!(true);
        object
    };
    format!("{}\n", json!({ "objects": objects.iter().map(boxed).collect::<Vec<_>>() }))
}

fn project(rules: &str, images: &str) -> Folder {
    let program = format!("data scenes {{ train: \"s.jsonl\" }} {GIVENS} {rules}");
    Folder::with(&[("rules.lensr", &program), ("s.jsonl", images)])
}

/// How many instances each way of parking three objects breaks.
fn violations(program: &Program, example: &dyn Example) -> [usize; 8] {
    let grounding = Grounder::new(program).ground(example).unwrap();
    std::array::from_fn(|world| grounding.broken(&[0, 1, 2].map(|object| (world as u32 >> object) & 1)).count())
}

#[test]
fn rules_read_each_kind_of_key_as_they_read_records() {
    let keys = ["moving", "speed", "brand", "lane", "lights", "towed_by"];
    let record: Value = keys.iter().map(|&key| (key, Value::from_iter(objects().map(|it| it[key].clone())))).collect();
    // Each formula, and how many instances break if nothing is parked.
    for (formula, broken) in [
        ("forall o: not moving(o) -> parked(o)", 1),
        ("forall o: o.moving is no -> parked(o)", 1),
        ("forall o: not o.speed > 5 -> parked(o)", 1),
        ("forall o: missing(speed(o)) -> parked(o)", 1),
        ("forall o: o.brand is acme -> parked(o)", 1),
        ("forall a, b: a != b and brand(a) == brand(b) -> parked(a)", 2),
        ("forall o: lane(o) != inner -> parked(o)", 1),
        ("forall o: not lights(o) is front -> parked(o)", 1),
        ("forall o: parked(towed_by(o))", 2),
        ("forall a, b: towed_by(a) == b and `moving`(b) -> parked(a)", 1),
        ("count(o: parked(o) or speed(o) > 5) >= 2", 1),
    ] {
        let rule = format!("rule r weight 1: {formula};");
        let as_scenes = project(&rule, &image(&objects())).project(&[]);
        let scene = &scenes(&as_scenes).train[0];
        let found = violations(&as_scenes.program, scene);
        assert_eq!(found[0], broken, "{formula}");

        let program = format!("data records {{ train: \"r.jsonl\" }} entity Object; {GIVENS} {rule}");
        let as_records = Folder::with(&[("rules.lensr", &program), ("r.jsonl", &record.to_string())]).project(&[]);
        assert_eq!(
            found,
            violations(&as_records.program, as_records.data.as_ref().unwrap().examples()[0]),
            "{formula}"
        );

        let mut in_memory = Scene::new("7".to_owned(), scene.objects.clone(), None, &[]);
        let error = scene_facts::attach(&as_scenes.program, &mut in_memory, &[]).unwrap_err().to_string();
        assert_mentions(&error, &["image `7`", "object 0", "the rule `r` reads"]);
        scene_facts::attach(&as_scenes.program, &mut in_memory, &objects()).unwrap();
        assert_eq!(found, violations(&as_scenes.program, &in_memory), "{formula}");
    }
}

#[test]
fn a_saved_model_reads_the_keys_of_its_input() {
    let rules = "rule still: forall o: moving(o) -> not parked(o);
        model m: mlp for parked { hidden: [] } train { logic: none, epochs: 2, rate: 0.1, calibrate: false }";
    let folder = project(rules, &image(&[json!({ "moving": false })]).repeat(4));
    lines(&folder, "train --rules rules.lensr --out model --json");
    let input = [json!(false), json!(true), Value::Null, json!(0.5)].map(|moving| json!({ "moving": moving }));
    folder.write("input.jsonl", image(&input));
    let predictions = lines(&folder, "predict --model model input.jsonl");
    let chance = |object: usize| predictions[object]["terms"]["parked"]["ranking"][0][1].as_f64().unwrap();
    let free = chance(0);
    assert!(free > 0.5 && chance(1) == 0.0 && chance(2) == free, "{predictions:?}");
    assert!((chance(3) - free / (2.0 - free)).abs() < 1e-9, "{predictions:?}");
    lines(&folder, "explain --model model input.jsonl --example 0 --json");
    lines(&folder, "audit rules.lensr --set data.train=input.jsonl --json");

    folder.write("input.jsonl", image(&[json!({})]));
    assert_mentions(&run(&folder, "predict --model model input.jsonl").errors, &["input.jsonl:1", "no key `moving`"]);
}

#[test]
fn a_bad_key_names_its_file_line_object_and_cause() {
    for (object, cause) in [
        (json!({ "speed": "fast" }), "`speed[1]` is `\"fast\"`, which is not a number"),
        (json!({ "sped": 3 }), "object 1: it has no key `speed`, which the rule `r` reads; it has `sped`"),
        (json!({}), "write `null`"),
    ] {
        // Nothing reads `lane`.
        let good = json!({ "speed": 1, "lane": 7 });
        let images = image(std::slice::from_ref(&good)) + &image(&[good, object]);
        let folder = project("rule r: forall o: speed(o) > 5 -> not parked(o);", &images);
        let draft = Draft::new(&request(&folder.path("rules.lensr"), &[]), &read_program, &mut DataCache::default());
        for errors in [folder.errors(), render(&draft.unwrap().check_logic(), false)] {
            assert_mentions(&errors, &["s.jsonl:2", "image `1`", cause]);
        }
    }
    let misspelt = project("rule r: forall o: brand(o) is acmee -> parked(o);", &image(&objects()));
    assert_mentions(&render(&misspelt.project(&[]).warnings, false), &["no object has the category", "`acme`"]);
}

#[test]
fn a_given_of_scenes_is_a_new_key_of_one_object() {
    for (declaration, cause) in [
        ("given rainy: bool;", "a key of each object"),
        ("given near(Object, Object): bool;", "a key of each object"),
        ("given class(Object): category;", "has `class` already"),
        ("given present(Object): bool;", "has `present` already"),
        ("given frame(Object): box;", "one box"),
        ("given parked(Object): bool;", "declared twice"),
        ("sort Size = { big }; given Size(Object): bool; given Class(Object): bool;", "declared twice"),
    ] {
        assert_mentions(&project(declaration, &image(&objects())).errors(), &[cause]);
    }
}
