//! What a running job holds on each of its nodes, and steps that use all of it.

use super::command::{Command, Target, Tool};
use super::{gres, values};
use crate::model::hostlist::Hostlist;
use crate::model::node::Share;
use crate::model::units::Bytes;

/// A job's variables give its memory only if that was asked for, and its GPUs only on one node.
pub fn command(job: u32, target: &Target) -> Command {
    Command::new(Tool::Scontrol, target).with(["--details", "show", "job", &job.to_string()])
}

/// Of a heterogeneous job, only the first component's. Memory is 0 where Slurm does not allocate it.
pub fn shares(stdout: &str) -> Vec<Share> {
    let first = stdout.split("\n\nJobId=").next().unwrap_or_default();
    let of_line = |line: &str| {
        let field = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key));
        let hosts: Hostlist =
            line.trim_start().strip_prefix("Nodes=")?.split(' ').next()?.parse().ok()?;
        let width = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            values::count(last)?.checked_sub(values::count(first)?)?.checked_add(1)
        };
        let cpus = field("CPU_IDs=")?.split(',').map(width).sum::<Option<u32>>()?;
        let memory = Bytes(u64::from(values::count(field("Mem=")?)?) << 20);
        let gpus = gres::node_gpus(field("GRES=").unwrap_or_default(), "")
            .iter()
            .map(|gpus| gpus.total)
            .sum();
        Some(hosts.names().map(|node| Share { node, cpus, memory, gpus }).collect::<Vec<_>>())
    };
    first.lines().filter_map(of_line).flatten().collect()
}

/// Reads `SLURM_JOB_CPUS_PER_NODE`, such as `72(x2),36`. Unlike the ids of CPUs, it leaves out the
/// threads that a job asked not to use.
pub fn cpus_per_node(text: &str) -> Option<Vec<u32>> {
    let group = |group: &str| {
        let (cpus, times) = group.trim_end_matches(')').split_once("(x").unwrap_or((group, "1"));
        Some(vec![
            values::count(cpus)?;
            values::count(times).filter(|&times| times <= 1 << 20)? as usize
        ])
    };
    Some(text.split(',').map(group).collect::<Option<Vec<_>>>()?.concat())
}

/// One task on each of `nodes`, with all that the job has there, beside whatever else runs.
pub fn step(job: u32, nodes: &[String], gpus: u32, script: &str, target: &Target) -> Command {
    let count = nodes.len();
    Command::new(Tool::Srun, target)
        .with([format!("--jobid={job}"), format!("--nodelist={}", nodes.join(","))])
        .with([format!("--nodes={count}"), format!("--ntasks={count}")])
        .with((gpus > 0).then(|| format!("--gres=gpu:{gpus}")))
        .with([
            "--ntasks-per-node=1",
            "--overlap",
            "--whole",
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
}
