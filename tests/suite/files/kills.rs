//! Each state that a kill can leave a model folder in, built by the steps that docs/models.md gives.

use super::{Files, assert_refused, files, lay_out, two_projects};
use crate::commands::{lines, run};
use crate::support::{assert_mentions, repository};

const MANIFEST: &str = "model.json";

fn pending(name: &str) -> String {
    format!(".lensr-pending-{name}")
}

/// Each with whether the save has been committed.
fn states(old: &Files, new: &Files) -> Vec<(Files, bool)> {
    let mut order: Vec<_> = new.keys().collect();
    order.sort_by_key(|&name| name == MANIFEST);
    let mut folder = old.clone();
    let mut states = Vec::new();
    for &name in &order {
        let mut half_written = folder.clone();
        half_written.insert(".lensr-staged-abc".to_owned(), new[name][..new[name].len() / 2].to_vec());
        states.push((half_written, false));
        folder.insert(pending(name), new[name].clone());
        states.push((folder.clone(), name == MANIFEST));
    }
    for stale in old.keys().filter(|&name| !new.contains_key(name)) {
        folder.remove(stale);
        states.push((folder.clone(), true));
    }
    for name in order {
        folder.remove(&pending(name));
        folder.insert(name.clone(), new[name].clone());
        states.push((folder.clone(), true));
    }
    states
}

#[test]
fn at_every_step_of_a_save_the_folder_is_the_old_model_or_the_new() {
    let folder = two_projects();
    let trained = |options: &str| {
        lines(&folder, &format!("train --rules {options} --out whole --overwrite --json"));
        let mut model = files(&folder.path("whole"));
        // The report is written after the save.
        model.remove("report.html");
        model
    };
    let predictions = |model: &Files| {
        lay_out(&folder, model);
        ["t.csv", "d.jsonl"].map(|input| run(&folder, &format!("predict --model model {input}")).output)
    };
    let format_2 = files(&repository("tests/suite/saved/whole-folders/text"));
    for (old, new) in [
        (trained("t.lensr"), trained("t.lensr --seed 1")),
        (trained("r.lensr"), trained("t.lensr")),
        (format_2, trained("r.lensr --set model.alpha=3")),
    ] {
        let expected = [&old, &new].map(predictions);
        assert!(expected[0] != expected[1] && expected.iter().all(|outputs| !outputs.concat().is_empty()));
        for (state, is_committed) in states(&old, &new) {
            assert_eq!(predictions(&state), expected[usize::from(is_committed)], "{:?}", state.keys());
            // The next run to claim the folder puts it in order, even if it then has nothing to do.
            assert_mentions(&run(&folder, "train --rules t.lensr --out model").errors, &["already holds a model"]);
            assert!(files(&folder.path("model")) == *if is_committed { &new } else { &old }, "{:?}", state.keys());
        }
    }
}

#[test]
fn completing_a_save_spares_a_file_that_appeared_meanwhile() {
    let folder = two_projects();
    lines(&folder, "train --rules r.lensr --out whole --json");
    let whole = files(&folder.path("whole"));
    lay_out(&folder, &whole.iter().map(|(name, bytes)| (pending(name), bytes.clone())).collect());
    let mine = folder.write("model/topics.html", "mine");
    assert_refused(&folder, "train --rules r.lensr --out model --resume", &["topics.html", "the new model is saved"]);
    assert_eq!(lines(&folder, "predict --model model d.jsonl").len(), 2);

    std::fs::remove_file(mine).unwrap();
    lines(&folder, "train --rules r.lensr --out model --resume --json");
    assert!(files(&folder.path("model")) == whole);
}
