//! Decides when the jobs that `--until-empty` waits for are done, and how they ended.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::ledger::Ledger;
use super::notifications::ChangeKey;
use crate::model::cluster::User;
use crate::model::fate::RowIndex;
use crate::model::filter::Filter;
use crate::model::id::{JobId, JobKey};
use crate::model::identity::{KnownJobs, of_latest_job};
use crate::model::job::{Job, Tally};
use crate::model::reason::Obstacle;
use crate::model::state::{JobState, Phase};
use crate::model::workflow::WorkflowManager;
use crate::query::{Failure, FailureKind};
use crate::text;

/// How often accounting may fail before jobs named by id, and no longer queued, are given up on.
const RECALL_TRIES: u32 = 4;

/// Something that has happened to a job that is waited for.
#[derive(Debug, Clone, PartialEq)]
pub enum WaitEvent {
    Changed(Job),
    /// The job will not end unless someone acts. It is told once for each job or array, with the
    /// whole explanation where Slurm's reason alone does not show it.
    Stuck(Job, Stuck, Option<String>),
}

/// Why a job will not end by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stuck {
    Behind(Obstacle),
    Interactive,
}

impl Stuck {
    fn of(job: &Job) -> Option<Self> {
        if let Some(obstacle) = job.obstacle() {
            Some(Self::Behind(obstacle))
        } else if job.interactive && !job.is_finished() {
            Some(Self::Interactive)
        } else {
            None
        }
    }
}

/// The jobs that a wait covered, as they stood when it ended.
#[derive(Debug, Clone, PartialEq)]
pub struct WaitReport {
    pub jobs: Vec<Job>,
    /// Ids that the user named, and that neither the queue nor accounting knows.
    pub unknown_ids: Vec<JobId>,
    /// If nothing matched: the names in the queue that are most like the one asked for.
    pub nearest_names: Vec<String>,
    pub accounting_error: Option<Failure>,
}

impl WaitReport {
    /// Adds that of another cluster. An id need only be known to one of them.
    pub fn join(mut self, other: Self) -> Self {
        self.jobs.extend(other.jobs);
        self.unknown_ids.retain(|id| other.unknown_ids.contains(id));
        self.nearest_names.extend(other.nearest_names);
        self.accounting_error = self.accounting_error.or(other.accounting_error);
        self
    }
}

/// A wait for the jobs that match a filter.
///
/// A job is watched from the moment that it matches until it ends, even if it stops matching on
/// the way: `--states PD` must not report success for jobs that have merely started.
#[derive(Debug)]
pub struct Wait {
    filter: Filter,
    me: User,
    started: bool,
    unfinished: u64,
    watched: HashSet<JobKey>,
    /// The jobs that are watched, to tell them from later ones with their ids.
    known: KnownJobs,
    /// Arrays whose waiting tasks matched, so that every task that comes of them is watched.
    watched_arrays: HashSet<u32>,
    /// Jobs that were over before the wait began.
    ignored: HashSet<JobKey>,
    /// Named ids that may have parts which only accounting remembers.
    to_recall: Vec<u32>,
    recall_failures: u32,
    accounting_error: Option<Failure>,
    told: HashMap<ChangeKey, JobState>,
    warned: HashSet<(u32, Stuck)>,
    /// How long the queue must go without a job for the wait to end.
    linger: Duration,
    /// When the queue was last read, on the steady clock.
    read_at: Duration,
    /// The time of the last reading that had a job unfinished or changed, or else of the first.
    busy_at: Duration,
    workflow: Option<WorkflowManager>,
}

impl Wait {
    pub fn new(filter: Filter, me: User) -> Self {
        Self {
            filter,
            me,
            started: false,
            unfinished: 0,
            watched: HashSet::new(),
            known: KnownJobs::default(),
            watched_arrays: HashSet::new(),
            ignored: HashSet::new(),
            to_recall: Vec::new(),
            recall_failures: 0,
            accounting_error: None,
            told: HashMap::new(),
            warned: HashSet::new(),
            linger: Duration::ZERO,
            read_at: Duration::ZERO,
            busy_at: Duration::ZERO,
            workflow: None,
        }
    }

    /// Goes on until no job has matched for this long, since more may come.
    pub fn linger(&mut self, time: Duration) {
        self.linger = time;
    }

    /// Says how much longer it will wait for another job, if that is all that it waits for.
    pub fn lingers_for(&self) -> Option<Duration> {
        let left = self.busy_at.saturating_add(self.linger).saturating_sub(self.read_at);
        if self.started && self.unfinished == 0 && !left.is_zero() { Some(left) } else { None }
    }

