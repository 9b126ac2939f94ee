//! Data files, as people save them and as they go wrong.

use lensr::base::progress::Silent;
use lensr::data::scenes::{Relation, Scene};
use lensr::data::text::{Sentences, Texts, logiclda};
use lensr::data::{ColumnId, WordVectors, table};
use lensr::tools::compile::CompileJob;

use crate::support::{Folder, assert_mentions, repository};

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
        (JSONL.replace("0.8", "NaN"), "NaN, Infinity"),
        (JSONL.replace("\"wear\", 1", "\"wear\", 0.5"), "not a whole number"),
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
    for (text, cause) in [
        ("\na 1\rhat 1", "carriage returns"),
        ("a 1 2\nhat 1,5 2", "`1,5`"),
        ("a 1 2\nhat 1\n", "has 1 numbers"),
        ("a 1 2\nhat 1 NaN\n", "not a finite number"),
    ] {
        let error = WordVectors::read(&Folder::with(&[("v.txt", text)]).path("v.txt"), &labels).unwrap_err();
        assert_mentions(&error.to_string(), &["v.txt:2:", cause]);
    }
}

/// With a byte order mark, in UTF-16, and with other line ends and empty lines. `\r` alone comes last.
fn savings(text: &str) -> [Vec<u8>; 5] {
    let marked = format!("\u{feff}{text}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [
        marked.into(),
        utf16,
        format!("{text}\n\n").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
    ]
}

fn seed(name: &str) -> String {
    std::fs::read_to_string(repository("tests/fuzz/seeds").join(name)).unwrap()
}

#[test]
fn every_format_of_lines_reads_the_same_however_it_is_saved() {
    let folder = Folder::with(&[]);
    let same = |name: &str, text: &str, kinds: usize, read: &dyn Fn(&std::path::Path) -> String| {
        let expected = read(&folder.write(name, text));
        savings(text)[..kinds]
            .iter()
            .for_each(|bytes| assert_eq!(read(&folder.write(name, bytes)), expected, "{name}"));
    };
    same("t.arff", &seed("arff/tree.arff"), 5, &|path| {
        format!("{:?}", table::read(&[path.into()], None, &Default::default()).unwrap())
    });
    same("f.cnf", &seed("dimacs/formula.cnf"), 5, &|path| {
        let circuit = CompileJob::from_dimacs(path, &Silent).unwrap().compile(lensr::compile::Budget::UNLIMITED);
        circuit.unwrap().count_models().to_string()
    });
    same("v.txt", "шляпа 1 2\nhat 3 4\n", 4, &|path| {
        format!("{:?}", WordVectors::read(path, &["Шляпа".to_owned()]).unwrap().of("Шляпа").unwrap())
    });
    for name in ["notes.jsonl", "notes.csv"] {
        let read = |path: &_| format!("{:?}", Texts::read(path, None, Sentences::Unicode).unwrap());
        same(name, &seed(&format!("documents/{name}")), 5, &read);
    }
    let files = seed("logiclda/files.txt");
    let names = ["rules", "vocab", "words", "docs", "sent", "doclabel", "alpha", "beta"].map(|it| format!("base.{it}"));
    names.iter().zip(files.split('|')).for_each(|(name, text)| _ = folder.write(name, text));
    for (name, text) in names.iter().zip(files.split('|')) {
        same(name, text, 5, &|path| {
            let base = path.with_extension("");
            let (texts, extras) = (logiclda::read_texts(&base).unwrap(), logiclda::read_extras(&base).unwrap());
            format!("{texts:?} {extras:?} {}", logiclda::translate(&path.with_extension("rules")).unwrap())
        });
    }
}

#[test]
fn numbers_are_read_as_spreadsheets_write_them() {
    let folder = Folder::with(&[("t.csv", "name;size;text\na;1,5;x\nb;２．５;y\nc;n/a;z\n")]);
    let rows = table::read(&[folder.path("t.csv")], None, &Default::default()).unwrap().0.concat();
    let texts = Texts::read(&folder.path("t.csv"), None, Sentences::Unicode).unwrap();
    let cells: Vec<_> = rows.iter().map(|row| row.cell(ColumnId(1))).collect();
    let fields: Vec<_> = texts.documents.iter().map(|document| texts.fields()[2].value(document)).collect();
    assert_eq!(format!("{cells:?} {fields:?}"), "[1.5, 2.5, NaN] [1.5, 2.5, NaN]");

    let read = |text: &str| table::read(&[folder.write("t.csv", text)], None, &Default::default());
    assert_mentions(&read("name,size\na,1\nb,2\nTotal,3\n").unwrap_err().to_string(), &["t.csv:4:", "row of totals"]);
    assert_eq!(read("eclipse,size\ntotal,1\npartial,2\ntotal,3\n").unwrap().0[0].len(), 3);
}
