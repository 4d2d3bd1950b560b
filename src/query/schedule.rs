//! When each query is due. Hundreds of copies may share one controller, so every rule here
//! errs towards asking less. Times are uptimes; nothing here reads a clock.

use std::collections::HashMap;
use std::time::Duration;

use super::Local;
use crate::model::filter::Scope;
use crate::model::units::MINUTE;
use crate::query::{FailureKind, Query};

/// A query rests for this many times as long as it took, which holds it to 2% of wall time.
const REST_FACTOR: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(120);
const LONGEST_BACK_OFF: Duration = MINUTE;
/// Between calls of one kind about different jobs. A selection that moves fast skips those it passes.
const LANE_REST: Duration = Duration::from_millis(250);
const MANY_LOGS: usize = 100;
const IDLE_AFTER: Duration = Duration::from_secs(600);

/// The pause after some failures in a row: `first`, doubled each time, as far as a minute.
pub fn back_off(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(LONGEST_BACK_OFF)
}

/// How long a query rests after a call that took this long.
pub fn rest_after(took: Duration) -> Duration {
    (took * REST_FACTOR).min(LONGEST_REST)
}

/// `sinfo` has the controller pack every node, which on a large cluster is most of what a dashboard
/// costs it. So that call counts four times over, as far as a rest of 15 s. Hundreds of logs are most
/// of what a dashboard costs the login node, and count six times over.
fn weighed(query: &Query, took: Duration) -> Duration {
    let weight = match query {
        Query::Partitions => 4,
        Query::Local(Local::Digests(logs)) if logs.0.len() > MANY_LOGS => 6,
        _ => 1,
    };
    took.max((took * weight).min(Duration::from_secs(15) / REST_FACTOR))
}

/// How often the user, and the site, allow a query to be repeated.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub interval: Duration,
    /// Not even the refresh key repeats a query sooner than this.
    pub floor: Duration,
}

/// How often a query is wanted. The order is from the fastest to the slowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// Whenever it is wanted: the asker takes the answer, and then stops wanting it.
    Asked,
    /// Every second, for files, which cost the controller nothing. It slows like `Attended`.
    Following,
    /// Every interval, however slow the last call was, for a search that soon ends.
    Searching,
    /// Every interval, whether or not anyone is at the keyboard.
    Always,
    /// Every interval, or once a minute when no key has been pressed for a while.
    Attended,
    /// Every half minute, for what reaches a job's nodes. It slows to `Rarely` when no key is pressed.
    Gentle,
    Minutely,
    /// Every ten minutes, for what administrators set.
    Rarely,
    /// Until it has been answered.
    Once,
}

/// A query to keep asking, and how often.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Want(pub Query, pub Pace);

/// A query's latest call.
#[derive(Debug)]
struct LastCall {
    pace: Pace,
    in_flight: bool,
    finished: Duration,
    took: Duration,
    /// The pause that was settled on at the last reply. Staleness is measured against it.
    period: Option<Duration>,
    failures: u32,
    refresh: bool,
}

/// The calls that were made lately, from which follows when the next are due.
#[derive(Debug)]
pub struct Schedule {
    timing: Timing,
    last_activity: Duration,
    slots: HashMap<Query, LastCall>,
}

impl Schedule {
    pub fn new(timing: Timing) -> Self {
        Self { timing, last_activity: Duration::ZERO, slots: HashMap::new() }
    }

    pub fn note_activity(&mut self, now: Duration) {
        self.last_activity = now;
    }

    pub fn remembers(&self, query: &Query) -> bool {
        self.slots.contains_key(query)
    }

    pub fn refresh(&mut self, chosen: impl Fn(&Query) -> bool) {
        for (query, slot) in &mut self.slots {
            if chosen(query) {
                slot.refresh = !slot.in_flight;
            }
        }
    }

    /// Marks the queries that are due as started and returns them, with when the next one is due.
    pub fn start_due(&mut self, wants: &[Want], now: Duration) -> (Vec<Query>, Option<Duration>) {
        self.slots.retain(|query, slot| {
            slot.in_flight
                || now < slot.finished + LONGEST_REST
                || wants.iter().any(|want| want.0 == *query)
        });
        let mut wants: Vec<&Want> = wants.iter().collect();
        wants.sort_by_key(|want| want.1);
        let mut started = Vec::new();
        let mut next: Option<Duration> = None;
        for Want(query, pace) in wants {
            if self
                .slots
                .iter()
                .any(|(other, slot)| slot.in_flight && other.shares_lane_with(query))
            {
                continue;
            }
            let (due, failures) = match self.slots.get(query) {
                Some(slot) => (self.due(slot, *pace, now), slot.failures),
                None => self.first_call(query, now),
            };
            match due {
                Some(due) if due <= now => {
                    let slot = LastCall {
                        pace: *pace,
                        in_flight: true,
                        finished: now,
                        took: Duration::ZERO,
                        period: None,
                        failures,
                        refresh: false,
                    };
                    self.slots.insert(query.clone(), slot);
                    started.push(query.clone());
                }
                Some(due) => next = Some(next.map_or(due, |next| next.min(due))),
                None => {}
            }
        }
        (started, next)
    }

