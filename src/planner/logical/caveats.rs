//! Where a step's work rests on a guess, since the scenario says too little to tell what Spark would do.

use super::{Kind, Node};
use crate::data::{Joined, ratio};
use crate::notes::{Assumption, Weight};
use crate::scenario::{ColumnId, FunctionKind, JoinKind, Op, Scenario, Step};
use crate::units;

/// A step that is run as it was written, though Spark might do less.
pub(super) fn of(scenario: &Scenario, node: &Node) -> Option<Assumption> {
    let step = &scenario.steps[node.step?];
    let is_unread = |id: &ColumnId| !node.columns.contains(id);
    let is_partitioned = |&id: &ColumnId| scenario.column(id).partitioned;
    // A step that was written down more likely has a reader that was not.
    let (key, what) = match &step.op {
        Op::Udf { adds, .. } | Op::Window { adds, .. }
            if !adds.columns.is_empty() && adds.columns.iter().all(is_unread) =>
        {
            (
                "enabled",
                "runs, though no later step reads what it adds and Spark would then skip it",
            )
        }
        Op::Aggregate(aggregate)
            if aggregate
                .functions
                .iter()
                .any(|it| is_costly(it.kind) && is_unread(&it.result)) =>
        {
            (
                "functions",
                "computes a result that no later step reads, which Spark would leave out",
            )
        }
        Op::Join(join)
            if join.how == JoinKind::Left
                && node.inputs[1].is_grouped_on(scenario, join.on.iter().map(|pair| pair.1))
                && node.inputs[1].columns.iter().all(is_unread) =>
        {
            (
                "enabled",
                "runs, though no later step reads what it joins and Spark would then skip it",
            )
        }
        Op::Filter { on, .. }
            if matches!(node.inputs[0].kind, Kind::Scan { .. })
                && on.iter().any(is_partitioned) =>
        {
            (
                "on",
                "skips no file: only a filter with `keep`, on partition columns alone, says how many",
            )
        }
        _ => return None,
    };
    Some(Assumption::new(
        Weight::Major,
        format!("steps.{}.{key}", step.name),
        format!("{} {what}", step.name),
    ))
}

/// A join whose `fanout` was not stated, or cannot be as stated.
pub(super) fn of_fanout(
    step: &Step,
    how: JoinKind,
    input_rows: f64,
    joined: &Joined,
) -> Option<Assumption> {
    let (weight, why) = match how {
        _ if joined.raised => (
            Weight::Major,
            ", more than stated: an outer join keeps the rows that find no match",
        ),
        _ if !joined.guessed => return None,
        JoinKind::Anti => (Weight::Major, ""),
        _ => (Weight::Notable, ""),
    };
    let (name, fanout) = (&step.name, ratio(joined.flow.rows, input_rows));
    let message = format!(
        "{name} has a fanout of {} (rows out for each row in){why}",
        units::figure(fanout)
    );
    Some(Assumption::new(
        weight,
        format!("steps.{name}.fanout"),
        message,
    ))
}

/// Whether it changes the plan, and not only the width of a group.
fn is_costly(kind: FunctionKind) -> bool {
    use FunctionKind::{CollectList, CollectSet, CountDistinct, Percentile, Quantiles};
    matches!(
        kind,
        CollectList | CollectSet | CountDistinct | Percentile | Quantiles
    )
}
