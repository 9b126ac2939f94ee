//! The entailment task: from the vectors of a formula and of an assignment, tell whether the one
//! satisfies the other. This holds all of it that needs no network.

mod formula;
mod generate;
mod moments;
mod problem;

pub use formula::{Proposition, parse_formulas};
pub use generate::{Family, generate};
pub use moments::{EVIDENCE, MARGINAL_EVIDENCE, Moments};
pub use problem::{Assignment, Problem, Violating};
