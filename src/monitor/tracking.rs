//! The part of the monitor that watches over the user's own jobs: it keeps the health tracker up to
//! date, and gathers the notifications.

use std::collections::HashSet;
use std::time::Duration;

use super::Monitor;
use super::wait::Wait;
use crate::model::cluster::User;
use crate::model::filter::{Filter, Scope};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::units::{Timestamp, Zone};
use crate::query::Query;
use crate::query::readings::{Depth, Readings};

impl Monitor {
    /// Gives the query that has the paths of the user's logs. Everyone's jobs come without them.
    pub(super) fn own_jobs_query(&self) -> Query {
        match self.filter.scope() {
            Scope::Everyone => Query::Jobs(Scope::Mine),
            scope => Query::Jobs(scope),
        }
    }

    /// Takes in what the reply to `query` has changed, if the monitor has a tracker.
    pub(super) fn watch_over(&mut self, query: &Query, now: Timestamp, uptime: Duration) {
        let is_own = *query == self.own_jobs_query();
        let is_followed = *query == self.jobs_query();
        let Some(tracker) = &mut self.tracker else {
            return;
        };
        let has_failed = self.store.error(query).is_some();
        if is_followed {
            tracker.unsure = has_failed;
        }
        let concern = Concern { filter: &self.filter, wait: self.wait.as_ref(), me: &self.me };
        if is_own && let Some(queue) = self.store.get::<Listing<Job>>(query) {
            let readings = Readings::new(&self.store, &self.me, now, Zone::Local, Depth::Free);
            tracker.observe(concern.among(&queue.rows), &readings);
        }
        let Some(queue) = self.ledger.queue() else {
            return;
        };
        // A row that could not be read may be a job that seems to have gone.
        if (is_followed || matches!(query, Query::Outcomes(_))) && queue.broken_rows == 0 {
            self.pending.extend(self.changes.of_jobs(concern.among(self.ledger.known())));
            let remembered = concern.among(queue.rows.iter().chain(self.ledger.departed()));
            let remembered: HashSet<_> = remembered.map(|job| job.id.key()).collect();
            self.changes.retain(|key| remembered.contains(&key));
        }
        // Only a fresh reading shows that a job with an alert is still running.
        if is_followed && !has_failed {
            if !is_own {
                tracker.keep_to(concern.among(&queue.rows));
            }
            self.pending.extend(self.changes.of_health(tracker.running(), uptime));
        }
        let is_untracked = |job: &Job| {
            job.state == JobState::Running
                && job.uid == Some(self.me.uid)
                && concern.covers(job)
                && !tracker.has(job)
        };
        self.lacks_paths =
            self.filter.scope() == Scope::Everyone && self.ledger.known().any(is_untracked);
    }
}

/// The jobs that the user is told about: those of the wait, or else their own that match the filter.
#[derive(Clone, Copy)]
struct Concern<'a> {
    filter: &'a Filter,
    wait: Option<&'a Wait>,
    me: &'a User,
}

impl Concern<'_> {
    fn covers(self, job: &Job) -> bool {
        match self.wait {
            Some(wait) => wait.watches(job),
            None => job.uid == Some(self.me.uid) && self.filter.matches(job, self.me),
        }
    }

    fn among<'j>(self, jobs: impl IntoIterator<Item = &'j Job>) -> impl Iterator<Item = &'j Job> {
        jobs.into_iter().filter(move |job| self.covers(job))
    }
}
