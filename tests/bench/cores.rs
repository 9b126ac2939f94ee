//! The nanoseconds that a cache line takes to pass between two threads. `threads.py` runs this.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

const PASSES: u32 = 100_000;

#[expect(clippy::missing_spin_loop, reason = "a pause would add to the time being measured")]
fn main() {
    let (turn, start) = (AtomicBool::new(false), Instant::now());
    let play = |own: bool| {
        for _ in 0..PASSES {
            while turn.load(SeqCst) != own {}
            turn.store(!own, SeqCst);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| play(true));
        play(false);
    });
    println!("{}", (start.elapsed() / (2 * PASSES)).as_nanos());
}
