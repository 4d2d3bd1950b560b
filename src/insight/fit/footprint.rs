//! What a request would take of each node of a partition, and whether the nodes have that.

use crate::insight::allocation::{self, JobSize, Layout, Share, Sizer};
use crate::insight::limits::Claim;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::{Demand, Memory};
use crate::model::job::Resources;
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::units::Bytes;
use crate::text::plural;

/// A node that could take its part of a job, and what that part would be.
#[derive(Debug, Clone, Copy)]
pub struct NodeSlot<'a> {
    pub node: &'a Node,
    pub share: Share,
}

/// What a job would hold in all. An amount is `None` where Slurm has a choice, or it is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Grant {
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub memory: Option<Bytes>,
    pub gpus: Option<u32>,
}

impl Grant {
    /// Keeps the amounts on which both agree.
    pub fn or(self, other: Self) -> Self {
        fn same<T: PartialEq>(left: Option<T>, right: Option<T>) -> Option<T> {
            if left == right { left } else { None }
        }
        Self {
            nodes: same(self.nodes, other.nodes),
            cpus: same(self.cpus, other.cpus),
            memory: same(self.memory, other.memory),
            gpus: same(self.gpus, other.gpus),
        }
    }
}

/// Which of the nodes that Slurm could choose are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CountedNodes {
    Cheapest,
    Dearest,
}

/// A request as one partition would run it.
pub struct Footprint<'a> {
    pub demand: Demand,
    pub rules: &'a PartitionRules,
    pub layout: Layout,
    settings: Option<&'a ClusterSettings>,
    members: Vec<&'a Node>,
    /// The nodes that could take their part if they were empty.
    pub slots: Vec<NodeSlot<'a>>,
}

impl<'a> Footprint<'a> {
    /// Lays the request out on a partition whose nodes are `members`.
    pub fn new(
        demand: Demand,
        rules: &'a PartitionRules,
        settings: Option<&'a ClusterSettings>,
        members: Vec<&'a Node>,
    ) -> Self {
        let fewest = allocation::fewest_nodes(&demand, &members);
        // Slurm adds nodes to reach the partition's least, if the request lets it.
        let is_raised = fewest < rules.min_nodes
            && demand.most_nodes.is_none_or(|most| most >= rules.min_nodes);
        let mut layout = Layout::of(&demand, fewest);
        layout.is_firm &= !is_raised;
        let mut footprint = Self { demand, rules, layout, settings, members, slots: Vec::new() };
        let sizer = footprint.sizer();
        let slots =
            footprint.members.iter().map(|&node| NodeSlot { node, share: sizer.share_of(node) });
        footprint.slots = slots.filter(|slot| footprint.suits(slot)).collect();
        footprint
    }

