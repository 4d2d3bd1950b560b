//! Where does a run stand? Whoever asks also keeps its new outcomes, for when Slurm has forgotten them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Subject;
use crate::insight::arrays::{self, WholeJob};
use crate::insight::failures::{FailureGroup, Member};
use crate::insight::health::{MetricOrder, Which};
use crate::insight::questions::{self, Finding, ListedRun};
use crate::insight::run::{PointNames, RunItem, RunStatus};
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::{Filter, Owner, Scope};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::monitor::health::{HealthTracker, timed_out};
use crate::monitor::ledger::Ledger;
use crate::plan::run::KeptOutcome;
use crate::query::schedule::{Pace, Want};
use crate::query::store::{Store, Update};
use crate::query::{Failure, NoAnswer, Query};
use crate::scheduler::slurm::control;
use crate::session::Session;
use crate::session::follow::{Flow, Follower, NO_DEADLINE};
use crate::text::{did_you_mean, plural};

/// One run, with what its logs show.
pub struct RunDetail {
    pub status: RunStatus,
    pub failures: Vec<FailureGroup>,
    pub health: HealthTracker,
}

/// The tasks of an array, whoever submitted it, with what their logs show.
pub struct ArrayDetail {
    pub id: JobId,
    /// There is at least one.
    pub rows: Vec<Job>,
    /// Whether they are certainly all, and not only the tasks that the controller still has.
    pub is_whole: bool,
    pub failures: Vec<FailureGroup>,
    pub health: HealthTracker,
}

/// Which metrics to read from the logs of a run's jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WantedMetrics<'a> {
    None,
    All,
    /// All of them too. This one is searched for, with a warning if no log has it.
    Including(&'a MetricOrder),
}

impl Session {
    /// Where each job of a run stands.
    pub async fn run_status(&self, id: &str) -> Result<RunStatus, NoAnswer> {
        self.run_status_with(id, &mut Store::default()).await
    }

    /// The same, once any outage is over.
    pub async fn await_run_status(&self, id: &str) -> Result<RunStatus> {
        loop {
            let mut store = self.await_own_jobs().await?;
            let status = self.through_loss().run_status_with(id, &mut store).await?;
            // Another process may have begun it, and have sent nothing yet.
            if status.jobs().next().is_some() || !self.is_being_submitted(&status) {
                return Ok(status);
            }
            self.pause(self.timing().interval).await;
        }
    }

    /// Whether another process is submitting the run. A Dask cluster's writer stays for as long as
    /// the cluster does, and does not count.
    fn is_being_submitted(&self, status: &RunStatus) -> bool {
        status.run.busy.is_some() && status.run.header.plan.dask().is_none() && !self.rehearses()
    }

    /// Reads a run again once the jobs that it had `before` have ended, with the outcomes that only
    /// the wait saw. While another process submits it, this waits for its next job, or its end.
    pub async fn run_after_wait(&self, before: &RunStatus, seen: &Ledger) -> Result<RunStatus> {
        let id = &before.run.id;
        loop {
            let mut status = self.await_run_status(id).await?;
            status.new_outcomes.clear();
            status.recall(seen.known());
            self.keep_outcomes(id, &status.new_outcomes).await;
            if !self.is_being_submitted(&status) || status.jobs_made() != before.jobs_made() {
                return Ok(status);
            }
            self.pause(self.timing().interval).await;
        }
    }

    /// Waits out any outage, and returns a store that holds the user's jobs.
    pub async fn await_own_jobs(&self) -> Result<Store> {
        let mut queue = FirstReading(Store::default());
        self.follow(&mut queue, NO_DEADLINE).await?;
        Ok(queue.0)
    }

    async fn run_status_with(&self, id: &str, store: &mut Store) -> Result<RunStatus, NoAnswer> {
        let mut status = self.ask_with(store, |readings| questions::run(id, readings)).await?;
        self.keep_outcomes(id, &status.new_outcomes).await;
        let logs = self.logs_of(&timed_out(status.jobs(), self.user()), None).await;
        for job in status.items.iter_mut().filter_map(RunItem::job_mut) {
            logs.note_time_needed(job);
        }
        Ok(status)
    }

    /// The latest runs, the newest first.
    pub async fn runs(&self, most: usize) -> Result<Finding<Vec<ListedRun>>, Failure> {
        let finding = self.ask(|readings| questions::runs(most, readings)).await?;
        for (id, status) in &finding.value {
            if let Ok(status) = status {
                self.keep_outcomes(id, &status.new_outcomes).await;
            }
        }
        Ok(finding)
    }

    /// A run, with the causes of its failures and its jobs' metrics.
    pub async fn run_detail(
        &self,
        id: &str,
        metrics: WantedMetrics<'_>,
    ) -> Result<Finding<RunDetail>, NoAnswer> {
        let status = self.run_status(id).await?;
        let failures = self.failures(&Member::of_run(&status)).await;
        let Finding { value: health, mut warnings } = self.metrics(status.jobs(), metrics).await;
        warnings.extend(self.absent_outputs(&status).await);
        Ok(Finding { value: RunDetail { status, failures, health }, warnings })
    }

