//! Brings the model's times to the recorded ones.
//!
//! A stage's task time is work that follows rows, each task's fixed cost, cold code and transfers. They scale differently
//! with data, partitions and executors, so a what-if is only as good as the split between them. [`estimate`] finds the
//! likeliest split from all stages together. The driver's factor then matches the time between stages, and one last
//! factor on everything matches the wall clock.

mod estimate;
mod knobs;
mod waiting;

use std::sync::Arc;

use super::catalog::{Catalog, Step};
use super::pairing::{Pairing, task_sum_s};
use crate::data::ratio;
use crate::eventlog::RecordedRun;
use crate::import::{median, simulate};
use crate::model::{Model, Multipliers};
use crate::notes::Problem;
use crate::predict::{Options, Prediction, USUAL_TRIALS, predict};
use crate::scenario::{Op, Scenario};
use estimate::{Figure, StageFigures};
use knobs::Knobs;

const ROUNDS_ON_TASKS: usize = 3;
const ROUNDS_ON_WALLS: usize = 2;
/// The change in a factor by which its effect is measured.
const NUDGE: f64 = 1.25;
const LARGEST_DRIVER_FACTOR: f64 = 20.0;
/// The wall clock is matched on the median of several trials, as far as this many tasks in all allow.
const TASKS_IN_TRIALS: usize = 50_000;
/// Simulated seconds from which a ratio to them means something.
const LEAST_S: f64 = 1e-3;

/// Sets the scenario's time factors. Returns the queries whose time they do not reproduce.
pub(super) fn fit(
    run: &RecordedRun,
    pairings: &[Pairing],
    catalog: &Catalog,
    scenario: &mut Scenario,
) -> Result<Vec<usize>, Problem> {
    let model = Arc::clone(&scenario.model);
    scenario.model = without_noise(&model);
    let first = simulate(scenario, true)?;
    let knobs = Knobs::of(scenario, &first);
    waiting::find(run, pairings, catalog, scenario, &first);
    let mut stretches = vec![1.0; pairings.len()];
    for _ in 0..ROUNDS_ON_TASKS {
        let now = simulate(scenario, true)?;
        stretches = pairings
            .iter()
            .map(|pairing| stretch(run, pairing, &now))
            .collect();
        let figures = figures(run, pairings, &stretches, catalog, scenario, [&first, &now])?;
        let estimate = estimate::likeliest(
            &figures,
            scenario.fit.unwrap_or_default(),
            &model.constants.sql_fit,
        );
        scenario.fit = Some(estimate.job);
        let stages = pairings
            .iter()
            .flat_map(|pairing| &pairing.pairs)
            .map(|pair| pair.1);
        knobs.turn(
            scenario,
            &stages.zip(estimate.stage_factors).collect::<Vec<_>>(),
            &first,
        )?;
    }
    fit_driver(run, pairings, scenario)?;
    scenario.model = model;
    let last = match_walls(run, pairings, scenario)?;

    let limits = &scenario.model.constants.sql_fit;
    let is_missed = |&query: &usize| {
        let (real_s, simulated_s) = (
            recorded_spans(run, &pairings[query]).busy_s(),
            simulated_spans(&last, &pairings[query]).busy_s(),
        );
        let unexplained_s = real_s * (1.0 - 1.0 / stretches[query]).abs();
        let allowed_s = |share: f64| (share * real_s).max(limits.negligible_share * run.job_s());
        (simulated_s - real_s).abs() > allowed_s(limits.missed_share)
            || unexplained_s > allowed_s(limits.idle_share)
    };
    Ok((0..pairings.len()).filter(is_missed).collect())
}

fn without_noise(model: &Model) -> Arc<Model> {
    let mut model = model.clone();
    model.constants.task.noise_sigma = 0.0;
    Arc::new(model)
}

/// When stages ran, in order of their start.
struct Spans(Vec<(f64, f64)>);

impl Spans {
    fn of(spans: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut spans: Vec<_> = spans.collect();
        spans.sort_by(|one, other| one.0.total_cmp(&other.0));
        Self(spans)
    }

    /// The time in which any stage ran.
    fn busy_s(&self) -> f64 {
        let mut until_s = f64::MIN;
        let fresh_s = |&(start_s, end_s): &(f64, f64)| {
            let from_s = start_s.max(until_s);
            until_s = end_s.max(from_s);
            until_s - from_s
        };
        self.0.iter().map(fresh_s).sum()
    }

