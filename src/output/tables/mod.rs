//! The tables that commands print, and that the dashboard's views scroll.

mod cluster;
mod history;
mod room;
mod usage;

use std::sync::LazyLock;

pub use self::cluster::{ACCOUNTS, USERS, holders, nodes, partitions};
pub use self::history::{history, history_layout};
pub use self::room::{fits, fits_of_several};
pub use self::usage::{gpus, steps};
use super::describe::{self, or_unknown};
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use crate::model::job::Job;

fn state(job: &Job) -> Cell {
    Cell::text(job.word()).role(describe::role(job.phase()))
}

/// The last column of a table of jobs.
const COMMENT: Column = Column("COMMENT", Capped, 1);

fn comment(job: &Job) -> Cell {
    Cell::text(job.comment.as_deref().unwrap_or_default())
}

/// Leaves out the column of comments, unless one of the jobs has one.
pub fn columns_for<'a>(
    mut jobs: impl Iterator<Item = &'a Job>,
    columns: &'static [Column],
) -> &'static [Column] {
    if jobs.any(|job| job.comment.is_some()) { columns } else { &columns[..columns.len() - 1] }
}

/// The columns of `job_row`.
pub const JOBS: &[Column] = &[
    Column("JOB", Left, 0),
    Column("NAME", Capped, 0),
    Column("PARTITION", Capped, 3),
    Column("USER", Left, 4),
    Column("STATE", Left, 0),
    Column("NODES", Right, 5),
    Column("GPUS", Right, 2),
    Column("TIME", Right, 1),
    Column("WHERE OR WHY", Left, 0),
    COMMENT,
];
/// The place of that column in `JOBS`.
pub const WHERE_OR_WHY: usize = 8;

pub fn job_row(job: &Job) -> [Cell; JOBS.len()] {
    [
        Cell::text(&job.id),
        Cell::text(&job.name),
        Cell::text(&job.partition),
        Cell::text(&job.user),
        state(job),
        or_unknown(job.resources.nodes).into(),
        describe::gpus(job).into(),
        describe::time(job).into(),
        describe::where_or_why(job).into(),
        comment(job),
    ]
}

pub fn jobs(jobs: &[&Job]) -> Table {
    let columns = columns_for(jobs.iter().copied(), JOBS);
    let row = |job: &&Job| job_row(job).into_iter().take(columns.len()).collect();
    Table { columns, rows: jobs.iter().map(row).collect() }
}

const HOST: Column = Column("HOST", Left, 0);
static JOBS_OF_SEVERAL: LazyLock<Vec<Column>> = LazyLock::new(|| [&[HOST], JOBS].concat());

/// Lists jobs, each with its cluster.
pub fn jobs_of_several(jobs: &[&Job]) -> Table {
    let columns = columns_for(jobs.iter().copied(), &JOBS_OF_SEVERAL);
    let row = |job: &&Job| {
        let host = Cell::text(job.host.as_deref().unwrap_or_default());
        [host].into_iter().chain(job_row(job)).take(columns.len()).collect()
    };
    Table { columns, rows: jobs.iter().map(row).collect() }
}
