//! `lensrc compile`: a DIMACS file, or a program's hard rules, as one circuit.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{Output, OutputKind, names_json};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::progress::Progress;
use crate::base::source::read_text;
use crate::compile::circuit::Circuit;
use crate::compile::cnf::{Cnf, parse_dimacs, parse_weights};
use crate::compile::{self, Budget, Exhausted};
use crate::data::{Example, NoEvidence};
use crate::dataset::{Data, unknown_example};
use crate::engine::Encoding;
use crate::ground::{Cost, Grounder, Part, Prop, WorldVar, constraints};
use crate::project::inputs::InputFiles;
use crate::project::{Project, Request};

/// Graphviz cannot lay out more than this, and nobody could read it.
const MOST_DRAWN_NODES: usize = 2000;

pub struct CompileJob {
    path: PathBuf,
    inputs: InputFiles,
    pub cnf: Cnf,
    /// The meaning of the first variables. Any others are helpers, whose values follow from these.
    pub names: Vec<String>,
    /// Of each literal, if a DIMACS file gives any.
    pub weights: Option<Vec<f64>>,
}

/// Where a formula's circuit will be written.
pub struct CircuitFiles {
    nnf: Option<Output>,
    names: Option<Output>,
    dot: Option<Output>,
}

impl CompileJob {
    pub fn from_dimacs(path: &Path, progress: &dyn Progress) -> Result<Self> {
        let text = read_text(path).map_err(|error| Diagnostic::io(path, "read", &error))?;
        let mut warnings = Vec::new();
        let cnf = parse_dimacs(path, &text, &mut warnings)?;
        let weights = parse_weights(path, &text, cnf.variable_count(), &mut warnings)?;
        progress.warn(&warnings);
        Ok(Self { path: path.to_owned(), inputs: InputFiles::new([path.to_owned()]), cnf, names: Vec::new(), weights })
    }

    /// The hard rules on one example, with a variable for each value. They may contradict each other.
    pub fn from_rules(request: &Request, example: Option<&str>, progress: &dyn Progress) -> Result<Self> {
        let project = Project::open_without_logic(request)?;
        let program = &project.program;
        let path = request.rules.clone();
        let example = choose(&project, example, &path)?;
        progress.warn(&project.warnings);
        let grounding = Grounder::new(program).ground_only(example, |rule| program.rules[rule].is_hard())?;
        let layout = &grounding.layout;

        let mut props: Vec<_> =
            constraints(program, &grounding.instances).into_iter().map(|constraint| constraint.prop.clone()).collect();
        props.extend(grounding.refutations.first().map(|_| Prop::constant(false)));
        let sizes = (0..layout.variable_count()).map(|variable| layout.values(WorldVar::new(variable)).len()).collect();
        let part = Part::new(sizes, props.into_iter().map(|prop| (prop, Cost::HARD)).collect());
        let is_one_of =
            |variable| layout.blocks()[layout.block_at(layout.values(WorldVar::new(variable)).start)].is_one_of;
        let cnf = Encoding::with_indicators(&part, is_one_of).map_err(|exhausted| too_large(&path, exhausted))?.cnf;

        let mut names = Vec::new();
        for (id, predict) in program.predict_ids().zip(&program.predicts) {
            for term in (0..layout.block(id).rows).map(|row| program.term_name(id, &layout.arguments(id, row))) {
                names.extend(
                    predict.values.iter().map(|value| {
                        if predict.sort().is_some() { format!("{term} is {value}") } else { term.clone() }
                    }),
                );
            }
        }
        names.extend(layout.uncertain().iter().map(|fact| program.fact_name(fact.column, &fact.arguments)));
        Ok(Self { path, inputs: InputFiles::of(&project, request), cnf, names, weights: None })
    }

    pub fn compile(&self, budget: Budget) -> Result<Circuit> {
        Ok(compile::compile(&self.cnf, budget).map_err(|exhausted| too_large(&self.path, exhausted))?)
    }

    /// `nnf` is for c2d's format. Beside it go the names, as `NAME.names.json`, if there are any.
    pub fn claim_files(&self, nnf: Option<&Path>, dot: Option<&Path>) -> Result<CircuitFiles> {
        let claim = |path: Option<&Path>, kind| path.map(|path| Output::claim(path, kind, &self.inputs)).transpose();
        let names = nnf.filter(|_| !self.names.is_empty()).map(|path| path.with_extension("names.json"));
        let files = CircuitFiles {
            nnf: claim(nnf, OutputKind::Circuit)?,
            names: claim(names.as_deref(), OutputKind::Names)?,
            dot: claim(dot, OutputKind::Graph)?,
        };
        Output::require_distinct([&files.nnf, &files.names, &files.dot].into_iter().flatten())?;
        Ok(files)
    }

    pub fn save(&self, circuit: &Circuit, files: &CircuitFiles) -> Result<()> {
        if let Some(output) = &files.nnf {
            output.write(|file| circuit.write_nnf(file))?;
        }
        if let Some(output) = &files.names {
            output.write(|file| file.write_all(&names_json(&self.names)))?;
        }
        files.dot.iter().try_for_each(|output| self.save_dot(circuit, output))
    }

    fn save_dot(&self, circuit: &Circuit, output: &Output) -> Result<()> {
        if circuit.node_count() > MOST_DRAWN_NODES {
            let message =
                format!("the circuit has {} nodes, and at most {MOST_DRAWN_NODES} can be drawn", circuit.node_count());
            return Err(Diagnostic::error(Code::Limit, output.path(), message).into());
        }
        output.write(|file| circuit.write_dot(&self.names, file))
    }
}

fn choose<'a>(project: &'a Project, wanted: Option<&str>, path: &Path) -> Result<&'a dyn Example> {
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
        || project.program.rules.iter().any(|rule| rule.is_hard() && !rule.cells.is_empty());
    let found = examples
        .iter()
        .find(|example| wanted.map_or(!reads_evidence || examples.len() == 1, |wanted| example.id() == wanted));
    let found = found.copied().or_else(|| match data {
        Data::Table(table) => Some(table.train.get(wanted?.parse::<usize>().ok()?)? as &dyn Example),
        _ => None,
    });
    Ok(found.ok_or_else(|| unknown_example(path, wanted, examples.iter().map(|example| example.id())))?)
}

fn too_large(path: &Path, exhausted: Exhausted) -> Diagnostic {
    let (resource, flag) = if exhausted == Exhausted::Memory { ("memory", "--memory") } else { ("time", "--timeout") };
    Diagnostic::error(
        Code::Limit,
        path,
        format!("compiling `{}` needs more {resource} than its budget", path.display()),
    )
    .help(format!("raise `{flag}`"))
}
