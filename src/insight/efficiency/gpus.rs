//! What a finished job did with its GPUs. Accounting keeps only peaks, and one busy second reads 100%, so
//! they can show that a GPU was used or never was. A mean comes only from Jobstats.

use std::time::Duration;

use super::node_count;
use crate::model::detail::{GpuSummary, Usage};
use crate::model::gpu_kind;
use crate::model::job::Job;
use crate::model::units::Bytes;

/// Use is sampled, every 30 s by default, so that of a shorter run can be missed.
const WELL_SAMPLED: Duration = Duration::from_secs(120);
/// Jobstats asks the card, on which the driver alone can hold nearly this much.
const DRIVER_MEMORY: u64 = 1 << 30;

/// The figures of a finished job's GPUs, over all its runs.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct GpuEfficiency {
    pub was_used: Option<bool>,
    /// The share of the time that they were busy.
    pub mean: Option<f64>,
    /// On all of them together.
    pub peak_memory: Option<Bytes>,
}

impl GpuEfficiency {
    pub fn was_never_used(self) -> bool {
        self.was_used == Some(false)
    }
}

/// Measures what a job did with its GPUs. For a job that had none, all is unknown.
pub fn of(job: &Job) -> GpuEfficiency {
    if gpus(job) == 0 {
        return GpuEfficiency::default();
    }
    let runs = || job.runs().filter(|run| run.elapsed > Some(Duration::ZERO));
    let was_used = if runs().any(|run| was_used(run) == Some(true)) {
        Some(true)
    } else if runs().next().is_some() && runs().all(|run| was_used(run) == Some(false)) {
        Some(false)
    } else {
        None
    };
    GpuEfficiency {
        was_used,
        mean: mean(runs()),
        peak_memory: runs().filter_map(peak_memory).max(),
    }
}

fn gpus(run: &Job) -> u32 {
    run.resources.gpus.unwrap_or(0)
}

/// Jobstats' summary, if it is of this run: that of one run may be written over all of a job's.
fn summary(run: &Job) -> Option<GpuSummary> {
    let summary = run.usage.as_ref()?.gpu_summary?;
    let elapsed = run.elapsed?;
    let slack = elapsed / 10 + Duration::from_secs(30);
    if summary.span.abs_diff(elapsed) <= slack { Some(summary) } else { None }
}

fn mean<'a>(runs: impl Iterator<Item = &'a Job>) -> Option<f64> {
    let mut busy = 0.0;
    let mut held = 0.0;
    for run in runs {
        let seconds = run.elapsed?.as_secs_f64() * f64::from(gpus(run));
        busy += summary(run)?.mean? * seconds;
        held += seconds;
    }
    super::ratio(busy, held)
}

fn was_used(run: &Job) -> Option<bool> {
    let usage = run.usage.as_deref()?;
    let summary = summary(run);
    let mean = summary.and_then(|summary| summary.mean);
    if usage.gpu_peak.percent > Some(0) || mean > Some(0.0) {
        return Some(true);
    }
    let is_unused = match (mean, summary.and_then(|summary| summary.peak_memory)) {
        (Some(_), Some(memory)) => memory.0 < DRIVER_MEMORY * u64::from(gpus(run)),
        _ => slurm_saw_no_use(run, usage),
    };
    if is_unused && usage.gpu_peak.memory <= Some(Bytes(0)) { Some(false) } else { None }
}

/// Whether Slurm read nothing but zeros, from GPUs that it can measure, with the job's work in sight.
fn slurm_saw_no_use(run: &Job, usage: &Usage) -> bool {
    let (Some(metering), Some(elapsed)) = (usage.metering, run.elapsed) else { return false };
    let is_measured = metering.counts_each_gpu
        && metering.samples_often
        && elapsed >= WELL_SAMPLED
        && gpu_kind::is_known_to_be_measured(run);
    let is_on_all_nodes = usage.has_extern_step || usage.tasks.unwrap_or(1) >= node_count(run);
    let sees_all = metering.uses_cgroups && usage.has_extern_step;
    let is_in_sight = is_on_all_nodes && (sees_all || usage.cpu_time >= Some(elapsed / 2));
    is_measured
        && is_in_sight
        && usage.gpu_peak.percent == Some(0)
        && usage.gpu_peak.memory == Some(Bytes(0))
}

fn peak_memory(run: &Job) -> Option<Bytes> {
    if let Some(memory) = summary(run).and_then(|summary| summary.peak_memory) {
        return Some(memory);
    }
    let usage = run.usage.as_deref()?;
    let counts_each = usage.metering.is_some_and(|metering| metering.counts_each_gpu);
    match usage.gpu_peak.memory? {
        Bytes(0) if !slurm_saw_no_use(run, usage) => None,
        _ if !counts_each && gpus(run) > node_count(run) => None,
        memory => Some(memory),
    }
}
