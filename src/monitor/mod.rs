//! What is known about the cluster, kept up to date from the poller's replies.
//! The dashboard and plain waiting are two faces of it. It does no I/O.

pub mod health;
pub mod history;
pub mod ledger;
pub mod notifications;
pub mod wait;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use self::health::HealthTracker;
use self::notifications::{ChangeDetector, Notification};
use crate::insight::health::Health;
use crate::insight::why::{Outlook, explain};
use crate::model::cluster::User;
use crate::model::filter::{Filter, Scope};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::model::state::{JobState, Phase};
use crate::model::units::{Timestamp, Zone};
use crate::monitor::ledger::Ledger;
use crate::monitor::wait::{Wait, WaitEvent, WaitReport};
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want};
use crate::query::store::{Store, Update};
use crate::query::{Answer, Failure, FailureKind, Local, Query};
use crate::text;

/// How many jobs that have left the queue stay in view, when no wait needs them all.
const REMEMBERED: usize = 1000;

/// How many jobs at a limit are compared with it at each poll.
const EXAMINED: usize = 200;

#[derive(Debug)]
pub struct Monitor {
    pub store: Store,
    pub ledger: Ledger,
    pub me: User,
    /// The jobs that are followed as they leave the queue.
    filter: Filter,
    pub wait: Option<Wait>,
    /// What it takes to tell whether the waiting jobs can ever start.
    limits_wanted: Vec<Query>,
    pub tracker: Option<HealthTracker>,
    /// One of the user's jobs runs that has been seen only among everyone's.
    lacks_paths: bool,
    news: ChangeDetector,
    /// What has happened since this was last emptied.
    pub pending: Vec<Notification>,
}

impl Monitor {
    pub fn new(filter: Filter, me: User) -> Self {
        Self {
            store: Store::default(),
            ledger: Ledger::default(),
            me,
            filter,
            wait: None,
            limits_wanted: Vec::new(),
            tracker: None,
            lacks_paths: false,
            news: ChangeDetector::default(),
            pending: Vec::new(),
        }
    }

    pub fn waiting(filter: Filter, me: User) -> Self {
        Self { wait: Some(Wait::new(filter.clone(), me.clone())), ..Self::new(filter, me) }
    }

    /// Also reads the logs of the user's running jobs, and gathers news.
    pub fn watching(self, stall_after: Duration) -> Self {
        Self { tracker: Some(HealthTracker::new(stall_after)), ..self }
    }

    pub fn health(&self, job: &Job) -> Option<&Health> {
        self.tracker.as_ref()?.health(job)
    }

    /// Everyone's jobs come without the paths of their logs.
    fn own_jobs_query(&self) -> Query {
        Query::Jobs(
            Some(self.filter.scope())
                .filter(|scope| *scope != Scope::Everyone)
                .unwrap_or(Scope::Mine),
        )
    }

    fn concerns_user(filter: &Filter, wait: Option<&Wait>, me: &User, job: &Job) -> bool {
        wait.map_or_else(
            || job.uid == Some(me.uid) && filter.matches(job, me),
            |wait| wait.watches(job),
        )
    }

    fn watch_over(&mut self, query: &Query, now: Timestamp, uptime: Duration) {
        let (is_own, is_followed) = (*query == self.own_jobs_query(), *query == self.jobs_query());
        let Self { tracker: Some(tracker), store, ledger, filter, wait, me, news, pending, .. } =
            self
        else {
            return;
        };
        if is_followed {
            tracker.unsure = store.error(query).is_some();
        }
        let concerns = |job: &&Job| Self::concerns_user(filter, wait.as_ref(), me, job);
        if let Some(queue) = store.get::<Listing<Job>>(query).filter(|_| is_own) {
            tracker.observe(
                queue.rows.iter().filter(concerns),
                &Readings::new(store, me, now, Zone::Local, Depth::Free),
            );
        }
        // A row that could not be read may be a job that seems to have gone.
        if (is_followed || matches!(query, Query::Outcomes(_)))
            && ledger.queue().is_some_and(|queue| queue.broken_rows == 0)
        {
            pending.extend(news.of_jobs(ledger.known().filter(concerns)));
            let queued = ledger.queue().into_iter().flat_map(|queue| &queue.rows);
            let known: HashSet<_> =
                queued.chain(ledger.departed()).filter(concerns).map(|job| job.id.key()).collect();
            news.retain(|key| known.contains(&key));
        }
        // Only a fresh reading shows that a job with an alert is still running.
        if let Some(queue) = ledger.queue().filter(|_| is_followed && store.error(query).is_none())
        {
            if !is_own {
                tracker.keep_to(queue.rows.iter().filter(concerns));
            }
            pending.extend(news.of_health(tracker.running(), uptime));
        }
        let is_new = |job: &Job| {
            job.state == JobState::Running
                && job.uid == Some(me.uid)
                && concerns(&job)
                && !tracker.has(job)
        };
        self.lacks_paths = filter.scope() == Scope::Everyone && ledger.known().any(is_new);
    }

    /// Follows other jobs from now on. A wait keeps to those that it began with.
    pub fn follow(&mut self, filter: Filter) {
        if self.wait.is_none() {
            self.filter = filter;
        }
    }

    pub fn jobs_query(&self) -> Query {
        Query::Jobs(self.filter.scope())
    }

