//! What the cells of labels mean.

use lensr::dataset::Data;
use lensr::ground::Layout;
use lensr::train::{TableTask, View};
use proptest::prelude::*;

use super::{FLAG, answers, case, refusal, train};
use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions, cases};

/// The values that each row of `file` is labelled with, by their places in `values`.
fn read_back(outcome: &str, values: &[String], (name, text): (&str, &str)) -> Vec<Option<Vec<usize>>> {
    let values: Vec<_> = values.iter().map(|value| format!("`{value}`")).collect();
    let rules = format!("data table {{ train: \"{name}\" }} predict answer: {outcome} of {{ {} }};", values.join(", "));
    let project = Folder::with(&[("rules.lensr", &rules), (name, text)]).open(&[]);
    let project = project.unwrap_or_else(|error| panic!("{error}\n{rules}\n{text}"));
    let Some(Data::Table(data)) = &project.data else { panic!("the project has no table") };
    let layout = Layout::new(&project.program, &data.train[0]).unwrap();
    let chosen = |row| {
        let world: Vec<_> =
            TableTask::labels(&project.program, row, &layout).unwrap().iter().map(|label| label.1).collect();
        (!world.is_empty()).then(|| layout.blocks()[0].chosen(0, &world).collect())
    };
    data.train.iter().map(chosen).collect()
}

fn csv(separator: u8, cells: &[String]) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    writer.write_record(["x", "answer"]).unwrap();
    cells.iter().for_each(|cell| writer.write_record(["1", cell]).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

/// As both Weka and Python write a string.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn arff(kind: &str, cells: &[String]) -> String {
    let rows: String = cells.iter().map(|cell| format!("1,{}\n", quoted(cell))).collect();
    format!("@relation r\n@attribute x numeric\n@attribute answer {kind}\n@data\n{rows}")
}

/// Distinct names that look like missing cells, numbers, flags, dates and the marks of the formats.
fn awkward_values(marks: &str) -> impl Strategy<Value = Vec<String>> + use<> {
    let words = "NA|na|N/A|null|NaN|None|-|\\?|0|1|01|-1|1\\.0|1\\.50|1e3|yes|No|TRUE|2024-01-31|total|inf|\\$5";
    let name = format!("{words}|[aAé1_{marks}]([aAé1_ {marks}]{{0,3}}[aAé1_{marks}])?");
    prop::collection::btree_set(prop::string::string_regex(&name).unwrap(), 1..7).prop_map(Vec::from_iter)
}

