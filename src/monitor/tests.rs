//! Waits, played through with generated replies.

use super::*;
use crate::model::filter::{NamePattern, States};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::model::state::JobState;
use crate::testing::{alice, answered, job};

fn waiting(filter: Filter) -> Monitor {
    Monitor::waiting(filter, alice())
}

fn by_id(ids: &[&str]) -> Filter {
    Filter { ids: ids.iter().map(|id| id.parse().unwrap()).collect(), ..Filter::default() }
}

fn reply(
    monitor: &mut Monitor,
    query: Query,
    result: Result<Listing<Job>, FailureKind>,
) -> Vec<WaitEvent> {
    let result = result
        .map(|jobs| Answer::Jobs(Arc::new(jobs)))
        .map_err(|cause| Failure { kind: cause, message: String::new() });
    let answered = answered(result, 0);
    monitor.apply(Update { query, answered, fresh_for: None }, Duration::ZERO)
}

fn queue(monitor: &mut Monitor, jobs: &[Job]) -> Vec<WaitEvent> {
    reply(monitor, monitor.jobs_query(), Ok(jobs.to_vec().into()))
}

/// Answers the question to accounting that the monitor has.
fn accounting(monitor: &mut Monitor, jobs: &[Job]) {
    let query = monitor.wants().remove(1).0;
    reply(monitor, query, Ok(jobs.to_vec().into()));
}

/// Gives a reading of the queue at so many seconds, and says whether the wait is then over.
fn is_over_at(monitor: &mut Monitor, seconds: u64, jobs: &[Job]) -> bool {
    let answered = answered(Ok(Answer::Jobs(Arc::new(jobs.to_vec().into()))), 0);
    let update = Update { query: monitor.jobs_query(), answered, fresh_for: None };
    monitor.apply(update, Duration::from_secs(seconds));
    monitor.wait_is_over()
}

#[test]
fn a_wait_lingers_from_its_start_and_anew_after_each_job_however_brief() {
    let mut monitor = waiting(Filter::default());
    monitor.wait.as_mut().unwrap().linger(Duration::from_secs(60));
    let both = [job("1", "CD"), job("2", "F")];
    assert!(!is_over_at(&mut monitor, 100, &[]));
    assert!(!is_over_at(&mut monitor, 150, &[job("1", "R")]));
    assert!(!is_over_at(&mut monitor, 300, &both[..1]));
    assert!(!is_over_at(&mut monitor, 359, &both));
    assert!(!is_over_at(&mut monitor, 418, &both));
    assert!(is_over_at(&mut monitor, 419, &both));
    assert_eq!(monitor.report().unwrap().jobs.len(), 2);
}

fn outcome(monitor: &Monitor) -> Vec<String> {
    assert!(monitor.wait_is_over());
    monitor
        .report()
        .unwrap()
        .jobs
        .iter()
        .map(|job| format!("{} {}", job.id, job.state.code()))
        .collect()
}

#[test]
fn failed_poll_does_not_end_the_wait() {
    let mut monitor = waiting(Filter::default());
    for _ in 0..2 {
        reply(&mut monitor, Query::Jobs(Scope::Mine), Err(FailureKind::Outage));
        assert!(!monitor.wait_is_over() && monitor.fatal_error().is_none());
        queue(&mut monitor, &[job("1", "R")]);
    }
}

#[test]
fn an_unreadable_row_does_not_end_the_wait() {
    let mut monitor = waiting(Filter::default());
    let torn = Listing { broken_rows: 1, ..vec![job("1", "CD")].into() };
    reply(&mut monitor, Query::Jobs(Scope::Mine), Ok(torn));
    assert!(!monitor.wait_is_over());
}

#[test]
fn an_unknown_state_does_not_end_the_wait() {
    let mut monitor = waiting(Filter::default());
    queue(&mut monitor, &[job("1", "HIBERNATING")]);
    assert!(!monitor.wait_is_over());
}

