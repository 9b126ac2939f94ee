//! The networks of the entailment task.

mod embedder;
mod verdicts;

pub use embedder::FormulaEmbedder;
pub use verdicts::{Case, Verdicts};
