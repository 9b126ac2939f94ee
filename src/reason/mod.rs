//! Exact reasoning about examples: Z, marginals and the best world, part by part.

mod beliefs;
mod best;
mod catalog;
mod consistency;
mod encode;
mod posterior;

pub use beliefs::Beliefs;
pub use best::{World, best_world};
pub use catalog::{Catalog, CompiledPart, Entry, PartId, Partition, PartitionId, Placement};
pub use consistency::Judge;
pub use encode::Encoding;
pub use posterior::{Posterior, Query, posteriors};
