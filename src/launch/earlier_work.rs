//! What other runs of pipelines have done of a job's work, or are doing.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::insight::run::{RunStatus, Slot, Standing};
use crate::model::error::{BadRequest, bad_request};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::units::Timestamp;
use crate::plan::pipeline::PipelineNode;
use crate::text::plural;

/// What shows that jobs of two runs do the same work.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum WorkKey {
    Output(PathBuf),
    Place { pipeline: String, node: String, values: Vec<(String, String)> },
}

pub fn keys(
    pipeline: &str,
    node: &PipelineNode,
    point: Option<u32>,
    folder: &Path,
) -> Vec<WorkKey> {
    let values = node.values(point).into_iter().map(|(name, value)| (name.into(), value.into()));
    let place = WorkKey::Place {
        pipeline: pipeline.to_owned(),
        node: node.name.clone(),
        values: values.collect(),
    };
    node.output_paths(point, folder).into_iter().map(WorkKey::Output).chain([place]).collect()
}

/// A job of another run.
#[derive(Debug, Clone)]
pub struct OtherJob<'a> {
    pub job: &'a Job,
    pub run: &'a str,
    pub submitted: Timestamp,
    pub values: Vec<(&'a str, &'a str)>,
}

/// The jobs of some runs, by their work.
#[derive(Default)]
pub struct EarlierWork<'a> {
    pub queued: HashMap<WorkKey, Vec<OtherJob<'a>>>,
    /// The last that ran.
    pub ended: HashMap<WorkKey, OtherJob<'a>>,
}

impl<'a> EarlierWork<'a> {
    pub fn of(runs: &'a [RunStatus]) -> Self {
        let mut earlier = Self::default();
        for status in runs {
            let header = &status.run.header;
            let Some(pipeline) = header.plan.pipeline() else { continue };
            for item in &status.items {
                let Some((job, call)) = item.job().zip(status.call_of(item)) else { continue };
                let node = &pipeline.nodes[item.spec];
                let values = node.values(item.point);
                let other = OtherJob { job, run: &status.run.id, submitted: call.asked, values };
                for key in keys(&pipeline.name, node, item.point, &header.origin.work_dir) {
                    if !job.is_finished() && item.skipped_for.is_none() {
                        earlier.queued.entry(key).or_default().push(other.clone());
                    } else if job.node_list.is_some()
                        && earlier.ended.get(&key).is_none_or(|last| last.submitted < call.asked)
                    {
                        earlier.ended.insert(key, other.clone());
                    }
                }
            }
        }
        earlier
    }

    pub fn queued_for(&self, keys: &[WorkKey]) -> Vec<&OtherJob<'a>> {
        keys.iter().filter_map(|key| self.queued.get(key)).flatten().collect()
    }

    pub fn ended_for(&self, keys: &[WorkKey]) -> Vec<&OtherJob<'a>> {
        keys.iter().filter_map(|key| self.ended.get(key)).collect()
    }

    /// Says which of a run's jobs, that are to go in again, a later run has in the queue or has completed.
    pub fn overtaken(
        &self,
        status: &RunStatus,
        slots: impl Iterator<Item = Slot>,
    ) -> Option<String> {
        let header = &status.run.header;
        let pipeline = header.plan.pipeline()?;
        let mut runs = BTreeSet::new();
        let mut count = 0;
        for (spec, point) in slots {
            let keys = keys(&pipeline.name, &pipeline.nodes[spec], point, &header.origin.work_dir);
            let mut others = self.ended_for(&keys);
            others.retain(|other| other.job.phase() == Phase::Completed);
            others.extend(self.queued_for(&keys));
            others.retain(|other| {
                other.run != status.run.id && other.submitted > status.run.launched
            });
            count += u64::from(!others.is_empty());
            runs.extend(others.iter().map(|other| other.run));
        }
        if count == 0 {
            return None;
        }
        Some(format!(
            "run {} has done the work of {} since, or is doing it; `slurmtop pipeline FILE \
             --missing` runs only what is left",
            Vec::from_iter(runs).join(", "),
            plural(count, "job")
        ))
    }
}

/// Refuses runs that may have jobs which cannot be seen yet.
pub fn check_settled(runs: &[RunStatus]) -> Result<(), BadRequest> {
    for status in runs {
        let id = &status.run.id;
        if let Some(writer) = &status.run.busy {
            return Err(bad_request!("{writer} is submitting run {id} from this folder now"));
        }
        if status.items.iter().any(|item| item.standing == Standing::InDoubt) {
            return Err(bad_request!(
                "run {id} may or may not have submitted a job; `slurmtop retry {id} --unknown` \
                 settles that"
            ));
        }
    }
    Ok(())
}
