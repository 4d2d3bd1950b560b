//! How much faster more GPUs made a sweep.

use super::{RunItem, RunStatus};
use crate::model::state::JobState;
use crate::plan::Work;

/// One completed job of a sweep over GPU counts, against the smallest of its row that completed.
#[derive(Debug)]
pub struct Scaling {
    pub label: String,
    pub gpus: u32,
    pub elapsed_seconds: u64,
    pub speed_up: Option<f64>,
    pub efficiency: Option<f64>,
    pub gpu_hours: f64,
}

/// Compares the GPU counts of a sweep. It is empty for any other run, and until all jobs have ended.
pub fn scaling(status: &RunStatus) -> Vec<Scaling> {
    if status.run.header.plan.work != Work::Sweep || status.tally().unfinished() > 0 {
        return Vec::new();
    }
    let mut table = Vec::new();
    for row in status.grid() {
        let mut timings: Vec<Measured> =
            row.iter().filter_map(|item| Measured::of(status, item)).collect();
        timings.sort_unstable();
        let [smallest, _, ..] = timings[..] else { continue };
        for timing in timings {
            table.push(timing.against(smallest, status.label(row[0])));
        }
    }
    table
}

/// How long a job took to complete, and on how many GPUs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Measured {
    gpus: u32,
    seconds: u64,
}

impl Measured {
    fn of(status: &RunStatus, item: &RunItem) -> Option<Self> {
        let gpus = status.gpus(item).filter(|&gpus| gpus > 0)?;
        let job = item.job().filter(|job| job.state == JobState::Completed)?;
        Some(Self { gpus, seconds: job.elapsed?.as_secs() })
    }

    fn against(self, smallest: Self, label: String) -> Scaling {
        let Self { gpus, seconds } = self;
        let speed_up = if seconds > 0 && smallest.seconds > 0 {
            Some(smallest.seconds as f64 / seconds as f64)
        } else {
            None
        };
        Scaling {
            label,
            gpus,
            elapsed_seconds: seconds,
            speed_up,
            efficiency: speed_up.map(|gain| gain * f64::from(smallest.gpus) / f64::from(gpus)),
            gpu_hours: f64::from(gpus) * seconds as f64 / 3600.0,
        }
    }
}
