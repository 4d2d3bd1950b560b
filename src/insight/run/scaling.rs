//! How much faster more GPUs made a sweep.

use serde::Serialize;

use super::{RunItem, RunStatus};
use crate::model::state::JobState;
use crate::plan::Work;

/// One completed job of a sweep over GPU counts, against the smallest of its row that completed.
#[derive(Debug, Serialize)]
pub struct Scaling {
    pub label: String,
    pub gpus: u32,
    pub elapsed_seconds: u64,
    pub speed_up: Option<f64>,
    pub efficiency: Option<f64>,
    pub gpu_hours: f64,
}

pub fn scaling(status: &RunStatus) -> Vec<Scaling> {
    let mut table = Vec::new();
    let applies = status.run.header.plan.work == Work::Sweep && status.tally().unfinished() == 0;
    for row in status.grid().into_iter().filter(|_| applies) {
        let timed = |item: &&RunItem| {
            Some((
                status.gpus(item).filter(|&gpus| gpus > 0)?,
                item.job().filter(|job| job.state == JobState::Completed)?.elapsed?.as_secs(),
            ))
        };
        let mut times: Vec<(u32, u64)> = row.iter().filter_map(timed).collect();
        times.sort_unstable();
        let [(least, slowest), _, ..] = times[..] else { continue };
        table.extend(times.into_iter().map(|(gpus, seconds)| {
            let speed_up = (seconds > 0 && slowest > 0).then(|| slowest as f64 / seconds as f64);
            let efficiency = speed_up.map(|speed_up| speed_up * f64::from(least) / f64::from(gpus));
            Scaling {
                label: status.label(row[0]),
                gpus,
                elapsed_seconds: seconds,
                speed_up,
                efficiency,
                gpu_hours: f64::from(gpus) * seconds as f64 / 3600.0,
            }
        }));
    }
    table
}
