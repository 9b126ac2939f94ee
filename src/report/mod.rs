//! Results as text for people.

#[cfg(feature = "neural")]
mod evaluation;
mod table;

#[cfg(feature = "neural")]
pub use evaluation::{evaluation, training};
pub use table::table;
