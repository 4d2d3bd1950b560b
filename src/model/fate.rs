//! The one rule for what has become of a job, from the queue and from accounting.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::id::{JobId, JobKey, Part};
use super::identity::is_same;
use super::job::Job;
use super::state::JobState;

/// What has become of a single job.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate<'a> {
    /// The queue has it, though it may have just ended.
    Queued(&'a Job),
    Ended(&'a Job),
    /// It is a task that was cancelled while it waited among others, of which Slurm keeps no record.
    DroppedFromArray,
    Unknown,
}

/// Finds what has become of `id`, which is `known` itself or one of its tasks.
pub fn fate<'a>(
    known: &Job,
    id: &JobId,
    queue: &RowIndex<'a>,
    accounting: &RowIndex<'a>,
) -> Fate<'a> {
    if let Some(row) = queue.find(known, id) {
        return Fate::Queued(row);
    }
    match accounting.find(known, id) {
        Some(record) if record.is_finished() => Fate::Ended(record),
        // Accounting may go on calling a job running after the queue has lost it.
        Some(record) if record.id.tasks().is_none() => Fate::Unknown,
        _ if id.is_array()
            && known.started.is_none()
            && (went_on_without(known, queue, accounting)
                || was_cancelled_whole(known, queue, accounting)) =>
        {
            Fate::DroppedFromArray
        }
        _ => Fate::Unknown,
    }
}

/// Whether the rest of an array is accounted for. One that the controller lost stays unfinished on record.
fn went_on_without(array: &Job, queue: &RowIndex<'_>, accounting: &RowIndex<'_>) -> bool {
    let has_part = |rows: &HashMap<u32, Vec<&Job>>| {
        rows.get(&array.id.base).is_some_and(|rows| rows.iter().any(|row| is_same(array, row)))
    };
    let is_on_record =
        has_part(&accounting.finished_tasks) || has_part(&accounting.unfinished_tasks);
    let is_queued = has_part(&queue.finished_tasks) || has_part(&queue.unfinished_tasks);
    is_on_record && (is_queued || !has_part(&accounting.unfinished_tasks))
}

/// Whether an array was cancelled before the scheduler had looked at it, which leaves one row with
/// no tasks in its id. A record that nobody cancelled is of a job that the controller lost.
fn was_cancelled_whole(array: &Job, queue: &RowIndex<'_>, accounting: &RowIndex<'_>) -> bool {
    let whole = JobId::whole(array.id.base);
    let is_cancelled = |row: &Job| row.id == whole && row.state == JobState::Cancelled;
    queue.find(array, &whole).is_some_and(is_cancelled)
        || accounting
            .find(array, &whole)
            .is_some_and(|record| is_cancelled(record) && record.cancelled_by.is_some())
}

/// Rows of the queue or of accounting, by the ids of the single jobs that they stand for.
#[derive(Default)]
pub struct RowIndex<'a> {
    singles: HashMap<JobKey, &'a Job>,
    /// Earlier rows with the id of one in `singles`.
    displaced: HashMap<JobKey, Vec<&'a Job>>,
    /// Sets of tasks and the components of heterogeneous jobs, by the number that they share.
    groups: HashMap<u32, Vec<&'a Job>>,
    finished_tasks: HashMap<u32, Vec<&'a Job>>,
    unfinished_tasks: HashMap<u32, Vec<&'a Job>>,
}

impl<'a> RowIndex<'a> {
    pub fn of(jobs: impl IntoIterator<Item = &'a Job>) -> Self {
        let jobs = jobs.into_iter();
        let mut rows = Self::default();
        rows.singles.reserve(jobs.size_hint().0);
        for job in jobs {
            rows.add(job);
        }
        rows
    }

