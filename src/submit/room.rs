//! Waits for room under a submit limit, and keeps a launch from filling the whole cluster.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Submission;
use super::dependencies::Parents;
use crate::launch::sending::outbox::{may_fill_cluster, places_for_a_launch};
use crate::model::filter::Scope;
use crate::model::job::{Job, Tally};
use crate::model::units::MINUTE;
use crate::plan::batch::Batch;
use crate::plan::run::JournalEvent;
use crate::query::readings::Readings;
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Answer, Query};
use crate::session::follow::{Flow, Follower, NO_DEADLINE};

/// A writer that is silent for much longer is taken for dead on other hosts.
const BETWEEN_SIGNS_OF_LIFE: Duration = Duration::from_secs(120);

/// What a launch has learnt of the room for its jobs.
#[derive(Default)]
pub(super) struct RoomSeen {
    /// How many calls had gone in when the user's queue was last found empty.
    empty_at: Option<usize>,
    /// The most to send at a time, where the site hides the jobs that fill the cluster.
    most_at_once: Option<u64>,
}

impl Submission {
    /// How many jobs the cluster holds, as far as the user may see. Those that have just ended count.
    async fn jobs_on_cluster(&self) -> Option<u64> {
        let query = Query::Roster { gpu_requests: false };
        let count = |readings: &Readings<'_>| {
            Some(readings.rows::<Job>(query.clone())?.iter().collect::<Tally>().total())
        };
        self.session.ask(count).await
    }

    async fn places(&self) -> u64 {
        let Some(most) = self.prepared.most_jobs else { return 0 };
        let Some(present) = self.jobs_on_cluster().await else { return 0 };
        places_for_a_launch(most.into(), present).min(self.room.most_at_once.unwrap_or(u64::MAX))
    }

    /// A launch that cannot go in whole must not take the cluster's last places on its way to finding that out.
    pub(super) async fn ration_if_too_large(&mut self) {
        let jobs = self.prepared.job_count();
        if let Some(most) = self.prepared.most_jobs.map(u64::from)
            && !self.outbox.is_rationed()
            && may_fill_cluster(jobs, most)
            && let Some(present) = self.jobs_on_cluster().await
            && present + jobs >= most
        {
            self.outbox.keep_to(places_for_a_launch(most, present));
        }
    }

    /// Takes in that the cluster had no places for a batch, and says whether a part of it may go in now.
    pub(super) async fn ration_after(&mut self, refused: &Batch) -> Result<bool> {
        let jobs = refused.job_count();
        let places = self.places().await;
        self.outbox.keep_to(places);
        if places > 0
            && self.outbox.next(&self.prepared.plan).is_some_and(|next| next.job_count() < jobs)
        {
            return Ok(true);
        }
        if let Some(most) = self.prepared.most_jobs {
            ensure!(
                jobs < most.into(),
                "its array of {jobs} tasks can never fit: the cluster holds at most {most} jobs \
                 (MaxJobCount)"
            );
        }
        if places >= jobs {
            self.room.most_at_once = Some(jobs.div_ceil(2));
        }
        self.outbox.keep_to(0);
        Ok(false)
    }

    pub fn why_cluster_is_full(&self) -> String {
        match self.prepared.most_jobs {
            Some(most) => format!(
                "MaxJobCount: the cluster holds at most {most} jobs, and its last places are left \
                 to others"
            ),
            None => "MaxJobCount: the cluster holds all the jobs that it can".into(),
        }
    }

    /// Returns when the user has fewer jobs in the queue, or after a minute, since others may fill the
    /// limit; but not while the queue cannot be read.
    pub async fn await_room(&mut self) -> Result<()> {
        let now = self.session.clock().uptime();
        let mut wait =
            RoomWait { submission: self, began: now, next_sign: now, queued: None, freed: 0 };
        self.session.follow(&mut wait, NO_DEADLINE).await?;
        let RoomWait { freed, queued, .. } = wait;
        if queued == Some(0) {
            self.room.empty_at = Some(self.sent.len());
        }
        self.outbox.make_room(freed);
        if self.outbox.is_rationed() {
            let places = self.places().await;
            self.outbox.keep_to(places);
        }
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
        let Submission { outbox, room, sent, .. } = self.submission;
        // The last jobs may have left before this wait began. If that has been tried, the limit is not theirs.
        let has_emptied = queued == 0 && room.empty_at != Some(sent.len());
        // A job that ends keeps its place on the cluster for minutes, and counting places is dear.
        let may_have_room = !outbox.is_rationed() && (self.freed > 0 || has_emptied);
        Ok(Flow::done_if(may_have_room || uptime >= self.began + MINUTE))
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
