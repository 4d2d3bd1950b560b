//! The retry to suggest for a run's jobs that ran out of time or memory.

use std::fmt;

use super::{RunItem, RunStatus};
use crate::insight::efficiency::{self, Suggestion};
use crate::insight::time_out::{self, TimeOut};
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
        let is_starved = |job: &&Job| match job.state {
            JobState::Timeout => time_out::of(job) != TimeOut::Early,
            JobState::OutOfMemory => true,
            _ => false,
        };
        let starved: Vec<&Job> = status.jobs().filter(is_starved).collect();
        let asked = |item: &RunItem| Some(status.run.header.plan.specs[item.spec].time?.duration());
        let mut time = None;
        for item in &status.items {
            if let Some(job) = item.job()
                && job.state == JobState::Timeout
                && is_starved(&job)
            {
                // A limit that was lowered, and then raised, may still be less than was asked for.
                let suggested = efficiency::of(job).suggestion.time;
                let enough = suggested.or(asked(item).map(|asked| asked * 2)).max(asked(item));
                time = time.max(enough);
            }
        }
        let memory = starved.iter().filter_map(|job| efficiency::of(job).suggestion.memory).max();
        let options = Suggestion { time, memory, cpus: None, no_gpus: false }.options();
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
