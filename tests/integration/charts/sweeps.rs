//! The charts of a sweep, on made-up points whose best is known.

use shufflecast::predict::{Options, Range};
use shufflecast::report::chart;
use shufflecast::scenario::SingleNodeEngine;
use shufflecast::study::Outcome;
use shufflecast::study::sweep::{Grid, SingleNodePoint, Sweep};

use super::{AWKWARD_NAME, legible_text};
use crate::jobs::{overrides, source};
use crate::workspace::{JOB, assert_contains};

fn spread(p50: f64) -> Range {
    Range {
        p10: p50 * 0.85,
        p50,
        p90: p50 * 1.2,
    }
}

/// A sweep of a tiny job, with each point's runtime and cost replaced by `figures` of its values; `None` fails.
fn sweep(varied: &[&str], figures: impl Fn(&[f64]) -> Option<(f64, f64)>) -> Sweep {
    let source = source(JOB, &["tables.orders.size=1 MiB"]);
    let varied = overrides(varied);
    let options = Options {
        trials: Some(1),
        single_node: false,
        ..Options::default()
    };
    let grid = Grid::new(&varied).unwrap();
    let mut sweep = Sweep::run(
        &source,
        grid,
        &options,
        true,
        || (),
        |_, _| Ok::<_, shufflecast::study::Error>(()),
    )
    .unwrap();
    for point in &mut sweep.points {
        let positions = sweep
            .grid
            .axes
            .iter()
            .zip(sweep.grid.positions(point.index));
        let values: Vec<f64> = positions
            .map(|(axis, at)| axis.values[at].number.unwrap_or(at as f64))
            .collect();
        point.outcome = Some(figures(&values).map_or(Outcome::Fails, |_| Outcome::Succeeds));
        let (runtime_s, cost_usd) = figures(&values).unwrap_or((1.0, 0.001));
        (point.runtime_s, point.cost_usd) = (spread(runtime_s), spread(cost_usd));
    }
    sweep
}

/// Least at 16 nodes, with 800 s. Cost grows with nodes, and fewer than 4 fail.
fn by_nodes(nodes: f64) -> Option<(f64, f64)> {
    let runtime_s = 6400.0 / nodes + 25.0 * nodes;
    (nodes >= 4.0).then_some((runtime_s, runtime_s * nodes / 3400.0))
}

#[test]
fn curves_mark_the_best_points_and_never_a_failing_one() {
    let chart = chart::sweep_curves(&sweep(&["cluster.nodes=1..64:x2"], |values| {
        by_nodes(values[0])
    }));
    assert_eq!(
        chart.title(),
        "Fastest at nodes=16 (13.3 min); cheapest at nodes=4 ($2.00)"
    );
    let text = legible_text("curves", &chart);
    assert_contains(&text, "fastest: 13.3 min at 16");
    assert_contains(&text, "fails");
}

#[test]
fn a_best_point_that_is_at_risk_is_marked_in_every_kind_of_chart() {
    let with_risk = |varied: &[&str]| {
        let mut sweep = sweep(varied, |values| by_nodes(values[0].max(4.0)));
        sweep.points[0].outcome = Some(Outcome::AtRisk);
        sweep
    };
    let curves = chart::sweep_curves(&with_risk(&["cluster.nodes=4,8,16"]));
    assert_eq!(
        curves.title(),
        "Fastest at nodes=16 (13.3 min); cheapest at nodes=4 ($2.00, at risk)"
    );
    let text = legible_text("curves-at-risk", &curves);
    assert_contains(&text, "cheapest: $2.00 at 4, at risk");
    assert_contains(&text, "at risk of failing");
    let heat_map = chart::heat_map(&with_risk(&["cluster.nodes=4,8", "scale=1,2"])).unwrap();
    assert_contains(&legible_text("heat-map-at-risk", &heat_map), "at risk)");
    let bars = chart::sweep_curves(&with_risk(&["steps.join.strategy=sort-merge,broadcast"]));
    assert_contains(
        &legible_text("names-at-risk", &bars),
        "$1.70 to $2.40, at risk",
    );
}

