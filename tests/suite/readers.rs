//! Scene files and word vectors, as people save them and as they go wrong.

use lensr::data::WordVectors;
use lensr::data::scenes::{Relation, Scene};

use crate::support::{Folder, assert_mentions};

const JSONL_RULES: &str = "data scenes { train: \"train.jsonl\" }";
const JSONL: &str = r#"{"id": "a.jpg", "objects": [{"class": "человек", "box": [0, 1, 50, 90]}, {"class": "hat", "box": [10, 0, 30, 15], "score": 0.8}], "relations": [[0, "wear", 1]]}
{"id": "b.jpg", "objects": [], "width": 640}
"#;

const VRD_RULES: &str =
    r#"data scenes { format: vrd, train: "train.json", classes: "classes.json", predicates: "predicates.json" }"#;
const VRD: &str = r#"{"empty.jpg": [], "a.jpg": [
    {"predicate": 1, "subject": {"category": 0, "bbox": [1, 90, 0, 50]}, "object": {"category": 1, "bbox": [0, 15, 10, 30]}},
    {"predicate": 0, "subject": {"category": 0, "bbox": [1, 90, 0, 50]}, "object": {"category": 1, "bbox": [0, 15, 10, 30]}},
    {"predicate": 0, "subject": {"category": 1, "bbox": [0, 15, 10, 30]}, "object": {"category": 1, "bbox": [0, 15, 10, 30]}}]}"#;

fn jsonl(bytes: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::with(&[("rules.lensr", JSONL_RULES)]);
    folder.write("train.jsonl", bytes);
    folder
}

fn vrd(text: &str) -> Folder {
    Folder::with(&[
        ("rules.lensr", VRD_RULES),
        ("train.json", text),
        ("classes.json", r#"["person", "hat"]"#),
        ("predicates.json", r#"["has", "wear"]"#),
    ])
}

fn scenes(folder: &Folder) -> Vec<Scene> {
    crate::support::scenes(&folder.project(&[])).train.clone()
}

#[test]
fn vrd_boxes_are_reordered_and_objects_merged() {
    let [empty, full] = &scenes(&vrd(VRD))[..] else { panic!("two images") };
    assert!(empty.objects.is_empty() && empty.is_labelled);
    assert_eq!(
        full.objects.iter().map(|object| object.edges).collect::<Vec<_>>(),
        [[0.0, 1.0, 50.0, 90.0], [10.0, 0.0, 30.0, 15.0]]
    );
    assert_eq!(full.pairs, [[0, 1], [1, 1]]);
    assert_eq!(full.relations[0], Relation { pair: [0, 1], predicate: 1 });
}

#[test]
fn damaged_vrd_names_the_file_and_the_image() {
    let damages = [
        (VRD[..VRD.len() - 30].to_owned(), "cut off"),
        (VRD.replace("\"predicate\": 1", "\"predicate\": 2"), "predicate index 2 is out of range"),
        (VRD.replacen("\"category\": 1", "\"category\": -1", 1), "class index -1 is out of range"),
        (VRD.replacen("[0, 15, 10, 30]", "[0, 15, 30, 10]", 1), "negative width"),
        (VRD.replacen("[0, 15, 10, 30]", "[0, 15, 10]", 1), "length 3"),
    ];
    for (text, cause) in damages {
        assert_mentions(&vrd(&text).errors(), &["train.json", "image `a.jpg`", cause]);
    }
    assert_mentions(&vrd(JSONL).errors(), &["looks like JSON Lines"]);
}

#[test]
fn damaged_jsonl_names_the_file_and_the_image() {
    let damages = [
        (JSONL[..120].to_owned(), "cut off"),
        (JSONL.replace("\"wear\", 1", "\"wear\", 2"), "object index 2 is out of range"),
        (JSONL.replace("[10, 0, 30, 15]", "[10, 20, 30, 15]"), "negative height"),
        (JSONL.replace("0.8", "80"), "its score is 80"),
        (JSONL.replace("relations", "relationships"), "did you mean `relations`"),
        (JSONL.replace("score", "Score"), "did you mean `score`"),
    ];
    for (text, cause) in damages {
        assert_mentions(&jsonl(text).errors(), &["train.jsonl:1:", "image `a.jpg`", cause]);
    }
    assert_mentions(&jsonl(VRD).errors(), &["looks like VRD"]);
    assert_mentions(&jsonl(b"\n{\"id\": \"caf\xe9\"}").errors(), &["line 2 is not UTF-8"]);
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    let expected = scenes(&jsonl(JSONL));
    assert_eq!((expected[0].objects[1].score, expected[0].is_labelled, expected[1].is_labelled), (0.8, true, false));
    let utf16: Vec<_> = format!("\u{feff}{JSONL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{JSONL}"),
        JSONL.replace('\n', "\r\n\r\n"),
        JSONL.replace(", ", ",\n  "),
        JSONL.replace("\"hat\"", "\" hat \""),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(scenes(&jsonl(bytes)), expected);
    }
}

#[test]
fn word_vectors_cover_phrases_and_leave_gaps() {
    let labels = ["Hat", "traffic light", "trash_can", "zebra"].map(str::to_owned);
    let body = "HAT 9 9\nhat 1 2\r\ntraffic 0 2\nlight 2 4\n\ntrash_can 7 7\ntrash 0 0\nhat trick 5 5\n";
    for text in [body.to_owned(), format!("7 2\n{body}")] {
        let words = WordVectors::read(&Folder::with(&[("v.txt", &text)]).path("v.txt"), &labels).unwrap();
        assert_eq!(
            labels.each_ref().map(|label| words.of(label)),
            [Some(vec![1.0, 2.0]), Some(vec![1.0, 3.0]), Some(vec![7.0, 7.0]), None]
        );
    }
    for (text, cause) in [("a 1 2\nhat 1\n", "has 1 numbers"), ("a 1 2\nhat 1 NaN\n", "not a finite number")] {
        let error = WordVectors::read(&Folder::with(&[("v.txt", text)]).path("v.txt"), &labels).unwrap_err();
        assert_mentions(&error.to_string(), &["v.txt:2:", cause]);
    }
}
