//! Works out how far a job has come, from the counters in its logs.

use std::time::Duration;

use super::Signs;
use crate::model::digest::{Counter, Digest};
use crate::model::units::between;

/// A bar that began this long after its job, and has run for less than that, may be one stage of many.
const LATE_START: f64 = 900.0;
/// Before this many steps, a pace is not held against the job.
const FEWEST_STEPS: f64 = 3.0;

/// How far a job has come, and how long it still needs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    pub fraction: f64,
    /// An estimate.
    pub left: Option<Duration>,
    /// At the best pace that it has shown, if it has shown enough.
    pub least_left: Option<Duration>,
}

/// Estimates a job's progress, if its logs have a count that covers all of its work.
pub fn of(signs: &Signs<'_>) -> Option<Progress> {
    if let Some(custom) = newest(signs, |digest| &digest.custom) {
        return Some(alone(custom));
    }
    let ran =
        signs.job.started.map_or(0.0, |started| between(started, signs.read_at).as_secs_f64());
    let steps = newest(signs, |digest| &digest.steps);
    // A bar that has ended was some stage before the steps.
    let bar = newest(signs, |digest| &digest.bar);
    let inner = bar.filter(|bar| bar.fraction() < 1.0 || steps.is_none()).or(steps);
    let Some(epochs) = newest(signs, |digest| &digest.epochs) else {
        let counter = inner.or_else(|| newest(signs, |digest| &digest.percent));
        return counter.filter(|counter| is_whole_job(counter, ran)).map(alone);
    };
    let planned = signs.digests.iter().find_map(|digest| digest.planned_epochs);
    let epochs = Epochs::of(epochs, planned)?;
    let Some(inner) = inner else {
        return Some(epochs.alone());
    };
    if epochs.are_all_covered_by(inner, steps, ran) {
        return Some(alone(inner));
    }
    Some(epochs.each_counted_by(inner))
}

/// Picks a counter from the log that was written last, of those that have it.
fn newest<'a>(signs: &Signs<'a>, pick: fn(&Digest) -> &Option<Counter>) -> Option<&'a Counter> {
    let with_counter = signs.digests.iter().filter(|digest| pick(digest).is_some());
    pick(with_counter.max_by_key(|digest| digest.modified)?).as_ref()
}

/// Whether a count stands for all the work of a job that has run for `ran` seconds.
fn is_whole_job(counter: &Counter, ran: f64) -> bool {
    let began_late = counter.elapsed.is_some_and(|elapsed| ran - elapsed > elapsed.max(LATE_START));
    !counter.repeats && !began_late && counter.fraction() < 1.0
}

/// A count of epochs whose total is known.
struct Epochs<'a> {
    counter: &'a Counter,
    /// The number of the latest one, counted from 1.
    number: f64,
    total: f64,
}

impl<'a> Epochs<'a> {
    /// Takes the total from the count, or else from the `planned` setting if the count is within that.
    fn of(counter: &'a Counter, planned: Option<f64>) -> Option<Self> {
        let is_from_zero = counter.from_zero && counter.elapsed.is_none();
        let number = if is_from_zero { counter.done + 1.0 } else { counter.done };
        let total = if counter.total > 0.0 {
            counter.total.max(number)
        } else {
            planned.filter(|&planned| number <= planned)?
        };
        Some(Self { counter, number, total })
    }

    /// Counts those that are over.
    fn over(&self) -> f64 {
        if self.counter.under_way { self.number - 1.0 } else { self.number }
    }

    /// Estimates from the epochs, where nothing counts the steps within one.
    fn alone(&self) -> Progress {
        let Self { counter, number, total } = *self;
        let over = if counter.from_zero && counter.under_way { counter.done } else { number };
        estimate(over / total, total - over, counter, counter.samples.len() as f64)
    }

    /// Whether `inner` counts the steps of all epochs: it keeps step with them, and has never begun again.
    fn are_all_covered_by(&self, inner: &Counter, steps: Option<&Counter>, ran: f64) -> bool {
        let over = self.over();
        let implied = inner.fraction() * self.total;
        let keeps_step = match inner.elapsed {
            Some(elapsed) => elapsed >= 0.7 * ran && (implied - (over + 0.5)).abs() <= 1.0,
            // A bar with no clock is that of Keras, which draws one for each epoch.
            None => steps == Some(inner) && (over..over + 1.0).contains(&implied),
        };
        !inner.repeats && over >= 1.0 && keeps_step
    }

    /// Estimates from the epochs that are over, and from `inner` for the one that is under way.
    fn each_counted_by(&self, inner: &Counter) -> Progress {
        let is_between_epochs = inner.fraction() >= 1.0 && !self.counter.under_way;
        let within = if is_between_epochs { 0.0 } else { inner.fraction() };
        let fraction = ((self.over() + within) / self.total).clamp(0.0, 1.0);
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
    let time_at = |pace: f64| Duration::try_from_secs_f64((pace * steps_left).min(1e9)).ok();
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

/// Finds the fewest seconds for a step that the counter has shown.
fn best_pace(counter: &Counter, measured: &[f64]) -> Option<f64> {
    let mut own = measured.iter().copied().reduce(f64::min);
    if own.is_none() && counter.done > 0.0 {
        own = counter.elapsed.map(|time| time / counter.done);
    }
    [own, counter.stated_pace, counter.earlier_pace].into_iter().flatten().reduce(f64::min)
}
