//! Which jobs does an id stand for?

use std::fmt;
use std::str::FromStr;

use super::runs::jobs_of;
use crate::host::journal::is_run_id;
use crate::insight::arrays::{self, WholeJob};
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::readings::{Lookup, Readings};
use crate::query::store::Store;
use crate::query::{NoAnswer, Query};
use crate::session::Session;

/// A job's id, or a run's.
#[derive(Debug, Clone)]
pub enum Subject {
    Job(JobId),
    Run(String),
}

impl FromStr for Subject {
    type Err = BadRequest;

    fn from_str(text: &str) -> Result<Self, BadRequest> {
        if is_run_id(text) {
            return Ok(Self::Run(text.to_owned()));
        }
        text.parse().map(Self::Job)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Job(id) => write!(f, "job {id}"),
            Self::Run(id) => write!(f, "run {id}"),
        }
    }
}

impl Session {
    /// The rows of a job, or the latest try of each job of a run, among which to choose a log. There
    /// is at least one.
    pub async fn rows_of(
        &self,
        subject: &Subject,
        store: &mut Store,
    ) -> Result<Vec<Job>, NoAnswer> {
        match subject {
            Subject::Job(id) => {
                let rows = self.find(id, store).await?;
                // Nothing is more worth reading than a task that runs, so accounting is spared.
                if rows.iter().any(|job| job.phase() == Phase::Running) {
                    return Ok(rows);
                }
                Ok(self.find_whole(id, store).await?.rows)
            }
            Subject::Run(id) => Ok(jobs_of(&self.run_status(id).await?)?),
        }
    }

    /// The rows of a job, from the queue or else from accounting. There is at least one. A job that
    /// neither knows is a bad request.
    pub async fn find(&self, id: &JobId, store: &mut Store) -> Result<Vec<Job>, NoAnswer> {
        self.ask_with(store, |readings| find(id, readings)).await
    }

    /// The same, with the tasks of a queued array that the controller has forgotten.
    pub async fn find_whole(&self, id: &JobId, store: &mut Store) -> Result<WholeJob, NoAnswer> {
        let rows = self.find(id, store).await?;
        Ok(self.ask_with(store, |readings| arrays::whole(id, rows.clone(), readings)).await)
    }

    /// Says, for each of these arrays that has any, which failed tasks a requeue cannot reach.
    pub async fn beyond_requeue(&self, arrays: &[u32]) -> Vec<String> {
        let of_each = |readings: &Readings<'_>| {
            arrays.iter().filter_map(|&array| arrays::beyond_requeue(array, readings)).collect()
        };
        self.ask(of_each).await
    }
}

fn find(id: &JobId, readings: &Readings<'_>) -> Result<Vec<Job>, NoAnswer> {
    match readings.find(id) {
        Lookup::Found(rows) => Ok(rows),
        Lookup::Unknown => {
            Err(bad_request!("there is no job {id}, in the queue or in accounting").into())
        }
        Lookup::Unavailable(query) => {
            let subject = match query {
                Query::Record(_) => {
                    format!("job {id} is not in the queue, and accounting cannot be asked")
                }
                _ => format!("cannot look for job {id}"),
            };
            Err(readings.store.failure(&query).about(&subject).into())
        }
    }
}
