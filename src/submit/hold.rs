//! Ends a launch whose jobs went in held: lets them go, or takes them all back.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, anyhow, bail};

use super::{Sent, Submission};
use crate::host::debug_log::OrLog;
use crate::model::id::JobId;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::plan::run::JournalEvent;
use crate::session::act::INSISTING_TRIES;

/// How many waiting tasks of an array Slurm pairs with their parents at a time.
const LOOKED_AT: u32 = 10;

impl Submission {
    /// Lets the held jobs go, those that a killed attempt left included.
    pub(super) async fn release(&mut self) -> Result<()> {
        let all = self.prepared.held.iter().chain(&self.sent);
        let held: Vec<Sent> = all.filter(|sent| sent.held).cloned().collect();
        if held.is_empty() {
            return Ok(());
        }
        if let Err(error) = self.make_ready(&held) {
            return Err(self.withdraw(error).await);
        }
        let needs_a_look = self.prepared.plan.pipeline().is_some()
            || held.iter().any(|sent| JobId::is_federated(sent.id));
        if needs_a_look && let Err(error) = self.secure_order(&held).await {
            return Err(self.withdraw(error).await);
        }
        if let Err(error) = self.split_arrays(&held).await {
            return Err(self.withdraw(error).await);
        }
        if !self.prepared.displaced.is_empty() {
            self.displace(&held).await?;
        }
        let is_users_hold =
            |sent: &&Sent| self.prepared.plan.directives(sent.batch.spec).has("hold");
        let jobs = held.iter().filter(|sent| !is_users_hold(sent)).map(|sent| self.job(sent));
        self.session.release_surely(jobs.collect()).await?;
        self.attempt.write(&JournalEvent::Released)
    }

    /// Gives each task that waits for its own row a record of its own, which naming part of an array does.
    /// Otherwise Slurm looks at only ten of them at a time: ten slow rows would hold up the rest, and a
    /// row that was looked at after Slurm had forgotten its parent would run though that had failed.
    async fn split_arrays(&self, held: &[Sent]) -> Result<()> {
        let plan = &self.prepared.plan;
        let mut parts = Vec::new();
        let mut last_tasks = Vec::new();
        for sent in held.iter().filter(|sent| !plan.row_parents_of(sent.batch.spec).is_empty()) {
            let Some(tasks) = sent.batch.task_set() else { continue };
            let task = |index| Job { id: JobId::task(sent.id, index), ..self.job(sent) };
            // Slurm may have split off the first few already, so it is the last that is left out.
            parts.extend(tasks.iter().take(tasks.count() as usize - 1).map(task));
            if tasks.count() > LOOKED_AT {
                last_tasks.extend(tasks.iter().last().map(task));
            }
        }
        self.session.hold_surely(parts).await?;
        if last_tasks.is_empty() {
            return Ok(());
        }
        // In 20.11 and 26.05 the last stays the array's own record, which is not paired while ten
        // others wait. `squeue` may show it in one row with them.
        let queue = self.queue_surely().await?;
        for task in last_tasks {
            if let Some(row) =
                queue.iter().find(|row| row.id.includes(&task.id) && is_same(&task, row))
                && let Some(dependencies) =
                    row.detail.as_ref().and_then(|detail| detail.dependencies.as_ref())
            {
                self.session.pair(&task.id, dependencies).await;
            }
        }
        Ok(())
    }

    /// Makes sure that no job will start before its parents, once it is released.
    async fn secure_order(&self, held: &[Sent]) -> Result<()> {
        let queue = self.queue_surely().await?;
        let rows: HashMap<u32, &Job> = queue.iter().map(|row| (row.id.base, row)).collect();
        for Sent { id, job, .. } in held {
            // The children of a lost node depend on an id that is nobody's, or a stranger's.
            let Some(row) = rows.get(id).filter(|row| is_same(job, row)) else {
                bail!("Slurm has lost job {id}")
            };
            let has_parents =
                row.detail.as_ref().is_some_and(|detail| detail.dependencies.is_some());
            if has_parents && JobId::is_federated(*id) && !row.is_finished() {
                self.session.keep_on_cluster(*id, &self.prepared.plan.cluster).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn queue_surely(&self) -> Result<Vec<Job>> {
        let mut tries = self.session.tries(INSISTING_TRIES);
        while tries.next().await {
            if let Some(queue) = self.own_jobs().await {
                return Ok(queue);
            }
        }
        bail!("the queue cannot be read, to check that every job is in it")
    }

    /// Puts the ids on the disk, and makes the folders for the logs.
    fn make_ready(&self, held: &[Sent]) -> Result<()> {
        self.attempt.sync()?;
        for log in held.iter().filter_map(|sent| self.log_path(sent, Stream::Stdout)) {
            if let Some(folder) = log.parent() {
                fs::create_dir_all(folder)
                    .with_context(|| format!("cannot create {}", folder.display()))?;
            }
        }
        Ok(())
    }

    /// Cancels what this attempt has sent, none of which can have started, and adds that to `error`.
    pub(super) async fn withdraw(&mut self, error: anyhow::Error) -> anyhow::Error {
        let jobs: Vec<Job> = self.sent.iter().map(|sent| self.job(sent)).collect();
        if jobs.is_empty() {
            return error;
        }
        if let Err(trouble) = self.session.cancel_surely(self.manager(), jobs).await {
            return error.context(format!("nothing has run, but {trouble}"));
        }
        for Sent { tag, id, .. } in std::mem::take(&mut self.sent) {
            let message = format!("job {id} was cancelled, since the rest did not go in");
            self.attempt
                .write(&JournalEvent::Refused { tag, message })
                .or_log("note a withdrawn job");
        }
        anyhow!("{error:#}; what went in was cancelled, and nothing has run")
    }
}
