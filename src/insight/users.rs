//! Who holds how much, and what they have waiting.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::model::job::Job;
use crate::model::state::Phase;

/// What some jobs hold, or ask for, between them. It sorts by GPUs first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct HeldTotal {
    pub gpus: u64,
    pub cpus: u64,
    pub jobs: u64,
}

impl HeldTotal {
    /// Adds a row, which for an array stands for each of its tasks.
    fn add(&mut self, job: &Job) {
        let count = u64::from(job.id.job_count());
        self.jobs += count;
        self.gpus += count * u64::from(job.resources.gpus.unwrap_or(0));
        self.cpus += count * u64::from(job.resources.cpus.unwrap_or(0));
    }
}

/// A user or an account, with the sums of its jobs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder<'a> {
    pub name: &'a str,
    pub running: HeldTotal,
    pub waiting: HeldTotal,
}

/// By whom jobs are grouped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holders {
    Users,
    Accounts,
}

impl Holders {
    /// Jobs without an account are under the empty name.
    pub fn name_of(self, job: &Job) -> &str {
        match self {
            Self::Users => &job.user,
            Self::Accounts => job.account.as_deref().unwrap_or_default(),
        }
    }
}

/// Sums the jobs of each user, the largest holder first.
pub fn by_user<'a>(jobs: &[&'a Job]) -> Vec<Holder<'a>> {
    grouped(jobs, Holders::Users)
}

/// Sums the jobs of each account, the largest first.
pub fn by_account<'a>(jobs: &[&'a Job]) -> Vec<Holder<'a>> {
    grouped(jobs, Holders::Accounts)
}

fn grouped<'a>(jobs: &[&'a Job], by: Holders) -> Vec<Holder<'a>> {
    let mut holders: HashMap<&str, Holder<'a>> = HashMap::new();
    for job in jobs.iter().filter(|job| matches!(job.phase(), Phase::Running | Phase::Waiting)) {
        let name = by.name_of(job);
        let holder = holders.entry(name).or_insert(Holder {
            name,
            running: HeldTotal::default(),
            waiting: HeldTotal::default(),
        });
        if job.phase() == Phase::Running {
            holder.running.add(job);
        } else {
            holder.waiting.add(job);
        }
    }
    let mut holders: Vec<Holder<'a>> = holders.into_values().collect();
    holders.sort_by_key(|holder| (Reverse((holder.running, holder.waiting)), holder.name));
    holders
}
