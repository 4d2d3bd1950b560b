//! How a request would fare in each partition, and what is free there. This is what `free` shows.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::admission::Ways;
use super::footprint::{Footprint, Grant};
use super::{FitVerdict, Surveyor, spread_evenly, unknown_partition};
use crate::model::backlog::Backlog;
use crate::model::error::{BadRequest, bad_request};
use crate::model::interned::Interned;
use crate::model::listing::Listing;
use crate::model::node::{Node, NodeState, Service};
use crate::model::policy::PartitionRules;
use crate::model::request::ResourceRequest;
use crate::model::reservation::Reservation;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{NoAnswer, Query};
use crate::text::did_you_mean;

/// How a request would fare in one partition.
#[derive(Debug, Clone, PartialEq)]
pub struct Fit {
    pub partition: Interned,
    pub verdict: FitVerdict,
    pub reason: String,
    /// Nodes that could take their part of the request now.
    pub nodes_with_room: usize,
    pub gpus: GpuRoom,
    pub free_cpus: u64,
    /// Jobs that wait only for room here.
    pub contenders: Option<u64>,
    /// Options that the job needs beyond the user's defaults.
    pub needs: Vec<String>,
    pub grant: Grant,
}

/// The GPUs of some nodes, by type.
pub type GpuRoom = BTreeMap<Option<CompactString>, GpuCounts>;

/// The counts of GPUs of one type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct GpuCounts {
    pub free: u64,
    pub total: u64,
    /// The most that are free on any one node.
    pub most_on_one_node: u64,
}

/// How a request would fare in each partition.
#[derive(Debug, Clone, PartialEq)]
pub struct Survey {
    /// The best first.
    pub fits: Vec<Fit>,
    /// In the partitions that the user may use, each node once.
    pub gpus: GpuRoom,
}

/// Judges the request in the partitions that it names, or else in all that are not hidden.
/// The error says what could not be read, or what the request names that does not exist.
pub fn survey(request: &ResourceRequest, readings: &Readings<'_>) -> Result<Survey, NoAnswer> {
    let backlog = readings.need::<Backlog>(Query::Backlog);
    let mut surveyor = Surveyor::new(readings)?;
    check_partitions(request, surveyor.partitions)?;
    check_gpu_type(request, &surveyor)?;
    check_reservation(request, &surveyor)?;
    surveyor.note_filter();
    if surveyor.settings.is_some_and(|settings| settings.private_jobs) {
        readings.note_gap("the jobs that wait", PRIVATE_JOBS);
    } else {
        surveyor.backlog = backlog;
    }
    let own = request.reservation.as_ref().and_then(|name| surveyor.reservation_named(name));
    let mut fits = Vec::new();
    let mut open = Vec::new();
    for rules in surveyor.partitions.iter().filter(|rules| is_chosen(rules, request)) {
        let members = surveyor.members(rules);
        let demand = spread_evenly(request, &members);
        let footprint = Footprint::new(demand, rules, surveyor.settings, members.clone());
        let assessment = surveyor.assess(&footprint, Ways::Any);
        if assessment.way.is_some() {
            open.push(&rules.name);
        }
        let is_never = assessment.ruling.verdict == FitVerdict::Never;
        fits.push(Fit {
            partition: rules.name.clone(),
            verdict: assessment.ruling.verdict,
            reason: assessment.ruling.reason,
            nodes_with_room: assessment.nodes_with_room,
            gpus: gpu_room(members.iter().copied(), own),
            free_cpus: free_cpus(&members, own),
            contenders: surveyor.backlog.map(|backlog| backlog.contending_in(&rules.name)),
            needs: match assessment.way {
                Some(way) if !is_never => way.needs,
                _ => Vec::new(),
            },
            grant: footprint.grant(),
        });
    }
    fits.sort_by_key(|fit| fit.verdict);
    let gpus = gpu_room(
        surveyor.nodes.iter().filter(|node| open.iter().any(|name| node.is_in(name))),
        own,
    );
    Ok(Survey { fits, gpus })
}

/// Whether what is unused of a node is free to a job, which may run in a reservation of its `own`.
fn is_on_offer(node: &Node, own: Option<&Reservation>) -> bool {
    node.state != NodeState::Unavailable
        || (node.service != Service::Out && own.is_some_and(|own| own.nodes.contains(&node.name)))
}

fn free_cpus(nodes: &[&Node], own: Option<&Reservation>) -> u64 {
    nodes
        .iter()
        .filter(|node| is_on_offer(node, own))
        .map(|node| u64::from(node.cpus.saturating_sub(node.cpus_used)))
        .sum()
}

/// Whether the request names the partition or, if it names none, the partition is not hidden.
pub fn is_chosen(rules: &PartitionRules, request: &ResourceRequest) -> bool {
    if request.partitions.is_empty() {
        return !rules.hidden;
    }
    request.partitions.iter().any(|name| *name == rules.name)
}

fn check_partitions(
    request: &ResourceRequest,
    partitions: &[PartitionRules],
) -> Result<(), BadRequest> {
    let names = || partitions.iter().map(|rules| rules.name.as_str());
    for wanted in &request.partitions {
        if !names().any(|name| name == wanted) {
            return Err(unknown_partition(wanted, names()));
        }
    }
    Ok(())
}

fn check_reservation(request: &ResourceRequest, surveyor: &Surveyor<'_>) -> Result<(), NoAnswer> {
    let Some(wanted) = &request.reservation else { return Ok(()) };
    surveyor.readings.require::<Listing<Reservation>>(Query::Reservations)?;
    match surveyor.unknown_reservation(wanted) {
        Some(problem) => Err(BadRequest::from(problem).of_option("reservation").into()),
        None => Ok(()),
    }
}

fn check_gpu_type(request: &ResourceRequest, surveyor: &Surveyor<'_>) -> Result<(), BadRequest> {
    let nodes = surveyor.nodes;
    let has_hidden = |rules: &PartitionRules| {
        rules.node_count > u32::try_from(surveyor.members(rules).len()).ok()
    };
    let kinds = || nodes.iter().flat_map(|node| &node.gpus).filter_map(|gpus| gpus.kind.as_deref());
    if let Some(wanted) = request.gpu_type.as_deref()
        && !kinds().any(|kind| kind == wanted)
        && !surveyor.partitions.iter().any(has_hidden)
    {
        let hint = did_you_mean(wanted, kinds());
        return Err(bad_request!("no node has GPUs of type {wanted:?}{hint}").of_option("gpu-type"));
    }
    Ok(())
}

/// Counts the GPUs of some nodes, for a job that may run in a reservation of its `own`.
pub fn gpu_room<'a>(nodes: impl Iterator<Item = &'a Node>, own: Option<&Reservation>) -> GpuRoom {
    let mut by_type = GpuRoom::new();
    for node in nodes {
        for gpus in &node.gpus {
            let free = if is_on_offer(node, own) { u64::from(gpus.total - gpus.used) } else { 0 };
            let room = by_type.entry(gpus.kind.clone()).or_default();
            room.free += free;
            room.total += u64::from(gpus.total);
            room.most_on_one_node = room.most_on_one_node.max(free);
        }
    }
    by_type
}
