//! What follows from the edges of a pipeline: which nodes are skipped, and which path is longest.

use std::collections::HashMap;
use std::slice;
use std::time::Duration;

use super::{RunItem, Slot, Standing};
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::plan::pipeline::PipelineNode;

/// What a node's children need to know of it.
struct ParentNode {
    will_never_complete: bool,
    /// The turn at which it last went in.
    turn: usize,
}

impl ParentNode {
    fn of(items: &[RunItem]) -> Self {
        let is_lost = |item: &RunItem| {
            item.skipped_for.is_some()
                || item.standing == Standing::NotSubmitted
                || item.job().is_some_and(|job| job.phase() == Phase::Failed)
        };
        Self {
            will_never_complete: items.iter().any(is_lost),
            turn: items.iter().map(|item| item.turn).max().unwrap_or(0),
        }
    }

    fn blocks(&self, child: &RunItem) -> bool {
        self.will_never_complete || self.turn > child.turn
    }
}

/// Marks each job whose parent has failed, was skipped or withdrawn, or has been submitted again without it.
/// Slurm does not keep which parent that was, so it is told from the graph. So is that a job was
/// skipped at all, where its own row does not say.
pub fn mark_skipped(nodes: &[PipelineNode], items: &mut [RunItem]) {
    let mut earlier: Vec<ParentNode> = Vec::new();
    let mut rows: HashMap<Slot, ParentNode> = HashMap::new();
    let items_by_node = items.chunk_by_mut(|left, right| left.spec == right.spec);
    for (node, items) in nodes.iter().zip(items_by_node) {
        for item in &mut *items {
            let blocks = |parent: &usize| {
                if node.row_parents.contains(parent) {
                    rows.get(&(*parent, item.point)).is_some_and(|row| row.blocks(item))
                } else {
                    earlier[*parent].blocks(item)
                }
            };
            item.skipped_for = if item.job().is_some_and(never_ran) {
                node.parents.iter().copied().find(blocks)
            } else {
                None
            };
            if item.skipped_for.is_some()
                && let Some(job) = item.job_mut()
                && job.is_finished()
            {
                job.skipped.get_or_insert(job.cancelled_by.is_none());
            }
            if node.for_each.is_some() {
                rows.insert((item.spec, item.point), ParentNode::of(slice::from_ref(item)));
            }
        }
        earlier.push(ParentNode::of(items));
    }
}

fn never_ran(job: &Job) -> bool {
    let was_removed = matches!(job.state, JobState::Cancelled | JobState::Gone | JobState::Lost);
    job.phase() == Phase::Waiting || (was_removed && job.elapsed.is_none_or(|time| time.is_zero()))
}

/// The longest chain of nodes that ends at some node.
struct Chain {
    time: Duration,
    nodes: usize,
    previous: Option<usize>,
}

/// Finds the chain of nodes whose times add up to most, and that sum. Of equal chains, it takes
/// the one with most nodes.
pub fn longest_path(nodes: &[PipelineNode], times: &[Duration]) -> (Vec<usize>, Duration) {
    let mut chains: Vec<Chain> = Vec::new();
    for (node, &time) in nodes.iter().zip(times) {
        let previous = longest(&chains, node.parents.iter().copied());
        let mut chain = Chain { time, nodes: 1, previous };
        if let Some(parent) = previous {
            chain.time += chains[parent].time;
            chain.nodes += chains[parent].nodes;
        }
        chains.push(chain);
    }
    let last = longest(&chains, 0..chains.len());
    let mut path: Vec<usize> = std::iter::successors(last, |&node| chains[node].previous).collect();
    path.reverse();
    (path, last.map(|node| chains[node].time).unwrap_or_default())
}

/// Picks the node at which the longest chain ends. Of equals, it takes the first.
fn longest(chains: &[Chain], among: impl DoubleEndedIterator<Item = usize>) -> Option<usize> {
    among.rev().max_by_key(|&node| (chains[node].time, chains[node].nodes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::Standing;
    use crate::plan::pipeline::tests::nodes;
    use crate::testing::job;

    fn skipped(graph: &str, jobs: &[(&str, usize)]) -> Vec<Option<usize>> {
        let item = |(spec, &(state, turn)): (usize, &(&str, usize))| RunItem {
            spec,
            point: None,
            standing: Standing::Submitted(Box::new(Job { elapsed: None, ..job("1", state) })),
            turn,
            skipped_for: None,
        };
        let mut items: Vec<RunItem> = jobs.iter().enumerate().map(item).collect();
        mark_skipped(&nodes(graph), &mut items);
        items.iter().map(|item| item.skipped_for).collect()
    }

    #[test]
    fn a_failure_reaches_every_descendant_even_before_slurm_removes_it() {
        let jobs = [("R", 1), ("F", 2), ("CA", 3), ("PD", 4), ("CA", 5)];
        assert_eq!(
            skipped("a, b, c ^a ^b, d ^c, e ^a", &jobs),
            [None, None, Some(1), Some(2), None]
        );
    }

    #[test]
    fn a_child_left_behind_by_a_retry_is_still_skipped() {
        assert_eq!(skipped("a, b ^a", &[("R", 3), ("CA", 2)]), [None, Some(0)]);
    }

    #[test]
    fn the_longest_path_goes_by_time_and_not_by_nodes() {
        let times = [1, 1, 1, 5, 1].map(Duration::from_secs);
        assert_eq!(
            longest_path(&nodes("a, b ^a, c ^b, d ^a, e ^c ^d"), &times),
            (vec![0, 3, 4], Duration::from_secs(7))
        );
    }
}
