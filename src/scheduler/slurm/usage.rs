//! `sstat`, and `nvidia-smi` in a step of its own. Both reach the job's nodes, so they are asked rarely.

use super::values::{self, entry};
use crate::model::listing::Listing;
use crate::model::units::Bytes;
use crate::model::usage::{GpuLoad, GpuUse, StepUse};

pub const SSTAT_FORMAT: &str =
    "--format=JobID,NTasks,TRESUsageInTot,MaxRSS,Nodelist,TRESUsageInMax";

/// The script that prints a line for each of the job's GPUs on a node. Where Slurm does not hide
/// the node's other devices, `--id` leaves them out.
pub const GPU_SCRIPT: &str = r#"rows=$(nvidia-smi ${CUDA_VISIBLE_DEVICES:+--id=$CUDA_VISIBLE_DEVICES} --format=csv,noheader,nounits --query-gpu=index,utilization.gpu,memory.used,memory.total,name) || { echo "$rows" >&2; exit 1; }
echo "$rows" | sed "s/^/$SLURMD_NODENAME, /""#;

/// Reads each line that is not blank with `read`, and counts those that it rejects.
fn rows<T>(stdout: &[u8], read: impl Fn(&str) -> Option<T>) -> Listing<T> {
    let text = String::from_utf8_lossy(stdout);
    let mut listing = Listing::default();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        match read(line) {
            Some(row) => listing.rows.push(row),
            None => listing.broken_rows += 1,
        }
    }
    listing
}

/// Reads what `sstat` prints.
pub fn steps(stdout: &[u8]) -> Listing<StepUse> {
    rows(stdout, |line| {
        let fields: Vec<&str> = line.split('|').collect();
        let [id, tasks, totals, largest, nodes, most] = match fields[..] {
            [id, tasks, totals, largest, nodes, most] => [id, tasks, totals, largest, nodes, most],
            // Recordings may have only these.
            [id, tasks, totals, largest, nodes] => [id, tasks, totals, largest, nodes, ""],
            [id, tasks, totals] => [id, tasks, totals, "", "", ""],
            _ => return None,
        };
        let (job, step) = id.split_once('.')?;
        Some(StepUse {
            raw_id: values::count(job)?,
            step: step.to_owned(),
            tasks: values::count(tasks),
            cpu_time: entry(totals, "cpu").and_then(values::duration),
            memory: entry(totals, "mem").and_then(bytes),
            largest_task: bytes(largest),
            node_list: nodes.to_owned(),
            most_cpu_time: entry(most, "cpu").and_then(values::duration),
            gpus: gpu_load(totals),
            gpu_peak: gpu_load(most),
        })
    })
}

fn bytes(amount: &str) -> Option<Bytes> {
    Some(Bytes(values::scaled(amount, 1).ok()?.1))
}

/// Reads the figures for GPUs in such a list, which has them from 23.02.
pub(super) fn gpu_load(list: &str) -> GpuLoad {
    GpuLoad {
        percent: entry(list, "gres/gpuutil").and_then(values::count),
        memory: entry(list, "gres/gpumem").and_then(bytes),
    }
}

/// Reads what `GPU_SCRIPT` prints. A figure that the device lacks reads `[N/A]` or `[Not
/// Supported]`.
pub fn gpus(stdout: &[u8]) -> Listing<GpuUse> {
    rows(stdout, |line| {
        let [node, index, busy, used, total, name] = line.splitn(6, ", ").collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mebibytes = |text| values::count(text).map(|count| Bytes(u64::from(count) << 20));
        Some(GpuUse {
            node: node.to_owned(),
            index: values::count(index)?,
            name: name.to_owned(),
            percent_busy: values::count(busy),
            memory_used: mebibytes(used),
            memory: mebibytes(total),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::usage::fullest_node;

    #[test]
    fn a_jobs_memory_is_that_of_all_its_steps() {
        let read =
            steps(b"7.batch|1|cpu=00:00:00,mem=1000,vmem=9\n7.0|2|cpu=1-00:00:00,mem=2K\n8.0|1|\n");
        assert_eq!([7, 8].map(|job| fullest_node(job, &read.rows)), [Some(Bytes(3048)), None]);
        assert_eq!([0, 1].map(|row| read.rows[row].cpu_time.unwrap().as_secs()), [0, 86_400]);
    }

    #[test]
    fn the_fullest_node_has_the_largest_task_and_only_the_steps_that_run_on_it() {
        let read = steps(
            b"7.batch|1|mem=10|10|n1\n7.0|4|mem=1200|900|n[1-2]\n8.0|1|mem=5|5|n1\n8.1|1|mem=6|6|n2\n",
        );
        assert_eq!(
            [7, 8].map(|job| fullest_node(job, &read.rows)),
            [Some(Bytes(1010)), Some(Bytes(6))]
        );
    }

    /// The lines are made up, in the CSV form that nvidia-smi documents.
    #[test]
    fn a_figure_that_a_device_lacks_is_unknown_and_not_zero() {
        let read = gpus(b"n1, 0, 97, 30210, 32768, Tesla V100-SXM2-32GB\nn1, 1, [N/A], 0, 81920, A100, MIG\nn1, oops\n");
        let [busy, partitioned] = &read.rows[..] else { panic!("{read:?}") };
        assert_eq!(
            (busy.percent_busy, busy.memory, read.broken_rows),
            (Some(97), Some(Bytes(32 << 30)), 1)
        );
        assert_eq!((partitioned.percent_busy, partitioned.name.as_str()), (None, "A100, MIG"));
    }
}
