//! Accounting has a record for each time that a job was requeued or resized. They are joined into
//! the last, which keeps the others.

use std::collections::HashMap;
use std::time::Duration;

use super::id::JobId;
use super::identity::submit_times;
use super::job::Job;
use super::state::JobState;
use super::units::between;

/// A job is submitted anew as soon as its nodes have cleaned up after it.
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(3600);

/// Joins the records of each job, which must be in order.
pub fn join_all(mut jobs: Vec<Job>) -> Vec<Job> {
    let mut interrupted: HashMap<JobId, usize> = HashMap::new();
    // The list is compacted where it is, since it may fill most of the memory in use.
    let mut kept = 0;
    for index in 0..jobs.len() {
        let mut place = kept;
        if let Some(earlier) = interrupted.remove(&jobs[index].id)
            && goes_on_from(&jobs[earlier], &jobs[index])
        {
            jobs.swap(earlier, index);
            let record = std::mem::replace(&mut jobs[index], Job::unknown(JobId::whole(0)));
            join(&mut jobs[earlier], record);
            place = earlier;
        } else {
            jobs.swap(kept, index);
            kept += 1;
        }
        if may_go_on(&jobs[place]) {
            interrupted.insert(jobs[place].id.clone(), place);
        }
    }
    jobs.truncate(kept);
    jobs
}

/// Whether a record ended in a way after which Slurm may run the job again.
pub fn may_go_on(record: &Job) -> bool {
    use JobState::{BootFail, NodeFail, Preempted, Requeued, Resizing, Timeout};
    matches!(record.state, Requeued | Resizing | NodeFail | Preempted | BootFail | Timeout)
}

/// Whether two readings with one id are of one job: they share a record, or `later` takes up where
/// `earlier` stopped.
pub fn are_of_one_job(earlier: &Job, later: &Job) -> bool {
    let first = later.earlier_records().first().unwrap_or(later);
    (first.submitted..=later.submitted).contains(&earlier.submitted)
        || (may_go_on(earlier) && goes_on_from(earlier, first))
}

fn goes_on_from(earlier: &Job, record: &Job) -> bool {
    let line = |job: &Job| job.detail.as_ref().and_then(|detail| detail.submit_line.clone());
    let (Some(ended), Some(submitted)) = (earlier.ended, record.submitted) else { return false };
    let is_certain = matches!(earlier.state, JobState::Requeued | JobState::Resizing);
    earlier.uid == record.uid
        && line(earlier) == line(record)
        && (is_certain
            || (earlier.name == record.name && between(ended, submitted) < LONGEST_CLEAN_UP))
}

/// Adds to a job the records that it lacks, from another reading of it that goes no further.
pub fn join(job: &mut Job, mut other: Job) {
    let first = [&*job, &other].into_iter().filter_map(submit_times).map(|(first, _)| first).min();
    let mut records = match &mut other.detail {
        Some(detail) => std::mem::take(&mut detail.earlier_records),
        None => Vec::new(),
    };
    if other.submitted != job.submitted {
        records.push(other);
    }
    let detail = job.detail.get_or_insert_default();
    // Of two readings of one record, the first is kept, which is the job's own.
    detail.earlier_records.append(&mut records);
    detail.earlier_records.sort_by_key(|record| record.submitted);
    detail.earlier_records.dedup_by_key(|record| record.submitted);
    if !detail.earlier_records.is_empty() {
        detail.submitted_within = first.zip(job.submitted);
    }
}
