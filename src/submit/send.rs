//! Calls `sbatch`, one batch at a time, with the journal one step ahead.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::room::RoomSeen;
use super::{Prepared, Sent, files, snapshot};
use crate::host::debug_log::OrLog;
use crate::host::journal::{self, Attempt};
use crate::host::marks;
use crate::launch::bash::quote;
use crate::launch::script::Script;
use crate::launch::sending::{AtLimit, Order, Outbox};
use crate::model::detail::LogPatterns;
use crate::model::identity::{self, Birth};
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::JobState;
use crate::plan::batch::Batch;
use crate::plan::dask::Manager;
use crate::plan::run::JournalEvent;
use crate::scheduler::slurm::log_path;
use crate::scheduler::slurm::sbatch::SubmitReply;
use crate::session::Session;

/// Where a submission stands after one step.
pub enum Sending {
    /// The last of `Submission::sent` went in.
    Sent,
    /// Nothing more fits under a submit limit for now, in the scheduler's words.
    AtLimit(String),
    Finished,
}

/// What came of one call, unless it failed.
pub enum Called {
    WentIn,
    /// No job was made, in the scheduler's words.
    AtLimit(String),
    /// No job was made, since the cluster holds all that it can.
    ClusterFull,
}

/// One attempt of a run, while its jobs go in. Dropping it closes the attempt's journal.
pub struct Submission {
    pub(super) session: Session,
    pub prepared: Prepared,
    pub(super) attempt: Attempt,
    pub(super) outbox: Outbox,
    pub sent: Vec<Sent>,
    ids: HashSet<u32>,
    pub(super) calls: u32,
    pub(super) room: RoomSeen,
}

impl Submission {
    /// Claims the attempt. Nothing has been submitted if this fails.
    pub async fn begin(session: &Session, mut prepared: Prepared) -> Result<Self> {
        ensure!(!session.rehearses(), "a replay submits nothing");
        let (run, number) = prepared.attempt.clone().unwrap_or_else(|| (journal::new_id(), 1));
        files::make_folders(&mut prepared)?;
        if number == 1 && prepared.plan.settings.snapshot {
            let copy = snapshot::snapshot(&prepared.origin.folder, &run).await;
            prepared.origin.work_dir = copy.context("cannot make the snapshot")?;
        }
        let attempt = Attempt::claim(
            &run,
            number,
            prepared.origin.clone(),
            prepared.plan.clone(),
            session.now(),
        )?;
        for mark in &prepared.barred {
            marks::bar(mark)?;
        }
        for event in &prepared.settled {
            attempt.write(event)?;
        }
        let replaced = std::mem::take(&mut prepared.replaced);
        let outbox = Outbox::new(&prepared.batches);
        let submission = Self {
            session: session.clone(),
            prepared,
            attempt,
            outbox,
            sent: Vec::new(),
            ids: HashSet::new(),
            calls: 0,
            room: RoomSeen::default(),
        };
        if submission.prepared.batches.iter().any(|batch| submission.leaves_mark(batch)) {
            marks::make_folder(&submission.folder_for_marks())?;
        }
        session.cancel_surely(submission.manager(), replaced).await?;
        Ok(submission)
    }

    pub fn run(&self) -> &str {
        &self.attempt.run
    }

    pub(super) fn manager(&self) -> Manager {
        if self.prepared.plan.has_slurm_jobs() { Manager::Slurm } else { Manager::Oar }
    }

    pub fn jobs_sent(&self) -> u64 {
        self.sent.iter().map(|sent| sent.batch.job_count()).sum()
    }

    /// The job as it stands on going in.
    pub fn job(&self, sent: &Sent) -> Job {
        Job { state: JobState::Pending, ..sent.job.clone() }
    }

    /// Only a script that slurmtop writes can note that it has started.
    fn leaves_mark(&self, batch: &Batch) -> bool {
        self.prepared.plan.specs[batch.spec].layout.is_some()
    }

    /// `None` for the user's own script, which names its logs itself.
    pub fn log_path(&self, sent: &Sent, stream: Stream) -> Option<PathBuf> {
        let ending = if stream == Stream::Stdout { "out" } else { "err" };
        let stdout = Some(format!("{}.{ending}", sent.log.as_ref()?).into());
        let patterns = LogPatterns { stdout, stderr: None };
        log_path::resolve(&self.job(sent), &self.prepared.origin.work_dir, &patterns, stream, None)
    }

    /// Submits all that is left, and fails at a submit limit. `report` hears of every batch that
    /// goes in, even if an error follows.
    pub async fn send_all(&mut self, mut report: impl FnMut(&Self, &Sent)) -> Result<()> {
        loop {
            let before = self.sent.len();
            let sending = self.step().await;
            for sent in self.sent.iter().skip(before) {
                report(self, sent);
            }
            match sending? {
                Sending::Sent => {}
                Sending::AtLimit(words) => bail!("a submit limit is reached ({words})"),
                Sending::Finished => return Ok(()),
            }
        }
    }