    /// The time in which none did, from the last of the `earlier` ends that precede them.
    fn idle_s(&self, earlier_s: impl Iterator<Item = f64>) -> f64 {
        let start_s = self.0.first().map_or(0.0, |span| span.0);
        let from_s = earlier_s
            .filter(|&end_s| end_s <= start_s)
            .reduce(f64::max)
            .unwrap_or(start_s);
        self.0.iter().map(|span| span.1).fold(from_s, f64::max) - from_s - self.busy_s()
    }
}

fn recorded_spans(run: &RecordedRun, pairing: &Pairing) -> Spans {
    Spans::of(
        pairing
            .recorded
            .iter()
            .map(|&stage| (run.stages[stage].start_s, run.stages[stage].end_s)),
    )
}

fn simulated_spans(prediction: &Prediction, pairing: &Pairing) -> Spans {
    Spans::of(
        prediction.stages[pairing.planned.clone()]
            .iter()
            .map(|stage| (stage.start_s, stage.start_s + stage.wall_s)),
    )
}

/// How much longer the query's stages took, for the time of their tasks, than the simulated ones do. It holds what the
/// model leaves out, such as waits for locality and files of uneven size.
fn stretch(run: &RecordedRun, pairing: &Pairing, now: &Prediction) -> f64 {
    let real_s: f64 = pairing
        .pairs
        .iter()
        .map(|pair| task_sum_s(&run.stages[pair.0]))
        .sum();
    let simulated_s: f64 = pairing
        .pairs
        .iter()
        .map(|pair| now.stages[pair.1].task_sum_s)
        .sum();
    let real_pace = (recorded_spans(run, pairing).busy_s() + LEAST_S) / (real_s + LEAST_S);
    real_pace * (simulated_s + LEAST_S) / (simulated_spans(now, pairing).busy_s() + LEAST_S)
}

/// The median time of the tasks that first fill the slots, over that of the rest. `tasks` are (launch, duration).
fn first_round_excess(mut tasks: Vec<(f64, f64)>, slots: usize) -> Option<f64> {
    tasks.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (first, rest) = tasks
        .split_at_checked(slots)
        .filter(|(_, rest)| rest.len() >= 2)?;
    let usual_s = |tasks: &[(f64, f64)]| median(tasks.iter().map(|task| task.1)) + LEAST_S;
    Some(usual_s(first) / usual_s(rest))
}

/// What each paired stage showed, beside what the model now gives and how that responds to each kind of factor.
fn figures(
    run: &RecordedRun,
    pairings: &[Pairing],
    stretches: &[f64],
    catalog: &Catalog,
    scenario: &Scenario,
    [first, now]: [&Prediction; 2],
) -> Result<Vec<StageFigures>, Problem> {
    let nudged = |change: &dyn Fn(&mut Scenario, &mut Multipliers)| {
        let (mut scenario, mut job) = (scenario.clone(), scenario.fit.unwrap_or_default());
        change(&mut scenario, &mut job);
        simulate(
            &Scenario {
                fit: Some(job),
                ..scenario
            },
            true,
        )
    };
    let others = [
        nudged(&|scenario, job| scale_row_work(scenario, job, NUDGE))?,
        nudged(&|_, job| job.overhead *= NUDGE)?,
        nudged(&|_, job| job.warmup *= NUDGE)?,
        nudged(&|_, job| job.transfer *= NUDGE)?,
    ];
    let slots = scenario.cluster.slots() as usize;
    let predictions = [now, &others[0], &others[1], &others[2], &others[3]];
    let excesses = predictions.map(|prediction| {
        let mut tasks = vec![Vec::new(); prediction.stages.len()];
        prediction.timeline.iter().for_each(|span| {
            tasks[span.stage as usize].push((span.start_s, span.end_s - span.start_s))
        });
        tasks
            .into_iter()
            .map(|tasks| first_round_excess(tasks, slots))
            .collect::<Vec<_>>()
    });
    let figure = |real: f64, simulated: [f64; 5]| Figure {
        miss: (real / simulated[0]).ln(),
        response: [1, 2, 3, 4].map(|kind| (simulated[kind] / simulated[0]).ln() / NUDGE.ln()),
    };
    let mut figures = Vec::new();
    for (pairing, stretch) in pairings.iter().zip(stretches) {
        for &(recorded, id) in &pairing.pairs {
            let (recorded, stage) = (&run.stages[recorded], &now.stages[id]);
            let tasks = recorded
                .successful_tasks()
                .map(|task| (task.launch_s, f64::from(task.duration_s)));
            let simulated: Option<Vec<f64>> =
                excesses.iter().map(|excesses| excesses[id]).collect();
            let excess = first_round_excess(tasks.collect(), slots)
                .zip(simulated.and_then(|all| all.try_into().ok()));
            let is_opaque = |step: &Step| {
                step.opaque
                    && stage
                        .steps
                        .iter()
                        .any(|&own| scenario.steps[own].name == step.name)
            };
            let real_s = task_sum_s(recorded) * stretch + LEAST_S;
            figures.push(StageFigures {
                sum: figure(
                    real_s,
                    predictions.map(|prediction| prediction.stages[id].task_sum_s + LEAST_S),
                ),
                first_round: excess.map(|(real, simulated)| figure(real, simulated)),
                factor: knobs::factor_of(id, [first, now]),
                slot_s: real_s / (stage.tasks as f64).min(slots as f64).max(1.0),
                opaque: catalog.steps.iter().any(is_opaque),
            });
        }
    }
    Ok(figures)
}

