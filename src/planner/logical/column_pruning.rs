//! Keeps only the columns that a later step needs. Mirrors `ColumnPruning`.

use super::{Kind, Node};
use crate::scenario::{ColumnId, JoinKind, Op, Scenario};

pub(super) fn prune(scenario: &Scenario, node: &mut Node, wanted: &[ColumnId]) {
    node.columns.retain(|id| wanted.contains(id));
    let mut needed = node.columns.clone();
    let step = node.step.map(|step| &scenario.steps[step]);
    needed.extend(step.iter().flat_map(|step| &step.uses));
    match (&node.kind, step.map(|step| &step.op)) {
        (Kind::Filter { on: columns, .. } | Kind::Distinct { by: columns }, _)
        | (
            _,
            Some(
                Op::Sort { by: columns }
                | Op::Repartition { by: columns, .. }
                | Op::Rebalance { by: columns, .. },
            ),
        ) => {
            needed.extend(columns);
        }
        (_, Some(Op::Join(join))) => {
            needed.extend(join.on.iter().flat_map(|&(left, right)| [left, right]));
            // In a self-join both sides have the same columns, and these joins take none from the right.
            if matches!(join.how, JoinKind::Semi | JoinKind::Anti) {
                let mut tested: Vec<ColumnId> = join.on.iter().map(|pair| pair.1).collect();
                tested.extend(step.iter().flat_map(|step| &step.uses));
                prune(scenario, &mut node.inputs[0], &needed);
                return prune(scenario, &mut node.inputs[1], &tested);
            }
        }
        (_, Some(Op::Window { by, order, .. })) => needed.extend(by.iter().chain(order)),
        (_, Some(Op::Aggregate(aggregate))) => {
            needed.extend(
                aggregate.by.iter().copied().chain(
                    aggregate
                        .functions
                        .iter()
                        .flat_map(|function| function.arguments.clone()),
                ),
            );
        }
        // A column that is computed again under its own name is read first.
        (_, Some(Op::Select { adds, .. } | Op::Udf { adds, .. })) => needed.extend(&adds.replaces),
        // A cache holds every column, whatever its readers need.
        (_, Some(Op::Write(_) | Op::Collect | Op::Cache { .. })) => {
            needed.extend(node.inputs[0].visible(scenario))
        }
        (_, Some(Op::Union { pairs, .. })) => {
            let twin = |id: &ColumnId| pairs.iter().find(|pair| pair.0 == *id).map(|pair| pair.1);
            let mut twins: Vec<ColumnId> = needed.iter().filter_map(twin).collect();
            if twins.len() < needed.len() {
                twins.extend(
                    node.inputs[1]
                        .columns
                        .iter()
                        .filter(|&&id| pairs.iter().all(|pair| pair.1 != id)),
                );
            }
            prune(scenario, &mut node.inputs[0], &needed);
            return prune(scenario, &mut node.inputs[1], &twins);
        }
        _ => {}
    }
    node.inputs
        .iter_mut()
        .for_each(|input| prune(scenario, input, &needed));
}
