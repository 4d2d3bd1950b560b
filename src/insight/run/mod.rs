//! Where each job of a run stands: the journal says what was submitted, and the queue, accounting
//! and the kept outcomes, in that order, say what became of it.

pub mod graph;
mod item;
mod outcome;
mod records;
mod rows;
mod scaling;
mod starved;
mod status;
mod submitted;
mod tag;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

pub use self::item::{RunItem, Standing};
use self::records::RunRecords;
pub use self::scaling::{Scaling, scaling};
pub use self::starved::MoreResources;
pub use self::status::RunStatus;
use self::submitted::{SentJob, Submissions};
pub use self::tag::{carries_tag, run_of};
use crate::model::cluster::ClusterSettings;
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::plan::run::Run;
use crate::query::NoAnswer;
use crate::query::readings::Readings;
use crate::query::{Failure, FailureKind, JournalReading};
use crate::query::{Local, Query};

/// The queue keeps a finished job for five minutes by default, so a younger submission would show there.
const STILL_IN_QUEUE: Duration = Duration::from_secs(240);

/// A spec, and a point of its grid.
pub type Slot = (usize, Option<u32>);

/// Reads a run's journal. A run that does not exist is a bad request.
pub fn load<'a>(id: &str, readings: &Readings<'a>) -> Result<&'a Run, NoAnswer> {
    let message =
        match readings.require::<JournalReading>(Query::Local(Local::Run(id.to_owned())))? {
            Ok(run) => return Ok(run),
            Err(message) => message.clone(),
        };
    let ids = readings.need::<Vec<String>>(Query::Local(Local::Runs));
    if ids.is_some_and(|ids| ids.iter().any(|own| own == id)) {
        return Err(Failure { kind: FailureKind::Setup, message }.into());
    }
    Err(BadRequest::from(message).into())
}

/// Finds where each job of a run stands. It fails if the queue cannot be read: without it, a job
/// that runs could be taken for one that is gone.
pub fn status(run: &Run, readings: &Readings<'_>) -> Result<RunStatus, NoAnswer> {
    let mut status = RunStatus {
        run: run.clone(),
        read: readings.now,
        items: Vec::new(),
        unsettled: Vec::new(),
        held: HashMap::new(),
        new_outcomes: Vec::new(),
    };
    if !run.header.plan.has_slurm_jobs() {
        return Ok(status);
    }
    let queue = queue_of(run, readings)?;
    let submissions =
        Submissions::read(run, |tag, time| tag::search(tag, time, run, queue, readings));
    let records = RunRecords::gather(run, &submissions, &queue.rows, readings);

    for slot @ (spec, point) in submissions.slots(&run.header.plan) {
        let sent = submissions.latest.get(&slot);
        let standing = match sent {
            None => Standing::NotSubmitted,
            Some(SentJob { id: None, .. }) => Standing::InDoubt,
            Some(sent @ SentJob { id: Some(id), .. }) => {
                let evidence = records.about(id, sent);
                let job = evidence.job(id, sent, readings.me);
                if let Some(outcome) = evidence.new_outcome(&job) {
                    status.new_outcomes.push(outcome);
                }
                Standing::Submitted(Box::new(job))
            }
        };
        let turn = sent.map_or(0, |sent| sent.turn);
        status.items.push(RunItem { spec, point, standing, turn, skipped_for: None });
    }
    status.mark_skipped();

    status.unsettled = submissions.unsettled;
    status.held = submissions.held;
    let is_unfinished = |id| queue.rows.iter().any(|job| job.id.base == id && !job.is_finished());
    status.held.retain(|_, id| is_unfinished(*id));
    Ok(status)
}

/// Reads the user's jobs, unless the run is on another cluster, where its ids mean other jobs.
fn queue_of<'a>(run: &Run, readings: &Readings<'a>) -> Result<&'a Listing<Job>, NoAnswer> {
    // This is asked for first, so that one round fetches both.
    let cluster = readings.need::<ClusterSettings>(Query::Settings);
    let queue = readings.require::<Listing<Job>>(Query::Jobs(Scope::Mine))?;
    let home = &run.header.plan.cluster;
    if cluster.is_some_and(|cluster| cluster.name != *home) {
        return Err(bad_request!("run {} is on the cluster {home}; add -M {home}", run.id)
            .of_option("clusters")
            .into());
    }
    Ok(queue)
}

/// Gives the run's id and the reason, for a job of one of the user's pipelines that was skipped.
pub fn skipped_in(job: &Job, readings: &Readings<'_>) -> Option<(String, String)> {
    let id = run_of(job)?;
    let run = load(id, readings).ok().filter(|run| run.header.plan.pipeline().is_some())?;
    let status = status(run, readings).ok()?;
    let item =
        status.items.iter().find(|item| item.job().is_some_and(|own| job.id.includes(&own.id)))?;
    Some((id.to_owned(), status.why_skipped(item)?))
}
