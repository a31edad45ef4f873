//! `simulate check`.

use serde_json::Value;

use super::argument;
use crate::workspace::{FAILING_JOB, Workspace, assert_contains, in_project, number, shell_path};

/// The exit status, and the measures that fail.
fn checked(workspace: &Workspace, arguments: &str) -> (i32, Vec<String>) {
    let finished = workspace.run(&format!("check {arguments} --format json"));
    let answer: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    let lines = answer["checks"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|check| check["lines"].as_array().unwrap());
    let failing = lines
        .filter(|line| line["passes"] == false)
        .map(|line| line["measure"].as_str().unwrap().to_owned());
    (finished.status.unwrap(), failing.collect())
}

#[track_caller]
fn assert_passes(workspace: &Workspace, arguments: &str) {
    assert_eq!(
        checked(workspace, arguments),
        (0, Vec::new()),
        "{arguments}"
    );
}

#[track_caller]
fn assert_fails_on(workspace: &Workspace, arguments: &str, measure: &str) {
    let (status, failing) = checked(workspace, arguments);
    assert!(
        status == 1 && failing.iter().any(|it| it == measure),
        "{arguments}: exit {status}, {failing:?}"
    );
}

fn log(name: &str) -> String {
    format!("tests/recorded/eventlogs/{name}.zstd")
}

fn text_of(name: &str) -> String {
    let compressed = std::fs::File::open(in_project(&log(name))).unwrap();
    String::from_utf8(zstd::decode_all(compressed).unwrap()).unwrap()
}

/// Their file names sort against the order in which they ran.
fn folder_of(workspace: &Workspace, folder: &str, logs: &[&str]) {
    std::fs::create_dir(workspace.path(folder)).unwrap();
    for (index, name) in logs.iter().enumerate().rev() {
        std::fs::copy(
            in_project(&log(name)),
            workspace.path(&format!("{folder}/app-{}", 9 - index)),
        )
        .unwrap();
    }
}

#[test]
fn each_limit_of_the_budget_passes_and_fails_alone() {
    let workspace = Workspace::new();
    let job = argument("scenarios/hot-customer.toml") + " --set spark.executor.memory=2g";
    for (key, loose, tight, measure) in [
        ("deadline", "2h", "10s", "runtime_p90_s"),
        ("cost", "100", "0.0001", "cost_usd"),
        ("shuffles", "2", "1", "exchanges"),
        ("disk_spill", "1t", "1m", "disk_spill_bytes"),
        ("skew", "10000", "10", "skew_ratio"),
        ("output_files", "200", "199", "output_files"),
    ] {
        assert_passes(&workspace, &format!("{job} --set budget.{key}={loose}"));
        assert_eq!(
            checked(&workspace, &format!("{job} --set budget.{key}={tight}")),
            (1, vec![measure.to_owned()])
        );
    }
}

#[test]
fn the_margin_is_the_limit_less_the_runtime_at_p90() {
    let workspace = Workspace::new();
    let answer = workspace.json("check job.toml --set budget.deadline=1h");
    assert_eq!(
        number(&answer, "/checks/0/lines/0/margin"),
        3600.0 - number(&workspace.json("job.toml"), "/runtime_s/p90")
    );
    assert_contains(
        &workspace.text("check job.toml --set budget.shuffles=4"),
        "2 (50%) to spare",
    );
}

#[test]
fn a_job_that_fails_does_not_pass_and_is_told_what_would() {
    let workspace = Workspace::new();
    workspace.write("failing.toml", FAILING_JOB);
    let finished = workspace
        .run("check failing.toml --set budget.deadline=10h --write-baseline baseline.json");
    assert_eq!(finished.status, Some(1));
    assert_contains(&finished.stdout, "Lets the job finish");
    assert!(!workspace.path("baseline.json").exists());
}

