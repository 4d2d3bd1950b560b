//! What a Dask cluster last reported of itself, in words.

use std::time::Duration;

use crate::model::units::{Timestamp, between, brief};
use crate::plan::run::{DaskCounts, DaskReport};
use crate::text::plural;

/// A report of this age is no longer current. It allows for three of the cluster's heartbeats,
/// plus the minute for which a listed run may not be read again.
const SILENCE: Duration = Duration::from_secs(120);

/// Tells whether the report's counts can be taken for current.
pub fn is_live(report: &DaskReport, now: Timestamp) -> bool {
    !report.closed && between(report.time, now) < SILENCE
}

pub fn headline(report: &DaskReport, now: Timestamp) -> String {
    if report.closed {
        "Dask, closed".into()
    } else if is_live(report, now) {
        format!("Dask with {}", plural(report.counts.workers, "worker"))
    } else {
        format!("Dask, silent for {}", brief(between(report.time, now)))
    }
}

/// Describes the cluster's workers, tasks and jobs, or only its address if it is not live.
pub fn lines(report: &DaskReport, now: Timestamp) -> Vec<String> {
    if !is_live(report, now) {
        return vec![format!("{}; it was at {}", headline(report, now), report.address)];
    }
    let DaskCounts { workers, threads, waiting, processing, memory, erred } = report.counts;
    let workers = plural(workers, "worker");
    let threads = plural(threads, "thread");
    let mut lines = vec![
        format!("{workers} connected, with {threads}, at {}", report.address),
        format!(
            "Tasks: {waiting} waiting, {processing} processing, {memory} in memory, {erred} erred"
        ),
    ];
    lines.extend_from_slice(&report.jobs);
    lines
}
