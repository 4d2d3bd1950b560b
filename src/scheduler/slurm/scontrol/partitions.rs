//! Reads `scontrol show partitions`.

use std::time::Duration;

use super::records;
use super::settings::{default_memory, gpu_defaults, memory_limit, overtime};
use crate::model::interned::{Interned, Interner};
use crate::model::limits::Yielding;
use crate::model::listing::Listing;
use crate::model::policy::PartitionRules;
use crate::scheduler::slurm::sacctmgr::preempt_mode;
use crate::scheduler::slurm::{gres, values};

pub fn partitions(stdout: &[u8]) -> Listing<PartitionRules> {
    records(stdout, &["PartitionName="], |record| {
        Some(PartitionRules {
            name: record.get("PartitionName").into(),
            state: record.optional("State")?.to_lowercase().into(),
            is_default: record.get("Default") == "YES",
            hidden: record.get("Hidden") == "YES",
            root_only: record.get("RootOnly") == "YES",
            needs_reservation: record.get("ReqResv") == "YES",
            exclusive: record.get("OverSubscribe") == "EXCLUSIVE"
                || record.get("Exclusive") == "NODE",
            exclusive_user: record.get("ExclusiveUser") == "YES"
                || record.get("Exclusive") == "USER",
            shares_cpus: record.get("OverSubscribe").strip_prefix("FORCE:").and_then(values::count)
                > Some(1),
            groups: record.access("AllowGroups", "DenyGroups"),
            accounts: record.access("AllowAccounts", "DenyAccounts"),
            qos: record.access("AllowQos", "DenyQos"),
            own_qos: record.optional("QoS"),
            max_time: values::limit(record.get("MaxTime")),
            default_time: values::duration(record.get("DefaultTime")),
            overtime: overtime(record.get("OverTimeLimit")),
            node_count: record.count("TotalNodes"),
            cpu_count: record.count("TotalCPUs"),
            gpu_count: gres::totals(record.get("TRES"), &mut Interner::default()).gpus,
            min_nodes: record.count("MinNodes").unwrap_or(0),
            max_nodes: record.count("MaxNodes"),
            default_memory: default_memory(|key| record.get(key)),
            most_memory_per_cpu: memory_limit(record.get("MaxMemPerCPU")),
            most_memory_per_node: memory_limit(record.get("MaxMemPerNode")),
            most_cpus_per_node: record.count("MaxCPUsPerNode"),
            gpu_defaults: gpu_defaults(record.get("JobDefaults")),
            billing_weights: billing_weights(record.get("TRESBillingWeights")),
            tier: record.count("PriorityTier").unwrap_or(1),
            priority: record.count("PriorityJobFactor").unwrap_or(1),
            yielding: Yielding {
                mode: preempt_mode(record.get("PreemptMode")),
                exempt: None,
                grace: Duration::from_secs(record.count("GraceTime").unwrap_or(0).into()),
            },
        })
    })
}

/// Reads a list such as `CPU=1,Mem=0.25G,GRES/gpu=10`. The weight of memory is given for each MiB.
fn billing_weights(list: &str) -> Vec<(Interned, f64)> {
    let weight = |item: &str| {
        let (name, value) = item.split_once('=')?;
        let name = name.to_lowercase();
        let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let base_unit = if name == "mem" { 1 << 20 } else { 1 };
        let (_, unit) = values::scaled(&format!("1{}", &value[number.len()..]), base_unit).ok()?;
        Some((name.into(), number.parse::<f64>().ok()? * base_unit as f64 / unit as f64))
    };
    list.split(',').filter_map(weight).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_of_memory_is_for_the_unit_after_it() {
        let weights = billing_weights("CPU=1.5,Mem=0.25G,GRES/gpu:a100=10");
        let expected = [("cpu", 1.5), ("mem", 0.25 / 1024.0), ("gres/gpu:a100", 10.0)];
        assert_eq!(weights, expected.map(|(name, weight)| (Interned::from(name), weight)));
    }
}
