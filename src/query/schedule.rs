//! When each query is due. Hundreds of copies may share one controller, so every rule here
//! errs towards asking less. Times are uptimes; nothing here reads a clock.

use std::collections::HashMap;
use std::time::Duration;

use super::Local;
use crate::model::filter::Scope;
use crate::model::units::{MINUTE, Timestamp};
use crate::query::reuse::{Purpose, Reuse};
use crate::query::{FailureKind, Query};

/// A query rests for this many times as long as it took, which holds it to 2% of wall time.
const REST_FACTOR: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(120);
const LONGEST_BACK_OFF: Duration = MINUTE;
/// Between calls of one kind about different jobs. A selection that moves fast skips those it passes.
const LANE_REST: Duration = Duration::from_millis(250);
const MANY_LOGS: usize = 100;
/// With no key for this long, nobody is taken to be looking.
const IDLE_AFTER: Duration = Duration::from_secs(300);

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
    /// A file sets the floor, so it holds for commands that ask once as well.
    pub is_floor_set: bool,
    /// The user asked for this interval, so it holds while nobody looks and nothing happens.
    pub keeps_interval: bool,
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
    /// Every interval, or up to a tenth of the time, for a call that serves all users.
    Publishing,
    /// Every interval, whether or not anyone is at the keyboard.
    Always,
    /// After this pause, but every interval while someone is at the keyboard.
    Resting(Duration),
    /// Every interval, or once a minute when no key has been pressed for a while.
    Attended,
    /// Every half minute, for what reaches a job's nodes. It slows to `Rarely` when no key is pressed.
    Gentle,
    Minutely,
    /// Once a minute, for what is only looked at. It slows to `Rarely` when no key is pressed.
    Background,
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
    /// The time by which it rests.
    took: Duration,
    /// How long the latest call that has ended really took.
    latest_took: Option<Duration>,
    /// The pause that was settled on at the last reply. Staleness is measured against it.
    period: Option<Duration>,
    failures: u32,
    refresh: bool,
    /// What would do in place of the call.
    reuse: Reuse,
}

/// The calls that were made lately, from which follows when the next are due.
#[derive(Debug)]
pub struct Schedule {
    timing: Timing,
    /// `None` where there is no keyboard.
    last_key: Option<Duration>,
    slots: HashMap<Query, LastCall>,
}

impl Schedule {
    pub fn new(timing: Timing) -> Self {
        Self { timing, last_key: None, slots: HashMap::new() }
    }

    pub fn note_activity(&mut self, now: Duration) {
        self.last_key = Some(now);
    }

    pub fn remembers(&self, query: &Query) -> bool {
        self.slots.contains_key(query)
    }

    /// Makes the chosen queries due as soon as the floor allows, unless they are under way.
    pub fn refresh(&mut self, chosen: impl Fn(&Query) -> bool) {
        for (query, slot) in &mut self.slots {
            if chosen(query) {
                slot.refresh = !slot.in_flight;
            }
        }
    }

    /// Makes all due, even those under way, whose replies may be from before the program was stopped.
    pub fn start_over(&mut self) {
        for slot in self.slots.values_mut() {
            slot.refresh = true;
        }
    }

