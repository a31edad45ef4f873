//! The catalog's tables and steps as blocks of a draft.

use super::catalog::{Catalog, Column, Function, Mention, Origin, Setting, Source, Step, Table};
use crate::data::{ALL_ROWS, in_partition};
use crate::import::{Block, Draft, Value};

impl Catalog {
    /// Writes these tables and steps, in order, over any of the same name.
    pub(super) fn write(&self, sources: &[Source], draft: &mut Draft) {
        for &source in sources {
            let (block, blocks) = match source {
                Source::Table(table) => (self.table_block(&self.tables[table]), &mut draft.tables),
                Source::Step(step) => {
                    let place = draft
                        .steps
                        .iter()
                        .position(|block| block.name == self.steps[step].name);
                    let before = draft.steps[..place.unwrap_or(draft.steps.len())].last();
                    (self.step_block(&self.steps[step], before), &mut draft.steps)
                }
            };
            match blocks.iter_mut().find(|old| old.name == block.name) {
                Some(old) => *old = block,
                None => blocks.push(block),
            }
        }
    }

    fn table_block(&self, table: &Table) -> Block {
        let mut block = Block::new(&table.name);
        block.comment = table.comment.to_owned();
        block
            .set("size", Value::bytes(table.bytes))
            .set("rows", Value::count(table.rows));
        match table.origin {
            Origin::Partitions(partitions) => {
                block.set("partitions", partitions);
            }
            Origin::Files {
                format,
                files,
                row_groups,
                gzip,
            } => {
                block
                    .set("format", format)
                    .set("files", Value::count(files));
                if matches!(format, "parquet" | "delta") {
                    block.explain("schema", "given", "a job that read it is a measured step");
                }
                if let Some(row_groups) = row_groups {
                    block.explain(
                        "row_groups",
                        Value::count(row_groups),
                        "at least: so many tasks found rows",
                    );
                }
                if gzip {
                    block.explain("compression", "gzip", "no file was split");
                }
            }
        }
        if !self.grows(table) {
            block.explain(
                "grows",
                false,
                "small enough to broadcast, so `scale` leaves it alone",
            );
        }
        for column in table.columns.iter().map(|&column| &self.columns[column]) {
            block.set(&format!("columns.{}", column.name), column_value(column));
        }
        block
    }

    fn step_block(&self, step: &Step, before: Option<&Block>) -> Block {
        let mut block = Block::new(&step.name);
        block.comment.clone_from(&step.comment);
        block.set("op", step.op);
        let input = self.name_of(step.input);
        if before.is_none_or(|before| before.name != input) {
            block.set("input", input);
        }
        for (key, setting) in &step.settings {
            let value = match setting {
                Setting::Plain(value) => value.clone(),
                Setting::Source(source) => self.name_of(*source).into(),
                Setting::Columns(mentions) if mentions.is_empty() && *key != "columns" => continue,
                Setting::Columns(mentions) => {
                    Value::list(mentions.iter().map(|&mention| self.spell(mention)))
                }
                Setting::Keys(pairs) if pairs.is_empty() => continue,
                Setting::Keys(pairs) => Value::list(
                    pairs
                        .iter()
                        .map(|&(left, right)| self.key_pair(left, right)),
                ),
                Setting::Functions(functions) => {
                    Value::list(functions.iter().map(|function| self.call(function)))
                }
                Setting::Adds(columns) => {
                    for column in columns.iter().map(|&column| &self.columns[column]) {
                        block.set(&format!("adds.{}", column.name), column_value(column));
                    }
                    continue;
                }
            };
            block.set(key, value);
        }
        block
    }

    fn spell(&self, mention: Mention) -> String {
        let column = &self.columns[mention.column];
        match mention.qualified {
            true => format!("{}.{}", self.name_of(column.owner), column.name),
            false => column.name.clone(),
        }
    }

    fn key_pair(&self, left: Mention, right: Mention) -> String {
        let (left, right) = (self.spell(left), self.spell(right));
        if left == right && !left.contains('.') {
            left
        } else {
            format!("{left} = {right}")
        }
    }

    fn call(&self, function: &Function) -> String {
        let argument = function
            .argument
            .map_or("*".to_owned(), |argument| self.spell(argument));
        format!(
            "{}({argument}) AS {}",
            function.name, self.columns[function.result].name
        )
    }
}

fn column_value(column: &Column) -> Value {
    let hot = column.hot.iter().map(|&(partition, share)| {
        (
            format!("\"{}\"", in_partition(partition)),
            Value::share(share),
        )
    });
    let has_other_keys = column.hot.iter().map(|key| key.1).sum::<f64>() < ALL_ROWS;
    let least_keys = (column.hot.len() + usize::from(has_other_keys)) as f64;
    let facts = [
        ("type", column.kind.as_deref().map(Value::from)),
        ("length", column.length.map(Value::count)),
        ("size", column.bytes.map(Value::bytes)),
        ("unique", column.unique.then(|| true.into())),
        ("partitioned", column.partitioned.then(|| true.into())),
        (
            "distinct",
            column
                .distinct
                .map(|distinct| Value::count(distinct.max(least_keys))),
        ),
        (
            "zipf",
            column
                .zipf
                .map(|zipf| Value::number((zipf * 1e3).round() / 1e3)),
        ),
        ("hot", (!column.hot.is_empty()).then(|| Value::table(hot))),
    ];
    Value::table(
        facts
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?))),
    )
}
