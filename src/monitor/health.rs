//! Watches over the user's own running jobs: what to read, and what it has shown.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::memory::{self, MemoryTracker};
use super::wrapped::WrappedScripts;
use crate::insight::health;
use crate::insight::health::idle::UseSigns;
use crate::insight::health::{Health, MetricOrder, Patience, Signs, Which};
use crate::insight::locate::log_file;
use crate::model::cluster::User;
use crate::model::digest::{Digest, Digests, JobCommand, LogProbe, LogProbes, SKEW};
use crate::model::id::JobKey;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::log::Stream;
use crate::model::state::JobState;
use crate::model::units::Timestamp;
use crate::model::usage::StepUse;
use crate::plan::script_text::ScriptText;
use crate::query::readings::Readings;
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Local, Payload, Query};

/// A log that is written this long after its job has ended is another job's.
const LAST_WRITES: Duration = Duration::from_secs(600);
/// The logs of at most this many jobs that timed out are read at once, for the time that they need.
const MOST_TIMED_OUT: usize = 200;

/// Picks the user's own jobs that timed out, as many as have their logs read.
pub fn timed_out<'a>(jobs: impl IntoIterator<Item = &'a Job>, me: &User) -> Vec<&'a Job> {
    let is_wanted = |job: &&Job| job.state == JobState::Timeout && job.uid == Some(me.uid);
    jobs.into_iter().filter(is_wanted).take(MOST_TIMED_OUT).collect()
}

/// The health of the user's running jobs, and the readings that it rests on.
#[derive(Debug, Default)]
pub struct HealthTracker {
    patience: Patience,
    jobs: Vec<ProbedJob>,
    /// Finished jobs whose metrics are on screen.
    also_read: Vec<ProbedJob>,
    /// The logs of both.
    probes: LogProbes,
    /// The digests of the logs, and when they were read.
    digests: Option<(Arc<Digests>, Timestamp)>,
    memory: MemoryTracker,
    wrapped: WrappedScripts,
    health: HashMap<JobKey, Health>,
    /// Why the logs could not be read at the last try.
    logs_error: Option<String>,
    /// Why the memory could not be read at the last try.
    memory_error: Option<String>,
    /// While the queue cannot be read, no alert is new: a log that goes quiet may be that of a job
    /// that has ended.
    pub unsure: bool,
    /// When the latest reply came, on the steady clock.
    steady: Duration,
    /// When the steady clock began, by the time of day as it first stood.
    began: Option<Timestamp>,
}

/// A job, and the logs to read for it.
#[derive(Debug)]
struct ProbedJob {
    job: Job,
    probes: Vec<LogProbe>,
}

impl ProbedJob {
    fn of(job: &Job, readings: &Readings<'_>) -> Self {
        let detail = job.detail.as_deref();
        let line =
            detail.and_then(|detail| detail.command.as_ref().or(detail.submit_line.as_ref()));
        let probe = LogProbe {
            started: job.started,
            is_restarted: job.has_restarts(),
            command: line.map(|line| JobCommand {
                line: line.to_string(),
                submitted: job.submitted,
                is_array: job.id.is_array(),
            }),
            ..LogProbe::default()
        };
        let mut probes: Vec<LogProbe> = [Stream::Stdout, Stream::Stderr]
            .into_iter()
            .filter_map(|stream| log_file(job, stream, readings).ok())
            .map(|file| LogProbe { path: file.path, ..probe.clone() })
            .collect();
        probes.dedup();
        Self { job: job.clone(), probes }
    }

    /// Picks out the digests of its logs. Until its next reading, a job that has started again has
    /// those of its last start, which are left out. So is a log that a later job has written over.
    fn digests<'a>(&self, all: &'a Digests) -> Vec<&'a Digest> {
        let started = self.job.started;
        let ended = if self.job.is_finished() { self.job.ended } else { None };
        self.probes
            .iter()
            .filter_map(|probe| all.get(&probe.path))
            .filter(|digest| started.is_none_or(|started| digest.modified + SKEW >= started))
            .filter(|digest| ended.is_none_or(|ended| digest.modified <= ended + LAST_WRITES))
            .collect()
    }
}

