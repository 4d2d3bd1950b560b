//! Decides when to ask `sstat` about the memory of running jobs, and keeps its answers.

use std::collections::HashMap;
use std::time::Duration;

use crate::model::job::Job;
use crate::model::units::{Bytes, MINUTE};
use crate::model::usage::{StepUse, fullest_node};

/// `sstat` reaches every node of a job. A job is first asked about once it has settled, and then this often.
const SETTLED: Duration = MINUTE;
const PERIOD: Duration = Duration::from_secs(600);
/// One call, at most once a minute, reaches at most this many nodes, unless one job has more.
const NODES_PER_CALL: u32 = 100;

/// The memory that jobs use, and which to ask about next. Ids are raw, and times are on the steady clock.
#[derive(Debug, Default)]
pub struct MemoryTracker {
    samples: HashMap<u32, MemorySample>,
    due: Vec<u32>,
    last_call: Option<Duration>,
}

#[derive(Debug)]
struct MemorySample {
    asked: Duration,
    used: Option<Bytes>,
}

impl MemoryTracker {
    /// What the job uses on its fullest node.
    pub fn used_by(&self, job: &Job) -> Option<Bytes> {
        self.samples.get(&job.raw_id)?.used
    }

    /// Gives the ids for the next call, which are none while no call is due.
    pub fn due(&self) -> &[u32] {
        &self.due
    }

    /// Forgets the jobs that no longer run, and plans the next call if it is time for one.
    pub fn review<'a>(&mut self, running: impl Iterator<Item = &'a Job> + Clone, now: Duration) {
        self.samples.retain(|id, _| running.clone().any(|job| job.raw_id == *id));
        let has_rested = self.last_call.is_none_or(|last| now >= last + MINUTE);
        if self.due.is_empty() && has_rested {
            let calls = calls(running.filter(|job| self.is_due(job, now)));
            self.due = calls.into_iter().next().unwrap_or_default();
        }
    }

    fn is_due(&self, job: &Job, now: Duration) -> bool {
        let sample = self.samples.get(&job.raw_id);
        job.elapsed >= Some(SETTLED)
            && sample.is_none_or(|sample| now.saturating_sub(sample.asked) >= PERIOD)
    }

    /// Takes the reply to a call about `ids`. One that failed has no steps, and still counts as a call.
    pub fn take(&mut self, ids: &[u32], steps: &[StepUse], now: Duration) {
        self.last_call = Some(now);
        for &id in ids {
            self.samples.insert(id, MemorySample { asked: now, used: fullest_node(id, steps) });
        }
        self.due.retain(|id| !ids.contains(id));
    }
}

/// Divides jobs among calls of `sstat`, and gives the raw ids for each call.
pub fn calls<'a>(jobs: impl Iterator<Item = &'a Job>) -> Vec<Vec<u32>> {
    let mut calls: Vec<Vec<u32>> = Vec::new();
    let mut room = 0;
    for job in jobs {
        let nodes = job.resources.nodes.unwrap_or(1).max(1);
        if nodes <= room
            && let Some(call) = calls.last_mut()
        {
            call.push(job.raw_id);
        } else {
            calls.push(vec![job.raw_id]);
            room = NODES_PER_CALL;
        }
        room = room.saturating_sub(nodes);
    }
    calls
}