    pub fn sizer(&self) -> Sizer<'_> {
        Sizer::new(&self.demand, self.layout, self.rules, self.settings)
    }

    pub fn nodes(&self) -> usize {
        self.layout.nodes as usize
    }

    pub fn gpu_type(&self) -> Option<&str> {
        self.demand.gpus.iter().find_map(|gpus| gpus.kind.as_deref())
    }

    fn suits(&self, NodeSlot { node, share }: &NodeSlot<'_>) -> bool {
        let named = &self.demand.named_nodes;
        self.demand.accepts(node)
            && (named.count() < self.layout.nodes.into()
                || !self.layout.is_firm
                || named.contains(&node.name))
            && node.gpus_of(self.gpu_type()).total >= self.layout.gpus
            && node.cpus.min(self.rules.most_cpus_per_node.unwrap_or(u32::MAX)) >= share.cpus
            && node.memory >= share.memory.max(self.sizer().least_node_memory())
            && self.sizer().over_memory_cap(node).is_none()
            && self.sizer().over_default_memory(node).is_none()
    }

    /// Counts the partition's nodes that cannot be seen, unless its totals show that they would not do.
    pub fn hidden_nodes(&self) -> usize {
        let hidden =
            (self.rules.node_count.unwrap_or(0) as usize).saturating_sub(self.members.len());
        let unseen = |total: Option<u32>, each: fn(&Node) -> u32| {
            let seen = self.members.iter().map(|node| each(node)).fold(0, u32::saturating_add);
            total.map(|total| total.saturating_sub(seen))
        };
        let too_few = |unseen: Option<u32>, needed: u32| unseen.is_some_and(|count| count < needed);
        let cpus = self.demand.least_cpus_per_task().saturating_mul(self.layout.tasks);
        let gpus = match self.rules.gpu_count {
            None if self.settings.is_some_and(|settings| !settings.has_gpus) => Some(0),
            count => count,
        };
        if too_few(unseen(self.rules.cpu_count, |node| node.cpus), cpus)
            || too_few(unseen(gpus, |node| node.gpus_of(None).total), self.layout.gpus)
        {
            return 0;
        }
        hidden
    }

    /// Sums what the job would hold on the cheapest or the dearest of these nodes.
    fn resources(&self, slots: &[NodeSlot<'_>], choice: CountedNodes) -> Resources {
        let total = |amount: fn(&Share) -> u64| {
            let mut amounts: Vec<u64> = slots.iter().map(|slot| amount(&slot.share)).collect();
            amounts.sort_unstable();
            if choice == CountedNodes::Dearest {
                amounts.reverse();
            }
            amounts.into_iter().take(self.nodes()).fold(0, u64::saturating_add)
        };
        let narrow = |total: u64| u32::try_from(total).unwrap_or(u32::MAX);
        // A request that is not firm, or whose nodes are hidden, takes at least what it names.
        let tasks =
            self.demand.tasks.unwrap_or(self.layout.tasks.saturating_mul(self.layout.nodes));
        let named_cpus = tasks.saturating_mul(self.demand.least_cpus_per_task());
        let named_gpus = JobSize::as_asked(&self.demand).map_or(0, |size| size.gpus.least);
        let memory = Bytes(total(|share| share.memory.0));
        Resources {
            nodes: Some(self.layout.nodes),
            cpus: Some(narrow(total(|share| share.counted_cpus.into())).max(named_cpus)),
            gpus: Some(narrow(total(|share| share.gpus.into())).max(named_gpus)),
            gpu_type: self.gpu_type().map(Into::into),
            memory: if memory.0 > 0 { Some(memory) } else { None },
        }
    }

    /// What limits would count on the cheapest or the dearest of these nodes. Its time is left to be set.
    pub fn claim(&self, slots: &[NodeSlot<'_>], choice: CountedNodes) -> Claim {
        let claim = Claim::new(self.resources(slots, choice), self.rules, self.settings);
        Claim { is_exact: self.is_known(), ..claim }
    }

    /// The least memory that it would hold in all, if Slurm scheduled memory.
    pub fn nominal_memory(&self) -> Option<Bytes> {
        let each = self.slots.iter().map(|slot| slot.share.nominal_memory).min()?;
        Some(Bytes(each.0.saturating_mul(self.layout.nodes.into())))
    }

    fn is_known(&self) -> bool {
        self.layout.is_firm && self.slots.len() >= self.nodes()
    }

    pub fn grant(&self) -> Grant {
        if !self.is_known() || self.hidden_nodes() > 0 {
            return Grant::default();
        }
        let on = |choice| {
            let Resources { nodes, cpus, memory, gpus, .. } = self.resources(&self.slots, choice);
            Grant { nodes, cpus, memory, gpus }
        };
        on(CountedNodes::Cheapest).or(on(CountedNodes::Dearest))
    }

    /// Says why too few nodes could hold it, even if they were empty.
    pub fn why_too_large(&self) -> String {
        let needs = self.describe();
        if !self.slots.is_empty() {
            return format!(
                "needs {} nodes with {needs}; it has {}",
                self.layout.nodes,
                self.slots.len()
            );
        }
        let Some(NodeSlot { node, share }) = self.nearest() else {
            return "it has no nodes".into();
        };
        let name = &self.rules.name;
        if let Some((cap, asked)) = self.sizer().over_memory_cap(node) {
            let how =
                if self.demand.memory.is_some() { "it asks for" } else { "by default it gets" };
            return format!("{how} {asked} on a node, and partition {name} allows {cap}");
        }
        if let Some(needed) = self.sizer().over_default_memory(node) {
            return format!(
                "the default memory for its CPUs, {needed}, must fit a node even with memory for \
                 each GPU; give --mem"
            );
        }
        match self.rules.most_cpus_per_node {
            Some(cap) if share.cpus > cap && share.cpus <= node.cpus => {
                format!(
                    "it takes {} on a node, and partition {name} allows {cap}",
                    plural(share.cpus.into(), "CPU")
                )
            }
            _ if self.demand.memory.is_none() && share.memory > node.memory => {
                format!("no node has {needs}; give --mem")
            }
            _ => format!("no node has {needs}"),
        }
    }

    /// Picks the node by which the request is described: one that suits it, or else the one that
    /// comes nearest.
    fn nearest(&self) -> Option<NodeSlot<'a>> {
        if let Some(slot) = self.slots.first() {
            return Some(*slot);
        }
        let rank = |node: &&&Node| (self.demand.accepts(node), node.cpus, node.memory);
        let node = self.members.iter().max_by_key(rank)?;
        Some(NodeSlot { node, share: self.sizer().share_of(node) })
    }

    /// Lists what it needs of each node, as in `4 a100 GPUs, 16 CPUs, 64G`.
    pub fn describe(&self) -> String {
        let Some(NodeSlot { node, share }) = self.nearest() else { return "room".into() };
        let mut parts = Vec::new();
        let gpus = self.layout.gpus.into();
        if gpus > 0 {
            parts.push(plural(
                gpus,
                &self.gpu_type().map_or("GPU".into(), |kind| format!("{kind} GPU")),
            ));
        }
        let cpus = plural(share.cpus.into(), "CPU");
        if let Some(note) = share.cpus_note {
            parts.push(format!("{cpus} ({note})"));
        } else if self.demand.cpus_per_task.is_some() || gpus == 0 {
            parts.push(cpus);
        }
        let is_short_of_memory = share.memory.0 > node.memory.0.saturating_sub(node.memory_used.0);
        match (self.demand.memory, self.sizer().memory()) {
            (Some(Memory::PerNode(size)), _) if size.0 > 0 => parts.push(size.to_string()),
            _ if share.memory.0 == 0 => {}
            (Some(Memory::Whole), _) => parts.push("all its memory".into()),
            (Some(_), _) => parts.push(share.memory.to_string()),
            _ if !is_short_of_memory => {}
            (None, Memory::Whole) => parts.push("all its memory (the default here)".into()),
            (None, _) => parts.push(format!("{} (the default here)", share.memory)),
        }
        if let Some(constraint) = &self.demand.constraint {
            parts.push(constraint.text.clone());
        }
        parts.join(", ")
    }
}
