//! How long the user's earlier jobs of one name took.

use std::time::Duration;

use chrono::{DurationRound, TimeDelta};

use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::brief;
use crate::query::Query;
use crate::query::readings::Readings;

const LOOKED_BACK: TimeDelta = TimeDelta::days(30);
const MOST_RUNS: usize = 20;
/// The names that Slurm gives when the user has given none. Jobs that share one are not alike.
const NO_NAMES: [&str; 2] = ["wrap", "sbatch"];

/// The latest jobs of a name that completed or ran out of time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PastRuns {
    name: String,
    count: usize,
    pub longest: Duration,
    /// The longest was stopped, and would have taken more.
    is_cut_short: bool,
}

impl PastRuns {
    /// Gives `None` if there are none, or accounting cannot be read.
    pub fn of(job: &Job, readings: &Readings<'_>) -> Option<Self> {
        if !readings.is_mine(job) || NO_NAMES.contains(&job.name.as_str()) {
            return None;
        }
        // The query must be the same each time that the question is asked.
        let since = readings.now.duration_trunc(TimeDelta::days(1)).ok()? - LOOKED_BACK;
        let records =
            readings.optionally(|| readings.rows::<Job>(Query::History(Scope::Mine, since)))?;
        let mut runs: Vec<&Job> = records
            .iter()
            .filter(|run| {
                run.name == job.name && matches!(run.state, JobState::Completed | JobState::Timeout)
            })
            .collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.ended));
        runs.truncate(MOST_RUNS);
        let longest = runs.iter().max_by_key(|run| run.elapsed)?;
        Some(Self {
            name: job.name.to_string(),
            count: runs.len(),
            longest: longest.elapsed?,
            is_cut_short: longest.state == JobState::Timeout,
        })
    }

    pub fn is_more_than(&self, limit: Duration) -> bool {
        self.longest > limit || (self.is_cut_short && self.longest == limit)
    }

    /// States the record beside a time limit, with a warning if that is below it.
    pub fn beside(&self, limit: Duration) -> String {
        let Self { name, count, .. } = self;
        let longest = brief(self.longest);
        let record = match (count, self.is_cut_short) {
            (1, false) => format!("your last run of {name} took {longest}"),
            (_, false) => format!("your last {count} runs of {name} took at most {longest}"),
            (1, true) => format!("your last run of {name} timed out after {longest}"),
            (_, true) => {
                format!("one of your last {count} runs of {name} timed out after {longest}")
            }
        };
        if self.is_more_than(limit) {
            return format!("{record}, so {} may be too little", brief(limit));
        }
        record
    }
}
