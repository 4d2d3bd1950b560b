//! The jobs that pass the command line's filter, in order of id, and ready to be searched and sorted.
//! It is made once for each reading, so that a key only has numbers to compare.

use std::ops::Range;
use std::sync::Arc;

use crate::model::job::{Count, Job};
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::ui::table::search_index::{Lexicon, Texts};

#[derive(Debug, Clone, Copy)]
pub enum Text {
    Name,
    User,
    Partition,
    Account,
    Qos,
    Reason,
    Nodes,
    State,
}

/// In the order of `Text`.
fn texts(job: &Job) -> [&str; Text::State as usize + 1] {
    [
        &job.name,
        &job.user,
        &job.partition,
        job.account.as_deref().unwrap_or_default(),
        job.qos.as_deref().unwrap_or_default(),
        job.reason.as_ref().map_or("", |reason| reason.text()),
        job.node_list.as_deref().unwrap_or_default(),
        job.state.word(),
    ]
}

/// What each key needs of every job. The jobs themselves are too large to stay in the processor's cache.
#[derive(Debug, Clone, Copy)]
pub struct SortFields {
    pub array: Option<u32>,
    pub weight: Count,
    /// In seconds, or 0.
    pub ended: u32,
}

fn gist(job: &Job) -> SortFields {
    SortFields {
        array: job.id.is_array().then_some(job.id.base),
        weight: job.into(),
        ended: job.ended.map_or(0, |ended| ended.timestamp() as u32),
    }
}

#[derive(Debug, Default)]
pub struct Listed {
    queue: Arc<Listing<Job>>,
    departed: Vec<Job>,
    /// Indices into the queue, and on into the departed.
    chosen: Vec<usize>,
    pub gists: Vec<SortFields>,
    ids: Texts,
    lexicon: Lexicon,
}

impl Listed {
    pub fn new(queue: Arc<Listing<Job>>, departed: Vec<Job>, keep: impl Fn(&Job) -> bool) -> Self {
        let mut listed = Self { queue, departed, ..Self::default() };
        let mut chosen: Vec<usize> = (0..listed.queue.rows.len() + listed.departed.len())
            .filter(|&index| keep(listed.known(index)))
            .collect();
        chosen.sort_by_cached_key(|&index| listed.known(index).id.key());
        listed.chosen = chosen;
        listed.gists = listed.jobs().map(gist).collect();
        listed.ids = listed.jobs().map(|job| &job.id).collect();
        listed.lexicon = Lexicon::of(Text::State as usize + 1, listed.jobs().flat_map(texts));
        listed
    }

    fn known(&self, index: usize) -> &Job {
        self.queue.rows.get(index).unwrap_or_else(|| &self.departed[index - self.queue.rows.len()])
    }

    pub fn job(&self, position: usize) -> &Job {
        self.known(self.chosen[position])
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.chosen.iter().map(|&index| self.known(index))
    }

    /// Also those that the filter leaves out.
    pub fn all(&self) -> impl Iterator<Item = &Job> {
        self.queue.rows.iter().chain(&self.departed)
    }

    /// The positions of the jobs with this number.
    pub fn family(&self, base: u32) -> Range<usize> {
        let number = |&index: &usize| self.known(index).id.base;
        self.chosen.partition_point(|index| number(index) < base)
            ..self.chosen.partition_point(|index| number(index) <= base)
    }

    pub fn rank(&self, position: usize, text: Text) -> u64 {
        self.lexicon.ranks(position)[text as usize].into()
    }

    /// The positions of the jobs whose rows hold every word, or have it as their state's code.
    pub fn matching(&self, search: &str) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..self.chosen.len()).collect();
        for word in search.to_lowercase().split_whitespace() {
            let (in_text, in_id) = (self.lexicon.search(word), self.ids.holding(word));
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
