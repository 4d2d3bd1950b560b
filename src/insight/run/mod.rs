//! Where each job of a run stands: the journal says what was submitted, and the queue, the kept
//! outcomes, accounting and the jobs' own marks, in that order, say what became of it.

mod calls;
mod doubt;
pub mod graph;
mod item;
mod lookup;
pub mod matrix;
mod names;
mod outcome;
mod replacement;
mod scaling;
mod starved;
mod status;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use chrono::SubsecRound;

pub use self::calls::{CallResult, SbatchCall, withdrawal};
pub use self::item::{RunItem, Standing};
pub use self::lookup::{Skip, calls_that_made, skipped_in, time_asked_for};
pub use self::names::PointNames;
use self::outcome::Evidence;
pub use self::scaling::{Scaling, scaling};
pub use self::starved::MoreResources;
pub use self::status::RunStatus;
use crate::model::cluster::ClusterSettings;
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::Scope;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::plan::run::Run;
use crate::query::readings::Readings;
use crate::query::{Failure, FailureKind, JournalReading, Local, NoAnswer, Query};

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
        calls: Vec::new(),
        displaced: HashMap::new(),
        withdrawals: Vec::new(),
        new_outcomes: Vec::new(),
    };
    if !run.header.plan.has_slurm_jobs() {
        return Ok(status);
    }
    let queue = queue_of(run, readings)?;
    let mut calls = calls::read(run, readings.me);
    for call in calls.iter_mut().filter(|call| !call.is_journalled) {
        call.settle(doubt::search(call, run, queue, readings));
    }
    note_undone_releases(&mut calls, queue, readings);
    let mut tries = calls::latest_tries(&run.header.plan, &calls);
    let old_tries = replacement::old_tries(&run.header.plan, &calls, &tries);
    let evidence =
        Evidence::gather(run, &calls, tries.values().chain(old_tries.values()), queue, readings);
    replacement::weigh(&mut status, &mut tries, old_tries, &evidence);
    for slot @ (spec, point) in calls::slots(&run.header.plan, &tries) {
        let mut item =
            RunItem { spec, point, standing: Standing::NotSubmitted, turn: 0, skipped_for: None };
        if let Some(latest) = tries.get(&slot) {
            item.turn = latest.call.turn;
            item.standing = Standing::InDoubt;
            if let Some(id) = latest.id() {
                let job = evidence.job(&id, latest);
                status.new_outcomes.extend(evidence.new_outcome(&job, latest.call));
                item.standing = Standing::Submitted(Box::new(job));
            }
        }
        status.items.push(item);
    }
    status.calls = calls;
    status.mark_skipped();
    Ok(status)
}

/// A controller that crashes just after a release comes back with the jobs held again.
fn note_undone_releases(calls: &mut [SbatchCall], queue: &Listing<Job>, readings: &Readings<'_>) {
    let booted =
        readings.need::<ClusterSettings>(Query::Settings).and_then(|cluster| cluster.booted);
    let Some(booted) = booted else { return };
    let is_held =
        |job: &&Job| !job.is_finished() && job.reason.as_ref().is_some_and(Reason::is_users_hold);
    let held: HashMap<u32, &Job> =
        queue.rows.iter().filter(is_held).map(|job| (job.id.base, job)).collect();
    for call in
        calls.iter_mut().filter(|call| call.went_in_held && call.asked.trunc_subsecs(0) <= booted)
    {
        call.awaits_release |=
            held.get(&call.job.id.base).is_some_and(|row| is_same(&call.job, row));
    }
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
