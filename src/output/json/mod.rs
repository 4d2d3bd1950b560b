//! The JSON that scripts read. These types are apart from the model so that it can change
//! freely: a key here is a promise, and is never renamed or removed.

pub mod answers;
pub mod check;
pub mod edit;
pub mod error;
pub mod events;
pub mod health;
pub mod limits;
pub mod merged;
pub mod runs;
pub mod server;

use std::io::{self, BufWriter, Write};

use chrono::SecondsFormat;
use compact_str::CompactString;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use crate::insight::load::{self, PartitionLoad};
use crate::insight::questions::{ChosenJobs, ChosenPartitions, Overview};
use crate::model::job::{self, Exit};
use crate::model::state::JobState;
use crate::model::units::Timestamp;
use crate::text::{is_plain_ascii, is_unsafe};

const FORMAT: u32 = 1;

/// Prints `body` as one line, with the format number added.
pub fn print(body: &impl Serialize) -> io::Result<()> {
    write(io::stdout().lock(), body)
}

/// Writes `body` as one line, with the format number added.
pub fn write(to: impl Write, body: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<T> {
        format: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        #[serde(flatten)]
        body: T,
    }
    let mut to = BufWriter::with_capacity(64 << 10, to);
    Document { format: FORMAT, host: super::section::name(), body }
        .serialize(&mut serde_json::Serializer::with_formatter(&mut to, Harmless))?;
    to.write_all(b"\n")?;
    to.flush()
}

/// A formatter that also escapes the control and direction characters that JSON allows raw, since
/// people print JSON too.
struct Harmless;

impl Formatter for Harmless {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        mut fragment: &str,
    ) -> io::Result<()> {
        while !is_plain_ascii(fragment)
            && let Some((at, c)) = fragment.char_indices().find(|(_, c)| is_unsafe(*c))
        {
            write!(writer, "{}\\u{:04x}", &fragment[..at], u32::from(c))?;
            fragment = &fragment[at + c.len_utf8()..];
        }
        writer.write_all(fragment.as_bytes())
    }
}

/// An instant, in RFC 3339.
#[derive(Debug)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

/// An answer about the cluster.
#[derive(Serialize)]
pub struct Dated<T> {
    #[serde(flatten)]
    pub body: T,
    /// `null` if it needed nothing of Slurm.
    pub read_time: Option<Time>,
}

/// A job, wherever one is given.
#[derive(Debug, Serialize)]
pub struct Job<'a> {
    id: String,
    name: &'a str,
    user: &'a str,
    account: Option<&'a str>,
    qos: Option<&'a str>,
    partition: &'a str,
    state: Option<&'a str>,
    reason: Option<&'a str>,
    job_count: u32,
    nodes: Option<u32>,
    cpus: Option<u32>,
    gpus: Option<u32>,
    gpu_type: Option<&'a str>,
    memory_bytes: Option<u64>,
    elapsed_seconds: Option<u64>,
    time_limit_seconds: Option<u64>,
    node_list: Option<&'a str>,
    submit_time: Option<Time>,
    start_time: Option<Time>,
    end_time: Option<Time>,
    exit_code: Option<u8>,
    exit_signal: Option<u8>,
    interactive: bool,
    other_exit_code: Option<u8>,
    comment: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
}

impl<'a> From<&'a job::Job> for Job<'a> {
    fn from(job: &'a job::Job) -> Self {
        let exit_signal = match job.exit {
            Some(Exit::Signal(signal)) => Some(signal),
            _ => None,
        };
        Self {
            id: job.id.to_string(),
            name: &job.name,
            user: &job.user,
            account: job.account.as_deref(),
            qos: job.qos.as_deref(),
            partition: &job.partition,
            state: state_of(job),
            reason: job.reason.as_ref().map(|reason| reason.text()),
            job_count: job.id.job_count(),
            nodes: job.resources.nodes,
            cpus: job.resources.cpus,
            gpus: job.resources.gpus,
            gpu_type: job.resources.gpu_type.as_deref(),
            memory_bytes: job.resources.memory.map(|bytes| bytes.0),
            elapsed_seconds: job.elapsed.map(|elapsed| elapsed.as_secs()),
            time_limit_seconds: job.time_limit.duration().map(|limit| limit.as_secs()),
            node_list: job.node_list.as_deref(),
            submit_time: job.submitted.map(Time),
            start_time: job.started.map(Time),
            end_time: job.ended.map(Time),
            exit_code: job.exit.and_then(Exit::code),
            exit_signal,
            interactive: job.interactive,
            other_exit_code: job.exit.and_then(Exit::other_code),
            comment: job.comment.as_deref(),
            host: job.host.as_deref(),
        }
    }
}

