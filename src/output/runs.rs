//! Plans and runs, as tables and sentences.

use super::dask;
use super::describe::{self, or_unknown};
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::insight::failures::{self, FailureGroup};
use crate::insight::health::Health;
use crate::insight::health::rank;
use crate::insight::run::Scaling;
use crate::insight::run::{RunItem, RunStatus, Standing};
use crate::model::job::{Job, Tally};
use crate::model::state::JobState;
use crate::model::units::{Timestamp, Zone, brief};
use crate::plan::batch::Batch;
use crate::plan::{Plan, Spec, Work};
use crate::query::NoAnswer;
use crate::submit::{Prepared, Sent};
use crate::text;
use crate::text::plural;

/// The line that idr_pytools prints for each GPU count.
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

/// What is printed for the last of `sent`.
pub fn sent_lines(plan: &Plan, sent: &[Sent]) -> String {
    let Some((Sent { batch, id, .. }, earlier)) = sent.split_last() else {
        return String::new();
    };
    let count = |batch: &Batch| batch.spec / plan.settings.commands.len().max(1);
    let is_new = earlier.last().is_none_or(|previous| count(&previous.batch) != count(batch));
    let layout = layout_line(batch.spec, &plan.specs[batch.spec])
        .filter(|_| plan.work == Work::Sweep && is_new);
    format!("{}Submitted batch job {id}\n", layout.map(|line| line + "\n").unwrap_or_default())
}

pub fn plan(prepared: &Prepared) -> Table {
    let columns = &[
        Column("JOBS", Right, 0),
        Column("NAME", Capped, 1),
        Column("PARTITION", Left, 3),
        Column("GPUS", Right, 0),
        Column("NODES", Right, 2),
        Column("TASKS", Right, 4),
        Column("CPUS/TASK", Right, 4),
        Column("TIME", Right, 0),
        Column("COMMAND", Capped, 0),
    ];
    let row = |batches: &[Batch]| {
        let spec = &prepared.plan.specs[batches[0].spec];
        let of = |number: Option<u32>| {
            Cell::from(number.map(|number| number.to_string()).unwrap_or_default())
        };
        vec![
            Cell::number(batches.iter().map(Batch::job_count).sum()),
            Cell::text(&spec.name),
            spec.partition.clone().unwrap_or_default().into(),
            of(spec.gpus),
            of(spec.layout.map(|layout| layout.nodes)),
            of(spec.layout.map(|layout| layout.nodes * layout.tasks_per_node)),
            of(spec.layout.and_then(|layout| layout.cpus_per_task)),
            or_unknown(spec.time.map(|time| brief(time.duration()))).into(),
            Cell::text(&spec.command),
        ]
    };
    Table {
        columns,
        rows: prepared.batches.chunk_by(|left, right| left.spec == right.spec).map(row).collect(),
    }
}

/// `14 jobs, at most 508 GPU-hours`
pub fn cost(prepared: &Prepared) -> String {
    let hours = prepared.gpu_hours().map_or("an unknown number of".into(), |hours| {
        format!("at most {}", text::hours(hours.abs()))
    });
    format!("{}, {hours} GPU-hours", plural(prepared.job_count(), "job"))
}

pub fn standing(item: &RunItem) -> (&str, Role) {
    match &item.standing {
        Standing::NotSubmitted => ("NOT_SUBMITTED", Role::Warning),
        Standing::InDoubt => ("UNKNOWN", Role::Warning),
        Standing::Submitted(_) if item.is_skipped() => ("SKIPPED", Role::Warning),
        Standing::Submitted(job) => (job.state.word(), describe::role(job.phase())),
    }
}

pub fn progress(status: &RunStatus) -> String {
    let (skipped, others): (Vec<&RunItem>, Vec<&RunItem>) =
        status.items.iter().partition(|item| item.is_skipped());
    let tally: Tally = others.into_iter().filter_map(RunItem::job).collect();
    let doubts = status.items.iter().filter(|item| item.standing == Standing::InDoubt).count();
    let others = [
        (skipped.len(), "skipped"),
        (doubts, "in doubt"),
        (status.not_submitted() - doubts, "not submitted"),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0);
    let counts = describe::counts(&tally)
        .map(|(_, count, word)| format!("{count} {word}"))
        .chain(others.map(|(count, word)| format!("{count} {word}")));
    let dask = status.run.dask.as_ref().map(|report| dask::headline(report, status.read));
    dask.into_iter()
        .chain(counts)
        .chain(match (&status.run.busy, status.held.len()) {
            _ if status.run.dask.is_some() => None,
            (Some(_), _) => Some("being submitted".into()),
            (None, 1..) => Some("held until a retry".into()),
            (None, 0) => None,
        })
        .collect::<Vec<_>>()
        .join(", ")
}

