//! Answers queries, from the live cluster or from a recording. Both kinds of reply go through
//! the same parsers.

mod clock;
mod format;
mod inquire;
mod live;
mod local;
mod record;
mod replay;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinError;

pub use self::clock::Clock;
pub use self::live::Live;
use self::record::Recorder;
pub use self::replay::Replay;
use crate::model::cluster::User;
use crate::model::units::{Timestamp, Zone, between};
use crate::scheduler::slurm::{self, Layout};
use crate::scheduler::{Answer, Failure, Output, Query};
use crate::store::Answered;

const HANDLED_IN_PLACE: usize = 256 << 10;

/// A command's raw reply.
#[derive(Debug, Clone, PartialEq)]
struct Reply {
    at: Timestamp,
    took: Duration,
    layout: Layout,
    output: Output,
}

pub struct Source {
    origin: Origin,
    pub clock: Clock,
    pub user: User,
    pub zone: Zone,
}

enum Origin {
    Live(Box<Live>, Option<Arc<Recorder>>),
    Replay(Replay),
}

impl Source {
    pub fn live(live: Live, record_into: Option<&Path>) -> Result<Self> {
        let (user, clock) = (live::current_user(), Clock::real());
        let recorder =
            record_into.map(|folder| Recorder::create(folder, &user, clock.now())).transpose()?;
        Ok(Self {
            origin: Origin::Live(Box::new(live), recorder.map(Arc::new)),
            clock,
            user,
            zone: Zone::Local,
        })
    }

    pub fn replay(replay: Replay) -> Self {
        Self {
            clock: Clock::recorded(replay.start, replay.end),
            user: replay.user.clone(),
            zone: replay.zone,
            origin: Origin::Replay(replay),
        }
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.origin, Origin::Replay(_))
    }

    /// The cluster, for acting on it. A replay has none.
    pub fn cluster(&self) -> Option<&Live> {
        match &self.origin {
            Origin::Live(live, _) => Some(live),
            Origin::Replay(_) => None,
        }
    }

    /// Why the recording stopped early, if it did.
    pub fn recording_error(&self) -> Option<String> {
        match &self.origin {
            Origin::Live(_, Some(recorder)) => recorder.error(),
            _ => None,
        }
    }

    pub async fn ask(&self, query: &Query) -> Answered {
        match &self.origin {
            Origin::Live(live, recorder) => self.ask_cluster(live, recorder.clone(), query).await,
            Origin::Replay(replay) => self.ask_recording(replay, query).await,
        }
    }

    async fn ask_cluster(
        &self,
        live: &Live,
        recorder: Option<Arc<Recorder>>,
        query: &Query,
    ) -> Answered {
        let reply = live.ask(query, &self.clock).await;
        let (at, steady, took, asked) = (reply.at, self.clock.steady(), reply.took, query.clone());
        let result = aside(reply.output.stdout.len(), move || {
            recorder.inspect(|recorder| recorder.save(&asked, &reply));
            parse(&asked, &reply)
        })
        .await;
        if let (Query::Jobs(_), Ok(Answer::Jobs(jobs))) = (query, &result) {
            live.files.note_logs(jobs.rows.iter().filter(|job| job.uid == Some(self.user.uid)));
        }
        Answered { result, at, steady, took }
    }

    /// Reading a large reply takes time too, and earns the query a rest as a slow call does.
    async fn ask_recording(&self, replay: &Replay, query: &Query) -> Answered {
        let (now, began, asked) = (self.clock.now(), self.clock.uptime(), query.clone());
        let place = replay.find(query, now);
        let (at, result) =
            aside(place.as_ref().map_or(0, |place| place.length), move || {
                match place.and_then(|place| place.read()) {
                    Ok(reply) => (reply.at, parse(&asked, &reply)),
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

fn parse(query: &Query, reply: &Reply) -> Result<Answer, Failure> {
    match slurm::tool(query) {
        Some(tool) => slurm::parse(tool, query, &reply.layout, &reply.output),
        None => local::parse(query, &reply.output),
    }
}
