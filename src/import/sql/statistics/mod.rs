//! Facts about columns that no metric states, worked out from the metrics that they explain.
//!
//! The first execution to show a fact sets it.

mod groups;
mod skew;
mod widths;

use super::catalog::Catalog;
use super::translate::Evidence;
use crate::eventlog::RecordedRun;
use crate::model::Constants;

pub(super) fn infer(
    run: &RecordedRun,
    evidence: &Evidence,
    constants: &Constants,
    catalog: &mut Catalog,
) {
    widths::string_lengths(&evidence.shuffles, catalog);
    for (table, columns, bytes) in &evidence.reads {
        if let Some(bytes) = bytes {
            widths::sizes_on_disk(*table, columns, *bytes, &constants.guess, catalog);
        }
    }
    for shuffle in &evidence.shuffles {
        skew::hot_keys(run, shuffle, &constants.evidence, catalog);
    }
    for grouping in &evidence.groupings {
        groups::key_values(grouping, constants, catalog);
    }
    for shuffle in &evidence.shuffles {
        skew::key_count(run, shuffle, &constants.evidence, catalog);
    }
}