    fn add(&mut self, job: &'a Job) {
        if job.id.is_array() {
            let tasks = if job.is_finished() {
                &mut self.finished_tasks
            } else {
                &mut self.unfinished_tasks
            };
            tasks.entry(job.id.base).or_default().push(job);
        }
        if job.components.is_some() || matches!(job.id.part, Part::Tasks(_) | Part::Component(_)) {
            self.groups.entry(job.id.base).or_default().push(job);
            return;
        }
        match self.singles.entry(job.id.key()) {
            Entry::Vacant(place) => _ = place.insert(job),
            Entry::Occupied(mut place) => {
                self.displaced.entry(job.id.key()).or_default().push(place.insert(job));
            }
        }
    }

    /// Finds the latest row of the single job `id`, or else the set that it is in. A heterogeneous
    /// job stands or falls with the component that is furthest from success.
    pub fn find(&self, known: &Job, id: &JobId) -> Option<&'a Job> {
        let key = id.key();
        let own = self.displaced.get(&key).into_iter().flatten().chain(self.singles.get(&key));
        if let Some(row) = own.filter(|row| is_same(known, row)).max_by_key(|row| row.submitted) {
            return Some(row);
        }
        let groups = self.groups.get(&id.base)?.iter().copied();
        groups
            .filter(|row| (row.id.includes(id) || id.includes(&row.id)) && is_same(known, row))
            .min_by_key(|row| row.phase())
    }

    /// Gives the part of a job that has no row here.
    pub fn lacks(&self, job: &Job) -> Option<JobId> {
        let is_unchanged = |row: &&Job| row.id == job.id && is_same(job, row);
        if job.id.tasks().is_some()
            && self.groups.get(&job.id.base).is_some_and(|sets| sets.iter().any(is_unchanged))
        {
            return None;
        }
        job.id.retain(|single| self.find(job, single).is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, job};

    fn told(id: &str, queue: &[Job], accounting: &[Job]) -> String {
        let known = job(id, "PD");
        match fate(&known, &known.id, &RowIndex::of(queue), &RowIndex::of(accounting)) {
            Fate::Queued(row) => format!("queued {} {}", row.id, row.state.code()),
            Fate::Ended(row) => format!("ended {} {}", row.id, row.state.code()),
            other => format!("{other:?}"),
        }
    }

    fn later(id: &str, state: &str) -> Job {
        Job { submitted: Some(at(60)), detail: Some(Box::default()), ..job(id, state) }
    }

    #[test]
    fn the_queue_comes_before_accounting() {
        assert_eq!(told("7", &[job("7", "R")], &[job("7", "F")]), "queued 7 R");
    }

    #[test]
    fn a_task_is_found_in_its_own_row_before_its_set() {
        let rows = [job("5_[1-3]", "PD"), job("5_1", "R")];
        assert_eq!(told("5_1", &rows, &[]), "queued 5_1 R");
        assert_eq!(told("5_2", &rows, &[]), "queued 5_[1-3] PD");
        assert_eq!(told("5_4", &rows, &[]), "Unknown");
    }

    #[test]
    fn a_heterogeneous_job_falls_with_one_component() {
        assert_eq!(told("5", &[], &[job("5+0", "CD"), job("5+1", "F")]), "ended 5+1 F");
    }

    #[test]
    fn a_later_job_with_the_id_lends_it_nothing() {
        assert_eq!(told("7", &[later("7", "R")], &[job("7", "F"), later("7", "CD")]), "ended 7 F");
        assert_eq!(told("7", &[later("7", "R")], &[later("7", "CD")]), "Unknown");
        assert_eq!(told("7_1", &[], &[later("7_0", "CD")]), "Unknown");
    }

    #[test]
    fn a_job_that_only_accounting_calls_running_has_no_known_fate() {
        assert_eq!(told("7_1", &[job("7_2", "R")], &[job("7_1", "R")]), "Unknown");
    }

    #[test]
    fn a_task_with_no_record_was_dropped_only_if_its_array_went_on() {
        let waiting = [job("7_[0-3]", "PD")];
        assert_eq!(told("7_1", &[job("7_[2-3]", "PD")], &waiting), "DroppedFromArray");
        assert_eq!(told("7_1", &[], &[job("7_0", "CD")]), "DroppedFromArray");
        assert_eq!(told("7_1", &[], &waiting), "Unknown");
    }
}
