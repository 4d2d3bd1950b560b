//! Remembers jobs after they leave the queue, and learns from accounting how they ended.
//! Leaving the queue is never taken for success.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use crate::model::id::{JobId, JobKey};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::model::state::{JobState, Phase};
use crate::model::tasks::TaskSet;
use crate::query::{Failure, FailureKind};

/// Accounting records arrive late. An outcome still missing after this long is given up on.
const PATIENCE: Duration = Duration::from_secs(30);
/// Keeps the command line of `sacct` short. The others are asked for next.
const IDS_PER_CALL: usize = 1000;

/// The latest reading of the queue, and the jobs that have left it.
#[derive(Debug, Default)]
pub struct Ledger {
    queue: Option<Arc<Listing<Job>>>,
    departed: Vec<Departed>,
}

/// A job that has left the queue.
#[derive(Debug)]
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
        let present = JobSet::of(&queue.rows);
        self.departed.retain_mut(|departed| {
            departed.confirmed |= queue.broken_rows == 0;
            // What is back in the queue has not left.
            let Some(still_gone) = present.lacks(&departed.job.id) else {
                return false;
            };
            departed.job.id = still_gone;
            true
        });
        for job in self.queue.iter().flat_map(|previous| &previous.rows) {
            if let Some(id) = present.lacks(&job.id)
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
            let known = JobSet::of(self.queued().chain(self.departed()));
            let new: Vec<Departed> = records
                .into_iter()
                .filter_map(|job| Some(Job { id: known.lacks(&job.id)?, ..job }))
                .map(|job| Departed::new(job, now))
                .collect();
            self.departed.extend(new);
        }
    }

    /// Takes accounting's reply about the ids in `asked`.
    pub fn settle(&mut self, asked: &[u32], reply: Result<&[Job], &Failure>, now: Duration) {
        let hopeless = reply.is_err_and(|failure| failure.kind != FailureKind::Outage);
        let mut by_base: HashMap<u32, Vec<&Job>> = HashMap::new();
        for record in reply.unwrap_or_default() {
            by_base.entry(record.id.base).or_default().push(record);
        }
        for mut departed in std::mem::take(&mut self.departed) {
            let base = departed.job.id.base;
            let since = match departed.sought_since {
                Some(since) if asked.contains(&base) => since,
                _ => {
                    self.departed.push(departed);
                    continue;
                }
            };
            let records = by_base.get(&base).into_iter().flatten().copied();
            let records: Vec<&Job> =
                records.filter(|record| may_be_record_of(&departed.job, record)).collect();
            let Some(rest) = self.take_outcomes(&departed.job, &records) else {
                continue;
            };
            departed.job.id = rest;
            if hopeless || now >= since + PATIENCE {
                departed.job = given_up(departed.job, &records);
                departed.sought_since = None;
            }
            self.departed.push(departed);
        }
    }

    /// Files the parts of `job` whose end is on record, and returns the id of the others.
    fn take_outcomes(&mut self, job: &Job, records: &[&Job]) -> Option<JobId> {
        let (sets, singles): (Vec<&Job>, Vec<&Job>) =
            records.iter().partition(|record| record.id.tasks().is_some());
        let mut ended = HashSet::new();
        for record in
            singles.iter().filter(|record| record.is_finished() && job.id.includes(&record.id))
        {
            ended.insert(record.id.key());
            self.departed.push(Departed::ended(ended_as(record.id.clone(), job, record)));
        }
        let mut rest = job.id.retain(|single| !ended.contains(&single.key()))?;
        let own_record = JobSet::of(singles);
        for record in sets.iter().filter(|record| record.is_finished()) {
            let covered = |single: &JobId| record.id.includes(single) && !own_record.has(single);
            if let Some(id) = rest.retain(covered) {
                self.departed.push(Departed::ended(ended_as(id, job, record)));
                rest = rest.retain(|single| !covered(single))?;
            }
        }
        Some(rest)
    }

    /// Forgets the jobs that left longest ago.
    pub fn keep_latest(&mut self, count: usize) {
        self.departed.drain(..self.departed.len().saturating_sub(count));
    }
}

/// Whether a record with the job's id can be its own. Ids are reused, so it may be an older job's.
fn may_be_record_of(job: &Job, record: &Job) -> bool {
    record.uid == job.uid && record.submitted >= job.submitted
}

/// Joins accounting's record of a job with what only the queue had shown of it.
fn ended_as(id: JobId, seen: &Job, record: &Job) -> Job {
    let mut job = Job {
        id,
        name: seen.name.clone(),
        interactive: seen.interactive,
        batch: seen.batch,
        ..record.clone()
    };
    job.detail = seen.detail.clone().or(job.detail);
    // Accounting has no GPUs where the site does not track them.
    if job.resources.gpus.is_none_or(|gpus| gpus == 0) {
        job.resources = seen.resources.clone();
    }
    job
}

/// Decides the state of a job whose outcome never came. Slurm keeps no record at all of a task that
/// is cancelled while it waits among others. So a task that never started, and is missing from the
/// records of an array that has some, was cancelled.
fn given_up(job: Job, records: &[&Job]) -> Job {
    let has_own_record =
        records.iter().any(|record| record.id.tasks().is_none() && job.id.includes(&record.id));
    if job.id.is_array() && job.started.is_none() && !records.is_empty() && !has_own_record {
        Job { state: JobState::Cancelled, reason: Reason::read("RemovedFromArray"), ..job }
    } else {
        debug_assert_eq!(job.phase(), Phase::Lost);
        job
    }
}

/// The single jobs that a list of rows stands for.
struct JobSet<'a> {
    singles: HashSet<JobKey>,
    sets: HashMap<u32, Vec<&'a TaskSet>>,
}

impl<'a> JobSet<'a> {
    fn of(jobs: impl IntoIterator<Item = &'a Job>) -> Self {
        let mut index = Self { singles: HashSet::new(), sets: HashMap::new() };
        for job in jobs {
            if let Some(tasks) = job.id.tasks() {
                index.sets.entry(job.id.base).or_default().push(tasks);
            } else {
                index.singles.insert(job.id.key());
            }
        }
        index
    }

    fn sets_of(&self, id: &JobId) -> &[&'a TaskSet] {
        self.sets.get(&id.base).map_or(&[], Vec::as_slice)
    }

    fn has(&self, single: &JobId) -> bool {
        self.singles.contains(&single.key())
            || single
                .task_index()
                .is_some_and(|index| self.sets_of(single).iter().any(|set| set.contains(index)))
    }

    /// Gives the part of `id` that is not in the list.
    fn lacks(&self, id: &JobId) -> Option<JobId> {
        let unchanged = id.tasks().is_some_and(|tasks| self.sets_of(id).contains(&tasks));
        if unchanged { None } else { id.retain(|single| !self.has(single)) }
    }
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
