//! What may be bought, and the keys that ask for one choice of it.

use crate::cluster::{Machine, executor_shapes, offered_machines};
use crate::model::advice::Rules;
use crate::notes::Problem;
use crate::predict::Prediction;
use crate::scenario::{Override, Scenario, Source};
use crate::spark::{Settings, size_setting};
use crate::spelling::suggestion;
use crate::study::search::{partitions_key, removed, resized};
use crate::units::{GIB, MIB};
use crate::values::quoted;

/// What the user allows. An empty list leaves that choice to the search.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// Names, in any letter case, in which a last `*` stands for anything.
    pub machines: Vec<String>,
    pub most_nodes: Option<u32>,
    pub executor_cores: Vec<u32>,
    pub partitions: Vec<u32>,
    pub spot_shares: Vec<f64>,
    /// Leaves DuckDB and Polars out.
    pub spark_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Choice {
    pub host: Host,
    pub partitions: Partitions,
    /// `None` is as the scenario has it.
    pub spot_percent: Option<u8>,
    pub workers: u32,
}

/// `machine` is an index into [`Space::machines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    /// The scenario's own machine and executors.
    Today,
    /// Executors of `cores` that share out the machine's memory.
    Cluster { machine: usize, cores: u32 },
    /// Spark's local mode, with no driver to pay for.
    Local { machine: usize },
}

