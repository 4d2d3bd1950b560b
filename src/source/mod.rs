//! Answers queries, from the live cluster or from a recording. Both kinds of reply go through
//! the same parsers.

mod clock;
mod effects;
mod federation;
mod format;
mod live;
mod local;
mod record;
mod redact;
mod replay;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinError;
use tokio::time::timeout;

pub use self::clock::Clock;
pub use self::effects::Performed;
pub use self::live::Live;
use self::record::Recorder;
pub use self::record::Recording;
pub use self::replay::Replay;
use crate::host::caller::current_user;
use crate::host::debug_log::OrLog;
use crate::model::cluster::{ClusterSettings, User};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::units::{Timestamp, Zone, between};
use crate::query::store::Answered;
use crate::query::{Answer, Failure, Local, Query};
use crate::scheduler::Output;
use crate::scheduler::oar;
use crate::scheduler::slurm::{self, ReplyLayout, Tool};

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

/// Where answers come from, and where commands go.
pub struct Source {
    backend: Backend,
    pub clock: Clock,
    pub user: User,
    pub zone: Zone,
    /// The first that were read.
    settings: OnceLock<Arc<ClusterSettings>>,
}

enum Backend {
    Live(Box<Live>, Option<Arc<Recorder>>),
    Replay(Replay),
}

impl Source {
    pub fn live(live: Live, recording: Option<Recording<'_>>) -> Result<Self> {
        let user = current_user();
        let clock = Clock::real();
        let recorder = recording
            .map(|recording| Recorder::create(recording, &user, clock.now()))
            .transpose()?;
        Ok(Self {
            backend: Backend::Live(Box::new(live), recorder.map(Arc::new)),
            clock,
            user,
            zone: Zone::Local,
            settings: OnceLock::new(),
        })
    }

    pub fn replay(replay: Replay) -> Self {
        Self {
            clock: Clock::recorded(replay.start, replay.end),
            user: replay.user.clone(),
            zone: replay.zone,
            settings: OnceLock::new(),
            backend: Backend::Replay(replay),
        }
    }

    /// Whether the answers are those of a recording, so that nothing can be changed.
    pub fn is_replay(&self) -> bool {
        matches!(self.backend, Backend::Replay(_))
    }

    /// Why the recording stopped early, if it did.
    pub fn recording_error(&self) -> Option<String> {
        match &self.backend {
            Backend::Live(_, Some(recorder)) => recorder.error(),
            _ => None,
        }
    }

    pub async fn ask(&self, query: &Query) -> Answered {
        let mut answered = self.ask_backend(query).await;
        if let (Some(Tool::Squeue), Ok(Answer::Jobs(jobs))) =
            (slurm::tool(query), &mut answered.result)
        {
            self.follow_to_siblings(query, jobs).await;
        }
        // Accounting lists no GPUs both for a job that had none and where the site does not track them.
        if let (Some(Tool::Sacct), Ok(Answer::Jobs(jobs))) =
            (slurm::tool(query), &mut answered.result)
            && !jobs.rows.is_empty()
            && jobs.rows.iter().all(|job| job.resources.gpus == Some(0))
            && self.may_have_untracked_gpus().await
        {
            for job in &mut Arc::make_mut(jobs).rows {
                job.resources.gpus = None;
            }
        }
        // What accounting's figures for GPUs are worth depends on how the site measures.
        if let Ok(Answer::Jobs(jobs)) = &mut answered.result
            && jobs.rows.iter().any(Job::has_gpu_figures)
            && let Some(settings) = self.settings_for_accounting().await
        {
            for job in &mut Arc::make_mut(jobs).rows {
                job.set_metering(settings.metering);
            }
        }
        answered
    }

    async fn may_have_untracked_gpus(&self) -> bool {
        let settings = self.settings_for_accounting().await;
        settings.map_or(!self.is_replay(), ClusterSettings::has_untracked_gpus)
    }

    /// Accounting answers while the controller is down, so the settings are not waited for long.
    async fn settings_for_accounting(&self) -> Option<&ClusterSettings> {
        if self.settings.get().is_none() {
            let asked = timeout(SETTINGS_DEADLINE, self.ask_backend(&Query::Settings)).await;
            asked.or_log("learn how accounting treats GPUs");
        }
        self.settings.get().map(Arc::as_ref)
    }

    async fn ask_backend(&self, query: &Query) -> Answered {
        let answered = match &self.backend {
            Backend::Live(live, recorder) => self.ask_cluster(live, recorder.clone(), query).await,
            Backend::Replay(replay) => self.ask_recording(replay, query).await,
        };
        if let Err(failure) = &answered.result {
            log::warn!("no answer to {} {}: {failure}", query.kind(), query.argument());
        }
        if let Ok(Answer::Settings(settings)) = &answered.result {
            self.settings.get_or_init(|| Arc::clone(settings));
        }
        answered
    }

    async fn ask_cluster(
        &self,
        live: &Live,
        recorder: Option<Arc<Recorder>>,
        query: &Query,
    ) -> Answered {
        if let (Query::Local(Local::Digests(probes)), None) = (query, &recorder) {
            let (result, took) = live::timed(live.files.digests(probes.clone())).await;
            return Answered { result, at: self.clock.now(), steady: self.clock.steady(), took };
        }
        let reply = live.ask(query, &self.clock).await;
        let Reply { at, took, .. } = reply;
        let steady = self.clock.steady();
        let asked = query.clone();
        let result = aside(reply.output.stdout.len(), move || {
            if let Some(recorder) = recorder {
                recorder.save(&asked, &reply);
            }
            parse(&asked, reply)
        })
        .await;
        if let (Query::Jobs(_), Ok(Answer::Jobs(jobs))) = (query, &result) {
            live.files.note_logs(jobs.rows.iter().filter(|job| job.uid == Some(self.user.uid)));
        }
        Answered { result, at, steady, took }
    }

    /// Reading a large reply takes time too, and earns the query a rest as a slow call does.
    async fn ask_recording(&self, replay: &Replay, query: &Query) -> Answered {
        let now = self.clock.now();
        let began = self.clock.uptime();
        let asked = query.clone();
        let place = replay.find(query, now);
        let (at, result) =
            aside(place.as_ref().map_or(0, |place| place.length), move || {
                match place.and_then(|place| place.read()) {
                    Ok(reply) => (reply.at, parse(&asked, reply)),
                    Err(failure) => (now, Err(failure)),
                }
            })
            .await;
        Answered {
            result,
            at,
            steady: between(replay.start, at),
            took: self.clock.uptime() - began,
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
