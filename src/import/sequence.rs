//! Writes the steps in the order in which they ran, and says what each waited for.
//!
//! A log records which stage feeds which, but not what the driver waited for between jobs. So a stage that follows its
//! parents within one job waits for them alone, and any other waits for all that had ended when it was submitted.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::measured::Stages;
use super::{Block, Draft, Value, numbered, sql};
use crate::eventlog::{Execution, Outcome, RecordedRun};
use crate::scenario::Scenario;
use crate::units;

/// Of the work that had ended, a step names only the latest this many.
const MOST_WAITS: usize = 16;

#[derive(Default)]
pub(super) struct Written {
    pub queries: Vec<sql::Query>,
    pub catalog: sql::Catalog,
    /// Each measured step's stage in the run, and its place among the draft's steps.
    pub measured: Vec<(usize, usize)>,
    /// The executions that stayed measured, and why.
    refusals: Vec<(usize, String)>,
}

/// A measured stage or a described query.
struct Done {
    step: String,
    end_s: f64,
    waited_for: Vec<usize>,
}

#[derive(Default)]
struct History {
    done: Vec<Done>,
    /// The bits of each one's end, which order as the times do.
    running: BinaryHeap<Reverse<(u64, usize)>>,
    /// What has ended, and is not behind something else that has.
    latest: BTreeSet<usize>,
    first_job_s: f64,
    /// The start of the first step.
    start_s: Option<f64>,
}

/// The `unfitted` executions, whose times the model has missed, stay as measured steps.
pub(super) fn write(
    run: &RecordedRun,
    placed: &Scenario,
    unfitted: &[usize],
    draft: &mut Draft,
) -> Written {
    let mut written = Written::default();
    let mut history = History {
        first_job_s: run.first_job_s(),
        ..History::default()
    };
    let mut stages = Stages::new(run, placed);
    let mut done_of_stage: Vec<Option<usize>> = vec![None; run.stages.len()];
    // For each execution that was offered: what it became, if it was taken.
    let mut offered: Vec<Option<Option<usize>>> = vec![None; run.executions.len()];
    for (index, stage) in run
        .stages
        .iter()
        .enumerate()
        .filter(|(_, stage)| !stage.tasks.is_empty())
    {
        if let Some(execution) = stage.job.and_then(|job| run.jobs[job].execution) {
            let taken = offered[execution].get_or_insert_with(|| {
                let answer = if unfitted.contains(&execution) {
                    Err("the model cannot reproduce its times".to_owned())
                } else {
                    offer(
                        run,
                        execution,
                        placed,
                        &mut history,
                        &mut written.catalog,
                        draft,
                    )
                };
                match answer {
                    Ok(query) => {
                        stages.pass_described(&query);
                        written.queries.push(query);
                        Some(history.done.len() - 1)
                    }
                    Err(reason) => {
                        written.refusals.push((execution, reason));
                        None
                    }
                }
            });
            if taken.is_some() {
                done_of_stage[index] = *taken;
                continue;
            }
        }
        let parents = stage
            .parents
            .iter()
            .filter_map(|&parent| Some((parent, done_of_stage[parent]?)));
        let (inputs, others): (Vec<_>, Vec<_>) = parents.partition(|&(parent, done)| {
            stages.is_written(parent) && history.done[done].end_s <= stage.start_s
        });
        let inputs: Vec<usize> = inputs.into_iter().map(|(_, done)| done).collect();
        let follows_in_job = stage
            .parents
            .iter()
            .any(|&parent| run.stages[parent].job == stage.job)
            && stage.attempt == 0;
        let latest = history.ended_by(stage.start_s);
        let after = if follows_in_job && !inputs.is_empty() && others.is_empty() {
            Vec::new()
        } else {
            latest
        };

        let mut step = stages.begin(index);
        let waited_for = history.link(&mut step, &inputs, after, stage.start_s, &draft.steps);
        stages.describe(index, &mut step);
        done_of_stage[index] = Some(history.done.len());
        history.add(Done {
            step: step.name.clone(),
            end_s: stage.end_s,
            waited_for,
        });
        written.measured.push((index, draft.steps.len()));
        draft.steps.push(step);
    }
    history.close(run, draft);
    if stages.cold_jvm_s() > 0.0 {
        draft.recorded.explain(
            "cold_jvm",
            Value::duration(stages.cold_jvm_s()),
            "more for an executor's first tasks",
        );
    }
    written
}

