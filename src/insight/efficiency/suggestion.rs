//! What to ask for next time. The options are meant to be pasted together, so each allows for what
//! the others do to the job.

use std::time::Duration;

use super::{
    CpuUse, asked_cpus, gpus, memory_share, node_count, peak_node_memory, threads_per_cpu,
    time_run, usages,
};
use crate::insight::time_out::{self, TimeOut};
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Bytes, MINUTE, brief};

/// Added to what was used, since the next run will not be quite the same.
const HEADROOM: f64 = 1.25;
/// A request is only worth lowering if less than this share of it was used.
const WASTEFUL: f64 = 0.5;
/// CPUs are only worth lowering below this share. It is well under half, which is what keeps every
/// core of two threads busy.
const WASTEFUL_CPU: f64 = 0.4;
/// A request is worth raising if this share of it was used.
const TIGHT: f64 = 0.95;
/// Use is sampled, every 30 s by default, so a shorter job's figures are no basis for advice.
const WELL_SAMPLED: Duration = MINUTE;

/// What to ask for next time, where a change is worth making.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Suggestion {
    pub cpus: Option<Cpus>,
    /// For each node.
    pub memory: Option<Bytes>,
    pub time: Option<Duration>,
    /// It did all its work without them.
    pub no_gpus: bool,
}

/// A number of CPUs, for the tasks that the job ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cpus {
    pub per_task: u32,
    pub per_node: u32,
}

impl Suggestion {
    /// Writes the suggestion as options of slurmtop.
    pub fn options(&self) -> String {
        let mut options = Vec::new();
        if let Some(time) = self.time {
            options.push(format!("--time {}", brief(time)));
        }
        if let Some(memory) = self.memory {
            options.push(format!("--mem {memory}"));
        }
        if let Some(cpus) = self.cpus {
            options.push(format!("--cpus-per-task {}", cpus.per_task));
        }
        if self.no_gpus {
            options.push("--gpus 0".into());
        }
        options.join(" ")
    }
}

pub(super) fn of(job: &Job) -> Suggestion {
    if ran_out_of_memory(job) {
        return Suggestion { memory: more_memory(job), ..Suggestion::default() };
    }
    match job.state {
        JobState::Timeout => Suggestion { time: more_time(job), ..Suggestion::default() },
        // Only a job that ran to its end shows what the work needs.
        JobState::Completed => trimmed(job).unwrap_or_default(),
        _ => Suggestion::default(),
    }
}

fn ran_out_of_memory(job: &Job) -> bool {
    job.state == JobState::OutOfMemory
        || job.usage.as_ref().is_some_and(|usage| usage.step_ran_out_of_memory)
        || (job.state == JobState::Failed && memory_share(job).is_some_and(|share| share >= 1.0))
}

/// What to give each node of a job that ran out of memory.
pub fn more_memory(job: &Job) -> Option<Bytes> {
    let most = node_memory(job)?.max(credible_peak(job).unwrap_or(Bytes(0)));
    Some(round_memory(most.0 as f64 * 2.0))
}

fn more_time(job: &Job) -> Option<Duration> {
    let needed = job.detail.as_ref().and_then(|detail| detail.time_needed);
    match (time_out::of(job), needed) {
        (TimeOut::Early, _) | (TimeOut::AtLoweredLimit, None) => None,
        (_, Some(needed)) => Some(round_time(needed.mul_f64(HEADROOM))),
        (TimeOut::AtLimit, None) => Some(round_time(job.time_limit.duration()?.saturating_mul(2))),
    }
}

fn trimmed(job: &Job) -> Option<Suggestion> {
    job.started?;
    // A job that resumed from checkpoints needs the time of all its runs.
    let ran = time_run(job)?;
    let mut suggestion = Suggestion { time: better_time(job, ran), ..Suggestion::default() };
    suggestion.no_gpus = gpus::of(job).was_never_used();
    if job.elapsed < Some(WELL_SAMPLED) || !is_measured_on_all_nodes(job) {
        return Some(suggestion);
    }
    suggestion.memory = better_memory(job);
    if let Some(cpus) = fewer_cpus(job)
        && let Some(slowed) = time_with(cpus, job, ran)
        && job.time_limit.duration().is_none_or(|limit| slowed < limit.mul_f64(TIGHT))
    {
        suggestion.cpus = Some(cpus);
        suggestion.time = better_time(job, slowed);
        // Memory often comes with each CPU, and would shrink with them.
        suggestion.memory = suggestion.memory.or_else(|| same_memory(job));
    }
    Some(suggestion)
}

