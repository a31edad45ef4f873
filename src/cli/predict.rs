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
use super::artifacts::RunChart;
use super::flags::{Changes, Shared};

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
    shared: Shared,
    #[command(flatten)]
    chart: RunChart,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        changes, shared, ..
    } = &arguments;
    let input = arguments
        .input
        .as_deref()
        .expect("it is required without a command");
    let (mut claims, files) = shared.start([input])?;
    let opened = shared.open(input, &mut claims)?;
    let mut run = Run::examine(
        changes.apply(&opened.source, &mut claims)?,
        &files.options(shared.options()),
    )?;
    run.log = opened.log;
    if let Some(variant) = &changes.variant {
        run.label += &format!(" ({variant})");
    }
    files.write_run(&run, &arguments.chart)?;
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
    shared.print(document, fields)?;
    Ok(ExitCode::SUCCESS)
}
