//! Which partitions can hold a request now. It goes node by node: 8 GPUs spread over 8 nodes are
//! no room for a job that needs 4 on one. `sbatch --test-only` is not used, because its start
//! times assume that every job runs to its limit and that nothing is backfilled.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::Serialize;

use super::limits::{self, Shared, Standing};
use crate::model::cluster::{Backlog, ClusterSettings};
use crate::model::error::bad_request;
use crate::model::id::JobId;
use crate::model::interned::Interned;
use crate::model::job::{Job, Resources};
use crate::model::node::{Node, NodeState};
use crate::model::policy::{Access, DefaultMemory, PartitionRules};
use crate::model::request::ResourceRequest;
use crate::model::units::{Bytes, Limit};
use crate::query::NoAnswer;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{Local, Query};
use crate::text::{did_you_mean, plural};

/// The order is from the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FitVerdict {
    Now,
    /// There is room, and the job would end before those that wait for it are due to start.
    Backfill,
    /// There is room, but other jobs are waiting for it.
    Queue,
    Full,
    /// The user's other jobs fill a limit.
    Limit,
    Never,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fit {
    pub partition: Interned,
    pub verdict: FitVerdict,
    pub reason: String,
    /// Nodes that could take their part of the request now.
    pub nodes_with_room: usize,
    pub gpus: GpuRoom,
    pub free_cpus: u64,
    /// Jobs that wait only for room here.
    pub contenders: Option<u64>,
    /// Options that the job needs beyond the user's defaults.
    pub needs: Vec<String>,
}

/// GPUs by type.
pub type GpuRoom = BTreeMap<Option<CompactString>, Room>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Room {
    pub free: u64,
    pub total: u64,
    pub most_on_one_node: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Survey {
    pub fits: Vec<Fit>,
    /// In the partitions that the user may use, each node once.
    pub gpus: GpuRoom,
}

/// The request as one partition would run it.
struct Shape<'a> {
    request: &'a ResourceRequest,
    nodes: u32,
    gpus: u32,
    cpus: u32,
    memory: Bytes,
    exclusive: bool,
}

/// The error says what could not be read, or what the request names that does not exist.
pub fn survey(request: &ResourceRequest, readings: &Readings<'_>) -> Result<Survey, NoAnswer> {
    // All are asked for before any is missed, so that they are fetched together.
    let (nodes, partitions) = (
        readings.rows::<Node>(Query::Nodes),
        readings.rows::<PartitionRules>(Query::PartitionRules),
    );
    let (settings, backlog) = (
        readings.need::<ClusterSettings>(Query::Settings),
        readings.need::<Backlog>(Query::Backlog),
    );
    let nodes = nodes.ok_or_else(|| readings.store.failure(&Query::Nodes))?;
    let partitions = partitions.ok_or_else(|| readings.store.failure(&Query::PartitionRules))?;
    let names = || partitions.iter().map(|rules| rules.name.as_str());
    if let Some(unknown) =
        request.partitions.iter().find(|wanted| !names().any(|name| name == *wanted))
    {
        return Err(bad_request!(
            "partition {unknown:?} does not exist{}",
            did_you_mean(unknown, names())
        )
        .of_option("partition")
        .into());
    }
    let kinds = || nodes.iter().flat_map(|node| &node.gpus).filter_map(|gpus| gpus.kind.as_deref());
    if let Some(unknown) =
        request.gpu_type.as_deref().filter(|wanted| !kinds().any(|kind| kind == *wanted))
    {
        return Err(bad_request!(
            "no node has GPUs of type {unknown:?}{}",
            did_you_mean(unknown, kinds())
        )
        .of_option("gpu-type")
        .into());
    }
    let private = settings.is_some_and(|settings| settings.private_jobs);
    if private {
        readings.note_gap("the jobs that wait", PRIVATE_JOBS);
    }
    let cluster = Cluster { nodes, settings, backlog: backlog.filter(|_| !private), readings };
    let chosen = |rules: &&PartitionRules| {
        if request.partitions.is_empty() {
            !rules.hidden
        } else {
            request.partitions.iter().any(|name| *name == rules.name)
        }
    };
    let mut fits: Vec<(Fit, bool)> =
        partitions.iter().filter(chosen).map(|rules| cluster.fit(request, rules)).collect();
    fits.sort_by_key(|(fit, _)| fit.verdict);
    let open = |node: &&Node| fits.iter().any(|(fit, open)| *open && node.is_in(&fit.partition));
    Ok(Survey {
        gpus: gpu_room(nodes.iter().filter(open)),
        fits: fits.into_iter().map(|(fit, _)| fit).collect(),
    })
}

