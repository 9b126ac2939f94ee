//! Keeps a second thread from falling asleep between steps, which are too short to wait for it to wake.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long it waits for work. Ending by itself means that no thread can be stuck in it.
const PATIENCE: Duration = Duration::from_micros(300);

#[derive(Default)]
pub struct Spinner(Arc<()>);

impl Spinner {
    /// Call this at each step.
    pub fn prod(&self) {
        if rayon::current_num_threads() == 1 || Arc::strong_count(&self.0) > 1 {
            return;
        }
        let token = self.0.clone();
        let trainer = rayon::current_thread_index();
        rayon::spawn(move || {
            let mut last_work = Instant::now();
            while rayon::current_thread_index() != trainer
                && Arc::strong_count(&token) > 1
                && last_work.elapsed() < PATIENCE
            {
                match rayon::yield_now() {
                    Some(rayon::Yield::Executed) => last_work = Instant::now(),
                    _ => std::thread::yield_now(),
                }
            }
        });
    }
}

/// Like [`rayon::join`], but the caller stays awake while it waits for the other thread.
fn join(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    let is_busy = AtomicBool::new(false);
    let wait = || {
        first();
        let start = Instant::now();
        while is_busy.load(Relaxed) && start.elapsed() < PATIENCE {
            std::hint::spin_loop();
        }
    };
    rayon::join(wait, || {
        is_busy.store(true, Relaxed);
        second();
        is_busy.store(false, Relaxed);
    });
}

/// Shares `items` among threads in that way.
pub fn for_each<T: Send>(items: &mut [T], work: &(impl Fn(&mut T) + Sync)) {
    if items.len() < 2 {
        return items.iter_mut().for_each(work);
    }
    let (first, second) = items.split_at_mut(items.len() / 2);
    join(|| for_each(first, work), || for_each(second, work));
}
