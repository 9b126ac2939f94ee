//! Work on all threads that can fail.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::base::diagnostic::Result;

/// After a failure it skips later items, and it reports the earliest, so errors do not depend on timing.
pub fn first_error<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let failed = AtomicUsize::new(usize::MAX);
    let wanted = items.par_iter().enumerate().filter(|&(index, _)| index < failed.load(Relaxed));
    let outcomes: Vec<_> =
        wanted.map(|(index, item)| work(item).inspect_err(|_| _ = failed.fetch_min(index, Relaxed))).collect();
    outcomes.into_iter().collect()
}
