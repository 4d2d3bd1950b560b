//! What a running job holds on each of its nodes, and steps that use all of it.

use std::iter::repeat_n;

use super::command::{SlurmCommand, Target, Tool};
use super::{gres, values};
use crate::model::hostlist::{Hostlist, MOST_NODES};
use crate::model::node::NodeShare;
use crate::model::units::Bytes;

/// What `scontrol --details show job` says that the job holds: nothing, unless it runs.
pub(super) fn held(stdout: &str) -> Vec<NodeShare> {
    if stdout.contains("JobState=RUNNING") { shares(stdout) } else { Vec::new() }
}

/// Reads what a job holds of each node: for a heterogeneous job, only its first component. Memory
/// is 0 where Slurm does not allocate it.
pub fn shares(stdout: &str) -> Vec<NodeShare> {
    let first = stdout.split("\n\nJobId=").next().unwrap_or_default();
    let of_line = |line: &str| {
        let field = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key));
        let hosts: Hostlist =
            line.trim_start().strip_prefix("Nodes=")?.split(' ').next()?.parse().ok()?;
        let cpus = values::count_in_ranges(field("CPU_IDs=")?)?;
        let memory = Bytes(u64::from(values::count(field("Mem=")?)?) << 20);
        let gpus = gres::node_gpus(field("GRES=").unwrap_or_default(), "")
            .iter()
            .map(|gpus| gpus.total)
            .fold(0, u32::saturating_add);
        Some((hosts, NodeShare { node: String::new(), cpus, memory, gpus }))
    };
    let groups: Vec<(Hostlist, NodeShare)> = first.lines().filter_map(of_line).collect();
    if groups.iter().map(|(hosts, _)| hosts.count()).sum::<u64>() > MOST_NODES {
        return Vec::new();
    }
    groups
        .iter()
        .flat_map(|(hosts, share)| hosts.names().map(|node| NodeShare { node, ..*share }))
        .collect()
}

/// Reads `SLURM_JOB_CPUS_PER_NODE`, such as `72(x2),36`. Unlike the ids of CPUs, it leaves out the
/// threads that a job asked not to use.
pub fn cpus_per_node(text: &str) -> Option<Vec<u32>> {
    let group = |group: &str| {
        let (cpus, times) = group.trim_end_matches(')').split_once("(x").unwrap_or((group, "1"));
        Some((values::count(cpus)?, values::count(times)?))
    };
    let groups: Vec<(u32, u32)> = text.split(',').map(group).collect::<Option<_>>()?;
    let nodes: u64 = groups.iter().map(|&(_, times)| u64::from(times)).sum();
    let each = groups.into_iter().flat_map(|(cpus, times)| repeat_n(cpus, times as usize));
    if nodes > MOST_NODES {
        return None;
    }
    Some(each.collect())
}

/// One task on each of `nodes`, with all that the job has there, beside whatever else runs.
pub fn step(job: u32, nodes: &[String], gpus: u32, script: &str, target: &Target) -> SlurmCommand {
    let count = nodes.len();
    SlurmCommand::new(Tool::Srun, target)
        .with([format!("--jobid={job}"), format!("--nodelist={}", nodes.join(","))])
        .with([format!("--nodes={count}"), format!("--ntasks={count}")])
        .with_if(gpus > 0, format!("--gres=gpu:{gpus}"))
        .with([
            "--ntasks-per-node=1",
            "--overlap",
            "--whole",
            // A site that binds tasks to cores would give the one task, and all its workers, one core.
            "--cpu-bind=none",
            "--mem=0",
            "--mpi=none",
            "--export=ALL",
        ])
        .with(["--kill-on-bad-exit=1", "--job-name=dask-workers", "bash", "-c", script])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_may_differ() {
        let stdout = "JobId=7 JobName=x\n   NumNodes=3\n     Nodes=octo[1-2] CPU_IDs=0-1,8 Mem=2000 \
                      GRES=gpu:v100:2(IDX:0,3)\n     Nodes=cpu01 CPU_IDs=4 Mem=1000 GRES=\n";
        let read: Vec<_> = shares(stdout)
            .into_iter()
            .map(|share| (share.node, share.cpus, share.memory.0 >> 20, share.gpus))
            .collect();
        assert_eq!(
            read,
            [
                ("octo1".into(), 3, 2000, 2),
                ("octo2".into(), 3, 2000, 2),
                ("cpu01".into(), 1, 1000, 0)
            ]
        );
        assert_eq!(cpus_per_node("72(x2),36"), Some(vec![72, 72, 36]));
    }

    #[test]
    fn an_allocation_beyond_any_cluster_is_not_expanded() {
        assert!(shares(&" Nodes=n[1-60000] CPU_IDs=0 Mem=1\n".repeat(1000)).is_empty());
        assert_eq!(cpus_per_node(&["1(x900000)"; 1000].join(",")), None);
    }
}
