//! Whether a job that ended as TIMEOUT ran out of its own time. Slurm gives the same state, reason
//! and line of log to a job whose budget is spent, or whose reservation ends.

use std::time::Duration;

use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{Limit, MINUTE};
use crate::scheduler::slurm::log_path::time_in_submit_line;

/// When a job timed out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeOut {
    AtLimit,
    /// Its limit was less than it asked for, as after `--time-min` or a change by an administrator.
    AtLoweredLimit,
    /// It had time left, so a longer limit would not have helped.
    Early,
}

/// Judges a job whose state is TIMEOUT.
pub fn of(job: &Job) -> TimeOut {
    if has_time_left(job) {
        return TimeOut::Early;
    }
    match (asked_on_command_line(job), job.time_limit.duration()) {
        (Some(asked), Some(limit)) if asked > limit => TimeOut::AtLoweredLimit,
        _ => TimeOut::AtLimit,
    }
}

/// Gives the time limit on the command line that submitted the job, which only accounting keeps.
pub fn asked_on_command_line(job: &Job) -> Option<Duration> {
    time_in_submit_line(job.detail.as_ref()?.submit_line.as_deref()?)
}

fn has_time_left(job: &Job) -> bool {
    // The clock of a job that is resized runs on, though accounting begins a new record.
    let earlier = job.earlier_records().iter().rev();
    let resized = earlier.take_while(|record| record.state == JobState::Resizing);
    let Some(elapsed) = job.elapsed else { return false };
    let ran = resized.filter_map(|record| record.elapsed).fold(elapsed, Duration::saturating_add);
    match job.time_limit {
        // Limits are whole minutes, so one that was set as a time of day is up to a minute out.
        Limit::Of(limit) => limit.saturating_sub(ran) > MINUTE,
        Limit::Unlimited => true,
        Limit::Unknown => false,
    }
}
