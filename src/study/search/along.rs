//! Searches along one number.

use crate::units::significant;

/// Where `holds` turns true between two positive numbers, the second of which it holds for. They may come in either
/// order. The answer is a number for which it holds, within the share `precision` of one for which it does not.
pub fn edge(mut without: f64, mut with: f64, precision: f64, holds: impl Fn(f64) -> bool) -> f64 {
    while (with / without).ln().abs() > precision {
        // Three digits, so that a number that was tried can be printed and typed again.
        let middle = significant((with * without).sqrt(), 3);
        if middle == with || middle == without {
            break;
        }
        if holds(middle) {
            with = middle;
        } else {
            without = middle;
        }
    }
    with
}

/// The count from 1 to `most` with the least `rank`, for a rank that falls and then rises. It strides from `start` by the
/// share `stride` while that gains, and halves the stride when it does not, down to single steps.
pub fn least_count<Rank: PartialOrd>(
    start: u32,
    most: u32,
    mut stride: f64,
    rank: impl Fn(u32) -> Rank,
) -> u32 {
    let mut best = start.clamp(1, most);
    let mut best_rank = rank(best);
    loop {
        let fewer = ((f64::from(best) / (1.0 + stride)).round() as u32)
            .min(best - 1)
            .max(1);
        let more = ((f64::from(best) * (1.0 + stride)).round() as u32)
            .max(best + 1)
            .min(most);
        let neighbours = [fewer, more].into_iter().filter(|&count| count != best);
        match neighbours
            .map(|count| (count, rank(count)))
            .find(|(_, rank)| *rank < best_rank)
        {
            Some(better) => (best, best_rank) = better,
            None if more - best <= 1 && best - fewer <= 1 => return best,
            None => stride /= 2.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_is_found_from_either_side() {
        let rising = edge(1.0, 100.0, 0.02, |size| size >= 7.3);
        assert!((7.3..7.3 * 1.021).contains(&rising), "{rising}");
        let falling = edge(1.0, 0.01, 0.02, |size| size <= 0.25);
        assert!((0.25 / 1.021..=0.25).contains(&falling), "{falling}");
    }

    #[test]
    fn the_least_count_is_found_from_any_start() {
        // n + 400 / n is least at 20.
        let cost = |count: u32| f64::from(count) + 400.0 / f64::from(count);
        for start in [1, 19, 21, 1000] {
            assert_eq!(least_count(start, 1000, 1.0, cost), 20);
        }
        assert_eq!(least_count(3, 8, 1.0, cost), 8);
        assert_eq!(least_count(3, 1, 1.0, cost), 1);
    }
}
