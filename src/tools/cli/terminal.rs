//! Results go to standard output; progress and diagnostics go to standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::base::diagnostic::{Code, Diagnostic, Place, Result, render};
use crate::base::progress::Progress;

/// The status that shells give a job which Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// Whether the job will notice Ctrl-C by itself, and whether that has been pressed.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    is_json: bool,
    has_colour: bool,
    /// Draws nothing unless standard error is a terminal.
    bar: ProgressBar,
    is_output_closed: AtomicBool,
}

impl Terminal {
    pub fn new(is_json: bool) -> Self {
        let has_colour =
            io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("").expect("the template is valid"));
        Self { is_json, has_colour, bar, is_output_closed: AtomicBool::new(false) }
    }

    #[cfg(feature = "neural")]
    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// Prints `value` under `--json`, and otherwise `text`.
    pub fn result(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.bar.finish_and_clear();
        let text = if self.is_json {
            serde_json::to_string(value).map_err(|error| unwritable(&error))? + "\n"
        } else {
            text()
        };
        self.write(text.as_bytes())
    }

    /// Whether the reader has gone, as `head` does. That ends the job, but is no failure.
    pub fn is_output_closed(&self) -> bool {
        self.is_output_closed.load(Ordering::Relaxed)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let write = || io::stdout().write_all(bytes);
        let written = if io::stdout().is_terminal() { self.bar.suspend(write) } else { write() };
        written.map_err(|error| {
            self.is_output_closed.store(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
            unwritable(&error).into()
        })
    }

    fn write_error(&self, text: &str) {
        // With standard error gone there is nowhere left to complain.
        let _ = self.bar.suspend(|| io::stderr().write_all(text.as_bytes()));
    }
}

fn unwritable(error: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::File, Place::Nowhere, format!("cannot write to standard output: {error}"))
}

impl Progress for Terminal {
    fn begin(&self, stage: &str, steps: usize) {
        self.bar.reset();
        self.bar.set_length(steps as u64);
        self.bar.set_message(stage.to_owned());
        self.bar.set_style(
            ProgressStyle::with_template("{msg:22} {bar:36} {percent:>3}%  {eta} left").expect("the template is valid"),
        );
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn note(&self, message: &str) {
        self.write_error(&format!("{message}\n"));
    }

    fn watch_interrupts(&self, is_watching: bool) {
        IS_WATCHING.store(is_watching, Ordering::Relaxed);
        // Only the first call sets it.
        let _ = ctrlc::set_handler(|| {
            if IS_INTERRUPTED.swap(true, Ordering::Relaxed) || !IS_WATCHING.load(Ordering::Relaxed) {
                std::process::exit(INTERRUPTED.into());
            }
        });
    }

    fn is_interrupted(&self) -> bool {
        IS_INTERRUPTED.load(Ordering::Relaxed)
    }

    fn warn(&self, warnings: &[Diagnostic]) {
        self.write_error(&render(warnings, self.has_colour));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
