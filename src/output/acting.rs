//! The words for confirming an action on jobs, and for its results.

use super::describe;
use super::table::Align::{Capped, Left};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::model::action::Verb;
use crate::model::job::{Job, Tally};
use crate::session::act::{ActionOutcome, ActionReport, rehearsal};
use crate::text::plural;

/// Asks for a confirmation: `Cancel 7 jobs, including 1 interactive shell?`
pub fn question(verb: Verb, jobs: &[Job]) -> String {
    let (initial, rest) = verb.name().split_at(1);
    let count = plural(jobs.iter().collect::<Tally>().total(), "job");
    let mut question = format!("{}{rest} {count}", initial.to_uppercase());
    let shells = jobs.iter().filter(|job| job.interactive).count() as u64;
    if shells > 0 {
        question += &format!(", including {}", plural(shells, "interactive shell"));
    }
    question + "?"
}

/// Lists the jobs that an action would apply to.
pub fn targets(jobs: &[Job]) -> Table {
    let columns = &[
        Column("JOB", Left, 0),
        Column("NAME", Capped, 0),
        Column("USER", Left, 1),
        Column("STATE", Left, 0),
        Column("TIME", Left, 2),
    ];
    let row = |job: &Job| {
        let state = if job.interactive {
            Cell::from(format!("{} (interactive)", job.state.word())).role(Role::Warning)
        } else {
            Cell::text(job.state.word()).role(describe::role(job.phase()))
        };
        vec![
            Cell::text(&job.id),
            Cell::text(&job.name),
            Cell::text(&job.user),
            state,
            describe::time(job).into(),
        ]
    };
    Table { columns, rows: jobs.iter().map(row).collect() }
}

/// Lists what the action did to each job.
pub fn results(report: &ActionReport) -> Table {
    let row = |(job, outcome): &(Job, ActionOutcome)| {
        let result = match outcome {
            ActionOutcome::Done => Cell::text(report.verb.past()).role(Role::Completed),
            ActionOutcome::AlreadyEnded => Cell::text("had already ended"),
            ActionOutcome::Refused(words) => {
                Cell::from(format!("failed: {words}")).role(Role::Failed)
            }
            ActionOutcome::Needless(words) => Cell::text(words),
            ActionOutcome::NotRun => Cell::text("not run"),
        };
        vec![Cell::text(&job.id), Cell::text(&job.name), result]
    };
    Table {
        columns: &[Column("JOB", Left, 0), Column("NAME", Capped, 1), Column("RESULT", Left, 0)],
        rows: report.results.iter().map(row).collect(),
    }
}

/// Sums up an action: `5 jobs cancelled, 1 had already ended`.
pub fn headline(report: &ActionReport) -> String {
    if !report.rehearsed.is_empty() {
        return rehearsal(&report.rehearsed);
    }
    let done = report.count(|outcome| *outcome == ActionOutcome::Done);
    let ended = report.count(|outcome| *outcome == ActionOutcome::AlreadyEnded);
    let refused = report.count(|outcome| matches!(outcome, ActionOutcome::Refused(_)));
    let mut headline = format!("{} {}", plural(done, "job"), report.verb.past());
    if ended > 0 {
        headline += &format!(", {ended} had already ended");
    }
    if refused > 0 {
        headline += &format!(", {refused} failed");
    }
    headline
}
