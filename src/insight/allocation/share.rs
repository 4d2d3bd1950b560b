//! What a job is given of one node: the partition's defaults, its caps on memory, and whole cores.

use super::holding;
use crate::model::cluster::{ClusterSettings, Grain};
use crate::model::demand::{Demand, Holding, Memory};
use crate::model::node::Node;
use crate::model::policy::{DefaultMemory, PartitionRules};
use crate::model::units::Bytes;

const MEBIBYTE: u64 = 1 << 20;

/// What a job puts on each of its nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub nodes: u32,
    pub tasks: u32,
    pub gpus: u32,
    /// Slurm has no other way to lay it out. Otherwise these are the fewest nodes, and the least on any one.
    pub is_firm: bool,
}

impl Layout {
    /// Lays a request out on as few nodes as it allows, which are `fewest`.
    pub fn of(demand: &Demand, fewest: u32) -> Self {
        let total_gpus = demand.gpus.iter().any(|gpus| gpus.per_job > 1);
        let has_fixed_nodes = match demand.most_nodes {
            Some(most) => most == fewest,
            None => demand.tasks.is_none_or(|tasks| tasks == 1) && !total_gpus && !demand.spreads,
        };
        let tasks = match (demand.tasks, demand.tasks_per_node) {
            (None, each) => Some(each.unwrap_or(1)),
            (Some(all), _) if fewest == 1 => Some(all),
            (Some(all), each) if all == fewest.saturating_mul(each.unwrap_or(1)) => {
                Some(all / fewest)
            }
            _ => None,
        };
        let has_plain_gpus = demand.gpus.len() <= 1
            && demand.tasks_per_gpu.is_none()
            && demand
                .gpus
                .iter()
                .all(|gpus| gpus.per_socket == 0 && (gpus.per_job == 0 || fewest == 1));
        let is_firm = has_fixed_nodes && tasks.is_some() && has_plain_gpus && !demand.overcommits;
        let tasks = if is_firm { tasks.unwrap_or(1) } else { 1 };
        let on_each = demand.gpus.iter().map(|gpus| {
            let of_total = if is_firm { gpus.per_job } else { gpus.per_job.min(1) };
            of_total
                .max(gpus.per_node)
                .max(gpus.per_socket)
                .max(gpus.per_task.saturating_mul(tasks))
        });
        Self { nodes: fewest, tasks, gpus: on_each.max().unwrap_or(0), is_firm }
    }
}

/// What a job would hold of one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    pub cpus: u32,
    /// Those of them that Slurm reports, and counts against limits.
    pub counted_cpus: u32,
    /// Zero where Slurm does not schedule memory.
    pub memory: Bytes,
    /// What that would be if it did.
    pub nominal_memory: Bytes,
    pub gpus: u32,
    /// Why it has more CPUs than it asks for, if it has.
    pub cpus_note: Option<&'static str>,
}

/// The most memory that a site lets a job ask for.
struct MemoryCaps {
    per_cpu: Option<Bytes>,
    per_node: Option<Bytes>,
}

/// What a job asks of a node once Slurm has added CPUs to keep within its cap on memory for each.
struct WithinCap {
    cpus: u32,
    memory: Memory,
    /// Why it has more CPUs than it asks for, if it has.
    cpus_note: Option<&'static str>,
}

/// Works out one request's share of any node of one partition.
pub struct Sizer<'a> {
    demand: &'a Demand,
    rules: &'a PartitionRules,
    settings: Option<&'a ClusterSettings>,
    layout: Layout,
    pub is_whole: bool,
}

impl<'a> Sizer<'a> {
    pub fn new(
        demand: &'a Demand,
        layout: Layout,
        rules: &'a PartitionRules,
        settings: Option<&'a ClusterSettings>,
    ) -> Self {
        let is_whole = holding(demand, rules, settings) == Holding::Whole
            || settings.is_some_and(|settings| settings.selects_whole_nodes);
        Self { demand, rules, settings, layout, is_whole }
    }

    pub fn schedules_memory(&self) -> bool {
        self.settings.is_none_or(|settings| settings.schedules_memory)
    }

