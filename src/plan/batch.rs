//! Divides a plan's jobs among calls of `sbatch`.

use serde::{Deserialize, Serialize};

use super::{Plan, Spec};
use crate::model::cluster::ClusterSettings;
use crate::model::error::BadRequest;
use crate::model::tasks::TaskSet;

/// `sbatch` takes a list of tasks of at most 4096 bytes.
const LONGEST_TASK_LIST: usize = 4000;
/// So many tasks fit in a list however they are scattered: each takes up to 7 digits and a comma.
const MOST_SCATTERED_TASKS: usize = LONGEST_TASK_LIST / 8;

/// What one call of `sbatch` submits: a job, or an array whose task `i` runs point `offset + i`.
/// For a job of Dask workers, `offset` is its number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub spec: usize,
    pub tasks: Option<String>,
    pub offset: u32,
}

impl Batch {
    /// Makes one call of all of a spec's jobs, with its array as it is written, less the throttle.
    pub fn whole(index: usize, spec: &Spec) -> Self {
        let tasks = spec.points.as_deref().and_then(|text| text.split('%').next());
        Self { spec: index, tasks: tasks.map(str::to_owned), offset: 0 }
    }

    pub fn task_set(&self) -> Option<TaskSet> {
        Some(TaskSet::parse(self.tasks.as_deref()?).ok()?.1)
    }

    pub fn job_count(&self) -> u64 {
        self.task_set().map_or(1, |tasks| tasks.count().into())
    }

    /// Lists each job as its point and its task index, or as `None` if it is not in an array.
    pub fn jobs(&self) -> Vec<Option<(u32, u32)>> {
        let Some(tasks) = self.task_set() else { return vec![None] };
        tasks.iter().map(|task| Some((self.offset.saturating_add(task), task))).collect()
    }

    /// Makes arrays of some of its points.
    pub fn with_points(&self, points: &[u32]) -> Vec<Self> {
        arrays(self.spec, points, self.offset)
    }

    /// Lists each job as its spec and point, with its task index if it is in an array.
    pub fn slots(&self) -> impl Iterator<Item = ((usize, Option<u32>), Option<u32>)> + '_ {
        self.jobs().into_iter().map(|job| {
            let (point, task) = job.unzip();
            ((self.spec, point), task)
        })
    }
}

/// Lists the calls that submit the `chosen` points of each spec.
pub fn batches(
    plan: &Plan,
    cluster: &ClusterSettings,
    chosen: impl Fn(usize, Option<u32>) -> bool,
) -> Result<Vec<Batch>, BadRequest> {
    let mut batches = Vec::new();
    for (index, spec) in plan.specs.iter().enumerate() {
        let Some(all_points) = spec.point_set() else {
            if chosen(index, None) {
                batches.push(Batch { spec: index, tasks: None, offset: 0 });
            }
            continue;
        };
        if cluster.largest_array == 0 {
            return Err("this cluster does not allow job arrays".into());
        }
        let is_own_script = spec.layout.is_none();
        let is_chosen = |point: u32| chosen(index, Some(point));
        // The user's own script may count its tasks, so its array goes in as it is written.
        if is_own_script && all_points.iter().all(is_chosen) {
            batches.push(Batch::whole(index, spec));
            continue;
        }
        // It also reads its task index itself, so that cannot be shifted.
        let span = if is_own_script { u32::MAX } else { cluster.largest_array };
        let points: Vec<u32> = all_points.iter().filter(|&point| is_chosen(point)).collect();
        push_arrays(&mut batches, index, &points, span);
    }
    Ok(batches)
}

/// Divides a spec's points among arrays whose task indices are all below `span`.
fn push_arrays(batches: &mut Vec<Batch>, spec: usize, points: &[u32], span: u32) {
    for group in points.chunk_by(|left, right| left / span == right / span) {
        batches.extend(arrays(spec, group, group[0] / span * span));
    }
}

/// Makes one array of the points, or several if its list of tasks would be too long.
fn arrays(spec: usize, points: &[u32], offset: u32) -> Vec<Batch> {
    let array = |points: &[u32]| Batch { spec, tasks: task_list(points, offset), offset };
    let whole = array(points);
    if whole.tasks.as_ref().is_none_or(|list| list.len() <= LONGEST_TASK_LIST) {
        return vec![whole];
    }
    points.chunks(MOST_SCATTERED_TASKS).map(array).collect()
}

fn task_list(points: &[u32], offset: u32) -> Option<String> {
    TaskSet::of(points.iter().map(|point| point - offset)).map(|tasks| tasks.to_string())
}