/// Slurm's word, which a job that has only been seen to leave the queue lacks.
fn state_of(job: &job::Job) -> Option<&str> {
    if job.state == JobState::Gone { None } else { Some(job.state.word()) }
}

/// A list of jobs, converted one at a time as it is written.
pub struct Jobs<'a>(pub Vec<&'a job::Job>);

impl Serialize for Jobs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|job| Job::from(*job)))
    }
}

#[derive(Debug, Serialize)]
struct Capacity {
    total: u64,
    used: u64,
    free: u64,
    unavailable: u64,
}

impl From<load::Capacity> for Capacity {
    fn from(capacity: load::Capacity) -> Self {
        Self {
            total: capacity.total(),
            used: capacity.used,
            free: capacity.free,
            unavailable: capacity.unavailable,
        }
    }
}

#[derive(Debug, Serialize)]
struct GpuType {
    r#type: Option<CompactString>,
    #[serde(flatten)]
    capacity: Capacity,
}

#[derive(Debug, Serialize)]
struct Load {
    nodes: Capacity,
    cpus: Capacity,
    gpus: Capacity,
    gpu_types: Vec<GpuType>,
}

impl From<&load::Load> for Load {
    fn from(load: &load::Load) -> Self {
        let gpu_types = load
            .gpu_types
            .iter()
            .map(|(kind, capacity)| GpuType { r#type: kind.clone(), capacity: (*capacity).into() });
        Self {
            nodes: load.nodes.into(),
            cpus: load.cpus.into(),
            gpus: load.gpus.into(),
            gpu_types: gpu_types.collect(),
        }
    }
}

#[derive(Debug, Serialize)]
struct Partition<'a> {
    name: &'a str,
    default: bool,
    state: &'a str,
    time_limit_seconds: Option<u64>,
    #[serde(flatten)]
    load: Load,
    jobs_waiting: Option<u64>,
}

#[derive(Debug, Serialize)]
struct Totals {
    #[serde(flatten)]
    load: Load,
    cpus_estimated: bool,
}

/// Both are `null` where the partitions could not be read.
#[derive(Debug, Default, Serialize)]
struct Partitions<'a> {
    partitions: Option<Vec<Partition<'a>>>,
    totals: Option<Totals>,
}

impl<'a> From<&'a ChosenPartitions> for Partitions<'a> {
    fn from(ChosenPartitions { loads, totals, backlog, .. }: &'a ChosenPartitions) -> Self {
        let partitions = loads.iter().map(|PartitionLoad { partition, load }| Partition {
            name: &partition.name,
            default: partition.is_default,
            state: &partition.availability,
            time_limit_seconds: partition.time_limit.duration().map(|limit| limit.as_secs()),
            load: load.into(),
            jobs_waiting: backlog.as_ref().map(|backlog| backlog.waiting_in(&partition.name)),
        });
        Self {
            partitions: Some(partitions.collect()),
            totals: Some(Totals {
                load: (&totals.load).into(),
                cpus_estimated: totals.cpus_estimated,
            }),
        }
    }
}

/// The answer of `jobs`, of `partitions`, or of plain `slurmtop`.
#[derive(Serialize)]
pub struct Snapshot<'a> {
    #[serde(flatten)]
    partitions: Option<Partitions<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Jobs<'a>>,
    unreadable_rows: usize,
}

impl<'a> Snapshot<'a> {
    pub fn of_jobs(jobs: &'a ChosenJobs) -> Self {
        Self {
            partitions: None,
            jobs: Some(Jobs(jobs.rows())),
            unreadable_rows: jobs.listing().unreadable(),
        }
    }

    pub fn of_partitions(list: &'a ChosenPartitions) -> Self {
        Self { partitions: Some(list.into()), jobs: None, unreadable_rows: list.unreadable_rows }
    }

    pub fn of_overview(Overview { partitions, jobs }: &'a Overview) -> Self {
        let mut snapshot = Self { partitions: Some(Partitions::default()), ..Self::of_jobs(jobs) };
        if let Some(list) = partitions {
            snapshot.partitions = Some(list.into());
            snapshot.unreadable_rows += list.unreadable_rows;
        }
        snapshot
    }
}
