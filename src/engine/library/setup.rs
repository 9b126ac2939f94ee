//! From source text, and the names that it may use, to a checked program.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BoxOrder, bad_input};
use crate::base::diagnostic::{Code, Diagnostic, Error, Result, Severity};
use crate::base::source::{Source, read_text};
use crate::data::scenes::{self, Vocabulary};
use crate::data::table::{self, Header, Kind};
use crate::data::{Labels, Schema};
use crate::dataset::Data;
use crate::dataset::table_inputs::read_columns;
use crate::lang::program::Program;
use crate::lang::settings::{DataKind, SceneSettings, Settings};
use crate::lang::syntax::parse_override;
use crate::lang::{self, Modules, standard_module};

/// What rules may speak of. With no names given, they come from the files of the program's `data`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Setup {
    /// For scenes. The order of the predicates is that of the model's logits.
    pub classes: Option<Vec<String>>,
    pub predicates: Option<Vec<String>>,
    pub boxes: BoxOrder,
    /// For rows, the evidence that rules read.
    pub columns: Vec<(String, Column)>,
    /// Where the paths of `data` start from, if not the rule file's folder.
    pub data: Option<PathBuf>,
    /// The name and the text of modules that the rules `use`. Others are read from files.
    pub modules: Vec<(String, String)>,
    /// As `--set` takes them, such as `data.pairs=all`.
    pub settings: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    Number,
    Flag,
    Categories(Vec<String>),
}

impl Setup {
    pub fn scenes<S: Into<String>>(
        classes: impl IntoIterator<Item = S>,
        predicates: impl IntoIterator<Item = S>,
    ) -> Self {
        Self {
            classes: Some(classes.into_iter().map(Into::into).collect()),
            predicates: Some(predicates.into_iter().map(Into::into).collect()),
            ..Self::default()
        }
    }

    fn evidence(&self) -> Result<Option<Evidence>> {
        match (&self.classes, &self.predicates, &self.columns[..]) {
            (None, None, []) => Ok(None),
            (Some(classes), Some(predicates), []) => Ok(Some(Evidence::Scenes(Vocabulary {
                classes: distinct(classes)?,
                predicates: distinct(predicates)?,
            }))),
            (None, None, columns) => {
                let kind = |(_, column): &(String, Column)| match column {
                    Column::Number => Ok(Kind::Number),
                    Column::Flag => Ok(Kind::Truth),
                    Column::Categories(names) => distinct(names).map(Kind::Categories),
                };
                let names = distinct(columns.iter().map(|(name, _)| name))?;
                Ok(Some(Evidence::Columns(Header {
                    names,
                    kinds: columns.iter().map(kind).collect::<Result<_>>()?,
                    ..Header::default()
                })))
            }
            _ => {
                Err(bad_input("give both `classes` and `predicates` for scenes, or only `columns` for rows".to_owned()))
            }
        }
    }
}

/// Dropping a repeat would shift the meaning of every later logit.
fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<Labels> {
    let mut labels = Labels::default();
    for name in names {
        labels.push(name).map_err(|_| bad_input(format!("the name `{name}` is listed twice")))?;
    }
    Ok(labels)
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Evidence {
    Scenes(Vocabulary),
    /// The columns of the program's own table, labels included.
    Table(Header),
    /// Columns that the caller listed, if any.
    Columns(Header),
}

/// All that rules can be built again from, with no files.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Recipe {
    /// The key, the name and the text of each module, the main file first.
    modules: Vec<[String; 3]>,
    settings: Vec<String>,
    pub evidence: Evidence,
    pub boxes: BoxOrder,
}

