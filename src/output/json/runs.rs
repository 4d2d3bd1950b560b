//! The JSON of launches and runs.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::answers::Allocation;
use super::health::{self, Failures};
use super::{Time, state_of};
use crate::insight::health::{Health, MetricOrder, Which};
use crate::insight::run::{self, RunStatus, Slot, Standing};
use crate::model::id::JobId;
use crate::model::identity::submit_times;
use crate::model::job::Job;
use crate::model::units::Timestamp;
use crate::output::dask;
use crate::plan::batch::Batch;
use crate::plan::run::{DaskCounts, DaskReport};
use crate::plan::{Plan, Spec};
use crate::session::questions::{ArrayDetail, RunDetail};
use crate::submit::{Prepared, Sent};

#[derive(Serialize)]
struct PlannedJob<'a> {
    id: Option<String>,
    name: &'a str,
    command: &'a str,
    params: BTreeMap<&'a str, &'a str>,
    partition: Option<&'a str>,
    gpus: Option<u32>,
    nodes: Option<u32>,
    tasks_per_node: Option<u32>,
    cpus_per_task: Option<u32>,
    time_limit_seconds: Option<u64>,
    node: Option<&'a str>,
    after: Vec<&'a str>,
}

fn planned_job<'a>(
    plan: &'a Plan,
    spec: &'a Spec,
    (index, point): Slot,
    id: Option<String>,
) -> PlannedJob<'a> {
    PlannedJob {
        id,
        name: &spec.name,
        command: &spec.command,
        params: point.iter().flat_map(|point| plan.values(index, *point)).collect(),
        partition: spec.partition.as_deref(),
        gpus: spec.gpus,
        nodes: spec.layout.map(|layout| layout.nodes),
        tasks_per_node: spec.layout.map(|layout| layout.tasks_per_node),
        cpus_per_task: spec.layout.and_then(|layout| layout.cpus_per_task),
        time_limit_seconds: spec.time.map(|time| time.duration().as_secs()),
        node: plan.node_name(index),
        after: plan.parents_of(index).iter().filter_map(|&parent| plan.node_name(parent)).collect(),
    }
}

#[derive(Serialize)]
struct LaunchedJob<'a> {
    #[serde(flatten)]
    planned: PlannedJob<'a>,
    allocation: Allocation,
}

/// What a launch, or its dry run, prints.
#[derive(Serialize)]
pub struct Launch<'a> {
    run: Option<&'a str>,
    jobs: Vec<LaunchedJob<'a>>,
    max_gpu_hours: Option<f64>,
    warnings: &'a [String],
    notices: &'a [String],
    unchecked: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scripts: Vec<String>,
}

impl<'a> Launch<'a> {
    pub fn new(run: Option<&'a str>, prepared: &'a Prepared, sent: &[Sent]) -> Self {
        let mut ids = HashMap::new();
        for Sent { batch, id, .. } in sent {
            for (slot, task) in batch.slots() {
                ids.insert(slot, task.map_or(JobId::whole(*id), |task| JobId::task(*id, task)));
            }
        }
        let plan = &prepared.plan;
        let mut jobs = Vec::new();
        for (slot, _) in prepared.batches.iter().flat_map(Batch::slots) {
            let (spec, _) = slot;
            let id = ids.get(&slot).map(ToString::to_string);
            jobs.push(LaunchedJob {
                planned: planned_job(plan, &plan.specs[spec], slot, id),
                allocation: prepared.grants.get(spec).copied().unwrap_or_default().into(),
            });
        }
        Self {
            run,
            jobs,
            max_gpu_hours: prepared.gpu_hours().ok(),
            warnings: &prepared.warnings,
            unchecked: &prepared.unchecked,
            notices: &prepared.notices,
            scripts: Vec::new(),
        }
    }
}

