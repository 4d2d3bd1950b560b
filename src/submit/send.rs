//! Sends an attempt's batches, one at a time, as far as the submit limits allow.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::room::RoomSeen;
use super::{Called, Prepared, Sent, files, snapshot};
use crate::host::debug_log::OrLog;
use crate::host::journal::{self, Attempt};
use crate::host::{marks, relayed};
use crate::launch::sending::outbox::{AtLimit, Outbox};
use crate::model::detail::LogPatterns;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::JobState;
use crate::plan::batch::Batch;
use crate::plan::dask::Manager;
use crate::plan::run::JournalEvent;
use crate::scheduler::slurm::log_path;
use crate::session::Session;

/// Where a submission stands after one step.
pub enum Sending {
    /// The last of `Submission::sent` went in.
    Sent,
    /// Nothing more fits under a submit limit for now, in the scheduler's words.
    AtLimit(String),
    Finished,
}

/// One attempt of a run, while its jobs go in. Dropping it closes the attempt's journal.
pub struct Submission {
    pub(super) session: Session,
    pub prepared: Prepared,
    pub(super) attempt: Attempt,
    pub(super) outbox: Outbox,
    pub sent: Vec<Sent>,
    /// The jobs of the calls that stayed in doubt, which may yet turn up.
    pub(super) doubtful: Vec<Job>,
    pub(super) ids: HashSet<u32>,
    /// The shapes of which a job has been compared with its request.
    pub(super) shapes_read_back: HashSet<Vec<String>>,
    pub(super) calls: u32,
    pub(super) room: RoomSeen,
}

impl Submission {
    /// Claims the attempt. Nothing has been submitted if this fails.
    pub async fn begin(session: &Session, mut prepared: Prepared) -> Result<Self> {
        ensure!(!session.rehearses(), "a replay submits nothing");
        let (run, number) = prepared.attempt.clone().unwrap_or_else(|| (journal::new_id(), 1));
        relayed::go_ahead(Some(&run)).await?;
        files::make_folders(&mut prepared)?;
        if number == 1 && prepared.plan.settings.snapshot {
            let copy = snapshot::snapshot(&prepared.origin.folder, &run).await;
            prepared.origin.work_dir = copy.context("cannot make the snapshot")?;
        }
        if let Some(adopted) = prepared.adopted.take() {
            journal::create_run(&adopted.run)?;
            session.keep_outcomes(&run, &adopted.new_outcomes).await;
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
            doubtful: Vec::new(),
            ids: HashSet::new(),
            shapes_read_back: HashSet::new(),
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
    pub(super) fn leaves_mark(&self, batch: &Batch) -> bool {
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

    /// A pipeline goes in whole or not at all, and so do jobs that are to replace others.
    async fn call_or_withdraw(&mut self, batch: &Batch) -> Result<Called> {
        let called = self.call(batch).await;
        let node = self.prepared.plan.node_name(batch.spec);
        if node.is_none() && !self.is_replacing() {
            return called;
        }
        let error = match called {
            Ok(Called::WentIn) => return Ok(Called::WentIn),
            Ok(Called::AtLimit(words)) => anyhow!("a submit limit is reached ({words})"),
            Ok(Called::ClusterFull) => {
                anyhow!("a submit limit is reached ({})", self.why_cluster_is_full())
            }
            Err(error) => error,
        };
        let error = match node {
            Some(node) => error.context(format!("node {node:?}")),
            None => error,
        };
        Err(self.withdraw(error).await)
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        self.attempt.commit(&JournalEvent::Closed).or_log("close the journal");
    }
}
