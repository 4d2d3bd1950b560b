//! The words for confirming an edit, and for its results.

use super::table::Align::{Capped, Left};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::insight::edit::{EditPlan, Entry, FieldChange};
use crate::model::job::{Job, Tally};
use crate::session::act::{ActionOutcome, rehearsal};
use crate::session::edit::EditReport;
use crate::text::{self, plural};

/// A message names this many of the jobs that are left out.
const MOST_NAMED: usize = 5;

/// Asks for a confirmation: `Change 3 jobs?`
pub fn question(plan: &EditPlan) -> String {
    let tally: Tally = plan.entries.iter().map(|entry| &entry.job).collect();
    format!("Change {}?", plural(tally.total(), "job"))
}

/// Lists each field that is to change, before and after.
pub fn plan(plan: &EditPlan) -> Table {
    let mut rows = Vec::new();
    for Entry { job, fields } in &plan.entries {
        for FieldChange { option, before, asked, .. } in fields {
            if let Some(asked) = asked {
                rows.push(vec![
                    Cell::text(&job.id),
                    Cell::text(&job.name),
                    Cell::text(option),
                    Cell::text(before),
                    Cell::text(asked).role(Role::Accent),
                ]);
            }
        }
    }
    let columns = &[
        Column("JOB", Left, 0),
        Column("NAME", Capped, 1),
        Column("FIELD", Left, 0),
        Column("BEFORE", Capped, 0),
        Column("AFTER", Capped, 0),
    ];
    Table { columns, rows }
}

/// Gives the sentences that go with a plan.
pub fn remarks(plan: &EditPlan) -> Vec<String> {
    let mut remarks = left_out(&plan.left_out);
    remarks.extend(plan.notes.iter().cloned());
    remarks.extend(text::unchecked(&plan.unchecked));
    remarks
}

/// Says why each of the first few `jobs` is left out, and counts the rest.
pub fn left_out(jobs: &[(Job, String)]) -> Vec<String> {
    let sentence = |(job, why): &(Job, String)| format!("Job {} is left out: {why}.", job.id);
    let mut sentences: Vec<String> = jobs.iter().take(MOST_NAMED).map(sentence).collect();
    if jobs.len() > MOST_NAMED {
        let others: Tally = jobs[MOST_NAMED..].iter().map(|(job, _)| job).collect();
        sentences.push(format!("So are {} more.", others.total()));
    }
    sentences
}

/// Lists each field as Slurm has it now.
pub fn results(report: &EditReport) -> Table {
    let mut rows = Vec::new();
    for (Entry { job, fields }, outcome) in &report.results {
        for field in fields {
            rows.push(vec![
                Cell::text(&job.id),
                Cell::text(&job.name),
                Cell::text(field.option),
                Cell::text(&field.before),
                Cell::text(field.after.as_deref().unwrap_or("?")),
                result(field, outcome),
            ]);
        }
    }
    let columns = &[
        Column("JOB", Left, 0),
        Column("NAME", Capped, 1),
        Column("FIELD", Left, 0),
        Column("BEFORE", Capped, 2),
        Column("NOW", Capped, 0),
        Column("RESULT", Left, 0),
    ];
    Table { columns, rows }
}

fn result(field: &FieldChange, outcome: &ActionOutcome) -> Cell {
    let is_seen_right = field.after.is_some() && field.is_as_asked();
    match (outcome, &field.asked) {
        (ActionOutcome::NotRun, _) => Cell::text("not run"),
        (_, None) => Cell::text("changed by Slurm, unasked").role(Role::Warning),
        // Slurm applies an update field by field, and stops at the first that it refuses.
        (ActionOutcome::Refused(words), _) if !is_seen_right || field.option == "dependency" => {
            Cell::from(format!("failed: {words}")).role(Role::Failed)
        }
        (_, Some(asked)) if !field.is_as_asked() => {
            Cell::from(format!("not the {asked} that was asked for")).role(Role::Warning)
        }
        _ if field.after.is_none() => Cell::text("accepted; the queue does not show it"),
        _ if field.after.as_ref() == Some(&field.before) => Cell::text("as it was"),
        _ => Cell::text("changed").role(Role::Completed),
    }
}

/// Sums up an edit: `5 jobs changed, 1 failed`.
pub fn headline(report: &EditReport) -> String {
    if !report.rehearsed.is_empty() {
        return rehearsal(&report.rehearsed);
    }
    let mut done = 0;
    let mut otherwise = 0;
    let mut refused = 0;
    for (entry, outcome) in &report.results {
        let tally = match outcome {
            ActionOutcome::Refused(_) => &mut refused,
            _ if entry.is_as_asked() => &mut done,
            _ => &mut otherwise,
        };
        *tally += u64::from(entry.job.id.job_count());
    }
    let mut headline = format!("{} changed", plural(done, "job"));
    if otherwise > 0 {
        headline += &format!(", {otherwise} not as asked");
    }
    if refused > 0 {
        headline += &format!(", {refused} failed");
    }
    headline
}
