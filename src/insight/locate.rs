//! Finds a job's log, whether the job waits, runs or is long gone.

use std::path::PathBuf;

use crate::model::detail::{Detail, LogPatterns};
use crate::model::id::Part;
use crate::model::job::Job;
use crate::model::log::{Log, LogRequest, Stream};
use crate::query::readings::Readings;
use crate::query::{ANY_TEXT, Local, Query, SeenLogs};
use crate::scheduler::slurm::log_path;

/// The file that a job's stream goes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogFile {
    pub path: PathBuf,
    /// Slurm no longer says where the job wrote, and the job was not seen while it did.
    pub guessed: bool,
}

/// Why a job has no log, or none that can be named.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoLog {
    #[error("it is not a batch job, so its output goes to the terminal that started it")]
    NotBatch,
    #[error("its output is in the log of {0}+0")]
    InFirstComponent(u32),
    #[error("its log path is not known")]
    PathUnknown,
    #[error("it never started")]
    NeverStarted,
    #[error("its log is named only when it starts")]
    NotNamedYet,
}

/// Finds the file that one of a job's streams goes to.
pub fn log_file(job: &Job, stream: Stream, readings: &Readings<'_>) -> Result<LogFile, NoLog> {
    if job.batch == Some(false) {
        return Err(NoLog::NotBatch);
    }
    if let Part::Component(1..) = job.id.part {
        return Err(NoLog::InFirstComponent(job.id.base));
    }
    let detail = readings.detail(job).ok_or(NoLog::PathUnknown)?;
    let known = detail.logs.clone().or_else(|| patterns_seen(job, detail, readings));
    let guessed = known.is_none();
    let patterns = known
        .or_else(|| detail.submit_line.as_deref().map(log_path::from_submit_line))
        .unwrap_or_default();
    let resolve =
        |host: Option<&str>| log_path::resolve(job, &detail.work_dir, &patterns, stream, host);
    let first_node = job.hosts().and_then(|hosts| hosts.names().next());
    let short_name = first_node.as_deref().and_then(|node| node.split('.').next());
    let Some(path) = resolve(short_name) else {
        return Err(if job.is_finished() { NoLog::NeverStarted } else { NoLog::NotNamedYet });
    };
    let mut file = LogFile { path, guessed };
    // `%N` is the host's own name, which need not be the node's name in Slurm.
    let is_named_for_host = resolve(None).is_none();
    if is_named_for_host
        && let Some(Log::Missing { folder_exists: true }) = tail(&file, readings)
        && let Some(like) = resolve(Some(ANY_TEXT))
        && let Some(names) = readings.need::<Vec<String>>(Query::Local(Local::FilesLike(like)))
        && let [name] = names.as_slice()
    {
        file.path.set_file_name(name);
    }
    Ok(file)
}

/// Recalls the job's log paths from when it was seen in the queue. Slurm hands ids out again, so
/// the name and the folder have to agree too.
fn patterns_seen(job: &Job, detail: &Detail, readings: &Readings<'_>) -> Option<LogPatterns> {
    let query = Query::Local(Local::SeenLogs(job.id.base));
    let seen = readings.need::<Option<SeenLogs>>(query)?.as_ref()?;
    if seen.name != job.name || seen.work_dir != detail.work_dir {
        return None;
    }
    Some(seen.patterns.clone())
}

/// Looks up the end of a log, and asks for it if it has not been read.
pub fn tail<'a>(file: &LogFile, readings: &Readings<'a>) -> Option<&'a Log> {
    readings.need(Query::Local(Local::Log(LogRequest::tail(file.path.clone()))))
}
