//! Chooses the jobs of a pipeline whose work is missing, from its files and from the runs before it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::bash;
use super::earlier_work::{EarlierWork, OtherJob, WorkKey, keys};
use crate::model::error::{BadRequest, bad_request};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::model::tasks::TaskSet;
use crate::model::units::Timestamp;
use crate::plan::pipeline::{NodeInputs, Pipeline, PipelineNode};
use crate::text::plural;

/// The clocks of a node and of a file server may differ by this much.
const SKEW: Duration = Duration::from_secs(60);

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
    queued: BTreeMap<Option<u32>, Vec<&'a OtherJob<'a>>>,
    /// The ids of the queued jobs that its chosen ones must come after.
    awaited: BTreeSet<String>,
}

/// All that is known of the work that has been done.
pub struct WorkDone<'a> {
    pub folder: &'a Path,
    pub earlier: &'a EarlierWork<'a>,
    /// When a file was last written, if it exists.
    pub modified: &'a dyn Fn(&Path) -> Option<Timestamp>,
}

/// Keeps the jobs whose work is missing, and all that come after them.
pub fn choose(
    pipeline: Pipeline,
    inputs: &[NodeInputs],
    evidence: &WorkDone<'_>,
) -> Result<Missing, BadRequest> {
    let WorkDone { folder, earlier, modified } = *evidence;
    let mut choices: Vec<NodeChoice<'_>> = Vec::new();
    let mut remade = HashSet::new();
    for (node, inputs) in pipeline.nodes.iter().zip(inputs) {
        let mut choice = NodeChoice::default();
        let read_at = |point| inputs.get(&point).into_iter().flatten();
        let newest = |point| read_at(point).filter_map(|path| modified(path)).max();
        let newest_of_all = newest(None);
        let unused = bash::unused(&node.settings.commands, &node.settings.params);
        for point in node.all_points() {
            let keys = keys(&pipeline.name, node, point, folder);
            let own = earlier.queued_for(&keys);
            let Upstream { any_is_chosen, queued: mut awaited } =
                Upstream::of(node, point, &choices);
            if !any_is_chosen && !own.is_empty() {
                choice.queued.insert(point, own);
                continue;
            }
            let outputs = node.output_paths(point, folder);
            let mut values = node.values(point);
            values.retain(|(name, _)| node.for_each.is_some() && !unused.contains(name));
            let newest_own = if point.is_some() { newest(point) } else { None };
            let signs = Signs {
                made: outputs.iter().map(|path| modified(path)).collect(),
                newest_input: newest_own.max(newest_of_all),
                ended: earlier.ended_for(&keys),
                values,
            };
            if !any_is_chosen && awaited.is_empty() && !signs.is_missing() {
                continue;
            }
            let own_inputs = point.into_iter().flat_map(|point| read_at(Some(point)));
            for input in read_at(None).chain(own_inputs) {
                awaited.extend(evidence.makers_of(input, &remade).map_err(|why| node.blame(why))?);
            }
            choice.awaited.extend(awaited.iter().chain(&own).map(|other| other.job.id.to_string()));
            choice.chosen.insert(point);
            remade.extend(outputs);
        }
        choices.push(choice);
    }
    let others = || choices.iter().flat_map(|choice| choice.queued.values().flatten());
    let runs: BTreeSet<&str> = others().map(|other| other.run).collect();
    let queued: BTreeMap<_, &Job> = others().map(|other| (other.job.id.key(), other.job)).collect();
    let queued: Vec<Job> = queued.into_values().cloned().collect();
    let mut warnings = Vec::new();
    if !queued.is_empty() {
        warnings.push(format!(
            "leaving out {} still in the queue, of run {}",
            plural(queued.len() as u64, "job"),
            Vec::from_iter(runs).join(", ")
        ));
    }
    Ok(Missing { nodes: keep_chosen(pipeline.nodes, choices), queued, warnings })
}

impl<'a> WorkDone<'a> {
    /// Lists the queued jobs that are writing an input, whose node `--only` or `--from` may have left
    /// out. Refuses one that a failed job left, unless it is among those to be `remade`.
    fn makers_of(
        &self,
        input: &Path,
        remade: &HashSet<PathBuf>,
    ) -> Result<Vec<&'a OtherJob<'a>>, BadRequest> {
        if remade.contains(input) {
            return Ok(Vec::new());
        }
        let key = [WorkKey::Output(input.to_owned())];
        let queued = self.earlier.queued_for(&key);
        if queued.is_empty()
            && let Some(made) = (self.modified)(input)
            && let [OtherJob { job, .. }] = self.earlier.ended_for(&key)[..]
            && job.phase() == Phase::Failed
            && may_have_written(job, made)
        {
            let shown = input.strip_prefix(self.folder).unwrap_or(input);
            return Err(bad_request!(
                "its input {shown:?} was left by job {}, which is {}, and the node that makes it \
                 is left out",
                job.id,
                job.word()
            ));
        }
        Ok(queued)
    }
}

/// What has become of the jobs that one job comes after.
struct Upstream<'a> {
    any_is_chosen: bool,
    queued: Vec<&'a OtherJob<'a>>,
}