impl Recipe {
    /// `path` names the source, and is where its imports and data start from.
    pub fn gather(path: &Path, text: &str, setup: Setup) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let given = setup.evidence()?;
        let loader = |key: &str| match setup.modules.iter().find(|(name, _)| name == key) {
            Some((name, text)) => Ok(Source::new(name, text)),
            None => standard_module(key).map_or_else(
                || Ok(Source::new(folder.join(key).display().to_string(), read_text(&folder.join(key))?)),
                Ok,
            ),
        };
        // Problems with the source are reported when the program is checked.
        let main = Source::new(path.display().to_string(), text.trim_start_matches('\u{feff}'));
        let modules =
            Modules::load(&path.file_name().unwrap_or_default().to_string_lossy(), main, &loader, &mut Vec::new());
        let settings = read_settings(&modules, &setup.settings, given.as_ref(), &mut Vec::new())?;
        let evidence =
            given.map_or_else(|| declared(&settings, &modules, setup.data.as_deref().unwrap_or(folder)), Ok)?;
        let modules = modules
            .list
            .iter()
            .map(|module| [&module.key, &module.source.name, &module.source.text].map(String::clone));
        Ok(Self { modules: modules.collect(), settings: setup.settings, evidence, boxes: setup.boxes })
    }

    /// Forgets the cells of the columns that no rule of `program` reads, since a recipe may be saved.
    pub fn reduce(&mut self, program: &Program) {
        if let Evidence::Table(header) = &mut self.evidence {
            *header = header.reduced(&read_columns(program, &[]));
        }
    }

    /// Also returns the warnings.
    pub fn check(&self) -> Result<(Program, Vec<Diagnostic>)> {
        let loader = |wanted: &str| -> io::Result<Arc<Source>> {
            let [_, name, text] = self.modules.iter().find(|[key, ..]| key == wanted).ok_or(io::ErrorKind::NotFound)?;
            Ok(Source::new(name, text))
        };
        let [key, name, text] = self.modules.first().ok_or_else(|| bad_input("there are no rules".to_owned()))?;
        let mut diagnostics = Vec::new();
        let modules = Modules::load(key, Source::new(name, text), &loader, &mut diagnostics);
        // The model is the caller's, so one that the file declares need not fit.
        let mut settings = Settings {
            model: None,
            ..read_settings(&modules, &self.settings, Some(&self.evidence), &mut diagnostics)?
        };
        let schema: Schema = match (&self.evidence, settings.data.as_ref().map(|data| &data.kind)) {
            (Evidence::Scenes(names), Some(DataKind::Scenes(_))) => {
                scenes::schema(Some(&names.classes), Some(&names.predicates))
            }
            (Evidence::Table(header), Some(DataKind::Table(_)))
            | (Evidence::Columns(header), Some(DataKind::Invalid)) => table::schema(Some(header)),
            (Evidence::Columns(header), None | Some(DataKind::Records(_))) if header.names.is_empty() => {
                Schema::default()
            }
            (Evidence::Columns(header), None | Some(DataKind::Table(_))) => {
                settings.data = None;
                table::schema(Some(header))
            }
            _ => {
                return Err(bad_input(format!("the names given do not fit the kind of `data` that `{name}` declares")));
            }
        };
        match lang::check(&modules, settings, schema, &mut diagnostics) {
            Some(program) if program.predicts.is_empty() => Err(bad_input(format!("`{name}` has no `predict`"))),
            Some(program) => Ok((program, diagnostics)),
            None => Err(Error { diagnostics }),
        }
    }
}

fn read_settings(
    modules: &Modules,
    overrides: &[String],
    evidence: Option<&Evidence>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Settings> {
    let overrides: Vec<_> = overrides.iter().map(|text| parse_override(text)).collect::<Result<_>>()?;
    let implied = matches!(evidence, Some(Evidence::Scenes(_))).then_some("scenes");
    Ok(Settings::read_implying(modules, &overrides, implied, diagnostics))
}

/// Reads no examples where the program lists its names in files of their own.
fn declared(settings: &Settings, modules: &Modules, folder: &Path) -> Result<Evidence> {
    let none = Evidence::Columns(Header::default());
    let Some(data) = &settings.data else { return Ok(none) };
    match &data.kind {
        DataKind::Records(_) | DataKind::Invalid => return Ok(none),
        DataKind::Text(_) => {
            let error = Diagnostic::error(
                Code::Declaration,
                &data.span,
                "rules about text guide a topic model, and give no loss",
            );
            return Err(error.into());
        }
        DataKind::Scenes(SceneSettings { classes: Some((classes, _)), predicates: Some((predicates, _)), .. }) => {
            let [classes, predicates] = [classes, predicates].map(|name| Labels::read(&folder.join(name)));
            return Ok(Evidence::Scenes(Vocabulary { classes: classes?, predicates: predicates? }));
        }
        _ => {}
    }
    let mut diagnostics = Vec::new();
    match Data::read(data, modules, folder, &mut diagnostics).1 {
        Some(Data::Scenes(data)) => Ok(Evidence::Scenes(data.vocabulary)),
        Some(Data::Table(data)) => Ok(Evidence::Table((*data.vocabulary).clone())),
        _ => {
            let unknown = Diagnostic::error(
                Code::MissingData,
                &data.span,
                "the names that the rules use cannot be read from the data",
            );
            diagnostics.iter_mut().for_each(|diagnostic| diagnostic.severity = Severity::Error);
            diagnostics.push(unknown.help("pass `classes` and `predicates`, or `columns`, or the folder of the data"));
            Err(Error { diagnostics })
        }
    }
}
