//! Finds the jobs that `--after` names.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use crate::model::error::BadRequest;
use crate::model::filter::Scope;
use crate::model::id::{JobId, Part};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::store::Store;
use crate::query::{NoAnswer, Query};
use crate::session::Session;
use crate::session::questions::Subject;

/// Replaces `last` and the names of runs with their ids. By the time of a retry they mean other runs.
pub async fn fix_names(session: &Session, after: &mut [String]) -> Result<(), NoAnswer> {
    for word in after {
        let meaning = session.meaning(word).await.map_err(|error| error.of_option("after"))?;
        if let (Subject::Run(id), Some(alias)) = (meaning.subject, meaning.alias) {
            session.warn(&alias.to_string());
            *word = id;
        }
    }
    Ok(())
}

/// The jobs that a launch is to come after.
#[derive(Default)]
pub struct Parents {
    jobs: Vec<Job>,
    /// The arrays that may be named whole, because all their tasks count. That is not so after a retry.
    whole: HashSet<u32>,
}

impl Parents {
    pub async fn find(session: &Session, after: &[String]) -> Result<Self> {
        let mut parents = Self::default();
        let mut store = Store::default();
        if after.len() > 1 {
            // One reading then serves for all the parents that are the user's own.
            let mine = Query::Jobs(Scope::Mine);
            session
                .ask_with(&mut store, |readings| readings.rows::<Job>(mine.clone()).is_some())
                .await;
        }
        for target in after {
            match target.parse().map_err(|problem: BadRequest| problem.of_option("after"))? {
                Subject::Run(id) => parents.add_run(session, &id).await?,
                Subject::Job(id) => parents.add_job(session, &id, &mut store).await?,
            }
        }
        Ok(parents)
    }

    async fn add_run(&mut self, session: &Session, id: &str) -> Result<()> {
        let status = session.run_status(id).await.map_err(|error| error.of_option("after"))?;
        ensure!(
            status.not_submitted() == 0,
            "it is to run after {id}, which has jobs that were never submitted"
        );
        if status.run.attempts == 1 {
            self.whole.extend(status.jobs().map(|job| job.id.base));
        }
        self.jobs.extend(status.jobs().cloned());
        Ok(())
    }

    async fn add_job(
        &mut self,
        session: &Session,
        id: &JobId,
        store: &mut Store,
    ) -> Result<(), NoAnswer> {
        if !id.is_array() {
            self.whole.insert(id.base);
        }
        self.jobs.extend(session.find(id, store).await.map_err(|error| error.of_option("after"))?);
        Ok(())
    }

    /// Those that have yet to complete. Slurm forgets a finished job, and then either rejects a
    /// dependency on it or takes it as met.
    pub fn unfinished(self) -> Result<Vec<JobId>> {
        let mut ids = Vec::new();
        for job in &self.jobs {
            if job.phase() == Phase::Completed {
                continue;
            }
            if job.is_finished() {
                bail!("it is to run after job {}, which is {}", job.id, job.word());
            }
            let base = job.id.base;
            match &job.id.part {
                _ if self.whole.contains(&base) => ids.push(JobId::whole(base)),
                Part::Task(index) => ids.push(JobId::task(base, *index)),
                Part::Tasks(tasks) => {
                    ids.extend(tasks.iter().map(|index| JobId::task(base, index)))
                }
                Part::Whole | Part::Component(_) => ids.push(JobId::whole(base)),
            }
        }
        ids.sort_by_key(JobId::key);
        ids.dedup();
        Ok(ids)
    }
}
