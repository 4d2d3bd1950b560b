//! Ends a launch whose jobs went in held: lets them go, or takes them all back.

use std::fs;

use anyhow::{Context, Result, anyhow};

use super::{Sent, Submission};
use crate::host::debug_log::OrLog;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::plan::run::JournalEvent;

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
        let is_users_hold =
            |sent: &&Sent| self.prepared.plan.directives(sent.batch.spec).has("hold");
        let jobs = held.iter().filter(|sent| !is_users_hold(sent)).map(|sent| self.job(sent));
        self.session.release_surely(jobs.collect()).await?;
        self.attempt.write(&JournalEvent::Released)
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
