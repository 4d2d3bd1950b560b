//! Names the tasks of sweeps by their parameters, which an id such as `360_16` does not tell.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::identity::{run_of, tag_of};
use crate::model::job::Job;
use crate::plan::Plan;
use crate::plan::batch::Batch;
use crate::plan::run::{JournalEvent, Run};
use crate::query::readings::Readings;

/// What some runs submitted, by the tags that their jobs carry.
#[derive(Debug, Clone, Default)]
pub struct PointNames(HashMap<String, (Arc<Plan>, Batch)>);

impl PointNames {
    pub fn of_runs<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut calls = HashMap::new();
        for run in runs {
            let plan = Arc::new(run.header.plan.clone());
            for event in &run.events {
                if let JournalEvent::Intent { tag, batch, .. } = event
                    && batch.tasks.is_some()
                    && batch.spec < plan.specs.len()
                {
                    calls.insert(tag.clone(), (Arc::clone(&plan), batch.clone()));
                }
            }
        }
        Self(calls)
    }

    /// Reads the journals of the user's tasks among these jobs.
    pub fn of_jobs(jobs: &[Job], readings: &Readings<'_>) -> Self {
        let tasks =
            jobs.iter().filter(|job| job.id.task_index().is_some() && readings.is_mine(job));
        let ids: BTreeSet<&str> = tasks.filter_map(run_of).collect();
        Self::of_runs(ids.into_iter().filter_map(|id| super::load(id, readings).ok()))
    }

    /// Gives a task's values, as in `lr=0.1 seed=2`.
    pub fn values(&self, job: &Job) -> Option<String> {
        let (plan, batch) = self.0.get(tag_of(job)?)?;
        plan.values_text(batch.spec, batch.offset.checked_add(job.id.task_index()?)?)
    }

    /// Gives a job, for showing, with its values after its name.
    pub fn named(&self, job: &Job) -> Job {
        match self.values(job) {
            Some(values) => Job { name: format!("{} {values}", job.name).into(), ..job.clone() },
            None => job.clone(),
        }
    }

    pub fn all_named(&self, jobs: &[Job]) -> Vec<Job> {
        jobs.iter().map(|job| self.named(job)).collect()
    }
}
