//! Keeps asking the queries that are wanted, as seldom as will do. Only the follow loop and the
//! dashboard hold a poller.

use std::panic;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Session;
use crate::host::link::{Link, LinkState};
use crate::model::units::Timestamp;
use crate::query::reuse::{Purpose, Reuse};
use crate::query::schedule::{Schedule, Want};
use crate::query::store::{Answered, Update};
use crate::query::{Local, Query};
use crate::source::Source;

/// Data is stale once it is this many of its periods old.
const STALE_AFTER_PERIODS: u32 = 3;

/// A schedule, and the calls that it has under way.
pub struct Poller {
    source: Arc<Source>,
    schedule: Schedule,
    calls: JoinSet<(Query, Answered)>,
    last_start: Duration,
    /// When the wait began, if this serves one.
    since: Option<Timestamp>,
    link: Option<watch::Receiver<LinkState>>,
}

impl Poller {
    pub fn new(session: &Session) -> Self {
        Self {
            source: Arc::clone(&session.source),
            schedule: Schedule::new(session.timing),
            calls: JoinSet::new(),
            last_start: Duration::ZERO,
            since: None,
            link: session.link().map(Link::watch),
        }
    }

    /// Takes no reading of jobs from before now, since one may lack a job that has just been submitted.
    pub fn for_a_wait(self) -> Self {
        Self { since: Some(self.source.clock.now()), ..self }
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

    /// Starts the schedule over, after the program has been stopped.
    pub fn start_over(&mut self) {
        self.schedule.start_over();
    }

    /// Makes the queries of jobs and runs due, after an action or a launch.
    pub fn refresh_jobs(&mut self) {
        self.schedule.refresh(|query| {
            matches!(query, Query::Jobs(_) | Query::Local(Local::Runs | Local::Run(_)))
        });
    }

    /// When the latest call began, if any is under way.
    pub(super) fn busy_since(&self) -> Option<Duration> {
        if self.calls.is_empty() { None } else { Some(self.last_start) }
    }

    /// Starts the wanted queries that are due now, and returns when the next one is.
    pub(super) fn start_due(&mut self, wants: &[Want]) -> Option<Duration> {
        let now = self.source.clock.uptime();
        let (due, next_due) = self.schedule.start_due(wants, now);
        for query in due {
            self.last_start = now;
            let source = Arc::clone(&self.source);
            let reuse = self.reuse(&query);
            self.calls.spawn(async move {
                let answered = match query {
                    // After some failures, a job's outcome is taken to be beyond learning.
                    Query::Outcomes(_) => source.ask_through_loss(&query, reuse).await,
                    _ => source.ask(&query, reuse).await,
                };
                (query, answered)
            });
        }
        next_due
    }

    fn reuse(&self, query: &Query) -> Reuse {
        let reuse = self.schedule.reuse(query);
        if self.since.is_none() || !matches!(query, Query::Jobs(_) | Query::Outcomes(_)) {
            return reuse;
        }
        // What is on screen in a wait is also what ends it.
        let purpose =
            if reuse.purpose == Purpose::Display { Purpose::Watch } else { reuse.purpose };
        Reuse { since: self.since, purpose, ..reuse }
    }

    /// Starts each wanted query as it falls due, and returns the next reply, or `None` once the
    /// clock's uptime reaches `until`. Dropping the future loses nothing.
    pub async fn next(&mut self, wants: &[Want], until: Duration) -> Option<Update> {
        loop {
            let wake_at = self.start_due(wants).map_or(until, |due| due.min(until));
            let clock = &self.source.clock;
            let may_sleep = self.calls.is_empty() || !clock.is_skipping();
            tokio::select! {
                biased;
                Some(call) = self.calls.join_next() => {
                    let (query, answered) =
                        call.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()));
                    return Some(self.finish(query, answered));
                }
                // A link's loss shows at once, and so does its return.
                Some(()) = async { self.link.as_mut()?.changed().await.ok() } => self.refresh(),
                () = clock.sleep_until(wake_at), if may_sleep => {
                    if clock.uptime() >= until {
                        return None;
                    }
                }
            }
        }
    }

    fn finish(&mut self, query: Query, answered: Answered) -> Update {
        let failure = answered.result.as_ref().err().map(|failure| failure.kind);
        let now = self.source.clock.uptime();
        // A replay comes out the same every time. It may have been made at any pace, so its age says nothing.
        if self.source.is_replay() {
            self.schedule.finish(&query, answered.took, failure, now, 0.0);
            return Update { query, answered, fresh_for: None };
        }
        let period = self.schedule.finish(&query, answered.took, failure, now, fastrand::f64());
        self.schedule.note_reading(&query, answered.began(), answered.age);
        let fresh_for = period.map(|period| answered.age + period * STALE_AFTER_PERIODS);
        Update { query, answered, fresh_for }
    }
}
