//! What a request would take of each node of a partition, and whether the nodes have that.

use crate::insight::allocation;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::{Demand, Holding};
use crate::model::job::Resources;
use crate::model::node::{Node, NodeState};
use crate::model::policy::{DefaultMemory, PartitionRules};
use crate::model::request::ResourceRequest;
use crate::model::units::{Bytes, Limit};
use crate::text::plural;

/// A request as one partition would run it. GPUs, CPUs and memory are for each node.
pub struct Footprint<'a> {
    pub request: &'a ResourceRequest,
    demand: Demand,
    pub nodes: u32,
    pub time: Limit,
    gpus: u32,
    cpus: u32,
    memory: Bytes,
    exclusive: bool,
}

impl<'a> Footprint<'a> {
    /// Lays the request out on a partition whose nodes are `members`.
    pub fn new(
        request: &'a ResourceRequest,
        rules: &PartitionRules,
        settings: Option<&ClusterSettings>,
        members: &[&Node],
    ) -> Self {
        let demand = Demand::from(request);
        let nodes = allocation::fewest_nodes(&demand, members);
        let cpus = request.cpus.unwrap_or(1);
        Self {
            request,
            nodes,
            gpus: request.gpu_count().div_ceil(nodes),
            cpus,
            memory: memory_per_node(request, cpus, rules, settings),
            exclusive: allocation::holding(&demand, rules, settings) != Holding::Part,
            time: allocation::time_without_qos(&demand, rules).unwrap_or(Limit::Unknown),
            demand,
        }
    }

    /// Sums what the job would hold over all its nodes.
    pub fn resources(&self) -> Resources {
        Resources {
            nodes: Some(self.nodes),
            cpus: Some(self.cpus.saturating_mul(self.nodes)),
            gpus: Some(self.request.gpu_count()),
            gpu_type: self.request.gpu_type.as_deref().map(Into::into),
            memory: Some(Bytes(self.memory.0.saturating_mul(self.nodes.into()))),
        }
    }

    /// Whether the node could take its part if it were empty.
    fn suits(&self, node: &Node) -> bool {
        self.demand.accepts(node)
            && total_gpus(self.request, node) >= self.gpus
            && node.memory >= self.memory
    }

    /// Whether the node could take its part beside what runs on it now.
    pub fn fits_now(&self, node: &Node) -> bool {
        self.suits(node)
            && !matches!(node.state, NodeState::Unavailable | NodeState::Allocated)
            && !(self.exclusive && node.cpus_used > 0)
            && free_gpus(self.request, node) >= self.gpus
            && node.cpus.saturating_sub(node.cpus_used) >= self.cpus
            && node.memory.0.saturating_sub(node.memory_used.0) >= self.memory.0
    }

    /// Says why the nodes could not hold it even if they were empty, if that is so.
    pub fn why_never(&self, members: &[&Node]) -> Option<String> {
        let suitable = members.iter().filter(|node| self.suits(node)).count();
        if suitable == 0 {
            Some(format!("no node has {}", self.describe()))
        } else if suitable < self.nodes as usize {
            Some(format!("needs {} nodes with {}; it has {suitable}", self.nodes, self.describe()))
        } else {
            None
        }
    }

    /// Says what is lacking now, when only `roomy` of the nodes have room.
    pub fn shortage(&self, members: &[&Node], roomy: usize) -> String {
        if roomy > 0 {
            return format!("room on {roomy} of the {} nodes needed", self.nodes);
        }
        let most_free = members
            .iter()
            .filter(|node| node.state != NodeState::Unavailable)
            .map(|node| free_gpus(self.request, node))
            .max()
            .unwrap_or(0);
        if self.gpus > 0 && most_free == 0 {
            "no GPU is free".into()
        } else if most_free < self.gpus {
            format!("at most {} free on one node", plural(most_free.into(), "GPU"))
        } else if self.exclusive {
            "no node is empty".into()
        } else if self.gpus > 0 {
            "the nodes with free GPUs lack CPUs or memory".into()
        } else {
            format!("no node has {} free", self.describe())
        }
    }

    /// Lists what it needs of each node, as in `4 a100 GPUs, 16 CPUs, 64G`.
    fn describe(&self) -> String {
        let request = self.request;
        let mut parts = Vec::new();
        if self.gpus > 0 {
            parts.push(match &request.gpu_type {
                Some(kind) => plural(self.gpus.into(), &format!("{kind} GPU")),
                None => plural(self.gpus.into(), "GPU"),
            });
        }
        if request.cpus.is_some() || self.gpus == 0 {
            parts.push(plural(self.cpus.into(), "CPU"));
        }
        if let Some(memory) = request.memory {
            parts.push(memory.to_string());
        }
        if let Some(constraint) = &request.constraint {
            parts.push(constraint.text.clone());
        }
        parts.join(", ")
    }
}

/// Counts the node's GPUs of the type that the request wants.
fn total_gpus(request: &ResourceRequest, node: &Node) -> u32 {
    let (_, total) = node.gpus_of(request.gpu_type.as_deref());
    total
}

fn free_gpus(request: &ResourceRequest, node: &Node) -> u32 {
    let (used, total) = node.gpus_of(request.gpu_type.as_deref());
    total - used
}

/// Gives the memory that Slurm would set aside on each node: what was asked for, or the default of
/// the partition, or that of the cluster.
fn memory_per_node(
    request: &ResourceRequest,
    cpus: u32,
    rules: &PartitionRules,
    settings: Option<&ClusterSettings>,
) -> Bytes {
    if settings.is_some_and(|settings| !settings.schedules_memory) {
        return Bytes(0);
    }
    if let Some(memory) = request.memory {
        return memory;
    }
    let default = match (rules.default_memory, settings) {
        (DefaultMemory::Unset, Some(settings)) => settings.default_memory,
        (own, _) => own,
    };
    match default {
        DefaultMemory::PerNode(memory) => memory,
        DefaultMemory::PerCpu(each) => Bytes(each.0.saturating_mul(cpus.into())),
        DefaultMemory::Unset => Bytes(0),
    }
}
