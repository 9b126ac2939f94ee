//! Reads the files that a `data` declaration names, and finds the labels that their examples hold.

pub mod records;
pub mod row_labels;
pub mod scene_facts;
pub mod scene_labels;
#[cfg(feature = "projects")]
pub(crate) mod split;
pub mod table_inputs;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use records::{Record, RecordReader};

use crate::base::diagnostic::{Code, Diagnostic, Result, closest};
use crate::base::source::read_text;
use crate::data::scenes::{self, Format, Keys, Scene, Vocabulary};
use crate::data::table::{self, Header, Row};
use crate::data::text::{self, Texts};
use crate::data::{Example, Labels, Schema, WordVectors};
use crate::lang::Modules;
use crate::lang::program::Program;
use crate::lang::settings::{DataKind, DataSettings, FileSetting, SceneSettings, TableSettings, TextSettings};

pub enum Data {
    Scenes(Dataset<Scene, Vocabulary>),
    Table(Dataset<Row, Arc<Header>>),
    Text(TextData),
    Records(Dataset<Record, ()>),
}

pub struct TextData {
    pub train: Texts,
    /// The `test` file, or without one the `valid` file.
    pub held_out: Option<Texts>,
    /// The words that pass the stop list and the frequency cut.
    pub common: Vec<String>,
    pub fields: Vec<text::Field>,
    pub logiclda: Option<text::logiclda::Extras>,
}

#[derive(Clone)]
pub struct Dataset<E, V> {
    /// What the examples' indices stand for.
    pub vocabulary: V,
    pub words: WordVectors,
    pub train: Vec<E>,
    pub valid: Option<Vec<E>>,
    pub test: Option<Vec<E>>,
}

