//! How naming one job, and `--again`, change what a retry takes.

use std::collections::HashSet;

use super::RetryChoice;
use super::choice::RetryReason;
use crate::insight::run::{CallResult, RunItem, RunStatus, SbatchCall, Slot};
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::scheduler::slurm::control;
use crate::text::plural;

/// The items of a run that a retry is about.
pub struct RetryScope<'a> {
    status: &'a RunStatus,
    again: bool,
    named: Option<Named<'a>>,
    has_ended: bool,
}

/// The job that the user named.
struct Named<'a> {
    id: &'a JobId,
    call: &'a SbatchCall,
    slots: HashSet<Slot>,
}

impl<'a> RetryScope<'a> {
    pub fn of(status: &'a RunStatus, choice: &'a RetryChoice) -> Result<Self, BadRequest> {
        let mut scope = Self { status, again: choice.again, named: None, has_ended: true };
        if let Some(job) = &choice.job {
            let run = &status.run.id;
            let call = status.calls.iter().find(|call| call.tag == job.tag);
            let Some(call) = call.filter(|call| call.result == CallResult::Made(job.id.base))
            else {
                return Err(bad_request!(
                    "it was withdrawn from run {run}; `slurmtop retry {run}` sends what that lacks"
                ));
            };
            let is_named = |task: Option<u32>| {
                let base = job.id.base;
                job.id.includes(&task.map_or(JobId::whole(base), |task| JobId::task(base, task)))
            };
            let slots = call.batch.slots().filter(|(_, task)| is_named(*task));
            let slots: HashSet<Slot> = slots.map(|(slot, _)| slot).collect();
            if slots.is_empty() {
                return Err(bad_request!("run {run} has no job {}", job.id));
            }
            scope.named = Some(Named { id: &job.id, call, slots });
        }
        let has_ended = scope.items().filter_map(RunItem::job).all(Job::is_finished);
        Ok(Self { has_ended, ..scope })
    }

    fn items(&self) -> impl Iterator<Item = &'a RunItem> {
        self.status.items.iter().filter(|item| self.has(item))
    }

    fn has(&self, item: &RunItem) -> bool {
        self.named.as_ref().is_none_or(|named| named.slots.contains(&(item.spec, item.point)))
    }

    /// Whether the named job has been retried already, so that the item's job is a later one.
    fn is_superseded(&self, item: &RunItem) -> bool {
        self.named.as_ref().is_some_and(|named| named.call.turn != item.turn)
    }

    /// Whether an item's job waits, and not only for a stopped launch to release it.
    pub fn waits(&self, item: &RunItem) -> bool {
        item.job().is_some_and(|job| job.phase() == Phase::Waiting) && !self.status.is_held(item)
    }

    /// Corrects the claim that an item has in a plain retry of its run. `follows` says whether one of
    /// its parents goes in again.
    pub fn claim(&self, item: &RunItem, usual: RetryReason, follows: bool) -> RetryReason {
        if !self.has(item) {
            let is_needed = follows && (item.skipped_for.is_some() || item.job().is_none());
            return if is_needed { usual } else { RetryReason::NotWanted };
        }
        if self.is_superseded(item) {
            return usual;
        }
        let is_named_alone =
            self.named.as_ref().is_some_and(|named| item.point.is_none() || named.id.is_array());
        let has_completed = item.job().is_some_and(|job| job.phase() == Phase::Completed);
        match usual {
            RetryReason::CancelledByUser if is_named_alone => RetryReason::Wanted,
            RetryReason::NotWanted if self.again && self.waits(item) => RetryReason::Replaced,
            RetryReason::NotWanted if self.again && self.has_ended && has_completed => {
                RetryReason::Wanted
            }
            _ => usual,
        }
    }

    /// Says why jobs that the user may have expected to go in are not among the `taken`.
    pub fn remarks(&self, taken: &HashSet<Slot>) -> Vec<String> {
        let mut later = Vec::new();
        let mut running = 0;
        let mut waiting = 0;
        let mut completed = 0;
        for item in self.items().filter(|item| !taken.contains(&(item.spec, item.point))) {
            let Some(job) = item.job() else { continue };
            match job.phase() {
                _ if self.is_superseded(item) => later.push(job.clone()),
                Phase::Completed => completed += 1,
                Phase::Running => running += 1,
                _ if self.waits(item) => waiting += 1,
                _ => {}
            }
        }
        let mut remarks = Vec::new();
        if let (Some(named), Some(first)) = (&self.named, later.first()) {
            let ids: Vec<String> =
                control::exact_ids(&later).iter().map(JobId::to_string).collect();
            let is_alike = later.iter().all(|job| job.state == first.state);
            let state =
                if is_alike { format!(", which is {}", first.state.word()) } else { String::new() };
            remarks.push(format!(
                "job {} has been retried already, as {}{state}",
                named.id,
                ids.join(", ")
            ));
        }
        let is_later_failure =
            |item: &&RunItem| self.is_superseded(item) && taken.contains(&(item.spec, item.point));
        if let Some(job) = self.items().filter(is_later_failure).find_map(RunItem::job) {
            remarks.push(format!(
                "it has been retried before, and the last try, job {}, is {}",
                job.id,
                job.state.word()
            ));
        }
        let needs_a_hint = self.named.is_some() && taken.is_empty() && !self.again;
        let reasons = [
            (running, self.again || needs_a_hint, "still running"),
            (
                waiting,
                needs_a_hint,
                "still waiting; --again puts a new job in the place of one that waits",
            ),
            (completed, needs_a_hint && self.has_ended, "that completed; --again runs those too"),
            (completed, self.again, "that completed; --again takes those only once all have ended"),
        ];
        for (count, is_told, why) in reasons {
            if count > 0 && is_told {
                remarks.push(format!("leaving out {} {why}", plural(count, "job")));
            }
        }
        remarks
    }
}
