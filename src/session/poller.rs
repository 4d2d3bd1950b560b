//! Keeps asking the queries that are wanted, as seldom as will do.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::query::schedule::Schedule;
use crate::query::schedule::{Timing, Want};
use crate::query::store::{Answered, Update};
use crate::query::{Local, Query};
use crate::source::Source;

/// Data is stale once it is this many of its periods old.
const STALE_AFTER_PERIODS: u32 = 3;

pub struct Poller {
    source: Arc<Source>,
    schedule: Schedule,
    calls: JoinSet<(Query, Answered)>,
}

impl Poller {
    pub fn new(source: Arc<Source>, timing: Timing) -> Self {
        Self { source, schedule: Schedule::new(timing), calls: JoinSet::new() }
    }

    pub fn note_activity(&mut self) {
        self.schedule.note_activity(self.source.clock.uptime());
    }

    /// Whether the query has been wanted lately. If not, its answer need not be kept.
    pub fn remembers(&self, query: &Query) -> bool {
        self.schedule.remembers(query)
    }

    pub fn refresh(&mut self) {
        self.schedule.refresh(|_| true);
    }

    /// For after an action or a launch.
    pub fn refresh_jobs(&mut self) {
        self.schedule.refresh(|query| {
            matches!(query, Query::Jobs(_) | Query::Local(Local::Runs | Local::Run(_)))
        });
    }

    pub fn is_busy(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Starts the wanted queries that are due now, and returns whether there were any.
    pub fn start_due(&mut self, wants: &[Want]) -> bool {
        let before = self.calls.len();
        self.start(wants);
        self.calls.len() > before
    }

    /// Returns when the next one is due.
    fn start(&mut self, wants: &[Want]) -> Option<Duration> {
        let (due, next_due) = self.schedule.start_due(wants, self.source.clock.uptime());
        for query in due {
            let source = Arc::clone(&self.source);
            self.calls.spawn(async move {
                let answered = source.ask(&query).await;
                (query, answered)
            });
        }
        next_due
    }

    /// Starts each wanted query as it falls due, and returns the next reply, or `None` once the
    /// clock's uptime reaches `until`. Dropping the future loses nothing.
    pub async fn next(&mut self, wants: &[Want], until: Duration) -> Option<Update> {
        loop {
            let next_due = self.start(wants);
            let clock = &self.source.clock;
            let may_sleep = self.calls.is_empty() || !clock.is_skipping();
            tokio::select! {
                biased;
                Some(call) = self.calls.join_next() => {
                    let (query, answered) = call.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                    let cause = answered.result.as_ref().err().map(|failure| failure.kind);
                    // A replay comes out the same every time.
                    let jitter = if self.source.is_replay() { 0.0 } else { fastrand::f64() };
                    let period = self.schedule.finish(&query, answered.took, cause, clock.uptime(), jitter);
                    // A recording may have been made at any pace, so its age says nothing.
                    let period = period.filter(|_| !self.source.is_replay());
                    return Some(Update { query, answered, fresh_for: period.map(|period| period * STALE_AFTER_PERIODS) });
                }
                () = clock.sleep_until(next_due.map_or(until, |due| due.min(until))), if may_sleep => {
                    if clock.uptime() >= until {
                        return None;
                    }
                }
            }
        }
    }
}
