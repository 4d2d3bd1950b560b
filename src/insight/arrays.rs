//! The whole of an array. The controller forgets each task some minutes after it ends, so while the
//! rest is still queued, the queue has only a part, and accounting has the others.

use std::collections::{BTreeMap, HashSet};
use std::slice;

use crate::model::cluster::ClusterSettings;
use crate::model::id::JobId;
use crate::model::identity::submit_times;
use crate::model::job::{Job, Tally};
use crate::model::listing::Listing;
use crate::model::units::{Timestamp, between};
use crate::query::Query;
use crate::query::readings::{Lookup, Readings};
use crate::text::plural;

/// Every row that an id stands for, in order.
#[derive(Debug, Clone, PartialEq)]
pub struct WholeJob {
    pub rows: Vec<Job>,
    /// Why the tasks that the controller has forgotten are not among them, if there may be any.
    pub gap: Option<String>,
}

/// Adds to the rows that were found for an id the tasks that only accounting still has.
pub fn whole(id: &JobId, mut rows: Vec<Job>, readings: &Readings<'_>) -> WholeJob {
    let names_several_tasks = id.task_index().is_none()
        && rows.iter().any(|job| job.id.is_array() && job.id.base == id.base);
    if !names_several_tasks || !rows.iter().all(is_from_queue) {
        return WholeJob { rows, gap: None };
    }
    match forgotten(&rows, Query::Record(JobId::whole(id.base)), readings) {
        Ok(tasks) => {
            rows.extend(named(tasks, slice::from_ref(id)));
            rows.sort_by_key(first_task);
            WholeJob { rows, gap: None }
        }
        Err(why) => WholeJob { rows, gap: Some(why) },
    }
}

/// Keeps the part of each row that one of `ids` names.
pub fn named(tasks: Vec<Job>, ids: &[JobId]) -> impl Iterator<Item = Job> {
    tasks.into_iter().filter_map(|job| Some(Job { id: job.named_by(ids)?, ..job }))
}

/// Orders the rows of arrays by their tasks.
pub fn first_task(job: &Job) -> (u32, Option<u32>) {
    (job.id.base, indices(&job.id).min())
}

/// Only the queue says whether a job is a batch job.
fn is_from_queue(job: &Job) -> bool {
    job.batch.is_some()
}

/// Finds the tasks that the controller has forgotten, given the rows that it has of one array. It
/// fails, with the reason, if there may be some and `accounting` does not tell.
pub fn forgotten(
    queued: &[Job],
    accounting: Query,
    readings: &Readings<'_>,
) -> Result<Vec<Job>, String> {
    let why = match readings.optionally(|| readings.need::<Listing<Job>>(accounting.clone())) {
        None => readings.store.why_missing(&accounting),
        Some(listing) if listing.broken_rows > 0 => "some rows of accounting cannot be read",
        Some(listing) => {
            let records = records_of(queued, &listing.rows);
            if !records.is_empty() {
                return Ok(not_queued(queued, records));
            }
            "accounting has no record of the array"
        }
    };
    if readings.store.reading(&accounting).is_some() && is_too_young_to_forget(queued, readings) {
        return Ok(Vec::new());
    }
    Err(why.to_owned())
}

fn restarts(job: &Job) -> usize {
    job.detail.as_ref().and_then(|detail| detail.restarts).unwrap_or(0) as usize
}

/// No task can have ended before the array was submitted. A requeue sets that time anew.
fn is_too_young_to_forget(queued: &[Job], readings: &Readings<'_>) -> bool {
    let Some(submitted) =
        queued.iter().find(|job| restarts(job) == 0).and_then(|job| job.submitted)
    else {
        return false;
    };
    let settings = readings.optionally(|| readings.need::<ClusterSettings>(Query::Settings));
    settings.is_some_and(|site| between(submitted, readings.now) < site.keeps_jobs_for)
}

/// Picks the array's own records. While it is queued no other job can be given its id, so those of
/// other jobs are all from before it.
fn records_of<'a>(queued: &[Job], records: &'a [Job]) -> Vec<&'a Job> {
    let Some(least_restarted) = queued.iter().min_by_key(|job| restarts(job)) else {
        return Vec::new();
    };
    let is_alike = |record: &&Job| {
        record.id.base == least_restarted.id.base
            && record.id.is_array()
            && record.uid == least_restarted.uid
    };
    let mut records: Vec<&Job> = records.iter().filter(is_alike).collect();
    let submitted = first_submitted(least_restarted, &records);
    records.retain(|record| record.submitted >= submitted);
    records
}

/// Finds when a queued task was first submitted, by going back one record for each requeue.
fn first_submitted(task: &Job, records: &[&Job]) -> Option<Timestamp> {
    let own = records.iter().filter(|record| record.id == task.id);
    let runs = own.flat_map(|record| record.earlier_records().iter().chain([*record]));
    let mut earlier: Vec<Option<Timestamp>> =
        runs.map(|run| run.submitted).filter(|time| *time < task.submitted).collect();
    earlier.sort_unstable();
    earlier.get(earlier.len().saturating_sub(restarts(task))).copied().unwrap_or(task.submitted)
}

