//! The lines of a recording, as docs/recordings.md describes them.
//! A change that an older reader would misread needs a new `FORMAT`.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::model::units::Timestamp;
use crate::query::Query;
use crate::scheduler::slurm::ReplyLayout;
use crate::scheduler::{CommandExit, Output};

pub const FORMAT: u32 = 1;
const PIECE: u64 = 256 << 10;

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

/// Takes the text of `stdout` out of a line, a piece at a time, and returns it with the rest of the
/// line. Reading a large queue's line in one go would hold it twice.
fn without_stdout(mut line: impl Read, piece: u64) -> anyhow::Result<(Vec<u8>, Option<String>)> {
    const KEY: &[u8] = br#""stdout":""#;
    /// A pair of surrogates.
    const LONGEST_ESCAPE: usize = 12;
    let (mut rest, mut text) = (Vec::new(), None);
    let mut more = |bytes: &mut Vec<u8>| (&mut line).take(piece).read_to_end(bytes);
    more(&mut rest)?;
    if let Some(key) = memchr::memmem::find(&rest, KEY) {
        let (mut pending, text) = (rest.split_off(key + KEY.len()), text.insert(String::new()));
        loop {
            let is_last = more(&mut pending)? == 0;
            let is_between_characters = |&at: &usize| {
                pending[at].is_ascii() && !pending[at - LONGEST_ESCAPE..at].contains(&b'\\')
            };
            let cut = match (LONGEST_ESCAPE..pending.len()).rfind(is_between_characters) {
                _ if is_last => pending.len(),
                Some(cut) => cut,
                None => continue,
            };
            let quoted = [b"\"", &pending[..cut], b"\""].concat();
            let mut strings = serde_json::Deserializer::from_slice(&quoted).into_iter::<String>();
            *text += &strings.next().context("a reply is cut short")??;
            let used = strings.byte_offset() - 2;
            pending.drain(..used);
            if used < cut || is_last {
                break;
            }
        }
        rest.append(&mut pending);
    }
    line.read_to_end(&mut rest)?;
    Ok((rest, text))
}

impl Frame {
    pub(super) fn read(line: impl Read) -> anyhow::Result<Self> {
        let (rest, stdout) = without_stdout(line, PIECE)?;
        let frame: Self = serde_json::from_slice(&rest)?;
        Ok(Self { stdout: stdout.or(frame.stdout), ..frame })
    }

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
                CommandExit::Exited(status) => Some(status),
                CommandExit::Killed | CommandExit::NotStarted => None,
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
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{at, seeded};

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

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_text_is_the_same_however_it_is_cut(text in r#"([a-c]{0,20}[\\"\n\x1fé😀]{0,2}){0,12}"#, piece in 11..60_u64) {
            let line = serde_json::json!({"stdout": text, "token": "~"}).to_string().replace('😀', r"\ud83d\ude00");
            let (rest, read) = without_stdout(line.as_bytes(), piece).unwrap();
            prop_assert_eq!((&rest[..], read), (&br#"{"stdout":"","token":"~"}"#[..], Some(text)));
        }
    }
}
