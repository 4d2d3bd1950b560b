//! The rows of the job list: filtered, folded and sorted, as indices into an immutable reading.

use std::cmp::{Ordering, Reverse};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};

use super::cursor::{Cursor, Motion};
use super::marks::Marks;
use crate::config::Column;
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

/// An array with several rows in the queue.
#[derive(Debug)]
pub struct Fold {
    /// The first is the one furthest from done, which stands for the array in sorting.
    pub members: Vec<usize>,
    pub tally: Tally,
    pub unfolded: bool,
}

/// What the selection holds on to when rows move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Anchor {
    Job(JobKey),
    Array(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sort {
    pub column: Column,
    pub reversed: bool,
}

#[derive(Debug)]
pub struct JobList {
    queue: Arc<Listing<Job>>,
    departed: Vec<Job>,
    /// The jobs that pass the command line's filter.
    chosen: Vec<usize>,
    pub rows: Vec<Row>,
    pub tally: Tally,
    pub cursor: Cursor,
    pub sort: Sort,
    pub search: String,
    pub marks: Marks,
    unfolded: HashSet<u32>,
    moved_by_user: bool,
}

impl Default for JobList {
    fn default() -> Self {
        Self {
            queue: Arc::default(),
            departed: Vec::new(),
            chosen: Vec::new(),
            rows: Vec::new(),
            tally: Tally::default(),
            cursor: Cursor::default(),
            sort: Sort { column: Column::State, reversed: false },
            search: String::new(),
            marks: Marks::default(),
            unfolded: HashSet::new(),
            moved_by_user: false,
        }
    }
}

impl JobList {
    pub fn job(&self, index: usize) -> &Job {
        self.queue.rows.get(index).unwrap_or_else(|| &self.departed[index - self.queue.rows.len()])
    }

    /// The job that stands for a row.
    pub fn lead(&self, row: &Row) -> &Job {
        match row {
            Row::Job(index) | Row::Task(index) => self.job(*index),
            Row::Array(fold) => self.job(fold.members[0]),
        }
    }

    /// The queue rows behind a row of the list.
    pub fn members<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Job> {
        let indices = match row {
            Row::Job(index) | Row::Task(index) => std::slice::from_ref(index),
            Row::Array(fold) => &fold.members,
        };
        indices.iter().map(|&index| self.job(index))
    }

    pub fn find(&self, key: JobKey) -> Option<&Job> {
        self.queue.rows.iter().chain(&self.departed).find(|job| job.id.key() == key)
    }

    /// Including any that the search now hides.
    pub fn marked(&self) -> Vec<Job> {
        let jobs = self.chosen.iter().map(|&index| self.job(index));
        jobs.filter_map(|job| Some(Job { id: self.marks.part_of(job)?, ..job.clone() })).collect()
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
        (self.queue, self.departed) = (queue, departed);
        let all = self.queue.rows.iter().chain(&self.departed);
        self.chosen =
            all.enumerate().filter(|(_, job)| keep(job)).map(|(index, _)| index).collect();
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
        let search = self.search.to_lowercase();
        let words: Vec<&str> = search.split_whitespace().collect();
        let shown: Vec<usize> = self
            .chosen
            .iter()
            .copied()
            .filter(|&index| mentions(self.job(index), &words))
            .collect();
        self.tally = shown.iter().map(|&index| self.job(index)).collect();
        let mut top = self.fold(&shown);
        top.sort_by(|left, right| self.compare(left, right));
        self.rows.clear();
        for row in top {
            let mut tasks = match &row {
                Row::Array(fold) if fold.unfolded => fold.members.clone(),
                _ => Vec::new(),
            };
            tasks.sort_by_key(|&index| self.job(index).id.key());
            self.rows.push(row);
            self.rows.extend(tasks.into_iter().map(Row::Task));
        }
        let find = |anchor: Anchor| self.rows.iter().position(|row| self.anchor_of(row) == anchor);
        let found = anchor.and_then(|anchor| match anchor {
            Anchor::Job(key) => find(anchor).or_else(|| find(Anchor::Array(key.base))),
            Anchor::Array(_) => find(anchor),
        });
        self.cursor.go(Motion::To(found.unwrap_or(self.cursor.row)), self.rows.len());
        // A selection that nobody made must not drag an unattended screen down a long list.
        if !self.moved_by_user && !self.cursor.is_on_first_page() {
            self.cursor.row = 0;
        }
    }

    fn fold(&self, shown: &[usize]) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut arrays: HashMap<u32, Vec<usize>> = HashMap::new();
        for &index in shown {
            match &self.job(index).id {
                id if id.is_array() => arrays.entry(id.base).or_default().push(index),
                _ => rows.push(Row::Job(index)),
            }
        }
        rows.extend(arrays.into_iter().map(|(base, mut members)| {
            if let [only] = members[..] {
                return Row::Job(only);
            }
            members.sort_by_key(|&index| (self.job(index).phase(), self.job(index).id.key()));
            let tally = members.iter().map(|&index| self.job(index)).collect();
            Row::Array(Box::new(Fold { members, tally, unfolded: self.unfolded.contains(&base) }))
        }));
        rows
    }

    /// A quantity of the row: for an array, the sum over its running tasks, or else that of one task.
    pub fn amount(&self, row: &Row, of: impl Fn(&Job) -> Option<u64>) -> Option<u64> {
        match row {
            Row::Array(fold) if fold.tally.get(Phase::Running) > 0 => {
                let members = fold.members.iter().map(|&index| self.job(index));
                members.take_while(|job| job.phase() == Phase::Running).map(of).sum()
            }
            _ => of(self.lead(row)),
        }
    }

    /// Text sorts from A to Z, and quantities from the largest.
    fn compare(&self, left: &Row, right: &Row) -> Ordering {
        let (a, b) = (self.lead(left), self.lead(right));
        let largest =
            |of: fn(&Job) -> Option<u64>| self.amount(right, of).cmp(&self.amount(left, of));
        let state =
            |job: &Job| (job.is_finished(), job.phase().min(Phase::Failed), Reverse(job.ended));
        let order = match self.sort.column {
            Column::Id => Ordering::Equal,
            Column::Name => lower(&a.name).cmp(lower(&b.name)),
            Column::Partition => a.partition.cmp(&b.partition),
            Column::User => a.user.cmp(&b.user),
            Column::Account => a.account.cmp(&b.account),
            Column::Qos => a.qos.cmp(&b.qos),
            Column::State => state(a).cmp(&state(b)),
            Column::Nodes => largest(nodes),
            Column::Cpus => largest(cpus),
            Column::Memory => largest(memory),
            Column::Gpus => largest(gpus),
            Column::Time => b.elapsed.cmp(&a.elapsed),
            Column::Where => place(a).cmp(&place(b)),
        };
        let order = order.then_with(|| a.id.key().cmp(&b.id.key()));
        if self.sort.reversed { order.reverse() } else { order }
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

fn lower(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

fn place(job: &Job) -> (Option<&str>, Option<&str>) {
    (job.reason.as_ref().map(|reason| reason.text()), job.node_list.as_deref())
}

/// Whether each of the lower-case words is somewhere in the job's row.
fn mentions(job: &Job, words: &[&str]) -> bool {
    words.iter().all(|word| {
        let (reason, nodes) = place(job);
        let fields =
            [&job.name, &job.user, &job.partition, job.state.word(), &job.id.to_compact_string()];
        let mut fields = fields.into_iter().chain(
            [reason, nodes, job.account.as_deref(), job.qos.as_deref()].into_iter().flatten(),
        );
        job.state.code().eq_ignore_ascii_case(word)
            || fields.any(|field| CompactString::from_str_to_lowercase(field).contains(word))
    })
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
    fn every_word_of_a_search_must_match() {
        let mut list = JobList::default();
        show(&mut list, &[("1", "R"), ("2", "PD")]);
        list.set_search("TRAIN pend");
        assert_eq!(ids(&list), ["2"]);
    }
}
