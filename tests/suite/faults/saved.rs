//! What is saved, and what earlier releases saved.

use std::fs;

use lensr::{Cell, Rules, Setup};

use super::{answers, copy_of, table, train};
use crate::commands::run;
use crate::support::{Folder, assert_mentions, repository};

#[test]
fn nothing_saved_holds_a_cell_of_a_column_that_is_not_read() {
    let rules = "data table { train: \"train.csv\", test: \"test.csv\" } predict y: bool;
        def _unused = ward is secret_a; rule r: sky is rain -> not y; model m: mlp for y { inputs: [x], hidden: [8] }";
    let row = |row: usize| {
        let ward = ["secret_a", "secret_b"][row % 2];
        format!("secret_id{row},secret_name{row},{ward},{},{},1", ["rain", "sun"][row % 2], row % 5)
    };
    let rows = table("id,name,ward,sky,x,y", 40, row);
    let test = rows.replace("sun", "secret_fog");
    let folder = Folder::with(&[("rules.lensr", rules), ("train.csv", &rows), ("test.csv", &test)]);
    assert_eq!(train(&folder, "--epochs 2")["changes"][0]["example"], "secret_id0");
    let files = fs::read_dir(folder.path("model")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    let library = Rules::open(folder.path("rules.lensr"), Setup::default()).unwrap().to_json();
    for bytes in files.chain([library.clone().into_bytes()]) {
        let text = String::from_utf8_lossy(&bytes).replace("ward is secret_a", "");
        assert!(!text.contains("secret"), "{text}");
    }
    folder.write("new.csv", "sky,x\nrain,1\nsun,1\n");
    assert_eq!(answers(&folder, "new.csv", "y"), ["", "y"]);
    Rules::from_json(&library).unwrap().row(&[("sky", Cell::from("rain")), ("name", Cell::from("anyone"))]).unwrap();
}

#[test]
fn rules_saved_in_format_1_still_open() {
    let saved = fs::read_to_string(repository("tests/suite/saved/rules-1.json")).unwrap();
    let rules = Rules::from_json(&saved).unwrap();
    let rows = ["rain", "sun"].map(|sky| rules.row(&[("sky", Cell::from(sky))]).unwrap());
    let prediction = rules.predict(&rows.each_ref(), &[lensr::Logits::new(&[-1.0_f32; 2], &[2])]).unwrap();
    assert_eq!(prediction.best, [[1, 0]]);
}

#[test]
fn checkpoints_of_format_1_still_resume() {
    let resume = |name: &str| {
        let folder = copy_of(&format!("tests/suite/saved/checkpoint-1/{name}"));
        fs::create_dir(folder.path("model")).unwrap();
        fs::rename(folder.path("checkpoint.bin"), folder.path("model/checkpoint.bin")).unwrap();
        let run = run(&folder, "train --rules rules.lensr --out model --resume --device cpu");
        assert!(run.status == 0 && folder.path("model/model.json").exists(), "{}", run.errors);
        run.errors
    };
    let same = resume("same-inputs");
    assert!(!same.contains("epoch 1:") && same.contains("epoch 600:"), "{same}");
    // This one read a row counter, which is no longer an input.
    assert_mentions(&resume("other-inputs"), &["starts again", "epoch 1:"]);
}
