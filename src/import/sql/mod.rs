//! SQL executions whose every plan node is understood, as ordinary tables and steps.
//!
//! 1. [`translate`] turns a recorded plan back into steps, with the rows that its metrics counted.
//! 2. [`statistics`] works out the widths, key counts and hot keys that explain the rest of those metrics.
//! 3. [`counts`] plans the steps again and pins what came out otherwise. It refuses an execution whose recorded stages
//!    the plan still does not give, since a what-if on the wrong plan would mislead.
//! 4. [`times`] fits the model's times to the recorded ones, once the whole scenario is written.

mod catalog;
mod counts;
mod pairing;
mod statistics;
mod text;
mod times;
mod translate;
mod writing;

use std::ops::Range;
use std::sync::Arc;

pub use catalog::Catalog;

use super::{Block, Draft, Value, resolve};
use crate::eventlog::{Outcome, RecordedRun};
use crate::limits::MAX_IMPORTED_SQL_STEPS;
use crate::model::Model;
use crate::scenario::{Fit, Scenario};
use crate::task_cost::MS;
use catalog::Source;

/// An execution that became ordinary steps.
#[derive(Clone, Debug)]
pub struct Query {
    pub execution: usize,
    /// The name of its action, which later measured steps wait for.
    pub action: String,
    /// The names of its `cache` steps, which later measured steps may read.
    pub caches: Vec<String>,
    /// Up to when its steps account for the run. A longer commit than the model's is the driver's own time.
    pub end_s: f64,
    /// Its steps in the catalog.
    steps: Range<usize>,
    /// The recorded stages, each with the tables and steps that are known to have run in it.
    stages: Vec<(usize, Vec<String>)>,
}

/// Appends the execution's tables and steps to the draft and the catalog, ending in an action. If it cannot, it adds
/// none and says why in a short phrase, and the execution's stages become measured steps.
///
/// Executions are offered in order, and only those that succeeded with no other job running beside them. `[spark]` and
/// `[cluster]` are already filled in. Jobs outside any execution, such as those that read a table's schema, are measured
/// steps, and so is the driver's time up to the execution's start.
pub fn describe(
    run: &RecordedRun,
    execution: usize,
    earlier: &mut Catalog,
    draft: &mut Draft,
    model: &Arc<Model>,
) -> Result<Query, String> {
    let recorded = &run.executions[execution];
    let mut stages: Vec<usize> = recorded
        .jobs
        .iter()
        .flat_map(|&job| run.jobs[job].stages.iter().copied())
        .collect();
    stages.sort_unstable();
    stages.dedup();
    stages.retain(|&stage| !run.stages[stage].tasks.is_empty());
    if earlier.steps.len() > MAX_IMPORTED_SQL_STEPS {
        return Err("the scenario has too many steps already".to_owned());
    } else if stages.iter().any(|&stage| {
        run.stages[stage].attempt > 0 || run.stages[stage].outcome != Outcome::Succeeded
    }) {
        return Err("one of its stages failed or ran again".to_owned());
    }
    let mut catalog = earlier.clone();
    let evidence = translate::translate(
        run,
        execution,
        draft,
        &model.constants.evidence,
        &mut catalog,
    )?;
    statistics::infer(run, &evidence, &model.constants, &mut catalog);
    let steps = earlier.steps.len()..catalog.steps.len();
    let seen_in = |stage: usize| {
        let sightings = evidence
            .sightings
            .iter()
            .filter(|sighting| sighting.1 == stage);
        (
            stage,
            sightings
                .map(|sighting| catalog.name_of(sighting.0).to_owned())
                .collect(),
        )
    };
    let mut query = Query {
        execution,
        action: catalog.name_of(Source::Step(steps.end - 1)).to_owned(),
        caches: (catalog.steps[steps.clone()].iter())
            .filter(|step| step.op == "cache")
            .map(|step| step.name.clone())
            .collect(),
        end_s: recorded.end_s,
        stages: stages.iter().copied().map(seen_in).collect(),
        steps,
    };
    let tail_s = counts::reproduce(run, &query, &mut catalog, draft, model)?;
    let last_s = stages
        .iter()
        .map(|&stage| run.stages[stage].end_s)
        .fold(recorded.start_s, f64::max);
    query.end_s = query.end_s.min(last_s + tail_s);
    catalog.write(&catalog.needed_by(query.steps.clone()), draft);
    // A larger table makes dimensions of earlier ones.
    let tables: Vec<_> = (0..catalog.tables.len()).map(Source::Table).collect();
    catalog.write(&tables, draft);
    *earlier = catalog;
    Ok(query)
}

/// Writes `fit` on the queries' tables and steps, and the job-wide `[fit]`. Called once the draft is whole, and before
/// the measured steps are fitted; `[fit]` does not touch those.
///
/// Returns the executions whose times it could not reproduce. If there are any, the draft must be written again
/// without describing them.
pub fn fit(
    run: &RecordedRun,
    queries: &[Query],
    catalog: &Catalog,
    draft: &mut Draft,
    model: &Arc<Model>,
) -> Vec<usize> {
    let mut missed = || {
        let mut scenario = resolve(draft, model).ok()?;
        let pairings = counts::fit_bytes(run, queries, catalog, &mut scenario)
            .ok()?
            .1;
        let missed = times::fit(run, &pairings, catalog, &mut scenario).ok()?;
        write_fits(&scenario, draft);
        Some(missed)
    };
    // Queries that can each be planned may together pass one of the simulator's limits.
    let missed = if queries.is_empty() { None } else { missed() };
    let missed = missed.unwrap_or_else(|| (0..queries.len()).collect());
    missed
        .into_iter()
        .map(|query| queries[query].execution)
        .collect()
}

fn write_fits(scenario: &Scenario, draft: &mut Draft) {
    for (block, table) in draft.tables.iter_mut().zip(&scenario.tables) {
        write_fit(table.fit, block);
    }
    for (block, step) in draft.steps.iter_mut().zip(&scenario.steps) {
        if step.wait_per_row_s > 0.0 {
            let wait = format!("{}ms", Value::number(step.wait_per_row_s / MS));
            block.explain("wait_per_row", wait, "its tasks were mostly off the CPU");
        }
        write_fit(step.fit, block);
    }
    "Factors on the model. Work that a change creates takes `time` and `shuffle` from here."
        .clone_into(&mut draft.fit.comment);
    for (key, factor) in scenario.fit.unwrap_or_default().named() {
        draft.fit.set(key, Value::number(factor));
    }
}

fn write_fit(fit: Fit, block: &mut Block) {
    let factors = [
        ("time", fit.time),
        ("shuffle", fit.shuffle),
        ("output", fit.output),
    ];
    let factors: Vec<_> = factors
        .into_iter()
        .filter_map(|(key, factor)| Some((key, Value::number(factor?))))
        .collect();
    if !factors.is_empty() {
        block.set("fit", Value::table(factors));
    }
}
