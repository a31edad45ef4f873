//! A [`RecordedRun`] to a fitted scenario.
//!
//! Each SQL execution is offered to [`sql::describe`]. Every stage that it does not take becomes a `measured` step.
//! Both fill one [`Draft`], whose text is then read like any scenario file, so a log and its import give the same result.

pub mod calibrate;
mod draft;
mod executors;
mod fold;
mod measured;
mod privacy;
mod sequence;
mod site;
mod sql;

use std::sync::Arc;

pub use measured::step_name;

use crate::eventlog::RecordedRun;
use crate::model::Model;
use crate::notes::Problem;
use crate::predict::{Options, Prediction, predict};
use crate::scenario::{Diagnostics, Scenario, Source};
use crate::units;
use draft::{Block, Draft, Value, identifier, numbered};

/// What messages call a scenario that exists only as a log.
pub const IMPORTED_NAME: &str = "the imported scenario";

#[derive(Clone, Debug)]
pub struct Import {
    /// The scenario file.
    pub text: String,
    pub run: RecordedRun,
    /// How many executions became ordinary steps.
    pub described_queries: usize,
    /// What the user should know about the log and about what became of it.
    pub warnings: Vec<String>,
}

/// Writes the scenario of a run, and fits it once.
pub fn import(mut run: RecordedRun, model: &Arc<Model>) -> Result<Import, Diagnostics> {
    if run.stages.iter().all(|stage| stage.tasks.is_empty()) {
        let help = "bring the log of an application that ran a job, or wait until this one has";
        return Err(Diagnostics::new(
            "no task ended in this log, so there is nothing to simulate",
            help,
        ));
    }
    let mut warnings = std::mem::take(&mut run.warnings);
    warnings.extend(fold::to_limit(&mut run));

    let mut draft = Draft::default();
    draft.top.comment = heading(&run, &warnings);
    let placed = site::describe(&run, &mut draft, model, &mut warnings)?;
    let mut unfitted = Vec::new();
    let (written, mut draft) = loop {
        let mut attempt = draft.clone();
        let written = sequence::write(&run, &placed, &unfitted, &mut attempt);
        match &sql::fit(
            &run,
            &written.queries,
            &written.catalog,
            &mut attempt,
            model,
        )[..]
        {
            [] => break (written, attempt),
            missed => unfitted.extend_from_slice(missed),
        }
    };
    warnings.extend(written.warning(&run));
    measured::fit(&run, &written.measured, &mut draft, model)?;
    Ok(Import {
        text: draft.to_string(),
        run,
        described_queries: written.queries.len(),
        warnings,
    })
}

fn heading(run: &RecordedRun, warnings: &[String]) -> String {
    let mut text = format!(
        "Imported from an event log: {} in {}.\nChange any value to ask what if. Each `fit` ties the model to that run, and no edit refits it.",
        units::counted(run.totals().tasks_ended as f64, "task"),
        units::duration(run.job_s()),
    );
    if !warnings.is_empty() {
        // Their text can hold the names of files.
        text.push_str("\nThe import gave warnings, so this may not be the whole of a sound run.");
    }
    text
}

/// The scenario that a draft, or its text, gives.
fn resolve(text: &impl ToString, model: &Arc<Model>) -> Result<Scenario, Diagnostics> {
    Source::parse(IMPORTED_NAME, &text.to_string(), Arc::clone(model))?.resolve()
}

/// One trial of Spark alone, for fitting.
fn simulate(scenario: &Scenario, timeline: bool) -> Result<Prediction, Problem> {
    let options = Options {
        trials: Some(1),
        single_node: false,
        timeline,
        ..Options::default()
    };
    predict(scenario, &options)
}

/// The value below which this share of the values lies; 0 if there are none.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else {
        return 0.0;
    };
    *values
        .select_nth_unstable_by((last as f64 * share).round() as usize, f64::total_cmp)
        .1
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}
