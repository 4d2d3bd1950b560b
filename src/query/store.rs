//! The last good answer to each query, with its age and the latest error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::FailureKind;
use crate::model::backlog::Backlog;
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::{Node, NodeGroup};
use crate::model::units::{MINUTE, Timestamp};
use crate::query::{Answer, Failure, Payload, Query};

/// What came of one call, and when.
#[derive(Debug)]
pub struct Answered {
    pub result: Result<Answer, Failure>,
    /// When Slurm gave it.
    pub at: Timestamp,
    /// When it came here, on the clock that never jumps.
    pub steady: Duration,
    pub took: Duration,
    /// How old it was by then, if another process made the call.
    pub age: Duration,
}

impl Answered {
    /// When the call began.
    pub fn began(&self) -> Timestamp {
        self.at - self.took
    }
}

/// A reply, on its way to the store.
#[derive(Debug)]
pub struct Update {
    pub query: Query,
    pub answered: Answered,
    /// How long a good answer stays fresh; `None` if it never goes stale by age.
    pub fresh_for: Option<Duration>,
}

/// A query's last good answer, and the error that has come since, if any.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    good: Option<GoodAnswer>,
    /// When the call for the good answer began.
    pub asked: Option<Timestamp>,
    fresh_for: Option<Duration>,
    pub error: Option<Failure>,
}

/// An answer, with what it takes to tell its age.
#[derive(Debug, Clone)]
struct GoodAnswer {
    answer: Answer,
    /// When it came, on the steady clock.
    came: Duration,
    /// How old it was by then.
    first_age: Duration,
}

impl Reading {
    pub fn apply(&mut self, answered: Answered, fresh_for: Option<Duration>) {
        let asked = Some(answered.began());
        match answered.result {
            Ok(answer) => {
                let good =
                    Some(GoodAnswer { answer, came: answered.steady, first_age: answered.age });
                *self = Self { good, asked, fresh_for, error: None };
            }
            Err(failure) => self.error = Some(failure),
        }
    }

    pub fn value<T: Payload>(&self) -> Option<&Arc<T>> {
        T::within(&self.good.as_ref()?.answer)
    }

    pub fn unreadable(&self) -> usize {
        self.good.as_ref().and_then(|good| good.answer.rows()).map_or(0, |(_, lost)| lost)
    }

    pub fn age(&self, steady: Duration) -> Option<Duration> {
        self.good.as_ref().map(|good| steady.saturating_sub(good.came) + good.first_age)
    }

    /// The age of data that can no longer be trusted to be current.
    pub fn stale_age(&self, steady: Duration) -> Option<Duration> {
        self.age(steady)
            .filter(|age| self.error.is_some() || self.fresh_for.is_some_and(|limit| *age >= limit))
    }
}

/// The reading of each query that has been asked.
#[derive(Debug, Clone, Default)]
pub struct Store {
    readings: HashMap<Query, Reading>,
}

impl Store {
    pub fn apply(&mut self, update: Update) {
        self.apply_with(update, Backlog::of);
    }

    /// The same, with another way to count the backlog.
    pub fn apply_with(&mut self, update: Update, count: impl FnOnce(&[Job]) -> Backlog) {
        let Update { query, answered, fresh_for } = update;
        // Everyone's jobs hold the backlog too, which saves asking for it.
        if let (Query::Jobs(Scope::Everyone), Ok(Answer::Jobs(jobs))) = (&query, &answered.result)
            && jobs.broken_rows == 0
        {
            let backlog = Answered { result: Ok(count(&jobs.rows).into()), ..answered };
            self.readings
                .entry(Query::Backlog)
                .or_default()
                .apply(backlog, fresh_for.map(|limit| limit.max(3 * MINUTE)));
        }
        self.readings.entry(query).or_default().apply(answered, fresh_for);
    }

    pub fn retain(&mut self, keep: impl Fn(&Query) -> bool) {
        self.readings.retain(|query, _| keep(query));
    }

    /// Whether any of its answers was asked for before this time.
    pub fn has_any_before(&self, time: Timestamp) -> bool {
        self.readings.values().any(|reading| reading.asked.is_some_and(|asked| asked < time))
    }

    pub fn reading(&self, query: &Query) -> Option<&Reading> {
        self.readings.get(query)
    }

    /// The last good answer.
    pub fn get<T: Payload>(&self, query: &Query) -> Option<&Arc<T>> {
        self.reading(query)?.value()
    }

    pub fn error(&self, query: &Query) -> Option<&Failure> {
        self.reading(query)?.error.as_ref()
    }

    /// The last good answer, or else why there is none.
    pub fn require<T: Payload>(&self, query: &Query) -> Result<&Arc<T>, Failure> {
        self.get(query).ok_or_else(|| self.failure(query))
    }

    /// Why a query has no answer. One that is still on its way counts as an outage.
    pub fn failure(&self, query: &Query) -> Failure {
        let kind = self.error(query).map_or(FailureKind::Outage, |failure| failure.kind);
        Failure { kind, message: self.why_missing(query).to_owned() }
    }

    pub fn why_missing(&self, query: &Query) -> &str {
        self.error(query).map_or("no reply yet", |failure| &failure.message)
    }

    pub fn jobs(&self, scope: &Scope) -> Option<&Arc<Listing<Job>>> {
        self.get(&Query::Jobs(scope.clone()))
    }

    pub fn partitions(&self) -> Option<&Arc<Listing<NodeGroup>>> {
        self.get(&Query::Partitions)
    }

    pub fn nodes(&self) -> Option<&Arc<Listing<Node>>> {
        self.get(&Query::Nodes)
    }

    pub fn settings(&self) -> Option<&Arc<ClusterSettings>> {
        self.get(&Query::Settings)
    }

    /// The waiting jobs, unless their counts would be too low because the site hides jobs.
    pub fn visible_backlog(&self) -> Result<&Backlog, &str> {
        if self.hides_jobs() {
            return Err(PRIVATE_JOBS);
        }
        self.get(&Query::Backlog).map(Arc::as_ref).ok_or_else(|| self.why_missing(&Query::Backlog))
    }

    pub fn hides_jobs(&self) -> bool {
        self.settings().is_some_and(|settings| settings.private_jobs)
    }
}

pub const PRIVATE_JOBS: &str = "this site keeps other users' jobs private";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::FailureKind;
    use crate::testing::answered;

    fn apply(store: &mut Store, seconds: u64, result: Result<Answer, Failure>) {
        let answered = answered(result, seconds);
        store.apply(Update {
            query: Query::Backlog,
            answered,
            fresh_for: Some(Duration::from_secs(15)),
        });
    }

    #[test]
    fn data_goes_stale_by_age_or_by_a_failed_poll_and_is_kept() {
        let mut store = Store::default();
        let stale = |store: &Store, now| {
            store
                .reading(&Query::Backlog)
                .unwrap()
                .stale_age(Duration::from_secs(now))
                .map(|age| age.as_secs())
        };
        apply(&mut store, 0, Ok(Answer::Backlog(Arc::default())));
        assert_eq!((stale(&store, 14), stale(&store, 15)), (None, Some(15)));
        apply(&mut store, 5, Err(Failure { kind: FailureKind::Outage, message: "down".into() }));
        assert_eq!(stale(&store, 6), Some(6));
        assert!(store.visible_backlog().is_ok());
        apply(&mut store, 10, Ok(Answer::Backlog(Arc::default())));
        assert_eq!(stale(&store, 11), None);
    }
}
