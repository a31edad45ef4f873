//! The search over clusters, in rounds that spend more on fewer choices.
//!
//! 1. One machine like today's is tuned, which tells about how many cores and which partitions the goal needs.
//! 2. Every machine is tried at that size, in a few ways if the job is small. Each result is projected to other sizes by Amdahl's law.
//! 3. The most promising have their count searched, and the best of those their executors, partitions and spot share.
//! 4. The best choices and the near misses get every trial.
//!
//! On-demand, spot and local-mode choices go through rounds 3 and 4 apart, so that each has its own best.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::goal::{Figures, Goal};
use super::projection::Rates;
use super::space::{Choice, Host, Partitions, Space};
use super::trials::Trials;
use crate::model::advice::Rules;
use crate::study::Evaluation;
use crate::study::search::{Depth, Search, least_count};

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

    fn probe(&self, goal: Goal) -> Vec<Choice> {
        let (space, today) = (self.space, &self.today.scenario.cluster);
        let hosts: Vec<_> = (0..self.machines_tried())
            .into_par_iter()
            .map(|machine| space.hosts_on(machine))
            .collect();
        let usual: Vec<Host> = hosts
            .iter()
            .filter_map(|hosts| hosts.first().copied())
            .collect();
        let unlikeness = |host: &&Host| {
            let Host::Cluster { machine, .. } = **host else {
                return 0;
            };
            let machine = &space.machines[machine];
            let apart = |one: f64, other: f64| (one / other).ln().abs();
            (1e3 * (apart(machine.vcpus.into(), today.machine.vcpus.into())
                + apart(machine.memory_bytes, today.machine.memory_bytes))) as u64
        };
        let Some(&host) = usual.iter().min_by_key(unlikeness) else {
            return Vec::new();
        };
        let first = self.tuned(goal, self.opened(goal, self.first_choice(host)));
        let cores = first.workers * space.cores(first.host);
        // The others are for machines unlike that one. The likeliest need is for more partitions, where memory is short.
        let mut partitions = space.partitions.clone();
        let count = |partitions| {
            f64::from(
                space
                    .partition_count(Choice {
                        partitions,
                        ..first
                    })
                    .unwrap_or(self.today.scenario.conf.shuffle_partitions),
            )
        };
        let unlikeliness = |it| {
            if it == first.partitions {
                -1.0
            } else {
                (count(it) / (space.rules.optimize.partition_factor * count(first.partitions)))
                    .ln()
                    .abs()
            }
        };
        partitions.sort_by(|&one, &other| unlikeliness(one).total_cmp(&unlikeliness(other)));
        let each = (self.affordable.min(self.space.rules.effort.most_probes) / usual.len()).max(1);
        let on_machine = |hosts: &Vec<Host>| {
            let with_each = |&host| {
                partitions.iter().map(move |&partitions| Choice {
                    host,
                    partitions,
                    workers: space.workers_for(host, cores),
                    ..first
                })
            };
            hosts
                .iter()
                .flat_map(with_each)
                .take(each)
                .collect::<Vec<_>>()
        };
        hosts
            .par_iter()
            .flat_map(on_machine)
            .filter(|&choice| self.trials.sketch(choice).is_some())
            .collect()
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
        let kind_of = |choice: Choice| {
            if space.is_local(choice.host) {
                2
            } else {
                usize::from(choice.spot_percent != ends[0])
            }
        };
        let tried = self.trials.tried();
        let of_kind = |kind| {
            tried
                .iter()
                .copied()
                .filter(|(choice, _)| kind_of(*choice) == kind)
                .collect()
        };
        (0..3)
            .into_par_iter()
            .filter_map(|kind| self.verified(goal, of_kind(kind)))
            .collect()
    }

    /// Each machine's best probe as `change` makes it, at the count that its projection says is best, best first.
    pub fn promising(&self, goal: Goal, change: impl Fn(Choice) -> Choice + Sync) -> Vec<Choice> {
        let project = |&probe: &Choice| {
            let (sketch, choice) = (self.trials.sketch(probe)?, change(probe));
            let rates = match choice.spot_percent == probe.spot_percent {
                _ if self.space.is_local(choice.host) => Rates {
                    driver: 0.0,
                    ..sketch.rates
                },
                true => sketch.rates,
                false => self.trials.rates(choice)?,
            };
            let rank = |workers| {
                goal.rank(
                    sketch.projected(probe.workers, workers, rates),
                    self.space.rules,
                )
            };
            let workers = least_count(
                choice.workers,
                self.space.most_workers(choice.host),
                1.0,
                rank,
            );
            Some((rank(workers), Choice { workers, ..choice }))
        };
        let mut ranked: Vec<_> = self.probes.par_iter().filter_map(project).collect();
        ranked.sort_by(|one, other| one.0.order(&other.0));
        let mut machines = BTreeSet::new();
        ranked.retain(|(_, choice)| machines.insert(choice.host.machine()));
        ranked.into_iter().map(|(_, choice)| choice).collect()
    }

    fn sized(&self, goal: Goal, depth: Depth, choice: Choice, stride: f64) -> Choice {
        let rank = |workers| self.trials.rank(goal, depth, Choice { workers, ..choice });
        Choice {
            workers: least_count(
                choice.workers,
                self.space.most_workers(choice.host),
                stride,
                rank,
            ),
            ..choice
        }
    }

    /// The best count depends on the partitions, so a search that starts far from the goal sizes the cluster for each.
    fn opened(&self, goal: Goal, start: Choice) -> Choice {
        if self.affordable < self.space.rules.effort.most_shortlisted {
            return start;
        }
        let size = |&partitions| {
            self.sized(
                goal,
                Depth::Quick,
                Choice {
                    partitions,
                    ..start
                },
                1.0,
            )
        };
        let sized: Vec<_> = self.space.partitions.par_iter().map(size).collect();
        self.trials.best_first(goal, sized)[0]
    }

    /// Changes one thing at a time, and the count after each, until nothing gains.
    fn tuned(&self, goal: Goal, start: Choice) -> Choice {
        let space = self.space;
        let hosts = match start.host {
            Host::Cluster { machine, .. } => space.hosts_on(machine),
            host => vec![host],
        };
        // A search that starts without spot nodes stays so, as its best is reported too.
        let spot_percents = match start.spot_percent == space.spot_percents[0] {
            true => &space.spot_percents[..1],
            false => &space.spot_percents[1..],
        };
        let mut best = self.sized(goal, Depth::Quick, start, 1.0);
        loop {
            let before = best;
            for lever in 0..3 {
                let others: Vec<Choice> = match lever {
                    0 => space
                        .partitions
                        .iter()
                        .map(|&partitions| Choice { partitions, ..best })
                        .collect(),
                    1 => hosts.iter().map(|&host| Choice { host, ..best }).collect(),
                    _ => spot_percents
                        .iter()
                        .map(|&spot_percent| Choice {
                            spot_percent,
                            ..best
                        })
                        .collect(),
                };
                let better = self.trials.best_first(goal, [vec![best], others].concat())[0];
                best = self.sized(goal, Depth::Quick, better, WIDE_STRIDE);
            }
            if best == before || self.affordable < self.space.rules.effort.most_shortlisted {
                return best;
            }
        }
    }

    /// Rounds of tasks make cost a saw blade over the count, in whose teeth a descent can stop.
    fn look_around(&self, choice: Choice) {
        let effort = &self.space.rules.effort;
        let reach = effort
            .most_neighbours
            .min((self.affordable / effort.looks_per_neighbour) as u32);
        let counts = choice.workers.saturating_sub(reach).max(1)
            ..=choice
                .workers
                .saturating_add(reach)
                .min(self.space.most_workers(choice.host));
        counts
            .into_par_iter()
            .for_each(|workers| _ = self.trials.sketch(Choice { workers, ..choice }));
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
