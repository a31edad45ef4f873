//! Improves one choice, a step at a time.

use rayon::prelude::*;

use super::{Explorer, WIDE_STRIDE};
use crate::study::optimize::choice::{Choice, Host};
use crate::study::optimize::goal::Goal;
use crate::study::search::{Depth, least_count};

impl Explorer<'_> {
    /// With the best count of workers.
    pub(super) fn sized(&self, goal: Goal, depth: Depth, choice: Choice, stride: f64) -> Choice {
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
    pub(super) fn opened(&self, goal: Goal, start: Choice) -> Choice {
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
    pub(super) fn tuned(&self, goal: Goal, start: Choice) -> Choice {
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
        let best_of = |best: Choice, others: Vec<Choice>| {
            let better = self.trials.best_first(goal, [vec![best], others].concat())[0];
            self.sized(goal, Depth::Quick, better, WIDE_STRIDE)
        };
        let mut best = self.sized(goal, Depth::Quick, start, 1.0);
        loop {
            let before = best;
            let with = |&partitions| Choice { partitions, ..best };
            best = best_of(best, space.partitions.iter().map(with).collect());
            let with = |&host| Choice { host, ..best };
            best = best_of(best, hosts.iter().map(with).collect());
            let with = |&spot_percent| Choice {
                spot_percent,
                ..best
            };
            best = best_of(best, spot_percents.iter().map(with).collect());
            if best == before || self.affordable < self.space.rules.effort.most_shortlisted {
                return best;
            }
        }
    }

    /// Rounds of tasks make cost a saw blade over the count, in whose teeth a descent can stop.
    pub(super) fn look_around(&self, choice: Choice) {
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
}
