//! What has been gathered from one log as it grew. Recordings keep it, so fields are only ever added.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::units::Timestamp;

/// Allowed between the controller's clock and the file server's.
pub const SKEW: Duration = Duration::from_secs(5);

/// A log to gather from. A job that starts again gets a fresh digest.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LogProbe {
    pub path: PathBuf,
    pub started: Option<Timestamp>,
}

/// A log that cannot be read has none.
pub type Digests = HashMap<PathBuf, Digest>;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    pub modified: Timestamp,
    pub rhythm: Rhythm,
    /// From the user's own patterns.
    pub custom: Option<Counter>,
    pub bar: Option<Counter>,
    pub steps: Option<Counter>,
    pub epochs: Option<Counter>,
    pub percent: Option<Counter>,
    /// The number of epochs, where the log states it apart from the count.
    pub planned_epochs: Option<f64>,
    pub metrics: Vec<Metric>,
    pub crash: Option<Crash>,
    /// The last line tells of something slow, such as saving a checkpoint.
    pub pausing: bool,
}

/// How a log has grown, in seconds.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rhythm {
    pub beats: u32,
    pub span: f64,
    pub longest_gap: f64,
}

impl Rhythm {
    pub fn beat(&mut self, gap: f64) {
        *self = Self {
            beats: self.beats + 1,
            span: self.span + gap,
            longest_gap: self.longest_gap.max(gap),
        };
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counter {
    pub done: f64,
    /// 0 for epochs whose number is not known.
    pub total: f64,
    /// Seconds that a bar says it has run.
    pub elapsed: Option<f64>,
    /// Seconds for each step, as the log states it.
    pub stated_pace: Option<f64>,
    /// The pace of the last round, if it has begun again.
    pub earlier_pace: Option<f64>,
    /// A time in seconds, on any one clock, and `done` at that time.
    pub samples: Vec<(f64, f64)>,
    /// It has begun again, so it counts one round of something longer.
    pub repeats: bool,
    /// Of epochs: `done` is the number of the one that is under way, not of those that are over.
    pub under_way: bool,
    /// Of epochs: the first is 0.
    pub from_zero: bool,
}

impl Counter {
    pub fn fraction(&self) -> f64 {
        (self.done / self.total).clamp(0.0, 1.0)
    }

    /// Seconds for each step: over all the samples, their first half and their second. The very first
    /// step, which often compiles or loads, is left out.
    pub fn measured_paces(&self) -> Vec<f64> {
        let samples = &self.samples[self.samples.partition_point(|sample| sample.1 < 1.0)..];
        let ([first, _, ..], Some(last)) = (samples, samples.last()) else { return Vec::new() };
        let middle = &samples[samples.len() / 2];
        // Clocks in logs count whole seconds, so a short stretch says little.
        let pace = |(from, to): (&(f64, f64), &(f64, f64))| {
            (to.1 > from.1 && (to.0 - from.0 >= 2.0 || to.1 - from.1 >= 2.0))
                .then(|| (to.0 - from.0).max(0.5) / (to.1 - from.1))
        };
        [(first, last), (first, middle), (middle, last)].into_iter().filter_map(pace).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metric {
    pub name: String,
    /// As it was printed, since JSON has no NaN.
    pub latest: String,
    /// The finite values, thinned so that they cover all that was read.
    pub values: Vec<f32>,
    pub count: u32,
}

impl Metric {
    pub fn value(&self) -> f64 {
        self.latest.parse().unwrap_or(f64::NAN)
    }
}

/// An error after which the program has printed nothing ordinary.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Crash {
    pub line: String,
    /// Nothing can have caught it: it went through the program's outermost frame, or is not Python's.
    pub uncaught: bool,
    /// Slurm or PyTorch has said that a rank died of it, so others may go on printing.
    pub certain: bool,
    /// Its traceback is still being printed.
    pub open: bool,
    pub frames: u32,
}
