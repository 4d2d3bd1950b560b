//! The questions that can be put to a scheduler, and the forms that its answers take.
//! Back ends build commands and parse replies; they start no process.

pub mod slurm;

use std::sync::Arc;

use crate::model::cluster::{Backlog, Settings};
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::NodeGroup;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Query {
    /// Jobs in the queue, including those that ended in the last few minutes.
    Jobs(Scope),
    /// How many jobs wait in each partition: everyone's jobs, with few fields.
    Backlog,
    Partitions,
    /// What accounting knows of these jobs.
    Outcomes(Vec<u32>),
    Settings,
}

impl Query {
    /// The name under which recordings keep the replies. It never changes.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Jobs(Scope::Mine) => "my_jobs",
            Self::Jobs(Scope::Users(_)) => "user_jobs",
            Self::Jobs(Scope::Jobs(_)) => "named_jobs",
            Self::Jobs(Scope::Everyone) => "all_jobs",
            Self::Backlog => "backlog",
            Self::Partitions => "partitions",
            Self::Outcomes(_) => "outcomes",
            Self::Settings => "settings",
        }
    }

    /// What tells apart queries of one kind, as a comma list.
    pub fn argument(&self) -> String {
        match self {
            Self::Jobs(Scope::Users(users)) => users.join(","),
            Self::Jobs(Scope::Jobs(ids)) => comma_list(ids.iter().map(|id| id.base)),
            Self::Outcomes(ids) => comma_list(ids.iter().copied()),
            _ => String::new(),
        }
    }

    /// Whether the reply to another query holds the whole answer to this one.
    pub fn is_answered_by(&self, kind: &str, argument: &str) -> bool {
        match self {
            Self::Jobs(_) | Self::Backlog if kind == "all_jobs" => true,
            _ => {
                kind == self.kind()
                    && self
                        .argument()
                        .split(',')
                        .all(|item| argument.split(',').any(|other| other == item))
            }
        }
    }
}

fn comma_list(ids: impl Iterator<Item = u32>) -> String {
    let ids: std::collections::BTreeSet<u32> = ids.collect();
    ids.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

#[derive(Debug, Clone)]
pub enum Answer {
    Jobs(Arc<Listing<Job>>),
    Backlog(Arc<Backlog>),
    Partitions(Arc<Listing<NodeGroup>>),
    Settings(Arc<Settings>),
}

/// What a command wrote, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// It passed its deadline, or something else stopped it. `stderr` says which.
    Killed,
    /// `stderr` says why.
    NotStarted,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: Cause,
    /// The scheduler's own words, where it had any.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// It may pass by itself.
    Outage,
    /// The command is missing, Slurm is not set up here, or the request names something unknown.
    Setup,
    /// The site keeps this private, or does not collect it.
    Withheld,
    NotRecorded,
}
