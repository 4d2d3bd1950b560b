//! Workers that are jobs of Slurm or OAR: submitting them, watching them and cancelling them.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::bridge::tracker::LastSeen;
use crate::bridge::{Services, quote};
use crate::insight::why::{Outlook, explain};
use crate::insight::workers::{MOST_STRIKES, WorkerRecord, WorkerVerdict, judge};
use crate::launch::dask::job::{JobOptions, WorkerJob};
use crate::launch::dask::{Contact, NUMBER};
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::output::describe;
use crate::plan::batch::Batch;
use crate::plan::dask::{DaskCluster, Manager};
use crate::query::readings::Readings;
use crate::submit::{Called, Launcher, Submission};
use crate::text::printable;

/// A cluster's worker jobs.
pub struct WorkerJobs {
    launcher: Launcher,
    name: String,
    manager: Manager,
    job: WorkerJob,
    submission: Option<Submission>,
    /// By number: the jobs that have neither been cancelled nor been reported as ended.
    live: BTreeMap<u32, (Job, WorkerRecord)>,
    /// By a lost job's number: the count of early losses that its successor starts with.
    strikes: BTreeMap<u32, u32>,
    /// Some worker has reached the scheduler, so the script works.
    proven: bool,
    remarks_made: HashSet<String>,
}

impl WorkerJobs {
    pub fn new(
        launcher: Launcher,
        name: String,
        manager: Manager,
        mut options: JobOptions,
    ) -> Result<Self> {
        let logs = options.log_directory.as_ref().map(|folder| launcher.caller.folder.join(folder));
        if manager == Manager::Slurm {
            options.escape_working_folder(&launcher.caller.folder);
        }
        let job = options.check(manager)?;
        if let Some(logs) = logs {
            fs::create_dir_all(&logs)
                .with_context(|| format!("cannot create {}", logs.display()))?;
        }
        Ok(Self {
            launcher,
            name,
            manager,
            job,
            submission: None,
            live: BTreeMap::new(),
            strikes: BTreeMap::new(),
            proven: false,
            remarks_made: HashSet::new(),
        })
    }

    pub fn describe(&self) -> Value {
        let WorkerJob { name, cores, processes, memory, header, .. } = &self.job;
        json!({
            "job_name": name,
            "cores": cores,
            "processes": processes,
            "memory": memory.0,
            "header": header,
        })
    }

    pub fn sample_script(&self, contact: &Contact) -> String {
        self.job.script(&self.name, contact).replace(NUMBER, "0")
    }

    pub async fn begin(&mut self, contact: &Contact) -> Result<String> {
        let script = self.job.script(&self.name, contact);
        let cluster = DaskCluster { manager: Some(self.manager), script };
        let prepared = self.launcher.dask(&self.job.name, cluster).await?;
        let submission = Submission::begin(&self.launcher.session, prepared).await?;
        Ok(self.submission.insert(submission).run().to_owned())
    }

    /// Submits one job. At a submit limit, the answer has the scheduler's words in place of an id.
    pub async fn submit(
        &mut self,
        number: u32,
        replaces: Option<u32>,
        services: &Services,
    ) -> Result<Value> {
        let submission = self.submission.as_mut().context("the cluster has not begun")?;
        let before = submission.sent.len();
        let called = submission.call(&Batch { spec: 0, tasks: None, offset: number }).await;
        let job = submission.sent.get(before).map(|sent| submission.job(sent));
        let id = job.as_ref().map(|job| job.id.to_string());
        if let Some(job) = job {
            services.tracker(self.manager).expect(job.clone());
            let strikes = replaces.and_then(|lost| self.strikes.remove(&lost)).unwrap_or(0);
            self.live.insert(number, (job, WorkerRecord { connected: false, strikes }));
        }
        let limit = match called.context("a worker job was not submitted")? {
            Called::WentIn => None,
            Called::AtLimit(words) => Some(words),
            Called::ClusterFull => Some(submission.why_cluster_is_full()),
        };
        let mut remarks = submission.prepared.remarks();
        remarks.retain(|remark| self.remarks_made.insert(remark.clone()));
        let remarks: Vec<_> = remarks.iter().map(|remark| printable(remark)).collect();
        Ok(json!({"id": id, "limit": limit, "remarks": remarks}))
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
        self.launcher.session.cancel_surely(self.manager, jobs).await
    }

