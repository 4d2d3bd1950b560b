//! What a finished job used against what it asked for, and what to ask for next time.
//! Whatever was not measured stays unknown.

use std::time::Duration;

use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Bytes, MINUTE, between, brief};

/// Added to what was used, since the next run will not be quite the same.
const HEADROOM: f64 = 1.25;
/// A request is only worth lowering if less than this share of it was used.
const WASTEFUL: f64 = 0.5;
/// A request is worth raising if this share of it was used.
const TIGHT: f64 = 0.95;
/// Use is sampled, every 30 s by default, so a shorter job's figures are no basis for advice.
const WELL_SAMPLED: Duration = MINUTE;

/// What a job used, beside what it asked for.
#[derive(Debug, Clone, PartialEq)]
pub struct Efficiency {
    /// From its submission to its start.
    pub wait: Option<Duration>,
    pub gpu_hours: Option<f64>,
    pub cpu_time: Option<Duration>,
    pub peak_memory: Option<Bytes>,
    /// Shares of what was asked for.
    pub cpu: Option<f64>,
    pub memory: Option<f64>,
    pub time: Option<f64>,
    pub suggestion: Suggestion,
}

/// What to ask for next time, where a change is worth making. CPUs and memory are for each node.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Suggestion {
    pub cpus: Option<u32>,
    pub memory: Option<Bytes>,
    pub time: Option<Duration>,
}

/// Measures a job, and suggests a better request.
pub fn of(job: &Job) -> Efficiency {
    let seconds = seconds_run(job).unwrap_or(0.0);
    let usage = job.usage.as_deref();
    Efficiency {
        wait: job
            .submitted
            .zip(job.started)
            .map(|(submitted, started)| between(submitted, started)),
        gpu_hours: job.resources.gpus.map(|gpus| f64::from(gpus) * seconds / 3600.0),
        cpu_time: usage.and_then(|usage| usage.cpu_time),
        peak_memory: usage.and_then(|usage| usage.peak_memory),
        cpu: cpu_share(job),
        memory: memory_share(job),
        time: time_share(job),
        suggestion: suggest(job),
    }
}

fn seconds_run(job: &Job) -> Option<f64> {
    match job.elapsed {
        Some(elapsed) if job.started.is_some() => Some(elapsed.as_secs_f64()),
        _ => None,
    }
}

fn cpu_share(job: &Job) -> Option<f64> {
    let used = job.usage.as_ref()?.cpu_time?;
    ratio(used.as_secs_f64(), seconds_run(job)? * f64::from(job.resources.cpus?))
}

fn memory_share(job: &Job) -> Option<f64> {
    ratio(job.usage.as_ref()?.peak_memory?.0 as f64, job.resources.memory?.0 as f64)
}

fn time_share(job: &Job) -> Option<f64> {
    ratio(seconds_run(job)?, job.time_limit.duration()?.as_secs_f64())
}

fn ratio(used: f64, asked: f64) -> Option<f64> {
    if asked > 0.0 { Some(used / asked) } else { None }
}

fn suggest(job: &Job) -> Suggestion {
    let mut suggestion = Suggestion::default();
    if ran_out_of_memory(job) {
        let share = memory_share(job).unwrap_or(1.0).max(1.0);
        suggestion.memory = memory_times(job, share * 2.0);
    } else if job.state == JobState::Timeout {
        suggestion.time = time_times(job, 2.0);
    } else if job.state == JobState::Completed {
        // Only a job that ran to its end shows what the work needs.
        suggestion.time = better_time(job);
        if job.elapsed >= Some(WELL_SAMPLED) {
            suggestion.cpus = fewer_cpus(job);
            suggestion.memory = better_memory(job);
        }
    }
    suggestion
}

fn ran_out_of_memory(job: &Job) -> bool {
    job.state == JobState::OutOfMemory
        || job.usage.as_ref().is_some_and(|usage| usage.step_ran_out_of_memory)
        || (job.state == JobState::Failed && memory_share(job).is_some_and(|share| share >= 1.0))
}

fn fewer_cpus(job: &Job) -> Option<u32> {
    let share = cpu_share(job)?;
    let each = f64::from(job.resources.cpus?) / node_count(job);
    let needed = (each * share * HEADROOM).ceil().max(1.0);
    if share < WASTEFUL && needed < each { Some(needed as u32) } else { None }
}

