//! The `mine` command.

use std::path::PathBuf;

use clap::Args;

use super::arguments::{LabelOptions, ProgramOptions};
use super::terminal::Terminal;
use crate::base::diagnostic::Result;
use crate::tools::mine::{MineOptions, mine};
use crate::tools::report;

#[derive(Args)]
pub struct Mine {
    /// A rule file that declares the data and what is predicted
    #[arg(value_name = "FILE")]
    rules: PathBuf,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    labels: LabelOptions,
    /// How often a rule's condition must be met
    #[arg(long, value_name = "N", default_value_t = 20)]
    support: usize,
    /// In what share of those its conclusion must hold
    #[arg(long, value_name = "SHARE", default_value_t = 0.85, value_parser = share)]
    confidence: f64,
    /// Give the LENSR paper's hard clauses instead: each triple implies a position seen with it
    #[arg(long, conflicts_with_all = ["support", "confidence"])]
    per_triple: bool,
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1")
}

pub fn execute(options: &Mine, terminal: &Terminal) -> Result<()> {
    let &Mine { per_triple, support, confidence, .. } = options;
    let request = options.program.request(&options.rules, &options.labels.overrides())?;
    let mined = mine(&request, MineOptions { per_triple, least_support: support, least_confidence: confidence })?;
    terminal.result(&mined, || report::mine::source(&mined))
}
