//! `slurmtop runs`, and turning a run's id into its jobs for the other commands.

use anyhow::{Result, ensure};

use super::context::Context;
use crate::host::journal;
use crate::insight::failures::Member;
use crate::insight::run;
use crate::model::error::BadRequest;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::{Filter, Owner};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::output::json::runs::{Run, Runs};
use crate::output::runs as words;
use crate::output::{Abilities, dask, graph, json, note, print};
use crate::query::store::Store;
use crate::query::{Local, Query};
use crate::scheduler::slurm::control;
use crate::submit::suggestion;
use crate::text::{did_you_mean, printable};

/// Each run that is listed may cost a call to accounting.
const LISTED: usize = 30;

/// A job's id, or a run's.
#[derive(Debug, Clone)]
pub enum Subject {
    Job(JobId),
    Run(String),
}

impl std::str::FromStr for Subject {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        if journal::is_run_id(text) {
            Ok(Self::Run(text.to_owned()))
        } else {
            text.parse().map(Self::Job)
        }
    }
}

impl Subject {
    /// There is at least one.
    pub async fn rows(&self, context: &Context, store: &mut Store) -> Result<Vec<Job>> {
        match self {
            Self::Job(id) => context.source.find(store, id).await,
            Self::Run(id) => jobs(&context.source.run_status(id).await?),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Job(id) => format!("job {id}"),
            Self::Run(id) => format!("run {id}"),
        }
    }
}

/// The latest try of each of the run's jobs. There is at least one.
fn jobs(status: &run::RunStatus) -> Result<Vec<Job>> {
    let (id, jobs): (_, Vec<Job>) = (&status.run.id, status.jobs().cloned().collect());
    ensure!(
        !jobs.is_empty() || status.run.header.plan.dask().is_none(),
        "run {id} is a Dask cluster with no Slurm jobs of its own"
    );
    ensure!(!jobs.is_empty(), "no job of run {id} was submitted; `slurmtop retry {id}` sends them");
    Ok(jobs)
}

pub fn ids(status: &run::RunStatus) -> Result<Vec<JobId>> {
    Ok(control::exact_ids(&jobs(status)?))
}

pub fn narrow(filter: Filter, status: &run::RunStatus) -> Result<Filter> {
    Ok(Filter { ids: ids(status)?, owner: Owner::Me, of_a_run: true, ..filter })
}

pub async fn list(context: &Context, all: bool) -> Result<ExitStatus> {
    let (source, mut store) = (&context.source, Store::default());
    let statuses = source.answer(&mut store, |readings| {
        let ids = readings.need::<Vec<String>>(Query::Local(Local::Runs)).into_iter().flatten();
        ids.take(if all { usize::MAX } else { LISTED })
            .map(|id| {
                (id.clone(), run::load(id, readings).and_then(|run| run::status(run, readings)))
            })
            .collect::<Vec<_>>()
    });
    let statuses = statuses.await;
    let mine = Query::Jobs(crate::model::filter::Scope::Mine);
    ensure!(store.error(&mine).is_none(), "cannot list the runs: {}", store.why_missing(&mine));
    let known = store.get::<Vec<String>>(&Query::Local(Local::Runs)).map_or(0, |ids| ids.len());
    if known > statuses.len() {
        note(&format!("showing the latest {LISTED} of {known} runs; --all lists every one"));
    }
    for (id, status) in statuses.iter().filter(|_| !source.is_replay()) {
        status.iter().for_each(|status| journal::keep_outcomes(id, &status.new_outcomes));
    }
    if context.json {
        statuses
            .iter()
            .filter_map(|(_, status)| status.as_ref().err())
            .for_each(|why| note(&why.to_string()));
        json::print(&Runs {
            runs: statuses
                .iter()
                .filter_map(|(_, status)| Some(status.as_ref().ok()?.into()))
                .collect(),
        })?;
    } else {
        let rows: Vec<_> =
            statuses.iter().rev().map(|(id, status)| (id.as_str(), status.as_ref())).collect();
        print(&words::list(&rows, source.zone, source.clock.now()).render(Abilities::detect()))?;
    }
    Ok(ExitStatus::Done)
}

pub async fn show(context: &Context, id: &str, metric: Option<&str>) -> Result<ExitStatus> {
    let source = &context.source;
    let status = source.run_status(id).await?;
    let failures = source.failures(&Member::of_run(&status)).await;
    let jobs: Vec<&Job> = status.jobs().filter(|_| metric.is_some() || context.json).collect();
    let tracker = source.look_over(&jobs, context.config.stall_after, false).await;
    tracker.gaps().iter().for_each(|gap| note(gap));
    let names = || {
        jobs.iter()
            .filter_map(|job| tracker.health(job))
            .flat_map(|health| &health.metrics)
            .map(|metric| metric.name.as_str())
    };
    if let Some(unknown) = metric.filter(|metric| !names().any(|name| name == *metric)) {
        note(&format!(
            "no job's log ends with a value of {unknown:?}{}",
            did_you_mean(unknown, names())
        ));
    }
    if context.json {
        json::print(&Runs { runs: vec![Run::in_full(&status, &failures, &tracker)] })?;
        return Ok(ExitStatus::Done);
    }
    let (header, abilities) = (&status.run.header, Abilities::detect());
    let title = format!(
        "Run {id} ({}), from {}: {}",
        header.plan.name(),
        header.origin.folder.display(),
        words::progress(&status)
    );
    let scaling = Some(run::scaling(&status))
        .filter(|rows| !rows.is_empty())
        .map(|rows| format!("\n{}", words::scaling_table(&rows).render(abilities)));
    let advice = words::by_cause(&failures, Some(id)).into_iter().chain(suggestion(&status));
    let advice: String = advice.map(|advice| format!("\n{}\n", printable(&advice))).collect();
    let items = Some(words::items(&status, metric, |job| tracker.health(job)))
        .filter(|items| !items.rows.is_empty());
    let graph = graph::of_run(&status).map(|graph| graph.render(abilities));
    let lines = status.run.dask.iter().flat_map(|report| dask::lines(report, status.read));
    let counts = Some(lines.map(|line| format!("{}\n", printable(&line))).collect::<String>());
    let tables: Vec<String> = counts
        .filter(|counts| !counts.is_empty())
        .into_iter()
        .chain(graph)
        .chain(items.map(|items| items.render(abilities)))
        .collect();
    print(&format!(
        "{}\n{}{}{}",
        printable(&title),
        tables.join("\n"),
        scaling.unwrap_or_default(),
        advice
    ))?;
    Ok(ExitStatus::Done)
}