fn gpu_room<'a>(nodes: impl Iterator<Item = &'a Node>) -> GpuRoom {
    let mut by_type = GpuRoom::new();
    for node in nodes {
        for gpus in &node.gpus {
            let free = if node.state == NodeState::Unavailable {
                0
            } else {
                u64::from(gpus.total - gpus.used)
            };
            let room = by_type.entry(gpus.kind.clone()).or_default();
            *room = Room {
                free: room.free + free,
                total: room.total + u64::from(gpus.total),
                most_on_one_node: room.most_on_one_node.max(free),
            };
        }
    }
    by_type
}

struct Cluster<'a> {
    nodes: &'a [Node],
    settings: Option<&'a ClusterSettings>,
    backlog: Option<&'a Backlog>,
    readings: &'a Readings<'a>,
}

/// How the user would get in, and the worst limit that would then stand in the way.
struct Way {
    needs: Vec<String>,
    obstacle: Option<(FitVerdict, String)>,
}

impl Cluster<'_> {
    /// Also returns whether the partition is open to the user at all.
    fn fit(&self, request: &ResourceRequest, rules: &PartitionRules) -> (Fit, bool) {
        let members: Vec<&Node> =
            self.nodes.iter().filter(|node| node.is_in(&rules.name)).collect();
        let shape = self.shape(request, rules, &members);
        let roomy: Vec<&Node> =
            members.iter().copied().filter(|node| shape.fits_now(node)).collect();
        let suitable = members.iter().filter(|node| shape.suits(node)).count();
        let way = self.way_in(&shape, rules);
        let (verdict, reason) = match &way {
            Err(closed) => (FitVerdict::Never, closed.clone()),
            _ if suitable == 0 => (FitVerdict::Never, format!("no node has {}", shape.describe())),
            _ if suitable < shape.nodes as usize => (
                FitVerdict::Never,
                format!("needs {} nodes with {}; it has {suitable}", shape.nodes, shape.describe()),
            ),
            Ok(Way { obstacle: Some(obstacle), .. }) => obstacle.clone(),
            _ if roomy.len() < shape.nodes as usize => {
                (FitVerdict::Full, shape.shortage(&members, roomy.len()))
            }
            Ok(_) => self.competition(&shape, &roomy),
        };
        let available = members.iter().filter(|node| node.state != NodeState::Unavailable);
        let fit = Fit {
            partition: rules.name.clone(),
            verdict,
            reason,
            nodes_with_room: roomy.len(),
            gpus: gpu_room(members.iter().copied()),
            free_cpus: available
                .map(|node| u64::from(node.cpus.saturating_sub(node.cpus_used)))
                .sum(),
            contenders: self.backlog.map(|backlog| backlog.contending_in(&rules.name)),
            needs: way
                .as_ref()
                .map(|way| way.needs.clone())
                .ok()
                .filter(|_| verdict != FitVerdict::Never)
                .unwrap_or_default(),
        };
        (fit, way.is_ok())
    }

    /// Unless told otherwise, the GPUs go on as few nodes as can hold them.
    fn shape<'a>(
        &self,
        request: &'a ResourceRequest,
        rules: &PartitionRules,
        members: &[&Node],
    ) -> Shape<'a> {
        let gpus = request.gpu_count();
        let most = members
            .iter()
            .map(|node| node.gpus_of(request.gpu_type.as_deref()).1)
            .max()
            .filter(|&most| most > 0);
        let nodes = request.nodes.or(most.map(|most| gpus.div_ceil(most))).unwrap_or(1).max(1);
        let cpus = request.cpus.unwrap_or(1);
        let default = match rules.default_memory {
            DefaultMemory::Unset => {
                self.settings.map_or(DefaultMemory::Unset, |settings| settings.default_memory)
            }
            own => own,
        };
        let memory = match (request.memory, default) {
            _ if self.settings.is_some_and(|settings| !settings.schedules_memory) => Bytes(0),
            (Some(memory), _) | (None, DefaultMemory::PerNode(memory)) => memory,
            (None, DefaultMemory::PerCpu(each)) => Bytes(each.0.saturating_mul(cpus.into())),
            (None, DefaultMemory::Unset) => Bytes(0),
        };
        Shape {
            request,
            nodes,
            gpus: gpus.div_ceil(nodes),
            cpus,
            memory,
            exclusive: request.exclusive || rules.exclusive,
        }
    }

    fn way_in(&self, shape: &Shape<'_>, rules: &PartitionRules) -> Result<Way, String> {
        let (request, me) = (shape.request, self.readings.me);
        let groups = (rules.groups != Access::All)
            .then(|| self.readings.need::<Vec<String>>(Query::Local(Local::Groups)))
            .flatten();
        match () {
            () if rules.state != "up" => return Err(format!("the partition is {}", rules.state)),
            () if rules.root_only && me.uid != 0 => return Err("only root may use it".into()),
            () if rules.needs_reservation => return Err("it needs a reservation".into()),
            () if groups
                .is_some_and(|groups| !groups.iter().any(|group| rules.groups.admits(group))) =>
            {
                return Err("it is closed to your groups".into());
            }
            () => {}
        }
        let enforced = self.settings.is_some_and(|settings| settings.enforces_associations);
        let Some(associations) =
            enforced.then(|| limits::associations(&me.name, self.readings)).flatten()
        else {
            return Ok(Way {
                needs: Vec::new(),
                obstacle: self.obstacle(
                    shape,
                    rules,
                    request.account.as_deref(),
                    request.qos.as_deref(),
                ),
            });
        };
        let mut ways = Vec::new();
        for association in associations {
            let account = association.account.as_str();
            let here = association.partition.as_ref().is_none_or(|own| *own == rules.name);
            if !here
                || !rules.accounts.admits(account)
                || request.account.as_deref().is_some_and(|wanted| wanted != account)
            {
                continue;
            }
            let default = association.default_qos();
            let mut choices: Vec<&str> = association.qos.iter().map(Interned::as_str).collect();
            choices.retain(|qos| {
                rules.qos.admits(qos) && request.qos.as_deref().is_none_or(|wanted| wanted == *qos)
            });
            choices.sort_by_key(|qos| *qos != default);
            ways.extend(choices.into_iter().map(|qos| {
                let needs = [
                    (!association.is_default && request.account.is_none())
                        .then(|| format!("--account={account}")),
                    (qos != default && request.qos.is_none()).then(|| format!("--qos={qos}")),
                ];
                Way {
                    needs: needs.into_iter().flatten().collect(),
                    obstacle: self.obstacle(shape, rules, Some(account), Some(qos)),
                }
            }));
        }
        let best = ways.into_iter().min_by_key(|way| {
            (way.obstacle.as_ref().map(|(verdict, _)| *verdict), way.needs.len())
        });
        best.ok_or_else(|| "none of your accounts and QoS that were asked for may use it".into())
    }

    fn obstacle(
        &self,
        shape: &Shape<'_>,
        rules: &PartitionRules,
        account: Option<&str>,
        qos: Option<&str>,
    ) -> Option<(FitVerdict, String)> {
        let (request, me) = (shape.request, self.readings.me);
        let job = Job {
            uid: Some(me.uid),
            user: me.name.as_str().into(),
            account: account.map(Into::into),
            qos: qos.map(Into::into),
            partition: rules.name.clone(),
            resources: Resources {
                nodes: Some(shape.nodes),
                cpus: Some(shape.cpus.saturating_mul(shape.nodes)),
                gpus: Some(request.gpu_count()),
                gpu_type: request.gpu_type.as_deref().map(Into::into),
                memory: Some(Bytes(shape.memory.0.saturating_mul(shape.nodes.into()))),
            },
            time_limit: request.time.or(rules.default_time).map_or(Limit::Unknown, Limit::Of),
            ..Job::unknown(JobId::whole(0))
        };
        let breach = limits::check(&job, &rules.name, Shared::Include, self.readings)
            .breaches
            .into_iter()
            .next()?;
        Some(if breach.standing == Standing::Full {
            (FitVerdict::Limit, breach.describe())
        } else {
            (FitVerdict::Never, breach.limit())
        })
    }

    /// A node is spoken for if jobs wait for room in any partition that holds it.
    fn competition(&self, shape: &Shape<'_>, roomy: &[&Node]) -> (FitVerdict, String) {
        let room = format!("room on {}", plural(roomy.len() as u64, "node"));
        let Some(backlog) = self.backlog else {
            return (FitVerdict::Now, format!("{room}, unless others wait for it"));
        };
        let wanted_by = |node: &'_ Node| {
            node.partitions
                .iter()
                .filter(|name| backlog.contending_in(name) > 0)
                .cloned()
                .collect::<Vec<_>>()
        };
        if roomy.iter().filter(|node| wanted_by(node).is_empty()).count() >= shape.nodes as usize {
            return (FitVerdict::Now, room);
        }
        let mut rivals: Vec<Interned> = roomy.iter().flat_map(|node| wanted_by(node)).collect();
        rivals.sort_unstable();
        rivals.dedup();
        let waiting =
            plural(rivals.iter().map(|name| backlog.contending_in(name)).sum(), "waiting job");
        let earliest = rivals.iter().map(|name| backlog.earliest_start_in(name)).min().flatten();
        let by = |time| self.readings.zone.brief(time, self.readings.now);
        match (earliest.filter(|earliest| *earliest > self.readings.now), shape.request.time) {
            (Some(earliest), Some(time)) if self.readings.now + time <= earliest => (
                FitVerdict::Backfill,
                format!("{room}, until about {}, ahead of {waiting}", by(earliest)),
            ),
            (Some(earliest), _) => (
                FitVerdict::Queue,
                format!("{room}, but behind {waiting} unless it ends by about {}", by(earliest)),
            ),
            (None, _) => (FitVerdict::Queue, format!("{room}, but behind {waiting}")),
        }
    }
}

