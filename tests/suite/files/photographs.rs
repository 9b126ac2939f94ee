//! Which photograph an image gets, which way up, and where its boxes lie on it.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::imageops::{flip_horizontal, flip_vertical, rotate90, rotate180, rotate270};
use image::{ExtendedColorType, ImageEncoder, Rgb, RgbImage};
use lensr::base::random::Stream;
use rand::RngExt;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use super::assert_refused;
use crate::commands::lines;
use crate::support::Folder;

const RULES: &str = "data scenes { train: \"s.jsonl\", images: \"photos\" }
    predict relation(Object, Object): one of Predicate;
    rule never weight 1: forall a, b: not on(a, b);
    model m: mlp for relation { hidden: [4], inputs: [pixels], crop: 32, backbone: \"resnet\" }
    train { epochs: 2, logic: none }";

/// Each quarter has a colour of its own.
fn upright(width: u32, height: u32, blue: u8) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb([250 * (2 * x / width) as u8, 250 * (2 * y / height) as u8, blue]))
}

/// What a camera stores under each value of the EXIF tag.
fn stored(picture: &RgbImage, orientation: u8) -> RgbImage {
    match orientation {
        1 => picture.clone(),
        2 => flip_horizontal(picture),
        3 => rotate180(picture),
        4 => flip_vertical(picture),
        5 => flip_horizontal(&rotate90(picture)),
        6 => rotate270(picture),
        7 => flip_horizontal(&rotate270(picture)),
        _ => rotate90(picture),
    }
}

fn tagged(picture: &RgbImage, orientation: u8, format: &str) -> Vec<u8> {
    fn encode(mut encoder: impl ImageEncoder, picture: &RgbImage, orientation: u8) {
        let one_entry: &[u8] = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0";
        encoder.set_exif_metadata([one_entry, &[orientation], &[0; 7]].concat()).unwrap();
        encoder.write_image(picture, picture.width(), picture.height(), ExtendedColorType::Rgb8).unwrap();
    }
    let mut file = Vec::new();
    match format {
        "jpg" => encode(JpegEncoder::new_with_quality(&mut file, 95), picture, orientation),
        "png" => encode(PngEncoder::new(&mut file), picture, orientation),
        _ => encode(WebPEncoder::new_lossless(&mut file), picture, orientation),
    }
    file
}

