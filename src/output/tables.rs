//! The tables that commands print, and that the dashboard's views scroll.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use super::describe::{self, or_unknown};
use super::gpus::brief_past_use;
use super::table::Align::{Capped, Left, Right};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::insight::efficiency::{self, GpuEfficiency};
use crate::insight::fit::{Fit, FitVerdict, Survey};
use crate::insight::health::idle::{self, UseSigns};
use crate::insight::load::PartitionLoad;
use crate::insight::past_causes::PastCauses;
use crate::insight::users::Holder;
use crate::model::backlog::Backlog;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::node::{Node, NodeState};
use crate::model::state::{JobState, Phase};
use crate::model::units::{Bytes, Timestamp, Zone, brief};
use crate::model::usage::{GpuLoad, GpuUse, StepUse};
use crate::text::fit;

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

/// The same with each job's cluster.
pub fn jobs_of_several(jobs: &[&Job]) -> Table {
    let columns = columns_for(jobs.iter().copied(), &JOBS_OF_SEVERAL);
    let row = |job: &&Job| {
        let host = Cell::text(job.host.as_deref().unwrap_or_default());
        [host].into_iter().chain(job_row(job)).take(columns.len()).collect()
    };
    Table { columns, rows: jobs.iter().map(row).collect() }
}

pub fn partitions(loads: &[PartitionLoad], backlog: Option<&Backlog>) -> Table {
    let columns = &[
        Column("PARTITION", Left, 0),
        Column("AVAIL", Left, 1),
        Column("LIMIT", Right, 5),
        Column("LOAD", Right, 0),
        Column("NODES A/I/O/T", Right, 2),
        Column("CPUS A/I/O/T", Right, 3),
        Column("GPUS A/I/O/T", Right, 4),
        Column("WAITING", Right, 0),
        Column("FREE", Left, 0),
    ];
    Table { columns, rows: loads.iter().map(|load| partition_row(load, backlog)).collect() }
}

fn partition_row(
    PartitionLoad { partition, load }: &PartitionLoad,
    backlog: Option<&Backlog>,
) -> Vec<Cell> {
    let free: Vec<String> = describe::free(load)
        .into_iter()
        .map(|(capacity, kind)| format!("{} {kind}", capacity.free))
        .collect();
    let cells = [
        format!("{}{}", partition.name, if partition.is_default { "*" } else { "" }),
        partition.availability.to_string(),
        describe::limit(partition.time_limit),
        load.scarce().percent_used().map(|percent| format!("{percent}%")).unwrap_or_default(),
        describe::capacity(load.nodes),
        describe::capacity(load.cpus),
        if load.has_gpus() { describe::capacity(load.gpus) } else { String::new() },
        or_unknown(backlog.map(|backlog| backlog.waiting_in(&partition.name))),
        free.join(", "),
    ];
    cells.map(Cell::from).into()
}

/// Lists nodes. `jobs` has the jobs on each by the node's name, if they are known.
pub fn nodes(nodes: &[&Node], jobs: Option<&HashMap<String, Vec<&JobId>>>) -> Table {
    let columns = &[
        Column("NODE", Left, 0),
        Column("STATE", Capped, 0),
        Column("CPUS", Right, 0),
        Column("MEMORY", Right, 2),
        Column("GPUS", Left, 0),
        Column("PARTITIONS", Capped, 3),
        Column("JOBS", Capped, 1),
        Column("REASON", Left, 0),
    ];
    Table { columns, rows: nodes.iter().map(|node| node_row(node, jobs)).collect() }
}

fn node_row(node: &Node, jobs: Option<&HashMap<String, Vec<&JobId>>>) -> Vec<Cell> {
    let role = match node.state {
        NodeState::Idle | NodeState::PoweredDown => Role::Low,
        NodeState::Mixed | NodeState::Allocated => Role::High,
        NodeState::Unavailable => Role::Failed,
    };
    let gpus: Vec<String> = node
        .gpus
        .iter()
        .map(|gpus| {
            format!("{}/{} {}", gpus.used, gpus.total, gpus.kind.as_deref().unwrap_or("gpu"))
        })
        .collect();
    let jobs = match jobs {
        Some(jobs) => job_ids(jobs.get(node.name.as_str()).map_or(&[], Vec::as_slice)),
        None => Cell::text("?"),
    };
    let reason = match &node.reason {
        Some(reason) => Cell::text(reason).role(Role::Failed),
        None => Cell::text("-"),
    };
    vec![
        Cell::text(&node.name),
        Cell::text(&node.state_text).role(role),
        Cell::from(format!("{}/{}", node.cpus_used, node.cpus)).keyed(Some(node.cpus_used.into())),
        Cell::from(format!("{}/{}", node.memory_used, node.memory)).keyed(Some(node.memory_used.0)),
        Cell::from(gpus.join(", ")).keyed(Some(node.gpus_of(None).0.into())),
        node.partitions.join(",").into(),
        jobs,
        reason,
    ]
}