#[derive(Serialize)]
struct RunJob<'a> {
    #[serde(flatten)]
    planned: PlannedJob<'a>,
    state: Option<&'a str>,
    submitted: Option<bool>,
    skipped: bool,
    skipped_for: Option<&'a str>,
    job: Option<super::Job<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<BTreeMap<&'a str, f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diverged: Option<bool>,
    /// With `--best`, and then `null` for a job that has no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    best: Option<BestValue>,
}

#[derive(Serialize)]
struct BestValue(Option<f64>);

impl<'a> RunJob<'a> {
    fn of_task(job: &'a Job) -> Self {
        let detail = job.detail.as_deref();
        let command =
            detail.and_then(|detail| detail.command.as_ref().or(detail.submit_line.as_ref()));
        let planned = PlannedJob {
            id: Some(job.id.to_string()),
            name: &job.name,
            command: command.map_or("", |command| command),
            params: BTreeMap::new(),
            partition: Some(&job.partition),
            gpus: job.resources.gpus,
            nodes: job.resources.nodes,
            tasks_per_node: None,
            cpus_per_task: None,
            time_limit_seconds: job.time_limit.duration().map(|limit| limit.as_secs()),
            node: None,
            after: Vec::new(),
        };
        Self {
            planned,
            state: state_of(job),
            submitted: Some(true),
            skipped: job.is_skipped(),
            skipped_for: None,
            job: Some(job.into()),
            metrics: None,
            diverged: None,
            best: None,
        }
    }
}

/// The order that `--metric` asks for.
#[derive(Serialize)]
struct Ranking<'a> {
    metric: &'a str,
    best: &'static str,
    /// Indices into the run's jobs, the best first.
    order: Vec<usize>,
}

/// One run, with each of its jobs.
#[derive(Serialize)]
pub struct Run<'a> {
    run: String,
    name: &'a str,
    launch_time: Option<Time>,
    attempts: u32,
    folder: String,
    git: Option<Git<'a>>,
    jobs: Vec<RunJob<'a>>,
    scaling: Vec<Scaling>,
    dask: Option<Dask<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failures: Option<Vec<Failures<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranking: Option<Ranking<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    random_seed: Option<u32>,
}

impl<'a> Run<'a> {
    /// A run with its failures and metrics. Those take reading logs, so a list of runs has none.
    pub fn in_full(detail: &'a RunDetail, by_metric: Option<&'a MetricOrder>) -> Self {
        let RunDetail { status, failures, health: tracker } = detail;
        let health_of = |index: usize| tracker.health(status.items[index].job()?);
        let run = Self { failures: Some(Failures::list(failures)), ..status.into() };
        run.with_metrics(health_of, by_metric)
    }

    /// An array in the form of a run, whose `run` is the array's id.
    pub fn of_array(array: &'a ArrayDetail, by_metric: Option<&'a MetricOrder>) -> Self {
        let first = &array.rows[0];
        let submitted = array.rows.iter().filter_map(submit_times).map(|(first, _)| first).min();
        let folder = first.detail.as_ref().map(|detail| detail.work_dir.display().to_string());
        let run = Self {
            run: array.id.to_string(),
            name: &first.name,
            launch_time: submitted.map(Time),
            attempts: 1,
            folder: folder.unwrap_or_default(),
            git: None,
            jobs: array.rows.iter().map(RunJob::of_task).collect(),
            scaling: Vec::new(),
            dask: None,
            failures: Some(Failures::list(&array.failures)),
            ranking: None,
            random_seed: None,
        };
        run.with_metrics(|index| array.health.health(&array.rows[index]), by_metric)
    }