    /// Submits the next batch, or as large a part of it as a submit limit allows.
    pub async fn step(&mut self) -> Result<Sending> {
        // One that was stopped for minutes, as by Ctrl-Z, is taken for dead on other hosts.
        ensure!(!self.attempt.is_superseded(), "a retry has taken the run over");
        if self.calls == 0 {
            self.ration_if_too_large().await;
        }
        while let Some(batch) = self.outbox.next(&self.prepared.plan) {
            if self.outbox.lacks_places(&self.prepared.plan) {
                return Ok(Sending::AtLimit(self.why_cluster_is_full()));
            }
            let words = match self.call_or_withdraw(&batch).await? {
                Called::WentIn => {
                    self.outbox.went_in(&self.prepared.plan);
                    return Ok(Sending::Sent);
                }
                Called::ClusterFull => {
                    if self.ration_after(&batch).await? {
                        continue;
                    }
                    return Ok(Sending::AtLimit(self.why_cluster_is_full()));
                }
                Called::AtLimit(words) => words,
            };
            match self.outbox.hit_limit(&self.prepared.plan) {
                AtLimit::TryFewer => {}
                AtLimit::AwaitRoom => return Ok(Sending::AtLimit(words)),
                AtLimit::AwaitRoomForAll { tasks } => {
                    let is_idle =
                        self.own_jobs().await.is_some_and(|jobs| jobs.iter().all(Job::is_finished));
                    ensure!(
                        !is_idle,
                        "its array of {tasks} tasks is over a submit limit ({words})"
                    );
                    return Ok(Sending::AtLimit(words));
                }
            }
        }
        self.release().await?;
        Ok(Sending::Finished)
    }

    /// A pipeline goes in whole or not at all.
    async fn call_or_withdraw(&mut self, batch: &Batch) -> Result<Called> {
        let called = self.call(batch).await;
        let Some(node) = self.prepared.plan.node_name(batch.spec) else { return called };
        let error = match called {
            Ok(Called::WentIn) => return Ok(Called::WentIn),
            Ok(Called::AtLimit(words)) => anyhow!("a submit limit is reached ({words})"),
            Ok(Called::ClusterFull) => {
                anyhow!("a submit limit is reached ({})", self.why_cluster_is_full())
            }
            Err(error) => error,
        };
        let error = error.context(format!("node {node:?}"));
        Err(self.withdraw(error).await)
    }

    /// Submits one batch: the intent goes on the disk, then the call is made, then its result is noted.
    pub async fn call(&mut self, batch: &Batch) -> Result<Called> {
        self.calls += 1;
        let tag = identity::tag(&self.attempt.run, self.attempt.number, self.calls);
        let mut script = self.prepared.script(batch, &self.session);
        let path = self.keep(&script)?;
        let held = self.order().holds(batch.spec);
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
        self.attempt.commit(&JournalEvent::Intent {
            tag: tag.clone(),
            time: birth.asked,
            batch: batch.clone(),
            script: path.clone(),
            log: script.log.clone(),
            held,
            mark,
        })?;
        let tool = if self.manager() == Manager::Slurm { "sbatch" } else { "oarsub" };
        let id = match self.submit(batch, &script, &path, &tag).await {
            SubmitReply::Submitted(id) => id,
            SubmitReply::InDoubt(words) => {
                let found = self.look_for(&birth.job(0)).await;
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
            SubmitReply::ClusterFull(message) => match self.look_once(&birth.job(0)).await? {
                Some(id) => id,
                None => {
                    self.put_off(tag, &path, &message)?;
                    return Ok(Called::ClusterFull);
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
                "Slurm has given out the id {id} again, so it has lost jobs; `slurmtop retry {}` sends those that never started",
                self.run()
            ));
        }
    }

    fn order(&self) -> Order<'_> {
        let Prepared { plan, after, unfinished, .. } = &self.prepared;
        Order { plan, sent: &self.sent, after, unfinished }
    }

    async fn submit(&self, batch: &Batch, script: &Script, path: &Path, tag: &str) -> SubmitReply {
        let path = path.display().to_string();
        let args = match self.manager() {
            Manager::Slurm => self.sbatch_args(batch, script, path, tag),
            // OAR does not copy a script, and reads its path only up to the first space.
            Manager::Oar if quote(&path) != path => {
                return SubmitReply::Refused(format!(
                    "OAR cannot run a script at {path:?}; set XDG_STATE_HOME to a plainer path"
                ));
            }
            Manager::Oar => vec![path],
        };
        self.session
            .submit(self.manager(), args, &self.prepared.origin, &self.prepared.caller)
            .await
    }

    /// The last of an option wins, so slurmtop's own come after the user's.
    fn sbatch_args(&self, batch: &Batch, script: &Script, path: String, tag: &str) -> Vec<String> {
        let comment = match self.prepared.plan.directives(batch.spec).get("comment") {
            Some(own) => format!("--comment={own} {tag}"),
            None => format!("--comment={tag}"),
        };
        let mut args = script.options.clone();
        args.extend(["--parsable".into(), comment]);
        args.extend(self.order().options(batch.spec));
        args.push(path);
        args.extend_from_slice(&script.args);
        args
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        self.attempt.commit(&JournalEvent::Closed).or_log("close the journal");
    }
}
