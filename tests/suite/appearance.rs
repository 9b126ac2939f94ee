//! Pixels, features that users bring, and negative sampling.

use std::fs;
use std::process::Command;

use image::{Rgb, RgbImage};
use lensr::data::features::Features;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions};

const RELATION: &str = "predict relation(Object, Object): one of Predicate;";

pub fn npy(kind: &str, is_fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{kind}', 'fortran_order': {}, 'shape': ({shape}), }}\n",
        if is_fortran { "True" } else { "False" }
    );
    b"\x93NUMPY\x01\x00"
        .iter()
        .copied()
        .chain((header.len() as u16).to_le_bytes())
        .chain(header.bytes())
        .chain(data)
        .collect()
}

pub fn singles(numbers: impl IntoIterator<Item = f32>) -> Vec<u8> {
    numbers.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// Images with the same boxes, whose one relation alternates.
fn alternating(count: usize) -> String {
    let objects = json!([{ "class": "a", "box": [0, 0, 10, 10] }, { "class": "b", "box": [10, 10, 30, 30] }]);
    let image = |at: usize| json!({ "id": format!("00{at}"), "objects": objects, "relations": [[0, (["on", "off"][at % 2]), 1]] });
    (0..count).map(|at| format!("{}\n", image(at))).collect()
}

fn top1(report: &Value) -> f64 {
    report["metrics"]["bare"]["top1"].as_f64().unwrap()
}

#[test]
fn every_layout_of_features_reads_alike() {
    let folder = Folder::with(&[("f.keys.csv", "\u{feff}Image, Object\r\n007,1\r\n\r\n007,0\r\n")]);
    let rows = singles([1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let tensor = TensorView::new(Dtype::F32, vec![2, 3], &rows).unwrap();
    for (name, bytes) in [
        ("f.npy", npy("<f4", false, "2, 3", rows.clone())),
        ("f.npy", npy("<f4", true, "2, 3", singles([1.0, 4.0, 2.0, 5.0, 3.0, 6.0]))),
        ("f.npy", npy(">f8", false, "2, 3", (1..7).flat_map(|number| f64::from(number).to_be_bytes()))),
        ("f.safetensors", safetensors::serialize([("anything", tensor)], None).unwrap()),
    ] {
        let features = Features::read(&folder.write(name, bytes)).unwrap();
        assert_eq!(features.of("007", [0, 1]).unwrap(), [4.0, 5.0, 6.0, 1.0, 2.0, 3.0]);
        assert_mentions(&features.of("7", [0, 1]).unwrap_err().to_string(), &["f.keys.csv", "object 0 of image `7`"]);
    }
    for (bytes, cause) in [
        (npy("|O", false, "2, 3", []), "plain floats"),
        (npy("<f4", false, "2, 3", singles([1.0; 5])), "cut off"),
        (npy("<f4", false, "99999999999, 99999", []), "cut off"),
        (npy("<f4", false, "3, 2", rows), "it has 3 rows"),
        (npy("<f4", false, "2, 1", singles([0.0, f32::NAN])), "row 1, column 0 is NaN"),
    ] {
        assert_mentions(&Features::read(&folder.write("f.npy", bytes)).err().unwrap().to_string(), &["f.npy", cause]);
    }
}

#[test]
fn own_features_teach_what_boxes_cannot() {
    let rules = format!(
        "data scenes {{ train: \"s.jsonl\", features: \"f.npy\" }} {RELATION} model m: mlp for relation {{ hidden: [8], inputs: [boxes, features] }}"
    );
    let keys = (0..60).rev().fold("image,subject,object\n".to_owned(), |keys, at| keys + &format!("00{at},0,1\n"));
    let folder = Folder::with(&[("rules.lensr", &rules), ("s.jsonl", &alternating(60)), ("f.keys.csv", &keys)]);
    folder.write("f.npy", npy("<f4", false, "60, 1", singles((0..60).rev().map(|at| 5000.0 + (at % 2) as f32))));
    lines(&folder, "train --rules rules.lensr --out model --json");
    assert_eq!(top1(&lines(&folder, "eval --model model s.jsonl --json")[0]), 1.0);
    folder.write("elsewhere/s.jsonl", alternating(60));
    assert_mentions(&run(&folder, "eval --model model elsewhere/s.jsonl").errors, &["elsewhere/f.npy"]);
    assert_eq!(top1(&lines(&folder, "eval --model model elsewhere/s.jsonl --features f.npy --json")[0]), 1.0);
}

/// Downloads the weights. `tests/python/test_resnet.py` holds the features to timm's.
#[test]
#[ignore = "needs the model hub"]
fn external_pixels_teach_what_boxes_cannot() {
    let rules = format!(
        "data scenes {{ train: \"s.jsonl\", images: \"photos\" }} {RELATION} model m: mlp for relation {{ hidden: [8], inputs: [boxes, pixels], crop: 32 }}"
    );
    let folder = Folder::with(&[("rules.lensr", &rules), ("s.jsonl", &alternating(40)), ("photos/none", "")]);
    for at in 0..40 {
        let shade = |x: u32, y: u32| Rgb([if [x, y][at % 2] % 6 < 3 { 250 } else { 5 * at as u8 }; 3]);
        RgbImage::from_fn(40, 40, shade).save(folder.path(&format!("photos/00{at}.png"))).unwrap();
    }
    lines(&folder, "train --rules rules.lensr --out model --json");
    // With an empty cache and no hub, the model's folder must suffice.
    let mut offline = Command::new(env!("CARGO_BIN_EXE_lensrc"));
    offline.args("eval --model model s.jsonl --json".split(' ')).current_dir(folder.path(""));
    let mut evaluate = || offline.env("LENSR_CACHE", folder.path("cache")).env("HF_ENDPOINT", "none").output().unwrap();
    assert_eq!(top1(&serde_json::from_slice(&evaluate().stdout).unwrap()), 1.0);
    let cached: Vec<_> = fs::read_dir(folder.path("cache/features")).unwrap().collect();
    cached.iter().for_each(|entry| fs::write(entry.as_ref().unwrap().path(), "damaged").unwrap());
    assert_eq!((cached.len(), top1(&serde_json::from_slice(&evaluate().stdout).unwrap())), (40, 1.0));
    fs::remove_file(folder.path("photos/007.png")).unwrap();
    assert_mentions(&String::from_utf8_lossy(&evaluate().stderr), &["photos/007", "photograph"]);
    let from_file = "train --rules rules.lensr --set model.backbone=model/weights.safetensors";
    assert_mentions(&run(&folder, from_file).errors, &["is not a ResNet-18", "conv1.weight"]);
}

#[test]
fn sampling_negatives_leaves_the_chance_of_none_as_it_was() {
    // One pair in twelve is related, and nothing tells which.
    let objects = vec![json!({ "class": "a", "box": [0, 0, 1, 1] }); 4];
    let images = format!("{}\n", json!({ "objects": objects, "relations": [[0, "on", 1]] })).repeat(400);
    let rules = format!(
        "data scenes {{ train: \"s.jsonl\", pairs: all }} {RELATION} model m: mlp for relation {{ hidden: [] }} train {{ weight_decay: 0 }}"
    );
    let folder = Folder::with(&[("rules.lensr", &rules), ("s.jsonl", &images)]);
    for share in [1.0, 0.1] {
        lines(
            &folder,
            &format!("train --rules rules.lensr --out model --overwrite --json --set train.negatives={share}"),
        );
        let predictions = lines(&folder, "predict --model model s.jsonl");
        let best = &predictions[0]["ranking"][0];
        assert!(
            predictions.len() == 400 * 12
                && best[0] == "none"
                && (best[1].as_f64().unwrap() - 11.0 / 12.0).abs() < 0.015,
            "{best}"
        );
    }
}
