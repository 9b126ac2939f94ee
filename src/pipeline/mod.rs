//! Whole jobs: checking a program, compiling it, training its model, and predicting with it.

pub mod audit;
mod compile;
mod dataset;
mod init;
mod inputs;
mod logic;
pub mod mine;
mod output;
mod parallel;
mod prepare;
mod project;
mod row_labels;
mod scene_labels;
mod split;
mod stopwatch;
mod table_inputs;
mod text;

#[cfg(feature = "neural")]
mod cache;
#[cfg(feature = "neural")]
mod checkpoint;
#[cfg(feature = "neural")]
mod classifier;
#[cfg(feature = "neural")]
mod entail;
#[cfg(feature = "neural")]
mod fingerprint;
#[cfg(feature = "neural")]
mod folder;
#[cfg(feature = "neural")]
mod predictor;
#[cfg(feature = "neural")]
pub mod topics;

pub use compile::{CircuitFiles, Formula};
pub use dataset::{Data, Dataset};
pub use init::{Template, init};
pub use inputs::InputFiles;
pub use output::{Output, OutputKind};
pub use prepare::{Cut, Preparer, best_worlds, ground_consistently, too_large_part};
pub use project::{DataCache, Draft, Project, Request, check};
pub use stopwatch::Stopwatch;
#[cfg(feature = "neural")]
pub(crate) use table_inputs::read_columns;
pub use text::TextData;
#[cfg(feature = "neural")]
pub use {
    checkpoint::latest_unfinished,
    classifier::{
        Answer, Breach, Calibration, Change, Evaluation, Explanation, Metrics, Model, Outcome, Repairs, Report,
        RuleCounts, RuleEffect, SceneTask, Scores, Shares, Shift, TableTask, Tally, Task, TermChange, Training,
    },
    entail::{EntailReport, EntailSettings, entail},
    folder::{Destination, Origin},
    predictor::{Findings, InputFile, PredictOptions, Predictor, Results, load, train},
};