#[test]
fn values_that_are_names_get_a_bar_each() {
    let figures =
        |values: &[f64]| [Some((600.0, 2.0)), Some((240.0, 3.0)), None][values[0] as usize];
    let mut sweep = sweep(
        &["steps.join.strategy=sort-merge,broadcast,shuffle-hash"],
        figures,
    );
    let text = legible_text("names", &chart::sweep_curves(&sweep));
    for expected in ["4 min, fastest", "$2.00, cheapest", "shuffle-hash\nfails"] {
        assert_contains(&text, expected);
    }
    sweep.grid.axes[0].key = AWKWARD_NAME.to_owned();
    sweep.grid.axes[0].values[1].text = AWKWARD_NAME.to_owned();
    legible_text("names-awkward", &chart::sweep_curves(&sweep));
}

#[test]
fn two_keys_give_a_heat_map_or_a_line_for_each_value() {
    let figures = |values: &[f64]| {
        by_nodes(values[1]).map(|(runtime_s, cost_usd)| {
            (runtime_s * (1.0 + values[0]), cost_usd * (1.0 + values[0]))
        })
    };
    let sweep = sweep(
        &[
            "cluster.machine=m5d.xlarge,m5d.2xlarge,m5d.4xlarge",
            "cluster.nodes=2..32:x2",
        ],
        figures,
    );
    let heat_map = chart::heat_map(&sweep).unwrap();
    assert_contains(
        heat_map.title(),
        "Fastest at nodes=16, machine=m5d.xlarge (13.3 min)",
    );
    let text = legible_text("heat-map", &heat_map);
    assert_contains(&text, "\n40 min\n");
    assert_eq!(text.matches("\nfails\n").count(), 2 * 3);
    assert_contains(
        &legible_text("lines", &chart::sweep_curves(&sweep)),
        "cluster.machine=m5d.4xlarge",
    );
}

#[test]
fn a_large_grid_is_thinned_but_keeps_its_best_point() {
    let figures = |values: &[f64]| {
        by_nodes(values[0]).map(|(runtime_s, cost_usd)| {
            (
                runtime_s + 30.0 * (values[1] - 7.0).abs(),
                cost_usd + values[1] / 9.0,
            )
        })
    };
    let sweep = sweep(
        &[
            "cluster.nodes=1..70:1",
            "spark.sql.shuffle.partitions=1..12:1",
        ],
        figures,
    );
    let chart = chart::heat_map(&sweep).unwrap();
    assert_contains(chart.title(), "nodes=16, partitions=7");
    assert_contains(&legible_text("heat-map-large", &chart), "of 840 points");
    assert_contains(
        &legible_text("lines-large", &chart::sweep_curves(&sweep)),
        "spark.sql.shuffle.partitions=7",
    );
}

#[test]
fn a_third_key_is_held_and_named() {
    let sweep = sweep(
        &[
            "cluster.nodes=4,8",
            "scale=1,2",
            "spark.sql.shuffle.partitions=50",
        ],
        |values| by_nodes(values[0]),
    );
    assert_contains(
        &legible_text("heat-map-held", &chart::heat_map(&sweep).unwrap()),
        "with spark.sql.shuffle.partitions=50",
    );
}

#[test]
fn a_sweep_in_which_every_point_fails_says_so() {
    let sweep = sweep(&["cluster.nodes=1,2", "scale=1,2"], |_| None);
    for (name, chart) in [
        ("curves-failing", chart::sweep_curves(&sweep)),
        ("heat-map-failing", chart::heat_map(&sweep).unwrap()),
    ] {
        assert_contains(
            &legible_text(name, &chart),
            "finishes at none of these points",
        );
    }
}

#[test]
fn the_crossover_is_named_for_time_and_for_cost() {
    // Spark always takes 300 s and $1. One machine takes 3 s and $0.001 for each unit of data.
    let mut sweep = sweep(&["scale=1..4096:x4"], |_| Some((300.0, 1.0)));
    for (point, value) in sweep.points.iter_mut().zip(&sweep.grid.axes[0].values) {
        let scale = value.number.unwrap();
        point.single_node = Some(SingleNodePoint {
            engine: SingleNodeEngine::DuckDb,
            runtime_s: spread(3.0 * scale),
            cost_usd: spread(0.001 * scale),
        });
    }
    let chart = chart::crossover(&sweep).unwrap();
    assert_eq!(
        chart.title(),
        "Spark is faster from about 100x the data; Spark is cheaper from about 1,000x the data"
    );
    assert_contains(
        &legible_text("crossover", &chart),
        "one machine, with DuckDB",
    );
}
