//! Any stage as a `measured` step: its tasks' times, what their count follows, and what it cached.

mod caches;
mod fit;
mod follows;
mod times;

pub(super) use fit::fit;

use std::collections::{BTreeMap, BTreeSet};

use super::sql::Query;
use super::{Block, Value};
use crate::eventlog::{Outcome, RecordedRun, Stage, Totals};
use crate::scenario::Scenario;
use crate::units;
use caches::Caches;
use times::Warmth;

/// Operators that every stage has, or that say nothing to a reader.
const PLUMBING: [&str; 8] = [
    "WholeStageCodegen",
    "InputAdapter",
    "mapPartitionsInternal",
    "mapPartitionsWithIndexInternal",
    "DeserializeToObject",
    "ColumnarToRow",
    "Project",
    "",
];
const MOST_OPERATORS: usize = 4;

/// The name of the step that a stage becomes, with its number in the Spark UI.
pub fn step_name(stage: &Stage) -> String {
    match stage.attempt {
        0 => format!("stage_{}", stage.id),
        attempt => format!("stage_{}_retry_{attempt}", stage.id),
    }
}

/// Describes a run's stages, in order.
pub(super) struct Stages<'a> {
    run: &'a RecordedRun,
    /// The run's cluster and settings, with no steps.
    placed: &'a Scenario,
    warmth: Warmth,
    caches: Caches,
    written: Vec<bool>,
    /// By cached RDD, the `cache` steps of the described query that first used it.
    described_caches: BTreeMap<u32, Vec<String>>,
}

impl<'a> Stages<'a> {
    pub fn new(run: &'a RecordedRun, placed: &'a Scenario) -> Self {
        Self {
            run,
            placed,
            warmth: Warmth::of(run),
            caches: Caches::of(run, &placed.model.constants.measured),
            written: vec![false; run.stages.len()],
            described_caches: BTreeMap::new(),
        }
    }

    pub fn cold_jvm_s(&self) -> f64 {
        self.warmth.cold_jvm_s
    }

    pub fn is_written(&self, index: usize) -> bool {
        self.written[index]
    }

    /// Notes the caches of a query that became ordinary steps.
    pub fn pass_described(&mut self, query: &Query) {
        let run = self.run;
        let jobs = run.executions[query.execution].jobs.iter();
        let stages = jobs.flat_map(|&job| &run.jobs[job].stages);
        for kept in stages.flat_map(|&stage| &run.stages[stage].persisted) {
            let steps = self.described_caches.entry(kept.rdd);
            steps.or_insert_with(|| query.caches.clone());
        }
    }

    /// The step, up to where it says what it waits for.
    pub fn begin(&self, index: usize) -> Block {
        let stage = &self.run.stages[index];
        let mut step = Block::new(step_name(stage));
        let ending = match stage.outcome {
            Outcome::Succeeded => "Took",
            Outcome::Failed => "Failed after",
            Outcome::Unfinished => "Unfinished after",
        };
        step.comment = format!("{ending} {}.", units::duration(stage.wall_s()));
        step.set("op", "measured").set("does", does(stage));
        step
    }

    pub fn describe(&mut self, index: usize, step: &mut Block) {
        let stage = &self.run.stages[index];
        let tasks = times::counted_tasks(stage);
        let cache = self.caches.use_in(index, &self.written);
        step.set("tasks", Value::count(tasks.len() as f64));
        follows::write(self, index, cache.reads.first().copied(), step);
        let missed = self
            .caches
            .recomputed_share(index, &cache, self.run, self.placed);
        self.warmth
            .write_times(stage, &tasks, missed, &self.placed.model.constants, step);
        write_volumes(&stage.totals, step);
        if let Some(files) = written_files(self.run, index).filter(|&it| it != tasks.len() as f64) {
            step.set("output_files", Value::count(files));
        }
        let persisted = stage.persisted.iter();
        let described = persisted.filter_map(|kept| self.described_caches.get(&kept.rdd));
        cache.write(self.run, BTreeSet::from_iter(described.flatten()), step);
        self.written[index] = true;
    }
}

/// As its query counted them, if no other stage of that query wrote any.
fn written_files(run: &RecordedRun, stage: usize) -> Option<f64> {
    let execution = &run.executions[run.jobs[run.stages[stage].job?].execution?];
    let stages = execution.jobs.iter().flat_map(|&job| &run.jobs[job].stages);
    let writers = stages.filter(|&&stage| run.stages[stage].totals.output_bytes > 0);
    if !writers.eq([&stage]) {
        return None;
    }
    // AQE's node may stand above the write.
    let mut nodes = std::iter::successors(execution.plan.as_ref(), |node| node.children.first());
    nodes.find_map(|node| node.metric("number of written files")?.value)
}

/// "count: Scan parquet, Exchange".
fn does(stage: &Stage) -> String {
    let mut operators: Vec<&str> = Vec::new();
    for operator in &stage.operators {
        if !PLUMBING.contains(&operator.as_str())
            && !operators.contains(&operator.as_str())
            && *operator != stage.call
        {
            operators.push(operator);
        }
    }
    operators.truncate(MOST_OPERATORS);
    let call = if stage.call.is_empty() {
        "stage"
    } else {
        &stage.call
    };
    if operators.is_empty() {
        call.to_owned()
    } else {
        format!("{call}: {}", operators.join(", "))
    }
}

fn write_volumes(totals: &Totals, step: &mut Block) {
    let mut write = |key, figures: &[(&str, u64)], value: fn(f64) -> Value| {
        let figures: Vec<_> = figures
            .iter()
            .filter(|figure| figure.1 > 0)
            .map(|&(name, figure)| (name, value(figure as f64)))
            .collect();
        if !figures.is_empty() {
            step.set(key, Value::table(figures));
        }
    };
    let bytes = [
        ("input", totals.input_bytes),
        ("shuffle_read", totals.shuffle_read_bytes),
        ("shuffle_write", totals.shuffle_write_bytes),
        ("output", totals.output_bytes),
        ("memory_spill", totals.memory_spill_bytes),
        ("disk_spill", totals.disk_spill_bytes),
    ];
    let rows = [
        ("input", totals.input_records),
        ("shuffle_read", totals.shuffle_read_records),
        ("shuffle_write", totals.shuffle_write_records),
    ];
    write("bytes", &bytes, Value::bytes);
    write("rows", &rows, Value::count);
}
