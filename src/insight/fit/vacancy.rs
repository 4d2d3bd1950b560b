//! Whether a node has room for its part of a job, beside what runs on it now.

use compact_str::CompactString;
use foldhash::HashMap;

use super::Surveyor;
use super::footprint::{Footprint, NodeSlot};
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::state::Phase;
use crate::query::Query;
use crate::text::plural;

/// What is taken of a node. The GPUs are those of the type that is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Taken {
    pub cpus: u32,
    pub memory: u64,
    pub gpus: u32,
}

impl Taken {
    pub fn of(node: &Node, footprint: &Footprint<'_>) -> Self {
        Self {
            cpus: node.cpus_used,
            memory: node.memory_used.0,
            gpus: node.gpus_of(footprint.gpu_type()).used,
        }
    }

    /// What a job holds of each of its nodes, if it is spread evenly.
    pub fn by(job: &Job) -> Self {
        let resources = &job.resources;
        let nodes = resources.nodes.unwrap_or(1).max(1);
        Self {
            cpus: resources.cpus.unwrap_or(0) / nodes,
            memory: resources.memory.map_or(0, |memory| memory.0) / u64::from(nodes),
            gpus: resources.gpus.unwrap_or(0) / nodes,
        }
    }

    /// Whether the job's part fits beside it.
    pub fn leaves_room(
        self,
        NodeSlot { node, share }: &NodeSlot<'_>,
        footprint: &Footprint<'_>,
    ) -> bool {
        let gpus = node.gpus_of(footprint.gpu_type()).total;
        node.cpus.saturating_sub(self.cpus) >= share.cpus
            && node.memory.0.saturating_sub(self.memory) >= share.memory.0
            && gpus.saturating_sub(self.gpus) >= footprint.layout.gpus
    }
}

/// The jobs that run on each node.
#[derive(Default)]
pub struct Tenants<'a>(HashMap<CompactString, Vec<&'a Job>>);

impl<'a> Tenants<'a> {
    fn of(jobs: &'a [Job]) -> Self {
        let mut tenants = Self::default();
        for job in jobs.iter().filter(|job| job.phase() == Phase::Running) {
            for name in job.hosts().unwrap_or_default().names() {
                tenants.0.entry(name.into()).or_default().push(job);
            }
        }
        tenants
    }

    pub fn on(&self, node: &Node) -> &[&'a Job] {
        self.0.get(&node.name).map_or(&[], Vec::as_slice)
    }
}

fn cpus_of<'a>(jobs: impl Iterator<Item = &'a &'a Job>) -> u32 {
    jobs.map(|job| Taken::by(job).cpus).fold(0, u32::saturating_add)
}

impl<'a> Surveyor<'a> {
    /// Gives everyone's running jobs by node. That takes a large call, so it is only for where
    /// they decide a verdict.
    pub fn all_tenants(&self) -> &Tenants<'a> {
        self.all_tenants.get_or_init(|| self.tenants(Scope::Everyone))
    }

    fn own_tenants(&self) -> &Tenants<'a> {
        self.own_tenants.get_or_init(|| self.tenants(Scope::Mine))
    }

    fn tenants(&self, scope: Scope) -> Tenants<'a> {
        Tenants::of(self.readings.rows::<Job>(Query::Jobs(scope)).unwrap_or_default())
    }

    /// Whether the job's part fits on the node now, reservations aside.
    pub fn has_room(&self, footprint: &Footprint<'_>, slot: &NodeSlot<'_>) -> bool {
        Taken::of(slot.node, footprint).leaves_room(slot, footprint)
            && !self.is_kept_for_others(footprint, slot.node)
            && !self.is_at_cpu_cap(footprint, slot)
    }

    /// Whether the node, or the job, takes the jobs of only one user, and another user is there.
    pub fn is_kept_for_others(&self, footprint: &Footprint<'_>, node: &Node) -> bool {
        if node.is_owned {
            return self.own_tenants().on(node).is_empty();
        }
        let wants_own = footprint.rules.exclusive_user || footprint.demand.excludes_other_users;
        wants_own
            && node.cpus_used > 0
            && cpus_of(self.own_tenants().on(node).iter()) < node.cpus_used
    }

    /// Whether the partition's jobs on the node leave too few of the CPUs that it allows there.
    fn is_at_cpu_cap(
        &self,
        footprint: &Footprint<'_>,
        NodeSlot { node, share }: &NodeSlot<'_>,
    ) -> bool {
        let Some(cap) = footprint.rules.most_cpus_per_node else { return false };
        let left = cap.saturating_sub(share.cpus);
        if node.cpus_used <= left {
            return false;
        }
        if node.partitions.len() == 1 {
            return true;
        }
        let elsewhere =
            self.all_tenants().on(node).iter().filter(|job| job.partition != footprint.rules.name);
        node.cpus_used.saturating_sub(cpus_of(elsewhere)) > left
    }

    /// Says which rule keeps the job off nodes that have room for it, if one does.
    pub fn rule_against_sharing(
        &self,
        footprint: &Footprint<'_>,
        open: &[NodeSlot<'_>],
    ) -> Option<String> {
        let fitting = || {
            open.iter().filter(|slot| Taken::of(slot.node, footprint).leaves_room(slot, footprint))
        };
        if fitting().any(|slot| self.is_kept_for_others(footprint, slot.node)) {
            return Some(
                "the nodes with room hold other users' jobs, and take one user at a time".into(),
            );
        }
        if let Some(cap) = footprint.rules.most_cpus_per_node
            && fitting().any(|slot| self.is_at_cpu_cap(footprint, slot))
        {
            return Some(format!(
                "the partition's jobs may hold only {} on a node",
                plural(cap.into(), "CPU")
            ));
        }
        None
    }
}

/// Says what is lacking now, when only `roomy` of the `open` nodes have room.
pub fn shortage(footprint: &Footprint<'_>, open: &[NodeSlot<'_>], roomy: usize) -> String {
    if roomy > 0 {
        return format!("room on {roomy} of the {} nodes needed", footprint.layout.nodes);
    }
    let free_gpus = |slot: &NodeSlot<'_>| {
        let gpus = slot.node.gpus_of(footprint.gpu_type());
        gpus.total - gpus.used
    };
    let gpus = footprint.layout.gpus;
    let most_free = open.iter().map(free_gpus).max().unwrap_or(0);
    if gpus > 0 && most_free == 0 {
        "no GPU is free".into()
    } else if most_free < gpus {
        format!("at most {} free on one node", plural(most_free.into(), "GPU"))
    } else if footprint.sizer().is_whole {
        "no node is empty".into()
    } else {
        format!("no node has {} free", footprint.describe())
    }
}
