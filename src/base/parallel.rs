//! Work on all threads, or on the calling one where waking others would take longer than the work.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::diagnostic::Result;

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Keeps all that `work` does through this module on the calling thread, which may be outside any pool.
#[cfg(feature = "python")]
pub fn alone<T>(work: impl FnOnce() -> T) -> T {
    let was_alone = IS_ALONE.replace(true);
    let outcome = work();
    IS_ALONE.set(was_alone);
    outcome
}

pub fn thread_count() -> usize {
    if IS_ALONE.get() { 1 } else { rayon::current_num_threads() }
}

fn is_shared<T>(items: &[T]) -> bool {
    items.len() > 1 && thread_count() > 1
}

pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Send + Sync) -> Vec<R> {
    if is_shared(items) { items.par_iter().map(work).collect() } else { items.iter().map(work).collect() }
}

/// Begins the items in their order.
pub fn for_each_in_order<T: Sync>(items: &[T], work: impl Fn(&T) + Send + Sync) {
    if is_shared(items) { items.iter().par_bridge().for_each(work) } else { items.iter().for_each(work) }
}

/// After a failure it skips later items, and it reports the earliest, so errors do not depend on timing.
pub fn first_error<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> Result<R> + Sync) -> Result<Vec<R>> {
    if !is_shared(items) {
        return items.iter().map(work).collect();
    }
    let failed = AtomicUsize::new(usize::MAX);
    let wanted = items.par_iter().enumerate().filter(|&(index, _)| index < failed.load(Relaxed));
    let outcomes: Vec<_> =
        wanted.map(|(index, item)| work(item).inspect_err(|_| _ = failed.fetch_min(index, Relaxed))).collect();
    outcomes.into_iter().collect()
}