/// Returns a cell that lists `ids`, and sorts by how many there are.
fn job_ids(ids: &[&JobId]) -> Cell {
    let texts: Vec<String> = ids.iter().map(ToString::to_string).collect();
    Cell::from(texts.join(",")).keyed(Some(ids.len() as u64))
}

macro_rules! holder_columns {
    ($first:literal) => {
        &[
            Column($first, Capped, 0),
            Column("RUNNING", Right, 0),
            Column("GPUS", Right, 0),
            Column("CPUS", Right, 0),
            Column("WAITING", Right, 0),
            Column("GPUS ASKED", Right, 1),
            Column("CPUS ASKED", Right, 2),
        ]
    };
}
pub const USERS: &[Column] = holder_columns!("USER");
pub const ACCOUNTS: &[Column] = holder_columns!("ACCOUNT");

/// Lists users or accounts with what they hold and ask for. The row named `own` stands out.
pub fn holders(columns: &'static [Column], holders: &[Holder<'_>], own: Option<&str>) -> Table {
    let row = |Holder { name, running, waiting }: &Holder<'_>| {
        let role = if own == Some(*name) { Some(Role::Accent) } else { None };
        vec![
            Cell::text(name).role(role),
            Cell::number(running.jobs),
            Cell::number(running.gpus),
            Cell::number(running.cpus),
            Cell::number(waiting.jobs),
            Cell::number(waiting.gpus),
            Cell::number(waiting.cpus),
        ]
    };
    Table { columns, rows: holders.iter().map(row).collect() }
}

/// Lists finished jobs, with what they used of what they asked for.
pub fn history(jobs: &[&Job], causes: &PastCauses, zone: Zone, now: Timestamp) -> Table {
    let (columns, row) = history_layout(jobs, causes, zone, now);
    Table { columns, rows: jobs.iter().map(row).collect() }
}

/// The columns of that table, and what makes each of its rows.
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
        or_unknown(used.gpu_hours.map(crate::text::hours))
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

const FITS: &[Column] = &[
    HOST,
    Column("PARTITION", Left, 0),
    Column("STARTS", Left, 0),
    Column("FREE GPUS", Left, 1),
    Column("FREE CPUS", Right, 3),
    Column("IN LINE", Right, 2),
    Column("WHY", Left, 0),
];

/// Lists the partitions, with when a request would start in each.
pub fn fits(survey: &Survey) -> Table {
    Table { columns: &FITS[1..], rows: survey.fits.iter().map(fit_row).collect() }
}

/// The same with each partition's cluster.
pub fn fits_of_several(fits: &[(String, Fit)]) -> Table {
    let row = |(host, fit): &(String, Fit)| [vec![Cell::text(host)], fit_row(fit)].concat();
    Table { columns: FITS, rows: fits.iter().map(row).collect() }
}

fn fit_row(fit: &Fit) -> Vec<Cell> {
    let (starts, role) = match fit.verdict {
        FitVerdict::Now => ("now", Role::Running),
        FitVerdict::Likely => ("likely now", Role::Running),
        FitVerdict::Queue | FitVerdict::Full | FitVerdict::Limit => ("later", Role::Waiting),
        FitVerdict::Never => ("never", Role::Failed),
    };
    let gpus: Vec<String> = fit
        .gpus
        .iter()
        .map(|(kind, room)| format!("{} {}", room.free, kind.as_deref().unwrap_or("gpu")))
        .collect();
    let why = if fit.needs.is_empty() {
        fit.reason.clone()
    } else {
        format!("with {}: {}", fit.needs.join(" "), fit.reason)
    };
    vec![
        Cell::text(&fit.partition),
        Cell::text(starts).role(role),
        Cell::from(gpus.join(", ")).keyed(Some(fit.gpus.values().map(|room| room.free).sum())),
        Cell::number(fit.free_cpus),
        Cell::from(or_unknown(fit.contenders)).keyed(fit.contenders),
        why.into(),
    ]
}

