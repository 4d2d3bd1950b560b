//! Works out how far a job has come, from the counters in its logs. A part is never given as the whole.

use std::time::Duration;

use super::counters::DWARFS;
use super::tally::LogTally;
use crate::model::digest::Counter;

/// A bar that began this long after its job, and has run for less than that, may be one stage of many.
const LATE_START: f64 = 900.0;
/// Before this many steps, a pace is not held against the job.
const FEWEST_STEPS: f64 = 3.0;
/// Less than this is too little to tell the whole job's time by.
const TELLING_FRACTION: f64 = 0.005;
/// A job that has come this far and not ended may be stuck at its end, or have more to do.
const NEARLY_ALL: f64 = 0.99;
/// An estimate is added to a date, which must stay in the calendar whatever a log claims.
const MOST_SECONDS: f64 = 1e9;

/// How far a job has come, and how long it still needs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    pub fraction: f64,
    /// An estimate.
    pub left: Option<Duration>,
    /// At the best pace that it has shown, if it has shown enough.
    pub least_left: Option<Duration>,
}

impl Progress {
    /// Estimates how long all the work takes, for a job that came this far in `ran`.
    pub fn whole_time(&self, ran: Duration) -> Option<Duration> {
        if !(TELLING_FRACTION..NEARLY_ALL).contains(&self.fraction) {
            return None;
        }
        // One that resumed from a checkpoint came only a part of the way in that time.
        let by_pace = ran.saturating_add(self.left.unwrap_or_default());
        Some(Duration::try_from_secs_f64(ran.as_secs_f64() / self.fraction).ok()?.max(by_pace))
    }
}

/// Estimates a job's progress, if its logs have a count that covers all of its work.
pub fn of(tally: &LogTally<'_>) -> Option<Progress> {
    if let Some(custom) = tally.custom {
        return Some(alone(custom));
    }
    if let Some(workflow) = tally.workflow {
        // Its steps are of any length, so their pace is not held against the job.
        return Some(Progress { least_left: None, ..alone(workflow) });
    }
    let has_stages_to_come = tally.stage.is_some_and(|stage| stage.done < stage.total);
    if tally.has_parts || has_stages_to_come {
        return None;
    }
    match tally.rounds {
        // An array has a task for each round.
        Some(rounds)
            if tally.is_array_task && rounds.done == rounds.first && rounds.first > 1.0 =>
        {
            of_one_round(tally, tally.ran)
        }
        Some(rounds) => over_rounds(rounds, tally),
        None => of_one_round(tally, tally.ran),
    }
}

fn over_rounds(rounds: &Counter, tally: &LogTally<'_>) -> Option<Progress> {
    // A job that begins at "fold 3/5" may have only that one to do, as may an array's first task.
    let is_own_loop = rounds.done > rounds.first || (rounds.first <= 1.0 && !tally.is_array_task);
    if rounds.total == 0.0 || rounds.repeats || rounds.is_stale || !is_own_loop {
        return None;
    }
    let number = if rounds.from_zero { rounds.done + 1.0 } else { rounds.done };
    let total = rounds.total.max(number);
    if !rounds.under_way && !tally.has_count_under_way() {
        return Some(Progress { fraction: number / total, left: None, least_left: None });
    }
    let over = if rounds.under_way { number - 1.0 } else { number };
    let Some(within) = of_one_round(tally, 0.0) else {
        return Some(Progress { fraction: over / total, left: None, least_left: None });
    };
    let rounds_left = total - over - within.fraction;
    let scaled = |left: Option<Duration>| {
        let seconds = left?.as_secs_f64() / (1.0 - within.fraction) * rounds_left;
        if seconds.is_finite() { time_left(seconds) } else { None }
    };
    Some(Progress {
        fraction: ((over + within.fraction) / total).min(1.0),
        left: scaled(within.left),
        least_left: scaled(within.least_left),
    })
}

/// Estimates the progress of one run of a program, which began at most `ran` seconds ago.
fn of_one_round(tally: &LogTally<'_>, ran: f64) -> Option<Progress> {
    let by_steps = by_open_steps(tally);
    let Some(epochs) = tally.epochs else {
        let counter = tally.inner().or(tally.percent);
        return counter.filter(|counter| is_whole(counter, tally, ran)).map(alone).or(by_steps);
    };
    // Where both are limited, the program stops at the limit that it reaches first.
    let both = by_epochs(epochs, tally, ran).into_iter().chain(by_steps);
    both.max_by(|left, right| left.fraction.total_cmp(&right.fraction))
}

fn by_open_steps(tally: &LogTally<'_>) -> Option<Progress> {
    let steps = tally.open_steps.filter(|steps| !steps.repeats && !steps.is_stale)?;
    // A job that goes on after its last step has more to do.
    let last = tally.planned_steps.filter(|last| *last > steps.done.max(tally.first_step))?;
    let done = (steps.done - tally.first_step).max(0.0);
    Some(estimate(done / (last - tally.first_step), last - steps.done, steps, done))
}

