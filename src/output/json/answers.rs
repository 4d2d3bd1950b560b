//! The JSON of `why`, `logs`, `free`, `nodes`, `users`, `history` and `cancel`.

use serde::Serialize;

use super::{Job, Time};
use crate::insight::efficiency;
use crate::insight::fit::{self, FitVerdict, GpuRoom};
use crate::insight::users::Holder;
use crate::insight::why::Outlook;
use crate::model::id::JobId;
use crate::model::node::{self, NodeState};
use crate::model::{job, policy};
use crate::session::act::{ActionOutcome, ActionReport};

#[derive(Serialize)]
pub struct Why<'a> {
    pub outlook: Outlook,
    pub summary: String,
    pub cause: Option<&'a str>,
    pub advice: Option<&'a str>,
    pub evidence: &'a [String],
    pub unchecked: &'a [String],
    pub failures: &'a [crate::insight::failures::FailureGroup],
    pub job: Job<'a>,
}

#[derive(Serialize)]
pub struct Log<'a> {
    pub id: String,
    pub path: String,
    pub path_is_guess: bool,
    pub lines: Vec<&'a str>,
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
    verdict: FitVerdict,
    reason: &'a str,
    needs: &'a [String],
    nodes_with_room: usize,
    free_cpus: u64,
    gpu_types: Vec<FreeGpus<'a>>,
    jobs_in_line: Option<u64>,
}

#[derive(Serialize)]
pub struct Free<'a> {
    partitions: Vec<Fit<'a>>,
    gpu_types: Vec<FreeGpus<'a>>,
    unchecked: &'a [String],
}

impl<'a> Free<'a> {
    pub fn new(survey: &'a fit::Survey, unchecked: &'a [String]) -> Self {
        let partitions = survey.fits.iter().map(|fit| Fit {
            name: &fit.partition,
            fits_now: fit.verdict <= FitVerdict::Backfill,
            verdict: fit.verdict,
            reason: &fit.reason,
            needs: &fit.needs,
            nodes_with_room: fit.nodes_with_room,
            free_cpus: fit.free_cpus,
            gpu_types: free_gpus(&fit.gpus),
            jobs_in_line: fit.contenders,
        });
        Self { partitions: partitions.collect(), gpu_types: free_gpus(&survey.gpus), unchecked }
    }
}

#[derive(Serialize)]
pub struct Node<'a> {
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
    pub fn new(node: &'a node::Node, jobs: Option<&[&JobId]>) -> Self {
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

#[derive(Serialize)]
pub struct Nodes<'a> {
    pub nodes: Vec<Node<'a>>,
    pub unreadable_rows: usize,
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

#[derive(Serialize)]
pub struct Users<'a> {
    users: Vec<Share<'a>>,
    accounts: Vec<Share<'a>>,
    fair_share: Option<Vec<FairShare<'a>>>,
}

impl<'a> Users<'a> {
    pub fn new(
        users: &[Holder<'a>],
        accounts: &[Holder<'a>],
        shares: Option<&'a [policy::FairShare]>,
    ) -> Self {
        let share = |Holder { name, running, waiting }: &Holder<'a>| Share {
            name: Some(*name).filter(|name| !name.is_empty()),
            jobs_running: running.jobs,
            gpus: running.gpus,
            cpus: running.cpus,
            jobs_waiting: waiting.jobs,
            gpus_waiting: waiting.gpus,
            cpus_waiting: waiting.cpus,
        };
        Self {
            users: users.iter().map(share).collect(),
            accounts: accounts.iter().map(share).collect(),
            fair_share: shares.map(|shares| {
                shares
                    .iter()
                    .map(|share| FairShare { account: &share.account, factor: share.factor })
                    .collect()
            }),
        }
    }
}

#[derive(Serialize)]
struct Suggested {
    cpus_per_node: Option<u32>,
    memory_bytes_per_node: Option<u64>,
    time_limit_seconds: Option<u64>,
}

#[derive(Serialize)]
pub struct PastJob<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    wait_seconds: Option<u64>,
    gpu_hours: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    cpu_efficiency: Option<f64>,
    memory_efficiency: Option<f64>,
    time_efficiency: Option<f64>,
    suggested: Suggested,
}

impl<'a> From<&'a job::Job> for PastJob<'a> {
    fn from(job: &'a job::Job) -> Self {
        let used = efficiency::of(job);
        Self {
            job: job.into(),
            wait_seconds: used.wait.map(|time| time.as_secs()),
            gpu_hours: used.gpu_hours,
            cpu_seconds: used.cpu_time.map(|time| time.as_secs_f64()),
            peak_memory_bytes: used.peak_memory.map(|bytes| bytes.0),
            cpu_efficiency: used.cpu,
            memory_efficiency: used.memory,
            time_efficiency: used.time,
            suggested: Suggested {
                cpus_per_node: used.suggestion.cpus,
                memory_bytes_per_node: used.suggestion.memory.map(|bytes| bytes.0),
                time_limit_seconds: used.suggestion.time.map(|time| time.as_secs()),
            },
        }
    }
}

#[derive(Serialize)]
pub struct History<'a> {
    pub jobs: Vec<PastJob<'a>>,
    pub since: Time,
    pub unreadable_rows: usize,
}

#[derive(Serialize)]
struct Acted<'a> {
    id: String,
    name: &'a str,
    job_count: u32,
    result: &'static str,
    message: Option<&'a str>,
}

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

#[derive(Serialize)]
pub struct LogPaths {
    pub stdout: Vec<String>,
    pub stderr: Option<Vec<String>>,
}
