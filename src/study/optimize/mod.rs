//! What to buy: the cheapest cluster that meets a deadline at p90, or the fastest within a cost.

mod explorer;
mod floor;
mod frontier;
mod goal;
mod one_machine;
mod projection;
mod space;
mod trials;

use std::sync::Arc;

use rayon::prelude::*;

pub use floor::Floor;
pub use goal::{Figures, Goal};
pub use space::Limits;

use super::search::{Depth, Search, partitions_key};
use super::{Error, Evaluation};
use crate::model::advice::Rules;
use crate::notes::Problem;
use crate::predict::{Options, SingleNodeEstimate};
use crate::scenario::{Override, Source};
use crate::spark::size_setting;
use crate::units::GIB;
use explorer::Explorer;
use space::{Choice, Partitions, Space};

const HEAP_KEY: &str = "spark.executor.memory";

#[derive(Clone, Debug)]
pub struct Optimum {
    pub goal: Goal,
    /// No goal was given, so the deadline is today's runtime at p90.
    pub keeps_todays_runtime: bool,
    pub today: Plan,
    /// With Spark: the best that meets the goal, or else the nearest to it.
    pub best: Plan,
    /// The best without spot nodes, when `best` has some and this meets the goal too.
    pub on_demand: Option<Plan>,
    /// The best or nearest with DuckDB or Polars.
    pub one_machine: Option<SingleNodeEstimate>,
    /// Why `best` does not meet the goal, if it does not.
    pub floor: Option<Floor>,
    /// Fastest first.
    pub frontier: Vec<Plan>,
    /// One trial of each choice that the search looked at.
    pub tried: Vec<Figures>,
    pub machines_tried: usize,
    pub machines_offered: usize,
}

/// One way to run the job with Spark.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Passed to `--set`, these give `evaluation` again.
    pub set: Vec<Override>,
    pub evaluation: Arc<Evaluation>,
}

impl Optimum {
    /// An empty `goal` is taken from `[budget]`, or else is today's runtime. `on_trial` is called for each choice simulated.
    pub fn find(
        source: &Source,
        goal: Goal,
        limits: &Limits,
        options: &Options,
        on_trial: &(dyn Fn() + Sync),
    ) -> Result<Self, Error> {
        let search = Search::new(source, options);
        let today = Arc::new(search.look(Depth::Full, &[])?);
        let (goal, keeps_todays_runtime) = completed(goal, &today)?;
        let space =
            Space::of_today(source, &today.scenario, &today.prediction, limits).with_catalog()?;
        let explorer = Explorer::new(search, &space, &today, goal, on_trial);
        let mut plans = ranked(search, &explorer, goal);
        let first = plans.first().ok_or_else(|| {
            Problem::new(
                "optimize",
                "the job's executors fit no machine within these limits",
                "allow more machines or other executor cores",
            )
        })?;
        let plan = |choice| {
            Some((
                choice,
                Plan::of(explorer.space, choice, explorer.trials.full(choice)?).rounded(
                    search,
                    explorer.space,
                    goal,
                ),
            ))
        };
        let frontier: Vec<_> = frontier::choices(&explorer, goal, first.0)
            .into_par_iter()
            .filter_map(plan)
            .collect();
        // Drawing the frontier can turn up a better choice still.
        plans.extend(frontier.iter().cloned());
        sort(&mut plans, goal, space.rules);
        let (choice, best) = plans[0].clone();
        let has_spot = |plan: &Plan| plan.evaluation.scenario.cluster.faults.spot_nodes > 0;
        let mut on_demand = plans
            .into_iter()
            .map(|it| it.1)
            .filter(|plan| !has_spot(plan) && goal.is_met_by(plan.figures()));
        let is_largest = choice.workers == explorer.space.most_workers(choice.host);
        Ok(Self {
            goal,
            keeps_todays_runtime,
            on_demand: on_demand.next().filter(|_| has_spot(&best)),
            one_machine: one_machine::best(search, &today.scenario, goal, limits),
            floor: (!goal.is_met_by(best.figures())).then(|| floor::of(goal, &best, is_largest)),
            frontier: frontier::distinct(
                frontier.into_iter().map(|it| it.1).collect(),
                &best,
                space.rules,
            ),
            tried: explorer.trials.tried().into_iter().map(|it| it.1).collect(),
            machines_tried: explorer.machines_tried(),
            machines_offered: space.machines.len(),
            today: Plan {
                set: Vec::new(),
                evaluation: Arc::clone(&today),
            },
            best,
        })
    }

    /// One machine, when it meets the goal and does better than Spark.
    pub fn winning_machine(&self) -> Option<&SingleNodeEstimate> {
        let rules = &self.today.evaluation.scenario.model.advice;
        let wins = |figures| {
            self.goal.is_met_by(figures)
                && self.goal.order(figures, self.best.figures(), rules).is_lt()
        };
        self.one_machine
            .as_ref()
            .filter(|estimate| wins(Figures::of_one_machine(estimate)))
    }

    pub fn is_met(&self) -> bool {
        self.floor.is_none() || self.winning_machine().is_some()
    }
}

/// The cheapest count of today's machine that meets `goal`; failing that, the best of a few others, which may not meet it.
pub(super) fn sized_for(
    source: &Source,
    goal: Goal,
    options: &Options,
) -> Result<Option<Plan>, Error> {
    let (search, limits) = (
        Search::new(source, options),
        Limits {
            spot_shares: vec![0.0],
            ..Limits::default()
        },
    );
    let today = search.look(Depth::Quick, &[])?;
    let space = || Space::of_today(source, &today.scenario, &today.prediction, &limits);
    let best = |space: Space| {
        ranked(
            search,
            &Explorer::new(search, &space, &today, goal, &|| ()),
            goal,
        )
        .into_iter()
        .next()
        .map(|it| it.1)
    };
    Ok(match best(space()) {
        Some(plan) if goal.is_met_by(plan.figures()) && plan.figures().is_safe() => Some(plan),
        _ => {
            let mut catalog = space().with_catalog()?;
            catalog
                .machines
                .truncate(catalog.rules.effort.capacity_machines);
            best(catalog)
        }
    })
}

