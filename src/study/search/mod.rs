//! What advice, optimize and capacity search with: trial runs of a changed job, and the keys that change its cluster.
//!
//! A search looks at one trial, whose draws every candidate shares. Only what will be shown gets the user's own options,
//! so that `--set` gives the same figures again.

use super::{Error, Evaluation, evaluate};
use crate::predict::Options;
use crate::scenario::{Op, Override, Scenario, Source};

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub source: &'a Source,
    options: Options,
}

/// How many trials a look takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Quick,
    Full,
}

impl<'a> Search<'a> {
    /// `options` are the user's own.
    pub fn new(source: &'a Source, options: &Options) -> Self {
        let options = Options {
            timeline: false,
            single_node: false,
            ..*options
        };
        Self { source, options }
    }

    /// This search, estimating DuckDB and Polars too.
    pub fn with_single_node(mut self) -> Self {
        self.options.single_node = true;
        self
    }

    /// Whether a full look is one trial too.
    pub fn is_always_quick(&self) -> bool {
        self.options.trials == Some(1)
    }

    pub fn look(&self, depth: Depth, overrides: &[Override]) -> Result<Evaluation, Error> {
        let trials = match depth {
            Depth::Quick => Some(1),
            Depth::Full => self.options.trials,
        };
        evaluate(
            self.source,
            overrides,
            &Options {
                trials,
                ..self.options
            },
        )
    }
}

/// The keys that give today's cluster so many workers, with its executors as they are.
pub fn resized(source: &Source, scenario: &Scenario, workers: u32) -> Vec<Override> {
    let cluster = &scenario.cluster;
    let executors = workers * cluster.executors_per_node;
    let is_written = |key| source.written(key).is_some();
    let mut keys = Vec::new();
    if is_written("cluster.nodes") {
        keys.push(Override::new(
            "cluster.nodes",
            workers + cluster.stated_nodes() - cluster.nodes,
        ));
        if is_written("spark.executor.instances") {
            keys.push(Override::new(
                "cluster.executors_per_node",
                cluster.executors_per_node,
            ));
        }
    } else if cluster.dynamic.is_none() {
        keys.push(Override::new("spark.executor.instances", executors));
    }
    if let Some(dynamic) = &cluster.dynamic {
        keys.push(Override::new(
            "spark.dynamicAllocation.maxExecutors",
            executors,
        ));
        // Spark refuses to start with more executors than its maximum.
        let starts = [
            "spark.dynamicAllocation.minExecutors",
            "spark.dynamicAllocation.initialExecutors",
            "spark.executor.instances",
        ];
        let counts = [
            dynamic.min_executors,
            dynamic.initial_executors,
            dynamic.initial_executors,
        ];
        let too_many = starts
            .into_iter()
            .zip(counts)
            .filter(|&(key, count)| count > executors && is_written(key));
        keys.extend(too_many.map(|(key, _)| Override::new(key, executors)));
    }
    keys.extend(removed(source, &["spark.cores.max"]));
    keys
}

/// Removes those of these keys that are written.
pub fn removed(source: &Source, keys: &[&str]) -> Vec<Override> {
    let written = keys.iter().filter(|key| source.written(key).is_some());
    written.map(|key| Override::new(*key, "")).collect()
}

/// Whether part of the job is known only by its recorded tasks, so that nothing but Spark can be said to run it.
pub fn has_measured_steps(scenario: &Scenario) -> bool {
    scenario
        .steps
        .iter()
        .any(|step| step.enabled && matches!(step.op, Op::Measured(_)))
}

/// The setting that decides how many partitions a shuffle starts with.
pub fn partitions_key(scenario: &Scenario) -> &'static str {
    match &scenario.conf.adaptive {
        Some(adaptive) if adaptive.initial_partitions.is_some() => {
            "spark.sql.adaptive.coalescePartitions.initialPartitionNum"
        }
        _ => "spark.sql.shuffle.partitions",
    }
}

/// Where `holds` turns true between two positive numbers, the second of which it holds for. They may come in either
/// order. The answer is a number for which it holds, within the share `precision` of one for which it does not.
pub fn edge(mut without: f64, mut with: f64, precision: f64, holds: impl Fn(f64) -> bool) -> f64 {
    while (with / without).ln().abs() > precision {
        let middle = three_digits((with * without).sqrt());
        if middle == with || middle == without {
            break;
        }
        *(if holds(middle) {
            &mut with
        } else {
            &mut without
        }) = middle;
    }
    with
}

/// So that a number that was tried can be printed, and typed again.
fn three_digits(value: f64) -> f64 {
    crate::units::significant(value, 3)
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
