//! The JSON of progress, alerts, metrics and causes of failure.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Job, Time};
use crate::insight::failures::FailureGroup;
use crate::insight::health::{self, AlertKind, Health};
use crate::model::job;
use crate::model::units::Timestamp;
use crate::session::questions::JobProgress;

/// An alert, with its evidence.
#[derive(Serialize)]
pub struct Alert<'a> {
    alert: &'static str,
    evidence: &'a str,
    advice: String,
}

impl<'a> From<&'a health::Alert> for Alert<'a> {
    fn from(alert: &'a health::Alert) -> Self {
        Self {
            alert: alert_name(alert.alert),
            evidence: &alert.evidence,
            advice: crate::output::section::aim(&alert.advice),
        }
    }
}

fn alert_name(kind: AlertKind) -> &'static str {
    match kind {
        AlertKind::ErrorInLog => "error_in_log",
        AlertKind::NotANumber | AlertKind::BlownUp => "not_a_number",
        AlertKind::Stalled => "stalled",
        AlertKind::WillTimeOut => "will_time_out",
        AlertKind::NearMemoryLimit => "near_memory_limit",
        AlertKind::GpuIdle => "gpu_idle",
        AlertKind::CpusIdle => "cpus_idle",
    }
}

/// The jobs that failed with one cause.
#[derive(Serialize)]
pub struct Failures<'a> {
    cause: &'a str,
    label: &'a str,
    count: u64,
    common: &'a [String],
    jobs: &'a [String],
}

impl<'a> Failures<'a> {
    pub fn list(groups: &'a [FailureGroup]) -> Vec<Self> {
        let of = |group: &'a FailureGroup| Self {
            cause: &group.cause.cause,
            label: &group.cause.label,
            count: group.count,
            common: &group.common,
            jobs: &group.jobs,
        };
        groups.iter().map(of).collect()
    }
}

/// The latest value of each metric. What is not a number is written as `null`.
pub(super) fn metrics(health: Option<&Health>) -> BTreeMap<&str, f64> {
    let metrics = health.map_or(&[][..], |health| &health.metrics);
    metrics.iter().map(|metric| (metric.name.as_str(), metric.value())).collect()
}

#[derive(Serialize)]
struct Estimate {
    percent: f64,
    seconds_left: Option<u64>,
    finish_time: Option<Time>,
}

#[derive(Serialize)]
struct Stage<'a> {
    name: &'a str,
    percent: Option<f64>,
}

fn percent(fraction: f64) -> f64 {
    (fraction * 1000.0).round() / 10.0
}

#[derive(Serialize)]
struct WatchedJob<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    progress: Option<Estimate>,
    stage: Option<Stage<'a>>,
    progress_hint: Option<&'static str>,
    alerts: Vec<&'static str>,
    alert_details: Vec<Alert<'a>>,
    metrics: BTreeMap<&'a str, f64>,
    gpu_percent: Option<u32>,
    gpu_memory_bytes: Option<u64>,
}

impl<'a> WatchedJob<'a> {
    fn new(job: &'a job::Job, health: Option<&'a Health>, now: Timestamp) -> Self {
        let estimate = |progress: health::Progress| Estimate {
            percent: percent(progress.fraction),
            seconds_left: progress.left.map(|left| left.as_secs_f64().round() as u64),
            finish_time: progress.left.map(|left| Time(now + left)),
        };
        let alerts = health.map_or(&[][..], |health| &health.alerts);
        Self {
            job: job.into(),
            progress: health.and_then(|health| health.progress).map(estimate),
            stage: health
                .and_then(|health| health.stage.as_ref())
                .map(|stage| Stage { name: &stage.name, percent: stage.fraction.map(percent) }),
            progress_hint: health.and_then(|health| health.hint),
            alerts: alerts.iter().map(|alert| alert_name(alert.alert)).collect(),
            alert_details: alerts.iter().map(Into::into).collect(),
            metrics: metrics(health),
            gpu_percent: health.and_then(|health| health.live_use.gpu_percent),
            gpu_memory_bytes: health.and_then(|health| Some(health.live_use.gpu_memory?.0)),
        }
    }
}

/// The answer of `jobs --progress`.
#[derive(Serialize)]
pub struct Progress<'a> {
    jobs: Vec<WatchedJob<'a>>,
    unreadable_rows: usize,
}

impl<'a> Progress<'a> {
    pub fn new(progress: &'a JobProgress, now: Timestamp) -> Self {
        let jobs =
            progress.jobs.iter().map(|job| WatchedJob::new(job, progress.health.health(job), now));
        Self { jobs: jobs.collect(), unreadable_rows: progress.unreadable_rows }
    }
}