/// Finds the logs of those jobs that are the user's own.
fn with_probes<'a>(jobs: impl Iterator<Item = &'a Job>, readings: &Readings<'_>) -> Vec<ProbedJob> {
    let own = jobs.filter(|job| readings.is_mine(job));
    let mut jobs: Vec<ProbedJob> = own.map(|job| ProbedJob::of(job, readings)).collect();
    // What several jobs write into one file belongs to none of them.
    let mut writers: HashMap<PathBuf, u32> = HashMap::new();
    for probe in jobs.iter().flat_map(|probed| &probed.probes) {
        *writers.entry(probe.path.clone()).or_default() += 1;
    }
    for probed in &mut jobs {
        probed.probes.retain(|probe| writers[&probe.path] == 1);
    }
    jobs
}

impl HealthTracker {
    pub fn new(patience: Patience) -> Self {
        Self { patience, ..Self::default() }
    }

    pub fn health(&self, job: &Job) -> Option<&Health> {
        self.health.get(&job.id.key())
    }

    /// Adds to a job that timed out the time that its log shows it to need, if that has been read.
    pub fn note_time_needed(&self, job: &mut Job) {
        if job.state == JobState::Timeout
            && let Some(needed) = self.health(job).and_then(|health| health.time_needed)
            && let Some(detail) = &mut job.detail
        {
            detail.time_needed = Some(needed);
        }
    }

