//! Decides when to ask `sstat` what running jobs use, and keeps its answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::insight::health::idle::UseSigns;
use crate::model::activity::{Activity, Look};
use crate::model::cluster::Metering;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::NodeGroup;
use crate::model::units::{Bytes, MINUTE, Timestamp};
use crate::model::usage::{GpuLoad, StepUse, fullest_node};
use crate::query::{Answer, Query};

/// `sstat` reaches every node of a job. A job is first asked about once it has settled, and then this often.
const SETTLED: Duration = MINUTE;
const PERIOD: Duration = Duration::from_secs(600);
/// One call, at most once a minute, reaches at most this many nodes, unless one job has more.
const NODES_PER_CALL: u32 = 100;

/// What jobs use, and which to ask about next. Ids are raw, and times are on the steady clock.
#[derive(Debug, Default)]
pub struct MemoryTracker {
    jobs: HashMap<u32, SampledJob>,
    due: Vec<u32>,
    last_call: Option<Duration>,
    metering: Option<Metering>,
    groups: Arc<Listing<NodeGroup>>,
}

/// One run of a job, and what `sstat` has said of it.
#[derive(Debug, Default)]
struct SampledJob {
    started: Option<Timestamp>,
    elapsed: Duration,
    asked: Option<Duration>,
    memory: Option<Bytes>,
    activity: Option<Activity>,
}

impl SampledJob {
    fn take(&mut self, id: u32, steps: &[StepUse], now: Duration) {
        self.asked = Some(now);
        self.memory = fullest_node(id, steps);
        let steps: Vec<StepUse> = steps.iter().filter(|step| step.raw_id == id).cloned().collect();
        let look = Look { at: now, ran: self.elapsed, steps };
        match &mut self.activity {
            _ if look.steps.is_empty() => self.activity = None,
            Some(activity) => activity.add(look),
            None => self.activity = Some(Activity::new(look)),
        }
    }
}

impl MemoryTracker {
    /// What the job uses on its fullest node.
    pub fn used_by(&self, job: &Job) -> Option<Bytes> {
        self.jobs.get(&job.raw_id)?.memory
    }

    pub fn signs(&self, job: &Job, idle_after: Duration) -> Option<UseSigns<'_>> {
        let activity = self.jobs.get(&job.raw_id)?.activity.as_ref()?;
        Some(UseSigns { activity, metering: self.metering, groups: &self.groups.rows, idle_after })
    }

    pub fn lacks_settings(&self) -> bool {
        let mut activities = self.jobs.values().filter_map(|job| job.activity.as_ref());
        self.metering.is_none()
            && activities.any(|activity| activity.latest().gpus() != GpuLoad::default())
    }

    /// Gives the ids for the next call, which are none while no call is due.
    pub fn due(&self) -> &[u32] {
        &self.due
    }

    /// Forgets the jobs that no longer run, and plans the next call if it is time for one.
    pub fn review<'a>(&mut self, running: impl Iterator<Item = &'a Job> + Clone, now: Duration) {
        let mut before = std::mem::take(&mut self.jobs);
        for job in running.clone() {
            let known = before.remove(&job.raw_id).filter(|known| known.started == job.started);
            let elapsed = job.elapsed.unwrap_or_default();
            let sampled = SampledJob { started: job.started, elapsed, ..known.unwrap_or_default() };
            self.jobs.insert(job.raw_id, sampled);
        }
        let has_rested = self.last_call.is_none_or(|last| now >= last + MINUTE);
        if self.due.is_empty() && has_rested {
            let calls = calls(running.filter(|job| self.is_due(job, now)));
            self.due = calls.into_iter().next().unwrap_or_default();
        }
    }

    fn is_due(&self, job: &Job, now: Duration) -> bool {
        let asked = self.jobs.get(&job.raw_id).and_then(|job| job.asked);
        job.elapsed >= Some(SETTLED)
            && asked.is_none_or(|asked| now.saturating_sub(asked) >= PERIOD)
    }

    /// Takes the reply to a call about `ids`. One that failed has no steps, and still counts as a call.
    pub fn take(&mut self, ids: &[u32], steps: &[StepUse], now: Duration) {
        self.last_call = Some(now);
        for id in ids {
            if let Some(job) = self.jobs.get_mut(id) {
                job.take(*id, steps, now);
            }
        }
        self.due.retain(|id| !ids.contains(id));
    }

    /// Takes from any other reply what bears on the figures for GPUs. Returns whether the jobs must be
    /// judged again at once.
    pub fn take_other(&mut self, query: &Query, answer: Option<&Answer>) -> bool {
        match (query, answer) {
            (_, Some(Answer::Settings(settings))) => self.metering = Some(settings.metering),
            (_, Some(Answer::Partitions(groups))) => {
                self.groups = Arc::clone(groups);
                return false;
            }
            (Query::Gpus(id, _), Some(Answer::Gpus(gpus))) => {
                if gpus.rows.iter().any(|gpu| gpu.percent_busy > Some(0))
                    && let Some(SampledJob { activity: Some(activity), .. }) = self.jobs.get_mut(id)
                {
                    activity.note_busy_gpus();
                }
            }
            _ => return false,
        }
        true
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
