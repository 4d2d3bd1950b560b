//! What Slurm would allocate for a request: the one resolver behind launches, their cost and `free`.
//! Slurm often has a choice, which depends on what is free when the job starts. So each amount is a
//! span that covers every choice, or else there is a reason why nothing bounds it.

mod gpus;
mod nodes;
mod share;
#[cfg(test)]
mod tests;
mod time;

use self::nodes::Candidates;
pub use self::nodes::fewest as fewest_nodes;
pub use self::share::{Layout, Share, Sizer};
pub use self::time::without_qos as time_without_qos;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::{CountRange, Demand, Holding, Memory};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::units::Limit;
use crate::query::Query;
use crate::query::readings::Readings;

/// The nodes and GPUs that a job may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct JobSize {
    pub nodes: CountRange,
    pub gpus: CountRange,
}

/// What a job may hold, and for how long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allocation {
    pub size: JobSize,
    /// The longest time limit that it may get.
    pub time: Limit,
    /// How far the site lets it run past that.
    pub overtime: Limit,
}

/// Why nothing bounds what a job may hold, or for how long.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unbounded {
    #[error("the partitions cannot be read")]
    PartitionsUnread,
    #[error("partition {0:?} does not exist")]
    NoSuchPartition(String),
    #[error("it names no partition, and none is the default; give --partition")]
    NoPartition,
    #[error(
        "its GPUs depend on what its nodes have, and not all the nodes of partition {0} can be seen"
    )]
    NodesUnseen(String),
    #[error("it has no time limit; give --time")]
    NoTimeLimit,
    #[error("its time limit would come from a QoS that cannot be read; give --time")]
    TimeUnknown,
    #[error("the site lets jobs run past their time limit without end (OverTimeLimit)")]
    EndlessOvertime,
}

impl Allocation {
    /// The most that one run of the job can cost.
    pub fn gpu_hours(&self) -> Result<f64, Unbounded> {
        if self.size.gpus.most == 0 {
            return Ok(0.0);
        }
        let time = match self.time {
            Limit::Of(time) => time,
            Limit::Unlimited => return Err(Unbounded::NoTimeLimit),
            Limit::Unknown => return Err(Unbounded::TimeUnknown),
        };
        let overtime = self.overtime.duration().ok_or(Unbounded::EndlessOvertime)?;
        Ok(f64::from(self.size.gpus.most) * time.saturating_add(overtime).as_secs_f64() / 3600.0)
    }
}

impl JobSize {
    /// Sizes a request by itself, for where no cluster has been read. It is `None` if the GPUs
    /// depend on what the nodes have.
    pub fn as_asked(demand: &Demand) -> Option<Self> {
        Self::on(&Candidates::Unseen, demand, nodes::as_asked(demand))
    }

    fn on(candidates: &Candidates<'_>, demand: &Demand, nodes: CountRange) -> Option<Self> {
        Some(Self { nodes, gpus: gpus::held(demand, nodes, candidates)? })
    }

    fn or(self, other: Self) -> Self {
        Self { nodes: self.nodes.or(other.nodes), gpus: self.gpus.or(other.gpus) }
    }
}

/// Works out what a job, or one component of a job, may get in any partition that it may run in.
pub fn resolve(demand: &Demand, readings: &Readings<'_>) -> Result<Allocation, Unbounded> {
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let all_nodes = readings.rows::<Node>(Query::Nodes).unwrap_or_default();
    let partitions = partitions(demand, readings)?;
    let mut fitting = Vec::new();
    let mut too_small = Vec::new();
    for rules in &partitions {
        let candidates = Candidates::of(demand, rules, all_nodes);
        let nodes = nodes::in_partition(demand, rules, &candidates, readings);
        let size = JobSize::on(&candidates, &as_adjusted(demand, rules, settings), nodes)
            .ok_or_else(|| Unbounded::NodesUnseen(rules.name.to_string()))?;
        if candidates.can_give(nodes.least) { fitting.push(size) } else { too_small.push(size) }
    }
    // Slurm has the last word on a job that seems to fit nowhere, so that is still given a size.
    let sizes = if fitting.is_empty() { too_small } else { fitting };
    let size = sizes.into_iter().reduce(JobSize::or).ok_or(Unbounded::NoPartition)?;
    let time = time::limit(demand, &partitions, readings);
    let overtime = time::longest(partitions.iter().map(|rules| time::overtime(rules, settings)));
    Ok(Allocation { size, time, overtime })
}

/// Applies the rules by which a site gives a job more than it asks for.
fn as_adjusted(
    demand: &Demand,
    rules: &PartitionRules,
    settings: Option<&ClusterSettings>,
) -> Demand {
    let mut adjusted = Demand { holding: holding(demand, rules, settings), ..demand.clone() };
    let per_cpu = rules.most_memory_per_cpu.or(settings.and_then(|site| site.most_memory_per_cpu));
    let per_node = match demand.memory {
        Some(Memory::PerNode(memory)) => Some(memory.0),
        Some(Memory::Whole) => Some(u64::MAX),
        _ => None,
    };
    if let (Some(memory), Some(per_cpu)) = (per_node, per_cpu) {
        let cpus = u32::try_from(memory.div_ceil(per_cpu.0.max(1))).unwrap_or(u32::MAX);
        adjusted.cpus_per_node = adjusted.cpus_per_node.max(Some(cpus));
    }
    adjusted
}

/// Says whether the job would hold its nodes whole in this partition.
pub fn holding(
    demand: &Demand,
    rules: &PartitionRules,
    settings: Option<&ClusterSettings>,
) -> Holding {
    if rules.exclusive {
        Holding::Whole
    } else if settings.is_some_and(|settings| settings.selects_whole_nodes) {
        demand.holding.max(Holding::PerhapsWhole)
    } else {
        demand.holding
    }
}

fn partitions<'a>(
    demand: &Demand,
    readings: &Readings<'a>,
) -> Result<Vec<&'a PartitionRules>, Unbounded> {
    let all = readings
        .rows::<PartitionRules>(Query::PartitionRules)
        .ok_or(Unbounded::PartitionsUnread)?;
    let exists = |name: &String| all.iter().any(|rules| rules.name == *name);
    if let Some(name) = demand.partitions.iter().find(|name| !exists(name)) {
        return Err(Unbounded::NoSuchPartition(name.clone()));
    }
    Ok(all.iter().filter(|rules| demand.may_run_in(rules)).collect())
}
