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
mod requested;
mod survey;
#[cfg(test)]
mod tests;
mod vacancy;

use std::cell::OnceCell;

pub use self::amended::{Amended, Prospect};
pub use self::calendar::Closure;
pub use self::footprint::Grant;
pub use self::forecast::{Delay, Forecast, forecast, shell_warnings};
pub use self::longest::{GPU_COUNTS, Longest, longest};
pub use self::queued::Queued;
pub use self::requested::{demand_of, seems_to_have_asked_for_no_memory};
pub use self::survey::{Fit, GpuRoom, Survey, survey};
use self::vacancy::Tenants;
use crate::insight::{allocation, reservations};
use crate::model::backlog::Backlog;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::Demand;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::request::ResourceRequest;
use crate::model::reservation::Reservation;
use crate::query::readings::Readings;
use crate::query::{NoAnswer, Query};
use crate::text::did_you_mean;

/// The start of the entry in `unchecked` which says that the site has a submit filter.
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

impl FitVerdict {
    fn starts(self) -> bool {
        self <= Self::Likely
    }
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
        self.verdict.starts()
    }

    /// Whether the job is ruled out for good. A budget may be topped up, and a partition may come
    /// back.
    fn is_final(&self) -> bool {
        let may_change = matches!(self.grounds, Grounds::Budget | Grounds::PartitionState);
        self.verdict == FitVerdict::Never && !may_change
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
    /// Fails if the nodes or the partitions have not been read.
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

    /// Finds the reservation that a request names, if it can be seen.
    fn reservation_of(&self, demand: &Demand) -> Option<&'a Reservation> {
        self.reservation_named(demand.reservation.as_ref()?)
    }

    /// Notes that a filter may do anything to a job that has yet to be submitted.
    fn note_filter(&self) {
        if self.settings.is_some_and(|settings| settings.has_submit_filter) {
            self.readings.note_gap(SUBMIT_FILTER, "it may refuse or change a job");
        }
    }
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

/// Gives the error for a partition that is not among the `known` ones.
pub fn unknown_partition<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> BadRequest {
    let hint = did_you_mean(name, known);
    bad_request!("partition {name:?} does not exist{hint}").of_option("partition")
}
