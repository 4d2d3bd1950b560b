//! One row of the queue or of accounting. The row of a waiting array stands for many jobs,
//! and its resources are those of each.

mod tally;

use std::fmt;
use std::time::Duration;

use compact_str::CompactString;

pub use self::tally::{Count, Tally};
use super::cluster::Metering;
use super::detail::{Detail, Usage};
use super::hostlist::Hostlist;
use super::id::JobId;
use super::interned::Interned;
use super::reason::{Obstacle, Reason};
use super::state::{JobState, Phase};
use super::units::{Bytes, Limit, Timestamp};
use super::usage::GpuLoad;

/// A job, or the waiting tasks of an array, as the queue or accounting reports it.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub id: JobId,
    /// The controller's own number, which differs from `id` for array tasks and components.
    pub raw_id: u32,
    pub name: CompactString,
    /// What its owner or a workflow manager wrote, without slurmtop's own tag.
    pub comment: Option<Interned>,
    pub uid: Option<u32>,
    pub user: Interned,
    pub account: Option<Interned>,
    pub qos: Option<Interned>,
    /// A comma list while the job waits in several partitions.
    pub partition: Interned,
    pub state: JobState,
    pub reason: Option<Reason>,
    pub resources: Resources,
    pub node_list: Option<CompactString>,
    pub submitted: Option<Timestamp>,
    pub started: Option<Timestamp>,
    /// Slurm's estimate, for a job that waits.
    pub expected_start: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub elapsed: Option<Duration>,
    pub time_limit: Limit,
    pub exit: Option<Exit>,
    /// A shell for a person, which does not end by itself.
    pub interactive: bool,
    /// Whether it runs a script, and so has a log. Accounting does not say.
    pub batch: Option<bool>,
    pub priority: Option<u32>,
    /// How many components the heterogeneous job has, of which this is one.
    pub components: Option<u32>,
    pub cancelled_by: Option<u32>,
    /// For a job of a run that left the queue without starting: whether Slurm removed it because a
    /// job that it was to follow did not complete. `None` where nothing has told.
    pub skipped: Option<bool>,
    /// The name of its cluster, where several are shown.
    pub host: Option<Interned>,
    pub detail: Option<Box<Detail>>,
    pub usage: Option<Box<Usage>>,
}

/// What a job holds, or what it asks for until it starts.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Resources {
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    pub gpu_type: Option<Interned>,
    pub memory: Option<Bytes>,
}

/// How a job's script ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    /// This code, or 128 more. Up to 25.05, `sacct` prints the two alike.
    CutCode(u8),
    Signal(u8),
}

impl Exit {
    /// The exit code, or the lower of the two that it may be.
    pub fn code(self) -> Option<u8> {
        match self {
            Self::Code(code) | Self::CutCode(code) => Some(code),
            Self::Signal(_) => None,
        }
    }

    /// The higher of the two codes that it may be, if there are two.
    pub fn other_code(self) -> Option<u8> {
        match self {
            Self::CutCode(code) => code.checked_add(128),
            Self::Code(_) | Self::Signal(_) => None,
        }
    }

    /// Decides between two possible codes, if `seen` is one of them.
    pub fn settled_by(self, seen: u8) -> Self {
        if self == Self::CutCode(seen % 128) { Self::Code(seen) } else { self }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::CutCode(code) => write!(f, "exit code {code} or {}", u16::from(code) + 128),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

impl Job {
    /// A job of which nothing is known but its id.
    pub fn unknown(id: JobId) -> Self {
        Self {
            raw_id: id.base,
            id,
            name: CompactString::default(),
            comment: None,
            uid: None,
            user: Interned::new(),
            account: None,
            qos: None,
            partition: Interned::new(),
            state: JobState::Gone,
            reason: None,
            resources: Resources::default(),
            node_list: None,
            submitted: None,
            started: None,
            expected_start: None,
            ended: None,
            elapsed: None,
            time_limit: Limit::Unknown,
            exit: None,
            interactive: false,
            batch: None,
            priority: None,
            components: None,
            cancelled_by: None,
            skipped: None,
            host: None,
            detail: None,
            usage: None,
        }
    }

    /// The job as it stands once it is known to have left the queue.
    pub fn departed(self) -> Self {
        if self.is_finished() {
            return self;
        }
        Self { state: JobState::Gone, reason: None, elapsed: None, expected_start: None, ..self }
    }

    pub fn phase(&self) -> Phase {
        self.state.phase()
    }

    pub fn is_skipped(&self) -> bool {
        self.skipped == Some(true)
    }

    /// Whether it went wrong by itself, and was not cancelled or skipped.
    pub fn has_failed(&self) -> bool {
        self.phase() == Phase::Failed && self.state != JobState::Cancelled && !self.is_skipped()
    }

    /// Its id, after its cluster's name where several are shown.
    pub fn full_id(&self) -> String {
        match &self.host {
            Some(host) => format!("{host} {}", self.id),
            None => self.id.to_string(),
        }
    }

    /// Its state, as text names it. JSON keeps to Slurm's word.
    pub fn word(&self) -> &str {
        if self.is_skipped() { "SKIPPED" } else { self.state.word() }
    }

    /// The same, as a code.
    pub fn code(&self) -> &'static str {
        if self.is_skipped() { "SK" } else { self.state.code() }
    }

    pub fn is_finished(&self) -> bool {
        self.phase().is_finished()
    }

    /// Accounting's records of the job from before it was last requeued or resized, the oldest first.
    pub fn earlier_records(&self) -> &[Self] {
        self.detail.as_ref().map_or(&[], |detail| &detail.earlier_records)
    }

    /// Each run of the job that is known, the oldest first.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.earlier_records().iter().chain([self]).filter(|run| run.started.is_some())
    }

