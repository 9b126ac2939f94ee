//! Training and using a topic model.

mod files;
mod model;
mod page;
mod predict;
mod summary;
mod train;

pub use model::TopicModel;
pub use summary::{RuleSummary, TopicEvaluation, TopicScores, TopicSummary};
pub use train::TopicReport;
pub(super) use train::train;
