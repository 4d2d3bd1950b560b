//! Asks slurmtop on another host. It sends Slurm's raw replies, so they pass the same parsers as any.

use std::time::Duration;

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Clock, Reply, Source, sparing, subscribing};
use crate::host::debug_log::OrLog;
use crate::host::link::wire::Message;
use crate::host::link::{CallPatience, Link};
use crate::model::units::Timestamp;
use crate::plan::run::KeptOutcome;
use crate::query::reuse::Reuse;
use crate::query::store::Answered;
use crate::query::{Failure, Query};
use crate::scheduler::slurm::ReplyLayout;
use crate::scheduler::{CommandExit, Output};

/// The kinds of call that begin here.
pub const OPEN: &str = "open";
pub const ASK: &str = "ask";
pub const KEEP: &str = "keep";

/// No time from the far side counts for more, which keeps all arithmetic on them in range.
const LONGEST: Duration = Duration::from_secs(86_400);
const MOST_SKEW: TimeDelta = TimeDelta::days(36_500);

/// What the serving side opens with.
#[derive(Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub version: String,
    pub machine: String,
    pub user: String,
    pub uid: u32,
    pub time: Timestamp,
    pub interval: Duration,
    pub floor: Duration,
    pub is_floor_set: bool,
    /// Why Slurm cannot be asked there, if it cannot.
    pub lacks: Option<String>,
}

impl Greeting {
    pub fn read(line: &str) -> serde_json::Result<Self> {
        let greeting: Self = serde_json::from_str(line)?;
        Ok(Self {
            interval: greeting.interval.min(LONGEST),
            floor: greeting.floor.min(LONGEST),
            ..greeting
        })
    }

    /// A clock that keeps to the cluster's, by which its jobs and its shared readings are dated.
    pub(super) fn clock(&self) -> Clock {
        Clock::ahead_by((self.time - Clock::real().now()).clamp(-MOST_SKEW, MOST_SKEW))
    }
}

/// What the asking side opens with: the user's options and settings that bear on the far side.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    pub cluster: Option<String>,
    pub hidden_partitions: bool,
    pub site: Option<String>,
    pub folder: Option<String>,
    pub patterns: Vec<String>,
    pub max_gpu_hours: Option<f64>,
}

/// A query, with the readings of others that will do for it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ask {
    pub query: Query,
    #[serde(default)]
    pub reuse: Reuse,
}

/// Outcomes to add to the journal of a run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Keep {
    pub run: String,
    pub outcomes: Vec<KeptOutcome>,
}

/// All of an answer but the command's standard output, which is the message's bytes.
#[derive(Debug, Serialize, Deserialize)]
pub struct SentReply {
    pub(super) columns: Vec<String>,
    pub(super) plain_columns: usize,
    pub(super) token: String,
    pub(super) headed: bool,
    /// `None` if it was killed, or never started.
    pub(super) exit_status: Option<i32>,
    pub(super) was_started: bool,
    pub(super) stderr: String,
    /// When the command gave it.
    pub(super) given: Timestamp,
    /// Up to when it is known to hold, which is later if the publisher has seen no change since.
    pub(super) at: Timestamp,
    pub(super) took: Duration,
    pub(super) age: Duration,
    /// For a published reply: the partitions in it that this user is shown.
    pub(super) seen: Option<Vec<String>>,
}

/// slurmtop on another host.
pub struct Remote {
    pub link: Link,
    pub(super) lacks: Option<String>,
}

impl Remote {
    pub(super) async fn keep_outcomes(&self, run: &str, outcomes: &[KeptOutcome]) {
        let keep = Keep { run: run.to_owned(), outcomes: outcomes.to_vec() };
        self.exchange::<()>(|id| Message::new(id, KEEP, &keep)).await.or_log("keep outcomes");
    }

    /// Makes a call that has one message each way.
    async fn exchange<T: DeserializeOwned>(
        &self,
        first: impl FnOnce(u64) -> Message,
    ) -> Result<(T, Vec<u8>), Failure> {
        let mut call = self.link.call(CallPatience::UntilSilence, first)?;
        call.next().await
    }
}

/// The series of a query's messages, both ways.
pub fn series(query: &Query) -> String {
    match query {
        // The jobs that they are about keep changing.
        Query::Outcomes(_) | Query::Steps(_) => query.kind().to_owned(),
        _ => format!("{} {}", query.kind(), query.argument()),
    }
}

impl Source {
    pub(super) async fn ask_remote(
        &self,
        remote: &Remote,
        query: &Query,
        reuse: Reuse,
    ) -> Answered {
        // A recording is to hold the calls that its queries stand for.
        let reuse = if self.is_recording() { Reuse::default() } else { reuse };
        let ask = Ask { query: query.clone(), reuse };
        let first = |id| Message::new(id, ASK, &ask).in_series(series(query));
        let asked = self.clock.steady();
        let sent = remote.exchange::<SentReply>(first).await;
        let now = self.clock.now();
        let steady = self.clock.steady();
        let (sent, stdout) = match sent {
            Ok(sent) => sent,
            Err(failure) => {
                return Answered {
                    result: Err(failure),
                    at: now,
                    steady,
                    took: Duration::ZERO,
                    age: Duration::ZERO,
                };
            }
        };
        let ending = match sent.exit_status {
            Some(status) => CommandExit::Exited(status),
            None if sent.was_started => CommandExit::Killed,
            None => CommandExit::NotStarted,
        };
        let near = |time: Timestamp| time.clamp(now - LONGEST, now + LONGEST);
        let SentReply { columns, plain_columns, token, headed, stderr, .. } = sent;
        let given = near(sent.given);
        let took = sent.took.min(LONGEST);
        let layout = ReplyLayout { columns, plain: plain_columns, token, headed };
        let reply = Reply { at: given, took, layout, output: Output { ending, stdout, stderr } };
        let result = self.record_and_parse(query, reply).await;
        // A reply may have lain in a stalled link, or in the pipe of a process that was stopped.
        let steady = steady.min(asked + took);
        let mut answered = Answered { result, at: given, steady, took, age: Duration::ZERO };
        if near(sent.at) > given {
            sparing::bring_up_to(near(sent.at), &mut answered);
        }
        answered.age = sent.age.min(LONGEST);
        if let (Some(seen), Ok(answer)) = (&sent.seen, &mut answered.result) {
            subscribing::keep_only(seen, answer);
        }
        answered
    }
}
