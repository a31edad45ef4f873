//! A recorded physical plan back to the steps that Spark planned it from.
//!
//! Nodes that Spark adds by itself (exchanges, sorts, partial aggregates, wrappers) make no step, since the planner adds
//! them again. They leave what they counted in [`Evidence`].

mod action;
mod aggregate;
mod exchange;
mod join;
mod names;
mod rows;
mod scan;
mod schema;
mod table_name;

use std::collections::HashMap;

use super::catalog::{Catalog, Relation, Source, Step};
use crate::eventlog::{PlanNode, RecordedRun};
use crate::import::{Draft, identifier};
use crate::model::EvidenceConstants;

/// Nodes from the root of a plan to a leaf, at most. Each takes room on the stack.
const DEEPEST_PLAN: usize = 200;

/// Nodes that hand on their only child's rows.
const WRAPPERS: &str = "AdaptiveSparkPlan WholeStageCodegen InputAdapter ColumnarToRow RowToColumnar WriteFiles \
    ShuffleQueryStage BroadcastQueryStage TableCacheQueryStage ResultQueryStage CollectMetrics";

const OUTPUT_ROWS: &str = "number of output rows";

/// Why a plan cannot be described, as a short phrase.
type Understood<T> = Result<T, String>;

/// What one execution counted, beside the rows of its steps.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    /// Each table and step, with a recorded stage that counted its rows.
    pub sightings: Vec<(Source, usize)>,
    pub shuffles: Vec<Shuffle>,
    pub groupings: Vec<Grouping>,
    /// Each file table, the columns read, and the bytes that it took if those are known.
    pub reads: Vec<(usize, Vec<usize>, Option<f64>)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Shuffle {
    pub rows: f64,
    /// Uncompressed.
    pub row_bytes: f64,
    pub columns: Vec<usize>,
    pub partitions: u32,
    /// The column that alone decides a row's partition, where a step sees every row of it.
    pub key: Option<usize>,
    pub reader: Option<usize>,
    /// Whether AQE merged partitions for the reader, and the partitions that it split, into how many pieces in all.
    pub merged: bool,
    pub split: Option<(f64, f64)>,
}

#[derive(Clone, Debug)]
pub(super) struct Grouping {
    pub keys: Vec<usize>,
    pub rows: f64,
    pub groups: f64,
    /// The tasks that aggregated their own rows first, and the rows that they put out.
    pub partial: Option<(f64, f64)>,
}

struct Translator<'a> {
    run: &'a RecordedRun,
    execution: usize,
    draft: &'a Draft,
    limits: &'a EvidenceConstants,
    catalog: &'a mut Catalog,
    evidence: Evidence,
    /// The column of each attribute.
    bound: HashMap<u64, usize>,
    /// Subtrees that a plan may print again, by an accumulator of theirs.
    seen: HashMap<u64, Relation>,
    /// The tables before this index belong to earlier executions.
    first_table: usize,
    depth: usize,
    under_limit: bool,
}

/// Adds the execution's tables and steps to the catalog, which is of no use after an error.
pub(super) fn translate(
    run: &RecordedRun,
    execution: usize,
    draft: &Draft,
    limits: &EvidenceConstants,
    catalog: &mut Catalog,
) -> Understood<Evidence> {
    let plan = run.executions[execution].plan.as_ref();
    let plan = plan.ok_or("its plan is missing, or the log has too many to keep")?;
    let mut translator = Translator {
        run,
        execution,
        draft,
        limits,
        first_table: catalog.tables.len(),
        catalog,
        evidence: Evidence::default(),
        bound: HashMap::new(),
        seen: HashMap::new(),
        depth: 0,
        under_limit: false,
    };
    translator.action(plan)?;
    Ok(translator.evidence)
}

