//! Asking once. A question is a function of `Readings`; it is called, what it found missing is
//! fetched, and it is called again.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::Session;
use crate::query::readings::{Depth, Readings};
use crate::query::store::{Answered, Store, Update};
use crate::query::{FailureKind, Query};
use crate::source::Source;

impl Session {
    /// Answers a question from fresh readings.
    pub async fn ask<T>(&self, question: impl Fn(&Readings<'_>) -> T) -> T {
        self.ask_with(&mut Store::default(), question).await
    }

    /// Answers a question from the readings in `store`, and adds those that it lacks.
    pub async fn ask_with<T>(&self, store: &mut Store, question: impl Fn(&Readings<'_>) -> T) -> T {
        self.ask_to(Depth::Full, store, question).await
    }

    pub(super) async fn ask_to<T>(
        &self,
        depth: Depth,
        store: &mut Store,
        question: impl Fn(&Readings<'_>) -> T,
    ) -> T {
        loop {
            let missing = {
                let readings = self.readings(store, depth);
                let answer = question(&readings);
                let mut missing = readings.asked();
                missing.retain(|query| store.reading(query).is_none());
                if missing.is_empty() {
                    return answer;
                }
                missing
            };
            self.fetch(store, missing).await;
        }
    }

    pub(super) fn readings<'a>(&'a self, store: &'a Store, depth: Depth) -> Readings<'a> {
        Readings::new(store, self.user(), self.now(), self.zone(), depth)
    }

    /// Asks one query, for a caller that keeps a state of its own in place of a store.
    pub(super) async fn read(&self, query: Query) -> Update {
        Update { answered: self.source.ask(&query).await, query, fresh_for: None }
    }

    /// Asks each query once. Those of different kinds are asked at the same time.
    async fn fetch(&self, store: &mut Store, queries: Vec<Query>) {
        let mut lanes: Vec<Vec<Query>> = Vec::new();
        for query in queries {
            let is_command = !matches!(query, Query::Local(_));
            match lanes.iter_mut().find(|lane| is_command && lane[0].shares_lane_with(&query)) {
                Some(lane) => lane.push(query),
                None => lanes.push(vec![query]),
            }
        }
        let calls: JoinSet<_> =
            lanes.into_iter().map(|lane| in_turn(Arc::clone(&self.source), lane)).collect();
        for update in calls.join_all().await.into_iter().flatten() {
            store.apply(update);
        }
    }
}

/// Asks the queries of one lane. An outage is met only once, since each call may take a minute to fail.
async fn in_turn(source: Arc<Source>, queries: Vec<Query>) -> Vec<Update> {
    let mut updates: Vec<Update> = Vec::new();
    for query in queries {
        let answered = match updates.last().map(|last| &last.answered) {
            Some(last @ Answered { result: Err(failure), .. })
                if failure.kind == FailureKind::Outage =>
            {
                Answered { result: Err(failure.clone()), ..*last }
            }
            _ => source.ask(&query).await,
        };
        updates.push(Update { query, answered, fresh_for: None });
    }
    updates
}
