//! Reads the numbers and the times in a line of a log.

use chrono::NaiveDateTime;
use regex::bytes::Match;

use super::rule::{LogRule, text};
use crate::model::digest;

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
    pub fn checked(done: f64, total: f64) -> Option<Self> {
        if total > 0.0 && done <= total {
            Some(Self { done, total, ..Self::default() })
        } else {
            None
        }
    }

    pub fn expected_time(&self) -> Option<f64> {
        digest::expected_time(self.done, self.total, self.elapsed, self.pace)
    }

    /// Gives the pace at which the remaining steps would take `seconds_left`.
    pub fn pace_for(&self, seconds_left: Option<f64>) -> Option<f64> {
        if self.done < self.total { Some(seconds_left? / (self.total - self.done)) } else { None }
    }
}

/// Reads the time at the start of a line, in seconds. Its zone is unknown, so only differences count.
pub fn timestamp(line: &[u8]) -> Option<f64> {
    let found = LogRule::Timestamp.find(line)?;
    let part = |name| text(found.name(name));
    // Any leap year does where the log gives none.
    let year = part("year").unwrap_or("2000");
    let stamp = format!("{year}-{}-{} {}", part("month")?, part("day")?, part("time")?);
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
pub fn seconds(group: Option<Match<'_>>) -> Option<f64> {
    let mut seconds = 0.0;
    for part in text(group)?.split(':') {
        seconds = seconds * 60.0 + f64::from(part.parse::<u32>().ok()?);
    }
    Some(seconds)
}
