//! The retry to suggest for a run's jobs that ran out of time or memory.

use std::fmt;

use super::RunStatus;
use crate::insight::efficiency::{self, Suggestion};
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::text::plural;

/// A retry with more time or memory.
pub struct MoreResources {
    /// How many jobs ran out.
    jobs: u64,
    pub command: String,
}

impl MoreResources {
    pub fn of(status: &RunStatus) -> Option<Self> {
        let is_starved =
            |job: &&Job| matches!(job.state, JobState::Timeout | JobState::OutOfMemory);
        let starved: Vec<&Job> = status.jobs().filter(is_starved).collect();
        let each: Vec<Suggestion> =
            starved.iter().map(|job| efficiency::of(job).suggestion).collect();
        let mut time = each.iter().filter_map(|suggestion| suggestion.time).max();
        if time.is_none() && starved.iter().any(|job| job.state == JobState::Timeout) {
            let limits = status.run.header.plan.specs.iter().filter_map(|spec| spec.time);
            time = limits.max().map(|longest| longest.duration() * 2);
        }
        let memory = each.iter().filter_map(|suggestion| suggestion.memory).max();
        let options = Suggestion { time, memory, cpus: None }.options();
        if options.is_empty() {
            return None;
        }
        let command = format!("slurmtop retry {} {options}", status.run.id);
        Some(Self { jobs: starved.len() as u64, command })
    }
}

impl fmt::Display for MoreResources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ran out of time or memory; consider: {}",
            plural(self.jobs, "job"),
            self.command
        )
    }
}
