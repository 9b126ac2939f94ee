//! The threads that work runs on while the GIL is released.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::base::diagnostic::Result;
use crate::base::parallel::alone;
use crate::engine::Cut;
use crate::engine::library::{Example, Rules};
use crate::tools::cli::thread_pool;

/// With the process that it was made in. Only touched under the GIL, so no fork can find it locked.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// A forked child, such as a `DataLoader` worker, inherits a pool but not its threads, so it gets its own.
fn pool(threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    match slot.take() {
        Some((process, pool)) if process != std::process::id() => std::mem::forget(pool),
        Some(kept) if threads.is_none() => return Ok(slot.insert(kept).1.clone()),
        _ => {}
    }
    let pool = thread_pool(threads.unwrap_or(0)).map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    Ok(slot.insert((std::process::id(), Arc::new(pool))).1.clone())
}

pub fn on_pool<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let pool = pool(None)?;
    Ok(py.detach(|| pool.install(work))?)
}

/// Light work stays on the caller's thread, since waking another would take longer than it does.
pub fn run<T: Send>(py: Python, is_light: bool, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    if is_light { Ok(py.detach(|| alone(work))?) } else { on_pool(py, work) }
}

/// Whether a batch gains nothing from other threads, and needs none of their large stacks to compile on.
pub fn is_light(rules: &Rules, examples: &[&Example], cut: Cut) -> bool {
    const FEW_VARIABLES: usize = 100;
    const LITTLE_WORK: usize = 32_000;
    let work = |example: &&Example| {
        let entry = example.grounded.known_entry(rules.division(cut))?;
        Some(entry.edge_count()? + entry.layout.value_count())
    };
    match (examples.iter().map(work).sum::<Option<usize>>(), examples) {
        (None, [only]) => only.layout().variable_count() <= FEW_VARIABLES,
        (None, _) => false,
        (Some(work), _) => {
            work < LITTLE_WORK || examples.len() == 1 || pool(None).is_ok_and(|it| it.current_num_threads() == 1)
        }
    }
}

/// Sets how many threads lensr uses in this process. 0 means all cores.
#[pyfunction]
pub fn set_threads(count: u8) -> PyResult<()> {
    pool(Some(count.into())).map(drop)
}