fn ranked(search: Search, explorer: &Explorer, goal: Goal) -> Vec<(Choice, Plan)> {
    let bests = explorer.best_of_each_kind(goal).into_iter();
    let mut plans: Vec<_> = bests
        .map(|(choice, evaluation)| {
            (
                choice,
                Plan::of(explorer.space, choice, evaluation).rounded(search, explorer.space, goal),
            )
        })
        .collect();
    sort(&mut plans, goal, explorer.space.rules);
    plans
}

fn sort(plans: &mut [(Choice, Plan)], goal: Goal, rules: &Rules) {
    plans.sort_by(|one, other| goal.order(one.1.figures(), other.1.figures(), rules));
}

fn completed(goal: Goal, today: &Evaluation) -> Result<(Goal, bool), Problem> {
    let budget = &today.scenario.budget;
    let stated = [
        goal,
        Goal {
            deadline_s: budget.deadline_s,
            cost_usd: budget.cost_usd,
        },
    ];
    match stated.into_iter().find(|goal| *goal != Goal::default()) {
        Some(goal) => Ok((goal, false)),
        None if today.prediction.failure.is_some() => Err(Problem::new(
            "--deadline",
            "the job fails as it stands, so it has no runtime to keep",
            "give --deadline or --max-cost",
        )),
        None => Ok((
            Goal {
                deadline_s: Some(today.prediction.runtime_s.p90),
                cost_usd: None,
            },
            true,
        )),
    }
}

impl Plan {
    fn of(space: &Space, choice: Choice, evaluation: Arc<Evaluation>) -> Self {
        let mut set = space.overrides(choice);
        // The search leaves the heap to the machine, and a person wants to see it.
        for heap in set.iter_mut().filter(|it| it.key == HEAP_KEY) {
            heap.value = size_setting(evaluation.scenario.cluster.executor.heap_bytes);
        }
        Self { set, evaluation }
    }

    /// With a heap of whole GiB, where that loses next to nothing.
    fn rounded(self, search: Search, space: &Space, goal: Goal) -> Self {
        let heap_bytes = self.evaluation.scenario.cluster.executor.heap_bytes;
        let whole_bytes = (heap_bytes / GIB).floor() * GIB;
        let is_near = whole_bytes < heap_bytes
            && whole_bytes >= heap_bytes * (1.0 - space.rules.optimize.heap_rounding);
        let mut set = self.set.clone();
        let Some(heap) = set.iter_mut().find(|it| is_near && it.key == HEAP_KEY) else {
            return self;
        };
        heap.value = size_setting(whole_bytes);
        let rounded = match self.simpler(search, goal, set) {
            Some(rounded) if space.partitions.contains(&Partitions::AsWritten) => rounded,
            rounded => return rounded.unwrap_or(self),
        };
        // Under that heap, today's partitions may serve as well after all.
        let mut set = rounded.set.clone();
        set.retain(|it| it.key != partitions_key(&rounded.evaluation.scenario));
        let has_own = set.len() < rounded.set.len();
        has_own
            .then(|| rounded.simpler(search, goal, set))
            .flatten()
            .unwrap_or(rounded)
    }

    /// The plan with these settings instead, if it serves the goal as well.
    fn simpler(&self, search: Search, goal: Goal, set: Vec<Override>) -> Option<Self> {
        let evaluation = Arc::new(search.look(Depth::Full, &set).ok()?);
        goal.is_served_as_well(
            Figures::of(&evaluation),
            self.figures(),
            &evaluation.scenario.model.advice,
        )
        .then_some(Self { set, evaluation })
    }

    pub fn figures(&self) -> Figures {
        Figures::of(&self.evaluation)
    }

    /// The count that a shuffle starts with, if the job has one.
    pub fn partitions(&self) -> Option<u32> {
        let conf = &self.evaluation.scenario.conf;
        let initial = conf
            .adaptive
            .as_ref()
            .and_then(|adaptive| adaptive.initial_partitions);
        (self.evaluation.prediction.exchanges > 0)
            .then_some(initial.unwrap_or(conf.shuffle_partitions))
    }

    /// Spark's own settings for this plan, in a form that Spark accepts.
    pub fn spark_settings(&self) -> Vec<Override> {
        let scenario = &self.evaluation.scenario;
        let cluster = &scenario.cluster;
        let heap = size_setting(cluster.executor.heap_bytes);
        let mut settings = Vec::new();
        let mut put = |key: &str, value: &dyn ToString| {
            settings.push(Override::new(format!("spark.{key}"), value.to_string()))
        };
        if cluster.local {
            put("master", &format!("local[{}]", cluster.executor.cores));
            put("driver.memory", &heap);
        } else {
            put("dynamicAllocation.enabled", &cluster.dynamic.is_some());
            put(
                if cluster.dynamic.is_some() {
                    "dynamicAllocation.maxExecutors"
                } else {
                    "executor.instances"
                },
                &cluster.executors,
            );
            put("executor.cores", &cluster.executor.cores);
            put("executor.memory", &heap);
        }
        settings.extend(
            self.partitions()
                .map(|count| Override::new(partitions_key(scenario), count)),
        );
        settings
    }
}