impl Host {
    pub fn machine(self) -> Option<usize> {
        match self {
            Self::Today => None,
            Self::Cluster { machine, .. } | Self::Local { machine } => Some(machine),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Partitions {
    AsWritten,
    Count(u32),
    PerCore(u32),
}

pub struct Space<'a> {
    source: &'a Source,
    today: &'a Scenario,
    limits: &'a Limits,
    pub rules: &'a Rules,
    /// Those that promise most for their price come first.
    pub machines: Vec<Machine>,
    pub partitions: Vec<Partitions>,
    /// Least first.
    pub spot_percents: Vec<Option<u8>>,
    pub is_serverless: bool,
}

impl<'a> Space<'a> {
    /// Today's machine, executors and spot share, in any number and with any partitions.
    pub fn of_today(
        source: &'a Source,
        today: &'a Scenario,
        prediction: &Prediction,
        limits: &'a Limits,
    ) -> Self {
        Self {
            source,
            today,
            limits,
            rules: &today.model.advice,
            machines: Vec::new(),
            partitions: partitions(prediction, limits, &today.model.advice),
            spot_percents: vec![None],
            is_serverless: today.model.facts.platforms[&today.cluster.platform]
                .serverless
                .is_some(),
        }
    }

    /// Adds all that today's platform sells on today's cloud, within the limits.
    pub fn with_catalog(mut self) -> Result<Self, Problem> {
        let (cluster, limits) = (&self.today.cluster, self.limits);
        let offered = offered_machines(&cluster.platform, Some(&cluster.cloud), &self.today.model);
        let mut machines = offered.map_err(|mut problems| problems.remove(0))?;
        let is_unsold = |pattern: &&String| {
            !machines
                .iter()
                .any(|machine| matches(pattern, &machine.name))
        };
        if let Some(unsold) = limits.machines.iter().find(is_unsold) {
            let message = format!(
                "{} sells no {} on {}",
                cluster.tariff.title,
                quoted(unsold),
                cluster.cloud
            );
            let help = suggestion(
                unsold,
                machines.iter().map(|it| it.name.as_str()),
                "it sells",
            );
            return Err(Problem::new("--machines", message, help));
        }
        machines.retain(|machine| {
            limits.machines.is_empty()
                || limits.machines.iter().any(|it| matches(it, &machine.name))
        });
        self.machines = by_promise(machines, self.rules);

        if self.is_serverless && limits.spot_shares.iter().any(|&share| share > 0.0) {
            return Err(Problem::new(
                "--spot",
                format!("{} sells no spot workers", cluster.tariff.title),
                "leave it out",
            ));
        }
        if !self.is_serverless {
            let shares = if limits.spot_shares.is_empty() {
                &self.rules.optimize.spot_shares
            } else {
                &limits.spot_shares
            };
            self.spot_percents = shares
                .iter()
                .map(|share| Some((share * 100.0).round() as u8))
                .collect();
            self.spot_percents.sort();
            self.spot_percents.dedup();
        }
        Ok(self)
    }

    /// Whether today's machine and executors are among the choices.
    pub fn has_today(&self) -> bool {
        self.limits.machines.is_empty() && self.limits.executor_cores.is_empty()
    }

    /// Local mode has no executors to shape, and a lone machine that is taken back ends the job.
    pub fn has_local_mode(&self) -> bool {
        !self.is_serverless
            && self.limits.executor_cores.is_empty()
            && self.spot_percents[0] == Some(0)
    }

    /// The ways to divide a machine among executors, the most usual first.
    pub fn hosts_on(&self, machine: usize) -> Vec<Host> {
        let (today, offered) = (self.today, &self.machines[machine]);
        let mut counts = self.limits.executor_cores.clone();
        if counts.is_empty() {
            let shapes = executor_shapes(
                &today.cluster.platform,
                offered,
                &Settings::default(),
                &today.model,
            );
            counts = shapes.iter().map(|shape| shape.cores).collect();
        }
        counts.retain(|&cores| cores <= offered.vcpus);
        counts.sort_by_key(|cores| cores.abs_diff(self.rules.optimize.executor_cores));
        counts
            .into_iter()
            .map(|cores| Host::Cluster { machine, cores })
            .collect()
    }

    /// The cores of one worker that run tasks.
    pub fn cores(&self, host: Host) -> u32 {
        match host {
            Host::Today => {
                self.today.cluster.executors_per_node * self.today.cluster.executor.cores
            }
            Host::Cluster { machine, cores } => self.machines[machine].vcpus / cores * cores,
            Host::Local { machine } => self.machines[machine].vcpus,
        }
    }

    pub fn is_local(&self, host: Host) -> bool {
        matches!(host, Host::Local { .. }) || (host == Host::Today && self.today.cluster.local)
    }

    pub fn most_workers(&self, host: Host) -> u32 {
        let rules = &self.rules.optimize;
        let most_cores = rules.most_cores.max(
            self.today
                .cluster
                .slots()
                .saturating_mul(rules.most_cluster_growth),
        );
        let most = self
            .limits
            .most_nodes
            .map_or(most_cores / self.cores(host), |nodes| {
                nodes.saturating_sub(self.driver_nodes())
            });
        if self.is_local(host) { 1 } else { most.max(1) }
    }

    /// So many workers as have about `cores` in all.
    pub fn workers_for(&self, host: Host, cores: u32) -> u32 {
        ((cores + self.cores(host) / 2) / self.cores(host)).clamp(1, self.most_workers(host))
    }

    fn driver_nodes(&self) -> u32 {
        self.today.cluster.tariff.driver_among_nodes.into()
    }

    /// What `--set` needs to run the job this way.
    pub fn overrides(&self, choice: Choice) -> Vec<Override> {
        let (source, today) = (self.source, &self.today.cluster);
        let mut set = Vec::new();
        let mut put =
            |key: &str, value: &dyn ToString| set.push(Override::new(key, value.to_string()));
        match choice.host {
            Host::Today if today.local => {}
            Host::Today => set = resized(source, self.today, choice.workers),
            Host::Cluster { machine, cores } => {
                put("cluster.machine", &self.machines[machine].name);
                put("cluster.nodes", &(choice.workers + self.driver_nodes()));
                put("spark.executor.cores", &cores);
                put("spark.executor.memory", &"");
                if today.local {
                    put("spark.master", &"yarn");
                }
                if today.dynamic.is_some() {
                    put("spark.dynamicAllocation.enabled", &false);
                }
            }
            Host::Local { machine } => {
                let machine = &self.machines[machine];
                let heap_gib = (machine.memory_bytes * self.rules.optimize.local_heap_share / GIB)
                    .floor()
                    .max(1.0);
                put("cluster.machine", &machine.name);
                put("cluster.nodes", &1);
                put("spark.master", &format!("local[{}]", machine.vcpus));
                put("spark.driver.memory", &size_setting(heap_gib * GIB));
                // Local mode would otherwise mean a machine that is already up, with the tables on its disk.
                if !today.local {
                    put("cluster.startup", &format!("{}s", today.startup_s));
                    put("cluster.storage", &today.storage.name);
                }
            }
        }
        if choice.host != Host::Today {
            // These were stated for today's machine.
            set.extend(removed(
                source,
                &[
                    "cluster.prices.machine",
                    "cluster.prices.spot",
                    "cluster.autoscale",
                    "spark.cores.max",
                ],
            ));
        }
        if let Some(percent) = choice
            .spot_percent
            .filter(|&percent| percent > 0 || today.faults.spot_nodes > 0)
        {
            set.push(Override::new("cluster.spot", format!("{percent}%")));
        }
        let partitions = self.partition_count(choice);
        set.extend(partitions.map(|count| Override::new(partitions_key(self.today), count)));
        set
    }

    /// The largest of the fixed counts.
    pub fn most_partitions(&self) -> u32 {
        let count = |partitions: &Partitions| {
            if let Partitions::Count(count) = *partitions {
                count
            } else {
                0
            }
        };
        self.partitions.iter().map(count).max().unwrap_or(0)
    }

    /// `None` is as the scenario has it.
    pub fn partition_count(&self, choice: Choice) -> Option<u32> {
        match choice.partitions {
            Partitions::AsWritten => None,
            Partitions::Count(count) => Some(count),
            Partitions::PerCore(tasks) => {
                Some(tasks.saturating_mul(choice.workers * self.cores(choice.host)))
            }
        }
    }
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let pattern = pattern.trim().to_lowercase();
    let fits = |name: &str| {
        pattern
            .strip_suffix('*')
            .map_or(name == pattern, |start| name.starts_with(start))
    };
    let name = name.to_lowercase();
    fits(&name) || name.strip_prefix("standard_").is_some_and(fits)
}

/// A large job tries only the first few, so kinds of machine take turns: each size, memory and disk by its price for CPU.
fn by_promise(mut machines: Vec<Machine>, rules: &Rules) -> Vec<Machine> {
    let usd_per_work = |it: &Machine| {
        (it.usd_per_hour + it.disk_usd_per_hour)
            / (it.speed * f64::from(it.vcpus + it.physical_cores))
    };
    machines.sort_by(|one, other| {
        usd_per_work(one)
            .total_cmp(&usd_per_work(other))
            .then(other.vcpus.cmp(&one.vcpus))
    });
    let mut seen = std::collections::HashMap::new();
    let turn = |machine: &Machine| {
        let memory_class = (machine.memory_bytes / GIB / f64::from(machine.vcpus))
            .log2()
            .round() as i32;
        let count = seen
            .entry((
                memory_class,
                machine.disk_usd_per_hour > 0.0,
                machine.vcpus >= rules.optimize.large_machine_vcpus,
            ))
            .or_insert(0);
        *count += 1;
        *count
    };
    let mut turns: Vec<(u32, Machine)> = machines
        .iter()
        .map(turn)
        .zip(machines.iter().cloned())
        .collect();
    turns.sort_by_key(|turn| turn.0);
    turns.into_iter().map(|turn| turn.1).collect()
}

fn partitions(prediction: &Prediction, limits: &Limits, rules: &Rules) -> Vec<Partitions> {
    if !limits.partitions.is_empty() {
        return limits
            .partitions
            .iter()
            .copied()
            .map(Partitions::Count)
            .collect();
    }
    let largest_bytes = prediction
        .stages
        .iter()
        .map(|stage| stage.volumes.shuffle_read_bytes)
        .fold(0.0, f64::max);
    let mut options = vec![Partitions::AsWritten];
    if largest_bytes > 0.0 || prediction.exchanges > 0 {
        let count = |mib: &f64| {
            (largest_bytes / (mib * MIB))
                .min(rules.fixes.most_partitions)
                .max(1.0)
        };
        // Two digits, as a person would set it.
        let round = |count: f64| {
            format!("{count:.1e}")
                .parse::<f64>()
                .unwrap_or(count)
                .ceil() as u32
        };
        options.extend(
            rules
                .optimize
                .tasks_per_slot
                .iter()
                .copied()
                .map(Partitions::PerCore),
        );
        options.extend(
            rules
                .optimize
                .partition_mib
                .iter()
                .map(count)
                .map(round)
                .filter(|&count| count >= rules.optimize.least_partitions)
                .map(Partitions::Count),
        );
    }
    options
}
