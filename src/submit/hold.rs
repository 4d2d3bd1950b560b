//! Jobs that go in held: the roots of a pipeline, until all of it is in, and a job whose folder of
//! logs is named after its id. Before 23.02 Slurm makes no folder for a log.

use std::fs;

use anyhow::{Context, Result, bail};

use super::in_doubt::{BETWEEN_LOOKS, LOOKS};
use super::send::{Sent, Submission};
use crate::model::action::Verb;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::plan::Work;
use crate::plan::run::JournalEvent;
use crate::session::act;
use crate::session::act::ActionOutcome;

impl Submission {
    /// Whether the jobs of a spec go in held, given the ids of its parents in this attempt.
    pub(super) fn holds(&self, spec: usize, parents: &[u32]) -> bool {
        let plan = &self.prepared.plan;
        let own_folder = matches!(plan.work_of(spec), Work::Line { logs: Some(_) });
        own_folder || (plan.pipeline().is_some() && parents.is_empty())
    }

    /// Lets the held jobs go, those that a killed attempt left included.
    pub(super) async fn release(&mut self) -> Result<()> {
        let held: Vec<Sent> =
            self.prepared.held.iter().chain(&self.sent).filter(|sent| sent.held).cloned().collect();
        if held.is_empty() {
            return Ok(());
        }
        let ready = self.attempt.sync().and_then(|()| {
            let logs = held.iter().filter_map(|sent| self.log_path(sent, Stream::Stdout));
            logs.filter_map(|log| Some(log.parent()?.to_owned())).try_for_each(|folder| {
                fs::create_dir_all(&folder)
                    .with_context(|| format!("cannot create {}", folder.display()))
            })
        });
        if let Err(error) = ready {
            return Err(self.withdraw(error).await);
        }
        let is_users_hold = |sent: &&Sent| {
            self.prepared.plan.directives(sent.batch.spec).has_any(&["--hold", "-H"])
        };
        let jobs = held.iter().filter(|sent| !is_users_hold(sent)).map(|sent| self.job(sent));
        self.insist(Verb::Release, jobs.collect()).await?;
        self.attempt.write(&JournalEvent::Released)
    }

    /// Cancels what this attempt has sent, none of which can have started, and adds that to `error`.
    pub(super) async fn withdraw(&mut self, error: anyhow::Error) -> anyhow::Error {
        let jobs: Vec<Job> = self.sent.iter().map(|sent| self.job(sent)).collect();
        if jobs.is_empty() {
            return error;
        }
        if let Err(trouble) = self.insist(Verb::Cancel, jobs).await {
            return error.context(format!("nothing has run, but {trouble}"));
        }
        for Sent { tag, id, .. } in std::mem::take(&mut self.sent) {
            let message = format!("job {id} was cancelled, since the rest did not go in");
            let _ = self.attempt.write(&JournalEvent::Refused { tag, message });
        }
        anyhow::anyhow!("{error:#}; what went in was cancelled, and nothing has run")
    }

    /// Acts on waiting jobs, through a short outage if need be.
    pub async fn insist(&self, verb: Verb, mut jobs: Vec<Job>) -> Result<()> {
        for looks_left in (0..LOOKS).rev() {
            let results = act::perform(&self.source, verb, jobs).await.results.into_iter();
            let refused: Vec<(Job, String)> = results
                .filter_map(|(job, outcome)| match outcome {
                    // Slurm removes a held job too, if what it depends on fails.
                    ActionOutcome::Refused(words) if !words.contains("already finished") => {
                        Some((job, words))
                    }
                    _ => None,
                })
                .collect();
            match refused.first() {
                None => break,
                Some((job, words)) if looks_left == 0 => {
                    bail!("job {} cannot be {}: {words}", job.id, verb.past())
                }
                Some(_) => tokio::time::sleep(BETWEEN_LOOKS).await,
            }
            jobs = refused.into_iter().map(|(job, _)| job).collect();
        }
        Ok(())
    }
}
