//! Exact reasoning about examples: Z, marginals and the best world, part by part.

mod beliefs;
mod best;
mod catalog;
mod clausal;
mod consistency;
mod encode;
mod first_logits;
mod fuzzy;
#[cfg(feature = "neural")]
pub(crate) mod library;
pub mod logic;
mod posterior;
mod prepare;
mod wiring;

pub use beliefs::Beliefs;
pub use best::{Sampler, World, best_world, drop_impossible, sample_world};
pub use catalog::{Catalog, CompiledPart, Entry, PartId, Partition, PartitionId, Placement};
pub use clausal::{MAX_CLAUSES, clausal};
pub use consistency::Consistency;
pub use encode::Encoding;
pub use first_logits::logits_for_marginals;
pub use posterior::{PartFilter, Posterior, Query, edge_count, posteriors, posteriors_under};
pub use prepare::{Cut, Preparer, best_worlds, ground_consistently, too_large_part};
