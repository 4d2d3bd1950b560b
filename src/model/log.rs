//! A few lines of a log, and which of them to read. A log may be gigabytes long, or one endless
//! line, so it is never held whole.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::units::Timestamp;

/// One of a job's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

/// A request for some lines of a log.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogRequest {
    #[serde(with = "crate::model::sent_text::path")]
    pub path: PathBuf,
    pub place: LogPlace,
    pub lines: usize,
}

impl LogRequest {
    /// Asks for the end of a log: enough to fill a pane, and to hold the cause of most failures.
    pub fn tail(path: PathBuf) -> Self {
        Self { path, place: LogPlace::End, lines: 300 }
    }

    /// Asks for a longer end: enough to reach past the tracebacks of a hundred ranks.
    pub fn long_tail(path: PathBuf) -> Self {
        Self { path, place: LogPlace::End, lines: 5000 }
    }
}

/// Where in a log to read. Offsets are in bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

/// What came of reading a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Log {
    Read(Excerpt),
    Missing { folder_exists: bool },
    Unreadable(String),
}

/// Consecutive lines of a log.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Excerpt {
    /// The size of the whole file, in bytes.
    pub size: u64,
    pub lines: Vec<LogLine>,
    /// The offset after the last line.
    pub end: u64,
    /// If the last line has no newline yet: where to read from to see it grow.
    pub unfinished_from: Option<u64>,
    /// The offset of the match that was asked for, if there is one.
    pub found: Option<u64>,
    /// When the file was last written. Older recordings do not say.
    #[serde(default)]
    pub modified: Option<Timestamp>,
}

/// One line of a log, with the offset at which it starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub offset: u64,
    /// What a terminal would be left showing. Its only control sequences are colours.
    pub text: String,
}

impl Excerpt {
    /// The offset of the first line.
    pub fn start(&self) -> u64 {
        self.lines.first().map_or(self.end, |line| line.offset)
    }
}
