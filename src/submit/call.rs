//! One call of `sbatch`, with the journal one step ahead.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Prepared, Sent, Submission};
use crate::host::debug_log::OrLog;
use crate::launch::bash::quote;
use crate::launch::script::Script;
use crate::launch::sending::order::Order;
use crate::model::identity::{self, Birth};
use crate::plan::batch::Batch;
use crate::plan::dask::Manager;
use crate::plan::run::JournalEvent;
use crate::scheduler::slurm::sbatch::SubmitReply;

/// What came of one call, unless it failed.
pub enum Called {
    WentIn,
    /// No job was made, in the scheduler's words.
    AtLimit(String),
    /// No job was made, since the cluster holds all that it can.
    ClusterFull,
}

impl Submission {
    /// Submits one batch: the intent goes on the disk, then the call is made, then its result is noted.
    pub async fn call(&mut self, batch: &Batch) -> Result<Called> {
        self.calls += 1;
        let tag = identity::tag(&self.attempt.run, self.attempt.number, self.calls);
        let mut script = self.prepared.script(batch, &self.session);
        let path = self.keep(&script)?;
        let held = self.order().holds(batch.spec) || self.is_replacing();
        let replaced = self.replaced_by(batch);
        let mut mark = None;
        if self.leaves_mark(batch) {
            let path = self.folder_for_marks().join(self.calls.to_string());
            script.args.push(path.display().to_string());
            mark = Some(path);
        }
        let mut birth = Birth {
            owner: self.session.user(),
            name: &self.prepared.plan.specs[batch.spec].name,
            tag: &tag,
            script: &path,
            work_dir: &self.prepared.origin.work_dir,
            log: script.log.as_deref(),
            asked: self.session.now(),
            answered: None,
        };
        if !replaced.is_empty() {
            self.attempt
                .write(&JournalEvent::Replacing { tag: tag.clone(), jobs: replaced.clone() })?;
        }
        self.attempt.commit(&JournalEvent::Intent {
            tag: tag.clone(),
            time: birth.asked,
            batch: batch.clone(),
            script: path.clone(),
            log: script.log.clone(),
            held: held && replaced.is_empty(),
            mark,
        })?;
        let tool = if self.manager() == Manager::Slurm { "sbatch" } else { "oarsub" };
        let (reply, notices) = self.submit(batch, &script, &path, &tag).await;
        let id = match reply {
            SubmitReply::Submitted(id) => id,
            SubmitReply::InDoubt(words) => {
                let found = self.look_for(&birth.job(0)).await;
                if found.is_err() {
                    self.doubtful.push(birth.job(0));
                }
                found.with_context(|| format!("{tool} gave no clear answer ({words})"))?
            }
            SubmitReply::Refused(message) => {
                self.attempt.write(&JournalEvent::Refused { tag, message: message.clone() })?;
                bail!("{tool}: {message}");
            }
            SubmitReply::AtLimit(message) => {
                self.put_off(tag, &path, &message)?;
                return Ok(Called::AtLimit(message));
            }
            // It may have tried again before it was stopped.
            SubmitReply::ClusterFull(message) => match self.look_once(&birth.job(0)).await {
                Ok(Some(id)) => id,
                Ok(None) => {
                    self.put_off(tag, &path, &message)?;
                    return Ok(Called::ClusterFull);
                }
                Err(error) => {
                    self.doubtful.push(birth.job(0));
                    return Err(error);
                }
            },
        };
        birth.answered = Some(self.session.now());
        let job = birth.job(id);
        let noted = self.attempt.write(&JournalEvent::Submitted {
            tag: tag.clone(),
            id,
            time: birth.answered,
        });
        self.warn_if_given_before(id);
        self.sent.push(Sent { batch: batch.clone(), id, tag, log: script.log, held, job });
        noted.with_context(|| format!("job {id} went in, but its id is not saved"))?;
        self.report_on_last(notices).await;
        Ok(Called::WentIn)
    }

    /// Notes that a call made no job. The same jobs will get a script of their own when there is room.
    fn put_off(&self, tag: String, script: &Path, message: &str) -> Result<()> {
        self.attempt.write(&JournalEvent::Refused { tag, message: message.to_owned() })?;
        fs::remove_file(script).or_log("remove the script of jobs that did not go in");
        Ok(())
    }

    fn warn_if_given_before(&mut self, id: u32) {
        if !self.ids.insert(id) {
            self.session.warn(&format!(
                "Slurm has given out the id {id} again, so it has lost jobs; `slurmtop retry {}` \
                 sends those that never started",
                self.run()
            ));
        }
    }

    fn order(&self) -> Order<'_> {
        let Prepared { plan, after, awaited, unfinished, .. } = &self.prepared;
        Order { plan, sent: &self.sent, after, awaited, unfinished }
    }

    async fn submit(
        &self,
        batch: &Batch,
        script: &Script,
        path: &Path,
        tag: &str,
    ) -> (SubmitReply, Vec<String>) {
        let path = path.display().to_string();
        let args = match self.manager() {
            Manager::Slurm => self.sbatch_args(batch, script, path, tag),
            // OAR does not copy a script, and reads its path only up to the first space.
            Manager::Oar if quote(&path) != path => {
                let problem = format!(
                    "OAR cannot run a script at {path:?}; set XDG_STATE_HOME to a plainer path"
                );
                return (SubmitReply::Refused(problem), Vec::new());
            }
            Manager::Oar => vec![path],
        };
        let origin = self.prepared.origin_of(batch.spec);
        self.session.submit(self.manager(), args, &origin, &self.prepared.caller).await
    }

    /// The last of an option wins, so slurmtop's own come after the user's.
    fn sbatch_args(&self, batch: &Batch, script: &Script, path: String, tag: &str) -> Vec<String> {
        let comment = match self.prepared.plan.directives(batch.spec).get("comment") {
            Some(own) => format!("--comment={own} {tag}"),
            None => format!("--comment={tag}"),
        };
        let mut args = script.options.clone();
        args.extend(["--parsable".into(), comment]);
        args.extend(self.order().options(batch));
        if self.is_replacing() {
            args.push("--hold".into());
        }
        args.push(path);
        args.extend_from_slice(&script.args);
        args
    }
}
