//! The pauses that each pace gives.

use super::*;
use crate::testing::usual_timing;

fn seconds(count: f64) -> Duration {
    Duration::from_secs_f64(count)
}

fn schedule() -> Schedule {
    Schedule::new(Timing { floor: seconds(2.0), ..usual_timing() })
}

/// Makes one call that ends at `at`, and returns the pause until the next.
fn call(
    schedule: &mut Schedule,
    pace: Pace,
    at: f64,
    took: f64,
    failure: Option<FailureKind>,
) -> Option<f64> {
    let wants = [Want(Query::Partitions, pace)];
    assert_eq!(schedule.start_due(&wants, seconds(at)).0, [Query::Partitions]);
    schedule.finish(&Query::Partitions, seconds(took), failure, seconds(at), 0.0);
    schedule.start_due(&wants, seconds(at)).1.map(|due| due.as_secs_f64() - at)
}

#[test]
fn a_large_cluster_is_asked_for_its_partitions_less_often_than_for_jobs() {
    let rests = |query: Query| {
        [10, 50, 100, 1000].map(|millis| {
            let mut schedule = Schedule::new(usual_timing());
            schedule.start_due(&[Want(query.clone(), Pace::Attended)], seconds(0.0));
            let took = Duration::from_millis(millis);
            schedule.finish(&query, took, None, took, 0.0).unwrap().as_secs()
        })
    };
    assert_eq!(rests(Query::Partitions), [5, 10, 15, 50]);
    assert_eq!(rests(Query::Backlog), [5, 5, 5, 50]);
}

#[test]
fn a_slow_query_is_held_to_two_percent_of_the_time() {
    for (took, pause) in [(0.01, 5.0), (0.5, 25.0), (30.0, 120.0)] {
        assert_eq!(call(&mut schedule(), Pace::Always, 0.0, took, None), Some(pause));
    }
}

#[test]
fn one_slow_call_does_not_slow_the_polls_and_two_do() {
    let mut schedule = schedule();
    for (at, took, pause) in [(0.0, 0.01, 5.0), (20.0, 9.0, 5.0), (40.0, 1.0, 50.0)] {
        assert_eq!(call(&mut schedule, Pace::Always, at, took, None), Some(pause));
    }
}

#[test]
fn only_one_call_of_a_kind_is_in_flight() {
    let mut schedule = schedule();
    let want = |id| [Want(Query::Outcomes(vec![id]), Pace::Always)];
    assert_eq!(schedule.start_due(&want(1), seconds(0.0)).0.len(), 1);
    assert_eq!(schedule.start_due(&want(1), seconds(900.0)), (vec![], None));
    assert_eq!(schedule.start_due(&want(2), seconds(900.0)), (vec![], None));
}

#[test]
fn when_the_selection_moves_fast_only_the_newest_request_is_made() {
    let mut schedule = schedule();
    let want = |id| [Want(Query::Detail(id), Pace::Once)];
    schedule.start_due(&want(1), seconds(0.0));
    schedule.finish(&Query::Detail(1), seconds(0.0), None, seconds(0.0), 0.0);
    assert_eq!(schedule.start_due(&want(2), seconds(0.1)), (vec![], Some(LANE_REST)));
    assert_eq!(schedule.start_due(&want(3), LANE_REST).0, [Query::Detail(3)]);
}

#[test]
fn failures_back_off_until_one_call_succeeds() {
    let mut schedule = schedule();
    let pauses: Vec<_> = (0..6)
        .map(|n| {
            call(&mut schedule, Pace::Always, f64::from(n) * 60.0, 9.0, Some(FailureKind::Outage))
                .unwrap()
        })
        .collect();
    assert_eq!(pauses, [5.0, 10.0, 20.0, 40.0, 60.0, 60.0]);
    assert_eq!(call(&mut schedule, Pace::Always, 400.0, 0.0, None), Some(5.0));
}

