//! What a Dask cluster last reported of itself, in words.

use std::time::Duration;

use crate::model::units::{Timestamp, between, brief};
use crate::plan::run::{DaskCounts, DaskReport};
use crate::text::plural;

/// Three of its heartbeats, and the minute for which a listed run may not be read again.
const SILENCE: Duration = Duration::from_secs(120);

/// Whether its counts can be taken for current.
pub fn is_live(report: &DaskReport, now: Timestamp) -> bool {
    !report.closed && between(report.time, now) < SILENCE
}

pub fn headline(report: &DaskReport, now: Timestamp) -> String {
    match () {
        () if report.closed => "Dask, closed".into(),
        () if !is_live(report, now) => {
            format!("Dask, silent for {}", brief(between(report.time, now)))
        }
        () => format!("Dask with {}", plural(report.counts.workers, "worker")),
    }
}

pub fn lines(report: &DaskReport, now: Timestamp) -> Vec<String> {
    if !is_live(report, now) {
        return vec![format!("{}; it was at {}", headline(report, now), report.address)];
    }
    let DaskCounts { workers, threads, waiting, processing, memory, erred } = report.counts;
    let own = [
        format!(
            "{} connected, with {}, at {}",
            plural(workers, "worker"),
            plural(threads, "thread"),
            report.address
        ),
        format!(
            "Tasks: {waiting} waiting, {processing} processing, {memory} in memory, {erred} erred"
        ),
    ];
    own.into_iter().chain(report.jobs.iter().cloned()).collect()
}
