//! Moves a log's counters by what a line says, and notices when a count is only of a part.

use super::forms::FormRole;
use super::sighting::{CountKind, CountOfTotal, Epoch, Round, Sighting};
use super::tick::Tick;
use crate::model::digest::{Counter, Digest, InEpoch, Rhythm};

const MOST_SAMPLES: usize = 16;
/// A bar's last drawing is often left out, so one that has come this far is taken to have ended.
const NEARLY_DONE: f64 = 0.9;
/// Work that is this many times what went before it is taken for the job's main work.
pub const DWARFS: f64 = 5.0;
/// `srun` holds back a node's output until it has 1 KiB, so its bar may lag by this many steps...
const LAG_IN_STEPS: f64 = 30.0;
/// ...or, if it is fast, by this many seconds.
const LAG_IN_SECONDS: f64 = 5.0;

/// What is known of a line, apart from its counts.
#[derive(Clone, Copy)]
pub struct LineContext {
    /// It is a bar that is drawn within another.
    pub is_nested: bool,
    /// It reports results, or says that something is over.
    pub sums_up: bool,
    /// When it was written, in seconds on any one clock.
    pub time: Option<f64>,
}

/// Adds a line's counts to the digest.
pub fn note(digest: &mut Digest, seen: &Sighting<'_>, context: LineContext) {
    digest.has_parts |= seen.has(FormRole::Parts);
    digest.has_whole_bar |= seen.has(FormRole::WholeBar);
    if let Some(form) = seen.forms.iter().find(|form| form.hint.is_some()) {
        digest.program = Some(form.program.clone());
    }
    if let Some(round) = seen.round {
        note_round(digest, round, context.sums_up && !seen.counts());
    }
    if let Some(epoch) = seen.epoch {
        note_epoch(
            digest,
            epoch,
            seen.has_steps() || seen.pace.is_some() || !context.sums_up,
            context.time,
        );
    }
    if let Some(count) = seen.count {
        note_count(digest, count, context);
    }
    if let Some(step) = seen.step {
        note_step(digest, Tick { done: step, pace: seen.pace, ..Tick::default() }, context.time);
    }
}

/// Adds a count that one of the user's own patterns found.
pub fn note_custom(digest: &mut Digest, tick: Tick, time: Option<f64>) {
    advance(digest.custom.get_or_insert_default(), tick, time, &mut digest.rhythm);
}

fn note_round(digest: &mut Digest, round: Round<'_>, is_over: bool) {
    if round.total.is_some_and(|total| round.number > total) {
        return;
    }
    let slot = if round.is_stage { &mut digest.stage } else { &mut digest.rounds };
    let label = round.name.to_lowercase();
    let fresh = || Counter { label: label.clone(), first: round.number, ..Counter::default() };
    let counter = slot.get_or_insert_with(fresh);
    // Of two loops, it is not known which is within the other.
    counter.repeats |= counter.label != label || round.number < counter.done;
    let has_moved_on = round.number != counter.done;
    counter.done = round.number;
    counter.total = round.total.unwrap_or(counter.total);
    counter.from_zero |= round.number == 0.0;
    counter.under_way = !is_over;
    counter.is_stale = false;
    counter.label = label;
    if is_over || (has_moved_on && round.number != counter.first) {
        digest.forget_inner_counts();
    }
}

