//! Reads the bars, counts, rates and times in a line of a log.

use chrono::NaiveDateTime;
use regex::bytes::{Captures, Match};

use super::rule::{LogRule, text};

/// One sighting of a counter.
#[derive(Default, Clone, Copy)]
pub struct Tick {
    pub done: f64,
    pub total: f64,
    /// Seconds that a bar says it has run.
    pub elapsed: Option<f64>,
    /// Seconds for each step, as the line states it.
    pub pace: Option<f64>,
}

impl Tick {
    /// Reads a match whose first two groups are what is done and the total.
    pub fn of(found: &Captures<'_>) -> Option<Self> {
        Self::checked(number(found.get(1))?, number(found.get(2))?)
    }

    pub fn checked(done: f64, total: f64) -> Option<Self> {
        if total > 0.0 && done <= total {
            Some(Self { done, total, ..Self::default() })
        } else {
            None
        }
    }

    /// Gives the pace at which the remaining steps would take `seconds_left`.
    fn pace_for(&self, seconds_left: Option<f64>) -> Option<f64> {
        if self.done < self.total { Some(seconds_left? / (self.total - self.done)) } else { None }
    }
}

/// A progress bar in a line.
#[derive(Clone, Copy)]
pub struct ProgressBar {
    /// `None` if it counts bytes, or its numbers make no sense.
    pub tick: Option<Tick>,
    /// Where in the line it begins.
    pub start: usize,
}

impl ProgressBar {
    pub fn find(line: &[u8]) -> Option<Self> {
        match LogRule::TqdmBar.find(line).or_else(|| LogRule::RichBar.find(line)) {
            Some(found) => Some(Self { tick: timed_tick(&found), start: found.get(0)?.start() }),
            None => Self::of_keras(&LogRule::KerasBar.find(line)?),
        }
    }

    fn of_keras(found: &Captures<'_>) -> Option<Self> {
        let mut tick = Tick::of(found)?;
        let unit = text(found.get(5));
        // Keras downloads with the same bar, in bytes.
        if unit == Some("us") && tick.total >= 1e6 {
            return Some(Self { tick: None, start: 0 });
        }
        let seconds_in_unit = match unit {
            Some("ms") => 1e-3,
            Some("us") => 1e-6,
            _ => 1.0,
        };
        let stated = number(found.get(4)).map(|time| time * seconds_in_unit);
        tick.pace = stated.or_else(|| tick.pace_for(seconds(found.get(3))));
        Some(Self { tick: Some(tick), start: 0 })
    }
}

/// Reads a bar of tqdm or rich, which gives the time so far and the time left.
fn timed_tick(found: &Captures<'_>) -> Option<Tick> {
    let counts_bytes = found.get(5).is_some();
    if counts_bytes {
        return None;
    }
    let tick = Tick::of(found)?;
    let pace = tick.pace_for(seconds(found.get(4)));
    Some(Tick { elapsed: seconds(found.get(3)), pace, ..tick })
}

/// Finds a percentage that tells of progress.
pub fn percentage(line: &[u8]) -> Option<Tick> {
    let found = LogRule::Percent.find(line)?;
    Tick::checked((1..=3).find_map(|group| number(found.get(group)))?, 100.0)
}

/// Finds a rate such as `2 it/s` or `500 ms/step`, as the seconds for each step.
pub fn stated_pace(line: &[u8]) -> Option<f64> {
    let found = LogRule::Rate.find(line)?;
    let rate = number(found.get(1)).filter(|&rate| rate > 0.0)?;
    Some(match text(found.get(2)) {
        None => 1.0 / rate,
        Some("ms") => rate / 1000.0,
        Some(_) => rate,
    })
}

/// Finds the number of epochs, where a line states it as a setting.
pub fn planned_epochs(line: &[u8]) -> Option<f64> {
    number(LogRule::PlannedEpochs.find(line)?.get(1))
}

/// Reads the time at the start of a line, in seconds. Its zone is unknown, so only differences count.
pub fn timestamp(line: &[u8]) -> Option<f64> {
    let found = LogRule::Timestamp.find(line)?;
    let stamp = format!("{} {}", text(found.get(1))?, text(found.get(2))?);
    let time = NaiveDateTime::parse_from_str(&stamp, "%F %T").ok()?;
    Some(time.and_utc().timestamp() as f64)
}

/// Reads `1200`, `1,200` or `1.2k`.
pub fn number(group: Option<Match<'_>>) -> Option<f64> {
    let written = text(group)?.replace(',', "");
    let (digits, factor) = [('k', 1e3), ('M', 1e6), ('G', 1e9), ('T', 1e12)]
        .into_iter()
        .find_map(|(unit, factor)| Some((written.strip_suffix(unit)?, factor)))
        .unwrap_or((&written, 1.0));
    let number = digits.parse::<f64>().ok()? * factor;
    if (0.0..1e18).contains(&number) { Some(number) } else { None }
}

/// Reads `12`, `1:23` or `1:02:03`.
fn seconds(group: Option<Match<'_>>) -> Option<f64> {
    let mut seconds = 0.0;
    for part in text(group)?.split(':') {
        seconds = seconds * 60.0 + f64::from(part.parse::<u32>().ok()?);
    }
    Some(seconds)
}
