//! The site's rules: who may use a partition, and the limits of qualities of service and accounts.

use std::time::Duration;

use super::interned::Interned;
use super::job::Resources;
use super::units::{Bytes, Limit};

/// What a limit counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Measure {
    /// One of Slurm's trackable resources, such as `cpu` or `gres/gpu:a100`. `mem` is in MiB.
    Tres(Interned),
    Jobs,
    /// Minutes of time limit.
    Wall,
}

/// What a limit is counted over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Job,
    /// A floor for each job, not a ceiling.
    JobMinimum,
    Node,
    /// The amount times the job's time limit, in minutes.
    JobMinutes,
    User,
    Account,
    Group,
    /// Minutes that the group may use in all.
    Budget,
}

/// One limit: how much of what, counted over which jobs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    pub reach: Reach,
    pub measure: Measure,
    pub limit: u64,
    /// The controller's own count, for groups and budgets.
    pub used: Option<u64>,
}

/// A quality of service, with its limits.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Qos {
    pub name: Interned,
    pub flags: Vec<Interned>,
    pub rules: Vec<Rule>,
}

impl Qos {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own.eq_ignore_ascii_case(flag))
    }
}

/// A user's right to charge one account, with the limits inherited from the accounts above it.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Association {
    pub cluster: Interned,
    pub account: Interned,
    pub partition: Option<Interned>,
    pub is_default: bool,
    pub qos: Vec<Interned>,
    pub default_qos: Option<Interned>,
    pub rules: Vec<Rule>,
}

impl Association {
    /// The QoS of a job that names none.
    pub fn default_qos(&self) -> &str {
        match (&self.default_qos, self.qos.as_slice()) {
            (Some(default), _) => default,
            (None, [only]) => only,
            (None, _) => "normal",
        }
    }
}

/// Limits that several jobs share, with their current use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LimitGroup {
    pub of: GroupOf,
    pub rules: Vec<Rule>,
}

/// Whose jobs share a group's limits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupOf {
    Qos(Interned),
    Account { name: Interned, parent: Option<Interned> },
    UserInAccount { user: Interned, account: Interned, partition: Option<Interned> },
}

/// Names that are let in, or kept out.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum Access {
    #[default]
    All,
    Only(Vec<Interned>),
    Except(Vec<Interned>),
}

impl Access {
    pub fn admits(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|listed| listed == name),
            Self::Except(names) => !names.iter().any(|listed| listed == name),
        }
    }
}

/// Who may use a partition, and what a job in it may ask for.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct PartitionRules {
    pub name: Interned,
    /// Slurm's word, in lower case.
    pub state: Interned,
    pub is_default: bool,
    pub hidden: bool,
    pub root_only: bool,
    pub needs_reservation: bool,
    /// Every job gets whole nodes.
    pub exclusive: bool,
    pub groups: Access,
    pub accounts: Access,
    pub qos: Access,
    /// A QoS whose limits hold for every job in the partition.
    pub own_qos: Option<Interned>,
    pub max_time: Limit,
    pub default_time: Option<Duration>,
    /// How far a job may run past its limit, if the partition does not leave that to the cluster.
    pub overtime: Option<Limit>,
    /// All its nodes, those that the site hides included.
    pub node_count: Option<u32>,
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    pub default_memory: DefaultMemory,
    /// A job that asks for more memory is given more CPUs.
    pub most_memory_per_cpu: Option<Bytes>,
}

/// The memory that a job gets if it asks for none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum DefaultMemory {
    #[default]
    Unset,
    PerCpu(Bytes),
    PerNode(Bytes),
}

/// The user's fair-share standing in one account.
#[derive(Debug, Clone, PartialEq)]
pub struct FairShare {
    pub account: Interned,
    /// From 0 to 1; the higher, the sooner the user's jobs start.
    pub factor: Option<f64>,
}

impl Measure {
    /// How much of it one job takes, or `None` if that is not known.
    pub fn of(&self, resources: &Resources, time: Limit) -> Option<u64> {
        match self {
            Self::Jobs => Some(1),
            Self::Wall => match time {
                Limit::Of(time) => Some(time.as_secs().div_ceil(60)),
                Limit::Unlimited => Some(u64::MAX),
                Limit::Unknown => None,
            },
            Self::Tres(name) => amount_of(name, resources),
        }
    }
}

/// How much of a trackable resource a job takes, or `None` if that is not known.
fn amount_of(tres: &str, resources: &Resources) -> Option<u64> {
    match tres {
        "cpu" => resources.cpus.map(u64::from),
        "node" => resources.nodes.map(u64::from),
        "mem" => resources.memory.map(|bytes| bytes.0 >> 20),
        "gres/gpu" => resources.gpus.map(u64::from),
        _ => {
            let limited_type = tres.strip_prefix("gres/gpu:")?;
            if resources.gpu_type.as_deref()? == limited_type {
                resources.gpus.map(u64::from)
            } else {
                Some(0)
            }
        }
    }
}
