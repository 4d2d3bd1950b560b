//! How a running job is doing, from its logs, its limit and the clock. A false alarm costs trust, so
//! where the evidence could mean either, nothing is said.

mod alerts;
mod counters;
mod crash;
pub mod gather;
pub mod idle;
mod metrics;
mod pattern;
mod progress;
mod rule;
#[cfg(test)]
mod tests;
mod tick;

use std::time::Duration;

pub use self::alerts::TIME_TO_DIE;
pub use self::metrics::rank;
pub use self::pattern::Pattern;
pub use self::progress::Progress;
use crate::model::digest::{Digest, Metric};
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Bytes, Timestamp};

/// A kind of trouble that a running job can be in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AlertKind {
    ErrorInLog,
    NotANumber,
    Stalled,
    WillTimeOut,
    NearMemoryLimit,
    GpuIdle,
    CpusIdle,
}

impl AlertKind {
    pub fn short(self) -> &'static str {
        match self {
            Self::ErrorInLog => "error in log",
            Self::NotANumber => "loss is NaN",
            Self::Stalled => "stalled",
            Self::WillTimeOut => "will time out",
            Self::NearMemoryLimit => "memory nearly full",
            Self::GpuIdle => "GPU idle",
            Self::CpusIdle => "CPUs idle",
        }
    }
}

/// A warning about a running job, with what shows it and what to do.
#[derive(Debug, Clone, PartialEq)]
pub struct Alert {
    pub alert: AlertKind,
    pub evidence: String,
    pub advice: String,
}

/// How one job is doing.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Health {
    pub progress: Option<Progress>,
    /// The gravest first.
    pub alerts: Vec<Alert>,
    /// The loss first.
    pub metrics: Vec<Metric>,
    pub live_use: idle::LiveUse,
}

/// How long a job may seem to do nothing before that is an alert.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Patience {
    pub stall_after: Duration,
    pub idle_after: Duration,
}

/// What is known of one job.
pub struct Signs<'a> {
    pub job: &'a Job,
    /// The digests of its stdout and its stderr.
    pub digests: &'a [&'a Digest],
    /// When they were read. Silence is counted up to then, since a log may have grown unread.
    pub read_at: Timestamp,
    /// What Slurm counts on its fullest node.
    pub memory: Option<Bytes>,
    /// `None` until `sstat` has told of it.
    pub usage: Option<idle::UseSigns<'a>>,
    /// No silence shorter than this is a stall.
    pub stall_after: Duration,
}

/// Judges a job by its signs. One that is not running has only its metrics.
pub fn assess(signs: &Signs<'_>) -> Health {
    let metrics = metrics::shown(signs.digests);
    if signs.job.state != JobState::Running {
        return Health { metrics, ..Health::default() };
    }
    let mut progress = progress::of(signs);
    let mut alerts = alerts::of(signs, progress.as_ref(), &metrics);
    alerts.extend(signs.usage.and_then(|usage| idle::alert(signs.job, &usage)));
    let live_use = signs.usage.map(|usage| idle::live_use(signs.job, &usage)).unwrap_or_default();
    // The pace that it had says nothing of a job that has stopped.
    let has_stopped = alerts
        .iter()
        .any(|alert| matches!(alert.alert, AlertKind::Stalled | AlertKind::ErrorInLog));
    if has_stopped && let Some(progress) = &mut progress {
        progress.left = None;
        progress.least_left = None;
    }
    Health { progress, alerts, metrics, live_use }
}

impl Health {
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }
}
