//! The leaves of a plan: files, other sources and caches.

use super::schema::{fields, read_schema};
use super::{
    OUTPUT_ROWS, Translator, Understood, arguments, identity, kind, only_child, subtree,
    table_name, unknown, unwrapped, value,
};
use crate::data::ratio;
use crate::eventlog::{PlanNode, Stage};
use crate::import::sql::catalog::{Origin, Relation, Source, Table, WORD_BYTES};
use crate::import::sql::text;
use crate::import::{identifier, privacy};

/// Spark's word for a format, and a scenario's.
const FORMATS: [(&str, &str); 7] = [
    ("iceberg", "iceberg"),
    ("parquet", "parquet"),
    ("orc", "orc"),
    ("avro", "avro"),
    ("csv", "csv"),
    ("json", "json"),
    ("text", "csv"),
];
const UNNAMED: &str = "table";
const ANOTHER_PART: &str =
    "Another part of a table above, as this scan's filters left it. Scale both together.";

/// Two scans of one location are of one table if their rows and bytes agree this closely.
const SAME_TABLE: f64 = 0.02;

impl Translator<'_> {
    pub(super) fn scan(&mut self, node: &PlanNode) -> Understood<Relation> {
        let counter = if kind(node) == "SerializeFromObject" {
            unwrapped(only_child(node)?)
        } else {
            node
        };
        if !kind(counter).ends_with("Scan") && kind(counter) != "Range" {
            return Err(unknown(counter));
        }
        let (stage, rows) = self
            .counted(counter, OUTPUT_ROWS)
            .ok_or("a scan in its plan counted no rows")?;
        let stage = &self.run.stages[stage];
        let fields = fields(node);
        let found = match value(node, "size of files read") {
            Some(bytes) => file_table(node, stage, rows, bytes)?,
            None => other_table(node, stage, rows, fields.len())?,
        };
        let is_file_scan = matches!(found.origin, Origin::Files { .. });
        let table = self.table(found);
        self.rows_out(counter, Source::Table(table));
        let mut columns = Vec::new();
        for (name, kind, id) in fields {
            let own = self.catalog.tables[table].columns.clone();
            let known = own
                .iter()
                .copied()
                .find(|&column| self.catalog.columns[column].spelling == name);
            let column = known.unwrap_or_else(|| {
                self.catalog
                    .add_column(Source::Table(table), &name, kind, &own)
            });
            self.catalog.tables[table]
                .columns
                .extend(known.is_none().then_some(column));
            self.catalog.columns[column].unique |= super::kind(node) == "Range";
            self.bound.extend(id.map(|id| (id, column)));
            columns.push(column);
        }
        if is_file_scan {
            self.mark_partition_columns(node, &columns);
            let (read_bytes, bytes) = (
                stage.totals.input_bytes as f64,
                self.catalog.tables[table].bytes,
            );
            let is_credible = stage.totals.input_records as f64 <= rows
                && read_bytes > self.limits.least_read_share * bytes;
            self.evidence.reads.push((
                table,
                columns.clone(),
                is_credible.then_some(read_bytes.min(bytes)),
            ));
        }
        let source = Source::Table(table);
        let relation = Relation {
            source,
            rows,
            columns,
            results: Vec::new(),
            tables: vec![table],
            shuffle: None,
            streams: true,
        };
        Ok(if table < self.first_table {
            self.read_again(relation)
        } else {
            relation
        })
    }

    /// A file scan puts out the columns that it reads from files, and then those that name folders.
    fn mark_partition_columns(&mut self, node: &PlanNode, columns: &[usize]) {
        let Some(stored) = read_schema(node).map(text::schema_fields) else {
            return;
        };
        let mut in_folders = columns.to_vec();
        in_folders.retain(|&column| {
            let name = &self.catalog.columns[column].spelling;
            stored.iter().all(|field| field.0 != *name)
        });
        for &column in &in_folders {
            self.catalog.columns[column].partitioned = true;
        }
        if let ([column], Some(folders @ 1.0..)) =
            (&in_folders[..], value(node, "number of partitions read"))
        {
            self.catalog.columns[*column]
                .distinct
                .get_or_insert(folders);
        }
    }

    fn table(&mut self, found: Table) -> usize {
        let agrees = |one: f64, other: f64| (one - other).abs() <= SAME_TABLE * one;
        let is_same = |old: &Table| {
            old.location == found.location
                && agrees(old.rows, found.rows)
                && agrees(old.bytes, found.bytes)
        };
        let tables = &self.catalog.tables;
        if let Some(same) = tables.iter().position(is_same) {
            return same;
        }
        let is_again = tables.iter().any(|old| old.location == found.location);
        self.catalog.tables.push(Table {
            name: self.name_for_table(&found.name),
            comment: if is_again {
                ANOTHER_PART
            } else {
                found.comment
            },
            ..found
        });
        self.catalog.tables.len() - 1
    }

    fn name_for_table(&self, found: &str) -> String {
        let mut name = identifier(found).to_lowercase();
        // Measured steps that are yet to be written will want `stage_2`, which a second `stage` also becomes.
        let is_kept = name
            .trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_')
            == "stage";
        if privacy::is_personal(self.run, found) {
            UNNAMED.clone_into(&mut name);
        } else if is_kept || !name.starts_with(char::is_alphabetic) {
            name = format!("{UNNAMED}_{name}");
        }
        self.catalog.free_name(self.draft, &name)
    }

    /// A step of its own for a later reader of a table or cache, to hold that stage's fit.
    fn read_again(&mut self, mut relation: Relation) -> Relation {
        let (name, rows) = (
            format!("read_{}", self.catalog.name_of(relation.source)),
            relation.rows,
        );
        self.step(&mut relation, "select", &name, rows);
        relation
    }

    pub(super) fn cache(&mut self, node: &PlanNode) -> Understood<Relation> {
        let cached = only_child(node)?;
        let key = identity(cached).ok_or_else(|| unknown(node))?;
        let mut relation = match (self.catalog.caches.get(&key), self.seen.get(&key)) {
            (Some((relation, _)), _) => self.read_again(relation.clone()),
            (None, Some(relation)) if self.is_cache(relation.source) => relation.clone(),
            _ => self.fill_cache(cached, key)?,
        };
        let listed = text::lists(&node.text)
            .into_iter()
            .next()
            .unwrap_or_default();
        relation.columns = self.outputs(&relation, &listed, &mut Vec::new(), &mut Vec::new());
        relation.streams = true;
        Ok(relation)
    }

    pub(super) fn is_cache(&self, source: Source) -> bool {
        matches!(source, Source::Step(step) if self.catalog.steps[step].op == "cache")
    }

    fn fill_cache(&mut self, cached: &PlanNode, key: u64) -> Understood<Relation> {
        let stages = subtree(cached)
            .flat_map(|node| self.parts(node, OUTPUT_ROWS))
            .map(|part| part.0);
        let last = stages
            .max()
            .ok_or("it reads a cache that was filled elsewhere")?;
        let kept = self.run.stages[last..]
            .iter()
            .find_map(|stage| stage.persisted.last());
        let input = self.relation(cached)?;
        let mut relation = self.narrowed(input);
        let rows = relation.rows;
        let step = self.step(&mut relation, "cache", "cache", rows);
        if let Some(kept) = kept.filter(|kept| kept.in_memory != kept.on_disk) {
            step.set(
                "level",
                if kept.in_memory {
                    "memory_only"
                } else {
                    "disk_only"
                },
            );
        }
        self.seen.insert(key, relation.clone());
        Ok(relation)
    }
}

