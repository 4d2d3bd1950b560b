//! Plans and runs, as tables and sentences.

use super::dask;
use super::describe::{self, or_unknown};
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::insight::failures::{self, FailureGroup};
use crate::insight::health::{Health, MetricOrder, Which};
use crate::insight::run::{RunItem, RunStatus, Scaling, Standing};
use crate::launch::cost::JobCost;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Timestamp, Zone, brief};
use crate::plan::batch::Batch;
use crate::plan::{Plan, Spec, Work};
use crate::query::NoAnswer;
use crate::session::questions::ArrayDetail;
use crate::submit::{Prepared, Sent};
use crate::text::{self, plural};

/// Returns the line that idr_pytools prints for each GPU count.
pub fn layout_line(index: usize, spec: &Spec) -> Option<String> {
    let layout = spec.layout?;
    Some(format!(
        "batch job {index}: {} GPUs distributed on {} nodes with {} tasks / {} gpus per node and {} cpus per task",
        layout.gpus(),
        layout.nodes,
        layout.tasks_per_node,
        layout.gpus_per_node,
        layout.cpus_per_task.unwrap_or(1)
    ))
}

/// Returns what is printed for the last of `sent`. In a sweep, the first batch of each GPU count
/// is preceded by its layout.
pub fn sent_lines(plan: &Plan, sent: &[Sent]) -> String {
    let Some((Sent { batch, id, .. }, earlier)) = sent.split_last() else {
        return String::new();
    };
    let gpu_count_index = |batch: &Batch| batch.spec / plan.settings.commands.len().max(1);
    let is_first_of_its_count = earlier
        .last()
        .is_none_or(|previous| gpu_count_index(&previous.batch) != gpu_count_index(batch));
    let submitted = format!("Submitted batch job {id}\n");
    if plan.work == Work::Sweep
        && is_first_of_its_count
        && let Some(layout) = layout_line(batch.spec, &plan.specs[batch.spec])
    {
        return format!("{layout}\n{submitted}");
    }
    submitted
}

/// Lists what a launch would submit, with a row for each kind of job.
pub fn plan(prepared: &Prepared) -> Table {
    let columns = &[
        Column("JOBS", Right, 0),
        Column("NAME", Capped, 1),
        Column("PARTITION", Left, 3),
        Column("GPUS", Right, 0),
        Column("NODES", Right, 2),
        Column("TASKS", Right, 4),
        Column("CPUS/TASK", Right, 4),
        Column("MEMORY", Right, 3),
        Column("TIME", Right, 0),
        Column("COMMAND", Capped, 0),
    ];
    let rows = prepared
        .batches
        .chunk_by(|left, right| left.spec == right.spec)
        .map(|batches| plan_row(prepared, batches))
        .collect();
    Table { columns, rows }
}

fn plan_row(prepared: &Prepared, batches: &[Batch]) -> Vec<Cell> {
    let spec = &prepared.plan.specs[batches[0].spec];
    let memory = prepared.grants.get(batches[0].spec).and_then(|grant| grant.memory);
    let if_set = |number: Option<u32>| number.map_or_else(|| Cell::text("-"), Cell::text);
    vec![
        Cell::number(batches.iter().map(Batch::job_count).sum()),
        Cell::text(&spec.name),
        spec.partition.clone().unwrap_or_default().into(),
        if_set(spec.gpus),
        if_set(spec.layout.map(|layout| layout.nodes)),
        if_set(spec.layout.map(|layout| layout.nodes * layout.tasks_per_node)),
        if_set(spec.layout.and_then(|layout| layout.cpus_per_task)),
        memory.map_or_else(|| Cell::text("-"), Cell::text),
        or_unknown(spec.time.map(|time| brief(time.duration()))).into(),
        Cell::text(&spec.command),
    ]
}

/// Sums up what a launch may cost: `14 jobs, at most 508 GPU-hours`.
pub fn cost(prepared: &Prepared) -> String {
    let jobs = plural(prepared.job_count(), "job");
    match prepared.gpu_hours() {
        Ok(0.0) => format!("{jobs}, with no GPU"),
        Ok(hours) if prepared.job_costs().any(JobCost::may_requeue_itself) => format!(
            "{jobs}, at most {} GPU-hours unless the program requeues itself on the signal",
            text::hours(hours)
        ),
        Ok(hours) => format!("{jobs}, at most {} GPU-hours", text::hours(hours)),
        Err(why) => format!(
            "{jobs}, an unknown number of GPU-hours ({})",
            text::printable(&why.to_string())
        ),
    }
}

/// Returns an item's state as a cell, in Slurm's word if it has a job.
pub fn state(item: &RunItem) -> Cell {
    Cell::text(state_word(item)).role(role(item))
}

pub fn state_word(item: &RunItem) -> &str {
    match &item.standing {
        Standing::NotSubmitted => "NOT_SUBMITTED",
        Standing::InDoubt => "UNKNOWN",
        Standing::Submitted(job) => job.word(),
    }
}

/// Returns the role that colours an item's state.
pub fn role(item: &RunItem) -> Role {
    match item.job() {
        Some(job) if !item.is_skipped() => describe::role(job.phase()),
        _ => Role::Warning,
    }
}