proptest! {
    #![proptest_config(cases(300))]

    #[test]
    fn declared_labels_are_read_back_unchanged(values in awkward_values(r#"'"%{}\\.,;|@"#)) {
        let expected: Vec<_> = (0..values.len()).map(|value| Some(vec![value])).collect();
        let nominal = format!("{{{}}}", values.iter().map(|value| quoted(value)).collect::<Vec<_>>().join(","));
        let files = [b',', b';', b'\t'].map(|separator| ("t.csv", csv(separator, &values)));
        for (name, text) in files.into_iter().chain([nominal.as_str(), "string"].map(|kind| ("t.arff", arff(kind, &values)))) {
            prop_assert_eq!(&read_back("one", &values, (name, &text)), &expected, "{}", text);
        }
    }

    #[test]
    fn lists_of_declared_labels_are_read_back_unchanged(
        values in awkward_values(r#"'"%\\."#),
        masks in prop::collection::vec(0..64_usize, 1..5),
    ) {
        let chosen = |mask: &usize| (0..values.len()).filter(|value| mask >> value & 1 == 1).collect::<Vec<_>>();
        let expected: Vec<_> = masks.iter().map(|mask| Some(chosen(mask))).collect();
        type Style<'a> = &'a dyn Fn(Vec<&str>) -> String;
        let styles: [Style; 5] = [
            &|names| names.join(","),
            &|names| names.join("; "),
            &|names| names.join("|"),
            &|names| serde_json::to_string(&names).unwrap(),
            &|names| format!("[{}]", names.into_iter().map(quoted).collect::<Vec<_>>().join(", ")),
        ];
        for style in styles {
            let cell = |mask| style(chosen(mask).into_iter().map(|value| values[value].as_str()).collect());
            let cells: Vec<_> = masks.iter().map(cell).collect();
            for (name, text) in [("t.csv", csv(b',', &cells)), ("t.arff", arff("string", &cells))] {
                prop_assert_eq!(&read_back("any", &values, (name, &text)), &expected, "{}", text);
            }
        }
    }
}

fn names(values: &[&str]) -> Vec<String> {
    values.iter().map(|&value| value.to_owned()).collect()
}

#[test]
fn a_declared_value_is_never_a_missing_label() {
    let folder = case("label-NA-dropped");
    assert_mentions(
        &run(&folder, "train --rules rules.lensr --out model").errors,
        &["27 labelled, 0 unlabelled and 3"],
    );
    assert_eq!(answers(&folder, "new.csv", "region"), ["NA"]);
    let read = read_back("one", &names(&["null", "-", "2"]), ("t.csv", "x,answer\n1,NULL\n1,-\n1,2.0\n1,NA\n1,\n"));
    assert_eq!(read, [Some(vec![0]), Some(vec![1]), Some(vec![2]), None, None]);
}

#[test]
fn a_list_of_numbers_is_no_decimal() {
    let folder = case("label-list-read-as-decimal");
    train(&folder, "");
    assert_eq!(answers(&folder, "new.csv", "tags"), ["0+1"]);
    for file in ["pair.csv", "triple.csv"] {
        assert_eq!(train(&folder, &format!("--set data.train={file}"))["metrics"]["ruled"]["exact_match"], 1.0);
    }
    let read = read_back("any", &names(&["1", "200", "2"]), ("t.csv", "x;answer\n1;1,200\n1;2.0\n"));
    assert_eq!(read, [Some(vec![0, 1]), Some(vec![2])]);
}

#[test]
fn an_empty_list_is_a_label() {
    let folder = case("empty-label-list");
    train(&folder, "");
    assert_eq!(answers(&folder, "new.csv", "tags"), [""]);
    let read = read_back("any", &names(&["a", "b"]), ("t.csv", "x,answer\n1,[]\n1,\n1,set()\n1,?\n"));
    assert_eq!(read, [Some(vec![]), Some(vec![]), Some(vec![]), None]);
}

#[test]
fn lists_are_read_as_python_writes_them() {
    let folder = case("csv-python-list-labels");
    assert_eq!(train(&folder, "")["metrics"]["ruled"]["exact_match"], 1.0);
    let spaces = refusal(&folder, "train --rules rules.lensr --set data.train=spaces.csv");
    assert_mentions(&spaces, &["spaces.csv:", "`;`, `|`, `,` or `@`"]);
    let text = "x,answer\n1,['a' 'b c']\n1,\"('a',)\"\n1,\"{'b c', 'd,e'}\"\n1,\"a;d,e\"\n";
    let read = read_back("any", &names(&["a", "b c", "d,e"]), ("t.csv", text));
    assert_eq!(read, [vec![0, 1], vec![0], vec![1, 2], vec![0, 2]].map(Some));
}

#[test]
fn a_code_for_unknown_gets_told_how_to_say_so() {
    let other = Folder::with(&[("rules.lensr", FLAG), ("train.csv", "x,y\n1,0\n2,99\n3,1\n")]);
    for folder in [case("csv-abstain-hint"), other] {
        let errors = refusal(&folder, "check rules.lensr");
        assert_mentions(&errors, &["to leave a label unknown, write `?`"]);
        assert!(!errors.contains("did you mean"));
    }
}

#[test]
fn labels_never_affect_a_prediction() {
    let folder = case("predict-drops-blank-row");
    train(&folder, "");
    folder.write("labelled.csv", "x,z,y\n28,1,maybe\n");
    assert_eq!(
        lines(&folder, "predict --model model labelled.csv"),
        lines(&folder, "predict --model model new.csv")[..1]
    );
    assert_mentions(&refusal(&folder, "eval --model model labelled.csv"), &["`maybe` in column `y`"]);
}
