//! The worker and the driver: the user's, or else the platform's default or the nearest to it that has room.

use super::node::{Node, Origin, default_entry, is_kin, usable_bytes};
use super::packing::{Request, capacity, check_heap, whole_mib};
use super::serverless;
use super::site::Site;
use crate::model::{Entry, Listing};
use crate::notes::{Problem, Weight};
use crate::spark::size_setting;
use crate::units;

/// The worker for these executors. `wanted` is how many share one, when that follows from what the user stated.
pub(super) fn worker<'a>(
    site: &Site<'a>,
    request: &Request,
    wanted: Option<u32>,
) -> Result<Node<'a>, Problem> {
    equip(site, || match &site.platform.serverless {
        Some(offer) => serverless::holding(
            site,
            offer,
            "executor",
            request.cores,
            request.stated_bytes(),
            false,
        ),
        None => Ok(Node::listed(for_executors(site, request, wanted))),
    })
}

/// The one machine of local mode, for `cores` threads (`None` is all) and a JVM of `bytes`.
pub(super) fn local_machine<'a>(
    site: &Site<'a>,
    cores: Option<u32>,
    bytes: Option<f64>,
) -> Result<Node<'a>, Problem> {
    equip(site, || match &site.platform.serverless {
        Some(offer) => serverless::holding(site, offer, "driver", cores, bytes, true),
        None => {
            let vcpus = cores.unwrap_or(default_entry(site).listing.vcpus);
            let mut node = Node::listed(with_room(site, vcpus, bytes.unwrap_or(0.0)));
            // It stands in for the user's own computer, where each of a few threads finds a whole core.
            node.machine.physical_cores = node.machine.vcpus;
            Ok(node)
        }
    })
}

/// The driver's node, and its heap.
pub(super) fn driver<'a>(site: &Site<'a>, worker: &Node<'a>) -> Result<(Node<'a>, f64), Problem> {
    let (platform, request) = (site.platform, Request::driver(site));
    let has_room = |listing: &Listing| usable_bytes(site, listing) >= request.least_bytes();
    let node = match (&site.spec.driver_machine, &platform.serverless) {
        (Some(spec), _) => Node::written(site, spec, "cluster.driver_machine")?,
        (None, Some(_)) if platform.driver_like_worker => worker.clone(),
        (None, Some(offer)) => serverless::holding(
            site,
            offer,
            "driver",
            request.cores,
            request.stated_bytes(),
            false,
        )?,
        (None, None) => {
            let small = site
                .model
                .entry(&site.cloud.driver_machine)
                .expect("the model was checked");
            let suits_worker = worker.origin == Origin::Custom
                || worker.listing.usd_per_hour < small.listing.usd_per_hour;
            let node = if platform.driver_like_worker && has_room(&worker.listing) {
                worker.clone()
            } else if suits_worker && has_room(&worker.listing) {
                worker.clone().with_own_disk(site)
            } else if has_room(&small.listing) {
                Node::listed(small)
            } else {
                Node::listed(with_room(site, small.listing.vcpus, request.least_bytes()))
            };
            site.guess(
                Weight::Minor,
                "cluster.driver_machine",
                format!("the driver has its own {}", node.machine.name),
            );
            node
        }
    }
    .with_own_prices(site, "driver");
    if !has_room(&node.listing) {
        let usable_bytes = usable_bytes(site, &node.listing);
        return Err(Problem::new(
            "spark.driver.memory",
            format!(
                "with overhead the driver would take {}, and {} has {} to give",
                units::bytes(request.least_bytes()),
                node.machine.name,
                units::bytes(usable_bytes)
            ),
            format!(
                "give {} at most, or choose a machine with more memory",
                size_setting(request.largest_heap_bytes(usable_bytes).max(0.0))
            ),
        ));
    }
    let heap_bytes = driver_heap_bytes(site, &request, &node)?;
    Ok((node, heap_bytes))
}

/// The stated heap, or the platform's share of the driver's node.
pub(super) fn driver_heap_bytes(
    site: &Site,
    request: &Request,
    node: &Node,
) -> Result<f64, Problem> {
    let share_bytes = || {
        whole_mib(
            usable_bytes(site, &node.listing) * site.platform.driver_heap_share.unwrap_or(1.0),
        )
    };
    let heap_bytes = request.heap_bytes.unwrap_or_else(share_bytes);
    check_heap("driver", heap_bytes)?;
    if site.conf.user.get("driver.memory").is_none() {
        let weight = if site.conf.user.local().is_some() {
            Weight::Notable
        } else {
            Weight::Minor
        };
        site.guess(
            weight,
            "spark.driver.memory",
            format!("the driver has a heap of {}", units::bytes(heap_bytes)),
        );
    }
    Ok(heap_bytes)
}

