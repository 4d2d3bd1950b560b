//! What has been gathered from one log as it grew. Recordings keep it, so fields are only ever added.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::units::Timestamp;

/// The difference that is allowed between the controller's clock and the file server's.
pub const SKEW: Duration = Duration::from_secs(5);

/// A log to gather from. A job that starts again gets a fresh digest.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LogProbe {
    pub path: PathBuf,
    pub started: Option<Timestamp>,
}

/// The digest of each log, by its path. A log that cannot be read has none.
pub type Digests = HashMap<PathBuf, Digest>;

/// What one log has shown so far of a job's progress and health.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    pub modified: Timestamp,
    pub rhythm: Rhythm,
    /// The counter that the user's own patterns found.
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
    /// Notes that the log grew, `gap` seconds after it last did.
    pub fn beat(&mut self, gap: f64) {
        self.beats += 1;
        self.span += gap;
        self.longest_gap = self.longest_gap.max(gap);
    }
}

/// A count of progress that a log prints, such as `120/500`.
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
    /// For epochs: `done` is the number of the one that is under way, not of those that are over.
    pub under_way: bool,
    /// For epochs: they are numbered from 0.
    pub from_zero: bool,
}

impl Counter {
    pub fn fraction(&self) -> f64 {
        (self.done / self.total).clamp(0.0, 1.0)
    }

    /// Measures the seconds for each step: over all the samples, over their first half and over
    /// their second. The very first step, which often compiles or loads, is left out.
    pub fn measured_paces(&self) -> Vec<f64> {
        let first_step_done = self.samples.partition_point(|&(_, done)| done < 1.0);
        let samples = &self.samples[first_step_done..];
        let [first, .., last] = samples else { return Vec::new() };
        let middle = &samples[samples.len() / 2];
        let stretches = [(first, last), (first, middle), (middle, last)];
        stretches.into_iter().filter_map(|(from, to)| pace_between(*from, *to)).collect()
    }
}

/// The seconds for each step between two samples, if they are far enough apart to tell.
fn pace_between((start, done_before): (f64, f64), (end, done): (f64, f64)) -> Option<f64> {
    let seconds = end - start;
    let steps = done - done_before;
    // Clocks in logs count whole seconds, so a short stretch says little.
    let is_long_enough = seconds >= 2.0 || steps >= 2.0;
    if steps > 0.0 && is_long_enough { Some(seconds.max(0.5) / steps) } else { None }
}

/// A named figure that a log prints again and again, such as the loss.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metric {
    pub name: String,
    /// The last value as it was printed, since JSON has no NaN.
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
