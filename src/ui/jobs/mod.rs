//! The rows of the job list: filtered, folded and sorted, as positions among the listed jobs.

pub mod fold;
pub mod index;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use self::fold::Fold;
use self::index::{Listed, SortFields, TextField};
use super::marks::Marks;
use super::table::cursor::{Cursor, Motion};
use super::table::sort::Sort;
use crate::config::JobColumn;
use crate::model::id::JobKey;
use crate::model::job::{Job, Tally};
use crate::model::listing::Listing;
use crate::model::state::Phase;

/// A row of the job list. The numbers are positions among the listed jobs.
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

/// A change to whether an array shows its tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Folding {
    Fold,
    Unfold,
    Toggle,
}

/// What the selection holds on to when rows move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Anchor {
    Job(JobKey),
    Array(u32),
}

impl Default for Sort<JobColumn> {
    fn default() -> Self {
        Self::by(JobColumn::State)
    }
}

/// The state of the overview's job list.
#[derive(Debug, Default)]
pub struct JobList {
    pub listed: Listed,
    pub rows: Vec<Row>,
    /// The jobs that match the search, counted.
    pub tally: Tally,
    pub cursor: Cursor,
    pub sort: Sort<JobColumn>,
    pub search: String,
    pub marks: Marks,
    /// How many jobs the marks stand for, while there are any.
    pub marked_count: u64,
    /// The numbers of the arrays that show their tasks.
    unfolded: HashSet<u32>,
    moved_by_user: bool,
}

impl JobList {
    /// Returns the job that stands for a row.
    pub fn lead(&self, row: &Row) -> &Job {
        self.listed.job(row.members()[0])
    }

    /// Returns the queue rows behind a row of the list.
    pub fn members<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Job> {
        row.members().iter().map(|&position| self.listed.job(position))
    }

    /// Finds a job, whether or not it is listed.
    pub fn find(&self, key: JobKey) -> Option<&Job> {
        self.listed.all().find(|job| job.id.key() == key)
    }

    /// Returns the marked jobs, including any that the search now hides.
    pub fn marked(&self) -> Vec<Job> {
        let mut marked = Vec::new();
        for job in self.listed.jobs() {
            if let Some(id) = self.marks.part_of(job) {
                marked.push(Job { id, ..job.clone() });
            }
        }
        marked
    }

    fn count_marks(&mut self) {
        if self.marks.is_empty() {
            self.marked_count = 0;
            return;
        }
        let parts = self.listed.jobs().filter_map(|job| self.marks.part_of(job));
        self.marked_count = parts.map(|id| u64::from(id.job_count())).sum();
    }

    /// Marks or unmarks the selected row, and moves on to the next.
    pub fn toggle_mark(&mut self) {
        self.toggle_marks(self.cursor.row..self.rows.len().min(self.cursor.row + 1));
        self.go(Motion::Rows(1));
    }

    pub fn toggle_all_marks(&mut self) {
        self.toggle_marks(0..self.rows.len());
    }

