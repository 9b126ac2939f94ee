//! What the cells of evidence mean.

use serde_json::json;

use super::{FLAG, answers, audit, case, refusal, table, train};
use crate::commands::{lines, run};
use crate::support::{Folder, assert_mentions};

/// How many rows of `csv` meet `condition`.
fn applies(declarations: &str, condition: &str, csv: &str) -> u64 {
    let rules = format!("{FLAG} {declarations} rule r weight 1: {condition} -> y;");
    audit(&Folder::with(&[("rules.lensr", &rules), ("train.csv", csv)]), "rules.lensr")["applies"].as_u64().unwrap()
}

fn check_errors(source: &str, csv: &str) -> String {
    refusal(&Folder::with(&[("rules.lensr", &format!("{FLAG} {source}")), ("train.csv", csv)]), "check rules.lensr")
}

#[test]
fn an_empty_cell_that_cannot_matter_leaves_a_hard_rule_in_force() {
    let folder = case("hard-rule-skipped");
    train(&folder, "");
    folder.write("more.csv", "age,pregnant,x\n,yes,0.9\n,no,0.9\n40,,0.9\n");
    assert_eq!(answers(&folder, "new.csv", "y"), ["", ""]);
    assert_eq!(answers(&folder, "more.csv", "y"), ["", "y", "y"]);

    let csv = "a,b,y\n1,,1\n,5,1\n,,1\n9,5,1\n";
    assert_eq!(applies("", "missing(a)", csv), 2);
    assert_eq!(applies("", "not missing(b) and missing(a)", csv), 1);
    let rules = format!("{FLAG} rule r weight 1: a < 3 or b > 7 -> not y;");
    let counts = audit(&Folder::with(&[("rules.lensr", &rules), ("train.csv", csv)]), "rules.lensr");
    assert_eq!([&counts["applies"], &counts["broken"], &counts["skipped"]], [1, 1, 2]);
}

#[test]
fn a_word_for_missing_is_a_category_where_the_program_names_it() {
    assert_eq!(audit(&case("evidence-NA-skips-hard-rule"), "named.lensr")["applies"], 10);
    let csv = "region,sex,y\nNA,NA,1\nEU,f,1\nNA,m,1\n,m,1\nnull,f,1\n";
    for (declarations, condition, expected) in [
        ("set West = { NA };", "region is West", 2),
        ("def within(r) = region is r;", "within(null)", 1),
        ("given region: one of { EU, NA, APAC };", "region is not EU", 2),
        // The other column's `NA` is still an empty cell.
        ("", "region is NA and missing(sex)", 1),
        ("", "region is not EU", 0),
    ] {
        assert_eq!(applies(declarations, condition, csv), expected, "{condition}");
    }
}

#[test]
fn only_the_training_file_decides_what_a_column_is() {
    let folder = case("test-file-changes-model");
    assert_mentions(&refusal(&folder, "train --rules rules.lensr"), &["test.csv:2:", "`n.a.` in column `w`"]);

    let rules = FLAG.replace("\"train.csv\"", "\"train.csv\", test: \"test.csv\"");
    let rows = table("sky,y", 30, |row| format!("{},{}", ["sun", "rain"][row % 2], row % 2));
    let folder = Folder::with(&[("rules.lensr", &rules), ("train.csv", &rows)]);
    let weights = ["sky,y\nsun,0\n", "sky,y\nhail,1\nrain,1\n"].map(|test| {
        folder.write("test.csv", test);
        train(&folder, "");
        std::fs::read(folder.path("model/weights.safetensors")).unwrap()
    });
    assert_eq!(weights[0], weights[1]);
    assert!(!std::fs::read_to_string(folder.path("model/model.json")).unwrap().contains("hail"));

    // A word in a third of the rows must not turn the numbers into categories either.
    let worded = table("w,y", 60, |row| format!("{},1", if row % 3 == 0 { "unknown".into() } else { row.to_string() }));
    assert_mentions(&check_errors("", &worded), &["train.csv:2:", "`unknown` in column `w`"]);
}

