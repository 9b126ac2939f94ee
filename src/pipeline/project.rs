//! A rule file together with its data.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::logic;
use crate::check::program::Program;
use crate::check::settings::{DataSettings, FileSetting, SceneSettings, Settings};
use crate::check::{self, Modules, standard_module};
use crate::data::scenes::{self, Format, Scene, Vocabulary};
use crate::data::{Example, Labels, NoEvidence, Schema, WordVectors};
use crate::diagnostic::{Code, Diagnostic, Error, Result, closest};
use crate::source::{Source, read_text};
use crate::syntax::ast::Override;

/// Which program to open.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub rules: PathBuf,
    /// Where the data's paths start from, if not the rule file's folder.
    pub data: Option<PathBuf>,
    pub overrides: Vec<Override>,
}

/// A program without errors.
pub struct Project {
    pub program: Program,
    /// Every module by its key, the main file first.
    pub sources: Vec<(String, Arc<Source>)>,
    /// `None` if the program declares none, or its files are missing.
    pub data: Option<Dataset>,
    pub warnings: Vec<Diagnostic>,
}

pub struct Dataset {
    pub vocabulary: Vocabulary,
    pub words: WordVectors,
    pub train: Vec<Scene>,
    pub valid: Option<Vec<Scene>>,
    pub test: Option<Vec<Scene>>,
}

/// Every problem with a program and its data.
pub fn check(request: &Request) -> Vec<Diagnostic> {
    Project::open(request).map_or_else(|error| error.diagnostics, |project| project.warnings)
}

impl Project {
    /// Reads and checks the program, its data and its logic.
    pub fn open(request: &Request) -> Result<Self> {
        let Request { rules, data, overrides } = request;
        let read = |path: &Path| Ok(Source::new(path.display().to_string(), read_text(path)?));
        let main = read(rules).map_err(|error: io::Error| Diagnostic::io(rules, "read", &error))?;
        let folder = rules.parent().unwrap_or(Path::new(""));
        let key = rules.file_name().unwrap_or_default().to_string_lossy();

        let mut diagnostics = Vec::new();
        let modules = Modules::load(
            &key,
            main,
            &|key| standard_module(key).map_or_else(|| read(&folder.join(key)), Ok),
            &mut diagnostics,
        );
        let settings = Settings::read(&modules, overrides, &mut diagnostics);
        let mut reader =
            DataReader { folder: data.as_deref().unwrap_or(folder), diagnostics: &mut diagnostics, is_complete: true };
        let (schema, data) = match (&settings.data, settings.scenes()) {
            (Some(data), Some(scenes)) => reader.scenes(data, scenes),
            _ => (Schema::default(), None),
        };
        let program = check::check(&modules, settings, schema, &mut diagnostics);
        if let Some(program) = &program {
            let examples: Vec<&dyn Example> = match (&data, &program.settings.data) {
                (Some(data), _) => data.scenes().map(|scene| scene as &dyn Example).collect(),
                (None, None) => vec![&NoEvidence],
                (None, Some(_)) => Vec::new(),
            };
            diagnostics.extend(logic::check(program, &examples));
        }
        let sources = modules.list.into_iter().map(|module| (module.key, module.source)).collect();
        let diagnostics = in_reading_order(diagnostics);
        match program {
            Some(program) if !diagnostics.iter().any(Diagnostic::is_error) => {
                Ok(Self { program, sources, data, warnings: diagnostics })
            }
            _ => Err(Error { diagnostics }),
        }
    }
}

impl Dataset {
    pub fn scenes(&self) -> impl Iterator<Item = &Scene> {
        self.train.iter().chain([&self.valid, &self.test].into_iter().flatten().flatten())
    }
}

/// Also drops repeats: a mistake in a set or definition is found at each use.
fn in_reading_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = FxHashSet::default();
    diagnostics.retain(|it| seen.insert((it.place.order(), it.message.clone())));
    diagnostics.sort_by_cached_key(|it| it.place.order());
    diagnostics
}

struct DataReader<'a> {
    folder: &'a Path,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// Whether every file so far could be read.
    is_complete: bool,
}

