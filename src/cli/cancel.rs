//! `slurmtop cancel`

use std::slice;

use anyhow::{Result, bail};
use clap::Args;

use super::context::Context;
use super::filter::{FilterArgs, NameMatchArg};
use super::prompt::{self, Consent};
use crate::host::debug_log::OrLog;
use crate::insight::questions;
use crate::model::action::Verb;
use crate::model::error::bad_request;
use crate::model::exit_status::ExitStatus;
use crate::model::fate::RowIndex;
use crate::model::filter::{Filter, Owner};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::output::json::{self, answers};
use crate::output::{Abilities, acting, note, print};
use crate::query::Failure;
use crate::query::readings::Readings;
use crate::session::act::{ActionOutcome, ActionReport};
use crate::session::questions::{Subject, narrow};
use crate::text::printable;

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// Job ids, such as 123, 123_4 or 123_[1-9], or runs: by id, by name or as `last`
    #[arg(value_name = "JOB|RUN", conflicts_with = "run")]
    ids: Vec<String>,
    /// Cancel what a filter matches without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

pub async fn run(context: &Context, args: &CancelArgs) -> Result<ExitStatus> {
    let session = &context.session;
    let mut runs = Vec::new();
    let mut ids = Vec::new();
    let mut has_alias = false;
    for word in &args.ids {
        // A list of ids, such as `12,13`.
        if word.contains(',') && word.starts_with(|c: char| c.is_ascii_digit()) {
            ids.push(word.clone());
            continue;
        }
        let meaning = context.meaning(word.trim()).await?;
        has_alias |= meaning.alias.is_some();
        match meaning.subject {
            Subject::Job(_) => ids.push(word.clone()),
            Subject::Run(id) => runs.push(id),
        }
    }
    if let Some(word) = &args.filter.run {
        runs.push(context.run_id(word).await.map_err(|error| error.of_option("run"))?);
    }
    let filter = args.filter.to_filter_with(NameMatchArg::Whole, &ids)?;
    let named = filter.ids.clone();
    let by_id = !args.ids.is_empty();
    if runs.is_empty() && !filter.narrows() && filter.owner == Owner::Unspecified {
        bail!(bad_request!(
            "name the jobs to cancel, by id or with a filter; --me is all of yours"
        ));
    }
    let mut filters = Vec::new();
    for run in &runs {
        filters.push(of_run(context, run, &filter).await?);
    }
    if runs.is_empty() || !named.is_empty() {
        filters.push(filter);
    }
    let Matches { jobs, unknown, is_whole } =
        session.ask(|readings| Matches::of(&filters, readings)).await?;
    let (ended, jobs): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(Job::is_finished);
    if (!by_id || has_alias) && !args.yes && !jobs.is_empty() && !session.rehearses() {
        confirm(&jobs).await?;
    }
    let mut report = session.act(Verb::Cancel, jobs).await;
    add_ended(&mut report, ended, &named, by_id);
    for id in &unknown {
        note(&format!("there is no job {id} in the queue"));
    }
    if !is_whole {
        note("some rows from squeue could not be read, so jobs may have been missed");
    }
    show(context, &report, &Vec::from_iter(&unknown))?;
    for run in &runs {
        // Without accounting, only this keeps them from reading as lost later.
        session.run_status(run).await.or_log("keep the outcomes of cancelled jobs");
    }
    let is_done = !report.any_refused() && unknown.is_empty() && is_whole;
    Ok(if is_done { ExitStatus::Done } else { ExitStatus::Trouble })
}

/// The jobs that any of some filters choose.
struct Matches {
    jobs: Vec<Job>,
    /// Ids that the user named, and the queue lacks.
    unknown: Vec<JobId>,
    /// Whether every row of the queue could be read.
    is_whole: bool,
}

impl Matches {
    fn of(filters: &[Filter], readings: &Readings<'_>) -> Result<Self, Failure> {
        let mut matches = Self { jobs: Vec::new(), unknown: Vec::new(), is_whole: true };
        for filter in filters {
            let matching = questions::matching(filter, readings)?;
            let earlier = RowIndex::of(&matches.jobs);
            let new = |job: &Job| Some(Job { id: earlier.lacks(job)?, ..job.clone() });
            let new: Vec<Job> = matching.rows().into_iter().filter_map(new).collect();
            matches.jobs.extend(new);
            let queue = matching.listing();
            matches.is_whole &= queue.broken_rows == 0;
            if filter.run.is_none() {
                let is_queued = |id: &JobId| {
                    queue.rows.iter().any(|job| job.named_by(slice::from_ref(id)).is_some())
                };
                matches.unknown.extend(filter.ids.iter().filter(|id| !is_queued(id)).cloned());
            }
        }
        Ok(matches)
    }
}

async fn of_run(context: &Context, id: &str, filter: &Filter) -> Result<Filter> {
    let status = context.session.run_status(id).await?;
    if let Some(writer) = &status.run.busy
        && status.run.dask.is_none()
    {
        note(&format!("{writer} is still submitting run {id}; stop it, or it will send more jobs"));
    }
    Ok(narrow(filter.clone(), &status)?)
}

async fn confirm(jobs: &[Job]) -> Result<()> {
    let listed = acting::targets(jobs).render(Abilities::detect());
    let question = acting::question(Verb::Cancel, jobs);
    match prompt::confirm(&listed, &question).await? {
        Consent::Given => Ok(()),
        Consent::Refused => bail!("nothing was cancelled"),
        Consent::NoTerminal => {
            bail!(
                bad_request!(
                    "nothing was cancelled. {question} There is no terminal to ask on, so add --yes"
                )
                .of_option("yes")
            )
        }
    }
}

/// Reports the jobs that had ended, if the user named them, or named an array of which nothing was left.
fn add_ended(report: &mut ActionReport, mut ended: Vec<Job>, named: &[JobId], by_id: bool) {
    let is_all_over =
        |job: &Job| !report.results.iter().any(|(other, _)| other.id.base == job.id.base);
    ended.retain(|job| named.contains(&job.id) || (by_id && !named.is_empty() && is_all_over(job)));
    report.results.extend(ended.into_iter().map(|job| (job, ActionOutcome::AlreadyEnded)));
}

fn show(context: &Context, report: &ActionReport, unknown: &[&JobId]) -> Result<()> {
    if context.json {
        json::print(&answers::Action::new(report, unknown))?;
    } else if !report.results.is_empty() {
        let table = acting::results(report).render(Abilities::detect());
        print(&format!("{table}{}\n", printable(&acting::headline(report))))?;
    }
    if report.results.is_empty() && unknown.is_empty() {
        note("no unfinished job matches, so nothing was cancelled");
    }
    Ok(())
}
