//! The rules of sending: which jobs go in next, and what each waits for.

pub mod order;
pub mod outbox;
pub mod rows;

use std::collections::BTreeMap;

use crate::insight::run::Slot;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::plan::batch::Batch;

/// A batch that went in.
#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub batch: Batch,
    pub id: u32,
    /// What the job carries in its comment, and the journal knows the call by.
    pub tag: String,
    /// The path of its logs, without their ending, unless the user's own script names them.
    pub log: Option<String>,
    pub held: bool,
    /// What the job is known by.
    pub job: Job,
}

/// The jobs of earlier attempts that have yet to complete.
pub type Unfinished = BTreeMap<Slot, JobId>;

/// Lists those of one spec.
pub fn unfinished_of(unfinished: &Unfinished, spec: usize) -> impl Iterator<Item = &JobId> {
    unfinished.range((spec, None)..(spec + 1, None)).map(|(_, id)| id)
}
