//! Teach models what people already know.
//!
//! A `.lensr` file holds weighted logical and spatial rules. They are checked, grounded on each
//! example, compiled to d-DNNF, and used both as a training loss and at prediction time.
//!
//! To use rules as a loss in your own training loop, start at [`Rules`].

// The stages, each of which imports only from those before it. They are no part of the API, and are
// reachable only for the tests, the benchmarks and the fuzzers. docs/architecture.md describes them.
#[doc(hidden)]
pub mod base;

#[doc(hidden)]
pub mod data;

#[doc(hidden)]
pub mod lang;

#[doc(hidden)]
pub mod compile;

#[doc(hidden)]
pub mod ground;

#[doc(hidden)]
pub mod dataset;

#[doc(hidden)]
pub mod engine;

#[cfg(feature = "projects")]
#[doc(hidden)]
pub mod topics;

#[doc(hidden)]
pub mod entail;

#[cfg(feature = "projects")]
#[doc(hidden)]
pub mod project;

#[cfg(feature = "neural")]
#[doc(hidden)]
pub mod nn;

#[cfg(feature = "neural")]
#[doc(hidden)]
pub mod train;

#[cfg(feature = "projects")]
#[doc(hidden)]
pub mod tools;

pub use base::diagnostic::{Code, Diagnostic, Error, Result, Severity};
#[cfg(feature = "neural")]
pub use burn;
pub use engine::library::{
    BoxOrder, Cell, Column, Example, Float, Logits, Loss, Losses, Object, Prediction, Rules, Setup,
};
pub use lang::program::Predict;
pub use lang::settings::Logic;
pub use serde_json::json;
