//! Calls `sbatch`, one batch at a time, with the journal one step ahead.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::origin;
use super::prepare::Prepared;
use crate::host::journal;
use crate::host::journal::Attempt;
use crate::launch::script::Script;
use crate::model::action::Verb;
use crate::model::detail::LogPatterns;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::JobState;
use crate::model::tasks::TaskSet;
use crate::plan::batch::Batch;
use crate::plan::run::JournalEvent;
use crate::scheduler::slurm::log_path;
use crate::scheduler::slurm::sbatch::{self, SubmitReply};
use crate::source::Source;
use crate::source::oar;

pub enum Sending {
    /// The last of `Submission::sent` went in.
    Sent,
    /// Nothing more fits under a submit limit for now.
    AtLimit(String),
    Finished,
}

/// A batch that went in.
#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub batch: Batch,
    pub id: u32,
    pub(super) tag: String,
    pub(super) log: Option<String>,
    pub(super) held: bool,
}

pub struct Submission {
    pub(super) source: Arc<Source>,
    pub prepared: Prepared,
    pub(super) attempt: Attempt,
    waiting: VecDeque<Batch>,
    pub sent: Vec<Sent>,
    calls: u32,
    /// How many tasks of an array to try next. A submit limit makes it small.
    pub(super) room: usize,
}

impl Submission {
    /// Claims the attempt. Nothing has been submitted if this fails.
    pub async fn begin(source: &Arc<Source>, mut prepared: Prepared) -> Result<Self> {
        let (run, number) = prepared.attempt.clone().unwrap_or_else(|| (journal::new_id(), 1));
        let logs = prepared.origin.folder.join("slurm/log");
        if prepared.plan.dask().is_none() {
            fs::create_dir_all(&logs)
                .with_context(|| format!("cannot create {}", logs.display()))?;
        }
        if number == 1 && prepared.plan.settings.snapshot {
            prepared.origin.work_dir = origin::snapshot(&prepared.origin.folder, &run)
                .await
                .context("cannot make the snapshot")?;
        }
        let attempt = Attempt::claim(
            &run,
            number,
            prepared.origin.clone(),
            prepared.plan.clone(),
            source.clock.now(),
        )?;
        prepared.settled.iter().try_for_each(|event| attempt.write(event))?;
        let replaced = std::mem::take(&mut prepared.replaced);
        let submission = Self {
            source: Arc::clone(source),
            waiting: prepared.batches.iter().cloned().collect(),
            prepared,
            attempt,
            sent: Vec::new(),
            calls: 0,
            room: usize::MAX,
        };
        submission.insist(Verb::Cancel, replaced).await?;
        Ok(submission)
    }

    pub fn run(&self) -> &str {
        &self.attempt.run
    }

    pub fn jobs_sent(&self) -> u64 {
        self.sent.iter().map(|sent| sent.batch.job_count()).sum()
    }

