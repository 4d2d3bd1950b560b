//! Finds a job's log, whether the job waits, runs or is long gone.

use std::path::PathBuf;

use crate::model::id::Part;
use crate::model::job::Job;
use crate::model::log::{Log, LogRequest, Stream};
use crate::query::readings::Readings;
use crate::query::{ANY_TEXT, Local, Query, SeenLogs};
use crate::scheduler::slurm::log_path;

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
    let seen = || {
        let seen = readings
            .need::<Option<SeenLogs>>(Query::Local(Local::SeenLogs(job.id.base)))?
            .as_ref()?;
        (seen.name == job.name && seen.work_dir == detail.work_dir).then(|| seen.patterns.clone())
    };
    let known = detail.logs.clone().or_else(seen);
    let guessed = known.is_none();
    let patterns =
        known.or(detail.submit_line.as_deref().map(log_path::from_submit_line)).unwrap_or_default();
    let resolve =
        |host: Option<&str>| log_path::resolve(job, &detail.work_dir, &patterns, stream, host);
    let node = job.hosts().and_then(|hosts| hosts.names().next());
    let unnamed = if job.is_finished() { NoLog::NeverStarted } else { NoLog::NotNamedYet };
    let mut file = LogFile {
        path: resolve(node.as_deref().and_then(|node| node.split('.').next())).ok_or(unnamed)?,
        guessed,
    };
    // `%N` is the host's own name, which need not be the node's name in Slurm.
    if resolve(None).is_none()
        && let Some(Log::Missing { folder_exists: true }) = tail(&file, readings)
        && let Some([name]) = resolve(Some(ANY_TEXT))
            .and_then(|like| readings.need::<Vec<String>>(Query::Local(Local::FilesLike(like))))
            .map(Vec::as_slice)
    {
        file.path.set_file_name(name);
    }
    Ok(file)
}

pub fn tail<'a>(file: &LogFile, readings: &Readings<'a>) -> Option<&'a Log> {
    readings.need(Query::Local(Local::Log(LogRequest::tail(file.path.clone()))))
}
