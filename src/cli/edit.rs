//! `slurmtop edit`

use anyhow::{Result, bail};
use clap::Args;

use super::choice::Choice;
use super::context::Context;
use super::filter::FilterArgs;
use super::{done_or_trouble, prompt};
use crate::host::relayed;
use crate::insight::edit::EditPlan;
use crate::model::error::{BadRequest, bad_request};
use crate::model::exit_status::ExitStatus;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::output::json::{self, edit::Edit};
use crate::output::{Abilities, edit, note, print, section};
use crate::request::edit::ChangeArgs;
use crate::text::printable;

/// The options of `edit`.
#[derive(Debug, Args)]
pub struct EditArgs {
    /// Job ids, such as 123, 123_4 or 123_[1-9], or runs: by id, by name or as `last`
    #[arg(value_name = "JOB|RUN", required = true)]
    pub ids: Vec<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave it to Slurm to judge the changed jobs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    changes: ChangeArgs,
}

pub async fn run(context: &Context, args: &EditArgs) -> Result<ExitStatus> {
    let session = &context.session;
    let changes = args.changes.to_changes()?;
    let mut choice = Choice::of(context, "edit", &args.ids, &FilterArgs::default()).await?;
    // Of an array or a run that still has jobs to change, those that have ended need no mention.
    let has_waiting = choice.jobs.iter().any(|job| job.phase() == Phase::Waiting);
    choice.jobs.retain(|job| !has_waiting || !job.is_finished() || choice.named.contains(&job.id));
    let is_whole = choice.note_misses();
    if choice.jobs.is_empty() {
        bail!(bad_request!(
            "nothing was changed, since none of those jobs is in the queue; `slurmtop retry` runs \
             a job again"
        ));
    }
    let plan = session.plan_edit(&choice.jobs, &changes).await?;
    if plan.entries.is_empty() {
        bail!(bad_request!("nothing was changed. {}", edit::left_out(&plan.left_out).join(" ")));
    }
    if !args.force
        && let Some(problem) = plan.objection.clone()
    {
        let message =
            format!("{}. Nothing was changed; --force leaves it to Slurm", problem.message);
        bail!(BadRequest { message, ..problem });
    }
    let is_named =
        |left_out: &[(Job, String)]| left_out.iter().any(|(job, _)| choice.named.contains(&job.id));
    if args.dry_run {
        if context.json {
            json::print(&Edit::planned(&plan))?
        } else {
            print(&details(&plan))?
        }
        return Ok(done_or_trouble(is_whole && !is_named(&plan.left_out)));
    }
    if args.yes || session.rehearses() {
        for remark in edit::remarks(&plan) {
            note(&remark);
        }
    } else {
        prompt::require_yes(&details(&plan), &edit::question(&plan), "changed").await?;
    }
    relayed::go_ahead(None).await?;
    let report = session.edit(&plan).await?;
    let newly_left_out = edit::left_out(&report.left_out[plan.left_out.len()..]);
    for remark in newly_left_out.iter().chain(&report.troubles) {
        note(remark);
    }
    if context.json {
        json::print(&Edit::done(&plan, &report))?;
    } else if !report.results.is_empty() {
        let table = edit::results(&report).render(Abilities::detect());
        print(&format!("{table}{}\n", printable(&edit::headline(&report))))?;
    }
    let has_taken = report.is_as_asked() && !report.results.is_empty();
    Ok(done_or_trouble(is_whole && has_taken && !is_named(&report.left_out)))
}

fn details(plan: &EditPlan) -> String {
    let mut text = edit::plan(plan).render(Abilities::detect());
    for remark in edit::remarks(plan) {
        text += &format!("{}\n", printable(&section::aim(&remark)));
    }
    text
}
