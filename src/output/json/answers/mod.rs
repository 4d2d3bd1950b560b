//! The JSON of the commands that print one answer.

mod cluster;
mod history;
mod room;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::cluster::{Nodes, Users};
pub use self::history::History;
pub use self::room::{Allocation, Free, verdict_name};
use super::Job;
use super::health::Failures;
use crate::insight::doctor::{DoctorCheck, DoctorVerdict};
use crate::insight::locate::LogFile;
use crate::insight::why::{self as explained, Outlook, Start};
use crate::model::id::JobId;
use crate::model::job;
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