    /// The memory that it asks for, or else is given by default.
    pub fn memory(&self) -> Memory {
        let of_cluster = self.settings.and_then(|settings| settings.gpu_defaults.memory);
        match (self.demand.memory, self.rules.gpu_defaults.memory.or(of_cluster)) {
            (Some(memory), _) => memory,
            (None, Some(each)) if self.layout.gpus > 0 => Memory::PerGpu(each),
            (None, _) => self.default_memory(),
        }
    }

    fn default_memory(&self) -> Memory {
        match self.rules.default_memory_on(self.settings) {
            DefaultMemory::PerNode(memory) => Memory::PerNode(memory),
            DefaultMemory::PerCpu(each) => Memory::PerCpu(each),
            DefaultMemory::Unset => Memory::Whole,
        }
    }

    /// Finds the caps that apply. Either cap of the partition's replaces both of the cluster's.
    fn memory_caps(&self) -> MemoryCaps {
        match (self.rules.most_memory_per_cpu, self.rules.most_memory_per_node, self.settings) {
            (None, None, Some(site)) => MemoryCaps {
                per_cpu: site.most_memory_per_cpu,
                per_node: site.most_memory_per_node,
            },
            (per_cpu, per_node, _) => MemoryCaps { per_cpu, per_node },
        }
    }

    /// The memory that Slurm compares with its caps. It does not look at memory for each GPU.
    fn capped_memory(&self) -> Memory {
        match self.memory() {
            Memory::PerGpu(_) => self.default_memory(),
            memory => memory,
        }
    }

    /// Gives the cap on memory for each node, and what the job would ask of this one, if that is more.
    pub fn over_memory_cap(&self, node: &Node) -> Option<(Bytes, Bytes)> {
        let cap = self.memory_caps().per_node;
        let asked = match self.capped_memory() {
            Memory::PerNode(memory) => memory,
            Memory::PerCpu(each) if self.is_whole => times(each, node.cpus),
            Memory::PerCpu(each) => times(each, self.cpus_for_tasks(1)),
            Memory::Whole | Memory::PerGpu(_) => node.memory,
        };
        cap.filter(|cap| asked > *cap).map(|cap| (cap, asked))
    }

    /// The memory that a node must have even where Slurm does not schedule any.
    pub fn least_node_memory(&self) -> Bytes {
        match self.capped_memory() {
            Memory::PerNode(size) | Memory::PerCpu(size) => size,
            Memory::PerGpu(_) | Memory::Whole => Bytes(0),
        }
    }

    /// Gives the default memory for the job's CPUs, if the node has less. Slurm refuses such a job
    /// although it would give it memory by its GPUs.
    pub fn over_default_memory(&self, node: &Node) -> Option<Bytes> {
        if !matches!(self.memory(), Memory::PerGpu(_)) || !self.schedules_memory() {
            return None;
        }
        let needed = match self.default_memory() {
            Memory::PerCpu(each) if self.is_whole => times(each, node.cpus),
            Memory::PerCpu(each) => times(each, self.cpus_for_tasks(1)),
            Memory::PerNode(memory) => memory,
            _ => return None,
        };
        if needed > node.memory { Some(needed) } else { None }
    }

    /// Counts the CPUs that it asks for on a node, if each task takes `times` as many as it names.
    fn cpus_for_tasks(&self, times: u32) -> u32 {
        let per_task = self.demand.cpus_per_task.unwrap_or(1).saturating_mul(times);
        per_task.saturating_mul(self.layout.tasks).max(self.demand.cpus_per_node.unwrap_or(0))
    }

