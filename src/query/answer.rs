//! The parsed answers to queries.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::backlog::Backlog;
use crate::model::cluster::ClusterSettings;
use crate::model::detail::LogPatterns;
use crate::model::digest::Digests;
use crate::model::job::Job;
use crate::model::limits::{Association, FairShare, LimitGroup, Qos};
use crate::model::listing::Listing;
use crate::model::log::Log;
use crate::model::marks::StartMarks;
use crate::model::node::{Node, NodeGroup, NodeShare};
use crate::model::policy::PartitionRules;
use crate::model::reservation::Reservation;
use crate::model::units::Timestamp;
use crate::model::usage::{GpuUse, StepUse};
use crate::plan::run::Run;
use crate::plan::script_text::ScriptText;

/// A run, or the words for why it cannot be read. Recordings store it in this form.
pub type JournalReading = Result<Run, String>;

/// A type that some query is answered with.
pub trait Payload: Sized {
    fn within(answer: &Answer) -> Option<&Arc<Self>>;
}

macro_rules! answers {
    ($($variant:ident($payload:ty),)*) => {
        /// The parsed reply to a query.
        #[derive(Debug, Clone)]
        pub enum Answer {
            $($variant(Arc<$payload>),)*
        }

        $(
            impl Payload for $payload {
                fn within(answer: &Answer) -> Option<&Arc<Self>> {
                    if let Answer::$variant(payload) = answer { Some(payload) } else { None }
                }
            }

            impl From<$payload> for Answer {
                fn from(payload: $payload) -> Self {
                    Self::$variant(Arc::new(payload))
                }
            }
        )*
    };
}

answers! {
    Jobs(Listing<Job>),
    Backlog(Backlog),
    Partitions(Listing<NodeGroup>),
    PartitionRules(Listing<PartitionRules>),
    Nodes(Listing<Node>),
    Qos(Listing<Qos>),
    Associations(Listing<Association>),
    Groups(Listing<LimitGroup>),
    Reservations(Listing<Reservation>),
    FairShare(Listing<FairShare>),
    Settings(ClusterSettings),
    Shares(Vec<NodeShare>),
    Text(String),
    Script(ScriptText),
    Names(Vec<String>),
    Log(Log),
    Digests(Digests),
    Steps(Listing<StepUse>),
    Gpus(Listing<GpuUse>),
    Run(JournalReading),
    Marks(Option<StartMarks>),
    SeenLogs(Option<SeenLogs>),
    ScriptLogs(Option<ScriptLogs>),
}

impl Answer {
    /// For a list: how many rows were read, and how many could not be.
    pub fn rows(&self) -> Option<(usize, usize)> {
        fn count<T>(listing: &Listing<T>) -> Option<(usize, usize)> {
            Some((listing.rows.len(), listing.unreadable()))
        }
        match self {
            Self::Jobs(listing) => count(listing),
            Self::Partitions(listing) => count(listing),
            Self::PartitionRules(listing) => count(listing),
            Self::Nodes(listing) => count(listing),
            Self::Qos(listing) => count(listing),
            Self::Associations(listing) => count(listing),
            Self::Reservations(listing) => count(listing),
            Self::FairShare(listing) => count(listing),
            _ => None,
        }
    }
}

/// A job's log paths, with enough about the job to tell it from another that reuses its id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenLogs {
    pub name: String,
    pub work_dir: PathBuf,
    #[serde(flatten)]
    pub patterns: LogPatterns,
}

/// The log paths in the directives of a script on disk, and when that was last changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptLogs {
    pub modified: Timestamp,
    #[serde(flatten)]
    pub patterns: LogPatterns,
}
