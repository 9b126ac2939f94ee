//! LDA under weighted first-order rules (Fold·all: Andrzejewski, Zhu, Craven and Recht, IJCAI 2011).
//!
//! Where a rule's sum over its instances depends only on counts within sentences, documents or
//! the corpus, nothing is grounded.

mod contradiction;
mod corpus;
mod estimate;
mod fit;
pub mod infer;
mod interpret;
mod plan;
mod quality;
pub(crate) mod text;
mod unknowns;

pub use contradiction::Contradiction;
pub use corpus::{Corpus, Level, Lexicon};
pub use estimate::{Counts, Priors};
pub use fit::Fitted;
pub use plan::{Knowledge, Memo, Planning, RulePlan, State};
pub use quality::{coherence, completion_split, perplexity};

/// A token's topic.
pub type Topic = u16;
