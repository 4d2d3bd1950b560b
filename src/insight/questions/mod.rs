//! One function for each question about the cluster. It names the readings that it needs, and returns
//! a value with its warnings. Commands, views and Python only render that, so they cannot disagree.
//!
//! Each asks for all that it can before it misses any, so that the readings are fetched together.
//! Questions that take several steps, such as `why`, are in `session::questions`.

mod jobs;
mod limits;
mod nodes;
mod partitions;
mod room;
mod runs;
mod users;

use std::sync::Arc;

pub use self::jobs::{ChosenJobs, Fields, add_forgotten_tasks, jobs, matching};
pub use self::limits::{
    ComingReservation, Coverage, Enforcement, HolderLimits, Section, UserLimits, limits,
};
pub use self::nodes::{NodeList, nodes};
pub use self::partitions::{ChosenPartitions, Overview, overview, partitions};
pub use self::room::{Room, free, free_at_once};
pub use self::runs::{ListedRun, run, run_ids, runs};
pub use self::users::{Holdings, users};
use crate::model::listing::Listing;
use crate::text;

/// The answer to a question, with what the user must know before trusting it.
#[derive(Debug)]
pub struct Finding<T> {
    pub value: T,
    pub warnings: Vec<String>,
}

impl<T> Finding<T> {
    fn warn_of_unreadable(&mut self, rows: usize, tool: &str) {
        if let Some(warning) = text::unreadable(rows, tool) {
            self.warnings.push(warning);
        }
    }
}

/// Some rows of a listing, which is shared and not copied.
#[derive(Debug)]
pub struct Chosen<T> {
    listing: Arc<Listing<T>>,
    indices: Vec<usize>,
}

impl<T> Chosen<T> {
    fn of(listing: Arc<Listing<T>>, is_wanted: impl Fn(&T) -> bool) -> Self {
        let indices = (0..listing.rows.len()).filter(|&index| is_wanted(&listing.rows[index]));
        Self { indices: indices.collect(), listing }
    }

    fn retain(&mut self, is_wanted: impl Fn(&T) -> bool) {
        self.indices.retain(|&index| is_wanted(&self.listing.rows[index]));
    }

    pub fn rows(&self) -> Vec<&T> {
        self.indices.iter().map(|&index| &self.listing.rows[index]).collect()
    }

    /// The whole listing, with its counts of what could not be read.
    pub fn listing(&self) -> &Listing<T> {
        &self.listing
    }
}
