//! The JSON of the commands that print one answer.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::health::Failures;
use super::{Job, Time};
use crate::insight::doctor::{DoctorCheck, DoctorVerdict};
use crate::insight::efficiency;
use crate::insight::failures::FailureCause;
use crate::insight::fit::{FitVerdict, GpuRoom, Grant};
use crate::insight::locate::LogFile;
use crate::insight::past_causes::PastCauses;
use crate::insight::questions::{Holdings, NodeList, Room};
use crate::insight::users::Holder;
use crate::insight::why::{self as explained, Outlook, Start};
use crate::model::id::JobId;
use crate::model::node::{self, NodeState};
use crate::model::state::JobState;
use crate::model::units::Timestamp;
use crate::model::{job, limits};
use crate::output::why;
use crate::session::act::{ActionOutcome, ActionReport};
use crate::session::questions;

/// The answer of `why`.
#[derive(Serialize)]
pub struct Why<'a> {
    outlook: &'static str,
    summary: String,
    cause: Option<&'a str>,
    kind: Option<&'a str>,
    advice: Option<&'a str>,
    evidence: &'a [String],
    unchecked: &'a [String],
    failures: Vec<Failures<'a>>,
    job: Job<'a>,
    fixes: Vec<Fix<'a>>,
}

#[derive(Serialize)]
struct Fix<'a> {
    command: &'a str,
    effect: &'a str,
    starts: Option<&'static str>,
}

impl<'a> From<&'a explained::Fix> for Fix<'a> {
    fn from(fix: &'a explained::Fix) -> Self {
        let starts = fix.start.map(|start| match start {
            Start::Now => "now",
            Start::LikelyNow => "likely_now",
            Start::Later => "later",
        });
        Self { command: &fix.command, effect: &fix.effect, starts }
    }
}

impl<'a> Why<'a> {
    pub fn new(answer: &'a questions::Why) -> Self {
        let explanation = &answer.explanation;
        Self {
            outlook: outlook_name(explanation.outlook),
            summary: why::summary(answer),
            cause: explanation.cause.as_deref(),
            kind: explanation.kind.as_deref().or(explanation.cause.as_deref()),
            advice: explanation.advice.as_deref(),
            evidence: &explanation.evidence,
            unchecked: &answer.unchecked,
            failures: Failures::list(&answer.failures),
            job: (&answer.job).into(),
            fixes: explanation.fixes.iter().map(Into::into).collect(),
        }
    }
}

fn outlook_name(outlook: Outlook) -> &'static str {
    match outlook {
        Outlook::WillStart => "will_start",
        Outlook::NeedsAction => "needs_action",
        Outlook::Never => "never",
        Outlook::Running => "running",
        Outlook::Ended => "ended",
        Outlook::Unknown => "unknown",
    }
}

/// The answer of `logs`, or one piece of it while following.
#[derive(Serialize)]
pub struct Log<'a> {
    id: String,
    path: String,
    path_is_guess: bool,
    lines: &'a [String],
}

impl<'a> Log<'a> {
    pub fn new(job: &job::Job, file: &LogFile, lines: &'a [String]) -> Self {
        Self {
            id: job.id.to_string(),
            path: file.path.display().to_string(),
            path_is_guess: file.guessed,
            lines,
        }
    }
}

pub(super) fn verdict_name(verdict: FitVerdict) -> &'static str {
    match verdict {
        FitVerdict::Now => "now",
        FitVerdict::Likely => "backfill",
        FitVerdict::Queue => "queue",
        FitVerdict::Full => "full",
        FitVerdict::Limit => "limit",
        FitVerdict::Never => "never",
    }
}

#[derive(Serialize)]
struct FreeGpus<'a> {
    r#type: Option<&'a str>,
    free: u64,
    total: u64,
    most_free_on_one_node: u64,
}

fn free_gpus(gpus: &GpuRoom) -> Vec<FreeGpus<'_>> {
    let entries = gpus.iter().map(|(kind, room)| FreeGpus {
        r#type: kind.as_deref(),
        free: room.free,
        total: room.total,
        most_free_on_one_node: room.most_on_one_node,
    });
    entries.collect()
}

