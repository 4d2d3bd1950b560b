//! Who holds how much, and what they have waiting.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::model::job::Job;
use crate::model::state::Phase;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct Holding {
    pub gpus: u64,
    pub cpus: u64,
    pub jobs: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder<'a> {
    pub name: &'a str,
    pub running: Holding,
    pub waiting: Holding,
}

pub fn by_user<'a>(jobs: &[&'a Job]) -> Vec<Holder<'a>> {
    grouped(jobs, |job| &job.user)
}

/// Jobs without an account are under the empty name.
pub fn by_account<'a>(jobs: &[&'a Job]) -> Vec<Holder<'a>> {
    grouped(jobs, |job| job.account.as_deref().unwrap_or_default())
}

/// The largest holder first.
fn grouped<'a>(jobs: &[&'a Job], name_of: impl Fn(&'a Job) -> &'a str) -> Vec<Holder<'a>> {
    let mut holders: HashMap<&str, Holder<'a>> = HashMap::new();
    for job in jobs.iter().filter(|job| matches!(job.phase(), Phase::Running | Phase::Waiting)) {
        let name = name_of(job);
        let holder = holders.entry(name).or_insert(Holder {
            name,
            running: Holding::default(),
            waiting: Holding::default(),
        });
        let holding =
            if job.phase() == Phase::Running { &mut holder.running } else { &mut holder.waiting };
        let count = u64::from(job.id.job_count());
        holding.jobs += count;
        holding.gpus += count * u64::from(job.resources.gpus.unwrap_or(0));
        holding.cpus += count * u64::from(job.resources.cpus.unwrap_or(0));
    }
    let mut holders: Vec<Holder<'a>> = holders.into_values().collect();
    holders.sort_by_key(|holder| (Reverse((holder.running, holder.waiting)), holder.name));
    holders
}
