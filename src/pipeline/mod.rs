//! Whole jobs: checking a program, compiling it, training its model, and predicting with it.

mod compile;
mod dataset;
mod init;
mod logic;
mod parallel;
mod prepare;
mod project;
mod row_labels;

#[cfg(feature = "neural")]
mod classifier;

#[cfg(feature = "neural")]
pub use classifier::*;
pub use compile::Formula;
pub use dataset::{Data, Dataset};
pub use init::{Template, init};
pub use prepare::{Cut, Preparer};
pub use project::{Project, Request, check};
