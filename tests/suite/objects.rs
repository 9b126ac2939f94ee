//! Scene models that predict their objects' classes and attributes.

use lensr::nn::Device;
use serde_json::{Value, json};

use crate::appearance::{npy, singles};
use crate::commands::{lines, run};
use crate::losses::{FORMS, assert_same_weights, trained_weights};
use crate::support::{Folder, assert_mentions};

const OBJECTS: &str = "data scenes { train: \"s.jsonl\" } predict class(Object): one of Class;
    predict side(Object): one of { west, east }; predict tags(Object): any of { tall, small }; predict worn(Object): bool;
    rule hats_are_worn weight 2: forall o: o is hat -> worn(o);";
const RELATION: &str = "predict relation(Object, Object): one of Predicate;
    rule people_act: forall a, b: wear(a, b) -> a is person and b is hat;";
const TRAIN: &str = "train { epochs: 6, rate: 0.02, weight_decay: 0 } embedder { steps: 5 }";

/// A tall person who wears a hat on one side and rides a bike. The boxes tell every label.
fn image(number: usize) -> Value {
    let height = 90 + number % 7;
    let (left, side) = [(0, "west"), (30, "east")][number % 2];
    let mut objects = [
        json!({ "class": "person", "box": [0, 5, 40, height], "tags": ["tall"], "worn": false, "side": null }),
        json!({ "class": "hat", "box": [left, 0, left + 10, 9], "tags": ["small"], "worn": true, "side": side }),
        json!({ "class": "bike", "box": [-20, 70, 60, height + 20], "tags": [], "worn": false }),
    ];
    objects.rotate_right(number % 3);
    let [person, hat, bike] = [0, 1, 2].map(|at| (at + number) % 3);
    json!({ "id": number.to_string(), "objects": objects, "relations": [[person, "wear", hat], [person, "ride", bike]] })
}

fn images(edit: impl Fn(usize, &mut Value)) -> String {
    let line = |number| {
        let mut image = image(number);
        edit(number, &mut image);
        format!("{image}\n")
    };
    (0..60).map(line).collect()
}

fn each_object(edit: impl Fn(&mut serde_json::Map<String, Value>)) -> String {
    images(|_, image| {
        image["objects"].as_array_mut().unwrap().iter_mut().for_each(|it| edit(it.as_object_mut().unwrap()))
    })
}

fn project(with_relation: bool) -> Folder {
    let (relation, target) = if with_relation { (RELATION, "relation,") } else { ("", "") };
    let model = format!("model m: mlp for {target} class, side, tags, worn {{ hidden: [32], dropout: 0 }}");
    Folder::with(&[("rules.lensr", &format!("{OBJECTS} {relation} {model} {TRAIN}")), ("s.jsonl", &images(|_, _| ()))])
}

fn train(folder: &Folder, options: &str) -> Value {
    lines(folder, &format!("train --rules rules.lensr --out model --overwrite --json {options}")).remove(0)
}

#[test]
fn every_logic_learns_classes_attributes_and_relations() {
    let folder = project(true);
    for form in FORMS {
        train(&folder, &form.iter().map(|setting| format!("--set {setting} ")).collect::<String>());
        let metrics = &lines(&folder, "eval --model model s.jsonl --json")[0]["metrics"];
        for key in ["top1", "triple_top1", "class_accuracy", "side_accuracy", "tags_accuracy", "worn_accuracy"] {
            assert_eq!(metrics["ruled"][key], 1.0, "{form:?} {key}");
        }
        let baselines = metrics["baselines"].as_object().unwrap();
        assert_eq!(baselines.keys().collect::<Vec<_>>(), ["constant"]);
        let constant = |name: &str| baselines["constant"][format!("{name}_accuracy")].as_f64().unwrap();
        assert_eq!(["class", "side", "tags", "worn"].map(constant), [1.0 / 3.0, 0.5, 1.0 / 3.0, 2.0 / 3.0]);
        let counts = ["classes predicted", "180 labelled objects for `class`", "60 labelled objects for `side`"];
        assert_mentions(metrics["protocol"].as_str().unwrap(), &counts);
    }
    let predictions = lines(&folder, "predict --model model s.jsonl --top 1");
    let [_, hat, bike, wear, _] = &predictions[..5] else { unreachable!() };
    assert_eq!(predictions.len(), 60 * 5);
    assert_eq!(hat.as_object().unwrap().keys().collect::<Vec<_>>(), ["example", "object", "terms", "exact"]);
    assert_eq!(hat["object"], json!({ "index": 1, "class": "hat", "box": [0, 0, 10, 9] }));
    let best = |line: &Value| json!(["class", "tags", "worn"].map(|name| &line["terms"][name]["best"]));
    assert_eq!([best(hat), best(bike)], [json!([["hat"], ["small"], ["worn"]]), json!([["bike"], [], []])]);
    assert_eq!([&wear["object"], &wear["best"], &wear["terms"]], [&hat["object"], &json!(["wear"]), &Value::Null]);
}