#[test]
fn a_mark_that_may_separate_thousands_is_never_just_taken_for_a_decimal() {
    let folder = case("thousands-in-tsv");
    train(&folder, "");
    assert_mentions(&refusal(&folder, "predict --model model new.tsv"), &["new.tsv:4:", "`1,200`", "thousands"]);
    folder.write("one.csv", "amount;note\n1.200;a\n");
    assert_mentions(&refusal(&folder, "predict --model model one.csv"), &["one.csv:2:", "`1.200`"]);

    for csv in [
        "a\ty\n1,200\t1\n2,500.75\t1\n",
        "a,y\n\"$1,200\",1\n$950,1\n($7),\n",
        "a;y\n1.200;1\n1.234.567;1\n",
        "a;b;y\n1.200;0,5;1\n950;2;1\n",
        "a;y\n1 200,00 €;1\n",
        "a,b,y\n\"1,200\",0.5,1\n\"8,584\",2,1\n",
    ] {
        assert_eq!(applies("", "a == 1200", csv), 1, "{csv}");
    }
    for csv in ["a;y\n1,200;1\n0,5;1\n", "a,y\n1.200,1\n950,1\n", "a;y\n1,200;1\n3,450;1\n"] {
        assert_eq!(applies("", "a == 1.2", csv), 1, "{csv}");
    }
    assert_eq!(applies("", "a == -1200", "a,y\n\"$(1,200.00)\",1\n"), 1);
    for unclear in ["a,b,y\n1.500 €,0.5,1\n950 €,2,0\n", "a\tb\ty\n1,200\t1,2\t1\n950\t3\t0\n"] {
        assert_mentions(&check_errors("", unclear), &["train.csv:2:", "thousands"]);
    }
    assert_eq!(applies("given a: one of { 1000, 5 };", "a == 1000", "a,y\n\"1,000\",1\n"), 1);
    assert_mentions(&check_errors("given a: one of { 1, 1000 };", "a,y\n\"1,000\",1\n"), &["declared values"]);
    assert_mentions(&check_errors("", "a,y\n$5,1\n€5,0\n"), &["train.csv:3:", "one currency"]);
}

#[test]
fn a_column_that_nothing_reads_may_hold_anything() {
    for name in ["csv-dotted-date", "money"] {
        assert!(train(&case(name), "")["metrics"]["ruled"]["exact_match"].as_f64() > Some(0.9), "{name}");
    }
    let csv = table("x,share,y", 30, |row| format!("{row},{row}%,{}", row / 15));
    assert_mentions(&check_errors("", &csv), &["`0%` in column `share`", "given `share`"]);
    let folder = Folder::with(&[("rules.lensr", &format!("{FLAG} given share: text;")), ("train.csv", &csv)]);
    train(&folder, "");
    folder.write("new.csv", "x\n28\n");
    assert_eq!(answers(&folder, "new.csv", "y"), ["y"]);
}

#[test]
fn a_column_can_be_given_its_kind() {
    let csv = "zip,legs,y\n01234,0,1\n1234,1,1\n";
    assert_eq!(applies("given zip: category;", "zip is `01234`", csv), 1);
    assert_eq!(applies("sort Legs = { 0..5 }; given legs: one of Legs;", "legs + 1 == 2", csv), 1);
    assert_mentions(&check_errors("given legs: one of { 1, 2 };", csv), &["train.csv:2:", "declared values"]);
    assert_mentions(&check_errors("given lgs: number;", csv), &["no column `lgs`", "did you mean `legs`"]);
}

#[test]
fn dates_are_dates() {
    for [early, late] in [
        ["2021-03-01", "2021-03-14"],
        ["01.03.2021", "14.03.2021"],
        ["01/03/2021", "14/03/2021"],
        ["3/1/21", "3/14/21"],
        ["1 Mar 2021", "\"March 14, 2021\""],
        ["2021-03-01 00:00:00", "2021-03-14T01:00:00+01:00"],
    ] {
        let csv = format!("day,y\n{early},1\n{late},1\n");
        assert_eq!(applies("", "day == date(\"2021-03-01\")", &csv), 1, "{csv}");
        assert_eq!(applies("", "day - date(\"2021-03-01\") == 13", &csv), 1, "{csv}");
    }
    assert_eq!(applies("", "day == date(\"1955-03-14\")", "day,y\n3/14/55,1\n"), 1);
    assert_eq!(applies("", "day == date(\"2021-03-01\")", "day,end,y\n01/03/2021,14/03/2021,1\n"), 1);
    for [pattern, day] in
        [["yy/MM/dd", "21/03/01"], ["'dd/MM/yyyy HH:mm'", "'01/03/2021 00:00'"], ["yyyyMMdd", "20210301"]]
    {
        let rules = FLAG.replace(".csv", ".arff") + "rule r weight 1: day == date(\"2021-03-01\") -> y;";
        let arff = format!("@attribute day date {pattern}\n@attribute y {{0,1}}\n@data\n{day},1\n");
        assert_eq!(
            audit(&Folder::with(&[("rules.lensr", &rules), ("train.arff", &arff)]), "rules.lensr")["applies"],
            1
        );
    }
    assert_mentions(&check_errors("", "day,y\n01/03/2021,1\n02/04/2021,0\n"), &["train.csv:2:", "day or its month"]);
    assert_mentions(
        &check_errors("rule r: day > 2021-03-01 -> y;", "day,y\n2021-03-01,1\n"),
        &["date(\"2024-10-05\")"],
    );

    // Days that training never saw are still placed among those that it did.
    let rows = table("day,y", 300, |row| format!("{}-{:02}-15,{}", 2000 + row / 12, row % 12 + 1, row / 150));
    let folder =
        Folder::with(&[("rules.lensr", FLAG), ("train.csv", &rows), ("new.csv", "day\n2001-05-03\n2023-02-20\n")]);
    train(&folder, "");
    assert_eq!(answers(&folder, "new.csv", "y"), ["", "y"]);
}

