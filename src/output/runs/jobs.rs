//! The tables of the jobs of one run or array.

use super::{state, time_run};
use crate::config::Role;
use crate::insight::health::{Health, MetricOrder, Which};
use crate::insight::run::{RunItem, RunStatus, Scaling};
use crate::model::job::Job;
use crate::model::units::brief;
use crate::output::describe::{self, or_unknown};
use crate::output::health;
use crate::output::table::Align::{Left, Right};
use crate::output::table::{Cell, Column, Table};
use crate::session::questions::ArrayDetail;
use crate::text::{self, plural};

/// Lists a run's jobs, the failed ones first. With a metric, each has its value, and the best come
/// first.
pub fn items<'a>(
    status: &RunStatus,
    order: Option<&MetricOrder>,
    health: impl Fn(&Job) -> Option<&'a Health>,
) -> Table {
    let columns = item_columns(order);
    let health = |item: &RunItem| health(item.job()?);
    let latest = |item: &RunItem| health(item)?.metric(&order?.name);
    // The graph of a pipeline has said all there is to say of a node with one job.
    let is_pipeline = status.run.header.plan.pipeline().is_some();
    let mut items: Vec<&RunItem> = status
        .items
        .iter()
        .filter(|item| !is_pipeline || item.point.is_some() || latest(item).is_some())
        .collect();
    if let Some(order) = order {
        items.sort_by_cached_key(|item| order.key(health(item)));
    } else {
        items.sort_by_key(|item| !item.job().is_some_and(Job::has_failed));
    }
    let row = |item| item_row(status, item, metric_cell(health(item), order));
    let rows = items.into_iter().map(row).collect();
    Table { columns, rows }
}

fn item_columns(order: Option<&MetricOrder>) -> &'static [Column] {
    const fn ending_in(heading: &'static str) -> [Column; 6] {
        [
            Column("JOB", Left, 0),
            Column("GPUS", Right, 0),
            Column("STATE", Left, 0),
            Column("RAN", Right, 1),
            Column("WHAT", Left, 0),
            Column(heading, Left, 0),
        ]
    }
    static LATEST: [Column; 6] = ending_in("LATEST");
    static BEST: [Column; 6] = ending_in("BEST");
    match order.map(|order| order.which) {
        Some(Which::Latest) => &LATEST,
        Some(Which::Best) => &BEST,
        None => &LATEST[..5],
    }
}

/// Says what an array is, and how far it has got.
pub fn array_title(ArrayDetail { id, rows, is_whole, .. }: &ArrayDetail) -> String {
    let noun = if rows[0].id.is_array() { "Array" } else { "Job" };
    let counts = describe::count_phrases(&rows.iter().collect()).join(", ");
    let part = if *is_whole { "" } else { ", of the tasks still in the queue" };
    format!("{noun} {id} ({}): {counts}{part}", rows[0].name)
}

/// Lists an array's tasks as `items` does a run's jobs.
pub fn tasks(array: &ArrayDetail, order: Option<&MetricOrder>) -> Table {
    let mut jobs: Vec<&Job> = array.rows.iter().collect();
    if let Some(order) = order {
        jobs.sort_by_cached_key(|job| order.key(array.health.health(job)));
    } else {
        jobs.sort_by_key(|job| !job.has_failed());
    }
    let row = |job: &Job| {
        let what = match job.id.task_index() {
            Some(index) => format!("task {index}"),
            None if job.id.is_array() => plural(job.id.job_count().into(), "task"),
            None => job.name.to_string(),
        };
        vec![
            Cell::text(&job.id),
            or_unknown(job.resources.gpus).into(),
            Cell::text(job.word()).role(describe::role(job.phase())),
            job.started.and(job.elapsed).map(brief).unwrap_or_default().into(),
            what.into(),
            metric_cell(array.health.health(job), order),
        ]
    };
    Table { columns: item_columns(order), rows: jobs.into_iter().map(row).collect() }
}

fn metric_cell(health: Option<&Health>, order: Option<&MetricOrder>) -> Cell {
    let has_diverged = health.is_some_and(Health::has_diverged);
    let value = health.zip(order).and_then(|(health, order)| {
        let mut metric = health.metric(&order.name)?.clone();
        if order.which == Which::Best {
            metric.latest = order.value(Some(health))?.to_string();
        }
        Some(format!("{}={}", metric.name, health::value(&metric)))
    });
    match value {
        Some(value) if has_diverged => {
            Cell::from(format!("{value} (diverged)")).role(Role::Warning)
        }
        None if has_diverged => Cell::text("(diverged)").role(Role::Warning),
        value => value.unwrap_or_default().into(),
    }
}

fn item_row(status: &RunStatus, item: &RunItem, latest: Cell) -> Vec<Cell> {
    let job = item.job();
    vec![
        job.map(|job| job.id.to_string()).unwrap_or_default().into(),
        or_unknown(status.gpus(item)).into(),
        state(item),
        job.and_then(time_run).map(brief).unwrap_or_default().into(),
        status.label(item).into(),
        latest,
    ]
}

/// Lists how a command's time changes with its number of GPUs.
pub fn scaling_table(rows: &[Scaling]) -> Table {
    let columns = &[
        Column("GPUS", Right, 0),
        Column("TIME", Right, 0),
        Column("SPEED-UP", Right, 0),
        Column("EFFICIENCY", Right, 0),
        Column("GPU-H", Right, 0),
        Column("WHAT", Left, 0),
    ];
    let row = |row: &Scaling| {
        let seconds = row.elapsed_seconds;
        let cells = [
            row.gpus.to_string(),
            format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
            or_unknown(row.speed_up.map(|speed_up| format!("{speed_up:.2}"))),
            or_unknown(row.efficiency.map(describe::percent)),
            text::hours(row.gpu_hours),
            row.label.clone(),
        ];
        cells.map(Cell::from).to_vec()
    };
    Table { columns, rows: rows.iter().map(row).collect() }
}