fn note_epoch(digest: &mut Digest, epoch: Epoch, is_under_way: bool, time: Option<f64>) {
    // A number that was seen once, and then a lower one, was a setting or that of a checkpoint.
    digest.epochs.take_if(|known| {
        known.elapsed.is_none()
            && known.done == known.first
            && epoch.number + 1.0 < known.done
            && !known.repeats
            && known.total == 0.0
    });
    let is_new = digest.epochs.is_none();
    let counter =
        digest.epochs.get_or_insert_with(|| Counter { first: epoch.number, ..Counter::default() });
    let total = epoch.total.unwrap_or(counter.total);
    // Ranks that share a log may be on either side of an epoch's end.
    let is_lagging = epoch.number + 1.0 == counter.done && total == counter.total && total != 2.0;
    let has_own_bar = counter.elapsed.is_some();
    if (total != 0.0 && epoch.number > total) || is_lagging || has_own_bar {
        return;
    }
    let steps_so_far = if is_new || epoch.number != counter.done {
        Some(InEpoch::Earlier)
    } else if counter.under_way && !is_under_way {
        Some(InEpoch::SummedUp)
    } else {
        None
    };
    let from_zero = counter.from_zero || epoch.from_zero || epoch.number == 0.0;
    // A total that comes late is no new count.
    if counter.total == 0.0 {
        counter.total = total;
    }
    let tick = Tick { done: epoch.number, total, ..Tick::default() };
    if advance(counter, tick, time, &mut digest.rhythm) == Movement::BeganAnew {
        digest.crash.take_if(|crash| crash.certain);
    }
    counter.under_way = is_under_way;
    counter.from_zero = from_zero;
    if let Some(standing) = steps_so_far {
        for steps in digest.bar.iter_mut().chain(&mut digest.steps) {
            // What came before the first epoch is no count of the epoch before.
            steps.in_epoch = if is_new { InEpoch::SummedUp } else { standing };
        }
    }
}

fn note_bar_of_epochs(digest: &mut Digest, tick: Tick, time: Option<f64>) {
    if digest.epochs.as_ref().is_some_and(|epochs| epochs.elapsed.is_none()) {
        return;
    }
    let counter = digest.epochs.get_or_insert_default();
    if tick.done != counter.done {
        for steps in digest.bar.iter_mut().chain(&mut digest.steps) {
            steps.in_epoch = InEpoch::SummedUp;
        }
    }
    advance(counter, tick, time, &mut digest.rhythm);
}

fn note_count(digest: &mut Digest, count: CountOfTotal<'_>, context: LineContext) {
    let CountOfTotal { kind, tick, label } = count;
    let label: String = label
        .iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .take(40)
        .map(|&byte| char::from(byte))
        .collect();
    let has_epochs = digest.epochs.is_some();
    let slot = match kind {
        CountKind::Epochs => return note_bar_of_epochs(digest, tick, context.time),
        CountKind::Bar if is_beside(digest, tick, context.is_nested) => return,
        CountKind::Bar => &mut digest.bar,
        CountKind::Workflow => &mut digest.workflow,
        CountKind::Steps => &mut digest.steps,
        CountKind::Percent | CountKind::Part => &mut digest.percent,
    };
    let counter = slot.get_or_insert_default();
    let before = counter.clone();
    let movement = advance(counter, tick, context.time, &mut digest.rhythm);
    let is_another_bar = before.total != tick.total || before.label != label;
    match movement {
        Movement::Lagged => return,
        Movement::BeganAnew if kind == CountKind::Bar && is_another_bar => {
            // A bar is judged by its time, since its steps may be of any length.
            counter.time_before = before.time_before + before.elapsed.unwrap_or(0.0);
            counter.repeats = (before.elapsed.is_none() && counter.repeats)
                || (before.total_before == tick.total && before.total != tick.total);
            counter.total_before = before.total;
        }
        Movement::BeganAnew => {}
        Movement::WentOn => {
            let is_small_step = tick.done - before.done <= (tick.total / 20.0).max(1.0);
            counter.spans_epochs |= before.in_epoch == InEpoch::Earlier
                && !before.is_stale
                && !before.repeats
                && before.done > 0.0
                && (kind != CountKind::Bar || before.label == label)
                && is_small_step
                && (before.done + 1.0..tick.total).contains(&tick.done);
        }
    }
    let has_ended = movement == Movement::BeganAnew && before.fraction() >= 1.0 && !is_another_bar;
    counter.in_epoch = match before.in_epoch {
        _ if !has_epochs => InEpoch::Unknown,
        InEpoch::Within if has_ended => InEpoch::Past,
        InEpoch::Past => InEpoch::Past,
        _ => InEpoch::Within,
    };
    counter.repeats |= kind == CountKind::Part;
    counter.label = label;
    if movement == Movement::BeganAnew && tick.done <= tick.total / 10.0 {
        // The work has begun anew, so an earlier rank's death is over and done with.
        digest.crash.take_if(|crash| crash.certain);
    }
}