    /// Works out what the job would hold of a node. That may be more than the node has.
    pub fn share_of(&self, node: &Node) -> Share {
        let WithinCap { cpus: mut usable, memory, mut cpus_note } = self.within_memory_cap(node);
        let gpus = if self.is_whole {
            node.gpus_of(None).total.max(self.layout.gpus)
        } else {
            self.layout.gpus
        };
        // A job that asks for GPUs needs the CPUs for all those that it is given.
        let for_gpus =
            if self.layout.gpus > 0 { self.cpus_per_gpu().saturating_mul(gpus) } else { 0 };
        // CPUs that were raised count as asked for, so the default for each GPU no longer applies.
        if for_gpus > usable && (cpus_note.is_none() || self.demand.cpus_per_gpu.is_some()) {
            usable = for_gpus;
            if self.demand.cpus_per_gpu.is_none() {
                cpus_note = Some("the default for its GPUs");
            }
        }
        let threads = (node.cpus / node.cores.max(1)).max(1);
        let mut cpus = self.in_whole_units(usable, threads, node);
        if cpus > usable && self.demand.skips_threads {
            cpus_note = Some("all the threads of its cores");
        }
        if self.is_whole {
            cpus = cpus.max(node.cpus);
        }
        // Memory for each CPU goes with the threads that the job may use.
        let charged = if self.demand.skips_threads { cpus / threads } else { cpus };
        let nominal_memory = match memory {
            Memory::PerNode(memory) => memory,
            Memory::PerCpu(each) => times(each, charged),
            Memory::PerGpu(each) => times(each, gpus),
            Memory::Whole => node.memory,
        };
        let memory = if self.schedules_memory() { nominal_memory } else { Bytes(0) };
        // Where Slurm hands out single CPUs, it does not count the threads that a job leaves unused.
        let counted_cpus = if self.grain() == Grain::Cpu { charged } else { cpus };
        Share { cpus, counted_cpus, memory, nominal_memory, gpus, cpus_note }
    }

    fn cpus_per_gpu(&self) -> u32 {
        let of_cluster = self.settings.and_then(|settings| settings.gpu_defaults.cpus);
        match (self.demand.cpus_per_gpu, self.demand.cpus_per_task) {
            (Some(each), _) => each,
            (None, None) => self.rules.gpu_defaults.cpus.or(of_cluster).unwrap_or(0),
            (None, Some(_)) => 0,
        }
    }

    fn within_memory_cap(&self, node: &Node) -> WithinCap {
        const NOTE: Option<&str> = Some("raised to cover its memory");
        let memory = self.memory();
        let asked = self.cpus_for_tasks(1);
        let as_asked = WithinCap { cpus: asked, memory, cpus_note: None };
        let Some(cap) = self.memory_caps().per_cpu else { return as_asked };
        let cpus_for =
            |size: Bytes| u32::try_from(size.0.div_ceil(cap.0.max(1))).unwrap_or(u32::MAX);
        let needed = match self.capped_memory() {
            Memory::PerCpu(each) if each > cap => {
                let ratio = cpus_for(each);
                let each = Bytes(each.0.div_ceil(MEBIBYTE).div_ceil(ratio.into()) * MEBIBYTE);
                let memory =
                    if let Memory::PerCpu(_) = memory { Memory::PerCpu(each) } else { memory };
                return WithinCap { cpus: self.cpus_for_tasks(ratio), memory, cpus_note: NOTE };
            }
            Memory::PerCpu(_) | Memory::PerGpu(_) => 0,
            Memory::PerNode(size) => cpus_for(size),
            Memory::Whole => cpus_for(node.memory),
        };
        if needed <= asked {
            return as_asked;
        }
        // Each task gets the same number.
        let tasks = self.demand.tasks_per_node.map_or(1, |_| self.layout.tasks);
        WithinCap { cpus: needed.div_ceil(tasks).saturating_mul(tasks), memory, cpus_note: NOTE }
    }

    fn grain(&self) -> Grain {
        self.settings.map(|settings| settings.grain).unwrap_or_default()
    }

    /// Rounds CPUs up to the cores or the sockets that Slurm hands out.
    fn in_whole_units(&self, cpus: u32, threads: u32, node: &Node) -> u32 {
        let grain = self.grain();
        let round_up = |count: u32, unit: u32| count.div_ceil(unit).saturating_mul(unit);
        let in_cores = if self.demand.skips_threads {
            cpus.saturating_mul(threads)
        } else if grain == Grain::Cpu {
            cpus
        } else if grain == Grain::CorePerTask {
            round_up(cpus.div_ceil(self.layout.tasks), threads).saturating_mul(self.layout.tasks)
        } else {
            round_up(cpus, threads)
        };
        match grain {
            Grain::Socket => round_up(in_cores, (node.cpus / node.sockets.max(1)).max(1)),
            Grain::Cpu | Grain::Core | Grain::CorePerTask => in_cores,
        }
    }
}

fn times(size: Bytes, count: u32) -> Bytes {
    Bytes(size.0.saturating_mul(count.into()))
}