/// Lists what a running job's steps use, and their total. A step's CPU time is set against all the
/// job's CPUs, since the job began.
pub fn steps(job: &Job, steps: &[&StepUse], signs: Option<UseSigns<'_>>) -> Table {
    const COLUMNS: &[Column] = &[
        Column("STEP", Left, 0),
        Column("TASKS", Right, 2),
        Column("CPU TIME", Right, 1),
        Column("OF ITS CPUS", Right, 0),
        Column("MEMORY", Right, 0),
        Column("OF ITS MEMORY", Right, 0),
        Column("OF ITS GPUS", Right, 0),
        Column("GPU MEMORY", Right, 0),
    ];
    let total = total_use(job, steps);
    let gpus = job.resources.gpus.unwrap_or(0);
    let has_gpus = gpus > 0 && total.gpus != GpuLoad::default();
    let row = |step: &StepUse| {
        let mut row = step_row(job, step);
        if has_gpus {
            let load =
                signs.map(|signs| idle::believed(job, step.gpus, &signs)).unwrap_or_default();
            let percent = load.percent.map(|sum| format!("{}%", idle::mean_percent(sum, gpus)));
            row.extend([or_unknown(percent), or_unknown(load.memory)].map(Cell::from));
        }
        row
    };
    let columns = if has_gpus { COLUMNS } else { &COLUMNS[..COLUMNS.len() - 2] };
    Table { columns, rows: steps.iter().copied().chain([&total]).map(row).collect() }
}

fn step_row(job: &Job, step: &StepUse) -> Vec<Cell> {
    let cpu_seconds_held = job
        .elapsed
        .zip(job.resources.cpus)
        .map(|(time, cpus)| time.as_secs_f64() * f64::from(cpus));
    let memory_held = job.resources.memory.map(|held| held.0 as f64);
    let cells = [
        step.step.clone(),
        or_unknown(step.tasks),
        or_unknown(step.cpu_time.map(brief)),
        percent_of(step.cpu_time.map(|time| time.as_secs_f64()), cpu_seconds_held),
        or_unknown(step.memory),
        percent_of(step.memory.map(|used| used.0 as f64), memory_held),
    ];
    cells.map(Cell::from).into()
}

fn percent_of(part: Option<f64>, whole: Option<f64>) -> String {
    match (part, whole) {
        (Some(part), Some(whole)) if whole > 0.0 => describe::percent(part / whole),
        _ => "?".into(),
    }
}

fn total_use(job: &Job, steps: &[&StepUse]) -> StepUse {
    StepUse {
        raw_id: job.raw_id,
        step: "all".into(),
        tasks: steps.iter().try_fold(0_u32, |sum, step| sum.checked_add(step.tasks?)),
        cpu_time: steps.iter().filter_map(|step| step.cpu_time).reduce(Duration::saturating_add),
        memory: steps
            .iter()
            .filter_map(|step| step.memory)
            .reduce(|sum, used| Bytes(sum.0.saturating_add(used.0))),
        largest_task: steps.iter().filter_map(|step| step.largest_task).max(),
        node_list: job.node_list.as_deref().unwrap_or_default().to_owned(),
        most_cpu_time: steps.iter().filter_map(|step| step.most_cpu_time).max(),
        gpus: steps.iter().map(|step| step.gpus).sum(),
        gpu_peak: steps.iter().map(|step| step.gpu_peak).sum(),
    }
}

/// Lists how busy each of a running job's GPUs is.
pub fn gpus(gpus: &[GpuUse]) -> Table {
    let columns = &[
        Column("NODE", Left, 0),
        Column("GPU", Right, 0),
        Column("BUSY", Right, 0),
        Column("MEMORY", Right, 0),
        Column("MODEL", Left, 1),
    ];
    let row = |gpu: &GpuUse| {
        let busy = or_unknown(gpu.percent_busy.map(|percent| format!("{percent}%")));
        let memory = format!("{}/{}", or_unknown(gpu.memory_used), or_unknown(gpu.memory));
        [gpu.node.clone(), gpu.index.to_string(), busy, memory, gpu.name.clone()]
            .map(Cell::from)
            .to_vec()
    };
    Table { columns, rows: gpus.iter().map(row).collect() }
}
