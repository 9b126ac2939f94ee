//! Ways of giving every token a topic.

mod ascent;
mod clauses;
mod draw;
mod gibbs;
mod mir;
mod repair;
mod route;
mod start;
mod walksat;

pub use ascent::ascend;
pub use gibbs::Sampler;
pub use mir::mir;
pub use repair::{Obstacle, repair};
pub use start::seed_counts;
pub use walksat::walk_and_estimate;

/// The first of the highest.
pub fn argmax(scores: impl Iterator<Item = f64>) -> usize {
    scores
        .enumerate()
        .fold((0, f64::NEG_INFINITY), |best, (at, score)| if score > best.1 { (at, score) } else { best })
        .0
}