fn scene(id: Value, edges: [f64; 4], predicate: &str) -> String {
    let objects = json!([{ "class": "a", "box": edges }, { "class": "b", "box": edges }]);
    format!("{}\n", json!({ "id": id, "objects": objects, "relations": [[0, predicate, 1]] }))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn the_audit_draws_on_the_photograph_as_it_is_shown() {
    let folder = Folder::with(&[("rules.lensr", RULES)]);
    let page = |edges, photograph: Vec<u8>| {
        folder.write("s.jsonl", scene(json!("p"), edges, "on"));
        folder.write("photos/p", photograph);
        lines(&folder, "audit rules.lensr --html page.html --json");
        fs::read_to_string(folder.path("page.html")).unwrap()
    };
    let picture = upright(64, 32, 0);
    let plain = page([16.0, 8.0, 65.0, 16.0], tagged(&picture, 1, "png"));
    for format in ["jpg", "png", "webp"] {
        for orientation in 1..=8 {
            // The same box in shares, which overshoot as a detector's do.
            let shares = [0.25, 0.25, 65.0 / 64.0, 0.5];
            let page = page(shares, tagged(&stored(&picture, orientation), orientation, format));
            assert_eq!(between(&page, "<use ", "</svg>"), between(&plain, "<use ", "</svg>"), "{format} {orientation}");
            let embedded = BASE64_STANDARD.decode(between(&page, ";base64,", "\"")).unwrap();
            let shown = image::load_from_memory(&embedded).unwrap().into_rgb8();
            assert_eq!(shown.dimensions(), (64, 32));
            for (x, y) in [(8, 4), (56, 4), (8, 28), (56, 28)] {
                let is_close = (0..3).all(|colour| shown[(x, y)][colour].abs_diff(picture[(x, y)][colour]) < 20);
                assert!(is_close, "{format} {orientation}");
            }
        }
    }
}

/// A ResNet-18 under timm's names, with random filters.
fn random_resnet() -> Vec<u8> {
    let mut layers = vec![("conv1".to_owned(), "bn1".to_owned(), [64, 3, 7, 7])];
    for block in 0..8_usize {
        let inputs = 64 << (block.saturating_sub(1) / 2);
        let outputs = 64 << (block / 2);
        let name = |part: &str| format!("layer{}.{}.{part}", block / 2 + 1, block % 2);
        layers.push((name("conv1"), name("bn1"), [outputs, inputs, 3, 3]));
        layers.push((name("conv2"), name("bn2"), [outputs, outputs, 3, 3]));
        layers.push((name("downsample.0"), name("downsample.1"), [outputs, inputs, 1, 1]));
    }
    let mut rng = Stream::Split.rng(0);
    let mut tensors: Vec<(String, Vec<usize>, Vec<u8>)> = Vec::new();
    for (convolution, norm, shape) in layers {
        let count: usize = shape.iter().product();
        let bound = (3.0 * shape[0] as f32 / count as f32).sqrt();
        let weights = (0..count).flat_map(|_| rng.random_range(-bound..bound).to_le_bytes()).collect();
        tensors.push((format!("{convolution}.weight"), shape.to_vec(), weights));
        for (part, value) in [("weight", 1_f32), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)] {
            tensors.push((format!("{norm}.{part}"), vec![shape[0]], value.to_le_bytes().repeat(shape[0])));
        }
    }
    let views =
        tensors.iter().map(|(name, shape, data)| (name, TensorView::new(Dtype::F32, shape.clone(), data).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

#[test]
fn a_model_reads_photographs_the_way_up_that_it_was_trained_on() {
    let folder = Folder::with(&[("rules.lensr", RULES)]);
    folder.write("resnet/model.safetensors", random_resnet());
    let mut scenes = String::new();
    for (number, predicate) in (0..4).zip(["on", "off"].iter().cycle()) {
        scenes += &scene(json!(number), [0.0, 0.0, 0.75, 0.5], predicate);
        let picture = upright(48, 32, 60 * number);
        folder.write(&format!("photos/{number}.png"), tagged(&picture, 1, "png"));
        folder.write(&format!("tagged/{number}.png"), tagged(&stored(&picture, 6), 6, "png"));
        folder.write(&format!("sideways/{number}.png"), tagged(&stored(&picture, 6), 1, "png"));
    }
    folder.write("s.jsonl", scenes);
    // Every run shares one cache.
    let lensrc = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lensrc"));
        command.args(arguments.split(' ')).current_dir(folder.path("")).env("LENSR_CACHE", folder.path("cache"));
        let run = command.output().unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        String::from_utf8(run.stdout).unwrap()
    };
    let predict = |images: &str| lensrc(&format!("predict --model model s.jsonl --images {images}"));
    lensrc("train --rules rules.lensr --out model --set data.images=tagged");
    assert_eq!(predict("tagged"), predict("photos"));
    assert_ne!(predict("tagged"), predict("sideways"));

    let manifest = fs::read_to_string(folder.path("model/model.json")).unwrap();
    let mut format_2: Value = serde_json::from_str(&manifest.replace(r#""turn":"as_shown","#, "")).unwrap();
    format_2["format_version"] = json!(2);
    format_2.as_object_mut().unwrap().remove("files");
    folder.write("model/model.json", format_2.to_string());
    assert_eq!(predict("tagged"), predict("sideways"));
    assert_ne!(predict("tagged"), predict("photos"));

    let train = "train --rules rules.lensr --out model --overwrite";
    assert_refused(&folder, &format!("{train} --set model.backbone=model/backbone.safetensors"), &["is an input file"]);
    lensrc(&format!("{train} --set model.inputs=boxes"));
    assert!(!folder.path("model/backbone.safetensors").exists());
}

#[test]
fn one_id_cannot_give_two_images_the_same_photograph_or_features() {
    let folder = Folder::with(&[("rules.lensr", RULES)]);
    for (id, input, shared) in [(Value::Null, "pixels", "its photograph"), (json!("p"), "features", "its features")] {
        folder.write("s.jsonl", scene(id.clone(), [0.0, 0.0, 9.0, 9.0], "on"));
        folder.write("test.jsonl", scene(id, [5.0, 5.0, 9.0, 9.0], "off"));
        let train =
            format!("train --rules rules.lensr --out model --set data.test=test.jsonl --set model.inputs={input}");
        assert_refused(&folder, &train, &["`test.jsonl`", "`s.jsonl`", shared]);
    }
}
