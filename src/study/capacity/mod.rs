//! When it will break: the growth of the data at which each limit is first passed.
//!
//! The job is predicted at 1, 2, 5, 10... times today's data, until it fails or grows too large to simulate quickly. Each
//! limit's edge is then bisected between the two sizes around it.

mod forecast;
mod limit;

use rayon::prelude::*;

pub use forecast::Forecast;
pub use limit::LimitKind;

use super::optimize::{Goal, Plan, sized_for};
use super::search::{Depth, Search, edge, has_measured_steps};
use super::{Error, Evaluation, single_node_ranking};
use crate::model::advice::Rules;
use crate::notes::Problem;
use crate::predict::{Options, SingleNodeEstimate};
use crate::scenario::{Override, Source};

#[derive(Clone, Debug)]
pub struct Capacity {
    /// Today first, then ever larger.
    pub sizes: Vec<Size>,
    /// The job at each limit that lies between `sizes`, and just short of failing.
    pub at_limits: Vec<Size>,
    /// Those that apply to the job, soonest first; the ones never reached come last.
    pub limits: Vec<Limit>,
    /// `[budget]`'s deadline, or else a little over today's runtime at p90. `None` when there is neither.
    pub target_s: Option<f64>,
    pub clusters: Vec<Needed>,
    /// `None` when no single-machine engine can be estimated.
    pub crossover: Option<Crossover>,
    pub forecast: Option<Forecast>,
}

/// The job at `growth` times today's data.
#[derive(Clone, Debug)]
pub struct Size {
    pub growth: f64,
    pub evaluation: Evaluation,
    depth: Depth,
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub kind: LimitKind,
    /// The least growth that passes it: 1 if the job already does, and `None` if none of the sizes does.
    pub growth: Option<f64>,
    /// What happens there.
    pub detail: String,
}

/// The cluster for one size.
#[derive(Clone, Debug)]
pub struct Needed {
    pub growth: f64,
    /// The cheapest that meets the target, or else the nearest. `None` when the job is too large to simulate.
    pub plan: Option<Plan>,
    pub meets_target: bool,
}

#[derive(Clone, Debug)]
pub struct Crossover {
    pub one_machine_wins_today: bool,
    /// The size nearest today's at which the other one wins, and the largest at which one machine does.
    pub growth: Option<f64>,
    /// The engine and machine there, or at the last size looked at.
    pub estimate: SingleNodeEstimate,
}

impl Capacity {
    /// `most_growth` of `None` stops where the job would take long to simulate.
    pub fn find(
        source: &Source,
        most_growth: Option<f64>,
        forecast: Option<Forecast>,
        options: &Options,
    ) -> Result<Self, Error> {
        let search = Search::new(source, options).with_single_node();
        let today = search.look(Depth::Full, &[])?;
        if !today.scenario.tables.iter().any(|table| table.grows)
            && !has_measured_steps(&today.scenario)
        {
            return Err(Problem::new(
                "tables",
                "no table grows",
                "remove `grows = false` from those that do",
            )
            .into());
        }
        let model = today.scenario.model.clone();
        let rules = &model.advice;
        let growing = Growing {
            search,
            rules,
            scale: today.scenario.scale,
        };
        let sizes = growing.sizes(today, most_growth);
        let today = &sizes[0].evaluation;
        let todays_s = today
            .prediction
            .failure
            .is_none()
            .then_some(today.prediction.runtime_s.p90 * (1.0 + rules.capacity.slack));
        let target_s = today.scenario.budget.deadline_s.or(todays_s);

        let kinds = LimitKind::ALL
            .into_par_iter()
            .filter(|kind| kind.applies_to(today));
        let mut limits: Vec<_> = kinds.map(|kind| growing.limit(kind, &sizes)).collect();
        limits.sort_by(|one, other| {
            one.growth
                .unwrap_or(f64::INFINITY)
                .total_cmp(&other.growth.unwrap_or(f64::INFINITY))
        });
        let goal = Goal {
            deadline_s: Some(target_s.unwrap_or(f64::INFINITY)),
            cost_usd: None,
        };
        let clusters = rules
            .capacity
            .sized_at
            .par_iter()
            .map(|&growth| growing.needed(growth, goal, options))
            .collect();
        Ok(Self {
            crossover: growing.crossover(comparable(&sizes)),
            at_limits: growing.at_limits(&limits, &sizes),
            sizes,
            limits,
            target_s,
            clusters,
            forecast,
        })
    }

