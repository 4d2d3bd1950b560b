//! Counts jobs by how they stand.

use super::Job;
use crate::model::state::{JobState, Phase};

const PHASES: usize = 6;

/// Where a tally keeps its count for a phase.
fn slot(phase: Phase) -> usize {
    match phase {
        Phase::Running => 0,
        Phase::Waiting => 1,
        Phase::Unrecognised => 2,
        Phase::Failed => 3,
        Phase::Unknown => 4,
        Phase::Completed => 5,
    }
}

/// Jobs counted by phase, an array by its tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Tally {
    by_phase: [u64; PHASES],
    /// Those of each phase that were skipped. They count as neither cancelled nor lost.
    skipped: [u64; PHASES],
    /// Those of the failed jobs that were cancelled.
    pub cancelled: u64,
    /// Those of the failed jobs that were lost before they started.
    pub lost: u64,
}

/// What one row adds to a tally.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub phase: Phase,
    count: u32,
    cancelled: bool,
    lost: bool,
    skipped: bool,
}

impl From<&Job> for Count {
    fn from(job: &Job) -> Self {
        Self {
            phase: job.phase(),
            count: job.id.job_count(),
            cancelled: job.state == JobState::Cancelled,
            lost: job.state == JobState::Lost,
            skipped: job.is_skipped(),
        }
    }
}

impl Tally {
    pub fn add(&mut self, Count { phase, count, cancelled, lost, skipped }: Count) {
        self.by_phase[slot(phase)] += u64::from(count);
        if skipped {
            self.skipped[slot(phase)] += u64::from(count);
        } else if cancelled {
            self.cancelled += u64::from(count);
        } else if lost {
            self.lost += u64::from(count);
        }
    }

    pub fn get(&self, phase: Phase) -> u64 {
        self.by_phase[slot(phase)]
    }

    /// The jobs that failed, and were not cancelled, lost or skipped.
    pub fn failed(&self) -> u64 {
        self.get(Phase::Failed) - self.skipped[slot(Phase::Failed)] - self.cancelled - self.lost
    }

    /// The jobs that left the queue, of which not even a run's graph tells how.
    pub fn unknown(&self) -> u64 {
        self.get(Phase::Unknown) - self.skipped[slot(Phase::Unknown)]
    }

    pub fn skipped(&self) -> u64 {
        self.skipped.iter().sum()
    }

    pub fn total(&self) -> u64 {
        self.by_phase.iter().sum()
    }

    pub fn unfinished(&self) -> u64 {
        self.get(Phase::Running) + self.get(Phase::Waiting) + self.get(Phase::Unrecognised)
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut all = Self::default();
        for tally in tallies {
            for slot in 0..PHASES {
                all.by_phase[slot] += tally.by_phase[slot];
                all.skipped[slot] += tally.skipped[slot];
            }
            all.cancelled += tally.cancelled;
            all.lost += tally.lost;
        }
        all
    }
}

impl<'a> Extend<&'a Job> for Tally {
    fn extend<I: IntoIterator<Item = &'a Job>>(&mut self, jobs: I) {
        for job in jobs {
            self.add(job.into());
        }
    }
}

impl<'a> FromIterator<&'a Job> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a Job>>(jobs: I) -> Self {
        let mut tally = Self::default();
        tally.extend(jobs);
        tally
    }
}
