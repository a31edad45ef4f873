//! The benchmarks' stopwatch.

use std::hint::black_box;
use std::time::Instant;

/// The least of many timings, which other work on the machine disturbs least.
pub fn fastest_s<T>(repeats: u32, mut work: impl FnMut() -> T) -> f64 {
    let timed = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..repeats).map(timed).fold(f64::INFINITY, f64::min)
}
