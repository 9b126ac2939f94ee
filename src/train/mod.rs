//! From a project to a trained model in a folder, and from that folder to predictions. It is a client of
//! `engine`, like any user's training loop.

mod cache;
mod checkpoint;
mod classifier;
mod fingerprint;
mod folder;
mod predictor;
pub mod topics;

pub use checkpoint::latest_unfinished;
pub use classifier::{
    Answer, Breach, Calibration, Change, Conclusion, Evaluation, Evaluator, Explanation, Metrics, Model, PredictScores,
    Repairs, Report, RuleCounts, RuleEffect, RuledModel, SceneTask, Scores, Shares, Shift, TableTask, Tally, Task,
    TermChange, Training, View,
};
pub(crate) use classifier::{label_loss, rounded};
pub use folder::{Destination, Origin};
pub use predictor::{Findings, InputFile, PredictOptions, Predictor, Results, load, train};
