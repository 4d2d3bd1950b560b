//! The rules of a retry: which of a run's jobs go in again, and with what settings.

mod choice;
mod earlier_jobs;
mod scope;
mod settings;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub use self::settings::check_changes;
use crate::insight::run::{RunItem, RunStatus, Slot};
use crate::model::id::JobId;
use crate::model::job::Job;

/// What a retry takes besides the jobs that failed or never went in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RetryChoice {
    /// If there are any, only the failures with one of these causes are taken.
    pub causes: Vec<String>,
    pub cancelled: bool,
    pub unknown: bool,
    /// Also the jobs that wait. Once all have ended, also those that completed.
    pub again: bool,
    /// If there is one, only it is taken, with what in a pipeline comes after it.
    pub job: Option<NamedJob>,
}

/// A job of a run, or some of its tasks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedJob {
    pub id: JobId,
    /// That of the call which made it.
    pub tag: String,
}

/// The jobs of a run that go in again.
#[derive(Debug)]
pub struct Retry<'a> {
    status: &'a RunStatus,
    taken: HashSet<Slot>,
    /// The waiting jobs that stay until new ones are in the queue, held.
    displaced: HashMap<Slot, Job>,
    /// The specs that go in only because they wait for a job that is replaced.
    followers: HashSet<usize>,
    /// The specs that come after a job which is left out, and will never complete.
    cut_off: HashSet<usize>,
    /// For the user: how many jobs are not taken, and why.
    pub left_out: Vec<String>,
}

impl<'a> Retry<'a> {
    /// Takes none of a run's jobs again, and only its new points.
    pub fn of_new_points(status: &'a RunStatus, points: Range<u32>) -> Self {
        let specs = 0..status.run.header.plan.specs.len();
        Self {
            status,
            taken: specs
                .flat_map(|spec| points.clone().map(move |point| (spec, Some(point))))
                .collect(),
            displaced: HashMap::new(),
            followers: HashSet::new(),
            cut_off: HashSet::new(),
            left_out: Vec::new(),
        }
    }

    pub fn takes(&self, slot: Slot) -> bool {
        self.taken.contains(&slot)
    }

    pub fn is_empty(&self) -> bool {
        self.taken.is_empty()
    }

    fn taken_items(&self) -> impl Iterator<Item = &RunItem> {
        self.status.items.iter().filter(|item| self.takes((item.spec, item.point)))
    }
}

#[cfg(test)]
mod tests;
