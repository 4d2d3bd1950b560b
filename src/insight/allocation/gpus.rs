//! How many GPUs a job holds on a given number of nodes.

use super::nodes::Candidates;
use crate::model::demand::{CountRange, Demand, GpuDemand, Holding};
use crate::model::node::Node;

/// Counts the job's GPUs, or gives `None` if they depend on nodes that cannot be seen.
pub fn held(demand: &Demand, nodes: CountRange, candidates: &Candidates<'_>) -> Option<CountRange> {
    let sockets = candidates.all().iter().map(|node| node.sockets).max();
    let asked = asked(demand, nodes, sockets.unwrap_or(1));
    let may_take_all = demand.holding != Holding::Part || has_cpus_for_more_tasks(demand);
    let Candidates::Seen { named, others } = candidates else {
        let counts_sockets = demand.gpus.iter().any(|gpus| gpus.per_socket > 0);
        return if may_take_all || counts_sockets { None } else { Some(asked) };
    };
    if !candidates.can_give(nodes.least) {
        return Some(asked);
    }
    let present = on_nodes(named, others, nodes);
    let most = if may_take_all { present.most } else { asked.most.min(present.most) };
    let least = match demand.holding {
        Holding::Whole => present.least.max(asked.least),
        Holding::Part | Holding::PerhapsWhole => asked.least,
    };
    Some(CountRange { least, most: most.max(least) })
}

/// Whether the job has GPUs for each task, and CPUs that no task needs. Slurm then takes those for
/// further tasks, and gives them GPUs too.
fn has_cpus_for_more_tasks(demand: &Demand) -> bool {
    // The CPUs that one partition gives to each GPU stay with the job if it runs in another.
    let may_have_spare_cpus = demand.partitions.len() > 1
        || demand.cpus_per_node.unwrap_or(0) > demand.least_cpus_per_task().max(1);
    may_have_spare_cpus
        && demand.tasks_per_node.is_none()
        && demand.gpus.iter().any(|gpus| gpus.per_task > 0)
}

fn asked(demand: &Demand, nodes: CountRange, sockets: u32) -> CountRange {
    let mut asked = CountRange::default();
    for gpus in &demand.gpus {
        // GPUs of a named type may also serve a count that names none.
        asked.least = asked.least.max(least_of_type(gpus, demand, nodes.least));
        asked.most = asked.most.saturating_add(most_of_type(gpus, demand, nodes.most, sockets));
    }
    let Some(per_gpu) = demand.tasks_per_gpu else { return asked };
    // Newer releases put the count that follows from this in place of a smaller one, or of none.
    let most = demand.tasks.map_or(nodes.most, |tasks| tasks.div_ceil(per_gpu));
    let least = if asked.most == 0 { demand.tasks.unwrap_or(0) / per_gpu } else { asked.least };
    CountRange { least, most: most.max(asked.most) }
}

fn least_of_type(gpus: &GpuDemand, demand: &Demand, nodes: u32) -> u32 {
    let by_nodes = gpus.per_node.max(gpus.per_socket).max(gpus.per_task).saturating_mul(nodes);
    // A count for each node can leave tasks without their GPUs.
    let tasks = if gpus.per_node == 0 { demand.tasks.unwrap_or(0) } else { 0 };
    let by_tasks = gpus.per_task.saturating_mul(tasks);
    gpus.per_job.max(by_nodes).max(by_tasks)
}

fn most_of_type(gpus: &GpuDemand, demand: &Demand, nodes: u32, sockets: u32) -> u32 {
    let on_each_node = gpus.per_node.max(gpus.per_socket.saturating_mul(sockets));
    let by_tasks = gpus.per_task.saturating_mul(most_tasks(demand, nodes));
    most_for_total(gpus.per_job, demand, nodes)
        .max(on_each_node.saturating_mul(nodes))
        .max(by_tasks)
}

/// Counts the GPUs that a total can turn into. Slurm does not hold a job to it: when it adds nodes
/// for the tasks or to spread the job, each may bring the whole total again.
fn most_for_total(total: u32, demand: &Demand, nodes: u32) -> u32 {
    let has_more_tasks = demand.tasks.is_some_and(|tasks| tasks > total);
    if demand.spreads || (has_more_tasks && demand.most_nodes.is_none()) {
        return total.saturating_mul(nodes);
    }
    total
}

/// Counts the tasks that GPUs may be set aside for. With a count for each node, the last node gets
/// a full share too, even if fewer tasks are left for it.
fn most_tasks(demand: &Demand, nodes: u32) -> u32 {
    match (demand.tasks, demand.tasks_per_node) {
        (tasks, Some(per_node)) => per_node.saturating_mul(nodes).max(tasks.unwrap_or(0)),
        (Some(tasks), None) => tasks.max(nodes),
        (None, None) => nodes.saturating_mul(demand.slots_per_node.unwrap_or(1)),
    }
}

/// Counts the GPUs in so many nodes: the named ones, and the smallest or the largest of the others.
fn on_nodes(named: &[&Node], others: &[&Node], nodes: CountRange) -> CountRange {
    let total = |node: &&Node| node.gpus_of(None).total;
    let in_named = named.iter().map(total).fold(0, u32::saturating_add);
    let mut counts: Vec<u32> = others.iter().map(total).collect();
    counts.sort_unstable();
    let beyond_named = |nodes: u32| (nodes as usize).saturating_sub(named.len());
    let smallest = counts.iter().copied().take(beyond_named(nodes.least));
    let largest = counts.iter().copied().rev().take(beyond_named(nodes.most));
    CountRange {
        least: smallest.fold(in_named, u32::saturating_add),
        most: largest.fold(in_named, u32::saturating_add),
    }
}
