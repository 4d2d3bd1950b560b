//! Tells what a job asked for, from the totals that the queue shows.

use crate::insight::limits;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::{Demand, Holding, Memory};
use crate::model::job::{Job, Resources};
use crate::model::units::Bytes;
use crate::query::Query;
use crate::query::readings::Readings;

/// Rebuilds a request from what the queue shows, with an even share for each node. Where the queue
/// leaves a doubt, it takes the least that is sure.
pub fn demand_of(job: &Job, readings: &Readings<'_>) -> Demand {
    let Resources { nodes, cpus, gpus, gpu_type, .. } = &job.resources;
    let nodes = nodes.unwrap_or(1).max(1);
    let mut demand = Demand {
        least_nodes: Some(nodes),
        most_nodes: Some(nodes),
        cpus_per_task: cpus.map(|cpus| cpus / nodes).filter(|cpus| *cpus > 0),
        memory: Some(Memory::PerNode(Bytes(0))),
        ..Demand::default()
    };
    demand.gpus_of(gpu_type.as_deref()).per_node = gpus.unwrap_or(0) / nodes;
    if let Some(detail) = readings.detail(job) {
        demand.constraint = detail.constraint.as_ref().and_then(|text| text.parse().ok());
        let named = detail.named_nodes.as_ref().and_then(|list| list.parse().ok());
        demand.named_nodes = named.unwrap_or_default();
        demand.reservation = detail.reservation.as_deref().map(str::to_owned);
        demand.least_time = detail.least_time;
        // The queue also says "exclusive" of a job that was last tried in such a partition.
        let may_be_partitions = job.partitions().any(|name| {
            limits::partition_rules(name, readings).is_some_and(|rules| rules.exclusive)
        });
        if detail.is_exclusive && !may_be_partitions {
            demand.holding = Holding::Whole;
        }
        if let Some(unit) = detail.memory_unit {
            demand.memory = memory_as_asked(&job.resources, unit, detail.memory_per_gpu);
            if let Some(Memory::PerCpu(each)) = demand.memory
                && each > unit
                && has_default_unit(job, readings)
                && !is_capped_below(each, job, readings)
            {
                // The totals are still those of the default that it had in another partition.
                demand.memory = None;
            }
        }
    }
    demand
}

/// Rebuilds a request as it most likely was. A job that asks for no CPUs looks in the queue like one
/// that asks for one a task, and gets the default for its GPUs only as it starts.
pub fn likely_demand_of(job: &Job, readings: &Readings<'_>) -> Demand {
    let mut demand = demand_of(job, readings);
    let Some(detail) = readings.detail(job) else { return demand };
    let has_a_cpu_for_each_task = detail.cpus_per_task.is_none_or(|cpus| cpus == 1)
        && job.resources.cpus <= detail.asked_cpus.max(job.resources.nodes);
    if job.resources.gpus > Some(0) && has_a_cpu_for_each_task {
        demand.cpus_per_node = demand.cpus_per_task.take();
    }
    if seems_to_have_asked_for_no_memory(job, readings) {
        demand.memory = None;
    }
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    if detail.is_exclusive && settings.is_some_and(|settings| settings.exclusive_sticks) {
        demand.holding = Holding::Whole;
    }
    demand
}

/// Whether a job has just the memory that it would have by default. The queue does not show whether
/// it asked for that much, or for none.
pub fn seems_to_have_asked_for_no_memory(job: &Job, readings: &Readings<'_>) -> bool {
    let unit = readings.detail(job).and_then(|detail| detail.memory_unit);
    match demand_of(job, readings).memory {
        None => true,
        Some(Memory::PerNode(size) | Memory::PerCpu(size)) => {
            Some(size) == unit && has_default_unit(job, readings)
        }
        Some(Memory::PerGpu(_) | Memory::Whole) => false,
    }
}

/// Whether the least memory that the queue shows for a job is the default of one of its partitions.
fn has_default_unit(job: &Job, readings: &Readings<'_>) -> bool {
    let Some(unit) = readings.detail(job).and_then(|detail| detail.memory_unit) else {
        return false;
    };
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let mut partitions =
        job.partitions().filter_map(|name| limits::partition_rules(name, readings));
    partitions.any(|rules| rules.default_memory_on(settings).unit() == unit)
}

/// Whether one of a job's partitions allows less memory than this for each CPU.
fn is_capped_below(each: Bytes, job: &Job, readings: &Readings<'_>) -> bool {
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let of_cluster = settings.and_then(|settings| settings.most_memory_per_cpu);
    let mut partitions =
        job.partitions().filter_map(|name| limits::partition_rules(name, readings));
    partitions.any(|rules| rules.most_memory_per_cpu.or(of_cluster).is_some_and(|cap| cap < each))
}

/// Tells from a job's totals how it asked for memory. Where they do not tell, it gives the least
/// that is sure.
fn memory_as_asked(resources: &Resources, unit: Bytes, per_gpu: Option<Bytes>) -> Option<Memory> {
    let makes_total = |each: Bytes, count: Option<u32>| {
        count.map(|count| Bytes(each.0.saturating_mul(count.into()))) == resources.memory
    };
    let for_each_cpu = resources.memory.zip(resources.cpus);
    let for_each_cpu = for_each_cpu.map(|(all, cpus)| Bytes(all.0 / u64::from(cpus.max(1))));
    if let Some(each) = per_gpu.filter(|each| makes_total(*each, resources.gpus)) {
        Some(Memory::PerGpu(each))
    } else if unit.0 == 0 {
        // It has the default, or else all of each node's memory, which is no less.
        None
    } else if makes_total(unit, resources.cpus) && resources.cpus > resources.nodes {
        Some(Memory::PerCpu(unit))
    } else if let Some(each) = for_each_cpu
        && each > unit
        && !makes_total(unit, resources.nodes)
    {
        // Slurm has lowered the unit to its cap. The totals do not show the CPUs that it added.
        Some(Memory::PerCpu(each))
    } else {
        Some(Memory::PerNode(unit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_that_slurm_has_spread_over_more_cpus_is_read_as_it_was_asked_for() {
        let resources = Resources {
            nodes: Some(1),
            cpus: Some(12),
            memory: Some(Bytes(120 << 30)),
            ..Resources::default()
        };
        let asked = |unit| memory_as_asked(&resources, Bytes(unit), None);
        assert_eq!(asked(1707 << 20), Some(Memory::PerCpu(Bytes(10 << 30))));
        assert_eq!(asked(120 << 30), Some(Memory::PerNode(Bytes(120 << 30))));
    }
}