#[derive(Serialize)]
struct Fit<'a> {
    name: &'a str,
    fits_now: bool,
    verdict: &'static str,
    reason: &'a str,
    needs: &'a [String],
    nodes_with_room: usize,
    free_cpus: u64,
    gpu_types: Vec<FreeGpus<'a>>,
    jobs_in_line: Option<u64>,
    allocation: Allocation,
}

/// What a job would hold in all.
#[derive(Serialize)]
pub struct Allocation {
    nodes: Option<u32>,
    cpus: Option<u32>,
    memory_bytes: Option<u64>,
    gpus: Option<u32>,
}

impl From<Grant> for Allocation {
    fn from(Grant { nodes, cpus, memory, gpus }: Grant) -> Self {
        Self { nodes, cpus, memory_bytes: memory.map(|bytes| bytes.0), gpus }
    }
}

/// The answer of `free`.
#[derive(Serialize)]
pub struct Free<'a> {
    partitions: Vec<Fit<'a>>,
    gpu_types: Vec<FreeGpus<'a>>,
    unchecked: &'a [String],
}

impl<'a> Free<'a> {
    pub fn new(Room { survey, unchecked }: &'a Room) -> Self {
        let partitions = survey.fits.iter().map(|fit| Fit {
            name: &fit.partition,
            fits_now: fit.verdict <= FitVerdict::Likely,
            verdict: verdict_name(fit.verdict),
            reason: &fit.reason,
            needs: &fit.needs,
            nodes_with_room: fit.nodes_with_room,
            free_cpus: fit.free_cpus,
            gpu_types: free_gpus(&fit.gpus),
            jobs_in_line: fit.contenders,
            allocation: fit.grant.into(),
        });
        Self { partitions: partitions.collect(), gpu_types: free_gpus(&survey.gpus), unchecked }
    }
}

#[derive(Serialize)]
struct Node<'a> {
    name: &'a str,
    state: &'a str,
    available: bool,
    partitions: Vec<&'a str>,
    features: Vec<&'a str>,
    cpus: super::Capacity,
    memory_bytes: super::Capacity,
    gpus: super::Capacity,
    gpu_types: Vec<super::GpuType>,
    reason: Option<&'a str>,
    jobs: Option<Vec<String>>,
}

impl<'a> Node<'a> {
    fn new(node: &'a node::Node, jobs: Option<&[&JobId]>) -> Self {
        let available = node.state != NodeState::Unavailable;
        let capacity = |used: u64, total: u64| {
            let rest = total.saturating_sub(used);
            super::Capacity {
                total,
                used,
                free: if available { rest } else { 0 },
                unavailable: if available { 0 } else { rest },
            }
        };
        let (gpus_used, gpus) = node.gpus_of(None);
        Self {
            name: &node.name,
            state: &node.state_text,
            available,
            partitions: node.partitions.iter().map(|name| name.as_str()).collect(),
            features: node.features.split(',').filter(|feature| !feature.is_empty()).collect(),
            cpus: capacity(node.cpus_used.into(), node.cpus.into()),
            memory_bytes: capacity(node.memory_used.0, node.memory.0),
            gpus: capacity(gpus_used.into(), gpus.into()),
            gpu_types: node
                .gpus
                .iter()
                .map(|gpus| super::GpuType {
                    r#type: gpus.kind.clone(),
                    capacity: capacity(gpus.used.into(), gpus.total.into()),
                })
                .collect(),
            reason: node.reason.as_deref(),
            jobs: jobs.map(|ids| ids.iter().map(ToString::to_string).collect()),
        }
    }
}

/// The answer of `nodes`.
#[derive(Serialize)]
pub struct Nodes<'a> {
    nodes: Vec<Node<'a>>,
    unreadable_rows: usize,
}

