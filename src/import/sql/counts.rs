//! Makes the planner give the recorded joins, rows, bytes and tasks, and checks that it does.

use std::mem::take;
use std::sync::Arc;

use super::Query;
use super::catalog::{Catalog, Origin, Step};
use super::pairing::{Pairing, pair, task_sum_s};
use crate::data::ratio;
use crate::eventlog::{self, RecordedRun};
use crate::import::{Draft, Value, median, resolve};
use crate::model::{Model, Multipliers};
use crate::notes::Problem;
use crate::planner::{self, JoinFact, JoinMethod, Plan, Stage, StageRole};
use crate::scenario::{Op, Scenario, Side};
use crate::units::MIB;

/// One correction can call for another further up the plan.
const CORRECTIONS: usize = 3;
/// Bytes decide how AQE reads a shuffle, which changes the bytes of the next.
const ROUNDS_ON_BYTES: usize = 2;
/// Groups that the columns give this closely need not be stated, and then follow `scale`.
const CLOSE_GROUPS: f64 = 0.02;
/// Spark's default `autoBroadcastJoinThreshold`.
const BROADCAST_SIZED_BYTES: f64 = 10.0 * MIB;
/// No factor on bytes goes past this, either way.
const LARGEST_FACTOR: f64 = 1000.0;

/// Corrects the query's steps until their plan is the recorded one. Returns the driver's time after its last stage.
pub(super) fn reproduce(
    run: &RecordedRun,
    query: &Query,
    catalog: &mut Catalog,
    draft: &mut Draft,
    model: &Arc<Model>,
) -> Result<f64, String> {
    let unplanned = || "its steps could not be planned again".to_owned();
    let mut scenario = alone(query, catalog, draft, model).ok_or_else(unplanned)?;
    for _ in 0..CORRECTIONS {
        let plan = planner::plan(&scenario, Multipliers::default()).map_err(|_| unplanned())?;
        let pairing = pair(run, query, catalog, &scenario, &plan);
        if !correct(query, catalog, &scenario, &plan, &pairing, run) {
            break;
        }
        scenario = alone(query, catalog, draft, model).ok_or_else(unplanned)?;
    }
    let (plan, pairings) = fit_bytes(run, std::slice::from_ref(query), catalog, &mut scenario)
        .map_err(|_| unplanned())?;
    check(run, &scenario, &plan, &pairings[0])?;
    mark_small_tables(catalog, &scenario, &plan);
    Ok(plan.tail_s)
}

/// The scenario of this query and of nothing that it does not need.
fn alone(
    query: &Query,
    catalog: &Catalog,
    draft: &mut Draft,
    model: &Arc<Model>,
) -> Option<Scenario> {
    let others = (take(&mut draft.tables), take(&mut draft.steps));
    catalog.write(&catalog.needed_by(query.steps.clone()), draft);
    let scenario = resolve(draft, model);
    (draft.tables, draft.steps) = others;
    scenario.ok()
}

/// Whether it changed anything.
fn correct(
    query: &Query,
    catalog: &mut Catalog,
    scenario: &Scenario,
    plan: &Plan,
    pairing: &Pairing,
    run: &RecordedRun,
) -> bool {
    let mut changed = false;
    for step in &mut catalog.steps[query.steps.clone()] {
        let Some(index) = scenario.steps.iter().position(|own| own.name == step.name) else {
            continue;
        };
        let is_off = plan.facts.step_rows[index]
            .is_some_and(|rows| (rows - step.rows).abs() > CLOSE_GROUPS * step.rows);
        let is_guessed = plan
            .assumptions
            .iter()
            .any(|guess| guess.key == format!("steps.{}.groups", step.name));
        if matches!(step.op, "aggregate" | "distinct")
            && (is_off || is_guessed)
            && !step.has("groups")
        {
            step.set("groups", Value::count(step.rows.max(1.0)));
            changed = true;
        }
        changed |= plan
            .facts
            .joins
            .iter()
            .find(|join| join.step == index)
            .is_some_and(|planned| pin(step, planned));
    }
    for &(recorded, planned) in &pairing.pairs {
        let ([table], tasks) = (
            &plan.stages[planned].tables[..],
            f64::from(run.stages[recorded].planned_tasks),
        ) else {
            continue;
        };
        let own = catalog
            .tables
            .iter_mut()
            .find(|own| own.name == scenario.tables[*table].name);
        if let Some(Origin::Files {
            format: "csv" | "json",
            files,
            gzip: gzip @ false,
            ..
        }) = own.map(|own| &mut own.origin)
        {
            *gzip = tasks <= *files && plan.stages[planned].work.task_count() as f64 > *files;
            changed |= *gzip;
        }
    }
    changed
}