pub(super) fn format_in(words: &str) -> Option<&'static str> {
    let words = words.to_lowercase();
    FORMATS
        .iter()
        .find(|format| words.contains(format.0))
        .map(|format| format.1)
}

fn file_table(node: &PlanNode, stage: &Stage, rows: f64, bytes: f64) -> Understood<Table> {
    let location = node.metadata.get("Location").cloned().unwrap_or_default();
    let format = format_in(node.name.split(' ').nth(1).unwrap_or_default())
        .ok_or("it reads files of an unknown format")?;
    let format = if location.contains("Delta") && location.contains("Index")
        || location.starts_with("Tahoe")
    {
        "delta"
    } else {
        format
    };
    let files = value(node, "number of files read")
        .unwrap_or(1.0)
        .clamp(1.0, bytes.max(1.0));
    let is_alone = stage.totals.input_records as f64 <= rows;
    let readers = stage
        .successful_tasks()
        .filter(|task| task.input_records > 0.0)
        .count() as f64;
    let is_columnar = matches!(format, "parquet" | "orc" | "delta");
    let row_groups = (is_columnar && is_alone && readers > files).then_some(readers);
    let is_pruned = value(node, "static size of files read").is_some_and(|listed| listed > bytes)
        || node
            .metadata
            .get("PartitionFilters")
            .is_some_and(|filters| filters.contains('#'));
    Ok(Table {
        name: table_name::of_location(&location)
            .unwrap_or(UNNAMED)
            .to_owned(),
        comment: if is_pruned {
            "Only the partitions that the query read."
        } else {
            ""
        },
        origin: Origin::Files {
            format,
            files,
            row_groups,
            gzip: false,
        },
        location,
        bytes,
        rows,
        ..Table::default()
    })
}

