//! The threads that work runs on while the GIL is released.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::base::diagnostic::Result;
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

/// Sets how many threads lensr uses in this process. 0 means all cores.
#[pyfunction]
pub fn set_threads(count: u8) -> PyResult<()> {
    pool(Some(count.into())).map(drop)
}
