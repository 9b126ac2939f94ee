//! The `compile` command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum, value_parser};
use serde_json::json;

use super::arguments::ProgramOptions;
use super::terminal::Terminal;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::compile::Budget;
use crate::compile::circuit::{Size, verify};
use crate::tools::compile::CompileJob;
use crate::tools::{report, stages};

#[derive(Args)]
pub struct Compile {
    /// A .lensr file, whose hard rules are compiled, or any other file as DIMACS
    #[arg(value_name = "FILE")]
    input: PathBuf,

    /// Write the smooth circuit in c2d's format
    #[arg(short, long, value_name = "OUT.nnf")]
    out: Option<PathBuf>,

    /// Draw a small circuit for Graphviz
    #[arg(long, value_name = "OUT.dot")]
    dot: Option<PathBuf>,

    #[command(flatten)]
    program: ProgramOptions,

    /// The id of the image, row or record to ground the rules on, or else a training row's number from 0
    #[arg(long, value_name = "ID")]
    example: Option<String>,

    /// Print a stage of all the rules, weighted ones too, and build no single circuit
    #[arg(long, value_name = "STAGE", conflicts_with_all = ["out", "dot", "verify", "timeout", "memory"])]
    show: Option<Stage>,

    /// Check that the circuit is decomposable, deterministic and smooth
    #[arg(long)]
    verify: bool,

    /// Give up after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    timeout: u32,

    /// Give up once the circuit and its cache take this much
    #[arg(long, value_name = "MB", default_value_t = 4096, value_parser = value_parser!(u32).range(1..))]
    memory: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    /// Each rule under each binding, with the evidence folded in
    Instances,
    /// The independent groups of instances, and their circuits
    Parts,
}

pub fn execute(options: &Compile, terminal: &Terminal) -> Result<()> {
    let is_program = options.input.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lensr"));
    match options.show {
        None => compile(options, is_program, terminal),
        Some(stage) if is_program => show(options, stage, terminal),
        Some(_) => Err(Diagnostic::error(Code::File, &*options.input, "`--show` needs a .lensr file").into()),
    }
}

fn show(options: &Compile, stage: Stage, terminal: &Terminal) -> Result<()> {
    let request = options.program.request(&options.input, &[])?;
    let example = options.example.as_deref();
    match stage {
        Stage::Instances => {
            let instances = stages::instances(&request, example, terminal)?;
            terminal.result(&json!({ "instances": instances }), || report::stages::instances(&instances))
        }
        Stage::Parts => {
            let parts = stages::parts(&request, example, terminal)?;
            terminal.result(&json!({ "parts": parts }), || report::stages::parts(&parts))
        }
    }
}

fn compile(options: &Compile, is_program: bool, terminal: &Terminal) -> Result<()> {
    let formula = match is_program {
        true => CompileJob::from_rules(
            &options.program.request(&options.input, &[])?,
            options.example.as_deref(),
            terminal,
        )?,
        false => CompileJob::from_dimacs(&options.input, terminal)?,
    };
    let files = formula.claim_files(options.out.as_deref(), options.dot.as_deref())?;
    let deadline = Some(Instant::now() + Duration::from_secs(options.timeout.into()));
    let circuit = formula.compile(Budget { deadline, bytes: (options.memory as usize) << 20, ..Budget::UNLIMITED })?;
    if options.verify {
        assert_eq!(verify(&circuit), Ok(()), "the compiler built an invalid circuit");
    }
    formula.save(&circuit, &files)?;

    let models = circuit.count_models().to_string();
    let Size { nodes, edges, unsmoothed_edges } = circuit.size();
    let weighted_count = formula.weights.as_ref().map(|weights| circuit.weighted_count(weights).to_string());
    let result = json!({
        "models": models,
        "weighted_count": weighted_count,
        "nodes": nodes,
        "edges": edges,
        "unsmoothed_edges": unsmoothed_edges,
        "variables": circuit.variable_count(),
        "names": formula.names,
    });
    let verdict = if options.verify { "; verified" } else { "" };
    let weighted = weighted_count.map_or(String::new(), |count| format!(", with a weighted count of {count}"));
    terminal.result(&result, || {
        format!("{models} models{weighted}\n{nodes} nodes and {edges} edges ({unsmoothed_edges} before smoothing){verdict}\n")
    })
}