    /// Marks the queries that are due as started and returns them, with when the next one is due.
    pub fn start_due(&mut self, wants: &[Want], now: Duration) -> (Vec<Query>, Option<Duration>) {
        self.slots.retain(|query, slot| {
            slot.in_flight
                || now < slot.finished + LONGEST_REST
                || wants.iter().any(|Want(wanted, _)| wanted == query)
        });
        let mut wants: Vec<&Want> = wants.iter().collect();
        wants.sort_by_key(|Want(_, pace)| *pace);
        let mut started = Vec::new();
        let mut next: Option<Duration> = None;
        for Want(query, pace) in wants {
            if self.is_lane_busy(query) {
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
                        latest_took: self.slots.get(query).and_then(|last| last.latest_took),
                        period: None,
                        failures,
                        refresh: false,
                        reuse: self.reuse_at(query, *pace, now),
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

    fn is_lane_busy(&self, query: &Query) -> bool {
        self.slots.iter().any(|(other, slot)| slot.in_flight && other.shares_lane_with(query))
    }

    /// What will do in place of a call that has been started.
    pub fn reuse(&self, query: &Query) -> Reuse {
        self.slots.get(query).map(|slot| slot.reuse).unwrap_or_default()
    }

    fn reuse_at(&self, query: &Query, pace: Pace, now: Duration) -> Reuse {
        let last = self.slots.get(query);
        let age = match last {
            Some(last) if last.refresh => self.timing.floor,
            Some(last) if last.failures == 0 && pace != Pace::Asked => {
                self.period(pace, last.took, now).unwrap_or(self.timing.interval)
            }
            _ => self.timing.interval,
        };
        let purpose = match pace {
            Pace::Searching | Pace::Publishing => return Reuse::default(),
            Pace::Asked | Pace::Following | Pace::Always => Purpose::Decision,
            _ if last.is_some_and(|last| last.refresh) => Purpose::Decision,
            Pace::Resting(_) | Pace::Minutely => Purpose::Watch,
            _ => Purpose::Display,
        };
        Reuse { age, since: None, last: last.and_then(|last| last.reuse.last), purpose }
    }

    /// Notes when the reading that answered a query was begun, and how old it was as it came. The next is
    /// due a period after that reading, so those who share it come to ask at one time, and make one call.
    pub fn note_reading(&mut self, query: &Query, began: Timestamp, age: Duration) {
        if let Some(slot) = self.slots.get_mut(query) {
            slot.reuse.last = Some(began);
            let most = slot.period.unwrap_or_default() * 3 / 4;
            slot.finished = slot.finished.saturating_sub(age.min(most));
        }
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
        // One slow call may only have met a stall, so it takes two in a row to slow the polls.
        let took = slot.latest_took.replace(took).map_or(took, |before| before.min(took));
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
        let idle = now >= self.last_key.unwrap_or_default() + IDLE_AFTER;
        let may_rest = !self.timing.keeps_interval;
        let least = match pace {
            Pace::Once => return None,
            Pace::Asked => return Some(Duration::ZERO),
            Pace::Searching => return Some(self.timing.interval),
            Pace::Publishing => {
                return Some((took * 10).min(LONGEST_REST).max(self.timing.interval));
            }
            Pace::Minutely => MINUTE,
            Pace::Gentle if !idle => MINUTE / 2,
            Pace::Background if !idle => MINUTE,
            Pace::Rarely | Pace::Gentle | Pace::Background => 10 * MINUTE,
            Pace::Resting(pause) if may_rest && (idle || self.last_key.is_none()) => pause,
            Pace::Attended | Pace::Following if may_rest && idle => MINUTE,
            Pace::Following => {
                return Some((took * 10).clamp(Duration::from_secs(1), LONGEST_REST));
            }
            Pace::Attended | Pace::Resting(_) | Pace::Always => Duration::ZERO,
        };
        Some(self.timing.interval.max(least).max(rest_after(took)))
    }
}

/// The pause that follows a call which took this long, while all goes well.
pub fn usual_pause(timing: Timing, Want(query, pace): &Want, took: Duration) -> Option<Duration> {
    Schedule::new(timing).period(*pace, weighed(query, took), Duration::ZERO)
}

/// How often the dashboard asks again for a reading that an answer on screen rests on.
pub fn pace(query: &Query) -> Pace {
    match query {
        Query::Jobs(Scope::Mine | Scope::Jobs(_)) | Query::Local(Local::Marks(_)) => Pace::Attended,
        Query::Local(Local::FilesLike(_)) => Pace::Minutely,
        Query::PartitionRules | Query::Qos | Query::Associations(_) | Query::FairShare => {
            Pace::Rarely
        }
        Query::Settings
        | Query::Script(_)
        | Query::StoredScript(_)
        | Query::Request(_)
        | Query::Local(_) => Pace::Once,
        _ => Pace::Background,
    }
}

#[cfg(test)]
mod tests;
