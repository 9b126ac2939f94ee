//! Data flows one way: each module imports only from those that `lib.rs` lists before it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")].into_iter().filter(|file| file.exists()).collect(),
    }
}

#[test]
fn modules_import_only_earlier_modules() {
    let root = fs::read_to_string(repository("src/lib.rs")).unwrap();
    let order: Vec<_> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert!(order.len() > 10);
    for (index, module) in order.iter().enumerate() {
        let files = files(&repository("src").join(module));
        assert!(!files.is_empty(), "`{module}` has no files");
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            for later in &order[index + 1..] {
                assert!(!text.contains(&format!("crate::{later}")), "{} imports `{later}`", file.display());
            }
            for (library, owner) in [("burn::", "nn"), ("ariadne::", "base"), ("pest::", "lang")] {
                assert!(*module == owner || !text.contains(library), "{} uses {library}", file.display());
            }
        }
    }
}
