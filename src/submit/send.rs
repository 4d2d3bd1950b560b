//! Calls `sbatch`, one batch at a time, with the journal one step ahead.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::origin;
use super::prepare::Prepared;
use crate::exec;
use crate::insight::run::carries_tag;
use crate::journal::format::Event;
use crate::journal::{self, Attempt};
use crate::launch::dask::Cluster;
use crate::launch::plan::Work;
use crate::launch::script::{Batch, Script};
use crate::launch::shell::quote;
use crate::logs;
use crate::model::action::Verb;
use crate::model::detail::LogPatterns;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::{Job, Tally};
use crate::model::log::Stream;
use crate::model::state::JobState;
use crate::model::tasks::TaskSet;
use crate::model::units::MINUTE;
use crate::scheduler::slurm::sbatch::{self, Directives, Reply};
use crate::scheduler::{Query, oar};
use crate::source::Source;
use crate::store::Store;

/// A job in doubt is looked for in this many readings of the queue, this far apart.
pub(super) const LOOKS: u32 = 4;
pub(super) const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const LONGEST_SEARCH: Duration = Duration::from_secs(120);

pub enum Progress {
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
        };
        submission.insist(Verb::Cancel, replaced).await?;
        Ok(submission)
    }

    pub fn run(&self) -> &str {
        &self.attempt.run
    }

    pub fn jobs_sent(&self) -> u64 {
        self.sent
            .iter()
            .map(|sent| sent.batch.task_set().map_or(1, |tasks| u64::from(tasks.count())))
            .sum()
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
        logs::path::resolve(
            &self.job(sent),
            &self.prepared.origin.work_dir,
            &patterns,
            stream,
            None,
        )
    }

    /// Submits all that is left, and fails at a submit limit. `report` hears of every batch that
    /// goes in, even if an error follows.
    pub async fn send_all(&mut self, mut report: impl FnMut(&Self, &Sent)) -> Result<()> {
        loop {
            let before = self.sent.len();
            let progress = self.step().await;
            self.sent.iter().skip(before).for_each(|sent| report(self, sent));
            match progress? {
                Progress::Sent => {}
                Progress::AtLimit(words) => bail!("a submit limit is reached ({words})"),
                Progress::Finished => return Ok(()),
            }
        }
    }

    /// Submits the next batch, or as large a part of it as a submit limit allows. A pipeline goes in
    /// whole or not at all.
    pub async fn step(&mut self) -> Result<Progress> {
        let Some(whole) = self.waiting.front().cloned() else {
            return self.release().await.map(|()| Progress::Finished);
        };
        if let Some(node) = self.prepared.plan.node_name(whole.spec).map(str::to_owned) {
            let limit = |words| anyhow!("a submit limit is reached ({words})");
            if let Err(error) = self.call(&whole).await.and_then(|sent| sent.map_err(limit)) {
                return Err(self.withdraw(error.context(format!("node {node:?}"))).await);
            }
            self.waiting.pop_front();
            return Ok(Progress::Sent);
        }
        let tasks: Vec<u32> = whole.task_set().iter().flat_map(TaskSet::iter).collect();
        let part = |tasks: &[u32]| Batch {
            tasks: TaskSet::of(tasks.iter().copied()).map(|tasks| tasks.to_string()),
            ..whole.clone()
        };
        let mut size = tasks.len();
        loop {
            match self.call(&part(&tasks[..size])).await? {
                Ok(()) => break,
                Err(_) if size > 1 => size /= 2,
                Err(words) => return Ok(Progress::AtLimit(words)),
            }
        }
        self.waiting.pop_front();
        if size < tasks.len() {
            self.waiting.push_front(part(&tasks[size..]));
        }
        Ok(Progress::Sent)
    }

    /// The inner error is a submit limit.
    pub async fn call(&mut self, batch: &Batch) -> Result<Result<(), String>> {
        let cluster = self.source.cluster().context("a replay submits nothing")?;
        self.calls += 1;
        let tag = format!("slurmtop:{}:{}:{}", self.attempt.run, self.attempt.number, self.calls);
        let script = self.prepared.script(batch, &self.source);
        let (path, parents) = (self.keep(&script)?, self.parents(batch.spec));
        let held = self.holds(batch.spec, &parents);
        self.attempt.commit(&Event::Intent {
            tag: tag.clone(),
            time: self.source.clock.now(),
            batch: batch.clone(),
            script: path.clone(),
            log: script.log.clone(),
            held,
        })?;
        let Prepared { plan, origin, caller, .. } = &self.prepared;
        let (tool, reply) = if plan.has_slurm_jobs() {
            let args = self
                .bookkeeping(batch.spec, &parents, &tag)
                .into_iter()
                .chain(script.options)
                .chain([path.display().to_string()])
                .chain(script.args);
            ("sbatch", sbatch::reply(&cluster.sbatch(args.collect(), origin, caller).await))
        } else {
            ("oarsub", self.oarsub(&path).await)
        };
        let id = match reply {
            Reply::Submitted(id) => id,
            Reply::InDoubt(words) => match self.look_for(&tag, &path).await {
                Some(id) => id,
                None => {
                    bail!("{tool} gave no clear answer ({words}), and no such job has appeared")
                }
            },
            Reply::Refused(message) => {
                self.attempt.write(&Event::Refused { tag, message: message.clone() })?;
                bail!("{tool}: {message}");
            }
            Reply::AtLimit(message) => {
                self.attempt.write(&Event::Refused { tag, message: message.clone() })?;
                // The same jobs will get a script of their own when there is room.
                let _ = fs::remove_file(&path);
                return Ok(Err(message));
            }
        };
        self.sent.push(Sent { batch: batch.clone(), id, tag: tag.clone(), log: script.log, held });
        self.attempt
            .write(&Event::Submitted { tag, id })
            .with_context(|| format!("job {id} went in, but its id is not saved"))?;
        Ok(Ok(()))
    }

    /// The options that belong to this submission and not to its script.
    fn bookkeeping(&self, spec: usize, parents: &[u32], tag: &str) -> Vec<String> {
        let Prepared { plan, after, unfinished, .. } = &self.prepared;
        let own = if let Work::Script { text, .. } | Work::Dask(Cluster { script: text, .. }) =
            plan.work_of(spec)
        {
            Directives::of(text).ok()
        } else {
            None
        };
        let own = |long, short| own.as_ref().and_then(|own| own.get(long, short));
        let comment = own("comment", ' ').map(|comment| format!("{comment} ")).unwrap_or_default();
        let earlier = plan.parents_of(spec).iter().filter_map(|parent| unfinished.get(parent));
        let needed = earlier.flatten().chain(after.iter().filter(|_| parents.is_empty()));
        let needed: Vec<String> =
            needed.map(JobId::to_string).chain(parents.iter().map(u32::to_string)).collect();
        // Slurm throttles each array alone, so they take turns.
        let previous = self.sent.last().filter(|last| {
            plan.settings_of(spec).max_running.is_some()
                && (plan.pipeline().is_none() || last.batch.spec == spec)
        });
        let conditions = [
            (!needed.is_empty()).then(|| format!("afterok:{}", needed.join(":"))),
            previous.map(|last| format!("afterany:{}", last.id)),
        ];
        let conditions: Vec<String> = conditions.into_iter().flatten().collect();
        let dependency = (!conditions.is_empty()).then(|| {
            let all: Vec<&str> =
                conditions.iter().map(String::as_str).chain(own("dependency", 'd')).collect();
            format!("--dependency={}", all.join(","))
        });
        let kill = (!needed.is_empty()).then(|| "--kill-on-invalid-dep=yes".to_owned());
        ["--parsable".to_owned(), format!("--comment={comment}{tag}")]
            .into_iter()
            .chain(dependency)
            .chain(kill)
            .chain(self.holds(spec, parents).then(|| "--hold".to_owned()))
            .collect()
    }

    /// The ids of this attempt's jobs that a spec comes after. Batches go in in the order of their specs.
    fn parents(&self, spec: usize) -> Vec<u32> {
        let of = |&parent: &usize| {
            let later = &self.sent[self.sent.partition_point(|sent| sent.batch.spec < parent)..];
            later.iter().take_while(move |sent| sent.batch.spec == parent).map(|sent| sent.id)
        };
        self.prepared.plan.parents_of(spec).iter().flat_map(of).collect()
    }

    /// OAR does not copy a script, and reads its path only up to the first space.
    async fn oarsub(&self, script: &Path) -> Reply {
        let Prepared { origin, caller, .. } = &self.prepared;
        let path = script.display().to_string();
        if quote(&path) != path {
            return Reply::Refused(format!(
                "OAR cannot run a script at {path:?}; set XDG_STATE_HOME to a plainer path"
            ));
        }
        let args = ["-S".to_owned(), path];
        oar::reply(
            &exec::submit(Path::new("oarsub"), &args, &origin.work_dir, &caller.variables).await,
        )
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

    async fn own_jobs(&self) -> Store {
        let mut store = Store::default();
        self.source.fetch(&mut store, [Query::Jobs(Scope::Mine)]).await;
        store
    }

    /// A job of OAR's has no tag, but its script has a name of its own.
    async fn look_for(&self, tag: &str, script: &Path) -> Option<u32> {
        let (began, mut looks) = (Instant::now(), 0);
        let is_it = |job: &&Job| {
            let command = job.detail.as_ref().and_then(|detail| detail.command.as_deref());
            carries_tag(job, tag) || command.map(Path::new) == Some(script)
        };
        while looks < LOOKS && began.elapsed() < LONGEST_SEARCH {
            let jobs = if self.prepared.plan.has_slurm_jobs() {
                self.own_jobs().await.jobs(&Scope::Mine).map(|jobs| jobs.rows.clone())
            } else {
                let args =
                    [oar::status_args(&[]), vec!["-u".into(), self.source.user.name.clone()]]
                        .concat();
                oar::jobs(
                    &exec::poll(Path::new("oarstat"), &args, MINUTE).await,
                    self.source.clock.now(),
                )
                .ok()
            };
            if let Some(jobs) = jobs {
                if let Some(job) = jobs.iter().find(is_it) {
                    return Some(job.id.base);
                }
                looks += 1;
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        None
    }

    /// Returns when the user has fewer jobs in the queue, or after a minute, since others may fill the limit.
    pub async fn await_room(&self, interval: Duration) -> Result<()> {
        self.attempt.commit(&Event::Waiting)?;
        let count = async || {
            Some(
                self.own_jobs()
                    .await
                    .jobs(&Scope::Mine)?
                    .rows
                    .iter()
                    .collect::<Tally>()
                    .unfinished(),
            )
        };
        let (began, before) = (Instant::now(), count().await);
        loop {
            tokio::time::sleep(interval).await;
            if began.elapsed() >= MINUTE
                || count().await.is_some_and(|now| now == 0 || Some(now) < before)
            {
                return Ok(());
            }
        }
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        let _ = self.attempt.commit(&Event::Closed);
    }
}
