//! A job's life as stretches of time: what has happened, and what is only expected.

use std::time::Duration;

use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::Timestamp;

/// What a job does in a stretch. Where two overlap, the later in this list is the one to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doing {
    /// It is expected to go on waiting, until Slurm's planned start.
    WillWait,
    Waited,
    /// Its time limit allows this.
    MayRun,
    /// By the pace in its log, or by Slurm's plan.
    WillRun,
    Ran,
}

/// A part of a job's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stretch {
    pub doing: Doing,
    pub from: Timestamp,
    pub until: Timestamp,
}

/// Lists the stretches of a run that is over.
pub fn past(run: &Job) -> Vec<Stretch> {
    let both = [
        (Doing::Waited, run.submitted, run.started.or(run.ended)),
        (Doing::Ran, run.started, run.ended),
    ];
    both.into_iter().filter_map(|(doing, from, until)| Stretch::of(doing, from?, until?)).collect()
}

impl Stretch {
    fn of(doing: Doing, from: Timestamp, until: Timestamp) -> Option<Self> {
        if from <= until { Some(Self { doing, from, until }) } else { None }
    }
}

/// Lists the stretches of a job's life. `left` is how long a running job's log says that it still
/// needs. What is unknown has no stretch.
pub fn stretches(job: &Job, left: Option<Duration>, now: Timestamp) -> Vec<Stretch> {
    if !matches!(job.phase(), Phase::Running | Phase::Waiting) {
        return job.earlier_records().iter().chain([job]).flat_map(past).collect();
    }
    let mut stretches = Vec::new();
    let mut add = |doing, from: Option<Timestamp>, until: Option<Timestamp>| {
        stretches.extend(from.zip(until).and_then(|(from, until)| Stretch::of(doing, from, until)));
    };
    let limit = job.time_limit.duration();
    match job.phase() {
        Phase::Running => {
            // A job that was suspended has run for less than the time since its start.
            let end = limit.zip(job.elapsed).map(|(limit, used)| now + limit.saturating_sub(used));
            let finish = left.map(|left| now + left.min(limit.unwrap_or(left)));
            add(Doing::Waited, job.submitted, job.started);
            add(Doing::Ran, job.started, Some(now));
            add(Doing::MayRun, Some(now), end);
            add(Doing::WillRun, Some(now), finish.map(|finish| finish.min(end.unwrap_or(finish))));
        }
        _ => {
            let start =
                job.expected_start.filter(|start| *start >= now && job.obstacle().is_none());
            add(Doing::Waited, job.submitted, Some(now));
            add(Doing::WillWait, Some(now), start);
            add(Doing::WillRun, start, start.map(|start| start + limit.unwrap_or_default()));
        }
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::JobId;
    use crate::model::state::JobState;
    use crate::model::units::Limit;
    use crate::testing::at;

    fn job(state: JobState) -> Job {
        let time_limit = Limit::Of(Duration::from_secs(100));
        Job { state, submitted: Some(at(0)), time_limit, ..Job::unknown(JobId::whole(1)) }
    }

    fn seconds(job: &Job, left: Option<u64>) -> Vec<(Doing, i64, i64)> {
        let all = stretches(job, left.map(Duration::from_secs), at(50));
        all.iter()
            .map(|one| {
                (one.doing, (one.from - at(0)).num_seconds(), (one.until - at(0)).num_seconds())
            })
            .collect()
    }

    #[test]
    fn an_estimate_never_reaches_past_the_time_limit() {
        let running = Job {
            started: Some(at(10)),
            elapsed: Some(Duration::from_secs(40)),
            ..job(JobState::Running)
        };
        let facts = [(Doing::Waited, 0, 10), (Doing::Ran, 10, 50), (Doing::MayRun, 50, 110)];
        assert_eq!(seconds(&running, None), facts);
        assert_eq!(seconds(&running, Some(20))[3], (Doing::WillRun, 50, 70));
        assert_eq!(seconds(&running, Some(900))[3], (Doing::WillRun, 50, 110));
    }

    #[test]
    fn a_planned_start_that_has_passed_is_not_drawn() {
        let planned = |start| Job { expected_start: Some(at(start)), ..job(JobState::Pending) };
        assert_eq!(
            seconds(&planned(80), None),
            [(Doing::Waited, 0, 50), (Doing::WillWait, 50, 80), (Doing::WillRun, 80, 180)]
        );
        assert_eq!(seconds(&planned(40), None), [(Doing::Waited, 0, 50)]);
    }

    #[test]
    fn a_job_that_was_cancelled_while_it_waited_never_ran() {
        assert_eq!(
            seconds(&Job { ended: Some(at(30)), ..job(JobState::Cancelled) }, None),
            [(Doing::Waited, 0, 30)]
        );
    }
}
