//! Every kind of join.

use super::names::each_once;
use super::{Translator, Understood, arguments, inputs, unknown};
use crate::data::ratio;
use crate::eventlog::PlanNode;
use crate::import::Value;
use crate::import::sql::catalog::{Relation, Setting};
use crate::import::sql::text;
use crate::planner::JoinMethod;
use crate::scenario::Side;

/// Spark's word, and a scenario's for it as it stands and with its sides swapped.
const KINDS: [(&str, &str, Option<&str>); 8] = [
    ("Inner", "inner", Some("inner")),
    ("Cross", "inner", Some("inner")),
    ("LeftOuter", "left", Some("right")),
    ("RightOuter", "right", Some("left")),
    ("FullOuter", "full", Some("full")),
    ("LeftSemi", "semi", None),
    ("LeftAnti", "anti", None),
    ("ExistenceJoin", "left", None),
];

pub(super) fn method(node_kind: &str) -> Option<JoinMethod> {
    Some(match node_kind {
        "BroadcastHashJoin" => JoinMethod::BroadcastHash,
        "SortMergeJoin" => JoinMethod::SortMerge,
        "ShuffledHashJoin" => JoinMethod::ShuffledHash,
        "BroadcastNestedLoopJoin" => JoinMethod::BroadcastNestedLoop,
        "CartesianProduct" => JoinMethod::Cartesian,
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn join(&mut self, node: &PlanNode, method: JoinMethod) -> Understood<Relation> {
        let [left, right] = inputs(node).collect::<Vec<_>>()[..] else {
            return Err(unknown(node));
        };
        let sides = [self.relation(left)?, self.relation(right)?];
        self.joined(node, method, sides)
    }

    #[inline(never)] // Keeps its locals out of the recursion's frames.
    fn joined(
        &mut self,
        node: &PlanNode,
        method: JoinMethod,
        mut sides: [Relation; 2],
    ) -> Understood<Relation> {
        let parts = text::items(arguments(node));
        let (lists, words) = parts.split_at(
            parts
                .iter()
                .take(2)
                .take_while(|part| part.starts_with('['))
                .count(),
        );
        let found = KINDS
            .iter()
            .find(|kind| words.iter().any(|word| word.starts_with(kind.0)));
        let &(_, mut how, swapped) = found.unwrap_or(&KINDS[0]);
        let mut build = [Side::Left, Side::Right]
            .into_iter()
            .find(|side| words.contains(&format!("Build{side:?}").as_str()));
        let mut on = Vec::new();
        if let [left, right] = lists {
            let [left, right] = [(0, left), (1, right)]
                .map(|(side, list)| self.keys(&sides[side], &text::items(text::bracketed(list))));
            on = each_once(
                left.into_iter()
                    .zip(right)
                    .filter_map(|(left, right)| Some([left?, right?])),
            );
            if on.is_empty() {
                return Err("a join's keys are not columns".to_owned());
            }
        }
        let condition = words
            .iter()
            .find(|word| word.contains('#') && !word.starts_with("ExistenceJoin"))
            .copied()
            .unwrap_or_default();
        let rows = self
            .rows_out(node, self.next_step())
            .ok_or_else(|| unknown(node))?;
        let is_one_sided = swapped.is_none();
        let columns = if is_one_sided {
            sides[0].columns.clone()
        } else {
            [&sides[0].columns[..], &sides[1].columns].concat()
        };

        // `fanout` follows the input, so the input is the side that the rows follow.
        let gap = |side: usize| ((rows + 1.0) / (sides[side].rows + 1.0)).ln().abs();
        if let Some(swapped) =
            swapped.filter(|_| sides[1].rows > sides[0].rows && (how == "inner" || gap(1) < gap(0)))
        {
            how = swapped;
            sides.reverse();
            on.iter_mut().for_each(|pair| pair.reverse());
            build = build.map(|side| {
                if side == Side::Left {
                    Side::Right
                } else {
                    Side::Left
                }
            });
        }
        let larger = usize::from(sides[1].rows > sides[0].rows);
        self.note_key(
            &sides[larger],
            &on.iter().map(|pair| pair[larger]).collect::<Vec<_>>(),
        );
        let tested = sides.each_ref().map(|side| {
            self.columns_in(
                &Relation {
                    results: Vec::new(),
                    ..side.clone()
                },
                condition,
            )
        });
        let [mut relation, other] = sides;
        let keys = on
            .iter()
            .map(|pair| {
                (
                    self.mention(&relation, pair[0]),
                    self.mention(&other, pair[1]),
                )
            })
            .collect();
        let (uses, fanout) = (
            self.listed(&relation, &tested[0]),
            ratio(rows, relation.rows),
        );
        let is_cross = on.is_empty() && condition.is_empty() && how == "inner";

        let name = self.catalog.free_name(
            self.draft,
            &format!("join_{}", self.catalog.tables[other.tables[0]].name),
        );
        let step = self.step(&mut relation, "join", &name, rows);
        step.put("with", Setting::Source(other.source))
            .put("on", Setting::Keys(keys));
        step.set("how", if is_cross { "cross" } else { how })
            .put("uses", uses);
        if !is_cross {
            // Tasks that ran twice count their rows twice.
            let most = if is_one_sided { 1.0 } else { f64::INFINITY };
            step.set("fanout", Value::number(fanout.min(most)));
        }
        (step.join, step.opaque) = (Some((method, build)), text::is_opaque(condition));
        (relation.columns, relation.streams) = (columns, true);
        if !is_one_sided {
            relation.results.extend(other.results);
            relation.tables.extend(other.tables);
        }
        if !is_one_sided && !tested[1].is_empty() {
            let uses = self.listed(&relation, &tested[1]);
            let step = self
                .step(&mut relation, "select", &format!("{name}_condition"), rows)
                .put("uses", uses);
            "The join's condition reads these too; `fanout` has its effect."
                .clone_into(&mut step.comment);
        }
        Ok(relation)
    }
}