#[test]
fn an_earlier_failure_does_not_count_but_one_between_polls_does() {
    let mut monitor = waiting(Filter::default());
    queue(&mut monitor, &[job("1", "F"), job("2", "R")]);
    queue(&mut monitor, &[job("1", "F"), job("2", "CD"), job("3", "F")]);
    assert_eq!(outcome(&monitor), ["2 CD", "3 F"]);
}

#[test]
fn a_failed_task_of_an_unfinished_array_counts() {
    let mut monitor = waiting(Filter::default());
    queue(&mut monitor, &[job("5_1", "F"), job("5_2", "R")]);
    queue(&mut monitor, &[job("5_1", "F"), job("5_2", "CD")]);
    assert_eq!(outcome(&monitor), ["5_1 F", "5_2 CD"]);
}

#[test]
fn a_requeued_job_is_judged_by_its_last_run() {
    let mut monitor = waiting(Filter::default());
    queue(&mut monitor, &[job("1", "NF"), job("2", "R")]);
    queue(&mut monitor, &[job("1", "PD"), job("2", "CD")]);
    assert!(!monitor.wait_is_over());
    queue(&mut monitor, &[job("1", "CD"), job("2", "CD")]);
    assert_eq!(outcome(&monitor), ["1 CD", "2 CD"]);
}

#[test]
fn a_job_is_followed_to_its_end_after_it_stops_matching() {
    let mut monitor =
        waiting(Filter { states: States::Only(vec![JobState::Pending]), ..Filter::default() });
    queue(&mut monitor, &[job("5_[1-2]", "PD"), job("6", "R")]);
    queue(&mut monitor, &[job("5_1", "R"), job("5_2", "CD"), job("6", "R")]);
    assert!(!monitor.wait_is_over());
    queue(&mut monitor, &[job("5_1", "TO"), job("5_2", "CD"), job("6", "R")]);
    assert_eq!(outcome(&monitor), ["5_1 TO", "5_2 CD"]);
}

#[test]
fn accounting_is_asked_only_about_a_job_that_left_unfinished() {
    let mut monitor = waiting(Filter::default());
    queue(&mut monitor, &[job("1", "R")]);
    assert_eq!(monitor.wants().len(), 1);
    queue(&mut monitor, &[]);
    assert!(!monitor.wait_is_over());
    accounting(&mut monitor, &[job("1", "OOM")]);
    assert_eq!(outcome(&monitor), ["1 OOM"]);
}

#[test]
fn named_jobs_count_however_long_ago_they_ended() {
    let mut monitor = waiting(by_id(&["1", "2", "5_2", "9"]));
    queue(&mut monitor, &[job("1", "F")]);
    assert!(!monitor.wait_is_over());
    accounting(&mut monitor, &[job("2", "CD"), job("5_1", "F"), job("5_2", "CD")]);
    assert_eq!(outcome(&monitor), ["1 F", "2 CD", "5_2 CD"]);
    assert_eq!(monitor.report().unwrap().unknown_ids, ["9".parse().unwrap()]);
}

#[test]
fn a_held_array_is_warned_about_once() {
    let mut monitor = waiting(Filter::default());
    let held = |id| Job { reason: Reason::read("JobHeldUser"), ..job(id, "PD") };
    let events = [(); 2].map(|()| queue(&mut monitor, &[held("5_1"), held("5_2")])).concat();
    assert_eq!(events.iter().filter(|event| matches!(event, WaitEvent::Stuck(..))).count(), 1);
    assert_eq!(events.len(), 3);
}

#[test]
fn no_match_gives_the_nearest_names() {
    let mut monitor =
        waiting(Filter { names: vec![NamePattern::loose("trian")], ..Filter::default() });
    queue(&mut monitor, &[Job { name: "eval".into(), ..job("1", "R") }, job("2", "R")]);
    assert!(outcome(&monitor).is_empty());
    assert_eq!(monitor.report().unwrap().nearest_names, ["train", "eval"]);
}
