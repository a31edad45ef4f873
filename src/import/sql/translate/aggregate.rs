//! One step from the two nodes of an aggregate, or the four of one that counts distinct values.

use super::names::each_once;
use super::{Grouping, OUTPUT_ROWS, Translator, Understood, identity, kind, only_child, unwrapped};
use crate::eventlog::{PlanNode, Task};
use crate::import::sql::catalog::{Function, Relation, Setting};
use crate::import::sql::text;
use crate::scenario::is_aggregate_function;

/// Nodes that may lie between a partial aggregate and its final one.
const BETWEEN: [&str; 5] = [
    "Exchange",
    "ReusedExchange",
    "AQEShuffleRead",
    "CustomShuffleReader",
    "Sort",
];

/// One grouping as Spark runs it.
#[derive(Clone, Copy)]
struct Phases<'a> {
    last: &'a PlanNode,
    exchange: Option<&'a PlanNode>,
    /// `last` again where there is no partial aggregate.
    first: &'a PlanNode,
}

pub(super) fn is_aggregate(node: &PlanNode) -> bool {
    matches!(
        kind(node),
        "HashAggregate" | "ObjectHashAggregate" | "SortAggregate"
    )
}

fn keys_of(node: &PlanNode) -> Vec<&str> {
    text::list_after(
        &node.text,
        if kind(node) == "SortAggregate" {
            "(key="
        } else {
            "(keys="
        },
    )
}

pub(super) fn functions_of(node: &PlanNode) -> Vec<&str> {
    text::list_after(&node.text, " functions=")
}

/// Whether it is `count()`, the action.
pub(super) fn counts_rows(node: &PlanNode) -> bool {
    is_aggregate(node) && keys_of(node).is_empty() && functions_of(node) == ["count(1)"]
}

/// The next node down that is more than plumbing, and the exchange on the way.
fn below(node: &PlanNode) -> Understood<(&PlanNode, Option<&PlanNode>)> {
    let (mut node, mut exchange) = (unwrapped(only_child(node)?), None);
    while BETWEEN.contains(&kind(node)) {
        exchange = exchange.or((kind(node) == "Exchange").then_some(node));
        node = unwrapped(only_child(node)?);
    }
    Ok((node, exchange))
}

fn phases(last: &PlanNode) -> Understood<Phases<'_>> {
    let (first, exchange) = below(last)?;
    let is_partial = is_aggregate(first)
        && keys_of(first).len() == keys_of(last).len()
        && functions_of(first).iter().all(|call| {
            call.starts_with("partial_")
                || call.starts_with("merge_")
                || text::left_out(call).is_some()
        });
    Ok(if is_partial {
        Phases {
            last,
            exchange,
            first,
        }
    } else {
        Phases {
            last,
            exchange: None,
            first: last,
        }
    })
}

