//! What `train` may replace in `--out`.

use std::fs;

use lensr::train::Destination;

use super::{assert_refused, files, lay_out, names, two_projects};
use crate::commands::lines;
use crate::support::repository;

const FOREIGN: &str = "lensr did not write it";
const TABLE_FILES: [&str; 3] = ["model.json", "report.html", "weights.safetensors"];

#[test]
fn a_file_of_the_user_is_never_replaced() {
    let folder = two_projects();
    for rules in ["t.lensr", "r.lensr"] {
        let train = format!("train --rules {rules} --out model --json");
        lines(&folder, &format!("train --rules {rules} --out whole --overwrite --json"));
        let whole = files(&folder.path("whole"));
        for name in whole.keys().map(String::as_str).chain(["checkpoint.bin"]) {
            lay_out(&folder, &[(name.to_owned(), br#"{"mine": true}"#.to_vec())].into());
            for flag in ["", "--overwrite", "--resume"] {
                assert_refused(&folder, &format!("{train} {flag}"), &[name, FOREIGN]);
            }
        }
        for name in whole.keys() {
            let mut edited = whole.clone();
            edited.get_mut(name).unwrap().extend(b"my notes");
            lay_out(&folder, &edited);
            assert_refused(&folder, &format!("{train} --overwrite"), &[name, FOREIGN]);
        }
    }
    fs::remove_dir_all(folder.path("model")).unwrap();
    folder.write("model/report.html/inside", "mine");
    assert_refused(&folder, "train --rules t.lensr --out model", &["report.html", FOREIGN]);
}

#[test]
fn overwriting_removes_the_earlier_model_and_nothing_else() {
    let folder = two_projects();
    lines(&folder, "train --rules r.lensr --out model --json");
    folder.write("model/notes.txt", "mine");
    folder.write("model/topic_words.csv", "edited");
    lines(&folder, "train --rules t.lensr --out model --overwrite --json");
    let expected = ["model.json", "notes.txt", "report.html", "topic_words.csv", "weights.safetensors"];
    assert_eq!(names(&folder.path("model")), expected);

    fs::remove_file(folder.path("model/topic_words.csv")).unwrap();
    lines(&folder, "train --rules r.lensr --out model --overwrite --json");
    assert!(!folder.path("model/report.html").exists() && folder.path("model/notes.txt").exists());
}

#[test]
fn a_file_of_the_earlier_model_is_kept_if_it_is_an_input() {
    let folder = two_projects();
    lines(&folder, "train --rules r.lensr --out model --json");
    let reads_its_table = "train --rules r.lensr --out model --overwrite --set data.stop_words=model/topic_words.csv";
    assert_refused(&folder, reads_its_table, &["topic_words.csv", "is an input file"]);
    // This model has no such file, so it would be removed as stale.
    let reads_a_stale_file = "train --rules r.lensr --out model --overwrite --set model.logiclda_files=false \
        --set data.stop_words=model/r.topics";
    assert_refused(&folder, reads_a_stale_file, &["r.topics", "is an input file"]);
}

#[test]
fn folders_of_format_2_are_replaced_whole() {
    let folder = two_projects();
    let [table, text] = ["table", "text"].map(|kind| files(&repository("tests/suite/saved/whole-folders").join(kind)));
    // Those releases left the files of one kind of model behind when they saved the other.
    let left_behind = text.clone().into_iter().filter(|(name, _)| name.contains("topic") && name != "r.topics");
    let both = left_behind.chain(table.clone()).collect();
    for earlier in [&table, &text, &both] {
        lay_out(&folder, earlier);
        lines(&folder, "train --rules t.lensr --out model --overwrite --json");
        assert_eq!(names(&folder.path("model")), TABLE_FILES);
        lay_out(&folder, earlier);
        lines(&folder, "train --rules r.lensr --out model --overwrite --json");
        assert!(names(&folder.path("model")).iter().eq(text.keys()));
    }
    lay_out(&folder, &text);
    let copy = folder.write("model/best.phi", &text["r.phi"]);
    lines(&folder, "train --rules t.lensr --out model --overwrite --json");
    assert!(copy.exists());
    for (name, content) in [("topics.html", "<!doctype html>"), ("topic_words.csv", "word,count\nbolt,2\n")] {
        lay_out(&folder, &text);
        folder.write(&format!("model/{name}"), content);
        assert_refused(&folder, "train --rules r.lensr --out model --overwrite", &[name, FOREIGN]);
    }
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_take_the_model_is_refused_before_training() {
    let folder = two_projects();
    assert_refused(&folder, "train --rules t.lensr --out t.csv/model", &["cannot write to `t.csv/model`"]);

    let other_run = Destination::at(&folder.path("model"), false).unwrap();
    assert_refused(&folder, "train --rules t.lensr --out model --overwrite", &["another run"]);
    drop(other_run);

    // A limit on the size of files makes writes fail as they do on a full disk.
    let train = "train --rules t.lensr --out model --set model.hidden=4096";
    let limited = format!("trap '' XFSZ; ulimit -f 8; exec '{}' {train}", env!("CARGO_BIN_EXE_lensrc"));
    let full = std::process::Command::new("sh").args(["-c", &limited]).current_dir(folder.path("")).output().unwrap();
    let errors = String::from_utf8_lossy(&full.stderr);
    assert!(errors.contains("cannot save to `model`") && !errors.contains("epoch 1"), "{errors}");
    assert!(!folder.path("model").exists());
}

#[test]
fn a_run_is_not_resumed_after_a_deep_document_changed() {
    let folder = two_projects();
    folder.write("corpus/fruit/2024/may/a.txt", "apple pear apple");
    let command = "train --rules r.lensr --set data.train=corpus --out model --json";
    lines(&folder, command);
    lines(&folder, &format!("{command} --resume"));
    folder.write("corpus/fruit/2024/may/a.txt", "apple pear");
    assert_refused(&folder, &format!("{command} --resume"), &["`corpus` changed"]);
}
