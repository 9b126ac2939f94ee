//! A rule file together with its data.

mod draft;
pub(crate) mod inputs;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use draft::{DataCache, Draft};
pub use inputs::InputFiles;
use rustc_hash::FxHashSet;

use crate::base::diagnostic::{Code, Diagnostic, Error, Result, Severity};
use crate::base::source::{Source, read_program};
use crate::data::NoEvidence;
use crate::data::text::logiclda;
use crate::dataset::{Data, records, row_labels, scene_labels, table_inputs};
use crate::engine::logic;
use crate::lang::program::Program;
use crate::lang::settings::Settings;
use crate::lang::syntax::ast::Override;
use crate::lang::{self, Modules, standard_module};
use crate::topics::RulePlan;

/// Which program to open.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub rules: PathBuf,
    /// Where the data's paths start from, if not the rule file's folder.
    pub data: Option<PathBuf>,
    pub overrides: Vec<Override>,
}

impl Request {
    pub(crate) fn read_modules(&self, found: &mut Vec<Diagnostic>) -> Result<Modules> {
        self.modules(&read_program, found)
    }

    pub(crate) fn data_folder(&self) -> &Path {
        self.data.as_deref().or(self.rules.parent()).unwrap_or(Path::new(""))
    }

    /// Parses the rule file and all that it imports, taking each file's text from `read`.
    fn modules(&self, read: &dyn Fn(&Path) -> io::Result<String>, found: &mut Vec<Diagnostic>) -> Result<Modules> {
        let rules = &self.rules;
        let source = |path: &Path| Ok(Source::new(path.display().to_string(), read(path)?));
        let main = match rules.extension().is_some_and(|extension| extension == "rules") {
            true => Source::new(format!("{} (as lensr)", rules.display()), logiclda::translate(rules)?),
            false => source(rules).map_err(|error: io::Error| Diagnostic {
                code: if error.kind() == io::ErrorKind::FileTooLarge { Code::Limit } else { Code::File },
                ..Diagnostic::io(rules, "read", &error)
            })?,
        };
        let folder = rules.parent().unwrap_or(Path::new(""));
        let loader = |key: &str| standard_module(key).map_or_else(|| source(&folder.join(key)), Ok);
        Ok(Modules::load(&rules.file_name().unwrap_or_default().to_string_lossy(), main, &loader, found))
    }
}

/// A program without errors.
pub struct Project {
    pub program: Program,
    /// Every module by its key, the main file first.
    pub sources: Vec<(String, Arc<Source>)>,
    /// `None` if the program declares none, or its files are missing.
    pub data: Option<Data>,
    /// Where the data's paths start from.
    pub folder: PathBuf,
    pub warnings: Vec<Diagnostic>,
    /// For text, how each rule will be summed.
    pub plans: Vec<RulePlan>,
}

/// Every problem with a program and its data.
pub fn check(request: &Request) -> Vec<Diagnostic> {
    Project::open(request).map_or_else(|error| error.diagnostics, |project| project.warnings)
}

impl Project {
    /// Reads and checks the program, its data and its logic.
    pub fn open(request: &Request) -> Result<Self> {
        let mut project = Self::open_without_logic(request)?;
        project.plans = check_logic(&project.program, project.data.as_ref(), &mut project.warnings)?;
        project.warnings = only_warnings(project.warnings)?;
        Ok(project)
    }

    pub(crate) fn open_without_logic(request: &Request) -> Result<Self> {
        let mut diagnostics = Vec::new();
        let modules = request.read_modules(&mut diagnostics)?;
        let settings = Settings::read(&modules, &request.overrides, &mut diagnostics);
        let mut project = Self::check(modules, settings, request.data_folder(), diagnostics)?;
        project.warnings.extend(check_cells(&project.program, project.data.as_ref()));
        project.warnings = only_warnings(project.warnings)?;
        Ok(project)
    }