#[test]
fn a_regression_fails_though_the_deadline_holds() {
    let workspace = Workspace::new();
    workspace.text("check job.toml --variant broadcast --write-baseline baseline.json");
    let against = "--baseline baseline.json --set budget.deadline=10h";
    assert_passes(
        &workspace,
        &format!("job.toml --variant broadcast {against}"),
    );
    assert_passes(
        &workspace,
        &format!("job.toml --variant broadcast --seed 9 {against}"),
    );
    assert_fails_on(&workspace, &format!("job.toml {against}"), "exchanges");
    assert_fails_on(
        &workspace,
        &format!("job.toml --variant broadcast --set scale=1.5 {against}"),
        "job_s",
    );
    assert_passes(
        &workspace,
        &format!("job.toml --variant broadcast --set scale=1.5 --tolerance 80% {against}"),
    );
}

#[test]
fn a_shuffle_that_makes_the_job_faster_is_no_regression() {
    let job = argument("scenarios/coalesce-one.toml");
    assert_passes(
        &Workspace::new(),
        &format!("{job} --variant repartition --baseline {job}"),
    );
}

#[test]
fn a_baseline_survives_an_editor_but_not_another_version() {
    let workspace = Workspace::new();
    workspace.text("check job.toml --write-baseline baseline.json");
    let text = workspace.read("baseline.json");
    workspace.write(
        "saved.json",
        &format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    assert_passes(&workspace, "job.toml --baseline saved.json");
    workspace.write(
        "newer.json",
        &text.replace("\"baseline_version\": 1", "\"baseline_version\": 2"),
    );
    assert_contains(
        &workspace.refusal("check job.toml --baseline newer.json"),
        "version 2",
    );
    workspace.write("other.json", "[1]");
    assert_contains(
        &workspace.refusal("check job.toml --baseline other.json"),
        "not a baseline",
    );
    assert_contains(&workspace.refusal("check job.toml --runs 3"), "--history");
    assert_contains(
        &workspace.refusal("check job.toml --baseline absent.json"),
        "--write-baseline",
    );
    assert_contains(
        &workspace.refusal("check job.toml --write-baseline job.toml"),
        "is an input",
    );
}

#[test]
fn a_baseline_takes_the_place_of_nothing_but_a_baseline() {
    let workspace = Workspace::new();
    folder_of(&workspace, "logs", &["revenue/base"]);
    workspace.write("notes.json", "{}");
    for path in ["logs/app-9", "notes.json", "new.toml"] {
        let refusal = workspace.refusal(&format!("check job.toml --write-baseline {path}"));
        assert_contains(&refusal, "not a baseline's file");
    }
    assert_eq!(workspace.read("notes.json"), "{}");
    assert_contains(
        &workspace.refusal("check job.toml --baseline logs/app-9"),
        "goes to --log",
    );

    workspace.write("merged.json", "<<<<<<< ours\n{\"baseline_version\": 1,");
    workspace.text("check job.toml --write-baseline merged.json");
    assert_passes(
        &workspace,
        "job.toml --baseline merged.json --write-baseline merged.json",
    );
}

#[test]
fn the_chart_and_report_are_those_of_the_run_whether_or_not_it_passes() {
    let workspace = Workspace::new();
    let job = "job.toml --set budget.deadline=1s --chart-kind stages";
    workspace.text(&format!("{job} --chart run.svg --report run.html"));
    let finished = workspace.run(&format!(
        "check {job} --chart check.svg --report check.html"
    ));
    assert_eq!(finished.status, Some(1), "{}", finished.stderr);
    assert_eq!(workspace.read("check.svg"), workspace.read("run.svg"));
    assert_eq!(workspace.read("check.html"), workspace.read("run.html"));
}

#[test]
fn a_run_that_was_killed_in_its_last_job_is_no_pass() {
    let workspace = Workspace::new();
    let whole = text_of("revenue/base");
    let last_job_end = whole.rfind("{\"Event\":\"SparkListenerJobEnd\"").unwrap();
    workspace.write("killed", &whole[..last_job_end]);
    let finished = workspace.run(&format!(
        "check {} --log killed",
        argument(&log("revenue/base"))
    ));
    assert_eq!(finished.status, Some(1));
    assert_contains(&finished.stdout, "did not end");
}

#[test]
fn a_part_of_a_run_neither_passes_nor_becomes_the_baseline() {
    let workspace = Workspace::new();
    let whole = text_of("revenue/aqe");
    let last = |event| {
        whole
            .rfind(&format!("{{\"Event\":\"SparkListener{event}\""))
            .unwrap()
    };
    let (before, after) = whole.split_at(last("JobEnd"));
    workspace.write("whole", &whole);
    workspace.write("in_a_job", before);
    workspace.write("between_jobs", &whole[..last("JobStart")]);
    workspace.write(
        "failed",
        &(before.to_owned() + &after.replace("JobSucceeded", "JobFailed")),
    );
    workspace.text("check whole --write-baseline whole.json");
    workspace.text("import failed -o failed.toml");
    assert_contains(&workspace.text("failed.toml"), "only a part of the job");
    workspace.text("check failed.toml --set recorded.partial= --set budget.deadline=1h");
    for part in ["in_a_job", "between_jobs", "failed", "failed.toml"] {
        for against in [
            "--baseline whole.json",
            "--write-baseline part.json",
            "--set budget.deadline=1h",
        ] {
            let finished = workspace.run(&format!("check {part} {against}"));
            assert_eq!(finished.status, Some(1), "{part} {against}");
            assert_contains(&finished.stdout, "failed or did not end");
        }
    }
    assert!(!workspace.path("part.json").exists());
}

#[test]
fn a_stage_that_ran_again_counts_once_on_either_side() {
    let workspace = Workspace::new();
    let [killed, base] = ["faults/killed", "faults/base"].map(|name| argument(&log(name)));
    workspace.text(&format!("import {killed} -o killed.toml"));
    assert_passes(&workspace, &format!("{killed} --log {killed}"));
    assert_passes(&workspace, &format!("killed.toml --log {killed}"));
    for (input, real) in [(&killed, &base), (&base, &killed)] {
        let (_, failing) = checked(&workspace, &format!("{input} --log {real}"));
        assert!(
            !failing
                .iter()
                .any(|it| it == "exchanges" || it.ends_with("tasks")),
            "{failing:?}"
        );
    }
}

#[test]
fn rows_that_spark_does_not_count_as_input_are_no_drift() {
    let workspace = Workspace::new();
    let real = argument(&log("write/base"));
    let rows = number(&workspace.json(&real), "/observed/input_records");
    let fails_on_rows = |table: &str| {
        let steps =
            r#"steps = [{ op = "write", input = "extra" }, { op = "write", input = "read" }]"#;
        workspace.write(
            "two.toml",
            &format!("{steps}\ntables.read.rows = {rows}\ntables.extra = {{ {table} }}"),
        );
        let (_, failing) = checked(&workspace, &format!("two.toml --log {real}"));
        failing.iter().any(|it| it == "input_records")
    };
    assert!(!fails_on_rows("rows=1e9, partitions=4"));
    assert!(fails_on_rows("rows=1e9"));
}

#[test]
fn the_exchanges_of_a_subquery_are_no_drift() {
    let workspace = Workspace::new();
    let job = argument("tests/recorded/described/agg.toml");
    // The run has an exchange more than the scenario. Here its whole plan is a subquery's.
    let whole = text_of("agg/count_distinct");
    let renamed = whole.replace(
        "\"sparkPlanInfo\":{\"nodeName\":\"",
        "\"sparkPlanInfo\":{\"nodeName\":\"Subquery",
    );
    for (text, drifts) in [(whole, true), (renamed, false)] {
        workspace.write("real", &text);
        let (_, failing) = checked(&workspace, &format!("{job} --log real"));
        assert_eq!(failing.iter().any(|it| it == "exchanges"), drifts);
    }
}

#[test]
fn nothing_to_check_is_no_pass() {
    let workspace = Workspace::new();
    assert_contains(&workspace.refusal("check job.toml"), "nothing to hold");
    std::fs::create_dir(workspace.path("empty")).unwrap();
    assert_contains(
        &workspace.refusal("check --history empty"),
        "no Spark event log",
    );
}

#[test]
fn the_newest_log_is_held_to_the_median_of_those_before_it() {
    let workspace = Workspace::new();
    let repeats = ["revenue/base", "revenue/base.r2", "revenue/base.r3"];
    folder_of(&workspace, "steady", &repeats);
    workspace.write("steady/notes.txt", "not a log");
    assert_passes(&workspace, "--history steady");

    folder_of(
        &workspace,
        "grown",
        &[&repeats[..], &["revenue/x8"]].concat(),
    );
    assert_fails_on(&workspace, "grown", "job_s");
    let answer: Value =
        serde_json::from_str(&workspace.run("check grown --format json").stdout).unwrap();
    // As tests/recorded/cases.csv has them: 29.103, 31.024 and 32.856 s, then 118.074 s.
    assert!((number(&answer, "/checks/0/lines/0/reference") - 31.024).abs() < 1e-6);
    assert!((number(&answer, "/checks/0/lines/0/value") - 118.074).abs() < 1e-6);

    // The broadcast runs are another application's, and twice as fast.
    folder_of(
        &workspace,
        "shared",
        &[
            "revenue/base",
            "revenue/broadcast",
            "revenue/broadcast.r2",
            "revenue/base.r3",
        ],
    );
    assert_passes(&workspace, "--history shared");
}

#[test]
fn a_scenario_has_not_drifted_from_the_run_that_it_describes() {
    let workspace = Workspace::new();
    for family in [
        "revenue", "spill", "skew", "agg", "write", "udf", "files", "slots",
    ] {
        for folder in ["described", "sketch"] {
            let scenario = argument(&format!("tests/recorded/{folder}/{family}.toml"));
            assert_passes(
                &workspace,
                &format!(
                    "{scenario} --log {}",
                    argument(&log(&format!("{family}/base")))
                ),
            );
        }
    }
    assert_passes(
        &workspace,
        &format!(
            "{} --log {}",
            argument(&log("revenue/base")),
            argument(&log("revenue/base.r2"))
        ),
    );
}

#[test]
fn drift_names_a_new_exchange_a_collapsed_stage_and_grown_input() {
    let workspace = Workspace::new();
    let against = |family: &str, real: &str| {
        format!(
            "{} --log {}",
            argument(&format!("tests/recorded/described/{family}.toml")),
            argument(&log(real))
        )
    };
    assert_fails_on(
        &workspace,
        &against("agg", "agg/count_distinct"),
        "exchanges",
    );
    assert_fails_on(
        &workspace,
        &against("write", "write/coalesce_1"),
        "stage_tasks",
    );
    assert_fails_on(
        &workspace,
        &against("write", "write/eighth"),
        "input_records",
    );
    // 320.2 million rows against 40.2 million.
    assert_contains(
        &workspace
            .run(&format!("check {}", against("revenue", "revenue/x8")))
            .stdout,
        "grown: try --set scale=7.97",
    );
}

#[cfg(unix)]
#[test]
fn the_workflow_in_the_manual_passes_a_sound_change_and_fails_a_regression() {
    let manual = std::fs::read_to_string(in_project("docs/decisions.md")).unwrap();
    let workflow = manual
        .split("```yaml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let script = workflow.split("run: |\n").nth(1).unwrap();
    let workspace = Workspace::new();
    let run_step = || {
        // As GitHub runs a step with `shell: bash`.
        let mut shell = std::process::Command::new("bash");
        shell
            .args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
            .current_dir(workspace.path(""));
        shell.env("PATH", shell_path());
        shell
            .env("GITHUB_STEP_SUMMARY", workspace.path("summary.md"))
            .output()
            .unwrap()
            .status
            .code()
    };
    workspace.text("check job.toml --write-baseline baseline.json");
    assert_eq!(run_step(), Some(0));
    assert_contains(&workspace.read("summary.md"), "## Orders by store: passes");
    workspace.write(
        "job.toml",
        &workspace.read("job.toml").replace("8 GiB", "16 GiB"),
    );
    assert_eq!(run_step(), Some(1));
    assert_contains(&workspace.read("summary.md"), "| FAIL | Time in jobs |");
}
