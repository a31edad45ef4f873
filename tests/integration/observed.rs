//! `[observed]` ties a hand-written scenario to one real run.

use shufflecast::predict::{Basis, Options, Prediction, predict};
use shufflecast::units::GIB;

use crate::jobs::{assert_near, resolve};
use crate::recorded;

const JOB: &str = r#"
tables.orders = { size = "64 GiB", rows = "2e9" }
steps = [{ op = "sort", input = "orders", by = "placed" }, { op = "write" }]
spark = { executor.cores = 4, executor.memory = "4g", sql.shuffle.partitions = 64 }
cluster = { platform = "vm", machine = "m5d.xlarge", nodes = 4, startup = "2m" }
"#;

fn anchored(job: &str, observed: &str, sets: &str) -> Prediction {
    let scenario = resolve(&format!("{job}\n[observed]\n{observed}"), sets);
    predict(&scenario, &Options::default()).unwrap()
}

#[test]
fn the_file_as_written_takes_the_observed_time_whether_far_shorter_or_far_longer() {
    for minutes in [4.0, 33.0, 600.0] {
        let by_runtime = anchored(JOB, &format!("runtime = '{minutes}m'"), "");
        assert_near(by_runtime.runtime_s.p50, minutes * 60.0, 0.005);
        assert_eq!(by_runtime.basis, Basis::Observed);
        assert_near(
            anchored(JOB, &format!("job_time = '{minutes}m'"), "")
                .job_s
                .p50,
            minutes * 60.0,
            0.005,
        );
    }
}

#[test]
fn both_times_together_give_the_start_up() {
    let prediction = anchored(JOB, "runtime = '40m'\njob_time = '30m'", "");
    assert_near(prediction.job_s.p50, 1800.0, 0.005);
    assert_near(prediction.runtime_s.p50, 2400.0, 0.01);
}

#[test]
fn shuffle_and_spill_are_as_observed_and_then_follow_the_data() {
    let observed = "shuffle_write = '50 GiB'\ndisk_spill = '30 GiB'";
    let volumes = anchored(JOB, observed, "").volumes;
    assert_near(volumes.shuffle_write_bytes, 50.0 * GIB, 0.005);
    assert_near(volumes.disk_spill_bytes, 30.0 * GIB, 0.005);
    assert_near(
        anchored(JOB, observed, "scale=2")
            .volumes
            .shuffle_write_bytes,
        100.0 * GIB,
        0.02,
    );
}

#[test]
fn an_override_asks_what_if_and_does_not_move_the_anchor() {
    let doubled = anchored(JOB, "job_time = '30m'", "cluster.nodes=8").job_s;
    assert_near(doubled.p50, 900.0, 0.15);
    let unchanged = anchored(JOB, "job_time = '30m'", "").job_s;
    assert!(doubled.p90 / doubled.p10 > unchanged.p90 / unchanged.p10);
}

#[test]
fn a_runtime_shorter_than_the_start_up_is_refused_with_the_cause() {
    let scenario = resolve(&format!("{JOB}\n[observed]\nruntime = '1m'"), "");
    let problem = predict(&scenario, &Options::default()).unwrap_err();
    assert_eq!(problem.key, "observed.runtime");
    assert!(problem.help.contains("cluster.startup"), "{problem}");
}

#[test]
fn one_real_runtime_lets_a_sketch_predict_eight_times_the_data() {
    // Real Spark took 31.0 s, and 118.1 s with eight times the orders.
    let sketch = std::fs::read_to_string(recorded::path("sketch/revenue.toml")).unwrap();
    assert_near(
        anchored(&sketch, "job_time = '31s'", "tables.orders.scale=8")
            .job_s
            .p50,
        118.1,
        0.25,
    );
}

#[test]
fn a_time_is_refused_for_a_job_that_would_not_finish() {
    let collected = JOB.replace(r#"op = "write""#, r#"op = "collect""#);
    let scenario = resolve(&format!("{collected}\n[observed]\njob_time = '30m'"), "");
    let problem = predict(&scenario, &Options::default()).unwrap_err();
    assert_eq!(problem.key, "observed.job_time");
    assert!(problem.message.contains("maxResultSize"), "{problem}");
}
