//! Watches over the user's own running jobs: what to read, and what it has shown.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::insight::health;
use crate::insight::health::{Health, Signs};
use crate::insight::locate::log_file;
use crate::model::digest::{Digest, Digests, LogProbe, SKEW};
use crate::model::id::JobKey;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::log::Stream;
use crate::model::state::JobState;
use crate::model::units::{Bytes, MINUTE, Timestamp};
use crate::model::usage::{StepUse, memory_of};
use crate::query::readings::Readings;
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Local, Payload, Query};

/// `sstat` reaches every node of a job. A job is first asked about once it has settled, and then this often.
const SETTLED: Duration = MINUTE;
const MEMORY_PERIOD: Duration = Duration::from_secs(600);
/// One call, at most once a minute, reaches at most this many nodes, unless one job has more.
const NODES_PER_CALL: u32 = 100;

#[derive(Debug, Default)]
pub struct HealthTracker {
    stall_after: Duration,
    jobs: Vec<(Job, Vec<LogProbe>)>,
    /// Finished jobs whose metrics are on screen.
    also_read: Vec<(Job, Vec<LogProbe>)>,
    digests: Option<(Arc<Digests>, Timestamp)>,
    /// By raw id: when it was last asked, and what it used.
    memory: HashMap<u32, (Duration, Option<Bytes>)>,
    memory_due: Vec<u32>,
    last_memory_call: Option<Duration>,
    health: HashMap<JobKey, Health>,
    /// Why the logs, and why the memory, could not be read at the last try.
    errors: [Option<String>; 2],
    /// While the queue cannot be read, no alert is new: a log that goes quiet may be that of a job
    /// that has ended.
    pub unsure: bool,
    /// When the latest reply came, on the steady clock.
    steady: Duration,
    /// When the steady clock began, by the time of day as it first stood.
    began: Option<Timestamp>,
}

fn with_probes<'a>(
    jobs: impl Iterator<Item = &'a Job>,
    readings: &Readings<'_>,
) -> Vec<(Job, Vec<LogProbe>)> {
    let probes = |job: &Job| {
        let files = [Stream::Stdout, Stream::Stderr]
            .into_iter()
            .filter_map(|stream| log_file(job, stream, readings).ok());
        let mut probes: Vec<LogProbe> =
            files.map(|file| LogProbe { path: file.path, started: job.started }).collect();
        probes.dedup();
        (job.clone(), probes)
    };
    let mut jobs: Vec<(Job, Vec<LogProbe>)> =
        jobs.filter(|job| readings.is_mine(job)).map(probes).collect();
    // What several jobs write into one file belongs to none of them.
    let mut writers: HashMap<std::path::PathBuf, u32> = HashMap::new();
    jobs.iter()
        .flat_map(|(_, probes)| probes)
        .for_each(|probe| *writers.entry(probe.path.clone()).or_default() += 1);
    jobs.iter_mut().for_each(|(_, probes)| probes.retain(|probe| writers[&probe.path] == 1));
    jobs
}

impl HealthTracker {
    pub fn new(stall_after: Duration) -> Self {
        Self { stall_after, ..Self::default() }
    }

    pub fn health(&self, job: &Job) -> Option<&Health> {
        self.health.get(&job.id.key())
    }

    /// Without these, the absence of an alert would say more than is known.
    pub fn gaps(&self) -> Vec<String> {
        let errors = ["logs", "memory"].iter().zip(&self.errors);
        errors
            .filter_map(|(what, error)| {
                Some(format!("the jobs' {what} could not be checked: {}", error.as_ref()?))
            })
            .collect()
    }

    pub fn running(&self) -> impl Iterator<Item = (&Job, &Health)> {
        self.jobs.iter().filter_map(|(job, _)| Some((job, self.health(job)?)))
    }

