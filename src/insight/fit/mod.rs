//! Which partitions can hold a request now. It goes node by node: 8 GPUs spread over 8 nodes are
//! no room for a job that needs 4 on one. `sbatch --test-only` is not used, because its start
//! times assume that every job runs to its limit and that nothing is backfilled.

mod admission;
mod footprint;
mod partition;

use std::collections::BTreeMap;

use compact_str::CompactString;

use self::partition::Assessment;
use crate::model::cluster::{Backlog, ClusterSettings};
use crate::model::error::{BadRequest, bad_request};
use crate::model::interned::Interned;
use crate::model::node::{Node, NodeState};
use crate::model::policy::PartitionRules;
use crate::model::request::ResourceRequest;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{NoAnswer, Query};
use crate::text::did_you_mean;

/// How soon a request could start in a partition. The order is from the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FitVerdict {
    Now,
    /// There is room, and the job would end before those that wait for it are due to start.
    Backfill,
    /// There is room, but other jobs are waiting for it.
    Queue,
    Full,
    /// The user's other jobs fill a limit.
    Limit,
    Never,
}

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
}

/// The GPUs of some nodes, by type.
pub type GpuRoom = BTreeMap<Option<CompactString>, Room>;

/// The counts of GPUs of one type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Room {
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

/// A verdict, with the reason for it.
struct Ruling {
    verdict: FitVerdict,
    reason: String,
}

impl Ruling {
    fn new(verdict: FitVerdict, reason: String) -> Self {
        Self { verdict, reason }
    }
}

/// The readings that every partition is judged by.
struct Surveyor<'a> {
    nodes: &'a [Node],
    settings: Option<&'a ClusterSettings>,
    /// `None` where the jobs that wait cannot be seen.
    backlog: Option<&'a Backlog>,
    readings: &'a Readings<'a>,
}

/// Judges the request in the partitions that it names, or else in all that are not hidden.
/// The error says what could not be read, or what the request names that does not exist.
pub fn survey(request: &ResourceRequest, readings: &Readings<'_>) -> Result<Survey, NoAnswer> {
    // All are asked for before any is missed, so that they are fetched together.
    let nodes = readings.rows::<Node>(Query::Nodes);
    let partitions = readings.rows::<PartitionRules>(Query::PartitionRules);
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let mut backlog = readings.need::<Backlog>(Query::Backlog);
    let nodes = nodes.ok_or_else(|| readings.store.failure(&Query::Nodes))?;
    let partitions = partitions.ok_or_else(|| readings.store.failure(&Query::PartitionRules))?;
    check_partitions(request, partitions)?;
    check_gpu_type(request, nodes)?;
    if settings.is_some_and(|settings| settings.private_jobs) {
        readings.note_gap("the jobs that wait", PRIVATE_JOBS);
        backlog = None;
    }
    let surveyor = Surveyor { nodes, settings, backlog, readings };
    let mut assessed: Vec<Assessment> = partitions
        .iter()
        .filter(|rules| is_chosen(rules, request))
        .map(|rules| surveyor.assess(request, rules))
        .collect();
    assessed.sort_by_key(|each| each.fit.verdict);
    let gpus = gpu_room(nodes.iter().filter(|node| assessed.iter().any(|each| each.offers(node))));
    Ok(Survey { gpus, fits: assessed.into_iter().map(|each| each.fit).collect() })
}

fn is_chosen(rules: &PartitionRules, request: &ResourceRequest) -> bool {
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
            let hint = did_you_mean(wanted, names());
            let error = bad_request!("partition {wanted:?} does not exist{hint}");
            return Err(error.of_option("partition"));
        }
    }
    Ok(())
}

fn check_gpu_type(request: &ResourceRequest, nodes: &[Node]) -> Result<(), BadRequest> {
    let kinds = || nodes.iter().flat_map(|node| &node.gpus).filter_map(|gpus| gpus.kind.as_deref());
    if let Some(wanted) = request.gpu_type.as_deref()
        && !kinds().any(|kind| kind == wanted)
    {
        let hint = did_you_mean(wanted, kinds());
        return Err(bad_request!("no node has GPUs of type {wanted:?}{hint}").of_option("gpu-type"));
    }
    Ok(())
}

fn gpu_room<'a>(nodes: impl Iterator<Item = &'a Node>) -> GpuRoom {
    let mut by_type = GpuRoom::new();
    for node in nodes {
        for gpus in &node.gpus {
            let free = match node.state {
                NodeState::Unavailable => 0,
                _ => u64::from(gpus.total - gpus.used),
            };
            let room = by_type.entry(gpus.kind.clone()).or_default();
            room.free += free;
            room.total += u64::from(gpus.total);
            room.most_on_one_node = room.most_on_one_node.max(free);
        }
    }
    by_type
}
