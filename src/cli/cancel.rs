//! `slurmtop cancel`

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::context::Context;
use super::filter::{FilterArgs, Names};
use super::prompt;
use super::snapshot::matching_jobs;
use crate::host::journal::is_run_id;
use crate::model::action::Verb;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Owner;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::output::json::{self, answers};
use crate::output::{Abilities, acting, note, print};
use crate::query::Query;
use crate::query::store::Store;
use crate::session::act;
use crate::session::act::ActionOutcome;
use crate::text::printable;

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// Job ids, such as 123, 123_4 or 123_[1-9], or the ids of runs
    #[arg(value_name = "JOB|RUN", conflicts_with = "run")]
    ids: Vec<String>,
    /// Cancel what a filter matches without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

pub async fn run(context: &Context, args: &CancelArgs) -> Result<ExitStatus> {
    let (runs, ids): (Vec<String>, Vec<String>) =
        args.ids.iter().cloned().partition(|id| is_run_id(id));
    let mut filter = args.filter.to_filter_with(Names::Whole, &ids)?;
    let named_ids = filter.ids.clone();
    for run in runs.iter().chain(&args.filter.run) {
        let status = context.source.run_status(run).await?;
        status.run.busy.as_ref().filter(|_| status.run.dask.is_none()).inspect(|writer| {
            note(&format!(
                "{writer} is still submitting run {run}; stop it, or it will send more jobs"
            ))
        });
        filter.ids.extend(super::runs::ids(&status)?);
        filter.of_a_run = named_ids.is_empty();
    }
    let by_id = !args.ids.is_empty();
    ensure!(
        by_id || filter.narrows() || filter.owner != Owner::Unspecified,
        "name the jobs to cancel, by id or with a filter; --me is all of yours"
    );
    let mut store = Store::default();
    context.source.fetch(&mut store, [Query::Jobs(filter.scope())]).await;
    let (ended, jobs): (Vec<Job>, Vec<Job>) =
        matching_jobs(context, &store, &filter)?.into_iter().cloned().partition(Job::is_finished);
    let queue = store.jobs(&filter.scope()).cloned().unwrap_or_default();
    let unknown: Vec<&JobId> = named_ids
        .iter()
        .filter(|id| !queue.rows.iter().any(|job| job.named_by(std::slice::from_ref(id)).is_some()))
        .collect();
    if !by_id && !jobs.is_empty() && !args.yes && !context.source.is_replay() {
        let (listed, question) = (
            acting::targets(&jobs).render(Abilities::detect()),
            acting::question(Verb::Cancel, &jobs),
        );
        match prompt::confirm(&listed, &question).await? {
            Some(true) => {}
            Some(false) => bail!("nothing was cancelled"),
            None => bail!(
                "nothing was cancelled. {question} There is no terminal to ask on, so add --yes"
            ),
        }
    }
    let mut report = act::perform(&context.source, Verb::Cancel, jobs).await;
    let named = |job: &Job| {
        named_ids.contains(&job.id)
            || (!named_ids.is_empty()
                && by_id
                && !report.results.iter().any(|(other, _)| other.id.base == job.id.base))
    };
    let ended: Vec<_> =
        ended.into_iter().filter(named).map(|job| (job, ActionOutcome::AlreadyEnded)).collect();
    report.results.extend(ended);
    unknown.iter().for_each(|id| note(&format!("there is no job {id} in the queue")));
    if queue.broken_rows > 0 {
        note("some rows from squeue could not be read, so jobs may have been missed");
    }
    if context.json {
        json::print(&answers::Action::new(&report, &unknown))?;
    } else if !report.results.is_empty() {
        print(&format!(
            "{}{}\n",
            acting::results(&report).render(Abilities::detect()),
            printable(&acting::headline(&report))
        ))?;
    }
    if report.results.is_empty() && unknown.is_empty() {
        note("no unfinished job matches, so nothing was cancelled");
    }
    Ok(if report.any_refused() || !unknown.is_empty() || queue.broken_rows > 0 {
        ExitStatus::Trouble
    } else {
        ExitStatus::Done
    })
}
