//! Works out how far a job has come, from the counters in its logs.

use std::time::Duration;

use super::Signs;
use crate::model::digest::{Counter, Digest};
use crate::model::units::between;

/// A bar that began this long after its job, and has run for less than that, may be one stage of many.
const LATE_START: f64 = 900.0;
/// Before this many steps, a pace is not held against the job.
const FEWEST_STEPS: f64 = 3.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    pub fraction: f64,
    /// An estimate.
    pub left: Option<Duration>,
    /// At the best pace that it has shown, if it has shown enough.
    pub least_left: Option<Duration>,
}

pub fn of(signs: &Signs<'_>) -> Option<Progress> {
    let newest = |pick: fn(&Digest) -> &Option<Counter>| {
        let found = signs
            .digests
            .iter()
            .filter_map(|digest| Some((digest.modified, pick(digest).as_ref()?)));
        found.max_by_key(|(modified, _)| *modified).map(|(_, counter)| counter)
    };
    if let Some(custom) = newest(|digest| &digest.custom) {
        return Some(alone(custom));
    }
    let ran =
        signs.job.started.map_or(0.0, |started| between(started, signs.read_at).as_secs_f64());
    let (bar, steps) = (newest(|digest| &digest.bar), newest(|digest| &digest.steps));
    // A bar that has ended was some stage before the steps.
    let inner = bar.filter(|bar| bar.fraction() < 1.0 || steps.is_none()).or(steps);
    let Some(epochs) = newest(|digest| &digest.epochs) else {
        let is_whole = |counter: &&Counter| {
            let began_late =
                counter.elapsed.is_some_and(|elapsed| ran - elapsed > elapsed.max(LATE_START));
            !counter.repeats && !began_late && counter.fraction() < 1.0
        };
        return inner.or(newest(|digest| &digest.percent)).filter(is_whole).map(alone);
    };
    let planned = signs.digests.iter().find_map(|digest| digest.planned_epochs);

    let total = Some(epochs.total).filter(|&total| total > 0.0).or(planned)?;
    let number = epochs.done + f64::from(u8::from(epochs.from_zero && epochs.elapsed.is_none()));
    let total = if epochs.total > 0.0 {
        total.max(number)
    } else {
        Some(total).filter(|&total| number <= total)?
    };
    let Some(inner) = inner else {
        let over = if epochs.from_zero && epochs.under_way { epochs.done } else { number };
        return Some(estimate(over / total, total - over, epochs, epochs.samples.len() as f64));
    };
    let over = number - f64::from(u8::from(epochs.under_way));
    // A count that keeps step with the epochs, and has never begun again, covers them all.
    let in_step = match inner.elapsed {
        Some(elapsed) => {
            elapsed >= 0.7 * ran && (inner.fraction() * total - (over + 0.5)).abs() <= 1.0
        }
        // A bar with no clock is that of Keras, which draws one for each epoch.
        None => steps == Some(inner) && (over..over + 1.0).contains(&(inner.fraction() * total)),
    };
    let spans_all = !inner.repeats && over >= 1.0 && in_step;
    if spans_all {
        return Some(alone(inner));
    }
    let within = if inner.fraction() >= 1.0 && !epochs.under_way { 0.0 } else { inner.fraction() };
    let fraction = ((over + within) / total).clamp(0.0, 1.0);
    let seen = if inner.repeats { inner.total } else { inner.done };
    Some(estimate(fraction, (1.0 - fraction) * total * inner.total, inner, seen))
}

fn alone(counter: &Counter) -> Progress {
    estimate(counter.fraction(), counter.total - counter.done, counter, counter.done)
}

/// `seen` is how many steps the pace rests on.
fn estimate(fraction: f64, steps_left: f64, counter: &Counter, seen: f64) -> Progress {
    let measured = counter.measured_paces();
    let average = counter
        .elapsed
        .filter(|_| counter.done > 0.0 && measured.is_empty())
        .map(|time| time / counter.done);
    let likely = counter.stated_pace.or(measured.last().copied()).or(counter.earlier_pace);
    let paces =
        measured.into_iter().chain(counter.stated_pace).chain(counter.earlier_pace).chain(average);
    let best = paces.reduce(f64::min).filter(|_| seen >= FEWEST_STEPS && likely.is_some());
    // A pause throws a bar's own estimate off for a while.
    let likely = likely.map(|likely| best.map_or(likely, |best| likely.min(2.0 * best)));
    let time = |pace: f64| Duration::try_from_secs_f64((pace * steps_left).min(1e9)).ok();
    Progress {
        fraction,
        left: likely.filter(|_| seen >= 2.0).and_then(time),
        least_left: best.and_then(time),
    }
}
