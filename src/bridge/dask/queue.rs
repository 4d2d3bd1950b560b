//! Workers that are jobs of Slurm or OAR: submitting them, watching them and cancelling them.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::bridge::Services;
use crate::bridge::follow::log_end;
use crate::bridge::tracker::Tracker;
use crate::insight::run::run_of;
use crate::insight::why::{Outlook, explain};
use crate::insight::workers::{MOST_STRIKES, WorkerRecord, WorkerVerdict, judge};
use crate::launch::dask::job::{JobOptions, WorkerJob};
use crate::launch::dask::{Contact, NUMBER};
use crate::model::action::Verb;
use crate::model::error::BadRequest;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::model::state::{JobState, Phase};
use crate::output::describe;
use crate::plan::batch::Batch;
use crate::plan::dask::DaskCluster;
use crate::plan::dask::Manager;
use crate::query::readings::Readings;
use crate::query::store::Store;
use crate::source::oar;
use crate::submit::{Launcher, Submission};
use crate::text::printable;

pub struct Queue {
    launcher: Launcher,
    name: String,
    manager: Manager,
    job: WorkerJob,
    submission: Option<Submission>,
    /// By number: the jobs that have neither been cancelled nor been reported as ended.
    live: BTreeMap<u32, (Job, WorkerRecord)>,
    /// What the successor of each lost job inherits.
    strikes: BTreeMap<u32, u32>,
    proven: bool,
    /// A submission failed, so a job may exist whose id is not known.
    in_doubt: bool,
    oar_due: Duration,
}

impl Queue {
    pub fn new(
        launcher: Launcher,
        name: String,
        manager: Manager,
        options: JobOptions,
    ) -> Result<Self> {
        let logs = options.log_directory.as_ref().map(|folder| launcher.caller.folder.join(folder));
        let job = options.check(manager).map_err(BadRequest::from)?;
        if let Some(logs) = logs {
            fs::create_dir_all(&logs)
                .with_context(|| format!("cannot create {}", logs.display()))?;
        }
        let (live, strikes) = Default::default();
        let (submission, oar_due) = (None, Duration::ZERO);
        Ok(Self {
            launcher,
            name,
            manager,
            job,
            submission,
            live,
            strikes,
            proven: false,
            in_doubt: false,
            oar_due,
        })
    }

    pub fn describe(&self) -> Value {
        let WorkerJob { name, cores, processes, memory, header, .. } = &self.job;
        json!({"job_name": name, "cores": cores, "processes": processes, "memory": memory.0, "header": header})
    }

    pub fn sample_script(&self, contact: &Contact) -> String {
        self.job.script(&self.name, contact).replace(NUMBER, "0")
    }

    pub async fn begin(&mut self, contact: &Contact) -> Result<String> {
        let script = self.job.script(&self.name, contact);
        let cluster = DaskCluster { manager: Some(self.manager), script };
        let prepared = self.launcher.dask(&self.job.name, cluster).await?;
        let submission = Submission::begin(&self.launcher.source, prepared).await?;
        Ok(self.submission.insert(submission).run().to_owned())
    }

    /// At a submit limit, the answer has the scheduler's words in place of an id.
    pub async fn submit(
        &mut self,
        number: u32,
        replaces: Option<u32>,
        tracker: &Tracker,
    ) -> Result<Value> {
        let submission = self.submission.as_mut().context("the cluster has not begun")?;
        let before = submission.sent.len();
        let called = submission.call(&Batch { spec: 0, tasks: None, offset: number }).await;
        let job = submission.sent.get(before).map(|sent| submission.job(sent));
        let id = job.as_ref().map(|job| job.id.to_string());
        if let Some(job) = job {
            if self.manager == Manager::Slurm {
                tracker.expect(job.clone());
            }
            let strikes = replaces.and_then(|lost| self.strikes.remove(&lost)).unwrap_or(0);
            self.live.insert(number, (job, WorkerRecord { connected: false, strikes }));
        }
        self.in_doubt |= called.is_err();
        Ok(json!({"id": id, "limit": called.context("a worker job was not submitted")?.err()}))
    }

    pub async fn cancel(&mut self, chosen: impl Fn(u32) -> bool) -> Result<()> {
        let jobs = self
            .live
            .iter()
            .filter(|(number, _)| chosen(**number))
            .map(|(_, (job, _))| job.clone());
        self.cancel_jobs(jobs.collect()).await?;
        self.live.retain(|number, _| !chosen(*number));
        Ok(())
    }

    async fn cancel_jobs(&self, jobs: Vec<Job>) -> Result<()> {
        match (&self.submission, self.manager) {
            (Some(submission), Manager::Slurm) => submission.insist(Verb::Cancel, jobs).await,
            _ if jobs.is_empty() => Ok(()),
            _ => oar::cancel(&jobs).await,
        }
    }

    pub async fn close(&mut self) -> Result<()> {
        self.cancel(|_| true).await?;
        if let Some(submission) =
            self.submission.as_ref().filter(|_| self.in_doubt && self.manager == Manager::Slurm)
        {
            let queue = submission.own_jobs().await;
            let mut strays =
                queue.context("the queue cannot be read, so a job may be left in it")?;
            strays.retain(|job| !job.is_finished() && run_of(job) == Some(submission.run()));
            self.cancel_jobs(strays).await?;
        }
        self.submission = None;
        Ok(())
    }

