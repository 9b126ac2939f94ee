//! The example that `compile --example` names.

use std::path::Path;

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::{Example, NoEvidence};
use crate::dataset::{Data, unknown_example};
use crate::lang::program::Rule;
use crate::project::Project;

/// None need be named if the rules that are `of_interest` read no evidence. `path` is that of the program.
pub fn choose<'a>(
    project: &'a Project,
    wanted: Option<&str>,
    path: &Path,
    of_interest: fn(&Rule) -> bool,
) -> Result<&'a dyn Example> {
    if project.program.settings.data.is_none() && !project.program.has_evidence() && wanted.is_none() {
        return Ok(&NoEvidence);
    }
    if project.program.settings.text().is_some() {
        return Err(Diagnostic::error(Code::Declaration, path, "rules about text are summed, not compiled")
            .help("`lensrc check` shows how")
            .into());
    }
    let data = project.require_data()?;
    let examples = data.examples();
    let reads_evidence = project.program.settings.scenes().is_some()
        || project.program.is_about_records() && project.program.has_evidence()
        || project.program.rules.iter().any(|rule| of_interest(rule) && !rule.cells.is_empty());
    let found = examples
        .iter()
        .find(|example| wanted.map_or(!reads_evidence || examples.len() == 1, |wanted| example.id() == wanted));
    let found = found.copied().or_else(|| match data {
        Data::Table(table) => Some(table.train.get(wanted?.parse::<usize>().ok()?)? as &dyn Example),
        _ => None,
    });
    Ok(found.ok_or_else(|| unknown_example(path, wanted, examples.iter().map(|example| example.id())))?)
}
