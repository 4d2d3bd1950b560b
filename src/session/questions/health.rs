//! How are jobs doing, and why did they fail? Both come from their logs.

use std::collections::HashSet;

use crate::insight::failures::{self, Causes, FailureGroup, Member};
use crate::insight::health::MetricOrder;
use crate::insight::questions::{self, Finding};
use crate::model::filter::{Filter, Scope};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::monitor::health::HealthTracker;
use crate::query::readings::{Depth, Readings};
use crate::query::store::Store;
use crate::query::{Failure, Local, Query};
use crate::session::Session;
use crate::text;

/// Only this many failed jobs have their logs in memory at once.
pub(super) const LOGS_AT_A_TIME: usize = 16;

/// Whether to ask what memory running jobs use, which reaches each of their nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MemoryUse {
    Ask,
    Skip,
}

/// Jobs of the queue, with how the user's own among them are doing.
pub struct JobProgress {
    pub jobs: Vec<Job>,
    pub health: HealthTracker,
    pub unreadable_rows: usize,
}

impl Session {
    /// The jobs that a filter chooses, with their progress and alerts.
    pub async fn progress(&self, filter: &Filter) -> Result<Finding<JobProgress>, Failure> {
        // Everyone's jobs come without the paths of their logs.
        let scope = if filter.scope() == Scope::Everyone { Scope::Mine } else { filter.scope() };
        let both = |readings: &Readings<'_>| {
            let detailed = readings.shared::<Listing<Job>>(Query::Jobs(scope.clone()));
            let mut listed = questions::matching(filter, readings);
            let warnings = match &mut listed {
                Ok(list) => questions::add_forgotten_tasks(list, filter, readings),
                Err(_) => Vec::new(),
            };
            (listed, detailed, warnings)
        };
        let (listed, detailed, mut warnings) = self.ask(both).await;
        let listed = listed?;
        let detailed = detailed.map_err(|failure| failure.about("cannot list the jobs"))?;
        let current = listed
            .rows()
            .into_iter()
            .filter(|job| filter.asks_for_finished() || !job.is_finished());
        let jobs: Vec<Job> = current.cloned().collect();
        let keys: HashSet<_> = jobs.iter().map(|job| job.id.key()).collect();
        let own: Vec<&Job> =
            detailed.rows.iter().filter(|job| keys.contains(&job.id.key())).collect();
        let health = self.health(&own, MemoryUse::Ask).await;
        let unreadable_rows = listed.listing().unreadable();
        warnings.extend(health.gaps());
        if let Some(warning) = text::unreadable(unreadable_rows, "squeue") {
            warnings.push(warning);
        }
        Ok(Finding { value: JobProgress { jobs, health, unreadable_rows }, warnings })
    }

    /// One look at how the user's jobs among these are doing. They must have their details.
    pub(super) async fn health(&self, jobs: &[&Job], memory: MemoryUse) -> HealthTracker {
        let mut tracker = HealthTracker::new(self.patience);
        {
            let store = Store::default();
            let readings = self.readings(&store, Depth::Free);
            tracker.observe(jobs.iter().copied(), &readings);
            tracker.also_read(jobs.iter().copied(), &readings);
        }
        if memory == MemoryUse::Ask {
            for query in tracker.memory_queries() {
                tracker.apply(&self.read(query).await);
            }
            if tracker.lacks_settings() {
                tracker.apply(&self.read(Query::Settings).await);
            }
        }
        if let Some(query) = tracker.logs_query() {
            tracker.apply(&self.read(query).await);
        }
        while let Some(query) = tracker.script_query() {
            tracker.apply(&self.read(query).await);
        }
        tracker
    }

    /// One look at the logs of the user's jobs among these, whether they run or have finished.
    /// `wanted` names a metric to search them for.
    pub(super) async fn logs_of(
        &self,
        jobs: &[&Job],
        wanted: Option<&MetricOrder>,
    ) -> HealthTracker {
        let find_logs = |readings: &Readings<'_>| {
            let mut tracker = HealthTracker::new(self.patience);
            tracker.observe(jobs.iter().copied(), readings);
            tracker.also_read(jobs.iter().copied(), readings);
            tracker
        };
        let mut tracker = self.ask_to(Depth::Glance, &mut Store::default(), find_logs).await;
        if let Some(order) = wanted {
            tracker.look_for(order);
        }
        if let Some(query) = tracker.logs_query() {
            tracker.apply(&self.read(query).await);
        }
        tracker
    }

    /// The failures among the members, by cause.
    pub async fn failures(&self, members: &[Member<'_>]) -> Vec<FailureGroup> {
        let failed: Vec<&Job> =
            members.iter().filter(|member| member.has_failed()).map(|member| member.job).collect();
        failures::groups(members, &self.causes(&failed, Store::default()).await)
    }

    /// Finds why each of these jobs failed. What `store` holds is not asked for again.
    pub async fn causes(&self, failed: &[&Job], mut store: Store) -> Causes {
        let mut causes = Causes::new();
        for jobs in failed.chunks(LOGS_AT_A_TIME) {
            store.retain(|query| {
                !matches!(
                    query,
                    Query::Local(Local::Log(_) | Local::SeenLogs(_) | Local::FilesLike(_))
                )
            });
            let find = |readings: &Readings<'_>| -> Vec<_> {
                jobs.iter().map(|job| (job.id.clone(), failures::cause(job, readings))).collect()
            };
            causes.extend(self.ask_to(Depth::Glance, &mut store, find).await);
        }
        causes
    }
}