impl<'a> Nodes<'a> {
    pub fn new(list: &'a NodeList) -> Self {
        let by_node = list.jobs_by_node();
        let jobs_on = |name: &str| Some(by_node.as_ref()?.get(name).map_or(&[][..], Vec::as_slice));
        let nodes = list.nodes.rows().into_iter().map(|node| Node::new(node, jobs_on(&node.name)));
        Self { nodes: nodes.collect(), unreadable_rows: list.nodes.listing().unreadable() }
    }
}

#[derive(Serialize)]
struct Share<'a> {
    name: Option<&'a str>,
    jobs_running: u64,
    gpus: u64,
    cpus: u64,
    jobs_waiting: u64,
    gpus_waiting: u64,
    cpus_waiting: u64,
}

#[derive(Serialize)]
struct FairShare<'a> {
    account: &'a str,
    factor: Option<f64>,
}

/// The answer of `users`.
#[derive(Serialize)]
pub struct Users<'a> {
    users: Vec<Share<'a>>,
    accounts: Vec<Share<'a>>,
    fair_share: Option<Vec<FairShare<'a>>>,
}

impl<'a> Users<'a> {
    pub fn new(holdings: &'a Holdings) -> Self {
        let share = |Holder { name, running, waiting }: &Holder<'a>| Share {
            name: Some(*name).filter(|name| !name.is_empty()),
            jobs_running: running.jobs,
            gpus: running.gpus,
            cpus: running.cpus,
            jobs_waiting: waiting.jobs,
            gpus_waiting: waiting.gpus,
            cpus_waiting: waiting.cpus,
        };
        let factor = |share: &'a limits::FairShare| FairShare {
            account: &share.account,
            factor: share.factor,
        };
        Self {
            users: holdings.by_user().iter().map(share).collect(),
            accounts: holdings.by_account().iter().map(share).collect(),
            fair_share: holdings
                .fair_share
                .as_ref()
                .ok()
                .map(|shares| shares.rows.iter().map(factor).collect()),
        }
    }
}

#[derive(Serialize)]
struct Suggested {
    cpus_per_node: Option<u32>,
    cpus_per_task: Option<u32>,
    memory_bytes_per_node: Option<u64>,
    time_limit_seconds: Option<u64>,
    gpus: Option<u32>,
}

#[derive(Serialize)]
struct PastJob<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    requeues: usize,
    wait_seconds: Option<u64>,
    gpu_hours: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    peak_node_memory_bytes: Option<u64>,
    cpu_efficiency: Option<f64>,
    memory_efficiency: Option<f64>,
    time_efficiency: Option<f64>,
    gpu_efficiency: Option<f64>,
    peak_gpu_memory_bytes: Option<u64>,
    never_used_gpu: Option<bool>,
    suggested: Suggested,
    cause: Option<&'a str>,
    cause_label: Option<&'a str>,
}

impl<'a> PastJob<'a> {
    fn new(job: &'a job::Job, cause: Option<&'a FailureCause>) -> Self {
        let used = efficiency::of(job);
        let earlier = job.earlier_records();
        Self {
            job: Job {
                elapsed_seconds: used.ran.map(|time| time.as_secs()),
                submit_time: earlier.first().unwrap_or(job).submitted.map(Time),
                start_time: job.runs().next().and_then(|first| first.started).map(Time),
                ..job.into()
            },
            cause: cause.map(|found| found.cause.as_str()),
            cause_label: cause.map(|found| found.label.as_str()),
            requeues: earlier.iter().filter(|record| record.state != JobState::Resizing).count(),
            peak_node_memory_bytes: used.peak_node_memory.map(|bytes| bytes.0),
            wait_seconds: used.wait.map(|time| time.as_secs()),
            gpu_hours: used.gpu_hours,
            cpu_seconds: used.cpu_time.map(|time| time.as_secs_f64()),
            peak_memory_bytes: used.peak_memory.map(|bytes| bytes.0),
            cpu_efficiency: used.cpu,
            memory_efficiency: used.memory,
            time_efficiency: used.time,
            gpu_efficiency: used.gpus.mean,
            peak_gpu_memory_bytes: used.gpus.peak_memory.map(|bytes| bytes.0),
            never_used_gpu: used.gpus.was_used.map(|was_used| !was_used),
            suggested: Suggested {
                gpus: if used.suggestion.no_gpus { Some(0) } else { None },
                cpus_per_node: used.suggestion.cpus.map(|cpus| cpus.per_node),
                cpus_per_task: used.suggestion.cpus.map(|cpus| cpus.per_task),
                memory_bytes_per_node: used.suggestion.memory.map(|bytes| bytes.0),
                time_limit_seconds: used.suggestion.time.map(|time| time.as_secs()),
            },
        }
    }
}

