//! Divides a plan's jobs among calls of `sbatch`.

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::model::cluster;
use crate::model::error::BadRequest;
use crate::model::tasks::TaskSet;

/// `sbatch` takes a list of tasks of at most 4096 bytes.
const LONGEST_TASK_LIST: usize = 4000;

/// What one call of `sbatch` submits: a job, or an array whose task `i` runs point `offset + i`.
/// For a job of Dask workers, `offset` is its number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub spec: usize,
    pub tasks: Option<String>,
    pub offset: u32,
}

impl Batch {
    pub fn task_set(&self) -> Option<TaskSet> {
        Some(TaskSet::parse(self.tasks.as_deref()?).ok()?.1)
    }

    pub fn job_count(&self) -> u64 {
        self.task_set().map_or(1, |tasks| tasks.count().into())
    }

    /// Each job, as its point and its task index.
    pub fn jobs(&self) -> Vec<Option<(u32, u32)>> {
        self.task_set().map_or(vec![None], |tasks| {
            tasks.iter().map(|task| Some((self.offset.saturating_add(task), task))).collect()
        })
    }
}

/// The calls that submit the `chosen` points of each spec.
pub fn batches(
    plan: &Plan,
    cluster: &cluster::ClusterSettings,
    chosen: impl Fn(usize, Option<u32>) -> bool,
) -> Result<Vec<Batch>, BadRequest> {
    let mut batches = Vec::new();
    for (index, spec) in plan.specs.iter().enumerate() {
        let Some(points) = spec.point_set() else {
            batches.extend(chosen(index, None).then_some(Batch {
                spec: index,
                tasks: None,
                offset: 0,
            }));
            continue;
        };
        if cluster.largest_array == 0 {
            return Err("this cluster does not allow job arrays".into());
        }
        // The user's own script may count its tasks, so its array goes in as it is written.
        if spec.layout.is_none() && points.iter().all(|point| chosen(index, Some(point))) {
            let tasks = spec.points.as_deref().and_then(|text| text.split('%').next());
            batches.push(Batch { spec: index, tasks: tasks.map(str::to_owned), offset: 0 });
            continue;
        }
        // It also reads its task index itself, so that cannot be shifted.
        let span = if spec.layout.is_some() { cluster.largest_array } else { u32::MAX };
        let points: Vec<u32> = points.iter().filter(|point| chosen(index, Some(*point))).collect();
        for group in points.chunk_by(|left, right| left / span == right / span) {
            let offset = group[0] / span * span;
            let list = |points: &[u32]| {
                TaskSet::of(points.iter().map(|point| point - offset))
                    .map(|tasks| tasks.to_string())
            };
            let size = if list(group).is_some_and(|list| list.len() > LONGEST_TASK_LIST) {
                LONGEST_TASK_LIST / 8
            } else {
                group.len()
            };
            batches.extend(group.chunks(size).map(|points| Batch {
                spec: index,
                tasks: list(points),
                offset,
            }));
        }
    }
    Ok(batches)
}
