//! Decides which of a log's counters a line moves, and moves it.

use regex::bytes::Captures;

use super::Pattern;
use super::rule::LogRule;
use super::tick::{self, ProgressBar, Tick, number};
use crate::model::digest::{Counter, Digest, Rhythm};

const MOST_SAMPLES: usize = 16;

/// What is known of a line before its counts are read.
#[derive(Clone, Copy)]
pub struct LineContext {
    /// It is a bar that is drawn within another.
    pub is_nested: bool,
    pub has_metrics: bool,
    /// When it was written, if that is known from the file.
    pub clock: Option<f64>,
}

/// One of the counters of a digest.
#[derive(Clone, Copy)]
enum CounterKind {
    Custom,
    Epochs,
    Bar,
    Steps,
    Percent,
}

/// Adds the counts in a line to the digest, and returns whether the line counts the job's work.
pub fn note(digest: &mut Digest, line: &[u8], context: LineContext, patterns: &[Pattern]) -> bool {
    let time = tick::timestamp(line).or(context.clock);
    if let Some(tick) = patterns.iter().find_map(|pattern| pattern.tick(line)) {
        count(digest, CounterKind::Custom, tick, time);
        return true;
    }
    if let Some(planned) = tick::planned_epochs(line) {
        digest.planned_epochs = Some(planned);
    }
    let line = CountedLine::read(line);
    if line.is_side_work() {
        return false;
    }
    let counts_epoch = note_epoch(digest, &line, context, time);
    let Some((kind, tick)) = main_tick(digest, &line, context) else {
        return counts_epoch;
    };
    count(digest, kind, tick, time);
    true
}

/// A line, with what the built-in rules find in it.
struct CountedLine<'a> {
    text: &'a [u8],
    bar: Option<ProgressBar>,
    step: Option<Captures<'a>>,
    /// A whole epoch: one such as `epoch 2.5` is left out.
    epoch: Option<Captures<'a>>,
}

impl<'a> CountedLine<'a> {
    fn read(text: &'a [u8]) -> Self {
        Self {
            text,
            bar: ProgressBar::find(text),
            step: LogRule::Step.find(text),
            epoch: LogRule::Epoch.find(text).filter(|found| found.get(2).is_none()),
        }
    }

    fn has_steps(&self) -> bool {
        self.bar.is_some() || self.step.is_some()
    }

    /// Gives what comes before the bar or the count of steps, or the whole line if it has neither.
    fn label(&self) -> &'a [u8] {
        if let Some(bar) = self.bar {
            &self.text[..bar.start]
        } else if let Some(step) = self.step.as_ref().and_then(|found| found.get(0)) {
            &self.text[..step.start()]
        } else {
            self.text
        }
    }

    /// Whether it counts something like validation or a download. The summary of an epoch does not,
    /// though it may well mention validation.
    fn is_side_work(&self) -> bool {
        let is_epoch_summary = self.epoch.is_some() && !self.has_steps();
        !is_epoch_summary && LogRule::SideWork.is_in(self.label())
    }

    /// Whether its label speaks of epochs without numbering one, as `Epochs:` does.
    fn is_labelled_epochs(&self) -> bool {
        self.epoch.is_none()
            && self.label().windows(5).any(|word| word.eq_ignore_ascii_case(b"epoch"))
    }
}

/// Counts the epoch that a line numbers, and returns whether there was one to count.
fn note_epoch(
    digest: &mut Digest,
    line: &CountedLine<'_>,
    context: LineContext,
    time: Option<f64>,
) -> bool {
    let known = digest.epochs.as_ref();
    let Some(tick) = epoch_tick(line, known) else {
        return false;
    };
    // Lightning counts from 0, and is known by its `v_num`.
    let from_zero = tick.done == 0.0
        || memchr::memmem::find(line.text, b"v_num").is_some()
        || known.is_some_and(|epochs| epochs.from_zero);
    count(digest, CounterKind::Epochs, tick, time);
    if let Some(epochs) = &mut digest.epochs {
        // A line with metrics and no steps sums up an epoch that is over.
        epochs.under_way = line.has_steps() || !context.has_metrics;
        epochs.from_zero = from_zero;
    }
    true
}

