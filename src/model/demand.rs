//! What one job asks Slurm for, in every way that it can, before a partition's rules are applied.

use std::time::Duration;

use super::hostlist::Hostlist;
use super::node::Node;
use super::policy::PartitionRules;
use super::request::{Constraint, ResourceRequest};
use super::units::{Bytes, Limit};

/// The least and the most of something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct CountRange {
    pub least: u32,
    pub most: u32,
}

impl CountRange {
    /// The amount, if there is only one that it can be.
    pub fn exact(self) -> Option<u32> {
        if self.least == self.most { Some(self.most) } else { None }
    }

    /// The span that covers both.
    pub fn or(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            least: self.least.saturating_add(other.least),
            most: self.most.saturating_add(other.most),
        }
    }
}

/// Whether a job holds all of its nodes, and with them all their GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum Holding {
    #[default]
    Part,
    /// It depends on the release, or on settings that are not read.
    PerhapsWhole,
    Whole,
}

/// The counts by which GPUs of one type are asked for. Zero asks for nothing, as it does in Slurm.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct GpuDemand {
    /// `None` for GPUs of any type.
    pub kind: Option<String>,
    pub per_job: u32,
    pub per_node: u32,
    pub per_socket: u32,
    pub per_task: u32,
}

/// The ways to ask for memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    PerNode(Bytes),
    PerCpu(Bytes),
    PerGpu(Bytes),
    /// All that each of its nodes has.
    Whole,
}

/// The request of a job, or of one component of a heterogeneous job. What is `None` is left to Slurm.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Demand {
    pub partitions: Vec<String>,
    /// It may bring a partition of its own. A comma list names several to choose from.
    pub reservation: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub least_nodes: Option<u32>,
    pub most_nodes: Option<u32>,
    /// Nodes that must be among the job's.
    pub named_nodes: Hostlist,
    pub excluded_nodes: Hostlist,
    /// `None` also for one that cannot be judged node by node.
    pub constraint: Option<Constraint>,
    pub holding: Holding,
    /// It shares its nodes only with the same user's jobs.
    pub excludes_other_users: bool,
    /// It wants as many nodes as it has tasks for.
    pub spreads: bool,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub tasks_per_gpu: Option<u32>,
    /// The sockets, cores and threads that a node must have, multiplied. Each may become a task.
    pub slots_per_node: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub cpus_per_gpu: Option<u32>,
    pub cpus_per_node: Option<u32>,
    /// Its tasks may share CPUs.
    pub overcommits: bool,
    /// It uses one thread of each core, and so its CPUs count cores.
    pub skips_threads: bool,
    pub memory: Option<Memory>,
    pub gpus: Vec<GpuDemand>,
    pub time: Option<Limit>,
    /// Slurm may lower its time limit to this.
    pub least_time: Option<Duration>,
}

impl Demand {
    /// The counts for GPUs of this type, which are added if there are none yet.
    pub fn gpus_of(&mut self, kind: Option<&str>) -> &mut GpuDemand {
        let known = self.gpus.iter().position(|gpus| gpus.kind.as_deref() == kind);
        let index = known.unwrap_or_else(|| {
            self.gpus.push(GpuDemand { kind: kind.map(str::to_owned), ..GpuDemand::default() });
            self.gpus.len() - 1
        });
        &mut self.gpus[index]
    }

    /// The CPUs that each task is sure to take.
    pub fn least_cpus_per_task(&self) -> u32 {
        if self.overcommits { 0 } else { self.cpus_per_task.unwrap_or(1) }
    }

    /// Whether the partition is one that the job names, or could be given.
    pub fn may_run_in(&self, rules: &PartitionRules) -> bool {
        if self.partitions.is_empty() {
            return rules.is_default || self.reservation.is_some();
        }
        self.partitions.iter().any(|name| *name == rules.name)
    }

    /// Whether the node could be one of the job's, as far as that does not depend on the others.
    pub fn accepts(&self, node: &Node) -> bool {
        let has_features = match &self.constraint {
            Some(constraint) => constraint.accepts(&|feature| node.has_feature(feature)),
            None => true,
        };
        let has_gpus = |gpus: &GpuDemand| {
            let total = node.gpus_of(gpus.kind.as_deref()).total;
            total >= gpus.per_node.max(gpus.per_socket).max(gpus.per_task)
        };
        has_features
            && !self.excluded_nodes.contains(&node.name)
            && node.cpus >= self.cpus_per_node.unwrap_or(0).max(self.least_cpus_per_task())
            && self.gpus.iter().all(has_gpus)
    }
}

impl From<&ResourceRequest> for Demand {
    fn from(request: &ResourceRequest) -> Self {
        let mut demand = Self {
            partitions: request.partitions.clone(),
            account: request.account.as_deref().map(str::to_lowercase),
            qos: request.qos.as_deref().map(str::to_lowercase),
            least_nodes: request.nodes,
            most_nodes: request.nodes,
            constraint: request.constraint.clone(),
            holding: if request.exclusive { Holding::Whole } else { Holding::Part },
            reservation: request.reservation.clone(),
            tasks_per_node: Some(1),
            cpus_per_task: request.cpus,
            memory: request.memory,
            least_time: request.least_time,
            time: request.time.map(Limit::Of),
            ..Self::default()
        };
        demand.gpus_of(request.gpu_type.as_deref()).per_job = request.gpu_count();
        demand
    }
}
