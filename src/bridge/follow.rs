//! A pipeline's graph, sent again at each poll until its jobs have ended; then what went wrong.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::ReplyChannel;
use super::watch::{ScreenSize, frame, staleness};
use crate::insight::run::{RunItem, RunStatus};
use crate::insight::{locate, why};
use crate::model::filter::Filter;
use crate::model::job::Job;
use crate::model::log::{Log, Stream};
use crate::model::state::Phase;
use crate::monitor::Monitor;
use crate::output::{graph, runs};
use crate::query::readings::Readings;
use crate::session::Session;
use crate::session::follow::NO_DEADLINE;
use crate::session::questions::narrow;
use crate::text::log_line::plain;
use crate::text::{fit, printable};

const EXPLAINED: usize = 5;
const LOG_LINES: usize = 20;

/// The result is a paragraph for each node that did not complete of its own fault.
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
        let job = item
            .job()
            .filter(|job| job.phase() != Phase::Completed && item.skipped_for.is_none())?;
        let what =
            format!("node {:?}: {}", status.label(item), why::explain(job, readings).sentence(job));
        let log = [Stream::Stderr, Stream::Stdout]
            .iter()
            .find_map(|stream| log_end(job, *stream, readings));
        Some(format!("{}{}", printable(&what), log.unwrap_or_default()))
    };
    let skipped = runs::skipped(status).into_iter().map(|line| printable(&line).into_owned());
    status.items.iter().filter_map(fault).take(EXPLAINED).chain(skipped).collect()
}

/// Lines to put under a sentence, if the log has any.
pub fn log_end(job: &Job, stream: Stream, readings: &Readings<'_>) -> Option<String> {
    let file = locate::log_file(job, stream, readings).ok()?;
    let Log::Read(text) = locate::tail(&file, readings)? else { return None };
    let lines: Vec<_> = text.lines.iter().map(|line| plain(&line.text)).collect();
    let last = &lines[lines.len().saturating_sub(LOG_LINES)..];
    if last.is_empty() {
        return None;
    }
    let quoted: String =
        last.iter().map(|line| format!("\n  | {}", fit(&printable(line), 300, '~'))).collect();
    Some(format!(" The end of {}:{quoted}", printable(&file.path.to_string_lossy())))
}
