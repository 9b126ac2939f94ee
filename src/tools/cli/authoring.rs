//! The commands that help with writing rules.

use std::io::Write;
use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use super::arguments::{Arguments, ProgramOptions, one_of};
use super::terminal::Terminal;
use crate::base::diagnostic::Result;
use crate::base::progress::Progress;
use crate::project::{InputFiles, Project};
use crate::tools::audit::{Options, Split, audit_project};
use crate::tools::output::{Output, OutputKind};
use crate::tools::report;

#[derive(Subcommand)]
pub enum Command {
    /// Show how often the labels break each rule, and where
    Audit {
        #[arg(value_name = "FILE")]
        rules: PathBuf,

        #[command(flatten)]
        program: ProgramOptions,

        /// Write a page that draws the worst examples
        #[arg(long, value_name = "OUT")]
        html: Option<PathBuf>,

        /// The data file whose labels to audit
        #[arg(long, default_value = "train", value_parser = one_of(Split::NAMES))]
        split: Split,

        /// How many of the worst examples to show for each rule
        #[arg(long, value_name = "K", default_value_t = 6)]
        top: usize,
    },

    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp {
        /// The folder that the data's paths start from [default: each rule file's]
        #[arg(long, value_name = "DIR")]
        data: Option<PathBuf>,

        /// Some editors pass this to every server.
        #[arg(long, hide = true)]
        stdio: bool,
    },

    /// Print a script that completes these commands in a shell
    Completions { shell: Shell },
}

pub fn execute(command: &Command, terminal: &Terminal) -> Result<()> {
    match command {
        Command::Audit { rules, program, html, split, top } => {
            let options = Options { split: *split, top: *top, reads_photographs: html.is_some() };
            let request = program.request(rules, &[])?;
            let project = Project::open_without_logic(&request)?;
            let claim = |path| Output::claim(path, OutputKind::Page, &InputFiles::of(&project, &request));
            let page = html.as_deref().map(claim).transpose()?;
            let audit = audit_project(&project, rules, options, terminal)?;
            if let Some(page) = page {
                page.write(|file| file.write_all(report::audit::page(&audit).as_bytes()))?;
            }
            terminal.warn(&audit.diagnostics);
            terminal.result(&audit, || report::audit::text(&audit))
        }
        Command::Lsp { data, .. } => crate::tools::lsp::serve(data.as_deref()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "lensrc", &mut script);
            terminal.write(&script)
        }
    }
}
