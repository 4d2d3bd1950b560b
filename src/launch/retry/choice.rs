//! Chooses the jobs of a run that go in again, and says which are left out.

use std::collections::{HashMap, HashSet};

use super::scope::RetryScope;
use super::{Retry, RetryChoice};
use crate::insight::failures::FailureGroup;
use crate::insight::run::{RunItem, RunStatus, Slot, Standing};
use crate::model::error::{BadRequest, bad_request};
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::plan::Plan;
use crate::text::plural;

/// Why an item is, or is not, to go in again, before its parents are considered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryReason {
    Wanted,
    /// It has completed, may yet complete, or failed with a cause that was not chosen.
    NotWanted,
    /// It waits, and a new job is to take its place.
    Replaced,
    CancelledByUser,
    OutcomeUnknown,
}

/// Some jobs of a run, kept so as to tell which others come after one of them.
#[derive(Default)]
struct Marked {
    specs: HashSet<usize>,
    slots: HashSet<Slot>,
}

impl Marked {
    fn insert(&mut self, item: &RunItem) {
        self.specs.insert(item.spec);
        self.slots.insert((item.spec, item.point));
    }

    fn has_parent_of(&self, item: &RunItem, plan: &Plan) -> bool {
        plan.parents_of(item.spec).iter().any(|parent| {
            if plan.row_parents_of(item.spec).contains(parent) {
                self.slots.contains(&(*parent, item.point))
            } else {
                self.specs.contains(parent)
            }
        })
    }
}

impl<'a> Retry<'a> {
    /// Chooses the jobs, for the user `me`. `failures` are needed only if the choice names causes.
    pub fn choose(
        status: &'a RunStatus,
        choice: &RetryChoice,
        failures: &[FailureGroup],
        me: u32,
    ) -> Result<Self, BadRequest> {
        let of_cause = jobs_with_causes(failures, &choice.causes)?;
        let scope = RetryScope::of(status, choice)?;
        let plan = &status.run.header.plan;
        let mut taken = Marked::default();
        let mut displaced = HashMap::new();
        let mut followers = HashSet::new();
        // The jobs that have not completed, never will, and are not taken.
        let mut unsound = Marked::default();
        let mut cut_off = HashSet::new();
        let mut cancelled = 0;
        let mut unknown = 0;
        let mut blocked = 0;
        for item in &status.items {
            let is_cut_off = unsound.has_parent_of(item, plan);
            let follows = taken.has_parent_of(item, plan);
            let usual = usual_claim(status, item, choice, &of_cause, me);
            let claim = match scope.claim(item, usual, follows) {
                RetryReason::NotWanted if follows && choice.again && scope.waits(item) => {
                    followers.insert(item.spec);
                    RetryReason::Replaced
                }
                claim => claim,
            };
            match claim {
                RetryReason::Wanted | RetryReason::Replaced if is_cut_off => blocked += 1,
                // It may depend on an id that Slurm has lost, and would then start at once.
                RetryReason::NotWanted if is_cut_off && status.is_held(item) => {
                    cut_off.insert(item.spec);
                    blocked += 1;
                }
                RetryReason::Wanted | RetryReason::Replaced => {
                    let slot = (item.spec, item.point);
                    if claim == RetryReason::Replaced {
                        displaced.extend(item.job().map(|job| (slot, job.clone())));
                    }
                    taken.insert(item);
                    continue;
                }
                RetryReason::NotWanted if is_on_course(item) => continue,
                RetryReason::NotWanted => {}
                RetryReason::CancelledByUser => cancelled += 1,
                RetryReason::OutcomeUnknown => unknown += 1,
            }
            unsound.insert(item);
        }
        let taken = taken.slots;
        let reasons = [
            (cancelled, "cancelled by you or by nobody on record; --cancelled takes them too"),
            (
                unknown,
                "whose outcome is unknown; --unknown takes them too, though they may have run",
            ),
            (blocked, "that would have to come after one that is left out"),
        ];
        let mut left_out = Vec::new();
        for (count, why) in reasons {
            if count > 0 {
                left_out.push(format!("leaving out {} {why}", plural(count, "job")));
            }
        }
        left_out.extend(scope.remarks(&taken));
        let mut retry = Self { status, taken, displaced, followers, cut_off, left_out };
        if retry.edited().is_none() {
            let note = "leaving out the edits to these jobs, since they differ; give the options \
                that all should have";
            retry.left_out.push(note.into());
        }
        Ok(retry)
    }
}

/// An item's claim in a retry of its whole run, without `--again`.
fn usual_claim(
    status: &RunStatus,
    item: &RunItem,
    choice: &RetryChoice,
    of_cause: &HashSet<&str>,
    me: u32,
) -> RetryReason {
    let wanted_if = |is_wanted, otherwise| if is_wanted { RetryReason::Wanted } else { otherwise };
    if item.skipped_for.is_some() && !status.displaced.contains_key(&(item.spec, item.point)) {
        return RetryReason::Wanted;
    }
    if !choice.causes.is_empty() {
        let has_cause =
            item.job().is_some_and(|job| of_cause.contains(job.id.to_string().as_str()));
        return wanted_if(has_cause, RetryReason::NotWanted);
    }
    match &item.standing {
        Standing::NotSubmitted => RetryReason::Wanted,
        Standing::InDoubt => wanted_if(choice.unknown, RetryReason::OutcomeUnknown),
        Standing::Submitted(job) => match job.phase() {
            Phase::Unknown => wanted_if(choice.unknown, RetryReason::OutcomeUnknown),
            // A launch that fails takes its held jobs back, and may be unable to note that.
            Phase::Failed if status.call_of(item).is_some_and(|call| call.awaits_release) => {
                RetryReason::Wanted
            }
            Phase::Failed if is_cancelled_by(me, job) => {
                wanted_if(choice.cancelled, RetryReason::CancelledByUser)
            }
            Phase::Failed => RetryReason::Wanted,
            _ => RetryReason::NotWanted,
        },
    }
}

/// A job with nobody on record counts as the user's doing, unless Slurm removed it for its dependency.
fn is_cancelled_by(me: u32, job: &Job) -> bool {
    job.state == JobState::Cancelled
        && job.cancelled_by.is_none_or(|uid| uid == me)
        && !job.reason.as_ref().is_some_and(|reason| reason.is_dependency())
}

fn is_on_course(item: &RunItem) -> bool {
    item.job().is_some_and(|job| !job.is_finished() || job.phase() == Phase::Completed)
}

/// The ids of the jobs that failed with one of `causes`.
fn jobs_with_causes<'a>(
    failures: &'a [FailureGroup],
    causes: &[String],
) -> Result<HashSet<&'a str>, BadRequest> {
    let known: Vec<&str> = failures.iter().map(|group| group.cause.cause.as_str()).collect();
    if let Some(unknown) = causes.iter().find(|cause| !known.contains(&cause.as_str())) {
        let known = if known.is_empty() {
            "none has failed".into()
        } else {
            format!("its causes are {}", known.join(", "))
        };
        return Err(bad_request!("none of its jobs failed with the cause {unknown:?}; {known}")
            .of_option("cause"));
    }
    let chosen = failures.iter().filter(|group| causes.contains(&group.cause.cause));
    Ok(chosen.flat_map(|group| &group.jobs).map(String::as_str).collect())
}
