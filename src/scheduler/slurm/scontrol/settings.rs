//! Reads `scontrol show config`, and the values that a partition may set in the same way.

use std::time::Duration;

use crate::model::cluster::{
    Billing, ClusterSettings, Grain, Metering, PreemptBy, PriorityWeights,
};
use crate::model::limits::{Renewal, Yielding};
use crate::model::policy::{DefaultMemory, GpuDefaults};
use crate::model::units::{Bytes, Limit, MINUTE};
use crate::scheduler::slurm::sacctmgr::preempt_mode;
use crate::scheduler::slurm::{Version, values};

/// Slurm's default for `MaxArraySize`.
const DEFAULT_ARRAY_SIZE: u32 = 1001;

/// From this release on, cloud nodes always show, and a partition's list of accounts takes in those below.
const RELEASE_23_02: Version = Version(23, 2);

/// Reads a size of which zero means that none is set.
pub(super) fn memory_limit(text: &str) -> Option<Bytes> {
    values::memory(text).filter(|bytes| bytes.0 > 0)
}

pub(super) fn default_memory<'a>(get: impl Fn(&str) -> &'a str) -> DefaultMemory {
    let size = |key| memory_limit(get(key));
    if let Some(bytes) = size("DefMemPerCPU") {
        DefaultMemory::PerCpu(bytes)
    } else if let Some(bytes) = size("DefMemPerNode") {
        DefaultMemory::PerNode(bytes)
    } else {
        DefaultMemory::Unset
    }
}

/// Reads a list such as `DefCpuPerGPU=4,DefMemPerGPU=8000`.
pub(super) fn gpu_defaults(list: &str) -> GpuDefaults {
    let get = |key| values::entry(list, key).unwrap_or_default();
    GpuDefaults {
        cpus: values::count(get("DefCpuPerGPU")).filter(|cpus| *cpus > 0),
        memory: memory_limit(get("DefMemPerGPU")),
    }
}

/// Reads `scontrol show config`, or gives `None` if the reply names no cluster.
pub fn settings(stdout: &[u8]) -> Option<ClusterSettings> {
    let text = String::from_utf8_lossy(stdout);
    let get = |wanted: &str| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim() == wanted).map_or("", |(_, value)| value.trim())
    };
    let name = get("ClusterName");
    if name.is_empty() {
        return None;
    }
    let lists = |key, item| get(key).split(',').any(|listed| listed.eq_ignore_ascii_case(item));
    let release = Version::read(&format!("slurm {}", get("SLURM_VERSION")));
    let is_before_23_02 = release.is_some_and(|release| release < RELEASE_23_02);
    let selects = get("SelectTypeParameters").to_ascii_uppercase();
    Some(ClusterSettings {
        name: name.to_owned(),
        private_jobs: lists("PrivateData", "jobs"),
        private_usage: lists("PrivateData", "usage"),
        private_reservations: lists("PrivateData", "reservations"),
        private_nodes: lists("PrivateData", "nodes"),
        private_partitions: lists("PrivateData", "partitions"),
        private_labels: get("MCSParameters").contains("privatedata"),
        slurm_user: super::without_id(get("SlurmUser")).to_owned(),
        hides_cloud_nodes: is_before_23_02 && !lists("PrivateData", "cloud"),
        exclusive_sticks: release.is_some_and(|release| release < Version(23, 11)),
        has_accounting: get("AccountingStorageType") == "accounting_storage/slurmdbd",
        has_gpus: lists("GresTypes", "gpu"),
        accounts_for_gpus: lists("AccountingStorageTRES", "gres/gpu"),
        measures_jobs: !matches!(get("JobAcctGatherType"), "" | "(null)" | "jobacct_gather/none"),
        metering: metering(get),
        enforces_limits: lists("AccountingStorageEnforce", "limits"),
        moves_cost_age: lists("AccountingStorageEnforce", "limits")
            && !lists("PriorityFlags", "ACCRUE_ALWAYS")
            && !matches!(get("PriorityWeightAge"), "" | "0"),
        enforces_associations: lists("AccountingStorageEnforce", "associations"),
        has_submit_filter: ["JobSubmitPlugins", "CliFilterPlugins"]
            .into_iter()
            .any(|key| !matches!(get(key), "" | "(null)")),
        enforces_qos: lists("AccountingStorageEnforce", "qos"),
        has_safe_budgets: lists("AccountingStorageEnforce", "safe"),
        renewal: renewal(get("PriorityDecayHalfLife"), get("PriorityUsageResetPeriod")),
        billing: billing(get("PriorityFlags")),
        admits_sub_accounts: !is_before_23_02,
        makes_log_folders: !is_before_23_02,
        schedules_memory: selects.contains("MEMORY"),
        default_memory: default_memory(get),
        most_memory_per_cpu: memory_limit(get("MaxMemPerCPU")),
        most_memory_per_node: memory_limit(get("MaxMemPerNode")),
        gpu_defaults: gpu_defaults(get("JobDefaults")),
        magnets_mind_the_end: release >= Some(Version(26, 5)),
        steps_cannot_nest: release.is_some_and(|release| release < Version(22, 5)),
        grain: grain(&selects),
        preemption: match get("PreemptType") {
            "preempt/partition_prio" => Some(PreemptBy::Partition),
            "preempt/qos" => Some(PreemptBy::Qos),
            _ => None,
        },
        yielding: Yielding {
            mode: preempt_mode(get("PreemptMode")),
            exempt: values::duration(get("PreemptExemptTime")),
            grace: Duration::ZERO,
        },
        priority_weights: priority_weights(get),
        selects_whole_nodes: get("SelectType") == "select/linear",
        overtime: overtime(get("OverTimeLimit")),
        largest_array: largest_array(get("MaxArraySize"), get("SchedulerParameters")),
        booted: values::instant(get("BOOT_TIME")),
        keeps_jobs_for: match values::count(get("MinJobAge").trim_end_matches(" sec")) {
            Some(0) => Duration::MAX,
            seconds => Duration::from_secs(seconds.unwrap_or(0).into()),
        },
        most_jobs: values::count(get("MaxJobCount")),
    })
}

