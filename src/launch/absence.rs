//! Whether nodes that are out of service can be why a trial finds no node for a job. `sbatch
//! --test-only` leaves them out, while a real job is accepted and waits for them.

use std::collections::HashMap;

use crate::insight::allocation::JobSize;
use crate::model::node::{Node, NodeState};
use crate::model::policy::PartitionRules;
use crate::model::reservation::Reservation;
use crate::scheduler::slurm::directives::Directives;

/// The nodes that are built alike.
#[derive(Default)]
struct Kind {
    all: u32,
    present: u32,
}

/// Whether a trial can use a node. `reserved` are the reservations under way, which a node's state
/// shows only some seconds after they have begun.
pub fn is_present(node: &Node, reserved: &[&Reservation]) -> bool {
    !matches!(node.state, NodeState::Unavailable | NodeState::PoweredDown)
        && !reserved.iter().any(|reservation| reservation.nodes.contains(&node.name))
}

/// Whether the job could lack only nodes that are away or hidden. It cannot if, of each kind of node
/// that it may get, as many as it could use are there.
pub fn may_explain(
    directives: &Directives,
    partitions: &[PartitionRules],
    nodes: &[Node],
    reserved: &[&Reservation],
) -> bool {
    let is_present = |node: &Node| is_present(node, reserved);
    let Ok(demand) = directives.first().demand() else { return true };
    // These choose their nodes in ways that the kinds do not show.
    let is_particular = directives.components().len() > 1
        || directives.last_of(&["nodelist", "reservation", "contiguous", "tmp"]).is_some();
    if is_particular && !nodes.iter().all(is_present) {
        return true;
    }
    let most = JobSize::as_asked(&demand).map_or(u32::MAX, |size| size.nodes.most);
    for rules in partitions.iter().filter(|rules| demand.may_run_in(rules)) {
        let members: Vec<&Node> = nodes.iter().filter(|node| node.is_in(&rules.name)).collect();
        if members.len() < rules.node_count.unwrap_or(0) as usize {
            return true;
        }
        let mut kinds: HashMap<_, Kind> = HashMap::new();
        for node in members.into_iter().filter(|node| demand.accepts(node)) {
            let gpus: Vec<_> = node.gpus.iter().map(|gpus| (&gpus.kind, gpus.total)).collect();
            let kind = kinds.entry((node.cpus, node.memory.0, &node.features, gpus)).or_default();
            kind.all += 1;
            kind.present += u32::from(is_present(node));
        }
        let needed = most.max(rules.min_nodes);
        if kinds.values().any(|kind| kind.present < kind.all.min(needed)) {
            return true;
        }
    }
    false
}