/// `cluster.machine`, or else the one that `choose` picks, with the user's disk and prices.
fn equip<'a>(
    site: &Site<'a>,
    choose: impl FnOnce() -> Result<Node<'a>, Problem>,
) -> Result<Node<'a>, Problem> {
    let node = match &site.spec.machine {
        Some(spec) => Node::written(site, spec, "cluster.machine")?,
        None => {
            let node = choose()?;
            let Listing { name, vcpus, .. } = node.listing.as_ref();
            // With a count of nodes, the machine sets the size of the cluster.
            let weight = if site.spec.nodes.is_some() {
                Weight::Major
            } else {
                Weight::Notable
            };
            site.guess(
                weight,
                "cluster.machine",
                format!(
                    "the machine is {name} ({vcpus} vCPUs, {})",
                    units::bytes(node.machine.memory_bytes)
                ),
            );
            node
        }
    };
    let node = node
        .with_stated_disk(site)?
        .with_own_prices(site, "machine");
    if site.platform.serverless.is_some() {
        serverless::guess_hardware(site, &node);
    }
    Ok(node)
}

/// The machine of the default's kind on which an executor costs least; of equals, the one nearest the default in size.
fn for_executors<'a>(site: &Site<'a>, request: &Request, wanted: Option<u32>) -> &'a Entry {
    /// A machine must be this much cheaper to be chosen over one half as far from the default in size.
    const PREFERENCE: f64 = 0.01;
    let usual = default_entry(site);
    if request.cores.is_none() && request.heap_bytes.is_none() {
        return usual;
    }
    let cores = request.cores_on(site, usual.listing.vcpus, wanted);
    if let Some(count) = wanted {
        return with_room(
            site,
            cores.saturating_mul(count),
            request.least_bytes() * f64::from(count),
        );
    }
    let cost = |listing: &Listing| {
        let count = capacity(site, request, cores, listing);
        listing.usd_per_hour / f64::from(count)
            * (1.0 + PREFERENCE * listing.distance(usual.listing.vcpus, listing.memory_gib))
    };
    of_usual_kind(site, &usual.listing)
        .filter(|entry| entry.listing.vcpus <= site.model.facts.defaults.largest_chosen_vcpus)
        .map(|entry| (cost(&entry.listing), entry))
        .filter(|(usd, _)| usd.is_finite())
        .min_by(|one, other| one.0.total_cmp(&other.0))
        .map_or_else(
            || with_room(site, cores, request.least_bytes()),
            |(_, entry)| entry,
        )
}

/// The cheapest machine with these cores and usable bytes, of the default's kind if one has them; else the cloud's roomiest.
fn with_room<'a>(site: &Site<'a>, vcpus: u32, bytes: f64) -> &'a Entry {
    let usual = default_entry(site);
    let has_memory = |entry: &&Entry| usable_bytes(site, &entry.listing) >= bytes;
    let has_room = |entry: &&Entry| entry.listing.vcpus >= vcpus && has_memory(entry);
    let of_cloud = || {
        site.model
            .catalog
            .iter()
            .filter(|entry| entry.listing.cloud == site.cloud_name)
    };
    of_usual_kind(site, &usual.listing)
        .find(has_room)
        .or_else(|| of_cloud().find(has_room))
        .or_else(|| {
            of_cloud()
                .filter(has_memory)
                .min_by_key(|entry| std::cmp::Reverse(entry.listing.vcpus))
        })
        .or_else(|| {
            of_cloud()
                .max_by(|one, other| one.listing.memory_gib.total_cmp(&other.listing.memory_gib))
        })
        .unwrap_or(usual)
}

/// Machines with the default's CPU and kind of disk and at least its memory for each core, cheapest first.
fn of_usual_kind<'a>(site: &Site<'a>, usual: &'a Listing) -> impl Iterator<Item = &'a Entry> {
    let (least_vcpus, gib_per_vcpu) = (
        site.platform.least_vcpus,
        usual.memory_gib / f64::from(usual.vcpus),
    );
    site.model
        .catalog
        .iter()
        .filter(move |Entry { listing, .. }| {
            listing.vcpus >= least_vcpus
                && listing.memory_gib >= gib_per_vcpu * f64::from(listing.vcpus)
                && is_kin(listing, usual)
        })
}
