//! Reads the ends of a job's logs, as evidence of why it ended.

use crate::insight::locate::{self, LogFile};
use crate::model::job::Job;
use crate::model::log::{Excerpt, Log, LogRequest, Stream};
use crate::model::state::JobState;
use crate::model::units::MINUTE;
use crate::query::readings::Readings;
use crate::query::{Local, Query};
use crate::text::fit;
use crate::text::log_line::plain;

/// How many columns of a line are quoted.
const QUOTED_WIDTH: usize = 300;

/// How far back in a log to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LookBack {
    Near,
    Far,
}

/// What a job's logs hold.
#[derive(Default)]
pub struct JobLogs {
    /// The end of stdout, then that of stderr.
    pub lines: Vec<String>,
    /// How many of those lines each log gave.
    lengths: Vec<usize>,
    /// A log has more before those lines.
    pub is_cut: bool,
    /// The folder that a log should be in, if it does not exist.
    pub missing_folder: Option<String>,
    /// The path of a log that does not exist, though its folder does.
    pub unwritten: Option<String>,
}

impl JobLogs {
    /// Reads both streams. Whatever cannot be read is noted as a gap in the `readings`.
    pub fn read(job: &Job, readings: &Readings<'_>) -> Self {
        Self::read_to(LookBack::Near, job, readings)
    }

    pub fn read_to(look_back: LookBack, job: &Job, readings: &Readings<'_>) -> Self {
        let mut files = Vec::new();
        for stream in [Stream::Stdout, Stream::Stderr] {
            match locate::log_file(job, stream, readings) {
                Ok(file) => files.push(file),
                Err(why) => readings.note_gap("the log", &why.to_string()),
            }
        }
        files.dedup();
        let mut logs = Self::default();
        for file in &files {
            logs.add(job, file, look_back, readings);
        }
        logs
    }

    /// The lines of each log by themselves.
    pub fn apart(&self) -> Vec<Vec<&str>> {
        let mut lines = self.lines.iter().map(String::as_str);
        self.lengths.iter().map(|&length| lines.by_ref().take(length).collect()).collect()
    }

    fn add(&mut self, job: &Job, file: &LogFile, look_back: LookBack, readings: &Readings<'_>) {
        let Some(mut log) = locate::tail(file, readings) else { return };
        if look_back == LookBack::Far && matches!(log, Log::Read(excerpt) if excerpt.start() > 0) {
            let request = LogRequest::long_tail(file.path.clone());
            log = readings.need(Query::Local(Local::Log(request))).unwrap_or(log);
        }
        let path = file.path.display();
        match log {
            Log::Read(excerpt) if !file.is_own && was_written_after(job, excerpt) => {
                let why = format!("{path} was written after the job ended, as by a later job");
                readings.note_gap("the log", &why);
            }
            Log::Read(excerpt) => {
                self.lines.extend(excerpt.lines.iter().map(|line| plain(&line.text).into_owned()));
                self.lengths.push(excerpt.lines.len());
                self.is_cut |= excerpt.start() > 0;
                if file.guessed {
                    let why = format!("its path, {path}, is a guess");
                    readings.note_gap("that the log is this job's", &why);
                }
            }
            Log::Missing { folder_exists: false } => {
                self.missing_folder = file.path.parent().map(|folder| folder.display().to_string());
            }
            Log::Missing { .. } if file.guessed => {
                let why = format!("its path is a guess, and {path} does not exist");
                readings.note_gap("the log", &why);
            }
            Log::Missing { .. } => self.unwritten = Some(path.to_string()),
            Log::Unreadable(why) => readings.note_gap("the log", &format!("{path}: {why}")),
        }
    }
}

/// Whether a log was last written too long after a job's end for that to have been the job.
fn was_written_after(job: &Job, log: &Excerpt) -> bool {
    let (Some(ended), Some(modified)) = (job.ended, log.modified) else { return false };
    // A job that Slurm stops has ended, on record, before its processes have.
    let last_writes = if job.state == JobState::Failed { MINUTE } else { 10 * MINUTE };
    modified > ended + last_writes
}

/// Cuts lines of a log to a width that can be shown.
pub fn quote(lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| fit(line.trim_end(), QUOTED_WIDTH, '~').into_owned()).collect()
}
