//! Shares a stage's recorded work among the tasks that it has now.

use super::cache::Misses;
use crate::scenario::{Measured, SlowTask};

/// A stage with more tasks than this has them in runs of equal ones.
const MOST_CLASSES: u32 = 2048;
/// Steps of this share of a range visit all its parts evenly.
const GOLDEN: f64 = 0.618_033_988_749_895;

/// `count` equal tasks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Class {
    pub count: u32,
    pub time_s: f64,
}

pub(super) fn median_s(measured: &Measured) -> f64 {
    measured
        .task_times_s
        .get(measured.task_times_s.len() / 2)
        .copied()
        .unwrap_or(0.0)
}

/// The mean time of a task as recorded, less what does not follow its data.
pub(super) fn mean_work_s(measured: &Measured) -> f64 {
    let times_s = &measured.task_times_s;
    let sum_s: f64 = times_s
        .iter()
        .map(|time_s| time_s.max(measured.fetch_s))
        .sum();
    (sum_s / times_s.len().max(1) as f64 - measured.overhead_s).max(0.0)
}

/// The mean of the equal shares' times, between two shares of all the tasks.
fn mean_between_s(times_s: &[f64], from: f64, to: f64) -> f64 {
    let (from, to) = (from * times_s.len() as f64, to * times_s.len() as f64);
    let part_s =
        |share: usize| times_s[share] * (to.min(share as f64 + 1.0) - from.max(share as f64));
    (from as usize..to.ceil() as usize).map(part_s).sum::<f64>() / (to - from)
}

/// The tasks that stand out, as (place in launch order, time). `resized_s` gives a recorded time as it is now.
///
/// A hot key's rows stay in one task. Other slow tasks are chance, which strikes in proportion to the tasks.
fn slow_tasks(
    measured: &Measured,
    scale: f64,
    count: u32,
    resized_s: impl Fn(f64) -> f64,
) -> Vec<(f64, f64)> {
    let (hot, unlucky): (Vec<&SlowTask>, Vec<_>) =
        measured.slowest.iter().partition(|task| task.hot);
    let usual_s = median_s(measured);
    let hot = hot
        .iter()
        .map(|task| (task.at, (task.time_s - usual_s) * scale));
    let strikes = unlucky.len() as f64 * f64::from(count) / f64::from(measured.tasks);
    let unlucky = (0..(strikes.ceil() as usize).min(MOST_CLASSES as usize)).map(|strike| {
        let (task, repeat) = (unlucky[strike % unlucky.len()], strike / unlucky.len());
        // The last may be part of a strike, so that no work appears or vanishes between two task counts.
        let part = (strikes - strike as f64).min(1.0);
        let excess_s = resized_s(task.time_s) - resized_s(usual_s);
        ((task.at + repeat as f64 * GOLDEN) % 1.0, excess_s * part)
    });
    let mut slow = Vec::new();
    for (index, (at, excess_s)) in hot.chain(unlucky).enumerate() {
        if index < count as usize {
            slow.push((at, resized_s(usual_s)));
        }
        slow[index % count as usize].1 += excess_s.max(0.0);
    }
    slow
}

/// In launch order.
pub(super) fn share_out(
    measured: &Measured,
    scale: f64,
    count: u32,
    slots: u32,
    misses: Misses,
) -> Vec<Class> {
    let more_tasks = f64::from(count) / f64::from(measured.tasks);
    let resized_s = |time_s: f64| {
        time_s.min(measured.overhead_s)
            + (time_s - measured.overhead_s).max(0.0) * scale / more_tasks
    };
    let slow = slow_tasks(measured, scale, count, resized_s);
    let rest = count - slow.len() as u32;
    let runs = rest.min(MOST_CLASSES);
    let mut ranks: Vec<u32> = (0..runs).rev().collect();
    if !measured.slowest_first {
        ranks.sort_by_key(|&rank| (f64::from(rank) * GOLDEN).fract().to_bits());
    }
    let tasks_before = |run: u32| (u64::from(rest) * u64::from(run) / u64::from(runs)) as u32;
    let mut placed: Vec<(f64, Class)> = Vec::with_capacity(ranks.len() + slow.len());
    placed.extend(
        slow.into_iter()
            .map(|(at, time_s)| (at, Class { count: 1, time_s })),
    );
    for (run, rank) in (0..runs).zip(ranks) {
        let at = (f64::from(run) + 0.5) / f64::from(runs);
        let [from, to] = [rank, rank + 1].map(|rank| f64::from(rank) / f64::from(runs));
        // Tasks whose block is cached somewhere go first.
        let miss_s = if at > 1.0 - misses.share {
            misses.each_s
        } else {
            0.0
        };
        let time_s = resized_s(mean_between_s(&measured.task_times_s, from, to)) + miss_s;
        placed.push((
            at,
            Class {
                count: tasks_before(run + 1) - tasks_before(run),
                time_s,
            },
        ));
    }
    placed.sort_by(|one, other| one.0.total_cmp(&other.0));

    // The tasks of a last, partial round have the nodes' disks and links to themselves.
    let (full_rounds, mut launched) = (count / slots * slots, 0);
    let fetched = |(_, class): (f64, Class)| {
        let load = if full_rounds > 0 && launched >= full_rounds {
            f64::from(count % slots) / f64::from(slots)
        } else {
            1.0
        };
        launched += class.count;
        Class {
            time_s: class.time_s.max(resized_s(measured.fetch_s) * load),
            ..class
        }
    };
    placed.into_iter().map(fetched).collect()
}
