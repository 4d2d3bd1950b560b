//! Works out what a finished job used, from accounting's figures for its steps. Slurm keeps no
//! figure for a node: only the sum, the largest and the smallest over the tasks of a step.

use std::time::Duration;

use compact_str::CompactString;

use super::detail::Usage;
use super::job::{Job, Resources};
use super::units::{Bytes, Timestamp};
use super::usage::{GpuLoad, MemoryByNode, node_count};

/// A shorter step's CPU time, against its whole seconds, says little.
const SHORTEST_RATED: Duration = Duration::from_secs(5);

/// What started a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    /// The batch script, or the shell of an interactive job.
    Script,
    /// Whatever entered the job from outside, such as `ssh`.
    External,
    Srun,
}

/// Accounting's record of one step.
#[derive(Debug, Clone)]
pub struct StepRecord {
    pub kind: StepKind,
    pub node_list: CompactString,
    pub tasks: Option<u32>,
    pub held: Resources,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub elapsed: Option<Duration>,
    pub ran_out_of_memory: bool,
    /// Of all its tasks.
    pub cpu_time: Option<Duration>,
    pub most_cpu_time: Option<Duration>,
    /// The sum of the peaks of its tasks.
    pub memory: Option<u64>,
    pub most_memory: Option<u64>,
    pub least_memory: Option<u64>,
    /// The sums of the peaks of its tasks.
    pub gpus: GpuLoad,
}

impl StepRecord {
    fn task_count(&self) -> u64 {
        self.tasks.unwrap_or(1).max(1).into()
    }

    fn total_memory(&self) -> Option<u64> {
        self.memory.or_else(|| self.most_memory?.checked_mul(self.tasks?.into()))
    }

    /// The most that its tasks can have used on one node.
    fn node_memory(&self, is_even: bool) -> Option<u64> {
        let total = self.total_memory()?;
        let tasks = self.task_count();
        let nodes = node_count(&self.node_list).min(tasks);
        let here = if is_even { tasks.div_ceil(nodes) } else { tasks - nodes + 1 };
        let elsewhere = self.least_memory.unwrap_or(0).saturating_mul(tasks - here);
        let all_as_the_largest = self.most_memory.unwrap_or(total).saturating_mul(here);
        Some(all_as_the_largest.min(total.saturating_sub(elsewhere)))
    }

    /// How many CPUs its busiest task kept busy.
    fn busiest_task(&self) -> Option<f64> {
        let elapsed = self.elapsed.filter(|elapsed| *elapsed >= SHORTEST_RATED)?;
        let mean = self.cpu_time.map(|time| time.div_f64(self.task_count() as f64));
        Some(self.most_cpu_time.max(mean)?.as_secs_f64() / elapsed.as_secs_f64())
    }
}

/// Adds what a job's steps show to what its own record says that it used.
pub fn add_to(job: &mut Job, steps: &[StepRecord]) {
    if steps.is_empty() {
        return;
    }
    let script = steps.iter().find(|step| step.kind == StepKind::Script);
    let is_even = script.is_none_or(|script| holds_even_share(&script.held, &job.resources));
    let busiest = |kind| {
        let of_kind = steps.iter().filter(|step| step.kind == kind);
        of_kind.filter_map(StepRecord::busiest_task).reduce(f64::max)
    };
    let usage = job.usage.get_or_insert_default();
    // Some releases leave the job's own CPU time at zero, or leave steps out of it.
    let of_steps = steps.iter().filter_map(|step| step.cpu_time).reduce(Duration::saturating_add);
    usage.cpu_time = usage.cpu_time.max(of_steps);
    usage.peak_memory = steps.iter().filter_map(StepRecord::total_memory).max().map(Bytes);
    usage.step_ran_out_of_memory = steps.iter().any(|step| step.ran_out_of_memory);
    usage.busiest_task = busiest(StepKind::Srun);
    usage.busy_in_script = busiest(StepKind::Script);
    if !is_even {
        usage.uneven_memory = script.and_then(|script| script.held.memory);
    }
    usage.has_extern_step = steps.iter().any(|step| step.kind == StepKind::External);
    usage.gpu_peak = gpu_peak(steps);
    add_peaks(usage, steps, is_even);
}

fn gpu_peak(steps: &[StepRecord]) -> GpuLoad {
    let mut percent = steps.iter().filter_map(|step| step.gpus.percent).max();
    // A zero is only that of the job if every step that did work has one.
    let is_unmeasured = |step: &StepRecord| {
        step.gpus.percent.is_none() && step.cpu_time >= Some(Duration::from_secs(1))
    };
    if percent == Some(0) && steps.iter().any(is_unmeasured) {
        percent = None;
    }
    if steps.iter().all(|step| step.gpus.memory.is_none()) {
        return GpuLoad { percent, memory: None };
    }
    let mut held: u64 = 0;
    let mut most = 0;
    for (edge, step) in timeline(steps) {
        let bytes = step.gpus.memory.map_or(0, |bytes| bytes.0);
        held = if edge == Edge::Start {
            held.saturating_add(bytes)
        } else {
            held.saturating_sub(bytes)
        };
        most = most.max(held);
    }
    GpuLoad { percent, memory: Some(Bytes(most)) }
}

fn holds_even_share(node: &Resources, job: &Resources) -> bool {
    let (Some(own), Some(all), Some(nodes)) = (node.cpus, job.cpus, job.nodes) else { return true };
    own.checked_mul(nodes) == Some(all)
}

/// Goes through the steps in order of time, adding up those that ran together.
fn add_peaks(usage: &mut Usage, steps: &[StepRecord], is_even: bool) {
    let mut memory = MemoryByNode::default();
    let mut tasks = 0;
    for (edge, step) in timeline(steps) {
        let bytes = step.node_memory(is_even).unwrap_or(0);
        let own_tasks = if step.kind == StepKind::Srun { step.task_count() } else { 0 };
        if edge == Edge::Start {
            memory.add(&step.node_list, bytes);
            tasks += own_tasks;
        } else {
            memory.remove(&step.node_list, bytes);
            tasks -= own_tasks;
        }
        if tasks > 0 {
            usage.tasks = usage.tasks.max(tasks.try_into().ok());
        }
    }
    usage.peak_node_memory = memory.peak();
}

/// Either end of a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    Start,
    End,
}

/// When a step starts or ends. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    second: Option<Timestamp>,
    turn: Turn,
    edge: Edge,
}

/// The order that is assumed within one second, since accounting gives no finer times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// Steps that began in an earlier second end.
    First,
    /// The step with this index, which took no whole second, starts and ends.
    Own(usize),
    /// Steps that go on into a later second start.
    Last,
}

/// Lists the starts and the ends of the steps in order of time.
fn timeline(steps: &[StepRecord]) -> impl Iterator<Item = (Edge, &StepRecord)> {
    let mut moments = Vec::with_capacity(2 * steps.len());
    for (index, step) in steps.iter().enumerate() {
        if step.ended > step.started {
            moments
                .push((Moment { second: step.started, turn: Turn::Last, edge: Edge::Start }, step));
            moments.push((Moment { second: step.ended, turn: Turn::First, edge: Edge::End }, step));
        } else {
            for edge in [Edge::Start, Edge::End] {
                moments.push((Moment { second: step.started, turn: Turn::Own(index), edge }, step));
            }
        }
    }
    moments.sort_by_key(|(moment, _)| *moment);
    moments.into_iter().map(|(moment, step)| (moment.edge, step))
}
