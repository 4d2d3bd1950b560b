//! Answers a query with as few calls as the asker allows: from the site's publisher, from the user's own
//! jobs, or from a reply that another of the user's processes got.

use std::collections::HashMap;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::published::Unchanged;
use super::shared::Recency;
use super::{Grounded, Live, Reply, Source, parse};
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::units::{MINUTE, Timestamp, between};
use crate::query::reuse::{Purpose, Reuse};
use crate::query::store::Answered;
use crate::query::{Answer, Query};

/// Whatever the publisher says, the user's jobs are read this often.
const OWN_JOBS_LAST: Duration = MINUTE;
/// A failure is passed on for no longer than this, unless a floor asks for it.
const FAILURE_LASTS: Duration = Duration::from_secs(5);

/// What earlier answers have shown.
#[derive(Default)]
pub struct EarlierAnswers {
    owners: Mutex<HashMap<Vec<JobId>, Owners>>,
    /// When the latest reading of the queue was begun.
    queue_read: Mutex<Option<Timestamp>>,
}

/// Whose jobs some ids were found to name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owners {
    OnlyTheUser,
    OthersToo,
}

impl Source {
    pub(super) async fn ask_sparingly(&self, live: &Live, query: &Query, reuse: Reuse) -> Grounded {
        let is_publisher = self.replies.get().is_some();
        if is_publisher {
            return self.ask_cluster(live, query, Vec::new()).await;
        }
        // A recording is to hold the calls that its queries stand for.
        if !reuse.is_allowed() || self.is_recording() {
            return self.ask_once_for_all(live, query, reuse).await;
        }
        match query {
            Query::Jobs(Scope::Mine) => self.own_jobs(live, reuse).await,
            Query::Jobs(Scope::Jobs(ids)) => self.named_jobs(live, ids, reuse).await,
            _ => match self.ask_publisher(live, query, reuse).await {
                Some(published) => published,
                None => self.ask_once_for_all(live, query, reuse).await,
            },
        }
    }

    /// Gives a good answer that one of the user's processes has got within this time, and makes no call.
    pub async fn recall(&self, query: &Query, age: Duration) -> Option<Answered> {
        if self.is_recording() {
            return None;
        }
        let live = self.cluster()?;
        let terms = Recency { age, age_of_failure: Duration::ZERO, begun_after: None };
        let reply = live.recall(query, terms, &self.clock).await?;
        let Reply { at, took, .. } = reply;
        let result = Ok(parse(query, reply).ok()?);
        let age = between(at, self.clock.now());
        Some(Answered { result, at, steady: self.clock.steady(), took, age })
    }

    /// Shares the call with the user's other processes.
    pub(super) async fn ask_once_for_all(
        &self,
        live: &Live,
        query: &Query,
        reuse: Reuse,
    ) -> Grounded {
        self.ask_cluster(live, query, Vec::from_iter(self.terms(live, query, reuse))).await
    }

    fn terms(&self, live: &Live, query: &Query, reuse: Reuse) -> Option<Recency> {
        if !reuse.is_allowed() {
            return None;
        }
        let is_once = reuse.purpose == Purpose::Answer;
        let mut begun_after = reuse.since.max(reuse.last);
        match query {
            // Each poll goes on from the moment of the last.
            Query::History(..) if !is_once => return None,
            Query::Ended(_) => return None,
            // A job that has left the queue is looked for in accounting as it stood after that.
            Query::Outcomes(_) | Query::Record(_) => {
                let queue_read = self.earlier.queue_read.lock();
                begun_after = begun_after.max(*queue_read.unwrap_or_else(PoisonError::into_inner));
            }
            _ => {}
        }
        let age_of_failure = reuse.age.min(FAILURE_LASTS.max(live.floor.unwrap_or_default()));
        Some(Recency { age: reuse.age, age_of_failure, begun_after })
    }

    /// Takes the last reading of the user's jobs again, if the publisher has seen no change in them since.
    async fn own_jobs(&self, live: &Live, reuse: Reuse) -> Grounded {
        let query = Query::Jobs(Scope::Mine);
        let unchanged = match reuse.purpose {
            Purpose::Watch | Purpose::Display if reuse.last.is_some() => {
                self.unchanged(live, reuse).await
            }
            _ => None,
        };
        let mut terms = Vec::from_iter(self.terms(live, &query, reuse));
        if let Some(unchanged) = unchanged {
            let begun_after = reuse.since.max(Some(unchanged.from));
            terms.push(Recency { age: OWN_JOBS_LAST, age_of_failure: Duration::ZERO, begun_after });
        }
        let mut grounded = self.ask_cluster(live, &query, terms).await;
        let answered = &mut grounded.answered;
        if let Some(Unchanged { from, until }) = unchanged
            && from < answered.began()
            && answered.at < until
        {
            bring_up_to(until, answered);
        }
        grounded
    }

    /// Picks jobs out of the user's own, so that one call serves every wait and command.
    async fn named_jobs(&self, live: &Live, ids: &[JobId], reuse: Reuse) -> Grounded {
        let owners = || self.earlier.owners.lock().unwrap_or_else(PoisonError::into_inner);
        let known = owners().get(ids).copied();
        // The first reading of a wait is its own call in any case, and a call by id is the cheaper.
        let is_start_of_wait = reuse.since.is_some() && known.is_none();
        if known != Some(Owners::OthersToo) && !is_start_of_wait {
            let mut own = self.own_jobs(live, reuse).await;
            let Ok(Answer::Jobs(jobs)) = &mut own.answered.result else { return own };
            let named = |job: &Job| Some(Job { id: job.named_by(ids)?, ..job.clone() });
            let rows: Vec<Job> = jobs.rows.iter().filter_map(named).collect();
            let has = |id| rows.iter().any(|job| job.named_by(slice::from_ref(id)).is_some());
            if known.is_some() || ids.iter().all(has) {
                owners().insert(ids.to_vec(), Owners::OnlyTheUser);
                *jobs = Arc::new(Listing { rows, ..**jobs });
                return own;
            }
        }
        let query = Query::Jobs(Scope::Jobs(ids.to_vec()));
        let named = self.ask_once_for_all(live, &query, reuse).await;
        if let Ok(Answer::Jobs(jobs)) = &named.answered.result
            && jobs.broken_rows == 0
        {
            let is_own = jobs.rows.iter().all(|job| job.uid == Some(self.user.uid));
            let found = if is_own { Owners::OnlyTheUser } else { Owners::OthersToo };
            owners().entry(ids.to_vec()).or_insert(found);
        }
        named
    }
}

impl EarlierAnswers {
    pub fn note(&self, query: &Query, answered: &Answered) {
        if let Query::Jobs(_) = query {
            let mut read = self.queue_read.lock().unwrap_or_else(PoisonError::into_inner);
            *read = (*read).max(Some(answered.began()));
        }
    }
}

/// Makes a reading of jobs into one of a later time, up to which they are known not to have changed.
pub(super) fn bring_up_to(time: Timestamp, answered: &mut Answered) {
    let Ok(Answer::Jobs(jobs)) = &mut answered.result else { return };
    let gap = between(answered.at, time);
    for job in &mut Arc::make_mut(jobs).rows {
        if job.state == JobState::Running {
            job.elapsed = job.elapsed.map(|elapsed| elapsed + Duration::from_secs(gap.as_secs()));
        }
    }
    answered.at = time;
    answered.took = Duration::ZERO;
    answered.age = answered.age.saturating_sub(gap);
}