fn better_memory(job: &Job) -> Option<Bytes> {
    let factor = correction(memory_share(job)?)?;
    memory_times(job, factor).filter(|memory| Some(*memory) != memory_times(job, 1.0))
}

fn better_time(job: &Job) -> Option<Duration> {
    let factor = correction(time_share(job)?)?;
    time_times(job, factor).filter(|time| Some(*time) != time_times(job, 1.0))
}

/// Gives the factor for a request of which this share was used, or `None` if it was about right.
fn correction(share: f64) -> Option<f64> {
    if (WASTEFUL..TIGHT).contains(&share) { None } else { Some(share * HEADROOM) }
}

fn node_count(job: &Job) -> f64 {
    f64::from(job.resources.nodes.unwrap_or(1).max(1))
}

/// Multiplies the job's memory on each node, and rounds it up.
fn memory_times(job: &Job, factor: f64) -> Option<Bytes> {
    Some(round_memory(job.resources.memory?.0 as f64 * factor / node_count(job)))
}

/// Multiplies the job's time limit, and rounds it up.
fn time_times(job: &Job, factor: f64) -> Option<Duration> {
    Some(round_time(job.time_limit.duration()?.mul_f64(factor)))
}

fn round_memory(bytes: f64) -> Bytes {
    let step = if bytes > f64::from(1 << 30) { 1 << 30 } else { 256 << 20 };
    Bytes((bytes as u64).div_ceil(step).max(1).saturating_mul(step))
}

fn round_time(time: Duration) -> Duration {
    let step = if time.as_secs() > 4 * 3600 { 3600 } else { 300 };
    Duration::from_secs(time.as_secs().div_ceil(step).max(1) * step)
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
            options.push(format!("--cpus {cpus}"));
        }
        options.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::detail::Usage;
    use crate::model::job::Resources;
    use crate::model::units::Limit;
    use crate::testing::{at, job};

    const HOUR: Duration = Duration::from_secs(3600);

    /// Asked for 2 nodes, 16 CPUs, 4 GPUs, 64G and 10 h, and ran for 2 h.
    fn ran(state: &str, usage: Usage) -> Efficiency {
        of(&Job {
            started: Some(at(90)),
            elapsed: Some(2 * HOUR),
            time_limit: Limit::Of(10 * HOUR),
            resources: Resources {
                nodes: Some(2),
                cpus: Some(16),
                gpus: Some(4),
                gpu_type: None,
                memory: Some(Bytes(64 << 30)),
            },
            usage: Some(Box::new(usage)),
            ..job("1", state)
        })
    }

    #[test]
    fn an_oversized_request_is_measured_and_trimmed() {
        let efficiency = ran(
            "CD",
            Usage {
                cpu_time: Some(8 * HOUR),
                peak_memory: Some(Bytes(16 << 30)),
                ..Usage::default()
            },
        );
        assert_eq!(
            (efficiency.cpu, efficiency.memory, efficiency.time),
            (Some(0.25), Some(0.25), Some(0.2))
        );
        assert_eq!(
            (efficiency.wait, efficiency.gpu_hours),
            (Some(Duration::from_secs(90)), Some(8.0))
        );
        assert_eq!(
            efficiency.suggestion,
            Suggestion { cpus: Some(3), memory: Some(Bytes(10 << 30)), time: Some(150 * MINUTE) }
        );
    }

    #[test]
    fn what_was_not_measured_is_unknown_and_gets_no_advice() {
        let efficiency = ran("CD", Usage::default());
        assert_eq!(
            (
                efficiency.cpu,
                efficiency.memory,
                efficiency.suggestion.cpus,
                efficiency.suggestion.memory
            ),
            (None, None, None, None)
        );
    }

    #[test]
    fn a_job_that_ran_out_is_told_to_double_and_a_crash_is_told_nothing() {
        assert_eq!(ran("TO", Usage::default()).suggestion.time, Some(20 * HOUR));
        assert_eq!(ran("OOM", Usage::default()).suggestion.memory, Some(Bytes(64 << 30)));
        assert_eq!(ran("F", Usage::default()).suggestion, Suggestion::default());
    }
}