    /// Only Slurm's jobs can be followed from another process, so OAR's are listed in words.
    pub fn lines(&self) -> Vec<String> {
        let jobs = self.live.values().filter(|_| self.manager == Manager::Oar);
        jobs.map(|(job, _)| format!("OAR job {}: {}", job.id, job.state.word())).collect()
    }

    async fn refresh(&mut self, services: &Services) -> Result<Option<String>> {
        let (ids, clock) =
            (self.live.values().map(|(job, _)| job.id.clone()), &self.launcher.source.clock);
        let (jobs, trouble): (Vec<Job>, _) = match self.manager {
            _ if self.live.is_empty() => return Ok(None),
            Manager::Slurm => {
                let (jobs, trouble) = services.tracker.look(ids.collect()).await?;
                (jobs.into_iter().flatten().collect(), trouble)
            }
            Manager::Oar if clock.uptime() < self.oar_due => return Ok(None),
            Manager::Oar => {
                let jobs = oar::jobs(&ids.map(|id| id.base).collect::<Vec<_>>(), clock.now()).await;
                self.oar_due =
                    clock.uptime() + services.timing.interval.max(Duration::from_secs(2));
                jobs.map_or_else(|why| (Vec::new(), Some(why)), |jobs| (jobs, None))
            }
        };
        let mut jobs: BTreeMap<u32, Job> = jobs.into_iter().map(|job| (job.id.base, job)).collect();
        for (known, _) in self.live.values_mut() {
            jobs.remove(&known.id.base).into_iter().for_each(|job| *known = job);
        }
        Ok(trouble)
    }

    /// Gives a verdict on each job that needs something done. With `explain`, also says why jobs wait.
    pub async fn poll(
        &mut self,
        services: &Services,
        connected: &[u32],
        explain: bool,
    ) -> Result<Value> {
        let trouble = self.refresh(services).await?;
        self.proven |= !connected.is_empty();
        let (source, mut verdicts) = (&self.launcher.source, Vec::new());
        for (number, (job, record)) in &mut self.live {
            record.connected |= connected.contains(number);
            let (verdict, strikes) = judge(job, *record, self.proven, source.clock.now());
            let tell =
                |readings: &Readings<'_>| ending(job, *record, verdict, self.manager, readings);
            let words = match job.is_finished() {
                true => Some(source.answer(&mut Store::default(), tell).await),
                false => None,
            };
            self.strikes.extend((verdict == WorkerVerdict::Replace).then_some((*number, strikes)));
            verdicts
                .extend((verdict != WorkerVerdict::Keep).then(|| json!([number, verdict, words])));
        }
        self.live.retain(|_, (job, _)| !job.is_finished());
        let first = self.live.iter().find(|(_, (job, _))| explain && job.phase() == Phase::Waiting);
        let mut waiting = None;
        if let Some((number, (job, _))) = first {
            let (words, never) = source
                .answer(&mut Store::default(), |readings| delay(job, self.manager, readings))
                .await;
            verdicts.extend(never.then(|| json!([number, WorkerVerdict::GiveUp, words])));
            waiting = Some(words);
        }
        Ok(json!({"verdicts": verdicts, "waiting": waiting.or(trouble)}))
    }
}

/// Why a job waits, and whether it always will.
fn delay(job: &Job, manager: Manager, readings: &Readings<'_>) -> (String, bool) {
    let (words, never) = match manager {
        Manager::Slurm => {
            let why = explain(job, readings);
            (why.sentence(job), why.outlook == Outlook::Never)
        }
        Manager::Oar => {
            let start = job.expected_start.map(|time| {
                format!(" It is planned for {}.", readings.zone.brief(time, readings.now))
            });
            let reason = job
                .reason
                .as_ref()
                .map_or("OAR has not given it resources yet", |reason| reason.text());
            (format!("Job {} is waiting: {reason}.{}", job.id, start.unwrap_or_default()), false)
        }
    };
    (printable(&words).into_owned(), never)
}

fn ending(
    job: &Job,
    record: WorkerRecord,
    verdict: WorkerVerdict,
    manager: Manager,
    readings: &Readings<'_>,
) -> String {
    let mut words = match (manager, &job.reason) {
        (Manager::Slurm, _) if verdict == WorkerVerdict::GiveUp => {
            explain(job, readings).sentence(job)
        }
        (Manager::Oar, Some(reason)) if job.state == JobState::Failed && job.exit.is_none() => {
            format!("Job {} failed: {}.", job.id, reason.text())
        }
        _ => {
            format!("Job {} ended: {} ({}).", job.id, job.state.word(), describe::where_or_why(job))
        }
    };
    if !record.connected {
        words += " Its workers never reached the scheduler.";
    }
    if verdict != WorkerVerdict::GiveUp {
        return printable(&words).into_owned();
    }
    if record.strikes >= MOST_STRIKES {
        words += &format!(" The {} jobs before it were lost early too.", record.strikes);
    }
    let log =
        [Stream::Stderr, Stream::Stdout].iter().find_map(|stream| log_end(job, *stream, readings));
    format!("{}{}", printable(&words), log.unwrap_or_default())
}
