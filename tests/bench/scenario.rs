//! What one point of a sweep costs before it is simulated, and how reading grows with the scenario:
//! `cargo bench --bench scenario`.

mod timing;

use shufflecast::model::Model;
use shufflecast::scenario::{Override, Source};
use timing::fastest_s;

const USUAL: &str = include_str!("../../src/cli/starter.toml");

fn parse(text: &str) -> Source {
    Source::parse("job.toml", text, Model::builtin()).unwrap()
}

/// Each query reads a table of its own, of 20 columns.
fn many_queries(queries: usize) -> String {
    let columns: String = (0..20)
        .map(|column| format!("columns.c{column}.distinct = 9\n"))
        .collect();
    let query = |table| {
        format!(
            "[tables.t{table}]\nsize = '1g'\n{columns}\
             [[steps]]\nop = 'aggregate'\ninput = 't{table}'\nby = ['c1', 'c2']\n[[steps]]\nop = 'write'\n"
        )
    };
    (0..queries).map(query).collect()
}

fn main() {
    let source = parse(USUAL);
    let point = [
        Override::new("cluster.nodes", 8),
        Override::new("spark.sql.shuffle.partitions", 400),
    ];
    let resolve = |source: &Source| source.with(None, &point).unwrap().resolve().unwrap();
    let point_s = fastest_s(2_000, || resolve(&source));
    let afresh_s = fastest_s(2_000, || resolve(&parse(USUAL)));
    println!(
        "one point: {:.0} us, {:.2} of parsing it afresh",
        point_s * 1e6,
        point_s / afresh_s
    );
    let [small_s, large_s] = [50, 500]
        .map(many_queries)
        .map(|text| fastest_s(5, || resolve(&parse(&text))));
    println!(
        "10 times the queries: {:.1} times the time",
        large_s / small_s
    );
}
