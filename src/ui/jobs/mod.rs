//! The rows of the job list: filtered, folded and sorted, as positions among the listed jobs.

pub mod fold;
pub mod index;

use std::collections::HashSet;
use std::sync::Arc;

use super::jobs::fold::Fold;
use super::jobs::index::{Listed, SortFields, Text};
use super::marks::Marks;
use super::table::cursor::{Cursor, Motion};
use crate::config::JobColumn;
use crate::model::id::JobKey;
use crate::model::job::{Job, Tally};
use crate::model::listing::Listing;
use crate::model::state::Phase;

#[derive(Debug)]
pub enum Row {
    Job(usize),
    Array(Box<Fold>),
    /// A member of the unfolded array above it.
    Task(usize),
}

impl Row {
    fn members(&self) -> &[usize] {
        match self {
            Self::Job(position) | Self::Task(position) => std::slice::from_ref(position),
            Self::Array(fold) => &fold.members,
        }
    }
}

/// What the selection holds on to when rows move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Anchor {
    Job(JobKey),
    Array(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sort {
    pub column: JobColumn,
    pub reversed: bool,
}

impl Default for Sort {
    fn default() -> Self {
        Self { column: JobColumn::State, reversed: false }
    }
}

#[derive(Debug, Default)]
pub struct JobList {
    pub listed: Listed,
    pub rows: Vec<Row>,
    pub tally: Tally,
    pub cursor: Cursor,
    pub sort: Sort,
    pub search: String,
    pub marks: Marks,
    /// How many jobs the marks stand for, while there are any.
    pub marked_count: u64,
    unfolded: HashSet<u32>,
    moved_by_user: bool,
}

impl JobList {
    /// The job that stands for a row.
    pub fn lead(&self, row: &Row) -> &Job {
        self.listed.job(row.members()[0])
    }

    /// The queue rows behind a row of the list.
    pub fn members<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Job> {
        row.members().iter().map(|&position| self.listed.job(position))
    }

    pub fn find(&self, key: JobKey) -> Option<&Job> {
        self.listed.all().find(|job| job.id.key() == key)
    }

    /// Including any that the search now hides.
    pub fn marked(&self) -> Vec<Job> {
        let part = |job: &Job| Some(Job { id: self.marks.part_of(job)?, ..job.clone() });
        self.listed.jobs().filter_map(part).collect()
    }

    fn count_marks(&mut self) {
        let parts = self.listed.jobs().filter_map(|job| self.marks.part_of(job));
        self.marked_count = parts.map(|id| u64::from(id.job_count())).sum();
    }

    pub fn toggle_mark(&mut self) {
        self.toggle_marks(self.cursor.row..self.rows.len().min(self.cursor.row + 1));
        self.go(Motion::Rows(1));
    }

    pub fn toggle_all_marks(&mut self) {
        self.toggle_marks(0..self.rows.len());
    }

    fn toggle_marks(&mut self, rows: std::ops::Range<usize>) {
        let mut marks = std::mem::take(&mut self.marks);
        marks.toggle(&self.rows[rows].iter().flat_map(|row| self.members(row)).collect::<Vec<_>>());
        self.marks = marks;
        self.count_marks();
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.row)
    }

    /// The id of a row, as other Slurm commands take it.
    pub fn id(&self, row: &Row) -> String {
        let id = &self.lead(row).id;
        if matches!(row, Row::Array(_)) { id.base.to_string() } else { id.to_string() }
    }

    pub fn show(
        &mut self,
        queue: Arc<Listing<Job>>,
        departed: Vec<Job>,
        keep: impl Fn(&Job) -> bool,
    ) {
        let anchor = self.anchor();
        // The earlier reading goes first, so that no more than one is indexed at a time.
        (self.listed, self.rows) = Default::default();
        self.listed = Listed::new(queue, departed, keep);
        self.unfolded.retain(|&base| !self.listed.family(base).is_empty());
        self.count_marks();
        self.rebuild(anchor);
    }

    pub fn go(&mut self, motion: Motion) {
        self.moved_by_user = true;
        self.cursor.go(motion, self.rows.len());
    }

    pub fn set_search(&mut self, text: &str) {
        text.clone_into(&mut self.search);
        self.rebuild(self.anchor());
    }

    pub fn set_sort(&mut self, sort: Sort) {
        self.sort = sort;
        self.rebuild(self.anchor());
    }

    /// Unfolds or folds the selected array.
    pub fn set_unfolded(&mut self, choose: impl FnOnce(bool) -> bool) {
        let Some(row @ (Row::Array(_) | Row::Task(_))) = self.selected() else {
            return;
        };
        let base = self.lead(row).id.base;
        if choose(self.unfolded.remove(&base)) {
            self.unfolded.insert(base);
        }
        self.moved_by_user = true;
        self.rebuild(self.anchor());
    }

    fn anchor(&self) -> Option<Anchor> {
        self.selected().map(|row| self.anchor_of(row))
    }

    fn anchor_of(&self, row: &Row) -> Anchor {
        let id = &self.lead(row).id;
        if id.is_array() && !matches!(row, Row::Task(_)) {
            Anchor::Array(id.base)
        } else {
            Anchor::Job(id.key())
        }
    }

    fn rebuild(&mut self, anchor: Option<Anchor>) {
        let shown = self.listed.matching(&self.search);
        let mut top: Vec<(u64, Row)> = Vec::with_capacity(shown.len());
        let (mut tally, mut rest) = (Tally::default(), &shown[..]);
        while let Some(&first) = rest.first() {
            let gists = &self.listed.gists;
            let array = gists[first].array;
            let is_sibling = |&&other: &&usize| array.is_some() && gists[other].array == array;
            let members;
            (members, rest) = rest.split_at(1 + rest[1..].iter().take_while(is_sibling).count());
            members.iter().for_each(|&member| tally.add(gists[member].weight));
            let row = match array.filter(|_| members.len() > 1) {
                None => Row::Job(first),
                Some(base) => Row::Array(Box::new(Fold::new(
                    members,
                    &self.listed,
                    self.unfolded.contains(&base),
                ))),
            };
            top.push((self.sort_key(&row), row));
        }
        // The sort is stable, so equal rows stay in order of id.
        top.sort_by_key(|(key, _)| *key);
        if self.sort.reversed {
            top.reverse();
        }
        self.tally = tally;
        self.rows.clear();
        for (_, row) in top {
            let mut tasks = match &row {
                Row::Array(fold) if fold.unfolded => fold.members.clone(),
                _ => Vec::new(),
            };
            tasks.sort_unstable();
            self.rows.push(row);
            self.rows.extend(tasks.into_iter().map(Row::Task));
        }
        let found = anchor.and_then(|anchor| self.row_of(anchor));
        self.cursor.go(Motion::To(found.unwrap_or(self.cursor.row)), self.rows.len());
        // A selection that nobody made must not drag an unattended screen down a long list.
        if !self.moved_by_user && !self.cursor.is_on_first_page() {
            self.cursor.row = 0;
        }
    }

    /// A task that no longer has a row of its own is found in its array's.
    fn row_of(&self, anchor: Anchor) -> Option<usize> {
        let (Anchor::Job(JobKey { base, .. }) | Anchor::Array(base)) = anchor;
        let family = self.listed.family(base);
        let find = |anchor: Anchor| {
            let is_it =
                |row: &Row| family.contains(&row.members()[0]) && self.anchor_of(row) == anchor;
            self.rows.iter().position(is_it)
        };
        find(anchor).or_else(|| find(Anchor::Array(base)))
    }

    /// A quantity of the row: for an array, the sum over its running tasks, or else that of one task.
    pub fn amount(&self, row: &Row, of: impl Fn(&Job) -> Option<u64>) -> Option<u64> {
        match row {
            Row::Array(fold) if fold.tally.get(Phase::Running) > 0 => {
                fold.running(&self.listed).try_fold(0_u64, |sum, job| sum.checked_add(of(job)?))
            }
            _ => of(self.lead(row)),
        }
    }

    /// Text sorts from A to Z, and quantities from the largest.
    fn sort_key(&self, row: &Row) -> u64 {
        let lead = row.members()[0];
        let rank = |text| self.listed.rank(lead, text);
        let largest = |amount: Option<u64>| !amount.map_or(0, |amount| amount.saturating_add(1));
        match self.sort.column {
            JobColumn::Id => 0,
            JobColumn::Name => rank(Text::Name),
            JobColumn::Partition => rank(Text::Partition),
            JobColumn::User => rank(Text::User),
            JobColumn::Account => rank(Text::Account),
            JobColumn::Qos => rank(Text::Qos),
            JobColumn::State => {
                let SortFields { weight, ended, .. } = self.listed.gists[lead];
                (weight.phase.min(Phase::Failed) as u64) << 32 | u64::from(!ended)
            }
            JobColumn::Nodes => largest(self.amount(row, nodes)),
            JobColumn::Cpus => largest(self.amount(row, cpus)),
            JobColumn::Memory => largest(self.amount(row, memory)),
            JobColumn::Gpus => largest(self.amount(row, gpus)),
            JobColumn::Time => largest(self.lead(row).elapsed.map(|elapsed| elapsed.as_secs())),
            JobColumn::Where => rank(Text::Reason) << 32 | rank(Text::Nodes),
        }
    }
}

