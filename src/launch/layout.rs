//! Chooses the partition, and lays GPUs out over nodes and tasks, from what the cluster has.

use std::collections::BTreeMap;

use super::site::Site;
use crate::insight::fit::unknown_partition;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::request::Constraint;
use crate::model::reservation::Reservation;
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;
use crate::text::plural;

/// How many tasks a command gets when the settings do not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tasks {
    Once,
    PerGpu,
    PerNode,
}

/// The nodes of one partition that suit a request.
#[derive(Clone)]
pub struct Pool<'a> {
    pub rules: &'a PartitionRules,
    nodes: Vec<&'a Node>,
    /// It has nodes that the site does not list, such as cloud nodes that are switched off.
    has_hidden_nodes: bool,
    settings: &'a LaunchSettings,
    site: &'a Site,
}

impl<'a> Pool<'a> {
    pub fn new(
        rules: &'a PartitionRules,
        all: &'a [Node],
        settings: &'a LaunchSettings,
        site: &'a Site,
    ) -> Self {
        // A constraint that cannot be evaluated here is left to Slurm.
        let constraint =
            settings.constraint.as_deref().and_then(|text| text.parse::<Constraint>().ok());
        let suits = |node: &&Node| {
            node.is_in(&rules.name)
                && constraint.as_ref().is_none_or(|constraint| {
                    constraint.accepts(&|feature| node.has_feature(feature))
                })
        };
        let listed = all.iter().filter(|node| node.is_in(&rules.name)).count();
        let has_hidden_nodes = listed < rules.node_count.unwrap_or(0) as usize;
        Self { rules, has_hidden_nodes, nodes: all.iter().filter(suits).collect(), settings, site }
    }

    /// Keeps only the nodes on which a job in this reservation may run.
    pub fn keep_to(&mut self, reservation: &Reservation) {
        let may_go_anywhere = reservation.is_flexible || reservation.takes_any_nodes;
        if !may_go_anywhere && reservation.node_list.is_some() {
            self.nodes.retain(|node| reservation.nodes.contains(&node.name));
        }
    }

