//! Puts held jobs in the place of jobs that wait. A new job stays only if its old one never started.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};

use super::{Sent, Submission};
use crate::insight::run::{Slot, withdrawal};
use crate::model::action::Verb;
use crate::model::fate::RowIndex;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::reason::Obstacle;
use crate::model::state::{JobState, Phase};
use crate::plan::batch::Batch;
use crate::scheduler::slurm::control;

/// To hold some tasks of an array, the controller makes a record of each. For hundreds, it then answers
/// nobody for a minute.
const MOST_HELD: usize = 16;

/// Where a job that is to be replaced stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum OldJob {
    Waits,
    /// It has left the queue, and never started.
    Removed,
    /// It has started, or nothing says that it has not.
    MayHaveStarted,
}

impl OldJob {
    fn of(job: &Job) -> Self {
        match job.state {
            _ if job.phase() == Phase::Waiting => Self::Waits,
            JobState::Cancelled | JobState::Lost if job.node_list.is_none() => Self::Removed,
            _ => Self::MayHaveStarted,
        }
    }
}

impl Submission {
    /// Whether this attempt submits any job in the place of one that waits.
    pub(super) fn is_replacing(&self) -> bool {
        let displaced = &self.prepared.displaced;
        let mut slots = self.prepared.batches.iter().flat_map(Batch::slots);
        !displaced.is_empty() && slots.any(|(slot, _)| displaced.contains_key(&slot))
    }

    /// The ids of the waiting jobs that a batch is to replace.
    pub(super) fn replaced_by(&self, batch: &Batch) -> Vec<String> {
        let old = batch.slots().filter_map(|(slot, _)| self.prepared.displaced.get(&slot));
        let old: Vec<Job> = old.cloned().collect();
        control::exact_ids(&old).iter().map(JobId::to_string).collect()
    }

    /// Cancels the old jobs, and withdraws the new one of any that has started. It fails if no new job is left.
    pub(super) async fn displace(&mut self, held: &[Sent]) -> Result<()> {
        let mut old = self.prepared.displaced.clone();
        let in_pipeline = self.prepared.plan.pipeline().is_some();
        self.refresh(&mut old, JobState::Gone).await?;
        // Held, it cannot start in the moment before it is cancelled, and be killed as it runs.
        let mut stopped = jobs_that(&old, OldJob::Waits);
        stopped.retain(|job| job.obstacle() != Some(Obstacle::Held));
        if stopped.len() > MOST_HELD {
            stopped.retain(|job| !job.id.is_array());
        }
        self.session.act(Verb::Hold, stopped.clone()).await;
        self.refresh(&mut old, JobState::Gone).await?;
        let mut trouble = None;
        if !in_pipeline || jobs_that(&old, OldJob::MayHaveStarted).is_empty() {
            trouble = self
                .session
                .cancel_surely(self.manager(), jobs_that(&old, OldJob::Waits))
                .await
                .err();
            // Slurm keeps no row of a task that is cancelled while it waits among others.
            self.refresh(&mut old, JobState::Cancelled).await?;
        }
        let removed = jobs_that(&old, OldJob::Removed);
        old.retain(|_, job| OldJob::of(job) != OldJob::Removed);
        let staying = RowIndex::of(old.values());
        stopped.retain(|job| staying.find(job, &job.id).is_some());
        self.session.act(Verb::Release, stopped).await;
        if !removed.is_empty() {
            self.session.warn(&format!("cancelled {} before it started", named(&removed)));
        }
        if old.is_empty() {
            return Ok(());
        }
        let stay = named(&old.values().cloned().collect::<Vec<_>>());
        let why = match trouble {
            Some(trouble) => format!("{trouble:#}"),
            None => format!("{stay} may have started meanwhile"),
        };
        // The rest of a pipeline would wait for the job that is withdrawn.
        let is_withdrawn = |slot: Slot| in_pipeline || old.contains_key(&slot);
        let mut any_stays = false;
        for sent in held {
            any_stays |= sent.batch.slots().any(|(slot, _)| !is_withdrawn(slot));
            self.take_back(sent, is_withdrawn)
                .await
                .map_err(|error| anyhow!("{why}, and {error}"))?;
        }
        if !any_stays {
            self.sent.clear();
            self.prepared.held.clear();
            bail!("{why}, so what was to replace it has been cancelled");
        }
        self.session.warn(&format!("{why}, so what was to replace it has been cancelled"));
        Ok(())
    }

    /// Reads again the jobs that were waiting. One that has no row any more is given `absent` as its state.
    async fn refresh(&self, old: &mut HashMap<Slot, Job>, absent: JobState) -> Result<()> {
        let queue = self.queue_surely().await?;
        let rows = RowIndex::of(&queue);
        for job in old.values_mut().filter(|job| OldJob::of(job) == OldJob::Waits) {
            match rows.find(job, &job.id) {
                Some(row) => *job = Job { id: job.id.clone(), ..row.clone() },
                None => job.state = absent.clone(),
            }
        }
        Ok(())
    }

    /// Cancels some of a call's held jobs, and notes that they do not count.
    async fn take_back(&self, sent: &Sent, is_withdrawn: impl Fn(Slot) -> bool) -> Result<()> {
        let chosen = sent.batch.slots().filter(|(slot, _)| is_withdrawn(*slot));
        let tasks: Vec<Option<u32>> = chosen.map(|(_, task)| task).collect();
        let job = |task: &Option<u32>| Job {
            id: task.map_or(JobId::whole(sent.id), |task| JobId::task(sent.id, task)),
            ..self.job(sent)
        };
        self.session.cancel_surely(self.manager(), tasks.iter().map(job).collect()).await?;
        match withdrawal(&sent.tag, &sent.batch, &tasks) {
            Some(event) => self.attempt.commit(&event),
            None => Ok(()),
        }
    }
}

fn jobs_that(old: &HashMap<Slot, Job>, standing: OldJob) -> Vec<Job> {
    old.values().filter(|job| OldJob::of(job) == standing).cloned().collect()
}

/// Names jobs in a sentence.
pub(super) fn named(jobs: &[Job]) -> String {
    const MOST_NAMED: usize = 8;
    let mut ids = control::exact_ids(jobs);
    ids.sort_by_key(JobId::key);
    let first: Vec<String> = ids.iter().take(MOST_NAMED).map(JobId::to_string).collect();
    let more = if ids.len() > MOST_NAMED { " and more" } else { "" };
    format!("job {}{more}", first.join(", "))
}
