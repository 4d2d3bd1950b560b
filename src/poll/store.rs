//! The last good answer to each query, with its age and the latest error.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::cluster::{Backlog, Settings};
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::NodeGroup;
use crate::model::units::{MINUTE, Timestamp, between};
use crate::scheduler::{Answer, Failure, Query};
use crate::source::Answered;

#[derive(Debug)]
pub struct Update {
    pub query: Query,
    pub answered: Answered,
    /// How long a good answer stays fresh; `None` if it never goes stale by age.
    pub fresh_for: Option<Duration>,
}

#[derive(Debug, Default)]
pub struct Reading {
    good: Option<(Answer, Timestamp)>,
    fresh_for: Option<Duration>,
    pub error: Option<Failure>,
}

impl Reading {
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        self.good.as_ref().map(|(_, at)| between(*at, now))
    }

    /// The age of data that can no longer be trusted to be current.
    pub fn stale_age(&self, now: Timestamp) -> Option<Duration> {
        self.age(now)
            .filter(|age| self.error.is_some() || self.fresh_for.is_some_and(|limit| *age >= limit))
    }
}

#[derive(Debug, Default)]
pub struct Store {
    readings: HashMap<Query, Reading>,
}

/// Declares a getter for the last good answer to one query.
macro_rules! getter {
    ($name:ident($($argument:ident: $type:ty)?) = $query:expr => $variant:ident($answer:ty)) => {
        pub fn $name(&self, $($argument: $type)?) -> Option<&Arc<$answer>> {
            match &self.reading(&$query)?.good {
                Some((Answer::$variant(answer), _)) => Some(answer),
                _ => None,
            }
        }
    };
}

impl Store {
    pub fn apply(&mut self, update: Update) {
        let good = |answer, fresh_for| Reading {
            good: Some((answer, update.answered.at)),
            fresh_for,
            error: None,
        };
        match update.answered.result {
            Ok(answer) => {
                // Everyone's jobs hold the backlog too, which saves asking for it.
                if let (Query::Jobs(Scope::Everyone), Answer::Jobs(jobs)) = (&update.query, &answer)
                {
                    let backlog = Answer::Backlog(Arc::new(Backlog::of(&jobs.rows)));
                    self.readings.insert(
                        Query::Backlog,
                        good(backlog, update.fresh_for.map(|limit| limit.max(3 * MINUTE))),
                    );
                }
                self.readings.insert(update.query, good(answer, update.fresh_for));
            }
            Err(failure) => self.readings.entry(update.query).or_default().error = Some(failure),
        }
    }

    pub fn reading(&self, query: &Query) -> Option<&Reading> {
        self.readings.get(query)
    }

    pub fn error(&self, query: &Query) -> Option<&Failure> {
        self.reading(query)?.error.as_ref()
    }

    pub fn why_missing(&self, query: &Query) -> &str {
        self.error(query).map_or("no reply yet", |failure| &failure.message)
    }

    /// The counts of waiting jobs, unless they would be too low because the site hides jobs.
    pub fn visible_backlog(&self) -> Result<&Backlog, &str> {
        if self.settings().is_some_and(|settings| settings.private_jobs) {
            return Err("this site keeps other users' jobs private");
        }
        self.backlog().map(Arc::as_ref).ok_or_else(|| self.why_missing(&Query::Backlog))
    }

    getter!(jobs(scope: &Scope) = Query::Jobs(scope.clone()) => Jobs(Listing<Job>));
    getter!(partitions() = Query::Partitions => Partitions(Listing<NodeGroup>));
    getter!(backlog() = Query::Backlog => Backlog(Backlog));
    getter!(settings() = Query::Settings => Settings(Settings));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::Cause;
    use crate::testing::at;

    fn apply(store: &mut Store, seconds: i64, result: Result<Answer, Failure>) {
        let answered = Answered { result, at: at(seconds), took: Duration::ZERO };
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
            store.reading(&Query::Backlog).unwrap().stale_age(at(now)).map(|age| age.as_secs())
        };
        apply(&mut store, 0, Ok(Answer::Backlog(Arc::default())));
        assert_eq!((stale(&store, 14), stale(&store, 15)), (None, Some(15)));
        apply(&mut store, 5, Err(Failure { cause: Cause::Outage, message: "down".into() }));
        assert_eq!(stale(&store, 6), Some(6));
        assert!(store.backlog().is_some());
        apply(&mut store, 10, Ok(Answer::Backlog(Arc::default())));
        assert_eq!(stale(&store, 11), None);
    }
}