fn by_epochs(counter: &Counter, tally: &LogTally<'_>, ran: f64) -> Option<Progress> {
    if counter.repeats || counter.is_stale {
        return None;
    }
    let inner = tally.inner();
    if let Some(inner) = inner.filter(|inner| inner.spans_epochs) {
        return Some(alone(inner));
    }
    let epochs = Epochs::of(counter, tally.planned_epochs)?;
    let Some(inner) = inner else {
        return Some(epochs.alone());
    };
    if epochs.are_all_covered_by(inner, tally.steps, ran) {
        return Some(alone(inner));
    }
    // A limit on the steps, which the log does not count, would end it sooner.
    let may_end_sooner = counter.total == 0.0
        && tally.planned_steps.is_some_and(|last| last < (epochs.total - 1.0) * inner.total / 2.0);
    if may_end_sooner {
        return None;
    }
    Some(epochs.each_counted_by(inner, tally.part_of_epoch(inner)))
}

/// Whether a count, in logs that count no epochs, stands for all the work of the last `ran` seconds.
fn is_whole(counter: &Counter, tally: &LogTally<'_>, ran: f64) -> bool {
    let began_late = counter.elapsed.is_some_and(|elapsed| ran - elapsed > elapsed.max(LATE_START));
    let is_one_of_several = counter.time_before > 0.0
        && counter.expected_time().is_none_or(|time| time < DWARFS * counter.time_before);
    let may_be_one_epoch = tally.bar == Some(counter)
        && !tally.has_whole_bar
        && tally.planned_epochs.is_some_and(|epochs| epochs > 1.0 && epochs != counter.total)
        && tally.planned_steps != Some(counter.total);
    let is_a_part = counter.repeats || began_late || is_one_of_several || may_be_one_epoch;
    // Within a round, a count that has ended shows that the round has.
    !is_a_part && !counter.is_stale && (counter.fraction() < 1.0 || tally.rounds.is_some())
}

/// A count of epochs whose total is known.
struct Epochs<'a> {
    counter: &'a Counter,
    total: f64,
}

impl<'a> Epochs<'a> {
    /// Takes the total from the count, or else from the `planned` setting if the count is within that.
    fn of(counter: &'a Counter, planned: Option<f64>) -> Option<Self> {
        let number = counter.epoch_number();
        let total = if counter.total > 0.0 {
            counter.total.max(number)
        } else {
            planned.filter(|&planned| number <= planned)?
        };
        Some(Self { counter, total })
    }

    /// Estimates from the epochs, where nothing counts the steps within one.
    fn alone(&self) -> Progress {
        let Self { counter, total } = *self;
        let over = counter.epochs_over();
        estimate(over / total, total - over, counter, counter.samples.len() as f64)
    }

    /// Whether `inner` counts the steps of all epochs: it keeps step with them, and has never begun again.
    fn are_all_covered_by(&self, inner: &Counter, steps: Option<&Counter>, ran: f64) -> bool {
        let over = self.counter.epochs_over();
        let implied = inner.fraction() * self.total;
        let keeps_step = match inner.elapsed {
            Some(elapsed) => elapsed >= 0.7 * ran && (implied - (over + 0.5)).abs() <= 1.0,
            // A bar with no clock is that of Keras, which draws one for each epoch.
            None => steps == Some(inner) && (over..over + 1.0).contains(&implied),
        };
        !inner.repeats && over >= 1.0 && keeps_step
    }

    /// Estimates from the epochs that are over, and the part of the next that `inner` has counted.
    fn each_counted_by(&self, inner: &Counter, within: f64) -> Progress {
        let fraction = ((self.counter.epochs_over() + within) / self.total).clamp(0.0, 1.0);
        // A short bar after a long one may be that of the first validation.
        if !inner.repeats && inner.expected_time().is_some_and(|time| time < inner.time_before) {
            return Progress { fraction, left: None, least_left: None };
        }
        let seen = if inner.repeats { inner.total } else { inner.done };
        estimate(fraction, (1.0 - fraction) * self.total * inner.total, inner, seen)
    }
}

/// Estimates from a counter that covers all the work.
fn alone(counter: &Counter) -> Progress {
    estimate(counter.fraction(), counter.total - counter.done, counter, counter.done)
}

/// Works out the time left at the counter's pace. `seen` is how many steps the pace rests on.
fn estimate(fraction: f64, steps_left: f64, counter: &Counter, seen: f64) -> Progress {
    let mut progress = Progress { fraction, left: None, least_left: None };
    let measured = counter.measured_paces();
    let latest = counter.stated_pace.or(measured.last().copied()).or(counter.earlier_pace);
    let Some(mut likely) = latest else {
        return progress;
    };
    let time_at = |pace: f64| time_left(pace * steps_left);
    if seen >= FEWEST_STEPS
        && let Some(best) = best_pace(counter, &measured)
    {
        progress.least_left = time_at(best);
        // A pause throws a bar's own estimate off for a while.
        likely = likely.min(2.0 * best);
    }
    if seen >= 2.0 {
        progress.left = time_at(likely);
    }
    progress
}

fn time_left(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.min(MOST_SECONDS)).ok()
}

/// Finds the fewest seconds for a step that the counter has shown.
fn best_pace(counter: &Counter, measured: &[f64]) -> Option<f64> {
    let mut own = measured.iter().copied().reduce(f64::min);
    if own.is_none() && counter.done > 0.0 {
        own = counter.elapsed.map(|time| time / counter.done);
    }
    [own, counter.stated_pace, counter.earlier_pace].into_iter().flatten().reduce(f64::min)
}
