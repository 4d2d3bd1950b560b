//! Follows jobs to the other clusters of a federation. The cluster that such a job was submitted to
//! lists it only as revoked.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Source;
use crate::model::fate::RowIndex;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::query::reuse::Reuse;
use crate::query::{Answer, Query};

impl Source {
    /// Puts the rows of the clusters that have the jobs in place of the revoked ones.
    pub(super) async fn follow_to_siblings(
        &self,
        query: &Query,
        jobs: &mut Arc<Listing<Job>>,
        reuse: Reuse,
    ) {
        let revoked = jobs.rows.iter().filter(|job| job.state == JobState::Revoked);
        let mut owners: BTreeSet<u32> = revoked.filter_map(|job| job.uid).collect();
        if owners.is_empty() {
            return;
        }
        // Everyone's jobs on every cluster would cost too much.
        if matches!(query, Query::Jobs(Scope::Everyone) | Query::Roster { .. }) {
            owners.retain(|&owner| owner == self.user.uid);
        }
        let elsewhere = self.jobs_elsewhere(&owners, reuse).await;
        let index =
            RowIndex::of(elsewhere.rows.iter().filter(|job| job.state != JobState::Revoked));
        Arc::make_mut(jobs).rows.retain_mut(|job| {
            if job.state != JobState::Revoked {
                return true;
            }
            if let Some(row) = index.find(job, &job.id) {
                *job = row.clone();
                return true;
            }
            // If it is over, its cluster has forgotten it, and only accounting can say more.
            job.ended.is_none()
        });
    }

    /// A cluster that cannot be asked leaves its jobs revoked, which counts as unfinished.
    async fn jobs_elsewhere(&self, owners: &BTreeSet<u32>, reuse: Reuse) -> Arc<Listing<Job>> {
        let scope = match owners.first() {
            None => return Arc::default(),
            Some(&only) if owners.len() == 1 && only == self.user.uid => Scope::Mine,
            Some(_) => Scope::Users(owners.iter().map(u32::to_string).collect()),
        };
        match self.ask_backend(&Query::Siblings(scope), reuse).await.result {
            Ok(Answer::Jobs(jobs)) => jobs,
            _ => Arc::default(),
        }
    }
}