#[test]
fn no_label_of_the_input_changes_a_prediction() {
    let folder = project(true);
    // Barely trained, so that the rules have much to change.
    train(&folder, "--set model.inputs=[boxes,context] --epochs 1 --set train.rate=0.0001 --set train.calibrate=false");
    let answers = |images: String| {
        folder.write("input.jsonl", images);
        ["predict --model model input.jsonl", "explain --model model input.jsonl --example 4 --json"]
            .map(|command| lines(&folder, command))
    };
    let expected = answers(images(|_, _| ()));
    for class in [json!("hat"), json!("unheard of"), Value::Null] {
        assert_eq!(answers(each_object(|object| object["class"] = class.clone())), expected);
    }
    assert_eq!(answers(images(|number, image| image["objects"][number % 3]["class"] = json!("bike"))), expected);
    assert_eq!(answers(each_object(|object| object["worn"] = json!("perhaps"))), expected);
    assert_eq!(answers(each_object(|object| object.retain(|key, _| key == "box"))), expected);

    let metrics = &lines(&folder, "eval --model model input.jsonl --json")[0]["metrics"]["ruled"];
    assert!(metrics["top1"].is_number() && metrics["class_accuracy"].is_null() && metrics["triple_top1"].is_null());
}

#[test]
fn the_classes_of_unlabelled_images_teach_nothing() {
    let folder = project(true);
    for form in [FORMS[3], FORMS[5]] {
        let weights = |scrambled: &[usize]| {
            let scramble = |number, image: &mut Value| {
                if scrambled.contains(&number) {
                    image["objects"].as_array_mut().unwrap().iter_mut().for_each(|it| it["class"] = json!("hat"));
                }
            };
            folder.write("s.jsonl", images(scramble));
            let overrides = [form, &["model.inputs=[boxes, context]"]].concat();
            trained_weights(folder.path("rules.lensr").to_str().unwrap(), &overrides, &Device::cpu())
        };
        let project = folder.project(&["train.labelled=0.5", "train.logic=none"]);
        let (training, ..) = crate::losses::prepare(&project, &Device::cpu());
        let hidden: Vec<_> = training.samples.iter().filter(|it| it.labels.is_empty()).map(|it| it.number).collect();
        assert!(hidden.len() == 30 && weights(&hidden) == weights(&[]), "{form:?}");
    }
}

#[test]
fn a_predicted_class_cannot_be_an_input_and_a_given_one_cannot_be_missing() {
    let folder = project(true);
    let listed = folder.open(&["model.inputs=[classes, boxes]"]).err().unwrap().to_string();
    assert_mentions(&listed, &["`class` is predicted, so `classes` cannot be an input"]);
    folder
        .write("s.jsonl", images(|number, image| image["objects"][1]["class"] = json!((number != 2).then_some("hat"))));
    folder.write("rules.lensr", "data scenes { train: \"s.jsonl\" } predict worn(Object): bool;");
    assert_mentions(&folder.errors(), &["s.jsonl:3", "object 1", "missing field `class`"]);
}

#[test]
fn a_bad_label_names_its_file_line_object_and_cause() {
    let folder = project(false);
    train(&folder, "--epochs 1");
    for (key, value, cause) in [
        ("side", json!("wesst"), "did you mean `west`"),
        ("side", json!(["west"]), "its values are `west` and `east`"),
        ("tags", json!({ "tall": true }), "which is not a value of `tags`"),
        ("tags", json!(["tall", 7]), "its `tags` has an item that is `7`"),
        ("worn", json!(0.5), "not true or false"),
        ("class", json!("persn"), "did you mean `person`"),
    ] {
        let spoil = |number, image: &mut Value| {
            if number == 4 {
                image["objects"][2][key] = value.clone();
            }
        };
        folder.write("s.jsonl", format!("\n{}", images(spoil)));
        let evaluated = run(&folder, "eval --model model s.jsonl").errors;
        // In training, the data says which classes there are.
        for errors in [evaluated].into_iter().chain((key != "class").then(|| folder.errors())) {
            assert_mentions(&errors, &["s.jsonl:6", "image `4`", "object 2", cause]);
        }
    }
    folder.write("s.jsonl", each_object(|object| _ = object.remove("worn")));
    assert_mentions(&run(&folder, "check rules.lensr").errors, &["no labels for `worn`"]);
}

