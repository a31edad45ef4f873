//! Hot keys and the number of keys, from the rows that each task read of a shuffle.
//!
//! A log holds no values. A hot key is known by the partition that it fell in, which also fixes when its task starts.

use crate::eventlog::RecordedRun;
use crate::import::median;
use crate::import::sql::catalog::{Catalog, Source};
use crate::import::sql::translate::Shuffle;
use crate::model::EvidenceConstants;

/// The hot keys that are listed, at most.
const MOST_HOT_KEYS: usize = 8;
/// Hot keys leave the other keys at least this share.
const LEAST_TAIL_SHARE: f64 = 0.002;

/// The rows that each task of the reading stage read, in partition order.
fn rows_read(run: &RecordedRun, shuffle: &Shuffle) -> Option<Vec<f64>> {
    let stage = &run.stages[shuffle.reader?];
    // A task that the log lacks would pass for an empty partition.
    if stage.tasks.len() < stage.planned_tasks as usize {
        return None;
    }
    let mut rows = vec![0.0; stage.planned_tasks as usize];
    for task in stage.successful_tasks() {
        *rows.get_mut(task.index as usize)? = task.shuffle_read_records.into();
    }
    // Otherwise the stage is a union or was coalesced, and its tasks are not this shuffle's partitions.
    let is_aligned =
        shuffle.merged || shuffle.split.is_some() || rows.len() == shuffle.partitions as usize;
    (is_aligned && !rows.is_empty()).then_some(rows)
}

/// The rows from which a task holds a hot key.
fn hot_from(rows: &[f64], limits: &EvidenceConstants) -> f64 {
    let usual = median(rows.iter().copied());
    let deviation = median(rows.iter().map(|rows| (rows - usual).abs()));
    (limits.hot_factor * usual).max(usual + limits.hot_deviations * deviation)
}

pub(super) fn hot_keys(
    run: &RecordedRun,
    shuffle: &Shuffle,
    limits: &EvidenceConstants,
    catalog: &mut Catalog,
) {
    let (Some(key), Some(rows)) = (shuffle.key, rows_read(run, shuffle)) else {
        return;
    };
    let column = &mut catalog.columns[key];
    if column.unique || !column.hot.is_empty() || shuffle.rows <= 0.0 {
        return;
    }
    // Each run of tasks that read a hot partition: its first task and how many there are.
    let (runs, keys_a_run): (Vec<(usize, usize)>, usize) = match shuffle.split {
        Some((partitions @ 1.0.., pieces @ 1.0..)) => {
            let pieces = (pieces as usize).min(rows.len());
            let sums = rows
                .windows(pieces)
                .map(|window| window.iter().sum::<f64>())
                .enumerate();
            let start = sums
                .max_by(|one, other| one.1.total_cmp(&other.1))
                .map_or(0, |best| best.0);
            (
                vec![(start, pieces)],
                (partitions as usize).min(MOST_HOT_KEYS),
            )
        }
        _ => {
            let least = hot_from(&rows, limits);
            (
                (0..rows.len())
                    .filter(|&task| rows[task] > least)
                    .map(|task| (task, 1))
                    .collect(),
                1,
            )
        }
    };
    let mut others = rows.clone();
    runs.iter()
        .for_each(|&(start, count)| others[start..start + count].fill(0.0));
    let (other_rows, width) = (others.iter().sum::<f64>(), f64::from(shuffle.partitions));
    let mut hot = Vec::new();
    for (start, count) in runs {
        let place = if shuffle.merged {
            width * others[..start].iter().sum::<f64>() / other_rows.max(1.0)
        } else {
            start as f64
        };
        let share = (rows[start..start + count].iter().sum::<f64>() - other_rows / width)
            / shuffle.rows
            / keys_a_run as f64;
        hot.extend(
            (0..keys_a_run as u32)
                .map(|next| ((place.round() as u32 + next) % shuffle.partitions, share)),
        );
    }
    hot.sort_by_key(|key| key.0);
    hot.dedup_by_key(|key| key.0);
    hot.retain(|key| key.1 >= limits.least_hot_share);
    hot.sort_by(|one, other| other.1.total_cmp(&one.1));
    hot.truncate(MOST_HOT_KEYS);
    let excess = hot.iter().map(|key| key.1).sum::<f64>() / (1.0 - LEAST_TAIL_SHARE);
    column.hot = hot
        .into_iter()
        .map(|(partition, share)| (partition, share / excess.max(1.0)))
        .collect();
}

/// With `keys` even keys over `partitions`, the partitions' rows vary by a share whose square is `partitions / keys`.
pub(super) fn key_count(
    run: &RecordedRun,
    shuffle: &Shuffle,
    limits: &EvidenceConstants,
    catalog: &mut Catalog,
) {
    let Some(key) = shuffle
        .key
        .filter(|&key| catalog.columns[key].distinct.is_none() && !catalog.columns[key].unique)
    else {
        return;
    };
    let rows = rows_read(run, shuffle).filter(|rows| {
        rows.len() == shuffle.partitions as usize && rows.len() as f64 >= limits.least_partitions
    });
    let measured = rows.and_then(|mut rows| {
        let hot = &catalog.columns[key].hot;
        let mut partitions = 0..;
        rows.retain(|_| {
            partitions
                .next()
                .is_some_and(|partition| hot.iter().all(|key| key.0 != partition))
        });
        let (count, total) = (rows.len() as f64, rows.iter().sum::<f64>());
        let variance = rows
            .iter()
            .map(|rows| (rows * count / total - 1.0).powi(2))
            .sum::<f64>()
            / count;
        // Less what comes of how often each key happens to occur.
        let between_keys = variance - count / total;
        (between_keys > count / total).then(|| count / between_keys + hot.len() as f64)
    });
    // The planner takes the keys of a join from its smaller side, which is better than any guess.
    let guessed = (!catalog.steps.iter().any(|step| step.joins_on(key)))
        .then_some(shuffle.rows / limits.rows_a_key);
    let is_result = matches!(catalog.columns[key].owner, Source::Step(step) if catalog.steps[step].op == "aggregate");
    catalog.columns[key].distinct = measured
        .or(guessed)
        .filter(|_| !is_result)
        .map(|keys| keys.round().max(1.0));
}
