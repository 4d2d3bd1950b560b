//! Which partitions can hold a request now. It goes node by node: 8 GPUs spread over 8 nodes are
//! no room for a job that needs 4 on one. `sbatch --test-only` is not used, because its start
//! times assume that every job runs to its limit and that nothing is backfilled.

mod admission;
mod amended;
mod calendar;
mod competition;
mod footprint;
mod forecast;
mod longest;
mod partition;
mod preemption;
mod queued;
#[cfg(test)]
mod tests;
mod vacancy;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use compact_str::CompactString;

use self::admission::Ways;
pub use self::amended::{Amended, Prospect};
pub use self::calendar::Closure;
use self::footprint::Footprint;
pub use self::footprint::Grant;
pub use self::forecast::{Delay, Forecast, forecast, shell_warnings};
pub use self::longest::{GPU_COUNTS, Longest, longest};
pub use self::queued::{Queued, demand_of};
use self::vacancy::Tenants;
use crate::insight::{allocation, reservations};
use crate::model::backlog::Backlog;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::Demand;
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

/// How an entry of `unchecked` about the filter begins.
pub const SUBMIT_FILTER: &str = "the site's submit filter";

/// How soon a request could start in a partition. The order is from the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FitVerdict {
    Now,
    /// It is likely to start, but that rests on an estimate or on a choice of Slurm's. Mostly, it
    /// would end before the jobs that wait are due to start.
    Likely,
    /// There is room, but other jobs are waiting for it.
    Queue,
    Full,
    /// Other jobs fill a limit, or too little is left of a budget that renews.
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
    pub grant: Grant,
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
#[derive(Debug, Clone)]
struct Ruling {
    verdict: FitVerdict,
    reason: String,
    grounds: Grounds,
}

/// The kind of rule that a verdict rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Grounds {
    /// What is free, and who waits for it.
    Room,
    /// There would be room, but on nodes that are out of service or kept for others.
    Withheld,
    /// What the nodes have.
    Size,
    PartitionState,
    /// The user may not have what this option names.
    Access(&'static str),
    TimeLimit,
    Limit,
    Budget,
    Reservation,
}

impl Ruling {
    fn new(verdict: FitVerdict, grounds: Grounds, reason: String) -> Self {
        Self { verdict, reason, grounds }
    }

    fn of_room(verdict: FitVerdict, reason: String) -> Self {
        Self::new(verdict, Grounds::Room, reason)
    }

    fn starts(&self) -> bool {
        self.verdict <= FitVerdict::Likely
    }

    /// Takes the certainty out of a verdict, and adds the reason for that.
    fn doubted(self, doubt: &str) -> Self {
        if !self.starts() {
            return self;
        }
        Self { verdict: FitVerdict::Likely, reason: format!("{}, {doubt}", self.reason), ..self }
    }
}

/// The readings that every partition is judged by.
struct Surveyor<'a> {
    nodes: &'a [Node],
    partitions: &'a [PartitionRules],
    settings: Option<&'a ClusterSettings>,
    reservations: Vec<&'a Reservation>,
    /// `None` where the jobs that wait cannot be seen, or are not looked at.
    backlog: Option<&'a Backlog>,
    /// The job is in the queue under these terms already, and past the checks of submission.
    is_queued: bool,
    own_tenants: OnceCell<Tenants<'a>>,
    all_tenants: OnceCell<Tenants<'a>>,
    readings: &'a Readings<'a>,
}

impl<'a> Surveyor<'a> {
    /// Gives the failure of the reading that nothing can be judged without.
    fn new(readings: &'a Readings<'a>) -> Result<Self, NoAnswer> {
        // All are asked for before any is missed, so that they are fetched together.
        let nodes = readings.rows::<Node>(Query::Nodes);
        let partitions = readings.rows::<PartitionRules>(Query::PartitionRules);
        let settings = readings.need::<ClusterSettings>(Query::Settings);
        let reservations = reservations::all(readings).unwrap_or_default();
        Ok(Self {
            nodes: nodes.ok_or_else(|| readings.store.failure(&Query::Nodes))?,
            partitions: partitions.ok_or_else(|| readings.store.failure(&Query::PartitionRules))?,
            settings,
            reservations,
            backlog: None,
            is_queued: false,
            own_tenants: OnceCell::new(),
            all_tenants: OnceCell::new(),
            readings,
        })
    }

    fn members(&self, rules: &PartitionRules) -> Vec<&'a Node> {
        self.nodes.iter().filter(|node| node.is_in(&rules.name)).collect()
    }

    fn reservation_named(&self, name: &str) -> Option<&'a Reservation> {
        self.reservations.iter().copied().find(|each| each.name == name)
    }

    /// Notes that a filter may do anything to a job that has yet to be submitted.
    fn note_filter(&self) {
        if self.settings.is_some_and(|settings| settings.has_submit_filter) {
            self.readings.note_gap(SUBMIT_FILTER, "it may refuse or change a job");
        }
    }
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

/// Puts the request on as few of the nodes as can hold it, with one task and the same share on each.
fn spread_evenly(request: &ResourceRequest, members: &[&Node]) -> Demand {
    let mut demand = Demand::from(request);
    let nodes = allocation::fewest_nodes(&demand, members);
    demand.least_nodes = Some(nodes);
    demand.most_nodes = Some(nodes);
    for gpus in &mut demand.gpus {
        gpus.per_node = std::mem::take(&mut gpus.per_job).div_ceil(nodes);
    }
    demand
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

fn gpu_room<'a>(nodes: impl Iterator<Item = &'a Node>, own: Option<&Reservation>) -> GpuRoom {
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