    /// Reads the data that `settings` name from `folder`, and checks the program against it, but not its cells.
    pub(crate) fn check(
        modules: Modules,
        settings: Settings,
        folder: &Path,
        mut found: Vec<Diagnostic>,
    ) -> Result<Self> {
        let read = |settings| Data::read(settings, &modules, folder, &mut found);
        let (schema, data) = settings.data.as_ref().map(read).unwrap_or_default();
        let program = lang::check(&modules, settings, schema, &mut found);
        let data = data.or_else(|| Data::read_records(program.as_ref()?, folder, &mut found));
        let completed = data.as_ref().and_then(|data| data.with_object_facts(program.as_ref()?, &mut found));
        let data = completed.or(data);
        let warnings = only_warnings(found)?;
        Ok(Self {
            program: program.expect("a program is withheld only after an error"),
            sources: modules.list.into_iter().map(|module| (module.key, module.source)).collect(),
            data,
            folder: folder.to_owned(),
            warnings,
            plans: Vec::new(),
        })
    }

    /// Missing data, a warning until now, becomes the error.
    pub fn require_data(&self) -> Result<&Data> {
        self.data.as_ref().ok_or_else(|| {
            if self.program.settings.data.is_none() {
                let kind = if self.program.has_evidence() { "records" } else { "scenes" };
                return self.lacks("data", &format!("data {kind} {{ train: \"train.jsonl\" }}"));
            }
            let missing = self.warnings.iter().filter(|warning| warning.code == Code::MissingData);
            Error {
                diagnostics: missing
                    .map(|warning| Diagnostic { severity: Severity::Error, labels: Vec::new(), ..warning.clone() })
                    .collect(),
            }
        })
    }

    pub(crate) fn lacks(&self, what: &str, example: &str) -> Error {
        let main = Path::new(&self.sources[0].1.name);
        Diagnostic::error(Code::Declaration, main, format!("`{}` declares no {what}", main.display()))
            .help(format!("add one, such as `{example}`"))
            .into()
    }
}

/// Whether each file has the columns, cells and labels that the program needs.
fn check_cells(program: &Program, data: Option<&Data>) -> Vec<Diagnostic> {
    if let Some(Data::Scenes(scenes)) = data {
        return scene_labels::check(program, scenes);
    }
    if let Some(Data::Records(data)) = data {
        return records::review(program, data);
    }
    let Some(Data::Table(table)) = data else { return Vec::new() };
    let inputs = table_inputs::choose(program, &table.train).used;
    let validate =
        |rows| table_inputs::validate(program, &inputs, rows).and_then(|()| row_labels::validate(program, rows));
    let problems = table.files().filter_map(|rows| validate(rows).err());
    problems.flat_map(|error| error.diagnostics).collect()
}

/// Grounds the rules on every example, or for text plans them.
fn check_logic(program: &Program, data: Option<&Data>, found: &mut Vec<Diagnostic>) -> Result<Vec<RulePlan>> {
    let examples = match (data, &program.settings.data) {
        (Some(Data::Text(text)), _) => return text.plan(program, found),
        (Some(data), _) => data.examples(),
        (None, None) if !program.has_evidence() => vec![&NoEvidence as _],
        (None, _) => Vec::new(),
    };
    found.extend(logic::check(program, &examples));
    Ok(Vec::new())
}

fn only_warnings(diagnostics: Vec<Diagnostic>) -> Result<Vec<Diagnostic>> {
    let diagnostics = in_reading_order(diagnostics);
    if diagnostics.iter().any(Diagnostic::is_error) { Err(Error { diagnostics }) } else { Ok(diagnostics) }
}

/// Also drops repeats: a mistake in a definition is found at each use.
fn in_reading_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = FxHashSet::default();
    diagnostics.retain(|it| seen.insert((it.place.order(), it.message.clone())));
    diagnostics.sort_by_cached_key(|it| it.place.order());
    diagnostics
}