    pub async fn close(&mut self) -> Result<()> {
        self.cancel(|_| true).await?;
        if let Some(submission) = &self.submission {
            self.cancel_jobs(submission.strays().await?).await?;
        }
        self.submission = None;
        Ok(())
    }

    /// Only Slurm's jobs can be followed from another process, so OAR's are listed in words.
    pub fn lines(&self) -> Vec<String> {
        if self.manager == Manager::Slurm {
            return Vec::new();
        }
        self.live
            .values()
            .map(|(job, _)| format!("OAR job {}: {}", job.id, job.state.word()))
            .collect()
    }

    /// Brings the jobs up to date, and returns why they may not be.
    async fn refresh(&mut self, services: &Services) -> Result<Option<String>> {
        if self.live.is_empty() {
            return Ok(None);
        }
        let ids = self.live.values().map(|(job, _)| job.id.clone()).collect();
        let LastSeen { jobs, trouble } = services.tracker(self.manager).look(ids).await?;
        for ((known, _), seen) in self.live.values_mut().zip(jobs) {
            if let Some(seen) = seen {
                *known = seen;
            }
        }
        Ok(trouble)
    }

    /// Gives a verdict on each job that needs something done. With `explain`, it also says why
    /// jobs wait.
    pub async fn poll(
        &mut self,
        services: &Services,
        connected: &[u32],
        explain: bool,
    ) -> Result<Value> {
        let trouble = self.refresh(services).await?;
        self.proven |= !connected.is_empty();
        let mut verdicts = self.judge_all(connected).await;
        self.live.retain(|_, (job, _)| !job.is_finished());
        let first_waiting = self.live.iter().find(|(_, (job, _))| job.phase() == Phase::Waiting);
        let mut waiting = trouble;
        if explain && let Some((number, (job, _))) = first_waiting {
            let Delay { words, is_hopeless } =
                self.launcher.session.ask(|readings| delay(job, self.manager, readings)).await;
            if is_hopeless && !self.job.is_forced() {
                verdicts.push(json!([number, WorkerVerdict::GiveUp, words]));
            }
            waiting = Some(words);
        }
        Ok(json!({"verdicts": verdicts, "waiting": waiting}))
    }

    /// The number, verdict and words of each job that is not simply to be kept.
    async fn judge_all(&mut self, connected: &[u32]) -> Vec<Value> {
        let session = &self.launcher.session;
        let mut verdicts = Vec::new();
        for (number, (job, record)) in &mut self.live {
            record.connected |= connected.contains(number);
            let (verdict, strikes) = judge(job, *record, self.proven, session.now());
            if verdict == WorkerVerdict::Keep {
                continue;
            }
            if verdict == WorkerVerdict::Replace {
                self.strikes.insert(*number, strikes);
            }
            let mut words = None;
            if job.is_finished() {
                words = Some(
                    session
                        .ask(|readings| ending(job, *record, verdict, self.manager, readings))
                        .await,
                );
            }
            verdicts.push(json!([number, verdict, words]));
        }
        verdicts
    }
}

/// Why a job waits, and whether it always will.
struct Delay {
    words: String,
    is_hopeless: bool,
}

fn delay(job: &Job, manager: Manager, readings: &Readings<'_>) -> Delay {
    match manager {
        Manager::Slurm => {
            let why = explain(job, readings);
            let words = printable(&why.sentence(job)).into_owned();
            Delay { words, is_hopeless: why.outlook == Outlook::Never }
        }
        Manager::Oar => {
            let start = job.expected_start.map(|time| {
                format!(" It is planned for {}.", readings.zone.brief(time, readings.now))
            });
            let reason = job
                .reason
                .as_ref()
                .map_or("OAR has not given it resources yet", |reason| reason.text());
            let words =
                format!("Job {} is waiting: {reason}.{}", job.id, start.unwrap_or_default());
            Delay { words: printable(&words).into_owned(), is_hopeless: false }
        }
    }
}

/// Says how a job ended. If it is given up on, the end of its log follows.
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
    format!("{}{}", printable(&words), quote::log_end(job, readings))
}
