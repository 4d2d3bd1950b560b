//! The parts of a job that are too long to read for everyone's jobs, and what accounting measured.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cluster::Metering;
use super::id::JobId;
use super::interned::Interned;
use super::job::Job;
use super::units::{Bytes, Timestamp};
use super::usage::GpuLoad;

/// The facts about a job that a list of the queue leaves out.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Detail {
    pub work_dir: PathBuf,
    /// `None` where the source does not say: accounting, before 24.05.
    pub logs: Option<Box<LogPatterns>>,
    /// Slurm's unique id for this start of the job, from 25.11. A log may be named for it.
    pub sluid: Option<Interned>,
    pub command: Option<Interned>,
    /// What was asked for, in Slurm's notation. The allocation may be larger.
    pub request: Option<Interned>,
    /// Slurm may allocate more: all the threads of each core, or whole nodes.
    pub asked_cpus: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub comment: Option<Interned>,
    pub submit_line: Option<Interned>,
    pub dependencies: Option<Box<Dependencies>>,
    pub constraint: Option<Interned>,
    /// The nodes that it must have, as a host list.
    pub named_nodes: Option<Interned>,
    pub reservation: Option<Interned>,
    /// As they were asked for, such as `matlab:2`.
    pub licenses: Option<Interned>,
    /// The time limit that Slurm may lower its own to.
    pub least_time: Option<Duration>,
    /// Its memory for each node or for each CPU; the queue does not say which.
    pub memory_unit: Option<Bytes>,
    pub memory_per_gpu: Option<Bytes>,
    /// It wants its nodes whole.
    pub is_exclusive: bool,
    pub eligible: Option<Timestamp>,
    pub restarts: Option<u32>,
    /// The first and the last time that Slurm may give for its submission, where that is more than
    /// one: a requeue sets it anew, and a launch knows it only to within its call of `sbatch`.
    pub submitted_within: Option<(Timestamp, Timestamp)>,
    /// Accounting's records from before the job was last requeued or resized, the oldest first.
    pub earlier_records: Vec<Job>,
    /// For a job that timed out: how long all its work takes, by the progress in its log.
    pub time_needed: Option<Duration>,
}

/// The paths of a job's logs as the user gave them, with `%j` and the like unexpanded.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct LogPatterns {
    /// `None` is Slurm's default name.
    pub stdout: Option<PathBuf>,
    /// `None` is the same file as `stdout`.
    pub stderr: Option<PathBuf>,
}

/// The conditions that are not met yet. Slurm drops each one as it is met.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependencies {
    pub text: String,
    /// One condition is enough.
    pub any: bool,
    pub conditions: Vec<Condition>,
}

/// One thing that a job waits for, such as `afterok:12`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    /// Such as `afterok` or `singleton`.
    pub kind: String,
    pub parent: Option<JobId>,
    /// The condition can no longer be met.
    pub failed: bool,
}

/// What accounting measured of a job. `None` means not measured, which is not the same as nothing
/// used.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Usage {
    pub cpu_time: Option<Duration>,
    /// The memory of the step that used most, summed over its tasks.
    pub peak_memory: Option<Bytes>,
    /// The most memory that its steps can have used together on one node.
    pub peak_node_memory: Option<Bytes>,
    pub step_ran_out_of_memory: bool,
    /// The most tasks that `srun` ran at once.
    pub tasks: Option<u32>,
    /// How many CPUs the busiest task that `srun` ran kept busy, over its step.
    pub busiest_task: Option<f64>,
    /// The same for the batch script.
    pub busy_in_script: Option<f64>,
    /// The memory that it held on its first node, where its nodes did not all hold the same.
    pub uneven_memory: Option<Bytes>,
    /// The peaks of its tasks, added up over the steps that ran together.
    pub gpu_peak: GpuLoad,
    /// It had a step for whatever enters from outside.
    pub has_extern_step: bool,
    /// How the site measures now. It is only asked where there are figures for GPUs.
    pub metering: Option<Metering>,
    pub gpu_summary: Option<GpuSummary>,
}

/// What Jobstats, which asks the cards themselves, kept of all the GPUs of one run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GpuSummary {
    /// The time that it covers.
    pub span: Duration,
    /// The share of that time for which they were busy.
    pub mean: Option<f64>,
    pub peak_memory: Option<Bytes>,
}