/// Reads the epoch that a line numbers. As in `Counter`, a total that is not known is 0.
fn epoch_tick(line: &CountedLine<'_>, known: Option<&Counter>) -> Option<Tick> {
    let found = line.epoch.as_ref()?;
    let done = number(found.get(1))?;
    let total = match number(found.get(3)) {
        Some(total) => total,
        None if line.has_steps() => known.map_or(0.0, |epochs| epochs.total),
        // A line that merely mentions an epoch, as "best at epoch 3" does, counts nothing.
        None => return None,
    };
    if total != 0.0 && done > total {
        return None;
    }
    Some(Tick { done, total, ..Tick::default() })
}

/// Picks the line's bar, or else its steps, or else its percentage, with the counter that it moves.
fn main_tick(
    digest: &Digest,
    line: &CountedLine<'_>,
    context: LineContext,
) -> Option<(CounterKind, Tick)> {
    if let Some(bar) = line.bar {
        let tick = bar.tick?;
        if line.is_labelled_epochs() {
            return Some((CounterKind::Epochs, tick));
        }
        if context.is_nested && !counts_one_epoch(digest, tick) {
            return None;
        }
        return Some((CounterKind::Bar, tick));
    }
    if let Some(tick) = line.step.as_ref().and_then(Tick::of) {
        return Some((CounterKind::Steps, Tick { pace: tick::stated_pace(line.text), ..tick }));
    }
    Some((CounterKind::Percent, tick::percentage(line.text)?))
}

/// Whether a nested bar counts the steps of an epoch, and not some work on the side.
fn counts_one_epoch(digest: &Digest, tick: Tick) -> bool {
    digest.epochs.is_some() && digest.bar.as_ref().is_none_or(|bar| bar.total == tick.total)
}

/// Moves one of the digest's counters to a tick, from a line that was written at `time`.
fn count(digest: &mut Digest, kind: CounterKind, tick: Tick, time: Option<f64>) {
    let counter = match kind {
        CounterKind::Custom => &mut digest.custom,
        CounterKind::Epochs => &mut digest.epochs,
        CounterKind::Bar => &mut digest.bar,
        CounterKind::Steps => &mut digest.steps,
        CounterKind::Percent => &mut digest.percent,
    };
    let counter = counter.get_or_insert_default();
    if counter.total != tick.total {
        *counter = Counter::default();
    } else if has_gone_back(counter, tick) {
        let earlier_pace = counter.measured_paces().first().copied().or(counter.stated_pace);
        *counter = Counter { repeats: true, earlier_pace, ..Counter::default() };
        if tick.done <= tick.total / 10.0 {
            // The work has begun anew, so an earlier rank's death is over and done with.
            digest.crash.take_if(|crash| crash.certain);
        }
    }
    counter.done = tick.done;
    counter.total = tick.total;
    counter.elapsed = tick.elapsed;
    counter.stated_pace = tick.pace.or(counter.stated_pace);
    if let Some(time) = tick.elapsed.or(time) {
        add_sample(counter, time, &mut digest.rhythm);
    }
}

fn has_gone_back(counter: &Counter, tick: Tick) -> bool {
    // Ranks that share a log may be a step or two apart.
    let slack = if tick.total >= 100.0 { tick.total / 100.0 } else { 0.0 };
    tick.done + slack < counter.done
}

/// Notes where the counter stood at `time`, if it has moved on since its last sample.
fn add_sample(counter: &mut Counter, time: f64, rhythm: &mut Rhythm) {
    if let Some(&(last_time, last_done)) = counter.samples.last() {
        if counter.done <= last_done || time < last_time {
            return;
        }
        // The log's own clock shows its rhythm in one look.
        if time > last_time && last_done >= 1.0 {
            rhythm.beat(time - last_time);
        }
    }
    if counter.samples.len() >= MOST_SAMPLES {
        let thinned = counter.samples[1..].iter().step_by(2);
        counter.samples = counter.samples[..1].iter().chain(thinned).copied().collect();
    }
    counter.samples.push((time, counter.done));
}