    pub fn today(&self) -> &Evaluation {
        &self.sizes[0].evaluation
    }

    /// The sizes at which one machine is set against Spark.
    pub fn comparable_sizes(&self) -> &[Size] {
        comparable(&self.sizes)
    }

    /// The largest size that was looked at.
    pub fn horizon(&self) -> &Size {
        &self.sizes[self.sizes.len() - 1]
    }

    /// The first limit that is more than a slowdown or a warning, or else the first of those.
    pub fn first_break(&self) -> Option<&Limit> {
        let reached = || self.limits.iter().filter(|limit| limit.growth.is_some());
        let breaks = |limit: &&Limit| {
            !matches!(
                limit.kind,
                LimitKind::Spill | LimitKind::Broadcast | LimitKind::Risk
            )
        };
        reached()
            .find(breaks)
            .or_else(|| reached().find(|limit| limit.growth > Some(1.0)))
    }
}

/// A job that fails on today's cluster would get a larger one, so its failure is no win for one machine.
fn comparable(sizes: &[Size]) -> &[Size] {
    &sizes[..sizes
        .iter()
        .filter(|size| size.evaluation.prediction.failure.is_none())
        .count()
        .max(1)]
}

struct Growing<'a> {
    search: Search<'a>,
    rules: &'a Rules,
    /// Today's.
    scale: f64,
}

/// 2, 5, 10, 20, 50 and so on.
fn round_growths() -> impl Iterator<Item = f64> {
    (0..).flat_map(|power| [2.0, 5.0, 10.0].map(|step| step * 10f64.powi(power)))
}

