//! Finds steps that wait, as on a service call. Their time does not compete for cores, so it must not pass for CPU.

use crate::data::ratio;
use crate::eventlog::{RecordedRun, Task};
use crate::import::sql::catalog::Catalog;
use crate::import::sql::pairing::Pairing;
use crate::import::{median, quantile};
use crate::predict::Prediction;
use crate::scenario::{Op, Scenario, UdfKind};
use crate::task_cost::US;

/// Cold code and a crowded machine only add to the time off the CPU, so the waiting is read from the quicker tasks.
const QUICK_TASKS: f64 = 0.25;

/// Sets `wait_per_row` on the step that calls the user's own code, in each stage whose tasks were mostly off the CPU.
pub(super) fn find(
    run: &RecordedRun,
    pairings: &[Pairing],
    catalog: &Catalog,
    scenario: &mut Scenario,
    prediction: &Prediction,
) {
    let limits = scenario.model.constants.sql_fit.clone();
    for &(recorded, planned) in pairings.iter().flat_map(|pairing| &pairing.pairs) {
        let steps = &prediction.stages[planned].steps;
        let rows = |task: &Task| f64::from(task.input_records + task.shuffle_read_records);
        let tasks: Vec<&Task> = run.stages[recorded]
            .successful_tasks()
            .filter(|task| rows(task) > 0.0 && task.cpu_s > 0.0)
            .collect();
        let waited_s =
            |task: &Task| f64::from(task.run_s - task.cpu_s - task.gc_s - task.fetch_wait_s);
        let waiting_share = median(
            tasks
                .iter()
                .map(|task| ratio(waited_s(task), task.run_s.into())),
        );
        // The time of a Python worker is not in a task's CPU time.
        let runs_python = steps.iter().any(
            |&step| matches!(scenario.steps[step].op, Op::Udf { kind, .. } if kind != UdfKind::Jvm),
        );
        let own = |&step: &usize| {
            Some((
                step,
                catalog
                    .steps
                    .iter()
                    .find(|own| own.name == scenario.steps[step].name)?,
            ))
        };
        let caller = steps
            .iter()
            .filter_map(own)
            .find(|(_, step)| step.opaque && matches!(step.op, "filter" | "select"));
        let row_s = quantile(
            tasks.iter().map(|task| waited_s(task) / rows(task)),
            QUICK_TASKS,
        );
        // Slow storage also keeps tasks off the CPU, but never for so long a row.
        let is_waiting = waiting_share > limits.waiting_share
            && row_s > limits.least_wait_us * US
            && !runs_python;
        if let Some((index, step)) = caller.filter(|_| is_waiting) {
            scenario.steps[index].wait_per_row_s =
                row_s * ratio(tasks.iter().map(|task| rows(task)).sum(), step.rows_in);
        }
    }
}
