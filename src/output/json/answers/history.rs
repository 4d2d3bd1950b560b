//! The JSON of `history`.

use serde::{Serialize, Serializer};

use crate::insight::efficiency;
use crate::insight::failures::FailureCause;
use crate::insight::past_causes::PastCauses;
use crate::model::job;
use crate::model::state::JobState;
use crate::model::units::Timestamp;
use crate::output::json::{Job, Time};

#[derive(Serialize)]
struct Suggested {
    cpus_per_node: Option<u32>,
    cpus_per_task: Option<u32>,
    memory_bytes_per_node: Option<u64>,
    time_limit_seconds: Option<u64>,
    gpus: Option<u32>,
}

#[derive(Serialize)]
struct PastJob<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    requeues: usize,
    wait_seconds: Option<u64>,
    gpu_hours: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    peak_node_memory_bytes: Option<u64>,
    cpu_efficiency: Option<f64>,
    memory_efficiency: Option<f64>,
    time_efficiency: Option<f64>,
    gpu_efficiency: Option<f64>,
    peak_gpu_memory_bytes: Option<u64>,
    never_used_gpu: Option<bool>,
    suggested: Suggested,
    cause: Option<&'a str>,
    cause_label: Option<&'a str>,
}

impl<'a> PastJob<'a> {
    fn new(job: &'a job::Job, cause: Option<&'a FailureCause>) -> Self {
        let used = efficiency::of(job);
        let earlier = job.earlier_records();
        Self {
            job: Job {
                elapsed_seconds: used.ran.map(|time| time.as_secs()),
                submit_time: earlier.first().unwrap_or(job).submitted.map(Time),
                start_time: job.runs().next().and_then(|first| first.started).map(Time),
                ..job.into()
            },
            cause: cause.map(|found| found.cause.as_str()),
            cause_label: cause.map(|found| found.label.as_str()),
            requeues: earlier.iter().filter(|record| record.state != JobState::Resizing).count(),
            peak_node_memory_bytes: used.peak_node_memory.map(|bytes| bytes.0),
            wait_seconds: used.wait.map(|time| time.as_secs()),
            gpu_hours: used.gpu_hours,
            cpu_seconds: used.cpu_time.map(|time| time.as_secs_f64()),
            peak_memory_bytes: used.peak_memory.map(|bytes| bytes.0),
            cpu_efficiency: used.cpu,
            memory_efficiency: used.memory,
            time_efficiency: used.time,
            gpu_efficiency: used.gpus.mean,
            peak_gpu_memory_bytes: used.gpus.peak_memory.map(|bytes| bytes.0),
            never_used_gpu: used.gpus.was_used.map(|was_used| !was_used),
            suggested: Suggested {
                gpus: if used.suggestion.no_gpus { Some(0) } else { None },
                cpus_per_node: used.suggestion.cpus.map(|cpus| cpus.per_node),
                cpus_per_task: used.suggestion.cpus.map(|cpus| cpus.per_task),
                memory_bytes_per_node: used.suggestion.memory.map(|bytes| bytes.0),
                time_limit_seconds: used.suggestion.time.map(|time| time.as_secs()),
            },
        }
    }
}

/// A list of finished jobs, converted one at a time as it is written.
struct PastJobs<'a> {
    jobs: &'a [&'a job::Job],
    causes: &'a PastCauses,
}

impl Serialize for PastJobs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.jobs.iter().map(|job| PastJob::new(job, self.causes.of(job))))
    }
}

/// The answer of `history`.
#[derive(Serialize)]
pub struct History<'a> {
    jobs: PastJobs<'a>,
    since: Time,
    unreadable_rows: usize,
}

impl<'a> History<'a> {
    pub fn new(
        jobs: &'a [&'a job::Job],
        causes: &'a PastCauses,
        since: Timestamp,
        unreadable_rows: usize,
    ) -> Self {
        Self { jobs: PastJobs { jobs, causes }, since: Time(since), unreadable_rows }
    }
}
