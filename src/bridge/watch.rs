//! The queue as a table that is sent again at each poll, until the jobs are gone.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Channel, Services};
use crate::insight::run::run_of;
use crate::model::filter::{Filter, NamePattern};
use crate::model::id::JobId;
use crate::model::job::{Job, Tally};
use crate::monitor::Monitor;
use crate::monitor::wait::WaitEvent;
use crate::output::table::{Align, Table};
use crate::output::waiting::{no_match_message, stuck_message};
use crate::output::{Abilities, describe, tables};
use crate::query::schedule::Timing;
use crate::session::poller::Poller;
use crate::text::printable;

#[derive(Deserialize)]
pub struct Request {
    name: Option<String>,
    seconds: f64,
    screen: Screen,
}

#[derive(Deserialize, Clone, Copy)]
pub struct Screen {
    pub rows: usize,
    width: Option<usize>,
    colour: bool,
}

pub async fn run(services: &Services, request: Request, channel: Channel) -> Result<Value> {
    let source = &services.launcher.source;
    let interval = Duration::try_from_secs_f64(request.seconds)?.max(services.timing.floor);
    let mut poller = Poller::new(source.clone(), Timing { interval, ..services.timing });
    let names = request.name.as_deref().map(NamePattern::exact).into_iter().collect();
    let filter = Filter { names, ..Filter::default() };
    let mut monitor = Monitor::waiting(filter.clone(), source.user.clone());
    let (mut stuck, mut past) = (Vec::new(), None);
    while !monitor.wait_is_over() {
        let Some(update) = poller.next(&monitor.wants(), Duration::MAX).await else { continue };
        for event in monitor.apply(update, source.clock.uptime()) {
            if let WaitEvent::Stuck(job, how, why) = event {
                stuck.push((job.id.base, stuck_message(&job, how, why.as_deref())));
            }
        }
        if let Some(failure) = monitor.fatal_error() {
            bail!("cannot list the jobs: {failure}");
        }
        let queue = monitor.ledger.queue().into_iter().flat_map(|queue| &queue.rows);
        let mut jobs: Vec<&Job> = queue.filter(|job| filter.matches(job, &source.user)).collect();
        if monitor.ledger.queue().is_some() {
            let past = past.get_or_insert_with(|| of_earlier_launches(&jobs));
            jobs.retain(|job| !job.is_finished() || !past.contains(&job.id));
        }
        jobs.extend(monitor.ledger.departed());
        jobs.sort_by_key(|job| (job.phase(), job.id.key()));
        stuck.retain(|(base, _)| jobs.iter().any(|job| job.id.base == *base && !job.is_finished()));
        let tally: Tally = jobs.iter().copied().collect();
        let counts: Vec<String> =
            describe::counts(&tally).map(|(_, count, word)| format!("{count} {word}")).collect();
        let summary = match monitor.report().filter(|_| monitor.wait_is_over()) {
            Some(report) if jobs.is_empty() => no_match_message(&report.nearest_names),
            Some(_) => format!("Done: {}.", counts.join(", ")),
            None => counts.join(", "),
        };
        let trouble = monitor.trouble().map(|what| format!("stale: {what}; still waiting"));
        let notes = stuck.iter().take(3).map(|(_, message)| message.clone()).chain(trouble);
        let notes = notes.chain([summary]).collect();
        channel.send(frame(tables::jobs(&jobs), notes, request.screen));
    }
    Ok(Value::Null)
}

/// The finished jobs that are of no interest. A job that failed at once has also ended before the
/// wait began, but belongs to the latest launch, or to one that is still going on.
fn of_earlier_launches(jobs: &[&Job]) -> HashSet<JobId> {
    let newest = jobs.iter().max_by_key(|job| (job.submitted, job.id.base));
    let current = || jobs.iter().filter(|job| !job.is_finished()).chain(newest);
    let runs: HashSet<&str> = current().filter_map(|job| run_of(job)).collect();
    let since = current().filter_map(|job| job.submitted).min();
    let is_past = |job: &&&Job| {
        job.is_finished() && job.ended < since && run_of(job).is_none_or(|run| !runs.contains(run))
    };
    jobs.iter().filter(is_past).map(|job| job.id.clone()).collect()
}

/// A table and the lines under it, as text and as cells. `news` changes only when a state does.
pub fn frame(mut table: Table, mut notes: Vec<String>, screen: Screen) -> Value {
    notes.retain(|note| !note.is_empty());
    let shown = screen.rows.saturating_sub(notes.len() + 3).max(1);
    if let Some(more @ 1..) = table.rows.len().checked_sub(shown) {
        table.rows.truncate(shown);
        notes.insert(0, format!("... and {more} more"));
    }
    let notes: Vec<_> = notes.iter().map(|note| printable(note)).collect();
    let abilities = Abilities { colour: screen.colour, unicode: false, width: screen.width };
    let columns: Vec<_> =
        table.columns.iter().map(|column| (column.0, column.1 == Align::Right)).collect();
    let rows: Vec<Vec<_>> = table
        .rows
        .iter()
        .map(|row| row.iter().map(|cell| (printable(&cell.text), cell.role)).collect())
        .collect();
    let states: Vec<_> = rows.iter().flatten().filter(|(_, role)| role.is_some()).collect();
    let text = if rows.is_empty() { String::new() } else { table.render(abilities) };
    json!({"columns": columns, "rows": rows, "text": text, "notes": notes, "news": [states, notes]})
}
