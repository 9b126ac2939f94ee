//! Opens a program with the files of `apply` in place of its own.

use std::path::Path;

use super::ApplyRequest;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::scenes::{CLASS, Format, PREDICATE};
use crate::dataset::{Data, table_inputs};
use crate::lang::program::Program;
use crate::lang::settings::{DataKind, Settings};
use crate::project::Project;

pub fn project(request: &ApplyRequest) -> Result<Project> {
    for path in [Some(&request.input), request.fit.as_ref()].into_iter().flatten() {
        path.metadata().map_err(|error| Diagnostic::io(path, "read", &error))?;
    }
    let program = &request.program;
    let mut diagnostics = Vec::new();
    let modules = program.read_modules(&mut diagnostics)?;
    let implied = if modules.has_entities() || is_json(&request.input) { "records" } else { "table" };
    let mut settings = Settings::read_implying(&modules, &program.overrides, Some(implied), &mut diagnostics);
    settings.model = None;
    if let Some(data) = &mut settings.data {
        let named = |path: &Path| (path.display().to_string(), data.span.clone());
        let input = Some(named(&request.input));
        (data.train, data.test) = match &request.fit {
            Some(labelled) => (Some(named(labelled)), input),
            None => (input, None),
        };
        data.valid = None;
        match &mut data.kind {
            DataKind::Text(_) => {
                let message = "rules about text guide a topic model, and cannot be applied to scores";
                return Err(Diagnostic::error(Code::Declaration, &data.span, message).into());
            }
            DataKind::Table(table) => {
                table.format = None;
                table.are_labels_optional = true;
            }
            DataKind::Scenes(scenes) => {
                scenes.format = Format::Jsonl;
                scenes.vectors = None;
                // The lists give the order of the scores, so they alone are read.
                for (name, _) in [&mut scenes.classes, &mut scenes.predicates].into_iter().flatten() {
                    *name = program.data_folder().join(&name).display().to_string();
                }
            }
            DataKind::Records(_) | DataKind::Invalid => {}
        }
    }
    let project = Project::check(modules, settings, Path::new(""), diagnostics)?;
    if project.program.predicts.is_empty() {
        return Err(project.lacks("`predict`", "predict label: one of { a, b };"));
    }
    require_listed_values(&project.program)?;
    if let Some(Data::Table(data)) = &project.data {
        data.files().try_for_each(|rows| table_inputs::require_columns(&project.program, &[], rows))?;
    }
    Ok(project)
}

/// Names that are only gathered from a scene's annotations need not be the model's, nor in the order of its scores.
fn require_listed_values(program: &Program) -> Result<()> {
    let Some(scenes) = program.settings.scenes() else { return Ok(()) };
    for (sort, setting, list) in [(CLASS, "classes", &scenes.classes), (PREDICATE, "predicates", &scenes.predicates)] {
        if let Some(predict) = program.predicts.iter().find(|predict| list.is_none() && predict.sort() == Some(sort)) {
            let message = format!("nothing says in which order the scores of `{}` come", predict.name);
            let help =
                format!("list the {setting} in the model's order, and give `data` `{setting}: \"{setting}.json\"`");
            return Err(Diagnostic::error(Code::Declaration, &predict.span, message).help(help).into());
        }
    }
    Ok(())
}

fn is_json(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    [".jsonl", ".ndjson", ".json"].iter().any(|extension| name.trim_end_matches(".gz").ends_with(extension))
}
