//! Answers queries, from the live cluster, from slurmtop on another host or from a recording.
//! All their replies go through the same parsers.

mod clock;
mod effects;
mod federation;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzed;
mod kept;
mod live;
mod local;
mod long_line;
mod membership;
mod outlet;
mod published;
mod record;
mod redact;
pub mod remote;
mod replay;
mod serving;
mod shared;
mod sparing;
mod subscribing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinError;
use tokio::time::timeout;

pub use self::clock::Clock;
pub use self::effects::Performed;
pub use self::live::Live;
pub use self::outlet::Outlet;
use self::record::Recorder;
pub use self::record::Recording;
use self::remote::{Greeting, Remote};
pub use self::replay::Replay;
use self::shared::{Obtained, Recency};
use crate::host::caller::current_user;
use crate::host::debug_log::OrLog;
use crate::host::link::Link;
use crate::model::cluster::{ClusterSettings, User};
use crate::model::interned::Interned;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::units::{Timestamp, Zone, between};
use crate::query::reuse::Reuse;
use crate::query::store::Answered;
use crate::query::{Answer, Failure, Local, Query};
use crate::scheduler::Output;
use crate::scheduler::oar;
use crate::scheduler::slurm::{self, ReplyLayout, Tool};

/// A longer reply is parsed on another thread.
const HANDLED_IN_PLACE: usize = 256 << 10;
const SETTINGS_DEADLINE: Duration = Duration::from_secs(3);

/// A command's raw reply.
#[derive(Debug, Clone, PartialEq)]
struct Reply {
    at: Timestamp,
    took: Duration,
    layout: ReplyLayout,
    output: Output,
}

/// An answer, with what slurmtop on another host needs in order to come to the same.
struct Grounded {
    answered: Answered,
    /// It is kept only by a source that serves.
    reply: Option<Reply>,
    /// The partitions that the answer was narrowed to, if it was.
    seen: Option<Vec<String>>,
}

/// The worst that can be said of how fresh some answers are.
#[derive(Debug, Clone, Copy)]
pub struct OldestReading {
    /// When Slurm gave the oldest.
    pub time: Timestamp,
    /// The greatest age at which any came.
    pub age: Duration,
}

/// Where answers come from, and where commands go.
pub struct Source {
    backend: Backend,
    recorder: Option<Arc<Recorder>>,
    is_serving: bool,
    /// What its jobs are marked with, where it is one of several.
    pub name: Option<Interned>,
    pub clock: Clock,
    pub user: User,
    pub zone: Zone,
    /// The first that were read.
    settings: OnceLock<Arc<ClusterSettings>>,
    earlier: sparing::EarlierAnswers,
    oldest: Mutex<Option<OldestReading>>,
    /// For a publisher: the latest reply to each query.
    replies: OnceLock<Mutex<HashMap<Query, Reply>>>,
}

enum Backend {
    Live(Box<Live>),
    Remote(Remote),
    Replay(Replay),
}

impl Source {
    pub fn live(live: Live, recording: Option<Recording<'_>>) -> Result<Self> {
        Self::new(Backend::Live(Box::new(live)), Clock::real(), current_user(), Zone::Local)
            .recording(recording)
    }

    pub fn remote(
        link: Link,
        greeting: &Greeting,
        recording: Option<Recording<'_>>,
    ) -> Result<Self> {
        let user = User { name: greeting.user.clone(), uid: greeting.uid };
        let remote = Remote { link, lacks: greeting.lacks.clone() };
        Self::new(Backend::Remote(remote), greeting.clock(), user, Zone::Local).recording(recording)
    }

    fn recording(mut self, recording: Option<Recording<'_>>) -> Result<Self> {
        if let Some(recording) = recording {
            self.recorder =
                Some(Arc::new(Recorder::create(recording, &self.user, self.clock.now())?));
        }
        Ok(self)
    }

    /// Makes it keep the replies that `serve` passes on.
    pub fn for_serving(self) -> Self {
        Self { is_serving: true, ..self }
    }

    pub fn replay(replay: Replay) -> Self {
        let clock = Clock::recorded(replay.start, replay.end);
        let user = replay.user.clone();
        let zone = replay.zone;
        Self::new(Backend::Replay(replay), clock, user, zone)
    }

