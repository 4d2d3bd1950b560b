//! The words for confirming an action on jobs, and for its results.

use super::describe;
use super::table::Align::{Capped, Left};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::model::action::Verb;
use crate::model::job::{Job, Tally};
use crate::session::act::{ActionOutcome, ActionReport, rehearsal};
use crate::text::plural;

/// `Cancel 7 jobs, including 1 interactive shell?`
pub fn question(verb: Verb, jobs: &[Job]) -> String {
    let name = verb.name();
    let shells = jobs.iter().filter(|job| job.interactive).count() as u64;
    let including = if shells > 0 {
        format!(", including {}", plural(shells, "interactive shell"))
    } else {
        String::new()
    };
    format!(
        "{}{} {}{including}?",
        name[..1].to_uppercase(),
        &name[1..],
        plural(jobs.iter().collect::<Tally>().total(), "job")
    )
}

pub fn targets(jobs: &[Job]) -> Table {
    let columns = &[
        Column("JOB", Left, 0),
        Column("NAME", Capped, 0),
        Column("USER", Left, 1),
        Column("STATE", Left, 0),
        Column("TIME", Left, 2),
    ];
    let row = |job: &Job| {
        let (label, role) = if job.interactive {
            (" (interactive)", Role::Warning)
        } else {
            ("", describe::role(job.phase()))
        };
        let state = Cell::from(format!("{}{label}", job.state.word())).role(role);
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

pub fn results(report: &ActionReport) -> Table {
    let row = |(job, outcome): &(Job, ActionOutcome)| {
        let result = match outcome {
            ActionOutcome::Done => Cell::text(report.verb.past()).role(Role::Completed),
            ActionOutcome::AlreadyEnded => Cell::text("had already ended"),
            ActionOutcome::Refused(words) => {
                Cell::from(format!("failed: {words}")).role(Role::Failed)
            }
            ActionOutcome::NotRun => Cell::text("not run"),
        };
        vec![Cell::text(&job.id), Cell::text(&job.name), result]
    };
    Table {
        columns: &[Column("JOB", Left, 0), Column("NAME", Capped, 1), Column("RESULT", Left, 0)],
        rows: report.results.iter().map(row).collect(),
    }
}

pub fn headline(report: &ActionReport) -> String {
    if !report.rehearsed.is_empty() {
        return rehearsal(&report.rehearsed);
    }
    let others = [
        (report.count(|outcome| *outcome == ActionOutcome::AlreadyEnded), "had already ended"),
        (report.count(|outcome| matches!(outcome, ActionOutcome::Refused(_))), "failed"),
    ];
    let others: String = others
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    format!(
        "{} {}{others}",
        plural(report.count(|outcome| *outcome == ActionOutcome::Done), "job"),
        report.verb.past()
    )
}
