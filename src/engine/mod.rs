//! All reasoning about examples: losses, marginals, best worlds and consistency. It uses no tensor.
//!
//! An [`Engine`] takes an example through three steps, and remembers each where it can:
//!
//! 1. [`ground`](Engine::ground) folds the evidence into the rules. Examples of one shape share the result.
//! 2. [`entries`](Engine::entries) cuts the instances into parts in canonical form. Equal parts are one [`SharedPart`].
//! 3. [`solve`](Engine::solve) gives each new part its [`Solver`].
//!
//! An [`Entry`] and a model's [`Beliefs`] then make a [`Query`], which is what [`posteriors`], [`best_worlds`] and the
//! [`losses`] take. The command, the Rust [`library`] and Python all go this way.

mod beliefs;
mod best;
mod cache;
mod catalog;
mod clausal;
mod consistency;
mod eliminate;
mod encode;
mod entry;
mod first_logits;
mod fuzzy;
mod grounded;
pub(crate) mod library;
pub mod logic;
pub mod losses;
mod posterior;
mod probabilities;
mod query;
mod route;
mod sensitivity;
mod solver;
mod wiring;

pub use beliefs::{Beliefs, likeliest};
pub use best::{Sampler, World, best_world, best_worlds, sample_world};
pub use catalog::{Catalog, PartId};
pub use clausal::{MAX_CLAUSES, clausal};
pub use consistency::Consistency;
pub use encode::Encoding;
pub use entry::{Cut, Division, Entry, Partition, Placement, SharedPart};
pub use first_logits::logits_for_marginals;
pub use grounded::{Engine, Grounded};
pub use posterior::{PartFilter, Posterior, posteriors, posteriors_under};
pub use probabilities::{logits_of_probabilities, look_like_probabilities};
pub use query::Query;
pub use route::{Route, by_clauses, by_counting, by_elimination, exact_circuit};
pub use solver::{CompiledPart, Solver};
