//! The logic losses: their gradients, and whether the embedding carries the logic.

use lensr::base::progress::Silent;
use lensr::base::stopwatch::Stopwatch;
use lensr::nn::embedder::Embedder;
use lensr::nn::{Device, LogicLoss, TargetModel};
use lensr::project::Project;
use lensr::train::{Destination, SceneTask, TableTask, Training, train};
use serde_json::json;

use crate::support::{Folder, repository, request};

pub const FORMS: [&[&str]; 7] = [
    &["train.logic=conditioned"],
    &["train.logic=fuzzy"],
    &["train.logic=none"],
    &["train.logic=exact"],
    // Unexamined, it serves the narrowest parts however little it has learned, and leaves the others to the exact loss.
    &["train.logic=embedding", "embedder.steps=30", "embedder.examine=false", "embedder.piece_size=2"],
    &["train.logic=embedding", "embedder.steps=5", "embedder.form=paper"],
    &["train.logic=embedding", "embedder.steps=5", "embedder.form=treelstm", "embedder.graph=cnf"],
];

/// A model of pairs, and one of objects and pairs.
pub const STREETS: [&str; 2] = ["examples/street/rules.lensr", "examples/street/classes.lensr"];

/// A shipped example, on its test images, which have detections.
pub fn street(rules: &str, form: &[&str]) -> Project {
    let overrides = [form, &["data.train=test.jsonl", "train.labelled=0.5", "model.hidden=6"]].concat();
    Project::open(&request(&repository(rules), &overrides)).unwrap()
}

pub fn prepare<'a>(
    project: &'a Project,
    device: &Device,
) -> (Training<'a, SceneTask>, Option<Embedder>, Box<dyn TargetModel>) {
    let training = Training::prepare(project, device, &Silent, &mut Stopwatch::start()).unwrap();
    let (embedder, mlp) = (training.embedder(device, &Silent).unwrap(), training.network(device).unwrap());
    (training, embedder, mlp)
}

/// The same network with one tensor changed.
fn edited(mlp: &dyn TargetModel, name: &str, edit: impl Fn(usize, f32) -> f32) -> Box<dyn TargetModel> {
    let mut bytes = mlp.to_safetensors();
    let (header, metadata) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    let (start, end) = metadata.info(name).unwrap().data_offsets;
    for (index, number) in bytes[8 + header..][start..end].as_chunks_mut().0.iter_mut().enumerate() {
        *number = edit(index, f32::from_le_bytes(*number)).to_le_bytes();
    }
    mlp.architecture().clone().load(&bytes, &Device::cpu()).unwrap()
}

#[test]
fn gradients_match_finite_differences() {
    for (form, (rules, tensors)) in
        FORMS.into_iter().flat_map(|form| [(form, (STREETS[0], 6)), (form, (STREETS[1], 4))])
    {
        let project = street(rules, form);
        let (training, embedder, mlp) = prepare(&project, &Device::cpu());
        let (logic, samples) =
            (training.logic_loss(embedder.as_ref(), &Device::cpu()), training.samples[..6].iter().collect::<Vec<_>>());
        let gradients = logic.gradients(0.5, &*mlp, &samples);
        assert_eq!(gradients.len(), tensors);
        for (name, gradient) in gradients {
            // Along the gradient the loss changes most, which keeps rounding error out of the way.
            let length = gradient.iter().map(|slope| slope * slope).sum::<f32>().sqrt();
            let loss = |step: f32| {
                logic.value(0.5, &*edited(&*mlp, &name, |at, weight| weight + step * gradient[at] / length), &samples)
            };
            let measured = (loss(0.004) - loss(-0.004)) / 0.008;
            assert!((measured / length - 1.0).abs() < 0.03, "{rules} {form:?} {name}: {measured} against {length}");
        }
    }
}

