//! The search over clusters, in rounds that spend more on fewer choices.
//!
//! 1. One machine like today's is tuned, which tells about how many cores and which partitions the goal needs.
//! 2. Every machine is tried at that size, in a few ways if the job is small. Each result is projected to other sizes by Amdahl's law.
//! 3. The most promising have their count searched, and the best of those their executors, partitions and spot share.
//! 4. The best choices and the near misses get every trial.
//!
//! On-demand, spot and local-mode choices go through rounds 3 and 4 apart, so that each has its own best.

mod descent;
mod probes;

use std::sync::Arc;

use rayon::prelude::*;

use super::choice::{Choice, Host, Partitions};
use super::goal::{Figures, Goal};
use super::space::Space;
use super::trials::Trials;
use crate::model::advice::Rules;
use crate::study::Evaluation;
use crate::study::search::{Depth, Search};

/// The first step of a search on the count of workers: far from the answer, and near it.
const WIDE_STRIDE: f64 = 0.25;
const FINE_STRIDE: f64 = 0.05;

pub struct Explorer<'a> {
    pub space: &'a Space<'a>,
    pub trials: Trials<'a>,
    today: &'a Evaluation,
    /// How many one-trial runs of this job the first round may take.
    affordable: usize,
    /// Round 2's choices.
    probes: Vec<Choice>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    LeastSpot,
    MoreSpot,
    Local,
}

fn least(goal: Goal, tried: &[(Choice, Figures)], rules: &Rules) -> Option<Choice> {
    tried
        .iter()
        .min_by(|one, other| goal.order(one.1, other.1, rules))
        .map(|it| it.0)
}

impl<'a> Explorer<'a> {
    /// Runs rounds 1 and 2. `on_trial` is called for each choice that is simulated.
    pub fn new(
        search: Search<'a>,
        space: &'a Space<'a>,
        today: &'a Evaluation,
        goal: Goal,
        on_trial: &'a (dyn Fn() + Sync),
    ) -> Self {
        // A choice may have many more partitions than the job has today.
        let tasks = today.prediction.tasks + u64::from(space.most_partitions());
        let mut explorer = Self {
            space,
            trials: Trials::new(search, space, on_trial),
            today,
            affordable: (space.rules.effort.optimize_tasks / tasks.max(1)) as usize,
            probes: Vec::new(),
        };
        explorer.probes = explorer.probe(goal);
        explorer
    }

    /// With as many cores as today, and as few spot nodes as are allowed.
    fn first_choice(&self, host: Host) -> Choice {
        let space = self.space;
        let workers = space.workers_for(host, self.today.scenario.cluster.slots());
        Choice {
            host,
            workers,
            partitions: space.partitions[0],
            spot_percent: space.spot_percents[0],
        }
    }