    /// Takes a reading of the queue that has the jobs' details.
    pub fn observe<'a>(&mut self, queue: impl Iterator<Item = &'a Job>, readings: &Readings<'_>) {
        self.jobs = with_probes(queue.filter(|job| job.state == JobState::Running), readings);
        self.review();
    }

    /// Takes a reading that lacks the details, but tells which jobs still run, and for how long.
    pub fn keep_to<'a>(&mut self, queue: impl Iterator<Item = &'a Job>) {
        let running: HashMap<JobKey, &Job> = queue
            .filter(|job| job.state == JobState::Running)
            .map(|job| (job.id.key(), job))
            .collect();
        self.jobs.retain_mut(|(job, _)| {
            let newer = running.get(&job.id.key()).filter(|newer| newer.started == job.started);
            newer
                .inspect(|newer| (job.elapsed, job.time_limit) = (newer.elapsed, newer.time_limit))
                .is_some()
        });
        self.review();
    }

    pub fn has(&self, job: &Job) -> bool {
        self.health.contains_key(&job.id.key())
    }

    fn review(&mut self) {
        self.memory.retain(|id, _| self.jobs.iter().any(|(job, _)| job.raw_id == *id));
        let age =
            |id: &u32| self.memory.get(id).map(|(asked, _)| self.steady.saturating_sub(*asked));
        let has_rested = self.last_memory_call.is_none_or(|last| self.steady >= last + MINUTE);
        if self.memory_due.is_empty() && has_rested {
            let is_due = |job: &&Job| {
                job.elapsed >= Some(SETTLED)
                    && age(&job.raw_id).is_none_or(|age| age >= MEMORY_PERIOD)
            };
            self.memory_due = calls(self.jobs.iter().map(|(job, _)| job).filter(is_due))
                .into_iter()
                .next()
                .unwrap_or_default();
        }
        self.assess();
    }

    pub fn also_read<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>, readings: &Readings<'_>) {
        self.also_read = with_probes(jobs.filter(|job| job.is_finished()), readings);
        self.assess();
    }

    pub fn logs_query(&self) -> Option<Query> {
        let probes: Arc<[LogProbe]> = self
            .jobs
            .iter()
            .chain(&self.also_read)
            .flat_map(|(_, probes)| probes)
            .cloned()
            .collect();
        (!probes.is_empty()).then_some(Query::Local(Local::Digests(probes)))
    }

    /// For a command that looks once, and so asks about every job.
    pub fn memory_queries(&self) -> Vec<Query> {
        calls(self.jobs.iter().map(|(job, _)| job)).into_iter().map(Query::Steps).collect()
    }

    pub fn wants(&self) -> Vec<Want> {
        let memory = Some(self.memory_due.clone()).filter(|ids| !ids.is_empty());
        let memory = memory.map(|ids| Want(Query::Steps(ids), Pace::Asked));
        self.logs_query().map(|query| Want(query, Pace::Always)).into_iter().chain(memory).collect()
    }

    /// Takes note of a reply, if it is of interest.
    pub fn apply(&mut self, Update { query, answered, .. }: &Update) {
        self.steady = self.steady.max(answered.steady);
        let began = *self.began.get_or_insert(answered.at - answered.steady);
        // A clock that jumps ahead must not make every log look silent.
        let read_at = answered.at.min(began + answered.steady);
        let answer = answered.result.as_ref().ok();
        let error = || answered.result.as_ref().err().map(ToString::to_string);
        match query {
            Query::Local(Local::Digests(_)) => {
                self.errors[0] = error();
                self.digests =
                    answer.and_then(Digests::within).map(|digests| (Arc::clone(digests), read_at));
            }
            Query::Steps(ids) => {
                (self.errors[1], self.last_memory_call) = (error(), Some(answered.steady));
                let steps = answer
                    .and_then(Listing::<StepUse>::within)
                    .map_or(&[][..], |steps| &steps.rows);
                self.memory
                    .extend(ids.iter().map(|&id| (id, (answered.steady, memory_of(id, steps)))));
                self.memory_due.retain(|id| !ids.contains(id));
            }
            _ => return,
        }
        self.assess();
    }

    fn assess(&mut self) {
        let (all, read_at) = self.digests.clone().unwrap_or_default();
        let health = |(job, probes): &(Job, Vec<LogProbe>)| {
            // Until its next reading, a job that has started again has the digests of its last start.
            let is_current = |digest: &&Digest| {
                job.started.is_none_or(|started| digest.modified + SKEW >= started)
            };
            let digests: Vec<&Digest> =
                probes.iter().filter_map(|probe| all.get(&probe.path)).filter(is_current).collect();
            let memory = self.memory.get(&job.raw_id).and_then(|(_, used)| *used);
            let signs =
                Signs { job, digests: &digests, read_at, memory, stall_after: self.stall_after };
            let mut health = health::assess(&signs);
            let known = self.health(job).map_or(&[][..], |health| &health.alerts);
            health
                .alerts
                .retain(|alert| !self.unsure || known.iter().any(|old| old.alert == alert.alert));
            (job.id.key(), health)
        };
        self.health = self.also_read.iter().chain(&self.jobs).map(health).collect();
    }
}

/// The raw ids for each call of `sstat`.
fn calls<'a>(jobs: impl Iterator<Item = &'a Job>) -> Vec<Vec<u32>> {
    let (mut calls, mut room) = (Vec::<Vec<u32>>::new(), 0);
    for job in jobs {
        let nodes = job.resources.nodes.unwrap_or(1).max(1);
        match calls.last_mut().filter(|_| nodes <= room) {
            Some(call) => call.push(job.raw_id),
            None => {
                calls.push(vec![job.raw_id]);
                room = NODES_PER_CALL;
            }
        }
        room = room.saturating_sub(nodes);
    }
    calls
}
