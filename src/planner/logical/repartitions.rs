//! A repartition undoes the one beneath it, which Spark therefore leaves out. Mirrors `CollapseRepartition`.

use super::Node;
use crate::scenario::{Op, Scenario};

/// The input of a step with this op, less whatever arrangement of its rows the step would undo.
pub(super) fn collapsed(scenario: &Scenario, op: &Op, mut input: Node) -> Node {
    let is_undone = |below: &Op| match (op, below) {
        (Op::Repartition { by, .. }, Op::Sort { .. }) => !by.is_empty(),
        (Op::Repartition { .. }, Op::Repartition { .. } | Op::Coalesce { .. })
        | (Op::Coalesce { .. }, Op::Coalesce { .. })
        | (
            Op::Rebalance { .. },
            Op::Repartition { .. } | Op::Coalesce { .. } | Op::Rebalance { .. } | Op::Sort { .. },
        ) => true,
        _ => false,
    };
    while input.op(scenario).is_some_and(is_undone) {
        input = input.inputs.remove(0);
    }
    input
}
