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

#[derive(Debug, Clone, Copy, Default)]
pub struct WorkerRecord {
    /// Whether a worker of this job ever reached the scheduler.
    pub connected: bool,
    /// How many of its forerunners in a row were lost early.
    pub strikes: u32,
}

/// `proven` is whether any job of the cluster has ever connected. Also returns a successor's strikes.
pub fn judge(
    job: &Job,
    record: WorkerRecord,
    proven: bool,
    now: Timestamp,
) -> (WorkerVerdict, u32) {
    let limit = job.time_limit.duration();
    if !job.is_finished() {
        let times =
            limit.zip(job.started).filter(|_| job.state == JobState::Running && record.connected);
        let verdict = times.map_or(WorkerVerdict::Keep, |(limit, started)| {
            let left = limit.saturating_sub(between(started, now));
            let lead = (limit / 10).clamp(2 * MINUTE, 15 * MINUTE).min(limit / 2);
            match () {
                () if left <= lead / 3 => WorkerVerdict::Retire,
                () if left <= lead => WorkerVerdict::Renew,
                () => WorkerVerdict::Keep,
            }
        });
        return (verdict, 0);
    }
    let enough = limit.map_or(SOUND_AFTER, |limit| SOUND_AFTER.min(limit / 3));
    let was_sound = record.connected && job.elapsed.is_some_and(|ran| ran >= enough);
    let strikes = if was_sound { 0 } else { record.strikes + 1 };
    let was_displaced =
        matches!(job.state, JobState::Preempted | JobState::NodeFail | JobState::BootFail);
    let verdict = match job.state {
        JobState::Cancelled => WorkerVerdict::Forget,
        _ if strikes > MOST_STRIKES || !(proven || record.connected || was_displaced) => {
            WorkerVerdict::GiveUp
        }
        _ => WorkerVerdict::Replace,
    };
    (verdict, strikes)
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
