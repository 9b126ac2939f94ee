//! Rules as a loss in your own training loop. docs/library.md is a tutorial.

#[cfg(all(doctest, feature = "neural"))]
#[doc = include_str!("../../../docs/library.md")]
struct Tutorial;

mod batch;
mod example;
mod logits;
mod loss;
mod predict;
mod rules;
mod setup;

pub use example::{BoxOrder, Cell, Example, Object};
pub use logits::{Float, Logits};
pub use loss::{Loss, Losses};
pub use predict::Prediction;
#[cfg(feature = "python")]
pub(crate) use predict::Wanted;
pub use rules::Rules;
pub use setup::{Column, Setup};

use crate::base::diagnostic::{Code, Diagnostic, Error, Place};

/// A mistake in what the caller passed.
pub(crate) fn bad_input(message: String) -> Error {
    Diagnostic::error(Code::Data, Place::Nowhere, message).into()
}

pub(crate) fn takes_no_weights() -> Error {
    bad_input("an embedder is trained for the written weights, so its loss takes no others".to_owned())
}
