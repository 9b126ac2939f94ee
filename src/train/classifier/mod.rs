//! Training and using an MLP under rules, for any kind of data that implements [`Task`].

mod calibration;
mod changes;
mod evaluate;
mod explain;
mod model;
mod predict;
mod scenes;
mod table;
mod task;
mod train;
mod training;
mod view;

pub use calibration::Calibration;
pub(crate) use calibration::rounded;
pub use changes::Repairs;
pub(crate) use evaluate::label_loss;
pub use evaluate::{Change, Evaluation, Evaluator, Metrics, PredictScores, RuleCounts, Scores, Shares};
pub use explain::{Breach, Explanation, RuleEffect, Shift, TermChange};
pub use model::{Answer, Conclusion, Model};
pub use predict::RuledModel;
pub use scenes::SceneTask;
pub use table::TableTask;
pub use task::Task;
pub use train::Report;
pub(super) use train::train;
pub use training::Training;
pub use view::{Tally, View};
