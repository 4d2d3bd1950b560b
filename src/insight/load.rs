//! How full each partition is, and the cluster as a whole.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::AddAssign;

use compact_str::CompactString;

use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::node::{NodeGroup, NodeState, Partition};
use crate::model::state::Phase;

/// An amount of nodes, CPUs or GPUs, split by whether it can be had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Capacity {
    pub used: u64,
    pub free: u64,
    pub unavailable: u64,
}

impl Capacity {
    pub fn total(&self) -> u64 {
        self.used + self.free + self.unavailable
    }

    /// Gives the share in use, rounded to the nearest, except that 0 means none and 100 means all.
    pub fn percent_used(&self) -> Option<u64> {
        let total = self.total();
        let rounded = (self.used * 100 + total / 2).checked_div(total)?;
        if self.used == 0 || self.used == total {
            return Some(rounded);
        }
        Some(rounded.clamp(1, 99))
    }
}

impl AddAssign for Capacity {
    fn add_assign(&mut self, other: Self) {
        self.used += other.used;
        self.free += other.free;
        self.unavailable += other.unavailable;
    }
}

/// How full a set of nodes is.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Load {
    /// A node counts as used as soon as it runs one job.
    pub nodes: Capacity,
    pub cpus: Capacity,
    pub gpus: Capacity,
    pub gpu_types: BTreeMap<Option<CompactString>, Capacity>,
}

impl Load {
    pub fn has_gpus(&self) -> bool {
        self.gpus.total() > 0
    }

    /// Gives what runs out first: GPUs where there are any, CPUs elsewhere.
    pub fn scarce(&self) -> Capacity {
        if self.has_gpus() { self.gpus } else { self.cpus }
    }

    /// Adds `nodes` of the group's nodes, which have `cpus_used` in use between them.
    fn add(&mut self, group: &NodeGroup, nodes: u64, cpus_used: u64) {
        let open = group.state != NodeState::Unavailable && group.partition.is_up();
        let split = |total: u64, used: u64| {
            let rest = total.saturating_sub(used);
            if open {
                Capacity { used, free: rest, unavailable: 0 }
            } else {
                Capacity { used, free: 0, unavailable: rest }
            }
        };
        let busy = matches!(group.state, NodeState::Mixed | NodeState::Allocated);
        self.nodes += split(nodes, if busy { nodes } else { 0 });
        self.cpus += split(share(group.cpus_total, nodes, group.nodes), cpus_used);
        for gpus in &group.gpus {
            let capacity = split(u64::from(gpus.total) * nodes, u64::from(gpus.used) * nodes);
            self.gpus += capacity;
            *self.gpu_types.entry(gpus.kind.clone()).or_default() += capacity;
        }
    }
}

fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (amount * part).checked_div(whole).unwrap_or(0)
}

/// A partition, and how full it is.
#[derive(Debug, Clone, PartialEq)]
pub struct PartitionLoad {
    pub partition: Partition,
    pub load: Load,
}

/// Sums the load of each partition, in Slurm's order.
pub fn by_partition<'a>(groups: impl IntoIterator<Item = &'a NodeGroup>) -> Vec<PartitionLoad> {
    let mut loads: Vec<PartitionLoad> = Vec::new();
    let mut positions = HashMap::new();
    for group in groups {
        let position = *positions.entry(&group.partition.name).or_insert_with(|| {
            loads.push(PartitionLoad { partition: group.partition.clone(), load: Load::default() });
            loads.len() - 1
        });
        loads[position].load.add(group, group.nodes, group.cpus_used);
    }
    loads
}

/// The load of several partitions together.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Totals {
    pub load: Load,
    /// `sinfo` sums used CPUs per group. Where two partitions share only some of a group of
    /// partly busy nodes, the use of those nodes is taken to be the group's average.
    pub cpus_estimated: bool,
}

/// Counts each node once, however many partitions hold it.
pub fn totals<'a>(groups: impl IntoIterator<Item = &'a NodeGroup>) -> Totals {
    let mut groups: Vec<&NodeGroup> = groups.into_iter().collect();
    let mut sizes: HashMap<&str, u64> = HashMap::new();
    for group in &groups {
        *sizes.entry(&group.partition.name).or_default() += group.nodes;
    }
    // A node is free if any partition offers it. Wide partitions go first, so that a narrow one
    // inside them adds nothing, and nothing has to be estimated.
    groups.sort_by_key(|group| {
        (!group.partition.is_up(), Reverse(sizes[group.partition.name.as_str()]))
    });
    let mut totals = Totals::default();
    let mut seen = HashSet::new();
    for group in groups {
        let mut new = group.nodes;
        for name in group.hosts.names().take(group.nodes as usize) {
            if !seen.insert(name) {
                new -= 1;
            }
        }
        let is_partly_busy = group.cpus_used > 0 && group.cpus_used < group.cpus_total;
        let is_partly_new = new > 0 && new < group.nodes;
        if is_partly_busy && is_partly_new {
            totals.cpus_estimated = true;
        }
        totals.load.add(group, new, share(group.cpus_used, new, group.nodes));
    }
    totals
}

