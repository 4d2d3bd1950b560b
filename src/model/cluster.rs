//! Facts about the cluster as a whole, and about the person looking at it.

use std::collections::HashMap;

use compact_str::CompactString;

use super::job::Job;
use super::state::Phase;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    pub name: String,
    /// The site hides other users' jobs, so the queue that shows is not all of it.
    pub private_jobs: bool,
}

/// How many jobs wait in each partition. A job that names several counts in each.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Backlog(HashMap<CompactString, u64>);

impl Backlog {
    pub fn of(jobs: &[Job]) -> Self {
        let mut backlog = Self::default();
        for job in jobs.iter().filter(|job| job.phase() == Phase::Waiting) {
            backlog.add(&job.partition, job.id.job_count());
        }
        backlog
    }

    pub fn add(&mut self, partitions: &str, jobs: u32) {
        for partition in partitions.split(',') {
            *self.0.entry(partition.into()).or_default() += u64::from(jobs);
        }
    }

    pub fn waiting_in(&self, partition: &str) -> u64 {
        self.0.get(partition).copied().unwrap_or(0)
    }
}