/// A line for each of the first few nodes that were skipped.
pub fn skipped(status: &RunStatus) -> Vec<String> {
    let line = |items: &[RunItem]| {
        let node = status.run.header.plan.node_name(items[0].spec)?;
        Some(format!("{node} was skipped, because {}", status.why_skipped(&items[0])?))
    };
    status.items.chunk_by(|left, right| left.spec == right.spec).filter_map(line).take(10).collect()
}

/// With several causes, also how to retry one.
pub fn by_cause(groups: &[FailureGroup], run: Option<&str>) -> Option<String> {
    let causes: Vec<&str> = groups.iter().map(|group| group.cause.cause.as_str()).collect();
    let retry = run.filter(|_| groups.len() > 1).map(|run| {
        format!(
            " `slurmtop retry {run} --cause {}` takes one group; the others are {}.",
            causes[0],
            causes[1..].join(", ")
        )
    });
    let count: u64 = groups.iter().map(|group| group.count).sum();
    (count > 1)
        .then(|| format!("By cause: {}.{}", failures::summary(groups), retry.unwrap_or_default()))
}

pub fn list(runs: &[(&str, Result<&RunStatus, &NoAnswer>)], zone: Zone, now: Timestamp) -> Table {
    let columns = &[
        Column("RUN", Left, 0),
        Column("NAME", Capped, 0),
        Column("LAUNCHED", Right, 2),
        Column("JOBS", Right, 1),
        Column("STATE", Left, 0),
    ];
    let row = |(id, status): &(&str, Result<&RunStatus, &NoAnswer>)| match status {
        Ok(status) => {
            let worst = status.items.iter().map(|item| standing(item).1).min_by_key(|role| {
                [Role::Failed, Role::Warning, Role::Running, Role::Waiting]
                    .iter()
                    .position(|known| known == role)
                    .unwrap_or(9)
            });
            let (name, launched) =
                (status.run.header.plan.name(), zone.brief(status.run.launched, now));
            vec![
                Cell::text(id),
                Cell::text(name),
                launched.into(),
                Cell::number(status.items.len() as u64),
                // A Dask cluster cancels its jobs as a matter of course.
                Cell::from(progress(status)).role(match &status.run.dask {
                    Some(report) => dask::is_live(report, now).then_some(Role::Running),
                    None => worst,
                }),
            ]
        }
        Err(why) => vec![
            Cell::text(id),
            Cell::text("?"),
            Cell::text("?"),
            Cell::text("?"),
            Cell::text(why).role(Role::Warning),
        ],
    };
    Table { columns, rows: runs.iter().map(row).collect() }
}

/// With a metric, each job has its latest value, and the best come first.
pub fn items<'a>(
    status: &RunStatus,
    metric: Option<&str>,
    health: impl Fn(&Job) -> Option<&'a Health>,
) -> Table {
    let columns: &'static [Column] = &[
        Column("JOB", Left, 0),
        Column("GPUS", Right, 0),
        Column("STATE", Left, 0),
        Column("RAN", Right, 1),
        Column("WHAT", Left, 0),
        Column("LATEST", Left, 0),
    ];
    let columns = &columns[..columns.len() - usize::from(metric.is_none())];
    let latest = |item: &RunItem| health(item.job()?)?.metric(metric?);
    let row = |item: &RunItem| {
        let ((word, role), job) = (standing(item), item.job());
        let ran =
            job.filter(|job| job.state != JobState::Pending).and_then(|job| job.elapsed).map(brief);
        vec![
            job.map(|job| job.id.to_string()).unwrap_or_default().into(),
            or_unknown(status.gpus(item)).into(),
            Cell::text(word).role(role),
            ran.unwrap_or_default().into(),
            status.label(item).into(),
            latest(item)
                .map(|metric| format!("{}={}", metric.name, super::health::value(metric)))
                .unwrap_or_default()
                .into(),
        ]
    };
    // The graph of a pipeline has said all there is to say of a node with one job.
    let listed = |item: &&RunItem| {
        status.run.header.plan.pipeline().is_none()
            || item.point.is_some()
            || latest(item).is_some()
    };
    let mut items: Vec<&RunItem> = status.items.iter().filter(listed).collect();
    items.sort_by_cached_key(|item| rank(metric.unwrap_or_default(), latest(item)));
    Table { columns, rows: items.into_iter().map(row).collect() }
}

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
