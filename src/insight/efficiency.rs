//! What a finished job used against what it asked for, and what to ask for next time.
//! Whatever was not measured stays unknown.

use std::time::Duration;

use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::brief;
use crate::model::units::{Bytes, MINUTE, between};

/// Added to what was used, since the next run will not be quite the same.
const HEADROOM: f64 = 1.25;
/// A request is only worth lowering if less than this share of it was used.
const WASTEFUL: f64 = 0.5;
/// Use is sampled, every 30 s by default, so a shorter job's figures are no basis for advice.
const WELL_SAMPLED: Duration = MINUTE;

#[derive(Debug, Clone, PartialEq)]
pub struct Efficiency {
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

/// Only what is worth changing. CPUs and memory are for each node.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Suggestion {
    pub cpus: Option<u32>,
    pub memory: Option<Bytes>,
    pub time: Option<Duration>,
}

fn ratio(used: f64, asked: f64) -> Option<f64> {
    (asked > 0.0).then(|| used / asked)
}

pub fn of(job: &Job) -> Efficiency {
    let run = job.elapsed.filter(|_| job.started.is_some());
    let usage = job.usage.as_deref().cloned().unwrap_or_default();
    let resources = &job.resources;
    let seconds = run.map(|run| run.as_secs_f64());
    let mut efficiency = Efficiency {
        wait: job
            .submitted
            .zip(job.started)
            .map(|(submitted, started)| between(submitted, started)),
        gpu_hours: resources.gpus.map(|gpus| f64::from(gpus) * seconds.unwrap_or(0.0) / 3600.0),
        cpu_time: usage.cpu_time,
        peak_memory: usage.peak_memory,
        cpu: (|| ratio(usage.cpu_time?.as_secs_f64(), seconds? * f64::from(resources.cpus?)))(),
        memory: (|| ratio(usage.peak_memory?.0 as f64, resources.memory?.0 as f64))(),
        time: (|| ratio(seconds?, job.time_limit.duration()?.as_secs_f64()))(),
        suggestion: Suggestion::default(),
    };
    efficiency.suggestion = suggest(job, &efficiency);
    efficiency
}

fn suggest(job: &Job, efficiency: &Efficiency) -> Suggestion {
    let nodes = f64::from(job.resources.nodes.unwrap_or(1).max(1));
    let memory_times = |factor: f64| {
        job.resources.memory.map(|asked| round_memory(asked.0 as f64 * factor / nodes))
    };
    let time_times =
        |factor: f64| job.time_limit.duration().map(|asked| round_time(asked.mul_f64(factor)));
    let memory_kill = job.state == JobState::OutOfMemory
        || job.usage.as_ref().is_some_and(|usage| usage.step_ran_out_of_memory)
        || (job.state == JobState::Failed && efficiency.memory.is_some_and(|share| share >= 1.0));
    match job.state {
        _ if memory_kill => Suggestion {
            memory: memory_times(efficiency.memory.unwrap_or(1.0).max(1.0) * 2.0),
            ..Suggestion::default()
        },
        JobState::Timeout => Suggestion { time: time_times(2.0), ..Suggestion::default() },
        // Only a job that ran to its end shows what the work needs.
        JobState::Completed => {
            let off = |share: &f64| !(WASTEFUL..0.95).contains(share);
            let sampled = |share: Option<f64>| share.filter(|_| job.elapsed >= Some(WELL_SAMPLED));
            let cpus = sampled(efficiency.cpu)
                .filter(|share| *share < WASTEFUL)
                .zip(job.resources.cpus)
                .and_then(|(share, asked)| {
                    let each = f64::from(asked) / nodes;
                    Some((each * share * HEADROOM).ceil().max(1.0))
                        .filter(|needed| *needed < each)
                        .map(|needed| needed as u32)
                });
            Suggestion {
                cpus,
                memory: sampled(efficiency.memory)
                    .filter(off)
                    .and_then(|share| memory_times(share * HEADROOM))
                    .filter(|memory| Some(*memory) != memory_times(1.0)),
                time: efficiency
                    .time
                    .filter(off)
                    .and_then(|share| time_times(share * HEADROOM))
                    .filter(|time| Some(*time) != time_times(1.0)),
            }
        }
        _ => Suggestion::default(),
    }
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
    /// As options of slurmtop.
    pub fn options(&self) -> String {
        let options = [
            self.time.map(|time| format!("--time {}", brief(time))),
            self.memory.map(|memory| format!("--mem {memory}")),
            self.cpus.map(|cpus| format!("--cpus {cpus}")),
        ];
        options.into_iter().flatten().collect::<Vec<_>>().join(" ")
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
