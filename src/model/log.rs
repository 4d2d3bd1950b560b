//! A few lines of a log, and which of them to read. A log may be gigabytes long, or one endless
//! line, so it is never held whole.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn name(self) -> &'static str {
        if self == Self::Stdout { "stdout" } else { "stderr" }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LogRequest {
    pub path: PathBuf,
    pub place: LogPlace,
    pub lines: usize,
}

impl LogRequest {
    /// Enough to fill a pane, and to hold the cause of most failures.
    pub fn tail(path: PathBuf) -> Self {
        Self { path, place: LogPlace::End, lines: 300 }
    }
}

/// Offsets are in bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum LogPlace {
    End,
    From(u64),
    /// As many lines before this offset as after it.
    Around(u64),
    /// Around the next line that holds the text, in any case.
    Match {
        text: String,
        from: u64,
        backwards: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Log {
    Read(Excerpt),
    Missing { folder_exists: bool },
    Unreadable(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Excerpt {
    pub size: u64,
    pub lines: Vec<LogLine>,
    /// The offset after the last line.
    pub end: u64,
    /// If the last line has no newline yet: where to read from to see it grow.
    pub unfinished_from: Option<u64>,
    /// The offset of the match that was asked for, if there is one.
    pub found: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub offset: u64,
    /// What a terminal would be left showing. Its only control sequences are colours.
    pub text: String,
}

impl Excerpt {
    pub fn start(&self) -> u64 {
        self.lines.first().map_or(self.end, |line| line.offset)
    }
}
