//! Chooses the jobs of a pipeline whose work is missing, from its files and from the runs before it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::insight::run::{RunStatus, Standing};
use crate::model::error::{BadRequest, bad_request};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::tasks::TaskSet;
use crate::model::units::Timestamp;
use crate::plan::pipeline::{NodeInputs, Pipeline, PipelineNode};
use crate::text::plural;

/// The clocks of a node and of a file server may differ by this much.
const SKEW: Duration = Duration::from_secs(60);

/// What shows that jobs of two runs do the same work.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum WorkKey {
    Output(PathBuf),
    /// The pipeline's name, the node's, and its values.
    Place(String, String, Vec<(String, String)>),
}

fn keys(pipeline: &str, node: &PipelineNode, point: Option<u32>, folder: &Path) -> Vec<WorkKey> {
    let values = node.values(point).into_iter().map(|(name, value)| (name.into(), value.into()));
    let place = WorkKey::Place(pipeline.to_owned(), node.name.clone(), values.collect());
    node.output_paths(point, folder).into_iter().map(WorkKey::Output).chain([place]).collect()
}

/// What earlier runs did of each piece of work.
#[derive(Default)]
pub struct EarlierWork<'a> {
    /// With the id of its run.
    queued: HashMap<WorkKey, (&'a Job, &'a str)>,
    /// The last job that ran, and when it was submitted.
    ended: HashMap<WorkKey, (&'a Job, Timestamp)>,
}

impl<'a> EarlierWork<'a> {
    /// Refuses runs that may have jobs which cannot be seen yet.
    pub fn of(runs: &'a [RunStatus]) -> Result<Self, BadRequest> {
        let mut earlier = Self::default();
        for status in runs {
            let id = status.run.id.as_str();
            let header = &status.run.header;
            let Some(pipeline) = header.plan.pipeline() else { continue };
            if let Some(writer) = &status.run.busy {
                return Err(bad_request!("{writer} is submitting run {id} from this folder now"));
            }
            for item in &status.items {
                if item.standing == Standing::InDoubt {
                    return Err(bad_request!(
                        "run {id} may or may not have submitted a job; `slurmtop retry {id} --unknown` settles that"
                    ));
                }
                let Some((job, call)) = item.job().zip(status.call_of(item)) else { continue };
                let node = &pipeline.nodes[item.spec];
                for key in keys(&pipeline.name, node, item.point, &header.origin.work_dir) {
                    if !job.is_finished() && item.skipped_for.is_none() {
                        earlier.queued.insert(key, (job, id));
                    } else if job.node_list.is_some()
                        && earlier.ended.get(&key).is_none_or(|(_, asked)| *asked < call.asked)
                    {
                        earlier.ended.insert(key, (job, call.asked));
                    }
                }
            }
        }
        Ok(earlier)
    }
}

/// The part of a pipeline that is to run.
pub struct Missing {
    pub nodes: Vec<PipelineNode>,
    /// The jobs of earlier runs that are doing some of the rest.
    pub queued: Vec<Job>,
    pub warnings: Vec<String>,
}

/// What becomes of one node, by its points.
#[derive(Default)]
struct NodeChoice<'a> {
    chosen: BTreeSet<Option<u32>>,
    queued: BTreeMap<Option<u32>, &'a Job>,
    /// The ids of the queued jobs that its chosen ones must come after.
    awaited: BTreeSet<String>,
}

/// Keeps the jobs whose work is missing, and all that come after them. `modified` tells when a file
/// was last written, if it exists.
pub fn choose(
    pipeline: Pipeline,
    inputs: &[NodeInputs],
    folder: &Path,
    earlier: &EarlierWork<'_>,
    modified: impl Fn(&Path) -> Option<Timestamp>,
) -> Missing {
    let mut choices: Vec<NodeChoice<'_>> = Vec::new();
    let mut runs = BTreeSet::new();
    for (node, inputs) in pipeline.nodes.iter().zip(inputs) {
        let mut choice = NodeChoice::default();
        let newest = |point| {
            inputs.get(&point).into_iter().flatten().filter_map(|path| modified(path)).max()
        };
        let newest_of_all = newest(None);
        for point in node.all_points() {
            let keys = keys(&pipeline.name, node, point, folder);
            let own = keys.iter().find_map(|key| earlier.queued.get(key));
            let (follows, awaited) = before(node, point, &choices);
            if !follows && let Some(&(job, run)) = own {
                choice.queued.insert(point, job);
                runs.insert(run);
                continue;
            }
            let ended: Vec<_> =
                keys.iter().filter_map(|key| earlier.ended.get(key).copied()).collect();
            let made = node.output_paths(point, folder).iter().map(|path| modified(path)).collect();
            let newest_input = point.and_then(|_| newest(point)).max(newest_of_all);
            if follows || !awaited.is_empty() || is_missing(made, newest_input, &ended) {
                choice.chosen.insert(point);
                let jobs = awaited.into_iter().chain(own.map(|(job, _)| *job));
                choice.awaited.extend(jobs.map(|job| job.id.to_string()));
            }
        }
        choices.push(choice);
    }
    let queued: Vec<Job> =
        choices.iter().flat_map(|choice| choice.queued.values()).map(|&job| job.clone()).collect();
    let mut warnings = Vec::new();
    if !queued.is_empty() {
        warnings.push(format!(
            "leaving out {} still in the queue, of run {}",
            plural(queued.len() as u64, "job"),
            Vec::from_iter(runs).join(", ")
        ));
    }
    Missing { nodes: keep_chosen(pipeline.nodes, choices), queued, warnings }
}

