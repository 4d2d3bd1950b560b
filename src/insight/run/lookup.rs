//! What a run knows of one of its jobs, for a question that begins with the job.

use std::time::Duration;

use super::{RunItem, RunStatus, SbatchCall, calls, load, status};
use crate::model::identity::{is_same, run_of};
use crate::model::job::Job;
use crate::query::NoAnswer;
use crate::query::readings::Readings;

/// The calls in a run's journal that made a job with this id on this cluster, or may have.
pub fn calls_that_made(
    id: u32,
    run: &str,
    cluster: &str,
    readings: &Readings<'_>,
) -> Result<Vec<SbatchCall>, NoAnswer> {
    let run = load(run, readings)?;
    if run.header.plan.cluster != cluster || !run.header.plan.has_slurm_jobs() {
        return Ok(Vec::new());
    }
    let mut calls = calls::read(run, readings.me);
    calls.retain(|call| call.job.id.base == id || !call.is_journalled);
    Ok(calls)
}

/// What its run knows of a job that Slurm's own record shows as skipped.
pub enum Skip {
    /// `why` says what became of its parent, as in `fit failed`.
    Because { run: String, why: String },
    /// This user had cancelled it. Since 24.11, a restart of the controller wipes that from accounting.
    CancelledBy(u32),
}

/// Says why a job shows as skipped, if it is of one of the user's pipelines.
pub fn skipped_in(job: &Job, readings: &Readings<'_>) -> Option<Skip> {
    let id = run_of(job)?;
    let run = load(id, readings).ok().filter(|run| run.header.plan.pipeline().is_some())?;
    let status = status(run, readings).ok()?;
    let item = item_of(job, &status)?;
    if let Some(uid) = item.job()?.cancelled_by
        && !item.is_skipped()
    {
        return Some(Skip::CancelledBy(uid));
    }
    Some(Skip::Because { run: id.to_owned(), why: status.why_skipped(item)? })
}

/// Gives the time limit that a job of one of the user's runs was launched with.
pub fn time_asked_for(job: &Job, readings: &Readings<'_>) -> Option<Duration> {
    let run = load(run_of(job)?, readings).ok()?;
    let status = status(run, readings).ok()?;
    let item = item_of(job, &status)?;
    // A later attempt may have changed the specs, and a spec without a time of its own has the partition's.
    let plan = &status.run.header.plan;
    if status.run.attempts > 1 || plan.settings.time.is_none() {
        return None;
    }
    Some(plan.specs[item.spec].time?.duration())
}

fn item_of<'a>(job: &Job, status: &'a RunStatus) -> Option<&'a RunItem> {
    let is_its = |own: &Job| job.id.includes(&own.id) && is_same(own, job);
    status.items.iter().find(|item| item.job().is_some_and(is_its))
}
