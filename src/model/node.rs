//! Nodes: their state, their GPUs, and the groups in which `sinfo` reports them.

use compact_str::CompactString;

use super::hostlist::Hostlist;
use super::interned::Interned;
use super::units::{Bytes, Limit};

/// What a node's state means for someone who wants to run on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum NodeState {
    #[default]
    Idle,
    /// Switched off to save power. Slurm wakes it for a job, so it is free.
    PoweredDown,
    Mixed,
    Allocated,
    /// Takes no new job, though it may still be running some.
    Unavailable,
}

/// Whether Slurm gives a node to jobs, reservations aside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Service {
    #[default]
    Ready,
    /// Not at this moment: it is cleaning up, switching off, or has yet to report to a new controller.
    Soon,
    Out,
}

/// The GPUs of one type on one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gpus {
    /// `None` where the site gives its GPUs no type.
    pub kind: Option<CompactString>,
    pub total: u32,
    pub used: u32,
}

/// What a job holds of one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeShare {
    pub node: String,
    pub cpus: u32,
    pub memory: Bytes,
    pub gpus: u32,
}

/// Nodes of one partition that are in the same state and have the same GPUs in use.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeGroup {
    pub partition: Partition,
    pub hosts: Hostlist,
    pub nodes: u64,
    pub state: NodeState,
    /// The CPUs of the whole group.
    pub cpus_total: u64,
    /// The CPUs in use in the whole group. Its nodes need not be equally busy.
    pub cpus_used: u64,
    /// The GPUs of each node, not their sum.
    pub gpus: Vec<Gpus>,
}

/// A partition, as far as `sinfo` describes it.
#[derive(Debug, Clone, PartialEq)]
pub struct Partition {
    pub name: CompactString,
    pub is_default: bool,
    /// Slurm's word: `up`, `down`, `drain` or `inactive`.
    pub availability: CompactString,
    pub time_limit: Limit,
}

impl Partition {
    pub fn is_up(&self) -> bool {
        self.availability == "up"
    }
}

/// One node, with what it has and how much of that is allocated.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Node {
    pub name: CompactString,
    pub state: NodeState,
    /// Slurm's words, in lower case, such as `idle+drain`.
    pub state_text: CompactString,
    pub service: Service,
    /// A reservation holds some or all of it now.
    pub is_reserved: bool,
    /// It is kept for the user, or the security label, of the jobs that run on it.
    pub is_owned: bool,
    pub partitions: Vec<Interned>,
    pub features: Interned,
    /// The CPUs that jobs can have, without any set aside for the system.
    pub cpus: u32,
    /// Fewer than `cpus` where Slurm counts threads.
    pub cores: u32,
    pub sockets: u32,
    pub cpus_used: u32,
    pub memory: Bytes,
    pub memory_used: Bytes,
    pub gpus: Vec<Gpus>,
    /// The administrator's note on a node that is out of service.
    pub reason: Option<String>,
}

/// How many GPUs a node has, and how many of them are in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GpuTally {
    pub used: u32,
    pub total: u32,
}

impl Node {
    pub fn is_in(&self, partition: &str) -> bool {
        self.partitions.iter().any(|own| own == partition)
    }

    pub fn has_feature(&self, feature: &str) -> bool {
        self.features.split(',').any(|own| own == feature)
    }

    /// Counts its GPUs of one type, or of all.
    pub fn gpus_of(&self, kind: Option<&str>) -> GpuTally {
        let mut used: u32 = 0;
        let mut total: u32 = 0;
        for gpus in &self.gpus {
            if kind.is_none() || gpus.kind.as_deref() == kind {
                used = used.saturating_add(gpus.used);
                total = total.saturating_add(gpus.total);
            }
        }
        GpuTally { used, total }
    }
}
