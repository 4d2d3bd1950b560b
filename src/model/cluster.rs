//! Readings about the cluster as a whole, and about the person looking at it.

use std::time::Duration;

use super::limits::{Renewal, Yielding};
use super::policy::{DefaultMemory, GpuDefaults};
use super::units::{Bytes, Limit, Timestamp};

/// A user of the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
}

/// The parts of Slurm's configuration that change what can be shown or asked for.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct ClusterSettings {
    pub name: String,
    /// The site hides other users' jobs, so the queue that shows is not all of it.
    pub private_jobs: bool,
    /// It hides the limits and the use of accounts, all but the user's own share.
    pub private_usage: bool,
    /// It hides the reservations that the user cannot use.
    pub private_reservations: bool,
    pub private_nodes: bool,
    pub private_partitions: bool,
    /// What a user sees depends on their MCS label.
    pub private_labels: bool,
    /// The name of the user that the controller runs as.
    pub slurm_user: String,
    /// It hides the cloud nodes that are switched off.
    pub hides_cloud_nodes: bool,
    /// A job that has once been tried in an exclusive partition takes whole nodes in any other.
    pub exclusive_sticks: bool,
    pub has_accounting: bool,
    pub has_gpus: bool,
    /// Accounting tracks GPUs of every type, and not only some by name.
    pub accounts_for_gpus: bool,
    /// The site gathers what jobs use.
    pub measures_jobs: bool,
    pub metering: Metering,
    pub enforces_limits: bool,
    /// A waiting job that moves to another partition, QoS or account loses the priority of its age.
    pub moves_cost_age: bool,
    pub enforces_associations: bool,
    /// A job may only have a QoS that its association lists.
    pub enforces_qos: bool,
    /// A job waits unless all its time fits its budgets. Otherwise it starts, and is killed when one runs out.
    pub has_safe_budgets: bool,
    pub renewal: Renewal,
    pub billing: Billing,
    /// A partition that names an account means those below it too.
    pub admits_sub_accounts: bool,
    /// A job whose log is in a folder that does not exist makes that folder, and does not fail.
    pub makes_log_folders: bool,
    /// A plugin of the site's sees each job as it goes in, and may refuse or change it.
    pub has_submit_filter: bool,
    pub schedules_memory: bool,
    pub default_memory: DefaultMemory,
    /// For partitions that set none.
    pub most_memory_per_cpu: Option<Bytes>,
    pub most_memory_per_node: Option<Bytes>,
    pub gpu_defaults: GpuDefaults,
    pub grain: Grain,
    /// A magnetic reservation takes only jobs that end before it does.
    pub magnets_mind_the_end: bool,
    /// A step holds its memory and GPUs even under `--overlap`, so one that it starts waits for ever.
    pub steps_cannot_nest: bool,
    pub preemption: Option<PreemptBy>,
    pub yielding: Yielding,
    /// `None` where jobs go in their order of submission, or the factors are not scaled from 0 to 1.
    pub priority_weights: Option<PriorityWeights>,
    /// Slurm hands out nodes, and not their cores.
    pub selects_whole_nodes: bool,
    /// How far a job may run past its time limit.
    pub overtime: Option<Limit>,
    /// The most tasks in one array, which are numbered from 0.
    pub largest_array: u32,
    /// When the controller last started.
    pub booted: Option<Timestamp>,
    /// How long the queue keeps a job that has ended, at least.
    pub keeps_jobs_for: Duration,
    /// The most jobs that the controller holds, those that have just ended included.
    pub most_jobs: Option<u32>,
}

/// How well the site measures what jobs use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Metering {
    /// Before 24.05.1, only the last GPU of a step counted.
    pub counts_each_gpu: bool,
    /// It samples each task at least once a minute.
    pub samples_often: bool,
    /// The CPU time of a step includes that of processes that have detached themselves.
    pub uses_cgroups: bool,
}

/// How the weighted resources of a job make its bill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Billing {
    #[default]
    Sum,
    Largest,
    /// The largest of the others, plus the GPUs.
    LargestAndGpus,
}

/// The smallest part of a node that a job is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Grain {
    /// A thread, though no two jobs share a core.
    Cpu,
    #[default]
    Core,
    /// A core, which takes only one task.
    CorePerTask,
    Socket,
}

/// What decides whether one job may pre-empt another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PreemptBy {
    Partition,
    Qos,
}

/// The weights of those parts of a priority that are known before a job is submitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PriorityWeights {
    pub fair_share: u32,
    pub qos: u32,
    pub partition: u32,
}

impl ClusterSettings {
    pub fn has_untracked_gpus(&self) -> bool {
        self.has_gpus && !self.accounts_for_gpus
    }
}
