//! `lensrc compile`: a DIMACS file, or a program's hard rules, as one circuit.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::chosen_example;
use super::output::{Output, OutputKind, names_json};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::progress::Progress;
use crate::base::source::read_text;
use crate::compile::circuit::Circuit;
use crate::compile::cnf::{Cnf, parse_dimacs, parse_weights};
use crate::compile::{self, Budget, Exhausted};
use crate::engine::Encoding;
use crate::ground::{Cost, Grounder, Part, Prop, VariableName, WorldVar, constraints, variable_names};
use crate::lang::program::Rule;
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
        let example = chosen_example::choose(&project, example, &path, Rule::is_hard)?;
        progress.warn(&project.warnings);
        let grounding = Grounder::new(program).ground_only(example, |rule| program.rules[rule].is_hard())?;
        let layout = &grounding.layout;

        let mut props: Vec<_> =
            constraints(program, &grounding.instances).into_iter().map(|constraint| constraint.prop.clone()).collect();
        props.extend(grounding.refutations.first().map(|_| Prop::constant(false)));
        let sizes = (0..layout.variable_count()).map(|variable| layout.values(WorldVar::new(variable)).len()).collect();
        let part = Part::new(sizes, props.into_iter().map(|prop| (prop, Cost::HARD)).collect());
        let variables = variable_names(program, layout);
        let encoding = Encoding::with_indicators(&part, |variable| variables[variable].values.is_some());
        let cnf = encoding.map_err(|exhausted| too_large(&path, exhausted))?.cnf;
        let indicators = |VariableName { text, values }| match values {
            Some(values) => values.iter().map(|value| format!("{text} is {value}")).collect(),
            None => vec![text],
        };
        let names = variables.into_iter().flat_map(indicators).collect();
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

fn too_large(path: &Path, exhausted: Exhausted) -> Diagnostic {
    let (resource, flag) = if exhausted == Exhausted::Memory { ("memory", "--memory") } else { ("time", "--timeout") };
    Diagnostic::error(
        Code::Limit,
        path,
        format!("compiling `{}` needs more {resource} than its budget", path.display()),
    )
    .help(format!("raise `{flag}`"))
}
