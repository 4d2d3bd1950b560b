//! Remembers jobs after they leave the queue, and learns from accounting how they ended.
//! Leaving the queue is never taken for success.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use crate::model::fate::{Fate, RowIndex, fate};
use crate::model::id::JobId;
use crate::model::identity::submit_times;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::model::state::JobState;
use crate::query::{Failure, FailureKind};

/// Accounting records arrive late. An outcome still missing after this long is given up on.
const PATIENCE: Duration = Duration::from_secs(30);
/// Keeps the command line of `sacct` short. The others are asked for next.
const IDS_PER_CALL: usize = 1000;

/// The latest reading of the queue, and the jobs that have left it.
#[derive(Debug, Clone, Default)]
pub struct Ledger {
    queue: Option<Arc<Listing<Job>>>,
    departed: Vec<Departed>,
}

/// A job that has left the queue.
#[derive(Debug, Clone)]
struct Departed {
    job: Job,
    /// Since when its outcome has been sought. `None` once it is known or given up on.
    sought_since: Option<Duration>,
    /// A second reading has lacked it too. One alone may have been cut between two rows.
    confirmed: bool,
}

impl Departed {
    fn new(job: Job, now: Duration) -> Self {
        if job.is_finished() {
            return Self::ended(job);
        }
        Self { job: job.departed(), sought_since: Some(now), confirmed: false }
    }

    fn ended(job: Job) -> Self {
        Self { job, sought_since: None, confirmed: true }
    }

    fn is_settled(&self) -> bool {
        self.confirmed && self.sought_since.is_none()
    }
}

impl Ledger {
    pub fn queue(&self) -> Option<&Arc<Listing<Job>>> {
        self.queue.as_ref()
    }

    pub fn departed(&self) -> impl Iterator<Item = &Job> + Clone {
        self.departed.iter().map(|departed| &departed.job)
    }

    /// Gives the jobs in the queue, and those that have left it and are no longer being asked about.
    pub fn known(&self) -> impl Iterator<Item = &Job> {
        let settled = self.departed.iter().filter(|departed| departed.is_settled());
        self.queued().chain(settled.map(|departed| &departed.job))
    }

    fn queued(&self) -> impl Iterator<Item = &Job> {
        self.queue.iter().flat_map(|queue| &queue.rows)
    }

    /// Whether nothing more is to be learnt of the jobs that have left.
    pub fn is_settled(&self) -> bool {
        self.departed.iter().all(Departed::is_settled)
    }

    /// Gives the ids to ask accounting about.
    pub fn sought(&self) -> Vec<u32> {
        let sought = self.departed.iter().filter(|departed| departed.sought_since.is_some());
        let ids: BTreeSet<u32> = sought.map(|departed| departed.job.id.base).collect();
        ids.into_iter().take(IDS_PER_CALL).collect()
    }

    /// Takes a new reading of the queue. Of the jobs missing from it, those that `keep` accepts are remembered.
    pub fn observe(
        &mut self,
        queue: Arc<Listing<Job>>,
        now: Duration,
        keep: impl Fn(&Job) -> bool,
    ) {
        let present = RowIndex::of(&queue.rows);
        self.departed.retain_mut(|departed| {
            departed.confirmed |= queue.broken_rows == 0;
            // What is back in the queue has not left.
            let Some(still_gone) = present.lacks(&departed.job) else {
                return false;
            };
            departed.job.id = still_gone;
            true
        });
        for job in self.queue.iter().flat_map(|previous| &previous.rows) {
            if let Some(id) = present.lacks(job)
                && keep(job)
            {
                self.departed.push(Departed::new(Job { id, ..job.clone() }, now));
            }
        }
        self.queue = Some(queue);
    }

    /// Adds accounting records of jobs that were not seen in the queue.
    pub fn recall(&mut self, records: Vec<Job>, now: Duration) {
        // The record of an array's waiting tasks goes on listing those that have since started.
        let (sets, singles): (Vec<Job>, Vec<Job>) =
            records.into_iter().partition(|job| job.id.tasks().is_some());
        for records in [singles, sets] {
            let known = RowIndex::of(self.queued().chain(self.departed()));
            let new: Vec<Departed> = records
                .into_iter()
                .filter_map(|job| Some(Job { id: known.lacks(&job)?, ..job }))
                .map(|job| Departed::new(job, now))
                .collect();
            self.departed.extend(new);
        }
    }

