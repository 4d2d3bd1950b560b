//! What a run's folder holds, as docs/runs.md describes it. Fields may be added, with defaults, and
//! so may events: `stored` says how an older version takes them. Any other change needs a new `FORMAT`
//! and a migration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::model::detail::LogPatterns;
use crate::model::units::Timestamp;
use crate::plan::batch::Batch;
use crate::plan::edits::KeptEdit;
use crate::plan::stored::StoredRun;
use crate::plan::{MOST_JOBS, Plan, Spec};

pub const FORMAT: u32 = 1;

/// The first line of an attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JournalHeader {
    pub format: u32,
    pub started: Timestamp,
    pub host: String,
    pub pid: u32,
    /// When the process began, in the kernel's ticks. It tells the writer from a later process with its id.
    pub pid_started: Option<u64>,
    pub origin: Origin,
    /// What a reader must know of, since it could not safely pass over it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(deserialize_with = "sound_plan")]
    pub plan: Plan,
}

fn sound_plan<'de, D: Deserializer<'de>>(from: D) -> Result<Plan, D::Error> {
    let plan = Plan::deserialize(from)?;
    if !plan.is_sound() {
        return Err(D::Error::custom("the plan is damaged"));
    }
    Ok(plan)
}

fn sound_batch<'de, D: Deserializer<'de>>(from: D) -> Result<Batch, D::Error> {
    let batch = Batch::deserialize(from)?;
    if batch.job_count() > MOST_JOBS {
        return Err(D::Error::custom("the array is larger than any plan"));
    }
    Ok(batch)
}

/// Where a run was launched from. No other variable is kept unless the user names it: they may hold secrets.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Origin {
    pub folder: PathBuf,
    /// The folder that the jobs run in: `folder`, or its place in a snapshot.
    pub work_dir: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub modules: Vec<String>,
    pub git: Option<Git>,
}

/// The state of the git repository that a run was launched from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Git {
    pub commit: String,
    pub dirty: bool,
}

/// A line of an attempt after its header.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum JournalEvent {
    /// Written before `sbatch` runs. The job carries the tag in its comment.
    Intent {
        tag: String,
        time: Timestamp,
        #[serde(deserialize_with = "sound_batch")]
        batch: Batch,
        script: PathBuf,
        log: Option<String>,
        /// It goes in held, until `Released`.
        #[serde(default)]
        held: bool,
        /// Where the job notes that it has started, if its script is slurmtop's.
        #[serde(default)]
        mark: Option<PathBuf>,
    },
    Submitted {
        tag: String,
        id: u32,
        /// When `sbatch` returned, if that is known.
        #[serde(default)]
        time: Option<Timestamp>,
    },
    /// It is certain that no job was made, or that it was cancelled before it could start.
    Refused {
        tag: String,
        message: String,
    },
    /// The call was the user's own, of plain `sbatch`. Its job has no tag, and was submitted between
    /// the times of the call's two events.
    Adopted {
        tag: String,
        logs: Option<LogPatterns>,
    },
    /// The call that follows goes in held, to take the place of these waiting jobs. Its intent does not
    /// say `held`, so that a version which would not cancel them does not release it either.
    Replacing {
        tag: String,
        jobs: Vec<String>,
    },
    /// These tasks of a call's array were cancelled while held, so their earlier tries still count.
    Withdrawn {
        tag: String,
        tasks: String,
        needed: bool,
    },
    /// Every job that went in held has been let go.
    Released,
    /// The writer is still there, waiting for room.
    Waiting,
    Closed,
}

/// How a job ended, kept for when the cluster has forgotten.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeptOutcome {
    pub id: String,
    /// That of the call which made the job. Without it, the outcome counts only if the run had the id once.
    #[serde(default)]
    pub tag: Option<String>,
    pub state: String,
    pub elapsed_seconds: Option<u64>,
    pub exit_code: Option<u8>,
    /// The code may have been 128 more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exit_code_is_cut: bool,
    /// The limit that it had in the end, which may be less than it asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit_seconds: Option<u64>,
    pub cancelled_by: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<bool>,
    #[serde(default)]
    pub node_list: Option<String>,
}

/// A run, as read from its folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredRun")]
pub struct Run {
    pub id: String,
    /// That of the latest attempt.
    pub header: JournalHeader,
    pub launched: Timestamp,
    pub attempts: u32,
    /// Of all attempts, in order.
    pub events: Vec<JournalEvent>,
    /// For each attempt but the latest: how many events there were at its end, and its specs.
    pub earlier: Vec<(usize, Vec<Spec>)>,
    pub outcomes: Vec<KeptOutcome>,
    /// The oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<KeptEdit>,
    /// Says which process is submitting it now, if one is.
    pub busy: Option<String>,
    pub dask: Option<DaskReport>,
    /// The settings of the latest attempt that a newer slurmtop set, and that this one passed over.
    /// A plan that is made again from `header` lacks them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown_settings: Vec<String>,
}

impl Run {
    /// A run as it will read once these events of its first attempt are written.
    pub fn of_one_attempt(id: String, header: JournalHeader, events: Vec<JournalEvent>) -> Self {
        Self {
            id,
            launched: header.started,
            header,
            attempts: 1,
            events,
            earlier: Vec::new(),
            outcomes: Vec::new(),
            edits: Vec::new(),
            busy: None,
            dask: None,
            unknown_settings: Vec::new(),
        }
    }

    /// Whether it was made of a job that slurmtop did not launch.
    pub fn is_adopted(&self) -> bool {
        self.events.iter().any(|event| matches!(event, JournalEvent::Adopted { .. }))
    }

    /// A spec as it stood at the `turn`th event, since a retry can change it. Turn 0 is now.
    pub fn spec_at(&self, index: usize, turn: usize) -> &Spec {
        let then = self.earlier.iter().find(|(events, _)| (1..=*events).contains(&turn));
        then.and_then(|(_, specs)| specs.get(index)).unwrap_or(&self.header.plan.specs[index])
    }
}

/// What a Dask cluster last said of itself.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DaskReport {
    pub time: Timestamp,
    pub address: String,
    pub closed: bool,
    pub counts: DaskCounts,
    /// Where the workers are, if they are not Slurm jobs of the run's own.
    pub jobs: Vec<String>,
}

/// The size of a Dask cluster, and how many of its tasks are in each state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DaskCounts {
    pub workers: u64,
    pub threads: u64,
    pub waiting: u64,
    pub processing: u64,
    pub memory: u64,
    pub erred: u64,
}
