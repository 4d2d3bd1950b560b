//! The rows of the partition panel, and how each partition's load has moved.

use std::collections::{HashMap, HashSet, VecDeque};

use compact_str::CompactString;

use super::table::cursor::Cursor;
use crate::insight::load::{self, PartitionLoad, Totals};
use crate::model::job::Job;
use crate::model::node::NodeGroup;

pub const TREND_LENGTH: usize = 40;

#[derive(Debug, Default)]
pub struct PartitionList {
    /// In Slurm's order.
    loads: Vec<PartitionLoad>,
    order: Vec<usize>,
    pub totals: Totals,
    pub cursor: Cursor,
    /// Percent used at each of the latest readings, the newest last.
    trends: HashMap<CompactString, VecDeque<u64>>,
    own: HashSet<CompactString>,
    /// The user's partitions come first only where some would otherwise be out of sight.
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

    pub fn show(&mut self, groups: &[&NodeGroup]) {
        let selected = self.selected_name();
        self.loads = load::by_partition(groups.iter().copied());
        self.totals = load::totals(groups.iter().copied());
        for PartitionLoad { partition, load } in &self.loads {
            let trend = self.trends.entry(partition.name.clone()).or_default();
            trend.extend(load.scarce().percent_used());
            trend.drain(..trend.len().saturating_sub(TREND_LENGTH));
        }
        self.arrange(selected);
    }

    /// Notes where the user has jobs. A partition stays theirs afterwards, so that rows keep still.
    pub fn note_own<'a>(&mut self, jobs: impl Iterator<Item = &'a Job>) {
        self.own.extend(jobs.flat_map(Job::partitions).map(CompactString::from));
        self.arrange(self.selected_name());
    }

    pub fn fit_into(&mut self, height: usize) {
        if self.crowded != (self.len() > height) {
            self.crowded = !self.crowded;
            self.arrange(self.selected_name());
        }
    }

    /// A cursor that is at the top stays there.
    fn selected_name(&self) -> Option<CompactString> {
        self.selected()
            .filter(|_| self.cursor.row > 0)
            .map(|selected| selected.partition.name.clone())
    }

    fn arrange(&mut self, selected: Option<CompactString>) {
        let mut order: Vec<usize> = (0..self.loads.len()).collect();
        order.sort_by_key(|&index| self.crowded && !self.is_own(&self.loads[index].partition.name));
        self.order = order;
        let found = self.rows().position(|row| Some(&row.partition.name) == selected.as_ref());
        self.cursor.row = found.unwrap_or(0);
    }
}
