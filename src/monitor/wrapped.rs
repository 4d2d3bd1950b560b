//! The totals in the commands of jobs from `sbatch --wrap`, whose scripts only the controller has.

use std::collections::HashMap;
use std::time::Duration;

use crate::insight::health::totals;
use crate::model::digest::StatedTotals;
use crate::model::job::Job;
use crate::model::units::{MINUTE, Timestamp};
use crate::query::Query;

const CALLS_IN_A_MINUTE: usize = 8;

/// What the scripts that have been asked for said. The tasks of an array share one.
#[derive(Debug, Default)]
pub struct WrappedScripts {
    totals: HashMap<(u32, Option<Timestamp>), StatedTotals>,
    /// When the calls of the last minute were answered, on the steady clock.
    answered: Vec<Duration>,
}

impl WrappedScripts {
    pub fn totals(&self, job: &Job) -> Option<StatedTotals> {
        self.totals.get(&(job.id.base, job.submitted)).copied()
    }

    /// Gives the next script to ask for, of jobs whose logs lack a total, if one may be asked for now.
    pub fn next<'a>(
        &self,
        mut jobs: impl Iterator<Item = &'a Job>,
        steady: Duration,
    ) -> Option<Query> {
        if self.answered.iter().filter(|at| **at + MINUTE > steady).count() >= CALLS_IN_A_MINUTE {
            return None;
        }
        let is_wrapped =
            |job: &Job| job.detail.as_ref().is_some_and(|detail| detail.command.is_none());
        let job = jobs.find(|job| is_wrapped(job) && self.totals(job).is_none())?;
        Some(Query::Script(job.raw_id))
    }

    /// Takes a job's script. One that could not be read is not asked for again.
    pub fn take(&mut self, job: &Job, script: Option<&str>, steady: Duration) {
        let found = script.map(|text| totals::in_command(text, job.id.is_array()));
        self.totals.insert((job.id.base, job.submitted), found.unwrap_or_default());
        self.answered.retain(|at| *at + MINUTE > steady);
        self.answered.push(steady);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn each_script_is_asked_for_once_and_only_a_few_in_a_minute() {
        let wrapped =
            |id: u32| Job { detail: Some(Box::default()), raw_id: id, ..job(&id.to_string(), "R") };
        let jobs: Vec<Job> = (1..=10).map(wrapped).collect();
        let mut scripts = WrappedScripts::default();
        let mut asked_at = |steady| {
            let mut calls = 0;
            while let Some(Query::Script(id)) = scripts.next(jobs.iter(), steady) {
                scripts.take(&jobs[id as usize - 1], None, steady);
                calls += 1;
            }
            calls
        };
        assert_eq!(
            [0, 30, 60, 120].map(|seconds| asked_at(Duration::from_secs(seconds))),
            [8, 0, 2, 0]
        );
    }
}
