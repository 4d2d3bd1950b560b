//! Readings about the cluster as a whole, and about the person looking at it.

use std::cmp::Reverse;

use compact_str::CompactString;
use foldhash::HashMap;

use super::job::Job;
use super::policy::DefaultMemory;
use super::state::Phase;
use super::units::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterSettings {
    pub name: String,
    /// The site hides other users' jobs, so the queue that shows is not all of it.
    pub private_jobs: bool,
    pub has_gpus: bool,
    /// It tracks GPUs of every type, and not only some by name.
    pub accounts_for_gpus: bool,
    /// The site gathers what jobs use.
    pub measures_jobs: bool,
    pub enforces_limits: bool,
    pub enforces_associations: bool,
    pub schedules_memory: bool,
    pub default_memory: DefaultMemory,
    /// The most tasks in one array, which are numbered from 0.
    pub largest_array: u32,
}

impl ClusterSettings {
    pub fn has_untracked_gpus(&self) -> bool {
        self.has_gpus && !self.accounts_for_gpus
    }
}

/// The jobs that wait in each partition. A job that names several counts in each.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Backlog(HashMap<CompactString, WaitingLine>);

#[derive(Debug, Clone, PartialEq, Eq, Default)]
struct WaitingLine {
    waiting: u64,
    /// Those that wait only for room, by id, each with the number of jobs ahead of it.
    contenders: Vec<(Rank, u64)>,
    contending: u64,
    earliest_start: Option<Timestamp>,
}

type Rank = (Reverse<u32>, u32);

fn rank(job: &Job) -> Rank {
    (Reverse(job.priority.unwrap_or(0)), job.id.base)
}

impl Backlog {
    pub fn add(&mut self, job: &Job) {
        if job.phase() != Phase::Waiting {
            return;
        }
        for partition in job.partitions() {
            let line = self.0.entry(partition.into()).or_default();
            line.waiting += u64::from(job.id.job_count());
            if job.waits_for_room() {
                line.contenders.push((rank(job), job.id.job_count().into()));
                line.earliest_start =
                    line.earliest_start.into_iter().chain(job.expected_start).min();
            }
        }
    }

    /// To be called once every job has been added.
    pub fn sorted(mut self) -> Self {
        for line in self.0.values_mut() {
            line.contenders.sort_unstable();
            for (_, count) in &mut line.contenders {
                line.contending += std::mem::replace(count, line.contending);
            }
            line.contenders.sort_by_key(|((_, base), _)| *base);
        }
        self
    }

    pub fn of(jobs: &[Job]) -> Self {
        let mut backlog = Self::default();
        jobs.iter().for_each(|job| backlog.add(job));
        backlog.sorted()
    }

    pub fn waiting_in(&self, partition: &str) -> u64 {
        self.0.get(partition).map_or(0, |line| line.waiting)
    }

    /// Jobs that would take room as soon as there is some: not those that are held, or at a limit.
    pub fn contending_in(&self, partition: &str) -> u64 {
        self.0.get(partition).map_or(0, |line| line.contending)
    }

    /// Slurm's earliest estimate for any of them.
    pub fn earliest_start_in(&self, partition: &str) -> Option<Timestamp> {
        self.0.get(partition)?.earliest_start
    }

    /// `None` if the job was not in line when this was read.
    pub fn ahead_of(&self, job: &Job, partition: &str) -> Option<u64> {
        let contenders = &self.0.get(partition)?.contenders;
        let first = contenders.partition_point(|((_, base), _)| *base < job.id.base);
        contenders.get(first).filter(|((_, base), _)| *base == job.id.base).map(|(_, ahead)| *ahead)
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
