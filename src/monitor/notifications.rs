//! What there is to tell: jobs that started, ended or failed, and new alerts. It goes by states that
//! Slurm has reported, so an outage tells nothing.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::insight::health::{Alert, AlertKind, Health, TIME_TO_DIE};
use crate::model::id::JobKey;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::MINUTE;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    Failure,
    Alert,
    End,
    Start,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notification {
    pub kind: NotificationKind,
    pub job: Job,
    pub alert: Option<Alert>,
}

#[derive(Debug, Default)]
pub struct ChangeDetector {
    /// `None` until the first reading, which is no news.
    phases: Option<HashMap<(JobKey, Option<u32>), Phase>>,
    /// An alert that comes and goes is told once.
    alerted: HashSet<(JobKey, AlertKind)>,
    /// When an error first showed in a log. A job that is simply failing gets time to end.
    errors: HashMap<JobKey, Duration>,
}

impl ChangeDetector {
    pub fn of_jobs<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>) -> Vec<Notification> {
        let is_first = self.phases.is_none();
        let (phases, mut items) = (self.phases.get_or_insert_default(), Vec::new());
        for job in jobs {
            // Several sets of one array's tasks can end, each at its own time.
            let ended_set = job.id.tasks().filter(|_| job.is_finished()).map(|tasks| tasks.first());
            // While a job cleans up, it is not yet known how it has ended.
            if job.state == JobState::Completing
                || phases.insert((job.id.key(), ended_set), job.phase()) == Some(job.phase())
            {
                continue;
            }
            let kind = match job.phase() {
                Phase::Running => NotificationKind::Start,
                Phase::Failed if job.state != JobState::Cancelled => NotificationKind::Failure,
                Phase::Failed | Phase::Completed | Phase::Lost => NotificationKind::End,
                Phase::Waiting | Phase::Unrecognised => continue,
            };
            items.extend((!is_first).then(|| Notification { kind, job: job.clone(), alert: None }));
        }
        items
    }

    pub fn of_health<'a>(
        &mut self,
        jobs: impl Iterator<Item = (&'a Job, &'a Health)>,
        now: Duration,
    ) -> Vec<Notification> {
        let alerts =
            jobs.flat_map(|(job, health)| health.alerts.iter().map(move |alert| (job, alert)));
        let lasting = alerts.filter(|(job, alert)| {
            alert.alert != AlertKind::ErrorInLog
                || now >= *self.errors.entry(job.id.key()).or_insert(now) + TIME_TO_DIE
        });
        let new = lasting.filter(|(job, alert)| self.alerted.insert((job.id.key(), alert.alert)));
        new.map(|(job, alert)| Notification {
            kind: NotificationKind::Alert,
            job: job.clone(),
            alert: Some(alert.clone()),
        })
        .collect()
    }

    /// Drops what it knows of the jobs that `is_known` no longer accepts.
    pub fn retain(&mut self, is_known: impl Fn(JobKey) -> bool) {
        self.phases.iter_mut().for_each(|phases| phases.retain(|(key, _), _| is_known(*key)));
        self.alerted.retain(|(key, _)| is_known(*key));
        self.errors.retain(|key, _| is_known(*key));
    }
}

/// Holds news back until a poll has brought no more, or for a minute. Times are uptimes.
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
        let mut news = ChangeDetector::default();
        let mut told = |jobs: &[Job]| {
            news.of_jobs(jobs.iter()).iter().map(|item| item.kind).collect::<Vec<_>>()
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
        let (mut news, job) = (ChangeDetector::default(), job("1", "R"));
        let alert = Alert { alert: AlertKind::ErrorInLog, evidence: "".into(), advice: "".into() };
        let health = Health { alerts: vec![alert], ..Health::default() };
        let told = [0, 5, 10, 15].map(|second| {
            let now = Duration::from_secs(second);
            news.of_health([(&job, &health)].into_iter(), now).len()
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