    /// Takes accounting's reply about the ids in `asked`.
    pub fn settle(&mut self, asked: &[u32], reply: Result<&[Job], &Failure>, now: Duration) {
        let hopeless = reply.is_err_and(|failure| failure.kind != FailureKind::Outage);
        let asked: HashSet<u32> = asked.iter().copied().collect();
        let accounting = RowIndex::of(reply.unwrap_or_default());
        let queued = self.queue.iter().flat_map(|queue| &queue.rows);
        let queue = RowIndex::of(queued.filter(|job| asked.contains(&job.id.base)));
        for departed in std::mem::take(&mut self.departed) {
            let since = match departed.sought_since {
                Some(since) if asked.contains(&departed.job.id.base) => since,
                _ => {
                    self.departed.push(departed);
                    continue;
                }
            };
            let is_last_try = hopeless || now >= since + PATIENCE;
            let job = &departed.job;
            for (id, fate) in parts_by_fate(job, &queue, &accounting) {
                let part = Job { id, ..job.clone() };
                let sought_since = if is_last_try { None } else { Some(since) };
                self.departed.push(match fate {
                    Fate::Ended(record) => Departed::ended(ended_as(part, record)),
                    // Its record may only be late.
                    Fate::DroppedFromArray if is_last_try => {
                        let reason = Reason::read("RemovedFromArray");
                        let job = Job { state: JobState::Cancelled, reason, ..part };
                        Departed { job, sought_since, ..departed }
                    }
                    _ => Departed { job: part, sought_since, ..departed },
                });
            }
        }
    }

    /// Forgets the jobs that left longest ago.
    pub fn keep_latest(&mut self, count: usize) {
        self.departed.drain(..self.departed.len().saturating_sub(count));
    }
}

