//! The scene formats of published data sets. Each sample here is synthetic, and holds the same scene.

use lensr::base::diagnostic::{Result, render};
use lensr::data::Lookup;
use lensr::data::scenes::{self, Format, Scene, Vocabulary};
use lensr::data::text::{Sentences, Texts};

use crate::support::{Folder, assert_mentions};

const JSONL: &str = r#"{"id": "7", "objects": [{"class": "человек", "box": [0, 0.25, 0.5, 1]}, {"class": "top hat", "box": [0.125, 0, 0.375, 0.25]}], "relations": [[0, "wears", 1], [1, "on", 0]]}"#;

const VISUAL_GENOME: &str = include_str!("../../fuzz/seeds/scenes/visual-genome.json");
const GQA: &str = include_str!("../../fuzz/seeds/scenes/gqa.json");
const OPEN_IMAGES: &str = include_str!("../../fuzz/seeds/scenes/open-images.csv");
const COCO: &str = include_str!("../../fuzz/seeds/scenes/coco.json");
const VRD: &str = r#"{"7": [{"predicate": 0, "subject": {"category": 0, "bbox": [0, 1, 0, 1]}, "object": {"category": 0, "bbox": [0, 2, 0, 2]}}]}"#;

const SAMPLES: [(Format, &str); 6] = [
    (Format::Jsonl, JSONL),
    (Format::Vrd, VRD),
    (Format::VisualGenome, VISUAL_GENOME),
    (Format::Gqa, GQA),
    (Format::OpenImages, OPEN_IMAGES),
    (Format::Coco, COCO),
];

fn read(format: Format, bytes: impl AsRef<[u8]>) -> Result<(Vec<Scene>, Vocabulary)> {
    let (folder, list) = (Folder::with(&[]), || (format == Format::Vrd).then(|| vec!["一".to_owned()].into()));
    let (files, vocabulary) = scenes::read(&[folder.write("scenes.data", bytes)], format, list(), list())?;
    Ok((files.concat(), vocabulary))
}

#[test]
fn every_format_gives_the_same_scene() {
    let expected = read(Format::Jsonl, JSONL).unwrap();
    let listed = format!("\n\n\n\n [{VISUAL_GENOME}]");
    for (format, text) in [&SAMPLES[2..5], &[(Format::VisualGenome, &listed)]].concat() {
        assert_eq!(read(format, text).unwrap(), expected, "{format:?}");
    }
}

#[test]
fn coco_asks_about_every_pair_of_its_detections() {
    let (expected, vocabulary) = read(Format::Jsonl, JSONL).unwrap();
    let folder = Folder::with(&[("coco.json", COCO)]);
    let read = |path| {
        scenes::read(&[path], Format::Coco, Some(vocabulary.classes.clone()), Some(vocabulary.predicates.clone()))
    };
    let [full, empty] = &read(folder.path("coco.json")).unwrap().0[0][..] else { panic!("two images") };
    let mut objects = expected[0].objects.clone();
    objects[1].score = 0.8;
    assert_eq!(*full, Scene::new("7".to_owned(), objects, None, &[[0, 1], [1, 0]]));
    assert_eq!(*empty, Scene::new("40".to_owned(), Vec::new(), None, &[]));
    let error = read(folder.write("other.json", COCO.replace("top hat", "cap")));
    assert_mentions(&error.unwrap_err().to_string(), &["other.json", "unknown, such as `cap`"]);
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    for (format, text) in SAMPLES {
        let marked = format!("\u{feff}{text}");
        let mut variants = vec![
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            format!("\r\n{}\r\n", text.replace('\n', "\r\n\r\n")).into_bytes(),
            marked.into_bytes(),
            text.replace(": 0,", ": 0.0,").replace("[0,", "[0.0,").replace(": 9,", ": 9.0,").into_bytes(),
        ];
        if format == Format::OpenImages {
            let european = text.replace(',', ";").replace('.', ",");
            variants.extend([european, format!("Relations of 2024\n,,,\n{text}"), text.to_uppercase()].map(Vec::from));
        }
        for bytes in variants {
            assert_eq!(read(format, &bytes).unwrap(), read(format, text).unwrap(), "{format:?}");
        }
    }
}

