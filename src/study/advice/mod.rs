//! What to change. Rules find causes in a prediction's numbers and propose fixes; only simulation decides what is offered.
//!
//! Each fix is screened on one trial. The best of each lever is then run as the user would run it, and is offered if its
//! gain is outside the noise and the job is no nearer to failing. The number of both is bounded by the job's size.

mod cause;
mod cluster;
mod files;
mod joins;
mod partitions;
mod rescue;
mod skew;
mod steps;
mod worth;

use rayon::prelude::*;

use super::search::{Depth, Search};
use super::{Evaluation, Finding, Run, runs_per_month};
use crate::predict::{Options, Prediction, Range};
use crate::units::{duration, percent};
use cause::{Cause, Fix, Job, Standing};
use rescue::Trouble;

/// Best first. `options` are the user's own, so that `--set` reproduces each saving.
pub fn advise(run: &Run, options: &Options) -> Vec<Finding> {
    let job = Job {
        source: &run.source,
        scenario: &run.scenario,
        prediction: &run.prediction,
    };
    let adviser = Adviser::new(job, options);
    let mut findings = Vec::new();
    if let Some(trouble) = Trouble::worst(job.prediction) {
        let cause = rescue::cause(job, trouble);
        findings = adviser.offer(adviser.rescue(&cause, trouble));
    }
    if job.prediction.failure.is_none() {
        let gains = adviser.gains();
        let is_new = |gain: &Finding| findings.iter().all(|finding| finding.fix != gain.fix);
        findings.extend(gains.into_iter().filter(is_new).collect::<Vec<_>>());
    }
    findings.sort_by_key(|finding| !finding.prevents_failure);
    findings
}

struct Adviser<'a> {
    job: Job<'a>,
    search: Search<'a>,
    /// How many fixes get one trial, and how many all of them.
    screened: usize,
    confirmed: usize,
}

/// A fix, and the job with it.
struct Tried<'a> {
    cause: &'a Cause,
    fix: Fix,
    after: Evaluation,
}

impl<'a> Adviser<'a> {
    fn new(job: Job<'a>, options: &Options) -> Self {
        let effort = &job.rules().effort;
        let affordable = |tasks: u64| (tasks / job.prediction.tasks.max(1)) as usize;
        // The median trial is run a second time, for its detail.
        let trials = job.prediction.runs.len() + 1;
        Self {
            job,
            search: Search::new(job.source, options),
            screened: affordable(effort.screening_tasks)
                .max(effort.least_screened)
                .min(effort.most_screened),
            confirmed: (affordable(effort.confirming_tasks) / trials)
                .clamp(1, effort.most_confirmed),
        }
    }

