//! Which nodes a job may get, and how many.

use crate::insight::limits::Terms;
use crate::model::demand::{CountRange, Demand, GpuDemand};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::query::readings::Readings;
use crate::scheduler::slurm::reasons::QosFlag;

/// The nodes of one partition that a job may get.
pub enum Candidates<'a> {
    Seen {
        /// Those that it asks for by name.
        named: Vec<&'a Node>,
        others: Vec<&'a Node>,
    },
    /// The site hides some or all of them, as it may those that are switched off.
    Unseen,
}

impl<'a> Candidates<'a> {
    pub fn of(demand: &Demand, rules: &PartitionRules, all: &'a [Node]) -> Self {
        let members: Vec<&Node> = all.iter().filter(|node| node.is_in(&rules.name)).collect();
        if members.len() < rules.node_count.unwrap_or(1) as usize {
            return Self::Unseen;
        }
        let accepted = members.into_iter().filter(|node| demand.accepts(node));
        let (named, others) = accepted.partition(|node| demand.named_nodes.contains(&node.name));
        Self::Seen { named, others }
    }

    pub fn all(&self) -> Vec<&'a Node> {
        match self {
            Self::Seen { named, others } => [&named[..], others].concat(),
            Self::Unseen => Vec::new(),
        }
    }

    pub fn can_give(&self, nodes: u32) -> bool {
        match self {
            Self::Seen { named, others } => named.len() + others.len() >= nodes as usize,
            Self::Unseen => true,
        }
    }
}

/// Counts how few of these nodes could hold the job's tasks, CPUs and GPUs.
pub fn fewest(demand: &Demand, nodes: &[&Node]) -> u32 {
    let accepted: Vec<&Node> = nodes.iter().copied().filter(|node| demand.accepts(node)).collect();
    let mut fewest = demand.least_nodes.unwrap_or(1).max(named_count(demand));
    if let Some(tasks) = demand.tasks {
        // sbatch takes nodes away that would get no task.
        fewest = fewest.min(tasks);
        let cpus = tasks.saturating_mul(demand.least_cpus_per_task());
        fewest = fewest.max(needed(cpus, accepted.iter().map(|node| node.cpus).max()));
        fewest = fewest.max(needed(tasks, demand.tasks_per_node));
    }
    for gpus in &demand.gpus {
        let on_one = match gpus.per_node {
            0 => accepted.iter().map(|node| node.gpus_of(gpus.kind.as_deref()).total).max(),
            per_node => Some(per_node),
        };
        fewest = fewest.max(needed(gpus.per_job, on_one));
    }
    fewest.min(demand.most_nodes.unwrap_or(u32::MAX)).max(1)
}

/// Counts the nodes for a total, of which one node holds at most `each`, if that is known.
fn needed(total: u32, each: Option<u32>) -> u32 {
    match each {
        None | Some(0) => 1,
        Some(each) => total.div_ceil(each),
    }
}

fn named_count(demand: &Demand) -> u32 {
    u32::try_from(demand.named_nodes.count()).unwrap_or(u32::MAX)
}

/// Counts the nodes that the request allows, whatever the cluster.
pub fn as_asked(demand: &Demand) -> CountRange {
    let least = fewest(demand, &[]);
    CountRange { least, most: most(demand, &[]).max(least) }
}

/// Counts the most nodes that the request can be spread over. Without `--nodes`, Slurm takes as
/// many as it needs from what is free, down to one task or one GPU on each.
fn most(demand: &Demand, nodes: &[&Node]) -> u32 {
    // On 26.05, a spread job can go past the end of its range.
    if let Some(most) = demand.most_nodes
        && (!demand.spreads || demand.least_nodes == Some(most))
    {
        return most.min(demand.tasks.unwrap_or(most));
    }
    let asked = demand.least_nodes.unwrap_or(1).max(named_count(demand));
    let for_gpus = demand.gpus.iter().map(most_for_total).fold(0, u32::saturating_add);
    // Where GPUs belong to sockets, a node may get only the tasks that fit beside its GPUs.
    let fills_each =
        !demand.spreads && !nodes.is_empty() && nodes.iter().all(|node| node.sockets == 1);
    let for_tasks = match (demand.tasks, demand.tasks_per_node) {
        (Some(tasks), Some(per_node)) if fills_each => tasks.div_ceil(per_node),
        (Some(tasks), _) => tasks,
        (None, _) if demand.spreads => u32::MAX,
        (None, Some(per_node)) if !fills_each => asked.saturating_mul(per_node),
        (None, _) => asked.saturating_mul(implied_tasks_per_node(demand)),
    };
    asked.max(for_tasks).max(for_gpus)
}

fn implied_tasks_per_node(demand: &Demand) -> u32 {
    let gpus = demand.gpus.iter().map(|gpus| gpus.per_node).fold(0, u32::saturating_add);
    let for_gpus = gpus.saturating_mul(demand.tasks_per_gpu.unwrap_or(0));
    for_gpus.max(demand.slots_per_node.unwrap_or(1))
}

fn most_for_total(gpus: &GpuDemand) -> u32 {
    gpus.per_job.div_ceil(gpus.per_node.max(gpus.per_task).max(1))
}

/// Counts the nodes that the job may get in a partition.
pub fn in_partition(
    demand: &Demand,
    rules: &PartitionRules,
    candidates: &Candidates<'_>,
    readings: &Readings<'_>,
) -> CountRange {
    let nodes = candidates.all();
    let least = fewest(demand, &nodes);
    let mut most = most(demand, &nodes);
    if demand.most_nodes.is_none() {
        most = most.max(rules.min_nodes);
    }
    if let Candidates::Seen { .. } = candidates {
        most = most.min(u32::try_from(nodes.len()).unwrap_or(u32::MAX));
    }
    most = most.min(rules.node_count.unwrap_or(most));
    if let Some(allowed) = rules.max_nodes
        && allowed < most
        && let terms = Terms::of_demand(demand, rules, readings)
        && terms.is_qos_known
        && !terms.has(QosFlag::LiftsMaxNodes)
    {
        most = allowed;
    }
    CountRange { least, most: most.max(least) }
}
