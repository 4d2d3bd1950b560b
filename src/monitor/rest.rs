//! How long the queue may go unread while nothing happens to the jobs that are followed. Times are uptimes.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::fast::FixedState;

use crate::model::cluster::ClusterSettings;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{MINUTE, Timestamp};
use crate::query::Query;
use crate::query::schedule::{Pace, Want};

/// For this long after a change, the queue is read every interval.
const ALERT_FOR: Duration = Duration::from_secs(120);
pub const LONGEST_REST: Duration = MINUTE;
/// Added to a log's usual pause, since it is looked at only now and then.
const LOG_SLACK: Duration = Duration::from_secs(2);
/// Of a log's longest pause, this share is remembered each time that it grows.
const PAUSE_KEPT: f64 = 0.99;

/// What has happened lately, from which follows when the queue is next worth reading.
#[derive(Debug, Default)]
pub struct Rest {
    /// Of the unfinished jobs. `None` before the first reading.
    fingerprint: Option<u64>,
    latest_end: Option<Timestamp>,
    read_at: Duration,
    changed_at: Duration,
    /// When the next running job reaches its time limit.
    limit_at: Option<Duration>,
    logs: HashMap<PathBuf, Growth>,
    /// Since the last reading. The job that wrote it may have ended.
    has_log_stopped: bool,
}

/// How a log has been growing.
#[derive(Debug)]
struct Growth {
    /// Any number that changes when it is written.
    mark: i64,
    grew_at: Duration,
    /// `None` until it has been seen to grow.
    longest_pause: Option<Duration>,
    is_silent: bool,
}

impl Rest {
    /// Takes the jobs that are followed, from a reading of the queue.
    pub fn observe<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>, now: Duration) {
        let mut fingerprint = 0_u64;
        let mut latest_end = self.latest_end;
        let mut least_left = Duration::MAX;
        for job in jobs {
            // These are left out, so that it is no change when Slurm later forgets them.
            if job.is_finished() {
                latest_end = latest_end.max(job.ended);
                continue;
            }
            let standing = (job.id.key(), job.id.job_count(), job.state.word(), job.obstacle());
            fingerprint = fingerprint.wrapping_add(FixedState::default().hash_one(standing));
            least_left = least_left.min(time_left(job).unwrap_or(Duration::MAX));
        }
        // Slurm takes up to a minute to stop a job that has reached its limit.
        let has_reached_limit = self.limit_at.is_some_and(|due| due <= now);
        if self.fingerprint != Some(fingerprint)
            || latest_end > self.latest_end
            || has_reached_limit
        {
            self.changed_at = now;
        }
        self.fingerprint = Some(fingerprint);
        self.latest_end = latest_end;
        self.read_at = now;
        self.limit_at = now.checked_add(least_left);
        self.has_log_stopped = false;
    }

    /// Takes a look at the jobs' logs, each with a number that changes when it is written.
    pub fn observe_logs<'a>(&mut self, logs: impl Iterator<Item = (&'a Path, i64)>, now: Duration) {
        let mut earlier = std::mem::take(&mut self.logs);
        for (path, mark) in logs {
            let new = || Growth { mark, grew_at: now, longest_pause: None, is_silent: false };
            let (path, mut growth) =
                earlier.remove_entry(path).unwrap_or_else(|| (path.to_owned(), new()));
            self.has_log_stopped |= growth.has_just_stopped(mark, now);
            self.logs.insert(path, growth);
        }
    }

    /// Asks for the site's settings, which are needed only once a rest is near.
    pub fn wants(&self) -> Option<Want> {
        if self.quiet_for() < ALERT_FOR {
            return None;
        }
        Some(Want(Query::Settings, Pace::Once))
    }

    /// The pace of the next reading.
    pub fn pace(&self, settings: Option<&ClusterSettings>) -> Pace {
        let Some(settings) = settings else { return Pace::Resting(Duration::ZERO) };
        if self.has_log_stopped {
            return Pace::Resting(Duration::ZERO);
        }
        let mut pause = self.quiet_for().saturating_sub(ALERT_FOR).min(LONGEST_REST);
        // Without accounting, an end that is not seen in the queue is never learnt.
        if !settings.has_accounting {
            pause = pause.min(settings.keeps_jobs_for / 3);
        }
        if let Some(due) = self.limit_at {
            pause = pause.min(due - self.read_at);
        }
        Pace::Resting(pause)
    }

    fn quiet_for(&self) -> Duration {
        self.read_at.saturating_sub(self.changed_at)
    }
}

impl Growth {
    /// Says once, of each silence, that it has outlasted twice the log's longest pause.
    fn has_just_stopped(&mut self, mark: i64, now: Duration) -> bool {
        let pause = now.saturating_sub(self.grew_at);
        if mark != self.mark {
            let remembered = self.longest_pause.unwrap_or_default().mul_f64(PAUSE_KEPT);
            let longest_pause = Some(remembered.max(pause));
            *self = Self { mark, grew_at: now, longest_pause, is_silent: false };
            return false;
        }
        if self.is_silent || self.longest_pause.is_none_or(|usual| pause < usual * 2 + LOG_SLACK) {
            return false;
        }
        self.is_silent = true;
        true
    }
}

/// The time until a running job's limit. It is `None` once that has passed, since a site may let
/// the job run on for long.
fn time_left(job: &Job) -> Option<Duration> {
    if job.state != JobState::Running {
        return None;
    }
    job.time_limit.duration()?.checked_sub(job.elapsed?).filter(|left| !left.is_zero())
}

#[cfg(test)]
mod tests;
