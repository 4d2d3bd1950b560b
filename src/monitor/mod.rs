//! What is known about the cluster, kept up to date from the poller's replies.
//! Both the dashboard and plain waiting are built on it. It does no I/O.

pub mod health;
pub mod history;
pub mod ledger;
mod memory;
pub mod notifications;
pub mod rest;
mod tracking;
pub mod wait;
mod wrapped;

use std::sync::Arc;
use std::time::Duration;

use self::health::HealthTracker;
use self::notifications::{ChangeDetector, Notification};
use self::rest::Rest;
use crate::insight::health::{Health, Patience};
use crate::insight::why::{Outlook, explain};
use crate::model::backlog::Backlog;
use crate::model::cluster::User;
use crate::model::filter::{Filter, Scope};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::Phase;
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

/// The latest replies, the jobs that are followed, and what to ask next.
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
    changes: ChangeDetector,
    rest: Rest,
    /// What has happened since this was last emptied.
    pub pending: Vec<Notification>,
    pub foreseen: Option<Foreseen>,
}

/// What the next reply, a reading of everyone's jobs, comes to. It has been worked out ahead.
#[derive(Debug)]
pub struct Foreseen {
    /// `None` if those are not the jobs that are followed.
    pub ledger: Option<Ledger>,
    pub backlog: Backlog,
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
            changes: ChangeDetector::default(),
            rest: Rest::default(),
            pending: Vec::new(),
            foreseen: None,
        }
    }

    /// A monitor that waits for the jobs that match the filter to end.
    pub fn waiting(filter: Filter, me: User) -> Self {
        Self { wait: Some(Wait::new(filter.clone(), me.clone())), ..Self::new(filter, me) }
    }

    /// Also reads the logs of the user's running jobs, and gathers notifications.
    pub fn watching(self, patience: Patience) -> Self {
        Self { tracker: Some(HealthTracker::new(patience)), ..self }
    }

    pub fn health(&self, job: &Job) -> Option<&Health> {
        self.tracker.as_ref()?.health(job)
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

    /// Lists what to ask the cluster, and how often.
    pub fn wants(&self) -> Vec<Want> {
        let urgent = self.wait.is_some() || self.filter.scope() == Scope::Mine;
        let pace = if urgent { self.pace() } else { Pace::Attended };
        let mut wants = vec![Want(self.jobs_query(), pace)];
        wants.extend(self.rest.wants());
        let sought = match &self.wait {
            Some(wait) if !wait.to_recall().is_empty() => wait.to_recall().to_vec(),
            _ => self.ledger.sought(),
        };
        if !sought.is_empty() {
            wants.push(Want(Query::Outcomes(sought), pace));
        }
        // What a node has does not change.
        let rule_pace =
            |query: &Query| if *query == Query::Nodes { Pace::Once } else { Pace::Rarely };
        wants.extend(self.limits_wanted.iter().map(|query| Want(query.clone(), rule_pace(query))));
        if let Some(tracker) = &self.tracker {
            wants.extend(tracker.wants());
            if self.lacks_paths {
                wants.push(Want(self.own_jobs_query(), pace));
            }
        }
        wants
    }

    /// How often to read jobs whose end must not be missed.
    fn pace(&self) -> Pace {
        let lingers_for = self.wait.as_ref().and_then(Wait::lingers_for);
        let is_ending = lingers_for.is_some_and(|left| left <= rest::LONGEST_REST);
        let is_recalling = self.wait.as_ref().is_some_and(|wait| !wait.to_recall().is_empty());
        // What may end a wait, or show that a job is gone, has to be a call of the user's own.
        if !self.ledger.is_settled() || is_recalling || is_ending {
            return Pace::Always;
        }
        self.rest.pace(self.store.settings().map(Arc::as_ref))
    }

    /// Takes a reply, and returns what it means for the wait, if there is one.
    pub fn apply(&mut self, update: Update, uptime: Duration) -> Vec<WaitEvent> {
        if let Some(tracker) = &mut self.tracker {
            tracker.apply(&update);
        }
        let query = update.query.clone();
        let now = update.answered.at;
        // Digests are the tracker's alone, and do not go in the store.
        if let Query::Local(Local::Digests(_)) = query {
            if let Ok(Answer::Digests(digests)) = &update.answered.result {
                let written = digests
                    .iter()
                    .map(|(path, digest)| (path.as_path(), digest.modified.timestamp_millis()));
                self.rest.observe_logs(written, uptime);
            }
            self.watch_over(&query, now, uptime);
            return Vec::new();
        }
        let events = self.take(update, uptime);
        if matches!(query, Query::Jobs(_) | Query::Outcomes(_) | Query::Steps(_)) {
            self.watch_over(&query, now, uptime);
        }
        events
    }

    /// Gives a reply to the ledger, the wait and the store, and returns the wait's events.
    fn take(&mut self, update: Update, uptime: Duration) -> Vec<WaitEvent> {
        if let Some(Foreseen { ledger, backlog }) = self.foreseen.take() {
            if let Some(ledger) = ledger {
                self.ledger = ledger;
            }
            self.store.apply_with(update, |_| backlog);
            return Vec::new();
        }
        let now = update.answered.at;
        let bears_on_wait = match (&update.query, &update.answered.result) {
            (Query::Outcomes(asked), result) => {
                self.take_outcomes(asked, result, uptime);
                true
            }
            (query, Ok(answer)) if *query == self.jobs_query() => {
                self.take_queue(&jobs_in(answer), uptime.saturating_sub(update.answered.age));
                true
            }
            (query, _) => self.limits_wanted.contains(query),
        };
        self.store.apply(update);
        if bears_on_wait && let Some(wait) = &mut self.wait {
            let mut events = wait.events(&self.ledger);
            events.extend(self.find_doomed(now));
            return events;
        }
        Vec::new()
    }

    fn take_outcomes(&mut self, asked: &[u32], result: &Result<Answer, Failure>, uptime: Duration) {
        let records = result.as_ref().map(jobs_in);
        let reply = records.as_ref().map(|jobs| &jobs.rows[..]).map_err(|failure| *failure);
        self.ledger.settle(asked, reply, uptime);
        if let Some(wait) = &mut self.wait {
            wait.account(asked, reply, &mut self.ledger, uptime);
        }
    }

    fn take_queue(&mut self, queue: &Arc<Listing<Job>>, uptime: Duration) {
        if let Some(wait) = &mut self.wait {
            self.ledger.observe(Arc::clone(queue), uptime, |job| wait.watches(job));
            wait.observe(&queue.rows, uptime);
            self.rest.observe(queue.rows.iter().filter(|job| wait.watches(job)), uptime);
        } else {
            follow_queue(&mut self.ledger, queue, &self.filter, &self.me, uptime);
            let is_own = |job: &&Job| job.uid == Some(self.me.uid);
            self.rest.observe(queue.rows.iter().filter(is_own), uptime);
        }
    }

    /// Warns of the wait's jobs that can never start. Slurm gives one reason both to a job that
    /// waits for the user's others and to one that is too large.
    fn find_doomed(&mut self, now: Timestamp) -> Vec<WaitEvent> {
        let Some(wait) = &mut self.wait else {
            return Vec::new();
        };
        let readings = Readings::new(&self.store, &self.me, now, Zone::Local, Depth::Full);
        let suspects: Vec<&Job> = self
            .ledger
            .known()
            .filter(|job| wait.watches(job) && waits_at_limit(job))
            .take(EXAMINED)
            .collect();
        let mut events = Vec::new();
        for job in suspects {
            let why = explain(job, &readings);
            if why.outlook == Outlook::Never
                && let Some(warning) = wait.doomed(job.clone(), why.predicate)
            {
                events.push(warning);
            }
        }
        self.limits_wanted = readings.asked();
        self.limits_wanted.retain(tells_a_rule);
        events
    }

    /// Says why there is no point in going on: the jobs have never been read, and never will be.
    pub fn fatal_error(&self) -> Option<&Failure> {
        if self.ledger.queue().is_some() {
            return None;
        }
        self.store.error(&self.jobs_query()).filter(|failure| {
            failure.kind == FailureKind::Setup
                || (self.wait.is_some() && failure.kind != FailureKind::Outage)
        })
    }

    /// Says why the jobs that are known may not be those in the queue.
    pub fn trouble(&self) -> Option<String> {
        if let Some(failure) = self.store.error(&self.jobs_query()) {
            return Some(failure.to_string());
        }
        text::unreadable(self.ledger.queue()?.unreadable(), "squeue")
    }

    pub fn wait_is_over(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.is_over(&self.ledger))
    }

    pub fn report(&self) -> Option<WaitReport> {
        self.wait.as_ref().map(|wait| wait.report(&self.ledger))
    }
}

/// Gives a ledger a reading, where no wait needs every job that has left.
pub fn follow_queue(
    ledger: &mut Ledger,
    queue: &Arc<Listing<Job>>,
    filter: &Filter,
    me: &User,
    uptime: Duration,
) {
    ledger.observe(Arc::clone(queue), uptime, |job| filter.matches(job, me));
    ledger.keep_latest(REMEMBERED);
}

fn jobs_in(answer: &Answer) -> Arc<Listing<Job>> {
    match answer {
        Answer::Jobs(jobs) => Arc::clone(jobs),
        _ => Arc::default(),
    }
}

/// Whether the answer can show that a job will never start. What other jobs hold cannot.
fn tells_a_rule(query: &Query) -> bool {
    matches!(
        query,
        Query::Settings
            | Query::PartitionRules
            | Query::Qos
            | Query::Associations(_)
            | Query::GroupLimits(_)
            | Query::Nodes
    )
}

fn waits_at_limit(job: &Job) -> bool {
    job.phase() == Phase::Waiting
        && job.obstacle().is_none()
        && job
            .reason
            .as_ref()
            .is_some_and(|reason| reason.is_limit() || reason.is_about_one_partition())
}

#[cfg(test)]
mod tests;