/// Gives a join the method that it ran with, where the planner picks another. Returns whether it did.
fn pin(step: &mut Step, planned: &JoinFact) -> bool {
    let Some((method, build)) = step.join.filter(|_| !step.has("pinned")) else {
        return false;
    };
    if method == planned.method && build.is_none_or(|side| Some(side) == planned.build) {
        return false;
    }
    let strategy = match method {
        JoinMethod::BroadcastHash | JoinMethod::BroadcastNestedLoop => "broadcast",
        JoinMethod::SortMerge => "sort-merge",
        JoinMethod::ShuffledHash => "shuffle-hash",
        JoinMethod::Cartesian => return false,
    };
    "Pinned to the method that it ran with, which Spark's size rule alone would not pick."
        .clone_into(&mut step.comment);
    step.set("strategy", strategy).set("pinned", true);
    if let Some(side) = build {
        step.set("build", if side == Side::Left { "left" } else { "right" });
    }
    true
}

/// Marks the query's tables that are broadcast, or could be.
fn mark_small_tables(catalog: &mut Catalog, scenario: &Scenario, plan: &Plan) {
    let threshold_bytes = scenario.conf.broadcast_threshold_bytes.unwrap_or(0.0);
    let groups = |&step: &usize| {
        matches!(
            scenario.steps[step].op,
            Op::Aggregate(_) | Op::Distinct { .. }
        )
    };
    for table in &mut catalog.tables {
        let Some(index) = scenario
            .tables
            .iter()
            .position(|own| own.name == table.name)
        else {
            continue;
        };
        let mut scans = plan
            .stages
            .iter()
            .filter(|stage| stage.tables.contains(&index));
        let is_broadcast = scans
            .all(|stage| stage.role == StageRole::Broadcast && !stage.steps.iter().any(groups));
        table.is_small |= is_broadcast || table.bytes <= threshold_bytes.max(BROADCAST_SIZED_BYTES);
    }
}

/// Sets each step's factor on its shuffles and its output, and the job's on shuffles and spill.
pub(super) fn fit_bytes(
    run: &RecordedRun,
    queries: &[Query],
    catalog: &Catalog,
    scenario: &mut Scenario,
) -> Result<(Plan, Vec<Pairing>), Problem> {
    let pairings = |scenario: &Scenario, plan: &Plan| -> Vec<Pairing> {
        queries
            .iter()
            .map(|query| pair(run, query, catalog, scenario, plan))
            .collect()
    };
    let mut job = Multipliers::default();
    let mut plan = planner::plan(scenario, job)?;
    for round in 0..ROUNDS_ON_BYTES {
        // By step: recorded and planned bytes.
        let (mut shuffled, mut written) = (
            vec![[0.0; 2]; scenario.steps.len()],
            vec![[0.0; 2]; scenario.steps.len()],
        );
        let mut spilled = [0.0; 2];
        for &(recorded, planned) in pairings(scenario, &plan)
            .iter()
            .flat_map(|pairing| &pairing.pairs)
        {
            let (totals, stage) = (&run.stages[recorded].totals, &plan.stages[planned]);
            let add = |sums: &mut [f64; 2], real: u64, planned: f64| {
                *sums = [sums[0] + real as f64, sums[1] + planned]
            };
            if let Some(shuffle) = plan
                .facts
                .shuffles
                .iter()
                .find(|shuffle| shuffle.stage == planned)
            {
                add(
                    &mut shuffled[shuffle.step],
                    totals.shuffle_write_bytes,
                    stage.volumes.shuffle_write_bytes,
                );
            } else if let Some(&action) = stage.steps.last() {
                add(
                    &mut written[action],
                    totals.output_bytes,
                    stage.volumes.output_bytes,
                );
            }
            add(
                &mut spilled,
                totals.disk_spill_bytes,
                stage.volumes.disk_spill_bytes,
            );
        }
        for (index, step) in scenario.steps.iter_mut().enumerate() {
            step.fit.shuffle = corrected(step.fit.shuffle, shuffled[index]);
            step.fit.output = corrected(step.fit.output, written[index]);
        }
        job.spill = corrected(Some(job.spill), spilled).unwrap_or(1.0);
        if round == 0 {
            // A small shuffle is mostly block headers, and says little about a large one.
            let prior_bytes = scenario.model.constants.sql_fit.telling_shuffle_mib * MIB;
            let [real, planned] = [0, 1]
                .map(|side| prior_bytes + shuffled.iter().map(|sums| sums[side]).sum::<f64>());
            job.shuffle = ratio(real, planned).clamp(1.0 / LARGEST_FACTOR, LARGEST_FACTOR);
        }
        plan = planner::plan(scenario, job)?;
    }
    scenario.fit = Some(job);
    let pairings = pairings(scenario, &plan);
    Ok((plan, pairings))
}

