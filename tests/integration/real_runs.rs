//! The model against the real runs in `tests/recorded`. `docs/accuracy.md` has the errors on families left out of the fit.

use serde::Deserialize;
use shufflecast::predict::{Options, Prediction, predict};
use shufflecast::scenario::Override;

use crate::jobs::assert_near;
use crate::recorded::{self, Case, REFERENCE_HOST, error, median};

fn simulate(scenario: &str, variant: Option<&str>, overrides: &[Override]) -> Prediction {
    predict(
        &recorded::scenario(scenario, variant, overrides),
        &Options::default(),
    )
    .unwrap()
}

fn runs(wanted: impl Fn(&Case) -> bool) -> Vec<(Case, Prediction)> {
    let cases = recorded::cases().into_iter().filter(wanted);
    let runs: Vec<_> = cases
        .map(|case| {
            (
                case.clone(),
                simulate(&case.scenario, case.variant.as_deref(), &[]),
            )
        })
        .collect();
    assert!(!runs.is_empty());
    runs
}

/// Sorted.
fn errors(pairs: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let mut errors: Vec<f64> = pairs
        .map(|(simulated, real)| error(simulated, real))
        .collect();
    errors.sort_by(f64::total_cmp);
    errors
}

fn mean(errors: &[f64]) -> f64 {
    errors.iter().sum::<f64>() / errors.len() as f64
}

fn p90(errors: &[f64]) -> f64 {
    errors[errors.len() * 9 / 10]
}

#[test]
fn every_recorded_job_succeeds_with_sparks_own_exchanges_and_tasks() {
    for (case, prediction) in runs(|_| true) {
        let name = format!("{}/{}", case.family, case.run);
        assert_eq!(prediction.failure, None, "{name}");
        assert_eq!(f64::from(prediction.exchanges), case.exchanges, "{name}");
        let adaptive = recorded::scenario(&case.scenario, case.variant.as_deref(), &[])
            .conf
            .adaptive
            .is_some();
        let allowed = if adaptive {
            (0.15 * case.tasks).max(1.0)
        } else {
            0.0
        };
        assert!(
            (prediction.tasks as f64 - case.tasks).abs() <= allowed,
            "{name}: {} against {}",
            prediction.tasks,
            case.tasks
        );
    }
}

#[test]
fn shuffle_bytes_are_close_to_sparks() {
    let runs = runs(|case| case.shuffle_write_bytes > 1e6);
    let errors = errors(runs.iter().map(|(case, prediction)| {
        (
            prediction.volumes.shuffle_write_bytes,
            case.shuffle_write_bytes,
        )
    }));
    assert!(
        median(errors.iter().copied()) < 0.1 && p90(&errors) < 0.25,
        "{errors:?}"
    );
}

#[test]
fn equal_rows_that_are_sorted_before_they_are_dealt_compress_as_in_spark() {
    let (case, prediction) = &runs(|case| case.run == "round_robin")[0];
    assert_near(
        prediction.volumes.shuffle_write_bytes,
        case.shuffle_write_bytes,
        0.5,
    );
}

#[test]
fn exported_text_is_about_as_large_as_sparks() {
    #[derive(Deserialize)]
    struct Export {
        family: String,
        scenario: String,
        output_bytes: f64,
    }
    let mut exports = recorded::table::<Export>("cases.csv");
    exports.retain(|export| export.family == "exports");
    assert!(!exports.is_empty());
    for export in exports {
        let volumes = simulate(&export.scenario, None, &[]).volumes;
        assert_near(volumes.output_bytes, export.output_bytes, 0.25);
    }
}

#[test]
fn jobs_spill_when_and_about_as_much_as_spark_does() {
    let runs = runs(|_| true);
    let spills = runs
        .iter()
        .map(|(case, prediction)| (prediction.volumes.disk_spill_bytes, case.disk_spill_bytes));
    let errors = errors(spills.filter(|(simulated, real)| simulated + real > 0.0));
    assert!(mean(&errors) < 0.25, "{errors:?}");
}

#[test]
fn times_are_close_to_sparks_and_inside_their_ranges() {
    let runs = runs(|case| case.host == REFERENCE_HOST && case.warm == 0);
    let errors = errors(
        runs.iter()
            .map(|(case, prediction)| (prediction.job_s.p50, case.job_s)),
    );
    assert!(mean(&errors) < 0.15 && p90(&errors) < 0.3, "{errors:?}");
    let inside = runs.iter().filter(|(case, prediction)| {
        (prediction.job_s.p10..=prediction.job_s.p90).contains(&case.job_s)
    });
    assert!(inside.count() * 10 >= runs.len() * 7);
    assert!(
        median(
            runs.iter()
                .map(|(_, prediction)| prediction.job_s.p90 / prediction.job_s.p10)
        ) <= 2.0
    );
}

