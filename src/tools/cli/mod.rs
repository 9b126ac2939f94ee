//! The `lensrc` command line: arguments in, text out.

#[cfg(feature = "neural")]
mod apply;
mod arguments;
mod authoring;
mod compile;
#[cfg(feature = "neural")]
mod entail;
#[cfg(feature = "neural")]
mod learning;
mod mine;
mod terminal;

use std::ffi::OsString;

use arguments::{Arguments, Command};
use clap::Parser;
use serde_json::json;
use terminal::Terminal;

use crate::base::diagnostic::{Code, Diagnostic, Error, Place, Result, counted};
use crate::base::progress::Progress;
use crate::project::Project;

const BAD_INPUT: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Returns the exit status. The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_USAGE } else { 0 };
        }
    };
    let terminal = Terminal::new(arguments.json);
    let pool = thread_pool(arguments.threads.map_or(0, usize::from));
    let outcome = pool.and_then(|pool| pool.install(|| execute(&arguments, &terminal)));
    let Err(Error { diagnostics }) = outcome else { return 0 };
    if terminal.is_output_closed() {
        return 0;
    }
    terminal.warn(&diagnostics);
    terminal.note(&summary(&diagnostics));
    if arguments.json {
        let _ = terminal.result(&json!({ "diagnostics": diagnostics }), String::new);
    }
    let is_usage = |it: &Diagnostic| it.is_error() && it.place.file() == Some(crate::lang::syntax::COMMAND_LINE);
    if diagnostics.iter().any(|it| it.code == Code::Interrupted) {
        terminal::INTERRUPTED
    } else if diagnostics.iter().any(is_usage) {
        BAD_USAGE
    } else {
        BAD_INPUT
    }
}

/// 0 means all cores. The compiler recurses deeply, so the stacks are large.
pub(crate) fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(16 << 20).build();
    Ok(pool
        .map_err(|error| Diagnostic::error(Code::Device, Place::Nowhere, format!("cannot start threads: {error}")))?)
}

fn execute(arguments: &Arguments, terminal: &Terminal) -> Result<()> {
    match &arguments.command {
        Command::Init { folder, template } => {
            let rules = super::init::init(folder, *template)?;
            terminal.result(&json!({ "rules": rules }), || {
                format!("Wrote {0} and its synthetic data. Next:\n\n    lensrc train --rules {0}\n", rules.display())
            })
        }
        Command::Check { rules, program } => {
            let Project { warnings, plans, .. } = Project::open(&program.request(rules, &[])?)?;
            if !arguments.json {
                terminal.warn(&warnings);
            }
            let result = if plans.is_empty() {
                json!({ "diagnostics": warnings })
            } else {
                json!({ "diagnostics": warnings, "rules": plans })
            };
            terminal.result(&result, || {
                format!("{}{}: {}\n", crate::tools::report::plans(&plans), rules.display(), summary(&warnings))
            })
        }
        Command::Compile(options) => compile::execute(options, terminal),
        Command::Mine(options) => mine::execute(options, terminal),
        Command::Authoring(command) => authoring::execute(command, terminal),
        #[cfg(feature = "neural")]
        Command::Learning(command) => learning::execute(command, arguments.device, terminal),
    }
}

fn summary(diagnostics: &[Diagnostic]) -> String {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    match (errors, diagnostics.len() - errors) {
        (0, 0) => "no problems".to_owned(),
        (_, 0) => counted(errors, "error"),
        (_, warnings) => format!("{}, {}", counted(errors, "error"), counted(warnings, "warning")),
    }
}