#[test]
fn an_image_with_classes_and_no_relations_does_not_label_its_pairs() {
    let folder = project(true);
    let unrelate = |number: usize, image: &mut Value| {
        if !number.is_multiple_of(3) {
            image.as_object_mut().unwrap().remove("relations");
        }
    };
    folder.write("s.jsonl", images(unrelate));
    for share in [1.0, 0.5] {
        train(&folder, &format!("--set data.pairs=all --set train.negatives={share} --set train.validation=0"));
        let scores = &lines(&folder, "eval --model model s.jsonl --json")[0]["metrics"]["ruled"];
        assert!(scores["class_accuracy"] == 1.0 && scores["triple_top1"] == 1.0, "{scores}");
        let predictions = lines(&folder, "predict --model model s.jsonl");
        assert_eq!(predictions.iter().filter(|line| line["best"] == json!(["none"])).count(), 60 * 4);
    }
}

#[test]
fn a_model_of_objects_needs_no_relations() {
    let folder = project(false);
    let bare = images(|_, image| _ = image.as_object_mut().unwrap().remove("relations"));
    folder.write("s.jsonl", bare + "{\"objects\": []}\n{\"objects\": [{\"box\": [1, 1, 1, 1]}]}\n");
    let metrics = &train(&folder, "")["metrics"];
    assert!(metrics["ruled"]["class_accuracy"] == 1.0 && metrics["ruled"].get("top1").is_none(), "{metrics}");
    assert_mentions(metrics["protocol"].as_str().unwrap(), &["object classification"]);
    assert_eq!(lines(&folder, "predict --model model s.jsonl").len(), 60 * 3 + 1);
    assert_mentions(&run(&folder, "explain --model model s.jsonl --example 0 --json").output, &["class(2)"]);
}

#[test]
fn attributes_are_learned_from_given_classes_and_from_features() {
    let folder = project(false);
    let model = "model m: mlp for worn, side { hidden: [8], inputs: [classes, features], dropout: 0 }";
    let header = "data scenes { train: \"s.jsonl\", features: \"f.npy\" }
        predict worn(Object): bool; predict side(Object): one of { west, east };";
    folder.write("rules.lensr", format!("{header} {model} {TRAIN}"));
    let keys: String = (0..180).map(|row| format!("{},{}\n", row / 3, row % 3)).collect();
    folder.write("f.keys.csv", format!("image,object\n{keys}"));
    folder.write("f.npy", npy("<f4", false, "180, 1", singles((0..180).map(|row| (row / 3 % 2) as f32))));
    train(&folder, "");
    let metrics = &lines(&folder, "eval --model model s.jsonl --json")[0]["metrics"];
    let accuracies = |scores: &Value| ["worn_accuracy", "side_accuracy"].map(|key| scores[key].as_f64().unwrap());
    assert_eq!(accuracies(&metrics["bare"]), [1.0, 1.0]);
    assert_eq!(accuracies(&metrics["baselines"]["class_counts"]), [1.0, 0.5]);
}

/// Most images have no pairs, so many batches have none either.
#[test]
fn burn_and_the_fused_step_agree_where_a_head_has_no_terms() {
    let folder = project(true);
    let unrelate = |number: usize, image: &mut Value| {
        if !number.is_multiple_of(5) {
            image.as_object_mut().unwrap().remove("relations");
        }
    };
    let rules = folder.path("rules.lensr");
    folder.write("s.jsonl", images(unrelate) + "{\"objects\": []}\n");
    for form in &FORMS[..5] {
        let overrides = [form, &["train.batch=2"][..]].concat();
        let train = |device| trained_weights(rules.to_str().unwrap(), &overrides, &device);
        assert_same_weights(&train(Device::cpu()), &train(Device::cpu_unfused()), &overrides);
    }
}

#[test]
fn the_audit_reads_the_labels_of_objects() {
    let folder = project(true);
    let edit = |number: usize, image: &mut Value| match number {
        0 => {
            image["objects"][1]["worn"] = json!(false);
            image.as_object_mut().unwrap().remove("relations");
        }
        3 => {
            image["objects"][0]["class"] = Value::Null;
            image["objects"][1]["class"] = json!("bike");
        }
        _ => {}
    };
    folder.write("s.jsonl", images(edit));
    let audit = &lines(&folder, "audit rules.lensr --json")[0];
    let labels = |rule: usize| &audit["rules"][rule]["worst"][0]["breaches"][0]["labels"];
    assert_mentions(&labels(0).to_string(), &["class(hat 1) is hat", "not worn(hat 1)"]);
    assert_mentions(&labels(1).to_string(), &["relation(object 0, bike 1) is wear"]);
    assert_eq!(run(&folder, "mine rules.lensr").status, 0);
}
