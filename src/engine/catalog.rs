//! The distinct parts of some examples, numbered, for whatever keeps a table of its own about them.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::entry::{Entry, SharedPart};
use super::solver::CompiledPart;
use crate::base::id::id;
use crate::ground::Part;

id!(pub PartId);

/// Every part must have a circuit.
#[derive(Clone, Default)]
pub struct Catalog(IndexSet<Arc<SharedPart>, FxBuildHasher>);

impl Catalog {
    /// Parts are numbered as they first appear.
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a Arc<Entry>>) -> Self {
        Self(entries.into_iter().flat_map(|entry| &entry.placements).map(|it| it.part.clone()).collect())
    }

    /// The number of a part of one of its own examples.
    pub fn index(&self, part: &SharedPart) -> usize {
        self.0.get_index_of(part).expect("the catalog has the parts of its examples")
    }

    pub fn part_ids(&self) -> impl ExactSizeIterator<Item = PartId> + use<> {
        (0..self.0.len()).map(PartId::new)
    }

    pub fn shared(&self, id: PartId) -> &Arc<SharedPart> {
        &self.0[id.index()]
    }

    pub fn part(&self, id: PartId) -> &Part {
        &self.shared(id).form
    }

    pub fn circuit(&self, id: PartId) -> &CompiledPart {
        self.shared(id).circuit().expect("the parts of a catalog have circuits")
    }
}
