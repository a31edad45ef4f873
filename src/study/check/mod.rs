//! For CI: holds a job to its budget, to a baseline, to its own recent runs, and its scenario to the real job.
//!
//! Each is a [`Section`] of [`Line`]s, and one line that fails fails the check.

mod baseline;
mod history;
mod profile;

use serde::Serialize;
use statrs::statistics::{Data, Median};

pub use baseline::{Baseline, BaselineError};
pub use history::{History, Logged};
pub use profile::{Profile, StageProfile};

use super::Run;
use crate::model::advice::Rules;
use crate::predict::Basis;
use crate::units::{MIB, count, counted, duration};

#[derive(Clone, Debug)]
pub struct Section {
    pub kind: SectionKind,
    /// What the job is set against, for a heading: a file's name, "the median of 7 runs".
    pub against: String,
    /// Why the run itself is no pass, whatever its figures.
    pub failure: Option<String>,
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SectionKind {
    Budget,
    Baseline,
    History,
    Drift,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub measure: Measure,
    pub value: f64,
    /// The limit, or what the value was or should be.
    pub reference: f64,
    pub passes: bool,
    /// What it means, where the figures do not say.
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Measure {
    #[serde(rename = "runtime_p90_s")]
    Runtime,
    #[serde(rename = "job_s")]
    JobTime,
    #[serde(rename = "cost_usd")]
    Cost,
    #[serde(rename = "exchanges")]
    Shuffles,
    #[serde(rename = "tasks")]
    Tasks,
    #[serde(rename = "stage_tasks")]
    StageTasks,
    #[serde(rename = "input_records")]
    InputRows,
    #[serde(rename = "input_bytes")]
    InputBytes,
    #[serde(rename = "shuffle_write_bytes")]
    ShuffleBytes,
    #[serde(rename = "disk_spill_bytes")]
    DiskSpill,
    #[serde(rename = "skew_ratio")]
    Skew,
    #[serde(rename = "output_files")]
    OutputFiles,
}

impl Measure {
    /// Whether `more` exceeds `less` by over the share `tolerance`, and by enough to matter.
    fn exceeds(self, more: f64, less: f64, tolerance: f64, rules: &Rules) -> bool {
        let rules = &rules.check;
        let least = match self {
            Self::Shuffles => return more > less,
            Self::Runtime | Self::JobTime => rules.least_s,
            Self::Tasks | Self::StageTasks => rules.least_tasks,
            Self::InputBytes | Self::ShuffleBytes | Self::DiskSpill => rules.least_mib * MIB,
            Self::OutputFiles => rules.least_files,
            Self::Skew => rules.least_skew,
            Self::Cost | Self::InputRows => 0.0,
        };
        more - less > least.max(tolerance * less)
    }
}

impl Section {
    pub fn passes(&self) -> bool {
        self.failure.is_none() && self.lines.iter().all(|line| line.passes)
    }

    /// The job must finish, and stay within each limit of `[budget]`: the deadline at p90, the rest in the median run.
    pub fn budget(run: &Run) -> Self {
        let (budget, prediction) = (&run.scenario.budget, &run.prediction);
        let limits = [
            (
                Measure::Runtime,
                budget.deadline_s,
                prediction.runtime_s.p90,
            ),
            (Measure::Cost, budget.cost_usd, prediction.cost_usd.p50),
            (
                Measure::Shuffles,
                budget.shuffles.map(|it| it as f64),
                prediction.exchanges.into(),
            ),
            (
                Measure::DiskSpill,
                budget.disk_spill_bytes,
                prediction.volumes.disk_spill_bytes,
            ),
            (Measure::Skew, budget.skew, prediction.skew_ratio),
            (
                Measure::OutputFiles,
                budget.output_files.map(|it| it as f64),
                prediction.volumes.output_files.round(),
            ),
        ];
        let line = |(measure, limit, value): (Measure, Option<f64>, f64)| {
            limit.map(|reference| Line {
                measure,
                value,
                reference,
                passes: value <= reference,
                note: String::new(),
            })
        };
        let failure = prediction.failure.as_ref().map(|it| {
            format!(
                "The job fails in stage {}: {}. {}",
                it.stage, it.message, it.remedy
            )
        });
        // A failing job's figures run only up to the failure.
        let lines = limits
            .into_iter()
            .filter(|_| failure.is_none())
            .filter_map(line)
            .collect();
        Self {
            kind: SectionKind::Budget,
            against: String::new(),
            failure,
            lines,
        }
    }

    /// Nothing may get worse by more than `tolerance`, unless the job is clearly faster and no dearer for it.
    pub fn baseline(run: &Run, label: &str, baseline: &Baseline, tolerance: Option<f64>) -> Self {
        use Measure::*;
        let rules = &run.scenario.model.advice;
        let tolerance = tolerance.unwrap_or(rules.check.baseline_tolerance);
        let (now, before) = (Profile::predicted(&run.prediction), &baseline.profile);
        let mut section = Self {
            kind: SectionKind::Baseline,
            against: label.to_owned(),
            failure: None,
            lines: Vec::new(),
        };
        if now.fails || before.fails {
            return section;
        }
        let measures = [
            JobTime,
            Cost,
            Shuffles,
            ShuffleBytes,
            DiskSpill,
            Skew,
            OutputFiles,
        ];
        let worse = |measure: Measure, value, reference| {
            measure.exceeds(value, reference, tolerance, rules)
        };
        section.lines = compared(
            &measures,
            &now,
            before,
            |measure| before.get(measure),
            worse,
            rules,
        );
        if JobTime.exceeds(before.job_s, now.job_s, tolerance, rules)
            && now.cost_usd <= before.cost_usd
        {
            for line in section.lines.iter_mut().filter(|line| !line.passes) {
                (line.passes, line.note) = (
                    true,
                    "accepted, as the job is faster and no dearer".to_owned(),
                );
            }
        }
        let risk = run
            .prediction
            .risks
            .first()
            .map_or("it fails in some trials", |risk| &risk.message);
        section.failure =
            (now.at_risk && !before.at_risk).then(|| format!("The job is newly at risk: {risk}."));
        section
    }

    /// The newest run against the median of those before it. More input is shown, as the likeliest cause, but is no fault.
    pub fn history(history: &History, tolerance: Option<f64>, rules: &Rules) -> Self {
        use Measure::*;
        let tolerance = tolerance.unwrap_or(rules.check.history_tolerance);
        let (newest, mut trailing) = (
            &history.newest.profile,
            history
                .trailing
                .iter()
                .map(|it| &it.profile)
                .collect::<Vec<_>>(),
        );
        trailing.sort_by(|one, other| one.job_s.total_cmp(&other.job_s));
        let median = |measure| {
            let values: Vec<f64> = trailing
                .iter()
                .filter_map(|profile| profile.get(measure))
                .collect();
            (!values.is_empty()).then(|| Data::new(values).median())
        };
        let worse = |measure: Measure, value, reference| {
            measure != InputRows && measure.exceeds(value, reference, tolerance, rules)
        };
        let measures = [JobTime, InputRows, Shuffles, ShuffleBytes, DiskSpill, Skew];
        let typical = trailing.get(trailing.len() / 2).filter(|_| !newest.fails);
        Self {
            kind: SectionKind::History,
            against: match trailing.len() {
                0 => format!("{}, with no earlier run to compare", history.newest.label),
                1 => format!("{} against the run before it", history.newest.label),
                runs => format!(
                    "{} against the median of the {runs} runs before it",
                    history.newest.label
                ),
            },
            failure: newest
                .fails
                .then(|| "The newest run failed, or did not end.".to_owned()),
            lines: typical
                .map(|typical| compared(&measures, newest, typical, median, worse, rules))
                .unwrap_or_default(),
        }
    }

    /// Where a real run is not the job that the scenario describes, either way. The less the scenario states, the more room
    /// its figures get.
    pub fn drift(run: &Run, real: &Logged, tolerance: Option<f64>) -> Self {
        use Measure::*;
        let (rules, prediction) = (&run.scenario.model.advice, &run.prediction);
        let tolerance = tolerance.unwrap_or(rules.check.drift_tolerance);
        let modelled = tolerance.max(match prediction.basis {
            Basis::Sketch | Basis::Observed => rules.check.sketch_factor - 1.0,
            Basis::Described => rules.check.described_factor - 1.0,
            Basis::Imported => 0.0,
        });
        let states_rows = prediction
            .facts
            .scans
            .iter()
            .all(|scan| run.scenario.tables[scan.table].rows.is_some());
        let input = if states_rows { InputRows } else { InputBytes };
        let differs = |measure: Measure, value: f64, reference: f64| match measure {
            JobTime if (prediction.job_s.p10..=prediction.job_s.p90).contains(&value) => false,

            DiskSpill => measure.exceeds(
                value.max(reference),
                value.min(reference) + real.profile.shuffle_write_bytes * rules.check.spill_slack,
                modelled,
                rules,
            ),
            _ => measure.exceeds(
                value.max(reference),
                value.min(reference),
                if measure == InputRows {
                    tolerance
                } else {
                    modelled
                },
                rules,
            ),
        };
        let expected = Profile::predicted(prediction);
        let measures = [JobTime, input, Shuffles, Tasks, ShuffleBytes, DiskSpill];
        let mut section = Self {
            kind: SectionKind::Drift,
            against: real.label.clone(),
            failure: None,
            lines: Vec::new(),
        };
        match (real.profile.fails, expected.fails) {
            (false, false) => {
                section.lines = compared(
                    &measures,
                    &real.profile,
                    &expected,
                    |measure| expected.get(measure),
                    differs,
                    rules,
                )
            }
            (true, _) => section.failure = Some("The real run failed.".to_owned()),
            (false, true) => {
                section.failure =
                    Some("The real run finished, and the scenario says that it fails.".to_owned())
            }
        }
        for line in section
            .lines
            .iter_mut()
            .filter(|line| line.measure == JobTime)
        {
            line.note = format!(
                "the scenario expects {} to {}",
                duration(prediction.job_s.p10),
                duration(prediction.job_s.p90)
            );
        }
        for line in section
            .lines
            .iter_mut()
            .filter(|line| line.measure == input && !line.passes && line.reference > 0.0)
        {
            let verb = if line.value > line.reference {
                "grown"
            } else {
                "shrunk"
            };
            line.note = format!(
                "the input has {verb}: try --set scale={}",
                crate::units::figure(run.scenario.scale * line.value / line.reference)
            );
        }
        section
    }
}

/// One line for each measure that both sides have, then one for each stage whose tasks have collapsed.
fn compared(
    measures: &[Measure],
    now: &Profile,
    before: &Profile,
    reference: impl Fn(Measure) -> Option<f64>,
    is_fault: impl Fn(Measure, f64, f64) -> bool,
    rules: &Rules,
) -> Vec<Line> {
    let pairs = now.pair_stages(before);
    let line = |&measure: &Measure| {
        let (value, reference) = (now.get(measure)?, reference(measure)?);
        let new = pairs
            .iter()
            .filter(|(stage, was)| stage.writes_shuffle && was.is_none())
            .map(|(stage, _)| stage.id.to_string());
        let note = match measure {
            Measure::Shuffles if value > reference => format!(
                "a new exchange; see stage {}",
                new.collect::<Vec<_>>().join(", ")
            ),
            Measure::Shuffles if value < reference => "an exchange is gone".to_owned(),
            _ => String::new(),
        };
        Some(Line {
            measure,
            value,
            reference,
            passes: !is_fault(measure, value, reference),
            note,
        })
    };
    let most_rows = now
        .stages
        .iter()
        .map(|stage| stage.rows_in)
        .max()
        .unwrap_or(0) as f64;
    let collapsed = pairs.iter().filter_map(|&(stage, was)| {
        let was = was?;
        // Fewer tasks for fewer rows are as they should be.
        let due = was.tasks as f64 * (stage.rows_in as f64 / was.rows_in.max(1) as f64).min(1.0);
        let has_collapsed = stage.tasks as f64 <= rules.check.collapse_share * due
            && stage.rows_in as f64 >= rules.worth.least_stake * most_rows;
        has_collapsed.then(|| Line {
            measure: Measure::StageTasks,
            value: stage.tasks as f64,
            reference: was.tasks as f64,
            passes: false,
            note: format!(
                "stage {} has collapsed to {} for {} rows",
                stage.id,
                counted(stage.tasks as f64, "task"),
                count(stage.rows_in as f64)
            ),
        })
    });
    measures.iter().filter_map(line).chain(collapsed).collect()
}
