//! What a running job uses.

use std::time::Duration;

use crate::insight::health::idle::{self, UseSigns};
use crate::model::job::Job;
use crate::model::units::{Bytes, brief};
use crate::model::usage::{GpuLoad, GpuUse, StepUse};
use crate::output::describe::{self, or_unknown};
use crate::output::table::Align::{Left, Right};
use crate::output::table::{Cell, Column, Table};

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
