//! Decides when the jobs that `--until-empty` waits for are done, and how they ended.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::ledger::Ledger;
use crate::model::cluster::User;
use crate::model::filter::Filter;
use crate::model::id::{JobId, JobKey};
use crate::model::job::{Job, Tally};
use crate::model::reason::Obstacle;
use crate::model::state::JobState;
use crate::query::{Failure, FailureKind};
use crate::text;

/// How often accounting may fail before jobs named by id, and no longer queued, are given up on.
const RECALL_TRIES: u32 = 4;

#[derive(Debug, Clone, PartialEq)]
pub enum WaitEvent {
    Changed(Job),
    /// The job will not end unless someone acts. It is told once for each job or array, with the
    /// whole explanation where Slurm's reason alone does not show it.
    Stuck(Job, Stuck, Option<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stuck {
    Behind(Obstacle),
    Interactive,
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

/// A job is watched from the moment that it matches the filter until it ends, even if it stops
/// matching on the way: `--states PD` must not report success for jobs that have merely started.
#[derive(Debug)]
pub struct Wait {
    filter: Filter,
    me: User,
    started: bool,
    unfinished: u64,
    watched: HashSet<JobKey>,
    /// Arrays whose waiting tasks matched, so that every task that comes of them is watched.
    watched_arrays: HashSet<u32>,
    /// Jobs that were over before the wait began.
    ignored: HashSet<JobKey>,
    /// Named ids that may have parts which only accounting remembers.
    to_recall: Vec<u32>,
    recall_failures: u32,
    accounting_error: Option<Failure>,
    told: HashMap<(JobKey, Option<u32>), JobState>,
    warned: HashSet<(u32, Stuck)>,
}

impl Wait {
    pub fn new(filter: Filter, me: User) -> Self {
        Self {
            filter,
            me,
            started: false,
            unfinished: 0,
            watched: HashSet::new(),
            watched_arrays: HashSet::new(),
            ignored: HashSet::new(),
            to_recall: Vec::new(),
            recall_failures: 0,
            accounting_error: None,
            told: HashMap::new(),
            warned: HashSet::new(),
        }
    }

    pub fn watches(&self, job: &Job) -> bool {
        let key = job.id.key();
        self.watched.contains(&key)
            || (self.watched_arrays.contains(&key.base) && !self.ignored.contains(&key))
    }

    /// Takes a new reading of the queue.
    pub fn observe(&mut self, queue: &[Job]) {
        let matching: Vec<&Job> =
            queue.iter().filter(|job| self.filter.matches(job, &self.me)).collect();
        if !self.started {
            self.started = true;
            // An array, or a heterogeneous job, is not over while any part of it is unfinished.
            let mut current: HashSet<u32> =
                matching.iter().filter(|job| !job.is_finished()).map(|job| job.id.base).collect();
            if !self.filter.ids.is_empty() {
                current.extend(matching.iter().map(|job| job.id.base));
            }
            let over = |job: &&Job| {
                job.is_finished()
                    && !(current.contains(&job.id.base) && self.filter.matches(job, &self.me))
            };
            self.ignored = queue.iter().filter(over).map(|job| job.id.key()).collect();
            let all_in_queue = |id: &&JobId| {
                queue.iter().any(|job| {
                    job.id == **id
                        || (JobId::whole(job.raw_id) == **id && job.raw_id != job.id.base)
                })
            };
            self.to_recall =
                self.filter.ids.iter().filter(|id| !all_in_queue(id)).map(|id| id.base).collect();
        }
        for job in matching {
            if !job.is_finished() || !self.ignored.contains(&job.id.key()) {
                self.watch(job);
            }
        }
    }

    fn watch(&mut self, job: &Job) {
        self.watched.insert(job.id.key());
        if job.id.tasks().is_some() {
            self.watched_arrays.insert(job.id.base);
        }
    }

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
                let named: Vec<Job> =
                    named.filter(|job| self.filter.matches(job, &self.me)).collect();
                named.iter().for_each(|job| self.watch(job));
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

    /// What has happened since the last call.
    pub fn events(&mut self, ledger: &Ledger) -> Vec<WaitEvent> {
        let mut jobs: Vec<&Job> = ledger.known().filter(|job| self.watches(job)).collect();
        jobs.sort_by_key(|job| job.id.key());
        self.unfinished = jobs.iter().copied().collect::<Tally>().unfinished();
        let mut events = Vec::new();
        for job in jobs {
            // Several sets of one array's tasks can end, each at its own time.
            let ended_set = job.id.tasks().filter(|_| job.is_finished()).map(|tasks| tasks.first());
            if self.told.insert((job.id.key(), ended_set), job.state.clone()).as_ref()
                != Some(&job.state)
            {
                events.push(WaitEvent::Changed(job.clone()));
            }
            let interactive = (job.interactive && !job.is_finished()).then_some(Stuck::Interactive);
            if let Some(stuck) = job.obstacle().map(Stuck::Behind).or(interactive)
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
        self.warned.insert((job.id.base, stuck)).then_some(WaitEvent::Stuck(job, stuck, Some(why)))
    }

    /// As of the last call of `events`.
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    pub fn is_over(&self, ledger: &Ledger) -> bool {
        // A row that could not be read may be one of the jobs.
        ledger.queue().is_some_and(|queue| queue.broken_rows == 0)
            && self.to_recall.is_empty()
            && self.unfinished == 0
            && ledger.is_settled()
    }

    pub fn report(&self, ledger: &Ledger) -> WaitReport {
        let queue = ledger.queue().map_or(&[][..], |queue| &queue.rows);
        let all = || queue.iter().chain(ledger.departed());
        let mut jobs: Vec<Job> = all().filter(|job| self.watches(job)).cloned().collect();
        jobs.sort_by_key(|job| job.id.key());
        let unknown =
            |id: &&JobId| !all().any(|job| job.named_by(std::slice::from_ref(id)).is_some());
        let own_names = queue
            .iter()
            .filter(|job| self.filter.owner.owns(job, &self.me))
            .map(|job| job.name.as_str());
        let nearest = self
            .filter
            .names
            .first()
            .filter(|_| jobs.is_empty())
            .map(|name| text::nearest(name.text(), own_names));
        WaitReport {
            unknown_ids: self
                .filter
                .ids
                .iter()
                .filter(|_| self.started && self.to_recall.is_empty())
                .filter(unknown)
                .cloned()
                .collect(),
            nearest_names: nearest.into_iter().flatten().take(3).map(str::to_owned).collect(),
            accounting_error: self.accounting_error.clone(),
            jobs,
        }
    }
}
