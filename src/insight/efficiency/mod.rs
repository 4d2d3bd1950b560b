//! What a finished job used against what it asked for, over all its runs.
//! Whatever was not measured, or cannot be true, stays unknown.

mod gpus;
mod suggestion;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use self::gpus::{GpuEfficiency, of as gpus_of};
pub use self::suggestion::{Suggestion, more_memory};
use crate::model::detail::Usage;
use crate::model::job::Job;
use crate::model::units::{Bytes, between};

/// Run times are whole seconds, so a job that is fully busy may read a little over 100%.
const MOST_CPU: f64 = 1.05;
/// Where memory is not enforced, a job can use more than it holds. Beyond this, the figure is taken
/// to be one of shared pages that were counted once for each process.
const MOST_MEMORY: f64 = 4.0;
/// The numbers of threads that a core may have, other than one.
const THREADS_PER_CORE: [u32; 2] = [2, 4];

/// What a job used, beside what it asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Efficiency {
    /// From its submission to its start, and from each requeue to the next.
    pub wait: Option<Duration>,
    pub ran: Option<Duration>,
    pub gpu_hours: Option<f64>,
    pub cpu_time: Option<Duration>,
    pub peak_memory: Option<Bytes>,
    pub peak_node_memory: Option<Bytes>,
    /// Shares of what was asked for.
    pub cpu: Option<f64>,
    pub memory: Option<f64>,
    /// That of its longest run, since each run has the whole limit.
    pub time: Option<f64>,
    pub gpus: GpuEfficiency,
    pub suggestion: Suggestion,
}

/// Measures a job, and suggests a better request.
pub fn of(job: &Job) -> Efficiency {
    let wait = |run: &Job| Some(between(run.submitted?, run.started?));
    let cpu = CpuUse::of(job);
    Efficiency {
        wait: job.runs().filter_map(wait).reduce(Duration::saturating_add),
        ran: time_run(job),
        gpu_hours: gpu_hours(job),
        cpu_time: cpu.map(|cpu| cpu.time),
        peak_memory: usages(job).filter_map(|usage| usage.peak_memory).max(),
        peak_node_memory: peak_node_memory(job),
        cpu: cpu.and_then(CpuUse::share),
        memory: memory_share(job),
        time: time_share(job),
        gpus: gpus::of(job),
        suggestion: suggestion::of(job),
    }
}

fn usages(job: &Job) -> impl Iterator<Item = &Usage> {
    job.runs().filter_map(|run| run.usage.as_deref())
}

fn time_run(job: &Job) -> Option<Duration> {
    let earlier = job.earlier_records().iter().filter_map(|record| record.elapsed);
    Some(earlier.fold(job.elapsed?, Duration::saturating_add))
}

fn gpu_hours(job: &Job) -> Option<f64> {
    let of_run = |run: &Job| {
        let seconds = run.elapsed.unwrap_or_default().as_secs_f64();
        Some(f64::from(run.resources.gpus?) * seconds / 3600.0)
    };
    job.resources.gpus?;
    job.runs().try_fold(0.0, |sum, run| Some(sum + of_run(run)?))
}

fn time_share(job: &Job) -> Option<f64> {
    let longest = job.runs().filter_map(|run| run.elapsed).max()?;
    ratio(longest.as_secs_f64(), job.time_limit.duration()?.as_secs_f64())
}

/// The CPU time of the runs that were measured, beside the seconds of CPU that they could use.
#[derive(Clone, Copy)]
struct CpuUse {
    time: Duration,
    usable: f64,
}

impl CpuUse {
    fn of(job: &Job) -> Option<Self> {
        job.runs().filter_map(Self::of_run).reduce(|sum, run| Self {
            time: sum.time.saturating_add(run.time),
            usable: sum.usable + run.usable,
        })
    }

    fn of_run(run: &Job) -> Option<Self> {
        let time = run.usage.as_ref()?.cpu_time?;
        let seconds = run.elapsed?.as_secs_f64();
        let held = f64::from(run.resources.cpus?);
        if time.as_secs_f64() > held * (seconds + 1.0) * MOST_CPU {
            return None;
        }
        // A job may also run on the threads that it did not ask for.
        let asked = held / f64::from(threads_per_cpu(run)) * seconds;
        let usable = asked.max(time.as_secs_f64().min(held * seconds));
        Some(Self { time, usable })
    }

    fn share(self) -> Option<f64> {
        ratio(self.time.as_secs_f64(), self.usable).filter(|share| *share <= MOST_CPU)
    }
}

/// How many CPUs Slurm allocated for each that was asked for. A job that takes one thread of each
/// core is charged for them all.
fn threads_per_cpu(run: &Job) -> u32 {
    let (Some(asked), Some(held)) = (asked_cpus(run), run.resources.cpus) else { return 1 };
    let fits = |threads: &u32| asked.checked_mul(*threads) == Some(held);
    THREADS_PER_CORE.into_iter().find(fits).unwrap_or(1)
}

fn asked_cpus(run: &Job) -> Option<u32> {
    run.detail.as_ref()?.asked_cpus
}

fn node_count(job: &Job) -> u32 {
    job.resources.nodes.unwrap_or(1).max(1)
}

fn peak_node_memory(job: &Job) -> Option<Bytes> {
    usages(job).filter_map(|usage| usage.peak_node_memory).max()
}

fn memory_share(job: &Job) -> Option<f64> {
    let of_run = |run: &Job| {
        let usage = run.usage.as_ref()?;
        let held = run.resources.memory?.0 as f64;
        // Where its nodes held different amounts, accounting does not say which held how much.
        if usage.uneven_memory.is_some() {
            return ratio(usage.peak_memory?.0 as f64, held);
        }
        ratio(usage.peak_node_memory?.0 as f64, held / f64::from(node_count(run)))
    };
    job.runs().filter_map(of_run).reduce(f64::max).filter(|share| *share <= MOST_MEMORY)
}

fn ratio(used: f64, asked: f64) -> Option<f64> {
    if asked > 0.0 { Some(used / asked) } else { None }
}
