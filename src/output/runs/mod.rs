//! Runs, as tables and sentences: how far each has got, and the states of its items.

mod jobs;
mod launch;

use std::time::Duration;

pub use self::jobs::{array_title, items, scaling_table, tasks};
pub use self::launch::{cost, layout_line, plan, sent_lines};
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use super::{dask, describe};
use crate::config::Role;
use crate::insight::failures::{self, FailureGroup};
use crate::insight::run::{RunItem, RunStatus, Standing};
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Timestamp, Zone};
use crate::query::NoAnswer;

/// The most skipped nodes that are explained.
const MOST_EXPLAINED: usize = 10;

/// Returns an item's state as a cell, in Slurm's word if it has a job.
pub fn state(item: &RunItem) -> Cell {
    Cell::text(state_word(item)).role(role(item))
}

pub fn state_word(item: &RunItem) -> &str {
    match &item.standing {
        Standing::NotSubmitted => "NOT_SUBMITTED",
        Standing::InDoubt => "UNKNOWN",
        Standing::Submitted(job) => job.word(),
    }
}

/// Returns how long a job has run. One that waits has no such time.
pub(super) fn time_run(job: &Job) -> Option<Duration> {
    if job.state == JobState::Pending { None } else { job.elapsed }
}

/// Returns the role that colours an item's state.
pub fn role(item: &RunItem) -> Role {
    match item.job() {
        Some(job) if !item.is_skipped() => describe::role(job.phase()),
        _ => Role::Warning,
    }
}

/// Picks the item that most needs attention, whose state then stands for all of them.
pub fn most_urgent<'a>(items: impl IntoIterator<Item = &'a RunItem>) -> Option<&'a RunItem> {
    items.into_iter().min_by_key(|item| match role(item) {
        Role::Failed => 0,
        Role::Warning => 1,
        Role::Running => 2,
        Role::Waiting => 3,
        _ => 4,
    })
}

/// Says how far a run has got: `2 running, 5 completed, 1 skipped`.
pub fn progress(status: &RunStatus) -> String {
    let items = &status.items;
    let in_doubt = items.iter().filter(|item| item.standing == Standing::InDoubt).count();
    let not_submitted = status.not_submitted() - in_doubt;

    let mut parts = describe::count_phrases(&status.tally());
    for (count, words) in [(in_doubt, "in doubt"), (not_submitted, "not submitted")] {
        if count > 0 {
            parts.push(format!("{count} {words}"));
        }
    }
    if let Some(report) = &status.run.dask {
        parts.insert(0, dask::headline(report, status.read));
    } else if status.run.busy.is_some() {
        parts.push("being submitted".into());
    } else if items.iter().any(|item| status.is_held(item)) {
        parts.push("held until a retry".into());
    }
    parts.join(", ")
}

/// Says why, for each of the first few nodes that were skipped.
pub fn skipped(status: &RunStatus) -> Vec<String> {
    let line = |items: &[RunItem]| {
        let node = status.run.header.plan.node_name(items[0].spec)?;
        let item = items.iter().find(|item| item.is_skipped())?;
        let count = items.iter().filter(|item| item.is_skipped()).count();
        if count < items.len() {
            let why = status.why_skipped(item)?;
            return Some(format!(
                "{node} was skipped for {count} of its {} rows, because {why} there",
                items.len()
            ));
        }
        Some(format!("{node} was skipped, because {}", status.why_skipped(item)?))
    };
    status
        .items
        .chunk_by(|left, right| left.spec == right.spec)
        .filter_map(line)
        .take(MOST_EXPLAINED)
        .collect()
}

/// Counts the failures whose causes are known, while `left` more are still being looked into.
pub fn by_cause_so_far(groups: &[FailureGroup], left: u64) -> Option<String> {
    let counted: u64 = groups.iter().map(|group| group.count).sum();
    if counted + left <= 1 {
        return None;
    }
    // What the first few have in common, the rest may not.
    let counts: Vec<String> =
        groups.iter().map(|group| format!(" {} {}", group.count, group.cause.label)).collect();
    let colon = if counts.is_empty() { "" } else { ":" };
    Some(format!(
        "Still counting causes, {counted} of {} so far{colon}{}",
        counted + left,
        counts.join(",")
    ))
}

/// Counts failures by cause, if more than one job failed. With several causes and a `run`, it
/// also says how to retry one group.
pub fn by_cause(groups: &[FailureGroup], run: Option<&str>) -> Option<String> {
    let failed: u64 = groups.iter().map(|group| group.count).sum();
    if failed <= 1 {
        return None;
    }
    let mut text = format!("By cause: {}.", failures::summary(groups));
    if let Some(run) = run
        && let [first, others @ ..] = groups
        && !others.is_empty()
    {
        let others: Vec<&str> = others.iter().map(|group| group.cause.cause.as_str()).collect();
        text += &format!(
            " `slurmtop retry {run} --cause {}` takes one group; the others are {}.",
            first.cause.cause,
            others.join(", ")
        );
    }
    Some(text)
}

/// Lists runs by id, each with its progress or with why it cannot be read.
pub fn list(runs: &[(&str, Result<&RunStatus, &NoAnswer>)], zone: Zone, now: Timestamp) -> Table {
    let columns = &[
        Column("RUN", Left, 0),
        Column("NAME", Capped, 0),
        Column("LAUNCHED", Right, 2),
        Column("JOBS", Right, 1),
        Column("STATE", Left, 0),
    ];
    let rows = runs.iter().map(|(id, status)| match status {
        Ok(status) => run_row(id, status, zone, now),
        Err(why) => unreadable_run_row(id, why),
    });
    Table { columns, rows: rows.collect() }
}

fn run_row(id: &str, status: &RunStatus, zone: Zone, now: Timestamp) -> Vec<Cell> {
    let role = match &status.run.dask {
        // A Dask cluster cancels its jobs as a matter of course.
        Some(report) if dask::is_live(report, now) => Some(Role::Running),
        Some(_) => None,
        None => most_urgent(&status.items).map(role),
    };
    vec![
        Cell::text(id),
        Cell::text(status.run.header.plan.name()),
        zone.brief(status.run.launched, now).into(),
        Cell::number(status.items.len() as u64),
        Cell::from(progress(status)).role(role),
    ]
}

fn unreadable_run_row(id: &str, why: &NoAnswer) -> Vec<Cell> {
    vec![
        Cell::text(id),
        Cell::text("?"),
        Cell::text("?"),
        Cell::text("?"),
        Cell::text(why).role(Role::Warning),
    ]
}