fn metering<'a>(get: impl Fn(&str) -> &'a str) -> Metering {
    let numbers = get("SLURM_VERSION").split(['.', '-']).map_while(values::count);
    // The period is given bare, or as `task=30,energy=60`.
    let period = get("JobAcctGatherFrequency")
        .split(',')
        .find_map(|item| values::count(item.strip_prefix("task=").unwrap_or(item)));
    Metering {
        counts_each_gpu: numbers.ge([24, 5, 1]),
        samples_often: period.is_some_and(|seconds| (1..=60).contains(&seconds)),
        uses_cgroups: get("JobAcctGatherType") == "jobacct_gather/cgroup",
    }
}

fn renewal(half_life: &str, reset: &str) -> Renewal {
    let resets = !matches!(reset, "" | "NONE" | "NOW");
    Renewal {
        half_life: values::duration(half_life).filter(|time| !time.is_zero()),
        reset: if resets { Some(reset.to_lowercase().into()) } else { None },
    }
}

fn billing(priority_flags: &str) -> Billing {
    if priority_flags.contains("MAX_TRES_GRES") {
        Billing::LargestAndGpus
    } else if priority_flags.contains("MAX_TRES") {
        Billing::Largest
    } else {
        Billing::Sum
    }
}

fn grain(select_parameters: &str) -> Grain {
    if select_parameters.contains("CR_SOCKET") {
        Grain::Socket
    } else if select_parameters.contains("CR_CPU") {
        Grain::Cpu
    } else if select_parameters.contains("ONE_TASK_PER_CORE") {
        Grain::CorePerTask
    } else {
        Grain::Core
    }
}

fn priority_weights<'a>(get: impl Fn(&str) -> &'a str) -> Option<PriorityWeights> {
    if get("PriorityType") != "priority/multifactor" || get("PriorityFlags").contains("NO_NORMAL") {
        return None;
    }
    Some(PriorityWeights {
        fair_share: values::count(get("PriorityWeightFairShare"))?,
        qos: values::count(get("PriorityWeightQOS"))?,
        partition: values::count(get("PriorityWeightPartition"))?,
    })
}

/// Reads minutes, as in `5` or `5 min`.
pub(super) fn overtime(text: &str) -> Option<Limit> {
    match text.split(' ').next()? {
        "UNLIMITED" => Some(Limit::Unlimited),
        minutes => Some(Limit::Of(MINUTE * values::count(minutes)?)),
    }
}

/// The most tasks in one array, which two settings limit.
fn largest_array(max_array_size: &str, scheduler_parameters: &str) -> u32 {
    let size = values::count(max_array_size).unwrap_or(DEFAULT_ARRAY_SIZE);
    let most_tasks = scheduler_parameters
        .split(',')
        .find_map(|item| values::count(item.strip_prefix("max_array_tasks=")?));
    most_tasks.map_or(size, |most| most.min(size))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn metering_with(line: &str) -> Metering {
        settings(format!("ClusterName = lab\n{line}\n").as_bytes()).unwrap().metering
    }

    #[test]
    fn each_gpu_counts_from_24_05_1() {
        let counts = |release| metering_with(&format!("SLURM_VERSION = {release}")).counts_each_gpu;
        assert_eq!(["", "23.11.10", "24.05.0", "24.05.0-0rc1"].map(counts), [false; 4]);
        assert_eq!(["24.05.1", "24.11.0", "26.05.5"].map(counts), [true; 3]);
    }

    #[test]
    fn only_the_period_of_tasks_says_how_often_they_are_sampled() {
        let is_often =
            |period| metering_with(&format!("JobAcctGatherFrequency = {period}")).samples_often;
        assert_eq!(["30", "energy=300,task=15"].map(is_often), [true; 2]);
        assert_eq!(["0", "task=300,energy=30", ""].map(is_often), [false; 3]);
    }
}
