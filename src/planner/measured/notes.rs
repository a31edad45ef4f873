//! What a prediction from measured steps cannot know, said among its guesses.

use super::{measured_at, scale_of};
use crate::data::ratio;
use crate::notes::{Assumption, Weight};
use crate::planner::Stage;
use crate::scenario::{Measured, Scenario};
use crate::units::percent;

/// The starts of the Spark keys that reach measured steps, through their task counts or the engine.
const HEEDED: [&str; 11] = [
    "master",
    "cores.max",
    "task.cpus",
    "executor.instances",
    "executor.cores",
    "dynamicAllocation.",
    "speculation",
    "default.parallelism",
    "sql.shuffle.partitions",
    "sql.files.maxPartitionBytes",
    "decommission.",
];

/// The share of the job's task time from which a note on it goes on the first screen.
const WEIGHTY_SHARE: f64 = 0.1;
/// A task's data changes by more than this factor, either way, before its memory is spoken of.
const RESIZED: f64 = 1.25;

pub(in crate::planner) fn assumptions(scenario: &Scenario, stages: &[Stage]) -> Vec<Assumption> {
    let mut notes = of_the_cluster(scenario);
    notes.extend(of_all_measured_steps(scenario, stages));
    notes.extend(of_memory(scenario, stages));
    notes.extend(of_removed_caches(scenario, stages));
    notes
}

fn of_the_cluster(scenario: &Scenario) -> Vec<Assumption> {
    let mut notes = Vec::new();
    let is_guessed = |key| scenario.assumptions.iter().any(|guess| guess.key == key);
    let is_imported = scenario.recorded.is_imported;
    if is_imported && is_guessed("cluster.machine") {
        let message = format!(
            "the log names no known machine, so the dollars rest on a guess: {}",
            scenario.cluster.machine.name
        );
        notes.push(Assumption::new(Weight::Major, "cluster.machine", message));
    }
    let overridden = &scenario.recorded.overridden;
    if is_imported
        && scenario.cluster.dynamic.is_some()
        && overridden.iter().any(|key| key == "executor.instances")
    {
        let message = "the run used dynamic allocation, so this sets only where it starts: change maxExecutors, or switch it off";
        notes.push(Assumption::new(
            Weight::Major,
            "spark.dynamicAllocation.enabled",
            message,
        ));
    }
    notes
}

/// The weight of the measured stages that `pick` takes, and the words for their share; `None` if it takes none.
fn part_of(
    scenario: &Scenario,
    stages: &[Stage],
    pick: impl Fn(&Stage, &Measured) -> bool,
) -> Option<(Weight, String)> {
    let work_s = |stage: &Stage| stage.row_work_s + stage.fixed_work_s;
    let is_picked = |stage: &&Stage| {
        let measured = stage
            .steps
            .first()
            .and_then(|&step| measured_at(scenario, step));
        measured.is_some_and(|measured| pick(stage, measured))
    };
    let picked_s = stages
        .iter()
        .filter(is_picked)
        .map(work_s)
        .reduce(|sum_s, work_s| sum_s + work_s)?;
    let share = ratio(picked_s, stages.iter().map(work_s).sum());
    let weight = if share >= WEIGHTY_SHARE {
        Weight::Major
    } else {
        Weight::Minor
    };
    let words = format!(
        "{} of the job's task time, which is known only by its recorded tasks",
        percent(share)
    );
    Some((weight, words))
}

fn of_all_measured_steps(scenario: &Scenario, stages: &[Stage]) -> Vec<Assumption> {
    let mut notes = Vec::new();
    let Some((weight, part)) = part_of(scenario, stages, |_, _| true) else {
        return notes;
    };
    let caches = (0..scenario.steps.len())
        .filter_map(|index| measured_at(scenario, index))
        .any(|step| step.cache.is_some());
    for key in scenario
        .recorded
        .overridden
        .iter()
        .filter(|key| !HEEDED.iter().any(|start| key.starts_with(start)))
    {
        let but = match key.as_str() {
            "sql.adaptive.enabled" | "sql.adaptive.coalescePartitions.enabled"
                if scenario.recorded.coalescing.is_some() =>
            {
                ", beyond how many tasks read each shuffle"
            }
            _ if caches && key.contains("memory") => ", beyond whether its cache fits",
            _ => "",
        };
        notes.push(Assumption::new(
            weight,
            format!("spark.{key}"),
            format!("this change cannot affect {part}{but}"),
        ));
    }
    let message =
        format!("the one-machine estimate is rough: it supposes that SQL can express {part}");
    notes.push(Assumption::new(
        weight.min(Weight::Notable),
        "single_node",
        message,
    ));
    notes
}

/// A log does not say what a task held in memory, so its spill stays in proportion and it never fails.
fn of_memory(scenario: &Scenario, stages: &[Stage]) -> Option<Assumption> {
    let grown = part_of(scenario, stages, |_, measured| {
        scale_of(scenario, measured) > 1.0
    });
    let grown = grown.map(|(weight, part)| {
        let message =
            format!("work is taken to grow in proportion, with no new spill or failure, in {part}");
        Assumption::new(weight, "scale", message)
    });
    let resized = part_of(scenario, stages, |stage, measured| {
        let growth = scale_of(scenario, measured) * f64::from(measured.tasks)
            / stage.work.task_count() as f64;
        let may_stop_spilling = measured.volumes.disk_spill_bytes > 0.0 && growth < 1.0 / RESIZED;
        measured.volumes.shuffle_read_bytes > 0.0 && (growth > RESIZED || may_stop_spilling)
    });
    grown.or(resized.map(|(weight, part)| {
        let message = format!(
            "partitions of another size are taken to spill as before, and never to fail, in {part}"
        );
        Assumption::new(weight, "spark.sql.shuffle.partitions", message)
    }))
}

fn of_removed_caches(scenario: &Scenario, stages: &[Stage]) -> Option<Assumption> {
    let is_removed = |&step: &usize| !scenario.steps[step].enabled;
    let (_, part) = part_of(scenario, stages, |_, measured| {
        measured.reads_cache.iter().any(is_removed)
    })?;
    let message = format!("a cache that is switched off is still taken to serve {part}");
    Some(Assumption::new(Weight::Major, "reads_cache", message))
}
