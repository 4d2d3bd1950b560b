//! What to do about a job of Dask workers, from where it stands.

use std::time::Duration;

use serde::Serialize;

use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::{MINUTE, Timestamp, between};

/// A job and those that replaced it may be lost early this many times in a row.
pub const MOST_STRIKES: u32 = 3;
/// A job that served for this long, or for a third of its limit, was sound however it ended.
const SOUND_AFTER: Duration = Duration::from_secs(600);

/// What to do about a job of workers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerVerdict {
    Keep,
    /// Its limit is near: submit a successor, and retire its workers once that has arrived.
    Renew,
    /// Its limit is so near that its workers must hand over to whoever is there.
    Retire,
    Replace,
    /// Someone cancelled it, and is taken to have meant that.
    Forget,
    /// Another try would go the same way.
    GiveUp,
}

/// What is known of a job of workers beyond what the scheduler says.
#[derive(Debug, Clone, Copy, Default)]
pub struct WorkerRecord {
    /// Whether a worker of this job ever reached the scheduler.
    pub connected: bool,
    /// How many of its forerunners in a row were lost early.
    pub strikes: u32,
}

/// Decides what to do about a job, and counts the strikes that its successor would start with.
/// `proven` is whether any job of the cluster has ever connected.
pub fn judge(
    job: &Job,
    record: WorkerRecord,
    proven: bool,
    now: Timestamp,
) -> (WorkerVerdict, u32) {
    if !job.is_finished() {
        return (judge_unfinished(job, record, now), 0);
    }
    let strikes = if was_sound(job, record) { 0 } else { record.strikes + 1 };
    let was_displaced =
        matches!(job.state, JobState::Preempted | JobState::NodeFail | JobState::BootFail);
    let may_work = proven || record.connected || was_displaced;
    let verdict = if job.state == JobState::Cancelled {
        WorkerVerdict::Forget
    } else if may_work && strikes <= MOST_STRIKES {
        WorkerVerdict::Replace
    } else {
        WorkerVerdict::GiveUp
    };
    (verdict, strikes)
}

/// Decides by how near a job that serves is to its time limit.
fn judge_unfinished(job: &Job, record: WorkerRecord, now: Timestamp) -> WorkerVerdict {
    if job.state != JobState::Running || !record.connected {
        return WorkerVerdict::Keep;
    }
    let (Some(limit), Some(started)) = (job.time_limit.duration(), job.started) else {
        return WorkerVerdict::Keep;
    };
    let left = limit.saturating_sub(between(started, now));
    let lead = (limit / 10).clamp(2 * MINUTE, 15 * MINUTE).min(limit / 2);
    if left <= lead / 3 {
        WorkerVerdict::Retire
    } else if left <= lead {
        WorkerVerdict::Renew
    } else {
        WorkerVerdict::Keep
    }
}

fn was_sound(job: &Job, record: WorkerRecord) -> bool {
    let enough = job.time_limit.duration().map_or(SOUND_AFTER, |limit| SOUND_AFTER.min(limit / 3));
    record.connected && job.elapsed.is_some_and(|ran| ran >= enough)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::Limit;
    use crate::testing::job;

    fn after(
        minutes: u32,
        state: &str,
        connected: bool,
        strikes: u32,
        proven: bool,
    ) -> (WorkerVerdict, u32) {
        let (start, ran) = (Timestamp::UNIX_EPOCH, MINUTE * minutes);
        let job = Job {
            started: Some(start),
            elapsed: Some(ran),
            time_limit: Limit::Of(60 * MINUTE),
            ..job("1", state)
        };
        judge(&job, WorkerRecord { connected, strikes }, proven, start + ran)
    }

    #[test]
    fn a_successor_is_sent_for_before_the_workers_have_to_go() {
        let verdicts = [53, 54, 58].map(|minutes| after(minutes, "R", true, 0, true).0);
        assert_eq!(verdicts, [WorkerVerdict::Keep, WorkerVerdict::Renew, WorkerVerdict::Retire]);
    }

    #[test]
    fn a_first_job_that_dies_at_start_up_is_not_tried_again_unless_it_was_displaced() {
        assert_eq!(after(0, "F", false, 0, false).0, WorkerVerdict::GiveUp);
        assert_eq!(after(0, "F", false, 0, true), (WorkerVerdict::Replace, 1));
        assert_eq!(after(0, "PR", false, 0, false), (WorkerVerdict::Replace, 1));
    }

    #[test]
    fn only_early_losses_in_a_row_reach_the_cap() {
        assert_eq!(after(1, "PR", true, MOST_STRIKES, true).0, WorkerVerdict::GiveUp);
        assert_eq!(after(10, "PR", true, MOST_STRIKES, true), (WorkerVerdict::Replace, 0));
    }
}