    /// Notes a reply, and returns the pause until the next call, if there is to be one.
    /// `jitter` is a random number from 0 to 1.
    pub fn finish(
        &mut self,
        query: &Query,
        took: Duration,
        failure: Option<FailureKind>,
        now: Duration,
        jitter: f64,
    ) -> Option<Duration> {
        let mut slot = self.slots.remove(query)?;
        let took = weighed(query, took);
        // The call that ends an outage has mostly waited for that end, so it rests as a failed one would.
        let took = match slot.failures {
            0 => took,
            failures => took.min(self.back_off(failures, slot.pace, now) / REST_FACTOR),
        };
        slot.in_flight = false;
        slot.finished = now;
        slot.took = took;
        slot.failures = if failure.is_some() { slot.failures + 1 } else { 0 };
        slot.period = match failure {
            None => self.period(slot.pace, took, now),
            Some(FailureKind::Withheld | FailureKind::NotRecorded | FailureKind::TooWide) => None,
            Some(FailureKind::Outage | FailureKind::Setup) => {
                Some(self.back_off(slot.failures, slot.pace, now).mul_f64(1.0 + jitter / 4.0))
            }
        };
        let period = slot.period;
        self.slots.insert(query.clone(), slot);
        period
    }

    /// When a query that is new may be asked, and how many failures count against it.
    fn first_call(&self, query: &Query, now: Duration) -> (Option<Duration>, u32) {
        let lane = self.slots.iter().filter(|(other, _)| other.shares_lane_with(query));
        let last = lane.map(|(_, slot)| slot).max_by_key(|slot| slot.finished);
        match (query, last) {
            (Query::Local(_), _) | (_, None) => (Some(now), 0),
            // These are polls too, though their argument changes from call to call.
            (Query::History(..) | Query::Outcomes(_) | Query::OarJobs(_), Some(last)) => {
                let pause = match last.period {
                    Some(back_off) if last.failures > 0 && !last.refresh => back_off,
                    _ => self.timing.floor,
                };
                (Some(last.finished + pause), last.failures)
            }
            (_, Some(last)) => (Some(last.finished + LANE_REST), 0),
        }
    }

    fn due(&self, slot: &LastCall, pace: Pace, now: Duration) -> Option<Duration> {
        let pause = if slot.refresh {
            Some(self.timing.floor)
        } else if slot.failures > 0 && pace < slot.pace {
            slot.period.map(|planned| planned.min(self.back_off(slot.failures, pace, now)))
        } else if slot.failures > 0 {
            slot.period
        } else {
            // A faster pace takes effect at once; a slower one after the call that is already planned.
            self.period(pace, slot.took, now)
                .map(|period| slot.period.map_or(period, |planned| planned.min(period)))
        };
        pause.map(|pause| slot.finished + pause)
    }

    fn back_off(&self, failures: u32, pace: Pace, now: Duration) -> Duration {
        let usual = self.period(pace, Duration::ZERO, now).unwrap_or(self.timing.interval);
        back_off(self.timing.interval, failures).max(usual)
    }

    fn period(&self, pace: Pace, took: Duration, now: Duration) -> Option<Duration> {
        let idle = now >= self.last_activity + IDLE_AFTER;
        let least = match pace {
            Pace::Once => return None,
            Pace::Asked => return Some(Duration::ZERO),
            Pace::Searching => return Some(self.timing.interval),
            Pace::Minutely => MINUTE,
            Pace::Gentle if !idle => MINUTE / 2,
            Pace::Rarely | Pace::Gentle => 10 * MINUTE,
            Pace::Attended | Pace::Following if idle => MINUTE,
            Pace::Following => {
                return Some((took * 10).clamp(Duration::from_secs(1), LONGEST_REST));
            }
            Pace::Attended | Pace::Always => Duration::ZERO,
        };
        Some(self.timing.interval.max(least).max(rest_after(took)))
    }
}

/// How often an answer's ingredient is worth asking for again.
pub fn pace(query: &Query) -> Pace {
    match query {
        Query::Jobs(Scope::Mine) => Pace::Always,
        Query::Jobs(Scope::Jobs(_)) | Query::Local(Local::Marks(_)) => Pace::Attended,
        Query::Local(Local::FilesLike(_)) => Pace::Minutely,
        Query::PartitionRules | Query::Qos | Query::Associations(_) | Query::FairShare => {
            Pace::Rarely
        }
        Query::Settings
        | Query::Script(_)
        | Query::StoredScript(_)
        | Query::Request(_)
        | Query::Local(_) => Pace::Once,
        _ => Pace::Minutely,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: f64) -> Duration {
        Duration::from_secs_f64(count)
    }

    fn schedule() -> Schedule {
        Schedule::new(Timing { interval: seconds(5.0), floor: seconds(2.0) })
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
                let mut schedule =
                    Schedule::new(Timing { interval: seconds(5.0), floor: seconds(1.0) });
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
                call(
                    &mut schedule,
                    Pace::Always,
                    f64::from(n) * 60.0,
                    9.0,
                    Some(FailureKind::Outage),
                )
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
        assert_eq!(
            call(&mut schedule(), Pace::Always, 0.0, 0.0, Some(FailureKind::Withheld)),
            None
        );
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
    fn refresh_skips_the_rest_but_not_the_floor() {
        let mut schedule = schedule();
        call(&mut schedule, Pace::Always, 0.0, 1.0, None);
        schedule.refresh(|_| true);
        let wants = [Want(Query::Partitions, Pace::Always)];
        assert_eq!(schedule.start_due(&wants, seconds(0.5)), (vec![], Some(seconds(2.0))));
    }

    #[test]
    fn a_faster_pace_shortens_the_pause_after_a_failure() {
        let mut schedule = Schedule::new(Timing { interval: seconds(5.0), floor: seconds(1.0) });
        let want = |pace| [Want(Query::Backlog, pace)];
        schedule.start_due(&want(Pace::Minutely), Duration::ZERO);
        schedule.finish(
            &Query::Backlog,
            Duration::ZERO,
            Some(FailureKind::Outage),
            seconds(1.0),
            0.0,
        );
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
}
