//! Progress, alerts and metrics, as words and tables.

use std::sync::LazyLock;

use super::table::Align::{Left, Right};
use super::table::{Cell, Column, Table};
use super::{gpus, tables};
use crate::config::Role;
use crate::insight::health::{Alert, Best, Health, MetricOrder, Progress, Stage, Which};
use crate::model::digest::Metric;
use crate::model::job::Job;
use crate::model::units::brief;
use crate::text::printable;

/// Writes progress as a percentage. It stops at 99%, since the job still runs.
pub fn percent(progress: &Progress) -> String {
    format!("{}%", (progress.fraction * 100.0 + 1e-9).floor().min(99.0))
}

/// Writes the estimate of the time left: `~2h`.
pub fn left(progress: &Progress) -> Option<String> {
    progress.left.map(|left| format!("~{}", brief(left)))
}

/// Writes a stage, as in `epoch 3, 62%`.
pub fn stage(stage: &Stage) -> String {
    match stage.fraction {
        Some(fraction) => format!("{}, {}%", stage.name, (fraction * 100.0 + 1e-9).floor()),
        None => stage.name.clone(),
    }
}

/// Names the end of a ranking that is best: `lowest` or `highest`.
pub fn end(best: Best) -> &'static str {
    match best {
        Best::Lowest => "lowest",
        Best::Highest => "highest",
    }
}

/// Says which way jobs are ranked, and how to turn that.
pub fn ranking(order: &MetricOrder) -> String {
    let option = if order.best == Best::Lowest { "--maximize" } else { "--minimize" };
    let which = if order.which == Which::Best { "each job's best " } else { "" };
    let guess = if order.is_guess { ", which is a guess" } else { "" };
    format!(
        "Ranked by {which}{}, {} first{guess}; {option} turns that round.",
        order.name,
        end(order.best)
    )
}

/// Writes a metric's latest value. A long one is cut to about four figures, to be read at a glance.
pub fn value(metric: &Metric) -> String {
    match metric.value() {
        _ if metric.latest.len() <= 7 => metric.latest.clone(),
        value if (0.001..10_000.0).contains(&value.abs()) => {
            format!("{value:.4}").chars().take(6).collect()
        }
        value => format!("{value:.1e}"),
    }
}

/// Draws at most `width` of the values, evenly spaced, as bars from their lowest to their highest.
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
        super::section::aim(&alert.advice)
    )
}

/// The jobs' columns, with three more before where it is or why it waits.
static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let mut columns = tables::JOBS.to_vec();
    let place = columns.len() - 2;
    columns.splice(
        place..place,
        [Column("DONE", Right, 0), Column("LEFT", Right, 0), Column("ALERTS", Left, 0)],
    );
    columns
});

/// `COLUMNS` with one for GPUs, where Slurm measures them.
static WITH_GPUS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let mut columns = COLUMNS.clone();
    columns.insert(columns.len() - 3, Column("GPU USE", Right, 0));
    columns
});

/// The jobs' table with their progress, and then each alert in full.
pub fn table(jobs: &[(&Job, Option<&Health>)]) -> (Table, String) {
    let mut rows = Vec::new();
    let mut notes = String::new();
    let live_use =
        |health: Option<&Health>| health.map(|health| health.live_use).unwrap_or_default();
    let has_gpus = jobs.iter().any(|(_, health)| live_use(*health).has_gpu_figures);
    let columns = tables::columns_for(
        jobs.iter().map(|(job, _)| *job),
        if has_gpus { &WITH_GPUS } else { &COLUMNS },
    );
    for (job, health) in jobs {
        let progress = health.and_then(|health| health.progress.as_ref());
        let in_stage =
            health.and_then(|health| Some(format!("({})", stage(health.stage.as_ref()?))));
        let alerts = health.map_or(&[][..], |health| &health.alerts);
        let words: Vec<&str> = alerts.iter().map(|alert| alert.alert.short()).collect();
        let role = if alerts.is_empty() { None } else { Some(Role::Warning) };
        let added = [
            Cell::from(progress.map(percent).or(in_stage).unwrap_or_default()),
            Cell::from(progress.and_then(left).unwrap_or_default()),
            Cell::from(words.join(", ")).role(role),
        ];
        let mut row = tables::job_row(job).to_vec();
        let place = row.len() - 2;
        row.splice(place..place, added);
        if has_gpus {
            row.insert(row.len() - 3, Cell::from(gpus::brief_use(live_use(*health))));
        }
        row.truncate(columns.len());
        rows.push(row);
        for alert in alerts {
            notes += &format!("\n{}\n", printable(&alert_line(job, alert)));
        }
    }
    (Table { columns, rows }, notes)
}
