//! A semi or anti join only tests rows, so it moves down like a filter on its keys. Mirrors `PushDownLeftSemiAntiJoin` and
//! `PushLeftSemiLeftAntiThroughJoin`.

use super::{Kind, Node};
use crate::scenario::{ColumnId, JoinKind, Op, Scenario};

/// The lowest node of `input` that a test of these keys can be put over, with fewer rows joined or ranked for it.
pub(super) fn place<'a>(
    scenario: &Scenario,
    input: &'a mut Node,
    keys: &[ColumnId],
) -> &'a mut Node {
    let (mut path, mut useful) = (Vec::new(), 0);
    let mut node = &*input;
    while let Some((side, spares_work)) = way_down(scenario, node, keys) {
        path.push(side);
        useful = if spares_work { path.len() } else { useful };
        node = &node.inputs[side];
    }
    (path[..useful].iter()).fold(input, |node, &side| &mut node.inputs[side])
}

/// The input that the test can move into, and whether this node then has less to do.
fn way_down(scenario: &Scenario, node: &Node, keys: &[ColumnId]) -> Option<(usize, bool)> {
    let owns =
        |columns: &[ColumnId]| !keys.is_empty() && keys.iter().all(|id| columns.contains(id));
    let side = node.inputs.iter().position(|input| owns(&input.columns))?;
    match (&node.kind, node.op(scenario)) {
        (Kind::Join { how, .. }, Some(Op::Join(join))) => {
            let is_tested = |pair: &(ColumnId, ColumnId)| keys.contains(&pair.0);
            // A stated fanout follows the left side alone, and may already count what a test of its own keys drops.
            let can_follow = match (how, side) {
                (JoinKind::Inner | JoinKind::Cross | JoinKind::Left, 0) => {
                    join.fanout.is_none() || !join.on.iter().any(is_tested)
                }
                (JoinKind::Inner | JoinKind::Right, 1) => {
                    join.fanout.is_none() && !join.on.is_empty()
                }
                _ => false,
            };
            can_follow.then_some((side, true))
        }
        (_, Some(Op::Window { by, .. })) => owns(by).then_some((0, true)),
        // A filter that could not move down itself holds the test up too.
        (_, Some(Op::Select { .. })) => Some((0, false)),
        _ => None,
    }
}
