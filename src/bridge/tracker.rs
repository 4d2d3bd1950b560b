//! The state of every job that the package has submitted, from one poller. However often Python
//! asks, the controller is asked once an interval at most, and once a minute if Python does not.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::model::action::Verb;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::{JobState, Phase};
use crate::monitor::ledger::Ledger;
use crate::query::schedule::{Pace, Timing, Want};
use crate::query::store::Update;
use crate::query::{Payload, Query};
use crate::session::act;
use crate::session::act::ActionOutcome;
use crate::session::poller::Poller;
use crate::source::Source;

/// A question waits this long after a call began, and then gets the last good answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each job as it was last seen, and why that may be out of date.
pub type Sighting = (Vec<Option<Job>>, Option<String>);
type Question = (Vec<JobId>, oneshot::Sender<Sighting>);

enum Message {
    Expect(Box<Job>),
    Ask(Question),
}

#[derive(Clone)]
pub struct Tracker {
    source: Arc<Source>,
    messages: mpsc::UnboundedSender<Message>,
}

impl Tracker {
    pub fn start(source: Arc<Source>, timing: Timing) -> Self {
        let (messages, inbox) = mpsc::unbounded_channel();
        tokio::spawn(follow(Arc::clone(&source), timing, inbox));
        Self { source, messages }
    }

    /// Follows a job that has just been submitted.
    pub fn expect(&self, job: Job) {
        let _ = self.messages.send(Message::Expect(Box::new(job)));
    }

    pub async fn look(&self, ids: Vec<JobId>) -> Result<Sighting> {
        let (answer, answered) = oneshot::channel();
        let _ = self.messages.send(Message::Ask((ids, answer)));
        Ok(answered.await?)
    }

    pub async fn states(&self, ids: &[String]) -> Result<Value> {
        let ids = ids.iter().map(|id| id.parse().map_err(anyhow::Error::msg));
        let (jobs, trouble) = self.look(ids.collect::<Result<_>>()?).await?;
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

    /// Answers whether the job was still there to cancel.
    pub async fn cancel(&self, id: &str) -> Result<Value> {
        let id: JobId = id.parse()?;
        let job = self.look(vec![id.clone()]).await?.0.pop().flatten();
        let job = job.ok_or_else(|| anyhow!("job {id} is not one that this process follows"))?;
        // The id of a job that is long gone may be another's by now.
        if job.is_finished() {
            return Ok(false.into());
        }
        match act::perform(&self.source, Verb::Cancel, vec![job]).await.results.pop() {
            Some((_, ActionOutcome::Refused(words))) => bail!("cannot cancel job {id}: {words}"),
            result => Ok(matches!(result, Some((_, ActionOutcome::Done))).into()),
        }
    }
}

async fn follow(source: Arc<Source>, timing: Timing, mut inbox: mpsc::UnboundedReceiver<Message>) {
    let (mut poller, mut book) = (Poller::new(Arc::clone(&source), timing), TrackedJobs::default());
    let (mut questions, mut patient_until) = (Vec::<Question>::new(), Duration::ZERO);
    loop {
        let now = source.clock.uptime();
        let asked = questions.iter().any(|(ids, _)| ids.iter().any(|id| book.can_change(id)));
        let wants = book.wants(if asked { Pace::Always } else { Pace::Minutely });
        if poller.start_due(&wants) {
            patient_until = now + PATIENCE;
        }
        if !poller.is_busy() || now >= patient_until {
            for (ids, answer) in questions.drain(..) {
                let jobs = ids.iter().map(|id| book.jobs.get(id).cloned()).collect();
                let _ = answer.send((jobs, book.trouble.clone()));
            }
        }
        let (wants, until) = match questions.is_empty() {
            true => (book.wants(Pace::Minutely), Duration::MAX),
            false => (wants, patient_until),
        };
        tokio::select! {
            update = poller.next(&wants, until) => if let Some(update) = update {
                book.apply(update, source.clock.uptime());
            },
            message = inbox.recv() => match message {
                Some(Message::Expect(job)) => book.expect(*job, source.clock.steady()),
                Some(Message::Ask(question)) => questions.push(question),
                None => return,
            },
        }
    }
}

#[derive(Default)]
struct TrackedJobs {
    jobs: HashMap<JobId, Job>,
    /// Submitted at these times, and not yet covered by a reading of the queue.
    unseen: Vec<(Job, Duration)>,
    /// Those in the queue, where even a finished job can be requeued.
    queued: HashSet<JobId>,
    ledger: Ledger,
    trouble: Option<String>,
}

impl TrackedJobs {
    fn expect(&mut self, job: Job, now: Duration) {
        self.jobs.insert(job.id.clone(), job.clone());
        self.unseen.push((job, now));
    }

