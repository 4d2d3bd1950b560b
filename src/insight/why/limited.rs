//! Explains a job that a limit or a budget keeps waiting.

use super::Explanation;
use super::Outlook::{NeedsAction, Never, Unknown, WillStart};
use super::waiting::{resubmit, target};
use crate::insight::budgets::Budget;
use crate::insight::fit::Queued;
use crate::insight::limits::{Breach, LimitStanding, Limits, Shared};
use crate::model::job::Job;
use crate::model::reason::Reason;
use crate::query::readings::{Depth, Readings};

/// How a job stands against its limits, in the partition where it stands best.
#[derive(Default)]
pub struct LimitCheck {
    pub worst: Option<Breach>,
    /// Whether every QoS and account limit could be read.
    pub thorough: bool,
    /// Whether every one of its partitions could be judged.
    pub is_whole: bool,
}

/// A job that asks for several partitions needs only one of them.
pub fn check(job: &Job, readings: &Readings<'_>) -> LimitCheck {
    let is_blamed = job.reason.as_ref().is_some_and(Reason::is_limit);
    let shared =
        if is_blamed || readings.depth == Depth::Full { Shared::Include } else { Shared::Skip };
    let in_partition = |name| {
        let Some(limits) = Limits::of_job(job, name, shared, readings) else {
            return LimitCheck::default();
        };
        let claim = Queued::new(job, limits.terms.partition, readings).claim();
        let mut breaches = limits.breaches(&claim, readings);
        breaches.retain(|breach| breach.holds_up_a_queued_job() && !is_waived(job, breach));
        LimitCheck { worst: breaches.into_iter().next(), thorough: limits.thorough, is_whole: true }
    };
    let mildness = |check: &LimitCheck| {
        let standing = check.worst.as_ref().map(|breach| breach.standing);
        (standing.is_none(), standing)
    };
    job.partitions().map(in_partition).max_by_key(mildness).unwrap_or_default()
}

/// Whether an administrator must have set the job's time limit, which frees it from every maximum.
/// Nothing in the queue shows that, except that Slurm lets the job compete for room.
fn is_waived(job: &Job, breach: &Breach) -> bool {
    breach.is_time_limit()
        && job.partitions().count() == 1
        && job.reason.is_some()
        && job.waits_for_room()
}

/// Explains a job that breaks a limit all by itself.
pub fn breaks_limit(job: &Job, breach: &Breach) -> Explanation {
    let figures = breach.describe();
    let advice = lower_time(job, breach).unwrap_or_else(|| resubmit(job));
    let is_blamed =
        job.reason.as_ref().is_some_and(|reason| reason.is_limit() || reason.blames_partition());
    if breach.is_time_limit() && !is_blamed {
        let predicate = format!("can only start if an administrator set its time limit: {figures}");
        return Explanation::new(Unknown, predicate).short(breach.short()).advice(advice);
    }
    Explanation::new(Never, format!("can never start: {figures}"))
        .short(format!("never: {}", breach.short()))
        .advice(advice)
}

fn lower_time(job: &Job, breach: &Breach) -> Option<String> {
    let minutes = breach.minutes_that_fit?;
    Some(format!(
        "Lower its time limit to fit, with `scontrol update job={} timelimit={minutes}`.",
        target(job)
    ))
}

/// Explains a job whose limit other jobs have filled or spent.
pub fn at_limit(job: &Job, breach: &Breach, readings: &Readings<'_>) -> Explanation {
    let figures = breach.describe();
    let mut advice = lower_time(job, breach);
    let explanation = match (Budget::new(&breach.bound, readings), breach.standing) {
        (Some(budget), LimitStanding::Spent) => {
            let more = "Ask the administrators for more, or charge another account.";
            advice = Some(advice.map_or(more.to_owned(), |lower| format!("{lower} Or: {more}")));
            let until =
                if budget.renewal.ever_happens() { " until past use is forgiven" } else { "" };
            Explanation::new(NeedsAction, format!("cannot start{until}: {figures}"))
        }
        // What running jobs hold of a budget only comes back if they end early.
        (Some(budget), _) if !budget.renewal.ever_happens() => Explanation::new(
            Unknown,
            format!("can only start if running jobs end well before their limits: {figures}"),
        ),
        (Some(_), _) => Explanation::new(
            WillStart,
            format!("will start when running jobs end early, or past use is forgiven: {figures}"),
        ),
        (None, _) => {
            Explanation::new(WillStart, format!("will start when other jobs end: {figures}"))
        }
    };
    Explanation { advice, ..explanation }.short(breach.short())
}