/// Each is made as it is written, so that there is never a second list.
struct PastJobs<'a> {
    jobs: &'a [&'a job::Job],
    causes: &'a PastCauses,
}

impl Serialize for PastJobs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.jobs.iter().map(|job| PastJob::new(job, self.causes.of(job))))
    }
}

/// The answer of `history`.
#[derive(Serialize)]
pub struct History<'a> {
    jobs: PastJobs<'a>,
    since: Time,
    unreadable_rows: usize,
}

impl<'a> History<'a> {
    pub fn new(
        jobs: &'a [&'a job::Job],
        causes: &'a PastCauses,
        since: Timestamp,
        unreadable_rows: usize,
    ) -> Self {
        Self { jobs: PastJobs { jobs, causes }, since: Time(since), unreadable_rows }
    }
}

#[derive(Serialize)]
struct Acted<'a> {
    id: String,
    name: &'a str,
    job_count: u32,
    result: &'static str,
    message: Option<&'a str>,
}

/// The answer of `cancel`, `hold`, `release` and `requeue`.
#[derive(Serialize)]
pub struct Action<'a> {
    jobs: Vec<Acted<'a>>,
    unknown_ids: Vec<String>,
}

impl<'a> Action<'a> {
    pub fn new(report: &'a ActionReport, unknown: &[&JobId]) -> Self {
        let jobs = report.results.iter().map(|(job, outcome)| {
            let (result, message) = match outcome {
                ActionOutcome::Done => (report.verb.past(), None),
                ActionOutcome::AlreadyEnded => ("already_ended", None),
                ActionOutcome::Refused(words) => ("refused", Some(words.as_str())),
                ActionOutcome::Needless(words) => ("unchanged", Some(*words)),
                ActionOutcome::NotRun => ("not_run", None),
            };
            Acted {
                id: job.id.to_string(),
                name: &job.name,
                job_count: job.id.job_count(),
                result,
                message,
            }
        });
        Self {
            jobs: jobs.collect(),
            unknown_ids: unknown.iter().map(ToString::to_string).collect(),
        }
    }
}

/// The answer of `logs --paths`.
#[derive(Serialize)]
pub struct LogPaths {
    pub stdout: Vec<String>,
    pub stderr: Option<Vec<String>>,
}

/// The answer of `doctor`.
#[derive(Serialize)]
pub struct Doctor<'a> {
    checks: Vec<Check<'a>>,
}

#[derive(Serialize)]
struct Check<'a> {
    name: &'a str,
    result: &'a str,
    detail: &'a str,
    missing: Option<&'a str>,
    took_seconds: Option<f64>,
}

impl<'a> Doctor<'a> {
    pub fn new(checks: &'a [DoctorCheck]) -> Self {
        let check = |check: &'a DoctorCheck| Check {
            name: check.name,
            result: match check.verdict {
                DoctorVerdict::Ok => "ok",
                DoctorVerdict::Limited => "limited",
                DoctorVerdict::Failed => "failed",
            },
            detail: &check.detail,
            missing: check.missing,
            took_seconds: check.took.map(|took| took.as_secs_f64()),
        };
        Self { checks: checks.iter().map(check).collect() }
    }
}

/// The answer of `dask script`.
#[derive(Serialize)]
pub struct DaskScript<'a> {
    pub script: &'a str,
}

/// What `dask start` prints once its cluster is up.
#[derive(Serialize)]
pub struct DaskStarted<'a> {
    pub address: &'a str,
    pub run: Option<&'a str>,
    pub dashboard: &'a str,
    pub environment: &'a BTreeMap<String, String>,
}
