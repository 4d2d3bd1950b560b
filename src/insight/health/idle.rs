//! Whether a running job leaves idle what it holds, from `sstat`.
//!
//! Slurm counts only the processes of the steps that run now, and reads zero for a GPU that it cannot
//! measure. So a low figure is believed only where the work is in sight and the meter is known to work.

#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Alert, AlertKind};
use crate::model::activity::{Activity, Look};
use crate::model::cluster::Metering;
use crate::model::gpu_kind;
use crate::model::job::Job;
use crate::model::node::NodeGroup;
use crate::model::units::{Bytes, brief};
use crate::model::usage::GpuLoad;

/// Fewer CPUs than this are not worth an alert.
const MANY_CPUS: u32 = 8;
/// The mean number of busy CPUs, over a job's life, that is about one. It begins higher than between two
/// looks, since steps that have ended may have filled the rest of the time.
const ONE_CPU_FOR_LIFE: RangeInclusive<f64> = 0.7..=1.5;
/// Processes that keep this many CPUs busy are the job's work, and no launcher that waits for it.
const AT_WORK: f64 = 0.5;
/// Processes that keep fewer CPUs busy than this feed no GPU.
const ASLEEP: f64 = 0.1;
/// A look at a GPU covers a few seconds, so it takes several to show a rest.
const LOOKS_AT_A_REST: u32 = 3;
/// A job whose CPUs work may use its GPUs in bursts, so their rest must be this many times as long.
const BURSTS: u32 = 3;

/// What is known of one job's use of its CPUs and GPUs.
#[derive(Clone, Copy)]
pub struct UseSigns<'a> {
    pub activity: &'a Activity,
    /// `None` until the site's settings have been read.
    pub metering: Option<Metering>,
    /// The cluster's nodes, where something else has asked for them.
    pub groups: &'a [NodeGroup],
    /// No shorter rest is idleness.
    pub idle_after: Duration,
}

/// What a running job uses, as far as Slurm's figures can be believed.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct LiveUse {
    /// The mean over all the GPUs that it holds, for the last few seconds.
    pub gpu_percent: Option<u32>,
    /// On all its GPUs together.
    pub gpu_memory: Option<Bytes>,
    /// Slurm gave a figure for its GPUs, believed or not.
    pub has_gpu_figures: bool,
}

/// Whether a look at the job could raise an alert.
pub fn may_be_idle(job: &Job, idle_after: Duration) -> bool {
    job.elapsed >= Some(idle_after) && (gpus(job) > 0 || many_cpus(job).is_some())
}

pub(super) fn live_use(job: &Job, signs: &UseSigns<'_>) -> LiveUse {
    let look = signs.activity.latest();
    let GpuLoad { percent, memory } = believed(job, look.gpus(), signs);
    LiveUse {
        gpu_percent: percent.map(|sum| mean_percent(sum, gpus(job))),
        gpu_memory: memory,
        has_gpu_figures: gpus(job) > 0 && look.gpus() != GpuLoad::default(),
    }
}

/// Leaves out of a job's figures, or a step's, those that may be false or only a part.
pub fn believed(job: &Job, load: GpuLoad, signs: &UseSigns<'_>) -> GpuLoad {
    let look = signs.activity.latest();
    let counts_each = signs.metering.is_some_and(|metering| metering.counts_each_gpu);
    let has_one_a_node = Some(gpus(job)) <= job.resources.nodes;
    let is_whole = (counts_each || has_one_a_node)
        && is_on_all_nodes(job, look)
        && !signs.activity.has_unseen_gpu_work();
    if gpus(job) == 0 || !is_whole {
        return GpuLoad::default();
    }
    let may_be_zero = counts_each && is_work_in_sight(signs);
    let is_measured = has_measured_cards(job, signs.groups);
    // A meter that has moved works.
    let peak = look.gpu_peak();
    let measures_work = may_be_zero && (is_measured || peak.percent > Some(0));
    let measures_memory = may_be_zero && (is_measured || peak.memory > Some(Bytes(0)));
    GpuLoad {
        percent: load.percent.filter(|&sum| sum > 0 || measures_work),
        memory: load.memory.filter(|bytes| bytes.0 > 0 || measures_memory),
    }
}

/// Slurm does not see what `ssh` has started on a node where the job has no step.
fn is_on_all_nodes(job: &Job, look: &Look) -> bool {
    look.reaches(job.resources.nodes.unwrap_or(1))
}

/// Whether the processes that Slurm counts are the job's work, and not a launcher that waits for it.
fn is_work_in_sight(signs: &UseSigns<'_>) -> bool {
    let look = signs.activity.latest();
    // With a cgroup for each step, and one for what comes in by `ssh`, no CPU time is out of sight.
    let sees_all = look.has_extern_step() && signs.metering.is_some_and(|site| site.uses_cgroups);
    sees_all
        || look.gpus().memory > Some(Bytes(0))
        || signs.activity.busy_cpus() >= Some(AT_WORK)
        || has_mostly_worked(look)
}

fn has_mostly_worked(look: &Look) -> bool {
    !look.ran.is_zero() && look.busiest_task() >= look.ran.mul_f64(AT_WORK)
}

/// Turns Slurm's sum over processes into a mean over GPUs. Several processes may share one, so
/// that is capped at 100.
pub fn mean_percent(sum: u32, gpus: u32) -> u32 {
    sum.div_ceil(gpus.max(1)).min(100)
}

