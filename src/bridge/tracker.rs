//! The state of every job that the package has submitted, from one follower. However often Python
//! asks, the scheduler is asked once an interval at most, and once a minute if Python does not.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::tracked_jobs::TrackedJobs;
use crate::host::debug_log::OrLog;
use crate::model::action::Verb;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::plan::dask::Manager;
use crate::query::Query;
use crate::query::schedule::Want;
use crate::query::store::Update;
use crate::session::Session;
use crate::session::act::ActionOutcome;
use crate::session::follow::{Flow, Follower, NO_DEADLINE};

/// A lookup waits this long after a call began, and then gets the last good answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// Some jobs, as they were last seen.
pub struct LastSeen {
    /// `None` for an id that is not followed.
    pub jobs: Vec<Option<Job>>,
    /// Why they may be out of date.
    pub trouble: Option<String>,
}

/// A request for the state of some jobs.
struct Lookup {
    ids: Vec<JobId>,
    answer: oneshot::Sender<LastSeen>,
}

enum TrackerMessage {
    Expect(Box<Job>),
    Ask(Lookup),
}

/// A handle on the follower of one scheduler's jobs.
#[derive(Clone)]
pub struct Tracker {
    session: Session,
    messages: mpsc::UnboundedSender<TrackerMessage>,
}

impl Tracker {
    /// Starts the follower, which asks nothing until it has a job.
    pub fn start(session: &Session, manager: Manager) -> Self {
        let (messages, inbox) = mpsc::unbounded_channel();
        let tracked = TrackedJobs::default();
        let mut follower =
            JobFollower { session: session.clone(), manager, tracked, inbox, lookups: Vec::new() };
        let own = session.clone();
        tokio::spawn(async move {
            own.follow(&mut follower, NO_DEADLINE).await.or_log("follow the jobs")
        });
        Self { session: session.clone(), messages }
    }

    /// Follows a job that has just been submitted.
    pub fn expect(&self, job: Job) {
        self.messages.send(TrackerMessage::Expect(Box::new(job))).or_log("follow a job");
    }

    /// Gives these jobs as they were last seen.
    pub async fn look(&self, ids: Vec<JobId>) -> Result<LastSeen> {
        let (answer, answered) = oneshot::channel();
        self.messages.send(TrackerMessage::Ask(Lookup { ids, answer })).or_log("ask about jobs");
        Ok(answered.await?)
    }

    /// Gives the same as JSON, for the package's futures.
    pub async fn states(&self, ids: &[String]) -> Result<Value> {
        let ids = ids.iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
        let LastSeen { jobs, trouble } = self.look(ids).await?;
        let state = |job: &Job| {
            let cancelled = job.state == JobState::Cancelled;
            json!({
                "state": job.state.word(),
                "done": job.is_finished(),
                "failed": job.phase() == Phase::Failed && !cancelled,
                "cancelled": cancelled,
                "running": job.state == JobState::Running,
                "queued": job.phase() == Phase::Waiting,
            })
        };
        let states: Vec<_> = jobs.iter().map(|job| job.as_ref().map(state)).collect();
        Ok(json!({"states": states, "trouble": trouble}))
    }

    /// Cancels jobs, and answers whether any was still there to cancel.
    pub async fn cancel(&self, ids: &[String]) -> Result<Value> {
        let parsed = ids.iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
        let mut unfinished = Vec::new();
        for (id, job) in ids.iter().zip(self.look(parsed).await?.jobs) {
            let job =
                job.ok_or_else(|| anyhow!("job {id} is not one that this process follows"))?;
            // The id of a job that is long gone may be another's by now.
            if !job.is_finished() {
                unfinished.push(job);
            }
        }
        let report = self.session.act(Verb::Cancel, unfinished).await;
        for (job, outcome) in &report.results {
            if let ActionOutcome::Refused(words) = outcome {
                bail!("cannot cancel job {}: {words}", job.id);
            }
        }
        Ok((report.count(|outcome| *outcome == ActionOutcome::Done) > 0).into())
    }
}

/// Holds the jobs and the lookups that await an answer.
struct JobFollower {
    session: Session,
    manager: Manager,
    tracked: TrackedJobs,
    inbox: mpsc::UnboundedReceiver<TrackerMessage>,
    lookups: Vec<Lookup>,
}

impl JobFollower {
    fn answer_lookups(&mut self) {
        for Lookup { ids, answer } in self.lookups.drain(..) {
            let jobs = ids.iter().map(|id| self.tracked.jobs.get(id).cloned()).collect();
            if answer.send(LastSeen { jobs, trouble: self.tracked.trouble.clone() }).is_err() {
                log::debug!("a question about jobs was dropped before its answer came");
            }
        }
    }
}

impl Follower for JobFollower {
    fn wants(&self) -> Vec<Want> {
        let is_asked = self
            .lookups
            .iter()
            .flat_map(|lookup| &lookup.ids)
            .any(|id| self.tracked.can_change(id));
        self.tracked.wants(self.manager, is_asked)
    }

    /// No failure ends it: each answer says whether it is out of date.
    fn vital(&self) -> Option<Query> {
        None
    }

    fn receive(&mut self, update: Update, uptime: Duration) -> Result<Flow> {
        self.tracked.apply(update, uptime);
        Ok(Flow::GoOn)
    }

    /// Takes the next message, or answers the lookups once no call is worth waiting for.
    async fn wake(&mut self, busy_since: Option<Duration>) {
        let clock = self.session.clock();
        let answer_at = busy_since.map_or(Duration::ZERO, |since| since + PATIENCE);
        let has_lookups = !self.lookups.is_empty();
        if has_lookups && clock.uptime() >= answer_at {
            return self.answer_lookups();
        }
        tokio::select! {
            () = clock.sleep_until(answer_at), if has_lookups => {}
            Some(message) = self.inbox.recv() => match message {
                TrackerMessage::Expect(job) => self.tracked.expect(*job, clock.steady()),
                TrackerMessage::Ask(lookup) => self.lookups.push(lookup),
            },
            // The bridge is ending.
            else => std::future::pending().await,
        }
    }
}
