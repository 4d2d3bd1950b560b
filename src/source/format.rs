//! The lines of a recording, as docs/recordings.md describes them.
//! A change that an older reader would misread needs a new `FORMAT`.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::model::units::Timestamp;
use crate::scheduler::slurm::Layout;
use crate::scheduler::{Ending, Output, Query};

pub const FORMAT: u32 = 1;

pub fn is_recording_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("slurmtop-") && (name.ends_with(".jsonl") || name.ends_with(".jsonl.gz"))
}

/// The first line of each file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub user: String,
    pub uid: u32,
    pub started: Timestamp,
    pub utc_offset_seconds: i32,
}

/// Every other line: one reply.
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

/// Just enough of any line to index it.
#[derive(Debug, Deserialize)]
pub struct Summary {
    pub format: Option<u32>,
    #[serde(default)]
    pub query: String,
    #[serde(default)]
    pub argument: String,
    pub time: Option<Timestamp>,
}

impl Frame {
    pub(super) fn of(query: &Query, reply: &Reply) -> Self {
        let text = std::str::from_utf8(&reply.output.stdout).ok();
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
                Ending::Exited(status) => Some(status),
                Ending::Killed | Ending::NotStarted => None,
            },
            stderr: reply.output.stderr.clone(),
            stdout: text.map(str::to_owned),
            stdout_base64: text.is_none().then(|| BASE64_STANDARD.encode(&reply.output.stdout)),
        }
    }

    pub(super) fn into_reply(self) -> anyhow::Result<Reply> {
        let stdout = match (self.stdout, self.stdout_base64) {
            (Some(text), _) => text.into_bytes(),
            (None, Some(encoded)) => BASE64_STANDARD.decode(encoded)?,
            (None, None) => anyhow::bail!("a reply has no stdout"),
        };
        Ok(Reply {
            at: self.time,
            took: Duration::from_millis(self.took_milliseconds),
            layout: Layout {
                columns: self.columns,
                plain: self.plain_columns,
                token: self.token,
                headed: self.headed,
            },
            output: Output {
                ending: self.exit_status.map_or(Ending::Killed, Ending::Exited),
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
                layout: Layout::new(&["A"], &["B"], "x"),
                output: Output {
                    ending: Ending::Exited(0),
                    stdout: stdout.to_vec(),
                    stderr: "note".into(),
                },
            };
            let line = serde_json::to_string(&Frame::of(&Query::Backlog, &reply)).unwrap();
            assert_eq!(serde_json::from_str::<Frame>(&line).unwrap().into_reply().unwrap(), reply);
        }
    }
}
