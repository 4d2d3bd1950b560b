//! Finds a job's log, whether the job waits, runs or is long gone.

use std::path::{Path, PathBuf};

use crate::model::detail::{Detail, LogPatterns};
use crate::model::digest::SKEW;
use crate::model::id::Part;
use crate::model::identity::submit_times;
use crate::model::job::Job;
use crate::model::log::{Log, LogRequest, Stream};
use crate::query::readings::Readings;
use crate::query::{ANY_TEXT, Local, Query, ScriptLogs, SeenLogs};
use crate::scheduler::slurm::log_path::{self, GivenLogs};

/// The file that a job's stream goes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogFile {
    pub path: PathBuf,
    /// Slurm no longer says where the job wrote, and the job was not seen while it did.
    pub guessed: bool,
    /// Its path has the job's id in it, so no other job writes there.
    pub is_own: bool,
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
    let known = detail.logs.as_deref().cloned().or_else(|| patterns_seen(job, detail, readings));
    let guessed = known.is_none();
    let patterns = known.unwrap_or_else(|| guess(job, detail, readings));
    let resolve =
        |host: Option<&str>| log_path::resolve(job, &detail.work_dir, &patterns, stream, host);
    let first_node = job.hosts().and_then(|hosts| hosts.names().next());
    let short_name = first_node.as_deref().and_then(|node| node.split('.').next());
    let Some(path) = resolve(short_name) else {
        return Err(if job.is_finished() { NoLog::NeverStarted } else { NoLog::NotNamedYet });
    };
    let mut file =
        LogFile { path, guessed, is_own: log_path::is_named_for_job(job, &patterns, stream) };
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

/// Works the log paths out from the job's command line, and from its script where that is silent.
fn guess(job: &Job, detail: &Detail, readings: &Readings<'_>) -> LogPatterns {
    let GivenLogs { patterns: given, script } = match &detail.submit_line {
        Some(line) => log_path::from_submit_line(line, &job.name),
        // Before 21.08 accounting has no command line, but a job is often named after its script.
        None => GivenLogs { script: Some(job.name.as_str().into()), ..GivenLogs::default() },
    };
    let in_script = script
        .and_then(|script| patterns_in_script(job, &detail.work_dir, &script, readings))
        .unwrap_or_default();
    LogPatterns {
        stdout: given.stdout.or(in_script.stdout),
        stderr: given.stderr.or(in_script.stderr),
    }
}

/// Reads the directives of the script as it is on disk now.
fn patterns_in_script(
    job: &Job,
    work_dir: &Path,
    script: &Path,
    readings: &Readings<'_>,
) -> Option<LogPatterns> {
    let read = |path: PathBuf| {
        let query = Query::Local(Local::ScriptLogs(path));
        readings.optionally(|| readings.need::<Option<ScriptLogs>>(query))
    };
    let path = work_dir.join(script);
    let ScriptLogs { modified, patterns } = match read(path.clone())? {
        Some(logs) => logs,
        // submitit renames the script once it knows the job's id.
        None => read(path.with_file_name(format!("{}_submission.sh", job.id.base)))?.as_ref()?,
    };
    if submit_times(job).is_some_and(|(first, _)| *modified <= first + SKEW) {
        return Some(patterns.clone());
    }
    // The script has changed since, and may name another job's log, or a folder that is yet to be made.
    let if_its_own = |stream: Stream, pattern: &Option<PathBuf>| {
        let path = log_path::resolve(job, work_dir, patterns, stream, None)?;
        let file = LogFile { path, guessed: true, is_own: true };
        let is_its_own = log_path::is_named_for_job(job, patterns, stream)
            && matches!(tail(&file, readings), Some(Log::Read(_)));
        if is_its_own { pattern.clone() } else { None }
    };
    Some(LogPatterns {
        stdout: if_its_own(Stream::Stdout, &patterns.stdout),
        stderr: if_its_own(Stream::Stderr, &patterns.stderr),
    })
}

/// Whether all that a job has written went to a standard error of its own.
pub fn wrote_only_to_stderr(job: &Job, readings: &Readings<'_>) -> bool {
    let (Ok(stdout), Ok(stderr)) =
        (log_file(job, Stream::Stdout, readings), log_file(job, Stream::Stderr, readings))
    else {
        return false;
    };
    let has_text = |file: &LogFile| match tail(file, readings)? {
        Log::Read(end) => {
            Some(end.start() > 0 || end.lines.iter().any(|line| !line.text.trim().is_empty()))
        }
        _ if file.path == Path::new("/dev/null") => Some(false),
        _ => None,
    };
    stdout.path != stderr.path
        && has_text(&stdout) == Some(false)
        && has_text(&stderr) == Some(true)
}

/// Looks up the end of a log, and asks for it if it has not been read.
pub fn tail<'a>(file: &LogFile, readings: &Readings<'a>) -> Option<&'a Log> {
    readings.need(Query::Local(Local::Log(LogRequest::tail(file.path.clone()))))
}
