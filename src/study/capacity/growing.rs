//! Predicts the job at other sizes, and finds where among them each limit lies.

use rayon::prelude::*;

use super::{Limit, LimitKind, Needed, Size};
use crate::model::advice::Rules;
use crate::predict::Options;
use crate::scenario::Override;
use crate::study::Evaluation;
use crate::study::optimize::{Goal, sized_for};
use crate::study::search::{Depth, Search, edge};

pub struct Growing<'a> {
    pub search: Search<'a>,
    pub rules: &'a Rules,
    /// Today's.
    pub scale: f64,
}

/// 2, 5, 10, 20, 50 and so on.
pub fn round_growths() -> impl Iterator<Item = f64> {
    (0..).flat_map(|power| [2.0, 5.0, 10.0].map(|step| step * 10f64.powi(power)))
}

impl Growing<'_> {
    fn overrides(&self, growth: f64) -> [Override; 1] {
        [Override::new("scale", self.scale * growth)]
    }

    /// `None` past the simulator's limits.
    pub fn at(&self, depth: Depth, growth: f64) -> Option<Evaluation> {
        self.search.look(depth, &self.overrides(growth)).ok()
    }

    pub fn sizes(&self, today: Evaluation, most_growth: Option<f64>) -> Vec<Size> {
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
    pub fn limit(&self, kind: LimitKind, sizes: &[Size]) -> Limit {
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

    pub fn at_limits(&self, limits: &[Limit], sizes: &[Size]) -> Vec<Size> {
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

    pub fn needed(&self, growth: f64, goal: Goal, options: &Options) -> Needed {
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
}
