//! What a launch would submit and cost, and what it prints as it submits.

use crate::launch::cost::JobCost;
use crate::model::units::brief;
use crate::output::describe::or_unknown;
use crate::output::table::Align::{Capped, Left, Right};
use crate::output::table::{Cell, Column, Table};
use crate::plan::batch::Batch;
use crate::plan::{Plan, Spec, Work};
use crate::submit::{Prepared, Sent};
use crate::text::{self, plural};

/// Returns the line that idr_pytools prints for each GPU count.
pub fn layout_line(index: usize, spec: &Spec) -> Option<String> {
    let layout = spec.layout?;
    Some(format!(
        "batch job {index}: {} GPUs distributed on {} nodes \
         with {} tasks / {} gpus per node and {} cpus per task",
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
