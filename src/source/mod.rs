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
use std::time::Duration;

use anyhow::Result;

pub use self::clock::Clock;
pub use self::live::Live;
use self::record::Recorder;
pub use self::replay::Replay;
use crate::model::cluster::User;
use crate::model::units::{Timestamp, Zone};
use crate::scheduler::slurm::{self, Layout};
use crate::scheduler::{Answer, Cause, Failure, Output, Query};
use crate::store::Answered;

/// A longer reply is parsed on another thread, so that keys do not wait for it.
const PARSED_IN_PLACE: usize = 256 << 10;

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
    Live(Box<Live>, Option<Recorder>),
    Replay(Replay),
}

impl Source {
    pub fn live(live: Live, record_into: Option<&Path>) -> Result<Self> {
        let (user, clock) = (live::current_user(), Clock::real());
        let recorder =
            record_into.map(|folder| Recorder::create(folder, &user, clock.now())).transpose()?;
        Ok(Self { origin: Origin::Live(Box::new(live), recorder), clock, user, zone: Zone::Local })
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
        let reply = match &self.origin {
            Origin::Live(live, recorder) => {
                let reply = live.ask(query, &self.clock).await;
                if let Some(recorder) = recorder {
                    recorder.save(query, &reply);
                }
                reply
            }
            Origin::Replay(replay) => match replay.reply(query, self.clock.now()) {
                Ok(reply) => Reply { took: Duration::ZERO, ..reply },
                Err(failure) => {
                    return Answered {
                        result: Err(failure),
                        at: self.clock.now(),
                        took: Duration::ZERO,
                    };
                }
            },
        };
        let answered =
            Answered { at: reply.at, took: reply.took, result: parse(query, reply).await };
        if let (Some(live), Query::Jobs(_), Ok(Answer::Jobs(jobs))) =
            (self.cluster(), query, &answered.result)
        {
            live.files.note_logs(jobs.rows.iter().filter(|job| job.uid == Some(self.user.uid)));
        }
        answered
    }
}

async fn parse(query: &Query, reply: Reply) -> Result<Answer, Failure> {
    let Some(tool) = slurm::tool(query) else {
        return local::parse(query, &reply.output);
    };
    if reply.output.stdout.len() <= PARSED_IN_PLACE {
        return slurm::parse(tool, query, &reply.layout, &reply.output);
    }
    let query = query.clone();
    let parsed = tokio::task::spawn_blocking(move || {
        slurm::parse(tool, &query, &reply.layout, &reply.output)
    });
    parsed.await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(error) => Err(Failure { cause: Cause::Outage, message: error.to_string() }),
    })
}
