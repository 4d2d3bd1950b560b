//! `slurmtop cancel`, `hold`, `release` and `requeue`

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;

use super::choice::Choice;
use super::context::Context;
use super::filter::FilterArgs;
use super::{done_or_trouble, prompt};
use crate::host::debug_log::OrLog;
use crate::host::relayed;
use crate::model::action::Verb;
use crate::model::exit_status::ExitStatus;
use crate::model::id::JobId;
use crate::model::job::{Job, Tally};
use crate::model::state::Phase;
use crate::output::json::{self, answers};
use crate::output::{Abilities, acting, note, print};
use crate::session::act::{ActionOutcome, ActionReport};
use crate::text::printable;

/// The options of `cancel`, `hold`, `release` and `requeue`.
#[derive(Debug, Args)]
pub struct ActArgs {
    /// Job ids, such as 123, 123_4 or 123_[1-9], or runs: by id, by name or as `last`
    #[arg(value_name = "JOB|RUN", conflicts_with = "run")]
    pub ids: Vec<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
}

pub async fn run(context: &Context, verb: Verb, args: &ActArgs) -> Result<ExitStatus> {
    let session = &context.session;
    let mut choice = Choice::of(context, verb.name(), &args.ids, &args.filter).await?;
    let by_id = !args.ids.is_empty();
    if verb == Verb::Requeue {
        for warning in session.beyond_requeue(&whole_arrays(&choice)).await {
            note(&warning);
        }
    }
    let (jobs, others): (Vec<Job>, Vec<Job>) = std::mem::take(&mut choice.jobs)
        .into_iter()
        .partition(|job| verb.does_not_apply(job).is_none());
    // The id of an array or a run also takes the jobs that have completed, and stops those that run.
    let is_in_named_array =
        |job: &Job| job.id.is_array() && choice.named.contains(&JobId::whole(job.id.base));
    let is_sweeping = verb == Verb::Requeue
        && (jobs.iter().collect::<Tally>().total() > choice.named.len() as u64
            || jobs.iter().any(is_in_named_array));
    let may_surprise = !by_id || choice.has_alias || is_sweeping;
    if may_surprise && !args.yes && !jobs.is_empty() && !session.rehearses() {
        let named = session.point_names(&jobs).await.all_named(&jobs);
        let listed = acting::targets(&named).render(Abilities::detect());
        prompt::require_yes(&listed, &acting::question(verb, &jobs), verb.past()).await?;
    }
    relayed::go_ahead(None).await?;
    let mut report = session.act(verb, jobs).await;
    add_others(&mut report, others, &choice.named, by_id);
    let is_whole = choice.note_misses();
    show(context, &report, &Vec::from_iter(&choice.unknown))?;
    if verb == Verb::Cancel {
        for run in &choice.runs {
            // Without accounting, only this keeps them from reading as lost later.
            session.run_status(run).await.or_log("keep the outcomes of cancelled jobs");
        }
    }
    Ok(done_or_trouble(is_whole && !report.any_refused()))
}

/// The arrays that were chosen otherwise than task by task, and the numbers that may once have been arrays.
fn whole_arrays(choice: &Choice) -> Vec<u32> {
    let is_by_task = |base| choice.named.iter().any(|id| id.base == base && id.is_array());
    let queued = choice.jobs.iter().map(|job| &job.id).filter(|id| id.is_array());
    let bases: BTreeSet<u32> = queued.chain(&choice.unknown).map(|id| id.base).collect();
    bases.into_iter().filter(|&base| !is_by_task(base)).collect()
}

/// Reports the jobs that the action did not apply to, if the user named them, or named an array of
/// which nothing was left.
fn add_others(report: &mut ActionReport, mut others: Vec<Job>, named: &[JobId], by_id: bool) {
    let verb = report.verb;
    let is_all_over =
        |job: &Job| !report.results.iter().any(|(other, _)| other.id.base == job.id.base);
    others
        .retain(|job| named.contains(&job.id) || (by_id && !named.is_empty() && is_all_over(job)));
    for job in others {
        let why = verb.does_not_apply(&job).unwrap_or_default();
        let outcome = match (verb, job.phase()) {
            (Verb::Cancel, _) => ActionOutcome::AlreadyEnded,
            // It is as the user wants it.
            (_, Phase::Waiting) | (Verb::Release, _) => ActionOutcome::Needless(why),
            _ => ActionOutcome::Refused(why.to_owned()),
        };
        report.results.push((job, outcome));
    }
}

fn show(context: &Context, report: &ActionReport, unknown: &[&JobId]) -> Result<()> {
    if context.json {
        json::print(&answers::Action::new(report, unknown))?;
    } else if !report.results.is_empty() {
        let table = acting::results(report).render(Abilities::detect());
        print(&format!("{table}{}\n", printable(&acting::headline(report))))?;
    }
    if report.results.is_empty() && unknown.is_empty() {
        let wanted = match report.verb {
            Verb::Cancel => "unfinished job",
            Verb::Hold => "job that waits and is not held",
            Verb::Release => "held job",
            Verb::Requeue => "batch job that has started",
        };
        note(&format!("no {wanted} matches, so nothing was {}", report.verb.past()));
    }
    Ok(())
}