    /// A fix that gives an impossible job, such as a heap that the machine lacks, is left out.
    fn try_each<'c>(&self, depth: Depth, fixes: Vec<(&'c Cause, Fix)>) -> Vec<Tried<'c>> {
        let tried = |(cause, fix): (&'c Cause, Fix)| {
            Some(Tried {
                after: self.search.look(depth, &fix.set).ok()?,
                cause,
                fix,
            })
        };
        fixes.into_par_iter().filter_map(tried).collect()
    }

    /// The fixes that end a trouble. Where each only uncovers the next one, that one's fixes are added to them.
    fn rescue<'c>(&self, cause: &'c Cause, trouble: Trouble) -> Vec<Tried<'c>> {
        let mut fixes = cause.fixes.clone();
        for _ in 0..self.job.rules().effort.most_chained {
            if fixes.is_empty() {
                break;
            }
            let room = self.screened.max(cause.fixes.len());
            let tried = self.try_each(
                Depth::Quick,
                fixes
                    .into_iter()
                    .take(room)
                    .map(|fix| (cause, fix))
                    .collect(),
            );
            let (ended, left): (Vec<_>, Vec<_>) = tried
                .into_iter()
                .partition(|it| Trouble::worst(&it.after.prediction).is_none());
            if !ended.is_empty() {
                let mut best = self.best_of_each_lever(ended, self.job.prediction);
                // Whatever it costs, a job that runs and is right beats one that runs and is not.
                best.sort_by_key(|it| it.fix.changes_results);
                let mut best = self.confirm(best);
                best.retain(|it| {
                    worth::ends_the_trouble(self.job.prediction, &it.after.prediction)
                });
                return best;
            }
            let extend = |it: &Tried| {
                let next = Trouble::worst(&it.after.prediction)
                    .filter(|next| (next.kind, next.stage) != (trouble.kind, trouble.stage))?;
                let job = Job {
                    scenario: &it.after.scenario,
                    prediction: &it.after.prediction,
                    ..self.job
                };
                Some(
                    rescue::fixes(job, next)
                        .iter()
                        .map(|more| it.fix.and(more))
                        .collect::<Vec<_>>(),
                )
            };
            fixes = left.iter().filter_map(extend).flatten().collect();
        }
        Vec::new()
    }

    /// The changes that save time or money, then the warnings.
    fn gains(&self) -> Vec<Finding> {
        let (job, before) = (self.job, self.job.prediction);
        let finders = [
            skew::causes,
            joins::causes,
            steps::causes,
            files::causes,
            partitions::causes,
            cluster::causes,
        ];
        let mut causes: Vec<_> = finders.into_iter().flat_map(|find| find(job)).collect();
        causes.retain(|cause| cause.stake_s >= self.job.rules().worth.least_stake * job.job_s());

        let fixes = self.worth_screening(&causes);
        let doubled = self.doubling_is_in_doubt();
        // Over very many tasks the draws even out, and the median trial serves as well as the first.
        let first_trial = (self.screened == self.job.rules().effort.most_screened)
            .then(|| self.search.look(Depth::Quick, &[]).ok())
            .flatten();
        let first_trial = first_trial.as_ref().map_or(before, |it| &it.prediction);
        let mut screened = self.try_each(Depth::Quick, fixes);
        screened
            .retain(|it| worth::is_promising(self.job.rules(), first_trial, &it.after.prediction));
        let mut proven = self.confirm(self.best_of_each_lever(screened, first_trial));
        proven.retain(|it| {
            worth::is_proven(
                self.job.rules(),
                before,
                &it.after.prediction,
                &job.scenario.budget,
            )
        });
        let mut proven = worth::ranked(proven, self.job.rules().worth.tie, |it| {
            worth::score(before, &it.after.prediction)
        });
        proven.sort_by_key(|it| it.fix.standing == Standing::Conditional);

        let is_answered = |cause: &Cause| proven.iter().any(|it| std::ptr::eq(it.cause, cause));
        let warn = |cause: &Cause| {
            Some(self.warning(
                cause.kind,
                format!("{}. {}", cause.evidence, cause.warning.as_ref()?),
            ))
        };
        let mut warnings: Vec<_> = causes
            .iter()
            .filter(|cause| !is_answered(cause))
            .filter_map(warn)
            .collect();
        if proven.is_empty() && warnings.is_empty() {
            warnings.extend(
                doubled.and_then(|(fix, limit)| {
                    self.more_cores_will_not_help(&fix, &limit, first_trial)
                }),
            );
        }
        let mut findings = self.offer(proven);
        if let Some(small) = cluster::no_need_for_spark(job) {
            let finding = self.finding(
                "no_need_for_spark",
                small.message,
                small.estimate.runtime_s,
                small.estimate.cost_usd,
            );
            findings.insert(if small.comes_first { 0 } else { findings.len() }, finding);
        }
        findings.extend(warnings);
        findings
    }

    /// Each fix once, in the rules' order. When there are too many, every cause's first fix comes before any second one,
    /// and a cause with more at stake before one with less.
    fn worth_screening<'c>(&self, causes: &'c [Cause]) -> Vec<(&'c Cause, Fix)> {
        let mut fixes: Vec<(usize, usize, &Cause, &Fix)> = Vec::new();
        for cause in causes {
            // A fix that changes the results is never a cause's only chance.
            let skipped = usize::from(cause.fixes.len() > 1 && cause.fixes[0].changes_results);
            for (place, fix) in cause.fixes.iter().enumerate() {
                if fixes.iter().all(|known| known.3.set != fix.set) {
                    fixes.push((
                        fixes.len(),
                        place.checked_sub(skipped).unwrap_or(1),
                        cause,
                        fix,
                    ));
                }
            }
        }
        fixes.sort_by(|one, other| {
            one.1
                .cmp(&other.1)
                .then(other.2.stake_s.total_cmp(&one.2.stake_s))
        });
        fixes.truncate(self.screened);
        fixes.sort_by_key(|fix| fix.0);
        fixes
            .into_iter()
            .map(|(.., cause, fix)| (cause, fix.clone()))
            .collect()
    }

    fn best_of_each_lever<'c>(&self, tried: Vec<Tried<'c>>, before: &Prediction) -> Vec<Tried<'c>> {
        let mut levers = std::collections::HashSet::new();
        let mut ranked = worth::ranked(tried, self.job.rules().worth.tie, |it| {
            worth::score(before, &it.after.prediction)
        });
        let is_lasting = |it: &Tried| it.fix.standing == Standing::Lasting;
        levers.extend(
            ranked
                .iter()
                .filter(|it| is_lasting(it))
                .map(|it| it.fix.lever.clone()),
        );
        ranked.retain(|it| is_lasting(it) || levers.insert(it.fix.lever.clone()));
        ranked
    }

    /// Runs the first few as the user would, unless one trial is all that they would run.
    fn confirm<'c>(&self, mut best: Vec<Tried<'c>>) -> Vec<Tried<'c>> {
        if self.search.is_always_quick() {
            return best;
        }
        best.truncate(self.confirmed);
        self.try_each(
            Depth::Full,
            best.into_iter().map(|it| (it.cause, it.fix)).collect(),
        )
    }

    fn doubling_is_in_doubt(&self) -> Option<(Fix, String)> {
        let limit = cluster::limit_to_cores(self.job)?;
        Some((
            cluster::with_workers(self.job, f64::from(self.job.scenario.cluster.nodes) * 2.0)?,
            limit,
        ))
    }

    fn more_cores_will_not_help(
        &self,
        doubled: &Fix,
        limit: &str,
        before: &Prediction,
    ) -> Option<Finding> {
        let after = self
            .search
            .look(Depth::Quick, &doubled.set)
            .ok()?
            .prediction;
        let saved_s = before.job_s.p50 - after.job_s.p50;
        let (verdict, saved) = match saved_s < self.job.rules().worth.least_time_s {
            true => ("will not help", "nothing".to_owned()),
            false => ("would help little", format!("only {}", duration(saved_s))),
        };
        let message = format!(
            "More cores {verdict}: {limit}. Twice the cluster would save {saved} and cost {} more",
            percent(after.cost_usd.p50 / before.cost_usd.p50 - 1.0),
        );
        let is_flat = saved_s < self.job.rules().causes.no_gain_below * before.job_s.p50
            && after.cost_usd.p50 > before.cost_usd.p50;
        is_flat.then(|| self.warning("more_cores_will_not_help", message))
    }

    /// A fix that a better one includes is left out, and a cause's evidence is given once.
    fn offer(&self, ranked: Vec<Tried>) -> Vec<Finding> {
        let mut offered: Vec<&Tried> = Vec::new();
        let mut findings = Vec::new();
        for tried @ Tried { cause, fix, after } in &ranked {
            if offered
                .iter()
                .any(|better| fix.set.iter().all(|key| better.fix.set.contains(key)))
            {
                continue;
            }
            let message = match offered
                .iter()
                .any(|better| std::ptr::eq(better.cause, *cause))
            {
                true => format!("Also against {}: {}", cause.topic, fix.change),
                false => format!("{}. {}", cause.evidence, capitalised(&fix.change)),
            };
            offered.push(tried);
            findings.push(Finding {
                fix: fix.set.clone(),
                paste: fix.paste.clone(),
                changes_results: fix.changes_results,
                prevents_failure: worth::ends_the_trouble(self.job.prediction, &after.prediction),
                ..self.finding(
                    cause.kind,
                    message,
                    after.prediction.runtime_s,
                    after.prediction.cost_usd,
                )
            });
        }
        findings
    }

    /// A finding with no figure.
    fn warning(&self, kind: &'static str, message: String) -> Finding {
        self.finding(
            kind,
            message,
            self.job.prediction.runtime_s,
            self.job.prediction.cost_usd,
        )
    }

    /// A finding that no key expresses, after which the job takes and costs this much.
    fn finding(
        &self,
        kind: &'static str,
        message: String,
        runtime_s: Range,
        cost_usd: Range,
    ) -> Finding {
        let saving_usd = self.job.prediction.cost_usd.p50 - cost_usd.p50;
        Finding {
            kind,
            message: message + ".",
            fix: Vec::new(),
            paste: String::new(),
            saving_s: self.job.prediction.runtime_s.p50 - runtime_s.p50,
            saving_usd,
            monthly_saving_usd: saving_usd * runs_per_month(self.job.scenario),
            prevents_failure: false,
            changes_results: false,
        }
    }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}
