//! The time: the machine's, or that of a recording.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use crate::host::system::steady_time;
use crate::model::units::{Timestamp, between};

/// The source of every time that the program shows or waits for.
pub struct Clock {
    began: Duration,
    /// How far it is ahead of this machine's.
    offset: TimeDelta,
    /// The start and the end of the recording, in a replay.
    recorded: Option<(Timestamp, Timestamp)>,
    skipping: AtomicBool,
    skipped_nanos: AtomicU64,
}

impl Clock {
    pub fn real() -> Self {
        Self {
            began: steady_time(),
            offset: TimeDelta::zero(),
            recorded: None,
            skipping: false.into(),
            skipped_nanos: 0.into(),
        }
    }

    /// That of another machine.
    pub fn ahead_by(offset: TimeDelta) -> Self {
        Self { offset, ..Self::real() }
    }

    /// Runs at normal speed from `start`, and stands still at `end`.
    pub fn recorded(start: Timestamp, end: Timestamp) -> Self {
        Self { recorded: Some((start, end)), ..Self::real() }
    }

    /// Makes a recorded clock move only by jumping over each sleep, for output that nobody watches.
    pub fn skip_sleeps(&self) {
        self.skipping.store(self.recorded.is_some(), Relaxed);
    }

    pub fn is_skipping(&self) -> bool {
        self.skipping.load(Relaxed)
    }

    /// The time since the program began. It never steps back.
    pub fn uptime(&self) -> Duration {
        if self.is_skipping() {
            Duration::from_nanos(self.skipped_nanos.load(Relaxed))
        } else {
            steady_time().saturating_sub(self.began)
        }
    }

    /// The time of day. It can jump, so ages and pauses are measured with `steady`.
    pub fn now(&self) -> Timestamp {
        match self.recorded {
            Some((start, _)) => start + self.steady(),
            None => Utc::now() + self.offset,
        }
    }

    /// The uptime, except that it stands still at the end of a recording.
    pub fn steady(&self) -> Duration {
        match self.recorded {
            Some((start, end)) => self.uptime().min(between(start, end)),
            None => self.uptime(),
        }
    }

    /// How long ago the recording ended, if it has.
    pub fn past_the_end(&self) -> Option<Duration> {
        let (start, end) = self.recorded?;
        self.uptime().checked_sub(between(start, end))
    }

    pub async fn sleep_until(&self, uptime: Duration) {
        if self.is_skipping() {
            self.skipped_nanos
                .fetch_max(u64::try_from(uptime.as_nanos()).unwrap_or(u64::MAX), Relaxed);
            tokio::task::yield_now().await;
        } else {
            tokio::time::sleep(uptime.saturating_sub(self.uptime())).await;
        }
    }
}
