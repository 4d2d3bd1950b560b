//! Who holds how much?

use std::cmp::Reverse;
use std::sync::Arc;

use super::{ChosenJobs, Finding, matching};
use crate::insight::users::{self, Holder, Holders};
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Filter;
use crate::model::job::Job;
use crate::model::limits::FairShare;
use crate::model::listing::Listing;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{Failure, Query};

/// What users and accounts hold, and the asker's own fair share.
#[derive(Debug)]
pub struct Holdings {
    jobs: ChosenJobs,
    pub fair_share: Result<Arc<Listing<FairShare>>, Failure>,
}

impl Holdings {
    pub fn by_user(&self) -> Vec<Holder<'_>> {
        users::by_user(&self.jobs.rows())
    }

    pub fn by_account(&self) -> Vec<Holder<'_>> {
        users::by_account(&self.jobs.rows())
    }

    /// The unfinished jobs of one of them: those that run first, and then the largest.
    pub fn jobs_of(&self, holders: Holders, name: &str) -> Vec<&Job> {
        let mut jobs = self.jobs.rows();
        jobs.retain(|job| !job.is_finished() && holders.name_of(job) == name);
        jobs.sort_by_key(|job| (job.phase(), Reverse((job.resources.gpus, job.resources.cpus))));
        jobs
    }
}

/// Adds up the jobs that a filter matches: everyone's, unless it names their owners.
pub fn users(filter: &Filter, readings: &Readings<'_>) -> Result<Finding<Holdings>, Failure> {
    let jobs = matching(&filter.of_everyone_by_default(), readings);
    let fair_share = readings.shared(Query::FairShare);
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let jobs = jobs?;
    let unreadable = jobs.listing().unreadable();
    let mut finding = Finding { value: Holdings { jobs, fair_share }, warnings: Vec::new() };
    finding.warn_of_unreadable(unreadable, "squeue");
    if settings.is_some_and(|site| site.private_jobs) {
        finding.warnings.push(format!("others are missing: {PRIVATE_JOBS}"));
    }
    Ok(finding)
}
