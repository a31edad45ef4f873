//! Rounds 1 and 2: a first look at every machine, and what it promises.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::Explorer;
use crate::study::optimize::choice::{Choice, Host};
use crate::study::optimize::goal::Goal;
use crate::study::optimize::projection::Rates;
use crate::study::search::least_count;

impl Explorer<'_> {
    pub(super) fn probe(&self, goal: Goal) -> Vec<Choice> {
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
}