    /// The job as it stands on going in.
    pub fn job(&self, sent: &Sent) -> Job {
        Job {
            name: self.prepared.plan.specs[sent.batch.spec].name.as_str().into(),
            uid: Some(self.source.user.uid),
            user: self.source.user.name.as_str().into(),
            state: JobState::Pending,
            ..Job::unknown(JobId::whole(sent.id))
        }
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
            let progress = self.step().await;
            self.sent.iter().skip(before).for_each(|sent| report(self, sent));
            match progress? {
                Sending::Sent => {}
                Sending::AtLimit(words) => bail!("a submit limit is reached ({words})"),
                Sending::Finished => return Ok(()),
            }
        }
    }

    /// Submits the next batch, or as large a part of it as a submit limit allows. A pipeline goes in
    /// whole or not at all.
    pub async fn step(&mut self) -> Result<Sending> {
        // One that was stopped for minutes, as by Ctrl-Z, is taken for dead on other hosts.
        ensure!(!self.attempt.is_superseded(), "a retry has taken the run over");
        let Some(whole) = self.waiting.front().cloned() else {
            return self.release().await.map(|()| Sending::Finished);
        };
        if let Some(node) = self.prepared.plan.node_name(whole.spec).map(str::to_owned) {
            let limit = |words| anyhow!("a submit limit is reached ({words})");
            if let Err(error) = self.call(&whole).await.and_then(|sent| sent.map_err(limit)) {
                return Err(self.withdraw(error.context(format!("node {node:?}"))).await);
            }
            self.waiting.pop_front();
            return Ok(Sending::Sent);
        }
        let tasks: Vec<u32> = whole.task_set().iter().flat_map(TaskSet::iter).collect();
        let part = |some: &[u32]| match some.len() == tasks.len() {
            true => whole.clone(),
            false => Batch {
                tasks: TaskSet::of(some.iter().copied()).map(|tasks| tasks.to_string()),
                ..whole.clone()
            },
        };
        let is_divisible = self.prepared.plan.specs[whole.spec].layout.is_some();
        let first = if is_divisible { tasks.len().min(self.room) } else { tasks.len() };
        let mut size = first;
        while let Err(words) = self.call(&part(&tasks[..size])).await? {
            if size <= 1 {
                return Ok(Sending::AtLimit(words));
            }
            if !is_divisible {
                let is_idle =
                    self.own_jobs().await.is_some_and(|jobs| jobs.iter().all(Job::is_finished));
                ensure!(!is_idle, "its array of {size} tasks is over a submit limit ({words})");
                return Ok(Sending::AtLimit(words));
            }
            size /= 2;
        }
        self.room = if size < first { (size / 2).max(1) } else { self.room.saturating_mul(2) };
        self.waiting.pop_front();
        if size < tasks.len() {
            self.waiting.push_front(part(&tasks[size..]));
        }
        Ok(Sending::Sent)
    }

    /// The inner error is a submit limit.
    pub async fn call(&mut self, batch: &Batch) -> Result<Result<(), String>> {
        let cluster = self.source.cluster().context("a replay submits nothing")?;
        self.calls += 1;
        let tag = format!("slurmtop:{}:{}:{}", self.attempt.run, self.attempt.number, self.calls);
        let script = self.prepared.script(batch, &self.source);
        let (path, parents) = (self.keep(&script)?, self.parents(batch.spec));
        let held = self.holds(batch.spec, &parents);
        self.attempt.commit(&JournalEvent::Intent {
            tag: tag.clone(),
            time: self.source.clock.now(),
            batch: batch.clone(),
            script: path.clone(),
            log: script.log.clone(),
            held,
        })?;
        let Prepared { plan, origin, caller, .. } = &self.prepared;
        let (tool, reply) = if plan.has_slurm_jobs() {
            let own = plan.directives(batch.spec);
            let comment = own.get("comment", ' ').map(|own| format!("{own} ")).unwrap_or_default();
            // The last of an option wins, so these come after the user's.
            let args = script
                .options
                .into_iter()
                .chain(["--parsable".to_owned(), format!("--comment={comment}{tag}")])
                .chain(self.order(batch.spec, &parents))
                .chain([path.display().to_string()])
                .chain(script.args);
            ("sbatch", sbatch::reply(&cluster.sbatch(args.collect(), origin, caller).await))
        } else {
            ("oarsub", oar::submit(&path, &origin.work_dir, caller).await)
        };
        let id = match reply {
            SubmitReply::Submitted(id) => id,
            SubmitReply::InDoubt(words) => self
                .look_for(&tag, &path)
                .await
                .with_context(|| format!("{tool} gave no clear answer ({words})"))?,
            SubmitReply::Refused(message) => {
                self.attempt.write(&JournalEvent::Refused { tag, message: message.clone() })?;
                bail!("{tool}: {message}");
            }
            SubmitReply::AtLimit(message) => {
                self.attempt.write(&JournalEvent::Refused { tag, message: message.clone() })?;
                // The same jobs will get a script of their own when there is room.
                let _ = fs::remove_file(&path);
                return Ok(Err(message));
            }
        };
        self.sent.push(Sent { batch: batch.clone(), id, tag: tag.clone(), log: script.log, held });
        self.attempt
            .write(&JournalEvent::Submitted { tag, id })
            .with_context(|| format!("job {id} went in, but its id is not saved"))?;
        Ok(Ok(()))
    }

    /// Saves the script under a name that no other has. Those of Dask's workers are of no use by hand,
    /// so they go in the run's folder.
    fn keep(&self, script: &Script) -> Result<PathBuf> {
        let (run, number) = (&self.attempt.run, self.attempt.number);
        let (stem, ending, mode) = match self.prepared.plan.dask() {
            Some(_) => (journal::root()?.join(run).join("worker"), "sh", 0o700),
            None => (
                self.prepared
                    .origin
                    .folder
                    .join(format!("slurm/{}_{run}-{number}", script.file_stem)),
                "slurm",
                0o666,
            ),
        };
        let mut copy = self.calls;
        loop {
            let path = PathBuf::from(format!("{}-{copy}.{ending}", stem.display()));
            match File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(&path)
                .and_then(|mut file| file.write_all(script.text.as_bytes()))
            {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => copy += 1,
                written => {
                    return written
                        .with_context(|| format!("cannot write {}", path.display()))
                        .map(|()| path);
                }
            }
        }
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        let _ = self.attempt.commit(&JournalEvent::Closed);
    }
}
