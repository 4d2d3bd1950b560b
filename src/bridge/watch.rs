//! The queue as a table that is sent again at each poll, until the jobs are gone.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::ReplyChannel;
use super::frame::{ScreenSize, frame, staleness};
use crate::model::filter::{Filter, NamePattern};
use crate::model::id::JobId;
use crate::model::identity::run_of;
use crate::model::job::{Job, Tally};
use crate::monitor::Monitor;
use crate::monitor::wait::WaitEvent;
use crate::output::waiting::{no_match_message, stuck_message};
use crate::output::{describe, tables};
use crate::session::Session;
use crate::session::follow::NO_DEADLINE;

/// The arguments of `display_slurm_queue`.
#[derive(Deserialize)]
pub struct WatchRequest {
    name: Option<String>,
    /// `None` if the user gave no interval.
    seconds: Option<f64>,
    screen: ScreenSize,
}

/// How many jobs that are stuck get a line under the table.
const STUCK_SHOWN: usize = 3;

pub async fn run(session: &Session, request: WatchRequest, channel: ReplyChannel) -> Result<Value> {
    let session = match request.seconds {
        Some(seconds) => session.every(Duration::try_from_secs_f64(seconds)?),
        None => session.clone(),
    };
    let names = Vec::from_iter(request.name.as_deref().map(NamePattern::exact));
    let filter = Filter { names, ..Filter::default() };
    let mut monitor = Monitor::waiting(filter.clone(), session.user().clone());
    let mut table = QueueTable { filter, stuck: Vec::new(), earlier: None };
    let draw = |monitor: &mut Monitor, events| {
        table.note(events);
        channel.send(table.frame(monitor, request.screen));
        Ok(())
    };
    session.follow_jobs(&mut monitor, NO_DEADLINE, draw).await?;
    Ok(Value::Null)
}

/// What the table remembers from one poll to the next.
struct QueueTable {
    filter: Filter,
    /// The id of each job or array that will not end by itself, and what to say of it.
    stuck: Vec<(u32, String)>,
    /// The jobs of earlier launches, once the queue has been read.
    earlier: Option<HashSet<JobId>>,
}

impl QueueTable {
    fn note(&mut self, events: Vec<WaitEvent>) {
        for event in events {
            if let WaitEvent::Stuck(job, how, why) = event {
                self.stuck.push((job.id.base, stuck_message(&job, how, why.as_deref())));
            }
        }
    }

    fn frame(&mut self, monitor: &Monitor, screen: ScreenSize) -> Value {
        let jobs = self.jobs(monitor);
        self.stuck
            .retain(|(base, _)| jobs.iter().any(|job| job.id.base == *base && !job.is_finished()));
        let mut notes: Vec<String> =
            self.stuck.iter().take(STUCK_SHOWN).map(|(_, message)| message.clone()).collect();
        if let Some(stale) = staleness(monitor) {
            notes.push(stale);
        }
        notes.push(summary(monitor, &jobs));
        frame(tables::jobs(&jobs), notes, screen)
    }

    fn jobs<'a>(&mut self, monitor: &'a Monitor) -> Vec<&'a Job> {
        let mut jobs: Vec<&Job> = Vec::new();
        if let Some(queue) = monitor.ledger.queue() {
            jobs.extend(queue.rows.iter().filter(|job| self.filter.matches(job, &monitor.me)));
            let earlier = self.earlier.get_or_insert_with(|| of_earlier_launches(&jobs));
            jobs.retain(|job| !job.is_finished() || !earlier.contains(&job.id));
        }
        jobs.extend(monitor.ledger.departed());
        jobs.sort_by_key(|job| (job.phase(), job.id.key()));
        jobs
    }
}

fn summary(monitor: &Monitor, jobs: &[&Job]) -> String {
    let counts = describe::count_phrases(&jobs.iter().copied().collect::<Tally>()).join(", ");
    if !monitor.wait_is_over() {
        return counts;
    }
    match monitor.report() {
        Some(report) if jobs.is_empty() => no_match_message(&report.nearest_names),
        _ => format!("Done: {counts}."),
    }
}

/// The finished jobs of earlier launches, which the table leaves out. A job that failed at once has
/// also ended before the wait began, but belongs to the latest launch or to one that is going on.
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
