//! How one of the user's waiting jobs would fare with some changes.

use super::admission::Ways;
use super::footprint::Footprint;
use super::forecast::{Charge, charges, objection};
use super::requested::{demand_of, likely_demand_of};
use super::{FitVerdict, Grounds, Surveyor, unknown_partition};
use crate::model::backlog::Backlog;
use crate::model::demand::{Demand, Memory};
use crate::model::edit::Change;
use crate::model::error::BadRequest;
use crate::model::hostlist::Hostlist;
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::units::Limit;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::scheduler::slurm::job_request;

/// A waiting job, on which changes can be tried.
pub struct Amended<'a> {
    job: &'a Job,
    /// What it most likely asked for.
    demand: Demand,
    /// The least that it can have asked for. An edit is refused only if even that would never run.
    least: Demand,
    /// `None` where the jobs that wait cannot be seen.
    rivals: Option<Rivals>,
    readings: &'a Readings<'a>,
}

/// The waiting jobs that a job is up against, which depends on its place in line.
struct Rivals {
    if_it_keeps_its_place: Backlog,
    if_it_loses_its_place: Backlog,
}

/// How a job would fare in the best of its partitions.
#[derive(Debug, Clone, PartialEq)]
pub struct Prospect {
    pub verdict: FitVerdict,
    pub reason: String,
    /// Why Slurm would never run it, unless a budget or a partition's state is all that is in the way.
    pub objection: Option<BadRequest>,
    /// What is in its way stays as it is while time passes, as a limit does and a window does not.
    pub is_fixed: bool,
    pub charges: Vec<Charge>,
}

impl Prospect {
    pub fn starts(&self) -> bool {
        self.verdict.starts()
    }

    fn refused(problem: BadRequest) -> Self {
        Self {
            verdict: FitVerdict::Never,
            reason: problem.message.clone(),
            objection: Some(problem),
            is_fixed: true,
            charges: Vec::new(),
        }
    }
}

impl<'a> Amended<'a> {
    /// Gives `None` where the nodes or the partitions cannot be read.
    pub fn new(job: &'a Job, readings: &'a Readings<'a>) -> Option<Self> {
        let mut backlog = readings.need::<Backlog>(Query::Backlog);
        let surveyor = Surveyor::new(readings).ok()?;
        surveyor.note_filter();
        if surveyor.settings.is_some_and(|settings| settings.private_jobs) {
            readings.note_gap("the jobs that wait", PRIVATE_JOBS);
            backlog = None;
        }
        let demand = whole_request(job, likely_demand_of(job, readings), readings);
        let least = whole_request(job, demand_of(job, readings), readings);
        let rivals = backlog.map(|all| Rivals {
            if_it_keeps_its_place: all.without(job, true),
            if_it_loses_its_place: all.without(job, false),
        });
        Some(Self { job, demand, least, rivals, readings })
    }

    /// Judges the job as it would be after the changes. With none, that is as it is.
    pub fn with(&self, changes: &[Change]) -> Option<Prospect> {
        let mut prospect = self.judge(&self.demand, changes)?;
        if prospect.objection.is_some() && self.least != self.demand {
            prospect.objection = self.judge(&self.least, changes)?.objection;
        }
        Some(prospect)
    }