impl Growing<'_> {
    fn overrides(&self, growth: f64) -> [Override; 1] {
        [Override::new("scale", self.scale * growth)]
    }

    /// `None` past the simulator's limits.
    fn at(&self, depth: Depth, growth: f64) -> Option<Evaluation> {
        self.search.look(depth, &self.overrides(growth)).ok()
    }

    fn sizes(&self, today: Evaluation, most_growth: Option<f64>) -> Vec<Size> {
        let most = most_growth.unwrap_or(self.rules.capacity.most_growth);
        let mut sizes = vec![Size {
            growth: 1.0,
            evaluation: today,
            depth: Depth::Full,
        }];
        for growth in round_growths()
            .take_while(|&growth| growth < most)
            .chain([most])
        {
            let last = &sizes[sizes.len() - 1].evaluation.prediction;
            let is_slow = most_growth.is_none()
                && sizes.len() > 1
                && last.tasks > self.rules.effort.capacity_tasks;
            let depth = if last.tasks > self.rules.effort.one_trial_from_tasks {
                Depth::Quick
            } else {
                Depth::Full
            };
            let next = (last.failure.is_none() && !is_slow)
                .then(|| self.at(depth, growth))
                .flatten();
            let Some(evaluation) = next else { break };
            sizes.push(Size {
                growth,
                evaluation,
                depth,
            });
        }
        sizes
    }

    /// A job that has failed passes no other limit, so the search for one ends at the failure.
    fn limit(&self, kind: LimitKind, sizes: &[Size]) -> Limit {
        let today = &sizes[0].evaluation;
        // Without lost nodes, only time and cost differ between trials.
        let varies = matches!(kind, LimitKind::Deadline | LimitKind::Cost)
            || today.scenario.cluster.faults.spot_nodes > 0;
        let ends_search =
            |it: &Evaluation| kind.passed(today, it).is_some() || it.prediction.failure.is_some();
        let found = sizes
            .iter()
            .position(|size| ends_search(&size.evaluation))
            .and_then(|index| {
                let Some(below) = index.checked_sub(1) else {
                    return Some((1.0, kind.passed(today, today)?));
                };
                let depth = if varies {
                    sizes[index].depth
                } else {
                    Depth::Quick
                };
                let holds = |growth| self.at(depth, growth).is_none_or(|it| ends_search(&it));
                let growth = edge(
                    sizes[below].growth,
                    sizes[index].growth,
                    self.rules.capacity.precision,
                    holds,
                );
                Some((growth, kind.passed(today, &self.at(depth, growth)?)?))
            });
        Limit {
            kind,
            growth: found.as_ref().map(|it| it.0),
            detail: found.map(|it| it.1).unwrap_or_default(),
        }
    }

    fn at_limits(&self, limits: &[Limit], sizes: &[Size]) -> Vec<Size> {
        let failure = limits.iter().filter(|it| it.kind == LimitKind::Failure);
        let short_of_failing =
            failure.filter_map(|it| Some(it.growth? / (1.0 + 2.0 * self.rules.capacity.precision)));
        let passed = limits.iter().filter_map(|it| it.growth);
        let mut growths: Vec<_> = passed
            .chain(short_of_failing)
            .filter(|&growth| growth > 1.0)
            .collect();
        growths.sort_by(f64::total_cmp);
        growths.dedup();
        let size = |growth: f64| {
            let next = sizes.iter().find(|size| size.growth >= growth);
            let depth = next.filter(|size| size.growth > growth)?.depth;
            Some(Size {
                growth,
                evaluation: self.at(depth, growth)?,
                depth,
            })
        };
        growths.into_par_iter().filter_map(size).collect()
    }

    fn needed(&self, growth: f64, goal: Goal, options: &Options) -> Needed {
        let overrides = self.overrides(growth);
        let grown = self.search.source.with(None, &overrides).ok();
        let mut plan = grown
            .and_then(|source| sized_for(&source, goal, options).ok())
            .flatten();
        if let Some(plan) = &mut plan {
            plan.set.splice(..0, overrides);
        }
        Needed {
            growth,
            meets_target: plan
                .as_ref()
                .is_some_and(|plan| goal.is_met_by(plan.figures())),
            plan,
        }
    }

    fn crossover(&self, sizes: &[Size]) -> Option<Crossover> {
        let today = &sizes[0].evaluation;
        let best = |it: &Evaluation| {
            single_node_ranking(&it.prediction)
                .first()
                .map(|&estimate| estimate.clone())
        };
        let mut estimate = best(today).filter(|_| !has_measured_steps(&today.scenario))?;
        let wins_at = |growth| {
            self.at(Depth::Quick, growth)
                .is_some_and(|it| winner(&it).is_some())
        };
        let one_machine_wins_today = winner(today).is_some();
        let around = if one_machine_wins_today {
            sizes
                .windows(2)
                .find(|pair| winner(&pair[1].evaluation).is_none())
                .map(|pair| (pair[1].growth, pair[0].growth))
        } else {
            let smaller = || {
                round_growths()
                    .map(f64::recip)
                    .take_while(|&growth| growth >= self.rules.capacity.least_growth)
            };
            [1.0]
                .into_iter()
                .chain(smaller())
                .zip(smaller())
                .find(|&(_, growth)| wins_at(growth))
        };
        let growth =
            around.map(|(loses, wins)| edge(loses, wins, self.rules.capacity.precision, wins_at));
        let there = growth.and_then(|growth| self.at(Depth::Quick, growth));
        let last = one_machine_wins_today.then(|| &sizes[sizes.len() - 1].evaluation);
        if let Some(winner) = there.as_ref().or(last).and_then(winner) {
            estimate = winner.clone();
        }
        Some(Crossover {
            one_machine_wins_today,
            growth,
            estimate,
        })
    }
}

/// The engine that beats Spark on one machine: it costs no more, and ends no later or within the deadline.
fn winner(evaluation: &Evaluation) -> Option<&SingleNodeEstimate> {
    let spark = &evaluation.prediction;
    single_node_ranking(spark).into_iter().find(|it| {
        let is_in_time = it.runtime_s.p50
            <= spark
                .runtime_s
                .p50
                .max(evaluation.scenario.budget.deadline_s.unwrap_or_default());
        it.failure.is_none()
            && (spark.failure.is_some() || (is_in_time && it.cost_usd.p50 <= spark.cost_usd.p50))
    })
}
