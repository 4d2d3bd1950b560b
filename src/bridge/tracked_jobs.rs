//! What is known of the jobs that the package has submitted, and what to ask about them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::monitor::ledger::Ledger;
use crate::monitor::rest::Rest;
use crate::plan::dask::Manager;
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Payload, Query};

/// The jobs that one scheduler has been given, each as it was last seen.
#[derive(Default)]
pub struct TrackedJobs {
    pub jobs: HashMap<JobId, Job>,
    /// Submitted at these times, and not yet covered by a reading of the queue.
    unseen: Vec<(Job, Duration)>,
    /// The numbers of their ids. One row of the queue may stand for many tasks of an array.
    bases: HashSet<u32>,
    /// The numbers in the queue, where even a finished job can be requeued.
    queued: HashSet<u32>,
    ledger: Ledger,
    rest: Rest,
    settings: Option<Arc<ClusterSettings>>,
    /// Why they may be out of date.
    pub trouble: Option<String>,
}

impl TrackedJobs {
    pub fn expect(&mut self, job: Job, now: Duration) {
        self.jobs.insert(job.id.clone(), job.clone());
        self.bases.insert(job.id.base);
        self.unseen.push((job, now));
    }

    pub fn can_change(&self, id: &JobId) -> bool {
        self.queued.contains(&id.base) || self.jobs.get(id).is_some_and(|job| !job.is_finished())
    }

    /// What to poll. Unless Python is asking, the queue is read slowly, and only while some job is
    /// unfinished.
    pub fn wants(&self, manager: Manager, is_asked: bool) -> Vec<Want> {
        let is_in_flux = !self.unseen.is_empty() || !self.ledger.is_settled();
        let pace = if !is_asked {
            Pace::Minutely
        } else if is_in_flux || manager == Manager::Oar {
            Pace::Always
        } else {
            self.rest.pace(self.settings.as_deref())
        };
        let mut unfinished: Vec<JobId> =
            self.jobs.values().filter(|job| !job.is_finished()).map(|job| job.id.clone()).collect();
        let mut wants = Vec::new();
        match manager {
            // OAR never forgets a job, and never runs one again.
            Manager::Oar if !unfinished.is_empty() => {
                unfinished.sort_by_key(JobId::key);
                wants.push(Want(Query::OarJobs(Scope::Jobs(unfinished)), pace));
            }
            Manager::Slurm if is_asked || !unfinished.is_empty() => {
                wants.push(Want(Query::Jobs(Scope::Mine), pace));
                wants.extend(self.rest.wants());
            }
            Manager::Oar | Manager::Slurm => {}
        }
        let sought = self.ledger.sought();
        if !sought.is_empty() {
            wants.push(Want(Query::Outcomes(sought), pace));
        }
        wants
    }

    pub fn apply(&mut self, Update { query, answered, .. }: Update, uptime: Duration) {
        let reply = answered.result.as_ref().map(Listing::<Job>::within);
        match (query, reply) {
            (Query::Settings, _) => {
                self.settings = answered.result.iter().find_map(ClusterSettings::within).cloned();
            }
            (Query::Outcomes(asked), reply) => {
                let rows = reply.map(|jobs| jobs.map_or(&[][..], |jobs| &jobs.rows));
                self.ledger.settle(&asked, rows, uptime);
            }
            (Query::OarJobs(_), Ok(Some(seen))) => {
                self.trouble = None;
                self.unseen.clear();
                self.jobs.extend(seen.rows.iter().map(|job| (job.id.clone(), job.clone())));
            }
            // A row that could not be read may be one of the jobs.
            (_, Ok(Some(queue))) if queue.broken_rows == 0 => {
                self.trouble = None;
                self.queued = queue.rows.iter().map(|job| job.id.base).collect();
                self.ledger
                    .observe(Arc::clone(queue), uptime, |job| self.bases.contains(&job.id.base));
                let followed = queue.rows.iter().filter(|job| self.bases.contains(&job.id.base));
                self.rest.observe(followed, uptime);
                let began = answered.steady.saturating_sub(answered.took + answered.age);
                let covered = self.unseen.extract_if(.., |(_, submitted)| *submitted < began);
                self.ledger.recall(covered.map(|(job, _)| job).collect(), uptime);
            }
            (_, Ok(_)) => self.trouble = Some("squeue gave rows that cannot be read".into()),
            (_, Err(failure)) => self.trouble = Some(failure.to_string()),
        }
        for row in self.ledger.known().filter(|row| self.bases.contains(&row.id.base)) {
            let ids = match row.id.tasks() {
                Some(tasks) => tasks.iter().map(|task| JobId::task(row.id.base, task)).collect(),
                None => vec![row.id.clone()],
            };
            for id in ids {
                if let Some(known) = self.jobs.get_mut(&id)
                    && is_same(known, row)
                {
                    *known = Job { id, ..row.clone() };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::state::JobState;
    use crate::query::store::Answered;
    use crate::testing::{answered, job};

    fn reply(tracked: &mut TrackedJobs, query: Query, rows: Vec<Job>, at: u64) {
        let result = Ok(Listing { rows, ..Listing::default() }.into());
        let answered = Answered { took: Duration::from_secs(2), ..answered(result, at) };
        tracked.apply(Update { query, answered, fresh_for: None }, Duration::ZERO);
    }

    #[test]
    fn a_reading_that_began_before_the_submission_says_nothing_of_the_job() {
        let mut tracked = TrackedJobs::default();
        let id = JobId::whole(7);
        tracked.expect(job("7", "PD"), Duration::from_secs(100));
        reply(&mut tracked, Query::Jobs(Scope::Mine), Vec::new(), 101);
        assert!(tracked.ledger.sought().is_empty());
        reply(&mut tracked, Query::Jobs(Scope::Mine), Vec::new(), 110);
        assert_eq!(
            (tracked.ledger.sought(), &tracked.jobs[&id].state),
            (vec![7], &JobState::Pending)
        );
        reply(&mut tracked, Query::Outcomes(vec![7]), vec![job("7", "TO")], 111);
        assert_eq!(tracked.jobs[&id].state, JobState::Timeout);
        assert!(tracked.wants(Manager::Slurm, false).is_empty());
    }
}