#[test]
fn only_a_second_slow_call_after_an_outage_earns_a_long_rest() {
    let mut schedule = schedule();
    call(&mut schedule, Pace::Always, 0.0, 9.0, Some(FailureKind::Outage));
    assert_eq!(call(&mut schedule, Pace::Always, 20.0, 8.0, None), Some(5.0));
    assert_eq!(call(&mut schedule, Pace::Always, 40.0, 8.0, None), Some(120.0));
}

#[test]
fn jitter_spreads_retries() {
    let mut schedule = schedule();
    schedule.start_due(&[Want(Query::Backlog, Pace::Always)], seconds(0.0));
    assert_eq!(
        schedule.finish(
            &Query::Backlog,
            seconds(0.0),
            Some(FailureKind::Outage),
            seconds(0.0),
            1.0
        ),
        Some(seconds(6.25))
    );
}

#[test]
fn what_the_site_withholds_is_not_asked_for_again() {
    assert_eq!(call(&mut schedule(), Pace::Always, 0.0, 0.0, Some(FailureKind::Withheld)), None);
}

#[test]
fn an_unattended_dashboard_slows_down_until_the_next_key() {
    assert_eq!(call(&mut schedule(), Pace::Always, 700.0, 0.0, None), Some(5.0));
    let mut schedule = schedule();
    assert_eq!(call(&mut schedule, Pace::Attended, 700.0, 0.0, None), Some(60.0));
    schedule.note_activity(seconds(710.0));
    assert_eq!(call(&mut schedule, Pace::Attended, 710.0, 0.0, None), Some(5.0));
}

#[test]
fn only_a_query_that_nobody_attends_rests_and_never_against_a_given_interval() {
    let resting = Pace::Resting(seconds(40.0));
    assert_eq!(call(&mut schedule(), resting, 0.0, 0.0, None), Some(40.0));
    let mut attended = schedule();
    attended.note_activity(seconds(0.0));
    assert_eq!(call(&mut attended, resting, 200.0, 0.0, None), Some(5.0));
    assert_eq!(call(&mut attended, resting, 300.0, 0.0, None), Some(40.0));
    for pace in [resting, Pace::Attended] {
        let mut given = Schedule::new(Timing { keeps_interval: true, ..usual_timing() });
        assert_eq!(call(&mut given, pace, 700.0, 0.0, None), Some(5.0));
    }
}

#[test]
fn refresh_skips_the_rest_but_not_the_floor() {
    let mut schedule = schedule();
    call(&mut schedule, Pace::Always, 0.0, 1.0, None);
    schedule.refresh(|_| true);
    let wants = [Want(Query::Partitions, Pace::Always)];
    assert_eq!(schedule.start_due(&wants, seconds(0.5)), (vec![], Some(seconds(2.0))));
}

#[test]
fn a_faster_pace_shortens_the_pause_after_a_failure() {
    let mut schedule = Schedule::new(usual_timing());
    let want = |pace| [Want(Query::Backlog, pace)];
    schedule.start_due(&want(Pace::Minutely), Duration::ZERO);
    schedule.finish(&Query::Backlog, Duration::ZERO, Some(FailureKind::Outage), seconds(1.0), 0.0);
    assert_eq!(schedule.start_due(&want(Pace::Always), seconds(2.0)).1, Some(seconds(6.0)));
}

#[test]
fn a_poll_whose_argument_changes_keeps_the_floor_and_the_back_off() {
    let mut schedule = schedule();
    let mut pause_after = |id, at, failure| {
        let want = |id| [Want(Query::Outcomes(vec![id]), Pace::Always)];
        assert_eq!(schedule.start_due(&want(id), seconds(at)).0.len(), 1);
        schedule.finish(&Query::Outcomes(vec![id]), seconds(0.0), failure, seconds(at), 0.0);
        schedule.start_due(&want(id + 1), seconds(at)).1.unwrap().as_secs_f64() - at
    };
    assert_eq!(pause_after(1, 0.0, None), 2.0);
    assert_eq!(pause_after(2, 2.0, Some(FailureKind::Outage)), 5.0);
    assert_eq!(pause_after(3, 7.0, Some(FailureKind::Outage)), 10.0);
}