#[test]
fn a_sketch_of_each_job_gets_its_time_roughly() {
    let sketch = |case: &Case| case.scenario.replace("described", "sketch");
    let cases = recorded::cases()
        .into_iter()
        .filter(|case| case.host == REFERENCE_HOST && case.variant.is_none());
    let errors =
        errors(cases.map(|case| (simulate(&sketch(&case), None, &[]).job_s.p50, case.job_s)));
    assert!(
        median(errors.iter().copied()) < 0.3 && errors[errors.len() - 1] < 0.8,
        "{errors:?}"
    );
}

#[test]
fn duckdb_and_polars_times_are_close_to_the_real_ones() {
    let cases = recorded::single_node_cases()
        .into_iter()
        .filter(|case| case.host == REFERENCE_HOST);
    let errors = errors(cases.map(|case| {
        let estimates = simulate(&case.scenario, case.variant.as_deref(), &[]).single_node;
        (
            estimates
                .iter()
                .find(|estimate| estimate.engine.key() == case.engine)
                .unwrap()
                .job_s
                .p50,
            case.query_s.unwrap(),
        )
    }));
    assert!(median(errors.iter().copied()) < 0.25, "{errors:?}");
}

#[derive(Deserialize)]
struct Edge {
    kind: String,
    scenario: String,
}

#[test]
fn each_memory_failure_is_predicted_on_the_right_side_of_sparks_own_edge() {
    let edges: Vec<Edge> = recorded::table("edges.csv");
    assert_eq!(edges.len(), 4);
    for Edge { kind, scenario } in edges {
        let at = |scale: f64| simulate(&scenario, None, &[Override::new("scale", scale)]);
        assert_eq!(at(0.7).failure, None, "{kind}");
        assert!(
            at(1.0).failure.is_some() || !at(1.0).risks.is_empty(),
            "{kind}"
        );
        assert!(at(1.5).failure.is_some(), "{kind}");
    }
}

/// A row of `runs.csv`.
#[derive(Deserialize)]
struct Run {
    family: String,
    run: String,
    job_span_s: f64,
    executors: u32,
    query_tasks: f64,
    speculative_tasks: u64,
    killed_at_s: Option<f64>,
}

/// A recorded run that no variant describes, and its prediction from the family's scenario with these overrides.
fn behaviour(family: &str, run: &str, sets: impl Fn(&Run) -> String) -> (Run, Prediction) {
    let runs: Vec<Run> = recorded::table("runs.csv");
    let real = runs
        .into_iter()
        .find(|real| real.family == family && real.run == run)
        .unwrap();
    let overrides: Vec<Override> = sets(&real)
        .split_whitespace()
        .map(|set| set.parse().unwrap())
        .collect();
    let prediction = simulate(&format!("described/{family}.toml"), None, &overrides);
    println!(
        "{family}/{run}: real {} s, simulated {:.1} s",
        real.job_span_s, prediction.job_s.p50
    );
    assert_near(prediction.job_s.p50, real.job_span_s, 0.2);
    (real, prediction)
}

#[test]
fn dynamic_allocation_reaches_sparks_executors_in_sparks_time() {
    let allocation = "spark.dynamicAllocation";
    let sets = format!(
        "spark.executor.instances= {allocation}.enabled=true {allocation}.minExecutors=1 {allocation}.maxExecutors=4 cluster.executor_startup=3s"
    );
    let (real, prediction) = behaviour("slots", "dynamic", |_| sets.clone());
    assert_eq!(prediction.peak_executors, real.executors);
}

#[test]
fn a_killed_executor_costs_what_it_cost_spark() {
    let (real, prediction) = behaviour("faults", "killed", |real| {
        format!(
            "cluster.lose_node_at={}s cluster.replacement=3s",
            real.killed_at_s.unwrap()
        )
    });
    // Spark finished some tasks twice, and lost the 8 that the executor was running.
    assert_near(
        prediction.repeated_tasks as f64,
        real.query_tasks - prediction.tasks as f64 + 8.0,
        0.15,
    );
}

#[test]
fn speculation_copies_a_skewed_task_as_spark_does_and_never_on_its_own_host() {
    let (real, prediction) = behaviour("faults", "speculation", |_| {
        "spark.speculation=true".to_owned()
    });
    assert_eq!(prediction.repeated_tasks, real.speculative_tasks);
    let one_host = "spark.speculation=true cluster.nodes=1 cluster.executors_per_node=2";
    let (real, prediction) = behaviour("faults", "speculation_one_host", |_| one_host.to_owned());
    assert_eq!(prediction.repeated_tasks, real.speculative_tasks);
}

#[test]
fn a_cache_goes_to_disk_when_sparks_did() {
    let in_memory = |variant| {
        simulate("described/cache.toml", Some(variant), &[])
            .facts
            .caches[0]
            .in_memory
    };
    assert_eq!(in_memory("cached"), 1.0);
    // Spark kept 4 of 16 blocks.
    assert!(
        (in_memory("heap_480m") - 0.25).abs() < 0.2,
        "{}",
        in_memory("heap_480m")
    );
}
