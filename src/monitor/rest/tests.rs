//! A plain wait, on a simulated clock.

use std::sync::Arc;

use super::*;
use crate::insight::health::Patience;
use crate::model::filter::{Filter, Scope};
use crate::model::listing::Listing;
use crate::model::units::Limit;
use crate::monitor::Monitor;
use crate::query::Answer;
use crate::query::schedule::Schedule;
use crate::query::store::Update;
use crate::testing::{alice, answered, job, usual_timing};

const HOUR: u64 = 3600;

fn with_accounting() -> ClusterSettings {
    ClusterSettings { has_accounting: true, ..ClusterSettings::default() }
}

fn waiting() -> Monitor {
    Monitor::waiting(Filter::default(), alice()).watching(Patience::default())
}

/// The seconds at which the queue is read, until the wait is over or nine hours have passed.
fn readings(
    mut monitor: Monitor,
    settings: ClusterSettings,
    queue: impl Fn(u64) -> Vec<Job>,
) -> Vec<u64> {
    let settings = Arc::new(settings);
    let mut schedule = Schedule::new(usual_timing());
    let mut times = Vec::new();
    for second in 0..9 * HOUR {
        let now = Duration::from_secs(second);
        for query in schedule.start_due(&monitor.wants(), now).0 {
            schedule.finish(&query, Duration::ZERO, None, now, 0.0);
            let answer = match query {
                Query::Settings => Answer::Settings(Arc::clone(&settings)),
                Query::Jobs(Scope::Mine) => {
                    times.push(second);
                    Listing { rows: queue(second), ..Listing::default() }.into()
                }
                _ => Listing::<Job>::default().into(),
            };
            let answered = answered(Ok(answer), second);
            monitor.apply(Update { query, answered, fresh_for: None }, now);
        }
        if monitor.wait_is_over() {
            break;
        }
    }
    times
}

/// A job that waits, starts and ends at these seconds.
fn life(start: u64, end: u64) -> impl Fn(u64) -> Vec<Job> {
    move |now| match now {
        _ if now < start => vec![job("7", "PD")],
        _ if now < end => vec![job("7", "R")],
        _ => vec![job("7", "CD")],
    }
}

fn longest_pause(times: &[u64]) -> u64 {
    times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
}

#[test]
fn eight_quiet_hours_take_under_600_calls_and_no_rest_is_over_a_minute() {
    let times = readings(waiting(), with_accounting(), life(0, 8 * HOUR));
    assert!(times.len() <= 600, "{}", times.len());
    assert_eq!(longest_pause(&times), 60);
}

#[test]
fn an_end_within_two_minutes_of_a_change_is_seen_within_an_interval() {
    let until_start = readings(waiting(), with_accounting(), life(HOUR, HOUR));
    let start_seen = *until_start.last().unwrap();
    for end in start_seen + 1..=start_seen + 120 {
        let times = readings(waiting(), with_accounting(), life(HOUR, end));
        assert!(times.last().unwrap() - end <= 5, "{end}: {times:?}");
    }
}

#[test]
fn without_accounting_no_rest_is_over_a_third_of_the_time_that_slurm_keeps_a_job() {
    let keeps_jobs_for = Duration::from_secs(45);
    let settings = ClusterSettings { keeps_jobs_for, ..ClusterSettings::default() };
    assert_eq!(longest_pause(&readings(waiting(), settings, life(0, HOUR))), 15);
}

#[test]
fn a_job_that_times_out_is_seen_to_within_an_interval() {
    let limit = HOUR + 17;
    let end = limit + 28;
    let queue = |now| {
        vec![Job {
            time_limit: Limit::Of(Duration::from_secs(limit)),
            elapsed: Some(Duration::from_secs(now)),
            ..job("7", if now < end { "R" } else { "TO" })
        }]
    };
    let times = readings(waiting(), with_accounting(), queue);
    assert!(times.last().unwrap() - end <= 5 && times.len() < 110, "{times:?}");
}

#[test]
fn a_wait_that_lingers_ends_on_time() {
    let mut monitor = waiting();
    monitor.wait.as_mut().unwrap().linger(Duration::from_secs(1000));
    let times = readings(monitor, with_accounting(), |_| Vec::new());
    assert!((1000..=1005).contains(times.last().unwrap()) && times.len() < 70, "{times:?}");
}

#[test]
fn a_log_wakes_the_queue_once_when_it_stops_and_never_for_its_usual_pauses() {
    let mut rest = Rest::default();
    let running = job("7", "R");
    let mut wakes = Vec::new();
    for second in (0..2000).step_by(5) {
        let now = Duration::from_secs(second);
        let lines = i64::try_from(second.min(1500) / 30).unwrap();
        rest.observe_logs([(Path::new("log"), lines)].into_iter(), now);
        if second > 200 && rest.pace(Some(&with_accounting())) != Pace::Resting(LONGEST_REST) {
            wakes.push(second);
        }
        rest.observe([&running].into_iter(), now);
    }
    assert_eq!(wakes, [1565]);
}
