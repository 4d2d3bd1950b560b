//! The rows of the partition panel, and how each partition's load has moved.

use std::collections::{HashMap, HashSet, VecDeque};

use compact_str::CompactString;

use super::table::cursor::Cursor;
use crate::insight::load::{self, PartitionLoad, Totals};
use crate::model::job::Job;
use crate::model::node::NodeGroup;

/// How many readings of a partition's load are kept.
pub const TREND_LENGTH: usize = 40;

/// The state of the partition panel.
#[derive(Debug, Default)]
pub struct PartitionList {
    /// In Slurm's order.
    loads: Vec<PartitionLoad>,
    /// The rows, as indices into `loads`.
    order: Vec<usize>,
    pub totals: Totals,
    pub cursor: Cursor,
    /// Only what is free in total is shown, on one line.
    pub is_folded: bool,
    /// Percent used at each of the latest readings, the newest last.
    trends: HashMap<CompactString, VecDeque<u64>>,
    /// The partitions in which the user has had jobs.
    own: HashSet<CompactString>,
    /// Whether some rows are out of sight. Only then do the user's partitions come first.
    crowded: bool,
}

impl PartitionList {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = &PartitionLoad> {
        self.order.iter().map(|&index| &self.loads[index])
    }

    pub fn selected(&self) -> Option<&PartitionLoad> {
        self.rows().nth(self.cursor.row)
    }

    pub fn is_own(&self, name: &str) -> bool {
        self.own.contains(name)
    }

    pub fn trend(&self, name: &str) -> impl DoubleEndedIterator<Item = u64> {
        self.trends.get(name).into_iter().flatten().copied()
    }

    /// Takes a new reading of the nodes.
    pub fn show(&mut self, groups: &[&NodeGroup]) {
        let selected = self.selected_name();
        self.loads = load::by_partition(groups.iter().copied());
        self.totals = load::totals(groups.iter().copied());
        for PartitionLoad { partition, load } in &self.loads {
            let trend = self.trends.entry(partition.name.clone()).or_default();
            if let Some(percent) = load.scarce().percent_used() {
                trend.push_back(percent);
            }
            trend.drain(..trend.len().saturating_sub(TREND_LENGTH));
        }
        self.arrange(selected);
    }

    /// Notes where the user has jobs. A partition stays theirs afterwards, so that rows keep still.
    pub fn note_own<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>) {
        self.own.extend(jobs.flat_map(Job::partitions).map(CompactString::from));
        self.arrange(self.selected_name());
    }

    /// Takes the number of rows that there is room for.
    pub fn fit_into(&mut self, height: usize) {
        let crowded = self.len() > height;
        if self.crowded != crowded {
            self.crowded = crowded;
            self.arrange(self.selected_name());
        }
    }

    /// Returns the partition that the cursor should follow. One that is at the top stays there.
    fn selected_name(&self) -> Option<CompactString> {
        if self.cursor.row == 0 {
            return None;
        }
        Some(self.selected()?.partition.name.clone())
    }

    /// Puts the rows in order, and the cursor back on its partition.
    fn arrange(&mut self, selected: Option<CompactString>) {
        let mut order: Vec<usize> = (0..self.loads.len()).collect();
        if self.crowded {
            order.sort_by_key(|&index| !self.is_own(&self.loads[index].partition.name));
        }
        self.order = order;
        let found = self.rows().position(|row| Some(&row.partition.name) == selected.as_ref());
        self.cursor.row = found.unwrap_or(0);
    }
}
