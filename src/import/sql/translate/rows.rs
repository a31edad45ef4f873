//! Nodes that work on one input's rows, and unions.

use super::{Translator, Understood, arguments, inputs, kind, unknown};
use crate::data::ratio;
use crate::eventlog::PlanNode;
use crate::import::Value;
use crate::import::sql::catalog::{Relation, Setting, Source};
use crate::import::sql::text::{self, Attribute};

/// A null check that keeps this share is one that Spark added for a join.
const KEEPS_ALL: f64 = 0.9999;
/// `PythonEvalType.SQL_ARROW_BATCHED_UDF`; other Arrow types are pandas UDFs.
const ARROW_UDF: &str = "101";

impl Translator<'_> {
    pub(super) fn filter(&mut self, node: &PlanNode) -> Understood<Relation> {
        let mut input = self.input(node)?;
        let condition = arguments(node);
        let opaque = kind(node) == "Filter" && text::is_opaque(condition);
        let sightings = self.evidence.sightings.len();
        let rows = self
            .rows_out(node, self.next_step())
            .unwrap_or(input.rows)
            .min(input.rows);
        let keep = if input.rows > 0.0 {
            rows / input.rows
        } else {
            1.0
        };
        let tests = condition
            .split(" AND ")
            .map(|test| test.trim_start_matches('('));
        let tests: Vec<&str> = tests
            .filter(|test| !test.starts_with("isnotnull("))
            .collect();
        if keep >= KEEPS_ALL && !opaque && (tests.is_empty() || kind(node) != "Filter") {
            self.evidence.sightings.truncate(sightings);
            return Ok(input);
        }
        let columns = self.columns_in(
            &input,
            &if tests.is_empty() {
                condition.to_owned()
            } else {
                tests.join(" ")
            },
        );
        let would_prune = columns
            .iter()
            .any(|&column| self.catalog.columns[column].partitioned);
        let columns = self.listed(&input, &columns);
        // With `on` a filter moves down and prunes files, and Spark has already done what it could of both.
        let (key, name) = match input.source {
            Source::Table(table) => (
                if would_prune { "uses" } else { "on" },
                format!("filter_{}", self.catalog.tables[table].name),
            ),
            Source::Step(_) => ("uses", "filter".to_owned()),
        };
        let step = self.step(&mut input, "filter", &name, rows);
        step.put(key, columns)
            .set("keep", Value::share(keep))
            .opaque = opaque;
        if condition.contains("might_contain(") {
            "It includes a bloom filter that Spark added for a join.".clone_into(&mut step.comment);
        }
        Ok(input)
    }

    /// The columns that a list puts out. Those that it computes go in `adds` too, and what they read in `uses`.
    pub(super) fn outputs(
        &mut self,
        input: &Relation,
        items: &[&str],
        adds: &mut Vec<usize>,
        uses: &mut Vec<usize>,
    ) -> Vec<usize> {
        let mut columns = Vec::new();
        for item in items {
            if let Some(more) = text::left_out(item) {
                let rest = input
                    .columns
                    .iter()
                    .filter(|column| !columns.contains(*column))
                    .take(more);
                columns.extend(rest.copied().collect::<Vec<usize>>());
            } else if let Some((expression, name)) = text::alias(item) {
                let column = self
                    .plain_column(input, expression)
                    .filter(|_| !expression.contains(' '))
                    .unwrap_or_else(|| {
                        uses.extend(self.columns_in(input, expression));
                        adds.push(self.compute(input, expression, name));
                        adds[adds.len() - 1]
                    });
                self.bound.insert(name.id, column);
                columns.push(column);
            } else {
                columns.extend(self.plain_column(input, item));
            }
        }
        columns
    }

    /// Keeping or renaming columns is no step: the planner reads and shuffles only those that later steps need.
    pub(super) fn project(&mut self, node: &PlanNode) -> Understood<Relation> {
        let mut input = self.input(node)?;
        let (mut adds, mut uses) = (Vec::new(), Vec::new());
        let columns = self.outputs(
            &input,
            &text::items(text::bracketed(arguments(node))),
            &mut adds,
            &mut uses,
        );
        if !adds.is_empty() {
            let (uses, rows) = (self.listed(&input, &uses), input.rows);
            let step = self.step(&mut input, "select", "select", rows);
            step.put("uses", uses)
                .put("adds", Setting::Adds(adds))
                .opaque = text::is_opaque(arguments(node));
        }
        Ok(Relation { columns, ..input })
    }

    /// The relation with a source that has exactly its columns, for a step that takes all of them.
    pub(super) fn narrowed(&mut self, mut input: Relation) -> Relation {
        let last = self
            .catalog
            .steps
            .len()
            .checked_sub(1)
            .filter(|&last| input.source == Source::Step(last));
        let is_own = |column: &usize| self.catalog.columns[*column].owner == input.source;
        let passed: Vec<usize> = input
            .columns
            .iter()
            .copied()
            .filter(|column| !is_own(column))
            .collect();
        match last.map(|last| (last, self.catalog.steps[last].op)) {
            Some((_, "aggregate" | "union" | "cache")) => {}
            Some((last, "select")) => {
                let columns = self.listed(&input, &passed);
                self.catalog.steps[last].put("columns", columns);
            }
            _ => self.select_columns(&mut input),
        }
        input
    }

    fn select_columns(&mut self, input: &mut Relation) {
        let (columns, rows) = (self.listed(input, &input.columns), input.rows);
        self.step(input, "select", "select", rows)
            .put("columns", columns);
    }

    pub(super) fn udf(&mut self, node: &PlanNode) -> Understood<Relation> {
        let mut input = self.input(node)?;
        let [calls, results, ..] = &text::lists(arguments(node))[..] else {
            return Err(unknown(node));
        };
        let uses = self.columns_in(
            &input,
            &calls
                .iter()
                .map(|call| text::bracketed(call))
                .collect::<Vec<_>>()
                .join(", "),
        );
        let (uses, rows) = (self.listed(&input, &uses), input.rows);
        let adds = self.new_columns(&mut input, results);
        let kind = match kind(node) {
            "BatchEvalPython" => "python",
            _ if text::items(arguments(node)).last() == Some(&ARROW_UDF) => "arrow",
            _ => "pandas",
        };
        self.rows_out(node, self.next_step());
        let step = self.step(&mut input, "udf", "udf", rows);
        step.set("kind", kind)
            .put("uses", uses)
            .put("adds", Setting::Adds(adds))
            .opaque = true;
        Ok(input)
    }

    /// Adds columns of unknown type, which the next step makes.
    fn new_columns(&mut self, input: &mut Relation, items: &[&str]) -> Vec<usize> {
        let attributes: Vec<Attribute> = items
            .iter()
            .filter_map(|item| text::attribute(item))
            .collect();
        let columns: Vec<usize> = attributes
            .into_iter()
            .map(|attribute| self.compute(input, "", attribute))
            .collect();
        input.columns.extend(&columns);
        columns
    }

    /// `Generate` makes rows of an array's elements, and `Expand` one row for each grouping set.
    pub(super) fn explode(&mut self, node: &PlanNode) -> Understood<Relation> {
        let mut input = self.input(node)?;
        let (parts, lists) = (text::items(arguments(node)), text::lists(arguments(node)));
        let (Some(generator), Some(made)) = (parts.first(), lists.last()) else {
            return Err(unknown(node));
        };
        let rows = self
            .rows_out(node, self.next_step())
            .ok_or_else(|| unknown(node))?;
        let uses = self.columns_in(&input, generator);
        let (listed, factor) = (self.listed(&input, &uses), ratio(rows, input.rows));
        self.step(&mut input, "explode", "explode", rows)
            .put("uses", listed)
            .set("factor", Value::number(factor));

        let (mut kept, mut fresh) = (Vec::new(), made.clone());
        if kind(node) == "Expand" {
            let no_results = Relation {
                results: Vec::new(),
                ..input.clone()
            };
            fresh.retain(|item| {
                self.plain_column(&no_results, item)
                    .map(|column| kept.push(column))
                    .is_none()
            });
        } else if let [passed, _] = &lists[..] {
            kept = self.outputs(&input, passed, &mut Vec::new(), &mut Vec::new());
        }
        let adds = self.new_columns(&mut input, &fresh);
        kept.extend(&adds);
        if !adds.is_empty() {
            self.step(&mut input, "select", "exploded", rows)
                .put("adds", Setting::Adds(adds));
        }
        Ok(Relation {
            columns: kept,
            ..input
        })
    }

    pub(super) fn window(&mut self, node: &PlanNode) -> Understood<Relation> {
        let mut input = self.input(node)?;
        let lists = text::lists(arguments(node));
        let (functions, rest) = lists.split_first().ok_or_else(|| unknown(node))?;
        let (order, by): (Vec<&str>, Vec<&str>) = rest
            .iter()
            .flatten()
            .partition(|item| item.contains(" NULLS "));
        let (by, order) = (
            self.key_columns(&input, &by),
            self.key_columns(&input, &order),
        );
        let (mut adds, mut uses) = (Vec::new(), Vec::new());
        self.outputs(&input, functions, &mut adds, &mut uses);
        uses.retain(|column| !by.contains(column) && !order.contains(column));
        self.note_key(&input, &by);
        let settings = [("by", &by), ("order", &order), ("uses", &uses)]
            .map(|(key, columns)| (key, self.listed(&input, columns)));
        input.columns.extend(&adds);
        let rows = input.rows;
        let step = self.step(&mut input, "window", "window", rows);
        step.settings.extend(settings);
        step.put("adds", Setting::Adds(adds));
        Ok(input)
    }

    /// A sort within partitions is either one that the planner adds again, or is left to its stage's fit.
    pub(super) fn sort(&mut self, node: &PlanNode) -> Understood<Relation> {
        let input = self.input(node)?;
        let parts = text::items(arguments(node));
        let relation = match parts[..] {
            [order, "true", ..] => self.sorted(input, &text::items(text::bracketed(order)))?,
            _ => input,
        };
        Ok(Relation {
            streams: false,
            ..relation
        })
    }

    fn sorted(&mut self, mut input: Relation, order: &[&str]) -> Understood<Relation> {
        let by = self.key_columns(&input, order);
        if by.is_empty() {
            return Err("it sorts by no column".to_owned());
        }
        let (by, rows) = (self.listed(&input, &by), input.rows);
        self.step(&mut input, "sort", "sort", rows).put("by", by);
        Ok(input)
    }

    pub(super) fn limit(&mut self, node: &PlanNode) -> Understood<Relation> {
        let is_top = kind(node) == "TakeOrderedAndProject";
        let was_under_limit = std::mem::replace(&mut self.under_limit, !is_top);
        let mut input = self.input(node)?;
        self.under_limit = was_under_limit;
        // An offset alone is printed as a limit of -1.
        let number = arguments(node)
            .split(|letter: char| !letter.is_ascii_digit() && letter != '-')
            .find(|digits| !digits.is_empty());
        let limit: f64 = number
            .and_then(|digits| digits.parse().ok())
            .filter(|&limit| limit >= 0.0)
            .ok_or_else(|| unknown(node))?;
        if is_top {
            input = self.sorted(input, &text::list_after(&node.text, "orderBy="))?;
            input.columns = self.outputs(
                &input,
                &text::list_after(&node.text, "output="),
                &mut Vec::new(),
                &mut Vec::new(),
            );
        } else if input.streams && input.rows >= limit {
            return Err("a limit stopped it before it had counted its rows".to_owned());
        }
        if kind(node) != "LocalLimit" {
            let rows = input.rows.min(limit);
            self.step(&mut input, "limit", "limit", rows)
                .set("rows", Value::count(limit));
        }
        Ok(Relation {
            streams: false,
            ..input
        })
    }

    pub(super) fn coalesce(&mut self, node: &PlanNode) -> Understood<Relation> {
        let partitions: u32 = arguments(node).trim().parse().map_err(|_| unknown(node))?;
        let mut input = self.input(node)?;
        let rows = input.rows;
        self.step(&mut input, "coalesce", "coalesce", rows)
            .set("partitions", partitions);
        Ok(input)
    }

    /// Each side lists its columns, which a union then pairs in order.
    pub(super) fn union(&mut self, node: &PlanNode) -> Understood<Relation> {
        let mut all: Option<Relation> = None;
        for child in inputs(node) {
            let mut side = self.relation(child)?;
            self.select_columns(&mut side);
            if let Some(all) = &mut all {
                let rows = all.rows + side.rows;
                self.step(all, "union", "union", rows)
                    .put("with", Setting::Source(side.source));
                all.streams |= side.streams;
            }
            all.get_or_insert(side);
        }
        all.ok_or_else(|| unknown(node))
    }
}
