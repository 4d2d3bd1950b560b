//! Readings about the cluster as a whole, and about the person looking at it.

use std::cmp::Reverse;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;

use super::job::Job;
use super::policy::DefaultMemory;
use super::state::Phase;
use super::units::{Bytes, Limit, Timestamp};

/// A user of the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
}

/// The parts of Slurm's configuration that change what can be shown or asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterSettings {
    pub name: String,
    /// The site hides other users' jobs, so the queue that shows is not all of it.
    pub private_jobs: bool,
    pub has_gpus: bool,
    /// Accounting tracks GPUs of every type, and not only some by name.
    pub accounts_for_gpus: bool,
    /// The site gathers what jobs use.
    pub measures_jobs: bool,
    pub enforces_limits: bool,
    pub enforces_associations: bool,
    /// A plugin of the site's sees each job as it goes in, and may refuse or change it.
    pub has_submit_filter: bool,
    pub schedules_memory: bool,
    pub default_memory: DefaultMemory,
    /// For partitions that set none.
    pub most_memory_per_cpu: Option<Bytes>,
    /// Slurm hands out nodes, and not their cores.
    pub selects_whole_nodes: bool,
    /// How far a job may run past its time limit.
    pub overtime: Option<Limit>,
    /// The most tasks in one array, which are numbered from 0.
    pub largest_array: u32,
    /// When the controller last started.
    pub booted: Option<Timestamp>,
    /// How long the queue keeps a job that has ended, at least.
    pub keeps_jobs_for: Duration,
    /// The most jobs that the controller holds, those that have just ended included.
    pub most_jobs: Option<u32>,
}

impl ClusterSettings {
    pub fn has_untracked_gpus(&self) -> bool {
        self.has_gpus && !self.accounts_for_gpus
    }
}

/// The jobs that wait in each partition. A job that names several counts in each.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Backlog(HashMap<CompactString, WaitingLine>);

/// The jobs that wait in one partition.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
struct WaitingLine {
    waiting: u64,
    /// The rows that wait only for room. Once sorted, they are in the order of their ids.
    contenders: Vec<Contender>,
    /// The number of jobs that those rows stand for.
    contending: u64,
    earliest_start: Option<Timestamp>,
}

/// A row of the queue that waits only for room.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Contender {
    priority: u32,
    id: u32,
    /// The row's own jobs until the line is sorted, and from then on the jobs ahead of it. One field
    /// serves for both, since a line may have 100,000 rows.
    jobs: u64,
}

impl WaitingLine {
    fn add(&mut self, job: &Job) {
        let jobs = u64::from(job.id.job_count());
        self.waiting += jobs;
        if !job.waits_for_room() {
            return;
        }
        let priority = job.priority.unwrap_or(0);
        self.contenders.push(Contender { priority, id: job.id.base, jobs });
        if let Some(start) = job.expected_start
            && self.earliest_start.is_none_or(|earliest| start < earliest)
        {
            self.earliest_start = Some(start);
        }
    }

    /// Counts the jobs ahead of each contender, and then orders the contenders for look-up by id.
    fn sort(&mut self) {
        self.contenders.sort_unstable_by_key(|row| (Reverse(row.priority), row.id, row.jobs));
        for contender in &mut self.contenders {
            let own = contender.jobs;
            contender.jobs = self.contending;
            self.contending += own;
        }
        self.contenders.sort_by_key(|row| row.id);
    }
}

impl Backlog {
    /// Counts a job, if it is waiting.
    pub fn add(&mut self, job: &Job) {
        if job.phase() != Phase::Waiting {
            return;
        }
        for partition in job.partitions() {
            self.0.entry(partition.into()).or_default().add(job);
        }
    }

    /// Works out each job's place in line. Call it once, after every job has been added.
    pub fn sorted(mut self) -> Self {
        for line in self.0.values_mut() {
            line.sort();
        }
        self
    }

    pub fn of(jobs: &[Job]) -> Self {
        let mut backlog = Self::default();
        for job in jobs {
            backlog.add(job);
        }
        backlog.sorted()
    }

    pub fn waiting_in(&self, partition: &str) -> u64 {
        self.0.get(partition).map_or(0, |line| line.waiting)
    }

    /// Counts the jobs that would take room as soon as there is some. Those that are held, or at a
    /// limit, would not.
    pub fn contending_in(&self, partition: &str) -> u64 {
        self.0.get(partition).map_or(0, |line| line.contending)
    }

    /// Slurm's earliest estimate of a start, among the jobs that wait only for room.
    pub fn earliest_start_in(&self, partition: &str) -> Option<Timestamp> {
        self.0.get(partition)?.earliest_start
    }

    /// Counts the jobs ahead of this one, or gives `None` if it was not in line when the backlog
    /// was read.
    pub fn ahead_of(&self, job: &Job, partition: &str) -> Option<u64> {
        let contenders = &self.0.get(partition)?.contenders;
        let first = contenders.partition_point(|row| row.id < job.id.base);
        contenders.get(first).filter(|row| row.id == job.id.base).map(|row| row.jobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::reason::Reason;
    use crate::testing::job;

    #[test]
    fn only_jobs_that_wait_for_room_are_ahead() {
        let waiting = |id, priority, reason| Job {
            priority: Some(priority),
            reason: Reason::read(reason),
            ..job(id, "PD")
        };
        let mine = waiting("5", 50, "Priority");
        let others = [
            waiting("9_[1-3]", 60, "Resources"),
            waiting("2", 90, "Dependency"),
            waiting("4", 50, "Priority"),
            waiting("6", 50, "Priority"),
        ];
        let backlog = Backlog::of(&[&others[..], std::slice::from_ref(&mine)].concat());
        assert_eq!(
            (
                backlog.ahead_of(&mine, "gpu"),
                backlog.contending_in("gpu"),
                backlog.waiting_in("gpu")
            ),
            (Some(4), 6, 7)
        );
    }
}
