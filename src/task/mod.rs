//! Work that the dashboard starts and does not wait for: acting on jobs, planning and submitting.
//! It is done where the cluster is, and what comes back is only what there is to show.

mod proposals;
pub mod remote;
mod sent;
mod worker;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::worker::{Guest, Worker};
use crate::host::link::Link;
use crate::model::action::Verb;
use crate::model::job::Job;
use crate::output::table::Table;
use crate::submit::Launcher;

/// Something to do while the keys go on working.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Act(Verb, #[serde(with = "sent::jobs")] Vec<Job>),
    /// Plans an edit, from the options of `slurmtop edit`.
    PlanEdit(#[serde(with = "sent::jobs")] Vec<Job>, String),
    /// Plans the fix with this number among a job's, starting over after the last.
    PlanFix(#[serde(with = "sent::job")] Box<Job>, usize),
    /// Looks for the failed tasks of these arrays that a requeue cannot reach.
    FindForgotten(Vec<u32>),
    /// Plans a launch, from the arguments of `slurmtop sweep`.
    Plan(Vec<String>),
    /// Plans a retry of this run, of all its failures or only those with this cause.
    PlanRetry(String, Option<String>),
    /// Plans a retry of a job that has ended. If it completed, it is run again.
    PlanRetryOf(#[serde(with = "sent::job")] Box<Job>),
    /// Carries out what was proposed, which can be done only once.
    Confirm(Ticket),
}

impl Task {
    pub fn changes_something(&self) -> bool {
        matches!(self, Self::Act(..) | Self::Confirm(_))
    }
}

/// The name of a plan that is kept until the user has answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    number: u64,
    pub deed: Deed,
}

/// What a yes would do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    Act(Verb),
    Edit,
    Launch,
}

/// What came of a task.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Done {
    /// Messages that need no dialog.
    Said(Vec<String>),
    /// A sentence for each array that has, or may have, failed tasks beyond a requeue's reach.
    Forgotten(Vec<String>),
    /// A plan that waits for a yes.
    Proposed { ticket: Ticket, question: String, details: Details, notices: Vec<String> },
    /// What an action or an edit did to each job.
    Reported { headline: String, details: Details },
    /// A run has begun, though not all its jobs may have gone in.
    Launched { run: String, message: String },
}

/// A table, and sentences to go below it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Details {
    #[serde(with = "sent::table")]
    pub table: Table,
    pub remarks: Vec<String>,
}

/// Whoever does a cluster's tasks.
#[derive(Clone)]
pub enum Workplace {
    Here(Arc<Worker>),
    There(Link),
}

impl Workplace {
    pub fn of(launcher: Launcher) -> Self {
        match launcher.session.link() {
            Some(link) => Self::There(link.clone()),
            None => Self::Here(Arc::new(Worker::new(launcher, None))),
        }
    }

    pub async fn run(self, task: Task) -> Done {
        match self {
            Self::Here(worker) => worker.run(task).await,
            Self::There(link) => remote::run(&link, &task).await,
        }
    }
}
