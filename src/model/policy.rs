//! A partition's rules: who may use it, what a job in it may ask for, and what it is given.

use std::fmt;
use std::time::Duration;

use super::cluster::ClusterSettings;
use super::interned::Interned;
use super::limits::Yielding;
use super::units::{Bytes, Limit};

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
        self.admits_lineage(&[name])
    }

    /// Judges an account by its own name and those of the accounts above it.
    pub fn admits_lineage(&self, lineage: &[&str]) -> bool {
        let is_listed = |names: &[Interned]| {
            names.iter().any(|listed| lineage.iter().any(|name| listed.eq_ignore_ascii_case(name)))
        };
        match self {
            Self::All => true,
            Self::Only(names) => is_listed(names),
            Self::Except(names) => !is_listed(names),
        }
    }
}

/// Who may use a partition, and what a job in it may ask for.
#[derive(Debug, Clone, PartialEq, Default)]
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
    /// A node takes the jobs of one user at a time.
    pub exclusive_user: bool,
    /// Jobs are put on CPUs that other jobs hold.
    pub shares_cpus: bool,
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
    /// The CPUs of those nodes.
    pub cpu_count: Option<u32>,
    /// Their GPUs, where the release and the site's accounting tell.
    pub gpu_count: Option<u32>,
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    pub default_memory: DefaultMemory,
    /// A job that asks for more memory is given more CPUs.
    pub most_memory_per_cpu: Option<Bytes>,
    pub most_memory_per_node: Option<Bytes>,
    /// For all its jobs on one node together.
    pub most_cpus_per_node: Option<u32>,
    pub gpu_defaults: GpuDefaults,
    /// What one of each trackable resource is billed as. With none, a job is billed its CPUs.
    pub billing_weights: Vec<(Interned, f64)>,
    /// The jobs of a higher tier are scheduled first, and may pre-empt those of a lower one.
    pub tier: u32,
    /// Its part in a job's priority, before it is weighted.
    pub priority: u32,
    pub yielding: Yielding,
}

impl PartitionRules {
    /// Its own default for memory, or else the cluster's.
    pub fn default_memory_on(&self, cluster: Option<&ClusterSettings>) -> DefaultMemory {
        match (self.default_memory, cluster) {
            (DefaultMemory::Unset, Some(cluster)) => cluster.default_memory,
            (own, _) => own,
        }
    }
}

/// The memory that a job gets if it asks for none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum DefaultMemory {
    #[default]
    Unset,
    PerCpu(Bytes),
    PerNode(Bytes),
}

impl fmt::Display for DefaultMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => write!(f, "all of a node's memory"),
            Self::PerCpu(each) => write!(f, "{each} a CPU"),
            Self::PerNode(each) => write!(f, "{each} a node"),
        }
    }
}

impl DefaultMemory {
    /// The figure that the queue shows as the least memory of a job that has this default.
    pub fn unit(self) -> Bytes {
        match self {
            Self::Unset => Bytes(0),
            Self::PerCpu(unit) | Self::PerNode(unit) => unit,
        }
    }
}

/// What a job gets for each of its GPUs, if it asks for no CPUs or no memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct GpuDefaults {
    pub cpus: Option<u32>,
    pub memory: Option<Bytes>,
}