/// The weights after some steps of the whole job.
pub fn trained_weights(rules: &str, overrides: &[&str], device: &Device) -> Vec<f32> {
    let (folder, overrides) =
        (Folder::with(&[]), [&["train.epochs=1", "train.labelled=0.5", "train.rate=0.0005"], overrides].concat());
    let destination = Destination::at(&folder.path(""), false).unwrap();
    train(&request(&repository(rules), &overrides), &destination, device, &Silent).unwrap();
    let bytes = std::fs::read(folder.path("weights.safetensors")).unwrap();
    let (header, _) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    bytes[8 + header..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// Adam turns rounding error in a gradient near zero into a whole step, so a few weights may differ.
pub fn assert_same_weights(found: &[f32], expected: &[f32], overrides: &[&str]) {
    let close = found.iter().zip(expected).filter(|(found, expected)| (*found - *expected).abs() <= 2e-5).count();
    assert!(expected.len() - close <= expected.len() / 200, "{overrides:?}: {close} of {} agree", expected.len());
}

#[test]
fn the_fused_steps_train_what_burn_trains() {
    let shapes =
        ["model.hidden=[]", "model.hidden=[70, 16, 33]", "model.hidden=48", "model.hidden=5", "model.hidden=[20, 20]"];
    for (form, hidden) in FORMS.into_iter().zip(shapes) {
        for (rules, more) in [
            (STREETS[0], "model.class_dropout=0.2"),
            (STREETS[1], "data.train=test.jsonl"),
            ("examples/animals/rules.lensr", "train.learn_weights=true"),
        ] {
            let overrides = [form, &[hidden, more, "model.input_dropout=0.1", "train.logic_weight=0.5"]].concat();
            let [fused, unfused] =
                [Device::cpu(), Device::cpu_unfused()].map(|device| trained_weights(rules, &overrides, &device));
            assert_same_weights(&fused, &unfused, &overrides);
        }
    }
}

#[test]
fn the_fused_step_learns_the_vectors_of_categories_that_burn_learns() {
    let rules = "data table { train: \"t.csv\" } predict y: bool; model m: mlp for y { input_dropout: 0.2 }";
    let rows: String = (0..900).map(|row| format!("a{},b{},{row},{}\n", row % 150, row % 110, row % 150 % 2)).collect();
    let folder = Folder::with(&[("rules.lensr", rules), ("t.csv", &format!("first,second,x,y\n{rows}"))]);
    for overrides in [["model.hidden=[]"], ["model.hidden=[20, 7]"]] {
        let train = |device| trained_weights(folder.path("rules.lensr").to_str().unwrap(), &overrides, &device);
        assert_same_weights(&train(Device::cpu()), &train(Device::cpu_unfused()), &overrides);
    }
}

/// One image for each of four rules that forbid `on`, with the weights 1, 2, 4 and none.
fn weighted_images() -> Folder {
    let classes = ["a", "b", "c", "d"];
    let image =
        |class: &&str| json!({ "objects": [{ "class": class, "box": [0, 0, 1, 1] }], "pairs": [[0, 0]] }).to_string();
    let labelled = json!({ "objects": [{ "class": "e", "box": [0, 0, 1, 1] }], "relations": [[0, "near", 0], [0, "on", 0], [0, "under", 0]] });
    let rule = |(class, weight)| format!("rule {class} {weight}: forall x in {{ {class} }}: not on(x, x);");
    let rules: String = classes.iter().zip(["weight 1", "weight 2", "weight 4", ""]).map(rule).collect();
    let header = "data scenes { train: \"train.jsonl\" } predict relation(Object, Object): one of Predicate; model m: mlp for relation { hidden: [] }";
    Folder::with(&[
        ("rules.lensr", &format!("{header}{rules}")),
        ("train.jsonl", &format!("{}{labelled}", classes.iter().map(image).collect::<String>())),
    ])
}

/// The logic loss of each image when the network is sure of one predicate.
fn losses_when_sure(overrides: &[&str], predicate: usize) -> Vec<f32> {
    let project = weighted_images().project(overrides);
    let (training, embedder, mlp) = prepare(&project, &Device::cpu());
    let sure = edited(&*mlp, "layers.0.bias", |at, _| if at == predicate { 100.0 } else { -100.0 });
    training.samples[..4]
        .iter()
        .map(|sample| training.logic_loss(embedder.as_ref(), &Device::cpu()).value(1.0, &*sure, &[sample]))
        .collect()
}

#[test]
fn the_embedding_loss_grows_with_the_weight_and_vanishes_when_rules_hold() {
    let broken = losses_when_sure(&["embedder.steps=400"], 1);
    for (loss, expected) in broken.iter().zip([1.0, 2.0, 3.7, 10.0]) {
        assert!((loss / expected - 1.0).abs() < 0.15, "{broken:?}");
    }
    for allowed in [0, 2] {
        assert!(losses_when_sure(&["embedder.steps=400"], allowed).iter().all(|&loss| loss < 0.05));
    }
    let untrained = losses_when_sure(&["embedder.steps=0", "embedder.examine=false"], 1);
    assert!(
        untrained.iter().zip(&broken).all(|(untrained, trained)| (untrained / trained - 1.0).abs() > 0.15),
        "{untrained:?}"
    );
    assert_eq!(losses_when_sure(&["embedder.steps=0"], 1), losses_when_sure(&["train.logic=exact"], 1));
}

#[test]
fn the_exact_loss_is_finite_when_all_likely_worlds_are_invalid() {
    let losses = losses_when_sure(&["train.logic=exact"], 1);
    assert!(losses.iter().zip([1.0, 2.0, 4.0]).all(|(loss, weight)| (loss - weight).abs() < 1e-4), "{losses:?}");
    assert!((195.0..205.0).contains(&losses[3]), "{losses:?}");
}

#[test]
fn an_image_that_no_rule_touches_adds_no_logic_loss() {
    let project = weighted_images().project(&["embedder.steps=1"]);
    let (training, embedder, mlp) = prepare(&project, &Device::cpu());
    let untouched = [&training.samples[4]];
    assert_eq!(
        training.logic_loss(embedder.as_ref(), &Device::cpu()).value(1.0, &*mlp, &untouched),
        LogicLoss::None.value(1.0, &*mlp, &untouched)
    );
}

/// A chain of 12 labels that all must be on, where the network is sure that none is.
#[test]
fn losses_above_a_thousand_and_their_gradients_are_right() {
    let columns: Vec<_> = (0..12).map(|label| format!("f({label})")).collect();
    let rules = "data table { train: \"t.csv\" } sort S = { 0..12 }; predict f(S): bool; rule first: f(0); rule next: forall a, b: a + 1 == b and f(a) -> f(b);
        model m: mlp for f { hidden: [] } train { validation: 0 }";
    let folder = Folder::with(&[
        ("rules.lensr", rules),
        ("t.csv", &format!("x,{}\n0{}\n0{}\n", columns.join(","), ",1".repeat(12), ",".repeat(12))),
    ]);
    for (logic, row, loss, slope) in
        [("exact", 1, 1200.0, -1.0), ("conditioned", 1, 1200.0, -1.0), ("conditioned", 0, 0.0, 0.0)]
    {
        let project = folder.project(&[&format!("train.logic={logic}")]);
        let training =
            Training::<TableTask>::prepare(&project, &Device::cpu(), &Silent, &mut Stopwatch::start()).unwrap();
        let sure = edited(
            &*edited(&*training.network(&Device::cpu()).unwrap(), "prior", |_, _| -100.0),
            "layers.0.weight",
            |_, _| 0.0,
        );
        let (logic, samples) = (training.logic_loss(None, &Device::cpu()), [&training.samples[row]]);
        assert!((logic.value(1.0, &*sure, &samples) - loss).abs() < 1e-2);
        let (_, by_bias) = logic.gradients(1.0, &*sure, &samples).remove(1);
        assert!(by_bias.iter().all(|found| (found - slope).abs() < 1e-4), "{by_bias:?}");
    }
}