    fn judge(&self, present: &Demand, changes: &[Change]) -> Option<Prospect> {
        let mut surveyor = Surveyor::new(self.readings).ok()?;
        // A job that is held or at a limit has no place in line yet.
        let keeps_place = self.job.priority > Some(0) && !changes.iter().any(Change::costs_age);
        surveyor.backlog = self.rivals.as_ref().map(|rivals| {
            if keeps_place { &rivals.if_it_keeps_its_place } else { &rivals.if_it_loses_its_place }
        });
        surveyor.is_queued =
            !changes.iter().any(|change| matches!(change, Change::Qos(_) | Change::Account(_)));
        let demand = self.changed(present.clone(), changes);
        if let Some(name) = &demand.reservation
            && demand.reservation != self.demand.reservation
            && let Some(problem) = surveyor.unknown_reservation(name)
        {
            return Some(Prospect::refused(BadRequest::from(problem).of_option("reservation")));
        }
        let mut prospects = Vec::new();
        for name in &demand.partitions {
            let Some(rules) = surveyor.partitions.iter().find(|rules| rules.name == *name) else {
                let known = surveyor.partitions.iter().map(|rules| rules.name.as_str());
                return Some(Prospect::refused(unknown_partition(name, known)));
            };
            let members = surveyor.members(rules);
            if let Some(node) = demand.named_nodes.names().find(|name| self.is_outside(name, rules))
            {
                let problem = format!("it asks for node {node}, which is not in partition {name}");
                prospects.push(Prospect::refused(BadRequest::from(problem).of_option("partition")));
                continue;
            }
            let footprint = Footprint::new(demand.clone(), rules, surveyor.settings, members);
            let assessment = surveyor.assess(&footprint, Ways::AsGiven);
            let ruling = assessment.ruling;
            let is_fixed = ruling.is_final();
            // The queue's count of a waiting job's nodes is a guess, and its share of each may be uneven.
            let is_barred =
                is_fixed && (ruling.grounds != Grounds::Size || demand.least_nodes == Some(1));
            prospects.push(Prospect {
                verdict: ruling.verdict,
                reason: ruling.reason.clone(),
                is_fixed,
                objection: if is_barred { Some(objection(rules, ruling)) } else { None },
                charges: assessment.way.map(|way| charges(&way, self.readings)).unwrap_or_default(),
            });
        }
        prospects.into_iter().min_by_key(|each| (each.verdict, each.objection.is_some()))
    }

    fn is_outside(&self, name: &str, rules: &PartitionRules) -> bool {
        let nodes = self.readings.rows::<Node>(Query::Nodes).unwrap_or_default();
        nodes.iter().any(|node| node.name == name && !node.is_in(&rules.name))
    }

    /// Whether it names only some of its nodes. Those are then not told from the rest.
    pub fn names_some_nodes(&self) -> bool {
        (1..self.demand.least_nodes.unwrap_or(1).into()).contains(&self.demand.named_nodes.count())
    }

    fn changed(&self, mut demand: Demand, changes: &[Change]) -> Demand {
        for change in changes {
            match change {
                Change::Time(time) => demand.time = Some(Limit::Of(*time)),
                Change::LeastTime(time) => {
                    demand.least_time = Some(*time).filter(|time| !time.is_zero());
                }
                Change::Partitions(names) => {
                    demand.partitions = names.split(',').map(str::to_owned).collect();
                }
                Change::Qos(name) => demand.qos = Some(name.clone()),
                Change::Account(name) => demand.account = Some(name.clone()),
                Change::Reservation(name) => {
                    demand.reservation = Some(name.clone()).filter(|name| !name.is_empty());
                }
                Change::MemoryPerNode(size) => demand.memory = Some(Memory::PerNode(*size)),
                Change::MemoryPerCpu(size) => demand.memory = Some(Memory::PerCpu(*size)),
                Change::CpusPerTask(cpus) => {
                    // The demand has one task for all those of a node.
                    let tasks = self.job.task_count() / demand.least_nodes.unwrap_or(1).max(1);
                    demand.cpus_per_task = Some(cpus.saturating_mul(tasks.max(1)));
                }
                Change::Name(_) | Change::Dependency(_) | Change::MostRunning(_) => {}
            }
        }
        demand
    }
}

/// Adds to a job's resources where, for whom and for how long it asks for them.
fn whole_request(job: &Job, resources: Demand, readings: &Readings<'_>) -> Demand {
    let mut demand = Demand {
        partitions: job.partitions().map(str::to_owned).collect(),
        account: job.account.as_ref().map(ToString::to_string),
        qos: job.qos.as_ref().map(ToString::to_string),
        time: Some(job.time_limit).filter(|limit| *limit != Limit::Unknown),
        tasks_per_node: Some(1),
        excluded_nodes: excluded_nodes(job, readings).unwrap_or_default(),
        ..resources
    };
    // The queue may guess at more nodes than the job has GPUs.
    for gpus in &mut demand.gpus {
        gpus.per_node = job.resources.gpus.unwrap_or(0).div_ceil(demand.least_nodes.unwrap_or(1));
    }
    demand
}

/// Reads the nodes that a job excludes. Older releases of `squeue` have no field for them.
fn excluded_nodes(job: &Job, readings: &Readings<'_>) -> Option<Hostlist> {
    if job.is_finished() {
        return None;
    }
    let shown = readings.optionally(|| readings.need::<String>(Query::Request(job.raw_id)))?;
    let options = job_request::read(shown, job.raw_id)?.options;
    options.iter().find(|option| option.name == "exclude")?.value.as_ref()?.parse().ok()
}