    fn new(backend: Backend, clock: Clock, user: User, zone: Zone) -> Self {
        Self {
            backend,
            recorder: None,
            is_serving: false,
            name: None,
            clock,
            user,
            zone,
            settings: OnceLock::new(),
            earlier: sparing::EarlierAnswers::default(),
            oldest: Mutex::default(),
            replies: OnceLock::new(),
        }
    }

    fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    /// The link to the cluster, if that is on another host.
    pub fn link(&self) -> Option<&Link> {
        if let Backend::Remote(remote) = &self.backend { Some(&remote.link) } else { None }
    }

    /// How old the answers so far are, at worst.
    pub fn oldest_reading(&self) -> Option<OldestReading> {
        *self.oldest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the answers are those of a recording, so that nothing can be changed.
    pub fn is_replay(&self) -> bool {
        matches!(self.backend, Backend::Replay(_))
    }

    /// Why the recording stopped early, if it did.
    pub fn recording_error(&self) -> Option<String> {
        self.recorder.as_ref()?.error()
    }

    pub async fn ask(&self, query: &Query, reuse: Reuse) -> Answered {
        let mut answered = self.ask_backend(query, reuse).await;
        // The settings only say how to read the rest.
        if answered.result.is_ok() && slurm::tool(query).is_some() && *query != Query::Settings {
            let mut oldest = self.oldest.lock().unwrap_or_else(PoisonError::into_inner);
            let oldest =
                oldest.get_or_insert(OldestReading { time: answered.at, age: answered.age });
            oldest.time = oldest.time.min(answered.at);
            oldest.age = oldest.age.max(answered.age);
        }
        if let Ok(Answer::Jobs(jobs)) = &mut answered.result {
            self.complete_jobs(query, jobs, reuse).await;
        }
        answered
    }

    /// Adds to a list of jobs what its own reply cannot tell.
    async fn complete_jobs(&self, query: &Query, jobs: &mut Arc<Listing<Job>>, reuse: Reuse) {
        let tool = slurm::tool(query);
        if tool == Some(Tool::Squeue) {
            self.follow_to_siblings(query, jobs, reuse).await;
        }
        // Accounting lists no GPUs both for a job that had none and where the site does not track them.
        if tool == Some(Tool::Sacct)
            && !jobs.rows.is_empty()
            && jobs.rows.iter().all(|job| job.resources.gpus == Some(0))
            && self.may_have_untracked_gpus(reuse).await
        {
            for job in &mut Arc::make_mut(jobs).rows {
                job.resources.gpus = None;
            }
        }
        // What accounting's figures for GPUs are worth depends on how the site measures.
        if jobs.rows.iter().any(Job::has_gpu_figures)
            && let Some(settings) = self.settings_for_accounting(reuse).await
        {
            for job in &mut Arc::make_mut(jobs).rows {
                job.set_metering(settings.metering);
            }
        }
        if let Some(name) = &self.name {
            for job in &mut Arc::make_mut(jobs).rows {
                job.host = Some(name.clone());
            }
        }
    }

    /// Asks again once a lost link is back, for however long that takes.
    pub async fn ask_through_loss(&self, query: &Query, reuse: Reuse) -> Answered {
        loop {
            let answered = self.ask(query, reuse).await;
            match self.link() {
                Some(link) if answered.result.is_err() && link.way().is_err() => {
                    link.until_up().await;
                }
                _ => return answered,
            }
        }
    }

    async fn may_have_untracked_gpus(&self, reuse: Reuse) -> bool {
        let settings = self.settings_for_accounting(reuse).await;
        settings.map_or(!self.is_replay(), ClusterSettings::has_untracked_gpus)
    }

    /// The site's settings, if they come soon. Accounting answers while the controller is down.
    async fn settings_for_accounting(&self, reuse: Reuse) -> Option<&ClusterSettings> {
        if self.settings.get().is_none() {
            let asking = self.ask_backend(&Query::Settings, Reuse::within(reuse.age));
            let asked = timeout(SETTINGS_DEADLINE, asking).await;
            asked.or_log("learn how accounting treats GPUs");
        }
        self.settings.get().map(Arc::as_ref)
    }

    async fn ask_backend(&self, query: &Query, reuse: Reuse) -> Answered {
        let answered = match &self.backend {
            Backend::Live(live) => self.ask_sparingly(live, query, reuse).await.answered,
            Backend::Remote(remote) => self.ask_remote(remote, query, reuse).await,
            Backend::Replay(replay) => self.ask_recording(replay, query).await,
        };
        self.note(query, &answered);
        answered
    }

    fn note(&self, query: &Query, answered: &Answered) {
        if let Err(failure) = &answered.result {
            log::warn!("no answer to {} {}: {failure}", query.kind(), query.argument());
        }
        self.earlier.note(query, answered);
        if let Ok(Answer::Settings(settings)) = &answered.result {
            self.settings.get_or_init(|| Arc::clone(settings));
        }
    }

    async fn ask_cluster(&self, live: &Live, query: &Query, terms: Vec<Recency>) -> Grounded {
        if let Query::Local(Local::Digests(probes)) = query
            && !self.is_recording()
            && !self.is_serving
        {
            let (result, took) = live::timed(live.files.digests(probes.clone())).await;
            let at = self.clock.now();
            let steady = self.clock.steady();
            let answered = Answered { result, at, steady, took, age: Duration::ZERO };
            return Grounded { answered, reply: None, seen: None };
        }
        let (age, reply) = match live.ask(query, terms, &self.clock).await {
            Obtained::Own(reply) => (Duration::ZERO, reply),
            Obtained::Reused(reply) => (between(reply.at, self.clock.now()), reply),
        };
        if let Some(replies) = self.replies.get() {
            let mut replies = replies.lock().unwrap_or_else(PoisonError::into_inner);
            replies.insert(query.clone(), reply.clone());
        }
        let Reply { at, took, .. } = reply;
        let steady = self.clock.steady();
        let kept = self.copy_to_serve(&reply);
        let result = self.record_and_parse(query, reply).await;
        if let (Query::Jobs(_), Ok(Answer::Jobs(jobs))) = (query, &result) {
            live.files.note_logs(jobs.rows.iter().filter(|job| job.uid == Some(self.user.uid)));
        }
        Grounded { answered: Answered { result, at, steady, took, age }, reply: kept, seen: None }
    }

    fn copy_to_serve(&self, reply: &Reply) -> Option<Reply> {
        if self.is_serving { Some(reply.clone()) } else { None }
    }

    async fn record_and_parse(&self, query: &Query, reply: Reply) -> Result<Answer, Failure> {
        // A server's address holds its token.
        let is_secret = matches!(query, Query::Local(Local::Server(_)));
        let recorder = if is_secret { None } else { self.recorder.clone() };
        let asked = query.clone();
        aside(reply.output.stdout.len(), move || {
            if let Some(recorder) = recorder {
                recorder.save(&asked, &reply);
            }
            parse(&asked, reply)
        })
        .await
    }

    /// Answers from a recording. Reading a large reply earns the query a rest, as a slow call does.
    async fn ask_recording(&self, replay: &Replay, query: &Query) -> Answered {
        let now = self.clock.now();
        let began = self.clock.uptime();
        let asked = query.clone();
        let place = replay.find(query, now);
        let (at, mut result) = aside(place.as_ref().map_or(0, |place| place.length), move || {
            match place.and_then(|place| place.read()) {
                Ok(reply) => (reply.at, parse(&asked, reply)),
                Err(failure) => (now, Err(failure)),
            }
        })
        .await;
        if let Ok(Answer::Digests(digests)) = &mut result {
            replay::fill_in(Arc::make_mut(digests), query, &replay.around(query, now));
        }
        Answered {
            result,
            at,
            steady: between(replay.start, at),
            took: self.clock.uptime() - began,
            age: Duration::ZERO,
        }
    }
}

/// Works on a long reply on another thread, so that keys do not wait for it.
async fn aside<T: Send + 'static>(length: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if length <= HANDLED_IN_PLACE {
        return work();
    }
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The program is ending.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn parse(query: &Query, reply: Reply) -> Result<Answer, Failure> {
    if let Query::OarJobs(_) = query {
        let rows = oar::jobs(&reply.output, reply.at)?;
        return Ok(Listing { rows, ..Listing::default() }.into());
    }
    match slurm::tool(query) {
        Some(tool) => slurm::parse(tool, query, &reply.layout, reply.output),
        None => local::parse(query, &reply.output),
    }
}
