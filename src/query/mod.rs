//! The queries that can be made, of the scheduler or of the files that its jobs write.

mod answer;
pub mod batch;
mod failure;
pub mod readings;
pub mod reuse;
pub mod schedule;
pub mod store;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::answer::{Answer, JournalReading, Payload, ScriptLogs, SeenLogs};
pub use self::failure::{Failure, FailureKind, NoAnswer};
use crate::model::digest::LogProbes;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::log::{LogPlace, LogRequest};
use crate::model::units::Timestamp;

/// One thing to ask, which takes one command or one read of a file. It goes between hosts as it stands, so
/// variants are only ever added.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    /// Jobs in the queue, including those that ended in the last few minutes. All but everyone's
    /// come with their details.
    Jobs(Scope),
    /// Everyone's waiting jobs, with few fields.
    Backlog,
    /// Everyone's jobs, with only what a table of unfinished ones shows. `squeue` takes time over each field.
    Roster {
        /// Needed where a job's totals leave its GPUs out.
        gpu_requests: bool,
    },
    /// Everyone's jobs, with no field that holds a path, a command or a comment.
    PublicJobs,
    /// The user's jobs on all the clusters of the federation, or those of these users.
    Siblings(Scope),
    /// One queued job with its details, by raw id.
    Detail(u32),
    /// The queued jobs with these ids, a row for each task. Otherwise `squeue` joins waiting tasks that differ.
    Tasks(Vec<u32>),
    /// A queued job's script, by raw id.
    Script(u32),
    /// A job's script, where accounting keeps those.
    StoredScript(u32),
    /// All that a queued job asks for, by raw id.
    Request(u32),
    Partitions,
    PartitionRules,
    Nodes,
    /// What accounting knows of every job that has had one of these ids.
    Outcomes(Vec<u32>),
    /// The same for one job, with what its steps used.
    Record(JobId),
    /// Accounting's jobs from this time on, with what their steps used.
    History(Scope, Timestamp),
    /// The user's jobs that have ended since then. Unlike a history, it has those that were never eligible.
    Ended(Timestamp),
    Qos,
    /// The accounts that this user may charge.
    Associations(String),
    /// The limits that this user's jobs share with others, and their use.
    GroupLimits(String),
    /// What this user may see in accounting that others may not.
    Privileges(String),
    Reservations,
    FairShare,
    Settings,
    /// What the steps of these running jobs use, by raw id.
    Steps(Vec<u32>),
    /// What the GPUs of a running job are doing: its raw id, and on how many of its nodes.
    Gpus(u32, u32),
    /// What a running job holds on each of its nodes.
    Allocation(u32),
    /// Jobs of OAR, named by id or by owner.
    OarJobs(Scope),
    Local(Local),
}

/// A wildcard that no file name can hold.
pub const ANY_TEXT: &str = "\0";