/// Picks the item that most needs attention, whose state then stands for all of them.
pub fn most_urgent<'a>(items: impl IntoIterator<Item = &'a RunItem>) -> Option<&'a RunItem> {
    items.into_iter().min_by_key(|item| match role(item) {
        Role::Failed => 0,
        Role::Warning => 1,
        Role::Running => 2,
        Role::Waiting => 3,
        _ => 4,
    })
}

/// Says how far a run has got: `2 running, 5 completed, 1 skipped`.
pub fn progress(status: &RunStatus) -> String {
    let items = &status.items;
    let in_doubt = items.iter().filter(|item| item.standing == Standing::InDoubt).count();
    let not_submitted = status.not_submitted() - in_doubt;

    let mut parts = describe::count_phrases(&status.tally());
    for (count, words) in [(in_doubt, "in doubt"), (not_submitted, "not submitted")] {
        if count > 0 {
            parts.push(format!("{count} {words}"));
        }
    }
    if let Some(report) = &status.run.dask {
        parts.insert(0, dask::headline(report, status.read));
    } else if status.run.busy.is_some() {
        parts.push("being submitted".into());
    } else if items.iter().any(|item| status.is_held(item)) {
        parts.push("held until a retry".into());
    }
    parts.join(", ")
}

/// Says why, for each of the first few nodes that were skipped.
pub fn skipped(status: &RunStatus) -> Vec<String> {
    let line = |items: &[RunItem]| {
        let node = status.run.header.plan.node_name(items[0].spec)?;
        let item = items.iter().find(|item| item.is_skipped())?;
        let count = items.iter().filter(|item| item.is_skipped()).count();
        if count < items.len() {
            let why = status.why_skipped(item)?;
            return Some(format!(
                "{node} was skipped for {count} of its {} rows, because {why} there",
                items.len()
            ));
        }
        Some(format!("{node} was skipped, because {}", status.why_skipped(item)?))
    };
    status.items.chunk_by(|left, right| left.spec == right.spec).filter_map(line).take(10).collect()
}

/// Counts the failures whose causes are known, while `left` more are still being looked into.
pub fn by_cause_so_far(groups: &[FailureGroup], left: u64) -> Option<String> {
    let counted: u64 = groups.iter().map(|group| group.count).sum();
    if counted + left <= 1 {
        return None;
    }
    // What the first few have in common, the rest may not.
    let counts: Vec<String> =
        groups.iter().map(|group| format!(" {} {}", group.count, group.cause.label)).collect();
    let colon = if counts.is_empty() { "" } else { ":" };
    Some(format!(
        "Still counting causes, {counted} of {} so far{colon}{}",
        counted + left,
        counts.join(",")
    ))
}

/// Counts failures by cause, if more than one job failed. With several causes and a `run`, it
/// also says how to retry one group.
pub fn by_cause(groups: &[FailureGroup], run: Option<&str>) -> Option<String> {
    let failed: u64 = groups.iter().map(|group| group.count).sum();
    if failed <= 1 {
        return None;
    }
    let mut text = format!("By cause: {}.", failures::summary(groups));
    if let Some(run) = run
        && let [first, others @ ..] = groups
        && !others.is_empty()
    {
        let others: Vec<&str> = others.iter().map(|group| group.cause.cause.as_str()).collect();
        text += &format!(
            " `slurmtop retry {run} --cause {}` takes one group; the others are {}.",
            first.cause.cause,
            others.join(", ")
        );
    }
    Some(text)
}

/// Lists runs by id, each with its progress or with why it cannot be read.
pub fn list(runs: &[(&str, Result<&RunStatus, &NoAnswer>)], zone: Zone, now: Timestamp) -> Table {
    let columns = &[
        Column("RUN", Left, 0),
        Column("NAME", Capped, 0),
        Column("LAUNCHED", Right, 2),
        Column("JOBS", Right, 1),
        Column("STATE", Left, 0),
    ];
    let rows = runs.iter().map(|(id, status)| match status {
        Ok(status) => run_row(id, status, zone, now),
        Err(why) => unreadable_run_row(id, why),
    });
    Table { columns, rows: rows.collect() }
}

fn run_row(id: &str, status: &RunStatus, zone: Zone, now: Timestamp) -> Vec<Cell> {
    let role = match &status.run.dask {
        // A Dask cluster cancels its jobs as a matter of course.
        Some(report) if dask::is_live(report, now) => Some(Role::Running),
        Some(_) => None,
        None => most_urgent(&status.items).map(role),
    };
    vec![
        Cell::text(id),
        Cell::text(status.run.header.plan.name()),
        zone.brief(status.run.launched, now).into(),
        Cell::number(status.items.len() as u64),
        Cell::from(progress(status)).role(role),
    ]
}

fn unreadable_run_row(id: &str, why: &NoAnswer) -> Vec<Cell> {
    vec![
        Cell::text(id),
        Cell::text("?"),
        Cell::text("?"),
        Cell::text("?"),
        Cell::text(why).role(Role::Warning),
    ]
}

/// Lists a run's jobs, the failed ones first. With a metric, each has its value, and the best come first.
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
        Some(format!("{}={}", metric.name, super::health::value(&metric)))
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
    let ran = job.filter(|job| job.state != JobState::Pending).and_then(|job| job.elapsed);
    vec![
        job.map(|job| job.id.to_string()).unwrap_or_default().into(),
        or_unknown(status.gpus(item)).into(),
        state(item),
        ran.map(brief).unwrap_or_default().into(),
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