    /// The same for an array that need not be a run's. Any other job is an array of one.
    pub async fn array_detail(
        &self,
        id: &JobId,
        metrics: WantedMetrics<'_>,
    ) -> Result<Finding<ArrayDetail>, NoAnswer> {
        let WholeJob { mut rows, gap } = self.find_whole(id, &mut Store::default()).await?;
        rows.sort_by_key(arrays::first_task);
        let failures = self.failures(&Vec::from_iter(rows.iter().map(Member::of_job))).await;
        let Finding { value: health, mut warnings } = self.metrics(rows.iter(), metrics).await;
        if let Some(why) = &gap {
            warnings.push(arrays::only_a_part(id.base, why));
        }
        let is_whole = gap.is_none();
        Ok(Finding {
            value: ArrayDetail { id: id.clone(), rows, is_whole, failures, health },
            warnings,
        })
    }

    /// Names the metric that the logs of a run or an array put first, which is the loss if they have one.
    pub async fn first_metric(&self, subject: &Subject) -> Result<String, NoAnswer> {
        let jobs = match subject {
            Subject::Run(id) => jobs_of(&self.run_status(id).await?)?,
            Subject::Job(id) => self.find_whole(id, &mut Store::default()).await?.rows,
        };
        let logs = self.logs_of(&Vec::from_iter(&jobs), None).await;
        let first = jobs.iter().find_map(|job| logs.health(job)?.metrics.first());
        let lack =
            || bad_request!("the jobs' logs show no metric yet; --metric names one to search for");
        Ok(first.ok_or_else(lack)?.name.clone())
    }

    async fn metrics<'a>(
        &self,
        jobs: impl Iterator<Item = &'a Job>,
        metrics: WantedMetrics<'_>,
    ) -> Finding<HealthTracker> {
        let jobs: Vec<&Job> =
            if metrics == WantedMetrics::None { Vec::new() } else { jobs.collect() };
        let wanted = if let WantedMetrics::Including(order) = metrics { Some(order) } else { None };
        let health = self.logs_of(&jobs, wanted).await;
        let mut warnings = health.gaps();
        let read = || jobs.iter().filter_map(|job| health.health(job));
        if wanted.is_some() && jobs.iter().any(|job| job.uid != Some(self.user().uid)) {
            warnings.push("metrics are only read from the logs of your own jobs".into());
        } else if let Some(MetricOrder { name: wanted, .. }) = wanted
            && read().all(|job| job.metric(wanted).is_none())
        {
            let names = read().flat_map(|job| &job.metrics).map(|metric| metric.name.as_str());
            let hint = did_you_mean(wanted, names);
            warnings.push(format!("found no value of {wanted:?} in the jobs' logs{hint}"));
        }
        if let Some(order) = wanted.filter(|order| order.which == Which::Best) {
            let metrics = read().filter_map(|job| job.metric(&order.name));
            let sampled =
                metrics.filter(|metric| metric.extremes.is_none() && !metric.values.is_empty());
            if let count @ 1.. = sampled.count() {
                let jobs = plural(count as u64, "job");
                warnings.push(format!(
                    "the best of {jobs} is that of a sample, since not all of the log could be \
                     searched"
                ));
            }
        }
        Finding { value: health, warnings }
    }

    /// Learns the parameters of the user's tasks among these jobs.
    pub async fn point_names(&self, jobs: &[Job]) -> PointNames {
        self.ask(|readings| PointNames::of_jobs(jobs, readings)).await
    }

    /// Adds outcomes to a run's journal.
    pub async fn keep_outcomes(&self, run: &str, outcomes: &[KeptOutcome]) {
        self.source.keep_outcomes(run, outcomes).await;
    }
}

/// The latest try of each of a run's jobs. There is at least one.
pub(super) fn jobs_of(status: &RunStatus) -> Result<Vec<Job>, BadRequest> {
    let id = &status.run.id;
    let jobs: Vec<Job> = status.jobs().cloned().collect();
    if !jobs.is_empty() {
        return Ok(jobs);
    }
    if status.run.header.plan.dask().is_some() {
        return Err(bad_request!("run {id} is a Dask cluster with no Slurm jobs of its own"));
    }
    Err(bad_request!("no job of run {id} was submitted; `slurmtop retry {id}` sends them"))
}

/// Keeps a filter to exactly a run's jobs, of which there must be at least one.
pub fn narrow(filter: Filter, status: &RunStatus) -> Result<Filter, BadRequest> {
    let ids = control::exact_ids(&jobs_of(status)?);
    Ok(Filter { ids, owner: Owner::Me, run: Some(Arc::new(status.known_jobs())), ..filter })
}

/// Waits for one good reading of the user's jobs, and keeps it.
struct FirstReading(Store);

impl Follower for FirstReading {
    fn wants(&self) -> Vec<Want> {
        vec![Want(Query::Jobs(Scope::Mine), Pace::Always)]
    }

    fn vital(&self) -> Option<Query> {
        Some(Query::Jobs(Scope::Mine))
    }

    fn receive(&mut self, update: Update, _: Duration) -> Result<Flow> {
        let is_good = update.answered.result.is_ok();
        self.0.apply(update);
        Ok(Flow::done_if(is_good))
    }
}
