//! The time that each stage of a job took.

use std::time::Instant;

use indexmap::IndexMap;

pub struct Stopwatch {
    pub seconds: IndexMap<&'static str, f64>,
    last: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { seconds: IndexMap::new(), last: Instant::now() }
    }

    /// Ends a stage.
    pub fn lap(&mut self, stage: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        *self.seconds.entry(stage).or_default() += (self.last - start).as_secs_f64();
    }
}
