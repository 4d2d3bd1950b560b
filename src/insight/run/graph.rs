//! What follows from the edges of a pipeline: which nodes are skipped, and which path is longest.

use std::time::Duration;

use super::RunItem;
use crate::model::state::{JobState, Phase};
use crate::plan::pipeline::PipelineNode;

/// Slurm keeps no reason for a job that it removes, so this is told from the graph. A job is skipped
/// if a parent has failed or was skipped, or has been submitted again without it.
pub fn mark_skipped(nodes: &[PipelineNode], items: &mut [RunItem]) {
    // For each node so far: whether it will never complete, and when it last went in.
    let mut fates: Vec<(bool, usize)> = Vec::new();
    for (node, items) in nodes.iter().zip(items.chunk_by_mut(|left, right| left.spec == right.spec))
    {
        for item in &mut *items {
            let never_ran = item.job().is_some_and(|job| {
                job.phase() == Phase::Waiting
                    || (matches!(job.state, JobState::Cancelled | JobState::Gone)
                        && job.elapsed.is_none_or(|time| time.is_zero()))
            });
            let blocks = |parent: &&usize| fates[**parent].0 || fates[**parent].1 > item.turn;
            item.skipped_for = node.parents.iter().find(blocks).copied().filter(|_| never_ran);
        }
        let is_lost = |item: &RunItem| {
            item.skipped_for.is_some() || item.job().is_some_and(|job| job.phase() == Phase::Failed)
        };
        fates.push((
            items.iter().any(is_lost),
            items.iter().map(|item| item.turn).max().unwrap_or(0),
        ));
    }
}

/// The chain of nodes whose times add up to most, and that sum. Of equal chains, the one with most nodes.
pub fn longest_path(nodes: &[PipelineNode], times: &[Duration]) -> (Vec<usize>, Duration) {
    let mut best: Vec<((Duration, usize), Option<usize>)> = Vec::new();
    for (node, time) in nodes.iter().zip(times) {
        let before = node.parents.iter().copied().rev().max_by_key(|&parent| best[parent].0);
        let (sum, count) = before.map(|parent| best[parent].0).unwrap_or_default();
        best.push(((sum + *time, count + 1), before));
    }
    let last = (0..best.len()).rev().max_by_key(|&node| best[node].0);
    let mut path: Vec<usize> = std::iter::successors(last, |&node| best[node].1).collect();
    path.reverse();
    (path, last.map(|node| best[node].0.0).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::Standing;
    use crate::model::job::Job;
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
