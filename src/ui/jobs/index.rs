//! The jobs that pass the command line's filter, in order of id, and ready to be searched and
//! sorted. It is made once for each reading, so that a key only has numbers to compare.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use crate::model::id::{JobId, JobKey};
use crate::model::job::{Count, Job};
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::ui::table::search_index::{JoinedTexts, SearchIndex};

/// A text of a job that can be searched for and sorted by.
#[derive(Debug, Clone, Copy)]
pub enum TextField {
    Name,
    Comment,
    User,
    Partition,
    Account,
    Qos,
    Reason,
    Nodes,
    State,
}

const TEXT_FIELDS: usize = TextField::State as usize + 1;

/// Returns the job's texts, in the order of `TextField`.
fn texts(job: &Job) -> [&str; TEXT_FIELDS] {
    [
        &job.name,
        job.comment.as_deref().unwrap_or_default(),
        &job.user,
        &job.partition,
        job.account.as_deref().unwrap_or_default(),
        job.qos.as_deref().unwrap_or_default(),
        job.reason.as_ref().map_or("", |reason| reason.text()),
        job.node_list.as_deref().unwrap_or_default(),
        job.word(),
    ]
}

/// The few fields of a job that folding, counting and sorting read at every key. The jobs
/// themselves are too large to stay in the processor's cache.
#[derive(Debug, Clone, Copy)]
pub struct SortFields {
    /// The number of its array, if it belongs to one.
    pub array: Option<u32>,
    pub count: Count,
    /// When it ended, in seconds since 1970. A job that has not ended sorts as 0.
    pub ended: u32,
}

impl From<&Job> for SortFields {
    fn from(job: &Job) -> Self {
        Self {
            array: if job.id.is_array() { Some(job.id.base) } else { None },
            count: job.into(),
            ended: job.ended.map_or(0, |ended| ended.timestamp() as u32),
        }
    }
}

/// Narrows jobs that have ended to those whose ids are neither in the queue nor earlier among them.
pub fn not_yet_listed(ended: Vec<Job>, queue: &[Job]) -> Vec<Job> {
    let is_set = |job: &Job| job.id.tasks().is_some();
    let mut keys: HashSet<JobKey> = queue.iter().map(|job| job.id.key()).collect();
    let (sets, mut kept): (Vec<Job>, Vec<Job>) = ended.into_iter().partition(is_set);
    kept.retain(|job| keys.insert(job.id.key()));
    // All the sets of an array's tasks have one key, so they are compared task by task.
    for set in sets {
        let is_rival = |job: &&Job| job.id.base == set.id.base && is_set(job);
        let rivals: Vec<&Job> = queue.iter().chain(&kept).filter(is_rival).collect();
        let is_new = |task: &JobId| {
            !keys.contains(&task.key()) && !rivals.iter().any(|rival| rival.id.includes(task))
        };
        if let Some(id) = set.id.retain(is_new) {
            keys.insert(id.key());
            kept.push(Job { id, ..set });
        }
    }
    kept
}

/// The jobs of the list, with their indexes. A job's position is its place among them, by id.
#[derive(Debug, Default)]
pub struct Listed {
    queue: Arc<Listing<Job>>,
    /// The jobs that have left the queue while it was being watched.
    departed: Vec<Job>,
    /// For each position, an index into the queue, or on past its end into the departed.
    chosen: Vec<usize>,
    /// For each position.
    pub sort_fields: Vec<SortFields>,
    pub has_comments: bool,
    ids: JoinedTexts,
    texts: SearchIndex,
}

impl Listed {
    /// Indexes the jobs that `keep` accepts.
    pub fn new(queue: Arc<Listing<Job>>, departed: Vec<Job>, keep: impl Fn(&Job) -> bool) -> Self {
        let mut listed = Self { queue, departed, ..Self::default() };
        let mut chosen: Vec<usize> = (0..listed.queue.rows.len() + listed.departed.len())
            .filter(|&index| keep(listed.known(index)))
            .collect();
        chosen.sort_by_cached_key(|&index| listed.known(index).id.key());
        listed.chosen = chosen;
        listed.sort_fields = listed.jobs().map(SortFields::from).collect();
        let has_comments = listed.jobs().any(|job| job.comment.is_some());
        listed.has_comments = has_comments;
        listed.ids = listed.jobs().map(|job| &job.id).collect();
        listed.texts = SearchIndex::of(TEXT_FIELDS, listed.jobs().flat_map(texts));
        listed
    }

    /// Returns the job at an index of the kind that `chosen` holds.
    fn known(&self, index: usize) -> &Job {
        self.queue.rows.get(index).unwrap_or_else(|| &self.departed[index - self.queue.rows.len()])
    }

    pub fn job(&self, position: usize) -> &Job {
        self.known(self.chosen[position])
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.chosen.iter().map(|&index| self.known(index))
    }

    /// Returns every job, including those that the filter leaves out.
    pub fn all(&self) -> impl Iterator<Item = &Job> {
        self.queue.rows.iter().chain(&self.departed)
    }

    /// Returns the positions of the jobs with this number.
    pub fn family(&self, base: u32) -> Range<usize> {
        let start = self.chosen.partition_point(|&index| self.known(index).id.base < base);
        let end = self.chosen.partition_point(|&index| self.known(index).id.base <= base);
        start..end
    }

    /// Returns a number that sorts as this text of the job does.
    pub fn rank(&self, position: usize, field: TextField) -> u64 {
        self.texts.ranks(position)[field as usize].into()
    }

    /// Returns the positions of the jobs that hold every word, or have it as their state's code.
    pub fn matching(&self, search: &str) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..self.chosen.len()).collect();
        for word in search.to_lowercase().split_whitespace() {
            let in_text = self.texts.search(word);
            let in_id = self.ids.holding(word);
            let state = JobState::named(word);
            positions.retain(|&position| {
                in_id[position]
                    || in_text(position)
                    || state.as_ref().is_some_and(|state| self.job(position).state == *state)
            });
        }
        positions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    #[test]
    fn cancelled_tasks_are_listed_once_beside_those_that_still_wait() {
        let queue = [job("7_1", "R"), job("7_[5-9]", "PD")];
        let ended = ["7_[1-5]", "7_[3-4]", "7_1", "7_2", "8_[1-2]"].map(|id| job(id, "CA"));
        let listed = not_yet_listed(ended.to_vec(), &queue);
        let ids: Vec<String> = listed.iter().map(|job| job.id.to_string()).collect();
        assert_eq!(ids, ["7_2", "7_[3-4]", "8_[1-2]"]);
    }
}
