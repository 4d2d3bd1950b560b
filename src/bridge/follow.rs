//! A pipeline's graph, sent again at each poll until its jobs have ended; then what went wrong.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::frame::{ScreenSize, frame, staleness};
use super::{ReplyChannel, quote};
use crate::insight::run::{RunItem, RunStatus};
use crate::insight::why;
use crate::model::filter::Filter;
use crate::model::state::Phase;
use crate::monitor::Monitor;
use crate::output::{graph, runs};
use crate::query::readings::Readings;
use crate::session::Session;
use crate::session::follow::NO_DEADLINE;
use crate::session::questions::narrow;
use crate::text::printable;

/// At most this many failed nodes get a paragraph.
const EXPLAINED: usize = 5;

/// Follows a run to its end. The result is a paragraph for each of the first nodes that failed, and
/// the lines that say which were skipped.
pub async fn run(
    session: &Session,
    id: &str,
    screen: ScreenSize,
    channel: ReplyChannel,
) -> Result<Value> {
    let mut status = session.await_run_status(id).await?;
    let filter = narrow(Filter::default(), &status)?;
    let mut monitor = Monitor::waiting(filter, session.user().clone());
    let draw = |monitor: &mut Monitor, _| {
        status.update(monitor.ledger.known());
        let drawing = graph::of_run(&status).context("this run is no pipeline")?;
        let mut notes = Vec::from_iter(staleness(monitor));
        notes.push(format!("run {id}: {}", runs::progress(&status)));
        channel.send(frame(drawing.table, notes, screen));
        Ok(())
    };
    session.follow_jobs(&mut monitor, NO_DEADLINE, draw).await?;
    let status = session.run_after_wait(&status, &monitor.ledger).await?;
    Ok(session.ask(|readings| json!(faults(&status, readings))).await)
}

fn faults(status: &RunStatus, readings: &Readings<'_>) -> Vec<String> {
    let fault = |item: &RunItem| {
        let job = item.job()?;
        if job.phase() == Phase::Completed || item.skipped_for.is_some() {
            return None;
        }
        let what =
            format!("node {:?}: {}", status.label(item), why::explain(job, readings).sentence(job));
        Some(format!("{}{}", printable(&what), quote::log_end(job, readings)))
    };
    let skipped = runs::skipped(status).into_iter().map(|line| printable(&line).into_owned());
    status.items.iter().filter_map(fault).take(EXPLAINED).chain(skipped).collect()
}