/// Offers an execution to [`sql::describe`], behind a step that holds the driver's time up to its start.
fn offer(
    run: &RecordedRun,
    index: usize,
    placed: &Scenario,
    history: &mut History,
    catalog: &mut sql::Catalog,
    draft: &mut Draft,
) -> Result<sql::Query, String> {
    let execution = &run.executions[index];
    if execution.outcome != Outcome::Succeeded {
        return Err("it failed or did not finish".to_owned());
    }
    if ran_beside_others(run, index, execution) {
        return Err("other jobs ran beside it".to_owned());
    }
    let place = draft.steps.len();
    let query = sql::describe(run, index, catalog, draft, &placed.model)?;
    let name = format!("before_query_{}", execution.id);
    let mut pause = Block::new(numbered(&name, |name| draft.has(name)));
    pause.set("op", "measured");
    pause.comment = "The driver's own time.".to_owned();
    if history.done.is_empty() {
        history.start_s = Some(execution.start_s);
    }
    let after = history.ended_by(execution.start_s);
    let waited_for = history.link(
        &mut pause,
        &[],
        after,
        execution.start_s,
        &draft.steps[..place],
    );
    if !waited_for.is_empty() {
        draft.steps.insert(place, pause);
    }
    history.add(Done {
        step: query.action.clone(),
        end_s: query.end_s,
        waited_for,
    });
    Ok(query)
}

fn ran_beside_others(run: &RecordedRun, index: usize, execution: &Execution) -> bool {
    let mut others = run
        .jobs
        .iter()
        .filter(|job| job.execution != Some(index) && !job.stages.is_empty());
    others.any(|job| job.start_s < execution.end_s && job.end_s > execution.start_s)
}

impl History {
    fn add(&mut self, done: Done) {
        self.running
            .push(Reverse((done.end_s.abs().to_bits(), self.done.len())));
        self.done.push(done);
    }

    fn ended_by(&mut self, time_s: f64) -> Vec<usize> {
        while let Some(&Reverse((_, index))) = self
            .running
            .peek()
            .filter(|next| self.done[next.0.1].end_s <= time_s)
        {
            self.running.pop();
            for earlier in &self.done[index].waited_for {
                self.latest.remove(earlier);
            }
            self.latest.insert(index);
        }
        let mut latest: Vec<usize> = self.latest.iter().rev().take(MOST_WAITS).copied().collect();
        latest.reverse();
        latest
    }

    /// Writes `inputs`, `after` and `gap`, and returns all that the step waits for.
    fn link(
        &mut self,
        step: &mut Block,
        inputs: &[usize],
        mut after: Vec<usize>,
        start_s: f64,
        earlier: &[Block],
    ) -> Vec<usize> {
        let first_s = *self.start_s.get_or_insert(self.first_job_s.min(start_s));
        after.retain(|index| !inputs.contains(index));
        let names = |indices: &[usize]| {
            Value::list(indices.iter().map(|&index| self.done[index].step.as_str()))
        };
        let step_before = earlier.last().map(|step| step.name.as_str());
        let is_implied = match after[..] {
            [] => !inputs.is_empty() || step_before.is_none(),
            [only] => inputs.is_empty() && step_before == Some(&self.done[only].step),
            _ => false,
        };
        if !inputs.is_empty() {
            step.set("inputs", names(inputs));
        }
        if !is_implied {
            step.set("after", names(&after));
        }
        after.extend(inputs);
        let ready_s = after
            .iter()
            .map(|&index| self.done[index].end_s)
            .fold(first_s, f64::max);
        if start_s > ready_s {
            step.set("gap", Value::duration(start_s - ready_s));
        }
        after
    }

    /// Writes the driver's time before the first step and after the last.
    fn close(&self, run: &RecordedRun, draft: &mut Draft) {
        let last_s = self.done.iter().map(|done| done.end_s).fold(0.0, f64::max);
        let start_s = self.start_s.unwrap_or_default();
        draft.recorded.explain(
            "start",
            Value::duration(start_s),
            "of the application, before its first step",
        );
        draft.recorded.explain(
            "end",
            Value::duration((run.app_s.unwrap_or(last_s) - last_s).max(0.0)),
            "after its last",
        );
    }
}

impl Written {
    /// Says how much of a SQL job cannot be re-planned, and why not for the longest such query.
    pub(super) fn warning(&self, run: &RecordedRun) -> Option<String> {
        let length_s = |index: usize| run.executions[index].end_s - run.executions[index].start_s;
        let (longest, reason) = self
            .refusals
            .iter()
            .max_by(|one, other| length_s(one.0).total_cmp(&length_s(other.0)))?;
        Some(format!(
            "{} of {} SQL queries are known only by their recorded stages, which respond to cores, scale and partitions (query {}: {reason})",
            units::whole(self.refusals.len() as f64),
            units::whole((self.refusals.len() + self.queries.len()) as f64),
            run.executions[*longest].id,
        ))
    }
}