impl<E, V> Dataset<E, V> {
    /// `files` holds the examples of each file that `settings` names.
    fn new(settings: &DataSettings, files: Vec<Vec<E>>, vocabulary: V, words: WordVectors) -> Self {
        let mut files = files.into_iter();
        let mut next = |file: &FileSetting| file.as_ref().and_then(|_| files.next());
        Self {
            vocabulary,
            words,
            train: next(&settings.train).unwrap_or_default(),
            valid: next(&settings.valid),
            test: next(&settings.test),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &Vec<E>> {
        [Some(&self.train), self.valid.as_ref(), self.test.as_ref()].into_iter().flatten()
    }
}

impl Data {
    /// Whatever is missing or damaged, the schema is as exact as the rest allows.
    /// Records have no schema, and wait for [`Data::read_records`].
    pub(crate) fn read(
        settings: &DataSettings,
        modules: &Modules,
        folder: &Path,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> (Schema, Option<Self>) {
        let mut reader = DataReader { folder, diagnostics, is_complete: true };
        match &settings.kind {
            DataKind::Scenes(scenes) => reader.scenes(settings, scenes, &modules.object_keys()),
            DataKind::Table(table) => reader.table(settings, table, modules),
            DataKind::Text(text) => reader.text(settings, text, modules),
            DataKind::Records(_) | DataKind::Invalid => (Schema::default(), None),
        }
    }

    /// `None` unless the program declares `data records`, and its files can be read.
    pub fn read_records(program: &Program, folder: &Path, diagnostics: &mut Vec<Diagnostic>) -> Option<Self> {
        let settings = program.settings.records().and(program.settings.data.as_ref())?;
        let mut reader = DataReader { folder, diagnostics, is_complete: true };
        let paths = reader.example_files(settings);
        let records = RecordReader::new(program).with_model_inputs();
        let files = reader.is_complete.then(|| paths.iter().map(|path| records.file(path)).collect())?;
        Some(Data::Records(Dataset::new(settings, reader.keep(files)?, (), WordVectors::default())))
    }

    /// For scenes whose objects have `given`s, a copy with those read. That waits for the checked program.
    pub fn with_object_facts(&self, program: &Program, diagnostics: &mut Vec<Diagnostic>) -> Option<Self> {
        let Data::Scenes(data) = self else { return None };
        let mut data = (program.columns.len() > scenes::BUILT_IN_COLUMNS).then(|| data.clone())?;
        for scenes in [Some(&mut data.train), data.valid.as_mut(), data.test.as_mut()].into_iter().flatten() {
            diagnostics
                .extend(scene_facts::attach_written(program, scenes).err().into_iter().flat_map(|it| it.diagnostics));
        }
        Some(Data::Scenes(data))
    }

    /// A corpus is one example, which `topics` grounds in its own way, so it has none here.
    pub fn examples(&self) -> Vec<&dyn Example> {
        match self {
            Data::Scenes(data) => data.files().flatten().map(|scene| scene as &dyn Example).collect(),
            Data::Table(data) => data.files().flatten().map(|row| row as &dyn Example).collect(),
            Data::Records(data) => data.files().flatten().map(|record| record as &dyn Example).collect(),
            Data::Text(_) => Vec::new(),
        }
    }
}

/// Unlike the other kinds' schemas, it depends on the rules, whose words join the corpus's.
pub(crate) fn text_schema(data: Option<&Data>, modules: &Modules) -> Schema {
    match data {
        Some(Data::Text(data)) => text::schema(&data.common, modules.names(), Some(&data.fields)),
        _ => text::schema(&[], modules.names(), None),
    }
}

pub fn unknown_example(path: &Path, wanted: Option<&str>, mut ids: impl Iterator<Item = String> + Clone) -> Diagnostic {
    let message = wanted.map_or("the rules depend on the example, so one must be chosen".to_owned(), |id| {
        format!("the data has no example `{id}`")
    });
    let like = wanted.and_then(|id| closest(id, ids.clone())).or_else(|| ids.next());
    Diagnostic::error(Code::Data, path, message)
        .help(format!("pass an id, as in `--example {}`", like.unwrap_or_default()))
}

struct DataReader<'a> {
    folder: &'a Path,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// Whether every file so far could be read.
    is_complete: bool,
}

impl DataReader<'_> {
    fn scenes(&mut self, data: &DataSettings, settings: &SceneSettings, keys: &Keys) -> (Schema, Option<Data>) {
        let [classes, predicates] = [&settings.classes, &settings.predicates].map(|file| {
            let path = self.find(file)?;
            self.keep(Labels::read(&path))
        });
        let paths = self.example_files(data);
        if settings.format == Format::Vrd && (settings.classes.is_none() || settings.predicates.is_none()) {
            let error = Diagnostic::error(
                Code::Setting,
                &data.span,
                "VRD files hold only indices, so `classes` and `predicates` must be set",
            );
            self.keep::<()>(Err(error.help("add `classes: \"objects.json\", predicates: \"predicates.json\"`").into()));
        }
        let lists = [classes.clone(), predicates.clone()];
        let read = self.is_complete.then(|| scenes::select(&paths, settings.format, lists, keys, self.diagnostics));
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
        let schema = scenes::schema(Some(&vocabulary.classes), Some(&vocabulary.predicates));
        (schema, Some(Data::Scenes(Dataset::new(data, files, vocabulary, words))))
    }

    fn table(&mut self, data: &DataSettings, settings: &TableSettings, modules: &Modules) -> (Schema, Option<Data>) {
        let paths = self.example_files(data);
        let read = self.is_complete.then(|| table::read(&paths, settings.format, &modules.table_declarations()));
        let Some((files, header)) = read.and_then(|read| self.keep(read)) else { return (table::schema(None), None) };
        self.diagnostics.extend(files.iter().filter_map(|rows| rows.first()?.table.warning()));
        (table::schema(Some(&header)), Some(Data::Table(Dataset::new(data, files, header, WordVectors::default()))))
    }

    fn text(&mut self, data: &DataSettings, settings: &TextSettings, modules: &Modules) -> (Schema, Option<Data>) {
        let is_logiclda = settings.format == Some(text::Format::LogicLda);
        // A LogicLDA data set is named by the base that its files share.
        let named = |file: &FileSetting| {
            file.clone().map(|(name, span)| (if is_logiclda { name + ".words" } else { name }, span))
        };
        let files = DataSettings {
            train: named(&data.train),
            valid: None,
            test: named(&data.test).or(named(&data.valid)),
            ..data.clone()
        };
        let paths: Vec<_> = self
            .example_files(&files)
            .into_iter()
            .map(|path| if is_logiclda { path.with_extension("") } else { path })
            .collect();
        let stop_words = match settings.stop_words.as_ref().map(|(name, _)| name.as_str()) {
            None | Some("english") => Some(text::ENGLISH_STOP_WORDS.to_owned()),
            Some("none") => Some(String::new()),
            Some(_) => self.find(&settings.stop_words).and_then(|path| {
                self.keep(read_text(&path).map_err(|error| Diagnostic::io(&path, "read", &error).into()))
            }),
        };
        let read = |stop_words: String| {
            let mut files = paths
                .iter()
                .map(|path| Texts::read(path, settings.format, settings.sentences))
                .collect::<Result<Vec<_>>>()?;
            let train = files.remove(0);
            let common = if is_logiclda {
                train.spellings.iter().cloned().collect()
            } else {
                train.common_words(&text::Filter::new(&stop_words, settings.min_count))
            };
            let logiclda = is_logiclda.then(|| text::logiclda::read_extras(&paths[0])).transpose()?;
            Ok(TextData { fields: train.fields(), train, held_out: files.pop(), common, logiclda })
        };
        let data = stop_words.filter(|_| self.is_complete).map(read).and_then(|read| self.keep(read)).map(Data::Text);
        (text_schema(data.as_ref(), modules), data)
    }

    fn example_files(&mut self, data: &DataSettings) -> Vec<PathBuf> {
        if data.train.is_none() {
            self.is_complete = false;
            self.diagnostics.extend(
                data.is_intact
                    .then(|| Diagnostic::warning(Code::MissingData, &data.span, "the data has no `train` file")),
            );
        }
        [&data.train, &data.valid, &data.test].into_iter().filter_map(|file| self.find(file)).collect()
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
