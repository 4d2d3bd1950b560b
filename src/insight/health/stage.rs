//! What can be said of a job whose logs do not tell how much of all its work is done.

use super::forms;
use super::tally::LogTally;
use crate::model::digest::Counter;

const NO_EPOCHS: &str = "The log does not say how many epochs there are. Print `max_epochs=N` at \
    its start, or give the program `--epochs N`.";
const NO_STEPS: &str = "The log does not say how many steps there are. Print `max_steps=N` at \
    its start, or lines such as `step 5/100`.";
const NO_COUNT: &str = "The log counts nothing yet. Print lines such as `step 5/100`, unbuffered \
    (`python -u`), or add a pattern to the configuration.";

/// The part of its work that a job is in.
#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    /// Such as `fold 2, epoch 3`, numbered as in the log.
    pub name: String,
    /// How much of that part is done.
    pub fraction: Option<f64>,
}

/// Names the part of its work that a job is in, if its logs count anything.
pub fn of(tally: &LogTally<'_>) -> Option<Stage> {
    let is_fresh = |counter: &&Counter| !counter.is_stale;
    let mut names = Vec::new();
    for counter in [tally.stage, tally.rounds].into_iter().flatten().filter(is_fresh) {
        names.push(numbered(&counter.label, counter));
    }
    if let Some(epochs) = tally.epochs.filter(is_fresh) {
        names.push(numbered("epoch", epochs));
    }
    let inner = tally.inner().or(tally.percent.filter(is_fresh));
    let fraction = match inner {
        Some(inner) if tally.epochs.is_some() => Some(tally.part_of_epoch(inner)),
        Some(inner) if inner.fraction() < 1.0 => Some(inner.fraction()),
        _ => None,
    };
    if fraction.is_none()
        && let Some(steps) = tally.open_steps.filter(is_fresh)
    {
        let last = tally.planned_steps.filter(|last| *last >= steps.done).unwrap_or(0.0);
        names.push(numbered(
            "step",
            &Counter { done: steps.done, total: last, ..Counter::default() },
        ));
    }
    if names.is_empty() {
        return Some(Stage { name: "present part".to_owned(), fraction: Some(fraction?) });
    }
    Some(Stage { name: names.join(", "), fraction })
}

fn numbered(name: &str, counter: &Counter) -> String {
    if counter.total > 0.0 {
        return format!("{name} {}/{}", counter.done, counter.total);
    }
    format!("{name} {}", counter.done)
}

/// Says what would let the job's percentage be known, if that is plain.
pub fn hint(tally: &LogTally<'_>) -> Option<&'static str> {
    let of_program = tally.program.and_then(forms::hint_for);
    if let Some(epochs) = tally.epochs {
        let lacks_total = epochs.total == 0.0 && tally.planned_epochs.is_none();
        return if lacks_total { Some(NO_EPOCHS) } else { None };
    }
    if tally.open_steps.is_some() {
        return if tally.planned_steps.is_none() { of_program.or(Some(NO_STEPS)) } else { None };
    }
    let counts = [tally.bar, tally.steps, tally.percent, tally.rounds, tally.stage];
    if tally.has_parts || counts.iter().any(Option::is_some) {
        return None;
    }
    of_program.or(Some(NO_COUNT))
}
