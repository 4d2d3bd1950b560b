//! Asking once, for commands and launches, as opposed to polling.

pub mod act;
pub mod poller;
pub mod shell;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::task::JoinSet;

use crate::host::journal;
use crate::insight::failures;
use crate::insight::failures::{Causes, FailureGroup, Member};
use crate::insight::run;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::monitor::health::HealthTracker;
use crate::query::readings::{Depth, Lookup, Readings};
use crate::query::schedule::{Pace, Timing, Want};
use crate::query::store::{Answered, Store, Update};
use crate::query::{FailureKind, Query};
use crate::session::poller::Poller;
use crate::source::Source;

impl Source {
    /// Asks each query once. Those of different kinds are asked at the same time.
    pub async fn fetch(
        self: &Arc<Self>,
        store: &mut Store,
        queries: impl IntoIterator<Item = Query>,
    ) {
        let mut lanes: Vec<Vec<Query>> = Vec::new();
        for query in queries {
            let is_command = !matches!(query, Query::Local(_));
            match lanes.iter_mut().find(|lane| is_command && lane[0].shares_lane_with(&query)) {
                Some(lane) => lane.push(query),
                None => lanes.push(vec![query]),
            }
        }
        let calls: JoinSet<_> =
            lanes.into_iter().map(|lane| Arc::clone(self).in_turn(lane)).collect();
        calls.join_all().await.into_iter().flatten().for_each(|update| store.apply(update));
    }

    /// An outage is met only once, since each call may take a minute to fail.
    async fn in_turn(self: Arc<Self>, queries: Vec<Query>) -> Vec<Update> {
        let mut updates: Vec<Update> = Vec::new();
        for query in queries {
            let answered = match updates.last().map(|last| &last.answered) {
                Some(last @ Answered { result: Err(failure), .. })
                    if failure.kind == FailureKind::Outage =>
                {
                    Answered { result: Err(failure.clone()), ..*last }
                }
                _ => self.ask(&query).await,
            };
            updates.push(Update { query, answered, fresh_for: None });
        }
        updates
    }

    /// Works out an answer, fetching whatever it turns out to need.
    pub async fn answer<T>(
        self: &Arc<Self>,
        store: &mut Store,
        work_out: impl Fn(&Readings<'_>) -> T,
    ) -> T {
        self.answer_at(Depth::Full, store, work_out).await
    }

    async fn answer_at<T>(
        self: &Arc<Self>,
        depth: Depth,
        store: &mut Store,
        work_out: impl Fn(&Readings<'_>) -> T,
    ) -> T {
        loop {
            let missing: Vec<Query> = {
                let readings = Readings::new(store, &self.user, self.clock.now(), self.zone, depth);
                let answer = work_out(&readings);
                let missing: Vec<Query> = readings
                    .asked()
                    .into_iter()
                    .filter(|query| store.reading(query).is_none())
                    .collect();
                if missing.is_empty() {
                    return answer;
                }
                missing
            };
            self.fetch(store, missing).await;
        }
    }

    /// The rows of a job, from the queue or else from accounting. There is at least one.
    pub async fn find(self: &Arc<Self>, store: &mut Store, id: &JobId) -> Result<Vec<Job>> {
        let find = |readings: &Readings<'_>| match readings.find(id) {
            Lookup::Found(rows) => Ok(rows),
            Lookup::Unknown => Err(anyhow!("there is no job {id}, in the queue or in accounting")),
            Lookup::Unavailable(why)
                if readings.store.reading(&Query::Record(id.clone())).is_some() =>
            {
                Err(anyhow!("job {id} is not in the queue, and accounting cannot be asked: {why}"))
            }
            Lookup::Unavailable(why) => Err(anyhow!("cannot look for job {id}: {why}")),
        };
        self.answer(store, find).await
    }

    /// The failures among the members, by cause. Only a few logs are held at a time.
    pub async fn failures(self: &Arc<Self>, members: &[Member<'_>]) -> Vec<FailureGroup> {
        let (failed, mut causes): (Vec<&Member<'_>>, _) =
            (members.iter().filter(|member| member.has_failed()).collect(), Causes::new());
        for some in failed.chunks(16) {
            let find = |readings: &Readings<'_>| -> Vec<_> {
                some.iter()
                    .map(|member| (member.job.id.clone(), failures::cause(member.job, readings)))
                    .collect()
            };
            causes.extend(self.answer_at(Depth::Glance, &mut Store::default(), find).await);
        }
        failures::groups(members, &causes)
    }

    /// One look at how the user's jobs among these are doing. They must have their details.
    pub async fn look_over(
        self: &Arc<Self>,
        jobs: &[&Job],
        stall_after: Duration,
        memory: bool,
    ) -> HealthTracker {
        let (mut tracker, store) = (HealthTracker::new(stall_after), Store::default());
        {
            let readings =
                Readings::new(&store, &self.user, self.clock.now(), self.zone, Depth::Free);
            tracker.observe(jobs.iter().copied(), &readings);
            tracker.also_read(jobs.iter().copied(), &readings);
        }
        for query in
            tracker.memory_queries().into_iter().filter(|_| memory).chain(tracker.logs_query())
        {
            tracker.apply(&Update { answered: self.ask(&query).await, query, fresh_for: None });
        }
        tracker
    }

    /// Where a run's jobs stand. Outcomes that are new are added to its journal.
    pub async fn run_status(self: &Arc<Self>, id: &str) -> Result<run::RunStatus> {
        self.run_status_in(&mut Store::default(), id).await
    }

    async fn run_status_in(
        self: &Arc<Self>,
        store: &mut Store,
        id: &str,
    ) -> Result<run::RunStatus> {
        let status =
            self.answer(store, |readings| run::status(run::load(id, readings)?, readings)).await?;
        if !self.is_replay() {
            journal::keep_outcomes(id, &status.new_outcomes);
        }
        Ok(status)
    }

    /// The same, through an outage, of which `warn` hears once.
    pub async fn await_run_status(
        self: &Arc<Self>,
        id: &str,
        timing: Timing,
        warn: impl FnOnce(&str),
    ) -> Result<run::RunStatus> {
        let (mut poller, mut warn) = (Poller::new(Arc::clone(self), timing), Some(warn));
        let wants = [Want(Query::Jobs(Scope::Mine), Pace::Always)];
        let mut store = Store::default();
        while let Some(update) = poller.next(&wants, Duration::MAX).await {
            match &update.answered.result {
                Err(failure) if failure.kind == FailureKind::Outage && !self.is_replay() => {
                    warn.take().into_iter().for_each(|warn| warn(&failure.message));
                }
                _ => {
                    store.apply(update);
                    break;
                }
            }
        }
        self.run_status_in(&mut store, id).await
    }
}
