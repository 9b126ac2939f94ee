//! Recognises the files that were saved with a model of format version 1 or 2, whose `model.json` does not list them.
//!
//! The layouts here are those of the releases that wrote these versions, and must not follow today's.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::inventory::{has_checksum, starts_with};

const PAGE_START: &str = "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
    <meta name=\"viewport\" content=\"width=device-width\">\n";

pub fn is_own(folder: &Path, name: &str, manifest: &Value) -> bool {
    let path = &folder.join(name);
    // Those releases left a topic model's files behind when they saved another kind over it.
    let held_topics = || manifest["kind"] == "text" || is_page(&folder.join("topics.html"), "Topics");
    // LogicLDA's outputs are named after the rule file. Under any other name they are the user's copies.
    let has_base = path.file_stem() == manifest["rules"][0]["name"].as_str().map(Path::new).and_then(Path::file_stem);
    let is_logiclda = || has_base && held_topics() && is_matrix(&path.with_extension("phi"));
    match (name, path.extension().and_then(|extension| extension.to_str())) {
        ("backbone.safetensors", _) => has_checksum(path, &manifest["details"]["data"]["appearance"]["backbone"][1]),
        ("report.html", _) => is_page(path, "Training report"),
        ("topics.html", _) => is_page(path, "Topics"),
        ("topic_words.csv", _) => held_topics() && is_table_of_shares(path, "word"),
        ("document_topics.csv", _) => held_topics() && is_table_of_shares(path, "document"),
        (_, Some("phi" | "theta")) => has_base && held_topics() && is_matrix(path),
        (_, Some("sample")) => is_logiclda() && has_first_line_of(path, |field| field.parse::<u16>().is_ok()),
        (_, Some("topics")) => is_logiclda() && starts_with(path, b"\nTopic 0\n"),
        _ => false,
    }
}

fn is_page(path: &Path, title: &str) -> bool {
    starts_with(path, format!("{PAGE_START}<title>{title}</title>\n<style>\n:root {{ color-scheme").as_bytes())
}

fn is_table_of_shares(path: &Path, heading: &str) -> bool {
    let is_share = |cell: &str| cell.contains(['.', 'e']) && cell.parse().is_ok_and(|it| (0.0..=1.0).contains(&it));
    let Ok(mut table) = csv::Reader::from_path(path) else { return false };
    starts_with(path, format!("{heading},").as_bytes())
        && table.records().all(|row| row.is_ok_and(|row| row.iter().skip(1).all(is_share)))
}

/// Rust's exponents have no padding, which tells our matrices from those of LogicLDA itself.
fn is_matrix(path: &Path) -> bool {
    has_first_line_of(path, |field| field.parse::<f32>().is_ok_and(|number| format!("{number:e}") == field))
}

fn has_first_line_of(path: &Path, accepts: impl Fn(&str) -> bool) -> bool {
    let first_line = || BufReader::new(File::open(path).ok()?).lines().next()?.ok();
    path.is_file() && first_line().is_some_and(|line| line.trim_end().split(' ').all(accepts))
}