    fn can_change(&self, id: &JobId) -> bool {
        self.queued.contains(id) || self.jobs.get(id).is_some_and(|job| !job.is_finished())
    }

    fn wants(&self, pace: Pace) -> Vec<Want> {
        let needed = pace == Pace::Always || self.jobs.values().any(|job| !job.is_finished());
        let sought = self.ledger.sought();
        let outcomes = (!sought.is_empty()).then_some(Want(Query::Outcomes(sought), pace));
        needed.then_some(Want(Query::Jobs(Scope::Mine), pace)).into_iter().chain(outcomes).collect()
    }

    fn apply(&mut self, Update { query, answered, .. }: Update, uptime: Duration) {
        let reply = answered.result.as_ref().map(Listing::<Job>::within);
        match (query, reply) {
            (Query::Outcomes(asked), reply) => {
                let rows = reply.map(|jobs| jobs.map_or(&[][..], |jobs| &jobs.rows));
                self.ledger.settle(&asked, rows, uptime);
            }
            // A row that could not be read may be one of the jobs.
            (_, Ok(Some(queue))) if queue.broken_rows == 0 => {
                self.trouble = None;
                self.queued = queue.rows.iter().map(|job| job.id.clone()).collect();
                self.ledger
                    .observe(Arc::clone(queue), uptime, |job| self.jobs.contains_key(&job.id));
                let began = answered.steady.saturating_sub(answered.took);
                let covered = self.unseen.extract_if(.., |(_, submitted)| *submitted < began);
                self.ledger.recall(covered.map(|(job, _)| job).collect(), uptime);
            }
            (_, Ok(_)) => self.trouble = Some("squeue gave rows that cannot be read".into()),
            (_, Err(failure)) => self.trouble = Some(failure.to_string()),
        }
        for job in self.ledger.known() {
            self.jobs.get_mut(&job.id).into_iter().for_each(|known| known.clone_from(job));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::store::Answered;
    use crate::testing::{answered, job};

    fn reply(book: &mut TrackedJobs, query: Query, rows: Vec<Job>, at: u64) {
        let result = Ok(Listing { rows, ..Listing::default() }.into());
        let answered = Answered { took: Duration::from_secs(2), ..answered(result, at) };
        book.apply(Update { query, answered, fresh_for: None }, Duration::ZERO);
    }

    #[test]
    fn a_reading_that_began_before_the_submission_says_nothing_of_the_job() {
        let (mut book, id) = (TrackedJobs::default(), JobId::whole(7));
        book.expect(job("7", "PD"), Duration::from_secs(100));
        reply(&mut book, Query::Jobs(Scope::Mine), Vec::new(), 101);
        assert!(book.ledger.sought().is_empty());
        reply(&mut book, Query::Jobs(Scope::Mine), Vec::new(), 110);
        assert_eq!((book.ledger.sought(), &book.jobs[&id].state), (vec![7], &JobState::Pending));
        reply(&mut book, Query::Outcomes(vec![7]), vec![job("7", "TO")], 111);
        assert_eq!(book.jobs[&id].state, JobState::Timeout);
        assert!(book.wants(Pace::Minutely).is_empty());
    }
}
