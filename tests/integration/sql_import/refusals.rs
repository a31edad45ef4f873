//! A query that cannot be described faithfully stays as measured steps, and says why.

use shufflecast::eventlog::{PlanNode, RecordedRun};
use shufflecast::limits::MAX_LOG_PLAN_DEPTH;

use super::{edited, imported, run_of};
use crate::jobs::{assert_near, once};

#[track_caller]
fn assert_measured(run: RecordedRun, reason: &str) {
    let job_s = run.job_s();
    let import = imported(run);
    assert!(
        import.described_queries == 0 && !import.text.contains("[tables"),
        "{}",
        import.text
    );
    assert!(
        import
            .warnings
            .iter()
            .any(|warning| warning.contains(reason)),
        "{:?}",
        import.warnings
    );
    assert_near(once(&import.text, "").job_s.p50, job_s, 0.05);
}

#[test]
fn an_unknown_node_is_named() {
    let rename = |node: &mut PlanNode| node.name = node.name.replace("SortMergeJoin", "VendorJoin");
    assert_measured(edited("spill/base", &rename), "VendorJoin node");
}

#[test]
fn a_plan_as_deep_as_a_log_may_hold_does_not_overflow_the_stack() {
    /// Stacks copies of the topmost node of this kind on its first child.
    fn deepen(node: &mut PlanNode, kind: &str) {
        if !node.name.starts_with(kind) {
            return node
                .children
                .iter_mut()
                .for_each(|child| deepen(child, kind));
        }
        let mut copy = node.clone();
        copy.children[0] = PlanNode::default();
        for _ in 0..MAX_LOG_PLAN_DEPTH {
            let below = std::mem::replace(node, copy.clone());
            node.children[0] = below;
        }
    }
    for kind in ["Filter", "Project", "HashAggregate", "SortMergeJoin"] {
        let mut run = run_of("revenue/base");
        for execution in &mut run.executions {
            execution
                .plan
                .iter_mut()
                .for_each(|plan| deepen(plan, kind));
        }
        assert_measured(run, "too deep");
    }
}

#[test]
fn a_plan_that_gives_other_stages_is_not_used() {
    // As when the session changed a setting that the log does not show.
    let mut run = run_of("spill/partitions_128");
    run.properties.remove("spark.sql.shuffle.partitions");
    assert_measured(run, "gives other stages");
}

#[test]
fn a_stage_that_ran_again_is_not_described() {
    assert_measured(run_of("faults/killed"), "failed or ran again");
}

#[test]
fn plan_text_that_is_cut_anywhere_never_stops_the_import() {
    for (log, length) in ["star/base", "agg/window", "skew/salted"]
        .into_iter()
        .flat_map(|log| [0, 12, 30, 55].map(|length| (log, length)))
    {
        let run = edited(log, &|node| {
            node.text = node.text.chars().take(length).collect()
        });
        let job_s = run.job_s();
        assert_near(once(&imported(run).text, "").job_s.p50, job_s, 0.15);
    }
}