impl Translator<'_> {
    fn relation(&mut self, node: &PlanNode) -> Understood<Relation> {
        let node = unwrapped(node);
        self.depth += 1;
        if self.depth > DEEPEST_PLAN {
            return Err("its plan is too deep".to_owned());
        }
        self.subqueries(node)?;
        let relation = match kind(node) {
            "Scan" | "BatchScan" | "Range" | "LocalTableScan" | "SerializeFromObject" => {
                self.scan(node)
            }
            "InMemoryTableScan" => self.cache(node),
            "Filter" | "WindowGroupLimit" | "Sample" => self.filter(node),
            "Project" => self.project(node),
            "BatchEvalPython" | "ArrowEvalPython" => self.udf(node),
            "Generate" | "Expand" => self.explode(node),
            "Window" => self.window(node),
            "Sort" => self.sort(node),
            "TakeOrderedAndProject" | "CollectLimit" | "GlobalLimit" | "LocalLimit" => {
                self.limit(node)
            }
            "Union" => self.union(node),
            "Coalesce" => self.coalesce(node),
            "Exchange" | "BroadcastExchange" => self.exchange(node),
            "ReusedExchange" => self.reused_exchange(node),
            "AQEShuffleRead" | "CustomShuffleReader" => self.shuffle_read(node),
            _ if aggregate::is_aggregate(node) => self.aggregate(node),
            name => match join::method(name) {
                Some(method) => self.join(node, method),
                None => Err(unknown(node)),
            },
        };
        self.depth -= 1;
        relation
    }

    fn input(&mut self, node: &PlanNode) -> Understood<Relation> {
        self.relation(only_child(node)?)
    }

    /// Adds a step over `input`, which then stands for the step's rows.
    fn step(&mut self, input: &mut Relation, op: &'static str, name: &str, rows: f64) -> &mut Step {
        let index = self.catalog.steps.len();
        self.catalog.steps.push(Step {
            name: self.catalog.free_name(self.draft, name),
            op,
            comment: String::new(),
            input: input.source,
            settings: Vec::new(),
            rows_in: input.rows,
            rows,
            opaque: false,
            join: None,
        });
        (input.source, input.rows, input.shuffle) = (Source::Step(index), rows, None);
        &mut self.catalog.steps[index]
    }

    fn next_step(&self) -> Source {
        Source::Step(self.catalog.steps.len())
    }

    /// Each stage of this execution that updated a metric, with its part.
    fn parts(&self, node: &PlanNode, metric: &str) -> Vec<(usize, f64)> {
        let is_own = |stage: usize| {
            self.run.stages[stage]
                .job
                .is_some_and(|job| self.run.jobs[job].execution == Some(self.execution))
        };
        let parts = node
            .metric(metric)
            .into_iter()
            .flat_map(|metric| &metric.by_stage);
        parts.copied().filter(|part| is_own(part.0)).collect()
    }

    /// The stage that counted most, and its count. A node under a sort runs twice, and the later run is the real one.
    fn counted(&self, node: &PlanNode, metric: &str) -> Option<(usize, f64)> {
        self.parts(node, metric)
            .into_iter()
            .max_by(|one, other| one.1.total_cmp(&other.1))
    }

    /// The node's output rows, noting the stages in which `source` thereby ran.
    fn rows_out(&mut self, node: &PlanNode, source: Source) -> Option<f64> {
        let stages = self.parts(node, OUTPUT_ROWS).into_iter();
        self.evidence
            .sightings
            .extend(stages.map(|part| (source, part.0)));
        node.metric(OUTPUT_ROWS)
            .map(|_| self.counted(node, OUTPUT_ROWS).map_or(0.0, |part| part.1))
    }
}

/// `Scan` for `Scan parquet`, and `SortMergeJoin` for `SortMergeJoin(skew=true)`.
fn kind(node: &PlanNode) -> &str {
    // A cache that has a name is printed as a scan of it.
    if node.name.starts_with("Scan In-memory table") {
        return "InMemoryTableScan";
    }
    node.name.split([' ', '(']).next().unwrap_or_default()
}

/// The text after the node's name.
fn arguments(node: &PlanNode) -> &str {
    let text = node.text.trim_start_matches(['!', '\'']);
    text.strip_prefix(node.name.as_str())
        .unwrap_or(text)
        .trim_start()
}

fn value(node: &PlanNode, metric: &str) -> Option<f64> {
    node.metric(metric)?.value
}

/// The children that hand it rows, as against the subqueries of its expressions.
fn inputs(node: &PlanNode) -> impl Iterator<Item = &PlanNode> {
    node.children
        .iter()
        .filter(|child| !child.name.contains("Subquery"))
}

fn only_child(node: &PlanNode) -> Understood<&PlanNode> {
    inputs(node).next().ok_or_else(|| unknown(node))
}

fn unwrapped(mut node: &PlanNode) -> &PlanNode {
    while let (true, [child]) = (
        WRAPPERS
            .split_whitespace()
            .any(|wrapper| wrapper == kind(node)),
        &node.children[..],
    ) {
        node = child;
    }
    node
}

/// The node and all below it.
fn subtree(node: &PlanNode) -> impl Iterator<Item = &PlanNode> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.children.iter().rev());
        Some(node)
    })
}

/// What tells a subtree from others that look the same.
fn identity(node: &PlanNode) -> Option<u64> {
    subtree(node)
        .flat_map(|node| &node.metrics)
        .map(|metric| metric.accumulator)
        .next()
}

fn unknown(node: &PlanNode) -> String {
    let name = if kind(node) == "Execute" {
        node.name.split(' ').nth(1).unwrap_or_default()
    } else {
        kind(node)
    };
    format!("its plan's {} node is not understood", identifier(name))
}