/// Whether a bar is of some work beside that of the main one, such as an unlabelled validation.
fn is_beside(digest: &Digest, tick: Tick, is_nested: bool) -> bool {
    let Some(main) = &digest.bar else { return is_nested && digest.epochs.is_none() };
    if main.total == tick.total {
        return is_nested && digest.epochs.is_none();
    }
    let share = match (tick.expected_time(), main.expected_time()) {
        (Some(own), Some(others)) => own / others,
        _ => tick.total / main.total,
    };
    let is_shorter = share < 1.0;
    let is_far_shorter = share < 0.5;
    match main.in_epoch {
        // `srun` holds a bar back, so that of a validation may come after the next epoch's number.
        InEpoch::Earlier => is_far_shorter || (is_nested && is_shorter),
        InEpoch::SummedUp => is_nested && is_shorter,
        InEpoch::Within | InEpoch::Past => is_nested || is_shorter,
        InEpoch::Unknown if main.fraction() < NEARLY_DONE => is_nested || is_shorter,
        InEpoch::Unknown => is_nested || (main.repeats && is_far_shorter),
    }
}

/// Moves the count that has no total. A step or two back is a line from another rank, or a summary.
fn note_step(digest: &mut Digest, tick: Tick, time: Option<f64>) {
    let counter = digest.open_steps.get_or_insert_default();
    if tick.done < digest.first_step {
        // The program has set its count back to nothing before this run.
        digest.planned_steps = digest.planned_steps.map(|last| last - digest.first_step);
        digest.first_step = 0.0;
        counter.done = 0.0;
    }
    if !(counter.done * NEARLY_DONE..counter.done).contains(&tick.done) {
        advance(counter, tick, time, &mut digest.rhythm);
    }
}

/// What a tick did to its counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Movement {
    WentOn,
    /// It is of a rank that is a little behind, and was left out.
    Lagged,
    BeganAnew,
}

/// Moves a counter to a tick, from a line that was written at `time`.
fn advance(counter: &mut Counter, tick: Tick, time: Option<f64>, rhythm: &mut Rhythm) -> Movement {
    let is_first = counter.total == 0.0 && counter.done == 0.0;
    let mut movement = Movement::WentOn;
    if counter.total != tick.total && !is_first {
        let repeats = counter.repeats || tick.total < DWARFS * counter.total;
        *counter = Counter { repeats, ..Counter::default() };
        movement = Movement::BeganAnew;
    } else if tick.done + allowed_lag(counter) < counter.done {
        let earlier_pace = counter.measured_paces().first().copied().or(counter.stated_pace);
        *counter = Counter { repeats: true, earlier_pace, ..Counter::default() };
        movement = Movement::BeganAnew;
    } else if tick.done < counter.done {
        return Movement::Lagged;
    }
    counter.done = tick.done;
    counter.total = tick.total;
    counter.elapsed = tick.elapsed;
    counter.stated_pace = tick.pace.or(counter.stated_pace);
    counter.is_stale = false;
    if let Some(time) = tick.elapsed.or(time) {
        add_sample(counter, time, rhythm);
    }
    movement
}

/// How many steps behind a count another rank may be, where they share a log.
fn allowed_lag(counter: &Counter) -> f64 {
    let of_ranks = if counter.total >= 100.0 { counter.total / 100.0 } else { 0.0 };
    let Some(elapsed) = counter.elapsed else { return of_ranks };
    let in_time = LAG_IN_SECONDS * counter.done / elapsed.max(1.0);
    of_ranks.max(LAG_IN_STEPS.max(in_time).min(counter.total / 2.0))
}

/// Notes where the counter stood at `time`, if it has moved on since its last sample.
fn add_sample(counter: &mut Counter, time: f64, rhythm: &mut Rhythm) {
    if let Some(&(last_time, last_done)) = counter.samples.last() {
        if counter.done <= last_done || time < last_time {
            return;
        }
        // Lines that share a time, as a file's last two do, tell nothing of the pace between them.
        if time == last_time {
            counter.samples.pop();
        } else if last_done >= 1.0 {
            // The log's own clock shows its rhythm in one look.
            rhythm.beat(time - last_time);
        }
    }
    if counter.samples.len() >= MOST_SAMPLES {
        let thinned = counter.samples[1..].iter().step_by(2);
        counter.samples = counter.samples[..1].iter().chain(thinned).copied().collect();
    }
    counter.samples.push((time, counter.done));
}
