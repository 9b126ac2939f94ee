//! Rules as a loss in your own training loop. docs/library.md is a tutorial.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Tutorial;

mod example;
mod logits;
mod loss;
mod rules;
mod setup;
mod shelf;

pub use example::{BoxOrder, Cell, Example, Object};
pub use logits::{Float, Logits};
pub use loss::{Loss, Losses};
pub use rules::{Prediction, Rules};
pub use setup::{Column, Setup};

use crate::base::diagnostic::{Code, Diagnostic, Error, Place};

/// A mistake in what the caller passed.
fn bad_input(message: String) -> Error {
    Diagnostic::error(Code::Data, Place::Nowhere, message).into()
}