pub(super) fn alert(job: &Job, signs: &UseSigns<'_>) -> Option<Alert> {
    if !is_on_all_nodes(job, signs.activity.latest()) {
        return None;
    }
    // CPUs come with GPUs, and one of them is enough to feed a GPU.
    if gpus(job) > 0 { gpu_idle(job, signs) } else { cpus_idle(job, signs) }
}

fn gpus(job: &Job) -> u32 {
    job.resources.gpus.unwrap_or(0)
}

/// Whether the job's GPUs are known to be whole cards of a kind that Slurm can measure.
fn has_measured_cards(job: &Job, groups: &[NodeGroup]) -> bool {
    if gpu_kind::is_known_to_be_measured(job) {
        return true;
    }
    if job.resources.gpu_type.is_some() || gpu_kind::may_be_sliced(job) {
        return false;
    }
    let own = groups.iter().filter(|group| group.partition.name == *job.partition);
    let mut kinds = own.flat_map(|group| &group.gpus).map(|gpus| gpus.kind.as_deref()).peekable();
    kinds.peek().is_some() && kinds.all(|kind| kind.is_some_and(gpu_kind::is_measured))
}

/// Whether the steps that run now have been at work for most of the job's life. Only then does one
/// look speak for all of it: `sstat` shows neither a step that has ended, nor when one began.
fn speaks_for_life(look: &Look, idle_after: Duration) -> bool {
    look.ran >= idle_after && !look.lacks_a_step() && has_mostly_worked(look)
}

fn gpu_idle(job: &Job, signs: &UseSigns<'_>) -> Option<Alert> {
    let look = signs.activity.latest();
    if believed(job, look.gpus(), signs).percent != Some(0) {
        return None;
    }
    let held = match gpus(job) {
        1 => "its GPU".to_owned(),
        count => format!("its {count} GPUs"),
    };
    let evidence = if has_never_computed(signs) {
        format!("In {}, Slurm has seen no work on {held}.", brief(look.ran))
    } else {
        let (span, looks) = long_rest(signs)?;
        format!("Slurm has seen no work on {held} at {looks} looks in a row, over {}.", brief(span))
    };
    let advice = if look.gpu_peak().memory == Some(Bytes(0)) {
        "Check that the program finds a GPU, or run it without one."
    } else {
        "If it is done with them, end it, and run what needs no GPU as a job of its own."
    };
    Some(Alert {
        alert: AlertKind::GpuIdle,
        evidence,
        advice: format!(
            "{advice} Sites may cancel such jobs. Slurm misses a process that has detached itself, \
             so look with `nvidia-smi` in `slurmtop shell {}`.",
            job.id
        ),
    })
}

/// Whether one look shows that the job has never used a GPU. A step's peak is that of all the samples
/// that Slurm has taken of it.
fn has_never_computed(signs: &UseSigns<'_>) -> bool {
    let look = signs.activity.latest();
    let peak = look.gpu_peak();
    // A program keeps its memory on a GPU between bursts, so that needs no frequent samples.
    let is_well_sampled = peak.memory == Some(Bytes(0))
        || signs.metering.is_some_and(|metering| metering.samples_often);
    peak.percent == Some(0) && is_well_sampled && speaks_for_life(look, signs.idle_after)
}

/// How long the GPUs have rested and at how many looks, if that is enough to call them idle.
fn long_rest(signs: &UseSigns<'_>) -> Option<(Duration, u32)> {
    let look = signs.activity.latest();
    let rest = signs.activity.gpu_rest()?;
    let may_burst = rest.busy_cpus >= ASLEEP && look.gpu_peak().memory != Some(Bytes(0));
    let times = if may_burst { BURSTS } else { 1 };
    let is_long =
        rest.span >= signs.idle_after.saturating_mul(times) && rest.looks >= LOOKS_AT_A_REST;
    if is_long { Some((rest.span, rest.looks)) } else { None }
}

/// The CPUs that the job asked for, if they are many. Those that it was only given, as the other threads
/// of its cores or the rest of its nodes, are not its to give back.
fn many_cpus(job: &Job) -> Option<u32> {
    let asked = job.detail.as_ref()?.asked_cpus?.min(job.resources.cpus?);
    if asked >= MANY_CPUS && !job.interactive { Some(asked) } else { None }
}

fn cpus_idle(job: &Job, signs: &UseSigns<'_>) -> Option<Alert> {
    let asked = many_cpus(job)?;
    let look = signs.activity.latest();
    // Where memory comes by the CPU, a job that needs the memory must take them.
    if look.memory().zip(job.resources.memory).is_some_and(|(used, held)| used.0 > held.0 / 2) {
        return None;
    }
    let span = match signs.activity.on_one_cpu() {
        span if span >= signs.idle_after => span,
        _ if has_always_used_one_cpu(signs) => look.ran,
        _ => return None,
    };
    Some(Alert {
        alert: AlertKind::CpusIdle,
        evidence: format!("For {}, it has kept about one of its {asked} CPUs busy.", brief(span)),
        advice: "Tell the program how many threads or ranks to use, and start ranks with `srun`. \
                 If it can use only one, ask for one next time, and for its memory with --mem."
            .into(),
    })
}

fn has_always_used_one_cpu(signs: &UseSigns<'_>) -> bool {
    let look = signs.activity.latest();
    let mean = look.cpu_time().as_secs_f64() / look.ran.as_secs_f64();
    speaks_for_life(look, signs.idle_after)
        && ONE_CPU_FOR_LIFE.contains(&mean)
        && !signs.activity.has_left_one_cpu()
}