/// Lists the running jobs on each node.
pub fn jobs_by_node<'a>(
    jobs: impl IntoIterator<Item = &'a Job>,
) -> HashMap<String, Vec<&'a JobId>> {
    let mut by_node: HashMap<String, Vec<&JobId>> = HashMap::new();
    for job in jobs.into_iter().filter(|job| job.phase() == Phase::Running) {
        let nodes = job.resources.nodes.unwrap_or(1) as usize;
        for name in job.hosts().unwrap_or_default().names().take(nodes) {
            by_node.entry(name).or_default().push(&job.id);
        }
    }
    for ids in by_node.values_mut() {
        ids.sort_by_key(|id| id.key());
    }
    by_node
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::hostlist::Hostlist;
    use crate::model::node::Gpus;
    use crate::model::units::Limit;

    /// Nodes of 10 CPUs and 4 GPUs.
    fn group(
        partition: &str,
        hosts: &str,
        state: NodeState,
        cpus_used: u64,
        gpus_used: u32,
    ) -> NodeGroup {
        let hosts: Hostlist = hosts.parse().unwrap();
        NodeGroup {
            partition: Partition {
                name: partition.into(),
                is_default: false,
                availability: "up".into(),
                time_limit: Limit::Unlimited,
            },
            nodes: hosts.count(),
            cpus_total: hosts.count() * 10,
            hosts,
            state,
            cpus_used,
            gpus: vec![Gpus { kind: Some("t4".into()), total: 4, used: gpus_used }],
        }
    }

    fn capacity(used: u64, free: u64, unavailable: u64) -> Capacity {
        Capacity { used, free, unavailable }
    }

    #[test]
    fn a_draining_node_is_used_or_unavailable_but_never_free() {
        let groups = [
            group("a", "n1", NodeState::Unavailable, 3, 1),
            group("a", "n[2-3]", NodeState::PoweredDown, 0, 0),
        ];
        let load = &by_partition(&groups)[0].load;
        assert_eq!(
            (load.nodes, load.cpus, load.gpus),
            (capacity(0, 2, 1), capacity(3, 20, 7), capacity(1, 8, 3))
        );
    }

    #[test]
    fn a_closed_partition_offers_nothing_but_its_nodes_stay_free_elsewhere() {
        let mut closed = group("old", "n[1-3]", NodeState::Idle, 0, 0);
        closed.partition.availability = "drain".into();
        let groups = [closed, group("new", "n1", NodeState::Idle, 0, 0)];
        assert_eq!(by_partition(&groups)[0].load.nodes, capacity(0, 0, 3));
        assert_eq!(totals(&groups).load.nodes, capacity(0, 1, 2));
    }

    #[test]
    fn totals_count_a_shared_node_once() {
        let totals = totals(&[
            group("debug", "n1", NodeState::Mixed, 1, 2),
            group("all", "n[1-2]", NodeState::Mixed, 10, 2),
        ]);
        assert_eq!((totals.load.cpus, totals.load.gpus), (capacity(10, 10, 0), capacity(4, 4, 0)));
        assert!(!totals.cpus_estimated);
    }

    #[test]
    fn a_partly_shared_group_is_marked_as_an_estimate() {
        let totals = totals(&[
            group("a", "n[1-2]", NodeState::Mixed, 4, 0),
            group("b", "n[2-3]", NodeState::Mixed, 8, 0),
        ]);
        assert_eq!((totals.load.nodes.total(), totals.load.cpus.total()), (3, 30));
        assert!(totals.cpus_estimated);
    }

    #[test]
    fn nearly_full_is_not_shown_as_full() {
        assert_eq!(capacity(9999, 1, 0).percent_used(), Some(99));
        assert_eq!(capacity(1, 9999, 0).percent_used(), Some(1));
        assert_eq!(capacity(56, 8, 0).percent_used(), Some(88));
        assert_eq!(capacity(0, 0, 0).percent_used(), None);
    }
}
