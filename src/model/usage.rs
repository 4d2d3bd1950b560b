//! What a running job is using now.

use std::collections::HashMap;
use std::iter::Sum;
use std::time::Duration;

use super::hostlist::Hostlist;
use super::units::Bytes;

/// What one step of a running job is using, summed over its tasks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepUse {
    /// The controller's own number for the job.
    pub raw_id: u32,
    pub step: String,
    pub tasks: Option<u32>,
    pub cpu_time: Option<Duration>,
    pub memory: Option<Bytes>,
    /// The peak so far of its largest task.
    pub largest_task: Option<Bytes>,
    /// Empty where it is not known.
    pub node_list: String,
    /// That of the task that has used most.
    pub most_cpu_time: Option<Duration>,
    pub gpus: GpuLoad,
    /// The most that one of its tasks has had at any sample.
    pub gpu_peak: GpuLoad,
}

/// What Slurm counts of some processes on GPUs. A zero may be false: see `gpu_kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct GpuLoad {
    /// Each busy GPU adds 100.
    pub percent: Option<u32>,
    pub memory: Option<Bytes>,
}

impl Sum for GpuLoad {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        let mut sum = Self::default();
        for Self { percent, memory } in loads {
            if let Some(percent) = percent {
                sum.percent = Some(percent.saturating_add(sum.percent.unwrap_or(0)));
            }
            if let Some(Bytes(bytes)) = memory {
                sum.memory = Some(Bytes(bytes.saturating_add(sum.memory.map_or(0, |sum| sum.0))));
            }
        }
        sum
    }
}

impl StepUse {
    /// The CPU time of its busiest task, or else the mean of its tasks.
    pub fn busiest_task(&self) -> Option<Duration> {
        let mean = self.cpu_time.map(|time| time / self.tasks.unwrap_or(1).max(1));
        self.most_cpu_time.max(mean)
    }

    /// Estimates its memory on the node of its largest task, taking the other tasks to be alike.
    fn node_memory(&self) -> Option<u64> {
        let total = self.memory?.0;
        let tasks = u64::from(self.tasks.unwrap_or(1).max(1));
        let here = tasks.div_ceil(node_count(&self.node_list));
        let largest = self.largest_task.map_or(0, |bytes| bytes.0).clamp(total / tasks, total);
        let other = (total - largest).checked_div(tasks - 1).unwrap_or(0);
        Some(largest + other * (here - 1))
    }
}

/// How busy and how full one GPU is. A device does not report every figure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GpuUse {
    pub node: String,
    pub index: u32,
    pub name: String,
    pub percent_busy: Option<u32>,
    pub memory_used: Option<Bytes>,
    pub memory: Option<Bytes>,
}

/// Estimates the memory that a job's steps use on its fullest node, if any of them reports some.
pub fn fullest_node(raw_id: u32, steps: &[StepUse]) -> Option<Bytes> {
    let mut memory = MemoryByNode::default();
    for step in steps.iter().filter(|step| step.raw_id == raw_id) {
        memory.add(&step.node_list, step.node_memory().unwrap_or(0));
    }
    memory.peak()
}

/// Counts the nodes of a list. One that cannot be read counts as one node.
pub(super) fn node_count(node_list: &str) -> u64 {
    node_list.parse::<Hostlist>().map_or(1, |hosts| hosts.count().max(1))
}

/// The bytes in use on each node, as steps come and go.
#[derive(Default)]
pub(super) struct MemoryByNode {
    used: HashMap<String, u64>,
    peak: u64,
}

impl MemoryByNode {
    /// Adds this much on each of the nodes.
    pub fn add(&mut self, node_list: &str, bytes: u64) {
        self.change(node_list, |used| used.saturating_add(bytes));
    }

    pub fn remove(&mut self, node_list: &str, bytes: u64) {
        self.change(node_list, |used| used.saturating_sub(bytes));
    }

    fn change(&mut self, node_list: &str, change: impl Fn(u64) -> u64) {
        let names = match node_list.parse::<Hostlist>() {
            Ok(hosts) if hosts.count() > 1 => hosts.names().collect(),
            _ => vec![node_list.to_owned()],
        };
        for name in names {
            let used = self.used.entry(name).or_default();
            *used = change(*used);
            self.peak = self.peak.max(*used);
        }
    }

    /// The most that any node has had, unless nothing was measured.
    pub fn peak(&self) -> Option<Bytes> {
        if self.peak > 0 { Some(Bytes(self.peak)) } else { None }
    }
}
