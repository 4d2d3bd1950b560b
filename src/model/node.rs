//! Nodes: their state, their GPUs, and the groups in which `sinfo` reports them.

use compact_str::CompactString;

use super::hostlist::Hostlist;
use super::units::Limit;

/// What a node's state means for someone who wants to run on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeState {
    Idle,
    /// Switched off to save power. Slurm wakes it for a job, so it is free.
    PoweredDown,
    Mixed,
    Allocated,
    /// Takes no new job, though it may still be running some.
    Unavailable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gpus {
    /// `None` where the site gives its GPUs no type.
    pub kind: Option<CompactString>,
    pub total: u32,
    pub used: u32,
}

/// Nodes of one partition that are in the same state and have the same GPUs in use.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeGroup {
    pub partition: Partition,
    pub hosts: Hostlist,
    pub nodes: u64,
    pub state: NodeState,
    /// Summed over the group.
    pub cpus_total: u64,
    /// Summed over the group: its nodes need not be equally busy.
    pub cpus_used: u64,
    /// Of each node.
    pub gpus: Vec<Gpus>,
}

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
