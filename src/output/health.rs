//! Progress, alerts and metrics, as words, tables and JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::json::{self, Time};
use super::table::Align::{Left, Right};
use super::table::{Cell, Column, Table};
use super::tables;
use crate::config::Role;
use crate::insight::health::{Alert, AlertKind, Health, Progress};
use crate::model::digest::Metric;
use crate::model::job::Job;
use crate::model::units::{Timestamp, brief};
use crate::text::printable;

/// A job that still runs is not at 100%.
pub fn percent(progress: &Progress) -> String {
    format!("{}%", (progress.fraction * 100.0 + 1e-9).floor().min(99.0))
}

pub fn left(progress: &Progress) -> Option<String> {
    progress.left.map(|left| format!("~{}", brief(left)))
}

/// Four figures, which is as many as can be compared at a glance.
pub fn value(metric: &Metric) -> String {
    match metric.value() {
        _ if metric.latest.len() <= 7 => metric.latest.clone(),
        value if (0.001..10_000.0).contains(&value.abs()) => {
            format!("{value:.4}").chars().take(6).collect()
        }
        value => format!("{value:.1e}"),
    }
}

pub fn sparkline(values: &[f32], width: usize) -> String {
    let width = width.min(values.len());
    let shown = || (0..width).map(|at| values[at * (values.len() - 1) / (width - 1).max(1)]);
    let (low, high) =
        shown().fold((f32::MAX, f32::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let level = |value: f32| {
        if high > low { ((value - low) / (high - low) * 6.0).round() as usize } else { 3 }
    };
    shown().map(|value| ['▁', '▂', '▃', '▄', '▅', '▆', '▇'][level(value).min(6)]).collect()
}

pub fn alert_line(job: &Job, alert: &Alert) -> String {
    format!(
        "job {} ({}): {}. {} {}",
        job.id,
        job.name,
        alert.alert.short(),
        alert.evidence,
        alert.advice
    )
}

/// The jobs' table with three more columns, and then each alert in full.
pub fn table(jobs: &[(&Job, Option<&Health>)]) -> (Table, String) {
    static COLUMNS: std::sync::LazyLock<Vec<Column>> = std::sync::LazyLock::new(|| {
        let mut columns = tables::JOBS.to_vec();
        let last = columns.len() - 1;
        columns.splice(
            last..last,
            [Column("DONE", Right, 0), Column("LEFT", Right, 0), Column("ALERTS", Left, 0)],
        );
        columns
    });
    let plain: Vec<&Job> = jobs.iter().map(|(job, _)| *job).collect();
    let mut rows = tables::jobs(&plain).rows;
    let mut notes = String::new();
    for (row, (job, health)) in rows.iter_mut().zip(jobs) {
        let progress = health.and_then(|health| health.progress.as_ref());
        let alerts = health.map_or(&[][..], |health| &health.alerts);
        let words: Vec<&str> = alerts.iter().map(|alert| alert.alert.short()).collect();
        let added = [progress.map(percent), progress.and_then(left)]
            .map(|text| Cell::from(text.unwrap_or_default()));
        let last = row.len() - 1;
        row.splice(
            last..last,
            added.into_iter().chain([
                Cell::from(words.join(", ")).role((!words.is_empty()).then_some(Role::Warning))
            ]),
        );
        notes.extend(
            alerts.iter().map(|alert| format!("\n{}\n", printable(&alert_line(job, alert)))),
        );
    }
    (Table { columns: &COLUMNS, rows }, notes)
}

/// What is not a number is `null`.
pub fn latest(health: Option<&Health>) -> BTreeMap<&str, f64> {
    health
        .into_iter()
        .flat_map(|health| &health.metrics)
        .map(|metric| (metric.name.as_str(), metric.value()))
        .collect()
}

#[derive(Serialize)]
struct Estimate {
    percent: f64,
    seconds_left: Option<u64>,
    finish_time: Option<Time>,
}

#[derive(Serialize)]
pub struct WatchedJob<'a> {
    #[serde(flatten)]
    job: json::Job<'a>,
    progress: Option<Estimate>,
    alerts: Vec<AlertKind>,
    alert_details: &'a [Alert],
    metrics: BTreeMap<&'a str, f64>,
}

impl<'a> WatchedJob<'a> {
    pub fn new(job: &'a Job, health: Option<&'a Health>, now: Timestamp) -> Self {
        let estimate = |progress: Progress| Estimate {
            percent: (progress.fraction * 1000.0).round() / 10.0,
            seconds_left: progress.left.map(|left| left.as_secs_f64().round() as u64),
            finish_time: progress.left.map(|left| Time(now + left)),
        };
        let alert_details = health.map_or(&[][..], |health| &health.alerts);
        Self {
            job: job.into(),
            progress: health.and_then(|health| health.progress).map(estimate),
            alerts: alert_details.iter().map(|alert| alert.alert).collect(),
            alert_details,
            metrics: latest(health),
        }
    }
}
