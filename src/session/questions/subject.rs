//! Which jobs does an id stand for?

use std::fmt;
use std::str::FromStr;

use super::runs::jobs_of;
use crate::host::journal::is_run_id;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::Job;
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
    /// The rows of a job, or the latest try of each job of a run. There is at least one.
    pub async fn rows_of(
        &self,
        subject: &Subject,
        store: &mut Store,
    ) -> Result<Vec<Job>, NoAnswer> {
        match subject {
            Subject::Job(id) => self.find(id, store).await,
            Subject::Run(id) => Ok(jobs_of(&self.run_status(id).await?)?),
        }
    }

    /// The rows of a job, from the queue or else from accounting. There is at least one. A job that
    /// neither knows is a bad request.
    pub async fn find(&self, id: &JobId, store: &mut Store) -> Result<Vec<Job>, NoAnswer> {
        self.ask_with(store, |readings| find(id, readings)).await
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