#[test]
fn a_row_counter_is_no_input() {
    let noise = run(&case("row-number-is-input"), "train --rules rules.lensr");
    assert_mentions(&noise.errors, &["not used as inputs", "`Unnamed: 0`"]);
    assert!(train(&case("row-number-is-input"), "")["metrics"]["bare"]["exact_match"].as_f64() < Some(0.8));
    for (name, step) in [("PassengerId", 7), ("index", 1), ("Sr. No", 1), ("X", 1)] {
        let rows = table(&format!("{name},y"), 30, |row| format!("{},{}", 1 + step * row, row / 15));
        let folder = Folder::with(&[("rules.lensr", FLAG), ("train.csv", &rows)]);
        assert_mentions(&refusal(&folder, "train --rules rules.lensr"), &["no inputs", name]);
    }
    let empty = Folder::with(&[("rules.lensr", FLAG), ("train.csv", "note,y\n,1\n,0\n")]);
    assert_mentions(&refusal(&empty, "train --rules rules.lensr"), &["no inputs"]);
}

#[test]
fn many_categories_are_learned_as_vectors() {
    let is_on = |user: usize| (user * user / 7) % 2;
    let rows = table("user,y", 3000, |row| format!("u{},{}", row % 500, is_on(row % 500)));
    let folder = Folder::with(&[("rules.lensr", FLAG), ("train.csv", &rows), ("new.csv", "user\nu3\nu4\nstranger\n")]);
    assert!(train(&folder, "")["metrics"]["bare"]["exact_match"].as_f64() > Some(0.98));
    let saved: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path("model/model.json")).unwrap()).unwrap();
    let architecture = &saved["details"]["architecture"];
    assert_eq!([&architecture["categories"], &architecture["features"]], [500, 1]);
    assert_eq!(answers(&folder, "new.csv", "y")[..2], ["y", ""]);
}

#[test]
fn a_predict_in_backquotes_can_be_named() {
    let folder = case("predict-name-with-hyphen");
    assert_eq!(lines(&folder, "check rules.lensr --json"), [json!({ "diagnostics": [] })]);
    let rules = "data table { train: \"t.csv\" } predict `risk level`: one of { low, high }; predict paid: bool;
        rule r: `risk level` is high -> not `paid`;";
    let folder = Folder::with(&[("rules.lensr", rules), ("t.csv", "risk level,paid\nhigh,1\nlow,1\n")]);
    assert_eq!(audit(&folder, "rules.lensr")["broken"], 1);
}

#[test]
fn stray_quotes_do_not_join_the_rows_of_a_tsv_file() {
    let tsv = "size\ty\n\"big\t1\nsmall\t0\npipe 5\"\t1\n";
    assert_mentions(&check_errors("", tsv), &["train.csv:2:", "quote"]);
    assert_eq!(applies("", "not missing(size)", "size\ty\n\"big\nand round\"\t1\n"), 1);
}

#[test]
fn a_model_opens_without_the_columns_that_it_turned_out_not_to_need() {
    let rows = table("x,sky,wind,y", 30, |row| format!("{row},{0},{0},{1}", ["sun", "rain"][row % 2], row / 15));
    let rules = FLAG.replace("hidden", "inputs: [x, wind], hidden") + "rule r weight 1: sky is {} or x > 20 -> y;";
    let folder = Folder::with(&[("rules.lensr", &rules), ("train.csv", &rows), ("new.csv", "x,sky\n29,sun\n")]);
    train(&folder, "--set model.inputs=x");
    assert_eq!(answers(&folder, "new.csv", "y"), ["y"]);
}
