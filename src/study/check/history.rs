//! The newest of a job's real runs, and those just before it.

use super::Profile;
use crate::eventlog::{Outcome, RecordedRun};
use crate::model::advice::Rules;
use crate::units::counted;

/// What is kept of one log.
#[derive(Clone, Debug)]
pub struct Logged {
    /// What the user calls it: its file's name.
    pub label: String,
    pub profile: Profile,
    /// The application's name less its digits, since names often carry the date.
    job: String,
    started_ms: f64,
    is_running: bool,
}

#[derive(Clone, Debug)]
pub struct History {
    pub newest: Logged,
    /// The runs of the same job before it that succeeded, oldest first.
    pub trailing: Vec<Logged>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

impl Logged {
    pub fn new(label: impl Into<String>, run: &RecordedRun, rules: &Rules) -> Self {
        Self {
            label: label.into(),
            profile: Profile::recorded(run, rules),
            job: run
                .name
                .as_deref()
                .unwrap_or_default()
                .replace(|letter: char| letter.is_ascii_digit(), ""),
            started_ms: run.started_ms,
            is_running: run.app_s.is_none()
                && run
                    .jobs
                    .iter()
                    .any(|job| job.outcome == Outcome::Unfinished),
        }
    }
}

impl History {
    /// Logs are ordered by the start that they record, since copying a file changes its date. `None` without any log.
    pub fn of(mut logs: Vec<Logged>, most_runs: usize) -> Option<Self> {
        logs.sort_by(|one, other| {
            one.started_ms
                .total_cmp(&other.started_ms)
                .then(one.label.cmp(&other.label))
        });
        let mut newest = logs.pop()?;
        // Half a run would pass for a fast one, and a driver that was killed leaves just that.
        newest.profile.fails |= newest.is_running;
        let has_namesake = logs.iter().any(|log| log.job == newest.job);
        let mut warnings = Vec::new();
        if !has_namesake && !logs.is_empty() {
            warnings.push("no earlier log has the newest one's application name, so it is set against them all".to_owned());
        }
        let mut leave_out = |why: &str, unwanted: &dyn Fn(&Logged) -> bool| {
            let count = logs.extract_if(.., |log| unwanted(log)).count();
            warnings.extend(
                (count > 0).then(|| format!("left out {} {why}", counted(count as f64, "log"))),
            );
        };
        // A job that was renamed would otherwise pass for want of anything to compare it with.
        leave_out("of other applications", &|log| {
            has_namesake && log.job != newest.job
        });
        leave_out("of runs that failed or did not end", &|log| {
            log.profile.fails || log.is_running
        });
        let trailing = logs.split_off(logs.len().saturating_sub(most_runs));
        Some(Self {
            newest,
            trailing,
            warnings,
        })
    }
}
