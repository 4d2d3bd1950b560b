//! Looks for the job of a call that gave no clear answer.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Submission;
use crate::model::filter::Scope;
use crate::model::identity::bears_signs_of;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::plan::dask::Manager;
use crate::query::schedule::{Pace, Want};
use crate::query::{Answer, Query};

/// A job in doubt is looked for in this many whole readings of the queue, this far apart.
const LOOKS: u32 = 4;
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// How long an outage may hold the search up.
const LONGEST_OUTAGE: Duration = Duration::from_secs(120);

impl Submission {
    fn own_jobs_query(&self) -> Query {
        match self.manager() {
            Manager::Slurm => Query::Jobs(Scope::Mine),
            Manager::Oar => Query::OarJobs(Scope::Users(vec![self.session.user().name.clone()])),
        }
    }

    /// The user's jobs in the queue, if all of them can be read.
    pub async fn own_jobs(&self) -> Option<Vec<Job>> {
        let query = self.own_jobs_query();
        let queue = self
            .session
            .ask(|readings| readings.shared::<Listing<Job>>(query.clone()))
            .await
            .ok()?;
        if queue.broken_rows > 0 { None } else { Some(queue.rows.clone()) }
    }

    /// The unfinished jobs that calls have made after they were given up on.
    pub async fn strays(&self) -> Result<Vec<Job>> {
        if self.doubtful.is_empty() {
            return Ok(Vec::new());
        }
        let mut jobs = self
            .own_jobs()
            .await
            .context("the queue cannot be read, so a job may be left in it")?;
        jobs.retain(|row| {
            !row.is_finished() && self.doubtful.iter().any(|job| bears_signs_of(job, row))
        });
        Ok(jobs)
    }

    /// As `look_for`, in one reading of the queue, for a call that is known to be over.
    pub(super) async fn look_once(&self, launched: &Job) -> Result<Option<u32>> {
        let queue = self
            .own_jobs()
            .await
            .context("the queue cannot be read, so the job may have gone in")?;
        Ok(queue.iter().find(|row| bears_signs_of(launched, row)).map(|row| row.id.base))
    }

    /// The id of the job with this one's tag or script. A job of OAR's has only the script.
    pub(super) async fn look_for(&self, launched: &Job) -> Result<u32> {
        let is_it = |row: &&Job| bears_signs_of(launched, row);
        let mut found = None;
        let mut looks = 0;
        let look = |answer: &Answer| {
            if let Answer::Jobs(queue) = answer
                && queue.broken_rows == 0
            {
                found = queue.rows.iter().find(is_it).map(|job| job.id.base);
                looks += 1;
            }
            found.is_some() || looks == LOOKS
        };
        let session = self.session.every(BETWEEN_LOOKS);
        let deadline =
            session.clock().uptime() + session.timing().interval * LOOKS + LONGEST_OUTAGE;
        session.follow_query(Want(self.own_jobs_query(), Pace::Searching), deadline, look).await?;
        match found {
            Some(id) => Ok(id),
            None if looks < LOOKS => bail!("the queue cannot be read, so the job may have gone in"),
            None => bail!("no such job has appeared"),
        }
    }
}
