//! `simulate machines`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use serde_json::{Value, json};
use shufflecast::cluster::{Machine, offered_machines};
use shufflecast::input::open_model;
use shufflecast::model::{Listing, Model};
use shufflecast::notes::Problem;
use shufflecast::predict::Options;
use shufflecast::report::Detail;
use shufflecast::report::document::{Document, Table};
use shufflecast::units;
use shufflecast::values;

use super::flags::{Output, typed};
use super::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  simulate machines r6g                                every size of one family
  simulate machines graviton 4xlarge                   all words must match
  simulate machines --cloud gcp --cores 16 --memory 128g
  simulate machines --platform glue                    the worker types";

/// List the machines that cluster.machine can name, cheapest first
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Words to find in a machine's name, cloud or CPU
    search: Vec<String>,
    /// Only this cloud: aws, gcp or azure
    #[arg(long)]
    cloud: Option<String>,
    /// What this platform sells, such as emr or glue [default: plain machines]
    #[arg(long)]
    platform: Option<String>,
    /// At least this many vCPUs
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    cores: u32,
    /// At least this much memory, such as 64g
    #[arg(long, value_name = "SIZE", value_parser = typed(values::size))]
    memory: Option<f64>,
    /// Your own machines and prices, laid over the built-in ones
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    model: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// A machine on sale. A serverless worker has no listing.
struct Offer<'a> {
    cloud: &'a str,
    machine: Machine,
    listing: Option<&'a Listing>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let model = open_model(arguments.model.as_deref())?;
    let mut offers = offers(&arguments, &model)?;
    offers.retain(|offer| offer.matches(&arguments));
    offers.sort_by(|one, other| {
        one.machine
            .usd_per_hour
            .total_cmp(&other.machine.usd_per_hour)
    });
    arguments.output.print(
        Options::default().seed,
        |detail| document(&offers, detail),
        || json!({ "machines": offers.iter().map(Offer::json).collect::<Vec<_>>() }),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn offers<'a>(arguments: &Arguments, model: &'a Model) -> Result<Vec<Offer<'a>>> {
    let platform = arguments
        .platform
        .as_ref()
        .unwrap_or(&model.facts.defaults.platform);
    // Refuses a platform or a cloud that does not exist; below, a cloud that the platform is not on is only left out.
    offered_machines(platform, arguments.cloud.as_deref(), model).map_err(|mut problems| {
        let Problem { message, help, .. } = problems.swap_remove(0);
        Error::new(message, help)
    })?;
    let is_asked = |cloud: &&String| {
        arguments
            .cloud
            .as_ref()
            .is_none_or(|asked| asked.eq_ignore_ascii_case(cloud))
    };
    let on_cloud = |cloud: &'a String| {
        let machines = offered_machines(platform, Some(cloud), model).unwrap_or_default();
        machines.into_iter().map(move |machine| Offer {
            cloud,
            listing: model.entry(&machine.name).map(|entry| &entry.listing),
            machine,
        })
    };
    Ok(model
        .facts
        .clouds
        .keys()
        .filter(is_asked)
        .flat_map(on_cloud)
        .collect())
}

impl Offer<'_> {
    fn matches(&self, arguments: &Arguments) -> bool {
        let text = format!("{} {} {}", self.machine.name, self.cloud, self.cpu()).to_lowercase();
        let mut words = arguments
            .search
            .iter()
            .flat_map(|words| words.split_whitespace());
        self.machine.vcpus >= arguments.cores
            && self.machine.memory_bytes >= arguments.memory.unwrap_or(0.0)
            && words.all(|word| text.contains(&word.to_lowercase()))
    }

    fn cpu(&self) -> &str {
        self.listing.map_or("", |listing| &listing.cpu)
    }

    fn local_ssd_bytes(&self) -> Option<f64> {
        self.listing
            .filter(|listing| listing.local_ssd_gb > 0.0)
            .map(|_| self.machine.disk_bytes)
    }

    fn json(&self) -> Value {
        let machine = &self.machine;
        json!({
            "name": machine.name,
            "cloud": self.cloud,
            "cpu": self.listing.map(|listing| &listing.cpu),
            "vcpus": machine.vcpus,
            "physical_cores": machine.physical_cores,
            "speed": machine.speed,
            "memory_bytes": machine.memory_bytes as u64,
            "local_ssd": self.local_ssd_bytes().is_some(),
            "disk_bytes": machine.disk_bytes as u64,
            "disk_bytes_per_s": machine.disk_bytes_per_s as u64,
            "network_bytes_per_s": machine.network_bytes_per_s as u64,
            "usd_per_hour": machine.usd_per_hour,
            "disk_usd_per_hour": machine.disk_usd_per_hour,
            "spot_usd_per_hour": self.listing.and_then(|listing| listing.spot_usd_per_hour),
            "price_date": self.listing.map(|listing| &listing.price_date),
        })
    }

    fn row(&self, detail: Detail) -> Vec<String> {
        let machine = &self.machine;
        let price = |usd: f64| format!("{usd:.4}");
        let verbose = |text: String| {
            if detail == Detail::Full {
                text
            } else {
                String::new()
            }
        };
        vec![
            machine.name.clone(),
            self.cloud.to_owned(),
            verbose(self.cpu().to_owned()),
            machine.vcpus.to_string(),
            format!("{:.2}", machine.speed),
            units::bytes(machine.memory_bytes),
            self.local_ssd_bytes().map(units::bytes).unwrap_or_default(),
            verbose(units::figure(machine.network_bytes_per_s * 8.0 / 1e9)),
            price(machine.usd_per_hour),
            self.listing
                .and_then(|listing| listing.spot_usd_per_hour)
                .map(price)
                .unwrap_or_default(),
        ]
    }
}

fn document(offers: &[Offer], detail: Detail) -> Document {
    let mut document = Document::default();
    if offers.is_empty() {
        document.paragraph(r#"No machine matches. In a scenario, machine = { cores = 8, memory = "32g" } describes any other; --platform lists serverless workers."#);
        return document;
    }
    let mut table = Table::new(
        &["Machine", "Cloud", "CPU"],
        &[
            "vCPUs",
            "Core\nspeed",
            "Memory",
            "Local\nSSD",
            "Gbit/s",
            "$/h",
            "Spot\n$/h",
        ],
    );
    table.rows = offers.iter().map(|offer| offer.row(detail)).collect();
    document.table(table.without_empty_columns());
    document.note(
        "List prices, without attached disks or a platform's fee. Core speed is against m6a's.",
    );
    document
}