    /// Says what could not be checked. Without that, the absence of an alert would say more than is known.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        for (what, error) in [("logs", &self.logs_error), ("memory", &self.memory_error)] {
            if let Some(error) = error {
                gaps.push(format!("the jobs' {what} could not be checked: {error}"));
            }
        }
        gaps
    }

    pub fn running(&self) -> impl Iterator<Item = (&Job, &Health)> {
        self.jobs.iter().filter_map(|ProbedJob { job, .. }| Some((job, self.health(job)?)))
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
        self.jobs.retain_mut(|ProbedJob { job, .. }| match running.get(&job.id.key()) {
            Some(newer) if newer.started == job.started => {
                job.elapsed = newer.elapsed;
                job.time_limit = newer.time_limit;
                true
            }
            _ => false,
        });
        self.review();
    }

    pub fn has(&self, job: &Job) -> bool {
        self.health.contains_key(&job.id.key())
    }

    fn review(&mut self) {
        self.list_probes();
        self.memory.review(self.jobs.iter().map(|probed| &probed.job), self.steady);
        self.assess();
    }

    /// Reads the logs of the finished jobs among these too, in place of those given before.
    pub fn also_read<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>, readings: &Readings<'_>) {
        self.also_read = with_probes(jobs.filter(|job| job.is_finished()), readings);
        self.list_probes();
        self.assess();
    }

    /// Has the logs searched for a metric, however it is written and however seldom.
    pub fn look_for(&mut self, order: &MetricOrder) {
        for probed in self.jobs.iter_mut().chain(&mut self.also_read) {
            for probe in &mut probed.probes {
                probe.wanted = Some(order.name.clone());
                probe.wants_extremes = order.which == Which::Best;
            }
        }
        self.list_probes();
    }

    /// Keeps the list that it has if that is still right, since that one is quick to compare.
    fn list_probes(&mut self) {
        let all = || self.jobs.iter().chain(&self.also_read).flat_map(|probed| &probed.probes);
        if !all().eq(self.probes.0.iter()) {
            self.probes = LogProbes(all().cloned().collect());
        }
    }

    pub fn logs_query(&self) -> Option<Query> {
        if self.probes.0.is_empty() {
            return None;
        }
        Some(Query::Local(Local::Digests(self.probes.clone())))
    }

    /// Gives the queries for the memory of every job, for a command that looks only once.
    pub fn memory_queries(&self) -> Vec<Query> {
        let calls = memory::calls(self.jobs.iter().map(|probed| &probed.job));
        calls.into_iter().map(Query::Steps).collect()
    }

    /// Gives the query for a script that may have the total which its job's log lacks.
    pub fn script_query(&self) -> Option<Query> {
        let lacking = self.running().filter(|(_, health)| health.lacks_total());
        self.wrapped.next(lacking.map(|(job, _)| job), self.steady)
    }

    pub fn use_signs(&self, job: &Job) -> Option<UseSigns<'_>> {
        self.memory.signs(job, self.patience.idle_after)
    }

    /// Whether `sstat` has given figures for GPUs, which only the site's settings can vouch for.
    pub fn lacks_settings(&self) -> bool {
        self.memory.lacks_settings()
    }

    pub fn wants(&self) -> Vec<Want> {
        let mut wants = Vec::new();
        if let Some(query) = self.logs_query() {
            wants.push(Want(query, Pace::Always));
        }
        if !self.memory.due().is_empty() {
            wants.push(Want(Query::Steps(self.memory.due().to_vec()), Pace::Asked));
        }
        if let Some(query) = self.script_query() {
            wants.push(Want(query, Pace::Asked));
        }
        if self.lacks_settings() {
            wants.push(Want(Query::Settings, Pace::Once));
        }
        wants
    }

    /// Takes note of a reply, if it is of interest.
    pub fn apply(&mut self, Update { query, answered, .. }: &Update) {
        self.steady = self.steady.max(answered.steady);
        let began = *self.began.get_or_insert(answered.at + answered.age - answered.steady);
        // A clock that jumps ahead must not make every log look silent.
        let read_at = answered.at.min(began + answered.steady);
        let answer = answered.result.as_ref().ok();
        let failure = answered.result.as_ref().err();
        match query {
            Query::Local(Local::Digests(_)) => {
                self.logs_error = failure.map(ToString::to_string);
                self.digests =
                    answer.and_then(Digests::within).map(|digests| (Arc::clone(digests), read_at));
            }
            Query::Steps(ids) => {
                self.memory_error = failure.map(ToString::to_string);
                let steps = answer.and_then(Listing::<StepUse>::within);
                self.memory.take(ids, steps.map_or(&[], |steps| &steps.rows), answered.steady);
            }
            Query::Script(id) => {
                let Some(probed) = self.jobs.iter().find(|probed| probed.job.raw_id == *id) else {
                    return;
                };
                let script = answer.and_then(ScriptText::within).map(|script| script.to_text());
                self.wrapped.take(&probed.job, script.as_deref(), answered.steady);
            }
            _ if self.memory.take_other(query, answer) => {}
            _ => return,
        }
        self.assess();
    }

    fn assess(&mut self) {
        let (digests, read_at) = self.digests.clone().unwrap_or_default();
        let jobs = self.also_read.iter().chain(&self.jobs);
        self.health = jobs
            .map(|probed| (probed.job.id.key(), self.assess_job(probed, &digests, read_at)))
            .collect();
    }

    fn assess_job(&self, probed: &ProbedJob, digests: &Digests, read_at: Timestamp) -> Health {
        let job = &probed.job;
        let mut health = health::assess(&Signs {
            job,
            digests: &probed.digests(digests),
            commanded: self.wrapped.totals(job),
            read_at,
            memory: self.memory.used_by(job),
            usage: self.use_signs(job),
            stall_after: self.patience.stall_after,
        });
        if self.unsure {
            let known = self.health(job).map_or(&[][..], |health| &health.alerts);
            health.alerts.retain(|alert| known.iter().any(|old| old.alert == alert.alert));
        }
        health
    }
}