/// A source whose files the plan does not count, or that has none.
fn other_table(node: &PlanNode, stage: &Stage, rows: f64, columns: usize) -> Understood<Table> {
    let tasks = stage.planned_tasks.max(1);
    let described = arguments(node);
    let catalog_name = node
        .name
        .split(' ')
        // A file source has its paths there.
        .rfind(|word| word.contains('.') && !node.name.contains('/'))
        .and_then(|name| name.rsplit('.').next());
    if kind(node) == "BatchScan" || node.name.starts_with("Scan hive") {
        let listed_bytes = value(node, "total data file size (bytes)");
        let bytes = listed_bytes.unwrap_or(stage.totals.input_bytes as f64);
        let files = value(node, "number of result data files").unwrap_or(tasks.into());
        let format = if listed_bytes.is_some() {
            Some("iceberg")
        } else {
            format_in(
                described
                    .rsplit(']')
                    .find(|part| part.contains("Scan ") || part.contains("erDe"))
                    .unwrap_or_default(),
            )
        };
        let location = described
            .split_once("Location: ")
            .map_or("", |parts| parts.1);
        let format = format
            .filter(|_| ratio(bytes, files) >= 1.0)
            .ok_or("it reads a source of unknown size or format")?;
        let name = table_name::of_location(location)
            .or(catalog_name)
            .unwrap_or(UNNAMED);
        return Ok(Table {
            name: name.to_owned(),
            location: name.to_owned(),
            comment: if listed_bytes.is_some() {
                ""
            } else {
                "The log gives only the bytes that were read, and the tasks that read them."
            },
            origin: Origin::Files {
                format,
                files,
                row_groups: None,
                gzip: false,
            },
            bytes,
            rows,
            ..Table::default()
        });
    }
    let name = match kind(node) {
        "Range" => "range",
        "LocalTableScan" => "local_rows",
        _ if node.name.contains("JDBC") => "database",
        "SerializeFromObject" => "rdd",
        _ if node.name.contains("RDD") => "rdd",
        _ if node.metadata.contains_key("Location") => {
            return Err("the log lacks the size of its files".to_owned());
        }
        _ => return Err("it reads a source that is not understood".to_owned()),
    };
    Ok(Table {
        name: name.to_owned(),
        // Nothing says that two such sources are one.
        location: identity(node).unwrap_or_default().to_string(),
        comment: "Not files: the size is a guess of one word for each value.",
        origin: Origin::Partitions(tasks),
        bytes: (rows * WORD_BYTES * columns as f64).max(1.0),
        rows,
        ..Table::default()
    })
}