fn scale_row_work(scenario: &mut Scenario, job: &mut Multipliers, by: f64) {
    let steps = scenario
        .steps
        .iter_mut()
        .filter(|step| !matches!(step.op, Op::Measured(_)));
    for fit in scenario
        .tables
        .iter_mut()
        .map(|table| &mut table.fit)
        .chain(steps.map(|step| &mut step.fit))
    {
        fit.time = fit.time.map(|time| time * by);
    }
    job.time *= by;
}

/// The time in which no stage runs is linear in the driver's factor, so two runs give it.
fn fit_driver(
    run: &RecordedRun,
    pairings: &[Pairing],
    scenario: &mut Scenario,
) -> Result<(), Problem> {
    let ends_s = || {
        run.stages
            .iter()
            .filter(|stage| !stage.tasks.is_empty())
            .map(|stage| stage.end_s)
    };
    let real_s: f64 = pairings
        .iter()
        .map(|pairing| recorded_spans(run, pairing).idle_s(ends_s()))
        .sum();
    let job = scenario.fit.unwrap_or_default();
    let mut idle_s = |driver: f64| -> Result<f64, Problem> {
        scenario.fit = Some(Multipliers { driver, ..job });
        let prediction = simulate(scenario, false)?;
        let ends_s = |before: usize| {
            prediction.stages[..before]
                .iter()
                .filter(|stage| stage.tasks > 0)
                .map(|stage| stage.start_s + stage.wall_s)
        };
        Ok(pairings
            .iter()
            .map(|pairing| {
                simulated_spans(&prediction, pairing).idle_s(ends_s(pairing.planned.start))
            })
            .sum())
    };
    let (once_s, twice_s) = (idle_s(1.0)?, idle_s(2.0)?);
    let driver = 1.0 + ratio(real_s - once_s, twice_s - once_s);
    scenario.fit = Some(Multipliers {
        driver: driver.clamp(1.0 / LARGEST_DRIVER_FACTOR, LARGEST_DRIVER_FACTOR),
        ..job
    });
    Ok(())
}

/// Scales all task time alike until the queries' stages take their recorded time in all. Returns the last prediction.
fn match_walls(
    run: &RecordedRun,
    pairings: &[Pairing],
    scenario: &mut Scenario,
) -> Result<Prediction, Problem> {
    let real_s: f64 = pairings
        .iter()
        .map(|pairing| recorded_spans(run, pairing).busy_s())
        .sum();
    let tasks = run.totals().tasks_ended.max(1) as usize;
    let trials = (TASKS_IN_TRIALS / tasks) as u32 | 1;
    let options = Options {
        trials: (trials < USUAL_TRIALS).then_some(trials),
        single_node: false,
        ..Options::default()
    };
    let mut prediction = predict(scenario, &options)?;
    for _ in 0..ROUNDS_ON_WALLS {
        let simulated_s: f64 = pairings
            .iter()
            .map(|pairing| simulated_spans(&prediction, pairing).busy_s())
            .sum();
        let (by, mut job) = (
            ((real_s + LEAST_S) / (simulated_s + LEAST_S)).clamp(1.0 / NUDGE, NUDGE),
            scenario.fit.unwrap_or_default(),
        );
        scale_row_work(scenario, &mut job, by);
        scenario
            .steps
            .iter_mut()
            .for_each(|step| step.wait_per_row_s *= by);
        scenario.fit = Some(Multipliers {
            overhead: job.overhead * by,
            warmup: job.warmup * by,
            transfer: job.transfer * by,
            ..job
        });
        prediction = predict(scenario, &options)?;
    }
    Ok(prediction)
}