impl Shape<'_> {
    fn gpus_on(&self, node: &Node) -> (u32, u32) {
        node.gpus_of(self.request.gpu_type.as_deref())
    }

    /// Whether the node could take its part if it were empty.
    fn suits(&self, node: &Node) -> bool {
        let featured = self
            .request
            .constraint
            .as_ref()
            .is_none_or(|constraint| constraint.accepts(&|feature| node.has_feature(feature)));
        featured
            && self.gpus_on(node).1 >= self.gpus
            && node.cpus >= self.cpus
            && node.memory >= self.memory
    }

    fn fits_now(&self, node: &Node) -> bool {
        let (used, total) = self.gpus_on(node);
        self.suits(node)
            && !matches!(node.state, NodeState::Unavailable | NodeState::Allocated)
            && !(self.exclusive && node.cpus_used > 0)
            && total - used >= self.gpus
            && node.cpus.saturating_sub(node.cpus_used) >= self.cpus
            && node.memory.0.saturating_sub(node.memory_used.0) >= self.memory.0
    }

    fn describe(&self) -> String {
        let request = self.request;
        let kind = request.gpu_type.as_ref().map_or("GPU".to_owned(), |kind| format!("{kind} GPU"));
        let parts = [
            (self.gpus > 0).then(|| plural(self.gpus.into(), &kind)),
            (request.cpus.is_some() || self.gpus == 0).then(|| plural(self.cpus.into(), "CPU")),
            request.memory.map(|memory| memory.to_string()),
            request.constraint.as_ref().map(|constraint| constraint.text.clone()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn shortage(&self, members: &[&Node], roomy: usize) -> String {
        let open = members.iter().filter(|node| node.state != NodeState::Unavailable);
        let most_free = open
            .map(|node| self.gpus_on(node))
            .map(|(used, total)| total - used)
            .max()
            .unwrap_or(0);
        match roomy {
            0 if most_free == 0 && self.gpus > 0 => "no GPU is free".into(),
            0 if most_free < self.gpus => {
                format!("at most {} free on one node", plural(most_free.into(), "GPU"))
            }
            0 if self.exclusive => "no node is empty".into(),
            0 if most_free > 0 && self.gpus > 0 => {
                "the nodes with free GPUs lack CPUs or memory".into()
            }
            0 => format!("no node has {} free", self.describe()),
            _ => format!("room on {roomy} of the {} nodes needed", self.nodes),
        }
    }
}