/// Says whether a job comes after one that is chosen, and which queued jobs it comes after.
fn before<'a>(
    node: &PipelineNode,
    point: Option<u32>,
    choices: &[NodeChoice<'a>],
) -> (bool, Vec<&'a Job>) {
    let mut follows = false;
    let mut awaited = Vec::new();
    for parent in &node.parents {
        let NodeChoice { chosen, queued, .. } = &choices[*parent];
        if node.row_parents.contains(parent) {
            follows |= chosen.contains(&point);
            awaited.extend(queued.get(&point).copied());
        } else {
            follows |= !chosen.is_empty();
            awaited.extend(queued.values().copied());
        }
    }
    (follows, awaited)
}

/// Judges a job by when its outputs were `made`, and by the last jobs that did its work.
fn is_missing(
    made: Vec<Option<Timestamp>>,
    newest_input: Option<Timestamp>,
    ended: &[(&Job, Timestamp)],
) -> bool {
    let Some(oldest) = made.into_iter().min() else {
        // With no output to show for it, only a job that completed since its inputs changed will do.
        let is_done = |(job, _): &(&Job, Timestamp)| {
            job.phase() == Phase::Completed
                && job.ended.is_none_or(|end| Some(end + SKEW) >= newest_input)
        };
        return !ended.iter().any(is_done);
    };
    let Some(oldest) = oldest else { return true };
    // A file that is newer than the failure has been made again by other means.
    let left_it = |(job, _): &(&Job, Timestamp)| {
        job.phase() == Phase::Failed && job.ended.is_none_or(|end| oldest <= end + SKEW)
    };
    Some(oldest) < newest_input || ended.iter().any(left_it)
}

/// All that comes after a chosen job is chosen, so no order is lost with the nodes that are dropped.
fn keep_chosen(nodes: Vec<PipelineNode>, choices: Vec<NodeChoice<'_>>) -> Vec<PipelineNode> {
    let mut places: Vec<Option<usize>> = Vec::new();
    let mut kept = Vec::new();
    for (mut node, NodeChoice { chosen, awaited, .. }) in nodes.into_iter().zip(choices) {
        if chosen.is_empty() {
            places.push(None);
            continue;
        }
        for parents in [&mut node.parents, &mut node.row_parents] {
            *parents = parents.iter().filter_map(|&parent| places[parent]).collect();
        }
        node.points = TaskSet::of(chosen.into_iter().flatten()).map(|points| points.to_string());
        node.settings.after = awaited.into_iter().collect();
        places.push(Some(kept.len()));
        kept.push(node);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::pipeline::Selection;
    use crate::plan::pipeline::tests::linked;
    use crate::testing::{at, job};

    const STEPS: &str = "a * <{s}.in >{s}.a, b * <{s}.a >{s}.b, all <{s}.b >all";
    const DONE: &str = "x.in y.in z.in x.a y.a z.a x.b y.b z.b all";

    /// Each file is newer than those before it. Gives each node with its points and what it awaits.
    fn chosen(files: &str, earlier: &EarlierWork<'_>) -> String {
        let linked = linked(STEPS, &Selection::default()).unwrap();
        let modified = |path: &Path| {
            files.split(' ').position(|name| path.ends_with(name)).map(|index| at(index as i64))
        };
        let pipeline = Pipeline { name: "p".into(), nodes: linked.nodes };
        let missing = choose(pipeline, &linked.inputs, Path::new("/top"), earlier, modified);
        let shown = |node: &PipelineNode| {
            let points = node.points.iter().map(|points| format!("[{points}]"));
            let awaited = node.settings.after.iter().map(|id| format!("^{id}"));
            node.name.clone() + &points.chain(awaited).collect::<String>()
        };
        missing.nodes.iter().map(shown).collect::<Vec<_>>().join(" ")
    }

    fn output(name: &str) -> WorkKey {
        WorkKey::Output(Path::new("/top").join(name))
    }

    #[test]
    fn an_absent_or_stale_output_takes_its_own_row_and_what_follows() {
        let none = &EarlierWork::default();
        assert_eq!(chosen(DONE, none), "");
        assert_eq!(chosen(&DONE.replace("y.b ", ""), none), "b[1] all");
        assert_eq!(chosen(&(DONE.replace("z.in ", "") + " z.in"), none), "a[2] b[2] all");
    }

    #[test]
    fn what_a_failed_job_left_is_made_again_unless_it_is_newer_than_the_failure() {
        for (ended, expected) in [(10, "a[0] b[0] all"), (-100, "")] {
            let failed = Job { ended: Some(at(ended)), ..job("7_0", "F") };
            let ended = HashMap::from([(output("x.a"), (&failed, at(0)))]);
            assert_eq!(chosen(DONE, &EarlierWork { ended, ..EarlierWork::default() }), expected);
        }
    }

    #[test]
    fn work_in_the_queue_is_left_out_and_waited_for() {
        let [row, last] = [job("7_0", "R"), job("8", "PD")];
        let queued = HashMap::from([(output("x.b"), (&row, "r")), (output("all"), (&last, "r"))]);
        let earlier = &EarlierWork { queued, ..EarlierWork::default() };
        assert_eq!(chosen("x.in y.in z.in x.a y.a z.a y.b z.b", earlier), "");
        assert_eq!(chosen("x.in y.in z.in x.a y.a y.b", earlier), "a[2] b[2] all^7_0^8");
    }
}