impl DataReader<'_> {
    /// Whatever is missing or damaged, the schema is as exact as the rest allows.
    fn scenes(&mut self, data: &DataSettings, settings: &SceneSettings) -> (Schema, Option<Dataset>) {
        let [classes, predicates] = [&settings.classes, &settings.predicates].map(|file| {
            let path = self.find(file)?;
            self.keep(Labels::read(&path))
        });
        let paths: Vec<_> =
            [&data.train, &data.valid, &data.test].into_iter().filter_map(|file| self.find(file)).collect();
        if data.train.is_none() {
            self.is_complete = false;
            self.diagnostics.extend(
                data.is_intact
                    .then(|| Diagnostic::warning(Code::MissingData, &data.span, "the data has no `train` file")),
            );
        }
        if settings.format == Format::Vrd && (settings.classes.is_none() || settings.predicates.is_none()) {
            let error = Diagnostic::error(
                Code::Setting,
                &data.span,
                "VRD files hold only indices, so `classes` and `predicates` must be set",
            );
            self.keep::<()>(Err(error.help("add `classes: \"objects.json\", predicates: \"predicates.json\"`").into()));
        }
        let read = self.is_complete.then(|| scenes::read(&paths, settings.format, classes.clone(), predicates.clone()));
        let Some((files, vocabulary)) = read.and_then(|read| self.keep(read)) else {
            return (scenes::schema(classes.as_ref(), predicates.as_ref()), None);
        };
        for (first, second) in
            [&vocabulary.classes, &vocabulary.predicates].into_iter().flat_map(Labels::near_duplicates)
        {
            let alike = Diagnostic::warning(
                Code::Data,
                &data.span,
                format!("the data has both `{first}` and `{second}`, as different labels"),
            );
            self.diagnostics.push(
                alike.help("a rule that names one does not cover the other; if they are the same, spell them alike"),
            );
        }
        let words = self.word_vectors(&settings.vectors, &vocabulary);
        let mut files = files.into_iter();
        let mut next = |file: &FileSetting| file.as_ref().and_then(|_| files.next());
        let (train, valid, test) = (next(&data.train).unwrap_or_default(), next(&data.valid), next(&data.test));
        let schema = scenes::schema(Some(&vocabulary.classes), Some(&vocabulary.predicates));
        (schema, Some(Dataset { vocabulary, words, train, valid, test }))
    }

    fn word_vectors(&mut self, file: &FileSetting, vocabulary: &Vocabulary) -> WordVectors {
        let Some((name, span)) = file else { return WordVectors::default() };
        let path = self.folder.join(name);
        let labels = vocabulary.classes.names().iter().chain(vocabulary.predicates.names());
        let words = path.exists().then(|| self.keep(WordVectors::read(&path, labels)));
        let problem = match &words {
            None => "does not exist",
            Some(Some(words)) if vocabulary.classes.names().iter().all(|class| words.of(class).is_none()) => {
                "has a vector for no class"
            }
            Some(_) => return words.flatten().unwrap_or_default(),
        };
        self.diagnostics.push(Diagnostic::warning(
            Code::File,
            span,
            format!("`{}` {problem}, so all vectors will be learned", path.display()),
        ));
        WordVectors::default()
    }

    fn find(&mut self, file: &FileSetting) -> Option<PathBuf> {
        let (name, span) = file.as_ref()?;
        let path = self.folder.join(name);
        if path.exists() {
            return Some(path);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut neighbours: Vec<_> = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect();
        neighbours.sort();
        let similar = closest(&path.file_name().unwrap_or_default().to_string_lossy(), neighbours);
        let missing = Diagnostic::warning(Code::MissingData, span, format!("`{}` does not exist", path.display()))
            .label(span, "without the data, labels and logic go unchecked")
            .help(similar.map_or("paths start from the rule file's folder, or from `--data DIR`".to_owned(), |name| {
                format!("that folder has `{name}`")
            }));
        // One missing folder would otherwise be reported for each of its files.
        if std::mem::take(&mut self.is_complete) {
            self.diagnostics.push(missing);
        }
        None
    }

    fn keep<T>(&mut self, outcome: Result<T>) -> Option<T> {
        self.is_complete &= outcome.is_ok();
        outcome.map_err(|error| self.diagnostics.extend(error.diagnostics)).ok()
    }
}
