//! Scratch projects for tests.

use std::fs;
use std::path::{Path, PathBuf};

use lensr::base::diagnostic::Result;
use lensr::data::scenes::{Scene, Vocabulary};
use lensr::dataset::{Data, Dataset};
use lensr::lang::syntax::parse_override;
use lensr::project::{Project, Request};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| _ = folder.write(name, text));
        folder
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Opens `rules.lensr`.
    pub fn open(&self, overrides: &[&str]) -> Result<Project> {
        Project::open(&request(&self.path("rules.lensr"), overrides))
    }

    pub fn project(&self, overrides: &[&str]) -> Project {
        self.open(overrides).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The text of the errors that opening it must give.
    pub fn errors(&self) -> String {
        self.open(&[]).err().expect("there should be an error").to_string()
    }
}

pub fn request(rules: &Path, overrides: &[&str]) -> Request {
    Request {
        rules: rules.to_owned(),
        data: None,
        overrides: overrides.iter().map(|text| parse_override(text).unwrap()).collect(),
    }
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The same cases on every run, unless `PROPTEST_CASES` asks for more.
pub fn cases(count: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(count, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

pub fn scenes(project: &Project) -> &Dataset<Scene, Vocabulary> {
    let Some(Data::Scenes(data)) = &project.data else { panic!("the project has no scenes") };
    data
}
