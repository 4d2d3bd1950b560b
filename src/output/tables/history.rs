//! Finished jobs, with what they used.

use std::sync::LazyLock;
use std::time::Duration;

use super::{COMMENT, columns_for, comment, state};
use crate::config::Role;
use crate::insight::efficiency::{self, GpuEfficiency};
use crate::insight::past_causes::PastCauses;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::{Timestamp, Zone, brief};
use crate::output::describe::{self, or_unknown};
use crate::output::gpus::brief_past_use;
use crate::output::table::Align::{Capped, Left, Right};
use crate::output::table::{Cell, Column, Table};
use crate::text::{fit, hours};

/// Lists finished jobs, with what they used of what they asked for.
pub fn history(jobs: &[&Job], causes: &PastCauses, zone: Zone, now: Timestamp) -> Table {
    let (columns, row) = history_layout(jobs, causes, zone, now);
    Table { columns, rows: jobs.iter().map(row).collect() }
}

/// Returns the columns of `history`, and what makes each of its rows.
pub fn history_layout<'a>(
    jobs: &[&Job],
    causes: &'a PastCauses,
    zone: Zone,
    now: Timestamp,
) -> (&'static [Column], impl Fn(&&Job) -> Vec<Cell> + use<'a>) {
    let has_gpus = jobs.iter().any(|job| efficiency::gpus_of(job) != GpuEfficiency::default());
    let columns =
        columns_for(jobs.iter().copied(), if has_gpus { &HISTORY_WITH_GPUS } else { HISTORY });
    let row = move |job: &&Job| {
        let mut row = history_row(job, causes, zone, now);
        if has_gpus {
            row.splice(GPU_COLUMNS_AT..GPU_COLUMNS_AT, gpu_cells(job));
        }
        row.truncate(columns.len());
        row
    };
    (columns, row)
}

const HISTORY: &[Column] = &[
    Column("JOB", Left, 0),
    Column("NAME", Capped, 0),
    Column("USER", Left, 8),
    Column("OUTCOME", Left, 0),
    Column("ENDED", Right, 5),
    Column("WAIT", Right, 4),
    Column("RAN", Right, 0),
    Column("GPU-H", Right, 3),
    Column("CPU", Right, 1),
    Column("MEM", Right, 1),
    Column("TIME", Right, 2),
    Column("CAUSE", Capped, 2),
    Column("NEXT TIME", Left, 6),
    COMMENT,
];
const WIDEST_CAUSE: usize = 24;
const GPU_COLUMNS_AT: usize = 8;
/// The columns where anything is known of what jobs did with their GPUs.
static HISTORY_WITH_GPUS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let (before, after) = HISTORY.split_at(GPU_COLUMNS_AT);
    [before, &[Column("GPU", Right, 1), Column("GPU-MEM", Right, 4)], after].concat()
});

fn gpu_cells(job: &Job) -> [Cell; 2] {
    if job.resources.gpus == Some(0) {
        return [String::new().into(), String::new().into()];
    }
    let gpus = efficiency::gpus_of(job);
    let role = if gpus.was_never_used() { Some(Role::Warning) } else { None };
    let mean = if gpus.was_never_used() { Some(0.0) } else { gpus.mean };
    [
        if_it_ran(job, brief_past_use(gpus))
            .keyed(mean.map(|mean| (mean * 1000.0) as u64))
            .role(role),
        if_it_ran(job, gpus.peak_memory.map(|peak| peak.to_string()))
            .keyed(gpus.peak_memory.map(|peak| peak.0)),
    ]
}

fn history_row(job: &Job, causes: &PastCauses, zone: Zone, now: Timestamp) -> Vec<Cell> {
    let used = efficiency::of(job);
    let outcome = if job.state == JobState::OutOfMemory {
        Cell::text("OOM").role(Role::Failed)
    } else {
        state(job)
    };
    let ended = or_unknown(job.ended.map(|ended| zone.brief(ended, now)));
    let gpu_hours = if job.resources.gpus == Some(0) {
        String::new()
    } else {
        or_unknown(used.gpu_hours.map(hours))
    };
    vec![
        Cell::text(&job.id).keyed(Some(job.id.base.into())),
        Cell::text(&job.name),
        Cell::text(&job.user),
        outcome,
        Cell::from(ended).keyed(job.ended.map(|ended| ended.timestamp().cast_unsigned())),
        duration_cell(job, used.wait),
        duration_cell(job, used.ran),
        Cell::from(gpu_hours).keyed(used.gpu_hours.map(|hours| (hours * 3600.0) as u64)),
        share_cell(job, used.cpu),
        share_cell(job, used.memory),
        share_cell(job, used.time),
        cause_cell(job, causes),
        used.suggestion.options().into(),
        comment(job),
    ]
}

fn cause_cell(job: &Job, causes: &PastCauses) -> Cell {
    match causes.of(job) {
        Some(cause) => Cell::text(fit(&cause.label, WIDEST_CAUSE, '~')),
        None if job.phase() == Phase::Failed => Cell::text("?"),
        None => String::new().into(),
    }
}

fn duration_cell(job: &Job, time: Option<Duration>) -> Cell {
    if_it_ran(job, time.map(brief)).keyed(time.map(|time| time.as_secs()))
}

fn share_cell(job: &Job, share: Option<f64>) -> Cell {
    if_it_ran(job, share.map(describe::percent)).keyed(share.map(|share| (share * 1000.0) as u64))
}

/// Shows a figure of a job's run. A job that never ran has none, which is not the same as unknown.
fn if_it_ran(job: &Job, figure: Option<String>) -> Cell {
    if job.has_run() { or_unknown(figure).into() } else { Cell::text("-") }
}
