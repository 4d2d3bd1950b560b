//! Waits for room under a submit limit.

use std::time::Duration;

use anyhow::Result;

use super::Submission;
use super::dependencies::Parents;
use crate::model::filter::Scope;
use crate::model::job::Tally;
use crate::model::units::MINUTE;
use crate::plan::run::JournalEvent;
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Answer, Query};
use crate::session::follow::{Flow, Follower, NO_DEADLINE};

/// A writer that is silent for much longer is taken for dead on other hosts.
const BETWEEN_SIGNS_OF_LIFE: Duration = Duration::from_secs(120);

impl Submission {
    /// Returns when the user has fewer jobs in the queue, or after a minute, since others may fill the
    /// limit; but not while the queue cannot be read.
    pub async fn await_room(&mut self) -> Result<()> {
        let now = self.session.clock().uptime();
        let mut wait =
            RoomWait { submission: self, began: now, next_sign: now, queued: None, freed: 0 };
        self.session.follow(&mut wait, NO_DEADLINE).await?;
        let freed = wait.freed;
        self.outbox.make_room(freed);
        if self.prepared.after.is_empty() {
            return Ok(());
        }
        // Slurm soon forgets a parent that has ended meanwhile.
        match Parents::find(&self.session, &self.prepared.plan.settings.after).await {
            Ok(parents) => self.prepared.after = parents.unfinished()?,
            Err(error) => log::warn!("cannot look at the jobs of --after again: {error:#}"),
        }
        Ok(())
    }
}

struct RoomWait<'a> {
    submission: &'a Submission,
    began: Duration,
    /// When the journal is next told that its writer lives.
    next_sign: Duration,
    /// How many unfinished jobs the user had at the last reading.
    queued: Option<u64>,
    freed: u64,
}

impl Follower for RoomWait<'_> {
    fn wants(&self) -> Vec<Want> {
        vec![Want(Query::Jobs(Scope::Mine), Pace::Always)]
    }

    fn vital(&self) -> Option<Query> {
        Some(Query::Jobs(Scope::Mine))
    }

    fn receive(&mut self, update: Update, uptime: Duration) -> Result<Flow> {
        let Ok(Answer::Jobs(jobs)) = update.answered.result else { return Ok(Flow::GoOn) };
        let queued = jobs.rows.iter().collect::<Tally>().unfinished();
        let Some(before) = self.queued.replace(queued) else { return Ok(Flow::GoOn) };
        self.freed = before.saturating_sub(queued);
        Ok(Flow::done_if(self.freed > 0 || queued == 0 || uptime >= self.began + MINUTE))
    }

    async fn wake(&mut self, _: Option<Duration>) {
        self.submission.session.clock().sleep_until(self.next_sign).await;
    }

    async fn attend(&mut self) -> Result<Flow> {
        self.submission.attempt.commit(&JournalEvent::Waiting)?;
        self.next_sign = self.submission.session.clock().uptime() + BETWEEN_SIGNS_OF_LIFE;
        Ok(Flow::GoOn)
    }
}
