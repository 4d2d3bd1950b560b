//! How a running job is doing, from its logs, its limit and the clock. A false alarm costs trust, so
//! where the evidence could mean either, nothing is said.

mod alerts;
mod counters;
mod course;
mod crash;
pub mod extremes;
mod forms;
pub mod gather;
pub mod idle;
pub mod lines;
mod metric_names;
mod metrics;
mod pattern;
mod progress;
mod ranking;
mod rule;
mod sighting;
mod stage;
mod tally;
#[cfg(test)]
mod tests;
mod tick;
pub mod totals;
mod values;

use std::time::Duration;

pub use self::alerts::TIME_TO_DIE;
pub use self::metric_names::Best;
pub use self::pattern::Pattern;
pub use self::progress::Progress;
pub use self::ranking::{MetricOrder, Which};
pub use self::stage::Stage;
use self::tally::LogTally;
use crate::model::digest::{Digest, Metric, StatedTotals};
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Bytes, MINUTE, Timestamp};

/// A kind of trouble that a running job can be in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AlertKind {
    ErrorInLog,
    /// The loss is NaN or infinite.
    NotANumber,
    /// A vital value other than a loss is NaN or infinite.
    BlownUp,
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
            Self::BlownUp => "blown up",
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
    /// Where it is, if its progress is not known.
    pub stage: Option<Stage>,
    /// What would let its progress be known.
    pub hint: Option<&'static str>,
    /// For a job that timed out: an estimate of the time that all its work takes.
    pub time_needed: Option<Duration>,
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
    /// What its script says, where that is not in a file and so not in the digests.
    pub commanded: Option<StatedTotals>,
    /// When they were read. Silence is counted up to then, since a log may have grown unread.
    pub read_at: Timestamp,
    /// What Slurm counts on its fullest node.
    pub memory: Option<Bytes>,
    /// `None` until `sstat` has told of it.
    pub usage: Option<idle::UseSigns<'a>>,
    /// No silence shorter than this is a stall.
    pub stall_after: Duration,
}

/// Judges a job by its signs. One that is not running has only its metrics, and the time that it lacked.
pub fn assess(signs: &Signs<'_>) -> Health {
    let metrics = metrics::shown(signs.digests);
    let tally = LogTally::of(signs);
    if signs.job.state == JobState::Timeout {
        let time_needed =
            progress::of(&tally).and_then(|end| end.whole_time(time_given(signs.job)?));
        return Health { metrics, time_needed, ..Health::default() };
    }
    if signs.job.state != JobState::Running {
        return Health { metrics, ..Health::default() };
    }
    let mut progress = progress::of(&tally);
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
    let mut health = Health { progress, alerts, metrics, live_use, ..Health::default() };
    if progress.is_none() {
        health.stage = stage::of(&tally);
        if !signs.digests.is_empty() && !has_stopped {
            health.hint = stage::hint(&tally);
        }
    }
    health
}

/// How long a job that timed out had to work. The queue and accounting differ on the seconds that Slurm
/// took to stop it, and advice must not.
fn time_given(job: &Job) -> Option<Duration> {
    let elapsed = job.elapsed?;
    match job.time_limit.duration() {
        Some(limit) if (limit..limit.saturating_add(2 * MINUTE)).contains(&elapsed) => Some(limit),
        _ => Some(elapsed),
    }
}

impl Health {
    /// Finds the metric that a user means by a name. `train_loss` is also the plain `loss`, and `acc` is
    /// `val_acc` where there is no other.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        if let Some(exact) = self.metrics.iter().find(|metric| metric.name == name) {
            return Some(exact);
        }
        metric_names::readings(name).iter().find_map(|name| {
            self.metrics.iter().find(|metric| metric_names::are_same(&metric.name, name))
        })
    }

    /// Whether its log counts its work, and only does not say how much there is.
    pub fn lacks_total(&self) -> bool {
        self.stage.is_some() && self.hint.is_some()
    }

    pub fn has_diverged(&self) -> bool {
        metrics::diverged(&self.metrics).is_some()
    }
}
