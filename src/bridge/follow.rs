//! A pipeline's graph, sent again at each poll until its jobs have ended; then what went wrong.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::watch::{Screen, frame};
use super::{Channel, Services};
use crate::insight::run::{RunItem, RunStatus};
use crate::insight::{locate, why};
use crate::model::filter::{Filter, Owner};
use crate::model::job::Job;
use crate::model::log::{Log, Stream};
use crate::model::state::Phase;
use crate::monitor::Monitor;
use crate::output::{graph, runs};
use crate::query::readings::Readings;
use crate::query::store::Store;
use crate::scheduler::slurm::control::exact_ids;
use crate::session::poller::Poller;
use crate::text::log_line::plain;
use crate::text::{fit, printable};

const EXPLAINED: usize = 5;
const LOG_LINES: usize = 20;

/// The result is a paragraph for each node that did not complete of its own fault.
pub async fn run(services: &Services, id: &str, screen: Screen, channel: Channel) -> Result<Value> {
    let source = &services.launcher.source;
    let mut status = source.await_run_status(id, services.timing, |_| {}).await?;
    let ids = exact_ids(&status.jobs().cloned().collect::<Vec<_>>());
    let filter = Filter { ids, owner: Owner::Me, of_a_run: true, ..Filter::default() };
    let mut monitor = Monitor::waiting(filter, source.user.clone());
    let mut poller = Poller::new(source.clone(), services.timing);
    while !monitor.wait_is_over() {
        let Some(update) = poller.next(&monitor.wants(), Duration::MAX).await else { continue };
        monitor.apply(update, source.clock.uptime());
        if let Some(failure) = monitor.fatal_error() {
            bail!("cannot list the jobs: {failure}");
        }
        status.update(monitor.ledger.known());
        let drawing = graph::of_run(&status).context("this run is no pipeline")?;
        let trouble = monitor.trouble().map(|what| format!("stale: {what}; still waiting"));
        let notes = trouble.into_iter().chain([format!("run {id}: {}", runs::progress(&status))]);
        channel.send(frame(drawing.table, notes.collect(), screen));
    }
    // Reading the run also keeps its outcomes for when Slurm has forgotten them.
    let _ = source.run_status(id).await;
    let mut store = Store::default();
    Ok(source.answer(&mut store, |readings| json!(faults(&status, readings))).await)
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
    let quoted: String =
        last.iter().map(|line| format!("\n  | {}", fit(&printable(line), 300, '~'))).collect();
    (!last.is_empty())
        .then(|| format!(" The end of {}:{quoted}", printable(&file.path.to_string_lossy())))
}