/// What this machine can answer without the scheduler.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Local {
    Log(LogRequest),
    /// What these logs have shown so far.
    Digests(LogProbes),
    /// The log paths that a job had when it was last seen in the queue.
    SeenLogs(u32),
    /// The log paths in the directives of this script.
    ScriptLogs(#[serde(with = "crate::model::sent_text::path")] PathBuf),
    /// The names in a folder that fit the last part of this path, with `ANY_TEXT` in it.
    FilesLike(#[serde(with = "crate::model::sent_text::path")] PathBuf),
    /// The ids of the user's runs, the newest first.
    Runs,
    /// The journal of the run with this id.
    Run(String),
    /// Which jobs of an attempt have started, from the marks in this folder.
    Marks(#[serde(with = "crate::model::sent_text::path")] PathBuf),
    UserName(u32),
    /// The names of the user's Unix groups.
    Groups,
    /// The ids of the processes that have this word on their command line.
    ProcessesWith(String),
    /// Which of these paths do not exist. None counts, if the folder that they were made in has gone.
    Absent {
        folder: PathBuf,
        paths: Vec<PathBuf>,
    },
    /// Where the Jupyter server that keeps its files in this folder listens.
    Server(PathBuf),
    /// When the user last had the dashboard of this cluster before them.
    LastLook(String),
    /// Keeps that time, and has no answer.
    NoteLook(String, Timestamp),
}

impl Query {
    /// The name under which recordings keep the replies. It never changes.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Jobs(Scope::Mine) => "my_jobs",
            Self::Jobs(Scope::Users(_)) => "user_jobs",
            Self::Jobs(Scope::Jobs(_)) => "named_jobs",
            Self::Jobs(Scope::Everyone) => "all_jobs",
            Self::Siblings(_) => "sibling_jobs",
            Self::Local(Local::Marks(_)) => "start_marks",
            Self::Backlog => "backlog",
            Self::PublicJobs => "public_jobs",
            Self::Privileges(_) => "privileges",
            Self::Roster { .. } => "roster",
            Self::Detail(_) => "detail",
            Self::Tasks(_) => "tasks",
            Self::Script(_) => "script",
            Self::StoredScript(_) => "stored_script",
            Self::Request(_) => "request",
            Self::Partitions => "partitions",
            Self::PartitionRules => "partition_rules",
            Self::Nodes => "nodes",
            Self::Outcomes(_) => "outcomes",
            Self::Record(_) => "record",
            Self::History(Scope::Everyone, _) => "all_history",
            Self::History(..) => "history",
            Self::Ended(_) => "ended",
            Self::Qos => "qos",
            Self::Associations(_) => "associations",
            Self::GroupLimits(_) => "group_limits",
            Self::Reservations => "reservations",
            Self::FairShare => "fair_share",
            Self::Settings => "settings",
            Self::Steps(_) => "steps",
            Self::Gpus(..) => "gpus",
            Self::Allocation(_) => "allocation",
            Self::OarJobs(_) => "oar_jobs",
            Self::Local(Local::ProcessesWith(_)) => "processes",
            Self::Local(Local::Digests(_)) => "log_digests",
            Self::Local(Local::Log(LogRequest { place: LogPlace::End, .. })) => "log",
            Self::Local(Local::Log(_)) => "log_part",
            Self::Local(Local::SeenLogs(_)) => "seen_logs",
            Self::Local(Local::ScriptLogs(_)) => "script_logs",
            Self::Local(Local::UserName(_)) => "user_name",
            Self::Local(Local::Groups) => "groups",
            Self::Local(Local::Absent { .. }) => "absent_files",
            Self::Local(Local::Server(_)) => "server",
            Self::Local(Local::LastLook(_)) => "last_look",
            Self::Local(Local::NoteLook(..)) => "note_look",
            Self::Local(Local::Runs) => "runs",
            Self::Local(Local::Run(_)) => "run",
            Self::Local(Local::FilesLike(_)) => "files_like",
        }
    }

    /// What tells apart queries of one kind.
    pub fn argument(&self) -> String {
        match self {
            Self::Jobs(Scope::Users(users))
            | Self::Siblings(Scope::Users(users))
            | Self::History(Scope::Users(users), _)
            | Self::OarJobs(Scope::Users(users)) => users.join(","),
            Self::Jobs(Scope::Jobs(ids))
            | Self::History(Scope::Jobs(ids), _)
            | Self::OarJobs(Scope::Jobs(ids)) => comma_list(ids.iter().map(|id| id.base)),
            Self::Outcomes(ids) | Self::Steps(ids) | Self::Tasks(ids) => {
                comma_list(ids.iter().copied())
            }
            Self::Detail(id)
            | Self::Script(id)
            | Self::StoredScript(id)
            | Self::Request(id)
            | Self::Allocation(id)
            | Self::Gpus(id, _)
            | Self::Local(Local::SeenLogs(id) | Local::UserName(id)) => id.to_string(),
            Self::Record(id) if id.tasks().is_some() => id.base.to_string(),
            Self::Record(id) => id.to_string(),
            Self::Local(
                Local::FilesLike(path)
                | Local::Marks(path)
                | Local::ScriptLogs(path)
                | Local::Absent { folder: path, .. }
                | Local::Server(path),
            ) => path.display().to_string(),
            Self::Associations(user) | Self::GroupLimits(user) | Self::Privileges(user) => {
                user.clone()
            }
            Self::Local(Local::Run(word) | Local::ProcessesWith(word)) => word.clone(),
            Self::Local(Local::Log(LogRequest { path, place, .. })) => match place {
                LogPlace::End => path.display().to_string(),
                LogPlace::From(offset) => format!("from {offset} {}", path.display()),
                LogPlace::Around(offset) => format!("around {offset} {}", path.display()),
                LogPlace::Match { text, from, backwards } => {
                    format!("match {text:?} {from} {backwards} {}", path.display())
                }
            },
            _ => String::new(),
        }
    }

    /// Whether the reply to a query of this kind and argument holds the whole answer to this one.
    pub fn is_answered_by(&self, kind: &str, argument: &str) -> bool {
        match (self, kind) {
            (Self::Jobs(_) | Self::Backlog | Self::Roster { .. }, "all_jobs")
            | (Self::History(..), "all_history") => true,
            (Self::Local(_), _) => kind == self.kind() && argument == self.argument(),
            _ => {
                kind == self.kind()
                    && self
                        .argument()
                        .split(',')
                        .all(|item| argument.split(',').any(|other| other == item))
            }
        }
    }

    /// Whether only an administrator changes the answer, and no launch or action does.
    pub fn is_of_rules(&self) -> bool {
        matches!(
            self,
            Self::Settings
                | Self::PartitionRules
                | Self::Qos
                | Self::Associations(_)
                | Self::Reservations
                | Self::FairShare
        )
    }

    /// Calls that share a lane are made one at a time. Each log has its own, so that one on a
    /// stalled file system holds up no other.
    pub fn shares_lane_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(Local::Log(own)), Self::Local(Local::Log(other))) => {
                own.path == other.path
            }
            _ => self.kind() == other.kind(),
        }
    }

    /// What it finds out, for saying that it could not be checked.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Jobs(_) | Self::Backlog | Self::Roster { .. } | Self::PublicJobs => {
                "the other jobs in the queue"
            }
            Self::Detail(_)
            | Self::Tasks(_)
            | Self::Script(_)
            | Self::StoredScript(_)
            | Self::Request(_)
            | Self::Allocation(_) => "the job's details",
            Self::OarJobs(_) => "OAR's jobs",
            Self::Siblings(_) => "the other clusters of the federation",
            Self::Local(Local::Marks(_)) => "which jobs have started",
            Self::Local(Local::ProcessesWith(_)) => "the processes on this machine",
            Self::Partitions | Self::PartitionRules => "the partition's limits",
            Self::Nodes => "the nodes",
            Self::Outcomes(_) | Self::Record(_) | Self::History(..) | Self::Ended(_) => {
                "accounting"
            }
            Self::Qos => "the QoS limits",
            Self::Privileges(_) => "the user's rights",
            Self::Associations(_) => "the account's limits",
            Self::GroupLimits(_) => "the budgets and shared limits",
            Self::Reservations => "reservations",
            Self::FairShare => "fair share",
            Self::Steps(_) | Self::Gpus(..) => "what the job uses",
            Self::Local(Local::Absent { .. }) => "the outputs",
            Self::Local(Local::Server(_)) => "the server",
            Self::Local(Local::LastLook(_) | Local::NoteLook(..)) => "when you last looked",
            Self::Settings => "the cluster's settings",
            Self::Local(Local::Runs | Local::Run(_)) => "the journal",
            Self::Local(
                Local::Log(_)
                | Local::Digests(_)
                | Local::SeenLogs(_)
                | Local::ScriptLogs(_)
                | Local::FilesLike(_),
            ) => "the log",
            Self::Local(Local::UserName(_) | Local::Groups) => "users and groups",
        }
    }
}

fn comma_list(ids: impl Iterator<Item = u32>) -> String {
    ids.collect::<BTreeSet<u32>>().iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}
