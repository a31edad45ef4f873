//! The machine on which DuckDB or Polars comes nearest to the goal.

use rayon::prelude::*;

use super::catalog::matches;
use super::goal::{Figures, Goal};
use super::space::Limits;
use crate::cluster::single_node_candidates;
use crate::limits::MAX_SECONDS;
use crate::predict::SingleNodeEstimate;
use crate::scenario::Override;
use crate::study::search::{Depth, Search, edge, removed};
use crate::study::{Evaluation, needs_spark};

pub fn best(
    search: Search,
    today: &Evaluation,
    goal: Goal,
    limits: &Limits,
) -> Option<SingleNodeEstimate> {
    if limits.spark_only || needs_spark(&today.scenario, &today.prediction) {
        return None;
    }
    let today = &today.scenario;
    let (rules, figures) = (&today.model.advice, Figures::of_one_machine);
    let search = search.with_single_node();
    let estimates = |overrides: &[Override]| {
        let all = search
            .look(Depth::Quick, overrides)
            .map(|it| it.prediction.single_node)
            .unwrap_or_default();
        all.into_iter()
            .filter(|estimate| estimate.failure.is_none())
            .collect::<Vec<_>>()
    };
    let least = |all: Vec<SingleNodeEstimate>| {
        all.into_iter()
            .min_by(|one, other| goal.order(figures(one), figures(other), rules))
    };
    if !limits.machines.is_empty() {
        let mut machines = single_node_candidates(&today.cluster, &today.model);
        machines.retain(|machine| {
            limits
                .machines
                .iter()
                .any(|pattern| matches(pattern, &machine.name))
        });
        let on_each = machines
            .par_iter()
            .flat_map(|machine| estimates(&[Override::new("single_node.machine", &machine.name)]));
        return least(on_each.collect());
    }

    // A prediction picks the cheapest machine whose median meets the deadline, so the search is over deadlines.
    let by = |median_s: f64| {
        let mut overrides = removed(search.source, &["single_node.machine"]);
        overrides.push(Override::new("budget.deadline", format!("{median_s}s")));
        estimates(&overrides)
    };
    let cheapest = least(by(MAX_SECONDS))?;
    let (runtime_s, job_s) = (cheapest.runtime_s, cheapest.job_s);
    let startup_s = runtime_s.p50 - job_s.p50;
    let median_s = match goal.deadline_s {
        Some(deadline_s) => {
            (startup_s + (deadline_s - startup_s) * job_s.p50 / job_s.p90).clamp(1.0, MAX_SECONDS)
        }
        None => {
            let is_affordable = |job_s: f64| {
                by(startup_s + job_s)
                    .iter()
                    .any(|it| it.job_s.p50 <= job_s && goal.is_met_by(figures(it)))
            };
            startup_s
                + edge(
                    job_s.p50 / 1e3,
                    job_s.p50,
                    rules.capacity.precision,
                    is_affordable,
                )
        }
    };
    least([vec![cheapest], by(median_s)].concat())
}