/// Slurm may not see processes that were started on other nodes without `srun`.
fn is_measured_on_all_nodes(job: &Job) -> bool {
    task_count(job) >= node_count(job)
}

fn task_count(job: &Job) -> u32 {
    usages(job).filter_map(|usage| usage.tasks).max().unwrap_or(1)
}

/// Gives every task enough for the busiest, and the first node enough for the script.
fn fewer_cpus(job: &Job) -> Option<Cpus> {
    let share = CpuUse::of(job)?.share()?;
    let held = job.resources.cpus?;
    let tasks = task_count(job);
    let tasks_per_node = tasks.div_ceil(node_count(job));
    let threads = threads_per_cpu(job);
    let mut busy = share * f64::from(held / threads) / f64::from(tasks);
    for usage in usages(job) {
        let in_script = usage.busy_in_script.unwrap_or(0.0) / f64::from(tasks_per_node);
        busy = busy.max(in_script).max(usage.busiest_task.unwrap_or(0.0));
    }
    // A job that had whole cores keeps them, even where the next counts its CPUs as threads.
    let per_task = (busy * HEADROOM * f64::from(threads)).ceil().max(1.0) as u32;
    let asked = asked_cpus(job).unwrap_or(held) / tasks;
    if busy >= f64::from(asked) * WASTEFUL_CPU || per_task >= asked {
        return None;
    }
    Some(Cpus { per_task, per_node: per_task.saturating_mul(tasks_per_node) })
}

/// The longest that the job can take with fewer CPUs: its work may have come in one burst that used
/// them all.
fn time_with(cpus: Cpus, job: &Job, ran: Duration) -> Option<Duration> {
    let all = f64::from(cpus.per_task) * f64::from(task_count(job));
    Some(ran.saturating_add(CpuUse::of(job)?.time.div_f64(all)))
}

fn better_time(job: &Job, needed: Duration) -> Option<Duration> {
    let limit = job.time_limit.duration()?;
    let share = needed.as_secs_f64() / limit.as_secs_f64();
    // A job that is requeued at each limit was meant to be.
    let fits_in_turns = job.runs().count() > 1 && share >= WASTEFUL;
    if fits_in_turns || !is_worth_changing(share) {
        return None;
    }
    Some(round_time(needed.mul_f64(HEADROOM))).filter(|time| *time != round_time(limit))
}

fn better_memory(job: &Job) -> Option<Bytes> {
    let share = memory_share(job)?;
    let held = node_memory(job)?;
    let memory = round_memory(credible_peak(job)?.0 as f64 * HEADROOM);
    let is_better = if share < WASTEFUL { memory < held } else { memory > held };
    if is_worth_changing(share) && is_better { Some(memory) } else { None }
}

/// The memory that the job had on each node, in whole mebibytes, or more if one may have used more.
fn same_memory(job: &Job) -> Option<Bytes> {
    let most = node_memory(job)?.max(credible_peak(job).unwrap_or(Bytes(0)));
    Some(Bytes(most.0.div_ceil(1 << 20).saturating_mul(1 << 20)))
}

fn is_worth_changing(share: f64) -> bool {
    !(WASTEFUL..TIGHT).contains(&share)
}

fn credible_peak(job: &Job) -> Option<Bytes> {
    memory_share(job)?;
    peak_node_memory(job)
}

/// The most memory that the job is known to have held on one node.
fn node_memory(job: &Job) -> Option<Bytes> {
    let mean = Bytes(job.resources.memory?.0 / u64::from(node_count(job)));
    let first = job.usage.as_ref().and_then(|usage| usage.uneven_memory);
    Some(mean.max(first.unwrap_or(mean))).filter(|memory| memory.0 > 0)
}

fn round_memory(bytes: f64) -> Bytes {
    let step = if bytes > f64::from(1 << 30) { 1 << 30 } else { 256 << 20 };
    Bytes((bytes as u64).div_ceil(step).max(1).saturating_mul(step))
}

fn round_time(time: Duration) -> Duration {
    let step = if time.as_secs() > 4 * 3600 { 3600 } else { 300 };
    Duration::from_secs(time.as_secs().div_ceil(step).max(1).saturating_mul(step))
}