impl<'a> Upstream<'a> {
    fn of(node: &PipelineNode, point: Option<u32>, choices: &[NodeChoice<'a>]) -> Self {
        let mut upstream = Self { any_is_chosen: false, queued: Vec::new() };
        for parent in &node.parents {
            let NodeChoice { chosen, queued, .. } = &choices[*parent];
            if node.row_parents.contains(parent) {
                upstream.any_is_chosen |= chosen.contains(&point);
                upstream.queued.extend(queued.get(&point).into_iter().flatten());
            } else {
                upstream.any_is_chosen |= !chosen.is_empty();
                upstream.queued.extend(queued.values().flatten());
            }
        }
        upstream
    }
}

/// What tells whether one job's work has been done.
struct Signs<'a> {
    /// When each of its outputs was written, if it exists.
    made: Vec<Option<Timestamp>>,
    newest_input: Option<Timestamp>,
    /// The last jobs that did its work.
    ended: Vec<&'a OtherJob<'a>>,
    /// Those of its row that its command uses.
    values: Vec<(&'a str, &'a str)>,
}

impl Signs<'_> {
    fn is_missing(&self) -> bool {
        let Some(&made) = self.made.iter().min() else {
            // With no output to show for it, only a job that completed since its inputs changed will do.
            let is_done = |OtherJob { job, .. }: &&OtherJob<'_>| {
                job.phase() == Phase::Completed
                    && job.ended.is_none_or(|end| Some(end + SKEW) >= self.newest_input)
            };
            return !self.ended.iter().any(is_done);
        };
        let Some(made) = made else { return true };
        let has_changed = |(name, value): &(&str, &str)| {
            self.values.iter().any(|(own, now)| own == name && now != value)
        };
        let spoilt_it = |other: &&OtherJob<'_>| {
            (other.job.phase() == Phase::Failed || other.values.iter().any(has_changed))
                && may_have_written(other.job, made)
        };
        Some(made) < self.newest_input || self.ended.iter().any(spoilt_it)
    }
}

/// A file that is newer than a job's end has been made again by other means.
fn may_have_written(job: &Job, made: Timestamp) -> bool {
    job.ended.is_none_or(|end| made <= end + SKEW)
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
    use std::collections::HashMap;

    use super::*;
    use crate::plan::pipeline::Selection;
    use crate::plan::pipeline::tests::linked;
    use crate::testing::{at, job};

    const STEPS: &str = "a * <{s}.in >{s}.a, b * <{s}.a >{s}.b, all <{s}.b >all";
    const DONE: &str = "x.in y.in z.in x.a y.a z.a x.b y.b z.b all";

    /// Each file is newer than those before it. Gives each node with its points and what it awaits.
    fn chosen_of(
        only: &[&str],
        files: &str,
        earlier: &EarlierWork<'_>,
    ) -> Result<String, BadRequest> {
        let only = only.iter().map(|name| (*name).to_owned()).collect();
        let mut linked = linked(STEPS, &Selection { only, from: Vec::new() }).unwrap();
        linked.nodes[0].settings.commands = vec!["use {s}".into()];
        let modified = |path: &Path| {
            files.split(' ').position(|name| path.ends_with(name)).map(|index| at(index as i64))
        };
        let evidence = WorkDone { folder: Path::new("/top"), earlier, modified: &modified };
        let missing =
            choose(Pipeline { name: "p".into(), nodes: linked.nodes }, &linked.inputs, &evidence)?;
        let shown = |node: &PipelineNode| {
            let points = node.points.iter().map(|points| format!("[{points}]"));
            let awaited = node.settings.after.iter().map(|id| format!("^{id}"));
            node.name.clone() + &points.chain(awaited).collect::<String>()
        };
        Ok(missing.nodes.iter().map(shown).collect::<Vec<_>>().join(" "))
    }

    fn chosen(files: &str, earlier: &EarlierWork<'_>) -> String {
        chosen_of(&[], files, earlier).unwrap()
    }

    fn output(name: &str) -> WorkKey {
        WorkKey::Output(Path::new("/top").join(name))
    }

    fn other(job: &Job) -> OtherJob<'_> {
        OtherJob { job, run: "r", submitted: at(0), values: Vec::new() }
    }

    fn having_made_the_first(other: OtherJob<'_>) -> EarlierWork<'_> {
        EarlierWork { ended: HashMap::from([(output("x.a"), other)]), ..EarlierWork::default() }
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
            assert_eq!(chosen(DONE, &having_made_the_first(other(&failed))), expected);
        }
    }

    #[test]
    fn a_part_of_the_pipeline_does_not_read_what_a_failed_job_left() {
        let failed = job("7_0", "F");
        let refusal = chosen_of(&["b"], "x.a y.a z.a", &having_made_the_first(other(&failed)));
        assert!(refusal.unwrap_err().message.contains("\"x.a\" was left by job 7_0"));
    }

    #[test]
    fn a_row_runs_again_if_a_value_that_it_uses_has_changed() {
        let done = job("7_0", "CD");
        for (value, expected) in [("w", "a[0] b[0] all"), ("x", "")] {
            let then = OtherJob { values: vec![("s", value), ("note", "old")], ..other(&done) };
            assert_eq!(chosen(DONE, &having_made_the_first(then)), expected);
        }
    }

    #[test]
    fn work_in_the_queue_is_left_out_and_waited_for() {
        let [row, last, later] = [job("7_0", "R"), job("8", "PD"), job("9", "PD")];
        let queued = HashMap::from([
            (output("x.b"), vec![other(&row)]),
            (output("all"), vec![other(&last), other(&later)]),
        ]);
        let earlier = &EarlierWork { queued, ..EarlierWork::default() };
        assert_eq!(chosen("x.in y.in z.in x.a y.a z.a y.b z.b", earlier), "");
        assert_eq!(chosen("x.in y.in z.in x.a y.a y.b", earlier), "a[2] b[2] all^7_0^8^9");
    }
}
