//! What has been gathered from one log as it grew. Recordings keep it, so fields are only ever added.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::units::Timestamp;

/// The difference that is allowed between the controller's clock and the file server's.
pub const SKEW: Duration = Duration::from_secs(5);

/// A log to gather from. A job that starts again gets a fresh digest.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogProbe {
    #[serde(with = "crate::model::sent_text::path")]
    pub path: PathBuf,
    pub started: Option<Timestamp>,
    /// The log may also hold earlier starts of the job.
    pub is_restarted: bool,
    pub command: Option<JobCommand>,
    /// The name of a metric to look for, however it is written and however seldom.
    pub wanted: Option<String>,
    /// All of the log is to be searched for that metric's lowest and highest value.
    pub wants_extremes: bool,
}

/// The logs that are read at one time. The dashboard looks their query up for every frame, so it is
/// hashed and compared without going through them.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
pub struct LogProbes(pub Arc<[LogProbe]>);

impl PartialEq for LogProbes {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Hash for LogProbes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.len().hash(state);
    }
}

/// What a job runs, which may say how many epochs or steps there are.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobCommand {
    /// The path of its script with its arguments, or else the `sbatch` line.
    pub line: String,
    /// A script that has changed since then is no longer the job's.
    pub submitted: Option<Timestamp>,
    pub is_array: bool,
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
    /// A workflow's count of its own steps.
    pub workflow: Option<Counter>,
    /// The numbered stage of a script.
    pub stage: Option<Counter>,
    /// The turn of a loop around all the rest, such as a fold.
    pub rounds: Option<Counter>,
    /// A count of steps with no total on its lines. It goes from `first_step` to `planned_steps`.
    pub open_steps: Option<Counter>,
    pub first_step: f64,
    pub planned_steps: Option<f64>,
    pub commanded: StatedTotals,
    /// The job runs many programs, so their counts are only of parts.
    pub has_parts: bool,
    /// Its program draws one bar over all its epochs.
    pub has_whole_bar: bool,
    /// A program that wrote to it, and needs some setting to tell its progress.
    pub program: Option<String>,
}

impl Digest {
    pub fn counters(&mut self) -> impl Iterator<Item = &mut Counter> {
        let outer = [&mut self.custom, &mut self.workflow, &mut self.stage, &mut self.rounds];
        let inner = [
            &mut self.epochs,
            &mut self.bar,
            &mut self.steps,
            &mut self.open_steps,
            &mut self.percent,
        ];
        outer.into_iter().chain(inner).flatten()
    }

    /// Forgets the counts that begin anew with each round.
    pub fn forget_inner_counts(&mut self) {
        self.epochs = None;
        self.bar = None;
        self.steps = None;
        self.open_steps = None;
        self.percent = None;
    }
}

/// What a job's command line says of the length of its work.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StatedTotals {
    pub epochs: Option<f64>,
    pub steps: Option<f64>,
    pub has_whole_bar: bool,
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
    /// 0 where it is not known.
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
    /// For epochs and rounds: `done` is the number of the one that is under way, not of those that are over.
    pub under_way: bool,
    /// For epochs and rounds: they are numbered from 0.
    pub from_zero: bool,
    /// For epochs and rounds: the first number that was seen.
    pub first: f64,
    /// The letters before a bar, or the word for a round.
    pub label: String,
    /// Some of the log has been passed over since it last moved.
    pub is_stale: bool,
    /// For steps: how they stand to the epochs of the same log.
    pub in_epoch: InEpoch,
    /// For steps: they went on from one epoch into the next.
    pub spans_epochs: bool,
    /// For a bar: the seconds that other bars took before it.
    pub time_before: f64,
    /// For a bar: the total of the one before it.
    pub total_before: f64,
}

/// How a count of steps stands to the latest epoch that its log has numbered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InEpoch {
    /// Its log had numbered none.
    #[default]
    Unknown,
    /// It has not moved since a new epoch began.
    Earlier,
    /// It has not moved since its epoch was summed up.
    SummedUp,
    Within,
    /// It has ended and begun again, before the next epoch has been named.
    Past,
}

impl Counter {
    /// For epochs: the number of the latest, counted from 1. A bar over them counts those that are over.
    pub fn epoch_number(&self) -> f64 {
        if self.from_zero && self.elapsed.is_none() { self.done + 1.0 } else { self.done }
    }

    pub fn epochs_over(&self) -> f64 {
        (self.epoch_number() - if self.under_way { 1.0 } else { 0.0 }).max(0.0)
    }

    /// For steps: how much they add to the `epochs` that are over.
    pub fn part_of(&self, epochs: &Self) -> f64 {
        match self.in_epoch {
            InEpoch::Earlier | InEpoch::SummedUp => 0.0,
            InEpoch::Past => 1.0,
            InEpoch::Unknown if self.fraction() >= 1.0 && !epochs.under_way => 0.0,
            InEpoch::Unknown | InEpoch::Within => self.fraction(),
        }
    }

    /// For a bar: the seconds that it takes in all, by its own estimate.
    pub fn expected_time(&self) -> Option<f64> {
        expected_time(self.done, self.total, self.elapsed, self.stated_pace)
    }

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

/// Adds the time that is left at a pace to the time so far, which the pace gives if it is not stated.
pub fn expected_time(
    done: f64,
    total: f64,
    elapsed: Option<f64>,
    pace: Option<f64>,
) -> Option<f64> {
    if done >= total && elapsed.is_some() {
        return elapsed;
    }
    Some(elapsed.unwrap_or(pace? * done) + pace? * (total - done))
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
    /// The step or the epoch of each value, where the log tells them.
    pub places: Vec<f32>,
    pub axis: Option<Axis>,
    /// It has never changed, nor stood in a report of the work.
    pub is_setting: bool,
    /// The user has asked for it by name.
    pub is_wanted: bool,
    /// The log has 0 for it, beside a gradient that is no number. Hugging Face's Trainer prints NaN so.
    pub was_shown_as_zero: bool,
    /// Only if they were asked for, and all of the log was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extremes: Option<Extremes>,
}

/// The ends of a metric's finite values.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Extremes {
    pub lowest: f64,
    pub highest: f64,
}

/// What the places of a metric's values count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    Step,
    Epoch,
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
    /// When a process was reported dead with no error before that. The others may print a little more.
    pub died_at: Option<Timestamp>,
    /// How many lines of work have come since then.
    pub work_since: u32,
}
