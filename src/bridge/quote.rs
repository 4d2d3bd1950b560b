//! Quotes the last lines that a job or a worker printed, under a sentence about it.

use std::fmt::Display;

use crate::insight::locate;
use crate::model::job::Job;
use crate::model::log::{Log, Stream};
use crate::query::readings::Readings;
use crate::text::log_line::plain;
use crate::text::{fit, printable};

const LOG_LINES: usize = 20;
const LONGEST_LINE: usize = 300;

/// Puts each on a new line, behind a bar. They must be printable already.
pub fn lines(lines: impl IntoIterator<Item = impl Display>) -> String {
    lines.into_iter().map(|line| format!("\n  | {line}")).collect()
}

/// The end of a job's standard error, or else of its output. It is empty if neither has a line.
pub fn log_end(job: &Job, readings: &Readings<'_>) -> String {
    stream_end(job, Stream::Stderr, readings)
        .or_else(|| stream_end(job, Stream::Stdout, readings))
        .unwrap_or_default()
}

fn stream_end(job: &Job, stream: Stream, readings: &Readings<'_>) -> Option<String> {
    let file = locate::log_file(job, stream, readings).ok()?;
    let Log::Read(text) = locate::tail(&file, readings)? else { return None };
    let all: Vec<_> = text.lines.iter().map(|line| plain(&line.text)).collect();
    let last = &all[all.len().saturating_sub(LOG_LINES)..];
    if last.is_empty() {
        return None;
    }
    let quoted =
        lines(last.iter().map(|line| fit(&printable(line), LONGEST_LINE, '~').into_owned()));
    Some(format!(" The end of {}:{quoted}", printable(&file.path.to_string_lossy())))
}
