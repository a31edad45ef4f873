//! The shapes that real plans take. `tests/fixtures/plans` has the queries, and the logs of two versions of Spark.

use std::sync::{Arc, LazyLock};

use shufflecast::import::{Import, import};
use shufflecast::model::Model;
use shufflecast::scenario::Op;

use super::{read, table};
use crate::jobs::{assert_near, once, resolve};
use crate::workspace::in_project;

/// The queries take a second or so each, too little for their times to mean anything.
static IMPORTS: LazyLock<[Import; 2]> = LazyLock::new(|| {
    let mut model = Model::clone(&Model::builtin());
    model.constants.sql_fit.negligible_share = 1.0;
    let (model, folder) = (Arc::new(model), in_project("tests/fixtures/plans"));
    ["spark-3.5.zstd", "spark-4.1.zstd"].map(|log| import(read(&folder.join(log)), &model).unwrap())
});

#[test]
fn every_query_is_described_but_the_one_that_stops_at_a_limit() {
    for import in &*IMPORTS {
        // Two tables are written, and 17 queries run.
        assert_eq!(import.described_queries, 18, "{:?}", import.warnings);
        assert!(
            import.warnings[0].contains("a limit stopped it"),
            "{:?}",
            import.warnings
        );
        let real_bytes = import.run.totals().shuffle_write_bytes as f64;
        assert_near(
            once(&import.text, "").volumes.shuffle_write_bytes,
            real_bytes,
            0.02,
        );
    }
}

#[test]
fn queries_share_their_tables_and_their_cache() {
    for import in &*IMPORTS {
        let scenario = resolve(&import.text, "");
        let names: Vec<&str> = scenario
            .tables
            .iter()
            .map(|table| table.name.as_str())
            .collect();
        assert_eq!(names[..4], ["range", "range_2", "orders", "customers"]);
        // Spark 4 skips row groups by the subquery's result, so that scan reads another part of the orders.
        assert_eq!(
            names.len(),
            4 + usize::from(scenario.conf.version.major == 4)
        );
        assert_eq!(table(&scenario, "range").partitions, Some(4));
        assert_eq!(
            scenario
                .steps
                .iter()
                .filter(|step| matches!(step.op, Op::Cache { .. }))
                .count(),
            1
        );
        assert_eq!(once(&import.text, "").facts.caches[0].reads, 2);
    }
}

#[test]
fn of_small_tables_only_the_largest_grows_whichever_query_reads_it() {
    for import in &*IMPORTS {
        let tables = resolve(&import.text, "").tables;
        let largest = tables
            .iter()
            .filter_map(|table| table.bytes)
            .reduce(f64::max);
        for table in &tables {
            assert_eq!(table.grows, table.bytes == largest, "{}", table.name);
        }
    }
}

#[test]
fn each_grouping_has_the_groups_that_arithmetic_gives() {
    for import in &*IMPORTS {
        let (scenario, facts) = (resolve(&import.text, ""), once(&import.text, "").facts);
        let grouped = scenario
            .steps
            .iter()
            .zip(facts.step_rows)
            .filter(|(step, _)| matches!(step.op, Op::Aggregate(_) | Op::Distinct { .. }));
        let groups: Vec<f64> = grouped
            .filter_map(|(_, rows)| rows.map(f64::round))
            .collect();
        // 5 countries; an average; 7 days by 2 statuses, rolled up; those of two distinct counts; 7 days; 5 tags.
        assert_eq!(groups[..6], [5.0, 1.0, 22.0, 14_021.0, 7.0, 5.0]);
    }
}

#[test]
fn no_literal_path_or_host_is_copied() {
    for import in &*IMPORTS {
        for private in ["secret", "/tmp", "file:", "localhost", "country_"] {
            assert!(!import.text.contains(private), "{private}");
        }
    }
}
