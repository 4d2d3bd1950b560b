//! Chooses the partition, and lays GPUs out over nodes and tasks, from what the cluster has.

use std::collections::BTreeMap;

use super::site::Site;
use crate::model::error::{BadRequest, bad_request};
use crate::model::node::Node;
use crate::model::policy::PartitionRules;
use crate::model::request::Constraint;
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;
use crate::text::{did_you_mean, plural};

/// How many tasks a command gets when the settings do not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tasks {
    Once,
    PerGpu,
    PerNode,
}

/// The nodes of one partition that suit a request.
pub struct Pool<'a> {
    pub rules: &'a PartitionRules,
    nodes: Vec<&'a Node>,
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
        Self { rules, nodes: all.iter().filter(suits).collect(), settings, site }
    }

    fn gpus_on(&self, node: &Node) -> u32 {
        node.gpus_of(self.settings.gpu_type.as_deref()).1
    }

    pub fn has_gpus(&self) -> bool {
        self.nodes.iter().any(|node| self.gpus_on(node) > 0)
    }

    pub fn has_threads(&self) -> bool {
        self.nodes.iter().any(|node| node.cores < node.cpus)
    }

    /// Where the nodes differ, the count that most of them have.
    pub fn gpus_per_node(&self) -> Option<u32> {
        let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
        self.nodes
            .iter()
            .map(|node| self.gpus_on(node))
            .filter(|&gpus| gpus > 0)
            .for_each(|gpus| *counts.entry(gpus).or_default() += 1);
        counts.into_iter().max_by_key(|(gpus, nodes)| (*nodes, *gpus)).map(|(gpus, _)| gpus)
    }

    pub fn layout(&self, gpus: u32, tasks: Tasks) -> Result<TaskLayout, BadRequest> {
        let (settings, partition) = (self.settings, &self.rules.name);
        let nodes = self.node_count(gpus)?;
        let gpus_per_node = gpus / nodes;
        let tasks_per_node = match (settings.tasks_per_node, settings.gpus_per_task, tasks) {
            (Some(count), ..) => count,
            (_, Some(each), _) if gpus_per_node == 0 || !gpus_per_node.is_multiple_of(each) => {
                return Err(bad_request!(
                    "{} on a node cannot be shared out at {each} per task",
                    plural(gpus_per_node.into(), "GPU")
                ));
            }
            (_, Some(each), _) => gpus_per_node / each,
            (_, _, Tasks::PerGpu) => gpus_per_node.max(1),
            (_, _, Tasks::Once) if nodes > 1 => {
                return Err(bad_request!(
                    "the job spans {nodes} nodes, so say how its tasks are laid out: --gpus-per-task, --tasks-per-node or --own-ranks"
                ));
            }
            (_, _, Tasks::Once | Tasks::PerNode) => 1,
        };
        let hosts = || self.nodes.iter().filter(|node| self.gpus_on(node) >= gpus_per_node);
        let cores_per_gpu = self.site.cpus_per_gpu.get(partition.as_str()).copied().or_else(|| {
            hosts().filter_map(|node| node.cores.checked_div(node.gpus_of(None).1)).min()
        });
        let share = cores_per_gpu
            .filter(|_| gpus > 0)
            .map(|cores| (cores.saturating_mul(gpus_per_node) / tasks_per_node).max(1));
        let layout = TaskLayout {
            nodes,
            gpus_per_node,
            tasks_per_node,
            cpus_per_task: settings.cpus.or(share),
        };
        let (cpus, memory) = (
            layout.cpus_per_task.unwrap_or(1).saturating_mul(tasks_per_node),
            settings.mem.map(|memory| memory.bytes()),
        );
        let able = hosts().filter(|node| node.cpus >= cpus && Some(node.memory) >= memory).count();
        if able < nodes as usize {
            let needs = [
                (gpus > 0).then(|| plural(gpus_per_node.into(), "GPU")),
                Some(plural(cpus.into(), "CPU")),
                memory.map(|memory| memory.to_string()),
                settings.constraint.clone(),
            ];
            let needs: Vec<String> = needs.into_iter().flatten().collect();
            return Err(bad_request!(
                "it needs {} with {}, and partition {partition} has {able}",
                plural(nodes.into(), "node"),
                needs.join(", ")
            ));
        }
        Ok(layout)
    }

    fn node_count(&self, gpus: u32) -> Result<u32, BadRequest> {
        let partition = &self.rules.name;
        match (self.settings.nodes, self.gpus_per_node()) {
            (nodes, _) if gpus == 0 => Ok(nodes.unwrap_or(1)),
            (_, None) => {
                let kind = self
                    .settings
                    .gpu_type
                    .as_ref()
                    .map(|kind| format!(" of type {kind:?}"))
                    .unwrap_or_default();
                let with = self
                    .settings
                    .constraint
                    .as_ref()
                    .map(|constraint| format!(" on a node with {constraint}"))
                    .unwrap_or_default();
                Err(bad_request!("partition {partition} has no GPUs{kind}{with}"))
            }
            (Some(nodes), _) if gpus.is_multiple_of(nodes) => Ok(nodes),
            (Some(nodes), _) => {
                Err(bad_request!("{gpus} GPUs cannot be spread evenly over {nodes} nodes"))
            }
            (None, Some(each)) if gpus <= each || gpus.is_multiple_of(each) => {
                Ok(gpus.div_ceil(each))
            }
            (None, Some(each)) => {
                let below = gpus / each * each;
                Err(bad_request!(
                    "{gpus} GPUs do not fill whole nodes of {each} in partition {partition}; the nearest counts that do are {below} and {}",
                    below + each
                ))
            }
        }
    }
}