    fn toggle_marks(&mut self, rows: Range<usize>) {
        let positions = self.rows[rows].iter().flat_map(Row::members);
        let jobs: Vec<&Job> = positions.map(|&position| self.listed.job(position)).collect();
        self.marks.toggle(&jobs);
        self.count_marks();
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.row)
    }

    /// Returns the id of a row, as other Slurm commands take it.
    pub fn id(&self, row: &Row) -> String {
        let id = &self.lead(row).id;
        if matches!(row, Row::Array(_)) { id.base.to_string() } else { id.to_string() }
    }

    /// Takes a new reading, and lists the jobs of it that `keep` accepts.
    pub fn show(
        &mut self,
        queue: Arc<Listing<Job>>,
        departed: Vec<Job>,
        keep: impl Fn(&Job) -> bool,
    ) {
        self.show_listed(|| Listed::new(queue, departed, keep));
    }

    /// Lists the jobs that `make` gives, and keeps the selection on its job.
    pub fn show_listed(&mut self, make: impl FnOnce() -> Listed) {
        let anchor = self.anchor();
        // The earlier reading is dropped first, so that there is never more than one index in
        // memory.
        self.listed = Listed::default();
        self.rows = Vec::new();
        self.listed = make();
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

    pub fn set_sort(&mut self, sort: Sort<JobColumn>) {
        self.sort = sort;
        self.rebuild(self.anchor());
    }

    pub fn reverse_sort(&mut self) {
        self.set_sort(self.sort.the_other_way());
    }

    /// Sorts by the column, or reverses the order if the list is sorted by that one already.
    pub fn sort_or_reverse(&mut self, column: JobColumn) {
        if self.sort.column == column {
            self.reverse_sort();
        } else {
            self.set_sort(Sort::by(column));
        }
    }

    /// Unfolds or folds the selected array, or the array of the selected task.
    pub fn fold_selected(&mut self, folding: Folding) {
        let Some(row @ (Row::Array(_) | Row::Task(_))) = self.selected() else {
            return;
        };
        let base = self.lead(row).id.base;
        let unfold = match folding {
            Folding::Fold => false,
            Folding::Unfold => true,
            Folding::Toggle => !self.unfolded.contains(&base),
        };
        if unfold {
            self.unfolded.insert(base);
        } else {
            self.unfolded.remove(&base);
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

    /// Filters, folds and sorts the jobs into rows, and puts the selection back on `anchor`.
    fn rebuild(&mut self, anchor: Option<Anchor>) {
        let shown = self.listed.matching(&self.search);
        let (mut keyed, tally) = self.rows_with_keys(&shown);
        self.tally = tally;
        // The sort is stable, so equal rows stay in order of id.
        keyed.sort_by_key(|(key, _)| *key);
        if self.sort.reversed {
            keyed.reverse();
        }
        self.rows.clear();
        for (_, row) in keyed {
            self.push_with_tasks(row);
        }
        self.select(anchor);
    }

    /// Makes a row for each job or array, paired with its sort key, and counts the jobs in the same
    /// pass. The positions are in order of id, so an array's are next to each other.
    fn rows_with_keys(&self, positions: &[usize]) -> (Vec<(u64, Row)>, Tally) {
        let array_of = |position: usize| self.listed.sort_fields[position].array;
        let in_one_array =
            |&a: &usize, &b: &usize| array_of(a).is_some() && array_of(a) == array_of(b);
        let mut rows = Vec::with_capacity(positions.len());
        let mut tally = Tally::default();
        for members in positions.chunk_by(in_one_array) {
            for &member in members {
                tally.add(self.listed.sort_fields[member].count);
            }
            let row = match array_of(members[0]) {
                Some(base) if members.len() > 1 => {
                    let unfolded = self.unfolded.contains(&base);
                    Row::Array(Box::new(Fold::new(members, &self.listed, unfolded)))
                }
                _ => Row::Job(members[0]),
            };
            rows.push((self.sort_key(&row), row));
        }
        (rows, tally)
    }

    /// Adds the row, and below an unfolded array its tasks: the failed ones first, and then in
    /// order of id.
    fn push_with_tasks(&mut self, row: Row) {
        match &row {
            Row::Array(fold) if fold.unfolded => {
                let mut tasks = fold.members.clone();
                tasks.sort_unstable_by_key(|&task| (!self.listed.job(task).has_failed(), task));
                self.rows.push(row);
                self.rows.extend(tasks.into_iter().map(Row::Task));
            }
            _ => self.rows.push(row),
        }
    }

    /// Selects the anchor's row. If it has none, the selection stays at the same height.
    fn select(&mut self, anchor: Option<Anchor>) {
        let found = anchor.and_then(|anchor| self.row_of(anchor));
        self.cursor.go(Motion::To(found.unwrap_or(self.cursor.row)), self.rows.len());
        // A selection that nobody made must not drag an unattended screen down a long list.
        if !self.moved_by_user && !self.cursor.is_on_first_page() {
            self.cursor.row = 0;
        }
    }

    /// Finds the anchor's row. A task that no longer has one of its own is found in its array's.
    fn row_of(&self, anchor: Anchor) -> Option<usize> {
        let base = match anchor {
            Anchor::Job(key) => key.base,
            Anchor::Array(base) => base,
        };
        // Comparing positions first spares a look at each job of a long list.
        let family = self.listed.family(base);
        let find = |anchor: Anchor| {
            self.rows
                .iter()
                .position(|row| family.contains(&row.members()[0]) && self.anchor_of(row) == anchor)
        };
        find(anchor).or_else(|| find(Anchor::Array(base)))
    }

    /// Returns a quantity of the row. For an array that is the sum over its running tasks, or if
    /// none runs, that of one task.
    pub fn amount(&self, row: &Row, of: impl Fn(&Job) -> Option<u64>) -> Option<u64> {
        match row {
            Row::Array(fold) if fold.tally.get(Phase::Running) > 0 => {
                fold.running(&self.listed).try_fold(0_u64, |sum, job| sum.checked_add(of(job)?))
            }
            _ => of(self.lead(row)),
        }
    }

    /// Returns the number that the row is sorted by. Text sorts from A to Z, and quantities from
    /// the largest.
    fn sort_key(&self, row: &Row) -> u64 {
        let lead = row.members()[0];
        let rank = |field| self.listed.rank(lead, field);
        match self.sort.column {
            JobColumn::Id => 0,
            JobColumn::Name => rank(TextField::Name),
            JobColumn::Comment => rank(TextField::Comment),
            JobColumn::Partition => rank(TextField::Partition),
            JobColumn::User => rank(TextField::User),
            JobColumn::Account => rank(TextField::Account),
            JobColumn::Qos => rank(TextField::Qos),
            JobColumn::State => state_key(self.listed.sort_fields[lead]),
            JobColumn::Nodes => largest_first(self.amount(row, nodes)),
            JobColumn::Cpus => largest_first(self.amount(row, cpus)),
            JobColumn::Memory => largest_first(self.amount(row, memory)),
            JobColumn::Gpus => largest_first(self.amount(row, gpus)),
            JobColumn::Time => {
                largest_first(self.lead(row).elapsed.map(|elapsed| elapsed.as_secs()))
            }
            JobColumn::Where => rank(TextField::Reason) << 32 | rank(TextField::Nodes),
        }
    }
}

/// Returns a key that puts the largest amount first, and an unknown one after zero.
fn largest_first(amount: Option<u64>) -> u64 {
    match amount {
        Some(amount) => u64::MAX - amount.saturating_add(1),
        None => u64::MAX,
    }
}

/// Returns a key that sorts by phase, and then puts the job that ended last first. Jobs that have
/// ended count as one phase, whatever became of them.
fn state_key(fields: SortFields) -> u64 {
    let phase = fields.count.phase.min(Phase::Failed) as u64;
    phase << 32 | u64::from(u32::MAX - fields.ended)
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
        list.fold_selected(Folding::Unfold);
        assert_eq!(ids(&list), ["5", "5_2", "5_10", "5_[11-20]", "9"]);
        list.go(Motion::To(3));
        list.fold_selected(Folding::Fold);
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