fn corrected(factor: Option<f64>, [real, planned]: [f64; 2]) -> Option<f64> {
    let corrected =
        (factor.unwrap_or(1.0) * real / planned).clamp(1.0 / LARGEST_FACTOR, LARGEST_FACTOR);
    if real > 0.0 && planned > 0.0 {
        Some(corrected)
    } else {
        factor
    }
}

/// Stages that are missing, extra or unlike their pair may hold only a small share of the query's work.
fn check(
    run: &RecordedRun,
    scenario: &Scenario,
    plan: &Plan,
    pairing: &Pairing,
) -> Result<(), String> {
    if plan.stages[pairing.planned.clone()]
        .iter()
        .any(|stage| stage.failure.is_some())
    {
        return Err("the model would have it fail".to_owned());
    }
    let limits = &scenario.model.constants.sql_fit;
    let alike =
        |pair: &&(usize, usize)| is_alike(&run.stages[pair.0], &plan.stages[pair.1], scenario);
    let recorded_s = |stage: usize| task_sum_s(&run.stages[stage]);
    let planned_s = |stage: usize| plan.stages[stage].row_work_s + plan.stages[stage].fixed_work_s;
    let reproduced = ratio(
        pairing
            .pairs
            .iter()
            .filter(alike)
            .map(|pair| recorded_s(pair.0))
            .sum(),
        pairing
            .recorded
            .iter()
            .map(|&stage| recorded_s(stage))
            .sum(),
    );
    let extra_s: f64 = pairing
        .planned
        .clone()
        .filter(|&stage| pairing.pairs.iter().all(|pair| pair.1 != stage))
        .map(planned_s)
        .sum();
    if 1.0 - reproduced > limits.unmatched_share
        || ratio(extra_s, pairing.planned.clone().map(planned_s).sum()) > limits.unmatched_share
    {
        return Err("planning its steps again gives other stages".to_owned());
    }
    Ok(())
}

/// About as many tasks, and no task so large that it decides the stage unless the plan has it too.
fn is_alike(recorded: &eventlog::Stage, planned: &Stage, scenario: &Scenario) -> bool {
    let apart = scenario.model.constants.sql_fit.count_factor;
    let is_near = |real: f64, planned: f64, slack: f64| {
        real <= planned * apart + slack && planned <= real * apart + slack
    };
    let tasks = f64::from(recorded.planned_tasks);
    let reads = || {
        recorded
            .successful_tasks()
            .map(|task| f64::from(task.shuffle_read_records))
            .filter(|&rows| rows > 0.0)
    };
    let skew = ratio(reads().fold(0.0, f64::max), median(reads()));
    let longest_s = recorded
        .successful_tasks()
        .map(|task| f64::from(task.duration_s))
        .fold(0.0, f64::max);
    let decides = longest_s * f64::from(scenario.cluster.slots()) > task_sum_s(recorded);
    is_near(tasks, planned.work.task_count() as f64, 1.0)
        && !(decides
            && skew > scenario.model.constants.evidence.missed_skew_factor * planned.data_skew)
}