/// Gives the latest record of each task that the queue lacks. Accounting may go on calling a task
/// unfinished after the queue has lost it.
fn not_queued(queued: &[Job], mut records: Vec<&Job>) -> Vec<Job> {
    let mut known: HashSet<u32> = queued.iter().flat_map(|job| indices(&job.id)).collect();
    // A task's own record says more than that of a set which it was once in.
    records.sort_by_key(|record| (record.id.tasks().is_none(), submit_times(record)));
    let mut tasks = Vec::new();
    for record in records.into_iter().rev() {
        let is_new = |task: &JobId| task.task_index().is_some_and(|index| !known.contains(&index));
        if let Some(id) = record.id.retain(is_new) {
            known.extend(indices(&id));
            tasks.push(Job { id, ..record.clone() }.departed());
        }
    }
    tasks
}

fn indices(id: &JobId) -> impl Iterator<Item = u32> {
    id.tasks().into_iter().flat_map(|tasks| tasks.iter()).chain(id.task_index())
}

/// Sorts the rows of arrays by the array that they are of.
pub fn by_array(rows: &[Job]) -> BTreeMap<u32, Vec<Job>> {
    let mut arrays: BTreeMap<u32, Vec<Job>> = BTreeMap::new();
    for job in rows.iter().filter(|job| job.id.is_array()) {
        arrays.entry(job.id.base).or_default().push(job.clone());
    }
    arrays
}

/// Says that a count of an array's tasks is only of those in the queue, and why.
pub fn only_a_part(array: u32, why: &str) -> String {
    format!("tasks of array {array} that ended a while ago may be missing: {why}")
}

/// Says which failures of an array a requeue cannot reach, if there are any, or may be.
pub fn beyond_requeue(array: u32, readings: &Readings<'_>) -> Option<String> {
    let id = JobId::whole(array);
    let Lookup::Found(rows) = readings.find(&id) else { return None };
    if !rows.iter().any(|job| job.id.is_array() && job.id.base == array) {
        return None;
    }
    let tasks = if rows.iter().all(is_from_queue) {
        forgotten(&rows, Query::Record(id), readings)
    } else {
        Ok(rows)
    };
    let tally: Tally = match &tasks {
        Ok(tasks) => tasks.iter().collect(),
        Err(why) => {
            return Some(format!(
                "Slurm may have forgotten failed tasks of array {array}, and cannot requeue those \
                 ({why})"
            ));
        }
    };
    let failed = tally.failed();
    if failed == 0 {
        return None;
    }
    Some(format!(
        "Slurm has forgotten {} of array {array}, and cannot requeue {them}; \
         `slurmtop retry {array}` runs {them}",
        plural(failed, "failed task"),
        them = if failed == 1 { "it" } else { "them" },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::detail::Detail;
    use crate::testing::{at, job};

    fn submitted(id: &str, state: &str, seconds: i64) -> Job {
        Job { submitted: Some(at(seconds)), ..job(id, state) }
    }

    fn forgotten_of(queued: &[Job], records: &[Job]) -> String {
        let mut tasks = not_queued(queued, records_of(queued, records));
        tasks.sort_by_key(first_task);
        let words = tasks.iter().map(|task| format!("{} {}", task.id, task.state.code()));
        words.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_task_in_both_the_queue_and_accounting_counts_once() {
        let queued = [job("7_2", "F"), job("7_3", "R"), job("7_[4-9]", "PD")];
        let records = [job("7_0", "CD"), job("7_1", "F"), job("7_2", "R"), job("7_[3-9]", "PD")];
        assert_eq!(forgotten_of(&queued, &records), "7_0 CD, 7_1 F");
    }

    #[test]
    fn a_task_whose_end_accounting_lacks_is_unknown() {
        let records = [job("7_0", "R"), job("7_1", "F"), job("7_[1-9]", "PD")];
        assert_eq!(forgotten_of(&[job("7_[4-9]", "PD")], &records), "7_0 ?, 7_1 F, 7_[2-3] ?");
    }

    #[test]
    fn an_earlier_array_with_the_same_id_and_name_is_left_out() {
        let records = [submitted("7_5", "F", -900), submitted("7_0", "F", -900), job("7_0", "CD")];
        assert_eq!(forgotten_of(&[job("7_1", "R")], &records), "7_0 CD");
    }

    #[test]
    fn a_task_that_failed_and_was_requeued_counts_as_it_last_ended() {
        let records = [job("7_0", "F"), submitted("7_0", "CD", 60)];
        assert_eq!(forgotten_of(&[job("7_1", "R")], &records), "7_0 CD");
    }

    #[test]
    fn an_array_of_which_only_a_requeued_task_is_left_keeps_its_others() {
        let detail = Some(Box::new(Detail { restarts: Some(1), ..Detail::default() }));
        let queued = [Job { detail, ..submitted("7_1", "R", 60) }];
        let of_another = [submitted("7_1", "CD", -900), submitted("7_5", "F", -900)];
        let own = [job("7_0", "F"), job("7_1", "F"), submitted("7_1", "R", 60)];
        assert_eq!(forgotten_of(&queued, &[&of_another[..], &own].concat()), "7_0 F");
    }
}
