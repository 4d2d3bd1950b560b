//! What there is to tell: jobs that started, ended or failed, and new alerts. It goes by states that
//! Slurm has reported, so an outage tells nothing.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::Deserialize;

use crate::insight::health::{Alert, AlertKind, Health, TIME_TO_DIE};
use crate::model::id::JobKey;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::{MINUTE, Timestamp};

/// What a notification is about, the gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    Failure,
    Alert,
    End,
    Start,
}

impl NotificationKind {
    /// Says what there is to tell of a job that has just entered its phase.
    fn of(job: &Job) -> Option<Self> {
        match job.phase() {
            Phase::Running => Some(Self::Start),
            Phase::Failed if job.state != JobState::Cancelled => Some(Self::Failure),
            Phase::Failed | Phase::Completed | Phase::Unknown => Some(Self::End),
            Phase::Waiting | Phase::Unrecognised => None,
        }
    }
}

/// One thing to tell the user about one job.
#[derive(Debug, Clone, PartialEq)]
pub struct Notification {
    pub kind: NotificationKind,
    pub job: Job,
    pub alert: Option<Alert>,
}

/// The key under which a change of a job is told only once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ChangeKey {
    job: JobKey,
    /// Tells apart the jobs that have had one id.
    submitted: Option<Timestamp>,
    /// Several sets of one array's tasks can end, each at its own time. This is such a set's first task.
    ended_set: Option<u32>,
}

impl ChangeKey {
    pub(super) fn of(job: &Job) -> Self {
        let ended_set = match job.id.tasks() {
            Some(tasks) if job.is_finished() => Some(tasks.first()),
            _ => None,
        };
        Self { job: job.id.key(), submitted: job.submitted, ended_set }
    }
}

/// A memory of what has been told, by which new readings become notifications.
#[derive(Debug, Default)]
pub struct ChangeDetector {
    /// `None` until the first reading, of which nothing is told.
    phases: Option<HashMap<ChangeKey, Phase>>,
    /// An alert that comes and goes is told once.
    alerted: HashSet<(JobKey, AlertKind)>,
    /// When an error first showed in a log. A job that is simply failing gets time to end.
    errors: HashMap<JobKey, Duration>,
}

impl ChangeDetector {
    /// Tells of the jobs that have started or ended since the last call.
    pub fn of_jobs<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>) -> Vec<Notification> {
        let is_first = self.phases.is_none();
        let phases = self.phases.get_or_insert_default();
        let mut notifications = Vec::new();
        for job in jobs {
            // While a job cleans up, it is not yet known how it has ended.
            if job.state == JobState::Completing {
                continue;
            }
            let before = phases.insert(ChangeKey::of(job), job.phase());
            if is_first || before == Some(job.phase()) {
                continue;
            }
            if let Some(kind) = NotificationKind::of(job) {
                notifications.push(Notification { kind, job: job.clone(), alert: None });
            }
        }
        notifications
    }

    /// Tells of the alerts that have not been told yet.
    pub fn of_health<'a>(
        &mut self,
        jobs: impl Iterator<Item = (&'a Job, &'a Health)>,
        now: Duration,
    ) -> Vec<Notification> {
        let mut notifications = Vec::new();
        for (job, health) in jobs {
            let key = job.id.key();
            for alert in &health.alerts {
                if alert.alert == AlertKind::ErrorInLog {
                    let first_seen = *self.errors.entry(key).or_insert(now);
                    if now < first_seen + TIME_TO_DIE {
                        continue;
                    }
                }
                if self.alerted.insert((key, alert.alert)) {
                    notifications.push(Notification {
                        kind: NotificationKind::Alert,
                        job: job.clone(),
                        alert: Some(alert.clone()),
                    });
                }
            }
        }
        notifications
    }

    /// Drops what it knows of the jobs that `is_known` no longer accepts.
    pub fn retain(&mut self, is_known: impl Fn(JobKey) -> bool) {
        if let Some(phases) = &mut self.phases {
            phases.retain(|key, _| is_known(key.job));
        }
        self.alerted.retain(|(key, _)| is_known(*key));
        self.errors.retain(|key, _| is_known(*key));
    }
}

/// Notifications that are held back until a poll has brought no more, or for a minute. Times are uptimes.
#[derive(Debug, Default)]
pub struct Burst {
    items: Vec<Notification>,
    first: Duration,
    last: Duration,
}

impl Burst {
    pub fn add(&mut self, item: Notification, now: Duration) {
        if self.items.is_empty() {
            self.first = now;
        }
        self.items.push(item);
        self.last = now;
    }

    pub fn take_if_over(&mut self, now: Duration, interval: Duration) -> Vec<Notification> {
        let quiet = (interval + interval / 2).max(Duration::from_secs(3));
        if now >= self.last + quiet || now >= self.first + MINUTE {
            self.take()
        } else {
            Vec::new()
        }
    }

    pub fn take(&mut self) -> Vec<Notification> {
        std::mem::take(&mut self.items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn each_change_is_told_once_and_the_first_reading_not_at_all() {
        let mut detector = ChangeDetector::default();
        let mut told = |jobs: &[Job]| {
            detector.of_jobs(jobs.iter()).iter().map(|item| item.kind).collect::<Vec<_>>()
        };
        assert_eq!(told(&[job("1", "R"), job("2", "PD"), job("3", "F")]), []);
        assert_eq!(
            told(&[job("1", "CG"), job("2", "R"), job("3", "F")]),
            [NotificationKind::Start]
        );
        assert_eq!(
            told(&[job("1", "TO"), job("2", "S"), job("4", "CD")]),
            [NotificationKind::Failure, NotificationKind::End]
        );
    }

    #[test]
    fn an_error_is_told_only_if_its_job_outlives_it() {
        let mut detector = ChangeDetector::default();
        let job = job("1", "R");
        let alert = Alert { alert: AlertKind::ErrorInLog, evidence: "".into(), advice: "".into() };
        let health = Health { alerts: vec![alert], ..Health::default() };
        let told = [0, 5, 10, 15].map(|second| {
            let now = Duration::from_secs(second);
            detector.of_health([(&job, &health)].into_iter(), now).len()
        });
        assert_eq!(told, [0, 0, 1, 0]);
    }

    #[test]
    fn a_burst_that_never_ends_is_still_told_within_a_minute() {
        let (mut burst, second) = (Burst::default(), Duration::from_secs(1));
        let sizes = (0..=12).map(|poll| {
            burst.add(
                Notification { kind: NotificationKind::End, job: job("1", "CD"), alert: None },
                5 * poll * second,
            );
            burst.take_if_over((5 * poll + 1) * second, 5 * second).len()
        });
        assert_eq!(sizes.filter(|&size| size > 0).collect::<Vec<_>>(), [13]);
    }
}
