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

pub use calibration::Calibration;
pub use changes::Repairs;
pub use evaluate::{Change, Evaluation, Metrics, RuleCounts, Scores, Shares};
pub use explain::{Breach, Explanation, RuleEffect, Shift, TermChange};
pub use model::{Answer, Conclusion, Model};
pub use scenes::SceneTask;
pub use table::TableTask;
pub use task::{Tally, Task};
pub use train::Report;
pub(super) use train::train;
pub use training::Training;