/// Divides a row among the fates of its tasks. Those that have ended come first.
fn parts_by_fate<'a>(
    job: &Job,
    queue: &RowIndex<'a>,
    accounting: &RowIndex<'a>,
) -> Vec<(JobId, Fate<'a>)> {
    let Some(tasks) = job.id.tasks() else {
        return vec![(job.id.clone(), fate(job, &job.id, queue, accounting))];
    };
    let mut parts = Vec::new();
    let mut shared: Vec<(Fate<'a>, HashSet<JobId>)> = Vec::new();
    for id in tasks.iter().map(|task| JobId::task(job.id.base, task)) {
        let fate = fate(job, &id, queue, accounting);
        if matches!(fate, Fate::Ended(record) if record.id == id) {
            parts.push((id, fate));
        } else if let Some((_, ids)) = shared.iter_mut().find(|(other, _)| *other == fate) {
            ids.insert(id);
        } else {
            shared.push((fate, HashSet::from_iter([id])));
        }
    }
    shared.sort_by_key(|(fate, _)| !matches!(fate, Fate::Ended(_)));
    for (fate, ids) in shared {
        parts.extend(job.id.retain(|id| ids.contains(id)).map(|id| (id, fate)));
    }
    parts
}

/// Joins accounting's record of a job with what only the queue had shown of it.
fn ended_as(seen: Job, record: &Job) -> Job {
    let first_submitted = submit_times(&seen).map(|(first, _)| first);
    let mut job = Job {
        id: seen.id,
        name: seen.name,
        interactive: seen.interactive,
        batch: seen.batch,
        ..record.clone()
    };
    job.comment = seen.comment.or(job.comment);
    job.detail = seen.detail.or(job.detail);
    // It may have been requeued since it was seen, and is still the same job.
    if let Some(detail) = &mut job.detail {
        detail.submitted_within = first_submitted
            .zip(record.submitted)
            .map(|(seen, last)| (seen.min(last), seen.max(last)));
    }
    // Accounting has no GPUs where the site does not track them.
    if job.resources.gpus.is_none_or(|gpus| gpus == 0) {
        job.resources = seen.resources;
    }
    job
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, job};

    const NOW: Duration = Duration::ZERO;

    fn ledger(polls: &[&[Job]]) -> Ledger {
        let mut ledger = Ledger::default();
        for jobs in polls {
            ledger.observe(Arc::new(jobs.to_vec().into()), NOW, |_| true);
        }
        ledger
    }

    fn departed(ledger: &Ledger) -> Vec<String> {
        ledger.departed().map(|job| format!("{} {}", job.id, job.state.word())).collect()
    }

    #[test]
    fn an_outcome_seen_in_the_queue_needs_no_accounting() {
        let ledger = ledger(&[&[job("1", "F"), job("2", "R")], &[]]);
        assert_eq!(departed(&ledger), ["1 FAILED", "2 UNKNOWN"]);
        assert_eq!(ledger.sought(), [2]);
    }

    #[test]
    fn a_job_that_comes_back_has_not_left() {
        assert!(departed(&ledger(&[&[job("1", "R")], &[], &[job("1", "PD")]])).is_empty());
    }

    #[test]
    fn tasks_that_start_or_rejoin_their_array_have_not_left() {
        let ledger = ledger(&[
            &[job("5_[2-9]", "PD"), job("5_1", "R")],
            &[job("5_[1,6-9]", "PD"), job("5_5", "R")],
        ]);
        assert_eq!(departed(&ledger), ["5_[2-4] UNKNOWN"]);
    }

    #[test]
    fn a_late_record_is_waited_for_but_not_for_ever() {
        let mut ledger = ledger(&[&[job("1", "R")], &[]]);
        ledger.settle(&[1], Ok(&[job("1", "R")]), NOW);
        assert_eq!(ledger.sought(), [1]);
        ledger.settle(&[1], Ok(&[job("1", "R")]), PATIENCE);
        assert_eq!((ledger.sought(), departed(&ledger)), (vec![], vec!["1 UNKNOWN".into()]));
    }

    #[test]
    fn a_reused_id_does_not_lend_its_outcome() {
        let mut ledger = ledger(&[&[job("1", "R")], &[]]);
        let (older, strangers) = (
            Job { submitted: Some(at(-9000)), ..job("1", "CD") },
            Job { uid: Some(5), ..job("1", "CD") },
        );
        ledger.settle(&[1], Ok(&[older, strangers]), NOW);
        assert_eq!(departed(&ledger), ["1 UNKNOWN"]);
    }

    #[test]
    fn a_job_whose_id_another_has_taken_has_left() {
        let another = Job { submitted: Some(at(9)), detail: Some(Box::default()), ..job("1", "R") };
        let mut ledger = ledger(&[&[job("1", "R")], std::slice::from_ref(&another)]);
        ledger.settle(&[1], Ok(&[Job { state: JobState::Completed, ..another }]), PATIENCE);
        assert_eq!(departed(&ledger), ["1 UNKNOWN"]);
    }

    #[test]
    fn each_task_gets_its_own_outcome() {
        let mut ledger = ledger(&[&[job("5_[1-6]", "PD")], &[]]);
        ledger.settle(
            &[5],
            Ok(&[job("5_[1-6]", "CA"), job("5_1", "CD"), job("5_2", "F"), job("5_3", "R")]),
            NOW,
        );
        assert_eq!(
            departed(&ledger),
            ["5_1 COMPLETED", "5_2 FAILED", "5_[4-6] CANCELLED", "5_3 UNKNOWN"]
        );
    }

    #[test]
    fn a_waiting_task_that_leaves_no_record_was_cancelled() {
        let mut ledger = ledger(&[&[job("5_[1-6]", "PD")], &[job("5_[1-4]", "PD")]]);
        ledger.settle(&[5], Ok(&[job("5_[1-6]", "PD")]), PATIENCE);
        assert_eq!(departed(&ledger), ["5_[5-6] CANCELLED"]);
    }

    #[test]
    fn one_reading_without_a_job_does_not_settle_that_it_is_lost() {
        let mut ledger = ledger(&[&[job("1", "R")], &[]]);
        ledger.settle(
            &[1],
            Err(&Failure { kind: FailureKind::Withheld, message: String::new() }),
            NOW,
        );
        assert!(!ledger.is_settled() && ledger.known().next().is_none());
        ledger.observe(Arc::default(), NOW, |_| true);
        assert!(ledger.is_settled() && ledger.known().next().is_some());
    }

    #[test]
    fn without_accounting_the_outcome_stays_unknown() {
        let mut ledger = ledger(&[&[job("5_[1-6]", "PD")], &[]]);
        ledger.settle(
            &[5],
            Err(&Failure { kind: FailureKind::Withheld, message: String::new() }),
            NOW,
        );
        assert_eq!((ledger.sought(), departed(&ledger)), (vec![], vec!["5_[1-6] UNKNOWN".into()]));
    }
}
