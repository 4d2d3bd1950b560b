//! An array with several rows in the queue, shown as one.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::index::Listed;
use crate::model::hostlist::Hostlist;
use crate::model::job::{Job, Tally};
use crate::model::state::{JobState, Phase};

#[derive(Debug)]
pub struct Fold {
    /// The first is the one furthest from done, which stands for the array in sorting.
    pub members: Vec<usize>,
    pub tally: Tally,
    pub unfolded: bool,
    summary: OnceCell<Summary>,
}

/// What takes a look at every member. Only the arrays on screen need it.
#[derive(Debug)]
pub struct Summary {
    /// Tasks share nodes, so their node counts cannot be added up.
    pub distinct_nodes: usize,
    pub states: Vec<(JobState, u32)>,
}

impl Fold {
    /// `members` are in order of id.
    pub fn new(members: &[usize], listed: &Listed, unfolded: bool) -> Self {
        let mut members = members.to_vec();
        members.sort_by_key(|&member| listed.gists[member].weight.phase);
        let mut tally = Tally::default();
        members.iter().for_each(|&member| tally.add(listed.gists[member].weight));
        Self { members, tally, unfolded, summary: OnceCell::new() }
    }

    pub fn running<'a>(&'a self, listed: &'a Listed) -> impl Iterator<Item = &'a Job> {
        let members = self.members.iter().map(|&member| listed.job(member));
        members.take_while(|job| job.phase() == Phase::Running)
    }

    pub fn summary(&self, listed: &Listed) -> &Summary {
        self.summary.get_or_init(|| {
            let mut states: Vec<(JobState, u32)> = Vec::new();
            for job in self.members.iter().map(|&member| listed.job(member)) {
                match states.iter_mut().find(|(state, _)| *state == job.state) {
                    Some((_, count)) => *count += job.id.job_count(),
                    None => states.push((job.state.clone(), job.id.job_count())),
                }
            }
            let lists = self.running(listed).filter_map(|job| job.node_list.as_deref());
            Summary { distinct_nodes: distinct_nodes(lists), states }
        })
    }
}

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
