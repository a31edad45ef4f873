//! Which simulated stage stands for which stage of a real run.

use std::collections::HashMap;

use super::Run;
use crate::eventlog::{RecordedRun, Stage};
use crate::import::step_name;
use crate::predict::StageResult;
use crate::scenario::Op;

/// Each recorded stage with its simulated one: a measured step's by name, and of the rest the most alike first.
pub fn paired_stages<'a>(
    log: &'a RecordedRun,
    run: &'a Run,
) -> Vec<(&'a Stage, Option<&'a StageResult>)> {
    let (mut measured, mut described) = (HashMap::new(), Vec::new());
    for model in &run.prediction.stages {
        match model.steps.first().map(|&step| &run.scenario.steps[step]) {
            Some(step) if matches!(step.op, Op::Measured(_)) => {
                measured.insert(step.name.as_str(), model);
            }
            _ => described.push(model),
        }
    }
    let by_name = |stage| (stage, measured.get(step_name(stage).as_str()).copied());
    let mut pairs: Vec<_> = log.stages.iter().map(by_name).collect();
    let mut candidates = Vec::new();
    for (index, &(stage, paired)) in pairs.iter().enumerate() {
        if paired.is_none() && !stage.tasks.is_empty() {
            let start_s = (stage.start_s - log.first_job_s()).max(0.0);
            let distances = described
                .iter()
                .map(|model| distance(stage, start_s, model));
            candidates.extend(
                distances
                    .zip(0..)
                    .map(|(distance, place)| (distance, index, place)),
            );
        }
    }
    candidates.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut unpaired: Vec<_> = described.into_iter().map(Some).collect();
    for (_, index, place) in candidates {
        pairs[index].1 = pairs[index].1.or_else(|| unpaired[place].take());
    }
    pairs
}

/// `start_s` is the recorded stage's, from the first job.
fn distance(stage: &Stage, start_s: f64, model: &StageResult) -> f64 {
    let apart = |real: f64, model: f64| ((real + 1.0) / (model + 1.0)).ln().abs();
    let (real, volumes) = (&stage.totals, &model.volumes);
    apart(stage.planned_tasks.into(), model.tasks as f64)
        + apart(
            real.shuffle_write_records as f64,
            volumes.shuffle_write_records,
        )
        + apart(real.input_records as f64, volumes.input_records)
        + apart(start_s, model.start_s)
}
