//! Reads the fields of the jobs that an edit is about.

use std::collections::HashMap;
use std::time::Duration;

use super::FieldChange;
use crate::insight::fit::demand_of;
use crate::model::edit::Change;
use crate::model::filter::Scope;
use crate::model::id::{JobId, Part};
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::tasks::TaskSet;
use crate::model::units::Bytes;
use crate::query::readings::Readings;
use crate::query::{Failure, Query};

/// Stands for a value that the queue does not show.
pub const NOT_SHOWN: &str = "?";

/// A job, or those tasks of an array that have the same values.
pub struct Alike {
    pub job: Job,
    /// Those that the edit names, and then those that a site's filter may change with them.
    pub fields: Vec<FieldChange>,
}

/// Gives the chosen jobs as they are now, and those that the queue no longer has.
pub fn read(
    chosen: &[Job],
    changes: &[Change],
    readings: &Readings<'_>,
) -> Result<(Vec<Alike>, Vec<Job>), Failure> {
    let mut of_base: HashMap<u32, Vec<&Job>> = HashMap::new();
    for job in chosen {
        of_base.entry(job.id.base).or_default().push(job);
    }
    let mut bases: Vec<u32> = of_base.keys().copied().collect();
    bases.sort_unstable();
    let mut joined: &[Job] = &[];
    if changes.iter().any(|change| matches!(change, Change::MostRunning(_))) {
        joined = readings.rows(Query::Jobs(Scope::Mine)).unwrap_or_default();
    }
    let queue = readings.require::<Listing<Job>>(Query::Tasks(bases))?;
    let is_chosen = |row: &&Job| {
        let is_its =
            |job: &&Job| (job.id == row.id || job.id.includes(&row.id)) && is_same(job, row);
        of_base.get(&row.id.base).is_some_and(|jobs| jobs.iter().any(is_its))
    };
    let rows =
        alike(queue.rows.iter().filter(is_chosen).cloned().collect(), joined, changes, readings);
    let lacking = |job: &Job| {
        let id = job.id.retain(|single| !rows.iter().any(|row| row.job.id.includes(single)))?;
        Some(Job { id, ..job.clone() })
    };
    let gone = chosen.iter().filter_map(lacking).collect();
    Ok((rows, gone))
}

/// Joins the tasks that have the same state and values. Only the `joined` rows of the queue show
/// how many may run.
pub fn alike(
    rows: Vec<Job>,
    joined: &[Job],
    changes: &[Change],
    readings: &Readings<'_>,
) -> Vec<Alike> {
    let mut groups: Vec<(Alike, Vec<u32>)> = Vec::new();
    for job in rows {
        let fields = fields_of(&job, joined, changes, readings);
        let Some(index) = job.id.task_index() else {
            groups.push((Alike { job, fields }, Vec::new()));
            continue;
        };
        let mut of_array =
            groups.iter_mut().rev().take_while(|(group, _)| group.job.id.base == job.id.base);
        match of_array.find(|(group, _)| group.job.state == job.state && group.fields == fields) {
            Some((_, tasks)) => tasks.push(index),
            None => groups.push((Alike { job, fields }, vec![index])),
        }
    }
    let with_tasks = |(mut group, mut tasks): (Alike, Vec<u32>)| {
        tasks.sort_unstable();
        if let Some(tasks) = TaskSet::of(tasks).filter(|tasks| tasks.count() > 1) {
            group.job.id = JobId { base: group.job.id.base, part: Part::Tasks(Box::new(tasks)) };
        }
        group
    };
    groups.into_iter().map(with_tasks).collect()
}

fn fields_of(
    job: &Job,
    joined: &[Job],
    changes: &[Change],
    readings: &Readings<'_>,
) -> Vec<FieldChange> {
    let memory = demand_of(job, readings).memory;
    let value = |change: &Change| match change {
        Change::MostRunning(_) => most_running(job, joined),
        _ => change.present_value(job, memory),
    };
    let mut fields: Vec<FieldChange> = Vec::new();
    for change in changes {
        let asked = Some(change.value());
        fields.push(FieldChange {
            option: change.option(),
            before: value(change),
            asked,
            after: None,
        });
    }
    let watched = [
        Change::Time(Duration::ZERO),
        Change::Partitions(String::new()),
        Change::Qos(String::new()),
        Change::Account(String::new()),
        Change::CpusPerTask(0),
        Change::MemoryPerNode(Bytes(0)),
    ];
    // A change of CPUs alters how the queue's figures for memory read.
    let bears_on_memory =
        |change: &Change| matches!(change, Change::MemoryPerCpu(_) | Change::CpusPerTask(_));
    for change in &watched {
        let option = change.option();
        let is_covered = option == "mem" && changes.iter().any(bears_on_memory);
        if !is_covered && !fields.iter().any(|field| field.option == option) {
            fields.push(FieldChange { option, before: value(change), asked: None, after: None });
        }
    }
    fields
}

/// The queue leaves the limit out of a row that joins tasks which Slurm holds apart, so its absence
/// proves nothing.
fn most_running(job: &Job, joined: &[Job]) -> String {
    let mut rows = joined.iter().chain([job]).filter(|row| row.id.base == job.id.base);
    let most = rows.find_map(|row| row.id.tasks()?.throttle());
    most.map_or_else(|| NOT_SHOWN.to_owned(), |most| most.to_string())
}
