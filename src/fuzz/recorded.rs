//! A recorded cluster, for whatever a conclusion needs besides the fuzzed input.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::replies::QUERIES;
use super::seeds::in_project;
use crate::query::readings::{Depth, Readings};
use crate::query::store::{Store, Update};
use crate::source::{Replay, Source};

pub static CLUSTER: LazyLock<RecordedCluster> =
    LazyLock::new(|| RecordedCluster::open(&in_project("fixtures/queue")).unwrap());

/// A recording, with its answer to each of `QUERIES`.
pub struct RecordedCluster {
    source: Arc<Source>,
    pub store: Store,
}

impl RecordedCluster {
    pub fn open(folder: &Path) -> Option<Self> {
        let source = Arc::new(Source::replay(Replay::open(folder).ok()?));
        let mut store = Store::default();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        for query in QUERIES.clone() {
            let answered = runtime.block_on(source.ask(&query, Default::default()));
            store.apply(Update { query, answered, fresh_for: None });
        }
        Some(Self { source, store })
    }
}

pub fn readings() -> Readings<'static> {
    readings_in(&CLUSTER.store)
}

/// Reads a store as the recording's user, and at the recording's time.
pub fn readings_in(store: &Store) -> Readings<'_> {
    let source = &CLUSTER.source;
    Readings::new(store, &source.user, source.clock.now(), source.zone, Depth::Full)
}