    pub fn wants(&self) -> Vec<Want> {
        let urgent = self.wait.is_some() || self.filter.scope() == Scope::Mine;
        let pace = if urgent { Pace::Always } else { Pace::Attended };
        let to_recall =
            self.wait.as_ref().map(|wait| wait.to_recall().to_vec()).filter(|ids| !ids.is_empty());
        let sought = to_recall.unwrap_or_else(|| self.ledger.sought());
        let outcomes = (!sought.is_empty()).then_some(Want(Query::Outcomes(sought), pace));
        let limits = self.limits_wanted.iter().map(|query| Want(query.clone(), Pace::Rarely));
        let mut wants: Vec<Want> =
            std::iter::once(Want(self.jobs_query(), pace)).chain(outcomes).chain(limits).collect();
        if let Some(tracker) = &self.tracker {
            wants.extend(tracker.wants());
            wants.extend(self.lacks_paths.then(|| Want(self.own_jobs_query(), pace)));
        }
        wants
    }

    /// Takes a reply, and returns what it means for the wait, if there is one.
    pub fn apply(&mut self, update: Update, uptime: Duration) -> Vec<WaitEvent> {
        let (query, at) = (update.query.clone(), update.answered.at);
        self.tracker.iter_mut().for_each(|tracker| tracker.apply(&update));
        let events = if let Query::Local(Local::Digests(_)) = query {
            Vec::new()
        } else {
            self.take(update, uptime)
        };
        if matches!(
            query,
            Query::Jobs(_) | Query::Outcomes(_) | Query::Steps(_) | Query::Local(Local::Digests(_))
        ) {
            self.watch_over(&query, at, uptime);
        }
        events
    }

    fn take(&mut self, update: Update, uptime: Duration) -> Vec<WaitEvent> {
        let at = update.answered.at;
        let jobs = update.answered.result.as_ref().map(|answer| match answer {
            Answer::Jobs(jobs) => Arc::clone(jobs),
            _ => Arc::default(),
        });
        match (&update.query, jobs) {
            (Query::Outcomes(asked), reply) => {
                let reply = reply.as_ref().map(|jobs| &jobs.rows[..]).map_err(|failure| *failure);
                self.ledger.settle(asked, reply, uptime);
                if let Some(wait) = &mut self.wait {
                    wait.account(asked, reply, &mut self.ledger, uptime);
                }
                self.store.apply(update);
            }
            (query, Ok(queue)) if *query == self.jobs_query() => {
                let Self { ledger, wait, filter, me, .. } = self;
                ledger.observe(Arc::clone(&queue), uptime, |job| match &*wait {
                    Some(wait) => wait.watches(job),
                    None => filter.matches(job, me),
                });
                match wait {
                    Some(wait) => wait.observe(&queue.rows),
                    None => ledger.keep_latest(REMEMBERED),
                }
                self.store.apply(update);
            }
            (query, _) => {
                let relevant = self.limits_wanted.contains(query);
                self.store.apply(update);
                if !relevant {
                    return Vec::new();
                }
            }
        }
        let events = self.wait.as_mut().map(|wait| wait.events(&self.ledger)).unwrap_or_default();
        [events, self.find_doomed(at)].concat()
    }

    /// Slurm gives one reason both to a job that waits for the user's others and to one that is too large.
    fn find_doomed(&mut self, now: Timestamp) -> Vec<WaitEvent> {
        let Some(wait) = &mut self.wait else {
            return Vec::new();
        };
        let readings = Readings::new(&self.store, &self.me, now, Zone::Local, Depth::Glance);
        let at_limit = |job: &&Job| {
            job.phase() == Phase::Waiting
                && job.obstacle().is_none()
                && job.reason.as_ref().is_some_and(Reason::is_limit)
        };
        let suspects: Vec<&Job> = self
            .ledger
            .known()
            .filter(|job| wait.watches(job))
            .filter(at_limit)
            .take(EXAMINED)
            .collect();
        let explained = suspects
            .into_iter()
            .map(|job| (job, explain(job, &readings)))
            .filter(|(_, why)| why.outlook == Outlook::Never);
        let events =
            explained.filter_map(|(job, why)| wait.doomed(job.clone(), why.predicate)).collect();
        self.limits_wanted = readings
            .asked()
            .into_iter()
            .filter(|query| !matches!(query, Query::Jobs(_) | Query::Backlog))
            .collect();
        events
    }

    /// Why there is no point in going on: the jobs have never been read, and never will be.
    pub fn fatal_error(&self) -> Option<&Failure> {
        let failure =
            self.store.error(&self.jobs_query()).filter(|_| self.ledger.queue().is_none())?;
        (failure.kind == FailureKind::Setup
            || (self.wait.is_some() && failure.kind != FailureKind::Outage))
            .then_some(failure)
    }

    /// Why the jobs that are known may not be those in the queue.
    pub fn trouble(&self) -> Option<String> {
        let failure = self.store.error(&self.jobs_query()).map(ToString::to_string);
        failure.or_else(|| text::unreadable(self.ledger.queue()?.unreadable(), "squeue"))
    }

    pub fn wait_is_over(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.is_over(&self.ledger))
    }

    pub fn report(&self) -> Option<WaitReport> {
        self.wait.as_ref().map(|wait| wait.report(&self.ledger))
    }
}

#[cfg(test)]
mod tests;
