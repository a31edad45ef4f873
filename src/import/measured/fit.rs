//! Brings the simulated measured stages to the recorded ones.
//!
//! Recorded times already hold the contention that the engine will add, so first each stage gets the factor that gives
//! its tasks their recorded sum. Stages that overlapped share their slots, so the wall clock is then matched for each
//! such phase as a whole: by that factor within a little slack, and past it by a `stall`, since slots that stood idle
//! are no work that more cores could share.

use std::sync::Arc;

use super::times::counted_tasks;
use crate::eventlog::RecordedRun;
use crate::import::{Draft, Value, resolve, simulate};
use crate::model::Model;
use crate::predict::StageResult;
use crate::scenario::{Diagnostics, Measured, Op, Scenario};
use crate::task_cost::MS;

const ROUNDS_ON_SUMS: usize = 2;
const ROUNDS_ON_WALLS: usize = 4;
/// No factor goes past this, either way.
const LARGEST_FACTOR: f64 = 20.0;

/// One measured step.
struct Fitted {
    step: usize,
    start_s: f64,
    end_s: f64,
    task_sum_s: f64,
    factor: f64,
    /// The most that the factor may reach.
    ceiling: f64,
    stall_s: f64,
}

/// `measured` gives each step's stage in the run and its place in the draft.
pub(in crate::import) fn fit(
    run: &RecordedRun,
    measured: &[(usize, usize)],
    draft: &mut Draft,
    model: &Arc<Model>,
) -> Result<(), Diagnostics> {
    let mut scenario = resolve(draft, model)?;
    let start = |&(stage, step): &(usize, usize)| {
        let stage = &run.stages[stage];
        let task_sum_s = counted_tasks(stage)
            .iter()
            .map(|task| f64::from(task.duration_s))
            .sum();
        Fitted {
            step,
            start_s: stage.start_s,
            end_s: stage.end_s,
            task_sum_s,
            factor: 1.0,
            ceiling: LARGEST_FACTOR,
            stall_s: 0.0,
        }
    };
    let mut steps: Vec<Fitted> = measured.iter().map(start).collect();
    if steps.is_empty() {
        return Ok(());
    }
    for _ in 0..ROUNDS_ON_SUMS {
        let simulated = replay(&mut scenario, &steps)?;
        for (step, stage) in steps.iter_mut().zip(simulated) {
            step.multiply((step.task_sum_s + MS) / (stage.task_sum_s + MS));
        }
    }
    for step in &mut steps {
        // The real machine may have been less crowded than the modelled one.
        let cpu_share =
            measured_mut(&mut scenario, step.step).map_or(0.0, |measured| measured.cpu_share);
        let uncrowded = scenario.cluster.speedup
            / (cpu_share / scenario.cluster.machine.speed + 1.0 - cpu_share);
        step.ceiling = step.factor.max(uncrowded) * (1.0 + model.constants.measured.fit_slack);
    }
    for _ in 0..ROUNDS_ON_WALLS {
        let simulated = replay(&mut scenario, &steps)?;
        let mut first = 0;
        while first < steps.len() {
            let phase = first..first + phase_length(&steps[first..]);
            first = phase.end;
            match_wall(&mut steps[phase.clone()], &simulated[phase]);
        }
    }
    for step in steps {
        let block = &mut draft.steps[step.step];
        if step.stall_s >= MS {
            block.set("stall", Value::duration(step.stall_s));
        }
        block.set("fit.time", Value::number(step.factor));
    }
    Ok(())
}

impl Fitted {
    fn multiply(&mut self, by: f64) {
        self.factor = (self.factor * by)
            .min(self.ceiling)
            .max(1.0 / LARGEST_FACTOR);
    }
}

/// The stage of each step in one trial, which has no noise.
fn replay(scenario: &mut Scenario, steps: &[Fitted]) -> Result<Vec<StageResult>, Diagnostics> {
    let mut is_measured = vec![false; scenario.steps.len()];
    for fitted in steps {
        scenario.steps[fitted.step].fit.time = Some(fitted.factor);
        if let Some(measured) = measured_mut(scenario, fitted.step) {
            measured.stall_s = fitted.stall_s;
        }
        is_measured[fitted.step] = true;
    }
    let mut stages = simulate(scenario, false)?.stages;
    stages.retain(|stage| stage.steps.iter().any(|&step| is_measured[step]));
    Ok(stages)
}

fn measured_mut(scenario: &mut Scenario, step: usize) -> Option<&mut Measured> {
    match &mut scenario.steps[step].op {
        Op::Measured(measured) => Some(measured),
        _ => None,
    }
}

/// How many of the steps overlap the first, or overlap one that does.
fn phase_length(steps: &[Fitted]) -> usize {
    let mut end_s = steps[0].end_s;
    let overlapping = steps[1..].iter().take_while(|step| {
        let overlaps = step.start_s < end_s;
        end_s = end_s.max(step.end_s);
        overlaps
    });
    1 + overlapping.count()
}

fn match_wall(steps: &mut [Fitted], simulated: &[StageResult]) {
    let real_s = steps.iter().map(|step| step.end_s).fold(0.0, f64::max) - steps[0].start_s;
    let end_s = |index: usize| simulated[index].start_s + simulated[index].wall_s;
    let last = (0..steps.len())
        .max_by(|&one, &other| end_s(one).total_cmp(&end_s(other)))
        .unwrap_or(0);
    let simulated_s = end_s(last) - simulated[0].start_s;
    let stalled_s = steps[last].stall_s;
    let has_slack = steps.iter().all(|step| step.factor < step.ceiling);
    if real_s + stalled_s < simulated_s || (stalled_s == 0.0 && has_slack) {
        for step in steps {
            step.multiply((real_s + MS) / (simulated_s - stalled_s + MS));
            step.stall_s = 0.0;
        }
    } else {
        steps[last].stall_s += real_s - simulated_s;
    }
}
