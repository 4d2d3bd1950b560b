//! Asking once. A question is a function of `Readings`; it is called, what it found missing is
//! fetched, and it is called again.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::JoinSet;

use super::Session;
use crate::query::batch::OutcomeBatch;
use crate::query::readings::{Depth, Readings};
use crate::query::reuse::Reuse;
use crate::query::store::{Answered, Store, Update};
use crate::query::{FailureKind, Query};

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
    pub async fn read(&self, query: Query) -> Update {
        let reuse = Reuse::within(self.most_age);
        // On the heap, since every question holds this future, many times over.
        let answered = if self.outlasts_loss {
            Box::pin(self.source.ask_through_loss(&query, reuse)).await
        } else {
            Box::pin(self.source.ask(&query, reuse)).await
        };
        Update { answered, query, fresh_for: None }
    }

    /// Gives a good reading that another of the user's processes has taken lately. It asks Slurm nothing.
    pub async fn recall(&self, query: Query, age: Duration) -> Option<Update> {
        let answered = self.source.recall(&query, age).await?;
        Some(Update { query, answered, fresh_for: None })
    }

    /// Asks each query once. Those of different kinds are asked at the same time.
    async fn fetch(&self, store: &mut Store, queries: Vec<Query>) {
        let (batches, mut queries) = OutcomeBatch::gather(queries);
        queries.extend(batches.iter().map(OutcomeBatch::query));
        let mut calls = JoinSet::new();
        let mut by_kind: HashMap<&str, Vec<Query>> = HashMap::new();
        for query in queries {
            match query {
                Query::Local(_) => {
                    calls.spawn(self.clone().in_turn(vec![query]));
                }
                _ => by_kind.entry(query.kind()).or_default().push(query),
            }
        }
        for of_one_kind in by_kind.into_values() {
            calls.spawn(self.clone().in_turn(of_one_kind));
        }
        for update in calls.join_all().await.into_iter().flatten() {
            for part in batches.iter().flat_map(|batch| batch.parts(&update)) {
                store.apply(part);
            }
            store.apply(update);
        }
    }

    /// Asks queries one after another. After an outage the rest fail with it, since each call may
    /// take a minute to fail.
    async fn in_turn(self, queries: Vec<Query>) -> Vec<Update> {
        let mut updates: Vec<Update> = Vec::new();
        for query in queries {
            let update = match updates.last().map(|last| &last.answered) {
                Some(last @ Answered { result: Err(failure), .. })
                    if failure.kind == FailureKind::Outage =>
                {
                    let answered = Answered { result: Err(failure.clone()), ..*last };
                    Update { query, answered, fresh_for: None }
                }
                _ => self.read(query).await,
            };
            updates.push(update);
        }
        updates
    }
}
