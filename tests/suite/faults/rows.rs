//! How files are split into rows, and what becomes of each row.

use serde_json::{Value, json};

use super::{FLAG, audit, case, refusal, table, train};
use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions};

fn examples(folder: &Folder, input: &str) -> Vec<Value> {
    lines(folder, &format!("predict --model model {input}"))
        .into_iter()
        .map(|mut line| line["example"].take())
        .collect()
}

#[test]
fn a_quote_that_is_never_closed_is_refused_at_its_line() {
    assert_mentions(&refusal(&case("unclosed-quote"), "check rules.lensr"), &["q2.csv:3:", "not closed"]);
    let folder = Folder::with(&[("rules.lensr", FLAG), ("train.csv", "y,note\n1,a\n0,\"b\n1,c\n0,\"d\n1,e\n")]);
    assert_mentions(&refusal(&folder, "check rules.lensr"), &["train.csv:3:", "not closed"]);
    folder.write("train.csv", "y,note\r\n1,\"two\r\n\"\"lines\"\" \" \r\n0,5\" nails\r\n");
    assert_eq!(lines(&folder, "audit rules.lensr --json")[0]["examples"], 2);
}

#[test]
fn a_separator_may_be_declared_or_be_a_bar() {
    assert_eq!(train(&case("csv-sep-pipe"), "")["metrics"]["ruled"]["exact_match"], 1.0);
    for text in ["x|y\n1,5|1\n2|0\n", "sep=;\nx;y\n1,5;1\n2;0\n", "sep=:\r\nx:y\r\n1.5:1\r\n2:0\r\n"] {
        let rules = format!("{FLAG} rule r: x == 1.5 -> y;");
        assert_eq!(audit(&Folder::with(&[("rules.lensr", &rules), ("train.csv", text)]), "rules.lensr")["applies"], 1);
    }
}

#[test]
fn a_sparse_row_leaves_out_the_first_declared_value() {
    let folder = case("arff-sparse");
    let counts = audit(&folder, "rules.lensr");
    assert_eq!((&counts["applies"], &counts["broken"]), (&json!(16), &json!(0)));
    assert_eq!(counts, audit(&folder, "rules.lensr --set data.train=dense.arff"));
    folder.write("ones.arff", "@attribute windy {1,0}\n@attribute y {1,0}\n@data\n{}\n{0 0}\n{1 0}, {1}\n");
    let counts = audit(&folder, "rules.lensr --set data.train=ones.arff");
    assert_eq!([&counts["applies"], &counts["broken"]], [2, 1]);
}

#[test]
fn arff_rows_are_read_as_weka_reads_them() {
    let folder = case("arff-weka-row-forms");
    for file in ["train.arff", "spaces.arff"] {
        assert_eq!(lines(&folder, &format!("audit rules.lensr --json --set data.train={file}"))[0]["examples"], 30);
    }
    let arff = "@relation r % a name\n@attribute 'owner\\'s' {'o\\'neil', 50%} % two\n@attribute y{no,yes}\n@data\n\
        'o\\'neil'\tyes\n'o\\'neil',no,{2.5}\n'o\\'neil' , yes % it's sure, {1}\n50%,no\n";
    let rules = "data table { train: \"t.arff\" } predict y: bool; rule r weight 1: `owner's` is `o'neil` -> y;";
    let folder = Folder::with(&[("rules.lensr", rules), ("t.arff", arff)]);
    let counts = audit(&folder, "rules.lensr");
    assert_eq!([&counts["applies"], &counts["broken"]], [3, 1]);
    assert_mentions(&run(&folder, "check rules.lensr").errors, &["weights, from line 6", "every row once"]);
}

#[test]
fn rows_keep_their_place_and_their_id() {
    let folder = case("predict-drops-blank-row");
    train(&folder, "");
    assert_eq!(examples(&folder, "new.csv"), [0, 1, 2]);
    assert_eq!(examples(&folder, "ids.csv"), ["p900", "p901"]);
    assert_eq!(lines(&folder, "explain --model model ids.csv --example p901 --json")[0]["example"], "p901");
    folder.write("twice.csv", "ID,x,z\n007,1,1\n007,2,2\n,,\n");
    assert_eq!(examples(&folder, "twice.csv"), [json!("007"), json!("007"), json!(2)]);
    assert_mentions(&refusal(&folder, "explain --model model twice.csv --example 007"), &["two examples", "line 3"]);

    train(&folder, "--set model.inputs=x");
    folder.write("column.csv", "x\n28\n\n\"\"\n2\n\n");
    assert_eq!(examples(&folder, "column.csv"), [0, 1, 2, 3]);
}

#[test]
fn one_bad_row_costs_only_its_own_answer() {
    let folder = case("one-bad-row");
    train(&folder, "--epochs 1");
    let stray = |row| if [0, 300, 999].contains(&row) { "old,1" } else { "40,1" }.to_owned();
    folder.write("stray.csv", table("age,licence", 1000, stray));
    for (input, bad_rows, cause) in [("new.csv", &[700][..], "contradict"), ("stray.csv", &[0, 300, 999], "`old`")] {
        let run = run(&folder, &format!("predict --model model {input}"));
        let lines: Vec<Value> = run.output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!((run.status, lines.len()), (1, 1000));
        for (row, line) in lines.iter().enumerate() {
            assert_eq!(line["example"], row);
            assert_eq!(line["error"].as_str().is_some_and(|error| error.contains(cause)), bad_rows.contains(&row));
            assert_eq!(line["terms"].is_null(), bad_rows.contains(&row));
        }
    }
}
