//! An array with several rows in the queue, shown as one.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::index::Listed;
use crate::model::hostlist::Hostlist;
use crate::model::job::{Job, Tally};
use crate::model::state::Phase;

/// The row that stands for an array.
#[derive(Debug)]
pub struct Fold {
    /// Positions among the listed jobs. The first is the one furthest from done, which stands for
    /// the array in sorting.
    pub members: Vec<usize>,
    pub tally: Tally,
    pub unfolded: bool,
    summary: OnceCell<FoldSummary>,
}

/// The figures that take a look at every member, so that they are worked out only for the arrays
/// on screen.
#[derive(Debug)]
pub struct FoldSummary {
    /// Tasks share nodes, so their node counts cannot be added up.
    pub distinct_nodes: usize,
    pub states: Vec<StateCount>,
}

/// How many of an array's tasks are in one state.
#[derive(Debug)]
pub struct StateCount {
    pub code: &'static str,
    pub phase: Phase,
    pub count: u32,
}

impl Fold {
    /// Folds the jobs at these positions, which are in order of id.
    pub fn new(members: &[usize], listed: &Listed, unfolded: bool) -> Self {
        let mut members = members.to_vec();
        members.sort_by_key(|&member| listed.sort_fields[member].count.phase);
        let mut tally = Tally::default();
        for &member in &members {
            tally.add(listed.sort_fields[member].count);
        }
        Self { members, tally, unfolded, summary: OnceCell::new() }
    }

    pub fn running<'a>(&'a self, listed: &'a Listed) -> impl Iterator<Item = &'a Job> {
        let members = self.members.iter().map(|&member| listed.job(member));
        members.take_while(|job| job.phase() == Phase::Running)
    }

    pub fn summary(&self, listed: &Listed) -> &FoldSummary {
        self.summary.get_or_init(|| {
            let node_lists = self.running(listed).filter_map(|job| job.node_list.as_deref());
            FoldSummary {
                distinct_nodes: distinct_nodes(node_lists),
                states: self.count_states(listed),
            }
        })
    }

    fn count_states(&self, listed: &Listed) -> Vec<StateCount> {
        let mut states: Vec<StateCount> = Vec::new();
        for &member in &self.members {
            let job = listed.job(member);
            let own =
                StateCount { code: job.code(), phase: job.phase(), count: job.id.job_count() };
            match states.iter_mut().find(|state| state.code == own.code && state.phase == own.phase)
            {
                Some(state) => state.count += own.count,
                None => states.push(own),
            }
        }
        states
    }
}

/// Counts the nodes that the lists name. Most lists are a single name, which needs no parsing.
fn distinct_nodes<'a>(lists: impl Iterator<Item = &'a str>) -> usize {
    let (several, single): (HashSet<&str>, HashSet<&str>) =
        lists.partition(|list| list.contains(['[', ',']));
    let mut others = HashSet::default();
    for list in several.iter().filter_map(|list| list.parse::<Hostlist>().ok()) {
        others.extend(list.names().filter(|name| !single.contains(name.as_str())));
    }
    single.len() + others.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_tasks_share_counts_once() {
        assert_eq!(distinct_nodes(["n1", "n1", "n[1-3]", "n3,m7", "m8"].into_iter()), 5);
    }
}
