//! The loop that keeps asking until something has happened. Everything but the dashboard waits through
//! it, so all of them back off in an outage, say so, and stop at an error that waiting cannot mend.

use std::future::pending;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::timeout;

use super::Session;
use super::poller::Poller;
use crate::host::debug_log::OrLog;
use crate::model::units::{MINUTE, brief};
use crate::monitor::Monitor;
use crate::monitor::wait::WaitEvent;
use crate::query::schedule::Want;
use crate::query::store::{Answered, Reading, Update};
use crate::query::{Answer, Failure, FailureKind, Query};
use crate::text;

/// Follow for as long as it takes.
pub const NO_DEADLINE: Duration = Duration::MAX;

/// How far past its deadline the last reading of a wait may go.
const LAST_LOOK: Duration = Duration::from_secs(3);

/// Whether a follower has seen enough.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    GoOn,
    Done,
}

impl Flow {
    pub fn done_if(is_done: bool) -> Self {
        if is_done { Self::Done } else { Self::GoOn }
    }
}

/// How following ended, if not with an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Followed {
    Done,
    DeadlinePassed,
}

/// Something that waits on the cluster.
pub trait Follower {
    /// The queries to keep asking, as things stand.
    fn wants(&self) -> Vec<Want>;

    /// The query without which it cannot tell when it is done. The loop deals with its failures.
    fn vital(&self) -> Option<Query>;

    /// Takes a reply, good or not.
    fn receive(&mut self, update: Update, uptime: Duration) -> Result<Flow>;

    /// Returns when something other than a reply needs `attend`. It is dropped if a reply comes first.
    /// `busy_since` is when the latest call began, if any is under way.
    async fn wake(&mut self, _busy_since: Option<Duration>) {
        pending().await
    }

    /// Does what `wake` was waiting to do.
    async fn attend(&mut self) -> Result<Flow> {
        Ok(Flow::GoOn)
    }
}

impl Session {
    /// Serves a follower until it is done, or until the clock's uptime reaches `deadline`.
    pub async fn follow(
        &self,
        follower: &mut impl Follower,
        deadline: Duration,
    ) -> Result<Followed> {
        let mut poller = Poller::new(self).for_a_wait();
        let mut vital = Vital::default();
        loop {
            if self.clock().past_the_end().is_some_and(|past| past > 10 * MINUTE) {
                bail!("the recording ends before its jobs do");
            }
            let wants = follower.wants();
            poller.start_due(&wants);
            let busy_since = poller.busy_since();
            let flow = tokio::select! {
                biased;
                update = poller.next(&wants, deadline) => {
                    let Some(update) = update else { return Ok(Followed::DeadlinePassed) };
                    if follower.vital().as_ref() == Some(&update.query)
                        && let Some(change) = vital.note(&update, self.clock().steady())?
                    {
                        self.warn(&change);
                    }
                    follower.receive(update, self.clock().uptime())?
                }
                () = follower.wake(busy_since) => follower.attend().await?,
            };
            if flow == Flow::Done {
                return Ok(Followed::Done);
            }
        }
    }

    /// Keeps a monitor up to date until its wait is over. `report` hears of each reply, with what it meant.
    pub async fn follow_jobs(
        &self,
        monitor: &mut Monitor,
        deadline: Duration,
        mut report: impl FnMut(&mut Monitor, Vec<WaitEvent>) -> Result<()>,
    ) -> Result<Followed> {
        let report = |monitor: &mut Monitor, events| {
            report(monitor, events)?;
            Ok(Flow::done_if(monitor.wait_is_over()))
        };
        self.follow_jobs_until(monitor, deadline, report).await
    }

    /// The same, until `report` has seen enough.
    pub async fn follow_jobs_until(
        &self,
        monitor: &mut Monitor,
        deadline: Duration,
        report: impl FnMut(&mut Monitor, Vec<WaitEvent>) -> Result<Flow>,
    ) -> Result<Followed> {
        self.follow(&mut JobFollower { monitor, report }, deadline).await
    }

    /// Reads the jobs of a wait a last time, since it may have rested up to its deadline.
    pub async fn look_once_more(&self, monitor: &mut Monitor) -> Vec<WaitEvent> {
        let mut events = Vec::new();
        let is_answering = monitor.ledger.queue().is_some() && monitor.trouble().is_none();
        if monitor.wait.is_none() || !is_answering || self.rehearses() {
            return events;
        }
        let look = async {
            events.extend(self.read_into(monitor, monitor.jobs_query()).await);
            // A job is gone only once two readings lack it.
            if !monitor.ledger.is_settled() {
                events.extend(self.read_into(monitor, monitor.jobs_query()).await);
            }
            let sought = monitor.ledger.sought();
            if !sought.is_empty() {
                events.extend(self.read_into(monitor, Query::Outcomes(sought)).await);
            }
        };
        timeout(LAST_LOOK, look).await.or_log("read the queue a last time");
        events
    }

