//! Steps to stages, by Spark's own rules.
//!
//! 1. [`logical`] makes a tree for each action, pushes filters down, prunes columns and sizes every node.
//! 2. [`physical`] picks joins and aggregates, and adds the exchanges and sorts that they need.
//! 3. [`stages`] cuts the tree at its exchanges and costs every task, with [`adaptive`] deciding how each finished
//!    shuffle is read.
//!
//! AQE's decisions follow from sizes alone, so one plan serves every trial.

mod adaptive;
mod explain;
mod facts;
mod file_packing;
pub mod logical;
mod measured;
mod physical;
mod stages;

pub use facts::*;
pub use measured::{arrivals_s, missed_share};
pub use stages::{Stage, StageRole, parallelism};

use crate::billing::Requests;
use crate::model::Multipliers;
use crate::notes::{Assumption, Problem};
use crate::scenario::Scenario;

pub struct Plan {
    pub stages: Vec<Stage>,
    /// The driver's time before the first stage is submitted, and after the last has ended.
    pub lead_s: f64,
    pub tail_s: f64,
    pub requests: Requests,
    pub facts: PlanFacts,
    pub assumptions: Vec<Assumption>,
    pub logical: logical::Job,
    queries: Vec<physical::Physical>,
    /// What AQE did to a physical node, by its id.
    remarks: Vec<(usize, String)>,
}

/// Plans every action of a job, in order. `fit` scales the model's constants.
pub fn plan(scenario: &Scenario, fit: Multipliers) -> Result<Plan, Problem> {
    let mut assumptions = Vec::new();
    let logical = logical::Job::of(scenario, &mut assumptions)?;
    // What a step does to the rows matters more than a table's own guesses, which were made first.
    assumptions.sort_by_key(|guess| guess.key.starts_with("tables."));
    let mut planner = physical::Planner::new(scenario, &logical.layouts);
    let queries: Vec<_> = logical
        .actions
        .iter()
        .map(|action| planner.plan(action))
        .collect();

    let mut builder = stages::Builder::new(scenario, &logical, fit);
    builder.open_tables()?;
    let mut remaining = queries.iter();
    let mut replay = measured::Replay::new(&mut builder);
    for (index, step) in scenario.steps.iter().enumerate() {
        if let Some(query) = (step.enabled && step.op.is_action())
            .then(|| remaining.next())
            .flatten()
        {
            builder.run_action(query)?;
        }
        replay.pass(&mut builder, index)?;
    }
    replay.finish(&mut builder);
    let built = builder.finish()?;
    assumptions.extend(measured::assumptions(scenario, &built.stages));
    Ok(Plan {
        stages: built.stages,
        lead_s: built.lead_s,
        tail_s: built.tail_s,
        requests: built.requests,
        facts: built.facts,
        remarks: built.remarks,
        assumptions,
        logical,
        queries,
    })
}