impl Translator<'_> {
    pub(super) fn aggregate(&mut self, node: &PlanNode) -> Understood<Relation> {
        let outer = phases(node)?;
        let next = below(outer.first)?.0;
        let counts_distinct = functions_of(node)
            .iter()
            .any(|call| call.contains("(distinct "));
        let inner = (counts_distinct && is_aggregate(next))
            .then(|| phases(next))
            .transpose()?;
        let key = identity(outer.first).filter(|_| !outer.first.metrics.is_empty());
        let known = key
            .and_then(|key| self.seen.get(&key))
            .filter(|relation| !self.is_cache(relation.source));
        let relation = match known.cloned() {
            Some(relation) => relation,
            None => {
                let was_under_limit = std::mem::take(&mut self.under_limit);
                let input = self.input(inner.unwrap_or(outer).first)?;
                self.under_limit = was_under_limit;
                self.grouped(input, outer, inner)
            }
        };
        for (item, &column) in keys_of(node).into_iter().zip(&relation.columns) {
            self.bound
                .extend(text::attribute(item).map(|attribute| (attribute.id, column)));
        }
        self.seen.extend(key.map(|key| (key, relation.clone())));
        Ok(relation)
    }

    #[inline(never)] // Keeps its locals out of the recursion's frames.
    fn grouped(&mut self, mut input: Relation, outer: Phases, inner: Option<Phases>) -> Relation {
        let finer = inner.map(|inner| self.key_columns(&input, &keys_of(inner.first)));
        let keys: Vec<usize> = self
            .keys(&input, &keys_of(outer.first))
            .into_iter()
            .flatten()
            .collect();
        let (mut functions, mut uses, mut opaque) = (Vec::<Function>::new(), Vec::new(), false);
        for call in functions_of(outer.first)
            .into_iter()
            .filter(|call| text::left_out(call).is_none())
        {
            let results: Vec<usize> = functions.iter().map(|function| function.result).collect();
            opaque |= text::is_opaque(text::bracketed(call));
            functions.push(self.function(&input, call, &results, &mut uses));
        }
        let results: Vec<usize> = functions.iter().map(|function| function.result).collect();
        let by = each_once(keys.iter().copied());
        let groups = self.note_grouping(&input, outer, &by, &results);
        if let Some((inner, finer)) = inner.zip(finer) {
            self.note_grouping(&input, inner, &finer, &[]);
        }
        uses.retain(|column| !by.contains(column));
        let (listed, uses) = (self.listed(&input, &by), self.listed(&input, &uses));
        let op = if functions.is_empty() && !by.is_empty() {
            "distinct"
        } else {
            "aggregate"
        };
        let step = self.step(&mut input, op, op, groups).put("by", listed);
        if op == "aggregate" {
            step.put("functions", Setting::Functions(functions))
                .put("uses", uses)
                .opaque = opaque;
        }
        // A key that was computed comes out under a name that the plan does not tie to it.
        let is_renamed = |key: &usize| self.catalog.columns[*key].spelling == "group_key";
        input.results = results
            .iter()
            .copied()
            .chain(by.iter().copied().filter(is_renamed))
            .collect();
        Relation {
            columns: [keys, results].concat(),
            streams: false,
            ..input
        }
    }

    fn function(
        &mut self,
        input: &Relation,
        call: &str,
        beside: &[usize],
        uses: &mut Vec<usize>,
    ) -> Function {
        let printed = text::function(call);
        let printed = printed
            .strip_prefix("partial_")
            .or(printed.strip_prefix("merge_"))
            .unwrap_or(&printed);
        let subject = text::bracketed(call);
        let distinct = subject.strip_prefix("distinct ");
        let mut read = self.columns_in(input, distinct.unwrap_or(subject));
        let name = match printed {
            _ if read.is_empty() => "count",
            _ if distinct.is_some() => "count_distinct",
            // The name of a user's own function is theirs to keep.
            _ if !is_aggregate_function(printed) => "sum",
            name => name,
        };
        let is_number = |column: &usize| !self.catalog.columns[*column].is_variable();
        let place = if matches!(name, "sum" | "avg") {
            read.iter().rposition(is_number)
        } else {
            None
        };
        let argument = (!read.is_empty()).then(|| read.remove(place.unwrap_or(0)));
        uses.extend(read);
        let wanted = argument.map_or("count".to_owned(), |column| {
            format!("{name}_{}", self.catalog.columns[column].name)
        });
        let kind = match name {
            "min" | "max" | "first" | "last" => {
                argument.and_then(|column| self.catalog.columns[column].kind.clone())
            }
            "collect_list" | "collect_set" => Some("array".to_owned()),
            _ => Some("double".to_owned()),
        };
        let result = self.make_column(input, &wanted, kind, beside);
        Function {
            name: name.to_owned(),
            argument: argument.map(|column| self.mention(input, column)),
            result,
        }
    }

    /// Returns the groups.
    fn note_grouping(
        &mut self,
        input: &Relation,
        phases: Phases,
        keys: &[usize],
        results: &[usize],
    ) -> f64 {
        let mut groups = self.rows_out(phases.last, self.next_step()).unwrap_or(1.0);
        let mut partial = None;
        if let (Some(exchange), Some((stage, rows))) =
            (phases.exchange, self.counted(phases.first, OUTPUT_ROWS))
        {
            self.rows_out(phases.first, self.next_step());
            let is_busy = |task: &&Task| task.shuffle_write_records > 0.0;
            let tasks = self.run.stages[stage]
                .successful_tasks()
                .filter(is_busy)
                .count()
                .max(1) as f64;
            partial = Some((tasks, rows));
            // A limit stops the count, but there are at least as many groups as one task met.
            if self.under_limit {
                groups = groups.max((rows / tasks).ceil());
            }
            // Other functions keep several words of state, which would pass for text.
            let is_one_word = |call: &&str| {
                ["sum(", "count(", "min(", "max("]
                    .iter()
                    .any(|name| call.starts_with(name))
            };
            if functions_of(phases.last).iter().all(is_one_word)
                && functions_of(phases.last).len() == results.len()
            {
                self.note_shuffle(exchange, &[keys, results].concat());
            }
        }
        self.evidence.groupings.push(Grouping {
            keys: keys.to_vec(),
            rows: input.rows,
            groups,
            partial,
        });
        groups
    }
}
