//! The tables, columns and steps of the executions described so far, with what the recorded run showed of each.

use std::collections::HashMap;

use crate::import::{Draft, Value, identifier, numbered};
use crate::planner::JoinMethod;
use crate::scenario::Side;

/// What every value takes in an UnsafeRow.
pub(super) const WORD_BYTES: f64 = 8.0;

/// Later executions add to it: they read more columns of the same tables, and the caches that earlier ones filled.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub(super) tables: Vec<Table>,
    pub(super) columns: Vec<Column>,
    pub(super) steps: Vec<Step>,
    /// By an accumulator of the cached plan: its rows, and the action that filled it.
    pub(super) caches: HashMap<u64, (Relation, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Table(usize),
    Step(usize),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    pub name: String,
    /// Tells tables apart, and is never written.
    pub location: String,
    pub comment: &'static str,
    pub bytes: f64,
    pub rows: f64,
    pub origin: Origin,
    /// Whether it was broadcast, or could be.
    pub is_small: bool,
    pub columns: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Files {
        format: &'static str,
        files: f64,
        row_groups: Option<f64>,
        gzip: bool,
    },
    /// A range, an RDD or a database, read by a fixed number of tasks.
    Partitions(u32),
}

impl Default for Origin {
    fn default() -> Self {
        Self::Partitions(1)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    /// As the plan spells it.
    pub spelling: String,
    pub owner: Source,
    /// Spark's name for its type.
    pub kind: Option<String>,
    /// The column that it was computed from, which it resembles.
    pub like: Option<usize>,
    pub length: Option<f64>,
    pub bytes: Option<f64>,
    pub unique: bool,
    /// Whether its values are the names of folders.
    pub partitioned: bool,
    pub distinct: Option<f64>,
    pub zipf: Option<f64>,
    /// (partition, share of rows).
    pub hot: Vec<(u32, f64)>,
}

impl Column {
    pub fn is_variable(&self) -> bool {
        let kind = self.kind.as_deref().unwrap_or_default();
        ["string", "binary", "array", "map", "struct"].contains(&kind)
    }
}

/// A column as one step names it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mention {
    pub column: usize,
    /// Whether its table's name must go before it.
    pub qualified: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Function {
    pub name: String,
    pub argument: Option<Mention>,
    pub result: usize,
}

/// The value of one key of a step. Columns are named only when it is written, as later steps reveal some names.
#[derive(Clone, Debug)]
pub(super) enum Setting {
    Plain(Value),
    Source(Source),
    Columns(Vec<Mention>),
    Keys(Vec<(Mention, Mention)>),
    Functions(Vec<Function>),
    Adds(Vec<usize>),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub name: String,
    pub op: &'static str,
    pub comment: String,
    pub input: Source,
    pub settings: Vec<(&'static str, Setting)>,
    pub rows_in: f64,
    pub rows: f64,
    /// Whether it calls something whose cost the model cannot know.
    pub opaque: bool,
    pub join: Option<(JoinMethod, Option<Side>)>,
}

impl Step {
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) -> &mut Self {
        self.put(key, Setting::Plain(value.into()))
    }

    pub fn put(&mut self, key: &'static str, setting: Setting) -> &mut Self {
        self.settings.retain(|old| old.0 != key);
        self.settings.push((key, setting));
        self
    }

    pub fn has(&self, key: &str) -> bool {
        self.settings.iter().any(|setting| setting.0 == key)
    }

    pub fn joins_on(&self, column: usize) -> bool {
        let has_it = |pair: &(Mention, Mention)| pair.0.column == column || pair.1.column == column;
        self.settings
            .iter()
            .any(|setting| matches!(&setting.1, Setting::Keys(pairs) if pairs.iter().any(has_it)))
    }

    pub fn sources(&self) -> impl Iterator<Item = Source> {
        let others = self.settings.iter().filter_map(|setting| match setting.1 {
            Setting::Source(source) => Some(source),
            _ => None,
        });
        [self.input].into_iter().chain(others)
    }
}

/// The rows that come out of a plan node.
#[derive(Clone, Debug)]
pub(super) struct Relation {
    pub source: Source,
    pub rows: f64,
    /// In the plan's order. The source may have more.
    pub columns: Vec<usize>,
    /// Results of aggregates below, whose attributes a plan prints only where they are next used.
    pub results: Vec<usize>,
    /// The tables behind it, the head of its `input` chain first.
    pub tables: Vec<usize>,
    /// The shuffle that its rows come straight out of, as an index into the query's.
    pub shuffle: Option<usize>,
    /// Whether a limit above it would leave rows uncounted.
    pub streams: bool,
}

impl Catalog {
    /// A small table is taken for a dimension, unless it is the largest that there is.
    pub(super) fn grows(&self, table: &Table) -> bool {
        !table.is_small || self.tables.iter().all(|other| other.bytes <= table.bytes)
    }

    pub(super) fn name_of(&self, source: Source) -> &str {
        match source {
            Source::Table(table) => &self.tables[table].name,
            Source::Step(step) => &self.steps[step].name,
        }
    }

    pub(super) fn free_name(&self, draft: &Draft, wanted: &str) -> String {
        numbered(&identifier(wanted).to_lowercase(), |name| {
            let tables = self.tables.iter().map(|table| &table.name);
            let mut names = tables.chain(self.steps.iter().map(|step| &step.name));
            names.any(|taken| taken == name) || draft.has(name)
        })
    }

    /// A name for a column that none of `others` has.
    pub(super) fn free_column_name(&self, spelling: &str, others: &[usize]) -> String {
        let name = identifier(spelling);
        let name = if name.starts_with(|letter: char| letter.is_ascii_digit()) {
            format!("column_{name}")
        } else {
            name
        };
        numbered(&name, |name| {
            others
                .iter()
                .any(|&other| self.columns[other].name.eq_ignore_ascii_case(name))
        })
    }

    pub(super) fn add_column(
        &mut self,
        owner: Source,
        spelling: &str,
        kind: Option<String>,
        others: &[usize],
    ) -> usize {
        self.columns.push(Column {
            name: self.free_column_name(spelling, others),
            spelling: spelling.to_owned(),
            owner,
            kind,
            like: None,
            length: None,
            bytes: None,
            unique: false,
            partitioned: false,
            distinct: None,
            zipf: None,
            hot: Vec::new(),
        });
        self.columns.len() - 1
    }

    /// These steps, all that they read, and the actions that filled the caches among those, in order.
    pub(super) fn needed_by(&self, steps: impl Iterator<Item = usize>) -> Vec<Source> {
        let mut pending: Vec<Source> = steps.map(Source::Step).collect();
        let mut needed = Vec::new();
        while let Some(source) = pending.pop() {
            if needed.contains(&source) {
                continue;
            }
            needed.push(source);
            if let Source::Step(step) = source {
                pending.extend(self.steps[step].sources());
                let filled = self
                    .caches
                    .values()
                    .filter(|cache| cache.0.source == source);
                pending.extend(filled.map(|cache| Source::Step(cache.1)));
            }
        }
        needed.sort_by_key(|source| match *source {
            Source::Table(table) => (0, table),
            Source::Step(step) => (1, step),
        });
        needed
    }
}