/// The partition to lay the jobs out in. `fits` says why a partition cannot take them all.
pub fn choose<'a>(
    pools: Vec<Pool<'a>>,
    named: Option<&str>,
    needs_gpus: bool,
    fits: impl Fn(&Pool<'a>) -> Result<(), BadRequest>,
) -> Result<Pool<'a>, BadRequest> {
    let names: Vec<String> = pools.iter().map(|pool| pool.rules.name.to_string()).collect();
    let mut pools = pools.into_iter();
    if let Some(named) = named {
        if let Some(unknown) =
            named.split(',').find(|wanted| !names.iter().any(|name| name == wanted))
        {
            return Err(bad_request!(
                "partition {unknown:?} does not exist{}",
                did_you_mean(unknown, names.iter().map(String::as_str))
            ));
        }
        return pools
            .find(|pool| Some(pool.rules.name.as_str()) == named.split(',').next())
            .ok_or_else(|| bad_request!("partition {named:?} does not exist"));
    }
    let mut candidates: Vec<Pool<'a>> = pools
        .filter(|pool| {
            !pool.rules.hidden && !pool.nodes.is_empty() && (!needs_gpus || pool.has_gpus())
        })
        .collect();
    if let Some(default) = candidates.iter().position(|pool| pool.rules.is_default) {
        return Ok(candidates.swap_remove(default));
    }
    let (mut fitting, others): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|pool| fits(pool).is_ok());
    match (fitting.len(), fitting.pop()) {
        (1, Some(only)) => Ok(only),
        (_, Some(last)) => {
            let names: Vec<&str> =
                fitting.iter().chain([&last]).map(|pool| pool.rules.name.as_str()).collect();
            Err(bad_request!(
                "several partitions fit, so choose one with --partition: {}",
                names.join(", ")
            ))
        }
        _ if others.is_empty() => {
            Err("no partition has nodes with the GPUs and features asked for".into())
        }
        _ => Err(bad_request!(
            "no partition fits: {}",
            others
                .iter()
                .filter_map(|pool| fits(pool).err())
                .map(|error| error.message)
                .collect::<Vec<_>>()
                .join("; ")
        )),
    }
}
