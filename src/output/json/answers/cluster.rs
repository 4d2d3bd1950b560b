//! The JSON of `nodes` and `users`.

use serde::Serialize;

use crate::insight::questions::{Holdings, NodeList};
use crate::insight::users::Holder;
use crate::model::id::JobId;
use crate::model::node::{self, NodeState};
use crate::output::json::limits::FairShare;
use crate::output::json::{Capacity, GpuType};

#[derive(Serialize)]
struct Node<'a> {
    name: &'a str,
    state: &'a str,
    available: bool,
    partitions: Vec<&'a str>,
    features: Vec<&'a str>,
    cpus: Capacity,
    memory_bytes: Capacity,
    gpus: Capacity,
    gpu_types: Vec<GpuType>,
    reason: Option<&'a str>,
    jobs: Option<Vec<String>>,
}

impl<'a> Node<'a> {
    fn new(node: &'a node::Node, jobs: Option<&[&JobId]>) -> Self {
        let available = node.state != NodeState::Unavailable;
        let capacity = |used: u64, total: u64| {
            let rest = total.saturating_sub(used);
            Capacity {
                total,
                used,
                free: if available { rest } else { 0 },
                unavailable: if available { 0 } else { rest },
            }
        };
        let node::GpuTally { used: gpus_used, total: gpus } = node.gpus_of(None);
        Self {
            name: &node.name,
            state: &node.state_text,
            available,
            partitions: node.partitions.iter().map(|name| name.as_str()).collect(),
            features: node.features.split(',').filter(|feature| !feature.is_empty()).collect(),
            cpus: capacity(node.cpus_used.into(), node.cpus.into()),
            memory_bytes: capacity(node.memory_used.0, node.memory.0),
            gpus: capacity(gpus_used.into(), gpus.into()),
            gpu_types: node
                .gpus
                .iter()
                .map(|gpus| GpuType {
                    r#type: gpus.kind.clone(),
                    capacity: capacity(gpus.used.into(), gpus.total.into()),
                })
                .collect(),
            reason: node.reason.as_deref(),
            jobs: jobs.map(|ids| ids.iter().map(ToString::to_string).collect()),
        }
    }
}

/// The answer of `nodes`.
#[derive(Serialize)]
pub struct Nodes<'a> {
    nodes: Vec<Node<'a>>,
    unreadable_rows: usize,
}

impl<'a> Nodes<'a> {
    pub fn new(list: &'a NodeList) -> Self {
        let by_node = list.jobs_by_node();
        let jobs_on = |name: &str| Some(by_node.as_ref()?.get(name).map_or(&[][..], Vec::as_slice));
        let nodes = list.nodes.rows().into_iter().map(|node| Node::new(node, jobs_on(&node.name)));
        Self { nodes: nodes.collect(), unreadable_rows: list.nodes.listing().unreadable() }
    }
}

#[derive(Serialize)]
struct Share<'a> {
    name: Option<&'a str>,
    jobs_running: u64,
    gpus: u64,
    cpus: u64,
    jobs_waiting: u64,
    gpus_waiting: u64,
    cpus_waiting: u64,
}

/// The answer of `users`.
#[derive(Serialize)]
pub struct Users<'a> {
    users: Vec<Share<'a>>,
    accounts: Vec<Share<'a>>,
    fair_share: Option<Vec<FairShare<'a>>>,
}

impl<'a> Users<'a> {
    pub fn new(holdings: &'a Holdings) -> Self {
        let share = |Holder { name, running, waiting }: &Holder<'a>| Share {
            name: if name.is_empty() { None } else { Some(*name) },
            jobs_running: running.jobs,
            gpus: running.gpus,
            cpus: running.cpus,
            jobs_waiting: waiting.jobs,
            gpus_waiting: waiting.gpus,
            cpus_waiting: waiting.cpus,
        };
        let fair_share = holdings.fair_share.as_ref().ok();
        Self {
            users: holdings.by_user().iter().map(share).collect(),
            accounts: holdings.by_account().iter().map(share).collect(),
            fair_share: fair_share.map(|shares| FairShare::list(&shares.rows)),
        }
    }
}
