//! `simulate INPUT`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use serde_json::json;
use shufflecast::predict::explain;
use shufflecast::report::document::Document;
use shufflecast::report::{self, json};
use shufflecast::study::Run;

use super::Result;
use super::artifacts::{Artifacts, RunChart};
use super::flags::{Changes, Output, Simulation};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// A scenario file, or a Spark event log: a file, an archive or a rolling folder
    #[arg(required = true, value_hint = ValueHint::AnyPath)]
    input: Option<PathBuf>,
    /// Print the physical plan, and why Spark picks it, in place of the answer
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    artifacts: Artifacts,
    #[command(flatten)]
    chart: RunChart,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        changes,
        output,
        simulation,
        ..
    } = &arguments;
    let input = arguments
        .input
        .as_deref()
        .expect("it is required without a command");
    let artifacts = arguments.artifacts.open(&simulation.inputs([input]))?;
    let opened = simulation.open(input)?;
    let mut run = Run::examine(
        changes.apply(&opened.source)?,
        &artifacts.options(simulation.options()),
    )?;
    run.log = opened.log;
    if let Some(variant) = &changes.variant {
        run.label += &format!(" ({variant})");
    }
    artifacts.write_run(&run, &arguments.chart)?;
    let plan = arguments
        .explain
        .then(|| explain(&run.scenario))
        .transpose()?;
    let document = |detail| match &plan {
        Some(plan) => {
            let mut document = Document::default();
            document.code(plan);
            document
        }
        None => report::run::document(&run, detail),
    };
    let fields = || {
        json::merged([
            json::run(&run),
            json!(plan.as_ref().map(|plan| json!({ "plan": plan }))),
        ])
    };
    output.print(simulation.seed, document, fields)?;
    Ok(ExitCode::SUCCESS)
}
