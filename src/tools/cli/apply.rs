//! The `apply` command.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use serde_json::json;

use super::arguments::ProgramOptions;
use super::terminal::Terminal;
use crate::base::diagnostic::{Diagnostic, Result, counted};
use crate::base::progress::Progress;
use crate::tools::apply::{Application, ApplyRequest, Fit};
use crate::tools::output::{Output, OutputKind};
use crate::tools::report;
use crate::train::Findings;

#[derive(Args)]
pub struct Apply {
    /// The rule file
    #[arg(value_name = "RULES")]
    rules: PathBuf,

    /// The examples, each with its scores
    #[arg(value_name = "INPUT")]
    input: PathBuf,

    #[command(flatten)]
    scores: ScoreOptions,

    /// How many values to rank for each term
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    top: u32,

    /// Write the answers to this file
    #[arg(short, long, value_name = "OUT.jsonl")]
    out: Option<PathBuf>,
}

#[derive(Args)]
pub struct ScoreOptions {
    /// The scores are logits, and not probabilities. Log probabilities are logits of a `one of`
    #[arg(long)]
    logits: bool,

    /// First fit the weights and a temperature on this file's labels and scores
    #[arg(long, value_name = "LABELLED")]
    fit: Option<PathBuf>,

    #[command(flatten)]
    program: ProgramOptions,
}

impl ScoreOptions {
    pub fn open(&self, rules: &Path, input: &Path, terminal: &Terminal) -> Result<Application> {
        let program = self.program.request(rules, &[])?;
        let request = ApplyRequest { program, input: input.to_owned(), fit: self.fit.clone(), are_logits: self.logits };
        Application::open(request, terminal)
    }
}

/// Also shows the fit.
pub fn prepare(application: &mut Application, terminal: &Terminal) -> Result<Option<Fit>> {
    let fit = application.prepare(terminal)?;
    if let Some(Fit { labels, source, .. }) = fit.as_ref().filter(|_| !terminal.is_json()) {
        terminal.note(&format!("// Fitted on {}\n{source}", counted(*labels, "label")));
    }
    Ok(fit)
}

pub fn execute(options: &Apply, terminal: &Terminal) -> Result<()> {
    if let Some(path) =
        options.out.as_ref().filter(|path| path.extension().is_some_and(|it| !it.eq_ignore_ascii_case("jsonl")))
    {
        return Err(Diagnostic::io(path, "write", &"answers are written as JSON Lines")
            .help("name it `.jsonl`")
            .into());
    }
    let mut application = options.scores.open(&options.rules, &options.input, terminal)?;
    let claim = |path| Output::claim(path, OutputKind::Predictions, &application.files());
    let output = options.out.as_deref().map(claim).transpose()?;
    let fit = prepare(&mut application, terminal)?;
    let predict = |emit: &mut dyn FnMut(&[u8]) -> Result<()>| application.predict(options.top as usize, terminal, emit);
    let evaluation = match output {
        None => predict(&mut |lines| terminal.write(lines))?,
        Some(output) => {
            let mut outcome = Ok(None);
            output.write(|file| {
                let unwritable = |error| Diagnostic::io(output.path(), "write", &error).into();
                outcome = predict(&mut |lines| file.write_all(lines).map_err(unwritable));
                Ok(())
            })?;
            outcome?
        }
    };
    // Standard output holds the answers, so all else goes to standard error.
    if terminal.is_json() && (fit.is_some() || evaluation.is_some()) {
        let mut result = evaluation.map_or(json!({}), |evaluation| json!(evaluation));
        result["fit"] = json!(fit);
        terminal.note(&result.to_string());
    } else if let Some(evaluation) = evaluation {
        terminal.note(report::evaluation(&Findings::Classifier(evaluation.into())).trim_end());
    }
    Ok(())
}