    pub fn name(&self) -> &'a str {
        self.rules.name.as_str()
    }

    /// Counts a node's GPUs of the type that is asked for.
    fn gpus_on(&self, node: &Node) -> u32 {
        node.gpus_of(self.settings.gpu_type.as_deref()).total
    }

    fn nodes_with(&self, gpus: u32) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().copied().filter(move |node| self.gpus_on(node) >= gpus)
    }

    pub fn has_gpus(&self) -> bool {
        self.nodes.iter().any(|node| self.gpus_on(node) > 0)
    }

    fn may_hide_gpus(&self) -> bool {
        self.has_hidden_nodes && self.rules.gpu_count > Some(0)
    }

    pub fn has_threads(&self) -> bool {
        self.nodes.iter().any(|node| node.cores < node.cpus)
    }

    /// Counts the GPUs of one node. Where the nodes differ, it is the count that most of them have.
    pub fn gpus_per_node(&self) -> Option<u32> {
        let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
        for node in self.nodes_with(1) {
            *counts.entry(self.gpus_on(node)).or_default() += 1;
        }
        counts.into_iter().max_by_key(|(gpus, nodes)| (*nodes, *gpus)).map(|(gpus, _)| gpus)
    }

    /// Whether a node has more GPUs than this, so that Slurm could spread a total unevenly.
    pub fn has_node_with_more_than(&self, gpus: u32) -> bool {
        self.nodes.iter().any(|node| self.gpus_on(node) > gpus)
    }

    /// Lays out a job that has `gpus` in all, on so many nodes.
    pub fn layout(&self, nodes: u32, gpus: u32, tasks: Tasks) -> Result<TaskLayout, BadRequest> {
        let gpus_per_node = gpus / nodes;
        let tasks_per_node = self.tasks_per_node(nodes, gpus_per_node, tasks)?;
        let cpus_per_task =
            self.settings.cpus.or_else(|| self.share_of_cores(gpus_per_node, tasks_per_node));
        Ok(TaskLayout { nodes, gpus_per_node, tasks_per_node, cpus_per_task })
    }

    /// Counts the nodes over which a job's GPUs would be spread here.
    pub fn node_count(&self, gpus: u32) -> Result<u32, BadRequest> {
        if gpus == 0 {
            return Ok(self.settings.nodes.unwrap_or(1));
        }
        let each = match self.gpus_per_node() {
            Some(each) => each,
            // With no count to go by, one node is asked for them all.
            None if self.settings.force || self.may_hide_gpus() => gpus,
            None => return Err(self.lack_of_gpus()),
        };
        let problem = match self.settings.nodes {
            Some(nodes) if gpus.is_multiple_of(nodes) => return Ok(nodes),
            None if gpus <= each || gpus.is_multiple_of(each) => return Ok(gpus.div_ceil(each)),
            Some(nodes) => bad_request!("{gpus} GPUs cannot be spread evenly over {nodes} nodes"),
            None => {
                let below = gpus / each * each;
                bad_request!(
                    "{gpus} GPUs do not fill whole nodes of {each} in partition {}; the nearest \
                     counts that do are {below} and {}",
                    self.name(),
                    below + each
                )
            }
        };
        Err(problem.of_option("gpus"))
    }

    fn lack_of_gpus(&self) -> BadRequest {
        let mut message = format!("partition {} has no GPUs", self.name());
        if let Some(kind) = &self.settings.gpu_type {
            message += &format!(" of type {kind:?}");
        }
        if let Some(constraint) = &self.settings.constraint {
            message += &format!(" on a node with {constraint}");
        }
        if let Some(name) = self.settings.named_reservation() {
            message += &format!(" for the reservation {name}");
        }
        message.into()
    }

    fn tasks_per_node(
        &self,
        nodes: u32,
        gpus_per_node: u32,
        tasks: Tasks,
    ) -> Result<u32, BadRequest> {
        if let Some(count) = self.settings.tasks_per_node {
            return Ok(count);
        }
        if let Some(each) = self.settings.gpus_per_task {
            if gpus_per_node == 0 || !gpus_per_node.is_multiple_of(each) {
                let gpus = plural(gpus_per_node.into(), "GPU");
                let problem =
                    bad_request!("{gpus} on a node cannot be shared out at {each} per task");
                return Err(problem.of_option("gpus-per-task"));
            }
            return Ok(gpus_per_node / each);
        }
        match tasks {
            Tasks::PerGpu => Ok(gpus_per_node.max(1)),
            Tasks::Once if nodes > 1 => Err(bad_request!(
                "the job spans {nodes} nodes, so say how its tasks are laid out: --gpus-per-task, \
                 --tasks-per-node or --own-ranks"
            )),
            Tasks::Once | Tasks::PerNode => Ok(1),
        }
    }

    /// Shares the cores that go with a node's GPUs among its tasks. A job with no GPU has no share.
    fn share_of_cores(&self, gpus_per_node: u32, tasks_per_node: u32) -> Option<u32> {
        if gpus_per_node == 0 {
            return None;
        }
        let cores_per_gpu = match self.site.cpus_per_gpu.get(self.name()) {
            Some(&cores) => cores,
            None => self
                .nodes_with(gpus_per_node)
                .filter_map(|node| node.cores.checked_div(node.gpus_of(None).total))
                .min()?,
        };
        Some((cores_per_gpu.saturating_mul(gpus_per_node) / tasks_per_node).max(1))
    }
}

/// Finds the partitions of a comma list, in its order.
pub fn find_named<'a>(pools: &[Pool<'a>], list: &str) -> Result<Vec<Pool<'a>>, BadRequest> {
    let mut named = Vec::new();
    for wanted in list.split(',') {
        let Some(pool) = pools.iter().find(|pool| pool.name() == wanted) else {
            return Err(unknown_partition(wanted, pools.iter().map(Pool::name)));
        };
        named.push(pool.clone());
    }
    Ok(named)
}

/// Chooses a partition where none is named: the default one, or else the only one that fits. `fits`
/// says why a partition cannot take all the jobs.
pub fn choose<'a>(
    mut pools: Vec<Pool<'a>>,
    needs_gpus: bool,
    fits: impl Fn(&Pool<'a>) -> Result<(), BadRequest>,
) -> Result<Pool<'a>, BadRequest> {
    pools.retain(|pool| {
        !pool.rules.hidden
            && (pool.has_hidden_nodes || !pool.nodes.is_empty())
            && (!needs_gpus || pool.has_gpus() || pool.may_hide_gpus())
    });
    if pools.is_empty() {
        return Err("no partition has nodes with the GPUs and features asked for".into());
    }
    if let Some(default) = pools.iter().position(|pool| pool.rules.is_default) {
        return Ok(pools.swap_remove(default));
    }
    let mut fitting = Vec::new();
    let mut objections = Vec::new();
    for pool in pools {
        match fits(&pool) {
            Ok(()) => fitting.push(pool),
            Err(problem) if objections.contains(&problem.message) => {}
            Err(problem) => objections.push(problem.message),
        }
    }
    if fitting.len() > 1 {
        let names = fitting.iter().map(Pool::name).collect::<Vec<_>>().join(", ");
        let problem =
            bad_request!("several partitions fit, so choose one with --partition: {names}");
        return Err(problem.of_option("partition"));
    }
    fitting.pop().ok_or_else(|| bad_request!("no partition fits: {}", objections.join("; ")))
}
