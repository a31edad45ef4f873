//! The root of a plan: a write, a count or a collect. A scalar subquery is a collect of its own.

use super::{
    Translator, Understood, aggregate, arguments, identity, kind, only_child, scan, subtree,
    unknown, unwrapped, value,
};
use crate::eventlog::{PlanNode, Stage};
use crate::import::sql::catalog::{Relation, Source, Step};
use crate::import::sql::text;

const WRITES: &str = "InsertIntoHadoopFsRelationCommand CreateDataSourceTableAsSelectCommand InsertIntoHiveTable \
    CreateHiveTableAsSelectCommand OptimizedCreateHiveTableAsSelectCommand AppendData OverwriteByExpression \
    OverwritePartitionsDynamic";

impl Translator<'_> {
    pub(super) fn action(&mut self, plan: &PlanNode) -> Understood<()> {
        let root = unwrapped(plan);
        let jobs = self.run.executions[self.execution].jobs.iter();
        let last = jobs
            .flat_map(|&job| &self.run.jobs[job].stages)
            .max()
            .ok_or("it ran no stage")?;
        let (last_index, last) = (*last, &self.run.stages[*last]);
        let is_write = root
            .name
            .split(' ')
            .any(|word| WRITES.split_whitespace().any(|write| write == word));
        let input = self.relation(if is_write { only_child(root)? } else { root })?;
        if aggregate::counts_rows(root) {
            let step = self.catalog.steps.pop().ok_or_else(|| unknown(root))?;
            let mut counted = Relation {
                source: step.input,
                rows: step.rows_in,
                ..input
            };
            self.step(&mut counted, "count", "count", 1.0);
        } else if last.totals.output_records > 0 || value(root, "number of written files").is_some()
        {
            self.write(root, input);
        } else {
            self.deliver(input, (!is_write).then_some(last));
        }
        let action = self.catalog.steps.len() - 1;
        self.evidence
            .sightings
            .push((Source::Step(action), last_index));
        let filled: Vec<_> = self
            .seen
            .iter()
            .filter(|(_, relation)| self.is_cache(relation.source))
            .map(|(&key, relation)| (key, (relation.clone(), action)))
            .collect();
        self.catalog.caches.extend(filled);
        Ok(())
    }

    fn write(&mut self, root: &PlanNode, input: Relation) {
        // The first part is the path.
        let parts = text::items(arguments(root)).into_iter().skip(1);
        let (lists, words): (Vec<&str>, Vec<&str>) = parts.partition(|part| part.starts_with('['));
        let folders = lists
            .iter()
            .find(|list| list.contains('#'))
            .map_or_else(Vec::new, |list| text::items(text::bracketed(list)));
        let folders = self.key_columns(&input, &folders);
        if let ([column], Some(count @ 1.0..)) =
            (&folders[..], value(root, "number of dynamic part"))
        {
            self.catalog.columns[*column].distinct.get_or_insert(count);
        }
        let format = words
            .iter()
            .filter(|word| !word.contains(['/', '`']))
            .find_map(|word| scan::format_in(word));
        let mut input = self.narrowed(input);
        let (folders, rows) = (self.listed(&input, &folders), input.rows);
        let step = self.step(&mut input, "write", "write", rows);
        step.set("format", format.unwrap_or("parquet"))
            .put("partition_by", folders);
        if let Some(records) = most_records(&lists) {
            step.set("max_records_per_file", records);
        }
    }

    /// Rows that reach neither files nor the driver (`foreach`, the `noop` format) are computed and dropped.
    fn deliver(&mut self, mut input: Relation, to_driver: Option<&Stage>) {
        let rows = input.rows;
        if to_driver.is_some_and(|stage| {
            stage.totals.result_bytes as f64 >= rows * self.limits.least_collected_bytes
        }) {
            let mut input = self.narrowed_for_driver(input);
            self.step(&mut input, "collect", "collect", rows);
        } else {
            let uses = self.listed(&input, &input.columns);
            self.step(&mut input, "count", "count", 1.0)
                .put("uses", uses);
        }
    }

    /// A limit stays next to its collect, since the driver takes those rows itself.
    fn narrowed_for_driver(&mut self, input: Relation) -> Relation {
        let is_limit = |step: &mut Step| step.op == "limit";
        let Some(limit) = self.catalog.steps.pop_if(is_limit) else {
            return self.narrowed(input);
        };
        let is_top =
            matches!(limit.input, Source::Step(step) if self.catalog.steps[step].op == "sort");
        let below = Relation {
            source: limit.input,
            rows: limit.rows_in,
            ..input
        };
        let mut below = if is_top { below } else { self.narrowed(below) };
        self.step(&mut below, "limit", "limit", limit.rows).settings = limit.settings;
        below
    }

    /// Subqueries that only prune partitions or build a bloom filter show in the rows that they leave.
    pub(super) fn subqueries(&mut self, node: &PlanNode) -> Understood<()> {
        for subquery in node
            .children
            .iter()
            .filter(|child| kind(child) == "Subquery")
        {
            let builds_filter =
                subtree(subquery).any(|node| node.text.contains("bloom_filter_agg("));
            let Some(key) =
                identity(subquery).filter(|key| !builds_filter && !self.seen.contains_key(key))
            else {
                continue;
            };
            let relation = self.input(subquery)?;
            self.seen.insert(key, relation.clone());
            let mut relation = self.narrowed(relation);
            self.step(&mut relation, "collect", "subquery", 1.0);
        }
        Ok(())
    }
}

/// The `maxRecordsPerFile` option, from a write's lists. Options are printed as `[name=value, ...]`.
fn most_records(lists: &[&str]) -> Option<u32> {
    let items = lists
        .iter()
        .flat_map(|list| text::items(text::bracketed(list)));
    let mut options = items.filter_map(|item| item.split_once('='));
    let (_, records) = options.find(|(name, _)| name.eq_ignore_ascii_case("maxRecordsPerFile"))?;
    records.parse().ok().filter(|&records| records > 0)
}
