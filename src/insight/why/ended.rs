//! Why a job ended, as far as its state tells. `failed` goes on to its log.

use super::logs::{JobLogs, quote};
use super::{Explanation, Outlook, causes, failed, timed_out};
use crate::insight::run::{self, Skip};
use crate::model::job::Job;
use crate::model::reason::Reason;
use crate::model::state::JobState;
use crate::model::units::brief;
use crate::query::readings::{Depth, Readings};
use crate::scheduler::slurm::reasons::{ReasonKind, StopNotice};

/// Explains a job that has completed or failed.
pub fn explain(job: &Job, readings: &Readings<'_>) -> Explanation {
    let after = match job.elapsed {
        Some(time) if job.started.is_some() => format!(" after {}", brief(time)),
        _ => String::new(),
    };
    let nodes = job.node_list.as_deref().unwrap_or("its node");
    match job.state {
        JobState::Completed => failed::survived_memory_kill(job, &after, readings)
            .unwrap_or_else(|| Explanation::new(Outlook::Ended, format!("completed{after}"))),
        JobState::Timeout => timed_out::explain(job, &after, readings),
        JobState::NodeFail => {
            let predicate = format!("was stopped{after} by a node failure, on {nodes}");
            Explanation::ended(causes::NODE_FAILURE, predicate)
                .advice("The job is not at fault; submit it again.")
                .evidence(quote_notice(StopNotice::NodeFailure, job, readings))
        }
        JobState::BootFail => Explanation::ended(
            causes::NODE_FAILURE,
            format!("never ran, because {nodes} failed to boot"),
        )
        .advice("Submit it again."),
        JobState::Preempted => {
            let predicate = format!("was preempted{after} by a job of higher priority");
            Explanation::ended(causes::PREEMPTED, predicate)
                .advice("Submit it again, with --requeue or a QoS that is not preempted.")
                .evidence(quote_notice(StopNotice::Preemption, job, readings))
        }
        JobState::Deadline => Explanation::ended(
            "deadline",
            "was removed, because it could not finish before its deadline",
        ),
        JobState::Cancelled => cancelled(job, &after, readings),
        _ => failed::explain(job, &after, readings),
    }
}

/// Quotes the last line of the job's logs in which Slurm gave this notice, if there is one.
fn quote_notice(notice: StopNotice, job: &Job, readings: &Readings<'_>) -> Vec<String> {
    let logs = JobLogs::read(job, readings);
    match logs.lines.iter().rfind(|line| notice.is_in(line)) {
        Some(line) => quote(&[line]),
        None => Vec::new(),
    }
}

/// Explains a job that was skipped, with the parent to blame if its run's journal may be read.
pub fn skipped(job: &Job, readings: &Readings<'_>) -> Explanation {
    let is_worth_asking = readings.is_mine(job) && readings.depth == Depth::Full;
    let skip = if is_worth_asking { run::skipped_in(job, readings) } else { None };
    match skip {
        Some(Skip::Because { run, why }) => {
            Explanation::ended(causes::DEPENDENCY, format!("was skipped, because {why}"))
                .short(format!("skipped: {why}"))
                .advice(format!(
                    "`slurmtop why {run}` gives the cause, and `slurmtop retry {run}` runs both."
                ))
        }
        Some(Skip::CancelledBy(uid)) => {
            cancelled(&Job { cancelled_by: Some(uid), ..job.clone() }, "", readings)
        }
        None => Explanation::ended(
            causes::DEPENDENCY,
            "was skipped, because a job before it did not complete",
        ),
    }
}

fn cancelled(job: &Job, after: &str, readings: &Readings<'_>) -> Explanation {
    if job.reason.as_ref().map(Reason::kind) == Some(ReasonKind::DependencyFailed) {
        let predicate = "was cancelled by Slurm, because a job that it depended on failed";
        return Explanation::ended(causes::DEPENDENCY, predicate).short("dependency failed");
    }
    let when = match (job.started, job.has_run()) {
        (Some(_), _) => after,
        (None, true) => " while it waited to run again",
        (None, false) => " before it started",
    };
    let Some(uid) = job.cancelled_by.or_else(|| readings.record(job)?.cancelled_by) else {
        return Explanation::ended(causes::CANCELLED, format!("was cancelled{when}"));
    };
    let (name, remark) = canceller(uid, job, readings);
    Explanation::ended(causes::CANCELLED, format!("was cancelled by {name}{remark}{when}"))
        .short(format!("cancelled by {name}"))
}

/// Names whoever cancelled the job, and gives the remark that follows the name in a sentence.
fn canceller(uid: u32, job: &Job, readings: &Readings<'_>) -> (String, &'static str) {
    if uid == readings.me.uid {
        (readings.me.name.to_string(), " (you)")
    } else if Some(uid) == job.uid {
        (job.user.to_string(), "")
    } else if uid == 0 {
        ("root".to_owned(), " (an administrator, or Slurm itself)")
    } else {
        (readings.user_name(uid).map_or_else(|| format!("uid {uid}"), str::to_owned), "")
    }
}
