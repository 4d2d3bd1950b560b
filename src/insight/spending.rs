//! Where the hours of finished jobs went: by day, and by how the jobs ended.

use std::time::Duration;

use chrono::Timelike;

use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::{DAY, HOUR, MINUTE, Timestamp, Zone, between};

/// How the hours of a run of a job ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Failed,
    TimedOut,
    /// Cancelled, or cut short and requeued.
    Stopped,
}

impl Ending {
    pub const ALL: [Self; 4] = [Self::Completed, Self::Failed, Self::TimedOut, Self::Stopped];

    pub fn of(job: &Job) -> Self {
        match (job.phase(), &job.state) {
            (Phase::Completed, _) => Self::Completed,
            (_, JobState::Timeout) => Self::TimedOut,
            _ if job.has_failed() => Self::Failed,
            _ => Self::Stopped,
        }
    }
}

/// The hours of some periods of equal length.
#[derive(Debug, Clone, PartialEq)]
pub struct Spending {
    /// If no job had a GPU, the hours are those of CPUs.
    pub is_of_gpus: bool,
    pub period: Duration,
    /// The start of each period, the oldest first, with its hours in the order of `Ending::ALL`.
    pub rows: Vec<(Timestamp, [f64; 4])>,
}

/// Shares each run's hours among at most `most` periods, the last of which holds `now`. They are days, or
/// several days, unless all the jobs are of the last few hours. What ran before `since` is left out.
pub fn of(
    jobs: &[Job],
    since: Timestamp,
    now: Timestamp,
    zone: Zone,
    most: usize,
) -> Option<Spending> {
    let runs = || jobs.iter().flat_map(Job::runs);
    let first = runs().filter_map(|run| run.started).min()?.max(since);
    let is_of_gpus = runs().any(|run| run.resources.gpus > Some(0));
    let into_day = Duration::from_secs(zone.at(now).num_seconds_from_midnight().into());
    let start_of_last = |period: Duration| {
        let into_last = if period < DAY {
            Duration::from_secs(into_day.as_secs() % period.as_secs())
        } else {
            into_day + period - DAY
        };
        now - into_last - Duration::from_nanos(now.nanosecond().into())
    };
    let count = |period: Duration| {
        between(first, start_of_last(period)).as_secs().div_ceil(period.as_secs()) as usize + 1
    };
    let mut periods =
        [MINUTE, 10 * MINUTE, HOUR].into_iter().chain((1..=400).map(|days| DAY * days));
    let period = periods.find(|period| count(*period) <= most)?;
    let starts = (0..count(period) as u32).rev().map(|back| start_of_last(period) - period * back);
    let mut rows: Vec<(Timestamp, [f64; 4])> = starts.map(|start| (start, [0.0; 4])).collect();
    for run in runs() {
        let (Some(started), Some(ended)) = (run.started, run.ended) else { continue };
        let held = if is_of_gpus { run.resources.gpus } else { run.resources.cpus };
        let held = f64::from(held.unwrap_or(0));
        for (start, hours) in &mut rows {
            let within = between(started.max(*start).max(since), ended.min(*start + period));
            hours[Ending::of(run) as usize] += held * within.as_secs_f64() / HOUR.as_secs_f64();
        }
    }
    Some(Spending { is_of_gpus, period, rows })
}

#[cfg(test)]
mod tests {
    use chrono::FixedOffset;

    use super::*;
    use crate::model::id::JobId;

    #[test]
    fn a_job_that_runs_over_midnight_counts_for_both_days() {
        let time =
            |text: &str| format!("2026-03-0{text}:00:00+01:00").parse::<Timestamp>().unwrap();
        let mut job = Job {
            state: JobState::Timeout,
            started: Some(time("1T20")),
            ended: Some(time("2T06")),
            ..Job::unknown(JobId::whole(1))
        };
        job.resources.gpus = Some(2);
        let zone = Zone::Fixed(FixedOffset::east_opt(3600).unwrap());
        let spending = of(&[job], time("1T00"), time("3T12"), zone, 7).unwrap();
        let timed_out = |hours| [0.0, 0.0, hours, 0.0];
        assert_eq!(
            spending.rows,
            [
                (time("1T00"), timed_out(8.0)),
                (time("2T00"), timed_out(12.0)),
                (time("3T00"), timed_out(0.0))
            ]
        );
    }
}
