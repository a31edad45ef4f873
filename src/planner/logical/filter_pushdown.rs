//! Moves a filter down to the input that owns its columns. Mirrors `PushDownPredicates` and `EliminateOuterJoin`.

use super::{Kind, Node};
use crate::scenario::{ColumnId, FilterRule, Join, JoinKind, Op, Scenario};

/// `node`, filtered. `step` is `None` for a filter that the optimiser inferred.
pub(super) fn push_down(
    scenario: &Scenario,
    mut node: Node,
    step: Option<usize>,
    rule: FilterRule,
    on: &[ColumnId],
) -> Node {
    let uses = step.map_or(&[][..], |step| &scenario.steps[step].uses);
    let owns = |columns: &[ColumnId]| {
        !on.is_empty() && on.iter().chain(uses).all(|id| columns.contains(id))
    };
    let op = node.op(scenario);
    let below = match (&mut node.kind, op) {
        (Kind::Scan { file_share, .. }, _) => {
            if let (FilterRule::Keep(share), true) = (
                rule,
                owns(&node.columns) && on.iter().all(|&id| scenario.column(id).partitioned),
            ) {
                *file_share *= share;
                return node;
            }
            None
        }
        (Kind::Join { how, .. }, Some(Op::Join(join))) => {
            let side = node.inputs.iter().position(|input| owns(&input.columns));
            // A test on the optional side rejects the nulls that pad it.
            let before = *how;
            *how = match (*how, side) {
                (JoinKind::Left, Some(1)) | (JoinKind::Right, Some(0)) => JoinKind::Inner,
                (JoinKind::Full, Some(0)) => JoinKind::Left,
                (JoinKind::Full, Some(1)) => JoinKind::Right,
                (how, _) => how,
            };
            if *how != before {
                node.inputs =
                    drop_null_keys(scenario, join, *how, std::mem::take(&mut node.inputs));
            }
            side
        }
        // A stated number of groups is the number before the filter.
        (Kind::Distinct { by }, Some(Op::Distinct { groups, .. })) => {
            (owns(by) && groups.is_none()).then_some(0)
        }
        (_, Some(Op::Union { pairs, .. })) => {
            let twins: Vec<ColumnId> = on
                .iter()
                .filter_map(|id| pairs.iter().find(|pair| pair.0 == *id))
                .map(|pair| pair.1)
                .collect();
            let both = owns(&node.columns) && twins.len() == on.len() && uses.is_empty();
            if both {
                let other = node.inputs.remove(1);
                node.inputs
                    .push(push_down(scenario, other, step, rule, &twins));
            }
            both.then_some(0)
        }
        (_, Some(Op::Aggregate(aggregate))) => {
            (owns(&aggregate.by) && aggregate.groups.is_none()).then_some(0)
        }
        (_, Some(Op::Window { by, .. })) => owns(by).then_some(0),
        (_, Some(Op::Limit { .. } | Op::Cache { .. })) => None,
        _ => owns(&node.inputs[0].columns).then_some(0),
    };
    match below {
        Some(side) => {
            let input = node.inputs.remove(side);
            node.inputs
                .insert(side, push_down(scenario, input, step, rule, on));
            node
        }
        None => {
            let columns = node.columns.clone();
            Node::new(
                Kind::Filter {
                    rule,
                    on: on.to_vec(),
                },
                step,
                vec![node],
                columns,
            )
        }
    }
}

/// A side whose unmatched rows are dropped sheds its null keys first. Mirrors `InferFiltersFromConstraints`.
pub(super) fn drop_null_keys(
    scenario: &Scenario,
    join: &Join,
    how: JoinKind,
    sides: Vec<Node>,
) -> Vec<Node> {
    let drops = [
        matches!(how, JoinKind::Inner | JoinKind::Right | JoinKind::Semi),
        !matches!(how, JoinKind::Right | JoinKind::Full),
    ];
    let shed = |(side, input): (usize, Node)| {
        join.on
            .iter()
            .filter(|_| drops[side])
            .fold(input, |input, &(left, right)| {
                push_down(
                    scenario,
                    input,
                    None,
                    FilterRule::DropNulls,
                    &[[left, right][side]],
                )
            })
    };
    sides.into_iter().enumerate().map(shed).collect()
}
