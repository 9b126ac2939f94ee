//! What every stage uses and none owns: source text, diagnostics, ids, vector lanes, seeded streams and progress.

pub mod diagnostic;
pub mod html;
pub(crate) mod id;
pub mod lanes;
pub(crate) mod parallel;
pub mod progress;
pub mod random;
pub mod source;
pub mod stopwatch;
pub mod values;