    /// Names the manager of a workflow between two of whose waves this wait may end.
    pub fn may_cut_short(&self) -> Option<WorkflowManager> {
        if self.linger.is_zero() && self.filter.ids.is_empty() { self.workflow } else { None }
    }

    pub fn watches(&self, job: &Job) -> bool {
        let key = job.id.key();
        let has_watched_id = self.watched.contains(&key)
            || (self.watched_arrays.contains(&key.base) && !self.ignored.contains(&key));
        has_watched_id && self.known.has(job)
    }

    /// Whether it matches only because it has been given the id of a job that the user named.
    fn has_inherited_its_id(&self, job: &Job) -> bool {
        let is_by_id = !self.filter.ids.is_empty() && self.filter.run.is_none();
        is_by_id && self.known.has_id(job.id.base) && !self.known.has(job)
    }

    /// Takes a new reading of the queue.
    pub fn observe(&mut self, queue: &[Job], now: Duration) {
        self.read_at = now;
        if !self.started {
            self.busy_at = now;
            self.filter = self.filter.among(queue, &self.me);
        }
        let matching: Vec<&Job> =
            queue.iter().filter(|job| self.filter.matches(job, &self.me)).collect();
        if !self.started {
            self.started = true;
            self.ignored = self.already_over(queue, &matching);
            let named: Vec<&Job> =
                queue.iter().filter(|job| self.filter.allows_identity_of(job)).collect();
            let elsewhere = self.filter.ids.iter().filter(|id| !is_wholly_in(&named, id));
            self.to_recall = elsewhere.map(|id| id.base).collect();
        }
        // Those that have ended count too, since the wait may have begun in a gap.
        self.workflow =
            self.workflow.or_else(|| matching.iter().copied().find_map(WorkflowManager::of));
        for job in matching {
            let is_current = !job.is_finished() || !self.ignored.contains(&job.id.key());
            if is_current && !self.has_inherited_its_id(job) {
                self.watch(job);
            }
        }
    }

    /// Finds the jobs in the first reading that ended too early to count.
    fn already_over(&self, queue: &[Job], matching: &[&Job]) -> HashSet<JobKey> {
        // An array, or a heterogeneous job, is not over while any part of it is unfinished. Jobs
        // that are named by id count whenever they ended.
        let by_id = !self.filter.ids.is_empty();
        let current = matching.iter().filter(|job| by_id || !job.is_finished());
        let current: HashSet<u32> = current.map(|job| job.id.base).collect();
        let counts =
            |job: &Job| current.contains(&job.id.base) && self.filter.matches(job, &self.me);
        queue
            .iter()
            .filter(|job| job.is_finished() && !counts(job))
            .map(|job| job.id.key())
            .collect()
    }

    fn watch(&mut self, job: &Job) {
        self.watched.insert(job.id.key());
        self.known.add(job);
        if job.id.tasks().is_some() {
            self.watched_arrays.insert(job.id.base);
        }
    }

    /// The named ids that accounting has yet to be asked about.
    pub fn to_recall(&self) -> &[u32] {
        &self.to_recall
    }

    /// Takes a reply from accounting about the ids in `asked`.
    pub fn account(
        &mut self,
        asked: &[u32],
        reply: Result<&[Job], &Failure>,
        ledger: &mut Ledger,
        now: Duration,
    ) {
        self.accounting_error = reply.err().cloned();
        if asked != self.to_recall {
            return;
        }
        match reply {
            Ok(records) => {
                let named = records.iter().filter_map(|job| {
                    Some(Job { id: job.named_by(&self.filter.ids)?, ..job.clone() })
                });
                let mut named: Vec<Job> = named.collect();
                if self.filter.run.is_none() {
                    named = of_latest_job(&named);
                }
                named.retain(|job| {
                    self.filter.matches(job, &self.me) && !self.has_inherited_its_id(job)
                });
                for job in &named {
                    self.watch(job);
                }
                ledger.recall(named, now);
            }
            Err(failure) => {
                self.recall_failures += 1;
                if failure.kind == FailureKind::Outage && self.recall_failures < RECALL_TRIES {
                    return;
                }
            }
        }
        self.to_recall.clear();
    }

    /// Lists what has happened since the last call.
    pub fn events(&mut self, ledger: &Ledger) -> Vec<WaitEvent> {
        let mut jobs: Vec<&Job> = ledger.known().filter(|job| self.watches(job)).collect();
        jobs.sort_by_key(|job| job.id.key());
        self.unfinished = jobs.iter().copied().collect::<Tally>().unfinished();
        if self.unfinished > 0 {
            self.busy_at = self.read_at;
        }
        let mut events = Vec::new();
        for job in jobs {
            let before = self.told.insert(ChangeKey::of(job), job.state.clone());
            if before.as_ref() != Some(&job.state) {
                self.busy_at = self.read_at;
                events.push(WaitEvent::Changed(job.clone()));
            }
            if let Some(stuck) = Stuck::of(job)
                && self.warned.insert((job.id.base, stuck))
            {
                events.push(WaitEvent::Stuck(job.clone(), stuck, None));
            }
        }
        events
    }

