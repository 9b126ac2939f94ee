//! How long jobs tell their caller what they are doing.

use crate::base::diagnostic::Diagnostic;

pub trait Progress: Sync {
    /// A stage of `steps` steps begins, and any earlier one is over.
    fn begin(&self, _stage: &str, _steps: usize) {}

    fn advance(&self, _steps: usize) {}

    /// Something worth a line of its own.
    fn note(&self, _message: &str) {}

    fn warn(&self, _warnings: &[Diagnostic]) {}

    /// While this is set, the job asks [`is_interrupted`](Self::is_interrupted) often, and saves before it stops.
    fn watch_interrupts(&self, _is_watching: bool) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

/// Reports nothing.
pub struct Silent;

impl Progress for Silent {}