    /// Adds each job's metrics, and their ranking. `health_of` takes an index into the jobs.
    fn with_metrics(
        mut self,
        health_of: impl Fn(usize) -> Option<&'a Health>,
        by_metric: Option<&'a MetricOrder>,
    ) -> Self {
        let by_best = by_metric.filter(|order| order.which == Which::Best);
        for (index, job) in self.jobs.iter_mut().enumerate() {
            job.metrics = Some(health::metrics(health_of(index)));
            job.diverged = Some(health_of(index).is_some_and(Health::has_diverged));
            job.best = by_best.map(|order| BestValue(order.value(health_of(index))));
        }
        if let Some(by_metric) = by_metric {
            let mut order: Vec<usize> = (0..self.jobs.len()).collect();
            order.sort_by_cached_key(|&index| by_metric.key(health_of(index)));
            let best = crate::output::health::end(by_metric.best);
            self.ranking = Some(Ranking { metric: &by_metric.name, best, order });
        }
        self
    }
}

#[derive(Serialize)]
struct Git<'a> {
    commit: &'a str,
    dirty: bool,
}

#[derive(Serialize)]
struct Scaling {
    label: String,
    gpus: u32,
    elapsed_seconds: u64,
    speed_up: Option<f64>,
    efficiency: Option<f64>,
    gpu_hours: f64,
}

impl From<run::Scaling> for Scaling {
    fn from(row: run::Scaling) -> Self {
        let run::Scaling { label, gpus, elapsed_seconds, speed_up, efficiency, gpu_hours } = row;
        Self { label, gpus, elapsed_seconds, speed_up, efficiency, gpu_hours }
    }
}

#[derive(Serialize)]
struct Dask<'a> {
    address: &'a str,
    closed: bool,
    report_time: Time,
    workers: Option<u64>,
    threads: Option<u64>,
    tasks: Option<BTreeMap<&'static str, u64>>,
}

impl<'a> Dask<'a> {
    fn new(report: &'a DaskReport, now: Timestamp) -> Self {
        let counts = if dask::is_live(report, now) { Some(report.counts) } else { None };
        let tasks = |counts: DaskCounts| {
            let DaskCounts { waiting, processing, memory, erred, .. } = counts;
            [("waiting", waiting), ("processing", processing), ("memory", memory), ("erred", erred)]
                .into()
        };
        Self {
            address: &report.address,
            closed: report.closed,
            report_time: Time(report.time),
            workers: counts.map(|counts| counts.workers),
            threads: counts.map(|counts| counts.threads),
            tasks: counts.map(tasks),
        }
    }
}

impl<'a> From<&'a RunStatus> for Run<'a> {
    fn from(status: &'a RunStatus) -> Self {
        let run = &status.run;
        let header = &run.header;
        let jobs = status.items.iter().map(|item| RunJob {
            planned: planned_job(
                &header.plan,
                status.spec(item),
                (item.spec, item.point),
                item.job().map(|job| job.id.to_string()),
            ),
            state: item.job().and_then(state_of),
            submitted: match item.standing {
                Standing::Submitted(_) => Some(true),
                Standing::NotSubmitted => Some(false),
                Standing::InDoubt => None,
            },
            skipped: item.skipped_for.is_some() && item.job().is_some_and(Job::is_finished),
            skipped_for: item.skipped_for.and_then(|parent| header.plan.node_name(parent)),
            job: item.job().map(Into::into),
            metrics: None,
            diverged: None,
            best: None,
        });
        let git =
            header.origin.git.as_ref().map(|git| Git { commit: &git.commit, dirty: git.dirty });
        Self {
            run: run.id.clone(),
            name: header.plan.name(),
            launch_time: Some(Time(run.launched)),
            attempts: run.attempts,
            folder: header.origin.folder.display().to_string(),
            git,
            jobs: jobs.collect(),
            scaling: run::scaling(status).into_iter().map(Into::into).collect(),
            failures: None,
            ranking: None,
            random_seed: header.plan.settings.search.as_ref().map(|search| search.seed),
            dask: run.dask.as_ref().map(|report| Dask::new(report, status.read)),
        }
    }
}

/// The answer of `runs`.
#[derive(Serialize)]
pub struct Runs<'a> {
    pub runs: Vec<Run<'a>>,
}
