//! Whole jobs: checking a program, training its model, and predicting with it.

mod init;
mod logic;
mod prepare;
mod project;

#[cfg(feature = "neural")]
mod evaluate;
#[cfg(feature = "neural")]
mod folder;
#[cfg(feature = "neural")]
mod model;
#[cfg(feature = "neural")]
pub mod scenes;
#[cfg(feature = "neural")]
mod train;

pub use init::{Template, init};
pub use prepare::{Preparer, TooLarge};
pub use project::{Dataset, Project, Request, check};
#[cfg(feature = "neural")]
pub use {
    evaluate::{Evaluation, Metrics, RuleCounts, Scores},
    folder::Destination,
    model::{Model, Outcome},
    train::{Report, Stopwatch, Training, train},
};