    /// Rounds 3 and 4: the best choice with the least spot share that is allowed, then with more, then in local mode.
    pub fn best_of_each_kind(&self, goal: Goal) -> Vec<(Choice, Arc<Evaluation>)> {
        let (space, effort) = (self.space, &self.space.rules.effort);
        let in_proportion = |most: usize| {
            (most.saturating_mul(self.affordable) / effort.full_search_looks).clamp(1, most)
        };
        let mut ends = vec![
            space.spot_percents[0],
            space.spot_percents[space.spot_percents.len() - 1],
        ];
        ends.dedup();
        let today = self.first_choice(Host::Today);
        let mut kinds: Vec<Vec<Choice>> = Vec::new();
        for &spot_percent in &ends {
            let mut starts = self.promising(goal, |probe| Choice {
                spot_percent,
                ..probe
            });
            starts.truncate(in_proportion(effort.most_shortlisted) + 1);
            starts.extend(
                (space.has_today() && !space.is_local(Host::Today)).then(|| {
                    self.opened(
                        goal,
                        Choice {
                            spot_percent,
                            ..today
                        },
                    )
                }),
            );
            kinds.push(starts);
        }
        let mut local = Vec::new();
        if space.has_local_mode() {
            local = self.promising(goal, |probe| match probe.host {
                Host::Cluster { machine, .. } => Choice {
                    host: Host::Local { machine },
                    workers: 1,
                    ..probe
                },
                _ => probe,
            });
            local.truncate(in_proportion(effort.most_shortlisted) + 1);
        }
        local.extend((space.has_today() && space.is_local(Host::Today)).then_some(today));
        kinds.push(local);

        kinds.into_par_iter().for_each(|starts| {
            let sized = starts
                .into_par_iter()
                .map(|start| self.sized(goal, Depth::Quick, start, WIDE_STRIDE));
            let mut sized = self.trials.best_first(goal, sized.collect());
            sized.truncate(in_proportion(effort.most_finalists));
            sized
                .into_par_iter()
                .for_each(|start| self.look_around(self.tuned(goal, start)));
        });
        let kind_of = |choice: Choice| match space.is_local(choice.host) {
            true => Kind::Local,
            false if choice.spot_percent == ends[0] => Kind::LeastSpot,
            false => Kind::MoreSpot,
        };
        let tried = self.trials.tried();
        let of_kind = |kind| {
            tried
                .iter()
                .copied()
                .filter(|(choice, _)| kind_of(*choice) == kind)
                .collect()
        };
        [Kind::LeastSpot, Kind::MoreSpot, Kind::Local]
            .into_par_iter()
            .filter_map(|kind| self.verified(goal, of_kind(kind)))
            .collect()
    }

    /// One trial can be a little off either way, so those that just miss are verified beside those that safely meet.
    fn verified(
        &self,
        goal: Goal,
        mut tried: Vec<(Choice, Figures)>,
    ) -> Option<(Choice, Arc<Evaluation>)> {
        let rules = self.space.rules;
        let near_miss = rules.optimize.near_miss;
        let mut choices = vec![least(goal, &tried, rules)?];
        let trials = self.trials.full(choices[0])?.prediction.runs.len();
        let affordable = (self.affordable as f64 * rules.effort.verifying_share) as usize / trials;
        let factors = [1.0 + near_miss, 1.0, 1.0 - near_miss];
        let room = affordable.min(rules.effort.most_verified) / factors.len();
        for factor in factors {
            let eased = goal.eased(factor);
            tried.sort_by(|one, other| eased.order(one.1, other.1, rules));
            choices.extend(tried.iter().take(room.max(1)).map(|it| it.0));
        }
        choices.sort();
        choices.dedup();
        let verify = |choice| Some((choice, self.trials.figures(Depth::Full, choice)?));
        let verified: Vec<_> = choices.into_par_iter().filter_map(verify).collect();
        let mut best = least(goal, &verified, rules)?;
        let may_meet = tried
            .iter()
            .any(|it| goal.eased(1.0 + near_miss).is_met_by(it.1));
        if may_meet && (room > 0 || !verified.iter().any(|it| goal.is_met_by(it.1))) {
            best = self.sized(goal, Depth::Full, best, FINE_STRIDE);
        }
        let best = self.settled(goal, best);
        Some((best, self.trials.full(best)?))
    }

    /// The choice with today's partitions, unless its own gain something.
    pub fn settled(&self, goal: Goal, choice: Choice) -> Choice {
        let plain = Choice {
            partitions: Partitions::AsWritten,
            ..choice
        };
        let full = |choice| self.trials.figures(Depth::Full, choice);
        let serves = self.space.partitions.contains(&plain.partitions)
            && full(plain).zip(full(choice)).is_some_and(|(plain, tuned)| {
                goal.is_served_as_well(plain, tuned, self.space.rules)
            });
        if serves { plain } else { choice }
    }

    pub fn machines_tried(&self) -> usize {
        self.space
            .machines
            .len()
            .min(self.affordable.max(self.space.rules.effort.least_machines))
    }

    pub fn can_afford(&self, trials: usize) -> bool {
        trials <= self.affordable
    }
}
