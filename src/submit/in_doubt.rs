//! Looks at the queue in the middle of a launch: for a job in doubt, and for room under a submit limit.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Submission;
use super::dependencies::Parents;
use crate::insight::run::carries_tag;
use crate::model::filter::Scope;
use crate::model::job::{Job, Tally};
use crate::model::units::MINUTE;
use crate::plan::run::JournalEvent;
use crate::query::schedule::{Pace, Timing, Want};
use crate::query::store::Store;
use crate::query::{Answer, Query};
use crate::session::poller::Poller;
use crate::source::oar;

/// A job in doubt is looked for in this many readings of the queue, this far apart.
pub(super) const LOOKS: u32 = 4;
pub(super) const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const LONGEST_SEARCH: Duration = Duration::from_secs(120);

impl Submission {
    /// `None` unless all of them could be read.
    pub async fn own_jobs(&self) -> Option<Vec<Job>> {
        if !self.prepared.plan.has_slurm_jobs() {
            return oar::jobs_of(&self.source.user.name, self.source.clock.now()).await.ok();
        }
        let mut store = Store::default();
        self.source.fetch(&mut store, [Query::Jobs(Scope::Mine)]).await;
        store.jobs(&Scope::Mine).filter(|jobs| jobs.broken_rows == 0).map(|jobs| jobs.rows.clone())
    }

    /// A job of OAR's has no tag, but its script has a name of its own.
    pub(super) async fn look_for(&self, tag: &str, script: &Path) -> Result<u32> {
        let clock = &self.source.clock;
        let (end, mut looks) = (clock.uptime() + LONGEST_SEARCH, 0);
        let is_it = |job: &&Job| {
            let command = job.detail.as_ref().and_then(|detail| detail.command.as_deref());
            carries_tag(job, tag) || command.map(Path::new) == Some(script)
        };
        while looks < LOOKS && clock.uptime() < end {
            if let Some(jobs) = self.own_jobs().await {
                if let Some(job) = jobs.iter().find(is_it) {
                    return Ok(job.id.base);
                }
                looks += 1;
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        if looks < LOOKS {
            bail!("the queue cannot be read, so the job may have gone in");
        }
        bail!("no such job has appeared")
    }

    /// Returns when the user has fewer jobs in the queue, or after a minute, since others may fill the
    /// limit; but not while the queue cannot be read.
    pub async fn await_room(&mut self, timing: Timing) -> Result<()> {
        let (clock, wants) = (&self.source.clock, [Want(Query::Jobs(Scope::Mine), Pace::Always)]);
        let mut poller = Poller::new(self.source.clone(), timing);
        let (began, mut before) = (clock.uptime(), None);
        let freed = 'waiting: loop {
            self.attempt.commit(&JournalEvent::Waiting)?;
            let next_sign_of_life = clock.uptime() + 2 * MINUTE;
            while let Some(update) = poller.next(&wants, next_sign_of_life).await {
                let Ok(Answer::Jobs(jobs)) = update.answered.result else { continue };
                let now = jobs.rows.iter().collect::<Tally>().unfinished();
                if let Some(before) = before.replace(now)
                    && (now < before || now == 0 || clock.uptime() >= began + MINUTE)
                {
                    break 'waiting before.saturating_sub(now);
                }
            }
        };
        self.room = freed.max(1) as usize;
        // Slurm soon forgets a parent that has ended meanwhile.
        if !self.prepared.after.is_empty()
            && let Ok(parents) =
                Parents::find(&self.source, &self.prepared.plan.settings.after).await
        {
            self.prepared.after = parents.unfinished()?;
        }
        Ok(())
    }
}