#[test]
fn damage_is_named_with_its_place() {
    let two = format!("[{VISUAL_GENOME}, {}", &VISUAL_GENOME[..60]);
    let crowd = COCO.replace(
        "\"annotations\": [",
        &format!("\"annotations\": [{}", r#"{"image_id": 3, "category_id": 1, "bbox": [0, 0, 1, 1]},"#.repeat(999)),
    );
    for (format, text, parts) in [
        (Format::VisualGenome, two, ["after image `7`", "cut off"]),
        (Format::VisualGenome, VISUAL_GENOME.replace("0.3", "-3"), ["image `7`: relationship 2", "negative width"]),
        (Format::VisualGenome, VISUAL_GENOME.replace("\"names\"", "\"n\""), ["the object", "neither `name` nor"]),
        (Format::Gqa, GQA.replace("\"object\": \"9\"", "\"object\": 8"), ["image `7`", "related to `8`"]),
        (Format::Gqa, GQA.replace("\"object\"", "\"target\""), ["image `7`", "`name` and `object`"]),
        (Format::Gqa, GQA.replace("\"w\": 0.5", "\"w\": 0,5"), ["scenes.data:2:", "image `7`"]),
        (Format::OpenImages, OPEN_IMAGES.replace(",1,on", ",480,on"), ["line 4", "`480` in column `YMax2`"]),
        (Format::OpenImages, OPEN_IMAGES.replace("XMin2", "X2"), ["no column `XMin2`", "the header has"]),
        (Format::Coco, COCO.replace("\"id\": 90", "\"id\": 91"), ["annotation 2", "`category_id`, 90"]),
        (Format::Coco, COCO.replace("\"id\": 40", "\"id\": 3"), ["two images", "3"]),
        (Format::Coco, COCO.replace("0.8", "80"), ["annotation 2", "its score is 80"]),
        (Format::Coco, r#"[{"image_id": 3, "category_id": 1}]"#.to_owned(), ["bare list", "categories"]),
        (Format::Coco, crowd, ["image `7`", "1001 objects"]),
    ] {
        assert_mentions(&read(format, text).unwrap_err().to_string(), &[&["scenes.data"], &parts[..]].concat());
    }
    let latin = [&b"{\"caf\xe9\""[..], &GQA.as_bytes()[4..]].concat();
    assert_mentions(&read(Format::Gqa, latin).unwrap_err().to_string(), &["not UTF-8"]);
}

#[test]
fn a_file_in_another_format_is_recognised() {
    for ((actual, text), (name, _)) in SAMPLES.into_iter().zip(Format::NAMES) {
        for (tried, _) in SAMPLES.into_iter().filter(|&(tried, _)| tried != actual) {
            assert_mentions(&read(tried, text).unwrap_err().to_string(), &[&format!("set the format to `{name}`")]);
        }
    }
}

#[test]
fn lists_choose_among_a_published_set_s_labels() {
    let rules = "data scenes { format: visual_genome, train: \"vg.json\", predicates: \"predicates.json\" }";
    let folder = Folder::with(&[("rules.lensr", rules), ("vg.json", VISUAL_GENOME), ("predicates.json", r#"["On"]"#)]);
    let project = folder.project(&[]);
    assert_eq!(crate::support::scenes(&project).train[0].pairs, [[1, 0]]);
    assert_mentions(&render(&project.warnings, false), &["the predicate of 1 relation is unknown, such as `wears`"]);

    folder.write("vg.json", VISUAL_GENOME.replace("[\"человек\"]", "[]"));
    assert_mentions(&render(&folder.project(&[]).warnings, false), &["the class of 1 object is empty"]);
}

#[test]
fn a_json_list_of_documents_is_told_from_json_lines() {
    let folder = Folder::with(&[("texts.jsonl", "\n[\n{\"text\": \"a\"},\n{\"text\": \"b\"}\n]")]);
    let error = Texts::read(&folder.path("texts.jsonl"), None, Sentences::Unicode).unwrap_err();
    assert_mentions(&error.to_string(), &["texts.jsonl:2:", "this is a JSON list"]);
}

#[test]
fn accents_match_whether_or_not_they_are_composed() {
    let (composed, apart) = ("café", "Cafe\u{301}");
    assert_eq!(
        read(Format::Jsonl, JSONL.replace("top hat", apart)).unwrap().1.classes.find(composed),
        Lookup::Found(0)
    );
    let folder = Folder::with(&[("texts.csv", &format!("text\n{composed} {apart}"))]);
    assert_eq!(Texts::read(&folder.path("texts.csv"), None, Sentences::Unicode).unwrap().tokens, [0, 0]);
}