    /// Whether it has ever started, though it may have been requeued since.
    pub fn has_run(&self) -> bool {
        self.runs().next().is_some() || self.has_restarts()
    }

    /// Whether the queue counts a restart of it. Only a row with its detail can tell.
    pub fn has_restarts(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.restarts > Some(0))
    }

    /// Whether accounting has Slurm's own figures for the GPUs of any of its runs.
    pub fn has_gpu_figures(&self) -> bool {
        let mut usages = self.runs().filter_map(|run| run.usage.as_deref());
        self.resources.gpus > Some(0) && usages.any(|usage| usage.gpu_peak != GpuLoad::default())
    }

    /// Notes how the figures of all its runs were measured.
    pub fn set_metering(&mut self, metering: Metering) {
        if let Some(usage) = &mut self.usage {
            usage.metering = Some(metering);
        }
        for earlier in self.detail.iter_mut().flat_map(|detail| &mut detail.earlier_records) {
            earlier.set_metering(metering);
        }
    }

    /// How many tasks it asks for, where its detail has been read from the queue.
    pub fn task_count(&self) -> u32 {
        let Some(detail) = &self.detail else { return 1 };
        (detail.asked_cpus.unwrap_or(1) / detail.cpus_per_task.unwrap_or(1)).max(1)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &str> {
        self.partition.split(',')
    }

    pub fn hosts(&self) -> Option<Hostlist> {
        self.node_list.as_ref()?.parse().ok()
    }

    /// What keeps the job from ever starting by itself, if anything does.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self.state {
            JobState::RequeueHold | JobState::SpecialExit | JobState::ResvDelHold => {
                Some(Obstacle::Held)
            }
            _ if self.phase() != Phase::Waiting || self.may_be_shortened() => None,
            // Its reason is that of the last partition tried.
            _ if self.partition.contains(',') && self.reason.as_ref()?.is_about_one_partition() => {
                None
            }
            _ => self.reason.as_ref()?.obstacle(),
        }
    }

    /// Whether it is only stopped by a time limit that Slurm has leave to lower.
    pub fn may_be_shortened(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.least_time.is_some())
            && self.reason.as_ref().is_some_and(Reason::yields_to_less_time)
    }

    /// Whether nothing but other jobs keeps it from starting.
    pub fn waits_for_room(&self) -> bool {
        let code = self.reason.as_ref().map(Reason::code);
        self.phase() == Phase::Waiting
            && self.obstacle().is_none()
            && matches!(code, None | Some("Priority" | "Resources" | "SchedDefer"))
    }

    /// Whether it was told not to start until later than this. Its reason says so only after a while.
    pub fn begins_after(&self, time: Timestamp) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.eligible > Some(time))
    }

    /// The part of this row that `ids` name. A bare number also names a task by its raw id.
    pub fn named_by(&self, ids: &[JobId]) -> Option<JobId> {
        let names_all =
            |id: &JobId| *id == JobId::whole(self.id.base) || *id == JobId::whole(self.raw_id);
        if ids.iter().any(names_all) {
            return Some(self.id.clone());
        }
        if !ids.iter().any(|id| id.base == self.id.base) {
            return None;
        }
        self.id.retain(|single| ids.iter().any(|id| id.includes(single)))
    }
}
