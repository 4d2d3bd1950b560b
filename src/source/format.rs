//! The lines of a recording, as docs/recordings.md describes them.
//! An older reader passes over new keys and new kinds of line, unless they are marked as needed. Any
//! other change that it would misread needs a new `FORMAT`.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reply;
use super::long_line::{PIECE, without_stdout};
use crate::model::units::Timestamp;
use crate::plan::stored::{self, NeedsNewer};
use crate::query::{Local, Query};
use crate::scheduler::slurm::ReplyLayout;
use crate::scheduler::{CommandExit, Output};

pub const FORMAT: u32 = 1;

pub fn is_recording_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("slurmtop-") && (name.ends_with(".jsonl") || name.ends_with(".jsonl.gz"))
}

/// The first line of each file.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecordingHeader {
    pub format: u32,
    pub user: String,
    pub uid: u32,
    pub started: Timestamp,
    pub utc_offset_seconds: i32,
    /// The file began as its owner's alone, so it is open only if they have opened it.
    #[serde(default)]
    pub made_private: bool,
}

/// A line that holds one reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct Frame {
    query: String,
    argument: String,
    time: Timestamp,
    took_milliseconds: u64,
    columns: Vec<String>,
    plain_columns: usize,
    token: String,
    #[serde(default)]
    headed: bool,
    /// `null` if the command was killed, or never started.
    exit_status: Option<i32>,
    stderr: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stdout: Option<String>,
    /// Takes the place of `stdout` when that is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stdout_base64: Option<String>,
}

/// What a line of a recording is, as far as an index needs to know.
pub enum RecordedLine {
    Header(RecordingHeader),
    Reply {
        kind: String,
        argument: String,
        time: Timestamp,
    },
    /// A kind of line that a newer slurmtop wrote, and that can be passed over.
    Unknown,
}

/// The keys that tell the kinds of line apart. In an unknown kind they may hold anything.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LineOutline {
    event: Value,
    format: Value,
    query: Value,
    argument: Value,
    time: Value,
    needed: Value,
    needs: Value,
}

impl RecordedLine {
    pub fn parse(line: &[u8]) -> Result<Self> {
        let outline: LineOutline = serde_json::from_slice(line)?;
        let kind = if outline.event.is_null() { &outline.query } else { &outline.event };
        if kind.is_null() && !outline.format.is_null() {
            let found = u64::deserialize(&outline.format)?;
            if found != u64::from(FORMAT) {
                bail!(NeedsNewer::Format { found, known: FORMAT });
            }
            stored::check_needs(&outline.needs)?;
            return Ok(Self::Header(serde_json::from_slice(line)?));
        }
        // This version marks no line, so one that is marked holds something that it does not know.
        if stored::is_set(&outline.needed) {
            let name =
                if kind.is_null() { "a kind of line".into() } else { format!("the line {kind}") };
            bail!(NeedsNewer::Unknown(name));
        }
        if !outline.event.is_null() || outline.query.is_null() {
            return Ok(Self::Unknown);
        }
        let argument: Option<String> = serde_json::from_value(outline.argument)?;
        let time: Option<Timestamp> = serde_json::from_value(outline.time)?;
        Ok(Self::Reply {
            kind: serde_json::from_value(outline.query)?,
            argument: argument.unwrap_or_default(),
            time: time.context("it has no time")?,
        })
    }
}

impl Frame {
    pub(super) fn read(line: impl Read) -> Result<Self> {
        let (rest, stdout) = without_stdout(line, PIECE)?;
        let frame: Self = serde_json::from_slice(&rest)?;
        Ok(Self { stdout: stdout.or(frame.stdout), ..frame })
    }

    pub(super) fn of(query: &Query, reply: &Reply) -> Self {
        let (stdout, stdout_base64) = match std::str::from_utf8(&reply.output.stdout) {
            Ok(text) => (Some(text.to_owned()), None),
            Err(_) => (None, Some(BASE64_STANDARD.encode(&reply.output.stdout))),
        };
        Self {
            query: query.kind().to_owned(),
            argument: query.argument(),
            time: reply.at,
            took_milliseconds: reply.took.as_millis().try_into().unwrap_or(u64::MAX),
            columns: reply.layout.columns.clone(),
            plain_columns: reply.layout.plain,
            token: reply.layout.token.clone(),
            headed: reply.layout.headed,
            exit_status: match reply.output.ending {
                CommandExit::Exited(status) => Some(status),
                CommandExit::Killed | CommandExit::NotStarted => None,
            },
            stderr: reply.output.stderr.clone(),
            stdout,
            stdout_base64,
        }
    }

    pub(super) fn into_reply(self) -> Result<Reply> {
        let stdout = match (self.stdout, self.stdout_base64) {
            (Some(text), _) => text.into_bytes(),
            (None, Some(encoded)) => BASE64_STANDARD.decode(encoded)?,
            (None, None) => bail!("a reply has no stdout"),
        };
        if self.query == Query::Local(Local::Run(String::new())).kind() {
            // The reply is a `Result`, which holds the run under `Ok`.
            let reply: Value = serde_json::from_slice(&stdout).unwrap_or_default();
            stored::check_run(&reply["Ok"])?;
        }
        Ok(Reply {
            at: self.time,
            took: Duration::from_millis(self.took_milliseconds),
            layout: ReplyLayout {
                columns: self.columns,
                plain: self.plain_columns,
                token: self.token,
                headed: self.headed,
            },
            output: Output {
                ending: self.exit_status.map_or(CommandExit::Killed, CommandExit::Exited),
                stdout,
                stderr: self.stderr,
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn any_bytes_survive_recording() {
        for stdout in [&b"plain\x1f\n"[..], b"\xff\xfe\x1b"] {
            let reply = Reply {
                at: at(3),
                took: Duration::from_millis(20),
                layout: ReplyLayout::new(&["A"], &["B"], "x"),
                output: Output {
                    ending: CommandExit::Exited(0),
                    stdout: stdout.to_vec(),
                    stderr: "note".into(),
                },
            };
            let line = serde_json::to_string(&Frame::of(&Query::Backlog, &reply)).unwrap();
            assert_eq!(Frame::read(line.as_bytes()).unwrap().into_reply().unwrap(), reply);
        }
    }
}