pub fn nodes(job: &Job) -> Option<u64> {
    job.resources.nodes.map(u64::from)
}

pub fn cpus(job: &Job) -> Option<u64> {
    job.resources.cpus.map(u64::from)
}

pub fn gpus(job: &Job) -> Option<u64> {
    job.resources.gpus.map(u64::from)
}

pub fn memory(job: &Job) -> Option<u64> {
    job.resources.memory.map(|bytes| bytes.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    fn show(list: &mut JobList, jobs: &[(&str, &str)]) {
        let jobs: Vec<Job> = jobs.iter().map(|(id, state)| job(id, state)).collect();
        list.show(Arc::new(jobs.into()), Vec::new(), |_| true);
    }

    fn ids(list: &JobList) -> Vec<String> {
        list.rows.iter().map(|row| list.id(row)).collect()
    }

    #[test]
    fn the_selection_follows_its_job() {
        let mut list = JobList::default();
        show(&mut list, &[("1", "R"), ("2", "PD"), ("3", "PD")]);
        list.go(Motion::To(2));
        show(&mut list, &[("1", "F"), ("2", "PD"), ("3", "R")]);
        assert_eq!((ids(&list), list.cursor.row), (vec!["3".into(), "2".into(), "1".into()], 0));
    }

    #[test]
    fn the_selection_stays_with_an_array_as_its_tasks_start() {
        let mut list = JobList::default();
        show(&mut list, &[("1", "PD"), ("5_[1-9]", "PD")]);
        list.go(Motion::To(1));
        show(&mut list, &[("1", "PD"), ("5_[2-9]", "PD"), ("5_1", "R")]);
        assert_eq!(list.id(list.selected().unwrap()), "5");
    }

    #[test]
    fn an_array_unfolds_in_task_order_and_folds_back_onto_its_row() {
        let mut list = JobList::default();
        show(&mut list, &[("5_[11-20]", "PD"), ("5_10", "R"), ("5_2", "CD"), ("9", "PD")]);
        assert_eq!((ids(&list).len(), list.tally.total()), (2, 13));
        list.set_unfolded(|_| true);
        assert_eq!(ids(&list), ["5", "5_2", "5_10", "5_[11-20]", "9"]);
        list.go(Motion::To(3));
        list.set_unfolded(|_| false);
        assert_eq!((ids(&list).len(), list.cursor.row), (2, 0));
    }

    #[test]
    fn names_sort_in_any_case_and_the_unknown_comes_last() {
        let named = |id, name: &str, cpus| {
            let resources = crate::model::job::Resources { cpus, ..Default::default() };
            Job { name: name.into(), resources, ..job(id, "R") }
        };
        let jobs = vec![named("3", "a", Some(0)), named("1", "B", None), named("2", "a", Some(8))];
        let mut list = JobList::default();
        list.show(Arc::new(jobs.into()), Vec::new(), |_| true);
        for (column, reversed, order) in [
            (JobColumn::Name, false, "2 3 1"),
            (JobColumn::Name, true, "1 3 2"),
            (JobColumn::Cpus, false, "2 3 1"),
        ] {
            list.set_sort(Sort { column, reversed });
            assert_eq!(ids(&list).join(" "), order);
        }
    }

    #[test]
    fn every_word_of_a_search_must_match() {
        let mut list = JobList::default();
        show(&mut list, &[("1", "R"), ("2", "PD")]);
        list.set_search("TRAIN pend");
        assert_eq!(ids(&list), ["2"]);
        list.set_search("pd");
        assert_eq!(ids(&list), ["2"]);
        list.set_search("1 alice");
        assert_eq!(ids(&list), ["1"]);
    }
}
