//! How long advice and `optimize` take, each beside the plain prediction in the same run: `cargo bench --bench decisions`.

mod timing;

use std::process::{Command, Stdio};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/daily-revenue.toml");
/// About a million tasks, on a cluster in proportion.
const MILLION_TASKS: [&str; 4] = [
    "--set",
    "scale=122",
    "--set",
    "spark.executor.instances=3500",
];

fn main() {
    advice("the 1 TiB example (the aim is 0.5 s)", &[], 5);
    advice("a million tasks", &MILLION_TASKS, 2);
    for goal in [["--deadline", "15m"], ["--max-cost", "1"]] {
        let seconds = command_s(2, &[&["optimize", EXAMPLE], &goal[..]].concat());
        println!(
            "optimize {} over the whole AWS catalog (the aim is 10 s): {seconds:.2} s",
            goal.join(" ")
        );
    }
    println!(
        "capacity: {:.2} s",
        command_s(2, &["capacity", EXAMPLE, "--deadline", "1h"])
    );
}

/// `check` predicts with the same trials, and seeks no advice for a job that passes.
fn advice(job: &str, changes: &[&str], repeats: u32) {
    let plain_s = command_s(
        repeats,
        &[&["check", EXAMPLE, "--set", "budget.shuffles=99"], changes].concat(),
    );
    let advised_s = command_s(repeats, &[&[EXAMPLE], changes].concat());
    println!(
        "{job}: {advised_s:.3} s with advice, {plain_s:.3} s without, {:.1} times",
        advised_s / plain_s
    );
}

fn command_s(repeats: u32, arguments: &[&str]) -> f64 {
    timing::fastest_s(repeats, || {
        let status = Command::new(env!("CARGO_BIN_EXE_simulate"))
            .args(arguments)
            .stdout(Stdio::null())
            .status();
        assert!(status.expect("the program").success(), "{arguments:?}");
    })
}
