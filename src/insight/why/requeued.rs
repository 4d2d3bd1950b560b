//! What ended the previous run of a job that was requeued.

use super::logs::JobLogs;
use crate::model::job::Job;
use crate::model::restarts::may_go_on;
use crate::model::state::JobState;
use crate::model::units::brief;
use crate::query::Query;
use crate::query::readings::{Depth, Readings};
use crate::scheduler::slurm::reasons::StopNotice;

/// Tells of the job's previous run, as in `was pre-empted at 14:02 after 2m25s`. It is `None` for a
/// job that was never requeued.
pub(super) fn earlier_run(job: &Job, readings: &Readings<'_>) -> Option<String> {
    let detail = job.detail.as_deref().or_else(|| readings.detail(job))?;
    let recorded = job.earlier_records().iter().filter(|record| is_whole_run(record)).count();
    let restarts = detail.restarts.map_or(recorded, |restarts| restarts as usize);
    if restarts == 0 {
        return None;
    }
    let mut words = match previous_record(job, readings) {
        Some(run) => from_record(run, readings),
        None => from_log(job, readings).to_owned(),
    };
    if restarts > 1 {
        words += &format!(" (requeue number {restarts})");
    }
    Some(words)
}

fn is_whole_run(record: &Job) -> bool {
    record.state != JobState::Resizing
}

/// Finds the record that ended as this run was submitted. Accounting may not have the new one yet.
fn previous_record<'a>(job: &'a Job, readings: &Readings<'a>) -> Option<&'a Job> {
    if let Some(record) = job.earlier_records().iter().rfind(|record| is_whole_run(record)) {
        return Some(record);
    }
    let records = readings.rows::<Job>(Query::Record(job.id.clone()))?;
    let latest =
        records.iter().rfind(|record| record.raw_id == job.raw_id && record.uid == job.uid)?;
    if latest.submitted < job.submitted {
        return Some(latest).filter(|record| record.ended.is_some() && may_go_on(record));
    }
    latest.earlier_records().iter().rfind(|record| is_whole_run(record))
}

fn from_record(run: &Job, readings: &Readings<'_>) -> String {
    let mut words = match run.state {
        JobState::Preempted => "was pre-empted".to_owned(),
        JobState::NodeFail | JobState::BootFail => {
            format!(
                "was stopped by a node failure on {}",
                run.node_list.as_deref().unwrap_or("its nodes")
            )
        }
        JobState::Timeout => "timed out".to_owned(),
        _ => "was requeued".to_owned(),
    };
    if let Some(ended) = run.ended {
        words += &format!(" at {}", readings.zone.brief(ended, readings.now));
    }
    if let Some(elapsed) = run.elapsed {
        words += &format!(" after {}", brief(elapsed));
    }
    words
}

/// Goes by Slurm's last notice. A new run empties the log, unless the job appends to it.
fn from_log(job: &Job, readings: &Readings<'_>) -> &'static str {
    if readings.depth == Depth::Full && readings.is_mine(job) {
        for line in JobLogs::read(job, readings).lines.iter().rev() {
            if StopNotice::Preemption.is_in(line) {
                return "was pre-empted";
            } else if StopNotice::NodeFailure.is_in(line) {
                return "was stopped by a node failure";
            } else if StopNotice::Requeue.is_in(line) {
                break;
            }
        }
    }
    "was requeued"
}