    async fn read_into(&self, monitor: &mut Monitor, query: Query) -> Vec<WaitEvent> {
        let update = self.read(query).await;
        monitor.apply(update, self.clock().uptime())
    }

    /// Repeats one query until `is_done` says so of an answer.
    pub async fn follow_query(
        &self,
        want: Want,
        deadline: Duration,
        is_done: impl FnMut(&Answer) -> bool,
    ) -> Result<Followed> {
        self.follow(&mut QueryFollower { want, is_done }, deadline).await
    }
}

/// How the vital query has fared, so that each change is told once.
#[derive(Default)]
struct Vital {
    reading: Reading,
    told: Option<String>,
}

impl Vital {
    /// Returns what there is to tell the user, or the failure if waiting cannot mend it.
    fn note(&mut self, update: &Update, steady: Duration) -> Result<Option<String>, Failure> {
        let result = update.answered.result.clone();
        self.reading.apply(Answered { result, ..update.answered }, update.fresh_for);
        let trouble = match &self.reading.error {
            Some(failure) if self.is_hopeless(failure, steady) => {
                return Err(failure.clone().about("cannot list the jobs"));
            }
            Some(failure) => Some(failure.to_string()),
            None => text::unreadable(self.reading.unreadable(), "squeue"),
        };
        if trouble == self.told {
            return Ok(None);
        }
        self.told = trouble;
        Ok(Some(match (&self.told, self.reading.stale_age(steady)) {
            (None, _) => "Slurm answers again".into(),
            (Some(what), None) => format!("{what}; still waiting"),
            (Some(what), Some(age)) => {
                format!("the data is stale ({} old): {what}; still waiting", brief(age))
            }
        }))
    }

    fn is_hopeless(&self, failure: &Failure, steady: Duration) -> bool {
        match failure.kind {
            FailureKind::Outage => false,
            // Commands that worked before may be missing for a while, as during an upgrade.
            FailureKind::Setup => self.reading.age(steady).is_none(),
            // The schedule never repeats these.
            FailureKind::Withheld | FailureKind::TooWide | FailureKind::NotRecorded => true,
        }
    }
}

struct JobFollower<'a, F> {
    monitor: &'a mut Monitor,
    report: F,
}

impl<F: FnMut(&mut Monitor, Vec<WaitEvent>) -> Result<Flow>> Follower for JobFollower<'_, F> {
    fn wants(&self) -> Vec<Want> {
        self.monitor.wants()
    }

    fn vital(&self) -> Option<Query> {
        Some(self.monitor.jobs_query())
    }

    fn receive(&mut self, update: Update, uptime: Duration) -> Result<Flow> {
        let events = self.monitor.apply(update, uptime);
        (self.report)(self.monitor, events)
    }
}

struct QueryFollower<F> {
    want: Want,
    is_done: F,
}

impl<F: FnMut(&Answer) -> bool> Follower for QueryFollower<F> {
    fn wants(&self) -> Vec<Want> {
        vec![self.want.clone()]
    }

    fn vital(&self) -> Option<Query> {
        Some(self.want.0.clone())
    }

    fn receive(&mut self, update: Update, _: Duration) -> Result<Flow> {
        Ok(Flow::done_if(update.answered.result.is_ok_and(|answer| (self.is_done)(&answer))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::filter::Scope;
    use crate::model::job::Job;
    use crate::model::listing::Listing;
    use crate::testing::answered;

    /// What is told after each reply, ten seconds apart. `None` stands for a good one.
    fn told(replies: &[Option<FailureKind>]) -> Result<Vec<String>, Failure> {
        let mut vital = Vital::default();
        let mut told = Vec::new();
        for (seconds, reply) in (0..).step_by(10).zip(replies) {
            let result = match *reply {
                Some(kind) => Err(Failure { kind, message: "squeue: no".into() }),
                None => Ok(Listing::<Job>::default().into()),
            };
            let answered = answered(result, seconds);
            let update = Update { query: Query::Jobs(Scope::Mine), answered, fresh_for: None };
            told.extend(vital.note(&update, Duration::from_secs(seconds))?);
        }
        Ok(told)
    }

    #[test]
    fn an_outage_is_told_when_it_begins_and_when_it_ends() {
        let outage = Some(FailureKind::Outage);
        assert_eq!(
            told(&[None, outage, outage, None, None]).unwrap(),
            ["the data is stale (10s old): squeue: no; still waiting", "Slurm answers again"]
        );
    }

    #[test]
    fn a_fault_of_set_up_ends_only_a_wait_that_has_never_had_an_answer() {
        let missing = Some(FailureKind::Setup);
        assert_eq!(told(&[missing]).unwrap_err().message, "cannot list the jobs: squeue: no");
        assert_eq!(told(&[None, missing]).unwrap().len(), 1);
    }

    #[test]
    fn a_failure_that_is_never_asked_again_ends_the_wait() {
        assert!(told(&[None, Some(FailureKind::Withheld)]).is_err());
    }
}