    /// Returns a warning for a job that can never start, unless it has had one.
    pub fn doomed(&mut self, job: Job, why: String) -> Option<WaitEvent> {
        let stuck = Stuck::Behind(Obstacle::Impossible);
        let is_new = self.warned.insert((job.id.base, stuck));
        if is_new { Some(WaitEvent::Stuck(job, stuck, Some(why))) } else { None }
    }

    /// Counts the unfinished jobs, as of the last call of `events`.
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    pub fn is_over(&self, ledger: &Ledger) -> bool {
        // A row that could not be read may be one of the jobs.
        ledger.queue().is_some_and(|queue| queue.broken_rows == 0)
            && self.to_recall.is_empty()
            && self.unfinished == 0
            && self.lingers_for().is_none()
            && ledger.is_settled()
    }

    pub fn report(&self, ledger: &Ledger) -> WaitReport {
        let queue = ledger.queue().map_or(&[][..], |queue| &queue.rows);
        let all = queue.iter().chain(ledger.departed());
        let mut jobs: Vec<Job> = all.clone().filter(|job| self.watches(job)).cloned().collect();
        jobs.sort_by_key(|job| job.id.key());
        WaitReport {
            unknown_ids: self.unknown_ids(all),
            nearest_names: if jobs.is_empty() { self.nearest_names(queue) } else { Vec::new() },
            accounting_error: self.accounting_error.clone(),
            jobs,
        }
    }

    /// Adds what only a run's own files can tell: outcomes that were kept, and which jobs were lost.
    pub fn complete<'a>(&self, report: &mut WaitReport, of_run: impl Iterator<Item = &'a Job>) {
        let counts = |job: &&Job| {
            job.is_finished() && (self.watches(job) || self.filter.matches(job, &self.me))
        };
        let of_run: Vec<&Job> = of_run.filter(counts).collect();
        let in_run = RowIndex::of(of_run.iter().copied());
        report.jobs.retain_mut(|job| {
            if job.phase() != Phase::Unknown && !may_have_been_lost(job) {
                return true;
            }
            let Some(rest) = in_run.lacks(job) else { return false };
            job.id = rest;
            true
        });
        let reported = RowIndex::of(&report.jobs);
        let missing: Vec<Job> = of_run
            .iter()
            .filter(|job| reported.lacks(job).is_some())
            .map(|&job| job.clone())
            .collect();
        report.jobs.extend(missing);
        report.jobs.sort_by_key(|job| job.id.key());
        let unknown: Vec<&Job> =
            of_run.into_iter().filter(|job| job.phase() == Phase::Unknown).collect();
        report.unknown_ids.retain(|id| unknown.iter().any(|job| id.includes(&job.id)));
    }

    /// Finds the ids that name none of `jobs`, once both the queue and accounting have been asked.
    fn unknown_ids<'a>(&self, jobs: impl Iterator<Item = &'a Job> + Clone) -> Vec<JobId> {
        if !self.started || !self.to_recall.is_empty() {
            return Vec::new();
        }
        let is_known =
            |id: &JobId| jobs.clone().any(|job| job.named_by(std::slice::from_ref(id)).is_some());
        self.filter.ids.iter().filter(|id| !is_known(id)).cloned().collect()
    }

    fn nearest_names(&self, queue: &[Job]) -> Vec<String> {
        let Some(wanted) = self.filter.names.first() else {
            return Vec::new();
        };
        let own = queue.iter().filter(|job| self.filter.owner.owns(job, &self.me));
        let nearest = text::nearest(wanted.text(), own.map(|job| job.name.as_str()));
        nearest.into_iter().take(3).map(str::to_owned).collect()
    }
}

/// Whether one row of the queue is all that `id` stands for, so that accounting has nothing to add.
fn is_wholly_in(queue: &[&Job], id: &JobId) -> bool {
    queue
        .iter()
        .any(|job| job.id == *id || (JobId::whole(job.raw_id) == *id && job.raw_id != job.id.base))
}

/// Whether it failed before it started, and nobody cancelled it. A job that the controller lost in
/// a crash is recorded so.
fn may_have_been_lost(job: &Job) -> bool {
    job.phase() == Phase::Failed && job.cancelled_by.is_none() && job.started.is_none()
}
