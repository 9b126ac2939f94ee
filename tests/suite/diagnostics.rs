//! Each program in `ui/` against a snapshot of its diagnostics. Review changes with `cargo insta`.

use std::fs;

use lensr::base::diagnostic::{Diagnostic, Place, render};
use lensr::project::check;

use crate::support::{Folder, assert_mentions, repository, request};

fn programs() -> Vec<std::path::PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(repository("tests/suite/ui")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "lensr"));
    assert!(paths.len() >= 5);
    paths
}

#[test]
fn diagnostics_match_their_snapshots() {
    for path in programs() {
        // Tests run from the package's root, and a relative path keeps snapshots portable.
        let text = render(&check(&request(path.strip_prefix(repository("")).unwrap(), &[])), false);
        insta::with_settings!({ snapshot_path => "ui", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), text);
        });
    }
}

#[test]
fn taking_every_suggestion_mends_the_program() {
    let mut text = fs::read_to_string(repository("tests/suite/ui/misspellings.lensr")).unwrap();
    let folder =
        Folder::with(&[("scenes.jsonl", &fs::read_to_string(repository("tests/suite/ui/scenes.jsonl")).unwrap())]);
    let mut mended = 0;
    while let Some(error) =
        check(&request(&folder.write("rules.lensr", &text), &[])).into_iter().find(Diagnostic::is_error)
    {
        let (Place::Source(span), Some(replacement)) = (&error.place, &error.replacement) else {
            panic!("no suggestion: {error:?}")
        };
        text.replace_range(span.range.clone(), replacement);
        mended += 1;
        assert!(mended < 50, "the suggestions go round in circles");
    }
    assert!(mended >= 10);
}

#[test]
fn no_prefix_or_deletion_of_a_real_program_panics() {
    let text = fs::read_to_string(repository("examples/street/rules.lensr")).unwrap();
    let scenes = fs::read_to_string(repository("examples/street/train.jsonl"))
        .unwrap()
        .lines()
        .take(40)
        .collect::<Vec<_>>()
        .join("\n");
    let folder = Folder::with(&[("train.jsonl", &scenes), ("test.jsonl", "")]);
    let mut rejected = 0;
    for at in (0..text.len() - 3).step_by(3) {
        for damaged in [text[..at].to_owned(), format!("{}{}", &text[..at], &text[at + 3..])] {
            let diagnostics = check(&request(&folder.write("rules.lensr", damaged), &[]));
            rejected += usize::from(render(&diagnostics, false).contains("error["));
        }
    }
    assert!(rejected > 300);
}

#[test]
fn a_huge_line_or_name_is_shown_in_part() {
    let padding = " ".repeat(400_000);
    let name = "é".repeat(200_000);
    for (program, parts) in [
        (format!("predict y: bool; rule r: whi;{padding}// end"), ["rules.lensr:1:26\n", "rule r: whi;", "   ^^^ "]),
        (format!("predict y: bool;{padding}rule r: whi; // end"), ["rules.lensr:1:400025\n", "│ … ", "whi; // end\n"]),
        (format!("predict y: bool; rule r: `{name}`;"), ["rules.lensr:1:26\n", "é…é", "é…\n"]),
        (format!("predict y: bool;{padding}\npredict y: bool;"), ["rules.lensr:2:9\n", "rules.lensr:1:9\n", "…\n"]),
    ] {
        let folder = Folder::with(&[("rules.lensr", &program)]);
        let diagnostics = check(&request(&folder.path("rules.lensr"), &[]));
        let text = render(&diagnostics, false);
        assert!(text.len() < 2000 && serde_json::to_string(&diagnostics).unwrap().len() < 2000, "{}", text.len());
        assert_mentions(&text, &parts);
    }
}
