//! A scenario against a real run of its job.

use super::{Logged, Measure, Profile, Section, SectionKind, compared};
use crate::predict::Basis;
use crate::study::Run;
use crate::units::{duration, figure};

impl Section {
    /// Where a real run is not the job that the scenario describes, either way. The less the scenario states, the more room
    /// its figures get.
    pub fn drift(run: &Run, real: &Logged, tolerance: Option<f64>) -> Self {
        use Measure::*;
        let (rules, prediction) = (&run.scenario.model.advice, &run.prediction);
        let expected = Profile::predicted(prediction);
        let failure = match (real.profile.fails, expected.fails) {
            (true, _) => Some("The real run failed, or did not end."),
            (false, true) => Some("The real run finished, and the scenario says that it fails."),
            (false, false) => None,
        };
        let mut section = Self {
            kind: SectionKind::Drift,
            against: real.label.clone(),
            failure: failure.map(str::to_owned),
            lines: Vec::new(),
        };
        if failure.is_some() {
            return section;
        }

        let tolerance = tolerance.unwrap_or(rules.check.drift_tolerance);
        let modelled = tolerance.max(match prediction.basis {
            Basis::Sketch | Basis::Observed => rules.check.sketch_factor - 1.0,
            Basis::Described => rules.check.described_factor - 1.0,
            Basis::Imported => 0.0,
        });
        let job_s = prediction.job_s;
        let spill_slack_bytes = real.profile.shuffle_write_bytes * rules.check.spill_slack;
        let differs = |measure: Measure, value: f64, reference: f64| {
            let (more, less) = (value.max(reference), value.min(reference));
            match measure {
                JobTime if (job_s.p10..=job_s.p90).contains(&value) => false,
                DiskSpill => measure.exceeds(more, less + spill_slack_bytes, modelled, rules),
                InputRows => measure.exceeds(more, less, tolerance, rules),
                _ => measure.exceeds(more, less, modelled, rules),
            }
        };
        let mut scans = prediction.facts.scans.iter();
        let states_rows = scans.all(|scan| run.scenario.tables[scan.table].rows.is_some());
        let input = if states_rows { InputRows } else { InputBytes };
        let measures = [JobTime, input, Shuffles, Tasks, ShuffleBytes, DiskSpill];
        let reference = |measure| expected.get(measure);
        section.lines = compared(
            &measures,
            &real.profile,
            &expected,
            reference,
            differs,
            rules,
        );

        for line in &mut section.lines {
            if line.measure == JobTime {
                let (low, high) = (duration(job_s.p10), duration(job_s.p90));
                line.note = format!("the scenario expects {low} to {high}");
            } else if line.measure == input && !line.passes && line.value.min(line.reference) > 0.0
            {
                let growth = line.value / line.reference;
                let verb = if growth > 1.0 { "grown" } else { "shrunk" };
                let scale = figure(run.scenario.scale * growth);
                line.note = format!("the input has {verb}: try --set scale={scale}");
            }
        }
        section
    }
}
