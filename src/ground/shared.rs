//! Subformulas that are stored once, however many formulas refer to them.
//!
//! A table of the living ones hands out the same node for the same content. Comparing two formulas then stops at
//! their shared nodes, where following every path could take exponential time.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::prop::Prop;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shared(Arc<Node>);

/// Nodes sort by hash, which depends on their content alone, so that every run builds the same circuits.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    hash: u64,
    prop: Prop,
}

fn living_nodes() -> MutexGuard<'static, FxHashMap<u64, Weak<Node>>> {
    static BY_HASH: LazyLock<Mutex<FxHashMap<u64, Weak<Node>>>> = LazyLock::new(Mutex::default);
    BY_HASH.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    pub(super) fn new(prop: Prop) -> Self {
        let new = Arc::new(Node { hash: FxBuildHasher.hash_one(&prop), prop });
        // Dropping a node takes the lock, so none is dropped inside this block.
        let known = {
            let mut living = living_nodes();
            let known = living.get(&new.hash).and_then(Weak::upgrade);
            if known.is_none() {
                living.insert(new.hash, Arc::downgrade(&new));
            }
            known
        };
        Self(known.filter(|known| *known == new).unwrap_or(new))
    }

    pub fn prop(&self) -> &Prop {
        &self.0.prop
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let mut living = living_nodes();
        if living.get(&self.hash).is_some_and(|node| node.strong_count() == 0) {
            living.remove(&self.hash);
        }
    }
}

impl Hash for Shared {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash.hash(state);
    }
}

impl Ord for Shared {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Shared {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
